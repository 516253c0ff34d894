//! Refuses a matrix whose first row or column looks like coordinates or numbering.

use super::matrix::axis_steps;
use super::table::Table;
use crate::error::{Parsed, ensure};
use crate::surface::grid::even_step;

/// Fewer heights than this rise evenly by accident.
const FEWEST_EVEN: usize = 5;

pub(super) fn check_matrix(table: &Table) -> Parsed<()> {
    let (row, next_row) = (table.row(0), table.row(1));
    let (column, next_column) = (table.column(0), table.column(1));
    // The corner may belong to either, or to neither.
    let row_is_apart = runs_apart(&row[1..], &next_row[1..]);
    let column_is_apart = runs_apart(&column[1..], &next_column[1..]);

    let has_axes = match axis_steps(table) {
        Some(_) => row[0].is_nan() || row_is_apart || column_is_apart && table.rows() > 3,
        None => row[0].is_nan() && row_is_apart && column_is_apart && rises(&row[1..]) && rises(&column[1..]),
    };
    ensure!(
        !has_axes,
        "its first row and column may be coordinates or heights; \
         say which with --text-layout axes or --text-layout matrix"
    );
    let has_fractions = table.values.iter().any(|value| value.fract().abs() > 0.0);
    let is_scale = |line: &[f64], next: &[f64]| {
        let is_even = line.len() > FEWEST_EVEN && even_step(&line[1..]).is_some();
        has_fractions && counts(line) || is_even && even_step(&next[1..]).is_none()
    };
    ensure!(
        !(row_is_apart && is_scale(row, next_row)),
        "its first row may be column numbers or heights; say which with --skip-lines {} or --text-layout matrix",
        table.first_line
    );
    ensure!(
        !(column_is_apart && is_scale(&column, &next_column)),
        "its first column may be row numbers, positions or heights; \
         say which with --text-layout labelled, --text-layout profile or --text-layout matrix"
    );
    Ok(())
}

/// Heights on a slope rise evenly too, but then the next line follows them, to within an eighth of their rise.
fn runs_apart(line: &[f64], next: &[f64]) -> bool {
    let rise = (line[line.len() - 1] - line[0]).abs();
    let gaps =
        || line.iter().zip(next).map(|(value, neighbour)| value - neighbour).filter(|gap| !gap.is_nan());
    let spread = gaps().fold(f64::MIN, f64::max) - gaps().fold(f64::MAX, f64::min);
    rise > 0.0 && (spread > rise / 8.0 || gaps().count() < 2)
}

/// 0, 1, 2 and so on, or 1, 2, 3.
fn counts(line: &[f64]) -> bool {
    let counts_from =
        |start: u32| line.iter().zip(start..).all(|(&value, number)| value == f64::from(number));
    line.len() > 2 && (counts_from(0) || counts_from(1))
}

fn rises(line: &[f64]) -> bool {
    line.len() >= FEWEST_EVEN && line.is_sorted_by(|low, high| low < high)
}
