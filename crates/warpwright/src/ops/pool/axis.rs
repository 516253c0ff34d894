//! Where the windows lie along one axis. Options are below 2³¹, so no product here leaves an `i64`.

use std::ops::Range;

use super::Pool;
use crate::{Error, Extent, Result, Shape};

pub(super) const LARGEST_OPTION: usize = i32::MAX as usize;

/// `Axis` in the kernels.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Axis {
    /// Pixels in the input.
    pub size: i64,
    pub outputs: i64,
    /// Where the first window starts.
    pub start: i64,
    pub window: i64,
    pub stride: i64,
    pub dilation: i64,
    /// Where the input starts in the image that indices refer to.
    pub origin: i64,
}

/// Rounds towards +∞. The divisor is positive, and mostly 1.
fn divide_up(dividend: i64, divisor: i64) -> i64 {
    if divisor == 1 { dividend } else { (dividend + divisor - 1).div_euclid(divisor) }
}

impl Axis {
    /// Checks the options along the rows (`index` 0), the columns (1) or the slices (2).
    pub fn new(pool: &Pool, index: usize, size: usize) -> Result<Self> {
        let side = ["height", "width", "depth"][index];
        let option = |name, extent: Extent, least| {
            let value = if index == 2 { extent.depth_in_volume(name)? } else { extent.sides[index] };
            if !(least..=LARGEST_OPTION).contains(&value) {
                return Err(Error::invalid(
                    name,
                    format!("must be from {least} to {LARGEST_OPTION}, not {value}"),
                ));
            }
            Ok(value as i64)
        };
        let (window, stride) = (option("window", pool.window, 1)?, option("stride", pool.stride, 1)?);
        let (padding, dilation) =
            (option("padding", pool.padding, 0)?, option("dilation", pool.dilation, 1)?);
        if !(1..=Shape::MAX_SIDE).contains(&size) {
            return Err(Error::invalid("shape", format!("the {side} must be from 1 to 2^30, not {size}")));
        }
        let (size, span) = (size as i64, (window - 1) * dilation + 1);
        if padding > span / 2 {
            let message =
                format!("{padding} is more than half the window's {side}; use at most {}", span / 2);
            return Err(Error::invalid("padding", message));
        }

        let room = size + 2 * padding - span;
        let steps = if pool.ceil { divide_up(room, stride) } else { room.div_euclid(stride) };
        let outputs = (steps + 1).min(divide_up(size + padding, stride));
        if outputs < 1 {
            let message = format!(
                "spans {span} pixels, more than the image's {side} of {size} with its padding; use a smaller one"
            );
            return Err(Error::invalid("window", message));
        }
        let axis = Self { size, outputs, start: -padding, window, stride, dilation, origin: 0 };
        if axis.has_empty_window() {
            let message = format!(
                "{dilation} steps over the image's {side} of {size}, so a window holds only padding; use a smaller one"
            );
            return Err(Error::invalid("dilation", message));
        }
        Ok(axis)
    }

    /// Windows that all hit the image repeat their offsets after at most `size` steps.
    fn has_empty_window(&self) -> bool {
        let checked = self.outputs.min(self.size + 1) as usize;
        self.dilation > self.size && (0..checked).any(|output| self.taps(output..output + 1).is_empty())
    }

    /// The same windows for only some outputs, over only the input that they reach.
    pub fn narrowed(&self, outputs: Range<usize>) -> Self {
        let inputs = self.inputs(outputs.clone());
        let (first, start) = (inputs.start as i64, self.position(outputs.start, 0));
        Self {
            size: inputs.len() as i64,
            outputs: outputs.len() as i64,
            start: start - first,
            origin: first,
            ..*self
        }
    }

    /// The pixel under one tap of an output's window. It may lie outside the image.
    pub fn position(&self, output: usize, tap: i64) -> i64 {
        self.start + output as i64 * self.stride + tap * self.dilation
    }

    /// The part of the image that the windows of `outputs` span.
    pub fn inputs(&self, outputs: Range<usize>) -> Range<usize> {
        let end = self.position(outputs.end - 1, self.window - 1) + 1;
        self.position(outputs.start, 0).max(0) as usize..end.min(self.size) as usize
    }

    /// From the first to the last tap that lies in the image for any of `outputs`.
    pub fn taps(&self, outputs: Range<usize>) -> Range<i64> {
        let first = divide_up(-self.position(outputs.end - 1, 0), self.dilation);
        first.max(0)..divide_up(self.size - self.position(outputs.start, 0), self.dilation).min(self.window)
    }

    /// The pixels of the image in one output's window.
    pub fn pixels(&self, output: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        let (first, dilation) = (self.position(output, 0), self.dilation);
        self.taps(output..output + 1).map(move |tap| (first + tap * dilation) as usize)
    }

    /// Those of `outputs` for which `tap` lies in the image.
    pub fn outputs_at(&self, tap: i64, outputs: Range<usize>) -> Range<usize> {
        let reaching = |pixel: i64| {
            divide_up(pixel - self.position(0, tap), self.stride)
                .clamp(outputs.start as i64, outputs.end as i64)
        };
        reaching(0) as usize..reaching(self.size) as usize
    }

    /// The most pixels of the image in a window.
    pub fn most_pixels(&self) -> usize {
        self.window.min(divide_up(self.size, self.dilation)) as usize
    }

    /// How many outputs' worth of input the two sides of a cut both read.
    pub fn halo(&self) -> usize {
        ((self.span().min(self.size) - 1) / self.stride) as usize
    }

    pub fn span(&self) -> i64 {
        (self.window - 1) * self.dilation + 1
    }
}
