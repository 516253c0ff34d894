//! Reductions: sums, statistics and histograms of a whole batch, or of each of its channels.

mod cpu;
mod cursor;
mod driver;
mod floats;
mod gpu;
mod histogram;
mod integers;
mod leaders;
mod lines;
mod packed;
mod plain;
mod record;
#[cfg(test)]
mod reference;
mod spec;
mod stage;
mod stats;
mod sums;
#[cfg(test)]
mod tests;
mod total;
mod tree;
mod tuning;
mod workloads;

pub use histogram::Histogram;
use record::{Kind, Record};
pub(super) use spec::FAMILY;
pub use stats::{Position, Stats};
pub use total::Total;

use super::Execute;
use crate::exec::{CheckedSource, Input, Output, Run};
use crate::{Device, Error, Format, Image, Operation, Result, Shape, StripSource};

/// An operation whose output is a small record, not a picture.
///
/// [`Device::reduce`] runs one and reads the record. [`Device::apply`] leaves the record where the image
/// is, so a call on a device image does not wait:
///
/// ```
/// use warpwright::{Device, Image, Reduction, Shape, Sum, Total};
///
/// let device = Device::cpu();
/// let image = device.upload(&Image::from_slice(Shape::new(1, 2, 2), &[1u8, 20, 3, 40])?)?;
/// let sum = Sum::new().with_per_channel(true);
/// let record = device.apply(&sum, &image)?;
/// assert_eq!(sum.decode(image.format(), &record)?, [Total::Integer(4), Total::Integer(60)]);
/// # Ok::<(), warpwright::Error>(())
/// ```
pub trait Reduction: Operation {
    /// The result for the whole batch, or for one channel.
    type Value;

    /// Reads the record that this operation made from an image of the format `input`, and waits for it if
    /// it is on a device. There is one value, or one for each channel.
    fn decode(&self, input: Format, record: &Image) -> Result<Vec<Self::Value>>;
}

/// Which values go into which result.
#[derive(Clone, Copy, Debug, Default)]
struct Scope {
    per_channel: bool,
    skip_nan: bool,
}

impl Scope {
    fn results(self, shape: Shape) -> usize {
        if self.per_channel { shape.channels } else { 1 }
    }

    /// How many results take turns along a row.
    fn side_by_side(self, shape: Shape) -> usize {
        if self.per_channel { shape.interleaved() } else { 1 }
    }
}

/// Adds up the values: integers exactly, and floats in f64.
///
/// Its record is one row with a pixel for each result. The pixel is an `f64`, or for integers four `i32`
/// that make a little-endian `i128`.
///
/// ```
/// use warpwright::{Device, Image, Shape, Sum, Total};
///
/// let image = Image::from_slice(Shape::new(1, 3, 1), &[1.5, f32::NAN, 2.0])?;
/// assert_eq!(Device::cpu().reduce(&Sum::new().with_skip_nan(true), &image)?, [Total::Float(3.5)]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Sum(Scope);

/// Finds the [`Stats`] of the values in one pass. Only [`decode`](Reduction::decode) can read its record.
///
/// ```
/// use warpwright::{Device, Image, Shape, Statistics};
///
/// let image = Image::from_slice(Shape::new(1, 2, 2), &[1u8, 20, 3, 40])?;
/// let channels = Device::cpu().reduce(&Statistics::new().with_per_channel(true), &image)?;
/// assert_eq!((channels[0].mean(), channels[1].std()), (2.0, 10.0));
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Statistics(Scope);

macro_rules! tree_reduction {
    ($type:ty, $name:literal, $kind:expr, $value:ty, $decode:expr) => {
        impl $type {
            /// One result for the whole batch, which a NaN makes NaN.
            pub fn new() -> Self {
                Self::default()
            }

            /// Gives a result for each channel.
            #[must_use]
            pub fn with_per_channel(self, per_channel: bool) -> Self {
                Self(Scope { per_channel, ..self.0 })
            }

            /// Leaves out the values that are NaN.
            #[must_use]
            pub fn with_skip_nan(self, skip_nan: bool) -> Self {
                Self(Scope { skip_nan, ..self.0 })
            }
        }

        impl Execute for $type {
            fn name(&self) -> &'static str {
                $name
            }

            fn describe(&self, input: Format) -> Result<Format> {
                Ok($kind.format(input.dtype, Shape::new(1, self.0.results(input.shape), 1)))
            }

            fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
                let reduce = |run: &Run, input: Input, record: &mut Image| {
                    stage::reduce(run, $kind, self.0, input, record)
                };
                driver::reduce(run, self.0, self.describe(input.format())?, input, output, &reduce)
            }
        }

        impl Reduction for $type {
            type Value = $value;

            fn decode(&self, input: Format, record: &Image) -> Result<Vec<$value>> {
                let record = downloaded(self, input, record)?;
                let records = record.as_slice::<u8>()?.chunks(record.format().pixel_bytes());
                let records = records.map(|bytes| Record::read($kind, input.dtype, bytes)).enumerate();
                Ok(records.map(|(result, record)| $decode(&record, result, input, self.0)).collect())
            }
        }
    };
}

tree_reduction!(Sum, "sum", Kind::Sum, Total, |record: &Record, _, _, _| record.sums.total());
tree_reduction!(Statistics, "summarise", Kind::Statistics, Stats, Stats::of_record);

/// A packed host copy of a record, which must be of the kind that `operation` makes from `input`.
fn downloaded(operation: &dyn Operation, input: Format, record: &Image) -> Result<Image<'static>> {
    let expected = operation.output_format(input)?;
    if record.format() != expected {
        return Err(Error::invalid(
            "record",
            format!("is {}, but that of {input} is {expected}", record.format()),
        ));
    }
    record.to_host()
}

impl Device {
    /// The sum of all values. See [`Sum`] for more choices.
    pub fn sum(&self, image: &Image) -> Result<Total> {
        Ok(self.reduce(&Sum::new(), image)?.remove(0))
    }

    /// The count, sum, mean, deviation and extremes of all values. See [`Statistics`] for more choices.
    pub fn stats(&self, image: &Image) -> Result<Stats> {
        Ok(self.reduce(&Statistics::new(), image)?.remove(0))
    }

    /// Runs a reduction and waits for its results: one, or one for each channel.
    pub fn reduce<R: Reduction>(&self, reduction: &R, image: &Image) -> Result<Vec<R::Value>> {
        reduction.decode(image.format(), &self.apply(reduction, image)?)
    }

    /// The same, for an image that need not fit in memory.
    pub fn reduce_strips<R: Reduction>(
        &self,
        reduction: &R,
        source: &mut dyn StripSource,
    ) -> Result<Vec<R::Value>> {
        let source = &mut CheckedSource::new(source);
        let input = source.format();
        let mut record = Image::zeros(reduction.output_format(input)?)?;
        let run = self.run(reduction.name(), &[])?;
        crate::device::execute(&run, reduction, Input::Strips(source), Output::Image(record.reborrow_mut()))?;
        reduction.decode(input, &record)
    }
}
