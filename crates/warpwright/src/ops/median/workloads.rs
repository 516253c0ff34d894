//! The median's benchmark cases.

use super::Median;
use crate::DType::{F32, U8, U16};
use crate::Shape;
use crate::bench::Suite::{Headline, SelfTest, Sweep, Tuning};
use crate::bench::Workload;

pub(crate) fn workloads() -> Vec<Workload> {
    let (image, volume) = (Shape::new(4096, 4096, 1), Shape::new(1024, 1024, 1).with_batch(64));
    let mut workloads = vec![
        Workload::new(Headline, "median3", image, U16, Median::new(3)),
        Workload::new(Headline, "median5", image, U16, Median::new(5)),
        Workload::new(Headline, "median15", image, U16, Median::new(15)),
        Workload::new(Headline, "median31", image, U8, Median::new(31)),
        Workload::new(Headline, "median3d", volume, U16, Median::new([3, 3, 3])),
        Workload::new(Tuning, "median3-rgb8", Shape::new(4096, 4096, 3), U8, Median::new(3)),
        Workload::new(Tuning, "median3-f32", image, F32, Median::new(3)),
        Workload::new(Tuning, "median9", image, U16, Median::new(9)),
        Workload::new(SelfTest, "median3-test", Shape::new(101, 150, 1), F32, Median::new(3)),
    ];
    for (dtype, sides) in [(U8, &[3, 7, 13, 21, 51][..]), (U16, &[7, 21, 31]), (F32, &[5, 15])] {
        let case = |&side: &usize| {
            Workload::new(Sweep, format!("median-{dtype}-{side}"), image, dtype, Median::new(side))
        };
        workloads.extend(sides.iter().map(case));
    }
    let odd = Workload::new(Sweep, "median-u8-3-odd-crop", Shape::new(4097, 4095, 1), U8, Median::new(3));
    workloads.push(odd.cropped().beside("median-u8-3"));
    workloads
}
