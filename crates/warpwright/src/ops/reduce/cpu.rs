//! Leaves, and their merging, on the CPU.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::floats::{self, Float, MomentLanes, merge_twigs};
use super::integers::{self, Integer, PowerLanes};
use super::leaders::Leaders;
use super::lines::{Keyed, Lines};
use super::record::{Extreme, Moments, Powers, Sums};
use super::sums::{SumLanes, sums};
use super::tree::{CHAINS, LANES, SHORT, TWIGS, Tree, halving};
use super::{Kind, Record, plain};
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::{SimdLevel, load_row, with_simd};

/// Lines that stay in the nearest cache from one sweep to the next.
const SWEPT_BYTES: usize = 16 << 10;

/// Computes a region of the partial results.
pub(super) fn leaves(tree: &Tree, level: SimdLevel, source: &Source, target: &mut Target) {
    let (Region { images, rows, columns }, record_bytes) =
        (target.region().clone(), target.format().pixel_bytes());
    let (mut buffer, mut records, mut scratch) = (Vec::new(), Vec::new(), Scratch::default());
    for (image, row) in images.flat_map(|image| rows.clone().map(move |row| (image, row))) {
        for job in tree.jobs(&columns).map(|number| tree.job(row, number)) {
            let values = tree.values(job.leaf..job.leaf + 1);
            let first_index = tree.first_index(image, job.plane) + values.start;
            let bytes = side_by_side(tree, level, source, (image, job.plane), values, &mut buffer);
            records.clear();
            records.resize(job.columns.len(), Record::empty(tree.input.dtype));
            Leaf { tree, level, bytes, lanes: job.lanes, first_index }.reduce(&mut scratch, &mut records);

            let output = target.row_bytes(image, 0, row);
            for (column, record) in job.columns.zip(&records).filter(|(column, _)| columns.contains(column)) {
                record.write(&mut output[(column - columns.start) * record_bytes..][..record_bytes]);
            }
        }
    }
}

/// Some values of a plane with no gaps between them, and with f16 widened to f32.
fn side_by_side<'a>(
    tree: &Tree,
    level: SimdLevel,
    source: &Source<'a>,
    (image, plane): (usize, usize),
    values: Range<usize>,
    buffer: &'a mut Vec<u64>,
) -> &'a [u8] {
    if values.is_empty() {
        return cast_slice::<u64, u8>(&[]);
    }
    let (dtype, rows) = (tree.input.dtype, tree.rows(&values));
    let wanted = |first_row: isize, bytes: &'a [u8]| {
        let skipped = first_row as usize * tree.row_values();
        let end = ((values.end - skipped) * dtype.size()).min(bytes.len());
        &bytes[values.start.saturating_sub(skipped) * dtype.size()..end]
    };
    let joined = source.joined_rows(image, plane, rows.clone()).map(|bytes| wanted(rows.start, bytes));
    if let Some(bytes) = joined.filter(|_| dtype != DType::F16) {
        return bytes;
    }
    let growth = if dtype == DType::F16 { 2 } else { 1 };
    let length = values.len() * dtype.size() * growth;
    buffer.resize(buffer.len().max(length.div_ceil(8)), 0);
    let (packed, mut filled) = (&mut cast_slice_mut(buffer)[..length], 0);
    let separate =
        rows.filter(|_| joined.is_none()).map(|row| wanted(row, source.row_bytes(image, plane, row)));
    for piece in joined.into_iter().chain(separate) {
        let into = &mut packed[filled..][..piece.len() * growth];
        filled += into.len();
        match dtype {
            DType::F16 => load_row::<f32>(level, dtype, piece, cast_slice_mut(into)),
            _ => into.copy_from_slice(piece),
        }
    }
    packed
}

/// Kept from leaf to leaf, since clearing it would take as long as reading a small one.
#[derive(Default)]
struct Scratch {
    sums: SumLanes,
    moments: [MomentLanes; 3],
    totals: Vec<Powers>,
}

/// One slice of a leaf.
struct Leaf<'a> {
    tree: &'a Tree,
    level: SimdLevel,
    bytes: &'a [u8],
    lanes: Range<usize>,
    first_index: usize,
}

impl Leaf<'_> {
    /// Lane `n` of the slice goes into record `n`, counted round and round.
    fn reduce(&self, scratch: &mut Scratch, records: &mut [Record]) {
        match (self.tree.input.dtype, self.tree.scope.skip_nan) {
            (DType::U8, _) => self.integers::<u8>(&mut scratch.totals, records),
            (DType::U16, _) => self.integers::<u16>(&mut scratch.totals, records),
            (DType::I16, _) => self.integers::<i16>(&mut scratch.totals, records),
            (DType::I32, _) => self.integers::<i32>(&mut scratch.totals, records),
            (DType::F16 | DType::F32, false) => self.floats::<f32, false>(scratch, records),
            (DType::F16 | DType::F32, true) => self.floats::<f32, true>(scratch, records),
            (DType::F64, false) => self.floats::<f64, false>(scratch, records),
            (DType::F64, true) => self.floats::<f64, true>(scratch, records),
        }
    }

    /// The lines from the start of one twig to the start of another.
    fn lines<T: Keyed>(&self, twigs: Range<usize>) -> Lines<'_, T> {
        let values = cast_slice::<u8, T>(self.bytes).get(self.lanes.start..).unwrap_or_default();
        let leaf = Lines {
            values,
            count: TWIGS * self.tree.lines,
            stride: self.tree.lanes,
            width: self.lanes.len(),
        };
        leaf.part(twigs.start * self.tree.lines..twigs.end * self.tree.lines)
    }

    /// The leaf, if it is whole and of short twigs.
    fn short_twigs<T: Keyed>(&self) -> Option<&[[[T; LANES]; SHORT]; TWIGS]> {
        let twigs = cast_slice::<u8, T>(self.bytes).as_chunks().0.as_chunks().0;
        twigs.first_chunk().filter(|_| (self.tree.lanes, self.tree.lines) == (LANES, SHORT))
    }

    fn floats<T: Float, const SKIP_NAN: bool>(&self, scratch: &mut Scratch, records: &mut [Record]) {
        if self.tree.kind == Kind::Sum {
            let sums =
                sums::<T, SKIP_NAN>(self.level, self.lines(0..TWIGS), records.len(), &mut scratch.sums);
            for (record, &sum) in records.iter_mut().zip(sums) {
                record.sums = Sums::Float(Moments { sum, ..Moments::default() });
            }
            return;
        }

        let rounds = halving(self.lanes.len(), records.len());
        let mut leaders = Leaders::<T>::default();
        let lanes = match self.short_twigs::<T>().filter(|_| !SKIP_NAN) {
            Some(twigs) => {
                floats::moments_of_short_leaf(self.level, twigs, &mut scratch.moments[0], &mut leaders);
                &mut scratch.moments[0]
            }
            None => {
                let twig = |twig, lanes: &mut _| {
                    let lines = self.lines(twig..twig + 1);
                    floats::moments::<T, SKIP_NAN>(self.level, lines, twig as u8, lanes, &mut leaders)
                };
                merge_twigs(&mut scratch.moments, twig, |lanes, more| {
                    lanes.merge(self.level, Some(more), LANES, 0)
                })
            }
        };
        rounds.for_each(|(count, step)| lanes.merge(self.level, None, count, step));
        for (result, record) in records.iter_mut().enumerate() {
            let moments = lanes.get(result).centred();
            let first_nan = || {
                self.first(0, &Vec::from_iter(self.lanes_of(result).map(|lane| lane as u8)), |value: T| {
                    value.into().is_nan()
                })
            };
            record.sums = Sums::Float(moments);
            record.extremes = match (!SKIP_NAN && moments.sum.is_nan()).then(first_nan).flatten() {
                Some(index) => [Extreme { key: Extreme::NAN_KEY, index }; 2],
                None if moments.count == 0.0 => [Extreme::NONE; 2],
                None => self.extremes(&leaders, result),
            };
        }
    }

    fn integers<T: Integer>(&self, totals: &mut Vec<Powers>, records: &mut [Record]) {
        let statistics = self.tree.kind == Kind::Statistics;
        if let ([record], false, DType::U8 | DType::U16) =
            (&mut *records, statistics || self.tree.side_by_side > 1, T::DTYPE)
        {
            let sum = if T::DTYPE == DType::U8 { plain::sum::<1> } else { plain::sum::<2> };
            let (count, sum) =
                ((self.bytes.len() / size_of::<T>()) as i64, sum(self.level, self.bytes).into());
            record.sums = Sums::Integer(Powers { count, sum, ..Powers::default() });
            return;
        }
        let (mut lanes, mut leaders) = (PowerLanes::default(), Leaders::<T>::default());
        let powers =
            if statistics { integers::powers::<T, true, 2> } else { integers::powers::<T, false, 4> };
        // Integers sum exactly in any order, so small twigs are taken together.
        let together = (SWEPT_BYTES / (self.tree.lines * LANES * size_of::<T>())).max(1);
        for twig in (0..TWIGS).step_by(together) {
            powers(self.level, self.lines(twig..twig + together), twig as u8, &mut lanes, &mut leaders);
        }
        let values = self.lines::<T>(0..TWIGS).values.len();
        totals.clear();
        totals.resize(records.len(), Powers::default());
        lanes.add_totals::<T>(self.level, self.lanes.len(), statistics, totals);
        for (result, (record, &totals)) in records.iter_mut().zip(&*totals).enumerate() {
            let count = values.saturating_sub(result).div_ceil(self.tree.side_by_side) as i64;
            record.sums = Sums::Integer(Powers { count, ..totals });
            if statistics && count > 0 {
                record.extremes = self.extremes(&leaders, result);
            }
        }
    }

    fn lanes_of(&self, result: usize) -> impl Iterator<Item = usize> + Clone + use<> {
        (result..self.lanes.len()).step_by(self.tree.side_by_side)
    }

    fn extremes<T: Keyed>(&self, leaders: &Leaders<T>, result: usize) -> [Extreme; 2] {
        [0, 1].map(|side| match self.tree.side_by_side {
            1 => self.extreme_of_all_lanes(leaders, side),
            _ => self.extreme(leaders, result, side),
        })
    }

    /// Searches from the first twig that holds the extreme: down its lane if only one has it, and else whole lines.
    fn extreme_of_all_lanes<T: Keyed>(&self, leaders: &Leaders<T>, side: usize) -> Extreme {
        with_simd!(self.level, _simd => {
            let (key, twig) = leaders.best(side);
            let values = self.lines::<T>(twig..TWIGS).values;
            let within = match leaders.only_lane(side, key) {
                Some(lane) => lane + LANES * values[lane..].iter().step_by(LANES).take_while(|value| value.key() != key).count(),
                None => position_of(key, values),
            };
            let index = self.first_index + twig * self.tree.lines * LANES + within;
            Extreme { key: key.into() ^ -(side as i64), index: index as i64 }
        })
    }

    /// Searches only the lanes that hold the extreme, in the first twig that does.
    fn extreme<T: Keyed>(&self, leaders: &Leaders<T>, result: usize, side: usize) -> Extreme {
        let inversion = -(side as i64);
        let (mut best, mut lanes, mut count) = ((i64::MAX, i64::MAX), [0; LANES], 0);
        for lane in self.lanes_of(result) {
            let rank = (leaders.keys[side][lane].into() ^ inversion, leaders.twigs[side][lane].into());
            if rank < best {
                (best, count) = (rank, 0);
            }
            lanes[count] = lane as u8;
            count += usize::from(rank == best);
        }
        let (key, twig) = best;
        let index =
            self.first(twig as usize, &lanes[..count], |value: T| value.key().into() ^ inversion == key);
        Extreme { key, index: index.expect("the twig has its own extreme") }
    }

    /// The index of the first `wanted` value in some lanes, from a twig on.
    fn first<T: Keyed>(&self, twig: usize, lanes: &[u8], wanted: impl Fn(T) -> bool) -> Option<i64> {
        let Lines { values, stride, .. } = self.lines::<T>(twig..TWIGS);
        for start in (0..values.len()).step_by(stride) {
            for at in lanes.iter().map(|&lane| start + usize::from(lane)) {
                if at < values.len() && wanted(values[at]) {
                    return Some(
                        (self.first_index + twig * self.tree.lines * stride + self.lanes.start + at) as i64,
                    );
                }
            }
        }
        None
    }
}

/// Of the first value with this key. Whole lines are tested in vectors.
#[inline(always)]
fn position_of<T: Keyed>(key: T::Key, values: &[T]) -> usize {
    for (number, line) in values.chunks(LANES).enumerate() {
        let mut holds = false;
        for value in line {
            holds |= value.key() == key;
        }
        if holds {
            return number * LANES + line.iter().take_while(|value| value.key() != key).count();
        }
    }
    values.len()
}

/// Merges packed partial results into one record for each result.
pub(super) fn merge(tree: &Tree, partials: &[u8], results: &mut [u8]) {
    let (dtype, count) = (tree.input.dtype, tree.scope.results(tree.input.shape));
    let record_bytes = results.len() / count;
    let mut chains = Vec::with_capacity(CHAINS);
    for (result, output) in results.chunks_mut(record_bytes).enumerate() {
        let leaves = partials.chunks(record_bytes).skip(result).step_by(count);
        chains.clear();
        chains.resize(leaves.len().min(CHAINS), Record::empty(dtype));
        for (bytes, chain) in leaves.zip((0..CHAINS).cycle()) {
            chains[chain] = chains[chain].merge(Record::read(tree.kind, dtype, bytes));
        }
        // Merging in an empty chain would change nothing.
        for (_, step) in halving(CHAINS, 1) {
            (step..chains.len())
                .for_each(|chain| chains[chain - step] = chains[chain - step].merge(chains[chain]));
            chains.truncate(step);
        }
        chains[0].write(output);
    }
}
