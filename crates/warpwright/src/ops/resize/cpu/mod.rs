//! Resizing on the CPU. Both passes are sums of whole vectors: along y a vector's lanes are neighbouring values,
//! and along x they are neighbouring rows, which are turned on their side for it.
//! Rows that grow have a quicker way.

mod along_x;
mod along_y;
mod bytes;
mod halving;
mod picker;
mod real;
mod weights;
mod widening;

use std::ops::Range;

pub(super) use picker::Picker;
pub(super) use weights::SharedWeights;

use super::stage::{Arithmetic, ResizeStage};
use crate::DType;
use crate::image::{Source, Target};
use crate::simd::{SimdLevel, lanes};

/// Of a run's turned input or output, whichever is larger: most of a first-level cache.
const RUN_BYTES: usize = 24 << 10;

pub(super) fn run(stage: &ResizeStage, level: SimdLevel, source: &Source, target: &mut Target) {
    match stage.arithmetic {
        _ if halving::suits(stage) => halving::run(stage, level, source, target),
        Arithmetic::Bytes { y_first } => bytes::run(stage, y_first, level, source, target),
        Arithmetic::Real(DType::F32) => real::run::<f32>(stage, level, source, target),
        Arithmetic::Real(_) => real::run::<f64>(stage, level, source, target),
    }
}

/// Some output columns that are made together.
struct Run {
    columns: Range<usize>,
    /// The values of an input row that they need, and a few more to fill the last vectors.
    values: Range<usize>,
}

impl Run {
    fn all(stage: &ResizeStage, level: SimdLevel, columns: &Range<usize>) -> Vec<Self> {
        let (x, channels) = (&stage.x, stage.input.shape.interleaved());
        let pixels = RUN_BYTES.div_ceil(channels * lanes::<i32>(level) * size_of::<i32>());
        // Neighbours share a window, which should be a small part of a run.
        let width = x.outputs_within(pixels.max(8 * x.taps)).min(pixels);
        let run = |left: usize| {
            let columns = left..columns.end.min(left + width);
            let inputs = x.inputs(columns.clone());
            let (first, count) =
                (inputs.start * channels, (inputs.len() * channels).next_multiple_of(along_y::STEP));
            Self { columns, values: first..(first + count).min(stage.input.shape.width * channels) }
        };
        columns.clone().step_by(width).map(run).collect()
    }

    /// The most values that any of them reads, and the most that any makes.
    fn largest(runs: &[Self], channels: usize) -> [usize; 2] {
        let most = |count: &dyn Fn(&Self) -> usize| runs.iter().map(count).max().unwrap_or(0);
        [most(&|run| run.values.len()), most(&|run| run.columns.len() * channels)]
    }
}

/// Consecutive parts of `range`, none longer than `most`.
fn pieces(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(most).map(move |start| start..range.end.min(start + most))
}

/// Each image of the target with each of its input's planes.
fn planes(stage: &ResizeStage, target: &Target) -> impl Iterator<Item = (usize, usize)> + use<> {
    let count = stage.input.shape.planes();
    target.region().images.clone().flat_map(move |image| (0..count).map(move |plane| (image, plane)))
}
