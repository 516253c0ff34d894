//! The extremes of a leaf's lanes, on the CPU.

use super::lines::{Keyed, in_first_lanes};
use super::tree::LANES;
use crate::simd::{Simd, Vector};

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
    pub fn take_in<S: Simd>(&mut self, twig: u8, values: usize, first_lane: usize, keys: [Vector<S, T::Key>; 2]) {
        for (side, keys) in keys.into_iter().enumerate() {
            let keys = in_first_lanes(values.saturating_sub(first_lane), keys, T::KEYS[1 - side]);
            let (own, twigs) = (&mut self.keys[side][first_lane..], &mut self.twigs[side][first_lane..]);
            let earlier = Vector::load(keys.simd, own);
            let (low, high) = if side == 0 { (keys, earlier) } else { (earlier, keys) };
            low.if_less(high, keys, earlier).store(own);
            low.if_less(high, T::Key::from(twig), Vector::load(keys.simd, twigs)).store(twigs);
        }
    }
}
