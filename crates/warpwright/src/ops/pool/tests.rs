use super::{Pool, PoolOp, reference};
use crate::DType::{self, F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Device, Format, Image, Layout, Operation, Shape, Volumes};

type Runner = fn(&dyn Operation, &Image) -> Image<'static>;

#[track_caller]
fn check(runner: Runner, pool: &Pool, input: &Image) {
    let (actual, exact) = (runner(pool, input), reference::pool(pool, input));
    let format = Format::new(exact.shape(), if pool.indices { I32 } else { input.dtype() });
    let tolerance = match (pool.op, input.dtype()) {
        (PoolOp::Mean, F16) => 1e-3,
        (PoolOp::Mean, F32) => 4e-6,
        (PoolOp::Mean, F64) => 1e-13,
        _ => -1.0,
    };
    assert_eq!(actual.format(), format, "{pool:?}");
    let expected = image_of(format, |image, y, x, channel| {
        let [actual, exact] = [&actual, &exact].map(|side| value_at(side, image, y, x, channel));
        if (actual - exact).abs() <= tolerance { actual } else { exact }
    });
    assert_same_bits(&actual, &expected, &format!("{pool:?} of {input:?}"));
}

fn row<T: crate::Element>(values: &[T]) -> Image<'static> {
    Image::from_vec(Shape::new(1, values.len(), 1), values.to_vec()).unwrap()
}

fn random_case(random: &mut Random) -> (Pool, Format) {
    let mut pair = |choices: &[usize]| [random.pick(choices), random.pick(choices)];
    let (window, stride, dilation) =
        (pair(&[1, 2, 2, 3, 3, 5, 11]), pair(&[1, 2, 2, 3, 7]), pair(&[1, 1, 1, 2, 5]));
    let padding = [0, 1].map(|axis| random.within(0..((window[axis] - 1) * dilation[axis]).div_ceil(2) + 1));
    let op = random.pick(PoolOp::ALL);
    let pool = Pool::new(op, window).with_stride(stride).with_dilation(dilation).with_padding(padding);
    let pool = pool
        .with_ceil(random.pick(&[false, true]))
        .with_indices(op != PoolOp::Mean && random.within(0..3) == 0);
    let (height, width) = random.pick(&[(20, 20), (4, 4), (3, 300), (9, 60)]);
    let shape =
        Shape::new(random.within(1..height), random.within(1..width), random.pick(&[1, 1, 2, 3, 4, 5, 17]));
    let shape = shape.with_batch(random.within(1..3)).with_layout(random.pick(Layout::ALL));
    (pool, Format::new(shape, random.pick(DType::ALL)))
}

/// Runs cases until `count` have been accepted. The rest must be those with no window, or with an empty one.
fn check_random_cases(runner: Runner, seed: u64, mut count: usize) {
    let mut random = Random::new(seed);
    while count > 0 {
        let (pool, format) = random_case(&mut random);
        let windows = [
            reference::windows(&pool, 0, format.shape.height),
            reference::windows(&pool, 1, format.shape.width),
        ];
        let possible =
            windows.iter().all(|axis| !axis.is_empty() && axis.iter().all(|window| !window.is_empty()));
        assert_eq!(pool.output_format(format).is_ok(), possible, "{pool:?} of {format}");
        if possible {
            check(runner, &pool, &awkward(&mut random, format));
            count -= 1;
        }
    }
}

#[test]
fn the_cpu_follows_the_definition() {
    check_random_cases(same_on_cpus, 1, 400);
}

#[test]
fn the_gpu_follows_the_definition() {
    check_random_cases(same_everywhere, 2, 12);
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_follows_the_definition_in_many_cases() {
    std::thread::scope(|scope| {
        (3..11).for_each(|seed| drop(scope.spawn(move || check_random_cases(same_everywhere, seed, 12))))
    });
}

#[test]
fn common_windows_on_every_type() {
    let resnet = |op| Pool::new(op, 3).with_stride(2).with_padding(1);
    let cases = [
        (U8, 16, resnet(PoolOp::Mean)),
        (U8, 3, Pool::max(2)),
        (U8, 1, resnet(PoolOp::Min)),
        (U16, 2, Pool::mean(2).with_ceil(true)),
        (I16, 1, Pool::mean([2, 3])),
        (I32, 4, Pool::max(2)),
        (F16, 8, resnet(PoolOp::Max).with_indices(true)),
        (F32, 8, resnet(PoolOp::Max)),
        (F64, 2, resnet(PoolOp::Min)),
    ];
    let mut random = Random::new(3);
    for (dtype, channels, pool) in cases {
        check(
            same_everywhere,
            &pool,
            &awkward(&mut random, Format::new(Shape::new(11, 38, channels), dtype)),
        );
    }
}

#[test]
fn pixels_that_fill_vectors() {
    let mut random = Random::new(11);
    for (&dtype, &op) in DType::ALL.iter().flat_map(|dtype| PoolOp::ALL.iter().map(move |op| (dtype, op))) {
        // Around each size of block that the levels take at a time.
        for pixel_bytes in [56, 64, 72, 128, 200, 256, 584] {
            let window = [random.within(2..5), random.within(2..5)];
            let pool = Pool::new(op, window).with_padding(random.within(0..2)).with_ceil(true);
            let pool = pool.with_stride(random.within(1..4)).with_dilation([1, random.within(1..3)]);
            let shape = Shape::new(5, random.within(7..20), pixel_bytes / dtype.size());
            check(same_on_cpus, &pool, &awkward(&mut random, Format::new(shape, dtype)));
        }
    }
}

#[test]
fn rows_longer_than_a_stretch_or_a_slice() {
    let input = Random::new(4).image(Format::new(Shape::new(3, 2301, 2), F32));
    for pool in
        [Pool::mean(3).with_stride(2).with_padding(1), Pool::max([2, 40]).with_stride(3).with_indices(true)]
    {
        check(same_everywhere, &pool, &input);
    }
}

#[test]
fn windows_as_large_as_the_image() {
    let mut random = Random::new(5);
    let shape = Shape::new(23, 301, 3).with_batch(2);
    for (dtype, pool) in [
        (F32, Pool::mean([23, 301])),
        (U8, Pool::mean([20, 150])),
        (F32, Pool::min([23, 290]).with_indices(true)),
    ] {
        check(same_everywhere, &pool, &random.image(Format::new(shape, dtype)));
    }
}

/// With more blocks than a card has multiprocessors, threads load several values at once.
#[test]
fn large_windows_in_many_rows() {
    let mut random = Random::new(20);
    for (dtype, shape, pool) in [
        (F32, Shape::new(5, 28, 1).with_batch(140), Pool::mean([5, 28])),
        (U8, Shape::new(141, 308, 1), Pool::max([2, 15]).with_stride([1, 15]).with_padding([0, 6])),
        (
            F16,
            Shape::new(141, 20, 3),
            Pool::min([2, 15]).with_stride([1, 15]).with_padding([0, 5]).with_indices(true),
        ),
        (U16, Shape::new(141, 14, 36), Pool::mean([2, 13]).with_stride([1, 13])),
    ] {
        let resident: Runner =
            |pool, input| gpu().apply(pool, &gpu().upload(input).unwrap()).unwrap().to_host().unwrap();
        check(resident, &pool, &awkward(&mut random, Format::new(shape, dtype)));
    }
}

#[test]
fn tall_windows_and_whole_small_planes() {
    let mut random = Random::new(21);
    for (dtype, shape, pool) in [
        (F32, Shape::new(330, 70, 1).with_batch(2), Pool::mean([330, 70])),
        (
            U8,
            Shape::new(600, 9, 3),
            Pool::max([260, 2]).with_dilation([2, 3]).with_padding([7, 1]).with_stride([40, 2]),
        ),
        (I16, Shape::new(256, 3, 35), Pool::mean([256, 2]).with_stride(1)),
        (F32, Shape::new(7, 7, 1).with_batch(150), Pool::mean(7)),
        (F16, Shape::new(13, 11, 1).with_batch(3), Pool::min([6, 8]).with_padding([2, 3]).with_ceil(true)),
    ] {
        let format = Format::new(shape, dtype);
        check(same_everywhere, &pool, &random.image(format));
        check(same_everywhere, &pool, &awkward(&mut random, format));
    }
}

#[test]
fn large_windows_that_overlap() {
    let mut random = Random::new(10);
    let pool = |op| Pool::new(op, [4, 9]).with_stride([2, 1]).with_padding([2, 4]).with_dilation([1, 2]);
    for (dtype, channels, pool) in [
        (F32, 1, pool(PoolOp::Max).with_indices(true)),
        (U8, 1, pool(PoolOp::Min).with_indices(true)),
        (F16, 11, pool(PoolOp::Mean)),
    ] {
        check(
            same_everywhere,
            &pool,
            &awkward(&mut random, Format::new(Shape::new(5, 300 / channels, channels), dtype)),
        );
    }
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    let pool = Pool::mean(3).with_stride(2).with_padding(1);
    same_at_every_launch_shape(&pool, &Random::new(6).image(Format::new(Shape::new(19, 21, 4), F32)));
}

#[test]
fn negative_values_nans_and_infinities() {
    let input = row(&[-3.0, -2.0, 1.0, f32::NAN, f32::NEG_INFINITY, f32::NEG_INFINITY, 0.0, -0.0]);
    assert_same_bits(
        &same_everywhere(&Pool::max([1, 2]), &input),
        &row(&[-2.0, f32::NAN, f32::NEG_INFINITY, 0.0]),
        "max",
    );
    assert_same_bits(
        &same_everywhere(&Pool::min([1, 2]), &input),
        &row(&[-3.0, f32::NAN, f32::NEG_INFINITY, -0.0]),
        "min",
    );
    assert_same_bits(
        &same_everywhere(&Pool::max([1, 2]).with_indices(true), &input),
        &row(&[1, 3, 4, 6]),
        "indices",
    );
}

#[test]
fn a_short_last_window_divides_by_its_own_pixels() {
    let means = same_everywhere(&Pool::mean([1, 2]).with_ceil(true), &row(&[1f32, 2.0, 3.0, 4.0, 5.0]));
    assert_same_bits(&means, &row(&[1.5f32, 3.5, 5.0]), "means");
}

#[test]
fn wild_options_do_not_overflow() {
    const MOST: usize = i32::MAX as usize;
    let input = Random::new(7).image(Format::new(Shape::new(24, 24, 1), F32));
    assert_same_bits(
        &same_everywhere(&Pool::max(1).with_dilation(MOST).with_ceil(true), &input),
        &input,
        "dilated",
    );
    let spread = Pool::mean(3).with_stride(1).with_dilation(MOST).with_padding(MOST);
    assert_same_bits(&same_everywhere(&spread, &input), &input, "only the middle tap");
    let all = same_everywhere(&Pool::max(MOST).with_padding(MOST / 2).with_ceil(true), &input);
    assert_same_bits(&all, &same_on_cpus(&Pool::max(24), &input), "one window");
}

#[test]
fn bad_options_are_refused_by_name() {
    let format = Format::new(Shape::new(2, 8, 1), U8);
    let refused = [
        (Pool::max(0), "window"),
        (Pool::max(3), "window"),
        (Pool::max(usize::MAX), "window"),
        (Pool::max(2).with_stride([1, 0]), "stride"),
        (Pool::max(2).with_padding(2), "padding"),
        (Pool::max(2).with_dilation(0), "dilation"),
        (Pool::max(2).with_dilation(3).with_padding(1), "dilation"),
        (Pool::mean(2).with_indices(true), "indices"),
    ];
    for (pool, argument) in refused {
        assert_eq!(refused_argument(pool.output_format(format)), argument, "{pool:?}");
    }
    assert_eq!(refused_argument(Pool::max(2).part(format.shape, 0..1, 3..5)), "columns");
    assert_eq!(
        refused_argument(Pool::max(2).part(format.shape, 0..1, 0..1).unwrap().output_format(format)),
        "image"
    );
}

#[test]
fn parts_make_up_the_whole() {
    let (mut random, cpu) = (Random::new(8), Device::cpu());
    for case in 0..300 {
        let (pool, format) = random_case(&mut random);
        let input = awkward(&mut random, format);
        let Ok(whole) = cpu.apply(&pool, &input) else { continue };
        let [rows, columns] = [whole.shape().height, whole.shape().width].map(|size| {
            let first = random.within(0..size);
            first..random.within(first..size) + 1
        });
        let part = pool.part(format.shape, rows.clone(), columns.clone()).unwrap();
        let device = if case % 40 == 0 { &gpu() } else { &cpu };
        let result = device.apply(&part, &input.crop(part.rows(), part.columns()).unwrap()).unwrap();
        assert_same_bits(&result, &whole.crop(rows, columns).unwrap(), &format!("{part:?}"));
    }
}

#[test]
fn indices_past_31_bits_are_exact() {
    let part = Pool::max(2)
        .with_indices(true)
        .part(Shape::new(70_000, 70_000, 1), 34_999..35_000, 34_999..35_000)
        .unwrap();
    let corner = Image::from_vec(Shape::new(2, 2, 1), vec![0u8, 0, 0, 9]).unwrap();
    assert_same_bits(&same_everywhere(&part, &corner), &row(&[4_899_999_999f64]), "the last pixel");
}

#[test]
#[ignore = "needs a GPU"]
fn a_marker_past_four_billion_values() {
    let side = 65_538;
    let (gpu, marker) = (gpu(), row(&[7u8]));
    let mut image = gpu.zeros(Format::new(Shape::new(side, side, 1), U8)).unwrap();
    image.crop_mut(side - 1..side, side - 1..side).unwrap().copy_from(&marker).unwrap();
    let pooled = gpu.apply(&Pool::max(2), &image).unwrap();
    assert_same_bits(
        &pooled.crop(side / 2 - 1..side / 2, side / 2 - 1..side / 2).unwrap(),
        &marker,
        "the corner",
    );
    assert_eq!(gpu.sum(&pooled).unwrap(), crate::Total::Integer(7));
}

#[test]
fn the_simulator_fails_a_kernel_without_its_guard() {
    let input = Random::new(9).image(Format::new(Shape::new(4, 4, 4), F32));
    let report = finding_after_damage(&Pool::max(3).with_padding(1), &input, "u32(top + y) < height &&", "");
    assert!(report.contains("pool_unrolled.cu"), "{report}");
}

#[test]
fn volumes_are_pooled_as_defined() {
    let mut random = Random::new(18);
    for case in 0..150 {
        let mut triple = |choices: &[usize]| [(); 3].map(|()| random.pick(choices));
        let (window, stride, dilation) = (triple(&[1, 2, 2, 3, 5]), triple(&[1, 2, 3]), triple(&[1, 1, 2]));
        let padding = window.map(|side| random.within(0..side / 2 + 1));
        let (volumes, format) = random.volumes(9..12, DType::ALL[case % DType::ALL.len()]);
        let pool = Pool::new(random.pick(PoolOp::ALL), window).with_stride(stride).with_padding(padding);
        let pool = pool.with_dilation(dilation).with_ceil(case % 2 == 0).with_volumes(volumes);
        check(if case < 7 { same_everywhere } else { same_on_cpus }, &pool, &awkward(&mut random, format));
    }
}

#[test]
fn small_and_large_windows_in_a_volume() {
    let mut random = Random::new(19);
    let shape = Shape::new(9, 11, 1).with_batch(10);
    for (dtype, pool) in [
        (F32, Pool::max([2, 2, 2]).with_ceil(true)),
        (U16, Pool::mean([3, 3, 3]).with_padding([1, 1, 1]).with_dilation([2, 1, 1])),
        (F32, Pool::mean([4, 5, 3]).with_padding([2, 0, 1])),
    ] {
        let pool = pool.with_volumes(Volumes::new(1, 2));
        check(same_everywhere, &pool, &awkward(&mut random, Format::new(shape, dtype)));
    }
}

#[test]
fn options_that_do_not_fit_a_volume_are_refused() {
    let format = Format::new(Shape::new(4, 4, 1).with_batch(6), U8);
    let refusal = |pool: Pool| refused_argument(pool.output_format(format));
    assert_eq!(refusal(Pool::max([7, 2, 2])), "window");
    assert_eq!(refusal(Pool::max(2).with_stride([1, 1, 1])), "window");
    assert_eq!(refusal(Pool::max([2, 2, 2]).with_stride([1, 2])), "stride");
    assert_eq!(refusal(Pool::max([2, 2, 2]).with_indices(true)), "indices");
    assert_eq!(refusal(Pool::max([2, 2, 2]).with_volumes(Volumes::new(4, 1))), "volumes");
    assert_eq!(refusal(Pool::max([2, 2, 2]).with_volumes(Volumes::new(0, 1))), "volumes");
}
