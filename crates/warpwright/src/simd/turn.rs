//! Between rows and vectors whose lanes are those rows. There are as many rows as a vector has lanes.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{BLOCK, Lane, MOST_LANES, Simd, Vector, prefetch_early};

/// Words of 32 bits in a block.
pub(crate) const WORDS: usize = BLOCK / size_of::<i32>();

/// Transposes the four words of each block of four vectors.
#[inline(always)]
fn transposed<S: Simd>([a, b, c, d]: [Vector<S, i32>; WORDS]) -> [Vector<S, i32>; WORDS] {
    let ([ac_low, ac_high], [bd_low, bd_high]) = (a.zip(c), b.zip(d));
    let ([first, second], [third, fourth]) = (ac_low.zip(bd_low), ac_high.zip(bd_high));
    [first, second, third, fourth]
}

/// The four words of one block of each row.
#[inline(always)]
fn columns_of<S: Simd>(simd: S, block: impl Fn(usize) -> [u8; BLOCK]) -> [Vector<S, i32>; WORDS] {
    let mut vectors = [Vector::splat(simd, 0); WORDS];
    for (row, vector) in vectors.iter_mut().enumerate() {
        *vector = Vector::join_blocks(
            simd,
            #[inline(always)]
            |index| block(WORDS * index + row),
        );
    }
    transposed(vectors)
}

/// The inverse: writes one block to each row, the first at the start of `rows`.
#[inline(always)]
fn store_columns<S: Simd>(columns: [Vector<S, i32>; WORDS], rows: &mut [[u8; BLOCK]], pitch: usize) {
    for (row, vector) in transposed(columns).into_iter().enumerate() {
        vector.split_blocks(
            #[inline(always)]
            |index, block| rows[(WORDS * index + row) * pitch] = block,
        );
    }
}

/// Fills `turned` from rows that lie `pitch` apart. Both have whole blocks.
#[inline(always)]
pub(crate) fn values_to_lanes<S: Simd, W: Lane>(simd: S, rows: &[W], pitch: usize, turned: &mut [W]) {
    let lanes = Vector::<S, W>::LEN;
    if size_of::<W>() != size_of::<i32>() {
        for (column, vector) in turned.chunks_exact_mut(lanes).enumerate() {
            vector.iter_mut().enumerate().for_each(|(row, lane)| *lane = rows[row * pitch + column]);
        }
        return;
    }
    let blocks: &[[u8; BLOCK]] = cast_slice(rows);
    for (index, turned) in cast_slice_mut::<W, i32>(turned).chunks_exact_mut(WORDS * lanes).enumerate() {
        let columns = columns_of(
            simd,
            #[inline(always)]
            |row| blocks[row * (pitch / WORDS) + index],
        );
        for (column, vector) in columns.into_iter().enumerate() {
            vector.store(&mut turned[column * lanes..]);
        }
    }
}

/// The inverse of [`values_to_lanes`].
#[inline(always)]
pub(crate) fn lanes_to_values<S: Simd, W: Lane>(simd: S, turned: &[W], rows: &mut [W], pitch: usize) {
    let lanes = Vector::<S, W>::LEN;
    if size_of::<W>() != size_of::<i32>() {
        for (column, vector) in turned.chunks_exact(lanes).enumerate() {
            vector.iter().enumerate().for_each(|(row, &lane)| rows[row * pitch + column] = lane);
        }
        return;
    }
    let blocks: &mut [[u8; BLOCK]] = cast_slice_mut(rows);
    for (index, turned) in cast_slice::<W, i32>(turned).chunks_exact(WORDS * lanes).enumerate() {
        let mut columns = [Vector::splat(simd, 0); WORDS];
        for (column, vector) in columns.iter_mut().enumerate() {
            *vector = Vector::load(simd, &turned[column * lanes..]);
        }
        store_columns(columns, &mut blocks[index..], pitch / WORDS);
    }
}

/// Gives each byte of the rows, which have one length, a lane of its own. `turned` has room for whole blocks.
#[inline(always)]
pub(crate) fn bytes_to_lanes<S: Simd>(simd: S, rows: &[&[u8]; MOST_LANES], turned: &mut [i32]) {
    #[inline(always)]
    fn spread<S: Simd>(words: [Vector<S, i32>; WORDS], turned: &mut [i32]) {
        for byte in 0..BLOCK {
            let lanes = (words[byte / 4] >> (byte as u32 % 4 * 8)) & 0xff;
            lanes.store(&mut turned[byte * Vector::<S, i32>::LEN..]);
        }
    }
    let lanes = Vector::<S, i32>::LEN;
    let (whole, step) = (rows[0].len() / BLOCK, BLOCK * lanes);
    let mut blocks: [&[[u8; BLOCK]]; MOST_LANES] = [&[]; MOST_LANES];
    for (blocks, row) in blocks.iter_mut().zip(rows) {
        *blocks = &row.as_chunks().0[..whole];
    }
    for (index, turned) in (0..whole).zip(turned.chunks_exact_mut(step)) {
        // The next run follows this one. Each turn asks for a cache line of a quarter of its rows.
        for row in &rows[index % 4 * (lanes / 4)..][..lanes / 4] {
            prefetch_early(row.as_ptr().wrapping_add(row.len() + index * BLOCK));
        }
        let words = columns_of(
            simd,
            #[inline(always)]
            |row| blocks[row][index],
        );
        spread(words, turned);
    }
    if whole * BLOCK < rows[0].len() {
        let mut last = [[0; BLOCK]; MOST_LANES];
        for (last, row) in last.iter_mut().zip(rows) {
            last[..row.len() % BLOCK].copy_from_slice(&row[whole * BLOCK..]);
        }
        spread(columns_of(simd, |row| last[row]), &mut turned[whole * step..]);
    }
}

/// The inverse for lanes from 0 to 255, into rows that lie `pitch` apart. Both have whole blocks.
#[inline(always)]
pub(crate) fn lanes_to_bytes<S: Simd>(simd: S, turned: &[i32], rows: &mut [u8], pitch: usize) {
    let (lanes, blocks) = (Vector::<S, i32>::LEN, rows.as_chunks_mut().0);
    for (index, turned) in turned.chunks_exact(BLOCK * lanes).enumerate() {
        let mut words = [Vector::splat(simd, 0); WORDS];
        for byte in 0..BLOCK {
            words[byte / 4] =
                words[byte / 4] | (Vector::load(simd, &turned[byte * lanes..]) << (byte as u32 % 4 * 8));
        }
        store_columns(words, &mut blocks[index..], pitch / BLOCK);
    }
}
