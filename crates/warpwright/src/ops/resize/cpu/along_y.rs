//! Weighted sums of rows.

use super::weights::Sum;
use crate::simd::{MOST_LANES, Simd, SimdLevel, Vector, prefetch_early, with_simd};

/// Sums that stay in registers together.
const VECTORS: usize = 4;
/// A multiple of this many values leaves none to be summed alone.
pub(super) const STEP: usize = VECTORS * MOST_LANES;
/// Rows that are read side by side. Many more would evict each other from the cache.
const STREAMS: usize = 8;
/// How far ahead in a row its bytes are asked for.
const AHEAD: usize = 1024;

/// Adds each row's values from `first` on, times its weight, to `sums`. If it `starts` them, they are first emptied.
pub(super) fn add_rows<T: Copy, W: Sum + From<T>>(
    level: SimdLevel,
    sums: &mut [W],
    starts: bool,
    (rows, first): (&[&[T]], usize),
    weights: &[W],
) {
    for (index, (rows, weights)) in rows.chunks(STREAMS).zip(weights.chunks(STREAMS)).enumerate() {
        let starts = starts && index == 0;
        with_simd!(level, simd => add_few_rows(simd, sums, starts, (rows, first), weights));
    }
}

#[inline(always)]
fn add_few_rows<S: Simd, T: Copy, W: Sum + From<T>>(
    simd: S,
    sums: &mut [W],
    starts: bool,
    (rows, first): (&[&[T]], usize),
    weights: &[W],
) {
    let lanes = Vector::<S, W>::LEN;
    let (mut blocks, mut at) = (sums.chunks_exact_mut(VECTORS * lanes), first);
    for block in &mut blocks {
        let mut held = [Vector::splat(simd, W::EMPTY); VECTORS];
        if !starts {
            for (index, held) in held.iter_mut().enumerate() {
                *held = Vector::load(simd, &block[index * lanes..]);
            }
        }
        for (row, &weight) in rows.iter().zip(weights) {
            let values = &row[at..at + VECTORS * lanes];
            prefetch_early(values.as_ptr().wrapping_byte_add(AHEAD));
            for (index, held) in held.iter_mut().enumerate() {
                *held =
                    W::add_products(*held, Vector::convert(simd, &values[index * lanes..], W::from), weight);
            }
        }
        for (index, held) in held.into_iter().enumerate() {
            held.store(&mut block[index * lanes..]);
        }
        at += VECTORS * lanes;
    }
    for (sum, at) in blocks.into_remainder().iter_mut().zip(at..) {
        let mut held = if starts { W::EMPTY } else { *sum };
        for (row, &weight) in rows.iter().zip(weights) {
            held = held.add_product(row[at].into(), weight);
        }
        *sum = held;
    }
}
