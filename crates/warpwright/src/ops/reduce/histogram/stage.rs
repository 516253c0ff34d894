//! A histogram as a stage whose output rows hold the counts of bands of input rows.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Bins, Histogram, cpu, gpu};
use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Region, Source, Target};
use crate::ops::reduce::Scope;
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stencil};
use crate::{DType, Format, Image, Result, Shape, StripSink};

const FEWEST_BANDS: usize = 64;
const LARGEST_BAND_BYTES: usize = 1 << 20;
/// Less would take a CPU as long to start and to merge as to count.
const SMALLEST_CPU_BAND_BYTES: usize = 64 << 10;
/// A band is at least this many times as large as its counts.
const BAND_TO_COUNTS: usize = 8;
/// With pixels of this many words, a row of counts is too narrow to be cut between columns.
const WORDS_IN_A_PIXEL: usize = 1 << 15;

pub(super) struct Counting {
    pub bins: Bins,
    pub scope: Scope,
    pub input: Format,
    pub band_rows: usize,
    /// The bin of every 16-bit pattern, which the CPU's first band finds for all.
    pub table: OnceLock<Vec<u16>>,
}

/// `record` is on the device if and only if the input is.
pub(super) fn count(run: &Run, histogram: &Histogram, input: Input, record: &mut Image) -> Result<()> {
    let format = input.format();
    let band_bytes =
        (format.bytes() / FEWEST_BANDS).min(LARGEST_BAND_BYTES).max(BAND_TO_COUNTS * record.format().bytes());
    let band_bytes = band_bytes.max(if run.queue().is_none() { SMALLEST_CPU_BAND_BYTES } else { 0 });
    let band_rows = band_bytes.div_ceil(format.row_bytes() * format.shape.planes()).min(format.shape.height);
    let counting = Counting {
        bins: histogram.bins,
        scope: histogram.scope,
        input: format,
        band_rows,
        table: OnceLock::new(),
    };
    match (run.queue(), input) {
        (Some(queue), Input::Image(image)) if image.is_on_device() => {
            // Every band adds to the record itself.
            let mut counts = *record.target()?.grid();
            (counts.pitch.image, counts.pitch.row) = (0, 0);
            queue.fill(counts.origin, 0, counts.format.bytes())?;
            let bands = Region { columns: 0..1, ..Region::whole(counting.output().shape) };
            run.sliced_region(queue, bands, 1, counting.band_cost(1), 0, &mut |bands| {
                gpu::count(&counting, queue, &image.source(), &counts, &bands)
            })
        }
        (_, input) => {
            let mut totals = Totals(vec![0; record.shape().width]);
            run.stencil(&counting, input, Output::Strips(&mut totals))?;
            record.as_slice_mut::<u8>()?.copy_from_slice(bytemuck::cast_slice(&totals.0));
            Ok(())
        }
    }
}

/// Adds up the bands' counts as they come.
struct Totals(Vec<u64>);

impl StripSink for Totals {
    fn write(&mut self, _: usize, _: usize, strip: &Image) -> Result<()> {
        for band in strip.as_slice::<u8>()?.chunks(strip.format().row_bytes()) {
            self.0
                .iter_mut()
                .zip(bytemuck::cast_slice::<u8, u64>(band))
                .for_each(|(total, count)| *total += count);
        }
        Ok(())
    }
}

impl Counting {
    pub fn rows(&self, bands: Range<usize>) -> Range<usize> {
        bands.start * self.band_rows..(bands.end * self.band_rows).min(self.input.shape.height)
    }

    /// For each of the `pixels` that a band's counts take.
    fn band_cost(&self, pixels: usize) -> Cost {
        let values =
            (self.band_rows * self.input.shape.width * self.input.shape.channels) as f64 / pixels as f64;
        let f64_operations = if self.input.dtype == DType::U8 { 0.0 } else { 10.0 * values };
        Cost { bytes: values * self.input.dtype.size() as f64, operations: 16.0 * values, f64_operations }
    }
}

impl Stencil for Counting {
    fn output(&self) -> Format {
        let shape = self.input.shape;
        let words = 2 * self.scope.results(shape) * self.bins.count;
        let bands = Shape::new(
            shape.height.div_ceil(self.band_rows),
            words.div_ceil(WORDS_IN_A_PIXEL),
            words.min(WORDS_IN_A_PIXEL),
        );
        Format::new(bands.with_batch(shape.batch), DType::I32)
    }

    fn source_rows(&self, bands: Range<usize>) -> Range<isize> {
        let rows = self.rows(bands);
        rows.start as isize..rows.end as isize
    }

    fn cost(&self) -> Cost {
        self.band_cost(self.output().shape.width)
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        let Region { images, rows: bands, .. } = target.region().clone();
        for (image, band) in images.flat_map(|image| bands.clone().map(move |band| (image, band))) {
            let counts = bytemuck::cast_slice_mut(target.row_bytes(image, 0, band));
            cpu::count(self, level, source, image, self.rows(band..band + 1), counts);
        }
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        let (counts, bands) = (target.grid(), target.region());
        for image in bands.images.clone() {
            queue.fill(
                counts.address(image, 0, bands.rows.start as isize, 0),
                0,
                bands.rows.len() * counts.pitch.row,
            )?;
        }
        gpu::count(self, queue, source, counts, bands)
    }
}
