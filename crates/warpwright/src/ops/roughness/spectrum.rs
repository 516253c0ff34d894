//! Fourier transforms of heights. The FFT is built without SIMD, so that every CPU gives the same bits.

use std::f64::consts::PI;
use std::ops::Range;

use realfft::RealFftPlanner;
use realfft::num_complex::Complex64;
use rustfft::{FftDirection, FftPlannerScalar};

use super::Lines;
use super::field::Field;
use crate::Result;
use crate::exec::Run;
use crate::ops::regress::cpu::map;

/// The lines of one task. Gathering this many columns at once uses whole cache lines.
const LINES: usize = 16;
const SIZES_MATCH: &str = "the plan made the buffers";

/// An even size from `least` on that is a power of two times a small factor, and so is quick to transform.
pub(super) fn quick_size(least: usize) -> usize {
    let sizes = [1, 3, 5, 9].map(|factor: usize| factor * least.div_ceil(factor).next_power_of_two().max(2));
    sizes.into_iter().fold(usize::MAX, usize::min)
}

/// The Hann window, which keeps the edges of the field out of its spectrum.
pub(super) fn window(length: usize) -> Vec<f64> {
    let sine = |index: usize| (PI * (index as f64 + 0.5) / length as f64).sin();
    (0..length).map(|index| sine(index) * sine(index)).collect()
}

fn groups(count: usize) -> Vec<Range<usize>> {
    (0..count).step_by(LINES).map(|first| first..count.min(first + LINES)).collect()
}

/// A field's transform along x, after it was padded with zeros to `size`, as columns and rows.
pub(super) struct RowSpectra {
    rows: Vec<Vec<Complex64>>,
    size: [usize; 2],
    threads: usize,
}

impl RowSpectra {
    /// `value` gives what is transformed, from a row, a column and the height there.
    pub fn of(
        run: &Run,
        field: Field,
        size: [usize; 2],
        value: impl Fn(usize, usize, f64) -> f64 + Sync,
    ) -> Result<Self> {
        let (plan, threads) = (RealFftPlanner::new().plan_fft_forward(size[0]), field.threads(run));
        let rows = map(run, threads, groups(field.rows), |rows| {
            let (mut line, mut scratch) = (plan.make_input_vec(), plan.make_scratch_vec());
            let transform = |row: usize| {
                line.clear();
                line.extend(field.row(row).iter().enumerate().map(|(column, &z)| value(row, column, z)));
                line.resize(size[0], 0.0);
                let mut spectrum = plan.make_output_vec();
                plan.process_with_scratch(&mut line, &mut spectrum, &mut scratch).expect(SIZES_MATCH);
                spectrum
            };
            rows.map(transform).collect::<Vec<_>>()
        })?;
        Ok(Self { rows: rows.into_iter().flatten().collect(), size, threads })
    }

    /// Finishes the transform along y. `work` gets the power of each frequency in x from zero up, at every
    /// frequency in y.
    pub fn map_power<T: Send>(self, run: &Run, work: impl Fn(Vec<f64>) -> T + Sync) -> Result<Vec<T>> {
        let plan = FftPlannerScalar::new().plan_fft(self.size[1], FftDirection::Forward);
        let results = map(run, self.threads, groups(self.size[0] / 2 + 1), |frequencies| {
            let mut columns = gather(&self.rows, frequencies, self.size[1]);
            plan.process(&mut columns);
            let power = |column: &[Complex64]| column.iter().map(Complex64::norm_sqr).collect();
            columns.chunks(self.size[1]).map(power).map(&work).collect::<Vec<_>>()
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// The sums of each value times the one at a lag from it, up to a common factor. There is a row for each
    /// lag in y from 0 to `reach[1]`, which holds the lags in x from -`reach[0]` to `reach[0]`.
    pub fn lag_sums(self, run: &Run, reach: [usize; 2]) -> Result<Vec<Vec<f64>>> {
        let (size, threads) = (self.size, self.threads);
        let mut planner = RealFftPlanner::new();
        let (along_y, along_x) = (planner.plan_fft_forward(size[1]), planner.plan_fft_inverse(size[0]));
        // The inverse transform of real values is the conjugate of their forward one.
        let columns = self.map_power(&run.part(0.0..0.8), |mut power| {
            let mut lags = along_y.make_output_vec();
            along_y.process(&mut power, &mut lags).expect(SIZES_MATCH);
            lags[..=reach[1]].iter().map(Complex64::conj).collect::<Vec<_>>()
        })?;
        let rows = map(&run.part(0.8..1.0), threads, groups(reach[1] + 1), |lags| {
            let (mut line, mut scratch) = (along_x.make_output_vec(), along_x.make_scratch_vec());
            let invert = |spectrum: &mut [Complex64]| {
                // These two are real but for rounding, which the inverse would refuse.
                (spectrum[0].im, spectrum[size[0] / 2].im) = (0.0, 0.0);
                along_x.process_with_scratch(spectrum, &mut line, &mut scratch).expect(SIZES_MATCH);
                [&line[size[0] - reach[0]..], &line[..=reach[0]]].concat()
            };
            gather(&columns, lags, columns.len()).chunks_mut(columns.len()).map(invert).collect::<Vec<_>>()
        })?;
        Ok(rows.into_iter().flatten().collect())
    }
}

/// These places of every line, one place after another, each padded with zeros to `length`.
fn gather(lines: &[Vec<Complex64>], places: Range<usize>, length: usize) -> Vec<Complex64> {
    let mut gathered = vec![Complex64::ZERO; places.len() * length];
    for (index, line) in lines.iter().enumerate() {
        for (place, &value) in line[places.clone()].iter().enumerate() {
            gathered[place * length + index] = value;
        }
    }
    gathered
}

/// The mean of the lines' one-sided spectra under the window, scaled so that they add up to the mean square.
pub(super) fn line_power(field: Field, lines: Lines) -> Vec<f64> {
    let length = lines.along([field.columns, field.rows]);
    let (plan, window) = (RealFftPlanner::new().plan_fft_forward(length), window(length));
    let (mut spectrum, mut power, mut weight) = (plan.make_output_vec(), vec![0.0; length / 2 + 1], 0.0);
    for index in 0..field.line_count(lines) {
        let mut line = field.line(lines, index);
        for (z, window) in line.iter_mut().zip(&window) {
            weight += if z.is_nan() { 0.0 } else { window * window };
            *z = if z.is_nan() { 0.0 } else { *z * window };
        }
        plan.process(&mut line, &mut spectrum).expect(SIZES_MATCH);
        power.iter_mut().zip(&spectrum).for_each(|(power, value)| *power += value.norm_sqr());
    }
    let sides = |cycles: usize| if cycles == 0 || 2 * cycles == length { 1.0 } else { 2.0 };
    power.iter().enumerate().map(|(cycles, power)| sides(cycles) * power / (weight * length as f64)).collect()
}
