//! Windows of 3×3 and 5×5 on the CPU. They take so little work that copying a tile would cost as much again, so
//! values that the processor orders by itself go straight from the input's rows to the output's.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Stage;
use super::squares::{self, Compared, WINDOWS};
use crate::image::{Grid, Region, Source, Target};
use crate::simd::{Aligned, CACHE_LINE, Lane, Simd, SimdLevel, Vector, prefetch_early, with_simd};
use crate::stage::keys::{BLOCK_BYTES, Coding, Key};
use crate::{Border, DType};

/// Of the windows that are made at a time.
const MOST_LINES: usize = WINDOWS + 4;
/// Addresses that differ by a multiple of this share a set of the nearest cache.
const CACHE_WAY_BYTES: usize = 4096;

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
    let (radius, channels) = (stage.radii[2], format.shape.interleaved());
    // The columns that are read stand for the whole row from here on.
    let read = match border {
        Border::Wrap => 0..format.shape.width,
        _ => columns.start.saturating_sub(radius)..format.shape.width.min(columns.end + radius),
    };
    let (width, columns) = (read.len(), columns.start - read.start..columns.end - read.start);
    let coding = Coding::<K>::new(level, format.dtype, false);
    let constant = coding.key_of(format.dtype, stage.constant);
    let (lines, length) = (WINDOWS + 2 * radius, columns.len() * channels);
    let work = Work::new(stage, level, width, &columns, constant);
    let on_floats = (format.dtype == DType::F32 && border != Border::Constant)
        .then(|| Work::new(stage, level, width, &columns, 0f32));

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
            Some(
                &cast_slice::<u8, K>(source.row_bytes(image, plane, y))
                    [read.start * channels..read.end * channels],
            )
        };
        let (mut encoded, mut has_nan) = (rows.start, [false; MOST_LINES]);
        // The lines of floats in this range have been found to be plain.
        let mut plain = rows.start..rows.start;
        for top in rows.clone().step_by(WINDOWS) {
            let ahead = from_fn(|number| {
                let address = |grid: &Grid, y: usize| {
                    grid.address(image, plane, (y + WINDOWS + number) as isize, read.start)
                };
                [address(source.grid(), top + radius), address(target.grid(), top)]
            });
            if let Some(work) = on_floats.as_ref().filter(|_| top + WINDOWS <= rows.end) {
                let floats = |line: usize| cast_slice(stored(line).expect("the border is not constant"));
                for line in plain.end..top + lines {
                    let start = if are_plain(level, floats(line)) { plain.start } else { line + 1 };
                    plain = start..line + 1;
                }
                if plain.start <= top {
                    let floats = from_fn(|number| floats(top + number.min(lines - 1)));
                    work.medians(floats, target.rows_bytes(image, plane, top).map(cast_slice_mut), ahead);
                    continue;
                }
            }
            for line in (encoded.max(top)..top + lines).filter(|_| !are_keys) {
                let keys = &mut ring[line % lines * pitch..];
                has_nan[line % lines] = stored(line).is_some_and(|values| coding.encode(values, keys));
            }
            encoded = top + lines;
            let keys = from_fn(|number| match stored(top + number.min(lines - 1)) {
                None => &constants[..],
                Some(values) if are_keys => values,
                Some(values) => &ring[(top + number) % lines * pitch..][..values.len()],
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

/// Whether none is NaN or −0, which the processor's minimum and maximum do not order.
fn are_plain(level: SimdLevel, values: &[f32]) -> bool {
    // As an integer, −0 is the least of all.
    let widened = |(least, largest): (i32, i32), &bits: &i32| (least.min(bits), largest.max(bits & i32::MAX));
    let (least, largest) = with_simd!(level, _simd => cast_slice(values).iter().fold((0, 0), widened));
    least > i32::MIN && !f32::from_bits(largest as u32).is_nan()
}

/// The addresses of the next rows that are read and written. Fetching them overlaps with the comparisons.
type Ahead = [[usize; 2]; WINDOWS];

/// Makes the medians of some columns from whole lines.
struct Work<K> {
    level: SimdLevel,
    radius: usize,
    channels: usize,
    width: usize,
    first_column: usize,
    /// The columns whose windows lie in the image.
    inner: Range<usize>,
    /// For each value of the others, its place among the medians, and in a line those of its window's keys.
    outer: Vec<(usize, [Option<usize>; 5])>,
    constant: K,
}

impl<K: Lane + Compared> Work<K> {
    fn new(
        stage: &Stage,
        level: SimdLevel,
        width: usize,
        &Range { start, end }: &Range<usize>,
        constant: K,
    ) -> Self {
        let (radius, channels) = (stage.radii[2], stage.format.shape.interleaved());
        let (inner, mut outer) = (start.max(radius)..end.min(width - radius), Vec::new());
        for x in (start..inner.start).chain(inner.end..end) {
            let pixels = from_fn(|place| stage.border.resolve((x + place) as isize - radius as isize, width));
            let places = |channel| pixels.map(|pixel| Some(pixel? as usize * channels + channel));
            outer.extend((0..channels).map(|channel| ((x - start) * channels + channel, places(channel))));
        }
        Self { level, radius, channels, width, first_column: start, inner, outer, constant }
    }

    fn medians(&self, lines: [&[K]; MOST_LINES], mut medians: [&mut [K]; WINDOWS], ahead: Ahead) {
        let share_a_set =
            lines[1].as_ptr().addr().abs_diff(lines[2].as_ptr().addr()).is_multiple_of(CACHE_WAY_BYTES);
        with_simd!(self.level, simd => match self.radius {
            // Ten such rows at once would push each other out of a cache of eight ways.
            1 if share_a_set => for first in [0, 2] {
                self.inner_medians::<_, 3, 2>(simd, &lines[first..], &mut medians[first..], &ahead[first..]);
            },
            1 => self.inner_medians::<_, 3, WINDOWS>(simd, &lines, &mut medians, &ahead),
            _ => self.inner_medians::<_, 5, WINDOWS>(simd, &lines, &mut medians, &ahead),
        });
        for &(index, places) in &self.outer {
            let key = |line: usize, x: usize| places[x].map_or(self.constant, |place| lines[line][place]);
            let found =
                if self.radius == 1 { squares::medians::<K, 3>(key) } else { squares::medians::<K, 5>(key) };
            medians.iter_mut().zip(found).for_each(|(row, median)| row[index] = median);
        }
    }

    /// Of the first `ROWS` windows. The compiler drops the others.
    #[inline(always)]
    fn inner_medians<S: Simd, const SIDE: usize, const ROWS: usize>(
        &self,
        simd: S,
        lines: &[&[K]],
        medians: &mut [&mut [K]],
        ahead: &[[usize; 2]],
    ) {
        let (channels, lanes, inner) = (self.channels, Vector::<S, K>::LEN, self.inner.clone());
        let first = self.first_column * channels;
        // With one length, the lines share their checks of bounds.
        let lines: [_; MOST_LINES] =
            from_fn(|line| &lines[line.min(ROWS + SIDE - 2)][..self.width * channels]);
        let (medians, ahead) = (&mut medians[..ROWS], ahead[..ROWS].as_flattened());
        for index in (inner.start * channels..inner.end * channels).step_by(lanes) {
            // Each is fetched at another place, and so into another set.
            for (number, row) in ahead.iter().enumerate() {
                prefetch_early(
                    row.wrapping_add(index * size_of::<K>() + (number + 2) * 2 * CACHE_LINE) as *const K
                );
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
}

impl<K: Key> Work<K> {
    /// Makes NaN each median whose window has one in this line.
    fn spread_nans(&self, line: &[K], medians: &mut [K]) {
        let (channels, first, inner) = (self.channels, self.first_column, self.inner.clone());
        let spread = |median: &mut K, key: K| *median = if key == K::NAN { key } else { *median };
        with_simd!(self.level, _simd => for x in inner.start - self.radius..=inner.start + self.radius {
            let medians = &mut medians[(inner.start - first) * channels..(inner.end - first) * channels];
            medians.iter_mut().zip(&line[x * channels..]).for_each(|(median, &key)| spread(median, key));
        });
        for &(index, places) in &self.outer {
            for place in &places[..=2 * self.radius] {
                spread(&mut medians[index], place.map_or(self.constant, |place| line[place]));
            }
        }
    }
}
