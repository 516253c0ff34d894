//! The CPU's loops down the lanes of narrow integers, which stay packed in their 32-bit words.
//!
//! Their sums are kept by [`place`]: those of the first value of every word, then those of the second, and so on.

use bytemuck::cast_slice;

use super::integers::{Integer, LOW_LOW, PowerLanes, VALUE, Whole};
use super::leaders::Leaders;
use super::lines::{Lines, Padding};
use super::tree::LANES;
use crate::DType;
use crate::simd::{MOST_LANES, Simd, SimdLevel, with_simd};

/// So many bytes sum in 16 bits, and their lines stay in the nearest cache from one sweep to the next.
const BAND: usize = 128;
/// In one sweep of a sum.
const REGISTERS: usize = 4;
const EVEN_BYTES: i32 = 0x00ff_00ff;
const LOW_HALF: i32 = 0xffff;

/// Whether these loops serve a type. The squares of 16 bits need lanes of their own.
pub(super) const fn serves<T: Integer>(statistics: bool) -> bool {
    size_of::<T>() <= if statistics { 1 } else { 2 }
}

/// Where a lane's sums are kept.
pub(super) fn place<T>(lane: usize) -> usize {
    let in_word = 4 / size_of::<T>();
    lane % in_word * (LANES / in_word) + lane / in_word
}

/// As [`powers`](super::integers::powers).
pub(super) fn powers<T: Integer, const STATISTICS: bool>(
    level: SimdLevel,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut PowerLanes,
    leaders: &mut Leaders<T>,
) {
    let band = BAND / size_of::<T>();
    for top in (0..lines.count).step_by(band) {
        let lines = lines.part(top..top + band);
        if const { STATISTICS && serves::<T>(true) } {
            with_simd!(level, simd => statistics_of_bytes(simd, lines, twig, lanes, leaders));
        } else if const { !STATISTICS && serves::<T>(false) } {
            with_simd!(level, simd => sums(simd, lines, lanes));
        }
    }
}

#[inline(always)]
fn words<S: Simd, T: Integer>(simd: S, values: &[T], register: usize) -> Whole<S> {
    Whole::load_bytes(simd, &cast_slice(values)[register * S::BYTES..])
}

/// The sums of the values in the words of one register.
#[derive(Clone, Copy)]
struct Sums<S: Simd> {
    /// Of the words, modulo 2³².
    all: Whole<S>,
    /// Of their second halves, or of their second and fourth bytes. Taking these away leaves the others.
    odd: Whole<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { all: Whole::splat(simd, 0), odd: Whole::splat(simd, 0) }
    }

    #[inline(always)]
    fn add_bytes(&mut self, words: Whole<S>) {
        (self.all, self.odd) = (self.all + words, self.odd + (words >> 8 & EVEN_BYTES));
    }

    #[inline(always)]
    fn add_halves(&mut self, words: Whole<S>) {
        (self.all, self.odd) = (self.all + words, self.odd + (words >> 16 & LOW_HALF));
    }

    #[inline(always)]
    fn of_bytes(self) -> [Whole<S>; 4] {
        let even = self.all - (self.odd << 8);
        [even & LOW_HALF, self.odd & LOW_HALF, even >> 16 & LOW_HALF, self.odd >> 16 & LOW_HALF]
    }

    #[inline(always)]
    fn of_halves(self) -> [Whole<S>; 2] {
        [self.all - (self.odd << 16), self.odd]
    }
}

#[inline(always)]
fn add_at<S: Simd, T>(totals: &mut [i32; LANES], first_lane: usize, sums: &[Whole<S>]) {
    for (position, &sums) in sums.iter().enumerate() {
        let totals = &mut totals[place::<T>(first_lane + position)..];
        (Whole::load(sums.simd, totals) + sums).store(totals);
    }
}

#[inline(always)]
fn sums<S: Simd, T: Integer>(simd: S, lines: Lines<T>, lanes: &mut PowerLanes) {
    let in_register = S::BYTES / size_of::<T>();
    let registers = REGISTERS.min(LANES / in_register);
    for first in (0..lines.width).step_by(registers * in_register) {
        let mut all = [Sums::new(simd); REGISTERS];
        lines.sweep(first, registers * in_register, Padding::With(T::zeroed())).run(
            #[inline(always)]
            |values, _| {
                for (register, sums) in all[..registers].iter_mut().enumerate() {
                    let words = words(simd, values, register);
                    match T::DTYPE {
                        DType::U8 => sums.add_bytes(words),
                        // Signed halves are summed apart, the lower in place of the words.
                        DType::I16 => {
                            (sums.all, sums.odd) =
                                (sums.all + ((words << 16) >> 16), sums.odd + (words >> 16))
                        }
                        _ => sums.add_halves(words),
                    }
                }
            },
        );
        for (register, sums) in all[..registers].iter().enumerate() {
            let (totals, first) = (lanes.of(VALUE), first + register * in_register);
            match T::DTYPE {
                DType::U8 => add_at::<S, T>(totals, first, &sums.of_bytes()),
                DType::I16 => add_at::<S, T>(totals, first, &[sums.all, sums.odd]),
                _ => add_at::<S, T>(totals, first, &sums.of_halves()),
            }
        }
    }
}

#[inline(always)]
fn statistics_of_bytes<S: Simd, T: Integer>(
    simd: S,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut PowerLanes,
    leaders: &mut Leaders<T>,
) {
    for first in (0..lines.width).step_by(S::BYTES) {
        let [mut sums, mut even_squares, mut odd_squares] = [Sums::new(simd); 3];
        let [mut least, mut most] = [Whole::splat(simd, -1), Whole::splat(simd, 0)];
        lines.sweep(first, S::BYTES, Padding::Top).run(
            #[inline(always)]
            |addends, samples| {
                let (addends, samples) = (words(simd, addends, 0), words(simd, samples, 0));
                let (even, odd) = (addends & EVEN_BYTES, addends >> 8 & EVEN_BYTES);
                sums.add_bytes(addends);
                even_squares.add_halves(even.mul_halves(even));
                odd_squares.add_halves(odd.mul_halves(odd));
                (least, most) = (least.min_bytes(samples), most.max_bytes(samples));
            },
        );
        let ([first_bytes, third], [second, fourth]) = (even_squares.of_halves(), odd_squares.of_halves());
        add_at::<S, T>(lanes.of(VALUE), first, &sums.of_bytes());
        add_at::<S, T>(lanes.of(LOW_LOW), first, &[first_bytes, second, third, fourth]);
        let mut extremes = [[0u8; 4 * MOST_LANES]; 2];
        least.store_bytes(&mut extremes[0]);
        most.store_bytes(&mut extremes[1]);
        for lane in (0..S::BYTES).step_by(Whole::<S>::LEN) {
            let least = Whole::convert(simd, &extremes[0][lane..], i32::from);
            let most = Whole::convert(simd, &extremes[1][lane..], i32::from);
            leaders.take_in(twig, lines.length(), first + lane, [least, most]);
        }
    }
}
