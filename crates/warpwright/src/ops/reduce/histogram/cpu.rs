//! Counting on the CPU.

use std::ops::Range;

use bytemuck::cast_slice;

use super::Bins;
use super::stage::Counting;
use crate::DType;
use crate::image::Source;
use crate::simd::{SimdLevel, load_row, with_simd};

/// Values whose bins are found together, in vectors.
const CHUNK: usize = 1024;
/// Bytes take turns among at least this many tables, so that a run of equal ones does not wait on one count.
const FEWEST_TABLES: usize = 4;
const BYTE_VALUES: usize = 256;
const SHORT_VALUES: usize = 1 << 16;

/// Sets `counts` to those of some rows of one image.
pub(super) fn count(
    counting: &Counting,
    level: SimdLevel,
    source: &Source,
    image: usize,
    rows: Range<usize>,
    counts: &mut [u64],
) {
    let (Counting { bins, scope, input, .. }, rows) = (counting, rows.start as isize..rows.end as isize);
    let side_by_side = scope.side_by_side(input.shape);
    counts.fill(0);
    for plane in 0..input.shape.planes() {
        let counts = &mut counts[if scope.per_channel { plane * bins.count } else { 0 }..]
            [..side_by_side * bins.count];
        let joined = source.joined_rows(image, plane, rows.clone());
        let separate =
            rows.clone().filter(|_| joined.is_none()).map(|row| source.row_bytes(image, plane, row));
        let runs = &mut joined.into_iter().chain(separate);
        match input.dtype {
            DType::U8 => count_bytes(bins, runs, counts),
            dtype => match table(counting, level) {
                Some(table) => runs.for_each(|run| {
                    tally_bins(
                        bins,
                        cast_slice(run).iter().map(|&bits: &u16| table[usize::from(bits)].into()),
                        counts,
                    )
                }),
                None => count_values(bins, level, dtype, runs, counts),
            },
        }
    }
}

type Runs<'a, 'b> = &'a mut dyn Iterator<Item = &'b [u8]>;

/// Counts each value first, and finds its bin once.
fn count_bytes(bins: &Bins, runs: Runs, counts: &mut [u64]) {
    let results = counts.len() / bins.count;
    let mut tables = vec![[0u32; BYTE_VALUES]; FEWEST_TABLES.next_multiple_of(results)];
    for run in runs {
        match tables.len() {
            4 => tally::<4>(run, &mut tables),
            6 => tally::<6>(run, &mut tables),
            _ => tally_rest(run, &mut tables),
        }
    }
    for value in 0..BYTE_VALUES {
        let bin = bins.of(value as f64) as usize;
        for (number, table) in tables.iter().enumerate().filter(|_| bin < bins.count) {
            counts[number % results * bins.count + bin] += u64::from(table[value]);
        }
    }
}

fn tally<const TABLES: usize>(run: &[u8], tables: &mut [[u32; BYTE_VALUES]]) {
    let ((groups, rest), tables) = (run.as_chunks::<TABLES>(), &mut tables[..TABLES]);
    for group in groups {
        tables.iter_mut().zip(group).for_each(|(table, &value)| table[usize::from(value)] += 1);
    }
    tally_rest(rest, tables);
}

fn tally_rest(run: &[u8], tables: &mut [[u32; BYTE_VALUES]]) {
    for group in run.chunks(tables.len()) {
        tables.iter_mut().zip(group).for_each(|(table, &value)| table[usize::from(value)] += 1);
    }
}

/// The bin of each 16-bit pattern, if the input has enough of them to pay for that.
fn table(counting: &Counting, level: SimdLevel) -> Option<&[u16; SHORT_VALUES]> {
    let Counting { bins, input, .. } = counting;
    if input.dtype.size() != 2 || input.shape.values() < 2 * SHORT_VALUES || bins.count >= SHORT_VALUES {
        return None;
    }
    let table = counting.table.get_or_init(|| {
        let (patterns, mut values) = (Vec::from_iter(0..=u16::MAX), [0.0; CHUNK]);
        let mut table = Vec::with_capacity(SHORT_VALUES);
        for chunk in patterns.chunks(CHUNK) {
            table.extend(
                bins_of(bins, level, input.dtype, cast_slice(chunk), &mut values).map(|bin| bin as u16),
            );
        }
        table
    });
    table.first_chunk()
}

fn count_values(bins: &Bins, level: SimdLevel, dtype: DType, runs: Runs, counts: &mut [u64]) {
    let results = counts.len() / bins.count;
    let mut values = vec![0.0; CHUNK.next_multiple_of(results)];
    let chunk_bytes = values.len() * dtype.size();
    for chunk in runs.flat_map(|run| run.chunks(chunk_bytes)) {
        tally_bins(bins, bins_of(bins, level, dtype, chunk, &mut values), counts);
    }
}

/// Uses `values` as its scratch.
fn bins_of<'a>(
    bins: &Bins,
    level: SimdLevel,
    dtype: DType,
    chunk: &[u8],
    values: &'a mut [f64],
) -> impl Iterator<Item = usize> + use<'a> {
    // Adding this leaves a whole number in the low bits. Unlike `as`, it vectorises.
    const SHIFT: f64 = (1u64 << 52) as f64;
    let (bins, values) = (*bins, &mut values[..chunk.len() / dtype.size()]);
    load_row(level, dtype, chunk, values);
    with_simd!(level, _simd => values.iter_mut().for_each(|value| *value = bins.of(*value) + SHIFT));
    values.iter().map(|value| value.to_bits() as u32 as usize)
}

/// The bins are those of whole pixels, whose channels may each have their own counts.
fn tally_bins(bins: &Bins, found: impl Iterator<Item = usize>, counts: &mut [u64]) {
    if counts.len() == bins.count {
        return found.for_each(|bin| counts.get_mut(bin).into_iter().for_each(|count| *count += 1));
    }
    let mut first = 0;
    for bin in found {
        if bin < bins.count {
            counts[first + bin] += 1;
        }
        first = if first + bins.count == counts.len() { 0 } else { first + bins.count };
    }
}
