//! Leaves, and their merging, on the CPU.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::lanes::{self, Float, Integer, Keyed, Keys, Lines, PowerLanes};
use super::record::{Extreme, Moments, Powers, Sums};
use super::tree::{CHAINS, LANES, TWIGS, Tree, halving};
use super::{Kind, Record};
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::{SimdLevel, load_row};

/// Computes a region of the partial results.
pub(super) fn leaves(tree: &Tree, level: SimdLevel, source: &Source, target: &mut Target) {
    let (Region { images, rows, columns }, record_bytes) =
        (target.region().clone(), target.format().pixel_bytes());
    let (mut buffer, mut records) = (Vec::new(), Vec::new());
    for (image, row) in images.flat_map(|image| rows.clone().map(move |row| (image, row))) {
        for job in tree.jobs(&columns).map(|number| tree.job(row, number)) {
            let values = tree.values(job.leaf..job.leaf + 1);
            let first_index = tree.first_index(image, job.plane) + values.start;
            let bytes = side_by_side(tree, level, source, (image, job.plane), values, &mut buffer);
            records.clear();
            records.resize(job.columns.len(), Record::empty(tree.input.dtype));
            Leaf { tree, level, bytes, lanes: job.lanes, first_index }.reduce(&mut records);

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
    fn reduce(&self, records: &mut [Record]) {
        match (self.tree.input.dtype, self.tree.scope.skip_nan) {
            (DType::U8, _) => self.integers::<u8>(records),
            (DType::U16, _) => self.integers::<u16>(records),
            (DType::I16, _) => self.integers::<i16>(records),
            (DType::I32, _) => self.integers::<i32>(records),
            (DType::F16 | DType::F32, false) => self.floats::<f32, false>(records),
            (DType::F16 | DType::F32, true) => self.floats::<f32, true>(records),
            (DType::F64, false) => self.floats::<f64, false>(records),
            (DType::F64, true) => self.floats::<f64, true>(records),
        }
    }

    /// The lines from the start of one twig to the start of another.
    fn lines<T: Keyed>(&self, twigs: Range<usize>) -> Lines<'_, T> {
        let values: &[T] = cast_slice(self.bytes);
        let edge =
            |twig: usize, lane: usize| (twig * self.tree.lines * self.tree.lanes + lane).min(values.len());
        let values = &values[edge(twigs.start, self.lanes.start)..edge(twigs.end, 0)];
        Lines { values, stride: self.tree.lanes, width: self.lanes.len() }
    }

    fn floats<T: Float, const SKIP_NAN: bool>(&self, records: &mut [Record]) {
        let rounds = halving(self.lanes.len(), records.len());
        if self.tree.kind == Kind::Sum {
            let twig = |twig| lanes::float_sums::<T, SKIP_NAN>(self.level, self.lines(twig..twig + 1));
            let mut sums =
                merge_twigs(twig, |sums, more| (0..LANES).for_each(|lane| sums[lane] += more[lane]));
            rounds.for_each(|(count, step)| (0..count).for_each(|lane| sums[lane] += sums[lane + step]));
            for (record, sum) in records.iter_mut().zip(sums) {
                record.sums = Sums::Float(Moments { sum, ..Moments::default() });
            }
            return;
        }

        let mut leaders = Leaders::<T>::default();
        let twig = |twig| {
            let (moments, keys) = lanes::float_moments::<T, SKIP_NAN>(self.level, self.lines(twig..twig + 1));
            leaders.take_in(twig, &keys);
            moments
        };
        let mut moments = merge_twigs(twig, |moments, more| moments.merge(self.level, more, LANES, 0));
        rounds.for_each(|(count, step)| moments.halve(self.level, count, step));
        for (result, record) in records.iter_mut().enumerate() {
            let moments = moments.get(result).centred();
            let nan = (!SKIP_NAN && moments.sum.is_nan())
                .then(|| self.first(result, 0..TWIGS, |_| true, T::is_nan))
                .flatten();
            record.sums = Sums::Float(moments);
            record.extremes = match nan {
                Some(index) => [Extreme { key: Extreme::NAN_KEY, index }; 2],
                None if moments.count == 0.0 => [Extreme::NONE; 2],
                None => self.extremes(&leaders, result),
            };
        }
    }

    fn integers<T: Integer>(&self, records: &mut [Record]) {
        let (mut powers, mut leaders) = (PowerLanes::<T>::default(), Leaders::<T>::default());
        let (whole, statistics) = (self.lines::<T>(0..TWIGS), self.tree.kind == Kind::Statistics);
        for twig in 0..TWIGS {
            let lines = self.lines(twig..twig + 1);
            match statistics {
                true => leaders.take_in(twig, &lanes::integer_powers(self.level, lines, &mut powers)),
                false => lanes::integer_sums::<T>(self.level, lines, &mut powers.sums),
            }
        }
        for (result, record) in records.iter_mut().enumerate() {
            let count = whole.values.len().saturating_sub(result).div_ceil(self.tree.side_by_side) as i64;
            let sum = self.lanes_of(result).map(|lane| powers.sums[lane].into()).sum();
            let squares = self.lanes_of(result).map(|lane| powers.squares[lane].into()).sum();
            record.sums = Sums::Integer(Powers { sum, squares, count });
            if statistics {
                record.extremes = self.extremes(&leaders, result);
            }
        }
    }

    fn lanes_of(&self, result: usize) -> impl Iterator<Item = usize> + use<> {
        (result..self.lanes.len()).step_by(self.tree.side_by_side)
    }

    /// Searches only the lanes that hold an extreme, in the first twig that does.
    fn extremes<T: Keyed>(&self, leaders: &Leaders<T>, result: usize) -> [Extreme; 2] {
        [(&leaders.keys.low, 0, 0), (&leaders.keys.high, 1, !0)].map(
            |(keys, side, inversion): (_, usize, i64)| {
                let rank = |lane: usize| (keys[lane].into() ^ inversion, leaders.twigs[side][lane]);
                let best @ (key, twig) = self.lanes_of(result).map(rank).min().expect("a result has lanes");
                let twigs = usize::from(twig)..usize::from(twig) + 1;
                let found = self.first(
                    result,
                    twigs,
                    |lane| rank(lane) == best,
                    |value: T| value.key().into() ^ inversion == key,
                );
                found.map_or(Extreme::NONE, |index| Extreme { key, index })
            },
        )
    }

    /// The index of a result's first `wanted` value in some twigs and lanes.
    fn first<T: Keyed>(
        &self,
        result: usize,
        twigs: Range<usize>,
        searched: impl Fn(usize) -> bool,
        wanted: impl Fn(T) -> bool,
    ) -> Option<i64> {
        let (lines, mut first) = (self.lines::<T>(twigs.clone()), None);
        for lane in self.lanes_of(result).filter(|&lane| searched(lane)) {
            let before = first.map_or(usize::MAX, |(line, _)| line);
            first = lines.lane(lane).take(before).position(&wanted).map(|line| (line, lane)).or(first);
        }
        let (line, lane) = first?;
        Some(
            (self.first_index
                + (twigs.start * self.tree.lines + line) * self.tree.lanes
                + self.lanes.start
                + lane) as i64,
        )
    }
}

/// Makes the twigs in order, and merges them in pairs and then in order.
fn merge_twigs<L>(mut twig: impl FnMut(usize) -> L, merge: impl Fn(&mut L, &L)) -> L {
    let mut pair = |first| {
        let mut lanes = twig(first);
        merge(&mut lanes, &twig(first + 1));
        lanes
    };
    let mut lanes = pair(0);
    (2..TWIGS).step_by(2).for_each(|first| merge(&mut lanes, &pair(first)));
    lanes
}

/// Each lane's extreme keys, and the first twigs that have them.
struct Leaders<T: Keyed> {
    keys: Keys<T>,
    twigs: [[u8; LANES]; 2],
}

impl<T: Keyed> Default for Leaders<T> {
    fn default() -> Self {
        Self { keys: Keys::default(), twigs: [[0; LANES]; 2] }
    }
}

impl<T: Keyed> Leaders<T> {
    fn take_in(&mut self, twig: usize, keys: &Keys<T>) {
        let (own, [low_twigs, high_twigs]) = (&mut self.keys, &mut self.twigs);
        for lane in 0..LANES {
            low_twigs[lane] = low_twigs[lane].max(twig as u8 * u8::from(keys.low[lane] < own.low[lane]));
            high_twigs[lane] = high_twigs[lane].max(twig as u8 * u8::from(keys.high[lane] > own.high[lane]));
            (own.low[lane], own.high[lane]) =
                (own.low[lane].min(keys.low[lane]), own.high[lane].max(keys.high[lane]));
        }
    }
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
