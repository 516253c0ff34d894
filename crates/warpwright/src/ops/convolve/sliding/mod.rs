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
//!
//! Integers whose windows add up within an i32 are summed as integers, and then scaled once in f32. Their order cannot
//! matter, so the CPU keeps running sums of them.

mod cpu;
mod gpu;
#[cfg(test)]
mod tests;
mod whole;

use std::ops::Range;

pub(super) use whole::{rounds_alike, run as run_whole};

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

/// A filter without conversions. Its `real` type is i32 for whole sums. Any other must take one kernel.
pub(super) struct Sliding(Filter);

impl Sliding {
    pub fn suits(filter: &Filter) -> bool {
        let (along_x, along_y) = (&filter.along_x.taps, &filter.along_y.taps);
        along_x.len() + along_y.len() >= FEWEST_TAPS && are_alike(along_x) && are_alike(along_y)
    }

    pub fn of_columns(filter: Filter) -> Self {
        debug_assert!(filter.along_x.is_identity());
        Self(whole::if_possible(filter))
    }

    /// One stage, or one for each axis.
    pub fn stages(filter: Filter) -> Vec<Self> {
        let filter = whole::if_possible(filter);
        match filter.real == DType::I32 || takes_one_kernel(&filter) {
            true => vec![Self(filter)],
            false => by_axis(&filter).map(Self).into(),
        }
    }
}

fn takes_one_kernel(filter: &Filter) -> bool {
    filter.along_x.is_identity() || filter.along_y.is_identity() || gpu::fits_a_tile(filter)
}

/// The filter down the columns, and the one along the rows of that.
fn by_axis(filter: &Filter) -> [Filter; 2] {
    let (between, along_y) = (Conversion::none(Format::new(filter.shape(), filter.real)), &filter.along_y);
    let (weight, constant) = match filter.real {
        DType::I32 => (along_y.taps[0], filter.constant * along_y.taps.len() as f64),
        _ => (1.0, filter.constant * along_y.sum()),
    };
    [
        Filter { writer: between.clone(), along_x: Pass::new(&[1.0], true), ..filter.clone() },
        Filter { reader: between, along_y: Pass::new(&[weight], true), constant, ..filter.clone() },
    ]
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
            DType::F64 => Cost { bytes, operations: 0.0, f64_operations: sums },
            _ => Cost { bytes, operations: sums, f64_operations: 0.0 },
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        match self.0.real {
            DType::I32 => {
                whole::run(&self.0, level, source, target);
                Ok(())
            }
            DType::F32 => cpu::run::<f32>(&self.0, level, source, target),
            _ => cpu::run::<f64>(&self.0, level, source, target),
        }
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::run(&self.0, queue, source, target)
    }
}
