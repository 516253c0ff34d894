//! The result of [`Statistics`](super::Statistics).

use std::fmt;

use super::record::{Extreme, Record, Sums};
use super::{Scope, Total};
use crate::{Format, Layout, Shape};

/// Where a value lies in a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Position {
    /// The image in the batch.
    pub image: usize,
    /// The row in that image.
    pub row: usize,
    /// The pixel in that row.
    pub column: usize,
    /// The value in that pixel.
    pub channel: usize,
}

impl Position {
    /// Counts from zero along each axis.
    pub const fn new(image: usize, row: usize, column: usize, channel: usize) -> Self {
        Self { image, row, column, channel }
    }

    /// Of the value at `index` in memory order, with no padding.
    fn at(index: usize, shape: Shape) -> Self {
        let (pixel, planes) = (index / shape.interleaved(), shape.planes());
        let (row, sheet) = (pixel / shape.width, pixel / shape.width / shape.height);
        Self::new(
            sheet / planes,
            row % shape.height,
            pixel % shape.width,
            sheet % planes + index % shape.interleaved(),
        )
    }

    fn memory_order(self, layout: Layout) -> [usize; 4] {
        match layout {
            Layout::Interleaved => [self.image, self.row, self.column, self.channel],
            Layout::Planar => [self.image, self.channel, self.row, self.column],
        }
    }
}

/// The count, sum, mean, deviation and extremes of some values.
///
/// Unless NaNs are skipped, one makes all but the count NaN, and both positions are those of the first.
/// If none is left to count, the sum is zero and the rest are NaN.
///
/// ```
/// use warpwright::{Device, Image, Position, Shape};
///
/// let stats = Device::cpu().stats(&Image::from_slice(Shape::new(2, 2, 1), &[2u8, 6, 6, 2])?)?;
/// assert_eq!((stats.mean(), stats.std(), stats.max()), (4.0, 2.0, 6.0));
/// assert_eq!(stats.max_position(), Some(Position::new(0, 0, 1, 0)));
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Stats {
    sums: Sums,
    /// The minimum and the maximum.
    extremes: [Option<(f64, Position)>; 2],
    layout: Layout,
}

impl Stats {
    pub(super) fn of_record(record: &Record, result: usize, input: Format, scope: Scope) -> Self {
        let place = |index: usize| match input.shape.layout {
            Layout::Planar if scope.per_channel => {
                Position { channel: result, ..Position::at(index, Shape { channels: 1, ..input.shape }) }
            }
            _ => Position::at(index, input.shape),
        };
        let found = |extreme: Extreme, key| {
            (extreme != Extreme::NONE)
                .then(|| (Extreme::value(key, input.dtype), place(extreme.index as usize)))
        };
        let [min, max] = record.extremes;
        Self {
            sums: record.sums,
            extremes: [found(min, min.key), found(max, !max.key)],
            layout: input.shape.layout,
        }
    }

    /// How many values there are, without the NaNs if those were skipped.
    pub fn count(&self) -> u64 {
        match self.sums {
            Sums::Float(moments) => moments.count as u64,
            Sums::Integer(powers) => powers.count as u64,
        }
    }

    /// The same bits as [`Sum`](super::Sum) gives.
    pub fn sum(&self) -> Total {
        self.sums.total()
    }

    /// The sum over the count.
    pub fn mean(&self) -> f64 {
        // Rounding must not take the mean of equal values away from them.
        let mean = self.sum().to_f64() / self.count() as f64;
        if mean.is_finite() { mean.max(self.min()).min(self.max()) } else { mean }
    }

    /// The standard deviation, which divides by the count.
    pub fn std(&self) -> f64 {
        let moments = self.sums.moments();
        let variance =
            (moments.squares - moments.deviations / moments.count * moments.deviations) / moments.count;
        if variance < 0.0 { 0.0 } else { variance.sqrt() }
    }

    /// The least value. −0 is below +0.
    pub fn min(&self) -> f64 {
        self.extremes[0].map_or(f64::NAN, |(value, _)| value)
    }

    /// The greatest value.
    pub fn max(&self) -> f64 {
        self.extremes[1].map_or(f64::NAN, |(value, _)| value)
    }

    /// The first place of the least value, in the order of the image's layout.
    pub fn min_position(&self) -> Option<Position> {
        self.extremes[0].map(|(_, position)| position)
    }

    /// The first place of the greatest value, in the order of the image's layout.
    pub fn max_position(&self) -> Option<Position> {
        self.extremes[1].map(|(_, position)| position)
    }

    /// The same, for a chunk that starts at `origin` in a larger image.
    #[must_use]
    pub fn moved_by(mut self, origin: Position) -> Self {
        for (_, position) in self.extremes.iter_mut().flatten() {
            position.image = position.image.saturating_add(origin.image);
            position.row = position.row.saturating_add(origin.row);
            position.column = position.column.saturating_add(origin.column);
            position.channel = position.channel.saturating_add(origin.channel);
        }
        self
    }

    /// The statistics of two chunks together: exact for integers, and in f64 for floats. The positions do
    /// not depend on the order of merging.
    #[must_use]
    pub fn merge(&self, other: &Self) -> Self {
        let extremes = [(0, 1.0), (1, -1.0)].map(|(side, sign): (usize, f64)| {
            let rank = |value: f64| if value.is_nan() { f64::NAN.copysign(-1.0) } else { sign * value };
            [self.extremes[side], other.extremes[side]].into_iter().flatten().min_by(|a, b| {
                let earlier = a.1.memory_order(self.layout).cmp(&b.1.memory_order(self.layout));
                rank(a.0).total_cmp(&rank(b.0)).then(earlier)
            })
        });
        Self { sums: self.sums.merge(other.sums), extremes, layout: self.layout }
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stats")
            .field("count", &self.count())
            .field("sum", &self.sum())
            .field("mean", &self.mean())
            .field("std", &self.std())
            .field("min", &self.min())
            .field("max", &self.max())
            .field("min_position", &self.min_position())
            .field("max_position", &self.max_position())
            .finish()
    }
}
