//! Along one axis: which inputs make each output, and with what weights. `gpu/axis.cuh` and `gpu/weights.cu`
//! do the same arithmetic, step for step.

use std::f64::consts::PI;
use std::ops::Range;

/// Pillow's weights for u8 are whole numbers of 2⁻²².
pub(super) const FRACTION_BITS: u32 = 22;

/// The sizes along one axis.
#[derive(Clone, Debug)]
pub(super) struct Side {
    /// Of the whole input, and of the whole result.
    pub from: usize,
    pub to: usize,
    /// Those of the whole result that are made. All others count from the first of them.
    pub outputs: Range<usize>,
    /// Inputs that have been cropped away before the first.
    pub skipped: usize,
}

impl Side {
    pub fn whole(from: usize, to: usize) -> Self {
        Self { from, to, outputs: 0..to, skipped: 0 }
    }

    pub fn ratio(&self) -> f64 {
        self.from as f64 / self.to as f64
    }

    pub fn is_kept(&self) -> bool {
        self.from == self.to
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Filter {
    /// The overlap of two pixels.
    Box,
    /// `Linear`, without its rounding.
    Tent,
    Linear,
    Cubic,
    Lanczos,
}

#[derive(Clone, Debug)]
pub(super) struct Axis {
    pub side: Side,
    pub weighting: Weighting,
    /// The most inputs that an output has.
    pub taps: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Weighting {
    Trapezoid(Trapezoid),
    Curve(Curve),
}

/// Weights that are exact, and so cheap that a kernel needs no table. Lengths are whole numbers of a step that
/// divides half a pixel of both grids. At a distance `d` the weight is `min(reach - |d|, cap) * unit`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trapezoid {
    pub half_input: i64,
    pub half_output: i64,
    pub reach: i64,
    pub cap: i64,
    /// A power of two that keeps the weights' total under 1, so that no sum overflows.
    pub unit: f64,
}

/// Weights as Pillow computes them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Curve {
    pub filter: Filter,
    pub ratio: f64,
    /// How far it reaches to each side, in input pixels.
    pub support: f64,
    /// From input pixels to the curve's own argument.
    pub narrowing: f64,
}

impl Axis {
    pub fn new(filter: Filter, side: Side) -> Self {
        let (weighting, taps) = match filter {
            Filter::Box | Filter::Tent => {
                let trapezoid = Trapezoid::new(filter, &side);
                let taps = match filter {
                    _ if side.is_kept() => 1,
                    Filter::Box if side.from.is_multiple_of(side.to) => side.from / side.to,
                    _ => (trapezoid.reach as usize).div_ceil(trapezoid.half_input as usize),
                };
                (Weighting::Trapezoid(trapezoid), taps)
            }
            _ => {
                let curve = Curve::new(filter, &side);
                (Weighting::Curve(curve), (2.0 * curve.support).ceil() as usize)
            }
        };
        Self { taps: taps.min(side.from), side, weighting }
    }

    /// The same for some of its outputs.
    pub fn part(&self, outputs: &Range<usize>) -> Self {
        let first = self.side.outputs.start;
        Self { side: Side { outputs: first + outputs.start..first + outputs.end, ..self.side }, ..*self }
    }

    /// The same for an input that starts so much later.
    pub fn skipping(&self, inputs: usize) -> Self {
        Self { side: Side { skipped: self.side.skipped + inputs, ..self.side.clone() }, ..*self }
    }

    pub fn outputs(&self) -> usize {
        self.side.outputs.len()
    }

    /// The inputs of one output. Neither end ever moves back from one output to the next.
    pub fn window(&self, output: usize) -> Range<usize> {
        let output = self.side.outputs.start + output;
        let (first, end) = match &self.weighting {
            Weighting::Trapezoid(trapezoid) => trapezoid.ends(output),
            Weighting::Curve(curve) => curve.ends(output),
        };
        first - self.side.skipped..end.min(self.side.from).min(first + self.taps) - self.side.skipped
    }

    /// The inputs of some outputs.
    pub fn inputs(&self, outputs: Range<usize>) -> Range<usize> {
        self.window(outputs.start).start..self.window(outputs.end - 1).end
    }

    /// How far apart the first and the last window start, at most, in a run of this many outputs.
    pub fn most_advance(&self, outputs: usize) -> usize {
        // The margin is more than the rounding error of a centre.
        ((outputs - 1) as f64 * self.side.ratio() + 1e-3) as usize + 1
    }

    /// No run of this many outputs has more inputs.
    pub fn most_inputs(&self, outputs: usize) -> usize {
        (self.most_advance(outputs) + self.taps).min(self.side.from)
    }

    /// About the inverse of [`Self::most_inputs`], and at least one.
    pub fn outputs_within(&self, inputs: usize) -> usize {
        match inputs >= self.side.from {
            true => self.side.to,
            false => (inputs.saturating_sub(1 + self.taps) as f64 / self.side.ratio()) as usize + 1,
        }
    }

    /// Replaces `weights` by those of an output's window, and returns that. A curve's add up to 1.
    pub fn weights(&self, output: usize, weights: &mut Vec<f64>) -> Range<usize> {
        let window = self.window(output);
        let inputs = window.clone().map(|input| input + self.side.skipped);
        let output = self.side.outputs.start + output;
        weights.clear();
        match &self.weighting {
            Weighting::Trapezoid(trapezoid) => {
                weights.extend(inputs.map(|input| trapezoid.weight(input, output)))
            }
            Weighting::Curve(curve) => {
                weights.extend(inputs.map(|input| curve.weight(input, output)));
                let total: f64 = weights.iter().sum();
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
        }
        window
    }
}

impl Trapezoid {
    fn new(filter: Filter, side: &Side) -> Self {
        let divisor = greatest_common_divisor(side.from, side.to);
        let (half_input, half_output) = ((side.to / divisor) as i64, (side.from / divisor) as i64);
        let (reach, cap) = match filter {
            Filter::Box => (half_input + half_output, 2 * half_input.min(half_output)),
            _ => (2 * half_input.max(half_output), 2 * half_input.max(half_output)),
        };
        let most_total = cap * (reach / half_input + 1);
        Self {
            half_input,
            half_output,
            reach,
            cap,
            unit: 1.0 / (most_total as u64).next_power_of_two() as f64,
        }
    }

    fn centre(&self, output: usize) -> i64 {
        (2 * output as i64 + 1) * self.half_output
    }

    /// No length that finding the ends of so many outputs takes is larger.
    pub fn furthest_place(&self, outputs: usize) -> i64 {
        self.centre(outputs) + self.reach + self.half_input
    }

    fn ends(&self, output: usize) -> (usize, usize) {
        let nearest_edge = |place: i64| ((place + self.half_input).max(0) / (2 * self.half_input)) as usize;
        (nearest_edge(self.centre(output) - self.reach), nearest_edge(self.centre(output) + self.reach - 1))
    }

    fn weight(&self, input: usize, output: usize) -> f64 {
        let distance = (2 * input as i64 + 1) * self.half_input - self.centre(output);
        (self.reach - distance.abs()).min(self.cap) as f64 * self.unit
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Curve {
    fn new(filter: Filter, side: &Side) -> Self {
        let lobes = match filter {
            // Each pixel is then its own only input.
            _ if side.is_kept() => 0.5,
            Filter::Cubic => 2.0,
            Filter::Lanczos => 3.0,
            _ => 1.0,
        };
        let widening = side.ratio().max(1.0);
        Self { filter, ratio: side.ratio(), support: lobes * widening, narrowing: 1.0 / widening }
    }

    fn centre(&self, output: usize) -> f64 {
        (output as f64 + 0.5) * self.ratio
    }

    fn ends(&self, output: usize) -> (usize, usize) {
        let centre = self.centre(output);
        ((centre - self.support + 0.5) as usize, (centre + self.support + 0.5) as usize)
    }

    fn weight(&self, input: usize, output: usize) -> f64 {
        let x = ((input as f64 - self.centre(output) + 0.5) * self.narrowing).abs();
        match self.filter {
            Filter::Linear if x < 1.0 => 1.0 - x,
            Filter::Cubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Filter::Cubic if x < 2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            Filter::Lanczos if x < 3.0 => sinc(x) * sinc(x / 3.0),
            _ => 0.0,
        }
    }
}

/// sin(πx) / πx for x ≥ 0, by Taylor's series: the sines of libraries differ between devices.
fn sinc(x: f64) -> f64 {
    // The first term that is left out is under 2⁻⁵⁹.
    const TERMS: i32 = 10;
    let half_turns = (x + 0.5) as i32;
    let rest = x - f64::from(half_turns);
    let (square, mut series) = ((rest * PI) * (rest * PI), 1.0);
    for term in (1..=TERMS).rev() {
        series = 1.0 - square * (1.0 / f64::from(2 * term * (2 * term + 1))) * series;
    }
    match half_turns {
        0 => series,
        _ => series * if half_turns % 2 == 0 { rest } else { -rest } / x,
    }
}
