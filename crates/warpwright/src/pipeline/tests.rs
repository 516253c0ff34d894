use std::sync::Arc;
use std::time::Duration;

use super::Pipeline;
use crate::ColorSpace::{Bgra, Gray, Hsv, Lab, Nv12, Rgb};
use crate::DType::{F16, F32, F64, I16, I32, U8, U16};
use crate::testing::*;
use crate::{
    Border, Cast, Color, Convolve, DType, Device, Format, Image, Layout, Operation, Pool, Regress, Shape,
    bench,
};

type Steps = Vec<Arc<dyn Operation>>;

macro_rules! steps {
    ($($step:expr),* $(,)?) => { vec![$(Arc::new($step) as Arc<dyn Operation>),*] };
}

fn blur(radius: usize) -> Convolve {
    Convolve::gaussian(2.0).with_radius(radius)
}

fn noise(shape: Shape, dtype: DType) -> Image<'static> {
    Random::new(9).image(Format::new(shape, dtype))
}

fn pipeline(steps: &Steps) -> Pipeline {
    steps.iter().cloned().fold(Pipeline::new(), Pipeline::then_shared)
}

fn one_by_one(steps: &Steps, input: &Image) -> Image<'static> {
    steps.iter().fold(input.to_host().unwrap(), |image, step| Device::cpu().apply(&**step, &image).unwrap())
}

/// Checks the pipeline against its separate steps on every device, and counts its launches.
fn launches(steps: &Steps, input: &Image) -> usize {
    // The count must not depend on how slow the card has lately been.
    let (pipeline, gpu) = (pipeline(steps), gpu().with_launch_budget(Duration::MAX));
    assert_same_bits(&same_everywhere(&pipeline, input), &one_by_one(steps, input), &format!("{pipeline:?}"));
    let input = gpu.upload(input).unwrap();
    bench::launches(&gpu, |gpu| gpu.apply(&pipeline, &input).map(drop)).unwrap().len()
}

#[test]
fn conversions_beside_a_filter_make_one_launch() {
    let frame = noise(Shape::new(11, 48, 3).with_batch(2), U8);
    let constant = blur(2).with_border(Border::Constant).with_constant(9.0);
    let chains: [Steps; 5] = [
        steps![Color::new(Rgb, Gray), Cast::new(F32), blur(8)],
        steps![Color::new(Rgb, Hsv), constant, Color::new(Hsv, Bgra).with_dtype(U16)],
        steps![blur(1).with_border(Border::Wrap), Color::new(Rgb, Gray), Cast::new(F16)],
        steps![Cast::new(I32), Convolve::sobel_x(), Cast::new(U8), Color::new(Rgb, Lab)],
        steps![Pipeline::new().then(Color::new(Rgb, Gray)).then(blur(1)), Color::new(Gray, Rgb)],
    ];
    for steps in chains {
        assert_eq!(launches(&steps, &frame), 1);
    }
}

#[test]
fn steps_that_cannot_fuse_follow_each_other() {
    let frame = noise(Shape::new(18, 20, 3), U8);
    assert_eq!(launches(&steps![blur(1), Cast::new(I16), Convolve::sobel_y()], &frame), 2);
    assert_eq!(launches(&steps![blur(1), blur(1).with_border(Border::Wrap), blur(1)], &frame), 3);
    assert_eq!(launches(&steps![Color::new(Nv12, Rgb), blur(1)], &noise(Shape::new(18, 20, 1), U8)), 2);
    let planar = noise(Shape::new(9, 20, 3).with_layout(Layout::Planar), U8);
    assert_eq!(launches(&steps![Color::new(Rgb, Gray), blur(1)], &planar), 2);
    assert_eq!(launches(&steps![Color::new(Rgb, Gray), blur(1), Pool::max(2), blur(1)], &frame), 3);
    assert_eq!(launches(&steps![], &frame), 1);
}

#[test]
fn random_pipelines_match_their_steps() {
    let mut random = Random::new(4);
    for _ in 0..60 {
        let shape = Shape::new(random.pick(&[1, 7, 90]), random.pick(&[1, 9, 70]), 3);
        let shape = shape.with_batch(random.within(1..3)).with_layout(random.pick(Layout::ALL));
        let input = noise(shape, random.pick(&[U8, U16, F32]));
        let mut steps = Steps::new();
        for _ in 0..random.within(1..8) {
            let spaces = [Rgb, Gray, Hsv, Bgra];
            steps.push(match random.within(0..5) {
                0 => Arc::new(Cast::new(random.pick(DType::ALL))),
                1 => Arc::new(blur(random.pick(&[1, 2, 70])).with_border(random.pick(Border::ALL))),
                2 => Arc::new(Pool::max(random.within(1..4))),
                _ => Arc::new(Color::new(random.pick(&spaces), random.pick(&spaces))),
            });
            if pipeline(&steps).output_format(input.format()).is_err() {
                steps.pop();
            }
        }
        assert_same_bits(
            &same_on_cpus(&pipeline(&steps), &input),
            &one_by_one(&steps, &input),
            "random steps",
        );
    }
}

#[test]
fn a_step_may_need_the_whole_image() {
    let (steps, input) =
        (steps![blur(1), Regress::new(8.0), Cast::new(F64)], noise(Shape::new(20, 24, 1), F32));
    let result = Device::cpu().apply(&pipeline(&steps), &input).unwrap();
    assert_same_bits(&result, &one_by_one(&steps, &input), "with a regression");
}

#[test]
fn strips_pass_through_all_steps_under_a_memory_cap() {
    let (steps, input) = (steps![blur(1).with_dtype(F32), blur(1)], noise(Shape::new(200, 32, 1), U8));
    let result = gpu().with_device_memory(4000).apply(&pipeline(&steps), &input).unwrap();
    assert_same_bits(&result, &one_by_one(&steps, &input), "capped");
}

#[test]
fn a_step_that_refuses_its_input_is_named() {
    let steps = steps![Color::new(Rgb, Gray), Convolve::gaussian(-1.0)];
    assert_eq!(
        refused_argument(Device::cpu().apply(&pipeline(&steps), &noise(Shape::new(2, 2, 3), U8))),
        "sigma"
    );
}
