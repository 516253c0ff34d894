//! Down the columns, whole runs of a row are weighed at once. Along the rows, a few rows are laid side by side first.

use std::ops::Mul;

use bytemuck::cast_slice;

use super::regrid::{Direction, Regrid};
use crate::Result;
use crate::image::{Region, Source, Target};
use crate::ops::convolve::strip::{Rows, load_with_border};
use crate::simd::{Real, SimdLevel, load_row, store_row, with_simd};

/// A run's sums stay in the first-level cache.
const RUN_VALUES: usize = 2048;
/// Rows that are laid side by side.
const LANES: usize = 8;

pub(super) fn run<R: Real + Mul<Output = R>>(
    stage: &Regrid,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (Region { images, rows, columns }, shape) = (target.region().clone(), stage.input.shape);
    let inputs_per_output = match stage.direction {
        Direction::Down => 1,
        Direction::Across => stage.weights.advance.max(1),
    };
    // Neighbouring runs both read the taps between them, so a run must have some outputs.
    let width = (RUN_VALUES / shape.interleaved() / inputs_per_output).max(16).min(columns.len());
    let longest = match stage.direction {
        Direction::Down => width,
        Direction::Across => width * inputs_per_output + stage.weights.taps,
    };
    let length = longest * shape.interleaved();
    let lanes = if stage.direction == Direction::Across { LANES } else { 0 };
    let mut work = Work {
        stage,
        level,
        source,
        weights: stage.weights.rounded::<R>(),
        line: Rows::new(1, length)?,
        sums: Rows::new(lanes.max(1), length)?,
        side_by_side: Rows::new(lanes, length)?,
    };
    for (image, plane) in images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane))) {
        for top in rows.clone().step_by(LANES) {
            for left in columns.clone().step_by(width) {
                let mut part = target.part(Region {
                    images: image..image + 1,
                    rows: top..rows.end.min(top + LANES),
                    columns: left..columns.end.min(left + width),
                });
                match stage.direction {
                    Direction::Down => work.down(plane, &mut part),
                    Direction::Across => work.across(plane, &mut part),
                }
            }
        }
    }
    Ok(())
}

struct Work<'a, R> {
    stage: &'a Regrid,
    level: SimdLevel,
    source: &'a Source<'a>,
    weights: Vec<R>,
    /// One row of input, in the type of the arithmetic.
    line: Rows<R>,
    sums: Rows<R>,
    side_by_side: Rows<R>,
}

impl<R: Real + Mul<Output = R>> Work<'_, R> {
    fn down(&mut self, plane: usize, target: &mut Target) {
        let (Region { images, rows, columns }, Regrid { input, weights, .. }) =
            (target.region().clone(), self.stage);
        let length = columns.len() * input.shape.interleaved();
        let bytes = columns.start * input.pixel_bytes()..columns.end * input.pixel_bytes();
        let (line, sums) = (&mut self.line.at(0)[..length], &mut self.sums.at(0)[..length]);
        for output in rows {
            sums.fill(R::from_f64(0.0));
            let terms = (weights.first_input(output)..).zip(&self.weights[weights.row(output)]);
            for (y, &weight) in terms.filter(|(_, weight)| weight.to_f64() != 0.0) {
                let stored = weights.border.stored_row(self.source, y);
                let stored = stored.map(|y| &self.source.row_bytes(images.start, plane, y)[bytes.clone()]);
                let values = match stored {
                    Some(stored) if input.dtype == R::DTYPE => cast_slice(stored),
                    Some(stored) => {
                        load_row(self.level, input.dtype, stored, line);
                        &*line
                    }
                    None => {
                        line.fill(R::from_f64(self.stage.constant));
                        &*line
                    }
                };
                add_weighted(self.level, sums, weight, values);
            }
            store_row(self.level, sums, self.stage.dtype, target.row_bytes(images.start, plane, output));
        }
    }

    fn across(&mut self, plane: usize, target: &mut Target) {
        let (Region { images, rows, columns }, Regrid { input, weights, .. }) =
            (target.region().clone(), self.stage);
        let (channels, inputs) = (input.shape.interleaved(), weights.inputs(&columns));
        let side_by_side = self.side_by_side.at(0).as_chunks_mut::<LANES>().0;
        let line = &mut self.line.at(0)[..inputs.len() * channels];
        for (lane, y) in rows.clone().enumerate() {
            let row = self.source.row_bytes(images.start, plane, y as isize);
            load_with_border(
                self.level,
                *input,
                row,
                inputs.start,
                weights.border,
                self.stage.constant,
                line,
            );
            side_by_side.iter_mut().zip(&*line).for_each(|(lanes, &value)| lanes[lane] = value);
        }

        let sums = self.sums.at(0).as_chunks_mut::<LANES>().0;
        let (mut first, mut row) = (0, weights.row(columns.start).start);
        for pixel in sums.chunks_exact_mut(channels).take(columns.len()) {
            for (channel, sums) in pixel.iter_mut().enumerate() {
                let mut lanes = [R::from_f64(0.0); LANES];
                for (tap, &weight) in self.weights[row..][..weights.taps].iter().enumerate() {
                    if weight.to_f64() != 0.0 {
                        let values = side_by_side[(first + tap) * channels + channel];
                        lanes.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
                    }
                }
                *sums = lanes;
            }
            row += weights.taps;
            if row == self.weights.len() {
                (first, row) = (first + weights.advance, 0);
            }
        }

        let line = &mut self.line.at(0)[..columns.len() * channels];
        for (lane, y) in rows.enumerate() {
            line.iter_mut().zip(&*sums).for_each(|(value, lanes)| *value = lanes[lane]);
            store_row(self.level, line, self.stage.dtype, target.row_bytes(images.start, plane, y));
        }
    }
}

#[inline(never)]
fn add_weighted<R: Real + Mul<Output = R>>(level: SimdLevel, sums: &mut [R], weight: R, values: &[R]) {
    with_simd!(level, _simd => for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += weight * value;
    });
}
