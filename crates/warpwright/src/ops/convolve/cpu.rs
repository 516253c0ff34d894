//! Both passes in one sweep down strips that stay in the cache. A few rows at a time are filtered vertically
//! into lines, which get their left and right borders and are filtered horizontally into the output.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::Filter;
use super::strip::{Place, Ring, Rows, Strip};
use super::taps::GROUP;
use super::weigh::{Lane, ROWS, SHORTEST, filtered_constant, sum_in_groups, weigh_line, weigh_rows};
use crate::Result;
use crate::image::{Region, Source, Target};
use crate::ops::pipeline::RowConversion;
use crate::simd::SimdLevel;

/// What the input rows and the lines of a strip may take together. Wide strips read memory in long runs,
/// which gains more than staying in the nearest cache would.
const STRIP_BYTES: usize = 768 << 10;
/// Lines computed at once when the taps make several groups, so that a group's rows are reused from the cache.
const MOST_LINES: usize = 4 * ROWS;
/// Longer filters convert rows again instead of keeping them all.
const MOST_KEPT_ROWS: usize = 256;

pub(super) fn run<R: Lane>(
    filter: &Filter,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let Region { images, rows, columns } = target.region().clone();
    let mut sweep = Sweep::<R>::new(filter, level, columns.len())?;
    let strips: Vec<Strip> = (columns.clone().step_by(sweep.width))
        .map(|start| Strip::new(filter, start..columns.end.min(start + sweep.width)))
        .collect();
    for image in images {
        for plane in 0..filter.shape().planes() {
            for strip in &strips {
                let region =
                    Region { images: image..image + 1, rows: rows.clone(), columns: strip.columns.clone() };
                sweep.run(&Place { source, image, plane, strip }, &mut target.part(region));
            }
        }
    }
    Ok(())
}

struct Sweep<'a, R> {
    filter: &'a Filter,
    level: SimdLevel,
    /// Of a strip, in pixels.
    width: usize,
    batch: usize,
    pitch: usize,
    taps_x: Vec<R>,
    taps_y: Vec<R>,
    /// The vertical pass's result outside the image.
    constant_column: R,
    ring: Ring<'a, R>,
    lines: Rows<R>,
    spare: Rows<R>,
    sums: Rows<R>,
    writer: RowConversion<'a>,
}

impl<'a, R: Lane> Sweep<'a, R> {
    fn new(filter: &'a Filter, level: SimdLevel, columns: usize) -> Result<Self> {
        let (taps_x, taps_y) = (filter.along_x.rounded::<R>(), filter.along_y.rounded::<R>());
        let (channels, halo) = (filter.shape().interleaved(), filter.along_x.halo());
        let batch = if taps_y.len() > GROUP { MOST_LINES } else { ROWS };
        let kept = filter.along_y.halo().min(MOST_KEPT_ROWS) + batch;
        let fitting = STRIP_BYTES / size_of::<R>() / channels / (kept + batch);
        // Neighbouring strips both filter the halo vertically, so it must stay a small share.
        let width = columns.div_ceil(columns.div_ceil(fitting.max(8 * halo).max(16)));
        let pitch = Rows::<R>::pitch((width + halo) * channels + SHORTEST);
        // Inputs further than the image's width from a strip only repeat nearer ones.
        let converted = (width + halo).min(3 * filter.shape().width) * channels + SHORTEST;
        let grouped = taps_x.len().max(taps_y.len()) > GROUP;
        Ok(Self {
            constant_column: filtered_constant(level, &taps_y, R::from_f64(filter.constant)),
            ring: Ring::new(filter, level, kept, converted)?,
            lines: Rows::new(batch + 1, pitch)?,
            spare: Rows::new(if grouped { 2 * batch } else { 0 }, pitch)?,
            sums: Rows::new(1, pitch)?,
            writer: RowConversion::new(&filter.writer, level),
            filter,
            level,
            width,
            batch,
            pitch,
            taps_x,
            taps_y,
        })
    }

    fn run(&mut self, place: &Place, target: &mut Target) {
        self.ring.clear();
        let rows = target.region().rows.clone();
        for first in rows.clone().step_by(self.batch) {
            let rows = first..rows.end.min(first + self.batch);
            self.filter_columns(place, rows.clone());
            for y in rows {
                self.filter_line(place.strip, y - first, target.row_bytes(place.image, place.plane, y));
            }
        }
    }

    /// Where the first line starts, such that its computed part starts on a cache line.
    fn lead(&self, strip: &Strip) -> usize {
        (strip.computed().start * self.filter.shape().interleaved()).wrapping_neg() % Rows::<R>::pitch(1)
    }

    fn filter_columns(&mut self, place: &Place, rows: Range<usize>) {
        let (channels, computed) = (self.filter.shape().interleaved(), place.strip.computed());
        let (level, pitch, length) = (self.level, self.pitch, (computed.len() * channels).max(SHORTEST));
        let (top, lines) =
            (rows.start as isize - self.filter.along_y.before as isize, rows.len().next_multiple_of(ROWS));
        let total = &mut self.lines.at(self.lead(place.strip) + computed.start * channels)[..lines * pitch];
        sum_in_groups(
            level,
            &self.taps_y,
            total,
            [pitch, length],
            self.spare.at(0),
            |first_tap, taps, sums| {
                let mut inputs: [&[R]; GROUP + MOST_LINES] = [&[]; _];
                let needed = rows.len() + taps.len() - 1;
                self.ring.fetch(place, top + first_tap as isize, &mut inputs[..needed]);
                // Lines past the region's end are computed from the last row, and then ignored.
                let last = inputs[needed - 1];
                inputs[needed..][..lines - rows.len()].fill(last);
                for line in (0..lines).step_by(ROWS) {
                    weigh_rows(level, taps, &inputs[line..], &mut sums[line * pitch..], pitch, length);
                }
            },
        );
    }

    fn filter_line(&mut self, strip: &Strip, index: usize, output: &mut [u8]) {
        let (channels, level) = (self.filter.shape().interleaved(), self.level);
        let line = self.lines.at(self.lead(strip) + index * self.pitch);
        for &(place, from) in &strip.border {
            match from {
                Some(from) => line.copy_within(from * channels..(from + 1) * channels, place * channels),
                None => line[place * channels..][..channels].fill(self.constant_column),
            }
        }
        let length = strip.columns.len() * channels;
        let in_place = self.filter.writer.is_plain(R::DTYPE) && length >= SHORTEST;
        let total =
            if in_place { cast_slice_mut(output) } else { &mut self.sums.at(0)[..length.max(SHORTEST)] };
        sum_in_groups(
            level,
            &self.taps_x,
            total,
            [length.max(SHORTEST); 2],
            self.spare.at(0),
            |first_tap, taps, sums| {
                weigh_line(level, taps, &line[first_tap * channels..], channels, sums);
            },
        );
        if !in_place {
            self.writer.store(&self.sums.at(0)[..length], output);
        }
    }
}
