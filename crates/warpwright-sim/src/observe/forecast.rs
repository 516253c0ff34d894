//! Foresees how long a warp will run, from the integer comparisons that one of its lanes keeps making.
//!
//! A comparison whose sides close in by the same step every time is a counter, and says how many rounds are
//! left. It may be a mere guard, so of the outermost loop's counters the first to run out is believed.

use std::ptr::fn_addr_eq;

use crate::alu::row::first_lane;
use crate::alu::{Alu, File, integer};
use crate::hash::Map;

/// A warp is watched once it has run this many instructions.
const WATCH_FROM: u64 = 5_000;
/// The comparisons that the watched lane may miss before another lane takes its place.
const MOST_MISSED: u32 = 1 << 14;
/// A counter that has started again this often belongs to an inner loop.
const INNER_RESTARTS: u32 = 3;
/// Counters whose periods are within this ratio are taken to be in one loop.
const SAME_LOOP: f64 = 1.5;

/// The latest run of equal steps at one comparison.
struct Counter {
    /// The right side less the left.
    gap: i128,
    step: i128,
    steps: u64,
    /// The warp's instructions at the start of the run and at its latest step.
    began: u64,
    seen: u64,
    restarts: u32,
}

pub struct Forecast {
    /// The watched warp, by its block and its index there, and the instructions that it has run.
    warp: Option<(u64, u32)>,
    now: u64,
    /// It may be waiting for another thread, which no counter would show.
    is_polling: bool,
    /// A comparison's function, the words of each side, and whether they are signed.
    comparisons: [(Alu, usize, bool); 6],
    lane: usize,
    missed: u32,
    counters: Map<u32, Counter>,
}

impl Counter {
    fn observe(&mut self, gap: i128, now: u64) {
        let step = gap - self.gap;
        if self.steps > 0 && step != self.step {
            (self.steps, self.began, self.restarts) = (0, now, self.restarts.saturating_add(1));
        } else {
            (self.step, self.steps) = (step, self.steps + 1);
        }
        (self.gap, self.seen) = (gap, now);
    }

    fn period(&self) -> f64 {
        (self.seen - self.began) as f64 / self.steps as f64
    }

    /// The instructions until its sides meet, if they are closing in and its loop is still running.
    fn remaining(&self, now: u64) -> Option<f64> {
        let is_closing = self.steps >= 2 && self.step != 0 && self.gap.signum() != self.step.signum();
        let is_current = now.saturating_sub(self.seen) as f64 <= 4.0 * self.period();
        (is_closing && is_current).then(|| (self.gap / self.step).abs() as f64 * self.period())
    }
}

impl Default for Forecast {
    fn default() -> Self {
        let comparisons = [
            (integer::less(), 1, false),
            (integer::less_signed(), 1, true),
            (integer::equal(), 1, true),
            (integer::less_64(), 2, false),
            (integer::less_signed_64(), 2, true),
            (integer::equal_64(), 2, true),
        ];
        Forecast {
            warp: None,
            now: 0,
            is_polling: false,
            comparisons,
            lane: 0,
            missed: 0,
            counters: Map::default(),
        }
    }
}

impl Forecast {
    /// Whether to watch a warp's next turn. One that has left the watched warp far behind takes its place.
    pub fn watches(&mut self, warp: (u64, u32), instructions: u64) -> bool {
        if self.warp != Some(warp) && instructions >= WATCH_FROM.max(2 * self.now) {
            (self.warp, self.now, self.missed) = (Some(warp), instructions, MOST_MISSED);
            self.counters.clear();
        }
        self.warp == Some(warp)
    }

    pub fn end_turn(&mut self, instructions: u64, is_alive: bool, has_polled: bool) {
        (self.now, self.is_polling) = (instructions, has_polled);
        if !is_alive {
            (self.warp, self.now) = (None, 0);
        }
    }

    /// Looks at an operation that the watched warp is about to run, after `now` instructions.
    #[inline(never)]
    pub fn observe(&mut self, pc: u32, alu: Alu, inputs: &[u16], file: &File, now: u64) {
        let Some(&(_, words, signed)) =
            self.comparisons.iter().find(|known| fn_addr_eq(known.0.run, alu.run))
        else {
            return;
        };
        if file.active >> self.lane & 1 == 0 {
            self.missed += 1;
            if self.missed < MOST_MISSED {
                return;
            }
            self.lane = first_lane(file.active);
            self.counters.clear();
        }
        self.missed = 0;
        let [left, right] = [0, words].map(|first| {
            let word = |index: usize| file.get(inputs[first + index]).0[self.lane];
            let top = if signed { i128::from(word(words - 1) as i32) } else { word(words - 1).into() };
            if words == 2 { top << 32 | i128::from(word(0)) } else { top }
        });
        let gap = right - left;
        let fresh = Counter { gap, step: 0, steps: 0, began: now, seen: now, restarts: 0 };
        self.counters.entry(pc).and_modify(|counter| counter.observe(gap, now)).or_insert(fresh);
    }

    /// See [`Counts::foreseen`](crate::Counts::foreseen).
    pub fn total(&self) -> u64 {
        let now = self.now;
        if self.warp.is_none() {
            return 0;
        }
        let outer = self.counters.values().filter(|counter| counter.restarts < INNER_RESTARTS);
        let closing = outer.filter_map(|counter| Some((counter.period(), counter.remaining(now)? as u64)));
        let outermost = closing.clone().map(|(period, _)| period).fold(0.0, f64::max);
        let in_outermost = closing.filter(|&(period, _)| period * SAME_LOOP > outermost);
        let remaining = in_outermost.map(|(_, remaining)| remaining).min();
        let unbounded = if self.is_polling { 0 } else { u64::MAX };
        remaining.map_or(unbounded, |remaining| remaining.saturating_add(now).min(u64::MAX - 1))
    }
}
