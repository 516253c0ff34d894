//! A block: its warps, its shared memory, and whether it is getting anywhere.

use std::hash::{Hash, Hasher};

use super::barrier::Arrivals;
use super::order::BlockOrder;
use super::warp::{Pause, Wait, Warp};
use super::{Exec, Grid};
use crate::alu::File;
use crate::alu::row::{Row, first_lane};
use crate::check::history::coordinates;
use crate::hash::Mixer;
use crate::memory::area::Area;
use crate::{Access, Action, Cause, Ending, Error, MemoryKind, Severity};

pub struct BlockState {
    /// Its place in the grid, with x fastest.
    pub index: u64,
    pub coordinates: [u32; 3],
    /// One area for each slot of the program's shared layout.
    pub shared: Vec<Area>,
    pub order: BlockOrder,
    pub arrivals: [Arrivals; 16],
    /// The last store of threads that have exited, with one such thread.
    pub parting_stores: Vec<(u32, u32)>,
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
    pub fn new(grid: &Grid) -> Result<Block, Error> {
        let threads: u32 = grid.shape.block.iter().product();
        let area = |slot: &crate::memory::layout::Slot| {
            Area::new(
                if slot.kind == MemoryKind::DynamicShared { grid.shared_bytes } else { slot.bytes } as usize
            )
        };
        let shared: Option<_> = grid.program.shared.slots.iter().map(area).collect();
        let warps: Option<_> = (0..threads.div_ceil(32)).map(|index| Warp::new(index, grid.shape)).collect();
        let asked = u64::from(grid.program.info.local_bytes) * u64::from(threads);
        let (shared, warps) = shared.zip(warps).ok_or(Error::OutOfMemory { asked, free: 0 })?;
        let (order, arrivals, parting_stores) = Default::default();
        let state = BlockState { index: 0, coordinates: [0; 3], shared, order, arrivals, parting_stores };
        Ok(Block { state, warps, watched_at: None, fingerprints: Vec::new(), repeated: false })
    }

    pub fn start(&mut self, grid: &mut Grid, index: u64) {
        let state = &mut self.state;
        (state.index, state.coordinates) = (index, coordinates(index, grid.shape.grid));
        state.order = BlockOrder { barrier: grid.device.history.advance(), ..BlockOrder::default() };
        state.arrivals = Default::default();
        state.parting_stores.clear();
        state.shared.iter_mut().for_each(Area::forget_values);
        if let Some(reserved) = grid.program.reserved_shared.map(|slot| &mut state.shared[slot]) {
            reserved.bytes_mut().fill(0);
            reserved.set_states(0, reserved.bytes().len(), None);
        }
        self.warps.iter_mut().for_each(|warp| warp.state.start(grid.program));
        self.watched_at = None;
    }

    pub fn resume(&mut self, grid: &mut Grid) {
        self.state.order.resumed = grid.device.history.advance();
        if grid.undo.is_none() {
            grid.device.history.enter_block(self.state.index);
        }
    }

    pub fn exec<'a, 'g>(
        &'a mut self,
        warp: usize,
        grid: &'a mut Grid<'g>,
        constants: &'a [Row],
    ) -> Exec<'a, 'g> {
        let Warp { registers, state } = &mut self.warps[warp];
        Exec { grid, block: &mut self.state, warp: state, file: File::new(registers, constants), pc: 0 }
    }

    /// `supervise` says how long a warp's turn may be.
    pub fn round(
        &mut self,
        grid: &mut Grid,
        constants: &[Row],
        supervise: &mut dyn FnMut(&mut Grid) -> u64,
    ) -> Round {
        let (mut looping, mut polling) = (false, false);
        for warp in 0..self.warps.len() {
            let turn = supervise(grid);
            if grid.halt.is_some() {
                return Round::Advanced;
            }
            match self.exec(warp, grid, constants).run(turn) {
                Pause::TurnOver => looping = true,
                Pause::Polling => polling = true,
                Pause::Waiting => {}
            }
        }
        let opened = self.open_barriers(grid, constants);
        match () {
            _ if polling => Round::Polling,
            _ if looping => Round::Looping,
            _ if opened => Round::Advanced,
            _ if self.warps.iter().all(|warp| warp.state.live == 0) => Round::Finished,
            _ => Round::Blocked,
        }
    }

    /// Whether the block has been in exactly this state before, with memory unchanged since.
    pub fn repeats(&mut self, grid: &Grid) -> bool {
        if self.watched_at.replace(grid.changes) != Some(grid.changes)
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
    pub fn is_stuck(&self, grid: &Grid) -> bool {
        self.repeated && self.watched_at == Some(grid.changes)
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

    pub fn report_deadlock(&self, grid: &mut Grid, cause: Cause) {
        // Each waiting group, as whether it is at a barrier, its thread and its instruction.
        let mut waits = Vec::new();
        for Warp { state, .. } in &self.warps {
            for group in &state.groups {
                let parked = matches!(group.wait, Wait::Barrier { .. } | Wait::Collective);
                let pc = if parked {
                    group.pc
                } else {
                    state.last_poll.map_or_else(|| grid.program.block_end(group.pc), |poll| poll.0)
                };
                waits.push((parked, state.index * 32 + first_lane(group.lanes) as u32, pc));
            }
        }
        waits.sort_unstable();
        let describe = |grid: &Grid, &(_, thread, pc): &(bool, u32, u32)| Access {
            action: Action::Wait,
            ..grid.shape.access(grid.call, self.state.index, thread, pc)
        };
        let identity = grid.program.identity(waits[0].2);
        if let Some(news) = grid.device.findings.tally(cause, Severity::Error, [identity; 2], 1) {
            let other = waits.iter().find(|wait| wait.2 != waits[0].2).map(|wait| describe(grid, wait));
            let access = describe(grid, &waits[0]);
            grid.device.findings.file(news, access, other, None);
        }
        grid.halt = Some(Ok(Ending::Aborted));
    }
}
