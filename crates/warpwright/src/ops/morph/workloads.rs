//! Morphology's benchmark cases.

use super::MorphOp::{Dilate, Tophat};
use super::{Morph, MorphShape};
use crate::DType::U16;
use crate::Shape;
use crate::bench::Suite::{Headline, SelfTest, Tuning};
use crate::bench::Workload;

pub(crate) fn workloads() -> Vec<Workload> {
    let tophat = |size: usize| Morph::new(Tophat, size).with_shape(MorphShape::Disk);
    vec![
        Workload::new(Headline, "dilate51", Shape::new(8192, 8192, 1), U16, Morph::new(Dilate, 51)),
        Workload::new(Headline, "tophat-disk51", Shape::new(4096, 4096, 1), U16, tophat(51)),
        Workload::new(Tuning, "dilate3", Shape::new(8192, 8192, 1), U16, Morph::new(Dilate, 3)),
        Workload::new(Tuning, "tophat-disk15", Shape::new(4096, 4096, 1), U16, tophat(15)),
        Workload::new(SelfTest, "tophat-test", Shape::new(101, 150, 1), U16, tophat(5)),
    ]
}
