//! The reductions' benchmark cases.

use super::{Histogram, Statistics, Sum};
use crate::DType::{self, F16, F32, I16, U8};
use crate::bench::Suite::{Headline, SelfTest, Sweep, Tuning};
use crate::bench::Workload;
use crate::{Layout, Operation, Shape};

const SWEEP_BYTES: usize = 128 << 20;

pub(crate) fn workloads() -> Vec<Workload> {
    let (large, per_channel) = (Shape::new(16384, 16384, 1), Statistics::new().with_per_channel(true));
    let mut workloads = vec![
        Workload::new(Headline, "sum-small", Shape::new(512, 512, 1), F32, Sum::new()),
        Workload::new(Headline, "sum-large", large, F32, Sum::new()),
        Workload::new(Headline, "stats-large", large, F32, Statistics::new()),
        Workload::new(Headline, "histogram-u8", large, U8, Histogram::new(256, 0.0..=256.0)),
        Workload::new(Tuning, "sum-medium", Shape::new(1536, 3072, 1), F32, Sum::new()),
        Workload::new(Tuning, "stats-medium", Shape::new(1536, 3072, 1), F32, Statistics::new()),
        Workload::new(Tuning, "stats-frame", Shape::new(1080, 1920, 3), U8, per_channel.clone()),
        Workload::new(
            Tuning,
            "histogram-f32",
            sweep_shape(F32, 4096, 1),
            F32,
            Histogram::new(1000, 0.0..=1.0),
        ),
        Workload::new(SelfTest, "sum", Shape::new(400, 501, 1), F32, Sum::new()),
        Workload::new(SelfTest, "stats", Shape::new(200, 301, 3), F32, per_channel.clone()),
        Workload::new(SelfTest, "histogram", Shape::new(400, 501, 1), I16, Histogram::new(100, -3e4..=3e4)),
    ];
    workloads.extend(sweep("sum", Sum::new(), Sum::new().with_per_channel(true)));
    workloads.extend(sweep("stats", Statistics::new(), per_channel));
    let holes = Workload::new(
        Sweep,
        "stats-f32-holes",
        sweep_shape(F32, 4096, 1),
        F32,
        Statistics::new().with_skip_nan(true),
    );
    workloads.push(holes.with_holes(0.02).beside("stats-f32"));
    workloads
}

fn sweep_shape(dtype: DType, width: usize, channels: usize) -> Shape {
    Shape::new(SWEEP_BYTES / (width * channels * dtype.size()), width, channels)
}

fn sweep<R: Operation + Clone + 'static>(name: &str, whole: R, per_channel: R) -> Vec<Workload> {
    let case = |dtype, detail: &str, shape, operation: &R| {
        Workload::new(Sweep, format!("{name}-{dtype}{detail}"), shape, dtype, operation.clone())
    };
    let mut cases = Vec::new();
    for &dtype in DType::ALL {
        let workload = case(dtype, "", sweep_shape(dtype, 4096, 1), &whole);
        cases.push(if dtype == F32 { workload } else { workload.beside(format!("{name}-f32")) });
    }
    for dtype in [U8, F16, F32] {
        let awkward = [
            case(dtype, "-crop", sweep_shape(dtype, 4095, 1), &whole).cropped(),
            case(dtype, "x3-odd", sweep_shape(dtype, 4095, 3), &per_channel),
            case(
                dtype,
                "x5-planar-odd",
                sweep_shape(dtype, 4095, 5).with_layout(Layout::Planar),
                &per_channel,
            ),
        ];
        cases.extend(awkward.map(|workload| workload.beside(format!("{name}-{dtype}"))));
    }
    let thumbnails = Shape::new(28, 28, 1).with_batch(SWEEP_BYTES / (28 * 28 * 4));
    cases.push(case(F32, "-thumbnails", thumbnails, &whole).beside(format!("{name}-f32")));
    cases
}
