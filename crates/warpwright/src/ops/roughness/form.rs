//! Form removal: the least-squares polynomial of a surface, wherever its measured points lie.
//!
//! Normal equations square the condition of the monomials, which at degree 6 leaves no digits for a small
//! patch or a thin strip. So this is a QR factorisation, in three stages that keep it cheap: each piece of a
//! row is reduced to a triangle in x alone, each band's triangles to one in x and y, and the bands' to one.

use std::ops::Range;

use crate::exec::Run;
use crate::ops::regress::cpu::map;
use crate::{Image, Result};

/// The points of one task.
const BAND: usize = 1 << 14;
/// The most points of a row that are reduced together. Their columns stay in the cache.
const PIECE: usize = 512;
/// A term is left out if the earlier ones explain all but this share of it, as on a profile or a line.
const LEAST_OWN_SHARE: f64 = 1e-11;
/// What a point costs one core, roughly.
const SECONDS_PER_POINT: f64 = 5e-9;

/// A least-squares problem: a column for each term, and a last one of heights.
type Columns = Vec<Vec<f64>>;

/// Takes the polynomial out of packed f64 heights, in place.
pub(super) fn remove_form(run: &Run, surface: &mut Image, order: usize) -> Result<()> {
    let shape = surface.shape();
    // One column is the same profile as one row.
    let width = if shape.width == 1 { shape.height } else { shape.width };
    let heights = surface.as_slice_mut::<f64>()?;
    let Some(frame) = Frame::of(heights, width, order) else { return Ok(()) };
    let threads = run.threads_for(heights.len() as f64 * SECONDS_PER_POINT);

    let bands = heights.chunks(BAND).enumerate().collect();
    let bands = map(run, threads, bands, |(index, band)| frame.reduce_band(index * BAND, band))?;
    let stacked = |column: usize| bands.iter().flat_map(|band| &band[column]).copied().collect();
    let coefficients = solve((0..=frame.monomials.len()).map(stacked).collect());

    let bands = heights.chunks_mut(BAND).enumerate().collect();
    run.part(1.0..1.0).each(threads, bands, |(index, band)| {
        frame.subtract(&coefficients, index * BAND, band);
        Ok(())
    })
}

/// The terms of the polynomial, and the origin that keeps them small.
struct Frame {
    width: usize,
    order: usize,
    /// The powers of x and y in 1, x, y, x², xy, y² and so on.
    monomials: Vec<(usize, usize)>,
    /// The centroid of the measured points, as a column and a row.
    centre: [f64; 2],
    /// One of the heights, so that a large offset costs no digits.
    datum: f64,
}

impl Frame {
    fn of(heights: &[f64], width: usize, order: usize) -> Option<Self> {
        let datum = *heights.iter().find(|z| !z.is_nan())?;
        let (mut count, mut columns, mut rows) = (0.0, 0.0, 0.0);
        for (row, heights) in heights.chunks(width).enumerate() {
            let measured = heights.iter().enumerate().filter(|(_, z)| !z.is_nan());
            let (in_row, sum) =
                measured.fold((0usize, 0), |(count, sum), (column, _)| (count + 1, sum + column));
            count += in_row as f64;
            columns += sum as f64;
            rows += (in_row * row) as f64;
        }
        let monomials = (0..=order).flat_map(|degree| (0..=degree).map(move |k| (degree - k, k)));
        let centre = [columns / count, rows / count];
        Some(Self { width, order, monomials: monomials.collect(), centre, datum })
    }

    /// Cuts a band that starts at the point `first` into pieces of rows. Each has the x of its first point,
    /// its y, and its place in the band.
    fn pieces(&self, first: usize, length: usize) -> Vec<(f64, f64, Range<usize>)> {
        let (mut pieces, mut start) = (Vec::new(), 0);
        while start < length {
            let (row, column) = ((first + start) / self.width, (first + start) % self.width);
            let end = length.min(start + PIECE.min(self.width - column));
            pieces.push((column as f64 - self.centre[0], row as f64 - self.centre[1], start..end));
            start = end;
        }
        pieces
    }

    /// A triangle that has the same least-squares solution as the band's points.
    fn reduce_band(&self, first: usize, band: &[f64]) -> Columns {
        let mut stacked: Columns = vec![Vec::new(); self.monomials.len() + 1];
        for (left, y, points) in self.pieces(first, band.len()) {
            let in_x = triangle(self.columns_in_x(left, &band[points]), 0.0);
            for (column, &(j, k)) in stacked.iter_mut().zip(&self.monomials) {
                let y_power = (0..k).map(|_| y).product::<f64>();
                column.extend(in_x[j].iter().map(|entry| entry * y_power));
            }
            stacked[self.monomials.len()].extend(&in_x[self.order + 1]);
        }
        triangle(stacked, 0.0)
    }

    /// The powers of x and the heights, with rows of zeros for holes.
    fn columns_in_x(&self, left: f64, heights: &[f64]) -> Columns {
        let mut columns: Columns = vec![heights.iter().map(|z| if z.is_nan() { 0.0 } else { 1.0 }).collect()];
        for power in 0..self.order {
            let lower = columns[power].iter().enumerate();
            columns.push(lower.map(|(i, lower)| lower * (left + f64::from(i as i32))).collect());
        }
        columns.push(heights.iter().map(|z| if z.is_nan() { 0.0 } else { z - self.datum }).collect());
        columns
    }

    fn subtract(&self, coefficients: &[f64], first: usize, band: &mut [f64]) {
        for (left, y, points) in self.pieces(first, band.len()) {
            let mut in_x = vec![0.0; self.order + 1];
            for (coefficient, &(j, k)) in coefficients.iter().zip(&self.monomials) {
                in_x[j] += coefficient * (0..k).map(|_| y).product::<f64>();
            }
            for (i, z) in band[points].iter_mut().enumerate() {
                let x = left + f64::from(i as i32);
                *z = (*z - self.datum) - in_x.iter().rfold(0.0, |sum, coefficient| sum * x + coefficient);
            }
        }
    }
}

/// The R of a QR factorisation, by modified Gram-Schmidt, with a row for each term. The row is zero for a
/// term that has at most `least_own_share` of its length left when its turn comes.
fn triangle(mut columns: Columns, least_own_share: f64) -> Columns {
    let terms = columns.len() - 1;
    let mut triangle = vec![vec![0.0; terms]; terms + 1];
    for term in 0..terms {
        let (own, later) = columns[term..].split_first_mut().expect("the heights follow the terms");
        let square = dot(own, own);
        let (length, explained) = (square.sqrt(), dot(&triangle[term], &triangle[term]).sqrt());
        if length <= least_own_share * explained || !square.is_normal() {
            continue;
        }
        triangle[term][term] = length;
        for (column, entries) in later.iter_mut().zip(&mut triangle[term + 1..]) {
            let factor = dot(own, column) / square;
            column.iter_mut().zip(&*own).for_each(|(value, own)| *value -= factor * own);
            entries[term] = factor * length;
        }
    }
    triangle
}

/// The least-squares coefficients, which are zero for terms that the points do not determine.
fn solve(columns: Columns) -> Vec<f64> {
    let mut triangle = triangle(columns, LEAST_OWN_SHARE);
    let mut solution = triangle.pop().expect("the heights follow the terms");
    for (term, column) in triangle.iter().enumerate().rev().filter(|(term, column)| column[*term] != 0.0) {
        let coefficient = solution[term] / column[term];
        solution[term] = coefficient;
        solution[..term].iter_mut().zip(column).for_each(|(side, entry)| *side -= coefficient * entry);
    }
    solution
}

/// Several running sums let the compiler use vectors.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    const LANES: usize = 8;
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}
