//! Bilinear demosaicing. `bayer.cu` has the same sums in the same order.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::super::conversion::Conversion;
use super::super::sampling::{Mosaic, inward};
use super::super::space::white;
use super::RowConverter;
use super::blocks::Bytes;
use super::mover::AHEAD_BYTES;
use crate::image::{Region, Source, Target};
use crate::simd::{CACHE_LINE, MOST_LANES, Simd, SimdLevel, prefetch, with_simd};
use crate::{DType, Element};

/// Pixels that are interpolated, and then stored. Short runs keep the memory busy during the arithmetic.
const RUN: usize = 512;

/// Red, green and blue for a run of pixels.
type Planes<T> = [[T; RUN]; 3];

pub(super) fn run(
    mosaic: Mosaic,
    conversion: &Conversion,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    match conversion.input.dtype {
        DType::U8 => demosaic::<u8>(mosaic, conversion, level, source, target),
        DType::U16 => demosaic::<u16>(mosaic, conversion, level, source, target),
        _ => demosaic::<f32>(mosaic, conversion, level, source, target),
    }
}

fn demosaic<T: Element>(
    mosaic: Mosaic,
    conversion: &Conversion,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let (Region { images, rows, columns }, output) = (target.region().clone(), target.format());
    let (planes, pixel_bytes) = (output.shape.planes(), output.pixel_bytes());
    let mut colors: Planes<T> = [[T::zeroed(); RUN]; 3];
    let mut converter = RowConverter::new(conversion, level);
    for (image, y) in images.flat_map(|image| rows.clone().map(move |y| (image, y))) {
        let middle = inward(y, output.shape.height);
        let near = [middle - 1, middle, middle + 1].map(|y| source.row::<T>(image, 0, y as isize));
        let mut whole_rows = target.planes_bytes::<4>(image, y..y + 1);
        for start in columns.clone().step_by(RUN) {
            let run = start..columns.end.min(start + RUN);
            let bytes = (run.start - columns.start) * pixel_bytes..(run.end - columns.start) * pixel_bytes;
            let mut to = whole_rows.each_mut().map(|row| row.get_mut(bytes.clone()).unwrap_or_default());
            fetch_after(cast_slice(&near[2][run.clone()]));
            to.iter().for_each(|plane| fetch_after(plane));

            with_simd!(level, simd => interpolate(simd, mosaic, near, (middle, run.clone()), &mut colors));
            let from = colors.each_ref().map(|color| &color[..run.len()]);
            let ordered = [0, 1, 2].map(|channel| from[conversion.output.place(channel)]);
            match (conversion.steps.is_empty(), planes, conversion.output.channels) {
                (true, 1, 3) => with_simd!(level, _simd => interleave::<T, 3>(ordered, to[0])),
                (true, 1, 4) => with_simd!(level, _simd => interleave::<T, 4>(ordered, to[0])),
                (true, 3, _) => {
                    to.iter_mut().zip(ordered).for_each(|(to, from)| to.copy_from_slice(cast_slice(from)))
                }
                _ => converter.convert(&from.map(cast_slice), &mut to[..planes]),
            }
        }
    }
}

fn fetch_after(bytes: &[u8]) {
    for offset in (0..bytes.len()).step_by(CACHE_LINE) {
        prefetch(bytes.as_ptr().wrapping_add(AHEAD_BYTES + offset));
    }
}

/// Some `columns` of the row `y`, which is the middle one of `rows`.
#[inline(always)]
fn interpolate<S: Simd, T: Element>(
    simd: S,
    mosaic: Mosaic,
    rows: [&[T]; 3],
    (y, columns): (usize, Range<usize>),
    [red, green, blue]: &mut Planes<T>,
) {
    let (width, is_red_row) = (rows[1].len(), y % 2 == mosaic.red_row);
    let is_green = |x: usize| (x % 2 == mosaic.red_column) != is_red_row;
    let mut colors = if is_red_row { [red, green, blue] } else { [blue, green, red] };

    // A vector's loads reach one pixel back, and two ahead.
    let (inner, length) = (columns.start.max(1)..columns.end.min(width - 2), S::BYTES / size_of::<T>());
    let inner = if inner.len() >= length { inner } else { columns.end..columns.end };
    for start in inner.clone().step_by(length) {
        // The last vector overlaps the one before it.
        let x = start.min(inner.end - length);
        let near = [
            &rows[0][x - 1..][..length + 3],
            &rows[1][x - 1..][..length + 3],
            &rows[2][x - 1..][..length + 3],
        ];
        let vectors = if is_green(x) { in_pairs(simd, near, true) } else { in_pairs(simd, near, false) };
        for (color, vector) in colors.iter_mut().zip(vectors) {
            vector.store_bytes(cast_slice_mut(&mut color[x - columns.start..]));
        }
    }
    for x in (columns.start..inner.start).chain(inner.end..columns.end) {
        let middle = inward(x, width);
        let vectors = colors_at::<S, T>(
            is_green(middle),
            #[inline(always)]
            |row, column| {
                let mut word = [0];
                cast_slice_mut(&mut word)[0] = rows[row][middle + column - 1];
                Bytes::splat(simd, word[0])
            },
        );
        for (color, vector) in colors.iter_mut().zip(vectors) {
            let mut words = [0; MOST_LANES];
            vector.store(&mut words);
            color[x - columns.start] = cast_slice(&words)[0];
        }
    }
}

/// The bits of a lane that hold the first pixel of a pair of integers. Sums carry into the others.
const fn first_of_pair<T>() -> i32 {
    if size_of::<T>() == 1 { 0x00ff_00ff } else { 0xffff }
}

/// A vector of each colour, from rows that start a pixel before it. The first and the second pixels of all pairs are
/// computed apart.
#[inline(always)]
fn in_pairs<S: Simd, T: Element>(simd: S, rows: [&[T]; 3], green_first: bool) -> [Bytes<S>; 3] {
    let mask = if T::DTYPE.is_float() { -1 } else { first_of_pair::<T>() };
    // A float has a lane to itself, so there every pixel is computed in both ways.
    let offset = usize::from(!T::DTYPE.is_float());
    let mut both = [[Bytes::splat(simd, 0); 3]; 2];
    for (place, colors) in both.iter_mut().enumerate() {
        *colors = colors_at::<S, T>(
            green_first == (place == 0),
            #[inline(always)]
            |row, column| Bytes::load_bytes(simd, cast_slice(&rows[row][column + place * offset..])) & mask,
        );
    }
    let [mut firsts, seconds] = both;
    let parity = Bytes::load(simd, [[0, 1]; MOST_LANES / 2].as_flattened());
    for (first, second) in firsts.iter_mut().zip(seconds) {
        *first = match T::DTYPE.is_float() {
            true => parity.if_less(1, *first, second),
            false => (*first & mask) | (second & mask) << (8 * size_of::<T>() as u32),
        };
    }
    firsts
}

/// For the middle of the 3×3 pixels that `at` gives: whichever of red and blue its row has, green, and the other.
#[inline(always)]
fn colors_at<S: Simd, T: Element>(is_green: bool, at: impl Fn(usize, usize) -> Bytes<S>) -> [Bytes<S>; 3] {
    let (across, down) = (sum::<S, T>(at(1, 0), at(1, 2)), sum::<S, T>(at(0, 1), at(2, 1)));
    if is_green {
        return [mean::<S, T>(across, 2), at(1, 1), mean::<S, T>(down, 2)];
    }
    let corners = sum::<S, T>(sum::<S, T>(at(0, 0), at(2, 0)), sum::<S, T>(at(0, 2), at(2, 2)));
    [at(1, 1), mean::<S, T>(sum::<S, T>(across, down), 4), mean::<S, T>(corners, 4)]
}

#[inline(always)]
fn sum<S: Simd, T: Element>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
    if T::DTYPE.is_float() { (a.bitcast::<f32>() + b.bitcast::<f32>()).bitcast() } else { a + b }
}

/// Integers round halves up, and leave stray bits above each value.
#[inline(always)]
fn mean<S: Simd, T: Element>(total: Bytes<S>, count: i32) -> Bytes<S> {
    let ones = first_of_pair::<T>() & !(first_of_pair::<T>() << 1);
    match T::DTYPE.is_float() {
        true => (total.bitcast::<f32>() * (1.0 / count as f32)).bitcast(),
        false => (total + ones * count / 2) >> count.ilog2(),
    }
}

/// A fourth channel is opaque.
#[inline(always)]
fn interleave<T: Element, const CHANNELS: usize>([a, b, c]: [&[T]; 3], output: &mut [u8]) {
    let pixels = cast_slice_mut::<u8, T>(output).as_chunks_mut::<CHANNELS>().0;
    let opaque = T::from_f64(white(T::DTYPE));
    for (((pixel, &a), &b), &c) in pixels.iter_mut().zip(a).zip(b).zip(c) {
        pixel.copy_from_slice(&[a, b, c, opaque][..CHANNELS]);
    }
}
