//! Finds the regular grid behind a list of points, whose positions are rounded or jittered and in any order.

use super::scan::Scan;
use crate::length::Spacing;

/// How far from its grid line a point may lie, in steps.
const TOLERANCE: f64 = 0.4;
/// From this many lines on, a missing one pushes its neighbours past the tolerance, so rounding cannot hide it.
const MANY_LINES: usize = 20;
/// A grid with more cells than this for each point is an accident of rounding.
const SPARSEST: usize = 20;
/// Uneven positions along one line fit some fine grid too easily.
const SPARSEST_PROFILE: usize = 2;

/// Places the points, with x and y ascending. Cells that no point falls in are holes.
pub(super) fn arrange(xs: &[f64], ys: &[f64], heights: &[f64]) -> Result<Scan, String> {
    let located = |index: &usize| xs[*index].is_finite() && ys[*index].is_finite();
    if let Some(index) = (0..heights.len()).find(|index| !located(index) && heights[*index].is_finite()) {
        return Err(format!("point {} has a height but no position", index + 1));
    }
    let points: Vec<[f64; 3]> =
        (0..heights.len()).filter(located).map(|i| [xs[i], ys[i], heights[i]]).collect();
    let (xs, ys) =
        (distinct(points.iter().map(|point| point[0])), distinct(points.iter().map(|point| point[1])));
    let attempt = |jitter: fn(&[f64]) -> f64| {
        let x = Lines::fit(&xs, jitter(&xs)).ok_or("the x values are not evenly spaced")?;
        let y = Lines::fit(&ys, jitter(&ys)).ok_or("the y values are not evenly spaced")?;
        place(&points, x, y)
    };
    // A wide band without points looks like a step, and the true steps like jitter; the second try allows none.
    attempt(half_typical_gap).or_else(|why| attempt(|_| 0.0).map_err(|_| why))
}

/// The step of positions that rise or fall evenly, with none missing.
pub(super) fn even_step(positions: &[f64]) -> Option<f64> {
    let step = (positions.last()? - positions[0]) / (positions.len() - 1) as f64;
    let off = |(index, position): (usize, &f64)| ((position - positions[0]) / step - index as f64).abs();
    positions.iter().enumerate().map(off).all(|steps| steps <= 0.1).then_some(step)
}

fn place(points: &[[f64; 3]], x: Lines, y: Lines) -> Result<Scan, String> {
    let (rows, columns) = (y.count, x.count);
    let cells = rows.saturating_mul(columns);
    let is_line = rows.min(columns) > 1 && points.len() <= rows.max(columns);
    let sparsest = if rows.min(columns) == 1 { SPARSEST_PROFILE } else { SPARSEST };
    if cells > points.len() * sparsest || is_line {
        return Err(format!("{} points are too few for a grid of {rows} by {columns}", points.len()));
    }
    let mut heights = vec![f64::NAN; cells];
    let mut taken = vec![false; cells];
    for point in points {
        let cell = y.index(point[1]) * columns + x.index(point[0]);
        if std::mem::replace(&mut taken[cell], true) {
            return Err(format!("two points lie at x = {}, y = {}", point[0], point[1]));
        }
        heights[cell] = point[2];
    }
    let absent = cells - points.len();
    let notes = Vec::from_iter(
        (absent > 0)
            .then(|| format!("{absent} of its grid's {cells} points are not listed, and count as holes")),
    );
    Ok(Scan {
        rows,
        columns,
        heights,
        notes,
        spacing: Some(Spacing { x: x.step, y: y.step }),
        ..Scan::default()
    })
}

fn distinct(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.dedup();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

fn gaps(sorted: &[f64]) -> impl Iterator<Item = f64> {
    sorted.windows(2).map(|pair| pair[1] - pair[0])
}

/// A little under half the median gap, counted by length: the many tiny gaps of jitter add up to little.
fn half_typical_gap(sorted: &[f64]) -> f64 {
    let mut gaps: Vec<f64> = gaps(sorted).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let mut remaining = gaps.iter().sum::<f64>() / 2.0;
    let median = gaps.into_iter().find(|gap| {
        remaining -= gap;
        remaining <= 0.0
    });
    median.unwrap_or(0.0) * TOLERANCE
}

/// The grid lines of one axis.
#[derive(Clone, Copy)]
struct Lines {
    first: f64,
    /// Zero if there is one line.
    step: f64,
    count: usize,
}

impl Lines {
    /// Values no further apart than `jitter` belong to one line.
    fn fit(sorted: &[f64], jitter: f64) -> Option<Lines> {
        let middle = |group: &[f64]| (group[0] + group[group.len() - 1]) / 2.0;
        let centres: Vec<f64> = sorted.chunk_by(|low, high| high - low <= jitter).map(middle).collect();
        if let [first] = centres[..] {
            return (sorted.len() == 1).then_some(Lines { first, step: 0.0, count: 1 });
        }
        let numbered = |numbers: Vec<f64>| {
            Lines::through(&numbers, &centres).filter(|lines| sorted.iter().all(|&value| lines.holds(value)))
        };
        let in_turn = || (0..centres.len()).map(|number| number as f64).collect();
        let none_missing = (centres.len() >= MANY_LINES).then(|| numbered(in_turn()));
        none_missing.flatten().or_else(|| numbered(line_numbers(&centres)?))
    }

    /// By least squares, since the first and last positions are as rounded as any.
    fn through(numbers: &[f64], centres: &[f64]) -> Option<Lines> {
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let (number, centre) = (mean(numbers), mean(centres));
        let rise: f64 = numbers.iter().zip(centres).map(|(n, c)| (n - number) * (c - centre)).sum();
        let step = rise / numbers.iter().map(|n| (n - number).powi(2)).sum::<f64>();
        Some(Lines {
            first: centre - step * number,
            step,
            count: (*numbers.last()? as usize).checked_add(1)?,
        })
    }

    fn holds(self, value: f64) -> bool {
        let position = (value - self.first) / self.step;
        (position - self.index(value) as f64).abs() <= TOLERANCE
    }

    fn index(self, value: f64) -> usize {
        (((value - self.first) / self.step).round() as usize).min(self.count - 1)
    }
}

/// Each line's number, if every gap is a whole number of steps.
fn line_numbers(centres: &[f64]) -> Option<Vec<f64>> {
    let least = gaps(centres).fold(f64::INFINITY, f64::min);
    let single: Vec<f64> = gaps(centres).filter(|&gap| gap < 1.5 * least).collect();
    let step = single.iter().sum::<f64>() / single.len() as f64;
    let mut number = 0.0;
    let next = |steps: f64| {
        number += steps.round();
        ((steps - steps.round()).abs() <= 0.25).then_some(number)
    };
    [0.0].into_iter().chain(gaps(centres).map(|gap| gap / step)).map(next).collect()
}
