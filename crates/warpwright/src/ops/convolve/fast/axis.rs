//! One axis of the fast blur: its nodes, and the Gaussian on them.
//!
//! A node's spline is three boxes of one step, convolved. The same splines spread the pixels and interpolate the
//! result, so the Gaussian on the nodes is narrower by the variance of two of them. It ends early enough that all three
//! stay within the exact window. What it then lacks of the tails is nearly all of the error.
//!
//! Nodes lie at whole steps from the first pixel, whatever the size. A part of an image that starts at such a step
//! therefore has the whole's bits.

use std::f64::consts::{PI, TAU};

use super::regrid::Weights;
use crate::Border;
use crate::ops::convolve::taps::{Taps, usual_radius};

/// How many σ the nodes' taps may end short of the exact ones. That keeps an axis within 1.5e-4 of the range on the
/// worst input, and so three within 5e-4.
const MOST_SHORTFALL: f64 = 0.31;
/// A node's sum in f32 has under three times as many terms. Past this step, the nodes are too few to cost anything.
const LONGEST_STEP: usize = 256;
/// An axis within the window keeps this many steps, so that the splines past its ends stay a small share.
const FEWEST_STEPS: usize = 16;
const MOST_STEPS_IN_A_MATRIX: usize = 256;
/// The Fourier terms of a Gaussian whose σ is over an eighth of its period. The next is under 1e-16.
const FOURIER_TERMS: usize = 11;

/// Pixels from one node to the next, or 1 if nodes would be too coarse.
pub(in crate::ops::convolve) fn step(sigma: f64) -> usize {
    let radius = usual_radius(sigma) as f64;
    let reaches_far_enough = |&step: &usize| {
        let end = (node_radius(sigma, step) as f64 + 0.5) * step as f64;
        radius + 0.5 - end <= MOST_SHORTFALL * sigma
    };
    (2..=LONGEST_STEP.min((sigma / 5.0) as usize)).rev().find(reaches_far_enough).unwrap_or(1)
}

/// Of the nodes' taps. The two splines reach the rest of the way.
fn node_radius(sigma: f64, step: usize) -> usize {
    (usual_radius(sigma) - 3 * (step - 1)) / step
}

/// In steps. A box has the variance (step² − 1) / 12, and there are six.
fn node_sigma(sigma: f64, step: usize) -> f64 {
    (sigma * sigma - (step * step - 1) as f64 / 2.0).sqrt() / step as f64
}

pub(super) struct Axis {
    /// Absent if the pixels serve as nodes.
    pub grid: Option<Grid>,
    pub blur: NodeBlur,
}

pub(super) enum NodeBlur {
    Taps(Taps),
    /// With the border folded in.
    Matrix(Weights),
}

impl Axis {
    pub fn new(sigma: f64, pixels: usize, border: Border) -> Self {
        let repeats = !matches!(border, Border::Replicate | Border::Constant);
        let (step, radius) = (step(sigma), usual_radius(sigma));
        if radius == 0 || pixels == 1 && border != Border::Constant {
            return Self { grid: None, blur: NodeBlur::Taps(Taps::identity()) };
        }
        if step == 1 && border != Border::Wrap {
            return Self { grid: None, blur: NodeBlur::Taps(Taps::gaussian(sigma, None)) };
        }
        // Where every window covers the whole axis, it would cost more and more to follow the border.
        if step > 1 && radius >= pixels && pixels <= MOST_STEPS_IN_A_MATRIX * step {
            let step = step.min(pixels / FEWEST_STEPS).max(2);
            let grid = Grid::new(pixels, step, 1, if repeats { Border::Replicate } else { border });
            let values =
                if repeats { grid.repeating_matrix(sigma, border) } else { grid.clamped_matrix(sigma) };
            let (nodes, border) = (grid.nodes, Border::Replicate);
            let matrix = Weights { values, taps: nodes, advance: 0, start: 0, outputs: nodes, border };
            return Self { grid: Some(grid), blur: NodeBlur::Matrix(matrix) };
        }
        // Past a border that does not repeat, all nodes are alike, and the taps' own border stands for them.
        let radius = node_radius(sigma, step);
        Self {
            grid: Some(Grid::new(pixels, step, if repeats { radius } else { 1 }, border)),
            blur: NodeBlur::Taps(Taps::gaussian(node_sigma(sigma, step), Some(radius))),
        }
    }
}

pub(super) struct Grid {
    pixels: usize,
    step: usize,
    nodes: usize,
    /// How many nodes come before the one whose spline starts at the first pixel.
    lead: usize,
    /// What the nodes see past the ends.
    border: Border,
    /// It sums to one.
    spline: Vec<f64>,
}

impl Grid {
    /// With `margin` nodes at each end that lie wholly outside the pixels.
    fn new(pixels: usize, step: usize, margin: usize, border: Border) -> Self {
        let two_boxes = |at: usize| (at + 1).min((2 * step - 1).saturating_sub(at));
        let three_boxes = |at: usize| (at.saturating_sub(step - 1)..=at).map(two_boxes).sum::<usize>();
        let spline = (0..3 * step - 2).map(|at| three_boxes(at) as f64 / step.pow(3) as f64).collect();
        let lead = margin + 2;
        Self { pixels, step, nodes: lead + pixels.div_ceil(step) + margin, lead, border, spline }
    }

    /// The pixel under the first weight of a node's spline.
    fn start(&self, node: usize) -> isize {
        (node as isize - self.lead as isize) * self.step as isize
    }

    pub fn shrinking(&self) -> Weights {
        let Self { step, nodes, border, .. } = *self;
        let (values, taps) = (self.spline.clone(), self.spline.len());
        Weights { values, taps, advance: step, start: self.start(0), outputs: nodes, border }
    }

    /// Each pixel lies under three splines.
    pub fn expanding(&self) -> Weights {
        let weight = |at: usize| self.spline.get(at).map_or(0.0, |weight| weight * self.step as f64);
        let values = (0..self.step).flat_map(|phase| [2, 1, 0].map(|back| weight(phase + back * self.step)));
        let (start, border) = (self.lead as isize - 2, Border::Replicate);
        Weights { values: values.collect(), taps: 3, advance: 1, start, outputs: self.pixels, border }
    }

    /// The outermost nodes stand for all that lie beyond them.
    fn clamped_matrix(&self, sigma: f64) -> Vec<f64> {
        let (nodes, radius) = (self.nodes, node_radius(sigma, self.step));
        let taps = Taps::gaussian(node_sigma(sigma, self.step), Some(radius));
        let from_centre = &taps.checked().expect("it is narrower than the exact Gaussian")[radius..];
        let mut tails = vec![from_centre.iter().skip(nodes).sum::<f64>(); nodes + 1];
        let tap = |distance: usize| from_centre.get(distance).copied().unwrap_or(0.0);
        for distance in (0..nodes).rev() {
            tails[distance] = tails[distance + 1] + tap(distance);
        }
        let weight = |to: usize, from: usize| match from == 0 || from == nodes - 1 {
            true => tails[to.abs_diff(from)],
            false => tap(to.abs_diff(from)),
        };
        (0..nodes * nodes).map(|index| weight(index / nodes, index % nodes)).collect()
    }

    /// Each node stands for all its copies in the repeating image.
    fn repeating_matrix(&self, sigma: f64, border: Border) -> Vec<f64> {
        let (nodes, step, pixels) = (self.nodes, self.step as f64, self.pixels as f64);
        // The period, and the sum of a position and its reflection.
        let (period, turn) = match border {
            Border::Reflect => (2.0 * pixels, Some(-1.0)),
            Border::Mirror => (2.0 * pixels - 2.0, Some(0.0)),
            _ => (pixels, None),
        };
        let width = node_sigma(sigma, self.step) * step / period;
        let copies = |distance: f64| {
            let term = |k: f64| (-2.0 * (PI * k * width).powi(2)).exp() * (TAU * k * distance / period).cos();
            step / period * (1.0 + 2.0 * (1..=FOURIER_TERMS).map(|k| term(k as f64)).sum::<f64>())
        };
        let first_centre = self.start(0) as f64 + (self.spline.len() - 1) as f64 / 2.0;
        let reflected =
            |sum: usize| turn.map_or(0.0, |turn| copies(2.0 * first_centre + sum as f64 * step - turn));
        let by_difference = Vec::from_iter((0..nodes).map(|difference| copies(difference as f64 * step)));
        let by_sum = Vec::from_iter((0..2 * nodes).map(reflected));

        // The nodes took in copies of the end pixels, which must come out again. A mirror does not repeat the end
        // pixel itself, so half of that must too. The outermost nodes are those pixels.
        let at_the_end = if border == Border::Mirror { 0.5 } else { 0.0 };
        let share_past = |node: usize, end: isize, direction: isize| {
            let share = |(x, weight): (isize, &f64)| match (x - end) * direction {
                0 => at_the_end * weight,
                1.. => *weight,
                _ => 0.0,
            };
            (self.start(node)..).zip(&self.spline).map(share).sum::<f64>()
        };
        let ends =
            [(0, 0, -1), (nodes - 1, self.pixels as isize - 1, 1)].map(|(outermost, end, direction)| {
                (outermost, Vec::from_iter((0..nodes).map(|node| share_past(node, end, direction))))
            });
        let row = |to: usize| {
            let plain =
                Vec::from_iter((0..nodes).map(|from| by_difference[to.abs_diff(from)] + by_sum[to + from]));
            let mut row = plain.clone();
            for (outermost, shares) in &ends {
                row[*outermost] -=
                    plain.iter().zip(shares).map(|(weight, share)| weight * share).sum::<f64>();
            }
            let total: f64 = row.iter().sum();
            row.into_iter().map(move |weight| weight / total)
        };
        (0..nodes).flat_map(row).collect()
    }
}
