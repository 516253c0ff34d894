//! Writes down every step, for [`Launch::trace`](crate::Launch::trace).

use crate::alu::row::{lanes, lanes_in_order};
use crate::hash::Map;
use crate::ir::Program;
use crate::machine::event::{Actor, MemoryAccess, Opening, Space};
use crate::{Action, Deed, Step};

#[derive(Default)]
pub struct Trace {
    pub steps: Vec<Step>,
    meetings: u64,
    /// The meeting that a `bar.arrive` has begun, by block and barrier.
    begun: Map<(u64, usize), u64>,
}

impl Trace {
    pub fn add(&mut self, program: &Program, actor: &Actor, active: u32, what: Deed) {
        let ptx_line = program.site(actor.pc).ptx_line;
        let step = |lane| Step { block: actor.block, thread: actor.thread(lane), ptx_line, what };
        self.steps.extend(lanes(active).map(step));
    }

    pub fn accessed(&mut self, program: &Program, actor: &Actor, access: &MemoryAccess, is_backward: bool) {
        let (point, changing) = (&program.points[access.point as usize], (access.changes)());
        for lane in lanes_in_order(access.spread.lanes, is_backward && point.action == Action::Atomic) {
            let what = Deed::Access {
                address: access.address(lane),
                bytes: access.spread.bytes as u8,
                shared: access.space == Space::Shared,
                writes: point.writes(),
                changes: changing >> lane & 1 != 0,
            };
            self.add(program, actor, 1 << lane, what);
        }
    }

    fn new_meeting(&mut self) -> u64 {
        self.meetings += 1;
        self.meetings
    }

    pub fn arrived(&mut self, program: &Program, actor: &Actor, active: u32, barrier: usize) {
        let fresh = self.new_meeting();
        let meeting = *self.begun.entry((actor.block, barrier)).or_insert(fresh);
        self.add(program, actor, active, Deed::Arrive { meeting });
    }

    pub fn barrier_opened(&mut self, program: &Program, opening: &Opening) {
        let begun = self.begun.remove(&(opening.waiters[0].actor.block, opening.number));
        let meeting = begun.unwrap_or_else(|| self.new_meeting());
        for what in [Deed::Arrive { meeting }, Deed::Leave { meeting }] {
            opening.waiters.iter().for_each(|waiter| self.add(program, &waiter.actor, waiter.lanes, what));
        }
    }

    pub fn lanes_met(&mut self, program: &Program, actor: &Actor, came: u32) {
        let meeting = self.new_meeting();
        self.add(program, actor, came, Deed::Exchange { meeting });
    }

    pub fn warp_synced(&mut self, program: &Program, actor: &Actor, came: u32) {
        let meeting = self.new_meeting();
        self.add(program, actor, came, Deed::Arrive { meeting });
        self.add(program, actor, came, Deed::Leave { meeting });
    }
}
