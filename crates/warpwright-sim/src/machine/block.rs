//! A block: its warps, its shared memory, and whether it is getting anywhere.

use std::hash::{Hash, Hasher};

use super::event::{Actor, Observer, Waiter};
use super::job::{Job, coordinates};
use super::shapes::{SHAPES, Shape};
use super::taint::Origin;
use super::warp::{Pause, Wait, Warp};
use super::{Exec, Grid, Halt, Run};
use crate::alu::File;
use crate::hash::{Map, Mixer};
use crate::ir::Program;
use crate::memory::area::Area;
use crate::{Cause, Error};

#[derive(Default)]
pub struct BlockState {
    pub seat: usize,
    /// Its place in the grid, with x fastest.
    pub index: u64,
    pub coordinates: [u32; 3],
    /// One area for each slot of the program's shared layout.
    pub shared: Vec<Area>,
    /// Where the uninitialised value that was last stored in each of those came from.
    pub shared_origins: Map<usize, Origin>,
    /// For each barrier, the threads that have passed a `bar.arrive`.
    pub arrivals: [u32; 16],
    /// Counts the stores that a faulty card has passed over.
    pub stores: u64,
}

pub struct Block {
    pub state: BlockState,
    pub warps: Vec<Warp>,
    /// The count of changes to memory at which `fingerprints` were taken.
    watched_at: Option<u64>,
    fingerprints: Vec<u64>,
    repeated: bool,
}

/// What came of giving each warp a turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Round {
    Finished,
    Advanced,
    /// Some warp used up its turn.
    Looping,
    /// Some warp is waiting for memory to change.
    Polling,
    /// Every thread waits at a barrier that cannot open.
    Blocked,
}

const MAX_FINGERPRINTS: usize = 64;

impl Block {
    pub fn new(job: &Job, seat: usize) -> Result<Block, Error> {
        let slots = 0..job.program.shared.slots.len();
        let shared: Option<_> = slots.map(|slot| Area::new(job.shared_slot_bytes(slot) as usize)).collect();
        let warps: Option<_> = (0..job.threads().div_ceil(32)).map(|index| Warp::new(index, job)).collect();
        let asked = u64::from(job.program.info.local_bytes) * u64::from(job.threads());
        let (shared, warps) = shared.zip(warps).ok_or(Error::OutOfMemory { asked, free: 0 })?;
        let state = BlockState { seat, shared, ..BlockState::default() };
        Ok(Block { state, warps, watched_at: None, fingerprints: Vec::new(), repeated: false })
    }

    pub fn start<O: Observer>(&mut self, grid: &mut Grid<O>, index: u64) {
        let state = &mut self.state;
        (state.index, state.coordinates) = (index, coordinates(index, grid.job.grid));
        (state.arrivals, state.stores) = Default::default();
        state.shared.iter_mut().for_each(Area::forget_values);
        state.shared_origins.clear();
        if let Some(reserved) = grid.program.reserved_shared.map(|slot| &mut state.shared[slot]) {
            reserved.bytes_mut().fill(0);
            reserved.set_states(0, reserved.bytes().len(), None);
        }
        self.warps.iter_mut().for_each(|warp| warp.state.start(grid.program));
        self.watched_at = None;
        grid.run.observer.block_started(state.seat, index);
    }

    #[inline(always)]
    pub fn exec<'a, 'g, O>(&'a mut self, warp: usize, grid: &'a mut Grid<'g, O>) -> Exec<'a, 'g, O> {
        let Warp { registers, state } = &mut self.warps[warp];
        let file = File::new(registers, grid.constants);
        Exec { grid, block: &mut self.state, warp: state, file, pc: 0 }
    }

    pub fn actor(&self, warp: u32, pc: u32) -> Actor {
        Actor { seat: self.state.seat, block: self.state.index, warp, pc }
    }

    /// `next_turn` says how long a warp's turn may be.
    #[inline(always)]
    pub fn round<O: Observer>(
        &mut self,
        grid: &mut Grid<O>,
        shapes: &mut [Shape; SHAPES],
        next_turn: &mut impl FnMut(&mut Run<O>) -> u64,
    ) -> Round {
        let (mut looping, mut polling) = (false, false);
        for position in 0..self.warps.len() {
            let warp =
                if grid.run.schedule.is_backward() { self.warps.len() - 1 - position } else { position };
            let turn = next_turn(&mut grid.run);
            if grid.run.halt.is_some() {
                return Round::Advanced;
            }
            match self.exec(warp, grid).run(turn, shapes) {
                Pause::TurnOver => looping = true,
                Pause::Polling => polling = true,
                Pause::Waiting => {}
            }
        }
        let opened = self.open_barriers(grid);
        match () {
            _ if polling => Round::Polling,
            _ if looping => Round::Looping,
            _ if opened => Round::Advanced,
            _ if self.warps.iter().all(|warp| warp.state.live == 0) => Round::Finished,
            _ => Round::Blocked,
        }
    }

    /// Whether the block has been in exactly this state before, with memory unchanged since.
    pub fn repeats<O>(&mut self, run: &Run<O>) -> bool {
        if self.watched_at.replace(run.changes) != Some(run.changes)
            || self.fingerprints.len() == MAX_FINGERPRINTS
        {
            self.fingerprints.clear();
            self.repeated = false;
        } else if !self.repeated {
            let fingerprint = self.fingerprint();
            self.repeated = self.fingerprints.contains(&fingerprint);
            self.fingerprints.push(fingerprint);
        }
        self.repeated
    }

    /// Whether only a change to memory can get it out of its loop.
    pub fn is_stuck<O>(&self, run: &Run<O>) -> bool {
        self.repeated && self.watched_at == Some(run.changes)
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = Mixer::default();
        for Warp { registers, state } in &self.warps {
            registers.iter().for_each(|row| hasher.write(bytemuck::bytes_of(&row.0)));
            hasher.write(state.local.bytes());
            state.calls.activations.hash(&mut hasher);
            state
                .groups
                .iter()
                .for_each(|group| hasher.write_u64(u64::from(group.pc) << 32 | u64::from(group.lanes)));
            // A loop that reads the clock may be waiting for a time-out.
            hasher.write_u64(state.clock_reads);
        }
        hasher.finish()
    }

    pub fn report_deadlock<O: Observer>(&self, program: &Program, run: &mut Run<O>, cause: Cause) {
        let mut waiters = Vec::new();
        for Warp { state, .. } in &self.warps {
            for group in &state.groups {
                let at_barrier = matches!(group.wait, Wait::Barrier { .. } | Wait::Collective);
                let pc = match state.last_poll {
                    _ if at_barrier => group.pc,
                    Some((poll, _)) => poll,
                    None => program.block_end(group.pc),
                };
                waiters.push(Waiter { actor: self.actor(state.index, pc), lanes: group.lanes, at_barrier });
            }
        }
        run.observer.deadlocked(&waiters, cause);
        run.halt = Some(Halt::Aborted);
    }
}
