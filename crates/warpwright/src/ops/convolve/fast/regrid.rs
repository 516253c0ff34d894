//! A stage from one grid to another along y or x.
//!
//! Every path sums an output's inputs in rising order from zero, multiplying and adding apart, and leaves out weights
//! of zero.

use std::ops::Range;

use super::{cpu, gpu};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::{Real, SimdLevel};
use crate::stage::{Cost, Stencil};
use crate::{Border, DType, Format, Result};

/// Rows of weights that the outputs take in turn. After each turn the inputs move on.
#[derive(Clone)]
pub(super) struct Weights {
    pub values: Vec<f64>,
    /// The length of a row.
    pub taps: usize,
    pub advance: usize,
    /// The first input of the first output.
    pub start: isize,
    pub outputs: usize,
    pub border: Border,
}

impl Weights {
    pub fn period(&self) -> usize {
        self.values.len() / self.taps
    }

    pub fn first_input(&self, output: usize) -> isize {
        self.start + (output / self.period() * self.advance) as isize
    }

    /// Where an output's row lies among the values.
    pub fn row(&self, output: usize) -> Range<usize> {
        let start = output % self.period() * self.taps;
        start..start + self.taps
    }

    pub fn inputs(&self, outputs: &Range<usize>) -> Range<isize> {
        self.first_input(outputs.start)..self.first_input(outputs.end - 1) + self.taps as isize
    }

    pub fn rounded<R: Real>(&self) -> Vec<R> {
        self.values.iter().map(|&weight| R::from_f64(weight)).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Down,
    Across,
}

pub(super) struct Regrid {
    pub input: Format,
    /// Of the result.
    pub dtype: DType,
    pub real: DType,
    pub direction: Direction,
    pub weights: Weights,
    pub constant: f64,
}

impl Stencil for Regrid {
    fn output(&self) -> Format {
        let mut shape = self.input.shape;
        match self.direction {
            Direction::Down => shape.height = self.weights.outputs,
            Direction::Across => shape.width = self.weights.outputs,
        }
        Format::new(shape, self.dtype)
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        if self.direction == Direction::Across {
            return rows.start as isize..rows.end as isize;
        }
        let (Range { start, end }, height) = (self.weights.inputs(&rows), self.input.shape.height as isize);
        match self.weights.border {
            Border::Reflect | Border::Mirror => start.min(2 * height - end - 1)..end.max(1 - start),
            Border::Wrap if start < -height || end > 2 * height => 0..height,
            _ => start..end,
        }
    }

    fn wraps(&self) -> bool {
        self.direction == Direction::Down && self.weights.border == Border::Wrap
    }

    fn halo(&self) -> usize {
        let Weights { taps, advance, outputs, .. } = self.weights;
        match self.direction {
            Direction::Across => 0,
            Direction::Down => {
                ((taps - advance) * self.weights.period()).checked_div(advance).unwrap_or(outputs)
            }
        }
    }

    fn repeated_rows(&self) -> usize {
        0
    }

    fn cost(&self) -> Cost {
        let (channels, output) = (self.input.shape.channels as f64, self.output());
        let bytes = channels * (self.input.bytes() + output.bytes()) as f64 / output.shape.values() as f64;
        let sums = 2.0 * channels * self.weights.taps as f64;
        match self.real {
            DType::F32 => Cost { bytes, operations: sums, f64_operations: 0.0 },
            _ => Cost { bytes, operations: 0.0, f64_operations: sums },
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        match self.real {
            DType::F32 => cpu::run::<f32>(self, level, source, target),
            _ => cpu::run::<f64>(self, level, source, target),
        }
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        match self.real {
            DType::F32 => gpu::run::<f32>(self, queue, source, target),
            _ => gpu::run::<f64>(self, queue, source, target),
        }
    }
}
