//! Borders, for every stage that reads past a pixel.

use std::ops::Range;

use crate::gpu::{KernelFile, kernel_file};
use crate::image::Source;
use crate::{Error, Result};

pub(crate) static HEADER: KernelFile = kernel_file!("border.cuh");

/// What lies past an image's edges. Each rule repeats as far as the taps reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// `a a | a b c | c c`, as a clamped texture. SciPy calls it `nearest`.
    #[default]
    Replicate,
    /// `k k | a b c | k k`, with the value of [`with_constant`](crate::Convolve::with_constant).
    Constant,
    /// `b a | a b c | c b`
    Reflect,
    /// `c b | a b c | b a`
    Mirror,
    /// `b c | a b c | a b`
    Wrap,
}

impl Border {
    /// Every border.
    pub const ALL: &[Self] = &[Self::Replicate, Self::Constant, Self::Reflect, Self::Mirror, Self::Wrap];

    /// The name on the command line and in Python, such as `replicate`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Replicate => "replicate",
            Self::Constant => "constant",
            Self::Reflect => "reflect",
            Self::Mirror => "mirror",
            Self::Wrap => "wrap",
        }
    }

    /// Refuses a constant that would be ignored.
    pub(crate) fn check_constant(self, constant: f64) -> Result<()> {
        if constant == 0.0 || self == Self::Constant {
            return Ok(());
        }
        Err(Error::invalid(
            "constant",
            format!("has no effect on the {self} border; use the constant border"),
        ))
    }

    /// The index that stands for `at` on an axis of `size`, or `None` for the constant.
    pub(crate) fn resolve(self, at: isize, size: usize) -> Option<isize> {
        let size = size as isize;
        if (0..size).contains(&at) {
            return Some(at);
        }
        let folded = |period: isize, turn: isize| at.rem_euclid(period).min(turn - at.rem_euclid(period));
        match self {
            Self::Replicate => Some(at.clamp(0, size - 1)),
            Self::Constant => None,
            Self::Reflect => Some(folded(2 * size, 2 * size - 1)),
            Self::Mirror => Some(folded((2 * size - 2).max(1), 2 * size - 2)),
            Self::Wrap => Some(at.rem_euclid(size)),
        }
    }

    /// The row of `source` that stands for row `y`, or `None` for the constant.
    #[inline]
    pub(crate) fn stored_row(self, source: &Source, y: isize) -> Option<isize> {
        if source.held_rows().contains(&y) { Some(y) } else { self.resolve(y, source.format().shape.height) }
    }

    /// `Rows` in `border.cuh`, for windows that start `before` their outputs and read no row past `last`.
    pub(crate) fn kernel_rows(self, before: usize, last: usize, held: &Range<isize>) -> [i32; 5] {
        [self as i32, before as i32, last as i32, held.start as i32, held.end as i32]
    }
}

crate::names::named!(Border, "border");
