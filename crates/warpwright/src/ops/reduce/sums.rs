//! The CPU's sums of a leaf of floats.
//!
//! Each twig is read strictly in order, with its lanes' sums in memory. Going down a few lanes at a time would keep
//! those in registers, but even with two lines in turn, AMD's cores read main memory at 60% of the rate.

use super::floats::{Float, Wide, or_zero, widen};
use super::lines::Lines;
use super::tree::{LANES, SHORT, TWIGS, add_by_halving};
use crate::simd::{CACHE_LINE, Simd, SimdLevel, prefetch, with_simd};

/// Twigs that are read side by side. One core gets more from memory with several streams than with one.
const STREAMS: usize = 4;
/// The width of a line of three channels.
const RGB_LANES: usize = 120;
/// Both widths are multiples of this, and it of every vector.
const PIECE: usize = 8;
/// How far each stream is fetched ahead.
const AHEAD_BYTES: usize = 1 << 10;

/// The sums of each twig's lanes.
#[repr(align(64))]
pub(super) struct SumLanes([[f64; LANES]; TWIGS]);

impl Default for SumLanes {
    fn default() -> Self {
        Self([[0.0; LANES]; TWIGS])
    }
}

/// A whole leaf's sum for each of its `results`.
pub(super) fn sums<'a, T: Float, const SKIP_NAN: bool>(
    level: SimdLevel,
    leaf: Lines<T>,
    results: usize,
    SumLanes(twigs): &'a mut SumLanes,
) -> &'a [f64] {
    let lines = leaf.count / TWIGS;
    let is_whole = leaf.stride == leaf.width && leaf.values.len() == leaf.count * leaf.stride;
    with_simd!(level, simd => {
        let values = leaf.values;
        match (leaf.width, lines) {
            (LANES, SHORT) if is_whole => add_twigs::<_, T, SKIP_NAN, LANES, SHORT, 1>(simd, values, twigs),
            (LANES, _) if is_whole => add_twigs::<_, T, SKIP_NAN, LANES, 1, STREAMS>(simd, values, twigs),
            (RGB_LANES, _) if is_whole => add_twigs::<_, T, SKIP_NAN, RGB_LANES, 1, STREAMS>(simd, values, twigs),
            _ => add_any_twigs::<T, SKIP_NAN>(leaf, twigs),
        }
        let [first, second, others @ ..] = &mut *twigs;
        for (lane, sum) in first.iter_mut().enumerate() {
            *sum += second[lane];
            for [one, other] in others.as_chunks().0 {
                *sum += one[lane] + other[lane];
            }
        }
        add_by_halving(&mut twigs[0][..leaf.width], results);
    });
    &twigs[0][..results]
}

#[inline(always)]
fn add_any_twigs<T: Float, const SKIP_NAN: bool>(leaf: Lines<T>, twigs: &mut [[f64; LANES]; TWIGS]) {
    let lines = leaf.count / TWIGS;
    for (twig, sums) in twigs.iter_mut().enumerate() {
        sums.fill(0.0);
        for number in twig * lines..(twig + 1) * lines {
            for (sum, &value) in sums.iter_mut().zip(leaf.line(number)) {
                let value: f64 = value.into();
                *sum += if SKIP_NAN && value.is_nan() { 0.0 } else { value };
            }
        }
    }
}

/// The same for twigs that have all their lines and no gaps, `BAND` lines of `TOGETHER` twigs at a time.
#[inline(always)]
fn add_twigs<
    S: Simd,
    T: Float,
    const SKIP_NAN: bool,
    const WIDTH: usize,
    const BAND: usize,
    const TOGETHER: usize,
>(
    simd: S,
    values: &[T],
    twigs: &mut [[f64; LANES]; TWIGS],
) {
    let bands = values.as_chunks::<WIDTH>().0.as_chunks::<BAND>().0;
    let each = bands.len() / TWIGS;
    for first in (0..TWIGS).step_by(TOGETHER) {
        for twig in first..first + TOGETHER {
            add_band::<_, T, SKIP_NAN, WIDTH, true>(simd, &bands[twig * each], &mut twigs[twig]);
        }
        for band in 1..each {
            for twig in first..first + TOGETHER {
                add_band::<_, T, SKIP_NAN, WIDTH, false>(simd, &bands[twig * each + band], &mut twigs[twig]);
            }
        }
    }
}

/// Adds some lines to `sums`, or if they are the `FIRST`, replaces those.
#[inline(always)]
fn add_band<S: Simd, T: Float, const SKIP_NAN: bool, const WIDTH: usize, const FIRST: bool>(
    simd: S,
    band: &[[T; WIDTH]],
    sums: &mut [f64; LANES],
) {
    let vector = Wide::<S>::LEN;
    for piece in 0..WIDTH / PIECE {
        for line in band.iter().filter(|_| (piece * PIECE * size_of::<T>()).is_multiple_of(CACHE_LINE)) {
            prefetch(line[piece * PIECE..].as_ptr().wrapping_byte_add(AHEAD_BYTES));
        }
        for index in piece * PIECE / vector..(piece + 1) * PIECE / vector {
            let sums = &mut sums[index * vector..];
            let mut sum = if FIRST { Wide::splat(simd, 0.0) } else { Wide::load(simd, sums) };
            for line in band {
                let values = widen(simd, line, index);
                sum = sum + or_zero(values, values, SKIP_NAN);
            }
            sum.store(sums);
        }
    }
}
