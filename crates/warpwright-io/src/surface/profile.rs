//! Puts a profile whose positions fit no grid onto even steps.

use super::scan::Scan;
use crate::length::Spacing;

/// A gap of more than this many typical steps was not measured, and is not interpolated across.
const WIDEST_GAP: f64 = 5.0;
/// Fewer points than this with repeated positions are more likely a slip than rounding.
const FEWEST_ROUNDED: usize = 8;

/// The profile with x ascending, if its positions run in one direction.
pub(super) fn on_even_steps(xs: &[f64], heights: &[f64]) -> Option<Scan> {
    let mut points: Vec<(f64, f64)> = xs.iter().copied().zip(heights.iter().copied()).collect();
    points.retain(|(x, z)| !(x.is_nan() && z.is_nan()));
    if points.first()?.0 > points.last()?.0 {
        points.reverse();
    }
    let (first, last) = (points[0].0, points[points.len() - 1].0);
    let step = (last - first) / (points.len() - 1) as f64;
    let mut gaps: Vec<f64> = points.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    if !step.is_normal() || !gaps.iter().all(|&gap| gap >= 0.0) {
        return None;
    }
    gaps.sort_unstable_by(f64::total_cmp);
    let positions = (0..points.len()).map(|index| (first + index as f64 * step).min(last));

    let (heights, note) = if gaps[0] > 0.0 {
        let widest = WIDEST_GAP * gaps[gaps.len() / 2];
        let holes = if gaps[gaps.len() - 1] > widest { ", with holes in its widest gaps" } else { "" };
        let note = format!(
            "its positions are uneven, so the profile was resampled linearly to {} even steps{holes}; \
             --text-layout matrix reads the columns as heights",
            gaps.len()
        );
        (positions.map(|x| interpolate(&points, x, widest)).collect(), note)
    } else {
        // The least gap is the last printed digit, and rounding moves no position further than that.
        let digit = *gaps.iter().find(|&&gap| gap > 0.0)?;
        let is_rounding = positions.zip(&points).all(|(even, (x, _))| (x - even).abs() <= digit);
        if !is_rounding || points.len() < FEWEST_ROUNDED {
            return None;
        }
        let note = "its positions have too few digits to differ, so the points were taken as evenly spaced";
        (points.iter().map(|&(_, z)| z).collect(), note.to_owned())
    };
    let spacing = Some(Spacing { x: step, y: step });
    Some(Scan { rows: 1, columns: points.len(), heights, spacing, notes: vec![note], ..Scan::default() })
}

fn interpolate(points: &[(f64, f64)], x: f64, widest: f64) -> f64 {
    let after = points.partition_point(|&(position, _)| position <= x).clamp(1, points.len() - 1);
    let ((x0, z0), (x1, z1)) = (points[after - 1], points[after]);
    match (x - x0) / (x1 - x0) {
        ..=1e-9 => z0,
        0.999_999_999.. => z1,
        _ if x1 - x0 > widest => f64::NAN,
        share => z0 + share * (z1 - z0),
    }
}
