//! Resizing by copying pixels.

use std::ops::Range;

use super::Side;
use super::cpu::Picker;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Region, Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stencil};
use crate::{Format, Result};

static KERNEL: KernelFile = kernel_file!("gpu/nearest.cu" as "resize_nearest.cu");

const THREADS: usize = 128;
/// That a thread loads before it stores any.
const ROWS: usize = 8;

pub(super) struct NearestStage {
    /// The input of each output.
    rows: Vec<u32>,
    columns: Vec<u32>,
    output: Format,
}

/// Pillow adds the ratio up from pixel to pixel, and its rounding decides where a centre lies on an edge.
fn inputs(side: &Side) -> Vec<u32> {
    let ratio = side.ratio();
    let centres = std::iter::successors(Some(0.5 * ratio), |centre| Some(centre + ratio));
    let centres = centres.skip(side.outputs.start).take(side.outputs.len());
    centres.map(|centre| ((centre as usize).min(side.from - 1) - side.skipped) as u32).collect()
}

impl NearestStage {
    pub fn new([rows, columns]: &[Side; 2], output: Format) -> Self {
        Self { rows: inputs(rows), columns: inputs(columns), output }
    }
}

impl Stencil for NearestStage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        self.rows[rows.start] as isize..self.rows[rows.end - 1] as isize + 1
    }

    fn cost(&self) -> Cost {
        let channels = self.output.shape.channels as f64;
        Cost { bytes: 2.0 * channels * self.output.dtype.size() as f64, operations: 8.0, ..Cost::default() }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        let (Region { images, rows, columns }, planes) =
            (target.region().clone(), self.output.shape.planes());
        let mut picker = Picker::new(level, source.format(), &self.columns[columns]);
        for (image, plane) in images.flat_map(|image| (0..planes).map(move |plane| (image, plane))) {
            for y in rows.clone() {
                if y == rows.start || self.rows[y] != self.rows[y - 1] {
                    picker.pick(source.row_bytes(image, plane, self.rows[y] as isize));
                }
                target.row_bytes(image, plane, y).copy_from_slice(&picker.picked);
            }
        }
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        let (region, shape) = (target.region(), self.output.shape);
        let table = queue
            .table(&[&self.rows[region.rows.clone()], &self.columns[region.columns.clone()]].concat())?;
        let values = region.columns.len() * shape.interleaved();
        let in_word = size_of::<u32>().div_ceil(self.output.dtype.size());
        let fills_words = target.grid().alignment() >= size_of::<u32>() && values.is_multiple_of(in_word);
        let together = if fills_words { in_word } else { 1 };
        let kernel = Kernel::new(&KERNEL, "resize_nearest")
            .starting_early()
            .define("VALUE", format_args!("u{}", 8 * self.output.dtype.size()))
            .define("INTERLEAVED", shape.interleaved())
            .define("VALUES", together)
            .define("ROWS", ROWS);
        let grid = [
            values.div_ceil(together * THREADS),
            region.rows.len().div_ceil(ROWS),
            region.images.len() * shape.planes(),
        ];
        let parameters = Parameters::default()
            .image(source.grid())
            .image(target.grid())
            .value(table.address())
            .region(region)
            .value(shape.planes() as i32);
        queue.launch(&kernel, &Launch { grid, block: [THREADS, 1, 1], shared_bytes: 0 }, &parameters)
    }
}
