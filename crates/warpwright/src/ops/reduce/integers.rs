//! The CPU's loops down the lanes of a twig of integers. All arithmetic is in 32-bit lanes, and exact.

use super::leaders::Leaders;
use super::lines::{Keyed, Lines, Padding};
use super::packed;
use super::record::Powers;
use super::tree::{LANES, add_by_halving};
use crate::Element;
use crate::simd::{Simd, SimdLevel, Vector, with_simd};

pub(super) type Whole<S> = Vector<S, i32>;

pub(super) trait Integer: Element + Keyed<Key = i32> + Into<i32> {}
impl<T: Element + Keyed<Key = i32> + Into<i32>> Integer for T {}

/// What is summed: a value, and the three products of its upper and lower 16 bits.
pub(super) const VALUE: usize = 0;
pub(super) const LOW_LOW: usize = 1;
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
    /// The sums of a term that fit in 32 bits.
    #[inline(always)]
    pub fn of(&mut self, term: usize) -> &mut [i32; LANES] {
        &mut self.0[term][0]
    }

    /// Adds the sum, and the sum of squares, to each of the results that take turns along `width` lanes.
    pub fn add_totals<T: Integer>(
        &self,
        level: SimdLevel,
        width: usize,
        with_squares: bool,
        results: &mut [Powers],
    ) {
        let mut exact = [0; LANES];
        for (term, [wrapped, upper]) in
            self.0.iter().enumerate().filter(|(term, _)| is_summed::<T>(*term, with_squares))
        {
            with_simd!(level, _simd => {
                for ((exact, wrapped), &upper) in exact.iter_mut().zip(wrapped).zip(upper) {
                    *exact = (i64::from(upper) << 16) + i64::from(wrapped.wrapping_sub(upper << 16));
                }
                // A total of all the lanes does not need them in order.
                if packed::serves::<T>(with_squares) && (width, results.len()) != (LANES, 1) {
                    exact = std::array::from_fn(|lane| exact[packed::place::<T>(lane)]);
                }
                add_by_halving(&mut exact[..width], results.len());
            });
            for (result, total) in results.iter_mut().zip(exact.iter().map(|&total| i128::from(total))) {
                match term {
                    VALUE => result.sum += total,
                    LOW_LOW => result.squares += total,
                    LOW_HIGH => result.squares += total << 17,
                    _ => result.squares += total << 32,
                }
            }
        }
    }
}

const fn is_summed<T: Integer>(term: usize, with_squares: bool) -> bool {
    term == VALUE || (with_squares && (term == LOW_LOW || size_of::<T>() == 4))
}

/// Adds the lines from a twig on to `lanes`, and for statistics to `leaders`, `N` vectors at a time.
pub(super) fn powers<T: Integer, const STATISTICS: bool, const N: usize>(
    level: SimdLevel,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut PowerLanes,
    leaders: &mut Leaders<T>,
) {
    if const { packed::serves::<T>(STATISTICS) } {
        packed::powers::<T, STATISTICS>(level, lines, twig, lanes, leaders);
    } else {
        with_simd!(level, simd => powers_in_vectors::<_, T, STATISTICS, N>(simd, lines, twig, lanes, leaders));
    }
}

#[inline(always)]
fn powers_in_vectors<S: Simd, T: Integer, const STATISTICS: bool, const N: usize>(
    simd: S,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut PowerLanes,
    leaders: &mut Leaders<T>,
) {
    let vector = Whole::<S>::LEN;
    for first in (0..lines.width).step_by(N * vector) {
        let sweep = lines.sweep(first, N * vector, Padding::Top);
        let mut all = [Running::new(simd); N];
        sweep.run(
            #[inline(always)]
            |addends, samples| {
                for (index, running) in all.iter_mut().enumerate() {
                    let (addends, samples) = (&addends[index * vector..], &samples[index * vector..]);
                    running.see::<T>(
                        Whole::convert(simd, addends, T::into),
                        Whole::convert(simd, samples, T::into),
                    );
                }
            },
        );
        for (index, running) in all.iter().enumerate() {
            running.add_to::<T, STATISTICS>(lanes, first + index * vector);
            if STATISTICS {
                leaders.take_in(twig, lines.length(), first + index * vector, running.extremes);
            }
        }
    }
}

/// Whatever a type or a sum does not need is never read, and so never computed.
#[derive(Clone, Copy)]
struct Running<S: Simd> {
    sums: [[Whole<S>; 2]; 4],
    extremes: [Whole<S>; 2],
}

impl<S: Simd> Running<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            sums: [[Whole::splat(simd, 0); 2]; 4],
            extremes: [Whole::splat(simd, i32::MAX), Whole::splat(simd, i32::MIN)],
        }
    }

    #[inline(always)]
    fn see<T: Integer>(&mut self, values: Whole<S>, samples: Whole<S>) {
        let (low, high) = (if size_of::<T>() == 4 { values & 0xffff } else { values }, values >> 16);
        self.add(VALUE, values, high);
        self.add(LOW_LOW, low * low, (low * low) >> 16 & 0xffff);
        self.add(LOW_HIGH, low * high, (low * high) >> 16);
        self.add(HIGH_HIGH, high * high, (high * high) >> 16);
        self.extremes = [self.extremes[0].min(samples), self.extremes[1].max(samples)];
    }

    #[inline(always)]
    fn add(&mut self, term: usize, whole: Whole<S>, upper: Whole<S>) {
        self.sums[term] = [self.sums[term][0] + whole, self.sums[term][1] + upper];
    }

    #[inline(always)]
    fn add_to<T: Integer, const STATISTICS: bool>(&self, lanes: &mut PowerLanes, first: usize) {
        for term in 0..4 {
            let fits_32_bits = term == VALUE && size_of::<T>() < 4;
            for half in 0..2 {
                if is_summed::<T>(term, STATISTICS) && (half == 0 || !fits_32_bits) {
                    let (totals, sums) = (&mut lanes.0[term][half][first..], self.sums[term][half]);
                    (Whole::load(sums.simd, totals) + sums).store(totals);
                }
            }
        }
    }
}
