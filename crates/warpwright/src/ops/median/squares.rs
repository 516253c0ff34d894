//! The medians of four 3×3 or 5×5 windows, one below the other, by networks that the compiler keeps in registers.
//! Each line is sorted once, and a pair of windows shares the work on the lines that both hold.

use crate::simd::{Lane, Simd, Vector};
use crate::stage::keys::Key;

pub(super) const WINDOWS: usize = 4;

/// A key, a float that is neither NaN nor −0, or a vector of them.
pub(super) trait Compared: Copy {
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
}

macro_rules! compared {
    ([$($bounds:tt)*] $type:ty) => {
        impl<$($bounds)*> Compared for $type {
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    };
}
compared!([K: Key] K);
compared!([] f32);
compared!([S: Simd, T: Lane] Vector<S, T>);

/// Puts the lesser of each pair first. The compiler drops the comparisons whose results are not used.
macro_rules! exchanged {
    ($keys:expr, $($low:literal $high:literal),*) => {{
        let mut keys = $keys;
        $((keys[$low], keys[$high]) = (keys[$low].lesser(keys[$high]), keys[$low].greater(keys[$high]));)*
        keys
    }};
}

#[inline(always)]
fn sorted_three<C: Compared>(keys: [C; 3]) -> [C; 3] {
    exchanged!(keys, 0 1, 1 2, 0 1)
}

#[inline(always)]
fn sorted_five<C: Compared>(keys: [C; 5]) -> [C; 5] {
    exchanged!(keys, 0 1, 3 4, 2 4, 2 3, 0 3, 0 2, 1 4, 1 3, 1 2)
}

/// `key` takes a line from the first window's first, and a place in that line.
#[inline(always)]
pub(super) fn medians<C: Compared, const SIDE: usize>(key: impl Fn(usize, usize) -> C) -> [C; WINDOWS] {
    if const { SIDE == 3 } { of_nine(key) } else { of_twenty_five(key) }
}

/// In a window whose lines and columns are sorted, the median is that of the diagonal.
#[inline(always)]
fn of_nine<C: Compared>(key: impl Fn(usize, usize) -> C) -> [C; WINDOWS] {
    #[inline(always)]
    fn median<C: Compared>(own: [C; 3], [a, b]: [[C; 3]; 2]) -> C {
        let middle = sorted_three([a[1], b[1], own[1]])[1];
        sorted_three([a[0].greater(b[0]).greater(own[0]), middle, a[2].lesser(b[2]).lesser(own[2])])[1]
    }
    macro_rules! line {
        ($y:literal) => {
            sorted_three([key($y, 0), key($y, 1), key($y, 2)])
        };
    }
    let upper = [line!(1), line!(2)];
    let first = median(line!(0), upper);
    let lower = [line!(3), line!(4)];
    [first, median(lower[0], upper), median(upper[1], lower), median(line!(5), lower)]
}

/// As in `network.rs`.
#[inline(always)]
fn of_twenty_five<C: Compared>(key: impl Fn(usize, usize) -> C) -> [C; WINDOWS] {
    macro_rules! line {
        ($y:literal) => {
            sorted_five([key($y, 0), key($y, 1), key($y, 2), key($y, 3), key($y, 4)])
        };
    }
    let (third, middle) = (line!(2), merged_fives(line!(3), line!(4)));
    let upper = candidates(merged_fives(line!(1), third), middle);
    let (first, sixth) = (select(upper, line!(0)), line!(5));
    let second = select(upper, sixth);
    let lower = candidates(middle, merged_fives(sixth, line!(6)));
    [first, second, select(lower, third), select(lower, line!(7))]
}

/// Batcher's odd-even merge.
#[inline(always)]
fn merged_fives<C: Compared>(a: [C; 5], b: [C; 5]) -> [C; 10] {
    let both = [a[0], a[1], a[2], a[3], a[4], b[0], b[1], b[2], b[3], b[4]];
    let all = exchanged!(both, 0 5, 4 9, 4 5, 2 7, 2 4, 7 5, 1 6, 3 8, 3 6, 1 2, 3 4, 6 7, 8 5);
    [all[0], all[1], all[2], all[3], all[4], all[6], all[7], all[8], all[5], all[9]]
}

/// Those of four lines' values that a fifth line can make the median.
#[inline(always)]
fn candidates<C: Compared>(a: [C; 10], b: [C; 10]) -> [C; 6] {
    let mut both = [a[0]; 20];
    for place in 0..10 {
        (both[place], both[10 + place]) = (a[place], b[place]);
    }
    let all = exchanged!(
        both,
        0 10, 8 18, 8 10, 4 14, 4 8, 14 10, 2 12, 6 16, 6 12, 2 4, 6 8, 12 14, 16 10, 1 11, 9 19, 9 11,
        5 15, 5 9, 15 11, 3 13, 7 17, 7 13, 3 5, 7 9, 13 15, 17 11, 1 2, 3 4, 5 6, 7 8, 9 12, 13 14, 15 16,
        17 10, 11 18
    );
    [all[7], all[8], all[9], all[12], all[13], all[14]]
}

#[inline(always)]
fn select<C: Compared>(candidates: [C; 6], line: [C; 5]) -> C {
    let mut least = candidates[5];
    for place in 0..5 {
        least = least.lesser(candidates[place].greater(line[4 - place]));
    }
    least
}

/// A network of comparisons that is right for zeros and ones is right for all values.
#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use super::*;

    fn is_right_for_zeros_and_ones<const SIDE: usize>() {
        // Lines that are sorted already stand for all, so only their counts of ones matter.
        for case in 0..(SIDE + 1).pow(SIDE as u32) {
            let ones = |line: usize| case / (SIDE + 1).pow((line % SIDE) as u32) % (SIDE + 1);
            let is_one = (0..SIDE).map(ones).sum::<usize>() > SIDE * SIDE / 2;
            assert_eq!(medians::<u8, SIDE>(|line, x| u8::from(x < ones(line))), [u8::from(is_one); WINDOWS]);
        }
    }

    #[test]
    fn the_networks_are_right_for_every_input() {
        for bits in 0..1u8 << 5 {
            assert!(sorted_three(from_fn(|place| (bits >> place) & 1)).is_sorted());
            assert!(sorted_five(from_fn(|place| (bits >> place) & 1)).is_sorted());
        }
        is_right_for_zeros_and_ones::<3>();
        is_right_for_zeros_and_ones::<5>();
    }
}
