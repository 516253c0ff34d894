//! Weighted sums along rows that have been turned into lanes.

use super::Run;
use super::weights::{Sum, Weights};
use crate::simd::{Simd, Vector};

const MOST_TOGETHER: usize = 4;

/// Calls `take` with each sum of the run: its column within the run, its channel, and its weights' total.
/// `turned` has a vector for each of the run's values.
#[inline(always)]
pub(super) fn sum_pixels<S: Simd, W: Sum>(
    simd: S,
    (run, channels): (&Run, usize),
    weights: &Weights<W>,
    turned: &[W],
    take: impl FnMut(usize, usize, W, Vector<S, W>),
) {
    match channels {
        1 => sum_together::<S, W, 1>(simd, (run, 1), weights, turned, take),
        3 => sum_together::<S, W, 3>(simd, (run, 3), weights, turned, take),
        4 => sum_together::<S, W, MOST_TOGETHER>(simd, (run, 4), weights, turned, take),
        _ => sum_together::<S, W, 1>(simd, (run, channels), weights, turned, take),
    }
}

/// Takes `TOGETHER` channels at a time.
#[inline(always)]
fn sum_together<S: Simd, W: Sum, const TOGETHER: usize>(
    simd: S,
    (run, channels): (&Run, usize),
    weights: &Weights<W>,
    turned: &[W],
    mut take: impl FnMut(usize, usize, W, Vector<S, W>),
) {
    let lanes = Vector::<S, W>::LEN;
    for (column, x) in run.columns.clone().enumerate() {
        let (taps, weights) = weights.of(x);
        let window = &turned[(taps.first_input * channels - run.values.start) * lanes..];
        for group in 0..channels / TOGETHER {
            // Enlarging has these few taps, whose loop would cost more than their arithmetic.
            let sums = match weights.len() {
                2 => weigh::<S, W, TOGETHER>(simd, window, &weights[..2], channels, group),
                4 => weigh::<S, W, TOGETHER>(simd, window, &weights[..4], channels, group),
                _ => weigh::<S, W, TOGETHER>(simd, window, weights, channels, group),
            };
            for (index, sum) in sums.into_iter().enumerate() {
                take(column, group * TOGETHER + index, taps.total, sum);
            }
        }
    }
}

#[inline(always)]
fn weigh<S: Simd, W: Sum, const TOGETHER: usize>(
    simd: S,
    window: &[W],
    weights: &[W],
    channels: usize,
    group: usize,
) -> [Vector<S, W>; TOGETHER] {
    let (lanes, mut sums) = (Vector::<S, W>::LEN, [Vector::splat(simd, W::EMPTY); TOGETHER]);
    for (pixel, &weight) in
        window[..weights.len() * channels * lanes].chunks_exact(channels * lanes).zip(weights)
    {
        for (index, sum) in sums.iter_mut().enumerate() {
            let values = Vector::load(simd, &pixel[(group * TOGETHER + index) * lanes..]);
            *sum = W::add_products(*sum, values, weight);
        }
    }
    sums
}
