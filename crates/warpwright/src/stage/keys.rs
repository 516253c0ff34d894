//! Values as unsigned integers in the same order, for stages that only compare them. −0 is below +0, and NaN is
//! above everything.

use std::ops::{BitAnd, BitOr, BitXor, Not, Range, Sub};

use bytemuck::{cast_slice, cast_slice_mut};

use super::Border;
use crate::DType;
use crate::image::{Convert, with_element};
use crate::simd::{Lane, SimdLevel, with_simd};

/// What the loops over keys take at a time: the widest register.
pub(crate) const BLOCK_BYTES: usize = 64;

pub(crate) trait Key:
    Lane
    + Ord
    + Default
    + From<u8>
    + Into<u64>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Sub<Output = Self>
{
    const ZERO: Self;
    const SIGN: Self;
    const NAN: Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            const ZERO: Self = 0;
            const SIGN: Self = 1 << (Self::BITS - 1);
            const NAN: Self = Self::MAX;
        }
    )*};
}

keys!(u8, u16, u32, u64);

/// Calls a function that is generic over the [`Key`] of `$dtype`, and over how many of those make `$bytes`.
macro_rules! with_key {
    ($dtype:expr, $bytes:expr, $function:ident($($argument:expr),*)) => {
        match $dtype.size() {
            1 => $function::<u8, { $bytes }>($($argument),*),
            2 => $function::<u16, { $bytes / 2 }>($($argument),*),
            4 => $function::<u32, { $bytes / 4 }>($($argument),*),
            _ => $function::<u64, { $bytes / 8 }>($($argument),*),
        }
    };
}
pub(crate) use with_key;

/// Between one type's values and their keys.
#[derive(Clone, Copy)]
pub(crate) struct Coding<K> {
    level: SimdLevel,
    /// The bits that are flipped in every value.
    flipped: K,
    /// The bits of +∞, for floats.
    infinity: Option<K>,
}

/// The bits of `value`, rounded to `dtype`.
fn bits_of<K: Key>(dtype: DType, value: f64) -> K {
    with_element!(dtype, T => bytemuck::pod_read_unaligned(bytemuck::bytes_of(&<T as Convert>::from_f64(value))))
}

/// Negative floats fall as their other bits rise.
#[inline(always)]
fn turned_if_negative<K: Key>(bits: K) -> K {
    if bits >= K::SIGN { bits ^ !K::SIGN } else { bits }
}

impl<K: Key> Coding<K> {
    /// With `descending` the least value has the greatest key, apart from NaN.
    pub fn new(level: SimdLevel, dtype: DType, descending: bool) -> Self {
        let sign = if matches!(dtype, DType::U8 | DType::U16) { K::ZERO } else { K::SIGN };
        let infinity = dtype.is_float().then(|| bits_of(dtype, f64::INFINITY));
        Self { level, flipped: if descending { !sign } else { sign }, infinity }
    }

    /// For integers, the bits in which a value and its key differ.
    pub fn flipped_bits(self) -> Option<K> {
        self.infinity.is_none().then_some(self.flipped)
    }

    pub fn key_of(self, dtype: DType, value: f64) -> K {
        let mut key = [K::ZERO];
        self.encode(&[bits_of(dtype, value)], &mut key);
        key[0]
    }

    /// Returns whether a value is NaN.
    pub fn encode(self, values: &[K], keys: &mut [K]) -> bool {
        let (pairs, flipped) = (keys.iter_mut().zip(values), self.flipped);
        with_simd!(self.level, _simd => match self.infinity {
            None => {
                pairs.for_each(|(key, &bits)| *key = bits ^ flipped);
                false
            }
            Some(infinity) => {
                let mut nans = K::ZERO;
                for (key, &bits) in pairs {
                    let nan = if bits & !K::SIGN > infinity { K::NAN } else { K::ZERO };
                    (*key, nans) = ((turned_if_negative(bits) ^ flipped) | nan, nans | nan);
                }
                nans != K::ZERO
            }
        })
    }

    /// Writes the values of the first keys into `bytes`. Every NaN gets the bits that a GPU gives it.
    pub fn decode(self, keys: &[K], bytes: &mut [u8]) {
        let (pairs, flipped) = (cast_slice_mut::<u8, K>(bytes).iter_mut().zip(keys), self.flipped);
        with_simd!(self.level, _simd => match self.infinity {
            None => pairs.for_each(|(bits, &key)| *bits = key ^ flipped),
            Some(_) => pairs.for_each(|(bits, &key)| {
                *bits = if key == K::NAN { !K::SIGN } else { turned_if_negative(key ^ flipped) };
            }),
        });
    }

    /// Fills `keys` from some `columns` of a row. They include a pixel of the row, and may pass its ends.
    pub fn load(self, row: &[u8], columns: Range<isize>, outside: (Border, K), keys: &mut [K]) {
        let (row, channels) = (cast_slice::<u8, K>(row), keys.len() / columns.len());
        let (width, (border, constant)) = (row.len() / channels, outside);
        let values = |pixels: Range<isize>| pixels.start as usize * channels..pixels.end as usize * channels;
        let place = |pixels: &Range<isize>| values(pixels.start - columns.start..pixels.end - columns.start);

        let inside = columns.start.max(0)..columns.end.min(width as isize);
        self.encode(&row[values(inside.clone())], &mut keys[place(&inside)]);
        for x in (columns.start..inside.start).chain(inside.end..columns.end) {
            let pixel = place(&(x..x + 1));
            match border.resolve(x, width) {
                None => keys[pixel].fill(constant),
                Some(from) if inside.contains(&from) => {
                    pixel.zip(place(&(from..from + 1))).for_each(|(to, from)| keys[to] = keys[from]);
                }
                Some(from) => _ = self.encode(&row[values(from..from + 1)], &mut keys[pixel]),
            }
        }
    }
}
