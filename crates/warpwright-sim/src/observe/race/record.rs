//! An access as the race checker remembers it.

use std::ops::RangeInclusive;

use crate::ir::MAX_INSTRUCTIONS;
use crate::machine::event::Actor;

const THREAD_BITS: u32 = 10;
pub const THREAD_MASK: u32 = (1 << THREAD_BITS) - 1;
// The top bit is left for a page's own use.
const _: () = assert!(MAX_INSTRUCTIONS <= 1 << (31 - THREAD_BITS));

/// When, by which thread of its block, and at which point. The tick also tells the block. The default is no access.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub tick: u32,
    /// The point above the thread.
    pub packed: u32,
}

impl Record {
    #[inline(always)]
    pub fn new(tick: u32, thread: u32, point: u32) -> Record {
        Record { tick, packed: point << THREAD_BITS | thread }
    }

    #[inline(always)]
    pub fn exists(self) -> bool {
        self.tick != 0
    }

    #[inline(always)]
    pub fn thread(self) -> u32 {
        self.packed & THREAD_MASK
    }

    #[inline(always)]
    pub fn point(self) -> u32 {
        self.packed >> THREAD_BITS
    }
}

/// An address in global memory, or in the shared memory of the block at a seat.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub seat: Option<usize>,
    pub address: u64,
}

impl Place {
    pub const EVERYWHERE: RangeInclusive<Place> =
        Place { seat: None, address: 0 }..=Place { seat: Some(usize::MAX), address: u64::MAX };

    #[inline(always)]
    pub fn new(actor: &Actor, is_shared: bool, address: u64) -> Place {
        Place { seat: is_shared.then_some(actor.seat), address }
    }

    pub fn all_of_seat(seat: usize) -> RangeInclusive<Place> {
        Place { seat: Some(seat), address: 0 }..=Place { seat: Some(seat), address: u64::MAX }
    }

    pub fn at(self, address: u64) -> Place {
        Place { address, ..self }
    }

    #[inline(always)]
    pub fn is_shared(self) -> bool {
        self.seat.is_some()
    }
}
