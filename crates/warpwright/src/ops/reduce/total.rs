use std::fmt;
use std::ops::Add;

/// A sum: exact for an image of integers, and an `f64` for one of floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Total {
    /// Of `u8`, `u16`, `i16` or `i32` values.
    Integer(i128),
    /// Of `f16`, `f32` or `f64` values.
    Float(f64),
}

impl Total {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(sum) => sum as f64,
            Self::Float(sum) => sum,
        }
    }
}

/// Exact if both are integers, and in `f64` if not.
impl Add for Total {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) if a.checked_add(b).is_some() => Self::Integer(a + b),
            _ => Self::Float(self.to_f64() + other.to_f64()),
        }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(sum) => sum.fmt(f),
            Self::Float(sum) => sum.fmt(f),
        }
    }
}
