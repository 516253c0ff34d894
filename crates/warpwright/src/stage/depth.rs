//! A pass along z, as a pass along y of the volume turned on its side.

use std::ops::Range;

use super::{Cost, Stack, Stencil};
use crate::gpu::{GRID_SIDE, Queue};
use crate::image::{Region, Source, Target};
use crate::simd::SimdLevel;
use crate::{Format, Result, Shape};

pub(crate) struct AlongDepth<S> {
    /// Made for [`on_its_side`]. It keeps the size, and reaches as far up as down.
    stage: S,
    stack: Stack,
    output: Format,
}

/// One volume with y and z exchanged: an image for each row, whose rows are the slices.
pub(crate) fn on_its_side(format: Format, stack: Stack) -> Format {
    Format::new(Shape { batch: format.shape.height, height: stack.depth, ..format.shape }, format.dtype)
}

impl<S: Stencil> AlongDepth<S> {
    pub fn new(stage: S, stack: Stack, shape: Shape) -> Self {
        Self { output: Format::new(shape, stage.output().dtype), stage, stack }
    }

    fn reach(&self) -> usize {
        self.stage.source_rows(0..1).start.unsigned_abs()
    }

    /// Calls `work` for each volume that `target` has a part of.
    fn each_volume(
        &self,
        source: &Source,
        target: &mut Target,
        mut work: impl FnMut(&Source, &mut Target) -> Result<()>,
    ) -> Result<()> {
        let (Stack { depth, step }, images) = (self.stack, target.region().images.clone());
        let groups = images.start / (depth * step)..images.end.div_ceil(depth * step);
        for first in groups.flat_map(|group| (0..step).map(move |offset| group * depth * step + offset)) {
            let slices = self.stack.slices_among(first, &images);
            if !slices.is_empty() {
                let held = self.stack.slices_among(first, &source.held_images());
                let source = source.on_its_side(first, step, depth, held);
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
        self.stack.around(images, self.reach(), self.stage.wraps())
    }

    fn image_halo(&self) -> usize {
        self.stack.halo(self.reach())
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
