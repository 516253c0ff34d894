use super::{Histogram, Position, Reduction, Statistics, Stats, Sum, Total, reference};
use crate::DType::{self, F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Device, Error, Format, Image, Layout, Operation, Shape, bench};

type Runner = fn(&dyn Operation, &Image) -> Image<'static>;

fn results<R: Reduction>(runner: Runner, reduction: &R, input: &Image) -> Vec<R::Value> {
    reduction.decode(input.format(), &runner(reduction, input)).unwrap()
}

fn as_on_the_cpu(
    operation: &dyn Operation,
    input: &Image,
    result: crate::Result<Image<'static>>,
) -> Image<'static> {
    let expected = Device::cpu().apply(operation, input).unwrap();
    assert_same_bits(&result.unwrap(), &expected, &format!("{input:?}"));
    expected
}

fn same_when_resident(operation: &dyn Operation, input: &Image) -> Image<'static> {
    as_on_the_cpu(operation, input, gpu().apply(operation, &gpu().upload(input).unwrap()))
}

fn same_between_crops(operation: &dyn Operation, input: &Image) -> Image<'static> {
    as_on_the_cpu(operation, input, apply_between_crops(&gpu(), operation, input))
}

fn same_in_strips(operation: &dyn Operation, input: &Image) -> Image<'static> {
    as_on_the_cpu(operation, input, finely_cut(&gpu(), input.format()).apply(operation, input))
}

/// Noise, in which some values or whole rows may be ties, zeros, infinities or NaNs.
fn awkward(random: &mut Random, format: Format) -> Image<'static> {
    let specials: [&[f64]; 5] = [
        &[0.0, -0.0],
        &[f64::NAN, -f64::NAN],
        &[1.0, -1.0],
        &[f64::INFINITY],
        &[f64::NAN, f64::NEG_INFINITY],
    ];
    let (noise, specials, rarity) =
        (random.image(format), random.pick(&specials), random.pick(&[1, 3, 500, 1 << 30]));
    let special_rows = random.pick(&[0, 0, format.shape.height / 2]);
    image_of(format, |image, y, x, channel| match y < special_rows || random.within(0..rarity) == 0 {
        true => random.pick(specials),
        false => value_at(&noise, image, y, x, channel),
    })
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64, what: &str) {
    let same = actual == expected || (actual.is_nan() && expected.is_nan());
    assert!(
        same || (expected.is_finite() && (actual - expected).abs() <= tolerance),
        "{what}: {actual} is not {expected}"
    );
}

#[track_caller]
fn assert_describes(stats: &Stats, values: &[(f64, Position)], what: &str) {
    let plain = Vec::from_iter(values.iter().map(|(value, _)| *value));
    let (sum, magnitudes) = (reference::sum(&plain), plain.iter().map(|value| value.abs()).sum::<f64>());
    assert_eq!(stats.count(), values.len() as u64, "{what}");
    match stats.sum() {
        Total::Integer(total) => assert_eq!(total, plain.iter().map(|&value| value as i128).sum(), "{what}"),
        Total::Float(total) => assert_near(total, sum, 1e-13 * magnitudes, what),
    }
    assert_near(stats.mean(), sum / plain.len() as f64, 1e-13 * magnitudes / plain.len() as f64, what);
    assert_near(stats.std(), reference::std(&plain), 1e-9 * reference::std(&plain), what);
    for (sign, value, position) in
        [(1.0, stats.min(), stats.min_position()), (-1.0, stats.max(), stats.max_position())]
    {
        let expected = reference::extreme(values, sign);
        assert_eq!(position, expected.map(|(_, position)| position), "{what}");
        assert_eq!(
            format!("{value:?}"),
            format!("{:?}", expected.map_or(f64::NAN, |(value, _)| value)),
            "{what}"
        );
    }
}

#[track_caller]
fn check(runner: Runner, input: &Image, per_channel: bool, skip_nan: bool) {
    let what = format!("{input:?}, per channel {per_channel}, skipping NaN {skip_nan}");
    let all =
        results(runner, &Statistics::new().with_per_channel(per_channel).with_skip_nan(skip_nan), input);
    let sums = results(runner, &Sum::new().with_per_channel(per_channel).with_skip_nan(skip_nan), input);
    let expected = reference::values(input, per_channel, skip_nan);
    assert_eq!((all.len(), sums.len()), (expected.len(), expected.len()));
    for ((stats, sum), values) in all.iter().zip(sums).zip(expected) {
        assert_describes(stats, &values, &what);
        assert_eq!(matches!(sum, Total::Float(_)), input.dtype().is_float());
        assert_near(sum.to_f64(), stats.sum().to_f64(), 0.0, &what);
    }
}

fn random_format(random: &mut Random) -> Format {
    let channels = random.pick(&[1usize, 1, 1, 2, 3, 4, 5, 33, 64, 131]);
    let (batch, height, width) =
        random.pick(&[(3, 90, 400usize), (2, 3, 20_000), (2, 9000, 4), (200, 5, 5), (2, 3, 3)]);
    let mut up_to = |most: usize| random.within(0..most) + 1;
    let shape = Shape::new(
        up_to(usize::min(height, height * 40 / channels).max(1)),
        up_to(width.div_ceil(channels)),
        channels,
    )
    .with_batch(up_to(batch));
    Format::new(shape.with_layout(random.pick(Layout::ALL)), random.pick(DType::ALL))
}

fn check_random_cases(runner: Runner, seed: u64, count: usize) {
    let mut random = Random::new(seed);
    for _ in 0..count {
        let format = random_format(&mut random);
        check(
            runner,
            &awkward(&mut random, format),
            random.pick(&[false, true]),
            random.pick(&[false, true]),
        );
    }
}

#[test]
fn the_cpu_follows_the_definition() {
    check_random_cases(same_on_cpus, 1, 100);
}

#[test]
fn the_gpu_follows_the_definition() {
    let planar = |shape: Shape| shape.with_layout(Layout::Planar);
    let cases = [
        (U8, Shape::new(37, 201, 3), true, false),
        (U16, planar(Shape::new(2, 8203, 2)), false, false),
        (I16, Shape::new(3000, 3, 1), false, false),
        (I32, Shape::new(9, 11, 33), true, false),
        (F16, Shape::new(70, 132, 1).with_batch(2), false, true),
        (F32, Shape::new(50, 100, 2), true, false),
        (F32, planar(Shape::new(3, 3, 3).with_batch(70)), true, true),
        (F64, Shape::new(5, 7, 131), true, false),
        (U8, Shape::new(150, 333, 1), false, false),
    ];
    let mut random = Random::new(2);
    for (number, (dtype, shape, per_channel, skip_nan)) in cases.into_iter().enumerate() {
        // Each way of running compiles other kernels, so the cases take turns.
        check(
            [same_when_resident, same_between_crops, same_in_strips][number % 3],
            &awkward(&mut random, Format::new(shape, dtype)),
            per_channel,
            skip_nan,
        );
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_follows_the_definition_in_many_cases() {
    std::thread::scope(|scope| {
        (3..11).for_each(|seed| drop(scope.spawn(move || check_random_cases(same_everywhere, seed, 4))))
    });
}

#[test]
fn more_leaves_than_chains() {
    let input = Random::new(3).image(Format::new(Shape::new(1, 8200, 1).with_batch(270), F16));
    let gpu = gpu().with_verify(true);
    assert_describes(
        &gpu.stats(&gpu.upload(&input).unwrap()).unwrap(),
        &reference::values(&input, false, false)[0],
        "many",
    );
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    same_at_every_launch_shape(&Sum::new(), &Random::new(4).image(Format::new(Shape::new(99, 301, 1), F16)));
}

#[test]
fn integer_sums_are_exact() {
    let full = |count, value: i32| Image::from_vec(Shape::new(1, count, 1), vec![value; count]).unwrap();
    assert_eq!(results(same_everywhere, &Sum::new(), &full(8, i32::MAX)), [Total::Integer(17_179_869_176)]);
    let stats = results(same_when_resident, &Statistics::new(), &full(9000, i32::MIN))[0];
    assert_eq!((stats.sum(), stats.std()), (Total::Integer(-9000 << 31), 0.0));
    let doubled = (0..30).fold(stats, |stats, _| stats.merge(&stats));
    assert_eq!((doubled.sum(), doubled.std()), (Total::Integer(-9000 << 61), 0.0));
}

#[test]
fn integers_over_several_of_the_cpus_larger_leaves() {
    let mut random = Random::new(9);
    for (dtype, channels) in [(U8, 1), (U8, 3), (I16, 1), (I32, 2)] {
        let format = Format::new(Shape::new(211, 1301 / dtype.size() / channels, channels), dtype);
        // The extremes are rare, so that most leaves lack them and some have them twice.
        let input = image_of(format, |_, _, _, _| match random.within(0..40_000) {
            0 => f64::MIN,
            1 => f64::MAX,
            value => (1 + value % 200) as f64,
        });
        check(same_on_cpus, &input, channels > 1, false);
        same_when_resident(&Statistics::new().with_per_channel(channels > 1), &input);
    }
}

#[test]
fn long_float_sums_do_not_stall_or_overflow() {
    let full =
        |rows: usize, value: f32| Image::from_vec(Shape::new(rows, 512, 1), vec![value; rows * 512]).unwrap();
    assert_eq!(gpu().sum(&full(512, 1.0)).unwrap(), Total::Float(262_144.0));
    assert_eq!(Device::cpu().sum(&full(1 << 16, 1.0)).unwrap(), Total::Float(33_554_432.0));
    assert_eq!(gpu().sum(&full(8, f32::MAX)).unwrap(), Total::Float(4096.0 * f64::from(f32::MAX)));
}

#[test]
fn the_deviation_survives_a_large_mean_and_an_outlier() {
    let mut random = Random::new(5);
    for (dtype, mean) in [(F32, 1e6), (F64, 1e6), (F64, -1e13), (I32, 2e9)] {
        for first in [mean, 0.0] {
            let format = Format::new(Shape::new(301, 401, 1), dtype);
            let input =
                image_of(format, |_, y, x, _| if y + x == 0 { first } else { mean + 1.7 * random.signed() });
            check(same_on_cpus, &input, false, false);
        }
    }
    let flat =
        Device::cpu().stats(&image_of(Format::new(Shape::new(301, 401, 1), F64), |_, _, _, _| 0.1)).unwrap();
    assert_eq!((flat.mean(), flat.std()), (0.1, 0.0));
}

#[test]
fn chunks_merge_into_the_whole() {
    let (mut random, cpu) = (Random::new(6), Device::cpu());
    for _ in 0..60 {
        let format = random_format(&mut random);
        let (input, skip_nan) = (awkward(&mut random, format), random.pick(&[false, true]));
        let (Shape { height, width, .. }, statistics) =
            (format.shape, Statistics::new().with_skip_nan(skip_nan));
        let chunks = [width / 2..width, 0..width / 2].into_iter().filter(|columns| !columns.is_empty()).map(
            |columns| {
                let origin = Position::new(0, 0, columns.start, 0);
                cpu.reduce(&statistics, &input.crop(0..height, columns).unwrap()).unwrap()[0].moved_by(origin)
            },
        );
        let merged = chunks.reduce(|a, b| a.merge(&b)).unwrap();
        assert_describes(&merged, &reference::values(&input, false, skip_nan)[0], &format.to_string());
    }
}

#[test]
fn a_small_resident_image_takes_one_launch() {
    let input = gpu().upload(&Random::new(7).image(Format::new(Shape::new(64, 256, 1), F32))).unwrap();
    assert_eq!(bench::launches(&gpu(), |device| device.sum(&input).map(drop)).unwrap().len(), 1);
    let sliced = finely_cut(&gpu(), input.format());
    assert_eq!(sliced.sum(&input).unwrap(), gpu().sum(&input).unwrap());
}

#[test]
fn files_and_capped_memory_give_the_same_result() {
    let input = Random::new(8).image(Format::new(Shape::new(300, 301, 1), F32));
    let expected = Device::cpu().sum(&input).unwrap();
    assert_eq!(gpu().with_device_memory(input.format().bytes() / 10).sum(&input).unwrap(), expected);
    assert_eq!(Device::cpu().reduce_strips(&Sum::new(), &mut Strips(input)).unwrap(), [expected]);
}

#[track_caller]
fn check_histogram(runner: Runner, input: &Image, histogram: Histogram, per_channel: bool) {
    let edges = Vec::from_iter(histogram.edges());
    let expected = reference::values(input, per_channel, false)
        .into_iter()
        .map(|values| reference::histogram(&values, &edges));
    assert_eq!(
        results(runner, &histogram.with_per_channel(per_channel), input),
        Vec::from_iter(expected),
        "{input:?}"
    );
}

#[test]
fn the_greatest_narrow_integers_sum_without_overflow() {
    for (dtype, greatest) in [(U8, 255.0), (U16, 65_535.0)] {
        let input = image_of(Format::new(Shape::new(1001, 1103, 1), dtype), |_, _, _, _| greatest);
        for cpu in cpus() {
            assert_eq!(cpu.reduce(&Sum::new(), &input).unwrap()[0].to_f64(), greatest * 1001.0 * 1103.0);
        }
    }
}

#[test]
fn histograms_follow_their_edges() {
    let mut random = Random::new(9);
    for _ in 0..60 {
        let format = random_format(&mut random);
        let range = if format.dtype.is_float() {
            -0.7..=1.0
        } else {
            random.pick(&[0.0, -3e4])..=random.pick(&[255.0, 256.0, 2e9])
        };
        let histogram = Histogram::new(random.pick(&[1, 7, 255, 256]), range);
        check_histogram(same_on_cpus, &awkward(&mut random, format), histogram, random.pick(&[false, true]));
    }
    // Enough values for a table of each pattern's bin.
    for (dtype, per_channel, range) in [(I16, true, -3e4..=2e4), (F16, false, -0.7..=1.0)] {
        let input = awkward(&mut random, Format::new(Shape::new(150, 301, 3), dtype));
        check_histogram(same_on_cpus, &input, Histogram::new(77, range), per_channel);
    }
    let histogram = Histogram::new(1000, 0.1..=0.7);
    let near_edges =
        Vec::from_iter(histogram.edges().flat_map(|edge| [edge.next_down(), edge, edge.next_up()]));
    check_histogram(
        same_everywhere,
        &Image::from_vec(Shape::new(1001, 3, 1), near_edges).unwrap(),
        histogram,
        false,
    );
}

#[test]
fn histograms_on_the_gpu() {
    let mut random = Random::new(10);
    let cases = [
        (U8, Shape::new(40, 301, 3), Histogram::new(50, 10.0..=210.0)),
        (U16, Shape::new(20, 31, 2).with_batch(2), Histogram::new(20_000, 0.0..=65_536.0)),
        (F32, Shape::new(2, 20_001, 2).with_layout(Layout::Planar), Histogram::new(9, -0.5..=1.0)),
    ];
    for (dtype, shape, histogram) in cases {
        check_histogram(same_everywhere, &awkward(&mut random, Format::new(shape, dtype)), histogram, true);
    }
}

#[test]
fn a_histogram_that_is_large_for_its_card_keeps_copies_of_its_counts() {
    let (device, histogram) = (Device::simulator("gtx1650").unwrap(), Histogram::new(100, 3.0..=250.0));
    let input = Random::new(14).image(Format::new(Shape::new(1000, 1901, 1), U8));
    let expected =
        reference::histogram(&reference::values(&input, false, false)[0], &Vec::from_iter(histogram.edges()));
    assert_eq!(device.reduce(&histogram, &device.upload(&input).unwrap()).unwrap(), [expected]);
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let (cpu, image) = (Device::cpu(), Random::new(11).image(Format::new(Shape::new(2, 2, 1), U8)));
    let refused = [
        (0, 0.0..=1.0, "bins"),
        (usize::MAX, 0.0..=1.0, "bins"),
        (9, 1.0..=1.0, "range"),
        (9, 0.0..=f64::NAN, "range"),
        (999, 1e16..=1e16 + 8.0, "range"),
    ];
    for (bins, range, argument) in refused {
        assert_eq!(refused_argument(cpu.reduce(&Histogram::new(bins, range), &image)), argument);
    }
    assert_eq!(refused_argument(cpu.sum(&image.crop(0..0, 0..2).unwrap())), "image");
    assert_eq!(refused_argument(Statistics::new().decode(image.format(), &image)), "record");
}

#[test]
fn verifying_covers_the_merge() {
    let device = Device::simulator("gtx1650").unwrap().with_verify(true);
    *device.queue().unwrap().card.damage.lock().unwrap() = Some(("chain.merge(leaf);", "leaf.merge(leaf);"));
    let input = device.upload(&Random::new(12).image(Format::new(Shape::new(9, 9, 1), F32))).unwrap();
    assert!(matches!(device.sum(&input), Err(Error::Mismatch(_))));
}

#[test]
fn the_simulator_fails_kernels_without_their_barriers() {
    let input = Random::new(13).image(Format::new(Shape::new(64, 200, 1), F32));
    let damages: [(&dyn Operation, _); 4] = [
        (&Sum::new(), "__syncwarp();"),
        (&Sum::new(), ".acq_rel.gpu"),
        (&Statistics::new(), "__syncthreads();  // before the records are overwritten"),
        (&Histogram::new(9, 0.0..=1.0), "__syncthreads();  // the counts are complete"),
    ];
    for (operation, barrier) in damages {
        let report = finding_after_damage(operation, &input, barrier, "");
        assert!(report.contains("race"), "{report}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_four_billion_values() {
    let (gpu, side) = (gpu(), 65_539);
    let mut image = gpu.zeros(Format::new(Shape::new(side, side, 1), U8)).unwrap();
    let marker = Image::from_vec(Shape::new(1, 1, 1), vec![7u8]).unwrap();
    image.crop_mut(side - 1..side, side - 1..side).unwrap().copy_from(&marker).unwrap();
    let (stats, count) = (gpu.stats(&image).unwrap(), (side * side) as u64);
    assert_eq!((stats.count(), stats.sum()), (count, Total::Integer(7)));
    assert_eq!(stats.max_position(), Some(Position::new(0, side - 1, side - 1, 0)));
    assert_eq!(gpu.reduce(&Histogram::new(2, 0.0..=8.0), &image).unwrap(), [[count - 1, 1]]);
}
