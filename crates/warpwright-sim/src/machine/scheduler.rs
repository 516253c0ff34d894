//! Schedules the blocks of a run. One runs at a time, and others start only while it waits for them.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use super::block::{Block, Round};
use super::event::Observer;
use super::job::Job;
use super::shapes::{SHAPES, Shape};
use super::{Company, Grid, Halt, Hold, Run};
use crate::alu::vectorized;
use crate::hash::mix;
use crate::{Cause, Counts, Schedule};

/// Warp instructions between calls of the supervisor, and the longest turn of a warp.
const REVIEW_INTERVAL: u64 = 100_000;
/// Short turns keep a block's warps abreast, so that a rehearsal which is cut short can be scaled up.
const REHEARSAL_TURN: u64 = 5_000;
/// Rounds of polling after which a block gives way even though it keeps changing memory.
const PATIENCE: u32 = 16;
const MAX_REREADS: u64 = 1000;
/// Polls with no block ending, after which a run that may pause does so: first, and each time after that.
const POLLS_BEFORE_PAUSE: [u64; 2] = [100_000, 2_000];

pub struct Supervision<'a> {
    /// The run stops soon after this many warp instructions.
    pub limit: u64,
    /// Threads that poll and count are never stuck, but the host or another stream must get its turn.
    pub may_pause: bool,
    pub progress: &'a mut dyn FnMut(&Counts) -> ControlFlow<()>,
}

pub struct Scheduler {
    /// The positions, among the job's blocks, of those that have not started.
    unstarted: Range<u64>,
    resident: VecDeque<Block>,
    spare: Vec<Block>,
    next_review: u64,
    /// In [`Counts::polls`].
    next_pause: u64,
}

impl Scheduler {
    pub fn new(positions: Range<u64>) -> Scheduler {
        Scheduler {
            unstarted: positions,
            resident: VecDeque::new(),
            spare: Vec::new(),
            next_review: REVIEW_INTERVAL,
            next_pause: POLLS_BEFORE_PAUSE[0],
        }
    }

    /// Runs until the blocks have ended or the run halts. One that was stuck goes on.
    pub fn run<O: Observer>(
        &mut self,
        device: Hold,
        job: &Job,
        mut run: Run<O>,
        mut supervision: Supervision,
    ) -> Run<O> {
        if run.halt.take().is_some() {
            // Others have had their chance to change memory.
            run.changes += 1;
            run.is_busy = false;
        }
        let constants = job.constants();
        let mut grid = Grid { device, job, program: &job.program, constants: &constants, run };
        self.run_blocks(&mut grid, &mut supervision);
        let mut run = grid.run;
        if run.observer.wants_restart() {
            run.halt = Some(Halt::Restart);
        }
        run
    }

    /// Ends a run that is stuck for good.
    pub fn give_up<O: Observer>(&self, job: &Job, run: &mut Run<O>) {
        if job.blocks() < job.grid_blocks() {
            // They may be waiting for a block that was left out.
            run.halt = Some(Halt::Stopped);
        } else if let Some(block) = self.resident.front() {
            let unstarted_blocks = self.unstarted.end - self.unstarted.start;
            block.report_deadlock(&job.program, run, Cause::Deadlock { unstarted_blocks });
        }
    }

    fn run_blocks<O: Observer>(&mut self, grid: &mut Grid<O>, supervision: &mut Supervision) {
        let (job, profile) = (grid.job, grid.device.profile);
        let shared_bytes = grid.program.info.static_shared_bytes + job.shared_bytes;
        let each = profile.resident_blocks(job.threads(), shared_bytes, job.registers);
        let capacity = (each.max(1) * profile.multiprocessors) as usize;
        let (mut is_waiting, mut shapes) = (false, [Shape::NONE; SHAPES]);
        while grid.run.halt.is_none() {
            let has_room = self.resident.is_empty() || is_waiting && self.resident.len() < capacity;
            if has_room && !self.unstarted.is_empty() {
                self.start_block(grid);
            } else if !self.resident.is_empty() && self.is_held_up(&mut grid.run, supervision) {
                let is_apart = grid.run.company == Company::Apart;
                return grid.run.stop(if is_apart { Halt::Entangled } else { Halt::Stuck });
            }
            let Some(mut block) = self.resident.pop_front() else { return };
            is_waiting = !self.run_block(grid, &mut block, &mut shapes, supervision);
            if is_waiting {
                self.resident.push_back(block);
            } else {
                self.end_block(grid, block);
            }
            if grid.run.aborting {
                grid.run.stop(Halt::Aborted);
            }
        }
    }

    /// Whether the resident blocks can only go on, or should only, once others have changed memory.
    fn is_held_up<O>(&mut self, run: &mut Run<O>, supervision: &Supervision) -> bool {
        if self.resident.iter().all(|block| block.is_stuck(run)) {
            return true;
        }
        run.is_busy = supervision.may_pause && run.counts.polls >= self.next_pause;
        if run.is_busy {
            self.next_pause = run.counts.polls + POLLS_BEFORE_PAUSE[1];
        }
        run.is_busy
    }

    fn start_block<O: Observer>(&mut self, grid: &mut Grid<O>) {
        let mut block = match self.spare.pop().map_or_else(|| Block::new(grid.job, self.resident.len()), Ok) {
            Ok(block) => block,
            Err(error) => return grid.run.stop(Halt::Failed(error)),
        };
        let position = match grid.run.schedule.is_backward() {
            true => self.unstarted.next_back(),
            false => self.unstarted.next(),
        };
        block.start(grid, grid.job.block_at(position.expect("a block is left")));
        self.resident.push_front(block);
        grid.run.counts.started_blocks += 1;
    }

    fn end_block<O: Observer>(&mut self, grid: &mut Grid<O>, block: Block) {
        let run = &mut grid.run;
        run.counts.blocks += 1;
        self.next_pause = run.counts.polls + POLLS_BEFORE_PAUSE[0];
        run.observer.block_ended(block.state.seat);
        if run.observer.wants_restart() {
            run.stop(Halt::Restart);
        }
        self.spare.push(block);
    }

    /// Runs a block until it ends (true) or gives way to another.
    fn run_block<O: Observer>(
        &mut self,
        grid: &mut Grid<O>,
        block: &mut Block,
        shapes: &mut [Shape; SHAPES],
        supervision: &mut Supervision,
    ) -> bool {
        grid.run.observer.block_resumed(block.state.seat);
        let patience = if matches!(grid.run.schedule, Schedule::Shuffled(_)) { 1 } else { PATIENCE };
        let (mut polls, rereads, loads) = (0, grid.run.rereads, grid.run.counts.polls);
        loop {
            let changes = grid.run.changes;
            let round = vectorized(
                #[inline(always)]
                || block.round(grid, shapes, &mut |run| self.next_turn(run, supervision)),
            );
            match round {
                _ if grid.run.halt.is_some() => return false,
                Round::Finished => return true,
                // A block may wait with a barrier in its loop, and then no single warp seems to spin.
                Round::Advanced if grid.run.rereads > rereads + MAX_REREADS => return false,
                Round::Advanced => {}
                Round::Blocked => block.report_deadlock(
                    grid.program,
                    &mut grid.run,
                    Cause::Deadlock { unstarted_blocks: 0 },
                ),
                Round::Looping | Round::Polling => {
                    polls += u32::from(round == Round::Polling);
                    let idle = changes == grid.run.changes;
                    if idle && block.repeats(&grid.run)
                        || round == Round::Polling && (idle || polls >= patience)
                        || grid.run.counts.polls > loads + MAX_REREADS
                    {
                        return false;
                    }
                }
            }
        }
    }

    /// Applies the supervision, and returns how many instructions the next warp may run.
    #[inline(always)]
    fn next_turn<O: Observer>(&mut self, run: &mut Run<O>, supervision: &mut Supervision) -> u64 {
        let done = run.counts.warp_instructions;
        if done >= self.next_review {
            self.next_review = done + REVIEW_INTERVAL;
            if run.observer.wants_restart() {
                run.stop(Halt::Restart);
            } else if (supervision.progress)(&run.counts()).is_break() {
                run.stop(Halt::Stopped);
            }
        }
        if done >= supervision.limit {
            run.stop(Halt::Stopped);
        }
        let turn = if run.company == Company::Rehearsal { REHEARSAL_TURN } else { REVIEW_INTERVAL };
        supervision.limit.saturating_sub(done).min(turn)
    }
}

impl Schedule {
    /// Whether blocks, warps and the lanes of an atomic go from the last to the first.
    pub(crate) fn is_backward(self) -> bool {
        match self {
            Schedule::Forward => false,
            Schedule::Backward => true,
            Schedule::Shuffled(seed) => seed % 2 == 1,
        }
    }
}

impl<O: Observer> Run<O> {
    /// Whether a shuffled schedule holds a thread back from the strong access that it has come to.
    pub(super) fn holds_back(&mut self, block: u64, thread: u32, pc: u32) -> bool {
        let Schedule::Shuffled(seed) = self.schedule else { return false };
        // Each thread is prompt at some instructions and very slow at others, so that long gaps are common.
        let temper = mix(mix(seed, block), u64::from(thread) << 32 | u64::from(pc));
        let mean_tries = [1, 1, 3, 24][temper as usize % 4];
        self.choices += 1;
        let is_held = !mix(seed, self.choices).is_multiple_of(mean_tries);
        // A thread that is held back is not stuck.
        self.changes += u64::from(is_held);
        is_held
    }
}
