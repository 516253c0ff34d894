//! Pooling's benchmark cases.

use super::Pool;
use crate::DType::{self, F16, F32, I32, U8};
use crate::bench::Suite::{Headline, SelfTest, Sweep, Tuning};
use crate::bench::Workload;
use crate::{Layout, Shape};

const SWEEP_BYTES: usize = 128 << 20;

pub(crate) fn workloads() -> Vec<Workload> {
    let resnet = || Pool::max(3).with_stride(2).with_padding(1);
    let planes = Shape::new(112, 112, 64).with_batch(128).with_layout(Layout::Planar);
    let mut workloads = vec![
        Workload::new(Headline, "pool-small", Shape::new(768, 768, 4), I32, Pool::max(2)),
        Workload::new(Headline, "pool-image", Shape::new(8192, 8192, 4), F32, Pool::max(2)),
        Workload::new(Headline, "pool-resnet", Shape::new(112, 112, 64).with_batch(128), F32, resnet()),
        Workload::new(Tuning, "pool-gray8", sweep_shape(U8, 8192, 1), U8, Pool::max(2)),
        Workload::new(Tuning, "pool-rgb8-mean", sweep_shape(U8, 8192, 3), U8, Pool::mean(2)),
        Workload::new(Tuning, "pool-gray32", sweep_shape(F32, 4096, 1), F32, Pool::max(2)),
        Workload::new(
            Tuning,
            "pool-planes",
            Shape::new(112, 112, 64).with_batch(32).with_layout(Layout::Planar),
            F32,
            resnet(),
        ),
        Workload::new(
            Tuning,
            "pool-indices",
            Shape::new(112, 112, 64).with_batch(32),
            F32,
            resnet().with_indices(true),
        ),
        Workload::new(Tuning, "pool-mean8", sweep_shape(F32, 4096, 1), F32, Pool::mean(8)),
        Workload::new(
            Tuning,
            "pool-dilate15",
            Shape::new(4096, 4096, 1),
            F32,
            Pool::max(15).with_stride(1).with_padding(7),
        ),
        Workload::new(Headline, "pool-global", planes, F32, Pool::mean(112)),
        Workload::new(
            Tuning,
            "pool-whole-frames",
            Shape::new(1024, 1024, 3).with_batch(8),
            F32,
            Pool::mean(1024),
        ),
        Workload::new(Headline, "pool3d", Shape::new(512, 512, 1).with_batch(256), F32, Pool::max([2, 2, 2])),
        Workload::new(SelfTest, "pool-max", Shape::new(201, 300, 4), I32, resnet()),
        Workload::new(SelfTest, "pool-mean", Shape::new(300, 401, 3), F16, Pool::mean(7).with_ceil(true)),
    ];
    workloads.extend(sweep());
    workloads
}

fn sweep_shape(dtype: DType, width: usize, channels: usize) -> Shape {
    Shape::new(SWEEP_BYTES / (width * channels * dtype.size()), width, channels)
}

fn sweep() -> Vec<Workload> {
    let case = |name: String, shape, dtype| Workload::new(Sweep, name, shape, dtype, Pool::max(2));
    let aligned = |dtype: DType| format!("pool-{dtype}x4");
    let mut cases = Vec::new();
    for &dtype in DType::ALL {
        let workload = case(aligned(dtype), sweep_shape(dtype, 4096, 4), dtype);
        cases.push(if dtype == F32 { workload } else { workload.beside(aligned(F32)) });
    }
    for dtype in [U8, F16, F32] {
        let planar = sweep_shape(dtype, 4095, 3).with_layout(Layout::Planar);
        let mut awkward = vec![
            case(format!("pool-{dtype}x3-planar-odd"), planar, dtype),
            case(format!("pool-{dtype}x3-crop"), sweep_shape(dtype, 4096, 3), dtype).cropped(),
        ];
        let odd = |channels| {
            case(format!("pool-{dtype}x{channels}-odd"), sweep_shape(dtype, 4095, channels), dtype)
        };
        awkward.extend([1, 2, 3, 5].map(odd));
        cases.extend(awkward.into_iter().map(|workload| workload.beside(aligned(dtype))));
    }
    for (side, window) in [(7, 7), (32, 2), (2048, 16), (2048, 2048)] {
        let shape = Shape::new(side, side, 1).with_batch(SWEEP_BYTES / (4 * side * side));
        let means = Workload::new(Sweep, format!("pool-{window}-of-{side}"), shape, F32, Pool::mean(window));
        cases.push(means.beside(aligned(F32)));
    }
    cases
}
