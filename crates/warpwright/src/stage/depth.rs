//! A pass along z, as a pass along y of the volume turned on its side.

use std::ops::Range;

use super::{Cost, Stack, Stencil};
use crate::gpu::{GRID_SIDE, Queue};
use crate::image::{Region, Source, Target};
use crate::simd::SimdLevel;
use crate::{Format, Result, Shape};

pub(crate) struct AlongDepth<S> {
    /// Made for [`on_its_side`]. It may change the number of rows, and nothing else of the shape.
    stage: S,
    /// Of the input.
    stack: Stack,
    output: Format,
}

/// One volume with y and z exchanged: an image for each row, whose rows are the slices.
pub(crate) fn on_its_side(format: Format, stack: Stack) -> Format {
    Format::new(Shape { batch: format.shape.height, height: stack.depth, ..format.shape }, format.dtype)
}

impl<S: Stencil> AlongDepth<S> {
    pub fn new(stage: S, stack: Stack, shape: Shape) -> Self {
        let batch = shape.batch / stack.depth * stage.output().shape.height;
        Self { output: Format::new(Shape { batch, ..shape }, stage.output().dtype), stage, stack }
    }

    fn output_stack(&self) -> Stack {
        Stack { depth: self.stage.output().shape.height, ..self.stack }
    }

    /// The input's slices that some of the output's depend on.
    fn source_slices(&self, slices: Range<usize>) -> Range<usize> {
        let (band, depth) = (self.stage.source_rows(slices), self.stack.depth as isize);
        if self.stage.wraps() && (band.start < 0 || band.end > depth) {
            return 0..self.stack.depth;
        }
        band.start.clamp(0, depth - 1) as usize..band.end.clamp(1, depth) as usize
    }

    /// Calls `work` for each volume that `target` has a part of.
    fn each_volume(
        &self,
        source: &Source,
        target: &mut Target,
        mut work: impl FnMut(&Source, &mut Target) -> Result<()>,
    ) -> Result<()> {
        let (stack @ Stack { depth, step }, images) = (self.output_stack(), target.region().images.clone());
        for first in stack.first_images(&images) {
            let slices = stack.slices_among(first, &images);
            if !slices.is_empty() {
                let first_input = stack.image_in(self.stack, first, 0);
                let held = self.stack.slices_among(first_input, &source.held_images());
                let source = source.on_its_side(first_input, step, self.stack.depth, held);
                work(&source, &mut target.on_its_side(first, step, depth, slices))?;
            }
        }
        Ok(())
    }
}

impl<S: Stencil> Stencil for AlongDepth<S> {
    fn output(&self) -> Format {
        self.output
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        self.output_stack().inputs(self.stack, images, |slices| self.source_slices(slices))
    }

    fn image_halo(&self) -> usize {
        self.output_stack().halo(self.stage.halo().div_ceil(2))
    }

    fn walks_through_images(&self) -> bool {
        true
    }

    fn cost(&self) -> Cost {
        self.stage.cost()
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        self.each_volume(source, target, |source, target| self.stage.run_cpu(level, source, target))
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        // Rows have become images, of which a grid takes fewer if they have planes.
        let most = GRID_SIDE / self.output.shape.planes();
        self.each_volume(source, target, |source, target| {
            let region = target.region().clone();
            region.images.clone().step_by(most).try_for_each(|first| {
                let images = first..region.images.end.min(first + most);
                self.stage.run_gpu(queue, source, &mut target.part(Region { images, ..region.clone() }))
            })
        })
    }
}
