//! The reductions by their definitions.

use super::Position;
use crate::testing::value_at;
use crate::{Image, Layout, Shape};

/// Each result's values and their positions, in memory order.
pub fn values(input: &Image, per_channel: bool, skip_nan: bool) -> Vec<Vec<(f64, Position)>> {
    let Shape { height, width, channels, layout, .. } = input.shape();
    let mut results = vec![Vec::new(); if per_channel { channels } else { 1 }];
    for index in 0..input.shape().values() {
        let (image, within) = (index / (height * width * channels), index % (height * width * channels));
        let (pixel, channel) = match layout {
            Layout::Interleaved => (within / channels, within % channels),
            Layout::Planar => (within % (height * width), within / (height * width)),
        };
        let value = value_at(input, image, pixel / width, pixel % width, channel);
        if !(skip_nan && value.is_nan()) {
            let position = Position::new(image, pixel / width, pixel % width, channel);
            results[if per_channel { channel } else { 0 }].push((value, position));
        }
    }
    results
}

/// Pairwise, so that its own error stays near one rounding.
pub fn sum(values: &[f64]) -> f64 {
    match values {
        [] => 0.0,
        [value] => *value,
        _ => sum(&values[..values.len() / 2]) + sum(&values[values.len() / 2..]),
    }
}

/// In two passes, with the mean's own error taken out.
pub fn std(values: &[f64]) -> f64 {
    let mean = |values: &[f64]| sum(values) / values.len() as f64;
    let centred = |values: &[f64], centre: f64| Vec::from_iter(values.iter().map(|value| value - centre));
    let deviations = centred(values, mean(values));
    mean(&Vec::from_iter(
        centred(&deviations, mean(&deviations)).iter().map(|deviation| deviation * deviation),
    ))
    .sqrt()
}

/// The first NaN, or else the first least value after multiplying by `sign`.
pub fn extreme(values: &[(f64, Position)], sign: f64) -> Option<(f64, Position)> {
    let nan = values.iter().find(|(value, _)| value.is_nan());
    nan.or(values.iter().min_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0)))).copied()
}

pub fn histogram(values: &[(f64, Position)], edges: &[f64]) -> Vec<u64> {
    let mut counts = vec![0; edges.len() - 1];
    for (value, _) in values.iter().filter(|(value, _)| (edges[0]..=edges[edges.len() - 1]).contains(value)) {
        counts[edges[..edges.len() - 1].partition_point(|edge| edge <= value) - 1] += 1;
    }
    counts
}
