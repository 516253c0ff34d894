//! The heights that a robust filter admits.
//!
//! The first fit is unweighted, so one marker such as -9999 among micrometres would swamp the form and
//! every f32 moment before the biweight could reject it. Heights that wild count as holes from the start.

use bytemuck::{Pod, Zeroable};

/// The heights from which the fences are set.
pub(super) const SAMPLES: usize = 256;
/// The places that each sample tries, until one is measured.
pub(super) const PROBES: usize = 64;
/// Fewer samples say too little about the surface to set fences.
pub(super) const FEWEST_SAMPLES: usize = 8;
/// The steps of the R2 sequence, which covers any rectangle evenly: 2³² over the plastic number and its square.
pub(super) const ROW_STEP: u32 = 0xC13F_A9A9;
pub(super) const COLUMN_STEP: u32 = 0x91E1_0DA6;
/// The bulk of the samples leaves out one in this many at each end.
pub(super) const SAMPLES_PER_TAIL: usize = 32;
/// How many ranges of the bulk a height may lie outside it. The biweight copes with nearer spikes.
pub(super) const BULK_RANGES: f64 = 256.0;
/// The same for the middle half, against markers that are too many to be a tail. It is 2²⁴, from which
/// on f32 cannot hold both the marker and the surface.
pub(super) const MIDDLE_RANGES: f64 = 16_777_216.0;

/// The lowest and the highest height that has weight. `Fences` in `common.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Fences {
    low: f64,
    high: f64,
}

impl Fences {
    /// Admits every measured height.
    pub const OPEN: Self = Self { low: f64::MIN, high: f64::MAX };

    /// The fences of a surface whose heights `height_at` gives by row and column.
    pub fn around(rows: usize, columns: usize, height_at: impl Fn(usize, usize) -> f64) -> Self {
        let place =
            |probe: usize, step: u32, size: usize| ((probe as u32).wrapping_mul(step) as usize * size) >> 32;
        let probe = |probe| height_at(place(probe, ROW_STEP, rows), place(probe, COLUMN_STEP, columns));
        let sample = |first| (first..SAMPLES * PROBES).step_by(SAMPLES).map(probe).find(|z| z.is_finite());
        let mut samples: Vec<f64> = (0..SAMPLES).filter_map(sample).collect();
        if samples.len() < FEWEST_SAMPLES {
            return Self::OPEN;
        }
        samples.sort_by(f64::total_cmp);

        let without_tails =
            |tail: usize| Self { low: samples[tail], high: samples[samples.len() - 1 - tail] };
        let fences = Self::OPEN.narrowed(without_tails(samples.len() / SAMPLES_PER_TAIL), BULK_RANGES);
        let middle = without_tails(samples.len() / 4);
        if middle.low < middle.high { fences.narrowed(middle, MIDDLE_RANGES) } else { fences }
    }

    /// Admits only what also lies within so many `ranges` of `part`.
    fn narrowed(self, part: Self, ranges: f64) -> Self {
        let margin = ranges * (part.high - part.low);
        Self { low: self.low.max(part.low - margin), high: self.high.min(part.high + margin) }
    }

    /// False for holes too.
    #[inline(always)]
    pub fn admit(self, height: f64) -> bool {
        (height >= self.low) & (height <= self.high)
    }
}

/// Whether any of these packed heights is wild. Beside a perfect flat every feature would be, so there none is.
pub(in crate::ops) fn has_wild_heights(heights: &[f64], columns: usize) -> bool {
    let fences =
        Fences::around(heights.len() / columns, columns, |row, column| heights[row * columns + column]);
    fences.low < fences.high && heights.iter().any(|&z| !z.is_nan() && !fences.admit(z))
}
