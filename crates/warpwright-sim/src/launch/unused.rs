//! Drops the races of loads whose values are never used. `observe/race/unused.rs` has the rule.

use std::ops::{ControlFlow, Range};

use crate::machine::{Device, Hold, Run, Scheduler, Supervision};
use crate::observe::{Brief, Checkers};

/// Tries each suspect of a run of these blocks. Memory must be as it was before that run.
pub fn acquit<const CHECKS: bool>(
    first: &mut Run<Checkers<CHECKS>>,
    device: &Device,
    brief: &Brief,
    positions: &Range<u64>,
) {
    if first.halt.is_some() {
        return;
    }
    let (company, schedule, limit) = (first.company, first.schedule, 2 * first.counts().warp_instructions);
    first.observer.races.suspects.retain(|_, suspect| {
        let Some(trial) = suspect.trial() else { return true };
        let run = Run::new(Checkers::<CHECKS>::for_trial(brief, trial), company, schedule);
        let supervision =
            Supervision { limit, may_pause: false, progress: &mut |_| ControlFlow::Continue(()) };
        let run = Scheduler::new(positions.clone()).run(Hold::Shared(device), &brief.job, run, supervision);
        run.halt.is_some() || run.observer.has_trial_mattered()
    });
}
