//! The mean of each 2×2 pixels of u8, u16 or f32. With so few taps, turning rows would be most of the work.

use std::ops::{Add, BitAnd, Shr};

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::planes;
use super::weights::Weights;
use crate::image::{Region, Source, Target};
use crate::ops::resize::axis::Filter;
use crate::ops::resize::stage::ResizeStage;
use crate::simd::{SimdLevel, with_simd};
use crate::{DType, Element};

/// Output pixels that are made together.
const RUN: usize = 256;
const MOST_CHANNELS: usize = 4;

pub(super) fn suits(stage: &ResizeStage) -> bool {
    let is_halved = [&stage.y, &stage.x].iter().all(|axis| axis.side.from == 2 * axis.side.to);
    let has_loops = matches!(stage.input.dtype, DType::U8 | DType::U16 | DType::F32);
    stage.filter == Filter::Box && is_halved && has_loops && stage.input.shape.interleaved() <= MOST_CHANNELS
}

/// A type whose `Pair` holds two values side by side, or the sum of four.
trait Narrow: Element {
    type Pair: Pod
        + From<Self>
        + From<u8>
        + Add<Output = Self::Pair>
        + BitAnd<Output = Self::Pair>
        + Shr<usize, Output = Self::Pair>;

    fn low_half(pair: Self::Pair) -> Self;
}

impl Narrow for u8 {
    type Pair = u16;

    #[inline(always)]
    fn low_half(pair: u16) -> Self {
        pair as Self
    }
}

impl Narrow for u16 {
    type Pair = u32;

    #[inline(always)]
    fn low_half(pair: u32) -> Self {
        pair as Self
    }
}

pub(super) fn run(stage: &ResizeStage, level: SimdLevel, source: &Source, target: &mut Target) {
    let channels = stage.input.shape.interleaved();
    match stage.input.dtype {
        DType::U8 => {
            each_row::<u8>(stage, source, target, |pair, output| halve(level, channels, pair, output))
        }
        DType::U16 => {
            each_row::<u16>(stage, source, target, |pair, output| halve(level, channels, pair, output))
        }
        _ => {
            let weight = Weights::<f32>::new(&stage.y, 0..1).of(0).1[0];
            each_row(stage, source, target, |pair, output| match channels {
                1 => with_simd!(level, _simd => halve_floats::<1>(weight, pair, output)),
                2 => with_simd!(level, _simd => halve_floats::<2>(weight, pair, output)),
                3 => with_simd!(level, _simd => halve_floats::<3>(weight, pair, output)),
                _ => with_simd!(level, _simd => halve_floats::<MOST_CHANNELS>(weight, pair, output)),
            })
        }
    }
}

fn each_row<T: Element>(
    stage: &ResizeStage,
    source: &Source,
    target: &mut Target,
    halve: impl Fn([&[T]; 2], &mut [T]),
) {
    let (Region { rows, columns, .. }, channels) = (target.region().clone(), stage.input.shape.interleaved());
    let inputs = stage.x.inputs(columns);
    for (image, plane) in planes(stage, target) {
        for y in rows.clone() {
            let top = stage.y.window(y).start as isize;
            let pair = [top, top + 1]
                .map(|y| &source.row::<T>(image, plane, y)[inputs.start * channels..inputs.end * channels]);
            halve(pair, target.row::<T>(image, plane, y));
        }
    }
}

fn halve<T: Narrow>(level: SimdLevel, channels: usize, pair: [&[T]; 2], output: &mut [T]) {
    match channels {
        1 => with_simd!(level, _simd => halve_gray(pair, output)),
        2 => with_simd!(level, _simd => halve_pixels::<T, 2>(pair, output)),
        3 => with_simd!(level, _simd => halve_pixels::<T, 3>(pair, output)),
        _ => with_simd!(level, _simd => halve_pixels::<T, MOST_CHANNELS>(pair, output)),
    }
}

/// By the arithmetic of every other ratio. All taps have one `weight`, a power of two.
#[inline(always)]
fn halve_floats<const CHANNELS: usize>(weight: f32, rows: [&[f32]; 2], output: &mut [f32]) {
    let inverse = (2.0 * weight).powi(-2);
    let [upper, lower] = rows.map(|row| row.as_chunks::<CHANNELS>().0.as_chunks::<2>().0);
    for (mean, (upper, lower)) in output.as_chunks_mut::<CHANNELS>().0.iter_mut().zip(upper.iter().zip(lower))
    {
        for channel in 0..CHANNELS {
            let column = |side: usize| lower[side][channel].mul_add(weight, upper[side][channel] * weight);
            mean[channel] = column(1).mul_add(weight, column(0) * weight) * inverse;
        }
    }
}

/// Rounded to nearest, ties to even.
#[inline(always)]
fn quarter<T: Narrow>(sum: T::Pair) -> T {
    let one = T::Pair::from(1u8);
    T::low_half((sum + one + ((sum >> 2) & one)) >> 2)
}

#[inline(always)]
fn halve_gray<T: Narrow>([upper, lower]: [&[T]; 2], output: &mut [T]) {
    let sum_of = |values: &[T; 2]| {
        let pair: T::Pair = pod_read_unaligned(cast_slice(values));
        T::Pair::from(T::low_half(pair)) + (pair >> (8 * size_of::<T>()))
    };
    for (mean, (upper, lower)) in output.iter_mut().zip(upper.as_chunks().0.iter().zip(lower.as_chunks().0)) {
        *mean = quarter(sum_of(upper) + sum_of(lower));
    }
}

/// Takes the mean at every pixel, which vectors do with no shuffle, and keeps every other one.
#[inline(always)]
fn halve_pixels<T: Narrow, const CHANNELS: usize>([upper, lower]: [&[T]; 2], output: &mut [T]) {
    let mut means = [T::zeroed(); 2 * RUN * MOST_CHANNELS];
    let mut kept = [T::zeroed(); (RUN + 1) * MOST_CHANNELS];
    let runs = upper.chunks(2 * RUN * CHANNELS).zip(lower.chunks(2 * RUN * CHANNELS));
    for (output, (upper, lower)) in output.chunks_mut(RUN * CHANNELS).zip(runs) {
        let (left, right) = (upper.iter().zip(lower), upper[CHANNELS..].iter().zip(&lower[CHANNELS..]));
        for (mean, ((&a, &b), (&c, &d))) in means.iter_mut().zip(left.zip(right)) {
            *mean = quarter(T::Pair::from(a) + b.into() + c.into() + d.into());
        }
        // Four values are one move, and the next pixel overwrites what was too much.
        let moved = CHANNELS.next_power_of_two();
        for pixel in 0..RUN.min(output.len() / CHANNELS) {
            kept[pixel * CHANNELS..][..moved].copy_from_slice(&means[2 * pixel * CHANNELS..][..moved]);
        }
        output.copy_from_slice(&kept[..output.len()]);
    }
}
