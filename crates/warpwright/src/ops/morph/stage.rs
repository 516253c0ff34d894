//! One erosion or dilation as a stage.

use std::ops::Range;

use super::{Element, cpu, gpu};
use crate::gpu::Queue;
use crate::image::{Region, Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stack, Stencil};
use crate::{Format, Result, Shape};

/// A load and a comparison take about as long as this many instructions.
const OPERATIONS_FOR_A_TAP: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writes {
    Extremes,
    /// A stage sees only the one before it, so a top-hat's stages hand the original on, right of their results.
    WithOriginal,
    /// The original less the extremes.
    Difference,
}

pub(super) struct Stage {
    /// Of the operation's input and result.
    pub format: Format,
    pub stack: Stack,
    pub element: Element,
    pub is_max: bool,
    /// Whether the stage before it writes [`Writes::WithOriginal`].
    pub follows_original: bool,
    pub writes: Writes,
}

pub(super) fn with_original(format: Format) -> Format {
    Format::new(Shape { width: 2 * format.shape.width, ..format.shape }, format.dtype)
}

impl Stage {
    /// The input's column at which the original starts.
    pub fn original_column(&self) -> usize {
        if self.follows_original { self.format.shape.width } else { 0 }
    }

    /// The parts of a region that hold extremes, and that hold the original.
    pub fn halves(&self, region: &Region) -> [Option<Region>; 2] {
        let (Range { start, end }, width) = (region.columns.clone(), self.format.shape.width);
        [start..end.min(width), start.max(width)..end]
            .map(|columns| (!columns.is_empty()).then(|| Region { columns, ..region.clone() }))
    }
}

impl Stencil for Stage {
    fn output(&self) -> Format {
        if self.writes == Writes::WithOriginal { with_original(self.format) } else { self.format }
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        rows.start as isize - self.element.radii[1] as isize..(rows.end + self.element.radii[1]) as isize
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        self.stack.around(images, self.element.radii[0], false)
    }

    fn halo(&self) -> usize {
        2 * self.element.radii[1]
    }

    fn image_halo(&self) -> usize {
        self.stack.halo(self.element.radii[0])
    }

    fn cost(&self) -> Cost {
        let channels = self.format.shape.channels;
        let operations = channels * self.element.taps() * OPERATIONS_FOR_A_TAP;
        let share = if self.writes == Writes::WithOriginal { 0.5 } else { 1.0 };
        let bytes = (2 * channels * self.format.dtype.size()) as f64;
        Cost { bytes, operations: share * operations as f64, ..Cost::default() }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::run(self, level, source, target);
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::run(self, queue, source, target)
    }
}
