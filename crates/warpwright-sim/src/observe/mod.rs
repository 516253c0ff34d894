//! The checkers of a running kernel. Each sees the machine's events, and owns its state.

mod cost;
pub mod dependency;
mod divergence;
pub mod faults;
pub mod findings;
pub mod footprint;
mod forecast;
pub mod race;
mod trace;
mod uninitialized;

use std::sync::Arc;

use crate::alu::row::Row;
use crate::alu::{Alu, File};
use crate::ir::Fence;
use crate::machine::event::{Actor, MemoryAccess, Observer, Opening, Space, Waiter};
use crate::machine::job::Job;
use crate::machine::taint::Mark;
use crate::{Cause, Counts, Deed, Schedule, Step};
use dependency::{Dependency, Handover};
use divergence::Divergence;
use findings::Findings;
use footprint::{Footprint, User};
use forecast::Forecast;
use race::{Races, Trial, Watch};
use trace::Trace;

/// The launch that a checker looks at, and what has been found in it.
pub struct Notes {
    job: Arc<Job>,
    findings: Findings,
}

/// What the checkers of a run are asked for.
#[derive(Clone)]
pub struct Brief {
    pub job: Arc<Job>,
    pub watch: Watch,
    pub schedule: Schedule,
    pub traces: bool,
    pub forecasts: bool,
}

/// What they have to say of it.
#[derive(Default)]
pub struct Observations {
    pub findings: Findings,
    pub footprint: Footprint,
    pub handover: Handover,
    pub steps: Vec<Step>,
}

/// All the checkers. Without `CHECKS` there is only what any run needs: its cost, its footprint, and why it ended.
pub struct Checkers<const CHECKS: bool> {
    notes: Notes,
    counts: Counts,
    footprint: Footprint,
    dependency: Dependency,
    divergence: Divergence,
    pub races: Races,
    forecast: Option<Box<Forecast>>,
    trace: Option<Trace>,
    /// A trial looks for nothing but its own answer.
    trial: Option<Trial>,
    is_backward: bool,
}

/// The state for a seat, which is added if it is the next.
fn take_seat<T: Default>(seats: &mut Vec<T>, seat: usize) -> &mut T {
    if seat == seats.len() {
        seats.push(T::default());
    }
    &mut seats[seat]
}

impl<const CHECKS: bool> Checkers<CHECKS> {
    pub fn new(brief: &Brief) -> Self {
        Checkers {
            notes: Notes { job: brief.job.clone(), findings: Findings::default() },
            counts: Counts::default(),
            footprint: Footprint::default(),
            dependency: Dependency::default(),
            divergence: Divergence::default(),
            races: Races::new(&brief.job, brief.watch.clone(), brief.schedule),
            forecast: brief.forecasts.then(Box::default),
            trace: brief.traces.then(Trace::default),
            trial: None,
            is_backward: brief.schedule.is_backward(),
        }
    }

    pub fn for_trial(brief: &Brief, trial: Trial) -> Self {
        Checkers { trial: Some(trial), forecast: None, trace: None, ..Checkers::new(brief) }
    }

    pub fn has_trial_mattered(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.has_mattered)
    }

    /// What has been seen since the last call.
    pub fn take_observations(&mut self) -> Observations {
        self.races.settle_doubts(&mut self.notes, None);
        for suspect in std::mem::take(&mut self.races.suspects).into_values() {
            self.notes.findings.merge(suspect.findings);
        }
        Observations {
            findings: std::mem::take(&mut self.notes.findings),
            footprint: std::mem::take(&mut self.footprint),
            handover: self.dependency.handover,
            steps: self.trace.as_mut().map(|trace| std::mem::take(&mut trace.steps)).unwrap_or_default(),
        }
    }

    #[inline(always)]
    fn note_footprint(&mut self, actor: &Actor, access: &MemoryAccess) {
        let (job, races) = (&self.notes.job, &mut self.races);
        let lanes = access.spread.lanes;
        let early = if job.starts_early { lanes & !self.dependency.waited(actor) } else { 0 };
        for (lanes, is_early) in [(lanes & !early, false), (early, true)] {
            if lanes != 0 {
                let user = User::new(&job.program, access.point, is_early);
                self.footprint.add(user, access.buffer, access.spread, lanes, |other| {
                    if CHECKS {
                        races.note_overlap(&job.program, user.point(), other.point());
                    }
                });
            }
        }
    }

    fn trace(&mut self, actor: &Actor, lanes: u32, what: Deed) {
        if let Some(trace) = &mut self.trace {
            trace.add(&self.notes.job.program, actor, lanes, what);
        }
    }
}

impl<const CHECKS: bool> Observer for Checkers<CHECKS> {
    const WANTS_DEFINEDNESS: bool = CHECKS;

    fn block_started(&mut self, seat: usize, block: u64) {
        self.dependency.block_started(seat);
        if CHECKS {
            self.divergence.block_started(seat);
            self.races.block_started(seat, block);
        }
    }

    fn block_resumed(&mut self, seat: usize) {
        if CHECKS {
            self.races.block_resumed(seat);
        }
    }

    fn block_ended(&mut self, seat: usize) {
        if CHECKS {
            self.races.block_ended(&mut self.notes, seat);
        }
    }

    fn exited(&mut self, actor: &Actor, lanes: u32) {
        if CHECKS {
            self.divergence.exited(actor, lanes);
            self.trace(actor, lanes, Deed::Exit);
        }
    }

    #[inline(always)]
    fn accessed(&mut self, actor: &Actor, access: &MemoryAccess) {
        if self.trial.is_some() {
            return;
        }
        let point = access.code;
        cost::count_access(&mut self.counts, point, access);
        if matches!(access.space, Space::Global | Space::Constant) {
            self.note_footprint(actor, access);
        }
        if CHECKS && matches!(access.space, Space::Global | Space::Shared) {
            if point.writes() {
                self.divergence.stored(actor, access.spread.lanes);
            }
            self.races.accessed(&mut self.notes, actor, point, access);
            if let Some(trace) = &mut self.trace {
                trace.accessed(&self.notes.job.program, actor, access, self.is_backward);
            }
        }
    }

    #[inline(always)]
    fn accessed_local_row(&mut self) {
        self.counts.local_accesses += 1;
    }

    fn copy_began(&mut self, actor: &Actor, access: &MemoryAccess) {
        if CHECKS {
            self.races.copy_began(&self.notes.job.program, actor, access);
        }
    }

    fn copy_ended(&mut self, actor: &Actor, access: &MemoryAccess) {
        if CHECKS {
            self.races.copy_ended(actor, access);
        }
    }

    fn fenced(&mut self, actor: &Actor, lanes: u32, fence: Fence) {
        if CHECKS {
            self.races.order.fence(actor, lanes, fence);
            self.trace(actor, lanes, Deed::Fence);
        }
    }

    fn arrived(&mut self, actor: &Actor, lanes: u32, barrier: usize) {
        if CHECKS {
            self.races.order.arrive(actor, lanes, barrier);
        }
        if let Some(trace) = &mut self.trace {
            trace.arrived(&self.notes.job.program, actor, lanes, barrier);
        }
    }

    fn barrier_opened(&mut self, opening: &Opening) {
        self.counts.barriers += 1;
        self.dependency.barrier_opened(opening);
        if CHECKS {
            self.divergence.barrier_opened(&mut self.notes, opening);
            self.races.barrier_opened(opening);
        }
        if let Some(trace) = &mut self.trace {
            trace.barrier_opened(&self.notes.job.program, opening);
        }
    }

    fn warp_synced(&mut self, actor: &Actor, named: u32, came: u32) {
        self.dependency.warp_synced(actor, named, came);
        if CHECKS {
            self.races.order.sync_warp(actor, named, came);
        }
        if let Some(trace) = &mut self.trace {
            trace.warp_synced(&self.notes.job.program, actor, came);
        }
    }

    fn lanes_met(&mut self, actor: &Actor, lanes: u32, masks: &Row) {
        if CHECKS {
            self.races.order.meet(actor, lanes, masks);
        }
        if let Some(trace) = &mut self.trace {
            trace.lanes_met(&self.notes.job.program, actor, lanes);
        }
    }

    fn awaited_launch(&mut self, actor: &Actor, lanes: u32) {
        self.dependency.wait(actor, lanes);
        self.trace(actor, lanes, Deed::AwaitLaunch);
    }

    fn triggered_launch(&mut self, actor: &Actor, _lanes: u32) {
        self.dependency.trigger(actor);
    }

    fn faulted(&mut self, actor: &Actor, lanes: u32, cause: Cause, address: Option<u64>) {
        if CHECKS || faults::ends_launch(cause.kind()) {
            faults::report(&mut self.notes, actor, lanes, cause, address);
        }
    }

    fn used_undefined(&mut self, actor: &Actor, cause: Cause, mark: Mark) {
        match &mut self.trial {
            Some(trial) => trial.has_mattered = true,
            None if CHECKS => uninitialized::report(&mut self.notes, actor, cause, mark),
            None => {}
        }
    }

    #[inline(always)]
    fn distrusts_memory(&self) -> bool {
        self.trial.is_some()
    }

    fn distrusted(&self, actor: &Actor, access: &MemoryAccess) -> [u16; 32] {
        self.trial
            .as_ref()
            .map_or([0; 32], |trial| trial.contested(actor, self.races.phases.of(actor), access))
    }

    fn deadlocked(&mut self, waiters: &[Waiter], cause: Cause) {
        faults::report_deadlock(&mut self.notes, waiters, cause);
    }

    #[inline(always)]
    fn turn_began(&mut self, actor: &Actor, instructions: u64) -> bool {
        let warp = (actor.block, actor.warp);
        self.forecast.as_mut().is_some_and(|forecast| forecast.watches(warp, instructions))
    }

    fn computing(&mut self, pc: u32, alu: Alu, inputs: &[u16], file: &File, instructions: u64) {
        if let Some(forecast) = &mut self.forecast {
            forecast.observe(pc, alu, inputs, file, instructions);
        }
    }

    fn turn_ended(&mut self, instructions: u64, is_alive: bool, has_polled: bool) {
        if let Some(forecast) = &mut self.forecast {
            forecast.end_turn(instructions, is_alive, has_polled);
        }
    }

    fn count(&self, counts: &mut Counts) {
        counts.add(&self.counts);
        counts.foreseen = self.forecast.as_ref().map_or(0, |forecast| forecast.total());
    }

    fn wants_restart(&self) -> bool {
        self.races.has_missed_accesses() || self.races.order.is_exhausted() || self.has_trial_mattered()
    }
}
