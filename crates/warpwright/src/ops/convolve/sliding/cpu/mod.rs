//! A strip is summed down its columns, a group of rows at a time. Those are then turned, so that a vector's lanes are
//! rows, and summed along them.

mod across;
mod down;

use std::array::from_fn;
use std::ops::Range;

use across::Across;
use down::{Ahead, Down, Input, TOGETHER};

use super::{GROUP, Window, groups};
use crate::image::{Region, Source, Target};
use crate::ops::convolve::Filter;
use crate::ops::convolve::strip::{Place, Rows, Strip};
use crate::simd::{MOST_LANES, Real, SimdLevel, store_row, with_simd};
use crate::{Border, Result};

/// The rows that a strip reads twice then stay in the second-level cache, for the usual windows.
const STRIP_VALUES: usize = 1024;

pub(super) fn run<R: Real>(
    filter: &Filter,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (Region { images, rows, columns }, shape) = (target.region().clone(), filter.shape());
    let (channels, across) = (shape.interleaved(), Window::of(&filter.along_x));
    let all_groups = groups(&columns);
    let most_groups = (STRIP_VALUES / channels).max(4 * across.length).div_ceil(GROUP);
    let strip_groups = all_groups.len().div_ceil(all_groups.len().div_ceil(most_groups));
    let line_values = |groups: usize| (groups * GROUP + across.length).next_multiple_of(GROUP) * channels;
    let pitch = Rows::<R>::pitch(line_values(strip_groups));

    let (mut lines, mut loaded) = (Rows::<R>::new(GROUP, pitch)?, Rows::new(TOGETHER, pitch)?);
    let mut totals = Rows::new(Window::of(&filter.along_y).blocks + 1, pitch)?;
    let (mut turned, mut summed) = (Rows::new(MOST_LANES, pitch)?, Rows::new(MOST_LANES, pitch)?);
    let mut line_totals = Rows::new(MOST_LANES, pitch / GROUP)?;
    for first_group in all_groups.clone().step_by(strip_groups) {
        let left = first_group * GROUP;
        let strip = Strip::new(filter, left..all_groups.end.min(first_group + strip_groups) * GROUP);
        let (kept, summed_values) =
            (columns.start.max(left)..columns.end.min(strip.columns.end), summed_values(filter, &strip));
        let sums = Across {
            window: across,
            weight: R::from_f64(filter.along_x.taps[0]),
            channels,
            strip: &strip,
            values: summed_values.clone(),
        };
        for (image, plane) in
            images.clone().flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane)))
        {
            let place = Place { source, image, plane, strip: &strip };
            let places = rows.start..rows.end + filter.along_y.halo();
            let input = Input { filter, level, place, values: summed_values.clone(), pitch, places };
            let mut down = Down { input, loaded: loaded.at(0), totals: totals.at(0) };
            let mut part =
                target.part(Region { images: image..image + 1, rows: rows.clone(), columns: kept.clone() });

            for group in groups(&rows) {
                let lines = lines.at(0);
                let piece_bytes = MOST_LANES * filter.writer.output().dtype.size();
                let mut output =
                    |y: usize| part.row_bytes(image, plane, y.clamp(rows.start, rows.end - 1)).as_ptr();
                let outputs = from_fn(|step| Ahead {
                    rows: from_fn(|i| output(group * GROUP + step * TOGETHER + i)),
                    piece_bytes,
                });
                down.sum_group(group, group == rows.start / GROUP, lines, outputs);
                if !filter.along_x.is_identity() {
                    let buffers = [turned.at(0), summed.at(0), line_totals.at(0)];
                    with_simd!(level, simd => sums.of_lines(simd, lines, pitch, buffers));
                }
                for y in rows.start.max(group * GROUP)..rows.end.min((group + 1) * GROUP) {
                    let line = &lines[y % GROUP * pitch + (kept.start - left) * channels..];
                    let (values, dtype) = (&line[..kept.len() * channels], filter.writer.output().dtype);
                    store_row(level, values, dtype, part.row_bytes(image, plane, y));
                }
            }
        }
    }
    Ok(())
}

/// The values of a strip's line that are summed down the columns, in whole vectors. The others repeat them.
fn summed_values(filter: &Filter, strip: &Strip) -> Range<usize> {
    let places = match filter.border {
        Border::Constant => 0..strip.columns.len() + filter.along_x.halo(),
        _ => strip.computed(),
    };
    let [first, end] = [places.start, places.end].map(|place| place * filter.shape().interleaved());
    first / MOST_LANES * MOST_LANES..end.next_multiple_of(MOST_LANES)
}
