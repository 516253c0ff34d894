//! Packed heights, as the parameters read them.

use std::ops::Range;

use super::Lines;
use crate::exec::Run;
use crate::ops::regress::cpu::map;
use crate::{Image, Result};

/// The points of one task.
const BAND: usize = 1 << 15;
/// What a pass costs one core for a point, roughly.
pub(super) const SECONDS_PER_POINT: f64 = 1e-8;

/// f64 heights in host memory, with NaN in holes.
#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    pub heights: &'a [f64],
    pub rows: usize,
    pub columns: usize,
}

impl<'a> Field<'a> {
    pub fn of(image: &'a Image) -> Result<Self> {
        Ok(Self { heights: image.as_slice()?, rows: image.shape().height, columns: image.shape().width })
    }

    pub fn row(&self, row: usize) -> &'a [f64] {
        &self.heights[row * self.columns..][..self.columns]
    }

    pub fn line_count(&self, lines: Lines) -> usize {
        lines.along([self.rows, self.columns])
    }

    pub fn line(&self, lines: Lines, index: usize) -> Vec<f64> {
        match lines {
            Lines::Rows => self.row(index).to_vec(),
            Lines::Columns => self.heights[index..].iter().step_by(self.columns).copied().collect(),
        }
    }

    pub fn threads(&self, run: &Run) -> usize {
        run.threads_for(self.heights.len() as f64 * SECONDS_PER_POINT)
    }
}

/// Shares out `count` lines of `length` points. The bands do not depend on the threads, so neither do sums.
pub(super) fn in_bands<T: Send>(
    run: &Run,
    count: usize,
    length: usize,
    work: impl Fn(Range<usize>) -> T + Sync,
) -> Result<Vec<T>> {
    let lines = BAND.div_ceil(length);
    let bands = (0..count).step_by(lines).map(|first| first..count.min(first + lines)).collect();
    map(run, run.threads_for((count * length) as f64 * SECONDS_PER_POINT), bands, work)
}
