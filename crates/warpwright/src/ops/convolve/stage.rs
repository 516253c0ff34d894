//! A convolution as a stage, with the conversions that a pipeline has folded into it.

use std::ops::Range;

use super::taps::Pass;
use super::{Border, cpu, gpu, sliding, tiling};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Conversion, Cost, Folding, Stencil};
use crate::{DType, Format, Result, Shape};

/// The rows above a cut are only loaded again, which costs about as much as filtering this many.
const ROWS_REPEATED_AT_A_CUT: usize = 4;
/// More conversions would crowd a kernel's registers and parameters.
const MOST_FOLDED_ON_A_SIDE: usize = 4;

#[derive(Clone)]
pub(crate) struct Filter {
    /// From the image in memory to the convolution's input.
    pub reader: Conversion,
    /// From the convolution's output to the image in memory.
    pub writer: Conversion,
    /// The type that the arithmetic is done in.
    pub(super) real: DType,
    pub(super) along_x: Pass,
    pub(super) along_y: Pass,
    pub(super) border: Border,
    pub(super) constant: f64,
}

impl Filter {
    /// Of the image that is filtered.
    pub(super) fn shape(&self) -> Shape {
        self.reader.output().shape
    }

    /// This filter, if every card can do both passes and the conversions in one kernel.
    fn fused(self) -> Option<Box<dyn Folding>> {
        let few = self.reader.count().max(self.writer.count()) <= MOST_FOLDED_ON_A_SIDE;
        if few && tiling::fits_every_card(&self) { Some(Box::new(self)) } else { None }
    }
}

impl Folding for Filter {
    fn preceded_by(&self, conversion: &Conversion) -> Option<Box<dyn Folding>> {
        Self { reader: conversion.then(&self.reader), ..self.clone() }.fused()
    }

    fn followed_by(&self, conversion: &Conversion) -> Option<Box<dyn Folding>> {
        Self { writer: self.writer.then(conversion), ..self.clone() }.fused()
    }
}

impl Stencil for Filter {
    fn output(&self) -> Format {
        self.writer.output()
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        self.along_y.inputs(rows)
    }

    fn wraps(&self) -> bool {
        self.border == Border::Wrap
    }

    fn halo(&self) -> usize {
        self.along_y.halo()
    }

    fn repeated_rows(&self) -> usize {
        self.halo().min(ROWS_REPEATED_AT_A_CUT)
    }

    fn cost(&self) -> Cost {
        let pixel_bytes = |format: Format| format.shape.channels * format.dtype.size();
        let bytes = (pixel_bytes(self.reader.input()) + pixel_bytes(self.output())) as f64;
        let sums = (self.shape().channels * (self.along_x.taps.len() + self.along_y.taps.len())) as f64;
        let conversions = self.reader.operations() + self.writer.operations();
        match self.real {
            DType::F32 => Cost { bytes, operations: conversions + sums, f64_operations: 0.0 },
            _ => Cost { bytes, operations: conversions, f64_operations: sums },
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        match self.real {
            DType::F32 if sliding::rounds_alike(self) => {
                sliding::run_whole(self, level, source, target);
                Ok(())
            }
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
