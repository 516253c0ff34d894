//! All that some blocks have done, other than their stores.

use crate::machine::{Halt, MAX_OUTPUT, Run};
use crate::observe::footprint::User;
use crate::observe::{Checkers, Observations, faults};
use crate::{Counts, Kind};

#[derive(Default)]
pub struct Tally {
    pub observations: Observations,
    pub output: Vec<u8>,
    pub counts: Counts,
    pub fatal: Option<Kind>,
    pub halt: Option<Halt>,
    /// The cycles that sleeps have skipped.
    pub slept: u64,
    /// Nothing but the buffers in its footprint has borne on it: no clock, and no bad address.
    pub is_repeatable: bool,
    pub may_depend_on_schedule: bool,
}

impl Tally {
    /// The observations and the output are those since the last call. The rest is from the start of the run.
    pub fn take<const CHECKS: bool>(run: &mut Run<Checkers<CHECKS>>) -> Tally {
        Tally {
            observations: run.observer.take_observations(),
            output: std::mem::take(&mut run.output),
            counts: run.counts(),
            fatal: run.fatal.filter(|&kind| CHECKS || faults::ends_launch(kind)),
            halt: run.halt.clone(),
            slept: run.slept,
            may_depend_on_schedule: run.observer.races.may_depend_on_schedule(),
            is_repeatable: !run.has_read_clock && run.fatal.is_none(),
        }
    }

    /// Adds later blocks that ran apart. It gives up, and returns false, if they have shared data with these.
    pub fn add(&mut self, later: Tally, commute: impl Fn(User, User) -> bool) -> bool {
        let (own, added) = (&mut self.observations, later.observations);
        if later.halt == Some(Halt::Entangled) || !own.footprint.absorb(added.footprint, commute) {
            return false;
        }
        own.findings.merge(added.findings);
        own.handover.merge(added.handover);
        if self.output.len() < MAX_OUTPUT {
            self.output.extend(later.output);
        }
        self.counts.add(&later.counts);
        self.fatal = self.fatal.or(later.fatal);
        self.halt = later.halt;
        self.slept = self.slept.max(later.slept);
        self.is_repeatable &= later.is_repeatable;
        true
    }
}
