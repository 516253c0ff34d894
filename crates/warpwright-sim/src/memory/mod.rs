//! Global memory: buffers set far apart, whose addresses are not used again while any others are left.

pub mod area;
pub mod draft;
pub mod extent;
pub mod journal;
pub mod layout;
pub mod spread;

use std::ops::Range;

use crate::{Buffer, Error, MemoryKind, Region};
use area::Area;

pub const DEVICE_ADDRESSES: Range<u64> = 0x1000_0000_0000..0x5000_0000_0000;
pub const PARAMETER_ADDRESS: u64 = 0x1003_0000_0000;
pub const WORKSPACE_ADDRESS: u64 = 0x1004_0000_0000;
pub const CODE_ADDRESS: u64 = 0x1005_0000_0000;
const FIRST_BUFFER: u64 = 0x1100_0000_0000;
/// The gap after each of the first buffers: no 32-bit index of 8-byte elements reaches half way across.
const WIDE_GAP: u64 = 1 << 36;
const WIDE_GAPS_END: u64 = 0x3000_0000_0000;
const NARROW_GAP: u64 = 1 << 24;
/// How far outside a mapped host buffer an address still counts as an overrun of it.
const HOST_REACH: u64 = 1 << 16;

/// How many freed buffers are remembered, at least. A pointer to an older one is just invalid.
const FREED_KEPT: usize = 1024;

pub struct Allocation {
    pub info: Buffer,
    pub area: Area,
    /// Two equal versions mean equal contents, unless the memory is lent. Zero is memory that nothing has written.
    pub version: u64,
}

impl Allocation {
    fn end(&self) -> u64 {
        self.info.address + self.info.bytes
    }

    fn distance(&self, address: u64) -> u64 {
        self.info.address.saturating_sub(address).max(address.saturating_add(1).saturating_sub(self.end()))
    }
}

pub struct Global {
    /// Live and freed, by address.
    pub allocations: Vec<Allocation>,
    pub free_bytes: u64,
    next: u64,
    freed: usize,
    versions: u64,
}

fn takes_card_memory(kind: MemoryKind) -> bool {
    matches!(kind, MemoryKind::Device | MemoryKind::Array | MemoryKind::Heap)
}

impl Global {
    pub fn new(capacity: u64) -> Global {
        Global { allocations: Vec::new(), free_bytes: capacity, next: FIRST_BUFFER, freed: 0, versions: 0 }
    }

    pub fn allocate(
        &mut self,
        bytes: u64,
        kind: MemoryKind,
        name: Option<String>,
        tag: u64,
    ) -> Result<u64, Error> {
        let exhausted = Error::OutOfMemory { asked: bytes, free: self.free_bytes };
        let counted = if takes_card_memory(kind) { bytes } else { 0 };
        let fits = counted <= self.free_bytes && bytes < DEVICE_ADDRESSES.start;
        let Some((area, address)) = fits.then(|| Area::new(bytes as usize).zip(self.place(bytes))).flatten()
        else {
            return Err(exhausted);
        };
        self.free_bytes -= counted;
        self.insert(Buffer { kind, address, bytes, name, tag, freed: None }, area);
        Ok(address)
    }

    /// Finds an address. Once all have been used, it forgets freed buffers and starts again.
    fn place(&mut self, bytes: u64) -> Option<u64> {
        for _ in 0..2 {
            while self.next + bytes + NARROW_GAP < DEVICE_ADDRESSES.end {
                let address = self.next;
                let after = self.allocations.partition_point(|other| other.end() < address);
                let blocker = self
                    .allocations
                    .get(after)
                    .filter(|other| other.info.address < address + bytes + NARROW_GAP);
                let gap = if address < WIDE_GAPS_END { WIDE_GAP } else { NARROW_GAP };
                self.next = (blocker.map_or(address + bytes, Allocation::end) + gap).next_multiple_of(4096);
                if blocker.is_none() {
                    return Some(address);
                }
            }
            self.allocations.retain(|allocation| allocation.info.freed.is_none());
            self.next = FIRST_BUFFER;
        }
        None
    }

    /// Adds a buffer in place of any that it overlaps.
    pub fn insert(&mut self, info: Buffer, area: Area) {
        let replaced = self.overlapping(info.address, info.bytes);
        self.allocations.splice(replaced, [Allocation { info, area, version: 0 }]);
    }

    pub fn overlapping(&self, address: u64, bytes: u64) -> Range<usize> {
        let first =
            self.allocations.partition_point(|other| other.end() <= address && other.info.address < address);
        first..self.allocations.partition_point(|other| other.info.address < address + bytes.max(1))
    }

    pub fn free(&mut self, index: usize, tag: u64) {
        let allocation = &mut self.allocations[index];
        if takes_card_memory(allocation.info.kind) && !allocation.area.is_lent() {
            self.free_bytes += allocation.info.bytes;
        }
        (allocation.info.freed, allocation.area) = (Some(tag), Area::default());
        self.freed += 1;
        if self.freed.is_multiple_of(FREED_KEPT) {
            let mut extra = self
                .allocations
                .iter()
                .filter(|old| old.info.freed.is_some())
                .count()
                .saturating_sub(FREED_KEPT);
            self.allocations.retain(|old| {
                let forgotten = extra > 0 && old.info.freed.is_some();
                extra -= usize::from(forgotten);
                !forgotten
            });
        }
    }

    /// The buffer that holds an address, or else the nearest one within reach.
    #[inline]
    pub fn near(&self, address: u64) -> Option<usize> {
        let after = self.allocations.partition_point(|allocation| allocation.info.address <= address);
        if after > 0 && address < self.allocations[after - 1].end() {
            return Some(after - 1);
        }
        let reach = if DEVICE_ADDRESSES.contains(&address) { WIDE_GAP / 2 } else { HOST_REACH };
        let distance = |&index: &usize| self.allocations[index].distance(address);
        let neighbours = after.saturating_sub(1)..self.allocations.len().min(after + 1);
        neighbours.min_by_key(distance).filter(|index| distance(index) <= reach)
    }

    /// The live buffer that starts at an address.
    pub fn starting_at(&self, address: u64) -> Option<usize> {
        let index = self.allocations.binary_search_by_key(&address, |allocation| allocation.info.address);
        index.ok().filter(|&index| self.allocations[index].info.freed.is_none())
    }

    /// A buffer's contents, for a change that gives them a new version.
    pub fn change(&mut self, index: usize) -> &mut Area {
        self.versions += 1;
        self.allocations[index].version = self.versions;
        &mut self.allocations[index].area
    }

    pub fn describe(&self, address: u64) -> Option<Buffer> {
        self.near(address).map(|index| self.allocations[index].info.clone())
    }

    pub fn bad_region(&self, region: Region) -> Error {
        Error::BadRegion { region, buffer: self.describe(region.address).map(Box::new) }
    }

    /// The live buffer that holds the whole of a region.
    pub fn holding(&self, region: Region) -> Result<usize, Error> {
        let last_row = region.rows.saturating_sub(1).saturating_mul(region.pitch);
        let end = region.address.saturating_add(last_row).saturating_add(region.width);
        let holds = |&index: &usize| {
            let allocation = &self.allocations[index];
            allocation.info.freed.is_none()
                && allocation.info.address <= region.address
                && end <= allocation.end()
        };
        let found = self
            .near(region.address)
            .filter(holds)
            .filter(|_| region.rows <= 1 || region.width <= region.pitch);
        found.ok_or_else(|| self.bad_region(region))
    }
}
