//! Pooling: the maximum, minimum or mean of each window.

mod axis;
mod combining;
mod cpu;
mod gpu;
mod part;
#[cfg(test)]
mod reference;
mod runs;
mod spec;
#[cfg(test)]
mod tests;
mod tuning;
mod wide;
mod workloads;

use std::ops::Range;

use axis::Axis;
pub use part::PoolPart;
use part::Slices;
pub(super) use spec::FAMILY;

use super::{Effect, Execute, Extent};
use crate::exec::{Input, Output, Run};
use crate::stage::Step;
use crate::{Error, Format, Result, Shape, Volumes};

/// What pooling takes from a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PoolOp {
    /// The greatest value.
    #[default]
    Max,
    /// The least value.
    Min,
    /// The mean of the pixels that lie in the image. Integers round to nearest, ties to even.
    Mean,
}

impl PoolOp {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Max, Self::Min, Self::Mean];

    /// `max`, `min` or `mean`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Max => "max",
            Self::Min => "min",
            Self::Mean => "mean",
        }
    }
}

crate::names::named!(PoolOp, "op");

/// Pools each channel, with the options and output sizes of PyTorch's `max_pool2d`. The type is kept.
///
/// A window of three sizes pools volumes, as `max_pool3d` does.
///
/// Padding is never a value. A NaN makes its windows NaN, and −0 is below +0.
///
/// ```
/// use warpwright::{Device, Image, Pool, Shape};
///
/// let row = Image::from_slice(Shape::new(1, 5, 1), &[1f32, 2.0, 3.0, 4.0, 5.0])?;
/// let means = Device::cpu().apply(&Pool::mean([1, 2]).with_ceil(true), &row)?;
/// assert_eq!(means.as_slice::<f32>()?, [1.5, 3.5, 5.0]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pool {
    op: PoolOp,
    window: Extent,
    stride: Extent,
    padding: Extent,
    dilation: Extent,
    ceil: bool,
    indices: bool,
    volumes: Volumes,
}

impl Pool {
    /// Windows side by side, with no padding.
    pub fn new(op: PoolOp, window: impl Into<Extent>) -> Self {
        let window = window.into();
        Self {
            op,
            window,
            stride: window,
            padding: 0.into(),
            dilation: 1.into(),
            ceil: false,
            indices: false,
            volumes: Volumes::ONE,
        }
    }

    /// The greatest value of each window.
    pub fn max(window: impl Into<Extent>) -> Self {
        Self::new(PoolOp::Max, window)
    }

    /// The least value of each window.
    pub fn min(window: impl Into<Extent>) -> Self {
        Self::new(PoolOp::Min, window)
    }

    /// The mean of each window.
    pub fn mean(window: impl Into<Extent>) -> Self {
        Self::new(PoolOp::Mean, window)
    }

    /// The step from one window to the next. The default is the window.
    #[must_use]
    pub fn with_stride(self, stride: impl Into<Extent>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// How far windows reach past each edge: at most half of what a dilated window spans.
    #[must_use]
    pub fn with_padding(self, padding: impl Into<Extent>) -> Self {
        Self { padding: padding.into(), ..self }
    }

    /// The step between the pixels of a window. The default is 1.
    #[must_use]
    pub fn with_dilation(self, dilation: impl Into<Extent>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// Keeps a last window that is cut short, if it starts before the image's end.
    #[must_use]
    pub fn with_ceil(self, ceil: bool) -> Self {
        Self { ceil, ..self }
    }

    /// Gives where each maximum or minimum lies, as `row * width + column`, in place of its value. As in
    /// PyTorch, that is the first of equal values, or the last NaN. The type is `i32`, or `f64` for an
    /// image of more than 2³¹ pixels.
    #[must_use]
    pub fn with_indices(self, indices: bool) -> Self {
        Self { indices, ..self }
    }

    /// How the batch divides into volumes, for a window of three sizes. By default it is one.
    #[must_use]
    pub fn with_volumes(self, volumes: Volumes) -> Self {
        Self { volumes, ..self }
    }

    /// The operation that makes just these `rows` and `columns` of the result for an image of `shape`, from
    /// just the pixels that they need. It serves images that are stored in chunks.
    pub fn part(&self, shape: Shape, rows: Range<usize>, columns: Range<usize>) -> Result<PoolPart> {
        self.whole(shape)?.narrowed(rows, columns)
    }

    fn whole(&self, shape: Shape) -> Result<PoolPart> {
        if self.indices && self.op == PoolOp::Mean {
            return Err(Error::invalid("indices", "a mean has no position; pool by max or min"));
        }
        let axes = [Axis::new(self, 0, shape.height)?, Axis::new(self, 1, shape.width)?];
        Ok(PoolPart::new(self.op, self.indices, axes, self.slices(shape)?))
    }

    fn slices(&self, shape: Shape) -> Result<Option<Slices>> {
        if self.window.depth.is_none() {
            let others = [self.stride, self.padding, self.dilation];
            return match others.iter().all(|extent| extent.depth.is_none()) {
                true => Ok(None),
                false => Err(Error::invalid("window", "needs three sizes, since another option has three")),
            };
        }
        if self.indices {
            return Err(Error::invalid("indices", "are given only for images, not for volumes"));
        }
        let stack = self.volumes.stack(shape.batch)?;
        Ok(Some(Slices {
            z: Axis::new(self, 2, stack.depth)?,
            volumes: self.volumes.count(),
            step: stack.step,
        }))
    }
}

impl Execute for Pool {
    fn name(&self) -> &'static str {
        "pool"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        self.whole(input.shape)?.describe(input)
    }

    fn effect(&self) -> Effect {
        let values = if self.indices { Effect::NEW_VALUES } else { Effect::NONE };
        let depth_step = self.window.depth.and(self.stride.depth_in_volume("stride").ok()).unwrap_or(1);
        Effect {
            step: self.stride.sides.map(|stride| stride as f64),
            depth_step: depth_step as f64,
            ..values
        }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        self.whole(input.format().shape)?.execute(run, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        self.whole(input.shape)?.into_steps(input)
    }
}
