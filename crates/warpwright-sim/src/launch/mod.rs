//! Runs a launch under the checkers.
//!
//! Most launches run [`apart`]: groups of blocks on all cores, committed in block order. If the groups turn out to
//! share data, the launch is undone and run whole, on one core. Either way the result does not depend on the cores.
//! A launch whose order may depend on who came first is also tried in other schedules ([`explore`]), and one that
//! repeats an earlier one is not run at all ([`replay`]).

mod apart;
mod explore;
pub mod replay;
mod supervisor;
mod tally;
mod unused;

use std::ops::Range;
use std::sync::Arc;

pub use supervisor::Supervisor;
pub use tally::Tally;

use crate::machine::job::Job;
use crate::machine::{Company, Device, Halt, Hold, Run, Scheduler, Supervision};
use crate::memory::journal::Journal;
use crate::observe::race::Watch;
use crate::observe::{Brief, Checkers};
use crate::{Counts, Error, Schedule};

/// After so many restarts of one run, everything is watched.
const MOST_RESTARTS: u32 = 3;

/// What earlier launches have shown of a kernel.
#[derive(Default)]
pub struct Habits {
    watch: Watch,
    /// Its blocks have shared data.
    runs_whole: bool,
    exploration: explore::Allowance,
}

/// How to run a launch.
#[derive(Clone, Copy)]
pub struct Plan {
    pub is_checked: bool,
    pub is_rehearsal: bool,
    pub may_wait: bool,
    pub traces: bool,
    pub schedule: Option<Schedule>,
    pub max_warp_instructions: u64,
    pub threads: usize,
}

/// Some blocks, and the state of their run.
pub struct Attempt<const CHECKS: bool> {
    scheduler: Scheduler,
    run: Run<Checkers<CHECKS>>,
}

/// A launch whose threads all wait.
pub enum Paused {
    Checked(Box<Attempt<true>>),
    Unchecked(Box<Attempt<false>>),
}

/// What has come of a launch, or of the part since it was paused.
pub struct Done {
    pub tally: Tally,
    pub journal: Journal,
    pub paused: Option<Paused>,
}

pub struct Launcher<'a, 'p> {
    pub device: &'a mut Device,
    pub habits: &'a mut Habits,
    pub job: &'a Arc<Job>,
    pub plan: Plan,
    pub supervisor: Supervisor<'p>,
}

/// Which blocks to run, and how.
#[derive(Clone)]
struct Task {
    positions: Range<u64>,
    company: Company,
    schedule: Schedule,
    limit: u64,
    /// The work of the launch that comes before it; `None` if its own is no part of the launch's.
    before: Option<Counts>,
}

impl Paused {
    pub fn is_busy(&self) -> bool {
        match self {
            Paused::Checked(attempt) => attempt.run.is_busy,
            Paused::Unchecked(attempt) => attempt.run.is_busy,
        }
    }
}

impl Launcher<'_, '_> {
    pub fn launch(mut self) -> Done {
        match self.plan.is_checked && !self.plan.is_rehearsal {
            true => self.run(Paused::Checked),
            false => self.run(Paused::Unchecked),
        }
    }

    /// Lets a paused launch go on. With `gives_up` it ends in a deadlock instead.
    pub fn resume(mut self, paused: Paused, gives_up: bool) -> Done {
        self.plan.may_wait = !gives_up;
        match paused {
            Paused::Checked(attempt) => self.go_on(*attempt, gives_up, Paused::Checked),
            Paused::Unchecked(attempt) => self.go_on(*attempt, gives_up, Paused::Unchecked),
        }
    }

    fn run<const CHECKS: bool>(&mut self, pause: fn(Box<Attempt<CHECKS>>) -> Paused) -> Done {
        if self.may_run_apart() {
            match self.run_apart::<CHECKS>() {
                Some(done) => return done,
                None => self.habits.runs_whole = true,
            }
        }
        let task = self.whole_task();
        // A run that has used the heap, or that has waited for others, cannot start again.
        self.habits.watch.is_total |= self.job.program.features.uses_heap;
        let mut attempt = self.attempt::<CHECKS>(&task);
        if CHECKS
            && self.plan.may_wait
            && attempt.run.halt == Some(Halt::Stuck)
            && !self.habits.watch.is_total
        {
            self.habits.watch = Watch::TOTAL;
            attempt = self.attempt(&task);
        }
        self.conclude(attempt, Some(&task), pause)
    }

    fn go_on<const CHECKS: bool>(
        &mut self,
        mut attempt: Attempt<CHECKS>,
        gives_up: bool,
        pause: fn(Box<Attempt<CHECKS>>) -> Paused,
    ) -> Done {
        if !gives_up {
            attempt = self.advance(attempt, &self.whole_task());
        }
        self.conclude(attempt, None, pause)
    }

    fn may_run_apart(&self) -> bool {
        let Plan { is_rehearsal, traces, schedule, .. } = self.plan;
        let needs_one_run = is_rehearsal || traces || schedule.is_some() || self.job.cooperative;
        !needs_one_run
            && !self.habits.runs_whole
            && !self.job.program.features.uses_heap
            && self.job.blocks() > 1
    }

    fn whole_task(&self) -> Task {
        Task {
            positions: 0..self.job.blocks(),
            company: if self.plan.is_rehearsal { Company::Rehearsal } else { Company::Whole },
            schedule: self.plan.schedule.unwrap_or(Schedule::Forward),
            limit: self.plan.max_warp_instructions,
            before: Some(Counts::default()),
        }
    }

    /// Makes the stores of a run of all the blocks. One that ran `task` in one go is explored first.
    fn conclude<const CHECKS: bool>(
        &mut self,
        mut attempt: Attempt<CHECKS>,
        task: Option<&Task>,
        pause: fn(Box<Attempt<CHECKS>>) -> Paused,
    ) -> Done {
        let Attempt { scheduler, run } = &mut attempt;
        if run.halt == Some(Halt::Stuck) && !self.plan.may_wait {
            scheduler.give_up(self.job, run);
        }
        let (mut tally, mut journal) = (Tally::take(run), Journal::default());
        if let Some(task) = task {
            self.explore(run, task.positions.clone(), &mut tally);
        }
        if !self.plan.is_rehearsal {
            std::mem::take(&mut run.draft).commit(&mut self.device.memory, &mut journal);
        }
        let paused = (tally.halt == Some(Halt::Stuck)).then(|| pause(Box::new(attempt)));
        Done { tally, journal, paused }
    }

    fn brief(&self, schedule: Schedule, is_followed: bool) -> Brief {
        Brief {
            job: self.job.clone(),
            watch: self.habits.watch.clone(),
            schedule,
            traces: is_followed && self.plan.traces,
            forecasts: is_followed && self.supervisor.is_listening(),
        }
    }

    /// Runs a task on this thread, again and again until the race checker has watched all that it needs to.
    fn attempt<const CHECKS: bool>(&mut self, task: &Task) -> Attempt<CHECKS> {
        let mut restarts = 0;
        loop {
            let brief = self.brief(task.schedule, task.before.is_some());
            let run = Run::new(Checkers::new(&brief), task.company, task.schedule);
            let mut attempt =
                self.advance(Attempt { scheduler: Scheduler::new(task.positions.clone()), run }, task);
            if attempt.run.halt != Some(Halt::Restart) {
                unused::acquit(&mut attempt.run, self.device, &brief, &task.positions);
                return attempt;
            }
            restarts += 1;
            self.habits.watch.merge(attempt.run.observer.races.wanted());
            self.habits.watch.is_total |= restarts >= MOST_RESTARTS;
        }
    }

    fn advance<const CHECKS: bool>(&mut self, attempt: Attempt<CHECKS>, task: &Task) -> Attempt<CHECKS> {
        let Attempt { mut scheduler, run } = attempt;
        let hold = match self.job.program.features.uses_heap {
            true => Hold::Exclusive(self.device),
            false => Hold::Shared(self.device),
        };
        let mut progress = |own: &Counts| {
            self.supervisor.hear(task.before.map(|mut counts| {
                counts.add(own);
                counts
            }))
        };
        let may_pause = self.plan.may_wait && task.before.is_some();
        let supervision = Supervision { limit: task.limit, may_pause, progress: &mut progress };
        let mut run = scheduler.run(hold, self.job, run, supervision);
        if run.observer.races.order.is_exhausted() {
            let error = Error::Invalid("one launch synchronises more often than can be checked".into());
            run.halt = Some(Halt::Failed(error));
        }
        Attempt { scheduler, run }
    }
}
