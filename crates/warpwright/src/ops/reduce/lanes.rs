//! The CPU's loops down the lanes of one twig. Lanes are independent, so the compiler puts them side by
//! side in vectors of any width without changing a bit.

use std::array::from_fn;
use std::ops::{Add, Mul};

use bytemuck::Pod;

use super::record::Moments;
use super::tree::LANES;
use crate::simd::{SimdLevel, with_simd};

/// Lines that pass between a lane's state being loaded and stored.
const LINES_AT_ONCE: usize = 4;

/// The lines of one slice of a twig. The last may be short.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, T> {
    pub values: &'a [T],
    pub stride: usize,
    pub width: usize,
}

impl<T: Copy> Lines<'_, T> {
    pub fn lane(&self, lane: usize) -> impl ExactSizeIterator<Item = T> {
        self.values.get(lane..).unwrap_or_default().iter().step_by(self.stride).copied()
    }

    /// Calls `see` with each lane's values in order, a few at a time.
    #[inline(always)]
    fn sweep(self, mut see: impl FnMut(usize, &[T])) {
        let (width, mut rest) = (self.width.min(LANES), self.values);
        while rest.len() >= (LINES_AT_ONCE - 1) * self.stride + width {
            let lines: [&[T]; LINES_AT_ONCE] = from_fn(|line| &rest[line * self.stride..][..width]);
            for lane in 0..width {
                see(lane, &from_fn::<T, LINES_AT_ONCE, _>(|line| lines[line][lane]));
            }
            rest = rest.get(LINES_AT_ONCE * self.stride..).unwrap_or_default();
        }
        for line in rest.chunks(self.stride) {
            for (lane, &value) in line[..width.min(line.len())].iter().enumerate() {
                see(lane, &[value]);
            }
        }
    }
}

/// A value with an integer that orders it.
pub(super) trait Keyed: Pod + PartialEq {
    type Key: Copy + Ord + Into<i64>;
    const KEYS: [Self::Key; 2];
    fn key(self) -> Self::Key;
}

pub(super) trait Float: Keyed + Into<f64> {
    fn is_nan(self) -> bool;
}

pub(super) trait Integer: Keyed {
    /// Each holds a lane's total.
    type Sum: Copy + Default + Add<Output = Self::Sum> + From<Self> + Into<i128>;
    type Square: Copy + Default + Add<Output = Self::Square> + From<Self::Product> + Into<i128>;
    type Product: Copy + Mul<Output = Self::Product> + From<Self>;
}

macro_rules! float {
    ($type:ty, $key:ty) => {
        impl Keyed for $type {
            type Key = $key;
            const KEYS: [$key; 2] = [<$key>::MIN, <$key>::MAX];

            #[inline(always)]
            fn key(self) -> $key {
                let bits = self.to_bits() as $key;
                bits ^ (bits >> (<$key>::BITS - 1)) & <$key>::MAX
            }
        }

        impl Float for $type {
            #[inline(always)]
            fn is_nan(self) -> bool {
                self.is_nan()
            }
        }
    };
}

macro_rules! integer {
    ($type:ty, $sum:ty, $product:ty, $square:ty) => {
        impl Keyed for $type {
            type Key = Self;
            const KEYS: [Self; 2] = [Self::MIN, Self::MAX];

            #[inline(always)]
            fn key(self) -> Self {
                self
            }
        }

        impl Integer for $type {
            type Sum = $sum;
            type Square = $square;
            type Product = $product;
        }
    };
}

float!(f32, i32);
float!(f64, i64);
integer!(u8, i32, u16, u32);
integer!(u16, i32, u32, u64);
integer!(i16, i32, i32, i64);
integer!(i32, i64, i64, i128);

/// The least and the greatest key of each lane.
pub(super) struct Keys<T: Keyed> {
    pub low: [T::Key; LANES],
    pub high: [T::Key; LANES],
}

impl<T: Keyed> Default for Keys<T> {
    fn default() -> Self {
        Self { low: [T::KEYS[1]; LANES], high: [T::KEYS[0]; LANES] }
    }
}

/// [`Moments`] for each lane, field by field.
#[repr(align(64))]
pub(super) struct MomentLanes([[f64; LANES]; 5]);

impl Default for MomentLanes {
    fn default() -> Self {
        Self([[0.0; LANES]; 5])
    }
}

impl MomentLanes {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Moments {
        let [sum, count, shift, deviations, squares] = &self.0;
        Moments {
            sum: sum[lane],
            count: count[lane],
            shift: shift[lane],
            deviations: deviations[lane],
            squares: squares[lane],
        }
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, to: Moments) {
        let [sum, count, shift, deviations, squares] = &mut self.0;
        (sum[lane], count[lane], shift[lane]) = (to.sum, to.count, to.shift);
        (deviations[lane], squares[lane]) = (to.deviations, to.squares);
    }

    /// Each of the first `count` lanes takes in the lane of `other` that is `step` further on.
    pub fn merge(&mut self, level: SimdLevel, other: &Self, count: usize, step: usize) {
        assert!(step <= LANES && count <= LANES - step);
        with_simd!(level, _simd => for lane in 0..count {
            self.set(lane, self.get(lane).merge(other.get(lane + step)));
        });
    }

    pub fn halve(&mut self, level: SimdLevel, count: usize, step: usize) {
        self.merge(level, &Self(self.0), count, step);
    }
}

pub(super) fn float_sums<T: Float, const SKIP_NAN: bool>(level: SimdLevel, lines: Lines<T>) -> [f64; LANES] {
    with_simd!(level, _simd => {
        let mut sums = [0.0; LANES];
        lines.sweep(#[inline(always)] |lane, values| {
            let counted = values.iter().map(|&value| if SKIP_NAN && value.is_nan() { 0.0 } else { value.into() });
            sums[lane] = counted.fold(sums[lane], |sum, value| sum + value);
        });
        sums
    })
}

/// A lane's shift is its first value that counts.
pub(super) fn float_moments<T: Float, const SKIP_NAN: bool>(
    level: SimdLevel,
    lines: Lines<T>,
) -> (MomentLanes, Keys<T>) {
    // Narrower values sum exactly whenever they lie close enough for their deviations to cancel.
    let sums_deviations = size_of::<T>() == size_of::<f64>();
    with_simd!(level, _simd => {
        let (mut lanes, mut keys) = (MomentLanes::default(), Keys::<T>::default());
        let [sum, count, shift, deviations, squares] = &mut lanes.0;
        if !SKIP_NAN {
            let (full, longer) = (lines.values.len() / lines.stride, lines.values.len() % lines.stride);
            shift.iter_mut().zip(lines.values).for_each(|(shift, &first)| *shift = first.into());
            count.fill(full as f64);
            count[..longer.min(LANES)].fill((full + 1) as f64);
        }
        lines.sweep(#[inline(always)] |lane, values| for &value in values {
            let (wide, counts): (f64, _) = (value.into(), !(SKIP_NAN && value.is_nan()));
            if SKIP_NAN {
                shift[lane] = if counts & (count[lane] == 0.0) { wide } else { shift[lane] };
                count[lane] += if counts { 1.0 } else { 0.0 };
            }
            let deviation = if counts { wide - shift[lane] } else { 0.0 };
            sum[lane] += if counts { wide } else { 0.0 };
            if sums_deviations {
                deviations[lane] += deviation;
            }
            squares[lane] = deviation.mul_add(deviation, squares[lane]);
            keys.low[lane] = keys.low[lane].min(if counts { value.key() } else { T::KEYS[1] });
            keys.high[lane] = keys.high[lane].max(if counts { value.key() } else { T::KEYS[0] });
        });
        if !sums_deviations {
            (0..LANES).for_each(|lane| deviations[lane] = sum[lane] - count[lane] * shift[lane]);
        }
        (lanes, keys)
    })
}

pub(super) fn integer_sums<T: Integer>(level: SimdLevel, lines: Lines<T>, sums: &mut [T::Sum; LANES]) {
    with_simd!(level, _simd => lines.sweep(#[inline(always)] |lane, values| {
        sums[lane] = values.iter().fold(sums[lane], |sum, &value| sum + value.into());
    }));
}

/// The sum, and the sum of squares, of each lane.
pub(super) struct PowerLanes<T: Integer> {
    pub sums: [T::Sum; LANES],
    pub squares: [T::Square; LANES],
}

impl<T: Integer> Default for PowerLanes<T> {
    fn default() -> Self {
        Self { sums: [T::Sum::default(); LANES], squares: [T::Square::default(); LANES] }
    }
}

pub(super) fn integer_powers<T: Integer>(
    level: SimdLevel,
    lines: Lines<T>,
    powers: &mut PowerLanes<T>,
) -> Keys<T> {
    with_simd!(level, _simd => {
        let mut keys = Keys::<T>::default();
        lines.sweep(#[inline(always)] |lane, values| for &value in values {
            let factor = T::Product::from(value);
            powers.sums[lane] = powers.sums[lane] + value.into();
            powers.squares[lane] = powers.squares[lane] + (factor * factor).into();
            keys.low[lane] = keys.low[lane].min(value.key());
            keys.high[lane] = keys.high[lane].max(value.key());
        });
        keys
    })
}
