//! Both passes in one sweep down strips that stay in the cache. A few rows at a time are filtered vertically
//! into lines, which get their left and right borders and are filtered horizontally into the output.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Filter;
use super::taps::GROUP;
use super::weigh::{Lane, ROWS, SHORTEST, filtered_constant, sum_in_groups, weigh_line, weigh_rows};
use crate::image::{Region, Source, Target};
use crate::ops::pipeline::RowConversion;
use crate::simd::SimdLevel;
use crate::{Error, Result};

/// What the input rows and the lines of a strip should take together.
const STRIP_BYTES: usize = 256 << 10;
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
                sweep.run(&Plane { source, image, plane }, strip, &mut target.part(region));
            }
        }
    }
    Ok(())
}

struct Plane<'a> {
    source: &'a Source<'a>,
    image: usize,
    plane: usize,
}

/// Where each pixel of a strip's lines comes from. A line starts with the first input of the first column.
struct Strip {
    columns: Range<usize>,
    /// Runs of the image's columns, each with its place in the line, from left to right.
    runs: Vec<(usize, Range<usize>)>,
    /// Places that repeat another place, or hold the constant.
    border: Vec<(usize, Option<usize>)>,
}

impl Strip {
    fn new(filter: &Filter, columns: Range<usize>) -> Self {
        let width = filter.shape().width;
        let first = columns.start as isize - filter.along_x.before as isize;
        let end = first + (columns.len() + filter.along_x.halo()) as isize;
        let inside = first.max(0)..end.min(width as isize);
        let place = |x: isize| (x - first) as usize;
        let mut runs = vec![(place(inside.start), inside.start as usize..inside.end as usize)];
        let mut border = Vec::new();
        for x in (first..inside.start).chain(inside.end..end) {
            match (filter.border.resolve(x, width), runs.last_mut()) {
                (Some(column), Some((start, run)))
                    if !inside.contains(&column)
                        && (*start + run.len(), run.end) == (place(x), column as usize) =>
                {
                    run.end += 1
                }
                (Some(column), _) if !inside.contains(&column) => {
                    runs.push((place(x), column as usize..column as usize + 1))
                }
                (column, _) => border.push((place(x), column.map(place))),
            }
        }
        runs.sort_by_key(|run| run.0);
        Self { columns, runs, border }
    }

    /// The places from the first run to the last, which the vertical pass computes.
    fn computed(&self) -> Range<usize> {
        let (start, run) = &self.runs[self.runs.len() - 1];
        self.runs[0].0..start + run.len()
    }
}

/// Rows of zeros, each starting on a cache line.
struct Rows<R> {
    values: Vec<R>,
    start: usize,
}

impl<R: Lane> Rows<R> {
    const CACHE_LINE: usize = 64;

    /// An odd number of cache lines spreads a column over all the cache's sets.
    fn pitch(length: usize) -> usize {
        let line = Self::CACHE_LINE / size_of::<R>();
        (length.div_ceil(line) | 1) * line
    }

    fn new(count: usize, pitch: usize) -> Result<Self> {
        let values: Vec<R> = bytemuck::allocation::try_zeroed_vec(count * pitch + Self::CACHE_LINE)
            .map_err(|()| Error::OutOfMemory(format!("no host memory for {count} rows of {pitch} values")))?;
        Ok(Self {
            start: (values.as_ptr() as usize).wrapping_neg() % Self::CACHE_LINE / size_of::<R>(),
            values,
        })
    }

    fn at(&mut self, offset: usize) -> &mut [R] {
        &mut self.values[self.start + offset..]
    }
}

/// The input rows of a strip, converted to the type of the arithmetic.
struct Ring<R> {
    rows: Rows<R>,
    pitch: usize,
    /// The row in each slot, before the border is applied.
    held: Vec<Option<isize>>,
}

impl<R: Lane> Ring<R> {
    fn slot(&self, y: isize) -> usize {
        y.rem_euclid(self.held.len() as isize) as usize
    }

    fn row(&self, y: isize) -> &[R] {
        &self.rows.values[self.rows.start + self.slot(y) * self.pitch..][..self.pitch]
    }

    /// Row `y`'s slot, if it must be filled.
    fn claim(&mut self, y: isize) -> Option<&mut [R]> {
        let slot = self.slot(y);
        (self.held[slot].replace(y) != Some(y)).then(|| &mut self.rows.at(slot * self.pitch)[..self.pitch])
    }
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
    ring: Ring<R>,
    lines: Rows<R>,
    spare: Rows<R>,
    sums: Rows<R>,
    reader: RowConversion<'a>,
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
        let ring_pitch = pitch.min(Rows::<R>::pitch(2 * filter.shape().width * channels + SHORTEST));
        let grouped = taps_x.len().max(taps_y.len()) > GROUP;
        Ok(Self {
            constant_column: filtered_constant(level, &taps_y, R::from_f64(filter.constant)),
            ring: Ring { rows: Rows::new(kept, ring_pitch)?, pitch: ring_pitch, held: vec![None; kept] },
            lines: Rows::new(batch + 1, pitch)?,
            spare: Rows::new(if grouped { 2 * batch } else { 0 }, pitch)?,
            sums: Rows::new(1, pitch)?,
            reader: RowConversion::new(&filter.reader, level),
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

    fn run(&mut self, input: &Plane, strip: &Strip, target: &mut Target) {
        self.ring.held.fill(None);
        let rows = target.region().rows.clone();
        for first in rows.clone().step_by(self.batch) {
            let rows = first..rows.end.min(first + self.batch);
            self.filter_columns(input, strip, rows.clone());
            for y in rows {
                self.filter_line(strip, y - first, target.row_bytes(input.image, input.plane, y));
            }
        }
    }

    /// Where the first line starts, such that its computed part starts on a cache line.
    fn lead(&self, strip: &Strip) -> usize {
        (strip.computed().start * self.filter.shape().interleaved()).wrapping_neg() % Rows::<R>::pitch(1)
    }

    fn filter_columns(&mut self, input: &Plane, strip: &Strip, rows: Range<usize>) {
        let lead = self.lead(strip);
        let Self { filter, level, pitch, ring, reader, .. } = self;
        let (shape, computed) = (filter.shape(), strip.computed());
        let (channels, pixel_bytes) = (shape.interleaved(), filter.reader.input().pixel_bytes());
        let length = computed.len() * channels;
        let in_place = filter.reader.is_plain(R::DTYPE) && strip.runs.len() == 1 && length >= SHORTEST;
        let stored = |y: isize| {
            let held = input.source.held_rows().contains(&y);
            let y = if held { Some(y) } else { filter.border.resolve(y, shape.height) };
            y.map(|y| input.source.row_bytes(input.image, input.plane, y))
        };
        let run_of = |run: &Range<usize>| run.start * pixel_bytes..run.end * pixel_bytes;

        let lines = rows.len().next_multiple_of(ROWS);
        let total = &mut self.lines.at(lead + computed.start * channels)[..lines * *pitch];
        sum_in_groups(*level, &self.taps_y, total, self.spare.at(0), &mut |first_tap, taps, sums| {
            let first = (rows.start + first_tap) as isize - filter.along_y.before as isize;
            let needed = rows.len() + taps.len() - 1;
            let mut inputs: [&[R]; GROUP + MOST_LINES] = [&[]; _];
            for (y, input) in (first..).zip(&mut inputs[..needed]) {
                match stored(y) {
                    Some(row) if in_place => *input = cast_slice(&row[run_of(&strip.runs[0].1)]),
                    row => match (row, ring.claim(y)) {
                        (_, None) => {}
                        (None, Some(slot)) => slot.fill(R::from_f64(filter.constant)),
                        (Some(row), Some(slot)) => {
                            for (place, run) in &strip.runs {
                                let values =
                                    &mut slot[(place - computed.start) * channels..][..run.len() * channels];
                                reader.load(&row[run_of(run)], values);
                            }
                        }
                    },
                }
            }
            for (y, input) in (first..).zip(&mut inputs[..needed]).filter(|(_, input)| input.is_empty()) {
                *input = ring.row(y);
            }
            // Lines past the region's end are computed from the last row, and then ignored.
            let last = inputs[needed - 1];
            inputs[needed..].fill(last);
            for line in (0..lines).step_by(ROWS) {
                weigh_rows(*level, taps, &inputs[line..], &mut sums[line * *pitch..], *pitch, length.max(SHORTEST));
            }
        });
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
        sum_in_groups(level, &self.taps_x, total, self.spare.at(0), &mut |first_tap, taps, sums| {
            weigh_line(level, taps, &line[first_tap * channels..], channels, sums);
        });
        if !in_place {
            self.writer.store(&self.sums.at(0)[..length], output);
        }
    }
}
