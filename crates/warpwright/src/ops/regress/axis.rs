//! One axis of the filter: the grid of nodes that stands in for its pixels, and the taps on it.
//!
//! Every entry of a pixel's normal equations is a Gaussian moment, and so is smooth on the scale
//! of σ. Pixels are therefore spread onto a few nodes per σ with B-splines of degree 7, convolved
//! there, and interpolated back with the same splines. The taps undo the blur of both splines.
//! When nodes would be about as dense as pixels, the pixels are the nodes.

use std::ops::Range;

/// The nodes that one pixel touches.
pub(super) const SPREAD: usize = 8;
/// Positions are whole numbers of ticks, so that every device cuts an axis into the same cells.
pub(super) const TICKS: usize = 8;
/// No axis has a larger radius, which lets the taps travel as a kernel argument.
pub(super) const MAX_RADIUS: usize = 78;

/// Taps end at this many σ. A parabola through a thin strip still feels points at 6 σ.
const REACH: f64 = 7.0;
/// The shortest step, in ticks, at which a grid is cheaper than the pixels.
const MIN_STEP: usize = 10;
/// A long axis keeps this many cells however wide the Gaussian, so that its work stays parallel.
const MIN_CELLS: f64 = 64.0;
/// Terms of the series that undoes the splines.
const SHARPENING_TERMS: usize = 17;

#[derive(Debug)]
pub(super) struct Axis {
    pub pixels: usize,
    /// Ticks from one node to the next. The pixels between two nodes make a cell.
    pub step: usize,
    /// [`SPREAD`], or 1 where the pixels are the nodes. Cell `c` touches nodes `c..c + spread`.
    pub spread: usize,
    pub nodes: usize,
    /// How many nodes the taps reach on each side.
    pub radius: usize,
    sigma: f64,
    /// The length in which offsets are measured: σ, or the axis if that is shorter.
    unit: f64,
}

impl Axis {
    pub fn new(pixels: usize, sigma: f64, nodes_per_sigma: f64) -> Self {
        let unit = sigma.min(pixels as f64);
        let longest = (pixels as f64 / MIN_CELLS).max(4.0);
        let step = ((unit / nodes_per_sigma).min(longest) * TICKS as f64) as usize;
        let (step, spread) = if step < MIN_STEP { (TICKS, 1) } else { (step, SPREAD) };
        let nodes = (pixels - 1) * TICKS / step + spread;
        let radius = ((REACH * sigma * TICKS as f64 / step as f64) as usize).min(nodes - 1);
        Self { pixels, step, spread, nodes, radius, sigma, unit }
    }

    pub fn is_direct(&self) -> bool {
        self.spread == 1
    }

    /// Whether both axes have the same splines and taps.
    pub fn has_tables_of(&self, other: &Self) -> bool {
        let key = |axis: &Self| (axis.step, axis.radius, axis.sigma, axis.unit);
        key(self) == key(other)
    }

    pub fn pixels_per_node(&self) -> f64 {
        self.step as f64 / TICKS as f64
    }

    pub fn cell(&self, pixel: usize) -> usize {
        pixel * TICKS / self.step
    }

    /// How many ticks a pixel lies into its cell.
    pub fn phase(&self, pixel: usize) -> usize {
        pixel * TICKS % self.step
    }

    /// The first pixel of a cell, or the end of the axis.
    pub fn cell_start(&self, cell: usize) -> usize {
        (cell * self.step).div_ceil(TICKS).min(self.pixels)
    }

    /// The nodes that some of these pixels touch.
    pub fn nodes_of(&self, pixels: &Range<usize>) -> Range<usize> {
        self.cell(pixels.start)..self.cell(pixels.end - 1) + self.spread
    }

    /// The pixels that touch some of these nodes.
    pub fn pixels_of(&self, nodes: &Range<usize>) -> Range<usize> {
        self.cell_start((nodes.start + 1).saturating_sub(self.spread))..self.cell_start(nodes.end)
    }

    /// The nodes that the taps reach from these.
    pub fn reach_of(&self, nodes: &Range<usize>) -> Range<usize> {
        nodes.start.saturating_sub(self.radius)..(nodes.end + self.radius).min(self.nodes)
    }

    /// The weights of a pixel's nodes, for each phase.
    pub fn splines(&self) -> impl Iterator<Item = [f64; SPREAD]> {
        (0..self.step).map(|phase| spline_weights(phase as f64 / self.step as f64))
    }

    /// The taps of offset^`power` times the Gaussian, from `-radius` to `radius`. They are exactly even or odd.
    pub fn taps(&self, power: usize) -> Vec<f64> {
        let margin = if self.is_direct() { 0 } else { SHARPENING_TERMS };
        let end = (self.radius + margin) as isize;
        // The Gaussian is scaled so that its weight over an image without holes is about 1.
        let scale = 1.0 / (self.unit.max(0.4) * std::f64::consts::TAU.sqrt());
        let samples: Vec<f64> = (-end..=end)
            .map(|node| node as f64 * self.pixels_per_node())
            .map(|x| scale * (-0.5 * (x / self.sigma).powi(2)).exp() * (x / self.unit).powi(power as i32))
            .collect();
        if self.is_direct() { samples } else { sharpen(&samples)[margin..samples.len() - margin].to_vec() }
    }
}

/// The B-splines of degree 7 that overlap at `t` of the way through a cell, by de Boor's recurrence.
fn spline_weights(t: f64) -> [f64; SPREAD] {
    let mut weights = [0.0; SPREAD];
    weights[0] = 1.0;
    for degree in 1..SPREAD {
        for i in (0..=degree).rev() {
            let rising = if i > 0 { (t + (degree - i) as f64) * weights[i - 1] } else { 0.0 };
            weights[i] = (rising + ((i + 1) as f64 - t) * weights[i]) * (1.0 / degree as f64);
        }
    }
    // Products of the tails would be subnormal, which is slow on a CPU.
    weights.map(|weight| if weight < 1e-15 { 0.0 } else { weight })
}

/// Divides the spectrum by that of two splines, sinc^16. With s = sin(ω/2) the quotient is
/// (asin s / s)^16, a power series in s², and s² is the second difference [-1/4, 1/2, -1/4].
fn sharpen(samples: &[f64]) -> Vec<f64> {
    let mut series = [1.0; SHARPENING_TERMS];
    for n in 1..SHARPENING_TERMS {
        series[n] = series[n - 1] * ((2 * n - 1) * (2 * n - 1)) as f64 / (2 * n * (2 * n + 1)) as f64;
    }
    for _ in 0..(2 * SPREAD).ilog2() {
        series = std::array::from_fn(|n| (0..=n).map(|i| series[i] * series[n - i]).sum());
    }
    let mut sum = vec![0.0; samples.len()];
    for coefficient in series.into_iter().rev() {
        let mut before = 0.0;
        for i in 0..sum.len() - 1 {
            let difference = 0.5 * sum[i] - 0.25 * (before + sum[i + 1]);
            before = std::mem::replace(&mut sum[i], difference + coefficient * samples[i]);
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_axis_outgrows_the_largest_radius() {
        for pixels in (1..700).chain([4096, 50_000, 1 << 30]) {
            for sigma in (0..400).map(|i| 0.1 * 1.06f64.powi(i)) {
                for density in [3.0, 4.0, 5.0, 7.0] {
                    assert!(Axis::new(pixels, sigma, density).radius <= MAX_RADIUS, "{pixels} {sigma}");
                }
            }
        }
    }
}
