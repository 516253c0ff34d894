//! How the CPU walks a twig: a few neighbouring lanes at a time, from top to bottom, so that their running
//! values stay in registers.

use bytemuck::Pod;

use crate::simd::prefetch;

const CACHE_LINE: usize = 64;

/// The lines of one slice of a twig. The last may be short.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, T> {
    pub values: &'a [T],
    pub stride: usize,
    pub width: usize,
    /// How many lines there are if they lie side by side, for fetching ahead.
    pub packed_lines: usize,
}

impl<T: Pod> Lines<'_, T> {
    /// The first value of each of `N` lanes, or `otherwise` for a lane that has none.
    #[inline(always)]
    pub fn top<const N: usize>(&self, first_lane: usize, otherwise: T) -> [T; N] {
        let rest = self.values.get(first_lane..).unwrap_or_default();
        if let Some(&values) = rest.first_chunk() { values } else { padded(rest, [otherwise; N]) }
    }

    /// Calls `see` with `N` lanes of each line, twice over. Where the last line ends early, the first copy
    /// goes on with zeros, which change no sum, and the second with `padding`. Lanes past the width see junk.
    #[inline(always)]
    pub fn sweep<const N: usize>(
        &self,
        first_lane: usize,
        padding: [T; N],
        mut see: impl FnMut(&[T; N], &[T; N]),
    ) {
        // The hardware cannot foresee this order, so each sweep fetches its share of the next twig.
        let bytes = size_of::<[T; N]>();
        let share = first_lane * self.packed_lines * size_of::<T>();
        let mut ahead = self.values.as_ptr_range().end.cast::<u8>().wrapping_add(share);
        let (Self { values, stride, .. }, mut rest) = (*self, first_lane);
        while rest < values.len()
            && let Some(chunk) = values[rest..].first_chunk()
        {
            for line in 0..bytes.div_ceil(CACHE_LINE) {
                prefetch(ahead.wrapping_add(line * CACHE_LINE));
            }
            see(chunk, chunk);
            (rest, ahead) = (rest + stride, ahead.wrapping_add(bytes));
        }
        if let Some(rest @ [_, ..]) = self.values.get(rest..) {
            see(&padded(rest, [T::zeroed(); N]), &padded(rest, padding));
        }
    }
}

#[cold]
fn padded<T: Copy, const N: usize>(values: &[T], mut padding: [T; N]) -> [T; N] {
    padding[..values.len()].copy_from_slice(values);
    padding
}

/// A value with an integer that orders it. Only NaNs have the extreme keys of a float.
pub(super) trait Keyed: Pod {
    type Key: Pod + Ord + Into<i64> + From<u8>;
    const KEYS: [Self::Key; 2];
    fn key(self) -> Self::Key;
}

macro_rules! keyed {
    ($key:ty, $value:ident => $expression:expr, $($type:ty),*) => {$(
        impl Keyed for $type {
            type Key = $key;
            const KEYS: [$key; 2] = [<$key>::MIN, <$key>::MAX];

            #[inline]
            fn key(self) -> $key {
                let $value = self;
                $expression
            }
        }
    )*};
}

keyed!(i32, value => value.into(), u8, u16, i16);
keyed!(i32, value => value, i32);
keyed!(i32, value => value.to_bits() as i32 ^ if value.is_sign_negative() { i32::MAX } else { 0 }, f32);
keyed!(i64, value => value.to_bits() as i64 ^ if value.is_sign_negative() { i64::MAX } else { 0 }, f64);
