//! Windows of 3×3 and 5×5 on the CPU. They take so little work that copying a tile would cost as much again, so
//! unsigned values go straight from the input's rows to the output's.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Stage;
use super::squares::{self, WINDOWS};
use crate::Border;
use crate::image::{Region, Source, Target};
use crate::simd::{Aligned, Simd, SimdLevel, Vector, prefetch_early, with_simd};
use crate::stage::keys::{BLOCK_BYTES, Coding, Key};

/// Of the windows that are made at a time.
const MOST_LINES: usize = WINDOWS + 4;

/// Whether the window is one of these, and a vector fits between the region's margins.
pub(super) fn suit(stage: &Stage, region: &Region) -> bool {
    matches!(stage.sides(), [1, 3, 3] | [1, 5, 5])
        && region.columns.len().saturating_sub(2 * stage.radii[2]) * stage.format.pixel_bytes() >= BLOCK_BYTES
}

pub(super) fn run<K: Key, const BLOCK: usize>(
    stage: &Stage,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let (Region { images, rows, columns }, &Stage { format, border, .. }) = (target.region().clone(), stage);
    let (radius, channels, width) = (stage.radii[2], format.shape.interleaved(), format.shape.width);
    let coding = Coding::<K>::new(level, format.dtype, false);
    let constant = coding.key_of(format.dtype, stage.constant);
    let (lines, length) = (WINDOWS + 2 * radius, columns.len() * channels);
    let work = Work { level, radius, channels, width, columns, border, constant };

    // Values that are not their own keys pass through a ring of rows, and their medians through spare rows.
    let are_keys = coding.flipped_bits() == Some(K::ZERO);
    let pitch = (width * channels).next_multiple_of(BLOCK) + BLOCK;
    let [mut ring, mut spare] =
        [if are_keys { 0 } else { lines }, WINDOWS].map(|rows| Aligned::zeros(rows * pitch));
    let constants = vec![constant; if border == Border::Constant { width * channels } else { 0 }];
    let is_constant_nan = format.dtype.is_float() && constant == K::NAN;

    for (image, plane) in images.flat_map(|image| (0..format.shape.planes()).map(move |plane| (image, plane)))
    {
        // Line n is the first of the window of row n. Those past the last window may not be in memory.
        let stored = |line: usize| {
            let y =
                border.stored_row(source, line.min(rows.end - 1 + 2 * radius) as isize - radius as isize)?;
            Some(cast_slice::<u8, K>(source.row_bytes(image, plane, y)))
        };
        let (mut encoded, mut has_nan) = (rows.start, [false; MOST_LINES]);
        for top in rows.clone().step_by(WINDOWS) {
            while !are_keys && encoded < top + lines {
                let keys = &mut ring[encoded % lines * pitch..];
                has_nan[encoded % lines] = stored(encoded).is_some_and(|values| coding.encode(values, keys));
                encoded += 1;
            }
            let keys = from_fn(|number| match stored(top + number.min(lines - 1)) {
                None => &constants[..],
                Some(values) if are_keys => values,
                Some(values) => &ring[(top + number) % lines * pitch..][..values.len()],
            });
            let ahead = from_fn(|number| {
                let y = (top + WINDOWS + number) as isize;
                [
                    source.grid().address(image, plane, y + radius as isize, 0),
                    target.grid().address(image, plane, y, 0),
                ]
            });
            if are_keys && top + WINDOWS <= rows.end {
                work.medians(keys, target.rows_bytes(image, plane, top).map(cast_slice_mut), ahead);
                continue;
            }
            let mut spare_rows = spare.chunks_mut(pitch);
            work.medians(keys, from_fn(|_| spare_rows.next().expect("there is one for each window")), ahead);
            for (y, medians) in (top..rows.end).zip(spare.chunks_mut(pitch)) {
                for line in (y..=y + 2 * radius).filter(|line| has_nan[line % lines] || is_constant_nan) {
                    work.spread_nans(keys[line - top], &mut medians[..length]);
                }
                coding.decode(medians, target.row_bytes(image, plane, y));
            }
        }
    }
}

/// The addresses of the next rows that are read and written. Fetching them overlaps with the comparisons.
type Ahead = [[usize; 2]; WINDOWS];

/// Makes the medians of some columns from whole lines.
struct Work<K> {
    level: SimdLevel,
    radius: usize,
    channels: usize,
    width: usize,
    columns: Range<usize>,
    border: Border,
    constant: K,
}

impl<K: Key> Work<K> {
    /// The columns whose windows lie in the image.
    fn inner(&self) -> Range<usize> {
        self.columns.start.max(self.radius)..self.columns.end.min(self.width - self.radius)
    }

    /// For each value of the others, its place among the medians, and in a line those of its window's keys.
    fn outer(&self) -> impl Iterator<Item = (usize, [Option<usize>; 5])> {
        let (Range { start, end }, inner, channels) = (self.columns.clone(), self.inner(), self.channels);
        (start..inner.start).chain(inner.end..end).flat_map(move |x| {
            let pixels: [_; 5] =
                from_fn(|place| self.border.resolve((x + place) as isize - self.radius as isize, self.width));
            let places = move |channel| pixels.map(|pixel| Some(pixel? as usize * channels + channel));
            (0..channels).map(move |channel| ((x - start) * channels + channel, places(channel)))
        })
    }

    fn medians(&self, lines: [&[K]; MOST_LINES], mut medians: [&mut [K]; WINDOWS], ahead: Ahead) {
        match self.radius {
            1 => with_simd!(self.level, simd => self.inner_medians::<_, 3>(simd, lines, &mut medians, ahead)),
            _ => with_simd!(self.level, simd => self.inner_medians::<_, 5>(simd, lines, &mut medians, ahead)),
        }
        for (index, places) in self.outer() {
            let key = |line: usize, x: usize| places[x].map_or(self.constant, |place| lines[line][place]);
            let found =
                if self.radius == 1 { squares::medians::<K, 3>(key) } else { squares::medians::<K, 5>(key) };
            medians.iter_mut().zip(found).for_each(|(row, median)| row[index] = median);
        }
    }

    #[inline(always)]
    fn inner_medians<S: Simd, const SIDE: usize>(
        &self,
        simd: S,
        lines: [&[K]; MOST_LINES],
        medians: &mut [&mut [K]; WINDOWS],
        ahead: Ahead,
    ) {
        let (channels, lanes, inner) = (self.channels, Vector::<S, K>::LEN, self.inner());
        let (first, values) = (self.columns.start * channels, self.width * channels);
        // With one length, the lines share their checks of bounds.
        let mut lines = lines;
        for line in &mut lines {
            *line = &line[..values];
        }
        for index in (inner.start * channels..inner.end * channels).step_by(lanes) {
            for row in ahead.as_flattened() {
                prefetch_early(row.wrapping_add(index * size_of::<K>()) as *const K);
            }
            // The last vector may overlap the one before.
            let index = index.min(inner.end * channels - lanes);
            let found = squares::medians::<_, SIDE>(
                #[inline(always)]
                |line, x| Vector::load(simd, &lines[line][index + x * channels - SIDE / 2 * channels..]),
            );
            for (row, median) in medians.iter_mut().zip(&found) {
                median.store(&mut row[index - first..]);
            }
        }
    }

    /// Makes NaN each median whose window has one in this line.
    fn spread_nans(&self, line: &[K], medians: &mut [K]) {
        let (channels, first, inner) = (self.channels, self.columns.start, self.inner());
        let spread = |median: &mut K, key: K| *median = if key == K::NAN { key } else { *median };
        with_simd!(self.level, _simd => for x in inner.start - self.radius..=inner.start + self.radius {
            let medians = &mut medians[(inner.start - first) * channels..(inner.end - first) * channels];
            medians.iter_mut().zip(&line[x * channels..]).for_each(|(median, &key)| spread(median, key));
        });
        for (index, places) in self.outer() {
            for place in &places[..=2 * self.radius] {
                spread(&mut medians[index], place.map_or(self.constant, |place| line[place]));
            }
        }
    }
}
