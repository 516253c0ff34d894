use super::{Median, reference};
use crate::DType::{self, F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Border, Device, Format, Image, Layout, Operation, Shape, Volumes};

#[track_caller]
fn check(runner: fn(&dyn Operation, &Image) -> Image<'static>, median: &Median, input: &Image) {
    assert_same_bits(
        &runner(median, input),
        &reference::median(median, input),
        &format!("{median:?} of {input:?}"),
    );
}

fn with_border(median: Median, border: Border) -> Median {
    median.with_border(border).with_constant(if border == Border::Constant { 7.0 } else { 0.0 })
}

#[test]
fn the_cpu_follows_the_definition_at_any_size() {
    let mut random = Random::new(1);
    for case in 0..105 {
        let size =
            [random.pick(&[1, 1, 3, 5]), random.pick(&[1, 3, 5, 7, 13]), random.pick(&[1, 3, 5, 7, 9, 19])];
        let (volumes, format) = random.volumes(1..8, DType::ALL[case % 7]);
        let median = with_border(Median::new(size).with_volumes(volumes), Border::ALL[case % 5]);
        let input = if case % 2 == 0 { awkward(&mut random, format) } else { random.image(format) };
        check(same_on_cpus, &median, &input);
    }
}

#[test]
fn small_squares_follow_the_definition() {
    let mut random = Random::new(5);
    for case in 0..70 {
        let shape = Shape::new(random.within(1..11), random.within(60..80), random.pick(&[1, 1, 3]));
        let format = Format::new(shape.with_layout(random.pick(Layout::ALL)), DType::ALL[case % 7]);
        let median = with_border(Median::new([3, 5][case % 2]), Border::ALL[case % 5]);
        check(same_on_cpus, &median, &awkward(&mut random, format));
    }
}

/// The rows between them take a quicker way.
#[test]
fn rare_nans_and_negative_zeros_count_in_small_squares() {
    let mut random = Random::new(7);
    let input = image_of(Format::new(Shape::new(61, 24, 1), F32), |_, y, x, _| match (y, x) {
        (13 | 60, 0 | 9) => f64::NAN,
        (30..33, _) => random.pick(&[0.0, -0.0]),
        _ => random.signed(),
    });
    for side in [3, 5] {
        check(same_on_cpus, &Median::new(side), &input);
    }
}

#[test]
fn tiles_join_without_a_seam() {
    let mut random = Random::new(2);
    let cases = [
        ([7, 7], I32, Shape::new(35, 531, 1)),
        ([3, 99], U8, Shape::new(2, 400, 2)),
        ([25, 25], U8, Shape::new(260, 2, 1)),
        ([3, 3], U16, Shape::new(9, 2048, 1)),
        ([5, 5], F32, Shape::new(7, 601, 1)),
        ([15, 15], F64, Shape::new(63, 62, 1)),
        ([3, 3], I16, Shape::new(5, 600, 3)),
    ];
    for ((size, dtype, shape), border) in
        cases.into_iter().zip([Border::Wrap, Border::Mirror].into_iter().cycle())
    {
        check(same_on_cpus, &Median::new(size).with_border(border), &random.image(Format::new(shape, dtype)));
    }
}

/// Noise with one NaN, where the type holds it.
fn check_on_the_gpu(cases: &[([usize; 3], DType, Shape)]) {
    let mut random = Random::new(3);
    for (&(size, dtype, shape), &border) in cases.iter().zip(Border::ALL.iter().cycle()) {
        let noise = random.image(Format::new(shape, dtype));
        let input = image_of(noise.format(), |image, y, x, channel| match image + y + x + channel {
            0 => f64::NAN,
            _ => value_at(&noise, image, y, x, channel),
        });
        check(same_everywhere, &with_border(Median::new(size), border), &input);
    }
}

#[test]
fn networks_on_the_gpu_follow_the_definition() {
    check_on_the_gpu(&[
        ([1, 3, 3], U8, Shape::new(19, 101, 3)),
        ([1, 5, 5], I16, Shape::new(19, 200, 1)),
        ([3, 3, 3], U16, Shape::new(5, 9, 1).with_batch(4)),
        ([1, 1, 5], F16, Shape::new(3, 140, 1)),
        ([3, 3, 1], F64, Shape::new(9, 9, 1).with_batch(5)),
        ([1, 1, 1], I32, Shape::new(2, 3, 1)),
        ([3, 3, 5], U16, Shape::new(18, 264, 1).with_batch(2)),
        ([1, 7, 3], F32, Shape::new(5, 24, 2)),
    ]);
}

#[test]
fn a_network_on_the_gpu_orders_zeros_and_spreads_nans() {
    for dtype in [F32, F64] {
        let zeros = [0.0, -0.0, -0.0, 0.0, -0.0, 0.0, 0.0, f64::NAN, 1.0, -0.0, f64::NEG_INFINITY, 0.0];
        let input = image_of(Format::new(Shape::new(1, zeros.len(), 1), dtype), |_, _, x, _| zeros[x]);
        let (median, gpu) = (Median::new([1, 3]), gpu());
        assert_same_bits(&gpu.apply(&median, &input).unwrap(), &reference::median(&median, &input), "zeros");
    }
}

/// Before Hopper a register holds one value, and before Ampere no minimum passes a NaN on.
#[test]
fn a_network_suits_an_older_card() {
    let (mut random, median, card) = (Random::new(6), Median::new(3), Device::simulator("t4").unwrap());
    for dtype in [U8, F32] {
        let input = awkward(&mut random, Format::new(Shape::new(6, 24, 1), dtype));
        assert_same_bits(&card.apply(&median, &input).unwrap(), &reference::median(&median, &input), "a T4");
    }
}

#[test]
fn bit_planes_follow_the_definition() {
    check_on_the_gpu(&[
        ([1, 19, 15], U16, Shape::new(67, 35, 1)),
        ([5, 7, 7], F16, Shape::new(7, 9, 2).with_batch(3)),
        ([1, 7, 37], I16, Shape::new(3, 40, 1)),
        ([1, 43, 17], U8, Shape::new(9, 5, 1)),
        ([1, 9, 9], F64, Shape::new(9, 12, 1)),
    ]);
}

#[test]
fn histograms_on_the_gpu_follow_the_definition() {
    check_on_the_gpu(&[
        ([1, 517, 1], I16, Shape::new(131, 2, 1)),
        ([67, 3, 1], F32, Shape::new(6, 2, 1).with_batch(3)),
        ([1, 67, 67], U8, Shape::new(5, 3, 2)),
    ]);
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    let input = Random::new(4).image(Format::new(Shape::new(21, 300, 1), U16));
    same_at_every_launch_shape(&Median::new(3), &input);
}

#[test]
fn bad_options_are_refused() {
    let refusal =
        |median: Median| refused_argument(median.output_format(Format::new(Shape::new(4, 4, 1), U8)));
    for size in [[1, 1, 0], [1, 2, 3], [2, 1, 1], [1, 1, 4097], [1, 1025, 1025]] {
        assert_eq!(refusal(Median::new(size)), "size");
    }
    assert_eq!(refusal(Median::new(3).with_constant(1.0)), "constant");
    assert_eq!(refusal(Median::new([3; 3]).with_volumes(Volumes::new(2, 1))), "volumes");
}
