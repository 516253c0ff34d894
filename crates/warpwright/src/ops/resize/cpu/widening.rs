//! Weighted sums along a row that grows. For each tap, a vector's outputs then need inputs that one vector holds, so
//! they are picked from that, and no rows are turned.

use std::collections::HashMap;
use std::ops::Range;

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};

use super::weights::{Sum, Weights};
use crate::ops::resize::stage::ResizeStage;
use crate::simd::{Aligned, Simd, SimdLevel, Vector, lanes, prefetch_early};

/// One vector of a row's outputs.
#[derive(Clone, Copy)]
struct Block {
    /// The input value where its first taps start.
    first: usize,
    pattern: usize,
    /// Whether some of its outputs have fewer taps than the axis.
    is_ragged: bool,
}

/// The weights of a whole row, laid out for vectors of `lanes`.
pub(super) struct Widening<W> {
    lanes: usize,
    channels: usize,
    taps: usize,
    /// In an input row.
    values: usize,
    blocks: Vec<Block>,
    /// Each has the [`HEAD`], and then a vector for each tap. Blocks share them, so a simple ratio has few.
    patterns: Aligned<W>,
    /// The total of every block that is not ragged, if they have the same.
    total: Option<W>,
}

/// A pattern's first vectors: the 32-bit words that its lanes pick, their counts of taps, and their weights' totals.
const HEAD: usize = 3;

/// The blocks that hold some columns.
pub(super) struct Part<'a, W> {
    table: &'a Widening<W>,
    blocks: Range<usize>,
    /// The values of an input row that they need, and a line that starts with those.
    pub values: Range<usize>,
    pub line: Aligned<W>,
    results: Aligned<W>,
    wanted: Range<usize>,
}

impl<W: Sum> Widening<W> {
    /// `None` if some vector's inputs lie too far apart.
    pub fn new(stage: &ResizeStage, lanes: usize, weights: &Weights<W>) -> Option<Self> {
        let (channels, taps) = (stage.input.shape.interleaved(), stage.x.taps);
        let (outputs, words) = (stage.x.outputs() * channels, size_of::<W>() / size_of::<i32>());
        let (mut blocks, mut patterns, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        let mut totals = Vec::new();
        for start in (0..outputs).step_by(lanes) {
            // Lanes past the row's end repeat its last value.
            let own = (start..start + lanes).map(|output| {
                let output = output.min(outputs - 1);
                let (window, weights) = weights.of(output / channels);
                (window.first_input * channels + output % channels, window.total, weights)
            });
            let first = own.clone().map(|lane| lane.0).min()?;
            let (mut pattern, mut is_ragged) = (vec![W::zeroed(); (HEAD + taps) * lanes], false);
            for (lane, (input, total, weights)) in own.enumerate() {
                if input - first >= lanes {
                    return None;
                }
                let picks = cast_slice_mut::<W, i32>(&mut pattern[lane..=lane]);
                picks.iter_mut().zip((input - first) * words..).for_each(|(pick, word)| *pick = word as i32);
                let numbers =
                    [W::from(weights.len() as u8), total].into_iter().chain(weights.iter().copied());
                pattern[lanes + lane..]
                    .iter_mut()
                    .step_by(lanes)
                    .zip(numbers)
                    .for_each(|(to, from)| *to = from);
                is_ragged |= weights.len() < taps;
            }
            let place = *known.entry(cast_slice::<W, u8>(&pattern).to_vec()).or_insert_with(|| {
                totals.extend(pattern[2 * lanes..HEAD * lanes].iter().filter(|_| !is_ragged));
                patterns.extend(&pattern);
                patterns.len() - pattern.len()
            });
            blocks.push(Block { first, pattern: place, is_ragged });
        }
        let total = totals
            .first()
            .copied()
            .filter(|first: &W| totals.iter().all(|total| bytes_of(total) == bytes_of(first)));
        let (mut aligned, values) = (Aligned::zeros(patterns.len()), stage.input.shape.width * channels);
        aligned.copy_from_slice(&patterns);
        Some(Self { lanes, channels, taps, values, blocks, patterns: aligned, total })
    }
}

impl<'a, W: Sum> Part<'a, W> {
    /// `None` unless the row grows enough.
    pub fn new(stage: &'a ResizeStage, level: SimdLevel, columns: &Range<usize>) -> Option<Self> {
        let table = stage.cpu_weights.widening::<W>(stage, lanes::<W>(level))?;
        let Widening { lanes, channels, taps, .. } = *table;
        // A call that is verified has a second level.
        if lanes != self::lanes::<W>(level) {
            return None;
        }
        let outputs = columns.start * channels..columns.end * channels;
        let blocks = outputs.start / lanes..outputs.end.div_ceil(lanes);
        let firsts = table.blocks[blocks.clone()].iter().map(|block| block.first);
        let (first, end) = (firsts.clone().min()?, firsts.max()? + (taps - 1) * channels + lanes);
        Some(Self {
            table,
            values: first..end.min(table.values),
            line: Aligned::zeros(end - first),
            results: Aligned::zeros(blocks.len() * lanes),
            wanted: outputs.start % lanes..outputs.start % lanes + outputs.len(),
            blocks,
        })
    }

    /// The weights' total of most outputs, if they share one.
    pub fn usual_total(&self) -> Option<W> {
        self.table.total
    }

    /// Sums the `line`. `finish` takes sums, their weights' totals, and whether those may be other than the usual.
    /// Meanwhile it fetches the row `ahead`, where the results will go.
    #[inline(always)]
    pub fn sum<S: Simd>(
        &mut self,
        simd: S,
        ahead: &[u8],
        finish: impl Fn(Vector<S, W>, Vector<S, W>, bool) -> Vector<S, W>,
    ) -> &[W] {
        // Linear and cubic have these few taps, whose loop would cost more than their arithmetic.
        match self.table.taps {
            2 => self.sum_taps(simd, 2, ahead, finish),
            4 => self.sum_taps(simd, 4, ahead, finish),
            taps => self.sum_taps(simd, taps, ahead, finish),
        }
        &self.results[self.wanted.clone()]
    }

    #[inline(always)]
    fn sum_taps<S: Simd>(
        &mut self,
        simd: S,
        taps: usize,
        ahead: &[u8],
        finish: impl Fn(Vector<S, W>, Vector<S, W>, bool) -> Vector<S, W>,
    ) {
        let (table, lanes) = (self.table, Vector::<S, W>::LEN);
        let (line, patterns, origin, channels) =
            (&*self.line, &*table.patterns, self.values.start, table.channels);
        let (mut fetched, block_bytes) = (ahead.as_ptr(), ahead.len() / self.wanted.len() * lanes);
        for (block, results) in
            table.blocks[self.blocks.start..].iter().zip(self.results.chunks_exact_mut(lanes))
        {
            prefetch_early(fetched);
            fetched = fetched.wrapping_add(block_bytes);
            let start = block.first - origin;
            // SAFETY: each block has a whole pattern, and `new` made the line reach to the furthest block's last tap.
            let (pattern, inputs) = unsafe {
                (
                    patterns.get_unchecked(block.pattern..block.pattern + (HEAD + taps) * lanes),
                    |tap: usize| line.get_unchecked(start + tap * channels..start + tap * channels + lanes),
                )
            };
            let totals = Vector::load(simd, &pattern[2 * lanes..]);
            match block.is_ragged {
                true => finish(weigh::<S, W, true>(simd, pattern, inputs), totals, true),
                false => finish(weigh::<S, W, false>(simd, pattern, inputs), totals, false),
            }
            .store(results);
        }
    }
}

/// Asks for the `inputs` of each of the pattern's taps. One that an output lacks leaves its sum alone, since a weight
/// of zero would let a NaN in.
#[inline(always)]
fn weigh<'a, S: Simd, W: Sum, const RAGGED: bool>(
    simd: S,
    pattern: &[W],
    inputs: impl Fn(usize) -> &'a [W],
) -> Vector<S, W> {
    let lanes = Vector::<S, W>::LEN;
    let (picks, counts) = (Vector::load(simd, pattern).bitcast(), Vector::load(simd, &pattern[lanes..]));
    let mut sums = Vector::splat(simd, W::EMPTY);
    for (tap, weights) in pattern[HEAD * lanes..].chunks_exact(lanes).enumerate() {
        let values = Vector::load(simd, inputs(tap)).permute(picks);
        let more = W::add_products(sums, values, Vector::load(simd, weights));
        sums = if RAGGED { counts.if_greater(W::from(tap as u8), more, sums) } else { more };
    }
    sums
}
