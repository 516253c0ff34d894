use super::MorphOp::{Dilate, Erode, Tophat};
use super::MorphShape::{Box, Disk};
use super::{Morph, MorphOp, MorphShape, reference};
use crate::DType::{self, F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{Device, Format, Image, Layout, Operation, Shape};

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

/// Integers in such rows are read and written where they lie.
#[test]
fn long_rows_on_the_cpu_follow_the_definition() {
    let mut random = Random::new(5);
    for case in 0..20 {
        let size = [random.pick(&[1, 1, 3]), random.pick(&[1, 3, 11]), random.pick(&[1, 3, 11])];
        let (dtype, channels) = ([U8, U16, I16, I32][case % 4], random.pick(&[1, 3]));
        let width = 256 / dtype.size() / channels + random.within(0..9);
        let input = random.image(Format::new(Shape::new(7, width, channels).with_batch(2), dtype));
        check(
            same_on_cpus,
            &Morph::new(MorphOp::ALL[case % 5], size).with_shape(random.pick(MorphShape::ALL)),
            &input,
        );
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
fn strips_and_bands_join_without_a_seam() {
    let mut random = Random::new(4);
    for (shape, size, image) in
        [(Box, [1, 3, 5], Shape::new(3, 4200, 1)), (Disk, [3, 5, 5], Shape::new(70, 5, 1).with_batch(2))]
    {
        check(
            same_on_cpus,
            &Morph::new(Tophat, size).with_shape(shape),
            &random.image(Format::new(image, F32)),
        );
    }
}

fn check_on_the_gpu(shape: MorphShape, cases: &[(MorphOp, [usize; 3], DType, Shape)]) {
    let mut random = Random::new(2);
    for &(op, size, dtype, image) in cases {
        let format = Format::new(image, dtype);
        let input = if dtype == F64 { awkward(&mut random, format) } else { random.image(format) };
        check(same_everywhere, &Morph::new(op, size).with_shape(shape), &input);
    }
}

#[test]
fn boxes_on_the_gpu_follow_the_definition() {
    check_on_the_gpu(
        Box,
        &[
            (Dilate, [1, 35, 7], U16, Shape::new(70, 264, 1)),
            (Dilate, [1, 3, 135], I32, Shape::new(4, 150, 1)),
            (Erode, [3, 3, 3], U8, Shape::new(5, 200, 3).with_batch(3)),
            (Erode, [1, 11, 11], F32, Shape::new(15, 17, 2).with_layout(Layout::Planar)),
            (Dilate, [3, 3, 3], U8, Shape::new(3, 4, 64).with_batch(3)),
            (Tophat, [7, 1, 1], I16, Shape::new(2, 7, 2).with_batch(9)),
        ],
    );
}

#[test]
fn disks_on_the_gpu_follow_the_definition() {
    check_on_the_gpu(
        Disk,
        &[
            (Tophat, [1, 7, 13], U16, Shape::new(35, 300, 1)),
            (Erode, [5, 7, 5], I16, Shape::new(6, 7, 3).with_batch(4)),
            (Dilate, [1, 41, 9], F16, Shape::new(45, 6, 1)),
            (Dilate, [1, 3, 3], F64, Shape::new(9, 9, 1)),
        ],
    );
}

#[test]
fn windows_that_fit_no_tile_follow_the_definition() {
    check_on_the_gpu(Disk, &[(Tophat, [3, 161, 5], I32, Shape::new(82, 3, 1).with_batch(2))]);
    check_on_the_gpu(Box, &[(Erode, [1, 3, 41], U8, Shape::new(2, 23, 99))]);
}

/// Before Hopper a register holds one value.
#[test]
fn tiles_suit_an_older_card() {
    let (mut random, card) = (Random::new(6), Device::simulator("t4").unwrap());
    for (shape, dtype) in [(Box, I16), (Disk, F32)] {
        let (morph, input) = (
            Morph::new(Erode, 5).with_shape(shape),
            awkward(&mut random, Format::new(Shape::new(6, 24, 1), dtype)),
        );
        assert_same_bits(&card.apply(&morph, &input).unwrap(), &reference::morph(&morph, &input), "a T4");
    }
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    let input = Random::new(3).image(Format::new(Shape::new(9, 600, 1), U8));
    same_at_every_launch_shape(&Morph::new(Dilate, 5), &input);
}

#[test]
fn bad_sizes_are_refused() {
    let format = Format::new(Shape::new(4, 4, 1), U8);
    for size in [[1, 1, 0], [1, 2, 3], [1, 1, 65_537], [1025, 1025, 3]] {
        assert_eq!(refused_argument(Morph::new(Erode, size).with_shape(Disk).output_format(format)), "size");
    }
}
