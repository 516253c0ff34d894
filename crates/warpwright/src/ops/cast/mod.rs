//! Plain conversion from one type to another.

mod spec;
#[cfg(test)]
mod tests;

pub(super) use spec::FAMILY;

use crate::exec::{Input, Output, Run};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Region, Source, Target};
use crate::ops::{Effect, Execute};
use crate::simd::SimdLevel;
use crate::stage::{Cost, PixelStep, Stencil, Step, cast_row};
use crate::{DType, Format, Result};

static KERNEL: KernelFile = kernel_file!("cast.cu");

/// Converts each value to another type, without scaling it.
///
/// Integers are rounded to nearest, ties to even. They saturate, and take NaN as zero.
///
/// ```
/// use warpwright::{Cast, DType, Device, Image, Shape};
///
/// let image = Image::from_vec(Shape::new(1, 3, 1), vec![-4.0f32, 2.5, 300.0])?;
/// assert_eq!(Device::cpu().apply(&Cast::new(DType::U8), &image)?.to_vec::<u8>()?, [0, 2, 255]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cast {
    dtype: DType,
}

impl Cast {
    /// Converts to `dtype`.
    pub fn new(dtype: DType) -> Self {
        Self { dtype }
    }

    fn stage(&self, input: Format) -> CastStage {
        CastStage { from: input.dtype, output: Format::new(input.shape, self.dtype) }
    }
}

impl Execute for Cast {
    fn name(&self) -> &'static str {
        "cast"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        Ok(self.stage(input).output)
    }

    fn effect(&self) -> Effect {
        Effect::NONE
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&self.stage(input.format()), input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step::pixels(input, PixelStep::Cast, self.stage(input))]))
    }
}

struct CastStage {
    from: DType,
    output: Format,
}

impl Stencil for CastStage {
    fn output(&self) -> Format {
        self.output
    }

    fn cost(&self) -> Cost {
        let channels = self.output.shape.channels as f64;
        let bytes = channels * (self.from.size() + self.output.dtype.size()) as f64;
        Cost { bytes, operations: channels, ..Cost::default() }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        let (Region { images, rows, columns }, size) =
            (target.region().clone(), source.format().pixel_bytes());
        for image in images {
            for plane in 0..self.output.shape.planes() {
                for y in rows.clone() {
                    let input =
                        &source.row_bytes(image, plane, y as isize)[columns.start * size..columns.end * size];
                    cast_row(level, self.from, input, self.output.dtype, target.row_bytes(image, plane, y));
                }
            }
        }
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        enqueue(queue, source.grid(), target)
    }
}

/// Enqueues the conversion of each pixel of `source` to the same place in `target`'s region.
fn enqueue(queue: &Queue, source: &Grid, target: &Target) -> Result<()> {
    let (region, shape) = (target.region(), target.format().shape);
    let (left, values) =
        (region.columns.start * shape.interleaved(), region.columns.len() * shape.interleaved());
    let count = 16 / source.format.dtype.size().max(target.format().dtype.size());
    let aligned = |grid: &Grid| grid.alignment() >= count * grid.format.dtype.size();
    let (count, packs) = match aligned(source) && aligned(target.grid()) && (left | values) % count == 0 {
        true => (count, 2),
        false => (1, 8),
    };
    let kernel = Kernel::new(&KERNEL, "cast")
        .starting_early()
        .define("IN", source.format.dtype)
        .define("OUT", target.format().dtype)
        .define("COUNT", count)
        .define("PACKS", packs);
    let needed = values.div_ceil(count * packs);
    let threads = needed.next_multiple_of(32).min(128);
    let grid = [needed.div_ceil(threads), region.rows.len(), region.images.len() * shape.planes()];
    let parameters = Parameters::default()
        .image(source)
        .image(target.grid())
        .region(region)
        .value([shape.interleaved() as i32, shape.planes() as i32]);
    queue.launch(&kernel, &Launch { grid, block: [threads, 1, 1], shared_bytes: 0 }, &parameters)
}
