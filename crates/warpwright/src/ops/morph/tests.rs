use super::MorphOp::{Closing, Dilate, Erode, Opening, Tophat};
use super::MorphShape::{Box, Disk};
use super::{Morph, MorphOp, MorphShape, reference};
use crate::DType::{self, F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Format, Image, Layout, Operation, Shape};

#[track_caller]
fn check(runner: fn(&dyn Operation, &Image) -> Image<'static>, morph: &Morph, input: &Image) {
    assert_same_bits(
        &runner(morph, input),
        &reference::morph(morph, input),
        &format!("{morph:?} of {input:?}"),
    );
}

#[test]
fn the_cpu_follows_the_definition_at_any_size() {
    let mut random = Random::new(1);
    for case in 0..140 {
        let size =
            [random.pick(&[1, 1, 3, 7]), random.pick(&[1, 3, 5, 11, 21]), random.pick(&[1, 3, 5, 11, 21])];
        let (volumes, format) = random.volumes(1..10, DType::ALL[case % 7]);
        let morph = Morph::new(MorphOp::ALL[case % 5], size).with_shape(random.pick(MorphShape::ALL));
        let input = if case % 2 == 0 { awkward(&mut random, format) } else { random.image(format) };
        check(same_on_cpus, &morph.with_volumes(volumes), &input);
    }
}

/// A dilated dot shows every pixel of the window, which noise may hide.
#[test]
fn a_dot_grows_into_the_window() {
    for side in (1..60).step_by(2).chain([83, 131]) {
        let format = Format::new(Shape::new(side + 2, side + 2, 1), U8);
        let offset = |at: usize| at.abs_diff(side / 2 + 1);
        let dot = image_of(format, |_, y, x, _| f64::from(offset(y) + offset(x) == 0));
        let grown = |shape| same_on_cpus(&Morph::new(Dilate, side).with_shape(shape), &dot);
        let square = image_of(format, |_, y, x, _| f64::from(offset(y).max(offset(x)) <= side / 2));
        let disk = image_of(format, |_, y, x, _| {
            f64::from(offset(y).pow(2) + offset(x).pow(2) <= (side / 2).pow(2))
        });
        assert_same_bits(&grown(Box), &square, "a box");
        assert_same_bits(&grown(Disk), &disk, "a disk");
    }
}

#[test]
fn the_gpu_follows_the_definition() {
    let mut random = Random::new(2);
    for (op, shape, size, dtype, image) in [
        (Tophat, Disk, [1, 7, 13], U16, Shape::new(52, 1030, 1)),
        (Tophat, Disk, [5, 3, 5], I16, Shape::new(6, 7, 2).with_batch(4)),
        (Tophat, Box, [1, 3, 135], I32, Shape::new(4, 150, 1)),
        (Tophat, Disk, [1, 81, 9], F16, Shape::new(45, 6, 1)),
        (Erode, Box, [3, 3, 3], U8, Shape::new(5, 200, 3).with_batch(3)),
        (Opening, Box, [1, 11, 11], F32, Shape::new(15, 17, 2).with_layout(Layout::Planar)),
        (Closing, Disk, [1, 3, 3], F64, Shape::new(9, 9, 1)),
    ] {
        let format = Format::new(image, dtype);
        let input = if dtype == F64 { awkward(&mut random, format) } else { random.image(format) };
        check(same_everywhere, &Morph::new(op, size).with_shape(shape), &input);
    }
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    let input = Random::new(3).image(Format::new(Shape::new(9, 3100, 1), U8));
    same_at_every_launch_shape(&Morph::new(Dilate, 5), &input);
}

#[test]
fn bad_sizes_are_refused() {
    let format = Format::new(Shape::new(4, 4, 1), U8);
    for size in [[1, 1, 0], [1, 2, 3], [1, 1, 65_537], [1025, 1025, 3]] {
        assert_eq!(refused_argument(Morph::new(Erode, size).with_shape(Disk).output_format(format)), "size");
    }
}
