//! From pixels to the grid of nodes.

use std::ops::Range;

use super::simd::{LANES, Product, Real, stride_for};
use super::{Pass, Tables};
use crate::ops::regress::axis::{Axis, SPREAD, TICKS};
use crate::ops::regress::fences::Fences;
use crate::ops::regress::model::cut;
use crate::simd::{Aligned, SimdLevel, with_simd};

/// The pixel rows that are converted before they are spread.
const BATCH: usize = 8;

impl<T: Real> Pass<'_, T> {
    /// Fills some rows of the grid. Each holds the weights, then the weights times the heights.
    pub fn shrink_band(&self, rows: Range<usize>, residuals: &[f32], grid: &mut [T]) {
        let (x, y, level) = (&self.model.x, &self.model.y, self.channel.level);
        let half = x.pixels.next_multiple_of(LANES);
        let columns = self.form.columns(level, 0..x.pixels);
        let (mut heights, mut form) = (vec![0.0; x.pixels], vec![0.0; x.pixels]);
        let narrow = Nodes::of(level, y, self.y, rows.clone(), 2 * half, &mut |row, values| {
            let (weights, products) = values.split_at_mut(half);
            self.channel.read(row, 0..x.pixels, &mut heights);
            with_simd!(level, _simd => {
                columns.evaluate(row, &mut form);
                level_row(&heights, &form, self.fences, self.form.scale, weights, products);
                if let Some(limits) = self.limits {
                    reweigh(&residuals[row * x.pixels..][..x.pixels], limits.inverse_limit, weights, products);
                }
            });
        });

        let fields: Vec<&[T]> = rows.clone().flat_map(|row| narrow.row(row).chunks(half)).collect();
        let small = Nodes::of(level, x, self.x, 0..x.nodes, fields.len(), &mut |column, values| {
            values.iter_mut().zip(&fields).for_each(|(value, field)| *value = field[column]);
        });
        let stride = stride_for(x.nodes);
        for node in 0..x.nodes {
            for (field, &value) in small.row(node).iter().enumerate() {
                grid[field * stride + node] = value;
            }
        }
    }
}

/// Rows of values, one for each node from `first` on.
struct Nodes<T> {
    values: Aligned<T>,
    first: usize,
    width: usize,
}

impl<T: Real> Nodes<T> {
    /// Spreads the rows that `pixel_row` gives onto `nodes`. Each node adds its pixels in their order.
    fn of(
        level: SimdLevel,
        axis: &Axis,
        tables: &Tables<T>,
        nodes: Range<usize>,
        width: usize,
        pixel_row: &mut dyn FnMut(usize, &mut [T]),
    ) -> Self {
        let (first, stride) = (nodes.start.saturating_sub(axis.spread - 1), stride_for(width));
        let mut values = Aligned::zeros((nodes.end + axis.spread - 1 - first) * stride);
        if axis.is_direct() {
            nodes.zip(values.chunks_mut(stride)).for_each(|(pixel, row)| pixel_row(pixel, &mut row[..width]));
            return Self { values, first, width };
        }
        let mut batch = Aligned::zeros(BATCH * stride);
        for cell in first..nodes.end {
            let start = axis.cell_start(cell);
            for part in cut(axis.cell_start(cell + 1) - start, BATCH) {
                for (i, row) in part.clone().zip(batch.chunks_mut(stride)) {
                    pixel_row(start + i, &mut row[..width]);
                }
                let product = Product {
                    input: &batch,
                    input_rows: part.len(),
                    input_stride: stride,
                    taps: &tables.splines[axis.phase(start + part.start) * SPREAD..],
                    tap_strides: [1, TICKS * SPREAD],
                    output_rows: SPREAD,
                    output_stride: stride,
                    width: width.next_multiple_of(LANES),
                };
                product.add(level, &mut values[(cell - first) * stride..]);
            }
        }
        Self { values, first, width }
    }

    fn row(&self, node: usize) -> &[T] {
        &self.values[(node - self.first) * stride_for(self.width)..][..self.width]
    }
}

/// Weight 1 and the scaled height above the form at admitted points; zeros elsewhere.
#[inline(always)]
fn level_row<T: Real>(
    heights: &[f64],
    form: &[f64],
    fences: Fences,
    scale: f64,
    weights: &mut [T],
    products: &mut [T],
) {
    for ((z, form), (weight, product)) in heights.iter().zip(form).zip(weights.iter_mut().zip(products)) {
        let (present, left) = if fences.admit(*z) { (1.0, (z - form) * scale) } else { (0.0, 0.0) };
        (*weight, *product) = (T::from_f64(present), T::from_f64(left));
    }
}

/// Applies Tukey's biweight. The residual of a hole or a wild point is NaN, which gives no weight.
#[inline(always)]
fn reweigh<T: Real>(residuals: &[f32], inverse_limit: f32, weights: &mut [T], products: &mut [T]) {
    for (residual, (weight, product)) in residuals.iter().zip(weights.iter_mut().zip(products)) {
        let ratio = residual * inverse_limit;
        let root = 1.0 - ratio * ratio;
        *weight = T::from(if root > 0.0 { root * root } else { 0.0 });
        *product *= *weight;
    }
}
