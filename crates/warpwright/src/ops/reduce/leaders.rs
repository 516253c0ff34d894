//! The extremes of a leaf's lanes, on the CPU.

use fearless_simd::prelude::*;

use super::lines::Keyed;
use super::tree::LANES;

/// Each lane's least and greatest key, and the first twigs that have them.
pub(super) struct Leaders<T: Keyed> {
    pub keys: [[T::Key; LANES]; 2],
    pub twigs: [[T::Key; LANES]; 2],
}

impl<T: Keyed> Default for Leaders<T> {
    fn default() -> Self {
        Self { keys: [[T::KEYS[1]; LANES], [T::KEYS[0]; LANES]], twigs: [[0.into(); LANES]; 2] }
    }
}

impl<T: Keyed> Leaders<T> {
    /// Takes in the least and the greatest keys that some lanes have in a later twig of `values`. Lanes past
    /// that many have none.
    #[inline(always)]
    pub fn take_in<S: Simd, V: SimdBase<S, Element = T::Key>>(
        &mut self,
        simd: S,
        twig: u8,
        values: usize,
        first_lane: usize,
        keys: [V; 2],
    ) {
        let lanes = first_lane..first_lane + V::LEN;
        for side in 0..2 {
            let keys = if values < lanes.end {
                without(keys[side], values.saturating_sub(first_lane), T::KEYS[1 - side])
            } else {
                keys[side]
            };
            let (own, twigs) = (&mut self.keys[side][lanes.clone()], &mut self.twigs[side][lanes.clone()]);
            let earlier = V::from_slice(simd, own);
            let beyond = if side == 0 { keys.simd_lt(earlier) } else { keys.simd_gt(earlier) };
            beyond.select(keys, earlier).store_slice(own);
            beyond.select(V::splat(simd, twig.into()), V::from_slice(simd, twigs)).store_slice(twigs);
        }
    }
}

/// Gives the lanes from `first` on a key that loses.
#[cold]
fn without<S: Simd, V: SimdBase<S>>(mut keys: V, first: usize, losing: V::Element) -> V {
    keys.as_mut_slice()[first..].fill(losing);
    keys
}
