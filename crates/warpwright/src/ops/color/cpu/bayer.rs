//! Bilinear demosaicing. `bayer.cu` has the same sums in the same order.

use std::ops::{Add, Range};

use bytemuck::{cast_slice, cast_slice_mut};

use super::super::conversion::Conversion;
use super::super::sampling::{Mosaic, inward};
use super::RowConverter;
use super::mover::AHEAD_BYTES;
use crate::image::{Region, Source, Target};
use crate::simd::{CACHE_LINE, SimdLevel, prefetch, with_simd};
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

fn demosaic<T: Sample>(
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

            with_simd!(level, _simd => interpolate(mosaic, near, middle, run.clone(), &mut colors));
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
fn interpolate<T: Sample>(
    mosaic: Mosaic,
    rows: [&[T]; 3],
    y: usize,
    columns: Range<usize>,
    [red, green, blue]: &mut Planes<T>,
) {
    let (width, is_red_row) = (rows[1].len(), y % 2 == mosaic.red_row);
    let is_green = |x: usize| (x % 2 == mosaic.red_column) != is_red_row;
    let [own, green, other] = if is_red_row { [red, green, blue] } else { [blue, green, red] };

    let first = columns.start.max(1);
    let end = first + columns.end.min(width - 1).saturating_sub(first) / 2 * 2;
    if first < end {
        let (from, kept) =
            (rows.map(|row| &row[first - 1..=end]), first - columns.start..end - columns.start);
        let to = (&mut own[kept.clone()], &mut green[kept.clone()], &mut other[kept]);
        match is_green(first) {
            true => in_pairs::<T, true>(from, to),
            false => in_pairs::<T, false>(from, to),
        }
    }
    for x in (columns.start..first).chain(end..columns.end) {
        let (middle, index) = (inward(x, width), x - columns.start);
        let near = rows.map(|row| [middle - 1, middle, middle + 1].map(|x| row[x].into()));
        [own[index], green[index], other[index]] =
            colors_at::<T>(near, is_green(middle)).map(|color| T::narrow([color; 2])[0]);
    }
}

/// The rows have a pixel more on each side than the colours. Two pixels at a time need no choices.
#[inline(always)]
fn in_pairs<T: Sample, const GREEN_FIRST: bool>(
    [above, level, below]: [&[T]; 3],
    (own, green, other): (&mut [T], &mut [T], &mut [T]),
) {
    let count = own.len() / 2;
    let (above, level, below) = (Pairs::of(above, count), Pairs::of(level, count), Pairs::of(below, count));
    let own = &mut own.as_chunks_mut().0[..count];
    let (green, other) = (&mut green.as_chunks_mut().0[..count], &mut other.as_chunks_mut().0[..count]);
    for index in 0..count {
        let (above, level, below) = (above.around(index), level.around(index), below.around(index));
        let first = colors_at::<T>([above[0], level[0], below[0]], GREEN_FIRST);
        let second = colors_at::<T>([above[1], level[1], below[1]], !GREEN_FIRST);
        own[index] = T::narrow([first[0], second[0]]);
        green[index] = T::narrow([first[1], second[1]]);
        other[index] = T::narrow([first[2], second[2]]);
    }
}

/// A row as the pairs of values that start one pixel before, and one after, each pair of results.
struct Pairs<'a, T> {
    before: &'a [[T; 2]],
    after: &'a [[T; 2]],
}

impl<'a, T: Sample> Pairs<'a, T> {
    #[inline(always)]
    fn of(row: &'a [T], count: usize) -> Self {
        Self { before: &row.as_chunks().0[..count], after: &row[2..].as_chunks().0[..count] }
    }

    /// The three values around each pixel of a pair.
    #[inline(always)]
    fn around(&self, index: usize) -> [[T::Sum; 3]; 2] {
        let ([a, b], [c, d]) = (T::widen(self.before[index]), T::widen(self.after[index]));
        [[a, b, c], [b, c, d]]
    }
}

/// For the middle of 3×3 pixels: whichever of red and blue its row has, green, and the other one.
#[inline(always)]
fn colors_at<T: Sample>([above, level, below]: [[T::Sum; 3]; 3], is_green: bool) -> [T::Sum; 3] {
    let (across, down) = (level[0] + level[2], above[1] + below[1]);
    if is_green {
        return [T::mean(across, 2), level[1], T::mean(down, 2)];
    }
    let corners = (above[0] + below[0]) + (above[2] + below[2]);
    [level[1], T::mean(across + down, 4), T::mean(corners, 4)]
}

/// A fourth channel is opaque.
#[inline(always)]
fn interleave<T: Sample, const CHANNELS: usize>([a, b, c]: [&[T]; 3], output: &mut [u8]) {
    let pixels = cast_slice_mut::<u8, T>(output).as_chunks_mut::<CHANNELS>().0;
    for (((pixel, &a), &b), &c) in pixels.iter_mut().zip(a).zip(b).zip(c) {
        pixel.copy_from_slice(&[a, b, c, T::WHITE][..CHANNELS]);
    }
}

trait Sample: Element {
    /// Holds the sum of four.
    type Sum: Copy + Add<Output = Self::Sum> + From<Self>;
    const WHITE: Self;

    fn widen(pair: [Self; 2]) -> [Self::Sum; 2];
    fn narrow(pair: [Self::Sum; 2]) -> [Self; 2];
    /// Integers round halves up.
    fn mean(sum: Self::Sum, count: u8) -> Self::Sum;
}

/// Two neighbours are the halves of one lane, so they part and join with no shuffle.
macro_rules! whole_sample {
    ($type:ty, $sum:ty) => {
        impl Sample for $type {
            type Sum = $sum;
            const WHITE: Self = Self::MAX;

            #[inline(always)]
            fn widen(pair: [Self; 2]) -> [$sum; 2] {
                let both: $sum = bytemuck::must_cast(pair);
                [both & <$sum>::from(Self::MAX), both >> Self::BITS]
            }

            #[inline(always)]
            fn narrow([first, second]: [$sum; 2]) -> [Self; 2] {
                bytemuck::must_cast(first | second << Self::BITS)
            }

            #[inline(always)]
            fn mean(sum: $sum, count: u8) -> $sum {
                (sum + <$sum>::from(count / 2)) / <$sum>::from(count)
            }
        }
    };
}
whole_sample!(u8, u16);
whole_sample!(u16, u32);

impl Sample for f32 {
    type Sum = f32;
    const WHITE: f32 = 1.0;

    #[inline(always)]
    fn widen(pair: [f32; 2]) -> [f32; 2] {
        pair
    }

    #[inline(always)]
    fn narrow(pair: [f32; 2]) -> [f32; 2] {
        pair
    }

    #[inline(always)]
    fn mean(sum: f32, count: u8) -> f32 {
        sum / f32::from(count)
    }
}
