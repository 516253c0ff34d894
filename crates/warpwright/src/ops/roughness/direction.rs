//! Std: the direction in which the spectrum holds the most power.

use super::field::{Field, in_bands};
use super::spectrum::{RowSpectra, quick_size, window};
use crate::Result;
use crate::exec::Run;

/// The bins of the angular spectrum, over 180°.
const BINS: usize = 360;
const BIN_DEGREES: f64 = 180.0 / BINS as f64;

/// In degrees from 0 to under 180, and anticlockwise with the first row on top. Grooves along y have 0.
/// `unit` is the size of the heights, which must not be flat.
pub(super) fn texture_direction(run: &Run, field: Field, unit: f64, steps: [f64; 2]) -> Result<f64> {
    let size = [field.columns, field.rows].map(quick_size);
    let (across, down) = (window(field.columns), window(field.rows));
    let weight =
        |row: usize, column: usize, z: f64| if z.is_nan() { 0.0 } else { down[row] * across[column] };
    // The window would give the heights a mean of its own, and that its own directions.
    let (mut total, mut sum) = (0.0, 0.0);
    for row in 0..field.rows {
        for (column, &z) in field.row(row).iter().enumerate().filter(|(_, z)| !z.is_nan()) {
            total += weight(row, column, z);
            sum += weight(row, column, z) * z;
        }
    }
    let (mean, per_unit) = (sum / total, unit.recip());
    let windowed =
        |row, column, z: f64| if z.is_nan() { 0.0 } else { weight(row, column, z) * (z - mean) * per_unit };
    let power = RowSpectra::of(&run.part(0.0..0.3), field, size, windowed)?
        .map_power(&run.part(0.3..0.6), |power| power)?;

    let plane = Plane { power, size, cell: [0, 1].map(|axis| 1.0 / (size[axis] as f64 * steps[axis])) };
    let bands = in_bands(&run.part(0.6..1.0), plane.power.len(), size[1], |columns| {
        let mut bins = [0.0; BINS];
        columns.for_each(|column| plane.add_column(column, &mut bins));
        bins
    })?;
    Ok(peak_of(&std::array::from_fn(|bin| bands.iter().map(|band| band[bin]).sum())))
}

/// The half of the power spectrum that has no negative frequency in x.
struct Plane {
    /// By the frequency in x, then in y.
    power: Vec<Vec<f64>>,
    size: [usize; 2],
    /// The step in frequency along x and y.
    cell: [f64; 2],
}

impl Plane {
    /// The power at one frequency in x, at the frequencies in y from -1 to the size.
    fn padded_column(&self, column: isize) -> Vec<f64> {
        let (stored, rows) = (column.rem_euclid(self.size[0] as isize) as usize, self.size[1]);
        let values = match self.power.get(stored) {
            Some(values) => values.clone(),
            // The other half mirrors this one through the origin.
            None => (0..rows).map(|row| self.power[self.size[0] - stored][(rows - row) % rows]).collect(),
        };
        [&values[rows - 1..], &values, &values[..1]].concat()
    }

    fn add_column(&self, column: usize, bins: &mut [f64; BINS]) {
        let [left, own, right] = [-1, 0, 1].map(|offset| self.padded_column(column as isize + offset));
        let rows = self.size[1];
        // The first and last columns hold both of each mirrored pair.
        let share = if column == 0 || 2 * column == self.size[0] { 0.5 } else { 1.0 };
        // The window smears a wave over the cells around it. So each peak takes their power, at their centroid.
        let is_peak = |&row: &usize| {
            let mut around = [&left, &own, &right].into_iter().flat_map(|values| &values[row..row + 3]);
            own[row + 1] > 0.0 && around.all(|&power| power <= own[row + 1])
        };
        for row in (0..rows).filter(is_peak).filter(|&row| (row, column) != (0, 0)) {
            let of_column = |values: &[f64]| values[row] + values[row + 1] + values[row + 2];
            let of_row = |row: usize| left[row] + own[row] + right[row];
            let around = of_column(&left) + of_column(&own) + of_column(&right);
            let signed_row = if 2 * row > rows { row as f64 - rows as f64 } else { row as f64 };
            let x = (column as f64 + (of_column(&right) - of_column(&left)) / around) * self.cell[0];
            let y = (signed_row + (of_row(row + 2) - of_row(row)) / around) * self.cell[1];
            // A peak near the origin covers many directions.
            let covered = ((x * self.cell[1]).abs() + (y * self.cell[0]).abs()) / (x * x + y * y);
            spread(bins, (-y).atan2(x).to_degrees(), covered.to_degrees(), share * around);
        }
    }
}

/// Adds power as a triangle that reaches `reach` degrees to either side.
fn spread(bins: &mut [f64; BINS], degrees: f64, reach: f64, power: f64) {
    // A whole number of bins keeps the triangle's sum the same wherever it stands.
    let reach = ((reach / BIN_DEGREES) as usize).clamp(2, BINS / 2);
    let (centre, per_bin) = (degrees / BIN_DEGREES + 2.0 * BINS as f64, power / (reach * reach) as f64);
    for bin in centre as usize + 1 - reach..=centre as usize + reach {
        bins[bin % BINS] += per_bin * (reach as f64 - (bin as f64 - centre).abs());
    }
}

/// To a tenth of a degree, from a parabola through the highest bin and its neighbours.
fn peak_of(bins: &[f64; BINS]) -> f64 {
    let highest = (0..BINS).max_by(|&a, &b| bins[a].total_cmp(&bins[b])).unwrap_or(0);
    let [before, at, after] = [BINS - 1, 0, 1].map(|offset| bins[(highest + offset) % BINS]);
    let curvature = 2.0 * at - before - after;
    let offset = if curvature > 0.0 { (after - before) / (2.0 * curvature) } else { 0.0 };
    let tenths = ((highest as f64 + offset) * BIN_DEGREES * 10.0).round() as i64;
    tenths.rem_euclid(1800) as f64 / 10.0
}
