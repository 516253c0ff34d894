//! The choices of which parameters to compute, and what they need to know.

use super::figure::{NO_COMMON_UNIT, NO_SPACING};
use crate::names::named;

/// Which parameters [`Device::roughness`](crate::Device::roughness) computes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameters {
    /// Sa, Sq, Sz, Sp, Sv, Ssk and Sku.
    #[default]
    Height,
    /// Also the other areal parameters of a surface, or the profile parameters of a single row or column.
    All,
}

impl Parameters {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Height, Self::All];

    /// The name in the command and in Python.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Height => "height",
            Self::All => "all",
        }
    }
}

named!(Parameters, "parameters");

/// The lines of a surface that are taken as profiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lines {
    /// Along x.
    Rows,
    /// Along y.
    Columns,
}

impl Lines {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Rows, Self::Columns];

    /// The name in the command and in Python.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Columns => "columns",
        }
    }

    /// The one of x and y along which the lines run.
    pub(super) fn along<T>(self, [x, y]: [T; 2]) -> T {
        match self {
            Self::Rows => x,
            Self::Columns => y,
        }
    }
}

named!(Lines, "profiles");

/// What is known of the distances between columns and between rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Nothing. Distances and slopes are undefined, and pixels count as square.
    Unknown,
    /// They are known, but not how their unit relates to that of the heights. Slopes are undefined.
    Lateral([f64; 2]),
    /// They are in the unit of the heights.
    Common([f64; 2]),
}

impl Scale {
    pub(super) fn for_distances(self) -> Result<[f64; 2], &'static str> {
        match self {
            Self::Unknown => Err(NO_SPACING),
            Self::Lateral(steps) | Self::Common(steps) => Ok(steps),
        }
    }

    pub(super) fn for_slopes(self) -> Result<[f64; 2], &'static str> {
        match self {
            Self::Unknown => Err(NO_SPACING),
            Self::Lateral(_) => Err(NO_COMMON_UNIT),
            Self::Common(steps) => Ok(steps),
        }
    }
}
