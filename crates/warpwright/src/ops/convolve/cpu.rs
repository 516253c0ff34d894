//! Both passes in one sweep down strips that stay in the cache. A few rows at a time are filtered vertically
//! into lines, which get their left and right borders and are filtered horizontally into the output.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Filter;
use super::strip::{Place, Ring, Rows, Strip};
use super::taps::GROUP;
use super::weigh::{ROWS, SHORTEST, filtered_constant, sum_in_groups, weigh_line, weigh_rows};
use crate::image::{Region, Source, Target};
use crate::simd::{Real, SimdLevel};
use crate::stage::RowConversion;
use crate::{DType, Result};

/// What a strip's lines should take, so that they stay in the second-level cache between the passes.
/// Strips narrow enough for the first level lose more in starting each line than they gain.
const LINES_BYTES: usize = 128 << 10;
/// What the input rows of the strips that advance together may take. Together they read memory in long runs.
const RINGS_BYTES: usize = 512 << 10;
/// Lines computed at once when the taps make several groups, so that a group's rows are reused from the cache.
const MOST_LINES: usize = 4 * ROWS;
/// Up to this many taps, converting bytes each time that they are loaded costs less than keeping them converted.
const MOST_TAPS_ON_BYTES: usize = 7;
/// Longer filters convert rows again instead of keeping them all.
const MOST_KEPT_ROWS: usize = 256;

pub(super) fn run<R: Real>(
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
    let mut rings = sweep.rings(strips.len())?;
    let planes = images.flat_map(|image| (0..filter.shape().planes()).map(move |plane| (image, plane)));
    for (image, plane) in planes {
        for strips in strips.chunks(rings.len()) {
            rings.iter_mut().for_each(Ring::clear);
            for first in rows.clone().step_by(sweep.batch) {
                for (strip, ring) in strips.iter().zip(&mut rings) {
                    let rows = first..rows.end.min(first + sweep.batch);
                    sweep.filter_columns(ring, &Place { source, image, plane, strip }, rows.clone());
                    let region = Region {
                        images: image..image + 1,
                        rows: rows.clone(),
                        columns: strip.columns.clone(),
                    };
                    let mut target = target.part(region);
                    rows.for_each(|y| sweep.filter_line(strip, y - first, target.row_bytes(image, plane, y)));
                }
            }
        }
    }
    Ok(())
}

pub(super) struct Sweep<'a, R> {
    filter: &'a Filter,
    level: SimdLevel,
    /// Of a strip, in pixels.
    pub width: usize,
    /// The most rows that are filtered vertically at once.
    pub batch: usize,
    pitch: usize,
    taps_x: Vec<R>,
    taps_y: Vec<R>,
    /// The vertical pass's result outside the image.
    constant_column: R,
    lines: Rows<R>,
    spare: Rows<R>,
    sums: Rows<R>,
    writer: RowConversion<'a>,
}

impl<'a, R: Real> Sweep<'a, R> {
    pub fn new(filter: &'a Filter, level: SimdLevel, columns: usize) -> Result<Self> {
        let (taps_x, taps_y) = (filter.along_x.rounded::<R>(), filter.along_y.rounded::<R>());
        let (channels, halo) = (filter.shape().interleaved(), filter.along_x.halo());
        let batch = if taps_y.len() > GROUP { MOST_LINES } else { ROWS };
        let fitting = LINES_BYTES / size_of::<R>() / channels / batch;
        // Neighbouring strips both filter the halo vertically, so it must stay a small share.
        let width = columns.div_ceil(columns.div_ceil(fitting.max(32 * halo).max(16)));
        let pitch = Rows::<R>::pitch((width + halo) * channels + SHORTEST);
        let grouped = taps_x.len().max(taps_y.len()) > GROUP;
        Ok(Self {
            constant_column: filtered_constant(level, &taps_y, R::from_f64(filter.constant)),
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

    /// One for each of the strips that advance together.
    pub fn rings(&self, strips: usize) -> Result<Vec<Ring<'a, R>>> {
        let (filter, shape) = (self.filter, self.filter.shape());
        let slots = filter.along_y.halo().min(MOST_KEPT_ROWS) + self.batch;
        // Inputs further than the image's width from a strip only repeat nearer ones.
        let length = (self.width + filter.along_x.halo()).min(3 * shape.width) * shape.interleaved();
        let count = (RINGS_BYTES / (slots * length * size_of::<R>())).clamp(1, strips);
        (0..count).map(|_| Ring::new(filter, self.level, slots, length.max(SHORTEST))).collect()
    }

    /// Where the first line starts, such that its computed part starts on a cache line.
    fn lead(&self, strip: &Strip) -> usize {
        (strip.computed().start * self.filter.shape().interleaved()).wrapping_neg() % Rows::<R>::pitch(1)
    }

    pub fn filter_columns(&mut self, ring: &mut Ring<R>, place: &Place, rows: Range<usize>) {
        let (channels, computed) = (self.filter.shape().interleaved(), place.strip.computed());
        let (level, pitch, length) = (self.level, self.pitch, (computed.len() * channels).max(SHORTEST));
        let (top, lines) =
            (rows.start as isize - self.filter.along_y.before as isize, rows.len().next_multiple_of(ROWS));
        let total = &mut self.lines.at(self.lead(place.strip) + computed.start * channels)[..lines * pitch];
        let (mut bytes, taps): ([&[u8]; MOST_TAPS_ON_BYTES + ROWS - 1], _) = ([&[]; _], self.taps_y.len());
        if R::DTYPE == DType::F32
            && taps <= MOST_TAPS_ON_BYTES
            && rows.len() == ROWS
            && ring.fetch_bytes(place, top, &mut bytes[..taps + ROWS - 1])
        {
            return weigh_rows::<f32, u8>(
                level,
                cast_slice(&self.taps_y),
                &bytes,
                cast_slice_mut(total),
                pitch,
                length,
            );
        }
        sum_in_groups(
            level,
            &self.taps_y,
            total,
            [pitch, length],
            self.spare.at(0),
            |first_tap, taps, sums| {
                let mut inputs: [&[R]; GROUP + MOST_LINES] = [&[]; _];
                let needed = rows.len() + taps.len() - 1;
                ring.fetch(place, top + first_tap as isize, &mut inputs[..needed]);
                // Lines past the region's end are computed from the last row, and then ignored.
                let last = inputs[needed - 1];
                inputs[needed..][..lines - rows.len()].fill(last);
                for line in (0..lines).step_by(ROWS) {
                    weigh_rows(level, taps, &inputs[line..], &mut sums[line * pitch..], pitch, length);
                }
            },
        );
    }

    pub fn filter_line(&mut self, strip: &Strip, index: usize, output: &mut [u8]) {
        let (channels, level) = (self.filter.shape().interleaved(), self.level);
        let line = self.lines.at(self.lead(strip) + index * self.pitch);
        for &(place, from) in &strip.border {
            match from {
                Some(from) => line.copy_within(from * channels..(from + 1) * channels, place * channels),
                None => line[place * channels..][..channels].fill(self.constant_column),
            }
        }
        let length = strip.columns.len() * channels;
        let takes = |dtype| self.filter.writer.is_plain(dtype) && length >= SHORTEST;
        if R::DTYPE == DType::F32 && takes(DType::U8) && self.taps_x.len() <= GROUP {
            return weigh_line::<f32, u8>(
                level,
                cast_slice(&self.taps_x),
                cast_slice(line),
                channels,
                output,
            );
        }
        let in_place = takes(R::DTYPE);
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
