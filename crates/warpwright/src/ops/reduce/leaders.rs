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
    /// The least (`side` 0) or the greatest key of all lanes, and the first twig that has it.
    #[inline(always)]
    pub fn best(&self, side: usize) -> (T::Key, usize) {
        let ([mut most, mut least], mut first) = (T::KEYS, T::KEYS[1]);
        for &key in &self.keys[side] {
            (least, most) = (least.min(key), most.max(key));
        }
        let best = [least, most][side];
        for (&key, &twig) in self.keys[side].iter().zip(&self.twigs[side]) {
            first = first.min(if key == best { twig } else { T::KEYS[1] });
        }
        (best, first.into() as usize)
    }

    /// The lane whose extreme is `key`, if there is just one.
    #[inline(always)]
    pub fn only_lane(&self, side: usize, key: T::Key) -> Option<usize> {
        let (mut count, mut lanes) = (0u32, 0u32);
        for (lane, &own) in self.keys[side].iter().enumerate() {
            count += u32::from(own == key);
            lanes |= if own == key { lane as u32 } else { 0 };
        }
        (count == 1).then_some(lanes as usize)
    }

    /// Takes in the least and the greatest keys that some lanes have in a later twig of `values`. Lanes past
    /// that many have none.
    #[inline(always)]
    pub fn take_in<S: Simd>(
        &mut self,
        twig: u8,
        values: usize,
        first_lane: usize,
        keys: [Vector<S, T::Key>; 2],
    ) {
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
