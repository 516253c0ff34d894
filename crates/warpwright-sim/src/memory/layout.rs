//! Addresses for shared and local variables, set far apart so that an overrun never reaches a neighbour.

use std::sync::Arc;

use crate::{Buffer, MemoryKind};

/// The high word of a generic address of shared memory; the low word is the address within that space.
pub const SHARED_WINDOW: u32 = 0x1001;
pub const LOCAL_WINDOW: u32 = 0x1002;
const GRANULE_BITS: u32 = 12;

pub struct Slot {
    pub kind: MemoryKind,
    pub name: Arc<str>,
    pub address: u32,
    pub bytes: u32,
    /// Where a local variable's bytes lie among the thread's.
    pub storage: u32,
}

#[derive(Default)]
pub struct Layout {
    pub slots: Vec<Slot>,
    /// The slot that each granule of addresses belongs to, guard zones included.
    owners: Vec<u32>,
}

impl Layout {
    /// Gives the slot an address, congruent to its storage, and returns it; `None` if the space is full.
    pub fn add(&mut self, mut slot: Slot) -> Option<u32> {
        let guard: u64 = match slot.kind {
            MemoryKind::Local => 8 << 10,
            _ => 1 << 20,
        };
        let start = ((self.owners.len() as u64) << GRANULE_BITS) + guard + u64::from(slot.storage % 256);
        let end = u32::try_from(start + u64::from(slot.bytes) + guard).ok()?;
        self.owners.resize((end >> GRANULE_BITS) as usize + 1, self.slots.len() as u32);
        slot.address = start as u32;
        self.slots.push(slot);
        Some(start as u32)
    }

    /// The slot at or nearest to an address.
    #[inline]
    pub fn near(&self, address: u32) -> Option<usize> {
        self.owners.get((address >> GRANULE_BITS) as usize).map(|&slot| slot as usize)
    }
}

impl Slot {
    pub fn describe(&self, bytes: u64) -> Buffer {
        let window = if self.kind == MemoryKind::Local { LOCAL_WINDOW } else { SHARED_WINDOW };
        let address = u64::from(window) << 32 | u64::from(self.address);
        Buffer { kind: self.kind, address, bytes, name: Some(self.name.to_string()), tag: 0, freed: None }
    }
}
