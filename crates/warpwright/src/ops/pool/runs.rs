//! The CPU's loops over runs of values. They take bytes, so that the code around them is compiled once.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::PoolOp;
use super::combining::with_combining;
use crate::DType;
use crate::ops::extreme::{Ordered, with_ordered};
use crate::simd::{BLOCK, CACHE_LINE, SimdLevel, Vector, prefetch_early, with_simd};

const PIECE_BYTES: usize = 512;
const AHEAD_BYTES: usize = 4096;

/// Sets each value of `into` to that of `first` (or to its own) combined with that of `second`.
pub(super) fn combine(
    level: SimdLevel,
    op: PoolOp,
    dtype: DType,
    into: &mut [u8],
    first: Option<&[u8]>,
    second: &[u8],
) {
    with_combining!(op, dtype, T, op => combine_values::<T>(level, into, first, second, op));
}

fn combine_values<T: Pod>(
    level: SimdLevel,
    into: &mut [u8],
    first: Option<&[u8]>,
    second: &[u8],
    op: impl Fn(T, T) -> T,
) {
    let (into, first, second) =
        (cast_slice_mut::<u8, T>(into), first.map(cast_slice::<u8, T>), cast_slice::<u8, T>(second));
    with_simd!(level, _simd => {
        let (length, mut done) = (into.len(), 0);
        while done < length {
            let block = done..length.min(done + PIECE_BYTES / size_of::<T>());
            let (into, second) = (&mut into[block.clone()], fetching_ahead(&second[block.clone()]));
            match first.map(|first| fetching_ahead(&first[block.clone()])) {
                Some(first) => for ((into, &a), &b) in into.iter_mut().zip(first).zip(second) {
                    *into = op(a, b);
                },
                None => for (into, &b) in into.iter_mut().zip(second) {
                    *into = op(*into, b);
                },
            }
            done = block.end;
        }
    });
}

#[inline(always)]
fn fetching_ahead<T>(block: &[T]) -> &[T] {
    for offset in (AHEAD_BYTES..AHEAD_BYTES + PIECE_BYTES).step_by(CACHE_LINE) {
        prefetch_early(block.as_ptr().cast::<u8>().wrapping_add(offset));
    }
    block
}

/// Fills `values` with what changes no other value when combined with it.
pub(super) fn fill_neutral(op: PoolOp, dtype: DType, values: &mut [u8]) {
    match (op, dtype) {
        (PoolOp::Mean, DType::F32) => cast_slice_mut(values).fill(-0f32),
        (PoolOp::Mean, _) => cast_slice_mut(values).fill(-0f64),
        (PoolOp::Max, _) => with_ordered!(dtype, T => cast_slice_mut(values).fill(T::LEAST)),
        (PoolOp::Min, _) => with_ordered!(dtype, T => cast_slice_mut(values).fill(T::GREATEST)),
    }
}

/// Packs every `stride`th pixel of `from` into `into`.
pub(super) fn gather(level: SimdLevel, from: &[u8], pixel_bytes: usize, stride: usize, into: &mut [u8]) {
    let step = stride * pixel_bytes;
    match (pixel_bytes, stride) {
        (_, 1) => into.copy_from_slice(&from[..into.len()]),
        (1, 2) => every_second::<u8>(level, from, into),
        (4, 2) if from.as_ptr().cast::<u32>().is_aligned() && into.as_ptr().cast::<u32>().is_aligned() => {
            every_second::<u32>(level, from, into)
        }
        _ if step + pixel_bytes <= BLOCK => shuffle_pixels(level, from, step, pixel_bytes, into),
        (1, _) => copy_pixels::<1>(from, step, into),
        (2, _) => copy_pixels::<2>(from, step, into),
        (3, _) => copy_pixels::<3>(from, step, into),
        (4, _) => copy_pixels::<4>(from, step, into),
        (6, _) => copy_pixels::<6>(from, step, into),
        (8, _) => copy_pixels::<8>(from, step, into),
        (12, _) => copy_pixels::<12>(from, step, into),
        (16, _) => copy_pixels::<16>(from, step, into),
        (32, _) => copy_pixels::<32>(from, step, into),
        _ => copy_exactly(from, step, pixel_bytes, into),
    }
}

fn every_second<T: Pod>(level: SimdLevel, from: &[u8], into: &mut [u8]) {
    let (from, into) = (cast_slice::<u8, T>(from), cast_slice_mut::<u8, T>(into));
    let Some((last, rest)) = into.split_last_mut() else { return };
    *last = from[2 * rest.len()];
    with_simd!(level, _simd => for (into, pair) in rest.iter_mut().zip(from.as_chunks::<2>().0) {
        *into = pair[0];
    });
}

/// Picks several pixels out of each 16 bytes. The next ones overwrite any surplus.
fn shuffle_pixels(level: SimdLevel, from: &[u8], step: usize, pixel_bytes: usize, into: &mut [u8]) {
    let pixels = (BLOCK - pixel_bytes) / step + 1;
    let mut picks = [0; BLOCK];
    for pixel in 0..pixels {
        (0..pixel_bytes).for_each(|byte| picks[pixel * pixel_bytes + byte] = (pixel * step + byte) as u8);
    }
    let (read, written) = with_simd!(level, simd => {
        let (mut read, mut written) = (0, 0);
        while let Some(to) = into[written..].first_chunk_mut() && let Some(bytes) = from[read..].first_chunk() {
            let picked = Vector::join_blocks(simd, |_| *bytes).shuffle(&picks);
            picked.split_blocks(|index, block| if index == 0 { *to = block });
            (read, written) = (read + pixels * step, written + pixels * pixel_bytes);
        }
        (read, written)
    });
    for (to, from) in into[written..].chunks_exact_mut(pixel_bytes).zip(from[read..].chunks(step)) {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = from);
    }
}

/// A copy of a known size is an instruction or two, not a call.
fn copy_pixels<const N: usize>(from: &[u8], step: usize, into: &mut [u8]) {
    let Some((last, rest)) = into.as_chunks_mut::<N>().0.split_last_mut() else { return };
    last.copy_from_slice(&from[rest.len() * step..][..N]);
    for (into, from) in rest.iter_mut().zip(from.chunks_exact(step)) {
        into.copy_from_slice(&from[..N]);
    }
}

fn copy_exactly(from: &[u8], step: usize, pixel_bytes: usize, into: &mut [u8]) {
    for (into, from) in into.chunks_exact_mut(pixel_bytes).zip(from.chunks(step)) {
        into.copy_from_slice(&from[..pixel_bytes]);
    }
}

/// Where `values` take the place of `best`, sets `steps` to `step`.
pub(super) type Track = fn(SimdLevel, best: &mut [u8], steps: &mut [i64], values: &[u8], step: i64);

pub(super) fn tracker(op: PoolOp, dtype: DType) -> Track {
    with_ordered!(dtype, T => if op == PoolOp::Max { track::<T, true> } else { track::<T, false> })
}

fn track<T: Ordered, const MAX: bool>(
    level: SimdLevel,
    best: &mut [u8],
    steps: &mut [i64],
    values: &[u8],
    step: i64,
) {
    let (best, values) = (cast_slice_mut::<u8, T>(best), cast_slice::<u8, T>(values));
    with_simd!(level, _simd => for ((best, earlier), &value) in best.iter_mut().zip(steps).zip(values) {
        let replaces = value.replaces::<MAX>(*best);
        *best = if replaces { value } else { *best };
        *earlier = if replaces { step } else { *earlier };
    });
}
