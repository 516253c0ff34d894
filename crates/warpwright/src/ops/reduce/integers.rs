//! The CPU's loops down the lanes of a twig of integers. All arithmetic is in 32-bit lanes, and exact.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::leaders::Leaders;
use super::lines::{Keyed, Lines};
use super::tree::LANES;
use crate::simd::{SimdLevel, with_simd};
use crate::{DType, Element};

const VECTOR: usize = 16;
/// Side by side in one sweep.
const MOST_VECTORS: usize = 2;

pub(super) trait Integer: Element + Keyed<Key = i32> + Into<i32> {}
impl<T: Element + Keyed<Key = i32> + Into<i32>> Integer for T {}

/// What is summed: a value, and the three products of its upper and lower 16 bits.
const VALUE: usize = 0;
const LOW_LOW: usize = 1;
const LOW_HIGH: usize = 2;
const HIGH_HIGH: usize = 3;

/// For each term and lane, its sum modulo 2³², and the sum of its upper 16 bits, which tells the rest.
pub(super) struct PowerLanes([[[i32; LANES]; 2]; 4]);

impl Default for PowerLanes {
    fn default() -> Self {
        Self([[[0; LANES]; 2]; 4])
    }
}

impl PowerLanes {
    /// The sum, and the sum of squares, over some lanes.
    pub fn totals<T: Integer>(
        &self,
        lanes: impl Iterator<Item = usize> + Clone,
        with_squares: bool,
    ) -> (i128, i128) {
        let total = |term: usize| {
            let [wrapped, upper] = &self.0[term];
            let exact = |lane: usize| {
                (i64::from(upper[lane]) << 16) + i64::from(wrapped[lane].wrapping_sub(upper[lane] << 16))
            };
            i128::from(if is_summed::<T>(term, with_squares) { lanes.clone().map(exact).sum() } else { 0i64 })
        };
        (total(VALUE), total(LOW_LOW) + (total(LOW_HIGH) << 17) + (total(HIGH_HIGH) << 32))
    }
}

const fn is_summed<T: Integer>(term: usize, with_squares: bool) -> bool {
    term == VALUE || (with_squares && (term == LOW_LOW || size_of::<T>() == 4))
}

/// Adds a twig to `lanes`, and for statistics to `leaders`, `N` lanes at a time.
pub(super) fn powers<T: Integer, const STATISTICS: bool, const N: usize>(
    level: SimdLevel,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut PowerLanes,
    leaders: &mut Leaders<T>,
) {
    with_simd!(level, simd => for first in (0..lines.width).step_by(N) {
        let mut all = [Running::new(simd); MOST_VECTORS];
        lines.sweep(first, lines.top::<N>(first, T::zeroed()), #[inline(always)] |addends, samples| {
            for (vector, running) in all[..N / VECTOR].iter_mut().enumerate() {
                let start = vector * VECTOR;
                running.see::<T>(widen(simd, &addends[start..]), widen(simd, &samples[start..]));
            }
        });
        for (vector, running) in all.into_iter().enumerate().take(N / VECTOR) {
            running.add_to::<T, STATISTICS>(lanes, first + vector * VECTOR);
            if STATISTICS {
                leaders.take_in(simd, twig, lines.values.len(), first + vector * VECTOR, running.extremes);
            }
        }
    });
}

/// Whatever a type or a sum does not need is never read, and so never computed.
#[derive(Clone, Copy)]
struct Running<S: Simd> {
    sums: [[i32x16<S>; 2]; 4],
    extremes: [i32x16<S>; 2],
}

impl<S: Simd> Running<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            sums: [[i32x16::splat(simd, 0); 2]; 4],
            extremes: [i32x16::splat(simd, i32::MAX), i32x16::splat(simd, i32::MIN)],
        }
    }

    #[inline(always)]
    fn see<T: Integer>(&mut self, values: i32x16<S>, samples: i32x16<S>) {
        let (low, high) = (if size_of::<T>() == 4 { values & 0xffff } else { values }, values >> 16);
        self.add(VALUE, values, high);
        self.add(LOW_LOW, low * low, (low * low) >> 16 & 0xffff);
        self.add(LOW_HIGH, low * high, (low * high) >> 16);
        self.add(HIGH_HIGH, high * high, (high * high) >> 16);
        self.extremes = [self.extremes[0].min(samples), self.extremes[1].max(samples)];
    }

    #[inline(always)]
    fn add(&mut self, term: usize, whole: i32x16<S>, upper: i32x16<S>) {
        self.sums[term] = [self.sums[term][0] + whole, self.sums[term][1] + upper];
    }

    #[inline(always)]
    fn add_to<T: Integer, const STATISTICS: bool>(&self, lanes: &mut PowerLanes, first: usize) {
        for term in 0..4 {
            let fits_32_bits = T::DTYPE == DType::U8 || (term == VALUE && size_of::<T>() < 4);
            for half in 0..2 {
                if is_summed::<T>(term, STATISTICS) && (half == 0 || !fits_32_bits) {
                    let (totals, sums) =
                        (&mut lanes.0[term][half][first..first + VECTOR], self.sums[term][half]);
                    (i32x16::from_slice(sums.simd, totals) + sums).store_slice(totals);
                }
            }
        }
    }
}

#[inline(always)]
fn widen<S: Simd, T: Integer>(simd: S, values: &[T]) -> i32x16<S> {
    let mut wide = [0; VECTOR];
    for (wide, &value) in wide.iter_mut().zip(&values[..VECTOR]) {
        *wide = value.into();
    }
    i32x16::load_array(simd, wide)
}
