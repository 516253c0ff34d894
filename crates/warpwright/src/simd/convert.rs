//! Rows of any element type to and from the type that arithmetic is done in. The rounding is that of
//! `convert` in `gpu/pixel.cuh`: to nearest even, with integers saturating and taking NaN as zero.

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{BLOCK, Lane, ROUNDER, Simd, SimdLevel, Vector, with_simd};
use crate::image::{Convert, with_element};
use crate::{DType, Element};

/// `f32` or `f64`.
pub(crate) trait Real: Element + Lane + std::ops::AddAssign {
    /// Rounds into `low..=high`, which this type must hold exactly.
    fn round_within(self, low: i32, high: i32) -> i32;
}

macro_rules! real {
    ($type:ty, $shift:expr) => {
        impl Real for $type {
            #[inline(always)]
            fn round_within(self, low: i32, high: i32) -> i32 {
                // Adding 1.5 · 2^mantissa bits leaves the rounded integer in the low bits. Unlike `as`, it vectorises.
                const SHIFT: $type = $shift;
                let value = if self.is_nan() { 0.0 } else { self };
                let value = if value > low as $type { value } else { low as $type };
                let value = if value < high as $type { value } else { high as $type };
                (value + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits()) as i32
            }
        }
    };
}

real!(f32, ROUNDER);
real!(f64, (3u64 << 51) as f64);

/// Converts the `dtype` values in `bytes`. Both sides hold the same number of values.
pub(crate) fn load_row<R: Real>(level: SimdLevel, dtype: DType, bytes: &[u8], values: &mut [R]) {
    debug_assert_eq!(bytes.len(), values.len() * dtype.size());
    if dtype == DType::F16 && R::DTYPE == DType::F32 {
        return cast_slice::<u8, f16>(bytes).convert_to_f32_slice(cast_slice_mut(values));
    }
    with_simd!(level, _simd => with_element!(dtype, T => {
        map(cast_slice::<u8, T>(bytes), values, |value| R::from_f64(Convert::to_f64(value)));
    }));
}

/// Rounds `values` to `dtype`, into `bytes`. Both sides hold the same number of values.
pub(crate) fn store_row<R: Real>(level: SimdLevel, values: &[R], dtype: DType, bytes: &mut [u8]) {
    debug_assert_eq!(bytes.len(), values.len() * dtype.size());
    with_simd!(level, simd => match dtype {
        DType::U8 if R::DTYPE == DType::F32 => store_bytes(simd, cast_slice(values), bytes),
        DType::U8 => map(values, bytes, |value| value.round_within(0, 255) as u8),
        DType::U16 if R::DTYPE == DType::F32 => store_halves(simd, cast_slice(values), bytes),
        DType::U16 => map(values, cast_slice_mut(bytes), |value| value.round_within(0, 65_535) as u16),
        DType::I16 => map(values, cast_slice_mut(bytes), |value| value.round_within(-32_768, 32_767) as i16),
        DType::I32 => map(values, cast_slice_mut(bytes), |value| value.to_f64().round_within(i32::MIN, i32::MAX)),
        DType::F16 if R::DTYPE == DType::F32 => cast_slice_mut::<u8, f16>(bytes).convert_from_f32_slice(cast_slice(values)),
        DType::F16 => map(values, cast_slice_mut(bytes), |value| <f16 as Convert>::from_f64(value.to_f64())),
        DType::F32 => map(values, cast_slice_mut(bytes), |value| value.to_f64() as f32),
        DType::F64 => map(values, cast_slice_mut(bytes), |value| value.to_f64()),
    });
}

/// [`store_row`] from f32 to u8. Saturating packs do the clamping, which the compiler does not find by itself.
#[inline(always)]
fn store_bytes<S: Simd>(simd: S, values: &[f32], bytes: &mut [u8]) {
    let (mut from, mut to) = (values.chunks_exact(S::BYTES), bytes.chunks_exact_mut(S::BYTES));
    for (from, to) in from.by_ref().zip(to.by_ref()) {
        let mut floats = [Vector::splat(simd, 0.0); 4];
        for (index, floats) in floats.iter_mut().enumerate() {
            *floats = Vector::load(simd, &from[index * S::BYTES / 4..]);
        }
        nearest_bytes(floats).store_bytes(to);
    }
    map(from.remainder(), to.into_remainder(), |value| value.round_within(0, 255) as u8);
}

/// The same to u16.
#[inline(always)]
fn store_halves<S: Simd>(simd: S, values: &[f32], bytes: &mut [u8]) {
    let (mut from, mut to) = (values.chunks_exact(S::BYTES / 2), bytes.chunks_exact_mut(S::BYTES));
    for (from, to) in from.by_ref().zip(to.by_ref()) {
        let (first, second) = (Vector::load(simd, from), Vector::load(simd, &from[S::BYTES / 4..]));
        Vector::round_to_halves([at_most(65_535.0, first), at_most(65_535.0, second)]).store_bytes(to);
    }
    map(from.remainder(), cast_slice_mut(to.into_remainder()), |value| value.round_within(0, 65_535) as u16);
}

/// Keeps floats from overflowing their conversion, which only x86's wide one does. Its minimum keeps a NaN that comes
/// second.
#[inline(always)]
fn at_most<S: Simd>(top: f32, floats: Vector<S, f32>) -> Vector<S, f32> {
    if S::BYTES > BLOCK { Vector::splat(floats.simd, top).min(floats) } else { floats }
}

/// Four vectors in turn, as u8.
#[inline(always)]
pub(crate) fn nearest_bytes<S: Simd>(mut floats: [Vector<S, f32>; 4]) -> Vector<S, i32> {
    for floats in &mut floats {
        *floats = at_most(255.0, *floats);
    }
    Vector::round_to_bytes(floats).in_order()
}

#[inline(always)]
fn map<A: Copy, B>(from: &[A], to: &mut [B], convert: impl Fn(A) -> B) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = convert(from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Random, assert_same_bits, image_of};
    use crate::{Format, Image, Shape};

    fn stores_round_like_the_scalar_rule<R: Real>() {
        let edges = [
            0.5,
            1.5,
            2.5,
            -0.5,
            254.5,
            255.5,
            32_767.5,
            65_535.5,
            2_147_483_647.5,
            1e30,
            f64::INFINITY,
            f64::NAN,
        ];
        let mut random = Random::new(2);
        let values =
            edges.iter().flat_map(|&edge| [edge, -edge]).chain((0..99).map(|_| random.signed() * 7e4));
        let values: Vec<R> = values.map(R::from_f64).collect();
        for (level, &dtype) in
            SimdLevel::available().flat_map(|level| DType::ALL.iter().map(move |dtype| (level, dtype)))
        {
            let format = Format::new(Shape::new(1, values.len(), 1), dtype);
            let mut stored = Image::zeros(format).unwrap();
            store_row(level, &values, dtype, stored.as_slice_mut().unwrap());
            assert_same_bits(&stored, &image_of(format, |_, _, x, _| values[x].to_f64()), level.name());
        }
    }

    #[test]
    fn stores_round_to_even_and_saturate() {
        stores_round_like_the_scalar_rule::<f32>();
        stores_round_like_the_scalar_rule::<f64>();
    }
}
