//! How the CPU walks a twig: a few neighbouring lanes at a time, from top to bottom, so that their running
//! values stay in registers.

use std::ops::Range;

use bytemuck::Pod;

use super::tree::LANES;
use crate::simd::{CACHE_LINE, Lane, Simd, Vector, prefetch_early};

/// Some lines of one slice of a leaf.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, T> {
    /// From the first line to the end of the leaf, which may come before the last line or in the middle of one.
    pub values: &'a [T],
    pub count: usize,
    pub stride: usize,
    pub width: usize,
}

impl<'a, T: Pod> Lines<'a, T> {
    /// The lanes that a line has.
    #[inline(always)]
    pub fn line(&self, number: usize) -> &'a [T] {
        let values = self.values.get(number * self.stride..).unwrap_or_default();
        &values[..self.width.min(values.len())]
    }

    #[inline(always)]
    pub fn part(&self, lines: Range<usize>) -> Self {
        let values = self.values.get(lines.start * self.stride..).unwrap_or_default();
        Self { values, count: lines.end.min(self.count) - lines.start, ..*self }
    }

    /// How many values there are from the first line's start to the last one's end.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.values.len().min(self.count * self.stride)
    }

    /// Prepares to visit `lanes` of each line, from the `first` on. Lanes past the width see junk.
    #[inline(always)]
    pub fn sweep(&self, first: usize, lanes: usize, padding: Padding<T>) -> Sweep<'_, T> {
        let mut sweep = Sweep { lines: self, first, lanes, whole: self.count, short: None };
        if first + lanes + (self.count - 1) * self.stride > self.values.len() {
            (sweep.whole, sweep.short) = self.end(first..first + lanes, padding);
        }
        sweep
    }

    #[cold]
    fn end(&self, lanes: Range<usize>, padding: Padding<T>) -> (usize, Option<[[T; LANES]; 2]>) {
        let whole = (self.values.len() + 1).saturating_sub(lanes.end).div_ceil(self.stride);
        let rest = self.values.get(lanes.start + whole * self.stride..).unwrap_or_default();
        let mut short = [[T::zeroed(); LANES]; 2];
        match padding {
            Padding::With(value) => short[1].fill(value),
            Padding::Top if whole > 0 => short[1][..lanes.len()].copy_from_slice(&self.values[lanes]),
            Padding::Top => {}
        }
        short.iter_mut().for_each(|line| line[..rest.len()].copy_from_slice(rest));
        (whole, Some(short))
    }
}

/// What stands in for the values that a short last line lacks.
#[derive(Clone, Copy)]
pub(super) enum Padding<T> {
    With(T),
    /// Each lane's first value, or zero if it has none.
    Top,
}

/// Whatever needs a call is done beforehand, since a call would move the running values out of their registers.
pub(super) struct Sweep<'a, T> {
    lines: &'a Lines<'a, T>,
    first: usize,
    lanes: usize,
    /// How many lines have all the lanes.
    whole: usize,
    /// The line after those, padded with zeros and with the padding.
    short: Option<[[T; LANES]; 2]>,
}

impl<T: Pod> Sweep<'_, T> {
    /// Starts with the first line's lanes, padded.
    #[inline(always)]
    pub fn top(&self) -> &[T] {
        match &self.short {
            Some([_, padded]) if self.whole == 0 => padded,
            _ => &self.lines.values[self.first..],
        }
    }

    /// Calls `see` with the lanes of each line, twice over. Where the last line ends early, the first copy goes on
    /// with zeros, which change no sum, and the second with the padding.
    ///
    /// The hardware cannot foresee this order, so each sweep fetches its share of as many lines again.
    #[inline(always)]
    pub fn run(&self, mut see: impl FnMut(&[T], &[T])) {
        let (Lines { values, count, stride, .. }, lanes) = (*self.lines, self.lanes);
        let mut ahead = values.as_ptr().wrapping_add(count * (stride + self.first));
        for line in 0..self.whole {
            for offset in (0..lanes).step_by(CACHE_LINE / size_of::<T>()) {
                prefetch_early(ahead.wrapping_add(offset));
            }
            let start = self.first + line * stride;
            // SAFETY: `Lines::sweep` counted the lines whose lanes all lie in `values`.
            let values = unsafe { values.get_unchecked(start..start + lanes) };
            see(values, values);
            ahead = ahead.wrapping_add(lanes);
        }
        if let Some([addends, samples]) = &self.short {
            see(&addends[..lanes], &samples[..lanes]);
        }
    }
}

/// `yes` in the first `count` lanes, and `no` in the others.
#[inline(always)]
pub(super) fn in_first_lanes<S: Simd, T: Lane + From<u8>>(
    count: usize,
    yes: Vector<S, T>,
    no: T,
) -> Vector<S, T> {
    const NUMBERS: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    Vector::convert(yes.simd, &NUMBERS, T::from).if_less(T::from(count.min(NUMBERS.len()) as u8), yes, no)
}

/// A value with an integer that orders it. Only NaNs have the extreme keys of a float.
pub(super) trait Keyed: Pod {
    type Key: Lane + Ord + Into<i64> + From<u8>;
    const KEYS: [Self::Key; 2];
    fn key(self) -> Self::Key;
}

macro_rules! keyed {
    ($key:ty, $value:ident => $expression:expr, $($type:ty),*) => {$(
        impl Keyed for $type {
            type Key = $key;
            const KEYS: [$key; 2] = [<$key>::MIN, <$key>::MAX];

            #[inline]
            fn key(self) -> $key {
                let $value = self;
                $expression
            }
        }
    )*};
}

keyed!(i32, value => value.into(), u8, u16, i16);
keyed!(i32, value => value, i32);
keyed!(i32, value => value.to_bits() as i32 ^ if value.is_sign_negative() { i32::MAX } else { 0 }, f32);
keyed!(i64, value => value.to_bits() as i64 ^ if value.is_sign_negative() { i64::MAX } else { 0 }, f64);
