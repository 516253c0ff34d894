//! What the CPU and the GPU agree on: the constants of the method, and the plan for one image.

use std::ops::Range;

use super::Passes;
use super::axis::Axis;
use crate::exec::Run;
use crate::stage::Cost;
use crate::{Result, Shape};

/// A term counts fully while its pivot is this share of the largest diagonal entry. Under a
/// condition number of 1e4, every pivot is at least five times that.
pub(super) const LEAST_PIVOT: f64 = 2e-5;
/// The largest diagonal entry is taken to be at least this share of the Gaussian's weight, so that
/// the order falls as a fit moves into a large hole.
pub(super) const SOLID_WEIGHT: f64 = 0.01;
/// Under this share of the Gaussian's weight there is no fit.
pub(super) const LEAST_WEIGHT: f64 = 1e-9;
/// [`LEAST_PIVOT`] for the polynomial of the whole image, which is solved in f64.
pub(super) const LEAST_FORM_PIVOT: f64 = 1e-13;

/// Nodes that add up longer cells do so in f64.
const LONGEST_F32_CELL: f64 = 512.0;

/// The biweight's limit over the median residual: three deviations of normal noise.
pub(super) const LIMIT_PER_MEDIAN: f64 = 4.447806655517;
/// A point has moved if its fit changed by this share of the limit.
pub(super) const LEAST_MOVE: f64 = 0.01;
/// Rounding moves a fit by up to this share of the largest fit at a point with weight, so neither the limit
/// nor a move is smaller. It is a fifth of the filter's stated error.
pub(super) const FIT_RESOLUTION: f64 = 2e-5;
/// The same for the scaled heights themselves, which are near 1 and in f64.
pub(super) const HEIGHT_RESOLUTION: f64 = 1e-14;
/// At a step, points can lose and regain weight without end. So after this many fits a residual only grows,
/// and a point with no weight, which can then never regain any, does not count as moving.
pub(super) const FREE_PASSES: usize = 15;
/// The surface has settled when at most one point in this many has moved.
pub(super) const POINTS_PER_MOVE: u64 = 10_000;

/// The columns of a tile of the form's sums, and the values that are added as one tree.
pub(super) const FORM_COLUMNS: usize = 256;
pub(super) const FORM_TREE: usize = 32;

#[derive(Debug)]
pub(super) struct Model {
    pub order: usize,
    pub x: Axis,
    pub y: Axis,
    /// The most fits to make.
    pub passes: usize,
    /// Whether to make only one more once the surface has settled.
    pub stops_early: bool,
    pub fill: bool,
    /// Whether the moments are f64. In a hole the fit extrapolates, which magnifies their errors, and
    /// a long cell's sums lose digits.
    pub precise: bool,
}

impl Model {
    pub fn new(size: [usize; 2], sigma: [f64; 2], order: usize, fill: bool) -> Self {
        let long_cells =
            (0..2).any(|axis| Axis::new(size[axis], sigma[axis], 3.0).pixels_per_node() > LONGEST_F32_CELL);
        let precise = long_cells || (fill && order > 0);
        // A strip just wide enough to be well posed then errs by a third of the tolerance.
        let nodes_per_sigma = if precise { 7.0 } else { [3.0, 4.0, 5.0][order] };
        let [x, y] = [0, 1].map(|axis| Axis::new(size[axis], sigma[axis], nodes_per_sigma));
        Self { order, x, y, passes: 1, stops_early: false, fill, precise }
    }

    pub fn is_robust(&self) -> bool {
        self.passes > 1
    }

    /// Whether the pixels are the nodes along both axes.
    pub fn is_direct(&self) -> bool {
        self.x.is_direct() && self.y.is_direct()
    }

    /// The powers of an offset that the normal equations need.
    pub fn powers(&self) -> usize {
        2 * self.order + 1
    }

    /// The moments after the pass along y alone: of the weights, then of weight times height.
    pub fn half_moments(&self) -> usize {
        self.powers() + self.order + 1
    }

    /// The different entries of the normal equations: the matrix, then the right-hand side.
    pub fn moments(&self) -> usize {
        terms(2 * self.order) + terms(self.order)
    }

    /// The multiply-adds that spread one pixel onto the grid.
    pub fn shrink_operations(&self) -> f64 {
        10.0 + 2.0 * (self.y.spread as f64 + self.x.spread as f64 / self.y.pixels_per_node())
    }

    /// The multiply-adds for one node's moments.
    pub fn convolve_operations(&self) -> f64 {
        (self.half_moments() * (2 * self.y.radius + 1) + self.moments() * (2 * self.x.radius + 1)) as f64
    }

    /// The multiply-adds that interpolate one pixel's moments and solve its equations.
    pub fn fit_operations(&self) -> f64 {
        self.moments() as f64 * (8.0 + self.y.spread as f64 + self.x.spread as f64 / self.y.pixels_per_node())
    }

    /// Work in the type of the moments.
    pub fn cost_of(&self, bytes: f64, operations: f64, f64_operations: f64) -> Cost {
        match self.precise {
            true => Cost { bytes, operations: 0.0, f64_operations: operations + f64_operations },
            false => Cost { bytes, operations, f64_operations },
        }
    }

    /// One pass, for one pixel.
    pub fn pass_cost(&self) -> Cost {
        let convolving = self.convolve_operations() / (self.x.pixels_per_node() * self.y.pixels_per_node());
        self.cost_of(16.0, self.shrink_operations() + convolving + self.fit_operations(), 20.0)
    }

    /// All passes, for one pixel. The stop rule usually ends them after a third.
    pub fn cost(&self) -> Cost {
        let (pass, count) =
            (self.pass_cost(), if self.stops_early { self.passes / 3 } else { self.passes } as f64);
        Cost {
            bytes: pass.bytes * count,
            operations: pass.operations * count,
            f64_operations: pass.f64_operations * count,
        }
    }

    /// Runs the passes over one surface. `fit` gets the pass's number and whether it is the last, and
    /// says whether the surface has settled.
    pub fn iterate(
        &self,
        run: &Run,
        mut fit: impl FnMut(&Run, usize, bool) -> Result<bool>,
    ) -> Result<Passes> {
        let (mut count, mut settled) = (0, false);
        loop {
            let last = settled || count + 1 == self.passes;
            let has_settled = fit(&share(run, &(count..count + 1), self.passes), count, last)?;
            count += 1;
            if last {
                return Ok(Passes { count, settled: self.stops_early.then_some(settled) });
            }
            settled = self.stops_early && has_settled;
        }
    }
}

/// Where one surface lies in an image.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub image: usize,
    pub plane: usize,
    /// Among the interleaved channels.
    pub offset: usize,
}

impl Place {
    /// Of the surface with this number, where an image's channels come before the next image.
    pub fn of(shape: Shape, surface: usize) -> Self {
        Self {
            image: surface / shape.channels,
            plane: surface % shape.channels / shape.interleaved(),
            offset: surface % shape.interleaved(),
        }
    }
}

/// Calls `work` for each channel of each image, with its part of the progress.
pub(super) fn each_surface<T>(
    run: &Run,
    shape: Shape,
    mut work: impl FnMut(&Run, Place) -> Result<T>,
) -> Result<Vec<T>> {
    let count = shape.batch * shape.channels;
    (0..count).map(|i| work(&share(run, &(i..i + 1), count), Place::of(shape, i))).collect()
}

/// The run for `part` of `whole` equal steps.
pub(super) fn share<'a>(run: &Run<'a>, part: &Range<usize>, whole: usize) -> Run<'a> {
    run.part(part.start as f64 / whole as f64..part.end as f64 / whole as f64)
}

/// Cuts `0..size` into pieces of `length`, and a shorter last one.
pub(super) fn cut(size: usize, length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size).step_by(length).map(move |start| start..start + length.min(size - start))
}

/// The rows of a tile of the form's sums. A large image has about a thousand tiles.
pub(super) fn form_rows(height: usize, width: usize) -> usize {
    (height * width.div_ceil(FORM_COLUMNS)).div_ceil(1024).next_multiple_of(16)
}

/// The monomials in x and y up to a degree.
pub(super) const fn terms(degree: usize) -> usize {
    (degree + 1) * (degree + 2) / 2
}

/// The distance between pixels in the form's coordinates, which run from -1 to 1.
pub(super) fn form_step(pixels: usize) -> f64 {
    2.0 / pixels as f64
}
