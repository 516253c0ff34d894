//! The taps along one axis, and the order in which they are summed.

use std::ops::Range;
use std::sync::Arc;

use crate::simd::Real;
use crate::{Error, Result};

/// Taps that one chain of fused multiply-adds sums.
pub(super) const GROUP: usize = 32;
/// Taps whose groups are added up before they join the total.
pub(super) const PART: usize = 32 * GROUP;
/// With 16 parts a value passes through at most 32 + 31 + 15 roundings in a pass, so two passes in f32 stay
/// under 1e-5.
pub(super) const MOST_IN_F32: usize = 16 * PART;
/// Gains outside this range could overflow or vanish in f32 between the passes.
pub(super) const GAINS_IN_F32: Range<f64> = 1e-15..1e15;
pub(super) const MOST: usize = (1 << 20) + 1;

/// Where a Gaussian is cut off, as in SciPy.
pub(super) fn usual_radius(sigma: f64) -> usize {
    (4.0 * sigma + 0.5) as usize
}

/// Taps as the user gave them, or the argument at fault and why.
#[derive(Clone, Debug)]
pub(super) struct Taps(Result<Arc<[f64]>, (&'static str, String)>);

impl Taps {
    /// Leaves an axis as it is.
    pub fn identity() -> Self {
        Self(Ok([1.0].into()))
    }

    pub fn refused(argument: &'static str, message: String) -> Self {
        Self(Err((argument, message)))
    }

    pub fn listed(argument: &'static str, taps: Vec<f64>) -> Self {
        if !(1..=MOST).contains(&taps.len()) {
            return Self::refused(argument, format!("has {} taps; give 1 to {MOST}", taps.len()));
        }
        match taps.iter().find(|tap| !tap.is_finite()) {
            Some(tap) => Self::refused(argument, format!("has the tap {tap}; taps must be finite")),
            None => Self(Ok(taps.into())),
        }
    }

    pub fn uniform(size: usize) -> Self {
        match size {
            1..=MOST => Self(Ok(vec![1.0 / size as f64; size].into())),
            _ => Self::refused("size", format!("a box of {size} pixels must be 1 to {MOST} a side")),
        }
    }

    pub fn gaussian(sigma: f64, radius: Option<usize>) -> Self {
        if !(sigma >= 0.0 && sigma.is_finite()) {
            return Self::refused("sigma", format!("{sigma} must be a finite number of pixels, 0 or more"));
        }
        let argument = if radius.is_some() { "radius" } else { "sigma" };
        let radius = radius.unwrap_or(usual_radius(sigma));
        if radius > MOST / 2 {
            return Self::refused(argument, format!("is too large: the radius may be up to {}", MOST / 2));
        }
        if sigma == 0.0 {
            return Self::identity();
        }
        let weight = |tap: usize| (-0.5 * (tap.abs_diff(radius) as f64 / sigma).powi(2)).exp();
        let weights: Vec<f64> = (0..=2 * radius).map(weight).collect();
        let total: f64 = weights.iter().sum();
        Self(Ok(weights.iter().map(|weight| weight / total).collect()))
    }

    pub fn is_identity(&self) -> bool {
        self.0.as_deref().is_ok_and(|taps| taps == [1.0])
    }

    pub fn checked(&self) -> Result<&[f64]> {
        self.0.as_deref().map_err(|(argument, message)| Error::invalid(argument, message))
    }
}

/// One pass as a correlation: output `i` weighs input `i - before + k` with `taps[k]`.
#[derive(Clone, Debug)]
pub(super) struct Pass {
    pub taps: Vec<f64>,
    pub before: usize,
}

impl Pass {
    pub fn new(taps: &[f64], correlation: bool) -> Self {
        match correlation {
            true => Self { taps: taps.to_vec(), before: taps.len() / 2 },
            false => Self { taps: taps.iter().rev().copied().collect(), before: (taps.len() - 1) / 2 },
        }
    }

    /// Inputs around an output, on both sides together.
    pub fn halo(&self) -> usize {
        self.taps.len() - 1
    }

    /// The inputs of `outputs`. Both sides get the longer one's reach, which a reflection may lead to.
    pub fn inputs(&self, outputs: Range<usize>) -> Range<isize> {
        let reach = self.taps.len() as isize / 2;
        outputs.start as isize - reach..outputs.end as isize + reach
    }

    pub fn is_identity(&self) -> bool {
        self.taps == [1.0]
    }

    /// What it makes of ones.
    pub fn sum(&self) -> f64 {
        self.taps.iter().sum()
    }

    fn gain(&self) -> f64 {
        self.taps.iter().map(|tap| tap.abs()).sum()
    }

    pub fn suits_f32(&self) -> bool {
        self.taps.len() <= MOST_IN_F32 && GAINS_IN_F32.contains(&self.gain())
    }

    /// Whether f32 also holds what both passes leave for a third.
    pub fn suits_f32_after(&self, other: &Self) -> bool {
        GAINS_IN_F32.contains(&(self.gain() * other.gain()))
    }

    pub fn rounded<R: Real>(&self) -> Vec<R> {
        self.taps.iter().map(|&tap| R::from_f64(tap)).collect()
    }
}
