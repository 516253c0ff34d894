//! What a caller needs to model several cards, and the memory of graphs, in one address space.

use super::Simulator;
use crate::memory::area::Area;
use crate::{Access, Buffer, Error, MemoryKind, Module};

impl Simulator {
    /// The accesses of the latest launch to the buffers whose addresses are wanted, each with that address.
    pub fn latest_accesses(&self, is_wanted: impl Fn(u64) -> bool) -> Vec<(u64, Access)> {
        let Some((job, uses)) = &self.latest else { return Vec::new() };
        let wanted = uses.iter().filter(|what| is_wanted(what.buffer));
        wanted.map(|what| (what.buffer, job.describe_point(what.point))).collect()
    }

    /// Makes a variable of `copy`, which was loaded from the same text, the one that `original` has.
    pub fn share_symbol(&mut self, copy: Module, original: Module, name: &str) -> Result<(), Error> {
        let (own, shared) = (self.symbol(copy, name)?.address, self.symbol(original, name)?.address);
        let known = self.modules[copy.0].addresses.iter_mut();
        known.filter(|known| **known == Some(own)).for_each(|known| *known = Some(shared));
        Ok(())
    }

    /// Allocates uninitialised device memory where a buffer of that size has been freed.
    pub fn allocate_again(&mut self, address: u64, bytes: u64, tag: u64) -> Result<(), Error> {
        let memory = &mut self.device.memory;
        if memory.allocations[memory.overlapping(address, bytes)].iter().any(|old| old.info.freed.is_none()) {
            return Err(Error::Invalid(format!("the memory at {address:#x} is in use")));
        }
        let area = (bytes <= memory.free_bytes).then(|| Area::new(bytes as usize)).flatten();
        let area = area.ok_or(Error::OutOfMemory { asked: bytes, free: memory.free_bytes })?;
        memory.free_bytes -= bytes;
        memory
            .insert(Buffer { kind: MemoryKind::Device, address, bytes, name: None, tag, freed: None }, area);
        Ok(())
    }
}
