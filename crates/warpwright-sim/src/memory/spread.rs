//! Where in one buffer the lanes of a warp access it.

use std::ops::Range;

use crate::alu::row::{Row, first_lane};

/// How the lanes' offsets relate, where that saves work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All lanes have one offset.
    Same,
    /// Each of the 32 lanes has the word after the one before.
    Words,
    /// Each half of the warp accesses words, one after another (true) or all the same, as in blocks 16 wide.
    Halves([bool; 2]),
    Scattered,
}

impl Pattern {
    #[inline(always)]
    pub fn of(offsets: &Row, bytes: usize) -> Pattern {
        let step = offsets[1].wrapping_sub(offsets[0]);
        if step == 0 && offsets.all(|_| offsets[0]) {
            return Pattern::Same;
        }
        if bytes != 4 || step & !4 != 0 {
            return Pattern::Scattered;
        }
        if offsets.all(|lane| offsets[0].wrapping_add(4 * lane as u32)) {
            return Pattern::Words;
        }
        let expected = |lane: usize| {
            let start = if lane < 16 { offsets[0] } else { offsets[16] };
            start.wrapping_add(step * (lane as u32 % 16))
        };
        if offsets.all(expected) { Pattern::Halves([step == 4; 2]) } else { Pattern::Scattered }
    }
}

#[derive(Clone, Copy)]
pub struct Spread {
    /// From `base`. Lanes that take no part repeat the offset of one that does.
    pub offsets: Row,
    pub base: usize,
    pub lanes: u32,
    /// The size of each lane's access.
    pub bytes: usize,
    pub pattern: Pattern,
}

impl Spread {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.base + self.offsets[lane] as usize
    }

    /// Whether all 32 lanes access one run of words.
    #[inline(always)]
    pub fn is_row(&self) -> bool {
        self.pattern == Pattern::Words && self.lanes == u32::MAX
    }

    /// From the first byte that any lane accesses to the end of the last.
    #[inline(always)]
    pub fn hull(&self) -> Range<usize> {
        let offsets = &self.offsets;
        let (first, last) = match self.pattern {
            Pattern::Same | Pattern::Words => (offsets[0], offsets[31]),
            Pattern::Halves(_) => (offsets[0].min(offsets[16]), offsets[15].max(offsets[31])),
            Pattern::Scattered => {
                (offsets.0.into_iter().fold(u32::MAX, u32::min), offsets.0.into_iter().fold(0, u32::max))
            }
        };
        self.base + first as usize..self.base + last as usize + self.bytes
    }

    /// The bytes that some lanes access, with neighbouring lanes joined where each follows on from the last.
    #[inline(always)]
    pub fn runs(&self, lanes: u32) -> impl Iterator<Item = Range<usize>> {
        let follows = match self.pattern {
            Pattern::Words => u32::MAX,
            _ => Row::lanes_where(|lane| {
                self.offsets[lane].wrapping_sub(self.offsets[lane.saturating_sub(1)]) == self.bytes as u32
            }),
        };
        let joined = follows & lanes & lanes << 1;
        let (mut firsts, mut lasts) = (lanes & !joined, lanes & !(joined >> 1));
        std::iter::from_fn(move || {
            let run = (firsts != 0)
                .then(|| self.offset(first_lane(firsts))..self.offset(first_lane(lasts)) + self.bytes);
            firsts &= firsts.wrapping_sub(1);
            lasts &= lasts.wrapping_sub(1);
            run
        })
    }

    /// Those of some lanes that do not access the same bytes as the lane before.
    #[inline(always)]
    pub fn without_repeats(&self, lanes: u32) -> u32 {
        let repeats = match self.pattern {
            Pattern::Same => u32::MAX,
            Pattern::Words => 0,
            _ => Row::lanes_where(|lane| self.offsets[lane] == self.offsets[lane.saturating_sub(1)]),
        };
        lanes & !(repeats & lanes << 1)
    }
}
