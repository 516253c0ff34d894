//! Morphology's benchmark cases.

use super::MorphOp::{Dilate, Tophat};
use super::{Morph, MorphShape};
use crate::DType::U16;
use crate::Shape;
use crate::bench::Suite::{Headline, SelfTest, Sweep, Tuning};
use crate::bench::Workload;

pub(crate) fn workloads() -> Vec<Workload> {
    let tophat = |size: usize| Morph::new(Tophat, size).with_shape(MorphShape::Disk);
    let mut workloads = vec![
        Workload::new(Headline, "dilate51", Shape::new(8192, 8192, 1), U16, Morph::new(Dilate, 51)),
        Workload::new(Headline, "tophat-disk51", Shape::new(4096, 4096, 1), U16, tophat(51)),
        Workload::new(Tuning, "dilate3", Shape::new(8192, 8192, 1), U16, Morph::new(Dilate, 3)),
        Workload::new(Tuning, "tophat-disk15", Shape::new(4096, 4096, 1), U16, tophat(15)),
        Workload::new(SelfTest, "tophat-test", Shape::new(101, 150, 1), U16, tophat(5)),
    ];
    let image = Shape::new(4096, 4096, 1);
    for (shape, sides) in [(MorphShape::Box, [3, 15, 101, 401]), (MorphShape::Disk, [5, 21, 101, 151])] {
        for side in sides {
            let dilation = Morph::new(Dilate, side).with_shape(shape);
            workloads.push(Workload::new(Sweep, format!("dilate-{shape}-{side}"), image, U16, dilation));
        }
    }
    let odd = Workload::new(
        Sweep,
        "dilate-box-15-odd-crop",
        Shape::new(4097, 4095, 1),
        U16,
        Morph::new(Dilate, 15),
    );
    workloads.push(odd.cropped().beside("dilate-box-15"));
    workloads
}
