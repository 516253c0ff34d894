//! Sal and Str: how far the autocorrelation's central lobe reaches, at the least and at the most.

use super::field::Field;
use super::figure::{NO_NEIGHBOURS, Value};
use super::spectrum::{RowSpectra, quick_size};
use crate::Result;
use crate::exec::Run;

/// The correlation at the lobe's edge.
const THRESHOLD: f64 = 0.2;
/// Most lobes end within one part in this many of the field, where the transforms are a third of the size.
const FIRST_REACH: usize = 8;
/// A shorter reach would save no time.
const LEAST_REACH: usize = 32;
/// The lags on either side that an interpolation reads. The spline's weights fall by 0.27 with each.
const SPLINE_REACH: usize = 6;
/// Halvings of half a pixel, in the search for the lobe's edge.
const HALVINGS: usize = 20;

const NEVER_FALLS: &str = "the autocorrelation does not fall to 0.2 within the field";
const OPEN_LOBE: &str = "along the lay, the autocorrelation does not fall to 0.2 within the field";

/// A lag in pixels, along x and y.
type Lag = [isize; 2];

/// The shortest and the longest distance at which the correlation falls to the threshold.
/// `unit` is the size of the heights, which must not be flat.
pub(super) fn decay_lengths(run: &Run, field: Field, unit: f64, steps: [f64; 2]) -> Result<[Value; 2]> {
    let whole = [field.columns - 1, field.rows - 1];
    let (correlation, mut lobe) = central_lobe(run, field, unit)?;
    if lobe.extent == [0, 0] && lobe.meets_a_gap {
        return Ok([Err(NO_NEIGHBOURS); 2]);
    }

    let length = |[x, y]: Lag| (x as f64 * steps[0]).hypot(y as f64 * steps[1]);
    lobe.edge.sort_by(|&a, &b| length(a).total_cmp(&length(b)));
    let decay = |lag: Lag| correlation.crossing(lag) * length(lag);
    let Some(&nearest) = lobe.edge.first() else { return Ok([Err(NEVER_FALLS); 2]) };
    // The lobe's nearest edge lies within a pixel of some lag that is outside it.
    let candidates = lobe.edge.iter().take_while(|&&lag| length(lag) <= length(nearest) + length([1, 1]));
    let shortest = candidates.map(|&lag| decay(lag)).fold(f64::INFINITY, f64::min);
    if lobe.meets_a_gap || lobe.extent[0] == whole[0] || lobe.extent[1] == whole[1] {
        return Ok([Ok(shortest), Err(OPEN_LOBE)]);
    }
    let mut longest = shortest;
    for &lag in lobe.edge.iter().rev() {
        if length(lag) <= longest {
            break;
        }
        longest = longest.max(decay(lag));
    }
    Ok([Ok(shortest), Ok(longest)])
}

/// The correlation out to a reach that holds its central lobe, or else to the whole field.
fn central_lobe(run: &Run, field: Field, unit: f64) -> Result<(Correlation, Lobe)> {
    let whole = [field.columns - 1, field.rows - 1];
    let mut reach = whole.map(|whole| (whole / FIRST_REACH).max(LEAST_REACH).min(whole));
    let mut done = 0.0;
    loop {
        let next = (done + 1.0) / 2.0;
        let correlation = Correlation::of(&run.part(done..next), field, unit, reach)?;
        let lobe = correlation.lobe();
        let is_cut =
            |axis: usize| reach[axis] < whole[axis] && lobe.extent[axis] + SPLINE_REACH >= reach[axis];
        if !is_cut(0) && !is_cut(1) {
            return Ok((correlation, lobe));
        }
        // A lobe that runs along one axis needs no more reach along the other.
        let will_be_cut = |axis: usize| is_cut(axis) || lobe.extent[axis] * FIRST_REACH >= reach[axis];
        reach = [0, 1].map(|axis| if will_be_cut(axis) { whole[axis] } else { reach[axis] });
        done = next;
    }
}

/// The mean product over the measured pairs at each lag, over that at no lag. NaN where there is no pair.
struct Correlation {
    /// The lags in y from zero up. The others mirror them.
    rows: Vec<Vec<f64>>,
    reach: [usize; 2],
}

/// The lags that are joined to zero and lie above the threshold.
#[derive(Default)]
struct Lobe {
    /// The lags just outside it.
    edge: Vec<Lag>,
    /// The largest lag inside it, along x and y.
    extent: [usize; 2],
    /// Whether it ends somewhere only because holes leave no pair.
    meets_a_gap: bool,
}

impl Correlation {
    fn of(run: &Run, field: Field, unit: f64, reach: [usize; 2]) -> Result<Self> {
        // With this much padding no lag wraps round.
        let size = [quick_size(field.columns + reach[0]), quick_size(field.rows + reach[1])];
        let sums = |run: Run, factor: f64, term: f64| {
            let value = |_, _, z: f64| if z.is_nan() { 0.0 } else { factor * z + term };
            RowSpectra::of(&run.part(0.0..0.3), field, size, value)?.lag_sums(&run.part(0.3..1.0), reach)
        };
        let mut rows = sums(run.part(0.0..0.5), unit.recip(), 0.0)?;
        let has_holes = field.heights.iter().any(|z| z.is_nan());
        let measured_pairs = has_holes.then(|| sums(run.part(0.5..1.0), 0.0, 1.0)).transpose()?;
        let pairs = |row: usize, column: usize| match &measured_pairs {
            Some(sums) => (sums[row][column] / (size[0] * size[1]) as f64).round(),
            None => ((field.rows - row) * (field.columns - column.abs_diff(reach[0]))) as f64,
        };
        let mean_square = rows[0][reach[0]] / pairs(0, reach[0]);
        for (row, sums) in rows.iter_mut().enumerate() {
            for (column, sum) in sums.iter_mut().enumerate() {
                let pairs = pairs(row, column);
                *sum = if pairs >= 1.0 { *sum / (pairs * mean_square) } else { f64::NAN };
            }
        }
        Ok(Self { rows, reach })
    }

    /// The row and column of a lag, or of the nearest one within reach.
    fn place(&self, [x, y]: Lag) -> (usize, usize) {
        let (x, y) = if (y, x) < (0, 0) { (-x, -y) } else { (x, y) };
        let reach = self.reach[0] as isize;
        ((y as usize).min(self.reach[1]), (x.clamp(-reach, reach) + reach) as usize)
    }

    fn at(&self, lag: Lag) -> f64 {
        let (row, column) = self.place(lag);
        self.rows[row][column]
    }

    fn lobe(&self) -> Lobe {
        let mut seen = vec![vec![false; self.rows[0].len()]; self.rows.len()];
        let (mut lobe, mut pending) = (Lobe::default(), vec![[0, 0]]);
        while let Some([x, y]) = pending.pop() {
            lobe.extent =
                [lobe.extent[0].max(isize::unsigned_abs(x)), lobe.extent[1].max(isize::unsigned_abs(y))];
            for lag in [[x - 1, y], [x + 1, y], [x, y - 1], [x, y + 1]] {
                let (row, column) = self.place(lag);
                // A lag beyond reach has the place of the one that it came from.
                if std::mem::replace(&mut seen[row][column], true) {
                    continue;
                }
                match self.rows[row][column] {
                    value if value.is_nan() => lobe.meets_a_gap = true,
                    value if value > THRESHOLD => pending.push(lag),
                    _ => lobe.edge.push(lag),
                }
            }
        }
        lobe
    }

    /// The share of the way to a lag outside the lobe, at which the correlation last falls to the threshold.
    fn crossing(&self, lag: Lag) -> f64 {
        let is_inside = |share: f64| self.between(lag.map(|lag| share * lag as f64)) > THRESHOLD;
        let half_pixel = 0.5 / lag[0].abs().max(lag[1].abs()) as f64;
        let mut outside = 1.0;
        while outside > half_pixel && !is_inside(outside - half_pixel) {
            outside -= half_pixel;
        }
        let mut inside = (outside - half_pixel).max(0.0);
        for _ in 0..HALVINGS {
            let middle = (inside + outside) / 2.0;
            if is_inside(middle) { inside = middle } else { outside = middle }
        }
        (inside + outside) / 2.0
    }

    /// The cubic spline through the lags. One that has no pair counts as the threshold.
    fn between(&self, point: [f64; 2]) -> f64 {
        let [across, down] = point.map(|place| {
            let first = place.floor() as isize + 1 - SPLINE_REACH as isize;
            let tap =
                |tap: usize| (first + tap as isize, spline_weight(place - (first + tap as isize) as f64));
            std::array::from_fn::<_, { 2 * SPLINE_REACH }, _>(tap)
        });
        let excess =
            |lag: Lag| Some(self.at(lag) - THRESHOLD).filter(|excess| !excess.is_nan()).unwrap_or(0.0);
        let of_row = |y: isize| across.iter().map(|&(x, weight)| weight * excess([x, y])).sum::<f64>();
        THRESHOLD + down.iter().map(|&(y, weight)| weight * of_row(y)).sum::<f64>()
    }
}

/// The cubic spline that is 1 at zero and 0 at every other whole number: B-splines with the weights
/// √3 (√3 - 2)^|k|.
fn spline_weight(offset: f64) -> f64 {
    let b_spline = |distance: f64| {
        let cube = |value: f64| value.max(0.0) * value * value;
        (cube(2.0 - distance) - 4.0 * cube(1.0 - distance)) / 6.0
    };
    let (root, first) = (3f64.sqrt(), offset.floor() as i32 - 1);
    let coefficient = |knot: i32| (0..knot.abs()).fold(root, |value, _| value * (root - 2.0));
    (first..first + 4).map(|knot| coefficient(knot) * b_spline((offset - f64::from(knot)).abs())).sum()
}
