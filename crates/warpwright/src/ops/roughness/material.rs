//! The material ratio curve, and the parameters that are read from it.

use std::cmp::Ordering;

use super::field::SECONDS_PER_POINT;
use super::figure::{FLAT, TOO_FEW_POINTS, Value};
use crate::Result;
use crate::exec::Run;
use crate::ops::regress::cpu::map;

/// The share of the curve through which the core's line is fitted.
const CORE_SHARE: f64 = 0.4;
/// With fewer points that share holds no line.
const FEWEST_POINTS: usize = 5;

/// The measured heights, from the highest down. Point i of n stands at the material ratio i / (n - 1), and
/// straight lines join them.
pub(super) struct Curve(Vec<f64>);

/// What lies beyond a level, at one end of the curve.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    /// Its share of the area.
    ratio: f64,
    /// Its volume over the whole area.
    pub volume: f64,
}

/// The Sk or Rk family.
#[derive(Clone, Copy)]
pub(super) struct Core {
    pub height: f64,
    pub peaks: f64,
    pub pits: f64,
    /// The material ratios at the core's top and foot.
    pub ratios: [Value; 2],
}

impl Curve {
    /// Some height must have been measured.
    pub fn of(run: &Run, heights: &[f64]) -> Result<Self> {
        let mut sorted = heights.to_vec();
        sorted.retain(|z| !z.is_nan());
        let threads = run.threads_for(sorted.len() as f64 * SECONDS_PER_POINT);
        // Cut at their medians, the parts can be sorted apart.
        let mut parts = vec![&mut sorted[..]];
        while parts.len() < threads {
            parts = map(&run.part(0.0..0.0), threads, parts, halves)?.into_iter().flatten().collect();
        }
        map(run, threads, parts, |part| part.sort_unstable_by(descending))?;
        Ok(Self(sorted))
    }

    /// The height at which this share of the area is material.
    pub fn height_at(&self, ratio: f64) -> f64 {
        let place = ratio * (self.0.len() - 1) as f64;
        let (above, below) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        above + place.fract() * (below - above)
    }

    /// The material above a height.
    pub fn above(&self, level: f64) -> Tail {
        let count = self.0.partition_point(|&z| z > level);
        self.tail(count, |index| self.0[index] - level)
    }

    /// The void below a height.
    pub fn below(&self, level: f64) -> Tail {
        let count = self.0.len() - self.0.partition_point(|&z| z >= level);
        self.tail(count, |index| level - self.0[self.0.len() - 1 - index])
    }

    /// From one end of the curve, `count` points lie beyond a level, each by its `excess`.
    fn tail(&self, count: usize, excess: impl Fn(usize) -> f64) -> Tail {
        let Some(last) = count.checked_sub(1) else { return Tail { ratio: 0.0, volume: 0.0 } };
        let whole_steps: f64 = (0..last).map(|index| (excess(index) + excess(index + 1)) / 2.0).sum();
        let part_step =
            if count < self.0.len() { excess(last) / (excess(last) - excess(count)) } else { 0.0 };
        let steps = (self.0.len() - 1) as f64;
        Tail {
            ratio: (last as f64 + part_step) / steps,
            volume: (whole_steps + part_step * excess(last) / 2.0) / steps,
        }
    }

    pub fn core(&self) -> Result<Core, &'static str> {
        if self.0.len() < FEWEST_POINTS {
            return Err(TOO_FEW_POINTS);
        }
        let (top, foot) = self.core_line();
        let (peaks, pits) = (self.above(top), self.below(foot));
        // The height of the triangle that has the tail's area and base.
        let triangle = |tail: Tail| if tail.ratio > 0.0 { 2.0 * tail.volume / tail.ratio } else { 0.0 };
        let is_flat = self.0.first() == self.0.last();
        Ok(Core {
            height: top - foot,
            peaks: triangle(peaks),
            pits: triangle(pits),
            ratios: if is_flat { [Err(FLAT); 2] } else { [Ok(peaks.ratio), Ok(1.0 - pits.ratio)] },
        })
    }

    /// The heights at the ratios 0 and 1 of the least-squares line through the flattest 40% of the curve.
    fn core_line(&self) -> (f64, f64) {
        let last = self.0.len() - 1;
        let span = (CORE_SHARE * last as f64).round() as usize;
        let fall = |start: &usize| self.0[*start] - self.0[start + span];
        let start = (0..=last - span).min_by(|a, b| fall(a).total_cmp(&fall(b))).unwrap_or(0);

        let (part, middle) = (&self.0[start..=start + span], span as f64 / 2.0);
        let (mut sum, mut moment, mut spread) = (0.0, 0.0, 0.0);
        for (index, z) in part.iter().enumerate() {
            // About its first height, a level part gives exactly a level line.
            let (offset, z) = (index as f64 - middle, z - part[0]);
            sum += z;
            moment += offset * z;
            spread += offset * offset;
        }
        let (mean, slope) = (part[0] + sum / part.len() as f64, moment / spread);
        let at = |index: usize| mean + slope * (index as f64 - start as f64 - middle);
        (at(0), at(last))
    }
}

fn descending(a: &f64, b: &f64) -> Ordering {
    b.total_cmp(a)
}

/// The higher half and the lower half.
fn halves(heights: &mut [f64]) -> [&mut [f64]; 2] {
    let middle = heights.len() / 2;
    if middle > 0 {
        heights.select_nth_unstable_by(middle, descending);
    }
    heights.split_at_mut(middle).into()
}
