//! Sums in f32 or f64: along y, and then along x.

use std::ops::Range;

use bytemuck::cast_slice;

use super::along_x::sum_pixels;
use super::along_y::add_rows;
use super::weights::{Sum, Weights};
use super::widening::Part;
use super::{Run, pieces, planes};
use crate::image::{Region, Source, Target};
use crate::ops::resize::axis::Weighting;
use crate::ops::resize::stage::ResizeStage;
use crate::simd::turn::{WORDS, lanes_to_values, values_to_lanes};
use crate::simd::{
    Aligned, MOST_LANES, Real, Simd, SimdLevel, Vector, lanes, load_row, prefetch_early, store_row, with_simd,
};
use crate::{DType, Element};

/// The bits of an f64 above its fraction.
const EXPONENT_AND_SIGN: u32 = 12;

/// The types that are summed as they are loaded. Others are widened first.
pub(super) trait RealSum: Real + Sum + From<u16> + From<i16> + From<f32> {}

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
    let weights = Weights::<W>::new(&stage.y, rows.clone());
    let mut down = Down::<T, W> {
        stage,
        level,
        source,
        weights,
        typed: Vec::new(),
        first_typed: 0,
        widened: Vec::new(),
    };
    let is_plain = stage.scales.is_empty() && stage.output.shape.planes() == stage.input.shape.planes();
    if let Some(mut part) = is_plain.then(|| Part::new(stage, level, &columns)).flatten() {
        for place @ (image, plane) in planes(stage, target) {
            down.find_rows(place, rows.clone());
            for y in rows.clone() {
                let total = down.sum(place, y, part.values.start, &mut part.line[..part.values.len()]);
                widen(stage, level, &mut part, total, target.row_bytes(image, plane, y));
            }
        }
        return;
    }

    let runs = Run::all(stage, level, &columns);
    let mut across = Across::<W>::new(stage, level, &runs);
    for place in planes(stage, target) {
        for group in pieces(rows.clone(), across.lanes) {
            down.find_rows(place, group.clone());
            for run in &runs {
                for (lane, y) in group.clone().enumerate() {
                    let sums = &mut across.summed[lane * across.summed_pitch..][..run.values.len()];
                    across.row_totals[lane] = down.sum(place, y, run.values.start, sums);
                }
                across.aim(run, place, group.clone(), target);
                across.finish(run, place.1);
                across.store(run, place, group.clone(), target);
            }
        }
    }
}

fn divides(stage: &ResizeStage) -> bool {
    matches!(stage.x.weighting, Weighting::Trapezoid(_))
}

/// Makes a row of the output from the part's line, whose weights along y had this total.
fn widen<W: RealSum>(
    stage: &ResizeStage,
    level: SimdLevel,
    part: &mut Part<W>,
    row_total: W,
    row: &mut [u8],
) {
    // Dividing by a power of two is multiplying by its inverse, which is quicker.
    let usual = part.usual_total().map(|total| total.to_f64() * row_total.to_f64());
    let inverse =
        usual.filter(|total| total.to_bits() << EXPONENT_AND_SIGN == 0).map(|total| W::from_f64(1.0 / total));
    let results = with_simd!(level, simd => match (divides(stage), inverse) {
        (false, _) => part.sum(simd, row, #[inline(always)] |sums, _, _| sums),
        (true, None) => part.sum(simd, row, #[inline(always)] |sums, totals, _| sums / (totals * row_total)),
        (true, Some(inverse)) => part.sum(simd, row, #[inline(always)] |sums, totals, is_unusual| {
            if is_unusual { sums / (totals * row_total) } else { sums * inverse }
        }),
    });
    store_row(level, results, stage.output.dtype, row);
}

/// The pass along y.
struct Down<'a, T, W> {
    stage: &'a ResizeStage,
    level: SimdLevel,
    source: &'a Source<'a>,
    weights: Weights<W>,
    /// The input's rows from `first_typed` on, if they are of `T`.
    typed: Vec<&'a [T]>,
    first_typed: usize,
    widened: Vec<W>,
}

impl<T: Element, W: RealSum + From<T>> Down<'_, T, W> {
    /// Comes before the sums of these rows.
    fn find_rows(&mut self, (image, plane): (usize, usize), rows: Range<usize>) {
        if self.stage.input.dtype == T::DTYPE {
            let (inputs, source) = (self.stage.y.inputs(rows), self.source);
            self.first_typed = inputs.start;
            self.typed.clear();
            self.typed.extend(inputs.map(|y| source.row::<T>(image, plane, y as isize)));
        }
    }

    /// Makes the `sums` of row `y` from value `first` on. Returns their weights' total.
    fn sum(&mut self, (image, plane): (usize, usize), y: usize, first: usize, sums: &mut [W]) -> W {
        let ((taps, weights), dtype) = (self.weights.of(y), self.stage.input.dtype);
        if dtype == T::DTYPE {
            let rows = &self.typed[taps.first_input - self.first_typed..][..weights.len()];
            add_rows(self.level, sums, true, (rows, first), weights);
            return taps.total;
        }
        self.widened.resize(sums.len(), W::zeroed());
        for (input, &weight) in taps.inputs().zip(weights) {
            let row = &self.source.row_bytes(image, plane, input as isize)[first * dtype.size()..];
            load_row(self.level, dtype, &row[..sums.len() * dtype.size()], &mut self.widened);
            let rows = [cast_slice::<W, T>(&self.widened)];
            add_rows(self.level, sums, input == taps.first_input, (&rows, 0), &[weight]);
        }
        taps.total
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
        let (width, divides) = (run.columns.len(), divides(self.stage));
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
