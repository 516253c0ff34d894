//! The CPU's loops down the lanes of a twig of floats.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8, i32x8, i64x8};

use super::leaders::Leaders;
use super::lines::{Keyed, Lines};
use super::record::{Moments, merged};
use super::tree::LANES;
use crate::simd::{SimdLevel, with_simd};

const VECTOR: usize = 8;
/// Enough independent sums to hide the latency of an addition.
const SUMMED_LANES: usize = 4 * VECTOR;

pub(super) trait Float: Keyed + Into<f64> {
    const NAN: Self;
    type Keys<S: Simd>: SimdBase<S, Element = Self::Key>;
    fn widen<S: Simd>(simd: S, values: &[Self]) -> f64x8<S>;
    /// For the minimum and for the maximum. A NaN that is skipped gets the key that loses.
    fn keys<S: Simd, const SKIP_NAN: bool>(simd: S, values: &[Self]) -> [Self::Keys<S>; 2];
}

macro_rules! float {
    ($type:ty, $vector:ident, $keys:ident, $values:ident => $widened:expr) => {
        impl Float for $type {
            const NAN: Self = Self::NAN;
            type Keys<S: Simd> = $keys<S>;

            #[inline(always)]
            fn widen<S: Simd>(simd: S, values: &[Self]) -> f64x8<S> {
                let $values = $vector::from_slice(simd, values);
                $widened
            }

            #[inline(always)]
            fn keys<S: Simd, const SKIP_NAN: bool>(simd: S, values: &[Self]) -> [$keys<S>; 2] {
                let values = $vector::from_slice(simd, values);
                let bits: $keys<S> = values.bitcast();
                let keys = bits ^ (bits >> (Self::Key::BITS - 1)) & Self::KEYS[1];
                let [least, most] = [$keys::splat(simd, Self::KEYS[0]), $keys::splat(simd, Self::KEYS[1])];
                if SKIP_NAN {
                    [values.is_nan().select(most, keys), values.is_nan().select(least, keys)]
                } else {
                    [keys; 2]
                }
            }
        }
    };
}

float!(f32, f32x8, i32x8, values => {
    let (low, high) = values.widen();
    low.combine(high)
});
float!(f64, f64x8, i64x8, values => values);

#[inline(always)]
fn or_zero<S: Simd>(values: f64x8<S>, skipped: f64x8<S>, skip_nan: bool) -> f64x8<S> {
    if skip_nan { skipped.is_nan().select(f64x8::splat(values.simd, 0.0), values) } else { values }
}

pub(super) fn sums<T: Float, const SKIP_NAN: bool>(level: SimdLevel, lines: Lines<T>) -> [f64; LANES] {
    let mut lanes = [0.0; LANES];
    with_simd!(level, simd => for first in (0..lines.width).step_by(SUMMED_LANES) {
        let mut sums = [f64x8::splat(simd, 0.0); SUMMED_LANES / VECTOR];
        lines.sweep(first, [T::zeroed(); SUMMED_LANES], #[inline(always)] |values, _| {
            for (sum, values) in sums.iter_mut().zip(values.as_chunks::<VECTOR>().0) {
                let values = T::widen(simd, values);
                *sum += or_zero(values, values, SKIP_NAN);
            }
        });
        for (sum, lanes) in sums.iter().zip(lanes[first..].as_chunks_mut().0) {
            sum.store_array(lanes);
        }
    });
    lanes
}

/// [`Moments`] for each lane, field by field.
#[repr(align(64))]
pub(super) struct MomentLanes([[f64; LANES]; 5]);

impl Default for MomentLanes {
    fn default() -> Self {
        Self([[0.0; LANES]; 5])
    }
}

impl MomentLanes {
    pub fn get(&self, lane: usize) -> Moments {
        bytemuck::cast(self.0.each_ref().map(|field| field[lane]))
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize) -> [f64x8<S>; 5] {
        let mut fields = [f64x8::splat(simd, 0.0); 5];
        for (field, lanes) in fields.iter_mut().zip(&self.0) {
            *field = f64x8::from_slice(simd, &lanes[first..first + VECTOR]);
        }
        fields
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, first: usize, fields: [f64x8<S>; 5]) {
        for (field, lanes) in fields.iter().zip(&mut self.0) {
            field.store_slice(&mut lanes[first..first + VECTOR]);
        }
    }

    /// Each of the first `count` lanes takes in the lane `step` further on, of `other` or else of its own.
    pub fn merge(&mut self, level: SimdLevel, other: Option<&Self>, count: usize, step: usize) {
        let in_vectors = count / VECTOR * VECTOR;
        with_simd!(level, simd => for first in (0..in_vectors).step_by(VECTOR) {
            let (own, other) = (self.load(simd, first), other.unwrap_or(self).load(simd, first + step));
            let larger = other[1].simd_gt(own[1]);
            let fields = match larger.any_true() {
                true => merged(own, other, #[inline(always)] |own, other| larger.select(other, own)),
                false => merged(own, other, #[inline(always)] |own, _| own),
            };
            self.store(first, fields);
        });
        for lane in in_vectors..count {
            let fields: [f64; 5] =
                bytemuck::cast(self.get(lane).merge(other.unwrap_or(self).get(lane + step)));
            self.0.iter_mut().zip(fields).for_each(|(lanes, field)| lanes[lane] = field);
        }
    }
}

/// Sets `lanes` to a twig's moments. A lane's shift is its first value that counts.
pub(super) fn moments<T: Float, const SKIP_NAN: bool>(
    level: SimdLevel,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut MomentLanes,
    leaders: &mut Leaders<T>,
) {
    let (full_lines, longer_lanes) =
        ((lines.values.len() / lines.stride) as f64, lines.values.len() % lines.stride);
    with_simd!(level, simd => for first in (0..lines.width).step_by(VECTOR) {
        let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
        let [mut sum, mut count, mut shift, mut deviations, mut squares] = [zero; 5];
        let [mut low, mut high] = T::keys::<_, true>(simd, &[T::NAN; VECTOR]);
        // Seeing a lane's first value again, or a NaN that is skipped, changes nothing.
        let mut padding = [T::NAN; VECTOR];
        if !SKIP_NAN {
            padding = lines.top(first, T::zeroed());
            count = f64x8::splat(simd, full_lines);
            if first < longer_lanes {
                let numbers = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
                count += numbers.simd_lt((longer_lanes - first) as f64).select(one, zero);
            }
            shift = T::widen(simd, &padding);
        }
        lines.sweep(first, padding, #[inline(always)] |addends, samples| {
            let (addends, wide) = (T::widen(simd, addends), T::widen(simd, samples));
            if SKIP_NAN {
                shift = count.simd_eq(zero).select(or_zero(wide, wide, true), shift);
                count += or_zero(one, wide, true);
            }
            let deviation = or_zero(wide - shift, wide, SKIP_NAN);
            sum += or_zero(addends, wide, SKIP_NAN);
            deviations += deviation;
            squares = deviation.mul_add_precise(deviation, squares);
            let keys = T::keys::<_, SKIP_NAN>(simd, samples);
            (low, high) = (low.min(keys[0]), high.max(keys[1]));
        });
        // Narrower values sum exactly whenever they lie close enough for their deviations to cancel.
        let deviations = if size_of::<T>() == size_of::<f64>() { deviations } else { sum - count * shift };
        lanes.store(first, [sum, count, shift, deviations, squares]);
        leaders.take_in(simd, twig, lines.values.len(), first, [low, high]);
    });
}
