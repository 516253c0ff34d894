//! Runs a launch: blocks one after another, the warps of a block in turn, and the lanes of a warp together.

mod access;
mod atomic;
mod barrier;
mod block;
mod builtin;
mod collective;
mod forecast;
mod grid;
mod locate;
mod order;
mod print;
mod race;
mod report;
mod states;
mod texture;
mod warp;

pub use grid::launch;

use crate::alu::File;
use crate::alu::row::Row;
use crate::check::causality::Causality;
use crate::check::findings::Findings;
use crate::check::history::{History, Shape};
use crate::check::shadow::{Shadow, Suspect};
use crate::hash::Map;
use crate::ir::Program;
use crate::memory::Global;
use crate::{Call, Counts, Ending, Error, Fault, Kind, Profile, Texture};
use block::BlockState;
use warp::WarpState;

/// What outlasts a launch.
pub struct Device {
    pub profile: Profile,
    pub memory: Global,
    pub history: History,
    pub findings: Findings,
    /// A handle is an index plus one.
    pub textures: Vec<Option<Texture>>,
    pub output: Vec<u8>,
    pub fault: Option<Fault>,
    /// Counts the stores that a random fault has passed over.
    pub fault_draws: u64,
    /// The cycles of earlier launches and of sleeps.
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

impl Device {
    /// Drops the race checker's memory if the host has waited for everything, or if time is about to run out.
    pub fn settle(&mut self) {
        let history = &mut self.history;
        if !history.operations.is_empty() && (history.is_settled() || history.tick > u32::MAX / 2) {
            history.forget();
            for allocation in
                self.memory.allocations.iter_mut().filter(|allocation| allocation.info.freed.is_none())
            {
                (allocation.area.shadow, allocation.transfers) = (Shadow::default(), Vec::new());
            }
        }
    }
}

/// The state of a launch.
struct Grid<'a> {
    device: &'a mut Device,
    program: &'a Program,
    shape: &'a Shape,
    call: Call,
    shared_bytes: u32,
    /// The barrier memory of a cooperative launch, or zero.
    workspace: u64,
    /// In a rehearsal, the old contents of the pages that it has written, by address.
    undo: Option<Map<u64, Vec<u8>>>,
    counts: Counts,
    causality: Causality,
    suspects: Vec<Suspect>,
    /// Counts the stores and atomics that may have changed shared or global memory.
    changes: u64,
    /// Counts the strong reads that repeat their warp's last one.
    rereads: u64,
    /// The buffers whose shadows are to be trimmed when a block ends.
    bloated: Vec<u64>,
    bad_accesses: u64,
    /// An assertion has failed. The launch ends once the other threads of the block have had their say.
    aborting: bool,
    fatal: Option<Kind>,
    /// Set when the launch must end early.
    halt: Option<Result<Ending, Error>>,
    /// Whether a barrier's code leads to a store that does not lead back, by their instructions.
    skips: Map<(u32, u32), bool>,
    /// The source lines of the first disagreement about a barrier.
    divergence: Option<[u64; 2]>,
    /// Present if anybody listens to the launch's progress.
    forecast: Option<forecast::Forecast>,
}

/// One warp while it runs.
struct Exec<'a, 'g> {
    grid: &'a mut Grid<'g>,
    block: &'a mut BlockState,
    warp: &'a mut WarpState,
    file: File<'a>,
    pc: u32,
}

impl Exec<'_, '_> {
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

    /// The index within its block of a lane's thread.
    #[inline]
    fn thread(&self, lane: usize) -> u32 {
        self.warp.index * 32 + lane as u32
    }
}
