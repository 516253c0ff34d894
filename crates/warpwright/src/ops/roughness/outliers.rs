//! Spikes: points that lie far outside the band of heights that their neighbours span.
//!
//! The band leaves out the highest and the lowest eighth of the neighbours. So up to four points together are
//! a spike, while a scratch one point wide, an edge or a corner has enough points of its own to stay.

use super::field::{Field, in_bands};
use crate::exec::Run;
use crate::{Image, Result};

/// How far the neighbours reach on a surface, and along a profile.
const SURFACE_REACH: usize = 2;
const PROFILE_REACH: usize = 4;
/// One neighbour in this many is left out at each end of the band. For normal noise that leaves about ±σ.
const NEIGHBOURS_PER_TAIL: usize = 8;
/// The most that this leaves out at one end, and the one that is the band's end.
const KEPT: usize = 4;
/// A point with fewer measured neighbours is not judged.
const FEWEST_NEIGHBOURS: usize = 3;
/// About this many points give the typical slope and the typical band.
const SAMPLES: usize = 1 << 14;
/// With this many bands of no width for each other one, the heights have no noise.
const NOISELESS_ODDS: usize = 20;
/// Where the heights are rougher than is typical, this share of the band's half-width there is the deviation.
const LOCAL_SHARE: f64 = 0.5;

/// Makes holes of the points that lie more than `deviations` from the middle of their band, and counts them.
/// Differences under `rounding_share` of a typical height are no noise and no spike.
pub(super) fn remove(run: &Run, surface: &mut Image, deviations: f64, rounding_share: f64) -> Result<usize> {
    let field = Field::of(surface)?;
    let reach = if field.rows.min(field.columns) == 1 { PROFILE_REACH } else { SURFACE_REACH };
    let around = Neighbours { field, reach, slope: typical_slope(field) };
    let rounding = rounding_share * median(samples(field).map(|index| field.heights[index].abs()));
    let typical = around.typical_half_width(rounding);
    let is_spike = |&index: &usize| {
        let is_far = |band: Band| band.middle.abs() > deviations * typical.max(LOCAL_SHARE * band.half_width);
        around.has_one_beyond(index, deviations * typical) && around.band(index).is_some_and(is_far)
    };
    let spikes = in_bands(run, field.heights.len(), 1, |points| points.filter(is_spike).collect::<Vec<_>>())?;

    let heights = surface.as_slice_mut::<f64>()?;
    spikes.iter().flatten().for_each(|&index| heights[index] = f64::NAN);
    Ok(spikes.iter().map(Vec::len).sum())
}

/// Points all over the field. They are spread by the golden ratio, so that they keep step with no period.
fn samples(field: Field) -> impl Iterator<Item = usize> {
    let points = field.heights.len();
    let stride = points.div_ceil(SAMPLES);
    let jitter = move |sample: usize| ((sample as f64 * 0.618_033_988_75).fract() * stride as f64) as usize;
    (0..points / stride).map(move |sample| sample * stride + jitter(sample))
}

/// Zero if there are no values.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The rise from one column to the next, and from one row to the next. A tilt would widen every band.
fn typical_slope(field: Field) -> [f64; 2] {
    let rise = |index: usize, step: usize| Some(field.heights.get(index + step)? - field.heights[index]);
    let with_right = samples(field).filter(|index| (index + 1) % field.columns != 0);
    let along_x = median(with_right.filter_map(|index| rise(index, 1)));
    [along_x, median(samples(field).filter_map(|index| rise(index, field.columns)))]
}

struct Neighbours<'a> {
    field: Field<'a>,
    reach: usize,
    slope: [f64; 2],
}

/// The heights of a point's neighbours, from its own.
struct Band {
    middle: f64,
    half_width: f64,
}

impl Neighbours<'_> {
    /// Heights in coarse steps have many bands of no width, which say nothing of the noise. But if nearly all
    /// have none, there is no noise.
    fn typical_half_width(&self, rounding: f64) -> f64 {
        let widths = samples(self.field).filter_map(|index| self.band(index)).map(|band| band.half_width);
        let (wide, flat): (Vec<f64>, Vec<f64>) = widths.partition(|&width| width > rounding);
        if flat.len() < NOISELESS_ODDS * wide.len() { median(wide.into_iter()) } else { rounding }
    }

    /// Gives `visit` the height of each measured neighbour, from the point's own and without the tilt.
    fn each(&self, index: usize, mut visit: impl FnMut(f64)) {
        let Self { field, reach, slope } = *self;
        let (row, column, own) = (index / field.columns, index % field.columns, field.heights[index]);
        let near = |place: usize, size: usize| place.saturating_sub(reach)..size.min(place + reach + 1);
        let offset = |to: usize, from: usize| (to as isize - from as isize) as f64;
        for y in near(row, field.rows) {
            let (heights, level) = (field.row(y), own + slope[1] * offset(y, row));
            for x in near(column, field.columns) {
                let height = (heights[x] - level) - slope[0] * offset(x, column);
                if !height.is_nan() && (y, x) != (row, column) {
                    visit(height);
                }
            }
        }
    }

    /// A quick test that nearly all points fail.
    fn has_one_beyond(&self, index: usize, distance: f64) -> bool {
        let mut found = false;
        self.each(index, |height| found |= height.abs() > distance);
        found
    }

    fn band(&self, index: usize) -> Option<Band> {
        let (mut highest, mut deepest, mut count) = ([f64::MIN; KEPT], [f64::MIN; KEPT], 0);
        self.each(index, |height| {
            keep_largest(&mut highest, height);
            keep_largest(&mut deepest, -height);
            count += 1;
        });
        let (top, depth) = (highest[count / NEIGHBOURS_PER_TAIL], deepest[count / NEIGHBOURS_PER_TAIL]);
        (count >= FEWEST_NEIGHBOURS)
            .then(|| Band { middle: (top - depth) / 2.0, half_width: (top + depth) / 2.0 })
    }
}

/// `largest` is in descending order.
fn keep_largest(largest: &mut [f64; KEPT], mut value: f64) {
    for kept in largest {
        (*kept, value) = (kept.max(value), kept.min(value));
    }
}
