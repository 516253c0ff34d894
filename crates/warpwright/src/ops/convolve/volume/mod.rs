//! Short filters along all three axes as one stage, so that nothing between the passes reaches memory.
//! It has the bits of a [`Filter`] of the planes and then one along z.

mod cpu;
mod gpu;

use std::ops::Range;

use super::Filter;
use super::taps::Pass;
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stack, Stencil};
use crate::{DType, Format, Result};

/// With more, a tile has so much halo that two stages are quicker.
const MOST_TAPS_IN_A_PLANE: usize = 21;
/// A thread has a register for each tap of each of its values.
const MOST_TAPS_ALONG_Z: usize = 19;

/// Of the passes along x, y and z. This decides their order, so it may depend on nothing but the taps.
pub(super) fn is_short([along_x, along_y, along_z]: [&Pass; 3]) -> bool {
    along_x.taps.len().max(along_y.taps.len()) <= MOST_TAPS_IN_A_PLANE
        && along_z.taps.len() <= MOST_TAPS_ALONG_Z
}

pub(super) struct Volume {
    /// Its result is of the type of the arithmetic.
    pub planes: Filter,
    pub along_z: Pass,
    pub stack: Stack,
    /// What `planes` makes of the constant.
    pub outside_slice: f64,
    pub output: Format,
}

impl Volume {
    pub fn fits_one_kernel(&self) -> bool {
        let Filter { along_x, along_y, real, .. } = &self.planes;
        *real == DType::F32 && is_short([along_x, along_y, &self.along_z]) && !gpu::tiles(self).is_empty()
    }

    fn reach(&self) -> usize {
        self.along_z.taps.len() / 2
    }
}

impl Stencil for Volume {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        self.planes.source_rows(rows)
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        self.stack.around(images, self.reach(), self.wraps())
    }

    fn image_halo(&self) -> usize {
        self.stack.halo(self.reach())
    }

    fn walks_through_images(&self) -> bool {
        true
    }

    fn wraps(&self) -> bool {
        self.planes.wraps()
    }

    fn halo(&self) -> usize {
        self.planes.halo()
    }

    fn repeated_rows(&self) -> usize {
        self.planes.repeated_rows()
    }

    fn cost(&self) -> Cost {
        let channels = self.output.shape.channels;
        Cost {
            bytes: (channels * (self.planes.reader.input().dtype.size() + self.output.dtype.size())) as f64,
            operations: self.planes.cost().operations + (channels * self.along_z.taps.len()) as f64,
            f64_operations: 0.0,
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::run(self, level, source, target)
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::run(self, queue, source, target)
    }
}
