//! Turns what a warp ran into into findings.

use super::Exec;
use crate::alu::row::first_lane;
use crate::check::taint::{Mark, Origin};
use crate::memory::layout::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::{Access, Action, Buffer, Cause, Ending, Kind, Severity};

/// After this many bad accesses a launch ends: a loop that they feed might never.
const MAX_BAD_ACCESSES: u64 = 1 << 22;

impl Exec<'_, '_> {
    pub fn access(&self, lane: usize) -> Access {
        self.grid.shape.access(self.grid.call, self.block.index, self.thread(lane), self.pc)
    }

    pub fn origin(&self, lane: usize, address: u64) -> Origin {
        Origin {
            pc: self.pc,
            thread: self.thread(lane),
            block: self.block.index,
            address,
            outside_mask: false,
        }
    }

    /// An address with the buffer at or near it.
    pub fn place(&self, address: u64) -> Option<(u64, Option<Buffer>)> {
        let (shared, local) = (&self.grid.program.shared, &self.grid.program.local);
        let buffer = match (address >> 32) as u32 {
            SHARED_WINDOW => shared
                .near(address as u32)
                .map(|slot| shared.slots[slot].describe(self.block.shared[slot].bytes().len() as u64)),
            LOCAL_WINDOW => local
                .near(address as u32)
                .map(|slot| local.slots[slot].describe(local.slots[slot].bytes.into())),
            _ => self.grid.device.memory.describe(address),
        };
        Some((address, buffer))
    }

    /// Reports a fault of the current instruction in some lanes, described by the first.
    #[cold]
    pub fn report(&mut self, cause: Cause, lanes: u32, address: Option<u64>) {
        let kind = cause.kind();
        if kind != Kind::BarrierDivergence {
            self.grid.fatal.get_or_insert(kind);
        }
        let (identity, count) = (self.grid.program.identity(self.pc), lanes.count_ones().into());
        if let Some(news) = self.grid.device.findings.tally(cause, Severity::Error, [identity; 2], count) {
            let (access, place) =
                (self.access(first_lane(lanes)), address.and_then(|address| self.place(address)));
            self.grid.device.findings.file(news, access, None, place);
        }
        self.grid.aborting |= kind == Kind::Assert;
        self.grid.bad_accesses += u64::from(address.is_some());
        if self.grid.bad_accesses > MAX_BAD_ACCESSES || kind == Kind::StackOverflow {
            self.grid.halt.get_or_insert(Ok(Ending::Aborted));
        }
    }

    /// Reports any uninitialised bit in these registers, which from then on count as initialised.
    #[inline(always)]
    pub fn require_initialized(&mut self, registers: &[u16], cause: Cause) {
        if self.warp.taint.touches(registers, self.file.active) {
            self.report_registers(registers, cause);
        }
    }

    #[cold]
    fn report_registers(&mut self, registers: &[u16], cause: Cause) {
        self.report_uninitialized(cause, self.warp.taint.merged(registers, self.file.active));
        registers.iter().for_each(|&register| self.warp.taint.clear(register, self.file.active));
    }

    /// All uses of what one line fetched are one finding.
    #[cold]
    pub fn report_uninitialized(&mut self, cause: Cause, Mark { lanes, origin, .. }: Mark) {
        let identity = self.grid.program.identity(origin.pc);
        let (cause, severity) = if origin.outside_mask {
            (Cause::LaneOutsideMask, Severity::Warning)
        } else {
            (cause, Severity::Error)
        };
        if let Some(news) =
            self.grid.device.findings.tally(cause, severity, [identity; 2], lanes.count_ones().into())
        {
            let mut fetch = self.grid.shape.access(self.grid.call, origin.block, origin.thread, origin.pc);
            if fetch.action == Action::Use {
                fetch.thread = self.access(first_lane(lanes)).thread;
            }
            let (access, place) =
                (self.access(first_lane(lanes)), self.place(origin.address).filter(|at| at.0 != 0));
            self.grid.device.findings.file(news, access, Some(fetch), place);
        }
    }
}
