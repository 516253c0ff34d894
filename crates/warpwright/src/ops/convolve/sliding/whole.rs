//! Boxes of integers: when their sums are whole, and how the CPU makes them.
//!
//! A line holds the sums down a strip's columns, to which each row adds itself and from which it takes an older one.
//! A window along that line is the difference of two of its prefix sums, which may wrap round.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::are_alike;
use crate::image::{Convert, Region, Source, Target};
use crate::ops::convolve::Filter;
use crate::ops::convolve::strip::Strip;
use crate::ops::convolve::taps::Pass;
use crate::simd::{Aligned, MOST_LANES, Simd, SimdLevel, Vector, store_row, with_simd};
use crate::{Border, DType, Element};

/// Long rows suit memory, and a strip's three lines still fit the second-level cache.
const STRIP_VALUES: usize = 8192;
/// Prefix sums go in steps of this many pixels, and so in whole vectors for any number of channels.
const LEAP: usize = MOST_LANES;
/// The areas of small boxes of u8 that [`rounds_alike`] takes. Smaller ones are quicker with a product for each tap.
const SMALL_AREAS: Range<usize> = 49..400;

/// The filter with whole sums, if its input allows them.
pub(super) fn if_possible(filter: Filter) -> Filter {
    if has_whole_sums(&filter) { Filter { real: DType::I32, ..filter } } else { filter }
}

fn area(filter: &Filter) -> usize {
    filter.along_x.taps.len() * filter.along_y.taps.len()
}

fn has_whole_sums(filter: &Filter) -> bool {
    let (least, most) = match filter.reader.input().dtype {
        DType::U8 => (0.0, 255.0),
        DType::U16 => (0.0, 65_535.0),
        DType::I16 => (-32_768.0, 32_767.0),
        _ => return false,
    };
    let is_a_pixel = filter.constant.fract() == 0.0 && (least..=most).contains(&filter.constant);
    filter.real == DType::F32
        && is_a_pixel
        && area(filter) as f64 * f64::max(-least, most) <= f64::from(i32::MAX)
}

/// Whether whole sums give a filter of few taps the bits that its products do. A mean of an odd number of bytes is
/// at least 1 / 800 from a tie here, and 42 roundings in f32 move it by half that.
pub(in crate::ops::convolve) fn rounds_alike(filter: &Filter) -> bool {
    let is_mean = |Pass { taps, .. }: &Pass| {
        taps.len() % 2 == 1 && taps[0] == 1.0 / taps.len() as f64 && are_alike(taps)
    };
    SMALL_AREAS.contains(&area(filter))
        && filter.along_x.taps.len() + filter.along_y.taps.len() <= super::FEWEST_TAPS
        && filter.reader.is_plain(DType::U8)
        && filter.writer.is_plain(DType::U8)
        && is_mean(&filter.along_x)
        && is_mean(&filter.along_y)
        && has_whole_sums(filter)
}

/// From a whole sum to its result.
pub(super) fn scale(filter: &Filter) -> f32 {
    (filter.along_x.taps[0] * filter.along_y.taps[0]) as f32
}

pub(in crate::ops::convolve) fn run(filter: &Filter, level: SimdLevel, source: &Source, target: &mut Target) {
    match filter.reader.input().dtype {
        DType::U8 => run_on::<u8>(filter, level, source, target),
        DType::U16 => run_on::<u16>(filter, level, source, target),
        _ => run_on::<i16>(filter, level, source, target),
    }
}

fn run_on<T: Element + Into<i32>>(filter: &Filter, level: SimdLevel, source: &Source, target: &mut Target) {
    let (Region { images, rows, columns }, shape) = (target.region().clone(), filter.shape());
    let Filter { along_x, along_y, border, .. } = filter;
    let widest = (STRIP_VALUES / shape.interleaved()).max(4 * along_x.taps.len());
    let width = columns.len().div_ceil(columns.len().div_ceil(widest));
    let outside = if *border == Border::Constant { shape.width * shape.interleaved() } else { 0 };
    let constants = vec![<T as Convert>::from_f64(filter.constant); outside];

    for left in columns.clone().step_by(width) {
        let strip = Strip::new(filter, left..columns.end.min(left + width));
        let mut lines = Lines::new(filter, level, &strip);
        for (image, plane) in
            images.clone().flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane)))
        {
            // Place n is the first row of the window of row n.
            let row = |place: usize| match border.stored_row(source, place as isize - along_y.before as isize)
            {
                Some(y) => source.row::<T>(image, plane, y),
                None => &constants,
            };
            let mut part = target.part(Region {
                images: image..image + 1,
                rows: rows.clone(),
                columns: strip.columns.clone(),
            });
            lines.start((rows.start..rows.start + along_y.taps.len()).map(row));
            for y in rows.clone() {
                if y > rows.start {
                    lines.slide(row(y + along_y.halo()), row(y - 1));
                }
                lines.write(part.row_bytes(image, plane, y));
            }
        }
    }
}

/// Each line starts with a [`LEAP`] of zeros.
struct Lines<'a> {
    filter: &'a Filter,
    level: SimdLevel,
    channels: usize,
    /// Runs of a row's values, each with its place in a line.
    runs: Vec<(usize, Range<usize>)>,
    /// Places in a line, and those that they repeat.
    repeats: Vec<[usize; 2]>,
    /// The sums down the columns; those of four neighbours, and later the results; and the prefix sums.
    columns: Aligned<i32>,
    fours: Aligned<i32>,
    prefixes: Aligned<i32>,
}

impl<'a> Lines<'a> {
    fn new(filter: &'a Filter, level: SimdLevel, strip: &Strip) -> Self {
        let channels = filter.shape().interleaved();
        let value = |place: usize| (LEAP + place) * channels;
        let line = || {
            Aligned::zeros(value(strip.columns.len() + filter.along_x.halo()).next_multiple_of(MOST_LANES))
        };
        let (mut columns, mut repeats) = (line(), Vec::new());
        for &(place, from) in &strip.border {
            match from {
                Some(from) => repeats
                    .extend((0..channels).map(|channel| [value(place) + channel, value(from) + channel])),
                None => columns[value(place)..value(place + 1)]
                    .fill(filter.constant as i32 * filter.along_y.taps.len() as i32),
            }
        }
        let runs =
            strip.runs.iter().map(|(place, run)| (value(*place), run.start * channels..run.end * channels));
        Self {
            filter,
            level,
            channels,
            runs: runs.collect(),
            repeats,
            columns,
            fours: line(),
            prefixes: line(),
        }
    }

    fn start<'r, T: Element + Into<i32>>(&mut self, rows: impl Iterator<Item = &'r [T]>) {
        for (place, run) in &self.runs {
            self.columns[*place..][..run.len()].fill(0);
        }
        for row in rows {
            for (place, run) in &self.runs {
                let pairs = self.columns[*place..].iter_mut().zip(&row[run.clone()]);
                with_simd!(self.level, _simd => for (sum, &value) in pairs {
                    *sum += value.into();
                });
            }
        }
    }

    fn slide<T: Element + Into<i32>>(&mut self, entering: &[T], leaving: &[T]) {
        for (place, run) in &self.runs {
            let (sums, entering, leaving) =
                (&mut self.columns[*place..], &entering[run.clone()], &leaving[run.clone()]);
            with_simd!(self.level, _simd => for (sum, (&new, &old)) in sums.iter_mut().zip(entering.iter().zip(leaving)) {
                *sum = *sum - old.into() + new.into();
            });
        }
    }

    /// Sums the columns along the line into one row of the output.
    fn write(&mut self, output: &mut [u8]) {
        let Self { filter, level, channels, .. } = *self;
        let (columns, fours, prefixes) = (&mut *self.columns, &mut *self.fours, &mut *self.prefixes);
        let (lead, dtype) = (LEAP * channels, filter.writer.output().dtype);
        let count = output.len() / dtype.size();
        for &[place, from] in &self.repeats {
            columns[place] = columns[from];
        }
        let scale = scale(filter);
        with_simd!(level, simd => {
            prefix_sums(simd, channels, columns, fours, prefixes);
            let (before, last) = (&prefixes[lead - channels..], &prefixes[lead + filter.along_x.halo() * channels..]);
            let results: &mut [f32] = cast_slice_mut(&mut fours[lead..][..count]);
            for (result, (last, &before)) in results.iter_mut().zip(last.iter().zip(before)) {
                *result = last.wrapping_sub(before) as f32 * scale;
            }
        });
        store_row::<f32>(level, cast_slice_mut(&mut fours[lead..][..count]), dtype, output);
    }
}

/// Sums each channel of a line up to each pixel. No vector needs another's lanes moved.
#[inline(always)]
fn prefix_sums<S: Simd>(simd: S, channels: usize, line: &[i32], fours: &mut [i32], prefixes: &mut [i32]) {
    let (lead, lanes) = (LEAP * channels, Vector::<S, i32>::LEN);
    let count = (line.len() - lead) / MOST_LANES;
    let terms = four_terms(line, lead, channels, count);
    let sums = &mut fours[lead..].as_chunks_mut::<MOST_LANES>().0[..count];
    for (piece, sums) in sums.iter_mut().enumerate() {
        for x in (0..MOST_LANES).step_by(lanes) {
            sum_at(simd, terms, piece, x).store(&mut sums[x..]);
        }
    }
    let terms = four_terms(fours, lead, 4 * channels, count);
    let sums = &mut prefixes[lead..].as_chunks_mut::<MOST_LANES>().0[..count];
    for x in (0..MOST_LANES).step_by(lanes) {
        // A leap is as many pieces as there are channels.
        for first in 0..channels {
            let (mut sum, mut piece) = (Vector::splat(simd, 0), first);
            while piece < count {
                sum = sum + sum_at(simd, terms, piece, x);
                sum.store(&mut sums[piece][x..]);
                piece += channels;
            }
        }
    }
}

/// Runs of a line, in pieces that are whole vectors at every level.
type Terms<'a> = [&'a [[i32; MOST_LANES]]; 4];

/// The `count` pieces from `first` on, and those that lie one, two and three steps before.
#[inline(always)]
fn four_terms(line: &[i32], first: usize, step: usize, count: usize) -> Terms<'_> {
    let term = |steps: usize| &line[first - steps * step..].as_chunks().0[..count];
    [term(0), term(1), term(2), term(3)]
}

#[inline(always)]
fn sum_at<S: Simd>(simd: S, [a, b, c, d]: Terms, piece: usize, x: usize) -> Vector<S, i32> {
    (Vector::load(simd, &a[piece][x..]) + Vector::load(simd, &b[piece][x..]))
        + (Vector::load(simd, &c[piece][x..]) + Vector::load(simd, &d[piece][x..]))
}
