//! Benchmark cases.

use super::Pipeline;
use crate::bench::{Suite, Workload};
use crate::{Cast, Color, ColorSpace, Convolve, DType, Shape};

pub(crate) fn workloads() -> Vec<Workload> {
    let gray_blur = Pipeline::new()
        .then(Color::new(ColorSpace::Rgb, ColorSpace::Gray))
        .then(Cast::new(DType::F32))
        .then(Convolve::gaussian(2.0));
    let frames = Shape::new(1080, 1920, 3).with_batch(32);
    vec![
        Workload::new(Suite::Headline, "fused-gray-blur", frames, DType::U8, gray_blur.clone()),
        Workload::new(Suite::SelfTest, "fused-gray-blur-test", Shape::new(240, 320, 3), DType::U8, gray_blur),
    ]
}
