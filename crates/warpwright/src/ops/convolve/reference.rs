//! The definition of a convolution, in f64.

use super::Border;
use crate::Image;
use crate::testing::{bring_inside, value_at};

pub struct Definition<'a> {
    pub rows: &'a [f64],
    pub columns: &'a [f64],
    pub border: Border,
    pub constant: f64,
    pub correlation: bool,
}

impl Definition<'_> {
    /// One output value, as a sum over the outer product of the taps.
    pub fn at(&self, input: &Image, image: usize, y: usize, x: usize, channel: usize) -> f64 {
        let shape = input.shape();
        let columns = self.weights(self.rows, x, shape.width);
        let mut sum = 0.0;
        for (row, row_weight) in self.weights(self.columns, y, shape.height) {
            for &(column, column_weight) in &columns {
                let value = row.zip(column).map(|(row, column)| value_at(input, image, row, column, channel));
                sum += row_weight * column_weight * value.unwrap_or(self.constant);
            }
        }
        sum
    }

    pub fn weights(&self, taps: &[f64], at: usize, size: usize) -> Vec<(Option<usize>, f64)> {
        let (middle, direction) = (taps.len() as isize / 2, if self.correlation { 1 } else { -1 });
        let source =
            |k: isize| bring_inside(self.border, at as isize + direction * (k - middle), size as isize);
        (0..).map(source).zip(taps.iter().copied()).collect()
    }
}
