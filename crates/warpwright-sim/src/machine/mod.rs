//! Runs blocks one after another, the warps of a block in turn, and the lanes of a warp together.
//!
//! The machine computes values and tells an [`Observer`] what happens. It knows no checker.

mod access;
mod atomic;
mod barrier;
mod block;
mod builtin;
mod call;
mod collective;
mod copy;
pub mod event;
pub mod job;
mod locate;
mod matrix;
mod overhang;
mod print;
mod report;
mod scheduler;
mod shapes;
mod special;
mod states;
pub mod taint;
mod texture;
mod warp;

use std::ops::Deref;

pub use print::MAX_OUTPUT;
pub use scheduler::{Scheduler, Supervision};

use crate::alu::File;
use crate::alu::row::Row;
use crate::ir::Program;
use crate::memory::Global;
use crate::memory::draft::Draft;
use crate::{Counts, Error, Fault, Kind, Profile, Schedule, Texture};
use block::BlockState;
use event::{Actor, Observer};
use job::Job;
use warp::WarpState;

/// The part of a card that kernels see.
pub struct Device {
    pub profile: Profile,
    pub memory: Global,
    /// A handle is an index plus one.
    pub textures: Vec<Option<Texture>>,
    pub fault: Option<Fault>,
    /// The cycles of earlier launches.
    pub cycles: u64,
    pub heap: Heap,
    /// Each thread's stack on the card.
    pub stack_bytes: u64,
}

/// The card's heap for `malloc` in kernels.
pub struct Heap {
    pub room: u64,
    pub taken: u64,
    pub was_used: bool,
    pub refusals: u64,
}

/// A run's hold on the device. Only a kernel that uses the heap changes it, and needs it to itself.
pub enum Hold<'a> {
    Shared(&'a Device),
    Exclusive(&'a mut Device),
}

impl Deref for Hold<'_> {
    type Target = Device;

    #[inline(always)]
    fn deref(&self) -> &Device {
        match self {
            Hold::Shared(device) => device,
            Hold::Exclusive(device) => device,
        }
    }
}

/// What else goes on beside a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    /// It has some of the launch's blocks, and cannot see the stores of the others.
    Apart,
    /// It has all the blocks that are to run.
    Whole,
    /// It has them all, and its stores will be thrown away.
    Rehearsal,
}

/// Why a run is over before its blocks are.
#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    /// The limit on its work, or its supervisor, stopped it.
    Stopped,
    /// A fault ended it.
    Aborted,
    Failed(Error),
    /// Every resident block waits for memory to change. The run can go on later.
    Stuck,
    /// It runs apart, but its blocks may need to hear from the others.
    Entangled,
    /// The observer wants it to start again.
    Restart,
}

/// The state of a run, other than its blocks. It borrows nothing, so a run that is stuck can be kept.
pub struct Run<O> {
    pub observer: O,
    pub company: Company,
    pub schedule: Schedule,
    pub draft: Draft,
    pub output: Vec<u8>,
    /// The counts that the machine keeps for itself.
    counts: Counts,
    pub fatal: Option<Kind>,
    pub halt: Option<Halt>,
    /// The cycles that sleeps have skipped.
    pub slept: u64,
    pub has_read_clock: bool,
    /// It has halted as stuck only to let others change what it polls.
    pub is_busy: bool,
    /// Counts the stores and atomics that may have changed shared or global memory.
    changes: u64,
    /// Counts the strong reads that repeat their warp's last one.
    rereads: u64,
    /// Counts the random choices of a shuffled schedule.
    choices: u64,
    bad_accesses: u64,
    /// An assertion has failed. The launch ends once the other threads of the block have had their say.
    aborting: bool,
}

impl<O: Observer> Run<O> {
    pub fn new(observer: O, company: Company, schedule: Schedule) -> Run<O> {
        Run {
            observer,
            company,
            schedule,
            draft: Draft::default(),
            output: Vec::new(),
            counts: Counts::default(),
            fatal: None,
            halt: None,
            slept: 0,
            has_read_clock: false,
            changes: 0,
            is_busy: false,
            rereads: 0,
            choices: 0,
            bad_accesses: 0,
            aborting: false,
        }
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.counts;
        self.observer.count(&mut counts);
        counts
    }

    fn stop(&mut self, halt: Halt) {
        self.halt.get_or_insert(halt);
    }
}

/// A run while it has the device.
struct Grid<'a, O> {
    device: Hold<'a>,
    job: &'a Job,
    program: &'a Program,
    constants: &'a [Row],
    run: Run<O>,
}

/// One warp while it runs.
struct Exec<'a, 'g, O> {
    grid: &'a mut Grid<'g, O>,
    block: &'a mut BlockState,
    warp: &'a mut WarpState,
    file: File<'a>,
    pc: u32,
}

impl<O: Observer> Exec<'_, '_, O> {
    /// Writes an initialised value to the active lanes of a register.
    #[inline(always)]
    fn put(&mut self, register: u16, value: &Row) {
        self.file.set(register, value);
        self.warp.taint.clear(register, self.file.active);
    }

    #[inline(always)]
    fn activate(&mut self, lanes: u32) {
        (self.file.active, self.file.whole) = (lanes, lanes == self.warp.live);
        if !self.file.whole {
            self.file.mask = Row::from_mask(lanes);
        }
    }

    #[inline(always)]
    fn actor(&self) -> Actor {
        Actor { seat: self.block.seat, block: self.block.index, warp: self.warp.index, pc: self.pc }
    }

    /// Tells the observer of something that this warp does.
    #[inline(always)]
    fn tell(&mut self, event: impl FnOnce(&mut O, &Actor)) {
        let actor = self.actor();
        event(&mut self.grid.run.observer, &actor);
    }
}
