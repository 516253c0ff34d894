//! Where in one buffer the lanes of a warp access it.

use std::ops::Range;

use crate::alu::row::{Row, first_lane, truth};

/// How the lanes' offsets relate, where that saves work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All lanes have one offset.
    Same,
    /// Each of the 32 lanes has the word after the one before.
    Words,
    /// Each half of the warp accesses words, one after another (true) or all the same, as in blocks 16 wide.
    Halves(bool),
    /// As `Words`, for another size.
    Run,
    Scattered,
}

impl Pattern {
    #[inline(always)]
    pub fn of(offsets: &Row, bytes: usize) -> Pattern {
        let step = offsets[1].wrapping_sub(offsets[0]);
        if step != 0 && step != bytes as u32 {
            return Pattern::Scattered;
        }
        let (mut differences, shift, steps) = (0, bytes.trailing_zeros(), truth(step != 0));
        for half in offsets.0.as_chunks::<16>().0 {
            for (lane, offset) in (0u32..).zip(half) {
                differences |= offset ^ half[0].wrapping_add(lane << shift & steps);
            }
        }
        match (step, offsets[16].wrapping_sub(offsets[0]) == 16 * step) {
            _ if differences != 0 => Pattern::Scattered,
            (0, true) => Pattern::Same,
            (4, true) => Pattern::Words,
            (_, true) => Pattern::Run,
            _ if bytes == 4 => Pattern::Halves(step == 4),
            _ => Pattern::Scattered,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Spread {
    /// From `base`. Lanes that take no part repeat the offset of one that does.
    pub offsets: Row,
    pub base: usize,
    /// No offset is higher.
    pub reach: u32,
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

    /// Whether all 32 lanes access two runs of 16 words that do not overlap.
    #[inline(always)]
    pub fn has_distinct_words(&self) -> bool {
        matches!(self.pattern, Pattern::Words | Pattern::Halves(true))
            && self.lanes == u32::MAX
            && self.offsets[0].abs_diff(self.offsets[16]) >= 64
    }

    /// From the first byte that any lane accesses to the end of the last.
    #[inline(always)]
    pub fn hull(&self) -> Range<usize> {
        self.base..self.base + self.reach as usize + self.bytes
    }

    /// Splits some lanes into runs in which each lane's bytes follow on from the last's.
    #[inline(always)]
    pub fn lane_runs(&self, lanes: u32) -> impl Iterator<Item = Range<usize>> + use<> {
        let follows = match self.pattern {
            Pattern::Same | Pattern::Halves(false) => 0,
            Pattern::Words | Pattern::Run => u32::MAX,
            Pattern::Halves(true) => !(1 << 16),
            Pattern::Scattered => self.lanes_with_step(self.bytes as u32),
        };
        let joined = follows & lanes & lanes << 1;
        let (mut firsts, mut lasts) = (lanes & !joined, lanes & !(joined >> 1));
        std::iter::from_fn(move || {
            let run = (firsts != 0).then(|| first_lane(firsts)..first_lane(lasts) + 1);
            firsts &= firsts.wrapping_sub(1);
            lasts &= lasts.wrapping_sub(1);
            run
        })
    }

    /// The bytes of each such run.
    #[inline(always)]
    pub fn runs(&self, lanes: u32) -> impl Iterator<Item = Range<usize>> {
        self.lane_runs(lanes).map(|run| self.offset(run.start)..self.offset(run.end - 1) + self.bytes)
    }

    /// The lanes whose offset is so far beyond that of the lane before. The first lane's bit means nothing.
    #[inline(always)]
    fn lanes_with_step(&self, step: u32) -> u32 {
        let mut before = self.offsets;
        before.0[1..].copy_from_slice(&self.offsets.0[..31]);
        Row::lanes_where(|lane| self.offsets[lane].wrapping_sub(before[lane]) == step)
    }

    /// Those of some lanes that do not access the same bytes as the lane before.
    #[inline(always)]
    pub fn without_repeats(&self, lanes: u32) -> u32 {
        let repeats = match self.pattern {
            Pattern::Same => u32::MAX,
            Pattern::Words | Pattern::Run => 0,
            Pattern::Halves(true) => 0,
            Pattern::Halves(false) => !(1 << 16),
            Pattern::Scattered => self.lanes_with_step(0),
        };
        lanes & !(repeats & lanes << 1)
    }
}
