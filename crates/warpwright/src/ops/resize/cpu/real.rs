//! Sums in f32 or f64: along y into a vector's worth of rows, and then along those.

use std::ops::Range;

use bytemuck::cast_slice;

use super::along_x::sum_pixels;
use super::along_y::add_rows;
use super::weights::{Sum, Weights};
use super::{Run, pieces, planes};
use crate::image::{Region, Source, Target};
use crate::ops::resize::axis::Weighting;
use crate::ops::resize::stage::ResizeStage;
use crate::simd::turn::{WORDS, lanes_to_values, values_to_lanes};
use crate::simd::{
    Aligned, MOST_LANES, Real, Simd, SimdLevel, Vector, lanes, load_row, prefetch_early, store_row, with_simd,
};
use crate::{DType, Element};

/// The types that are summed as they are loaded. Others are widened first.
pub(super) trait RealSum: Real + Sum + From<u8> + From<u16> + From<i16> + From<f32> {}

impl RealSum for f32 {}
impl RealSum for f64 {}

pub(super) fn run<W: RealSum>(stage: &ResizeStage, level: SimdLevel, source: &Source, target: &mut Target) {
    match stage.input.dtype {
        DType::U8 => run_on::<u8, W>(stage, level, source, target),
        DType::U16 => run_on::<u16, W>(stage, level, source, target),
        DType::I16 => run_on::<i16, W>(stage, level, source, target),
        DType::F32 => run_on::<f32, W>(stage, level, source, target),
        _ => run_on::<W, W>(stage, level, source, target),
    }
}

/// `T` is the input's type, or that to which it is widened.
fn run_on<T: Element, W: RealSum + From<T>>(
    stage: &ResizeStage,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let Region { rows, columns, .. } = target.region().clone();
    let (runs, weights) = (Run::all(stage, level, &columns), Weights::<W>::new(&stage.y, rows.clone()));
    let mut across = Across::<W>::new(stage, level, &runs);
    let (dtype, pitch) = (stage.input.dtype, across.summed_pitch);
    let mut widened = vec![W::zeroed(); if dtype == T::DTYPE { 0 } else { pitch }];
    let mut typed: Vec<&[T]> = Vec::new();

    for (image, plane) in planes(stage, target) {
        for group in pieces(rows.clone(), across.lanes) {
            let inputs = stage.y.inputs(group.clone());
            if dtype == T::DTYPE {
                typed.clear();
                typed.extend(inputs.clone().map(|y| source.row::<T>(image, plane, y as isize)));
            }
            for run in &runs {
                for (lane, y) in group.clone().enumerate() {
                    let (taps, weights) = weights.of(y);
                    let sums = &mut across.summed[lane * pitch..][..run.values.len()];
                    across.row_totals[lane] = taps.total;
                    if dtype == T::DTYPE {
                        let rows = &typed[taps.first_input - inputs.start..][..weights.len()];
                        add_rows(level, sums, true, (rows, run.values.start), weights);
                        continue;
                    }
                    for (input, &weight) in taps.inputs().zip(weights) {
                        let row = &source.row_bytes(image, plane, input as isize)
                            [run.values.start * dtype.size()..];
                        load_row(level, dtype, &row[..sums.len() * dtype.size()], &mut widened[..sums.len()]);
                        let rows = [cast_slice::<W, T>(&widened)];
                        add_rows(level, sums, input == taps.first_input, (&rows, 0), &[weight]);
                    }
                }
                across.aim(run, (image, plane), group.clone(), target);
                across.finish(run, plane);
                across.store(run, (image, plane), group.clone(), target);
            }
        }
    }
}

/// The pass along x, and its rows.
struct Across<'a, W> {
    stage: &'a ResizeStage,
    level: SimdLevel,
    weights: &'a Weights<W>,
    lanes: usize,
    /// The sums along y, and their weights' totals.
    summed: Aligned<W>,
    summed_pitch: usize,
    row_totals: [W; MOST_LANES],
    turned: Aligned<W>,
    turned_results: Aligned<W>,
    /// For a planar output, a row has one channel after another.
    results: Aligned<W>,
    results_pitch: usize,
    /// Where each row's results will go.
    destinations: [*const u8; MOST_LANES],
}

impl<'a, W: RealSum> Across<'a, W> {
    fn new(stage: &'a ResizeStage, level: SimdLevel, runs: &[Run]) -> Self {
        // An odd number of cache lines, so that the rows fall in different sets.
        let pitch = |values: usize| (values.div_ceil(MOST_LANES) | 1) * MOST_LANES;
        let [summed_pitch, results_pitch] = Run::largest(runs, stage.input.shape.interleaved()).map(pitch);
        let lanes = lanes::<W>(level);
        let rows = |pitch: usize| Aligned::zeros(lanes * pitch);
        Self {
            stage,
            level,
            weights: stage.cpu_weights.get(&stage.x),
            lanes,
            summed: rows(summed_pitch),
            summed_pitch,
            row_totals: [1u8.into(); MOST_LANES],
            turned: rows(summed_pitch),
            turned_results: rows(results_pitch),
            results: rows(results_pitch),
            results_pitch,
            destinations: [std::ptr::null(); MOST_LANES],
        }
    }

    /// The processor does not foresee so many short runs of output, so they are fetched during the sums.
    fn aim(&mut self, run: &Run, (image, plane): (usize, usize), rows: Range<usize>, target: &mut Target) {
        let first_byte =
            (run.columns.start - target.region().columns.start) * self.stage.output.pixel_bytes();
        for (y, destination) in rows.zip(&mut self.destinations) {
            *destination = target.row_bytes(image, plane, y)[first_byte..].as_ptr();
        }
    }

    /// From `summed` to `results`.
    fn finish(&mut self, run: &Run, plane: usize) {
        let channels = self.stage.input.shape.interleaved();
        let [inputs, outputs] = [run.values.len(), run.columns.len() * channels]
            .map(|count| count.next_multiple_of(WORDS) * self.lanes);
        let (summed, turned) = (&self.summed[..], &mut self.turned[..inputs]);
        with_simd!(self.level, simd => values_to_lanes(simd, summed, self.summed_pitch, turned));
        with_simd!(self.level, simd => self.sum(simd, run, plane));
        let (turned, results) = (&self.turned_results[..outputs], &mut self.results[..]);
        with_simd!(self.level, simd => lanes_to_values(simd, turned, results, self.results_pitch));
    }

    #[inline(always)]
    fn sum<S: Simd>(&mut self, simd: S, run: &Run, plane: usize) {
        let (channels, scales) = (self.stage.input.shape.interleaved(), &self.stage.scales[..]);
        let (row_totals, results) = (Vector::load(simd, &self.row_totals), &mut self.turned_results[..]);
        let (width, divides) = (run.columns.len(), matches!(self.stage.x.weighting, Weighting::Trapezoid(_)));
        let (destinations, value_bytes) = (self.destinations, self.stage.output.dtype.size());
        sum_pixels(
            simd,
            (run, channels),
            self.weights,
            &self.turned,
            #[inline(always)]
            |column, channel, total, sums| {
                let ahead = (column * channels + channel) * value_bytes;
                prefetch_early(destinations[column % Vector::<S, W>::LEN].wrapping_add(ahead));
                let values = if divides { sums / (row_totals * total) } else { sums };
                let (index, values) = match scales.get(plane + channel) {
                    None => (column * channels + channel, values),
                    Some(&[mean, std]) => {
                        (channel * width + column, (values - W::from_f64(mean)) / W::from_f64(std))
                    }
                };
                values.store(&mut results[index * Vector::<S, W>::LEN..]);
            },
        );
    }

    fn store(&self, run: &Run, (image, plane): (usize, usize), rows: Range<usize>, target: &mut Target) {
        let output = self.stage.output;
        let values = run.columns.len() * output.shape.interleaved();
        let first_byte = (run.columns.start - target.region().columns.start) * output.pixel_bytes();
        for (y, results) in rows.zip(self.results.chunks_exact(self.results_pitch)) {
            for split in 0..output.shape.planes() / self.stage.input.shape.planes() {
                let row = &mut target.row_bytes(image, plane + split, y)[first_byte..]
                    [..values * output.dtype.size()];
                store_row(self.level, &results[split * values..][..values], output.dtype, row);
            }
        }
    }
}
