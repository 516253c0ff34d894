//! Pooling with its options checked against an image, and the stage that runs it.

use std::ops::Range;

use super::{Axis, PoolOp, cpu, gpu};
use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::ops::Execute;
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stack, Stencil, Step};
use crate::{DType, Error, Format, Result, Shape};

/// Up to this many values, an f32 sum of 16-bit integers is exact, and one of floats errs by under 4e-6.
const LARGEST_F32_WINDOW: i64 = 64;

/// Some rows and columns of a pooling's result, from [`Pool::part`](super::Pool::part). Its input is the
/// crop of the image to [`rows`](Self::rows) and [`columns`](Self::columns). It gives the same bits, and
/// the same indices, as pooling the whole image.
///
/// ```
/// use warpwright::{Device, Image, Pool, Shape};
///
/// let row = Image::from_slice(Shape::new(1, 6, 1), &[3u8, 1, 4, 1, 5, 9])?;
/// let part = Pool::max([1, 2]).part(row.shape(), 0..1, 1..3)?;
/// let maxima = Device::cpu().apply(&part, &row.crop(part.rows(), part.columns())?)?;
/// assert_eq!(maxima.as_slice::<u8>()?, [4, 9]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PoolPart {
    pub(super) op: PoolOp,
    pub(super) indices: bool,
    pub(super) y: Axis,
    pub(super) x: Axis,
    pub(super) slices: Option<Slices>,
    /// Of the image that indices refer to.
    pub(super) whole_width: i64,
    index_type: DType,
}

/// The windows along z, in a batch of so many volumes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slices {
    pub z: Axis,
    pub volumes: usize,
    pub step: usize,
}

impl Slices {
    pub fn input(&self) -> Stack {
        Stack { depth: self.z.size as usize, step: self.step }
    }

    pub fn output(&self) -> Stack {
        Stack { depth: self.z.outputs as usize, step: self.step }
    }
}

fn narrow(name: &'static str, axis: Axis, outputs: Range<usize>) -> Result<Axis> {
    if outputs.is_empty() || outputs.end > axis.outputs as usize {
        return Err(Error::invalid(
            name,
            format!("{outputs:?} is empty or passes the result's {}", axis.outputs),
        ));
    }
    Ok(axis.narrowed(outputs))
}

impl PoolPart {
    pub(super) fn new(op: PoolOp, indices: bool, [y, x]: [Axis; 2], slices: Option<Slices>) -> Self {
        let index_type = if y.size * x.size <= 1 << 31 { DType::I32 } else { DType::F64 };
        Self { op, indices, y, x, slices, whole_width: x.size, index_type }
    }

    pub(super) fn narrowed(self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        Ok(Self { y: narrow("rows", self.y, rows)?, x: narrow("columns", self.x, columns)?, ..self })
    }

    /// Only these `outputs` along z, with the slices that they read.
    pub(super) fn narrowed_in_depth(self, outputs: Range<usize>) -> Result<(Self, Range<usize>)> {
        let Some(slices) = self.slices else { return Ok((self, outputs)) };
        let z = narrow("slices", slices.z, outputs)?;
        Ok((
            Self { slices: Some(Slices { z, ..slices }), ..self },
            z.origin as usize..(z.origin + z.size) as usize,
        ))
    }

    /// The input's images in the windows of an image of the result.
    pub(super) fn images(&self, image: usize) -> Vec<usize> {
        let Some(slices) = self.slices else { return vec![image] };
        let (input, output) = (slices.input(), slices.output());
        slices.z.pixels(output.slice(image)).map(|z| output.image_in(input, image, z)).collect()
    }

    /// The most slices in a window.
    pub(super) fn most_slices(&self) -> usize {
        self.slices.map_or(1, |slices| slices.z.most_pixels())
    }

    /// The rows of the image that this part reads.
    pub fn rows(&self) -> Range<usize> {
        self.y.origin as usize..(self.y.origin + self.y.size) as usize
    }

    /// The columns of the image that this part reads.
    pub fn columns(&self) -> Range<usize> {
        self.x.origin as usize..(self.x.origin + self.x.size) as usize
    }

    /// The type that values are combined in. A mean sums each column downwards, slice after slice, and then the
    /// columns from the left.
    pub(super) fn working_type(&self, input: DType) -> DType {
        let depth = self.slices.map_or(1, |slices| slices.z.window);
        let large = depth.saturating_mul(self.y.window * self.x.window) > LARGEST_F32_WINDOW;
        match (self.op, input) {
            (PoolOp::Mean, _) if large => DType::F64,
            (PoolOp::Mean, DType::I32 | DType::F64) => DType::F64,
            (PoolOp::Mean, _) | (_, DType::F16) => DType::F32,
            _ => input,
        }
    }

    pub(super) fn into_steps<'a>(self, input: Format) -> Result<Option<Vec<Step<'a>>>> {
        Ok(Some(vec![Step::other(Stage::new(self, input)?)]))
    }
}

impl Execute for PoolPart {
    fn name(&self) -> &'static str {
        "pool"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        let (height, width) = (self.rows().len(), self.columns().len());
        if (input.shape.height, input.shape.width) != (height, width) {
            let message = format!("is {}, but this part reads {height}×{width} pixels", input.shape);
            return Err(Error::invalid("image", message));
        }
        let batch = match self.slices {
            None => input.shape.batch,
            Some(Slices { z, volumes, .. }) if volumes * z.size as usize == input.shape.batch => {
                volumes * z.outputs as usize
            }
            Some(Slices { z, .. }) => {
                let message = format!("is {}, but this part reads volumes of {} slices", input.shape, z.size);
                return Err(Error::invalid("image", message));
            }
        };
        let shape =
            Shape { batch, height: self.y.outputs as usize, width: self.x.outputs as usize, ..input.shape };
        Ok(Format::new(shape, if self.indices { self.index_type } else { input.dtype }))
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&Stage::new(self.clone(), input.format())?, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        self.clone().into_steps(input)
    }
}

struct Stage {
    pool: PoolPart,
    input: Format,
    output: Format,
}

impl Stage {
    fn new(pool: PoolPart, input: Format) -> Result<Self> {
        Ok(Self { output: pool.describe(input)?, pool, input })
    }
}

impl Stencil for Stage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        let rows = self.pool.y.inputs(rows);
        rows.start as isize..rows.end as isize
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        let Some(slices) = self.pool.slices else { return images };
        slices.output().inputs(slices.input(), images, |outputs| slices.z.inputs(outputs))
    }

    fn halo(&self) -> usize {
        self.pool.y.halo()
    }

    fn image_halo(&self) -> usize {
        self.pool.slices.map_or(0, |slices| slices.z.halo() * slices.step)
    }

    fn cost(&self) -> Cost {
        let PoolPart { y, x, .. } = &self.pool;
        let channels = self.input.shape.channels as f64;
        let slices = self.pool.most_slices() as f64;
        let taps = channels * slices * (y.most_pixels() * x.most_pixels()) as f64;
        let read =
            channels * slices * (y.most_pixels().min(y.stride as usize) as i64 * x.stride.min(x.size)) as f64;
        let bytes = read * self.input.dtype.size() as f64 + channels * self.output.dtype.size() as f64;
        let in_f64 = self.pool.working_type(self.input.dtype) == DType::F64;
        let operations = taps * if self.pool.indices { 12.0 } else { 2.0 };
        Cost { bytes, operations, f64_operations: if in_f64 { taps } else { 0.0 } }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::pool(&self.pool, level, source, target);
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::pool(&self.pool, queue, source, target)
    }
}
