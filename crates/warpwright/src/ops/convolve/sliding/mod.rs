//! Long filters whose taps are all alike, such as a box, at a cost that hardly grows with the window.
//!
//! The outputs of an axis are taken in groups of [`GROUP`], counted from the image's edge, and their windows share a
//! middle. An input's place is that of the output whose window starts at it. Inputs are summed in blocks of
//! [`GROUP`], so placed that the window of a group's first output ends just before one. Each output is the sum of:
//!
//! - the totals of the blocks in the middle, added in chains of [`CHAIN`], and then the inputs before those blocks,
//!   from the last back to the output's own place;
//! - the part of the next block that its window covers.
//!
//! Nothing is subtracted, so a NaN or a huge value leaves no trail. An axis with fewer taps than a group is one chain.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::taps::{MOST_IN_F32, Pass};
use super::{Border, Filter};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Conversion, Cost, Stencil};
use crate::{DType, Format, Result};

const GROUP: usize = 16;
/// Keeps the roundings of the longest window within the stated accuracy.
const CHAIN: usize = 32;
/// Along both axes together. With fewer, a multiply-add for each tap is as quick on a CPU, and quicker on a GPU.
const FEWEST_TAPS: usize = 40;
/// Loading and turning a value, in operations.
const OPERATIONS_OF_A_PASS: f64 = 12.0;

/// A part of an image gives the whole's bits if it starts on a multiple of this.
pub(super) fn step(taps: &[f64]) -> usize {
    if taps.len() >= GROUP && are_alike(taps) { GROUP } else { 1 }
}

fn are_alike(taps: &[f64]) -> bool {
    taps.len() <= MOST_IN_F32 && taps.iter().all(|&tap| tap == taps[0])
}

/// A filter without conversions. One kernel must be able to do it, or it must have one axis.
pub(super) struct Sliding(Filter);

impl Sliding {
    pub fn suits(filter: &Filter) -> bool {
        let (along_x, along_y) = (&filter.along_x.taps, &filter.along_y.taps);
        along_x.len() + along_y.len() >= FEWEST_TAPS && are_alike(along_x) && are_alike(along_y)
    }

    pub fn of_columns(filter: Filter) -> Self {
        debug_assert!(filter.along_x.is_identity());
        Self(filter)
    }

    /// One stage, or one for each axis.
    pub fn stages(filter: Filter) -> Vec<Self> {
        let has_one_axis = filter.along_x.is_identity() || filter.along_y.is_identity();
        if has_one_axis || gpu::fits_a_tile(&filter) {
            return vec![Self(filter)];
        }
        let between = Conversion::none(Format::new(filter.shape(), filter.real));
        let (identity, constant) = (Pass::new(&[1.0], true), filter.constant * filter.along_y.sum());
        let columns = Filter { writer: between.clone(), along_x: identity.clone(), ..filter.clone() };
        vec![Self(columns), Self(Filter { reader: between, along_y: identity, constant, ..filter })]
    }
}

/// How an axis's window lies on the blocks.
#[derive(Clone, Copy)]
struct Window {
    length: usize,
    /// A group's last block comes so many after the one that has its number.
    blocks: usize,
    /// The place of block 0.
    offset: usize,
}

impl Window {
    fn of(pass: &Pass) -> Self {
        let length = pass.taps.len();
        Self { length, blocks: length / GROUP, offset: length % GROUP }
    }
}

/// The groups that hold these outputs.
fn groups(outputs: &Range<usize>) -> Range<usize> {
    outputs.start / GROUP..outputs.end.div_ceil(GROUP)
}

impl Stencil for Sliding {
    fn output(&self) -> Format {
        self.0.output()
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        self.0.source_rows(rows)
    }

    fn wraps(&self) -> bool {
        self.0.border == Border::Wrap && self.halo() > 0
    }

    fn halo(&self) -> usize {
        self.0.halo()
    }

    /// The rows above a cut are only summed, which is about a quarter of the work.
    fn repeated_rows(&self) -> usize {
        GROUP + self.halo() / 4
    }

    fn cost(&self) -> Cost {
        let of_pass = |pass: &Pass| OPERATIONS_OF_A_PASS + (Window::of(pass).blocks / GROUP) as f64;
        let sums = self.0.shape().channels as f64 * (of_pass(&self.0.along_x) + of_pass(&self.0.along_y));
        let bytes = self.0.cost().bytes;
        match self.0.real {
            DType::F32 => Cost { bytes, operations: sums, f64_operations: 0.0 },
            _ => Cost { bytes, operations: 0.0, f64_operations: sums },
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        match self.0.real {
            DType::F32 => cpu::run::<f32>(&self.0, level, source, target),
            _ => cpu::run::<f64>(&self.0, level, source, target),
        }
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        match self.0.real {
            DType::F32 => gpu::run::<f32>(&self.0, queue, source, target),
            _ => gpu::run::<f64>(&self.0, queue, source, target),
        }
    }
}
