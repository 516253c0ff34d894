//! What strong writes leave in memory for the strong reads that observe them.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use super::causality::Known;
use super::order::{Order, Scoped};
use super::record::Place;
use super::verdict::Arrival;
use crate::Action;
use crate::hash::Map;
use crate::ir::{Atomic, Scope};
use crate::machine::event::{Actor, MemoryAccess, Space};

/// No element of a strong access is larger.
const WIDEST: u64 = 16;

/// The releases behind the value of one word.
struct Message {
    bytes: u64,
    /// The block and the scope of its last write.
    block: u64,
    scope: Scope,
    /// What the threads of each block have released to that block, and what all have released to the device.
    near: Map<u64, Known>,
    far: Known,
}

impl Message {
    /// Whether an access is morally strong with the last write.
    fn reaches(&self, arrival: &Arrival) -> bool {
        let is_wide = self.scope >= Scope::Device && arrival.point.includes(Scope::Device);
        self.bytes == arrival.element_bytes() && (self.block == arrival.actor.block || is_wide)
    }
}

#[derive(Default)]
pub struct Messages(BTreeMap<Place, Message>);

impl Messages {
    fn first_within(&self, start: Place, end: u64) -> Option<Place> {
        let near = self.0.range(start.at(start.address.saturating_sub(WIDEST - 1))..start.at(end));
        near.into_iter()
            .find(|(place, message)| place.address + message.bytes > start.address)
            .map(|(&place, _)| place)
    }

    fn forget(&mut self, start: Place, end: u64) {
        while let Some(place) = self.first_within(start, end) {
            self.0.remove(&place);
        }
    }

    pub fn forget_seat(&mut self, seat: usize) {
        self.forget(*Place::all_of_seat(seat).start(), u64::MAX);
    }
}

/// What each thread of a block has done at each word, where a release or an acquire of that word makes use of it.
#[derive(Default)]
pub struct Correspondence {
    /// By `.release` writes.
    sent: Map<(u32, Place), Scoped>,
    /// By strong reads that did not acquire.
    seen: Map<(u32, Place), Scoped>,
    /// The words that it has changed with a `CAS`.
    locks: HashSet<(u32, Place)>,
}

impl Order {
    #[inline(always)]
    pub fn has_messages(&self) -> bool {
        !self.messages.0.is_empty()
    }

    pub fn has_messages_near(&self, actor: &Actor, access: &MemoryAccess) -> bool {
        self.has_messages() && {
            let Range { start, end } = access.spread.hull();
            let start = Place::new(actor, access.space == Space::Shared, access.buffer + start as u64);
            self.messages.first_within(start, access.buffer + end as u64).is_some()
        }
    }

    /// A strong read.
    pub fn receive(&mut self, arrival: &Arrival) {
        let Arrival { actor, lane, point, .. } = *arrival;
        let takes_lock = point.atomic == Some(Atomic::CompareAndSwap) && (arrival.changes)();
        for place in arrival.elements() {
            let message = self.messages.0.get(&place).filter(|message| message.reaches(arrival));
            let heard = message.map_or(Scoped::default(), |message| {
                [message.near.get(&actor.block).copied().unwrap_or_default(), message.far]
            });
            let (seat, causality) = (&mut self.seats[actor.seat], &mut self.causality);
            if takes_lock {
                seat.correspondence.locks.insert((actor.thread(lane), place));
            }
            let earlier =
                seat.correspondence.seen.get(&(actor.thread(lane), place)).copied().unwrap_or_default();
            let is_repeat = heard == earlier && !point.manner.order.acquires && !takes_lock;
            if is_repeat || [heard, earlier] == [Scoped::default(); 2] {
                continue;
            }
            self.has_communicated = true;
            let seen = causality.join_scoped(earlier, heard);
            seat.correspondence.seen.insert((actor.thread(lane), place), seen);
            let is_lock = seat.correspondence.locks.contains(&(actor.thread(lane), place));
            let own = &mut seat.knowledge_mut(actor.warp)[lane];
            own.observed = causality.join_scoped(own.observed, heard);
            let scope = point.manner.strength.scope().filter(|_| point.manner.order.acquires);
            if let Some(scope) = scope {
                own.acquired = causality.acquire(own.acquired, seen, scope);
            }
            if takes_lock {
                own.presumed = Known::default();
            } else if !is_lock && scope < Some(Scope::Device) {
                own.presumed = causality.acquire(own.presumed, heard, Scope::Device);
            }
        }
    }

    /// A write of any kind.
    pub fn send(&mut self, arrival: &Arrival) {
        let Arrival { actor, lane, point, place, bytes, .. } = *arrival;
        let Some(scope) = point.manner.strength.scope() else {
            return self.messages.forget(place, place.address + bytes);
        };
        let own = *self.seats[actor.seat].knowledge(actor.warp, lane);
        let past = point.manner.order.releases.then(|| self.snapshot(actor, 1 << lane, own.acquired));
        for place in arrival.elements() {
            let sent = &mut self.seats[actor.seat].correspondence.sent;
            if let Some(past) = past {
                let reach = if scope == Scope::Block { 1 } else { 2 };
                sent.entry((actor.thread(lane), place)).or_default()[..reach].fill(past);
            }
            let sent = sent.get(&(actor.thread(lane), place)).copied().unwrap_or_default();
            let [near, far] = self.causality.join_scoped(own.released, sent);
            let (block, bytes) = (actor.block, arrival.element_bytes());
            // An atomic passes on what it found, and any other write ends the chain.
            let continues = |message: &Message| point.action == Action::Atomic && message.reaches(arrival);
            if !self.messages.0.get(&place).is_some_and(continues) {
                self.messages.forget(place, place.address + bytes);
                if near.is_empty() {
                    continue;
                }
            }
            let fresh = || Message { bytes, block, scope, near: Map::default(), far: Known::default() };
            let message = self.messages.0.entry(place).or_insert_with(fresh);
            let for_block = message.near.entry(block).or_default();
            [*for_block, message.far] = self.causality.join_scoped([*for_block, message.far], [near, far]);
            (message.block, message.scope) = (block, scope);
        }
    }
}
