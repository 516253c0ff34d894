//! The cases for `bench` and `tune`.

use super::ResizeMethod::{Area, Cubic, Lanczos, Linear, Nearest};
use super::{Resize, ToTensor};
use crate::DType::{F16, F32, U8, U16};
use crate::Shape;
use crate::bench::Suite::{Headline, Sweep, Tuning};
use crate::bench::Workload;

pub(super) fn workloads() -> Vec<Workload> {
    let (large, frame, plane) =
        (Shape::new(4320, 7680, 3), Shape::new(1080, 1920, 3), Shape::new(4096, 4096, 1));
    // By a scale, so that a workload that is cut down for a small device keeps its ratio.
    let resize = |suite, name: &str, shape, dtype, scale, method| {
        Workload::new(suite, format!("resize-{name}"), shape, dtype, Resize::by(scale).with_method(method))
    };
    let tensor =
        ToTensor::new(224, 224).with_mean([123.675, 116.28, 103.53]).with_std([58.395, 57.12, 57.375]);
    vec![
        resize(Headline, "area", large, U8, 0.25, Area),
        resize(Headline, "cubic", large, U8, 0.25, Cubic),
        Workload::new(Headline, "to-tensor", frame.with_batch(32), U8, tensor.with_dtype(F16)),
        resize(Tuning, "half-u16", plane, U16, 0.5, Area),
        resize(Tuning, "double-f32", plane, F32, 2.0, Cubic),
        resize(Tuning, "double-rgb", frame, U8, 2.0, Linear),
        resize(Tuning, "thumbnail", large, U8, 0.04, Lanczos),
        resize(Tuning, "nearest", frame, U8, 2.0, Nearest),
        resize(Sweep, "mean-aligned", large, U8, 0.3, Area),
        resize(Sweep, "mean-cropped", large, U8, 0.3, Area).cropped().beside("resize-mean-aligned"),
        resize(Sweep, "linear-aligned", large, U8, 0.3, Linear),
        resize(Sweep, "linear-odd", Shape::new(4321, 7683, 3), U8, 0.3, Linear)
            .beside("resize-linear-aligned"),
    ]
}
