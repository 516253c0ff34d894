//! A rectangle of each image.

mod gpu;
mod spec;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use spec::FAMILY;

use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Grid, Region, Source, Target};
use crate::ops::{Effect, Execute};
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stencil, Step};
use crate::{Error, Format, Result, Shape};

/// Copies a rectangle of each image. Of a file only those rows are read, and in a pipeline only those are computed.
///
/// For an image in memory, [`Image::crop`](crate::Image::crop) gives the same pixels without a copy.
///
/// ```
/// use warpwright::{Crop, Device, Image, Shape};
///
/// let image = Image::from_vec(Shape::new(2, 3, 1), vec![1u8, 2, 3, 4, 5, 6])?;
/// assert_eq!(Device::cpu().apply(&Crop::new(1..2, 1..3), &image)?.to_vec::<u8>()?, [5, 6]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Crop {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Crop {
    /// Keeps these rows and columns, which must all lie in the image.
    pub fn new(rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { rows, columns }
    }

    fn stage(&self, input: Format) -> CropStage {
        let shape = Shape { height: self.rows.len(), width: self.columns.len(), ..input.shape };
        CropStage { top: self.rows.start, left: self.columns.start, output: Format::new(shape, input.dtype) }
    }
}

impl Execute for Crop {
    fn name(&self) -> &'static str {
        "crop"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        let Shape { height, width, .. } = input.shape;
        for (name, range, size) in [("rows", &self.rows, height), ("columns", &self.columns, width)] {
            if range.is_empty() {
                return Err(Error::invalid("size", format!("the {name} {range:?} hold no pixels")));
            }
            if range.end > size {
                let (first, last) = (range.start, range.end - 1);
                let message = format!("{name} {first} to {last} do not lie in an image of {height}×{width}");
                return Err(Error::invalid("size", message));
            }
        }
        Ok(self.stage(input).output)
    }

    fn effect(&self) -> Effect {
        Effect { offset: [self.rows.start as f64, self.columns.start as f64], ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&self.stage(input.format()), input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step::other(self.stage(input))]))
    }
}

struct CropStage {
    top: usize,
    left: usize,
    output: Format,
}

impl Stencil for CropStage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        (self.top + rows.start) as isize..(self.top + rows.end) as isize
    }

    fn cost(&self) -> Cost {
        Cost { bytes: (2 * self.output.shape.channels * self.output.dtype.size()) as f64, ..Cost::default() }
    }

    fn run_cpu(&self, _: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        let (Region { images, rows, columns }, size) = (target.region().clone(), self.output.pixel_bytes());
        let bytes = (self.left + columns.start) * size..(self.left + columns.end) * size;
        for image in images {
            for plane in 0..self.output.shape.planes() {
                for y in rows.clone() {
                    let row = source.row_bytes(image, plane, (self.top + y) as isize);
                    target.row_bytes(image, plane, y).copy_from_slice(&row[bytes.clone()]);
                }
            }
        }
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        let whole = source.grid();
        let shifted = Grid { origin: whole.address(0, 0, self.top as isize, self.left), ..*whole };
        gpu::enqueue(queue, &shifted, target)
    }
}
