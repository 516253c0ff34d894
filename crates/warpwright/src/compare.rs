//! Where two results differ, and in what pattern.
//!
//! The pattern points to the cause: rounding is scattered and small, a border rule shows at the image's edges,
//! and a missing barrier or halo at the edges of blocks.
//!
//! ```
//! use warpwright::compare::{Comparison, Tolerance};
//! use warpwright::{Image, Shape};
//!
//! let ours = Image::from_vec(Shape::new(1, 4, 1), vec![1u8, 2, 3, 4])?;
//! let theirs = Image::from_vec(Shape::new(1, 4, 1), vec![1.001f32, 2.0, 5.0, 7.0])?;
//! let comparison = Comparison::of_images(&ours, &theirs, Tolerance::new(0.01, 0.0)?)?;
//! assert_eq!((comparison.differing, comparison.runs), (2, 1));
//! # Ok::<(), warpwright::Error>(())
//! ```

mod alignment;
mod tally;

use std::collections::BTreeMap;

pub use self::alignment::{Alignment, Direction, RunEnd};
use self::tally::Tally;
use crate::{Error, Format, Image, Result, Shape, StripSource};

/// Values `a` and `b` agree if `|a - b| <= absolute + relative * |a|`. NaN agrees with NaN alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// Both parts must be finite and not negative. The default, zero, asks for equal values.
    pub fn new(absolute: f64, relative: f64) -> Result<Self> {
        match [absolute, relative].into_iter().find(|part| !(0.0..f64::INFINITY).contains(part)) {
            Some(part) => Err(Error::invalid("tolerance", format!("must be zero or positive, not {part}"))),
            None => Ok(Self { absolute, relative }),
        }
    }

    fn accepts(self, a: f64, b: f64) -> bool {
        a == b
            || a.is_nan() && b.is_nan()
            || a.is_finite() && (a - b).abs() <= self.absolute + self.relative * a.abs()
    }
}

/// One value that differs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The image of the batch.
    pub image: usize,
    /// Its row.
    pub row: usize,
    /// Its column.
    pub column: usize,
    /// Its channel.
    pub channel: usize,
    /// The value in the first result.
    pub a: f64,
    /// The value in the second.
    pub b: f64,
}

/// Neighbouring pixels of one row that each differ in some channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PixelRun {
    /// The image of the batch.
    pub image: usize,
    /// The row.
    pub row: usize,
    /// The first column.
    pub column: usize,
    /// In pixels.
    pub length: usize,
}

/// Counts of differing values by the way in which the second result departs from the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signs {
    /// It is higher.
    pub higher: u64,
    /// It is lower.
    pub lower: u64,
    /// One of the two is NaN.
    pub nan: u64,
}

/// The differences of the whole batch on a coarse grid, for a picture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DifferenceMap {
    /// Rows of cells, at most 512.
    pub rows: usize,
    /// Columns of cells, at most 512.
    pub columns: usize,
    /// Row by row. The cells divide the image evenly.
    pub cells: Vec<Signs>,
}

/// How a second result differs from a first, beyond a tolerance.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Values compared.
    pub values: u64,
    /// Values that differ.
    pub differing: u64,
    /// The same, by sign.
    pub signs: Signs,
    /// The same, by channel.
    pub by_channel: Vec<u64>,
    /// The first difference in reading order.
    pub first: Option<Difference>,
    /// The largest difference between two numbers.
    pub largest: Option<Difference>,
    /// The mean size of the differences between two numbers.
    pub mean_size: f64,
    /// The largest difference that the tolerance let pass.
    pub largest_tolerated: f64,
    /// Runs of differing pixels.
    pub runs: u64,
    /// How many runs have each length.
    pub run_lengths: BTreeMap<usize, u64>,
    /// The first runs, up to 4,096.
    pub first_runs: Vec<PixelRun>,
    /// Rows, over the whole batch, that hold a difference.
    pub rows: u64,
    /// Rows in which every pixel differs.
    pub whole_rows: u64,
    /// Every difference lies within this many pixels of the image's border.
    pub border_reach: usize,
    /// The block sizes that the runs line up with, more than chance would explain.
    pub alignments: Vec<Alignment>,
    /// Where the differences lie.
    pub map: DifferenceMap,
}

impl Comparison {
    /// Compares two images of one size, wherever they are. Their types and layouts may differ.
    pub fn of_images(a: &Image, b: &Image, tolerance: Tolerance) -> Result<Self> {
        let mut tally = Tally::new(common_shape(a.format(), b.format())?, tolerance);
        let copy = |image: &Image| image.is_on_device().then(|| image.to_host()).transpose();
        let (host_a, host_b) = (copy(a)?, copy(b)?);
        tally.add(0, 0, host_a.as_ref().unwrap_or(a), host_b.as_ref().unwrap_or(b));
        Ok(tally.finish())
    }

    /// Compares two images that need not fit in memory.
    pub fn of_strips(a: &mut dyn StripSource, b: &mut dyn StripSource, tolerance: Tolerance) -> Result<Self> {
        const STRIP_VALUES: usize = 1 << 22;
        let shape = common_shape(a.format(), b.format())?;
        let mut tally = Tally::new(shape, tolerance);
        let strip_rows = (STRIP_VALUES / (shape.width * shape.channels)).max(1);
        for image in 0..shape.batch {
            for row in (0..shape.height).step_by(strip_rows) {
                let read = |source: &mut dyn StripSource| -> Result<Image> {
                    let Format { shape, dtype } = source.format();
                    let rows = Shape { batch: 1, height: strip_rows.min(shape.height - row), ..shape };
                    let mut strip = Image::zeros(Format::new(rows, dtype))?;
                    source.read(image, row, &mut strip)?;
                    Ok(strip)
                };
                tally.add(image, row, &read(a)?, &read(b)?);
            }
        }
        Ok(tally.finish())
    }
}

fn common_shape(a: Format, b: Format) -> Result<Shape> {
    a.check_limits()?;
    if a.shape.with_layout(b.shape.layout) != b.shape {
        return Err(Error::invalid("shape", format!("{} cannot be compared with {}", a.shape, b.shape)));
    }
    if a.shape.values() == 0 {
        return Err(Error::invalid("shape", format!("{} has no pixels to compare", a.shape)));
    }
    Ok(a.shape)
}

#[cfg(test)]
mod tests;
