//! What the machine does when a warp runs into a fault.

use super::event::Observer;
use super::taint::{Mark, Origin};
use super::{Exec, Halt};
use crate::{Cause, Kind};

/// After this many bad accesses a launch ends: a loop that they feed might never.
const MAX_BAD_ACCESSES: u64 = 1 << 22;

impl<O: Observer> Exec<'_, '_, O> {
    pub fn origin(&self, lane: usize, address: u64) -> Origin {
        let actor = self.actor();
        Origin { pc: actor.pc, thread: actor.thread(lane), block: actor.block, address, outside_mask: false }
    }

    /// Announces a fault of the current instruction in some lanes.
    #[cold]
    pub fn report(&mut self, cause: Cause, lanes: u32, address: Option<u64>) {
        let (kind, run) = (cause.kind(), &mut self.grid.run);
        if kind != Kind::BarrierDivergence {
            run.fatal.get_or_insert(kind);
        }
        run.aborting |= kind == Kind::Assert;
        run.bad_accesses += u64::from(address.is_some());
        if run.bad_accesses > MAX_BAD_ACCESSES || kind == Kind::StackOverflow {
            run.stop(Halt::Aborted);
        }
        self.tell(|observer, actor| observer.faulted(actor, lanes, cause, address));
    }

    /// Announces any uninitialised bit in these registers, which from then on count as initialised.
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

    #[cold]
    pub fn report_uninitialized(&mut self, cause: Cause, mark: Mark) {
        self.tell(|observer, actor| observer.used_undefined(actor, cause, mark));
    }
}
