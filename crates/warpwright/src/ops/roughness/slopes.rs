//! The hybrid parameters, from the differences between measured neighbours.

use super::field::{Field, in_bands};
use super::figure::{NO_NEIGHBOURS, Value, finite};
use crate::Result;
use crate::exec::Run;

/// The mean of terms, of which those that a hole has made NaN are left out.
#[derive(Clone, Copy, Default)]
pub(super) struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    pub fn of(terms: impl IntoIterator<Item = f64>) -> Self {
        let measured = terms.into_iter().filter(|term| !term.is_nan());
        measured.fold(Self::default(), |mean, term| mean.and(Self { sum: term, count: 1 }))
    }

    fn and(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, count: self.count + other.count }
    }

    /// NaN if there was no term.
    pub fn value(self) -> f64 {
        self.sum / self.count as f64
    }
}

/// The squared slopes from each point of `from` to its like in `to`.
pub(super) fn squared_slopes(from: &[f64], to: &[f64], step: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| (to - from) / step).map(|slope| slope * slope).collect()
}

/// Sdq and Sdr.
pub(super) fn hybrid(run: &Run, field: Field, [dx, dy]: [f64; 2]) -> Result<[Value; 2]> {
    let along = |row: usize| squared_slopes(field.row(row), &field.row(row)[1..], dx);
    let of_row = |row: usize| {
        let upper = along(row);
        let along_x = Mean::of(upper.iter().copied());
        if row + 1 == field.rows {
            return [along_x, Mean::default(), Mean::default()];
        }
        let (lower, across) = (along(row + 1), squared_slopes(field.row(row), field.row(row + 1), dy));
        // Each corner of a cell makes a triangle with its two neighbours.
        let corners =
            [(&upper, &across[..]), (&upper, &across[1..]), (&lower, &across[..]), (&lower, &across[1..])];
        let excess = corners.map(|(x, y)| Mean::of(x.iter().zip(y).map(|(x, y)| excess_area(x + y))));
        [along_x, Mean::of(across.iter().copied()), excess.into_iter().fold(Mean::default(), Mean::and)]
    };
    let join = |a: [Mean; 3], b: [Mean; 3]| std::array::from_fn(|index| a[index].and(b[index]));
    let nothing = [Mean::default(); 3];
    let bands = in_bands(run, field.rows, field.columns, |rows| rows.map(of_row).fold(nothing, join))?;
    let [along_x, along_y, excess] = bands.into_iter().fold(nothing, join).map(Mean::value);
    Ok([finite((along_x + along_y).sqrt(), NO_NEIGHBOURS), finite(excess, NO_NEIGHBOURS)])
}

/// √(1 + g²) - 1, in a form that keeps its digits on a polished surface.
fn excess_area(squared_gradient: f64) -> f64 {
    squared_gradient / ((1.0 + squared_gradient).sqrt() + 1.0)
}
