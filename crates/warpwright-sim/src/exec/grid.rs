//! Schedules the blocks of a launch. One runs at a time, and others start only while it waits for them.

use std::collections::VecDeque;

use super::block::{Block, Round};
use super::forecast::Forecast;
use super::{Device, Grid};
use crate::alu::row::Row;
use crate::check::history::Shape;
use crate::ir::Constant;
use crate::memory::PARAMETER_ADDRESS;
use crate::memory::area::Area;
use crate::{Buffer, Cause, Ending, Error, Launch, MemoryKind, Outcome};

/// Warp instructions between calls of the progress callback.
const PROGRESS_INTERVAL: u64 = 100_000;
/// Short turns keep a block's warps abreast, so that a rehearsal which is cut short can be scaled up.
const REHEARSAL_TURN: u64 = 5_000;
/// Rounds of polling after which a block gives way even though it keeps changing memory.
const PATIENCE: u32 = 16;
const MAX_REREADS: u64 = 1000;

pub fn launch(device: &mut Device, shape: &Shape, mut launch: Launch) -> Result<Outcome, Error> {
    let constants = constants(shape, launch.parameters);
    let workspace = prepare_memory(device, &launch)?;
    let kept = launch
        .rehearsal
        .then(|| (std::mem::take(&mut device.findings), device.output.len(), device.history.tick));
    if !launch.rehearsal {
        device.settle();
        device.history.begin(launch.call, Some(shape.clone()));
    }
    let mut grid = Grid {
        device,
        program: &shape.program,
        shape,
        call: launch.call,
        shared_bytes: launch.shared_bytes,
        workspace,
        undo: launch.rehearsal.then(Default::default),
        counts: Default::default(),
        causality: Default::default(),
        suspects: Vec::new(),
        changes: 0,
        rereads: 0,
        bloated: Vec::new(),
        bad_accesses: 0,
        aborting: false,
        fatal: None,
        halt: None,
        skips: Default::default(),
        divergence: None,
        forecast: launch.progress.is_some().then(Default::default),
    };
    let mut scheduler =
        Scheduler { constants: &constants, launch: &mut launch, next_progress: PROGRESS_INTERVAL };
    scheduler.run(&mut grid);

    let Grid { device, undo, counts, fatal, halt, .. } = grid;
    device.cycles += counts.warp_instructions;
    device.memory.allocations.retain(|allocation| allocation.info.kind != MemoryKind::Parameters);
    for allocation in &mut device.memory.allocations {
        if allocation.area.uninitialized == 0 {
            allocation.area.states = Vec::new();
        }
    }
    for (address, bytes) in undo.into_iter().flatten() {
        if let Ok(index) = device.memory.holding(crate::Region::linear(address, bytes.len() as u64)) {
            let allocation = &mut device.memory.allocations[index];
            allocation.area.bytes_mut()[(address - allocation.info.address) as usize..][..bytes.len()]
                .copy_from_slice(&bytes);
        }
    }
    if let Some((findings, printed, tick)) = kept {
        (device.findings, device.history.tick) = (findings, tick);
        device.output.truncate(printed);
    }
    Ok(Outcome { ending: halt.unwrap_or(Ok(Ending::Finished))?, counts, fatal })
}

fn constants(shape: &Shape, parameters: &[u8]) -> Vec<Row> {
    let byte = |offset: usize| parameters.get(offset).copied().unwrap_or(0);
    let row = |constant: &Constant| match *constant {
        Constant::Word(word) => Row::splat(word),
        Constant::Parameter(offset) => {
            Row::splat(u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(offset as usize + at))))
        }
    };
    shape.program.constants.iter().map(row).collect()
}

/// Adds the launch's own buffers: its parameters, and for a cooperative launch the workspace that it returns.
fn prepare_memory(device: &mut Device, launch: &Launch) -> Result<u64, Error> {
    let mut add = |address: u64, contents: &[u8]| {
        let bytes = contents.len() as u64;
        let mut area = Area::new(contents.len()).ok_or(Error::OutOfMemory { asked: bytes, free: 0 })?;
        area.bytes_mut().copy_from_slice(contents);
        area.set_states(0, contents.len(), None);
        device.memory.insert(
            Buffer { kind: MemoryKind::Parameters, address, bytes, name: None, tag: 0, freed: None },
            area,
        );
        Ok(address)
    };
    add(PARAMETER_ADDRESS, launch.parameters)?;
    if launch.cooperative { add(crate::memory::WORKSPACE_ADDRESS, &[0; 64]) } else { Ok(0) }
}

struct Scheduler<'a, 'l> {
    constants: &'a [Row],
    launch: &'a mut Launch<'l>,
    next_progress: u64,
}

impl Scheduler<'_, '_> {
    fn run(&mut self, grid: &mut Grid) {
        let [x, y, z] = self.launch.grid.map(u64::from);
        let chosen = self.launch.only_blocks;
        let count = chosen.map_or(x * y * z, |chosen| chosen.len() as u64);
        let linear = |[i, j, k]: [u32; 3]| u64::from(i) + x * (u64::from(j) + y * u64::from(k));
        let shared_bytes = grid.program.info.static_shared_bytes + self.launch.shared_bytes;
        let profile = grid.device.profile;
        let each =
            profile.resident_blocks(self.launch.block.iter().product(), shared_bytes, self.launch.registers);
        let capacity = (each.max(1) * profile.multiprocessors) as usize;

        let (mut resident, mut spare) = (VecDeque::<Block>::new(), Vec::<Block>::new());
        let (mut started, mut waiting) = (0, false);
        while grid.halt.is_none() {
            if started < count && (resident.is_empty() || waiting && resident.len() < capacity) {
                let mut block = match spare.pop().map_or_else(|| Block::new(grid), Ok) {
                    Ok(block) => block,
                    Err(error) => return grid.halt = Some(Err(error)),
                };
                block.start(grid, chosen.map_or(started, |chosen| linear(chosen[started as usize])));
                resident.push_front(block);
                started += 1;
                grid.counts.started_blocks += 1;
            } else if resident.front().is_some_and(|block| block.is_stuck(grid))
                && resident.iter().all(|block| block.is_stuck(grid))
            {
                return match count < x * y * z {
                    true => grid.halt = Some(Ok(Ending::Stopped)),
                    false => resident[0]
                        .report_deadlock(grid, Cause::Deadlock { unstarted_blocks: count - started }),
                };
            }
            let Some(mut block) = resident.pop_front() else { return };
            waiting = !self.run_block(grid, &mut block);
            if waiting {
                resident.push_back(block);
            } else {
                grid.counts.blocks += 1;
                grid.trim_shadows();
                spare.push(block);
            }
            if grid.aborting {
                grid.halt.get_or_insert(Ok(Ending::Aborted));
            }
        }
    }

    /// Runs a block until it ends (true) or waits for another.
    fn run_block(&mut self, grid: &mut Grid, block: &mut Block) -> bool {
        block.resume(grid);
        let (mut polls, rereads) = (0, grid.rereads);
        loop {
            let changes = grid.changes;
            let round = block.round(grid, self.constants, &mut |grid| self.supervise(grid));
            match round {
                _ if grid.halt.is_some() => return false,
                Round::Finished => return true,
                // A block may wait with a barrier in its loop, and then no single warp seems to spin.
                Round::Advanced if grid.rereads > rereads + MAX_REREADS => return false,
                Round::Advanced => {}
                Round::Blocked => block.report_deadlock(grid, Cause::Deadlock { unstarted_blocks: 0 }),
                Round::Looping | Round::Polling => {
                    polls += u32::from(round == Round::Polling);
                    let idle = changes == grid.changes;
                    if idle && block.repeats(grid) || round == Round::Polling && (idle || polls >= PATIENCE) {
                        return false;
                    }
                }
            }
        }
    }

    /// Applies the budget and the callback, and returns how many more instructions may run.
    fn supervise(&mut self, grid: &mut Grid) -> u64 {
        let done = grid.counts.warp_instructions;
        if done >= self.next_progress {
            self.next_progress = done + PROGRESS_INTERVAL;
            grid.counts.foreseen = grid.forecast.as_ref().map_or(0, Forecast::total);
            if self.launch.progress.as_mut().is_some_and(|progress| progress(&grid.counts).is_break()) {
                grid.halt.get_or_insert(Ok(Ending::Stopped));
            }
            if grid.device.history.tick > u32::MAX - (1 << 26) {
                grid.halt = Some(Err(Error::Invalid(
                    "one launch synchronises more often than can be checked".into(),
                )));
            }
        }
        if done >= self.launch.max_warp_instructions {
            grid.halt.get_or_insert(Ok(Ending::Stopped));
        }
        let turn = if self.launch.rehearsal { REHEARSAL_TURN } else { PROGRESS_INTERVAL };
        self.launch.max_warp_instructions.saturating_sub(done).min(turn)
    }
}

impl Grid<'_> {
    fn trim_shadows(&mut self) {
        for address in self.bloated.drain(..) {
            if let Some(index) = self.device.memory.near(address) {
                self.device.memory.allocations[index].area.shadow.trim();
            }
        }
    }
}
