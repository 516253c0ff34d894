//! The special registers.

use super::Exec;
use super::event::Observer;
use crate::alu::row::Row;
use crate::ir::{Instruction, Special};

impl<O: Observer> Exec<'_, '_, O> {
    pub fn special(&mut self, step: &Instruction<u16>, special: Special) {
        if matches!(special, Special::Clock | Special::Timer) {
            self.warp.clock_reads += 1;
            self.grid.run.has_read_clock = true;
        }
        let (grid, profile) = (&*self.grid, &self.grid.device.profile);
        let cycles = grid.device.cycles + grid.run.slept + grid.run.counts.warp_instructions;
        let value: u64 = match special {
            Special::Thread(axis) => {
                return self.put(step.operands.outputs[0], &self.warp.thread[axis as usize].clone());
            }
            Special::Lane => return self.put(step.operands.outputs[0], &Row::from_fn(|lane| lane as u32)),
            Special::BlockSize(axis) => grid.job.block[axis as usize].into(),
            Special::Block(axis) => self.block.coordinates[axis as usize].into(),
            Special::GridSize(axis) => grid.job.grid[axis as usize].into(),
            Special::Warp => self.warp.index.into(),
            Special::Warps => (profile.threads_per_multiprocessor / 32).into(),
            Special::Multiprocessor => self.multiprocessor().into(),
            Special::Multiprocessors => profile.multiprocessors.into(),
            Special::ActiveMask => self.file.active.into(),
            Special::DynamicShared => grid.job.shared_bytes.into(),
            Special::TotalShared => (grid.job.shared_bytes + grid.program.info.static_shared_bytes).into(),
            Special::Clock => cycles * CYCLES_PER_INSTRUCTION,
            Special::Timer => cycles * CYCLES_PER_INSTRUCTION * 1000 / u64::from(profile.clock_mhz.max(1)),
            Special::GridWorkspace => grid.job.workspace(),
        };
        for (&output, shift) in step.outputs().iter().zip([0, 32]) {
            self.put(output, &Row::splat((value >> shift) as u32));
        }
    }

    pub fn multiprocessor(&self) -> u32 {
        (self.block.index % u64::from(self.grid.device.profile.multiprocessors.max(1))) as u32
    }
}

/// The clock runs fast, so that a kernel which waits on it does not take long to simulate.
const CYCLES_PER_INSTRUCTION: u64 = 32;
