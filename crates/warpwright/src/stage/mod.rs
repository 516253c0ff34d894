//! What operations are made of: stages, their borders, and the conversions that can be folded into them.
//! It knows no operation, and nothing of how stages are run.

pub(crate) mod border;
pub(crate) mod conversion;
mod depth;
pub(crate) mod keys;
mod rows;
mod step;
pub(crate) mod volume;

use std::ops::Range;

pub use border::Border;
pub(crate) use conversion::{Conversion, Functor, PixelMap, PixelStep, RowMap};
pub(crate) use depth::{AlongDepth, on_its_side};
pub(crate) use rows::{RowConversion, cast_row};
pub use step::Step;
pub(crate) use step::{Folding, StepKind};
pub(crate) use volume::Stack;
pub use volume::Volumes;

use crate::gpu::{Limits, Queue};
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::{Format, Result};

/// The least work for one output pixel, with all its channels.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    /// Read and written.
    pub bytes: f64,
    /// Instructions for one lane; a fused multiply-add is one.
    pub operations: f64,
    pub f64_operations: f64,
}

impl Cost {
    /// The work of all these stages together, as if it were one pixel's.
    pub fn of_all<'a>(stages: impl IntoIterator<Item = &'a dyn Stencil>) -> Self {
        stages.into_iter().fold(Self::default(), |total, stage| {
            let (cost, shape) = (stage.cost(), stage.output().shape);
            let pixels = (shape.values() / shape.channels) as f64;
            Self {
                bytes: total.bytes + pixels * cost.bytes,
                operations: total.operations + pixels * cost.operations,
                f64_operations: total.f64_operations + pixels * cost.f64_operations,
            }
        })
    }

    /// On one core of a recent processor.
    pub fn cpu_seconds(&self) -> f64 {
        self.bytes / 12e9 + self.operations / 24e9 + self.f64_operations / 12e9
    }

    /// At the card's peak rates.
    pub fn gpu_seconds(&self, card: &Limits) -> f64 {
        let arithmetic = self.operations / card.operations_per_second
            + self.f64_operations / card.f64_operations_per_second;
        arithmetic.max(self.bytes / card.bytes_per_second)
    }
}

/// A stage in which each output row depends on a band of input rows, of the same image or of some around it.
///
/// It is called for regions of the output, in any order and on any device, and must give each pixel the
/// same bits whatever the region. A reduction is a stencil whose output rows are its partial results.
pub(crate) trait Stencil: Sync {
    fn output(&self) -> Format;

    /// The input rows that `rows` depend on, before clamping to the image. The stage reads no others, even
    /// for pixels that it then discards. The band must include the rows that a reflecting border leads to.
    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        rows.start as isize..rows.end as isize
    }

    /// The input images that `images` depend on: in a volume, their neighbouring slices too.
    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        images
    }

    /// How many output images' worth of input the two sides of a cut between images both read.
    fn image_halo(&self) -> usize {
        0
    }

    /// How to make the result from a few images at a time, if each of its images is made from many.
    fn accumulating(&self) -> Option<&dyn Accumulating> {
        None
    }

    /// Whether it reuses work from one image to the next, so that the CPU's tiles should be cut between rows.
    fn walks_through_images(&self) -> bool {
        false
    }

    /// Whether rows past an edge come from the opposite edge. A strip then holds such rows under their
    /// own numbers, below zero or past the height: see [`Source::held_rows`].
    fn wraps(&self) -> bool {
        false
    }

    /// How many output rows' worth of input the two sides of a cut both read.
    fn halo(&self) -> usize {
        0
    }

    /// How many output rows' worth of work a cut between rows adds, when the input is in memory already.
    fn repeated_rows(&self) -> usize {
        self.halo()
    }

    fn cost(&self) -> Cost;

    /// Computes `target`'s region on the calling thread.
    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()>;

    /// Enqueues `target`'s region. It has at most 65,535 rows, and as many planes in all its images, so
    /// both fit a grid. Scratch memory comes from `queue`.
    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()>;
}

/// A stage that makes one image of each run of images, by way of a running result that has the same size.
pub(crate) trait Accumulating {
    /// The images in a run.
    fn depth(&self) -> usize;

    /// Of the running results.
    fn running(&self) -> Format;

    /// Takes the next `images` of a run into the one image of `running`, on the calling thread.
    fn take_in(&self, level: SimdLevel, images: &Source, running: &mut Target, is_first: bool);

    /// The stage that turns running results into the output.
    fn finishing(&self) -> Box<dyn Stencil>;
}
