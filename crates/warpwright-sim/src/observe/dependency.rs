//! Which threads of a programmatic dependent launch have waited for the kernel before it.

use crate::machine::event::{Actor, Opening};

#[derive(Default)]
struct Seat {
    /// For each warp, the lanes that have waited, or have since met one that has.
    waited: [u32; 32],
    has_triggered: bool,
}

/// What a launch means for a dependent one that follows it.
#[derive(Clone, Copy, Default)]
pub struct Handover {
    /// It lets that one start while it still runs.
    pub triggers: bool,
    /// It does not let that one start before its own predecessor has ended.
    pub waits_first: bool,
}

impl Handover {
    pub fn merge(&mut self, other: Handover) {
        self.triggers |= other.triggers;
        self.waits_first |= other.waits_first;
    }
}

#[derive(Default)]
pub struct Dependency {
    seats: Vec<Seat>,
    pub handover: Handover,
}

impl Dependency {
    pub fn block_started(&mut self, seat: usize) {
        *super::take_seat(&mut self.seats, seat) = Seat::default();
    }

    #[inline(always)]
    pub fn waited(&self, actor: &Actor) -> u32 {
        self.seats[actor.seat].waited[actor.warp as usize % 32]
    }

    pub fn wait(&mut self, actor: &Actor, lanes: u32) {
        let seat = &mut self.seats[actor.seat];
        seat.waited[actor.warp as usize % 32] |= lanes;
        // The next launch starts only once every block has triggered it or ended.
        self.handover.waits_first |= !seat.has_triggered;
    }

    pub fn trigger(&mut self, actor: &Actor) {
        (self.seats[actor.seat].has_triggered, self.handover.triggers) = (true, true);
    }

    pub fn barrier_opened(&mut self, opening: &Opening) {
        if opening.waiters.iter().any(|waiter| self.waited(&waiter.actor) & waiter.lanes != 0) {
            opening.waiters.iter().for_each(|waiter| self.wait(&waiter.actor, waiter.lanes));
        }
    }

    pub fn warp_synced(&mut self, actor: &Actor, named: u32, came: u32) {
        if self.waited(actor) & named != 0 {
            self.wait(actor, came);
        }
    }
}
