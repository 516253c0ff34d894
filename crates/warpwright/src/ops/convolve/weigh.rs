//! Weighted sums of rows on the CPU's vector units: the arithmetic of both passes.

use bytemuck::{cast_slice, cast_slice_mut};

use super::taps::{GROUP, PART};
use crate::Element;
use crate::image::Convert;
use crate::simd::{Real, Simd, SimdLevel, Vector, nearest_bytes, with_simd};

/// Rows that [`weigh_rows`] computes at once, so that each load serves several.
pub(super) const ROWS: usize = 4;
/// Rows may not be shorter than the widest block of vectors.
pub(super) const SHORTEST: usize = 128;

/// Gives the commonest lengths their own copy of `$short`, in which the loops over `$taps` are unrolled.
macro_rules! by_length {
    ($taps:ident, $short:expr, $any:expr) => {
        match $taps.len() {
            3 if size_of::<R>() == 4 => $short,
            5 if size_of::<R>() == 4 => $short,
            _ => $any,
        }
    };
}

/// Sets row `r` of `sums` to `Σ taps[k] · rows[r + k]`, for [`ROWS`] rows of `length` that are `pitch` apart.
#[inline(never)]
pub(super) fn weigh_rows<R: Real, T: Element>(
    level: SimdLevel,
    taps: &[R],
    rows: &[&[T]],
    sums: &mut [R],
    pitch: usize,
    length: usize,
) {
    with_simd!(level, simd => by_length!(
        taps,
        rows_in_blocks::<_, R, T, 2>(simd, taps, rows, sums, pitch, length),
        match has_32_registers(simd) {
            true => rows_in_blocks::<_, R, T, 4>(simd, taps, rows, sums, pitch, length),
            false => rows_in_blocks::<_, R, T, 2>(simd, taps, rows, sums, pitch, length),
        }
    ));
}

/// Sets `sums[i]` to `Σ taps[k] · line[i + k · step]`. `T` is `R`, or u8 to round f32 sums.
#[inline(never)]
pub(super) fn weigh_line<R: Real, T: Element>(
    level: SimdLevel,
    taps: &[R],
    line: &[R],
    step: usize,
    sums: &mut [T],
) {
    with_simd!(level, simd => by_length!(
        taps,
        line_in_blocks(simd, taps, line, step, sums),
        line_in_blocks(simd, taps, line, step, sums)
    ));
}

#[inline(always)]
fn rows_in_blocks<S: Simd, R: Real, T: Element, const N: usize>(
    simd: S,
    taps: &[R],
    rows: &[&[T]],
    sums: &mut [R],
    pitch: usize,
    length: usize,
) {
    let (rows, sums) = (&rows[..taps.len() + ROWS - 1], &mut sums[..(ROWS - 1) * pitch + length]);
    assert!(rows.iter().all(|row| row.len() >= length));
    for start in block_starts(length, N * lanes::<S, R>(simd)) {
        let mut blocks = [empty_sums::<S, R, N>(simd); ROWS];
        // The first and the last rows count for only some of the sums. Three loops keep that test out of the rest.
        for (index, row) in rows[..ROWS - 1].iter().enumerate() {
            // SAFETY: the block ends within `length`, which every row has.
            spread(simd, &mut blocks, taps, index, &unsafe { load::<S, R, T, N>(simd, row, start) });
        }
        for (taps, row) in taps.windows(ROWS).zip(&rows[ROWS - 1..]) {
            // SAFETY: as above.
            spread(simd, &mut blocks, taps, ROWS - 1, &unsafe { load::<S, R, T, N>(simd, row, start) });
        }
        for index in (0..ROWS - 1).map(|extra| taps.len() + extra).filter(|&index| index >= ROWS - 1) {
            // SAFETY: as above.
            spread(simd, &mut blocks, taps, index, &unsafe { load::<S, R, T, N>(simd, rows[index], start) });
        }
        for (r, block) in blocks.iter().enumerate() {
            // SAFETY: the block ends within `length`, which `sums` has from its last row on.
            unsafe { store(block, sums, r * pitch + start) };
        }
    }
}

/// Adds input row `index` to each of the sums that has a tap for it.
#[inline(always)]
fn spread<S: Simd, R: Real, const N: usize>(
    simd: S,
    blocks: &mut [[Vector<S, R>; N]; ROWS],
    taps: &[R],
    index: usize,
    values: &[Vector<S, R>; N],
) {
    for (r, block) in blocks.iter_mut().enumerate() {
        if let Some(&tap) = taps.get(index.wrapping_sub(r)) {
            accumulate(simd, block, tap, values);
        }
    }
}

#[inline(always)]
fn line_in_blocks<S: Simd, R: Real, T: Element>(
    simd: S,
    taps: &[R],
    line: &[R],
    step: usize,
    sums: &mut [T],
) {
    assert!(line.len() >= sums.len() + (taps.len() - 1) * step);
    for start in block_starts(sums.len(), 8 * lanes::<S, R>(simd)) {
        let mut block = empty_sums::<S, R, 8>(simd);
        for (k, &tap) in taps.iter().enumerate() {
            // SAFETY: the block ends within `sums`, and the line is longer than that by the last tap's offset.
            accumulate(simd, &mut block, tap, &unsafe { load::<S, R, R, 8>(simd, line, start + k * step) });
        }
        if T::DTYPE == R::DTYPE {
            // SAFETY: the block ends within `sums`.
            unsafe { store(&block, cast_slice_mut(sums), start) };
        } else {
            for (index, [a, b, c, d]) in block.as_chunks().0.iter().enumerate() {
                let bytes = nearest_bytes([a.bitcast(), b.bitcast(), c.bitcast(), d.bitcast()]);
                bytes.store_bytes(cast_slice_mut(&mut sums[start + index * S::BYTES..]));
            }
        }
    }
}

#[inline(always)]
pub(super) fn has_32_registers<S: Simd>(_: S) -> bool {
    cfg!(target_arch = "aarch64") || S::BYTES == 64
}

#[inline(always)]
fn lanes<S: Simd, R: Real>(_: S) -> usize {
    Vector::<S, R>::LEN
}

/// The last block overlaps the one before it, so there is no scalar tail.
#[inline(always)]
pub(super) fn block_starts(length: usize, block: usize) -> impl Iterator<Item = usize> {
    assert!(length >= block);
    (0..length.div_ceil(block)).map(move |index| (index * block).min(length - block))
}

#[inline(always)]
fn empty_sums<S: Simd, R: Real, const N: usize>(simd: S) -> [Vector<S, R>; N] {
    [Vector::<S, R>::splat(simd, R::from_f64(-0.0)); N]
}

/// # Safety
/// `row` must have `N` vectors from `start` on. Checking each load would take as long as its arithmetic.
#[inline(always)]
pub(super) unsafe fn load<S: Simd, R: Real, T: Element, const N: usize>(
    simd: S,
    row: &[T],
    start: usize,
) -> [Vector<S, R>; N] {
    let (mut block, lanes) = (empty_sums::<S, R, N>(simd), lanes::<S, R>(simd));
    // SAFETY: passed on to the caller.
    let values = unsafe { row.get_unchecked(start..start + N * lanes) };
    for (index, vector) in block.iter_mut().enumerate() {
        let values = &values[index * lanes..];
        *vector = match T::DTYPE == R::DTYPE {
            true => Vector::load(simd, cast_slice(values)),
            false => Vector::convert(
                simd,
                values,
                #[inline(always)]
                |value| R::from_f64(Convert::to_f64(value)),
            ),
        };
    }
    block
}

/// # Safety
/// As for [`load`].
#[inline(always)]
unsafe fn store<S: Simd, R: Real, const N: usize>(block: &[Vector<S, R>; N], row: &mut [R], start: usize) {
    // SAFETY: passed on to the caller.
    let values = unsafe { row.get_unchecked_mut(start..start + N * Vector::<S, R>::LEN) };
    for (index, vector) in block.iter().enumerate() {
        vector.store(&mut values[index * Vector::<S, R>::LEN..]);
    }
}

#[inline(always)]
pub(super) fn accumulate<S: Simd, R: Real, const N: usize>(
    simd: S,
    sums: &mut [Vector<S, R>; N],
    tap: R,
    values: &[Vector<S, R>; N],
) {
    let tap = Vector::splat(simd, tap);
    for index in 0..N {
        sums[index] = values[index].fma(tap, sums[index]);
    }
}

/// Puts a whole pass into `total`, whose rows have `length` values and are `pitch` apart.
/// `chain(first_tap, taps, sums)` computes one group. For more than one, `spare` must be twice as long as `total`.
pub(super) fn sum_in_groups<R: Real>(
    level: SimdLevel,
    taps: &[R],
    total: &mut [R],
    [pitch, length]: [usize; 2],
    spare: &mut [R],
    mut chain: impl FnMut(usize, &[R], &mut [R]),
) {
    if taps.len() <= GROUP {
        return chain(0, taps, total);
    }
    let add_rows = |sums: &mut [R], terms: &[R]| {
        sums.chunks_mut(pitch)
            .zip(terms.chunks(pitch))
            .for_each(|(sums, terms)| add(level, &mut sums[..length], terms))
    };
    let (group_sums, part_sums) = spare[..2 * total.len()].split_at_mut(total.len());
    for (part, part_taps) in taps.chunks(PART).enumerate() {
        let sums = if part == 0 { &mut *total } else { &mut *part_sums };
        for (group, group_taps) in part_taps.chunks(GROUP).enumerate() {
            chain(part * PART + group * GROUP, group_taps, if group == 0 { sums } else { group_sums });
            if group > 0 {
                add_rows(sums, group_sums);
            }
        }
        if part > 0 {
            add_rows(total, part_sums);
        }
    }
}

#[inline(never)]
fn add<R: Real>(level: SimdLevel, sums: &mut [R], terms: &[R]) {
    with_simd!(level, _simd => for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum += term;
    });
}

/// What a pass makes of inputs that all have one value.
pub(super) fn filtered_constant<R: Real>(level: SimdLevel, taps: &[R], constant: R) -> R {
    let (line, mut sums, mut spare) = ([constant; SHORTEST], [constant; SHORTEST], [constant; 2 * SHORTEST]);
    sum_in_groups(level, taps, &mut sums, [SHORTEST; 2], &mut spare, |_, taps, sums| {
        weigh_line(level, taps, &line, 0, sums)
    });
    sums[0]
}
