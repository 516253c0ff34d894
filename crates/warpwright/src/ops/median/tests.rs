use super::{Median, reference};
use crate::DType::{self, F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Border, Format, Image, Operation, Shape, Volumes};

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
fn tiles_join_without_a_seam() {
    let mut random = Random::new(2);
    for (size, dtype, shape) in [
        (7, I16, Shape::new(35, 301, 1)),
        (11, U8, Shape::new(3, 400, 2)),
        (11, U8, Shape::new(260, 3, 1)),
        (3, U8, Shape::new(34, 1400, 3)),
        (5, F32, Shape::new(35, 301, 1)),
        (5, U16, Shape::new(9, 77, 1)),
        (13, U16, Shape::new(55, 60, 2)),
    ] {
        check(
            same_on_cpus,
            &Median::new(size).with_border(Border::Mirror),
            &random.image(Format::new(shape, dtype)),
        );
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
    ]);
}

#[test]
fn bit_planes_follow_the_definition() {
    check_on_the_gpu(&[
        ([1, 15, 15], U16, Shape::new(67, 35, 1)),
        ([3, 5, 5], F16, Shape::new(7, 9, 2).with_batch(3)),
        ([1, 3, 37], I16, Shape::new(3, 40, 1)),
        ([1, 43, 17], U8, Shape::new(9, 5, 1)),
        ([1, 7, 9], F64, Shape::new(9, 12, 1)),
    ]);
}

#[test]
fn counting_follows_the_definition() {
    check_on_the_gpu(&[
        ([1, 517, 1], I16, Shape::new(3, 2, 1)),
        ([67, 1, 1], F32, Shape::new(2, 2, 1).with_batch(3)),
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
