//! A run of pixels as planes of f32: loading, the steps, and storing.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::super::conversion::{Conversion, Pixel, Step};
use super::bytes::{self, Shuffles};
use super::steps::{self, Channels, Lanes, clamp};
use crate::DType;
use crate::simd::{SimdLevel, load_row, store_row, with_simd};

const PIXELS: usize = 256;

type Planes = [[f32; PIXELS]; 4];

#[repr(C, align(64))]
pub struct Chunk {
    /// In the steps' order, then alpha.
    planes: Planes,
    interleaved: [f32; 4 * PIXELS],
    level: SimdLevel,
}

/// What `RemoveGamma` makes of each u8 value.
pub fn linear_bytes() -> &'static [f32; 256] {
    static TABLE: OnceLock<[f32; 256]> = OnceLock::new();
    TABLE.get_or_init(|| {
        let mut chunk = Chunk::new(SimdLevel::best());
        chunk.planes[0] = std::array::from_fn(|value| value as f32);
        chunk.step(Step::RemoveGamma, &[(1.0 / 255.0f64) as f32; 12], 256);
        chunk.planes[0]
    })
}

fn times(range: &Range<usize>, factor: usize) -> Range<usize> {
    range.start * factor..range.end * factor
}

impl Chunk {
    pub fn new(level: SimdLevel) -> Self {
        Self { planes: [[0.0; PIXELS]; 4], interleaved: [0.0; 4 * PIXELS], level }
    }

    /// Cuts a row into runs that fit.
    pub fn runs(pixels: usize) -> impl Iterator<Item = Range<usize>> {
        (0..pixels).step_by(PIXELS).map(move |first| first..pixels.min(first + PIXELS))
    }

    pub fn load(&mut self, pixel: Pixel, shuffles: &Shuffles, input: &[&[u8]], run: Range<usize>) {
        let Self { planes, interleaved, level } = self;
        if input.len() == pixel.channels {
            for (channel, plane) in planes.iter_mut().enumerate().take(pixel.channels.max(3)) {
                let bytes = &input[pixel.place(channel)][times(&run, pixel.dtype.size())];
                load_row(*level, pixel.dtype, bytes, &mut plane[..run.len()]);
            }
            return;
        }
        let done = match pixel.dtype {
            DType::U8 => with_simd!(*level, simd => {
                unpack(simd, shuffles, &input[0][run.start * pixel.channels..], run.len(), planes)
            }),
            _ => 0,
        };
        if done < run.len() {
            let values = &mut interleaved[..(run.len() - done) * pixel.channels];
            load_row(
                *level,
                pixel.dtype,
                &input[0][times(&(run.start + done..run.end), pixel.bytes())],
                values,
            );
            let [a, b, c, d] = stored_order(planes, pixel, done);
            with_simd!(*level, _simd => match pixel.channels {
                3 => deinterleave(values, [a, b, c]),
                _ => deinterleave(values, [a, b, c, d]),
            });
        }
    }

    /// Loads u8 colours through a table, and alpha as it is.
    pub fn look_up(&mut self, pixel: Pixel, input: &[&[u8]], run: Range<usize>, table: &[f32; 256]) {
        let stride = pixel.channels / input.len();
        for (channel, plane) in self.planes.iter_mut().enumerate().take(pixel.channels.max(3)) {
            let place = pixel.place(channel);
            let bytes = &input[place / stride][times(&run, stride)];
            let entry = |byte: u8| if channel < 3 { table[usize::from(byte)] } else { f32::from(byte) };
            match stride {
                1 => pick::<1>(bytes, 0, plane, entry),
                3 => pick::<3>(bytes, place, plane, entry),
                _ => pick::<4>(bytes, place, plane, entry),
            }
        }
    }

    /// The run starts and ends at even columns.
    pub fn load_nv12(&mut self, dtype: DType, luma: &[u8], chroma: &[u8], run: Range<usize>) {
        let ([y, cb, cr, _], pairs) = (&mut self.planes, &mut self.interleaved[..run.len()]);
        load_row(self.level, dtype, &luma[times(&run, dtype.size())], &mut y[..run.len()]);
        load_row(self.level, dtype, &chroma[times(&run, dtype.size())], pairs);
        with_simd!(self.level, _simd => {
            let planes = cb.as_chunks_mut().0.iter_mut().zip(cr.as_chunks_mut().0);
            for ((cb, cr), &[blue, red]) in planes.zip(pairs.as_chunks().0) {
                (*cb, *cr) = ([blue; 2], [red; 2]);
            }
        });
    }

    /// Takes the conversion's steps from `first` on, and makes the alpha.
    pub fn apply(&mut self, conversion: &Conversion, first: usize, pixels: usize) {
        for (&step, numbers) in conversion.steps.iter().zip(&conversion.numbers.steps).skip(first) {
            self.step(step, numbers, pixels);
        }
        let (alphas, alpha) = (&mut self.planes[3][..pixels], conversion.numbers.alpha);
        match (conversion.input.channels, conversion.output.channels) {
            (4, 4) => alphas.iter_mut().for_each(|value| *value *= alpha),
            (_, 4) => alphas.fill(alpha),
            _ => {}
        }
    }

    fn step(&mut self, step: Step, numbers: &[f32; 12], pixels: usize) {
        with_simd!(self.level, simd => step_at(simd, step, numbers, &mut self.planes, pixels));
    }

    pub fn store(&mut self, pixel: Pixel, shuffles: &Shuffles, output: &mut [&mut [u8]], run: Range<usize>) {
        let Self { planes, interleaved, level } = self;
        if output.len() == pixel.channels {
            for (place, row) in output.iter_mut().enumerate() {
                let bytes = &mut row[times(&run, pixel.dtype.size())];
                store_row(*level, &planes[pixel.place(place)][..run.len()], pixel.dtype, bytes);
            }
            return;
        }
        let done = match pixel.dtype {
            DType::U8 => with_simd!(*level, simd => {
                pack(simd, shuffles, planes, run.len(), &mut output[0][run.start * pixel.channels..])
            }),
            _ => 0,
        };
        if done < run.len() {
            let values = &mut interleaved[..(run.len() - done) * pixel.channels];
            let [a, b, c, d] = stored_order(planes, pixel, done);
            with_simd!(*level, _simd => match pixel.channels {
                3 => interleave([a, b, c], values),
                _ => interleave([a, b, c, d], values),
            });
            let bytes = &mut output[0][times(&(run.start + done..run.end), pixel.bytes())];
            store_row(*level, values, pixel.dtype, bytes);
        }
    }
}

fn stored_order(planes: &mut Planes, pixel: Pixel, first: usize) -> [&mut [f32]; 4] {
    let [a, b, c, d] = planes.each_mut().map(|plane| &mut plane[first..]);
    if pixel.blue_first { [c, b, a, d] } else { [a, b, c, d] }
}

#[inline(always)]
fn deinterleave<const N: usize>(values: &[f32], planes: [&mut [f32]; N]) {
    let pixels = values.as_chunks::<N>().0;
    let mut planes = planes.map(|plane| &mut plane[..pixels.len()]);
    for (x, pixel) in pixels.iter().enumerate() {
        planes.iter_mut().zip(pixel).for_each(|(plane, &value)| plane[x] = value);
    }
}

#[inline(always)]
fn interleave<const N: usize>(planes: [&mut [f32]; N], values: &mut [f32]) {
    let pixels = values.as_chunks_mut::<N>().0;
    let planes = planes.map(|plane| &plane[..pixels.len()]);
    for (x, pixel) in pixels.iter_mut().enumerate() {
        planes.iter().zip(pixel).for_each(|(plane, value)| *value = plane[x]);
    }
}

fn pick<const N: usize>(bytes: &[u8], place: usize, plane: &mut [f32], entry: impl Fn(u8) -> f32) {
    plane.iter_mut().zip(bytes.as_chunks::<N>().0).for_each(|(value, pixel)| *value = entry(pixel[place]));
}

/// Loads up to `pixels` by shuffles, and returns how many.
#[inline(always)]
fn unpack<S: Simd>(simd: S, from: &Shuffles, input: &[u8], pixels: usize, planes: &mut Planes) -> usize {
    if !bytes::available(simd) {
        return 0;
    }
    let pixels = pixels.min(from.pixels_within(input.len())).min(PIXELS) / 8 * 8;
    for x in (0..pixels).step_by(8) {
        let blocks = from.load(simd, &input[x * from.channels..]);
        for (channel, plane) in planes.iter_mut().enumerate() {
            if channel < 3 || from.channels == 4 {
                from.unpack(blocks, channel).store_slice(&mut plane[x..x + 8]);
            }
        }
    }
    pixels
}

/// Stores up to `pixels` by shuffles, and returns how many. It may overwrite the pixels after them.
#[inline(always)]
fn pack<S: Simd>(simd: S, to: &Shuffles, planes: &Planes, pixels: usize, output: &mut [u8]) -> usize {
    if !bytes::available(simd) {
        return 0;
    }
    let pixels = pixels.min(to.pixels_within(output.len())).min(PIXELS) / 8 * 8;
    for x in (0..pixels).step_by(8) {
        let mut packed = u8x32::splat(simd, 0);
        for (channel, plane) in planes.iter().enumerate() {
            if channel < 3 || to.channels == 4 {
                packed |= to.pack(clamp(Lanes::from_slice(simd, &plane[x..x + 8]), 255.0), channel);
            }
        }
        to.store(packed, &mut output[x * to.channels..]);
    }
    pixels
}

#[inline(always)]
fn step_at<S: Simd>(simd: S, step: Step, numbers: &[f32; 12], planes: &mut Planes, pixels: usize) {
    let k = steps::factors(simd, numbers);
    macro_rules! each {
        ($loop:ident, |$values:ident| $result:expr) => {
            $loop(
                simd,
                planes,
                pixels,
                #[inline(always)]
                |$values| $result,
            )
        };
    }
    match step {
        Step::Scale => each!(each_pixel, |pixel| steps::scale(pixel, &k)),
        Step::Matrix => each!(each_pixel, |pixel| steps::matrix(pixel, &k)),
        Step::RemoveGamma => each!(each_value, |value| steps::remove_gamma(value, k[0])),
        Step::ApplyGamma => each!(each_value, |value| steps::apply_gamma(value)),
        Step::ToHsv => each!(each_pixel, |pixel| steps::to_hue::<S, false, false>(pixel, &k)),
        Step::ToHls => each!(each_pixel, |pixel| steps::to_hue::<S, true, false>(pixel, &k)),
        Step::FromHsv => each!(each_pixel, |pixel| steps::from_hue::<S, false>(pixel, &k)),
        Step::FromHls => each!(each_pixel, |pixel| steps::from_hue::<S, true>(pixel, &k)),
        Step::ToLab => each!(each_pixel, |pixel| steps::to_lab(pixel, &k)),
        Step::FromLab => each!(each_pixel, |pixel| steps::from_lab(pixel, &k)),
        Step::WrapHue => each!(each_pixel, |pixel| steps::wrap_hue(pixel, &k)),
    }
}

#[inline(always)]
fn each_pixel<S: Simd>(
    simd: S,
    planes: &mut Planes,
    pixels: usize,
    step: impl Fn(Channels<S>) -> Channels<S>,
) {
    let [a, b, c, _] = planes.each_mut().map(|plane| plane.as_chunks_mut::<8>().0);
    for ((a, b), c) in a.iter_mut().zip(b).zip(c).take(pixels.div_ceil(8)) {
        let [x, y, z] = step([(*a).simd_into(simd), (*b).simd_into(simd), (*c).simd_into(simd)]);
        (*a, *b, *c) = (*x, *y, *z);
    }
}

#[inline(always)]
fn each_value<S: Simd>(simd: S, planes: &mut Planes, pixels: usize, step: impl Fn(Lanes<S>) -> Lanes<S>) {
    for plane in &mut planes[..3] {
        for values in &mut plane.as_chunks_mut::<8>().0[..pixels.div_ceil(8)] {
            *values = *step((*values).simd_into(simd));
        }
    }
}
