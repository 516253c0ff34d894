//! From the grid of nodes to the fit at each pixel of a tile.

use std::ops::Range;

use super::Pass;
use super::robust::Changes;
use super::simd::{LANES, Product, Real, stride_for};
use super::solve::{CHUNK, solve};
use crate::image::{Region, Target};
use crate::ops::regress::axis::{SPREAD, TICKS};
use crate::ops::regress::model::cut;
use crate::simd::{Aligned, with_simd};

/// The rows that are interpolated together.
const GROUP: usize = 5;

/// One tile of each image that a pass writes. The last pass has `mean` or `residual` or both.
pub(super) struct Tile<'a> {
    pub region: Region,
    pub mean: Option<Target<'a>>,
    pub residual: Option<Target<'a>>,
    /// The scaled residuals that robust passes hand to each other.
    pub residuals: Option<Target<'a>>,
}

impl<T: Real> Pass<'_, T> {
    pub fn fit_tile(&self, grid: &[T], mut tile: Tile) -> Changes {
        let Region { rows, columns, .. } = tile.region.clone();
        let (x, y) = (&self.model.x, &self.model.y);
        let moments = self.convolve(grid, y.nodes_of(&rows), x.nodes_of(&columns));
        let fitted = self.interpolate_and_solve(&moments, &rows, &columns);
        self.finish(&fitted, &mut tile)
    }

    /// The moments at some nodes, as `[row][moment][column]`.
    fn convolve(&self, grid: &[T], rows: Range<usize>, columns: Range<usize>) -> Aligned<T> {
        let (model, level) = (self.model, self.channel.level);
        let (x, y) = (&model.x, &model.y);
        let reach = x.reach_of(&columns);
        let reach = reach.start / LANES * LANES..reach.end.next_multiple_of(LANES);
        // The pass along x reads zeros beyond the grid's edges.
        let half_stride = stride_for(reach.len() + 2 * x.radius + LANES);
        let mut half = Aligned::zeros(model.half_moments() * half_stride);
        let (grid_stride, stride) = (stride_for(x.nodes), stride_for(columns.len()));
        let mut moments = Aligned::zeros(rows.len() * model.moments() * stride);

        for (row, mut moments) in rows.zip(moments.chunks_mut(model.moments() * stride)) {
            let around = y.reach_of(&(row..row + 1));
            for (field, powers) in [model.powers(), model.order + 1].into_iter().enumerate() {
                let along_y = Product {
                    input: &grid[(2 * around.start + field) * grid_stride + reach.start..],
                    input_rows: around.len(),
                    input_stride: 2 * grid_stride,
                    taps: &self.y.taps[around.start + y.radius - row..],
                    tap_strides: [2 * y.radius + 1, 1],
                    output_rows: powers,
                    output_stride: half_stride,
                    width: reach.len(),
                };
                along_y.store(level, &mut half[x.radius..]);
                for k in 0..powers {
                    let along_x = Product {
                        input: &half[k * half_stride + columns.start - reach.start..],
                        input_rows: 2 * x.radius + 1,
                        input_stride: 1,
                        taps: &self.x.taps,
                        tap_strides: [2 * x.radius + 1, 1],
                        output_rows: powers - k,
                        output_stride: stride,
                        width: columns.len().next_multiple_of(LANES),
                    };
                    along_x.store(level, moments);
                    moments = &mut moments[(powers - k) * stride..];
                }
            }
        }
        moments
    }

    /// The fits of a tile, in rows of whole chunks.
    fn interpolate_and_solve(
        &self,
        moments: &[T],
        rows: &Range<usize>,
        columns: &Range<usize>,
    ) -> Aligned<T> {
        let (model, level) = (self.model, self.channel.level);
        let (y, node_rows, node_columns) = (&model.y, model.y.nodes_of(rows), model.x.nodes_of(columns));
        let (stride, line) = (stride_for(node_columns.len()), model.moments() * CHUNK);
        let fitted_stride = columns.len().next_multiple_of(CHUNK);
        let mut fitted = Aligned::zeros(rows.len() * fitted_stride);
        let (mut window, mut group) = (Aligned::zeros(node_rows.len() * line), Aligned::zeros(GROUP * line));
        let mut splines = Aligned::zeros((CHUNK + SPREAD) * CHUNK);

        for chunk in cut(columns.len(), CHUNK) {
            let nodes =
                self.lay_out_splines(columns.start + chunk.start..columns.start + chunk.end, &mut splines);
            for (i, node_row) in node_rows.clone().enumerate() {
                let moments = &moments[i * model.moments() * stride + nodes.start - node_columns.start..];
                self.interpolate_across(
                    moments,
                    stride,
                    nodes.len(),
                    &splines,
                    &mut window[i * line..][..line],
                );
                let Some(top) = (i + 1).checked_sub(y.spread) else { continue };
                let cell = node_row + 1 - y.spread;
                let (start, end) = (y.cell_start(cell).max(rows.start), y.cell_start(cell + 1).min(rows.end));
                for part in cut(end - start, GROUP) {
                    let first = start + part.start;
                    let lines = self.interpolate_down(&window[top * line..], first, part.len(), &mut group);
                    for (row, moments) in (first..).zip(lines.chunks(line).take(part.len())) {
                        let fitted = &mut fitted[(row - rows.start) * fitted_stride + chunk.start..][..CHUNK];
                        solve(level, model.order, moments, fitted);
                    }
                }
            }
        }
        fitted
    }

    /// Writes the weights of a chunk as `[node][column]`, and returns its nodes.
    fn lay_out_splines(&self, chunk: Range<usize>, splines: &mut [T]) -> Range<usize> {
        let (x, nodes) = (&self.model.x, self.model.x.nodes_of(&chunk));
        if !x.is_direct() {
            splines[..nodes.len() * CHUNK].fill(T::default());
            for (i, column) in chunk.enumerate() {
                let weights = &self.x.splines[x.phase(column) * SPREAD..][..SPREAD];
                for (node, &weight) in (x.cell(column) - nodes.start..).zip(weights) {
                    splines[node * CHUNK + i] = weight;
                }
            }
        }
        nodes
    }

    /// One row of nodes at the columns of a chunk, as `[moment][column]`.
    fn interpolate_across(&self, moments: &[T], stride: usize, nodes: usize, splines: &[T], line: &mut [T]) {
        if self.model.x.is_direct() {
            for (line, moments) in line.chunks_mut(CHUNK).zip(moments.chunks(stride)) {
                line[..nodes].copy_from_slice(&moments[..nodes]);
            }
            return;
        }
        let product = Product {
            input: splines,
            input_rows: nodes,
            input_stride: CHUNK,
            taps: moments,
            tap_strides: [stride, 1],
            output_rows: self.model.moments(),
            output_stride: CHUNK,
            width: CHUNK,
        };
        product.store(self.channel.level, line);
    }

    /// The moments of `count` rows of one cell, from the lines of its nodes.
    fn interpolate_down<'a>(
        &self,
        window: &'a [T],
        first: usize,
        count: usize,
        group: &'a mut [T],
    ) -> &'a [T] {
        if self.model.y.is_direct() {
            return window;
        }
        let line = self.model.moments() * CHUNK;
        let product = Product {
            input: window,
            input_rows: SPREAD,
            input_stride: line,
            taps: &self.y.splines[self.model.y.phase(first) * SPREAD..],
            tap_strides: [TICKS * SPREAD, 1],
            output_rows: count,
            output_stride: line,
            width: line,
        };
        product.store(self.channel.level, group);
        group
    }

    /// Forms the results in f64 and stores them.
    fn finish(&self, fitted: &[T], tile: &mut Tile) -> Changes {
        let Region { rows, columns, .. } = tile.region.clone();
        let (width, form_columns) = (columns.len(), self.form.columns(self.channel.level, columns.clone()));
        let (mut heights, mut form, zeros) = (vec![0.0; width], vec![0.0; width], vec![0.0; width]);
        let last = tile.mean.is_some() || tile.residual.is_some();
        let (limits, mut changes) = (self.limits.unwrap_or_default(), Changes::default());
        for (row, fitted) in rows.zip(fitted.chunks(width.next_multiple_of(CHUNK))) {
            let residuals = tile.residuals.as_mut().map(|residuals| residuals.row::<f32>(0, 0, row));
            self.channel.read(row, columns.clone(), &mut heights);
            with_simd!(self.channel.level, _simd => {
                form_columns.evaluate(row, &mut form);
                let before = residuals.as_deref().unwrap_or(&zeros);
                self.split(fitted, before, last, &mut heights, &mut form);
                if let Some(residuals) = residuals.filter(|_| !last) {
                    changes = changes.and(limits.hand_over(&heights, fitted, self.form.scale, residuals));
                }
            });
            for (target, values) in [(&mut tile.mean, &form), (&mut tile.residual, &heights)] {
                target.iter_mut().for_each(|target| self.channel.write(target, row, values));
            }
        }
        changes
    }

    /// Turns `heights` into residuals and `form` into the mean surface. With no weight around it, an admitted
    /// point keeps the residual that it had `before`, and a wild one is measured from the form. Until the
    /// `last` pass, a wild point has the residual of a hole.
    #[inline(always)]
    fn split(&self, fitted: &[T], before: &[f32], last: bool, heights: &mut [f64], form: &mut [f64]) {
        let (unscale, fill, fences) = (1.0 / self.form.scale, self.model.fill, self.fences);
        for ((&fitted, &before), (z, form)) in fitted.iter().zip(before).zip(heights.iter_mut().zip(form)) {
            let (left, measured, admitted) = (*z - *form, z.abs() <= f64::MAX, fences.admit(*z));
            let fitted = fitted.into() * unscale;
            let unfitted = if admitted { left - f64::from(before) * unscale } else { 0.0 };
            let fitted = if fitted.is_nan() & measured { unfitted } else { fitted };
            *form = if measured | fill { *form + fitted } else { f64::NAN };
            *z = if admitted | (measured & last) { left - fitted } else { f64::NAN };
        }
    }
}
