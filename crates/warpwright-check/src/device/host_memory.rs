//! Memory that both the host and kernels can reach.
//!
//! Managed and pinned buffers are mapped into both processes. Registered memory stays where the program has it, and
//! the simulator works on a mirror: it is pulled before work runs, and the changes are pushed back afterwards.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::AsRawFd;

use warpwright_sim::{MemoryKind, Simulator};

use super::{Device, Served};
use crate::host::{Mapping, PAGE, SharedFile};
use crate::protocol::{Code, Unmap};
use crate::report::wording::bytes;

/// Where managed and pinned buffers lie, in the program and in the simulator alike.
pub const SHARED_ADDRESSES: Range<u64> = 0x5100_0000_0000..0x5500_0000_0000;
/// Unmapped space after each of them, so that an overrun on the host faults.
const GUARD_BYTES: u64 = 1 << 24;

pub struct HostMemory {
    file: SharedFile,
    next_address: u64,
    /// What backs each live buffer, by address.
    mappings: BTreeMap<u64, Mapping>,
    /// The end of each registered buffer, by its start.
    registered: BTreeMap<u64, u64>,
}

/// Part of a registered buffer, as it was pulled.
pub struct Pulled {
    buffer: u64,
    start: u64,
    bytes: Vec<u8>,
}

impl HostMemory {
    pub fn new(file: SharedFile) -> Self {
        let next_address = SHARED_ADDRESSES.start + GUARD_BYTES;
        HostMemory { file, next_address, mappings: BTreeMap::new(), registered: BTreeMap::new() }
    }

    pub fn descriptor(&self) -> i32 {
        self.file.file.as_raw_fd()
    }

    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    /// From the first registered byte to the last.
    pub fn registered_hull(&self) -> Range<u64> {
        let ends = self.registered.first_key_value().zip(self.registered.last_key_value());
        ends.map_or(0..0, |((&start, _), (_, &end))| start..end)
    }

    /// The buffer that holds an address or else the gap that does, and whether it is a buffer.
    pub fn stretch_at(&self, address: u64) -> (Range<u64>, bool) {
        let before = self.mappings.range(..=address).next_back();
        let before = before.map_or(0..0, |(&start, mapping)| start..start + mapping.bytes());
        if before.contains(&address) {
            return (before, true);
        }
        let next = self.mappings.range(address..).next().map_or(u64::MAX, |(&start, _)| start);
        (before.end..next, false)
    }

    /// Whether neither the host nor a kernel has ever touched the buffer at an address.
    pub fn is_untouched(&self, address: u64) -> bool {
        self.mappings.get(&address).is_some_and(|mapping| self.file.is_untouched(mapping))
    }

    fn registered_within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let candidates = self.registered.range(..range.end).rev().map(|(&start, &end)| start..end);
        candidates.take_while(move |buffer| buffer.end > range.start)
    }
}

/// Whether the simulator can reach an address without the program's help.
pub fn is_simulated(address: u64) -> bool {
    Simulator::DEVICE_ADDRESSES.contains(&address) || SHARED_ADDRESSES.contains(&address)
}

impl Device<'_> {
    /// Maps new memory into both processes, and returns its address and the simulator's loan of it.
    pub(super) fn share(&mut self, size: u64) -> Served<(u64, warpwright_sim::HostMemory)> {
        let address = self.host_memory.next_address;
        let full = || Code::OUT_OF_MEMORY.because(format!("the host cannot map {}", bytes(size)));
        if size > (SHARED_ADDRESSES.end - address) / 64 {
            return Err(full().into());
        }
        let mapping = self.new_mapping(size)?;
        self.host_memory.next_address += size.next_multiple_of(PAGE) + GUARD_BYTES;
        if !self.process.map(address, size, mapping.offset)? {
            return Err(full().into());
        }
        Ok((address, self.lend(address, mapping)))
    }

    fn new_mapping(&mut self, size: u64) -> Served<Mapping> {
        let mapping = self.host_memory.file.allocate(size);
        mapping.map_err(|_| self.out_of_host_memory(&format!("a buffer of {}", bytes(size))))
    }

    fn lend(&mut self, address: u64, mapping: Mapping) -> warpwright_sim::HostMemory {
        // SAFETY: `release` frees the buffer before it calls `unshare`, and the simulator is dropped first.
        let loan = unsafe { mapping.lend() };
        self.host_memory.mappings.insert(address, mapping);
        self.host_watch.outdate();
        loan
    }

    /// Drops what backed a buffer that the simulator has freed, if it was the host's.
    pub(super) fn unshare(&mut self, start: u64) -> Served {
        let Some(mapping) = self.host_memory.mappings.remove(&start) else { return Ok(()) };
        self.host_watch.outdate();
        if self.host_memory.registered.remove(&start).is_none() {
            self.process.tell(Unmap { start, bytes: mapping.bytes() })?;
        }
        Ok(())
    }

    pub fn register(&mut self, address: u64, size: u64) -> Served {
        self.forbid_in_capture()?;
        let end = address.checked_add(size).filter(|_| address != 0 && size != 0 && !is_simulated(address));
        let end =
            end.ok_or(Code::INVALID_VALUE.because("it needs ordinary host memory, and a size above 0"))?;
        if self.host_memory.registered_within(address..end).next().is_some() {
            return Err(Code::ALREADY_REGISTERED.because("the memory is registered already").into());
        }
        let mapping = self.new_mapping(size)?;
        let loan = self.lend(address, mapping);
        self.host_memory.registered.insert(address, end);
        self.cards.note_shared(self.caller.ordinal, address);
        self.gpu
            .map(address, loan, MemoryKind::Pinned, self.caller.tag)
            .map_err(|error| self.failure_from(error))
    }

    pub fn unregister(&mut self, address: u64) -> Served {
        self.forbid_in_capture()?;
        if !self.host_memory.registered.contains_key(&address) {
            return Err(Code::NOT_REGISTERED.because("no registered memory starts at the pointer").into());
        }
        self.synchronize()?;
        self.release(address)
    }

    /// Brings the mirrors of the registered memory within a range up to date.
    pub(super) fn pull(&mut self, range: Range<u64>) -> Served<Vec<Pulled>> {
        let buffers: Vec<_> = self.host_memory.registered_within(range.clone()).collect();
        let mut pulled = Vec::new();
        for buffer in buffers {
            let (start, end) = (buffer.start.max(range.start), buffer.end.min(range.end));
            self.launches.budget.charge_copy(end - start);
            let bytes = self.process.read_vec(start, end - start)?;
            let mirror = self.host_memory.mappings.get_mut(&buffer.start).expect("it is registered");
            mirror.write((start - buffer.start) as usize, &bytes);
            pulled.push(Pulled { buffer: buffer.start, start, bytes });
        }
        Ok(pulled)
    }

    /// Gives the program the bytes that have changed since they were pulled.
    pub(super) fn push(&mut self, pulled: Vec<Pulled>) -> Served {
        for Pulled { buffer, start, bytes: before } in pulled {
            let mut bits = self.host_memory.mappings[&buffer].read((start - buffer) as usize, before.len());
            if bits != before {
                bits.iter_mut().zip(before).for_each(|(now, before)| *now ^= before);
                self.process.flip(start, &bits)?;
            }
        }
        Ok(())
    }
}
