//! Counting values in equal bins. Counts are exact, so their order is free.

mod cpu;
mod gpu;
mod stage;

use std::ops::RangeInclusive;

use super::{Reduction, Scope, downloaded, driver};
use crate::exec::{Input, Output, Run};
use crate::ops::Execute;
use crate::{DType, Error, Format, Image, Result, Shape};

/// In all channels together.
pub(super) const MOST_BINS: usize = 1 << 22;

/// Counts the values in equal bins, as `numpy.histogram` does in f64. A bin includes its lower edge, and the
/// last one its upper edge too. NaNs, and values outside the range, are not counted.
///
/// Its record is one row with a pixel for each bin of each result. The pixel is two `i32` that make a
/// little-endian `u64`.
///
/// ```
/// use warpwright::{Device, Histogram, Image, Shape};
///
/// let image = Image::from_slice(Shape::new(1, 5, 1), &[0u8, 63, 64, 200, 255])?;
/// assert_eq!(Device::cpu().reduce(&Histogram::new(4, 0.0..=256.0), &image)?, [[2, 1, 0, 2]]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Histogram {
    bins: Bins,
    scope: Scope,
}

/// `Bins` in the kernel.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Bins {
    low: f64,
    high: f64,
    width: f64,
    per_unit: f64,
    count: usize,
}

impl Bins {
    #[inline(always)]
    fn edge(&self, bin: f64) -> f64 {
        bin * self.width + self.low
    }

    /// The bin of `value`, or `count` if it has none. The estimate is off by at most one, and the edges decide.
    #[inline(always)]
    fn of(&self, value: f64) -> f64 {
        let last = (self.count - 1) as f64;
        let estimate = ((value - self.low) * self.per_unit).floor();
        let bin = if estimate < last { estimate } else { last };
        let down = if value < self.edge(bin) { 1.0 } else { 0.0 };
        let up = if (bin < last) & (value >= self.edge(bin + 1.0)) { 1.0 } else { 0.0 };
        if (value >= self.low) & (value <= self.high) { bin - down + up } else { last + 1.0 }
    }
}

impl Histogram {
    /// One histogram for the whole batch. All channels together may have up to 2²² bins.
    pub fn new(bins: usize, range: RangeInclusive<f64>) -> Self {
        let (low, high) = range.into_inner();
        let (width, per_unit) = ((high - low) / bins as f64, bins as f64 / (high - low));
        Self { bins: Bins { low, high, width, per_unit, count: bins }, scope: Scope::default() }
    }

    /// Gives a histogram for each channel.
    #[must_use]
    pub fn with_per_channel(self, per_channel: bool) -> Self {
        Self { scope: Scope { per_channel, ..self.scope }, ..self }
    }

    /// The lower edge of each bin, and then the upper edge of the last.
    pub fn edges(&self) -> impl Iterator<Item = f64> + use<> {
        let bins = self.bins;
        (0..bins.count).map(move |bin| bins.edge(bin as f64)).chain([bins.high])
    }
}

impl Execute for Histogram {
    fn name(&self) -> &'static str {
        "count"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        let (Bins { low, high, width, per_unit, count }, results) =
            (self.bins, self.scope.results(input.shape));
        if !(1..=MOST_BINS / results).contains(&count) {
            return Err(Error::invalid(
                "bins",
                format!("must be from 1 to {}, not {count}", MOST_BINS / results),
            ));
        }
        if !(low < high && (high - low).is_finite()) {
            return Err(Error::invalid(
                "range",
                format!("must be finite and rise, which {low:?} to {high:?} does not"),
            ));
        }
        if width < 4.0 * f64::EPSILON * low.abs().max(high.abs()) || !per_unit.is_finite() {
            let message =
                format!("{low:?} to {high:?} is too narrow for {count} bins in f64; widen it or use fewer");
            return Err(Error::invalid("range", message));
        }
        Ok(Format::new(Shape::new(1, results * count, 2), DType::I32))
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        let count = |run: &Run, input: Input, record: &mut Image| stage::count(run, self, input, record);
        driver::reduce(run, self.scope, self.describe(input.format())?, input, output, &count)
    }
}

impl Reduction for Histogram {
    type Value = Vec<u64>;

    fn decode(&self, input: Format, record: &Image) -> Result<Vec<Vec<u64>>> {
        let record = downloaded(self, input, record)?;
        let counts: &[u64] = bytemuck::cast_slice(record.as_slice::<u8>()?);
        Ok(counts.chunks(self.bins.count).map(<[u64]>::to_vec).collect())
    }
}
