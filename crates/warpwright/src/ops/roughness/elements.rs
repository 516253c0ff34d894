//! RSm: the mean width of a profile's elements, each a peak and the pit beside it.

use super::figure::{Value, finite};
use super::slopes::Mean;

/// A peak counts from this share of Rp, and a pit from this share of Rv.
const LEAST_HEIGHT: f64 = 0.1;
/// An element is left out if one hole takes more than this share of it, and so could hide a peak.
const WIDEST_HOLE: f64 = 0.1;

/// In points, for heights about their mean line. Elements that start with a peak and with a pit both count.
pub(super) fn mean_width(heights: &[f64], rp: f64, rv: f64) -> Value {
    let (peak, pit) = (LEAST_HEIGHT * rp, LEAST_HEIGHT * rv);
    let inverted: Vec<f64> = heights.iter().map(|z| -z).collect();
    let mean = Mean::of([widths(heights, peak, pit), widths(&inverted, pit, peak)].concat()).value();
    finite(mean, "no whole peak and pit were measured")
}

/// The distances from one rise through the mean line, on the way from a pit to a peak, to the next.
fn widths(heights: &[f64], peak: f64, pit: f64) -> Vec<f64> {
    let points: Vec<(usize, f64)> =
        heights.iter().copied().enumerate().filter(|(_, z)| !z.is_nan()).collect();
    // Each rise is the number of the point before it, and its position.
    let (mut rises, mut latest, mut after_pit) = (Vec::new(), None, false);
    for (number, pair) in points.windows(2).enumerate() {
        let ((from, before), (to, after)) = (pair[0], pair[1]);
        after_pit |= before < -pit;
        if before <= 0.0 && after > 0.0 {
            latest = Some((number, from as f64 + (to - from) as f64 * before / (before - after)));
        }
        if after_pit && after > peak {
            rises.extend(latest.take());
            after_pit = false;
        }
    }
    let width = |pair: &[(usize, f64)]| {
        let ((first, start), (last, end)) = (pair[0], pair[1]);
        let holes = points[first..=last + 1].windows(2).map(|pair| pair[1].0 - pair[0].0 - 1);
        (holes.max()? as f64 <= WIDEST_HOLE * (end - start)).then_some(end - start)
    };
    rises.windows(2).filter_map(width).collect()
}
