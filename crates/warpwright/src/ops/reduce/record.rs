//! What is known about some of the values, and how two such records merge. `record.cuh` is the GPU's twin.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};

use super::Total;
use crate::{DType, Format, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Sum,
    Statistics,
}

impl Kind {
    /// An image with a record in each pixel. Only a float sum is stored as a float: verification takes all
    /// NaNs as equal, and many integers look like one.
    pub fn format(self, input: DType, shape: Shape) -> Format {
        let (dtype, bytes) = match (self, input.is_float()) {
            (Self::Sum, true) => (DType::F64, size_of::<f64>()),
            (Self::Sum, false) => (DType::I32, size_of::<i128>()),
            (Self::Statistics, _) => (DType::I32, size_of::<Moments>() + size_of::<[Extreme; 2]>()),
        };
        Format::new(Shape { channels: bytes / dtype.size(), ..shape }, dtype)
    }
}

/// Sums over floats. The deviations are from `shift`, which is near the mean, so that little cancels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Moments {
    pub sum: f64,
    pub count: f64,
    pub shift: f64,
    pub deviations: f64,
    pub squares: f64,
}

impl Moments {
    pub fn merge(self, other: Self) -> Self {
        let larger = |own, theirs| if other.count > self.count { theirs } else { own };
        bytemuck::cast(merged::<f64>(bytemuck::cast(self), bytemuck::cast(other), larger))
    }

    /// Moves the shift to the mean.
    pub fn centred(self) -> Self {
        let mean = self.shift + self.deviations / self.count;
        if self.count == 0.0 { self } else { bytemuck::cast(shifted(bytemuck::cast(self), mean)) }
    }
}

/// An `f64`, or a vector of them.
pub(super) trait Number: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}
impl<N: Copy + Add<Output = N> + Sub<Output = N> + Mul<Output = N>> Number for N {}

#[inline(always)]
fn shifted<N: Number>([sum, count, shift, deviations, squares]: [N; 5], to: N) -> [N; 5] {
    let step = shift - to;
    let moved = deviations + count * step;
    [sum, count, to, moved, squares + step * (deviations + moved)]
}

/// Merges the fields of two [`Moments`], keeping the shift of the larger side. Given one of `a`'s fields and
/// the same of `b`'s, `larger` takes `b`'s if its count is greater.
#[inline(always)]
pub(super) fn merged<N: Number>(a: [N; 5], b: [N; 5], larger: impl Fn(N, N) -> N) -> [N; 5] {
    let (mut large, mut small) = (a, b);
    for field in 1..5 {
        (large[field], small[field]) = (larger(a[field], b[field]), larger(b[field], a[field]));
    }
    let small = shifted(small, large[2]);
    [a[0] + b[0], a[1] + b[1], large[2], large[3] + small[3], large[4] + small[4]]
}

/// Exact sums over integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, packed(8))]
pub(super) struct Powers {
    pub sum: i128,
    pub squares: i128,
    pub count: i64,
}

impl Powers {
    pub fn merge(self, other: Self) -> Self {
        Self {
            sum: self.sum.wrapping_add(other.sum),
            squares: self.squares.wrapping_add(other.squares),
            count: self.count.wrapping_add(other.count),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sums {
    Float(Moments),
    Integer(Powers),
}

/// The first least value. Keys order values as integers, with NaN lowest; a maximum's key is inverted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extreme {
    pub key: i64,
    /// Among the values that one result, or several that lie side by side, are drawn from.
    pub index: i64,
}

impl Extreme {
    pub const NONE: Self = Self { key: i64::MAX, index: i64::MAX };
    pub const NAN_KEY: i64 = i64::MIN;

    /// The value of a minimum's key, or of a maximum's that has been inverted again.
    pub fn value(key: i64, dtype: DType) -> f64 {
        match dtype {
            _ if key == Self::NAN_KEY || key == !Self::NAN_KEY => f64::NAN,
            DType::F64 => f64::from_bits((key ^ (key >> 63) & i64::MAX) as u64),
            DType::F16 | DType::F32 => {
                f32::from_bits((key ^ (key >> 63) & i64::from(i32::MAX)) as u32).into()
            }
            _ => key as f64,
        }
    }
}

/// A sum uses only the first field of `sums`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub sums: Sums,
    /// The minimum and the maximum.
    pub extremes: [Extreme; 2],
}

impl Record {
    pub fn empty(dtype: DType) -> Self {
        let sums =
            if dtype.is_float() { Sums::Float(Moments::default()) } else { Sums::Integer(Powers::default()) };
        Self { sums, extremes: [Extreme::NONE; 2] }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            sums: self.sums.merge(other.sums),
            extremes: [0, 1].map(|side| self.extremes[side].min(other.extremes[side])),
        }
    }

    pub fn read(kind: Kind, dtype: DType, bytes: &[u8]) -> Self {
        let mut record = Self::empty(dtype);
        let sums = match &mut record.sums {
            Sums::Float(moments) => bytes_of_mut(moments),
            Sums::Integer(powers) => bytes_of_mut(powers),
        };
        let length = bytes.len().min(sums.len());
        sums[..length].copy_from_slice(&bytes[..length]);
        if kind == Kind::Statistics {
            record.extremes = bytemuck::pod_read_unaligned(&bytes[length..]);
        }
        record
    }

    /// Writes as much as `bytes` holds, with one pattern for every NaN.
    pub fn write(mut self, bytes: &mut [u8]) {
        let sums = match &mut self.sums {
            Sums::Float(moments) => {
                let floats: &mut [f64; 5] = bytemuck::cast_mut(moments);
                floats
                    .iter_mut()
                    .filter(|float| float.is_nan())
                    .for_each(|nan| *nan = f64::from_bits(0x7ff8 << 48));
                bytes_of(floats)
            }
            Sums::Integer(powers) => bytes_of(powers),
        };
        bytes.iter_mut().zip(sums.iter().chain(bytes_of(&self.extremes))).for_each(|(to, &from)| *to = from);
    }
}

impl Sums {
    pub fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a.merge(b)),
            _ => Self::Float(self.moments().merge(other.moments())),
        }
    }

    pub fn total(&self) -> Total {
        match *self {
            Self::Float(moments) => Total::Float(moments.sum),
            Self::Integer(powers) => Total::Integer(powers.sum),
        }
    }

    /// Integers are shifted by the whole part of their mean while they are still exact.
    pub fn moments(self) -> Moments {
        match self {
            Self::Float(moments) => moments,
            Self::Integer(Powers { sum, squares, count }) => {
                let shift = sum / i128::from(count.max(1));
                let deviations = sum % i128::from(count.max(1));
                let squares = squares.wrapping_sub(shift.wrapping_mul(sum.wrapping_add(deviations)));
                let [sum, shift, deviations, squares] =
                    [sum, shift, deviations, squares].map(|exact| exact as f64);
                Moments { sum, count: count as f64, shift, deviations, squares }
            }
        }
    }
}
