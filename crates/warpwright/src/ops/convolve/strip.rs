//! What the CPU path keeps while it works down a strip of columns.

use std::ops::Range;

use bytemuck::cast_slice;

use super::Filter;
use super::weigh::SHORTEST;
use crate::image::Source;
use crate::simd::{Aligned, CACHE_LINE, Real, SimdLevel, load_row};
use crate::stage::RowConversion;
use crate::{Border, DType, Error, Format, Result};

/// Where each pixel of a strip's lines comes from. A line starts with the first input of the first column.
pub(super) struct Strip {
    pub columns: Range<usize>,
    /// Runs of the image's columns, each with its place in the line, from left to right.
    pub runs: Vec<(usize, Range<usize>)>,
    /// Places that repeat another place, or hold the constant.
    pub border: Vec<(usize, Option<usize>)>,
}

impl Strip {
    pub fn new(filter: &Filter, columns: Range<usize>) -> Self {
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
    pub fn computed(&self) -> Range<usize> {
        let (start, run) = &self.runs[self.runs.len() - 1];
        self.runs[0].0..start + run.len()
    }
}

/// Rows of zeros, each starting on a cache line.
pub(super) struct Rows<R>(Aligned<R>);

impl<R: Real> Rows<R> {
    /// An odd number of cache lines spreads a column over all the cache's sets.
    pub fn pitch(length: usize) -> usize {
        let line = CACHE_LINE / size_of::<R>();
        (length.div_ceil(line) | 1) * line
    }

    pub fn new(count: usize, pitch: usize) -> Result<Self> {
        Aligned::try_zeros(count * pitch)
            .map(Self)
            .ok_or_else(|| Error::OutOfMemory(format!("no host memory for {count} rows of {pitch} values")))
    }

    pub fn at(&mut self, offset: usize) -> &mut [R] {
        &mut self.0[offset..]
    }
}

/// Fills `values` from the pixels of a `row` of the `input`, from column `left` on, which may lie outside.
pub(super) fn load_with_border<R: Real>(
    level: SimdLevel,
    input: Format,
    row: &[u8],
    left: isize,
    border: Border,
    constant: f64,
    mut values: &mut [R],
) {
    let (channels, width, mut x) = (input.shape.interleaved(), input.shape.width, left);
    while !values.is_empty() {
        let is_inside = (0..width as isize).contains(&x);
        let pixels = if is_inside { (width - x as usize).min(values.len() / channels) } else { 1 };
        let run;
        (run, values) = values.split_at_mut(pixels * channels);
        match border.resolve(x, width) {
            Some(from) => {
                let bytes = &row[from as usize * input.pixel_bytes()..][..pixels * input.pixel_bytes()];
                load_row(level, input.dtype, bytes, run);
            }
            None => run.fill(R::from_f64(constant)),
        }
        x += pixels as isize;
    }
}

/// One strip of one plane of the input.
pub(super) struct Place<'a> {
    pub source: &'a Source<'a>,
    pub image: usize,
    pub plane: usize,
    pub strip: &'a Strip,
}

/// A strip's latest input rows, in the type of the arithmetic.
pub(super) struct Ring<'a, R> {
    filter: &'a Filter,
    reader: RowConversion<'a>,
    rows: Rows<R>,
    pitch: usize,
    /// The row in each slot, before the border is applied.
    held: Vec<Option<isize>>,
}

impl<'a, R: Real> Ring<'a, R> {
    pub fn new(filter: &'a Filter, level: SimdLevel, slots: usize, length: usize) -> Result<Self> {
        let (reader, pitch) = (RowConversion::new(&filter.reader, level), Rows::<R>::pitch(length));
        Ok(Self { filter, reader, rows: Rows::new(slots, pitch)?, pitch, held: vec![None; slots] })
    }

    pub fn clear(&mut self) {
        self.held.fill(None);
    }

    /// Points `rows` at the computed part of the rows from `first` on. There may be as many as slots.
    pub fn fetch<'b>(&'b mut self, place: &Place<'b>, first: isize, rows: &mut [&'b [R]]) {
        let slots = (first.rem_euclid(self.held.len() as isize) as usize..self.held.len()).chain(0..);
        let (runs, in_place) = (&place.strip.runs, self.lies_in_place(place.strip, R::DTYPE));
        for ((y, slot), row) in (first..).zip(slots.clone()).zip(&mut *rows) {
            *row = &[];
            if in_place && let Some(stored) = self.stored(place, y) {
                *row = cast_slice(self.pixels(stored, &runs[0].1));
            } else if self.held[slot].replace(y) != Some(y) {
                self.fill(slot, place.strip, self.stored(place, y));
            }
        }
        for (slot, row) in slots.zip(rows).filter(|(_, row)| row.is_empty()) {
            *row = &self.rows.0[slot * self.pitch..][..self.pitch];
        }
    }

    /// Whether the vertical pass can take a strip's rows from the image, as values of `dtype`.
    fn lies_in_place(&self, strip: &Strip, dtype: DType) -> bool {
        let long_enough = strip.computed().len() * self.filter.shape().interleaved() >= SHORTEST;
        self.filter.reader.is_plain(dtype) && strip.runs.len() == 1 && long_enough
    }

    /// As [`Self::fetch`], but without converting, if the rows are bytes that can be taken from the image.
    pub fn fetch_bytes<'b>(&self, place: &Place<'b>, first: isize, rows: &mut [&'b [u8]]) -> bool {
        self.lies_in_place(place.strip, DType::U8)
            && (first..).zip(rows).all(|(y, row)| {
                self.stored(place, y)
                    .map(|stored| *row = self.pixels(stored, &place.strip.runs[0].1))
                    .is_some()
            })
    }

    /// Row `y` as it lies in memory, or `None` for the constant.
    fn stored<'b>(&self, place: &Place<'b>, y: isize) -> Option<&'b [u8]> {
        let y = self.filter.border.stored_row(place.source, y)?;
        Some(place.source.row_bytes(place.image, place.plane, y))
    }

    fn pixels<'b>(&self, stored: &'b [u8], columns: &Range<usize>) -> &'b [u8] {
        let size = self.filter.reader.input().pixel_bytes();
        &stored[columns.start * size..columns.end * size]
    }

    fn fill(&mut self, slot: usize, strip: &Strip, stored: Option<&[u8]>) {
        let (start, channels) = (slot * self.pitch, self.filter.shape().interleaved());
        let Some(stored) = stored else {
            return self.rows.at(start)[..self.pitch].fill(R::from_f64(self.filter.constant));
        };
        for (place, run) in &strip.runs {
            let pixels = self.pixels(stored, run);
            let values = self.rows.at(start + (place - strip.computed().start) * channels);
            self.reader.load(pixels, &mut values[..run.len() * channels]);
        }
    }
}
