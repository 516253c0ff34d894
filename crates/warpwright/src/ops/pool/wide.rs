//! Whole windows on the CPU, for pixels of so many channels that they fill vectors.

use bytemuck::{Pod, cast_slice};

use super::PoolOp;
use super::combining::with_combining;
use crate::DType;
use crate::ops::extreme::{Ordered, with_ordered};
use crate::simd::{CACHE_LINE, Simd, SimdLevel, prefetch, with_simd};

/// A pixel this large fills vectors by itself.
pub(super) const WIDE_BYTES: usize = 64;
const AHEAD_BYTES: usize = 2048;

/// Some neighbouring windows, whose pixels have at least [`WIDE_BYTES`].
pub(super) struct WideWindows<'a> {
    pub rows: &'a [&'a [u8]],
    /// For each window, where its first pixel starts in a row, and how many it has.
    pub columns: &'a [(usize, usize)],
    /// From one of a window's pixels to the next.
    pub step: usize,
    pub pixel_bytes: usize,
}

impl WideWindows<'_> {
    /// Combines each window down its columns and then across, in registers.
    pub fn combine(&self, level: SimdLevel, op: PoolOp, dtype: DType, into: &mut [u8]) {
        with_combining!(op, dtype, T, op => with_simd!(level, simd => match four_vectors(simd, self.pixel_bytes) {
            Some(256) => self.combine_blocks::<T, { 256 / size_of::<T>() }>(into, op),
            Some(128) => self.combine_blocks::<T, { 128 / size_of::<T>() }>(into, op),
            _ => self.combine_blocks::<T, { WIDE_BYTES / size_of::<T>() }>(into, op),
        }));
    }

    #[inline(always)]
    fn combine_blocks<T: Pod, const N: usize>(&self, into: &mut [u8], op: impl Fn(T, T) -> T) {
        let ((top, lower), bytes) =
            (self.rows.split_first().expect("every window holds a pixel"), size_of::<[T; N]>());
        for (pixel, &(first, count)) in into.chunks_exact_mut(self.pixel_bytes).zip(self.columns) {
            // The last block overlaps the one before it.
            for block in 0..pixel.len().div_ceil(bytes) {
                let start = (block * bytes).min(pixel.len() - bytes);
                let mut all = down::<T, N>(top, lower, first + start, &op);
                for column in 1..count {
                    all = both(all, down(top, lower, first + start + column * self.step, &op), &op);
                }
                prefetch_after::<T, N>(&pixel[start..]);
                pixel[start..start + bytes].copy_from_slice(cast_slice(&all));
            }
        }
    }
}

/// The bytes in four vectors, if a pixel has that many. So many at a time make up for the loops around them.
#[inline(always)]
fn four_vectors<S: Simd>(_: S, pixel_bytes: usize) -> Option<usize> {
    (pixel_bytes >= 4 * S::BYTES).then_some(4 * S::BYTES)
}

#[inline(always)]
fn down<T: Pod, const N: usize>(top: &[u8], lower: &[&[u8]], at: usize, op: &impl Fn(T, T) -> T) -> [T; N] {
    let mut column = block_at(top, at);
    for row in lower {
        column = both(column, block_at(row, at), op);
    }
    column
}

#[inline(always)]
fn block_at<T: Pod, const N: usize>(row: &[u8], at: usize) -> [T; N] {
    let block = &row[at..at + size_of::<[T; N]>()];
    prefetch_after::<T, N>(block);
    bytemuck::pod_read_unaligned(block)
}

#[inline(always)]
fn prefetch_after<T, const N: usize>(block: &[u8]) {
    for offset in (0..size_of::<[T; N]>()).step_by(CACHE_LINE) {
        prefetch(block.as_ptr().wrapping_add(AHEAD_BYTES + offset));
    }
}

#[inline(always)]
fn both<T: Copy, const N: usize>(mut a: [T; N], b: [T; N], op: &impl Fn(T, T) -> T) -> [T; N] {
    for index in 0..N {
        a[index] = op(a[index], b[index]);
    }
    a
}
