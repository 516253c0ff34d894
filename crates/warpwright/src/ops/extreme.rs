//! The order of values on the CPU, as `extreme.cuh` has it for kernels.

use bytemuck::Pod;

/// NaN wins, and −0 is below +0.
pub(crate) trait Ordered: Pod + PartialOrd {
    const LEAST: Self;
    const GREATEST: Self;
    fn greater(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    /// Whether this takes the place of an earlier maximum (or minimum): it lies beyond it, or is NaN.
    fn replaces<const MAX: bool>(self, earlier: Self) -> bool;
}

macro_rules! ordered_integers {
    ($($type:ty),*) => {$(
        impl Ordered for $type {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn replaces<const MAX: bool>(self, earlier: Self) -> bool {
                if MAX { self > earlier } else { self < earlier }
            }
        }
    )*};
}

macro_rules! ordered_floats {
    ($($type:ty),*) => {$(
        impl Ordered for $type {
            const LEAST: Self = Self::NEG_INFINITY;
            const GREATEST: Self = Self::INFINITY;

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                let (one, two) = (if self > other { self } else { other }, if other > self { other } else { self });
                let unordered = if self.is_nan() | other.is_nan() { !0 } else { 0 };
                Self::from_bits(one.to_bits() & two.to_bits() | unordered)
            }

            /// The two orders of a vector `min` differ only for NaN and zeros, where the union of bits is right.
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                let (one, two) = (if self < other { self } else { other }, if other < self { other } else { self });
                Self::from_bits(one.to_bits() | two.to_bits())
            }

            #[inline(always)]
            fn replaces<const MAX: bool>(self, earlier: Self) -> bool {
                let (high, low) = if MAX { (self, earlier) } else { (earlier, self) };
                self.is_nan() | (high > low) | ((high == low) & (high.to_bits() < low.to_bits()))
            }
        }
    )*};
}

ordered_integers!(u8, u16, i16, i32);
ordered_floats!(f32, f64);

/// Evaluates `$body` with `$T` standing for a working type, which is never f16.
macro_rules! with_ordered {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_ordered!(@arms $dtype, $T, $body, U8 u8, U16 u16, I16 i16, I32 i32, F16 f32, F32 f32, F64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}

pub(crate) use with_ordered;
