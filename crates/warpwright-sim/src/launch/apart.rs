//! Runs the blocks of a launch in groups that cannot see each other's stores, on all cores.
//!
//! Where the groups begin, and the order in which they are committed, does not depend on the number of cores.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Done, Launcher, Tally, Task, unused};
use crate::Schedule;
use crate::ir::Scope;
use crate::machine::{Company, Device, Halt, Hold, Run, Scheduler, Supervision};
use crate::memory::draft::Draft;
use crate::memory::journal::Journal;
use crate::observe::footprint::User;
use crate::observe::{Brief, Checkers};

/// The warp instructions of a group: a few milliseconds, so that setting one up costs little.
const GROUP_WORK: u64 = 200_000;
const MOST_BLOCKS_IN_GROUP: u64 = 256;
/// Each core's warp instructions between commits.
const WAVE_WORK: u64 = 4_000_000;
const MOST_GROUPS_FOR_CORE: u64 = 16;
/// A group that takes this long, and four times the first block, is run again where progress is reported.
const LONG_WORK: u64 = 50_000_000;

/// What a group has done.
struct Piece {
    tally: Tally,
    draft: Draft,
}

/// The groups have shared data, so the launch must run whole.
struct Entangled;

impl Launcher<'_, '_> {
    /// `None`, with memory as it was, if the blocks cannot run apart.
    pub(super) fn run_apart<const CHECKS: bool>(&mut self) -> Option<Done> {
        let tally = Tally { is_repeatable: true, ..Tally::default() };
        let mut done = Done { tally, journal: Journal::default(), paused: None };
        match self.run_groups::<CHECKS>(&mut done) {
            Ok(()) => Some(done),
            Err(Entangled) => {
                done.journal.undo(&mut self.device.memory);
                None
            }
        }
    }

    fn run_groups<const CHECKS: bool>(&mut self, done: &mut Done) -> Result<(), Entangled> {
        self.lead::<CHECKS>(0..1, true, done)?;
        // The first block is often unlike the others, so one later group is explored too.
        let mut may_explore = true;
        let (blocks, first_work) = (self.job.blocks(), done.tally.counts.warp_instructions.max(1));
        let size = (GROUP_WORK / first_work).clamp(1, MOST_BLOCKS_IN_GROUP);
        let each = (WAVE_WORK / (size * first_work)).clamp(1, MOST_GROUPS_FOR_CORE);
        let wave_groups = if self.plan.threads == 1 { 1 } else { self.plan.threads * each as usize };
        let budget = self.plan.max_warp_instructions;
        let limit = LONG_WORK.max(4 * first_work).min(budget);
        while done.tally.halt.is_none() && done.tally.counts.blocks < blocks {
            let starts = (done.tally.counts.blocks..blocks).step_by(size as usize).take(wave_groups);
            let groups: Vec<_> = starts.map(|start| start..blocks.min(start + size)).collect();
            let brief = self.brief(Schedule::Forward, false);
            let pieces = run_wave::<CHECKS>(self.device, &brief, &groups, limit, self.plan.threads);
            for (positions, piece) in groups.into_iter().zip(pieces) {
                let work = done.tally.counts.warp_instructions + piece.tally.counts.warp_instructions;
                if piece.tally.halt.is_some()
                    || work > budget
                    || may_explore && piece.tally.may_depend_on_schedule
                {
                    may_explore &= !self.lead::<CHECKS>(positions, may_explore, done)?;
                    break;
                }
                self.commit(piece, done)?;
                if done.tally.halt.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Runs a group on this thread, where it can start again, report its progress, and stop at the budget.
    /// Returns whether its order may depend on the schedule.
    fn lead<const CHECKS: bool>(
        &mut self,
        positions: Range<u64>,
        explores: bool,
        done: &mut Done,
    ) -> Result<bool, Entangled> {
        let before = done.tally.counts;
        let limit = self.plan.max_warp_instructions.saturating_sub(before.warp_instructions);
        let task = Task {
            positions,
            company: Company::Apart,
            schedule: Schedule::Forward,
            limit,
            before: Some(before),
        };
        let mut run = self.attempt::<CHECKS>(&task).run;
        let mut tally = Tally::take(&mut run);
        if explores {
            self.explore(&run, task.positions, &mut tally);
        }
        let may_depend = tally.may_depend_on_schedule;
        self.commit(Piece { tally, draft: run.draft }, done).map(|()| may_depend)
    }

    fn commit(&mut self, piece: Piece, done: &mut Done) -> Result<(), Entangled> {
        let point = |user: User| &self.job.program.points[user.point() as usize];
        // Atomics that run apart are postponed, and take effect in block order.
        let commute = |one, other| point(one).gets_on_with(point(other), Scope::Device);
        let before = done.tally.counts.warp_instructions;
        if !done.tally.add(piece.tally, commute) {
            return Err(Entangled);
        }
        piece.draft.commit(&mut self.device.memory, &mut done.journal);
        let counts = done.tally.counts;
        let is_due =
            counts.warp_instructions / GROUP_WORK > before / GROUP_WORK && counts.blocks < self.job.blocks();
        if is_due && self.supervisor.hear(Some(counts)).is_break() {
            done.tally.halt.get_or_insert(Halt::Stopped);
        }
        Ok(())
    }
}

/// Runs groups side by side. The pieces are in order, and go at least as far as the first that has halted.
fn run_wave<const CHECKS: bool>(
    device: &Device,
    brief: &Brief,
    groups: &[Range<u64>],
    limit: u64,
    threads: usize,
) -> Vec<Piece> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut pieces = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(positions) = groups.get(index) else { return pieces };
            let run = Run::new(Checkers::<CHECKS>::new(brief), Company::Apart, Schedule::Forward);
            let supervision =
                Supervision { limit, may_pause: true, progress: &mut |_| ControlFlow::Continue(()) };
            let mut run =
                Scheduler::new(positions.clone()).run(Hold::Shared(device), &brief.job, run, supervision);
            unused::acquit(&mut run, device, brief, positions);
            if run.halt.is_some() {
                next.fetch_max(groups.len(), Ordering::Relaxed);
            }
            pieces.push((index, Piece { tally: Tally::take(&mut run), draft: run.draft }));
        }
    };
    let mut pieces = std::thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let workers: Vec<_> = (1..threads.min(groups.len())).filter_map(spawn).collect();
        let mut pieces = work();
        for worker in workers {
            pieces.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        pieces
    });
    pieces.sort_unstable_by_key(|&(index, _)| index);
    pieces.into_iter().map(|(_, piece)| piece).collect()
}
