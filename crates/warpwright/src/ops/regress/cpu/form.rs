//! The least-squares polynomial of a whole surface, in f64.

use std::ops::Range;

use super::channel::Channel;
use super::map;
use super::simd::{LANES, Product, stride_for};
use crate::Result;
use crate::exec::Run;
use crate::ops::regress::fences::Fences;
use crate::ops::regress::model::{
    FORM_COLUMNS, FORM_TREE, LEAST_FORM_PIVOT, cut, form_rows, form_step, terms,
};
use crate::simd::{Aligned, SimdLevel, with_simd};

/// The powers of y in the normal equations of order 2.
const MAX_POWERS: usize = 5;
/// The rows that are converted before they are summed.
const BATCH: usize = 8;

pub(super) struct Form {
    /// In the order of [`monomials`], for coordinates that run from -1 to 1.
    coefficients: Vec<f64>,
    order: usize,
    steps: [f64; 2],
    /// The power of two that brings the heights near 1.
    pub scale: f64,
}

impl Form {
    pub fn fit(run: &Run, channel: Channel, fences: Fences, order: usize) -> Result<Self> {
        let (height, width) = (channel.shape().height, channel.shape().width);
        let bands = cut(height, form_rows(height, width));
        let tiles =
            bands.flat_map(|rows| cut(width, FORM_COLUMNS).map(move |columns| (rows.clone(), columns)));
        let threads = run.threads_for((height * width) as f64 * 1e-9);
        let tiles = map(run, threads, tiles.collect(), |(rows, columns)| {
            tile_sums(channel, fences, order, rows, columns)
        })?;

        let total = |sum: usize| {
            let mut lanes = [0.0; FORM_TREE];
            tiles.iter().enumerate().for_each(|(i, (sums, _))| lanes[i % FORM_TREE] += sums[sum]);
            tree(&mut lanes)
        };
        let sums: Vec<f64> = (0..tiles[0].0.len()).map(total).collect();
        let largest = tiles.iter().map(|tile| tile.1).fold(0.0, f64::max);
        let scale = f64::from_bits((2046 - (largest.to_bits() >> 52).clamp(1, 2045)) << 52);
        Ok(Self { coefficients: solve(&sums, order), order, steps: [width, height].map(form_step), scale })
    }

    /// The form in some columns, as polynomials in y.
    pub fn columns(&self, level: SimdLevel, columns: Range<usize>) -> FormColumns {
        let mut coefficients = Vec::with_capacity((self.order + 1) * columns.len());
        with_simd!(level, _simd => for k in (0..=self.order).rev() {
            for column in columns.clone() {
                let (x, mut sum) = (coordinate(column, self.steps[0]), self.coefficients[term(self.order - k, k)]);
                for j in (0..self.order - k).rev() {
                    sum = sum.mul_add(x, self.coefficients[term(j, k)]);
                }
                coefficients.push(sum);
            }
        });
        FormColumns { coefficients, y_step: self.steps[1] }
    }
}

pub(super) struct FormColumns {
    /// A row for each power of y, from the highest.
    coefficients: Vec<f64>,
    y_step: f64,
}

impl FormColumns {
    #[inline(always)]
    pub fn evaluate(&self, row: usize, values: &mut [f64]) {
        let y = coordinate(row, self.y_step);
        let (highest, lower) = self.coefficients.split_at(values.len());
        values.copy_from_slice(highest);
        for coefficients in lower.chunks_exact(values.len()) {
            for (value, &coefficient) in values.iter_mut().zip(coefficients) {
                *value = value.mul_add(y, coefficient);
            }
        }
    }
}

#[inline(always)]
fn coordinate(pixel: usize, step: f64) -> f64 {
    (f64::from(pixel as i32) + 0.5).mul_add(step, -1.0)
}

/// The powers of x and y in 1, x, y, x², xy, y² and so on.
fn monomials(degree: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..=degree).flat_map(|degree| (0..=degree).map(move |k| (degree - k, k)))
}

/// The place of x^j y^k among the [`monomials`].
fn term(j: usize, k: usize) -> usize {
    (j + k) * (j + k + 1) / 2 + k
}

/// Adds halves, as a warp does.
#[inline(always)]
fn tree(values: &mut [f64; FORM_TREE]) -> f64 {
    for half in [16, 8, 4, 2, 1] {
        for i in 0..half {
            values[i] += values[i + half];
        }
    }
    values[0]
}

/// Over a tile's admitted points: the sums of each monomial and of z times each, and the largest |z|.
fn tile_sums(
    channel: Channel,
    fences: Fences,
    order: usize,
    rows: Range<usize>,
    columns: Range<usize>,
) -> (Vec<f64>, f64) {
    let (shape, level, width) = (channel.shape(), channel.level, columns.len());
    let (stride, degrees) = (stride_for(width.next_multiple_of(FORM_TREE)), [2 * order, order]);
    let [mut weights, mut heights] = [(); 2].map(|()| Aligned::zeros(BATCH * stride));
    let mut by_column = degrees.map(|degree| Aligned::zeros((degree + 1) * stride));
    let mut largest = vec![0.0; width];
    for batch in cut(rows.len(), BATCH) {
        let mut y_powers = [[1.0; MAX_POWERS]; BATCH];
        for (i, row) in batch.clone().map(|row| rows.start + row).enumerate() {
            let (weights, heights) =
                (&mut weights[i * stride..][..width], &mut heights[i * stride..][..width]);
            channel.read(row, columns.clone(), heights);
            with_simd!(level, _simd => mask(fences, heights, weights, &mut largest));
            let y = coordinate(row, form_step(shape.height));
            (0..2 * order).for_each(|k| y_powers[i][k + 1] = y_powers[i][k] * y);
        }
        for (input, output) in [&weights, &heights].into_iter().zip(&mut by_column) {
            let product = Product {
                input,
                input_rows: batch.len(),
                input_stride: stride,
                taps: y_powers.as_flattened(),
                tap_strides: [1, MAX_POWERS],
                output_rows: output.len() / stride,
                output_stride: stride,
                width: width.next_multiple_of(LANES),
            };
            product.add(level, output);
        }
    }

    let mut sums = vec![0.0; terms(2 * order) + terms(order)];
    let (weight_sums, height_sums) = sums.split_at_mut(terms(2 * order));
    let x_step = form_step(shape.width);
    with_simd!(level, _simd => for first in (0..width).step_by(FORM_TREE) {
        add_across(&by_column[0][first..], stride, degrees[0], columns.start + first, x_step, weight_sums);
        add_across(&by_column[1][first..], stride, degrees[1], columns.start + first, x_step, height_sums);
    });
    (sums, largest.into_iter().fold(0.0, f64::max))
}

/// Adds one tree of columns from `first` on, whose sums of each power of y are in a row of `by_column`.
#[inline(always)]
fn add_across(by_column: &[f64], stride: usize, degree: usize, first: usize, x_step: f64, sums: &mut [f64]) {
    let mut powers = [1.0; FORM_TREE];
    for j in 0..=degree {
        for k in 0..=degree - j {
            let mut values = powers;
            values
                .iter_mut()
                .zip(&by_column[k * stride..][..FORM_TREE])
                .for_each(|(value, sum)| *value *= sum);
            sums[term(j, k)] += tree(&mut values);
        }
        for (i, power) in powers.iter_mut().enumerate() {
            *power *= coordinate(first + i, x_step);
        }
    }
}

/// Gives holes and wild points a weight and a height of zero, and tracks each column's largest magnitude.
#[inline(always)]
fn mask(fences: Fences, heights: &mut [f64], weights: &mut [f64], largest: &mut [f64]) {
    for ((z, weight), largest) in heights.iter_mut().zip(weights).zip(largest) {
        (*z, *weight) = if fences.admit(*z) { (*z, 1.0) } else { (0.0, 0.0) };
        *largest = if z.abs() > *largest { z.abs() } else { *largest };
    }
}

/// Elimination, in which a term that the points do not determine fades out.
fn solve(sums: &[f64], order: usize) -> Vec<f64> {
    let row = |(j, k)| monomials(order).map(|other| sums[term(j + other.0, k + other.1)]).collect();
    let mut a: Vec<Vec<f64>> = monomials(order).map(row).collect();
    let (mut b, size) = (sums[terms(2 * order)..].to_vec(), a.len());
    let (count, mut inverse) = (a[0][0].max(1.0), vec![0.0; size]);
    for i in 0..size {
        let reciprocal = 1.0 / a[i][i].max(count * LEAST_FORM_PIVOT);
        inverse[i] = if i == 0 { 1.0 / count } else { a[i][i].max(0.0) * reciprocal * reciprocal };
        for j in i + 1..size {
            let factor = -(a[i][j] * inverse[i]);
            b[j] = factor.mul_add(b[i], b[j]);
            (j..size).for_each(|k| a[j][k] = factor.mul_add(a[i][k], a[j][k]));
        }
    }
    for i in (0..size).rev() {
        b[i] = (i + 1..size).fold(b[i], |sum, j| (-a[i][j]).mul_add(b[j], sum)) * inverse[i];
    }
    b
}
