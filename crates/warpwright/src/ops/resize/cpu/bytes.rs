//! Pillow's two passes on u8.

use std::ops::Range;

use super::along_x::sum_pixels;
use super::along_y::add_rows;
use super::weights::Weights;
use super::widening::Part;
use super::{Run, pieces, planes};
use crate::image::{Region, Source, Target};
use crate::ops::resize::axis::FRACTION_BITS;
use crate::ops::resize::stage::ResizeStage;
use crate::simd::turn::{bytes_to_lanes, lanes_to_bytes};
use crate::simd::{Aligned, BLOCK, MOST_LANES, Simd, SimdLevel, Vector, lanes, with_simd};

/// Sums along y that are made before they are rounded.
const RUN_VALUES: usize = 2048;

pub(super) fn run(
    stage: &ResizeStage,
    y_first: bool,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let Region { rows, columns, .. } = target.region().clone();
    let channels = stage.input.shape.interleaved();
    let mut down =
        Down { level, weights: Weights::new(&stage.y, rows.clone()), sums: Aligned::zeros(RUN_VALUES) };
    let mut across = Across::new(stage, level, &columns);
    let (lanes, inputs, width) = (across.lanes, stage.x.inputs(columns.clone()), columns.len() * channels);
    let mut between = Vec::new();

    for (image, plane) in planes(stage, target) {
        let input = |y: usize| source.row_bytes(image, plane, y as isize);
        if stage.x.side.is_kept() {
            for y in rows.clone() {
                down.sum(y, input, inputs.start * channels, target.row_bytes(image, plane, y));
            }
        } else if stage.y.side.is_kept() {
            for group in pieces(rows.clone(), lanes) {
                across.sum(stage.y.inputs(group.clone()).map(input), 0, |lane, first, bytes| {
                    target.row_bytes(image, plane, group.start + lane)[first..][..bytes.len()]
                        .copy_from_slice(bytes);
                });
            }
        } else if y_first {
            let values = across.values();
            between.resize(lanes * values.len(), 0);
            for group in pieces(rows.clone(), lanes) {
                for (y, row) in group.clone().zip(between.chunks_exact_mut(values.len())) {
                    down.sum(y, input, values.start, row);
                }
                across.sum(
                    between.chunks_exact(values.len()).take(group.len()),
                    values.start,
                    |lane, first, bytes| {
                        target.row_bytes(image, plane, group.start + lane)[first..][..bytes.len()]
                            .copy_from_slice(bytes);
                    },
                );
            }
        } else {
            // A ring of the latest rows that have been summed along x.
            let held = stage.y.taps + lanes;
            between.resize(held * width, 0);
            let mut pending = stage.y.inputs(rows.clone());
            for y in rows.clone() {
                while pending.start < stage.y.window(y).end {
                    let group = pending.start..pending.end.min(pending.start + lanes);
                    across.sum(group.clone().map(input), 0, |lane, first, bytes| {
                        between[(group.start + lane) % held * width + first..][..bytes.len()]
                            .copy_from_slice(bytes);
                    });
                    pending.start = group.end;
                }
                down.sum(
                    y,
                    |row| &between[row % held * width..][..width],
                    0,
                    target.row_bytes(image, plane, y),
                );
            }
        }
    }
}

/// The pass along y.
struct Down {
    level: SimdLevel,
    weights: Weights<i32>,
    sums: Aligned<i32>,
}

impl Down {
    /// Makes row `y` from the values of each `input` row from `first` on.
    fn sum<'a>(&mut self, y: usize, input: impl Fn(usize) -> &'a [u8], first: usize, output: &mut [u8]) {
        let (taps, weights) = self.weights.of(y);
        let rows = Vec::from_iter(taps.inputs().map(input));
        for (index, output) in output.chunks_mut(RUN_VALUES).enumerate() {
            let sums = &mut self.sums[..output.len()];
            add_rows(self.level, sums, true, (&rows, first + index * RUN_VALUES), weights);
            round_to_bytes(self.level, sums, output);
        }
    }
}

fn round_to_bytes(level: SimdLevel, sums: &[i32], bytes: &mut [u8]) {
    let done = with_simd!(level, simd => round_vectors(simd, sums, bytes));
    for (byte, sum) in bytes[done..].iter_mut().zip(&sums[done..]) {
        *byte = (sum >> FRACTION_BITS).clamp(0, 255) as u8;
    }
}

/// Saturating packs do the clamping. Returns how many it has rounded.
#[inline(always)]
fn round_vectors<S: Simd>(simd: S, sums: &[i32], bytes: &mut [u8]) -> usize {
    for (sums, bytes) in sums.chunks_exact(S::BYTES).zip(bytes.chunks_exact_mut(S::BYTES)) {
        let mut wholes = [Vector::splat(simd, 0.0); 4];
        for (whole, sums) in wholes.iter_mut().zip(sums.chunks_exact(Vector::<S, i32>::LEN)) {
            *whole = (Vector::load(simd, sums) >> FRACTION_BITS).to_f32();
        }
        Vector::round_to_bytes(wholes).in_order().store_bytes(bytes);
    }
    sums.len() / S::BYTES * S::BYTES
}

/// The pass along x.
struct Across<'a> {
    stage: &'a ResizeStage,
    level: SimdLevel,
    /// Takes the place of the runs, if rows of one channel grow. With more, turning them is as quick.
    widening: Option<Part<'a, i32>>,
    runs: Vec<Run>,
    lanes: usize,
    turned: Aligned<i32>,
    turned_results: Aligned<i32>,
    results: Vec<u8>,
    results_pitch: usize,
}

impl<'a> Across<'a> {
    fn new(stage: &'a ResizeStage, level: SimdLevel, columns: &Range<usize>) -> Self {
        let (runs, lanes) = (Run::all(stage, level, columns), lanes::<i32>(level));
        let [inputs, outputs] =
            Run::largest(&runs, stage.input.shape.interleaved()).map(|count| count.next_multiple_of(BLOCK));
        let (turned, turned_results) = (Aligned::zeros(inputs * lanes), Aligned::zeros(outputs * lanes));
        Self {
            stage,
            level,
            widening: (stage.input.shape.interleaved() == 1)
                .then(|| Part::new(stage, level, columns))
                .flatten(),
            runs,
            lanes,
            turned,
            turned_results,
            results: vec![0; (outputs * lanes).max(columns.len() * stage.input.shape.interleaved())],
            results_pitch: outputs,
        }
    }

    /// Those of an input row that it reads.
    fn values(&self) -> Range<usize> {
        if let Some(part) = &self.widening {
            return part.values.clone();
        }
        self.runs[0].values.start..self.runs.iter().map(|run| run.values.end).fold(0, usize::max)
    }

    /// Sums up to a vector's worth of `rows`, which lack their first `skipped` values. Gives `take` each piece of the
    /// results, with its row's index and its place in that row.
    fn sum<'r>(
        &mut self,
        rows: impl Iterator<Item = &'r [u8]>,
        skipped: usize,
        mut take: impl FnMut(usize, usize, &[u8]),
    ) {
        if let Some(part) = &mut self.widening {
            for (lane, row) in rows.enumerate() {
                let row = &row[part.values.start - skipped..part.values.end - skipped];
                let sums = with_simd!(self.level, simd => {
                    part.line.iter_mut().zip(row).for_each(|(value, &byte)| *value = byte.into());
                    part.sum(simd, &[], #[inline(always)] |sums, _, _| sums)
                });
                round_to_bytes(self.level, sums, &mut self.results);
                take(lane, 0, &self.results[..sums.len()]);
            }
            return;
        }
        let (rows, channels) = (Vec::from_iter(rows), self.stage.input.shape.interleaved());
        let mut done = 0;
        for index in 0..self.runs.len() {
            let Run { values, columns } = &self.runs[index];
            let count = columns.len() * channels;
            let part =
                |lane: usize| &rows[lane.min(rows.len() - 1)][values.start - skipped..values.end - skipped];
            self.sum_run(index, &std::array::from_fn(part));
            for (lane, results) in self.results.chunks_exact(self.results_pitch).take(rows.len()).enumerate()
            {
                take(lane, done, &results[..count]);
            }
            done += count;
        }
    }

    fn sum_run(&mut self, index: usize, rows: &[&[u8]; MOST_LANES]) {
        let (run, channels) = (&self.runs[index], self.stage.input.shape.interleaved());
        let weights = self.stage.cpu_weights.get(&self.stage.x);
        let outputs = (run.columns.len() * channels).next_multiple_of(BLOCK) * self.lanes;
        let (turned, results) = (&mut self.turned[..], &mut self.turned_results[..outputs]);
        with_simd!(self.level, simd => bytes_to_lanes(simd, rows, turned));
        with_simd!(self.level, simd => sum_and_round(simd, (run, channels), weights, turned, results));
        let bytes = &mut self.results[..];
        with_simd!(self.level, simd => lanes_to_bytes(simd, results, bytes, self.results_pitch));
    }
}

#[inline(always)]
fn sum_and_round<S: Simd>(
    simd: S,
    (run, channels): (&Run, usize),
    weights: &Weights<i32>,
    turned: &[i32],
    results: &mut [i32],
) {
    sum_pixels(
        simd,
        (run, channels),
        weights,
        turned,
        #[inline(always)]
        |column, channel, _, sums| {
            let place = (column * channels + channel) * Vector::<S, i32>::LEN;
            (sums >> FRACTION_BITS).max(0).min(255).store(&mut results[place..]);
        },
    );
}
