//! The CPU's sum of a run of u8 or u16 that all count towards one result, and so need no lanes.

use super::integers::Whole;
use crate::simd::{CACHE_LINE, MOST_LANES, Simd, SimdLevel, with_simd};

/// Parts that are read side by side. One core gets more from memory with several streams than with one.
const STREAMS: usize = 4;
/// The u16 in so many bytes sum in 31 bits.
const MOST_BYTES: usize = 256 << 10;

/// Of values of `SIZE` bytes.
pub(super) fn sum<const SIZE: usize>(level: SimdLevel, bytes: &[u8]) -> u64 {
    bytes.chunks(MOST_BYTES).map(|run| with_simd!(level, simd => sum_run::<_, SIZE>(simd, run))).sum()
}

#[inline(always)]
fn sum_run<S: Simd, const SIZE: usize>(simd: S, bytes: &[u8]) -> u64 {
    let lines = bytes.as_chunks::<CACHE_LINE>().0;
    let each = lines.len() / STREAMS;
    let streams: [_; STREAMS] = std::array::from_fn(|stream| &lines[stream * each..][..each]);
    // For u16: the sum of the words modulo 2³², and that of their upper halves.
    let mut sums = [[Whole::splat(simd, 0); 2]; STREAMS];
    for line in 0..each {
        for (stream, [all, upper]) in streams.iter().zip(&mut sums) {
            for register in stream[line].chunks_exact(S::BYTES) {
                let words = Whole::load_bytes(simd, register);
                if SIZE == 1 {
                    *all = *all + words.sum_bytes();
                } else {
                    (*all, *upper) = (*all + words, *upper + (words >> 16 & 0xffff));
                }
            }
        }
    }

    let rest = bytes[STREAMS * each * CACHE_LINE..].as_chunks::<SIZE>().0;
    let value =
        |bytes: &[u8]| if SIZE == 1 { bytes[0].into() } else { u16::from_ne_bytes([bytes[0], bytes[1]]) };
    let mut total: u64 = rest.iter().map(|bytes| u64::from(value(bytes))).sum();
    for [all, upper] in sums {
        let mut lanes = [0; MOST_LANES];
        (all - (upper << 16) + upper).store(&mut lanes);
        total += lanes.iter().map(|&lane| lane as u64).sum::<u64>();
    }
    total
}
