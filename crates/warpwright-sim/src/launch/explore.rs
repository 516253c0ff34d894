//! Tries other schedules of a launch in which locks or flags decide the order. Only their races are kept.

use std::ops::Range;

use super::{Launcher, Tally, Task};
use crate::Schedule;
use crate::machine::{Company, Run};
use crate::observe::Checkers;

/// How often a kernel runs backwards merely because a strong read decides a branch.
const STEERED_RUNS: u32 = 8;
const SHUFFLES: u64 = 16;
/// The warp instructions of all the shuffled runs of a kernel: some tens of milliseconds.
const SHUFFLED_WORK: u64 = 2_000_000;
/// Threads that come first in another schedule may spin for a while.
const SLACK: u64 = 100_000;

/// How much a kernel has been explored.
#[derive(Default)]
pub struct Allowance {
    runs: u32,
    shuffled_work: u64,
}

impl Launcher<'_, '_> {
    /// Memory must be as it was before the `first` run of these blocks.
    pub(super) fn explore<const CHECKS: bool>(
        &mut self,
        first: &Run<Checkers<CHECKS>>,
        positions: Range<u64>,
        tally: &mut Tally,
    ) {
        let races = &first.observer.races;
        let is_repeatable = first.halt.is_none() && !self.job.program.features.uses_heap;
        if !is_repeatable || self.plan.schedule.is_some() || !races.may_depend_on_schedule() {
            return;
        }
        let limit = 2 * tally.counts.warp_instructions + SLACK;
        let mut run_in = |launcher: &mut Self, schedule, limit| {
            let task =
                Task { positions: positions.clone(), company: Company::Whole, schedule, limit, before: None };
            let other = Tally::take(&mut launcher.attempt::<CHECKS>(&task).run);
            tally.observations.findings.merge_races(other.observations.findings);
            other.counts.warp_instructions
        };
        self.habits.exploration.runs += 1;
        if races.order.has_communicated || self.habits.exploration.runs <= STEERED_RUNS {
            run_in(self, Schedule::Backward, limit);
        }
        for seed in 0..SHUFFLES {
            let left = SHUFFLED_WORK.saturating_sub(self.habits.exploration.shuffled_work);
            if left > 0 {
                self.habits.exploration.shuffled_work +=
                    run_in(self, Schedule::Shuffled(seed), limit.min(left));
            }
        }
    }
}
