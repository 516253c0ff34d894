//! `__syncthreads` must be reached by every thread that goes on working, and be the same one for all.

use super::Notes;
use super::findings::{Details, Sighting};
use crate::Cause;
use crate::alu::row::first_lane;
use crate::hash::Map;
use crate::ir::{Barrier, Op};
use crate::machine::event::{Actor, Opening};

/// An instruction and a thread that ran it.
type Site = (u32, u32);

#[derive(Default)]
struct Seat {
    /// Each warp's latest store to shared or global memory, and its lanes.
    last_stores: [(u32, u32); 32],
    /// The last stores of threads that have exited.
    parting_stores: Vec<Site>,
}

#[derive(Default)]
pub struct Divergence {
    seats: Vec<Seat>,
    /// Whether a store lies after a barrier for good.
    skips: Map<(u32, u32), bool>,
    /// After one disagreement the threads are out of step, and what follows in this run is the same fault.
    first_lines: Option<[u64; 2]>,
}

impl Divergence {
    pub fn block_started(&mut self, seat: usize) {
        *super::take_seat(&mut self.seats, seat) = Seat::default();
    }

    #[inline(always)]
    pub fn stored(&mut self, actor: &Actor, lanes: u32) {
        self.seats[actor.seat].last_stores[actor.warp as usize % 32] = (actor.pc, lanes);
    }

    pub fn exited(&mut self, actor: &Actor, lanes: u32) {
        let seat = &mut self.seats[actor.seat];
        let (store, storing) = seat.last_stores[actor.warp as usize % 32];
        if storing & lanes != 0 && !seat.parting_stores.iter().any(|known| known.0 == store) {
            seat.parting_stores.push((store, actor.thread(first_lane(storing & lanes))));
        }
    }

    pub fn barrier_opened(&mut self, Notes { job, findings }: &mut Notes, opening: &Opening) {
        let (program, actor) = (&job.program, opening.waiters[0].actor);
        let is_aligned =
            |pc: u32| matches!(program.code[pc as usize].op, Op::Barrier(Barrier { aligned: true, .. }));
        let strict =
            opening.waiters.iter().filter(|waiter| opening.is_uncounted && is_aligned(waiter.actor.pc));
        let mut sites = strict.map(|waiter| (waiter.actor.pc, waiter.actor.thread(first_lane(waiter.lanes))));
        let Some(first) = sites.next() else { return };
        // Optimised code may merge the last store of an early return with a later one, so only `-G` code is judged.
        let mut is_after = |&&(store, _): &&Site| {
            let judge = || program.reaches(first.0, store) && !program.reaches(store, first.0);
            program.debug && *self.skips.entry((first.0, store)).or_insert_with(judge)
        };
        let (cause, other) = match sites.find(|site| site.0 != first.0) {
            Some(other) => (Cause::DifferentBarriers, other),
            None => match self.seats[actor.seat].parting_stores.iter().find(&mut is_after) {
                Some(&other) => (Cause::SkippedBarrier, other),
                None => return,
            },
        };
        let lines = *self.first_lines.get_or_insert([first.0, other.0].map(|pc| program.identity(pc)));
        findings.add(Sighting::error(cause, lines, 1), || {
            let [access, other] = [first, other].map(|(pc, thread)| job.describe(actor.block, thread, pc));
            Details { access, other: Some(other), address: None }
        });
    }
}
