use std::fmt;

use half::f16;

/// The type of an image's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// Unsigned, 8 bits.
    U8,
    /// Unsigned, 16 bits.
    U16,
    /// Signed, 16 bits.
    I16,
    /// Signed, 32 bits.
    I32,
    /// IEEE half precision.
    F16,
    /// IEEE single precision.
    F32,
    /// IEEE double precision.
    F64,
}

impl DType {
    /// Every type.
    pub const ALL: &[Self] = &[Self::U8, Self::U16, Self::I16, Self::I32, Self::F16, Self::F32, Self::F64];

    /// Bytes in one value.
    pub const fn size(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The name in Rust, in kernels and on the command line, such as `u8`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::F16 => "f16",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    /// Whether the type can hold fractions and NaN.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

crate::names::named!(DType, "dtype");

mod sealed {
    pub trait Convert: Sized {
        /// Exact for every element type.
        fn to_f64(self) -> f64;
        /// Rounds to nearest, ties to even. Integers saturate and take NaN as zero.
        fn from_f64(value: f64) -> Self;
    }
}
pub(crate) use sealed::Convert;

/// A Rust type that an image can hold: `u8`, `u16`, `i16`, `i32`, [`f16`](struct@f16), `f32` or `f64`.
pub trait Element: Convert + bytemuck::Pod + PartialOrd + fmt::Debug + Send + Sync {
    /// The matching [`DType`].
    const DTYPE: DType;
}

macro_rules! element {
    ($type:ty, $dtype:ident, $from_f64:expr) => {
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Convert for $type {
            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $from_f64(value)
            }
        }
    };
}

element!(u8, U8, |value: f64| value.round_ties_even() as u8);
element!(u16, U16, |value: f64| value.round_ties_even() as u16);
element!(i16, I16, |value: f64| value.round_ties_even() as i16);
element!(i32, I32, |value: f64| value.round_ties_even() as i32);
// Through f32 on every device: a direct conversion rounds differently from one processor to the next.
element!(f16, F16, |value| f16::from_f32(value as f32));
element!(f32, F32, |value| value as f32);
element!(f64, F64, |value| value);

/// Evaluates `$body` with `$T` standing for the Rust type of `$dtype`.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::image::with_element!(@arms $dtype, $T, $body,
            U8 u8, U16 u16, I16 i16, I32 i32, F16 half::f16, F32 f32, F64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(crate) use with_element;
