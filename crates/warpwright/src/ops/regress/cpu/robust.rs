//! What one robust pass hands to the next.

use super::simd::Real;
use crate::ops::regress::model::{FIT_RESOLUTION, HEIGHT_RESOLUTION, LEAST_MOVE, LIMIT_PER_MEDIAN};

/// How a pass weighs the scaled residuals of the one before. The default gives every point weight.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    /// One over the biweight's limit.
    pub inverse_limit: f32,
    /// A point has moved if its residual changed by more.
    least_move: f32,
    /// Whether the free passes are over, so that residuals only grow.
    closing: bool,
}

impl Limits {
    /// From the two middle magnitudes of the residuals.
    pub fn new([lower, upper]: [f32; 2], changes: Changes, closing: bool) -> Self {
        let resolution =
            (FIT_RESOLUTION as f32 * f32::from_bits(changes.largest_fit)).max(HEIGHT_RESOLUTION as f32);
        let limit = ((LIMIT_PER_MEDIAN / 2.0) as f32 * (lower + upper)).max(resolution);
        Self { inverse_limit: 1.0 / limit, least_move: (LEAST_MOVE as f32 * limit).max(resolution), closing }
    }

    /// Replaces the previous pass's scaled residuals in a row.
    #[inline(always)]
    pub fn hand_over<T: Real>(self, new: &[f64], fitted: &[T], scale: f64, residuals: &mut [f32]) -> Changes {
        let (mut moved, mut largest_fit) = (0u32, 0);
        for ((new, &fitted), residual) in new.iter().zip(fitted).zip(residuals) {
            let (before, after) = (*residual, (new * scale) as f32);
            let after = if self.closing & (after.abs() < before.abs()) { before } else { after };
            let had_weight = before.abs() * self.inverse_limit < 1.0;
            moved += u32::from(((after - before).abs() > self.least_move) & (had_weight | !self.closing));
            let fit = (fitted.into() as f32).abs();
            let counts = had_weight & !after.is_nan() & !fit.is_nan();
            largest_fit = largest_fit.max(if counts { fit.to_bits() } else { 0 });
            *residual = after;
        }
        Changes { moved: moved.into(), largest_fit }
    }
}

/// What a pass did to some points.
#[derive(Clone, Copy, Default)]
pub(super) struct Changes {
    pub moved: u64,
    /// The bits of the largest magnitude that was fitted at a point with weight.
    largest_fit: u32,
}

impl Changes {
    pub fn and(self, other: Self) -> Self {
        Self { moved: self.moved + other.moved, largest_fit: self.largest_fit.max(other.largest_fit) }
    }
}
