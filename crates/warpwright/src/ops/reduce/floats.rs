//! The CPU's moments of a twig of floats.

use super::leaders::Leaders;
use super::lines::{Keyed, Lines, Padding, in_first_lanes};
use super::record::{Moments, merged};
use super::tree::{LANES, SHORT, TWIGS};
use crate::simd::{Lane, Simd, SimdLevel, Vector, lanes_of, prefetch_early, with_simd};

pub(super) type Wide<S> = Vector<S, f64>;

pub(super) trait Float: Keyed + Lane + Into<f64> {
    const NAN: Self;
}

impl Float for f32 {
    const NAN: Self = Self::NAN;
}

impl Float for f64 {
    const NAN: Self = Self::NAN;
}

#[inline(always)]
pub(super) fn widen<S: Simd, T: Float>(simd: S, values: &[T], vector: usize) -> Wide<S> {
    Wide::convert(simd, &values[vector * Wide::<S>::LEN..], T::into)
}

/// For the minimum and for the maximum. A NaN that is skipped gets the key that loses.
#[inline(always)]
fn keys<S: Simd, T: Float>(values: Vector<S, T>, skip_nan: bool) -> [Vector<S, T::Key>; 2] {
    let bits = values.bitcast::<T::Key>();
    let keys = bits ^ (bits >> (8 * size_of::<T>() as u32 - 1)) & T::KEYS[1];
    let [least, most]: [T; 2] = T::KEYS.map(bytemuck::cast);
    match skip_nan {
        true => {
            [values.if_nan(most, keys.bitcast()).bitcast(), values.if_nan(least, keys.bitcast()).bitcast()]
        }
        false => [keys; 2],
    }
}

#[inline(always)]
pub(super) fn or_zero<S: Simd>(values: Wide<S>, skipped: Wide<S>, skip_nan: bool) -> Wide<S> {
    if skip_nan { skipped.if_nan(0.0, values) } else { values }
}

/// Makes the twigs of a leaf in order, and merges them in pairs and then in order.
#[inline(always)]
pub(super) fn merge_twigs<L>(
    [all, pair, second]: &mut [L; 3],
    mut twig: impl FnMut(usize, &mut L),
    merge: impl Fn(&mut L, &L),
) -> &mut L {
    for number in 0..TWIGS {
        let first = if number < 2 { &mut *all } else { &mut *pair };
        twig(number, if number % 2 == 0 { first } else { second });
        if number % 2 == 1 {
            merge(first, second);
            if number > 1 {
                merge(all, pair);
            }
        }
    }
    all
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
    fn load<S: Simd>(&self, simd: S, first: usize) -> [Wide<S>; 5] {
        let mut fields = [Wide::splat(simd, 0.0); 5];
        for (field, lanes) in fields.iter_mut().zip(&self.0) {
            *field = Wide::load(simd, &lanes[first..]);
        }
        fields
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, first: usize, fields: [Wide<S>; 5]) {
        for (field, lanes) in fields.iter().zip(&mut self.0) {
            field.store(&mut lanes[first..]);
        }
    }

    /// Each of the first `count` lanes takes in the lane `step` further on, of `other` or else of its own.
    pub fn merge(&mut self, level: SimdLevel, other: Option<&Self>, count: usize, step: usize) {
        let in_vectors = with_simd!(level, simd => self.merge_vectors(simd, other, count, step));
        for lane in in_vectors..count {
            let fields: [f64; 5] =
                bytemuck::cast(self.get(lane).merge(other.unwrap_or(self).get(lane + step)));
            self.0.iter_mut().zip(fields).for_each(|(lanes, field)| lanes[lane] = field);
        }
    }

    /// Returns how many lanes it has merged.
    #[inline(always)]
    fn merge_vectors<S: Simd>(&mut self, simd: S, other: Option<&Self>, count: usize, step: usize) -> usize {
        let in_vectors = count - count % Wide::<S>::LEN;
        for first in (0..in_vectors).step_by(Wide::<S>::LEN) {
            let (a, b) = (self.load(simd, first), other.unwrap_or(self).load(simd, first + step));
            self.store(
                first,
                merged(
                    a,
                    b,
                    #[inline(always)]
                    |own, theirs| a[1].if_less(b[1], theirs, own),
                ),
            );
        }
        in_vectors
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
    with_simd!(level, simd => moments_in_vectors::<_, T, SKIP_NAN>(simd, lines, twig, lanes, leaders));
}

#[inline(always)]
fn moments_in_vectors<S: Simd, T: Float, const SKIP_NAN: bool>(
    simd: S,
    lines: Lines<T>,
    twig: u8,
    lanes: &mut MomentLanes,
    leaders: &mut Leaders<T>,
) {
    let (swept, halves) = (Vector::<S, T>::LEN, size_of::<f64>() / size_of::<T>());
    let (full_lines, longer_lanes) = match lines.length() == lines.count * lines.stride {
        true => (lines.count, 0),
        false => (lines.length() / lines.stride, lines.length() % lines.stride),
    };
    let (zero, one) = (Wide::splat(simd, 0.0), Wide::splat(simd, 1.0));
    for first in (0..lines.width).step_by(swept) {
        // Seeing a lane's first value again, or a NaN that is skipped, changes nothing.
        let sweep = lines.sweep(first, swept, if SKIP_NAN { Padding::With(T::NAN) } else { Padding::Top });
        let [mut low, mut high] = keys(Vector::splat(simd, T::NAN), true);
        let mut moments = [[zero; 5]; 2];
        if !SKIP_NAN {
            for (half, [_, _, shift, ..]) in moments[..halves].iter_mut().enumerate() {
                *shift = widen(simd, sweep.top(), half);
            }
        }
        sweep.run(
            #[inline(always)]
            |addends, samples| {
                for (half, [sum, count, shift, deviations, squares]) in
                    moments[..halves].iter_mut().enumerate()
                {
                    let (addends, wide) = (widen(simd, addends, half), widen(simd, samples, half));
                    if SKIP_NAN {
                        *shift = count.if_equal(zero, or_zero(wide, wide, true), *shift);
                        *count = *count + or_zero(one, wide, true);
                    }
                    let deviation = or_zero(wide - *shift, wide, SKIP_NAN);
                    *sum = *sum + or_zero(addends, wide, SKIP_NAN);
                    *deviations = *deviations + deviation;
                    *squares = deviation.fma(deviation, *squares);
                }
                let keys = keys(Vector::load(simd, samples), SKIP_NAN);
                (low, high) = (low.min(keys[0]), high.max(keys[1]));
            },
        );
        for (half, &[sum, mut count, shift, deviations, squares]) in moments[..halves].iter().enumerate() {
            let first = first + half * Wide::<S>::LEN;
            if !SKIP_NAN {
                count = in_first_lanes(longer_lanes.saturating_sub(first), one, 0.0) + full_lines as f64;
            }
            // Narrower values sum exactly whenever they lie close enough for their deviations to cancel.
            let deviations = if halves == 1 { deviations } else { sum - count * shift };
            lanes.store(first, [sum, count, shift, deviations, squares]);
        }
        leaders.take_in(twig, lines.length(), first, [low, high]);
    }
}

/// Sets `lanes` to the merged moments of a leaf whose twigs have all of their [`SHORT`] lines, with no NaN skipped.
/// Merging such twigs through memory would cost more than reading them. All extremes count as the first twig's.
pub(super) fn moments_of_short_leaf<T: Float>(
    level: SimdLevel,
    leaf: &[[[T; LANES]; SHORT]; TWIGS],
    lanes: &mut MomentLanes,
    leaders: &mut Leaders<T>,
) {
    let next_leaf = leaf.as_ptr_range().end.cast::<T>();
    with_simd!(level, simd => {
        for first in (0..LANES).step_by(lanes_of::<_, f64>(simd)) {
            let mut all = pair_of_twigs(simd, &leaf[0], &leaf[1], first);
            for pair in 1..TWIGS / 2 {
                let more = pair_of_twigs(simd, &leaf[2 * pair], &leaf[2 * pair + 1], first);
                all = merged(all, more, #[inline(always)] |own, _| own);
            }
            lanes.store(first, all);
        }
        for first in (0..LANES).step_by(lanes_of::<_, T>(simd)) {
            let [mut low, mut high] = keys(Vector::splat(simd, T::NAN), true);
            for (number, line) in leaf.as_flattened().iter().enumerate() {
                let [keys, _] = keys(Vector::load(simd, &line[first..]), false);
                (low, high) = (low.min(keys), high.max(keys));
                prefetch_early(next_leaf.wrapping_add(first * TWIGS * SHORT + number * lanes_of::<_, T>(simd)));
            }
            leaders.take_in(0, LANES, first, [low, high]);
        }
    });
}

#[inline(always)]
fn pair_of_twigs<S: Simd, T: Float>(
    simd: S,
    one: &[[T; LANES]; SHORT],
    other: &[[T; LANES]; SHORT],
    first: usize,
) -> [Wide<S>; 5] {
    merged(
        short_twig(simd, one, first),
        short_twig(simd, other, first),
        #[inline(always)]
        |own, _| own,
    )
}

/// As [`moments`] makes them, for one vector of lanes.
#[inline(always)]
fn short_twig<S: Simd, T: Float>(simd: S, twig: &[[T; LANES]; SHORT], first: usize) -> [Wide<S>; 5] {
    let (shift, count) = (widen(simd, &twig[0][first..], 0), Wide::splat(simd, SHORT as f64));
    let [mut sum, mut deviations, mut squares] = [Wide::splat(simd, 0.0); 3];
    for line in twig {
        let wide = widen(simd, &line[first..], 0);
        let deviation = wide - shift;
        (sum, deviations, squares) = (sum + wide, deviations + deviation, deviation.fma(deviation, squares));
    }
    let deviations = if size_of::<T>() == size_of::<f64>() { deviations } else { sum - count * shift };
    [sum, count, shift, deviations, squares]
}
