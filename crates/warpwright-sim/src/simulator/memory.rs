//! The host's view of memory: allocation, copies and textures.

use std::ops::Range;
use std::sync::Arc;

use super::Simulator;
use crate::launch::replay::Replays;
use crate::memory::area::Area;
use crate::streams::{Agent, Use};
use crate::{Buffer, Call, ChannelKind, Contested, Error, HostMemory, MemoryKind, Region, Texture};

/// A valid region, as the buffer that holds it and the offsets of its rows there.
#[derive(Clone, Copy)]
struct Located {
    index: usize,
    offset: usize,
    region: Region,
}

impl Located {
    fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..self.region.rows).map(move |row| self.offset + (row * self.region.pitch) as usize);
        starts.map(move |start| start..start + self.region.width as usize)
    }
}

fn is_empty(region: Region) -> bool {
    region.width == 0 || region.rows == 0
}

fn check_host(region: Region, bytes: usize, pitch: usize) -> Result<(), Error> {
    let needed = (region.rows - 1).saturating_mul(pitch as u64).saturating_add(region.width);
    if needed > bytes as u64 {
        return Err(Error::Invalid(format!("the copy needs {needed} bytes of host memory, not {bytes}")));
    }
    Ok(())
}

fn is_allocated(kind: MemoryKind) -> bool {
    matches!(kind, MemoryKind::Device | MemoryKind::Array | MemoryKind::Managed | MemoryKind::Pinned)
}

impl Simulator {
    /// Allocates uninitialised memory, aligned to 4096 bytes, within [`Self::DEVICE_ADDRESSES`].
    pub fn allocate(&mut self, bytes: u64, kind: MemoryKind, tag: u64) -> Result<u64, Error> {
        if !is_allocated(kind) {
            return Err(Error::Invalid(format!("memory of the kind {kind:?} cannot be allocated")));
        }
        self.device.memory.allocate(bytes, kind, None, tag)
    }

    /// Makes the caller's memory visible to kernels at `address`, outside [`Self::DEVICE_ADDRESSES`].
    /// It counts as initialised, since the host's stores are not seen.
    pub fn map(&mut self, address: u64, memory: HostMemory, kind: MemoryKind, tag: u64) -> Result<(), Error> {
        let (bytes, global) = (memory.bytes as u64, &mut self.device.memory);
        let end = address.checked_add(bytes).filter(|&end| end < u64::MAX);
        let outside = end
            .is_some_and(|end| end <= Self::DEVICE_ADDRESSES.start || address >= Self::DEVICE_ADDRESSES.end);
        if !outside
            || !is_allocated(kind)
            || global.allocations[global.overlapping(address, bytes)]
                .iter()
                .any(|other| other.info.freed.is_none())
        {
            return Err(Error::Invalid(format!("{bytes} bytes cannot be mapped at {address:#x}")));
        }
        global.insert(Buffer { kind, address, bytes, name: None, tag, freed: None }, Area::lent(memory));
        Ok(())
    }

    /// Frees or unmaps the buffer that starts at `address`. Unlike `cudaFree`, it does not synchronise.
    pub fn free(&mut self, address: u64, tag: u64) -> Result<(), Error> {
        let (memory, start) = (&mut self.device.memory, Region::linear(address, 0));
        let index = memory.holding(start)?;
        let info = &memory.allocations[index].info;
        if info.address != address || !is_allocated(info.kind) || info.name.is_some() {
            return Err(memory.bad_region(start));
        }
        memory.free(index, tag);
        self.streams.forget(address);
        Ok(())
    }

    /// The buffer, live or freed, that holds `address` or that an access there has most likely overrun.
    pub fn buffer_near(&self, address: u64) -> Option<Buffer> {
        self.device.memory.describe(address)
    }

    /// The live buffers that came from `allocate` and `map`, by address.
    pub fn buffers(&self) -> Vec<Buffer> {
        let all = self.device.memory.allocations.iter().map(|allocation| &allocation.info);
        all.filter(|info| info.freed.is_none() && is_allocated(info.kind) && info.name.is_none())
            .cloned()
            .collect()
    }

    /// The card's memory that is not allocated.
    pub fn free_bytes(&self) -> u64 {
        self.device.memory.free_bytes
    }

    /// Copies rows that start `host_pitch` bytes apart in `host` to the device.
    pub fn write(
        &mut self,
        call: impl Into<Call>,
        to: Region,
        host: &[u8],
        host_pitch: usize,
    ) -> Result<(), Error> {
        if is_empty(to) {
            return Ok(());
        }
        check_host(to, host.len(), host_pitch)?;
        let [to] = self.transfer(call.into(), Agent::Transfer, [(to, true)])?;
        self.store_rows(to, host, host_pitch);
        Ok(())
    }

    /// Copies rows from the device to `host`, `host_pitch` bytes apart. It does not synchronise.
    pub fn read(
        &mut self,
        call: impl Into<Call>,
        from: Region,
        host: &mut [u8],
        host_pitch: usize,
    ) -> Result<(), Error> {
        if is_empty(from) {
            return Ok(());
        }
        check_host(from, host.len(), host_pitch)?;
        let [from] = self.transfer(call.into(), Agent::Transfer, [(from, false)])?;
        for (row, range) in from.rows().enumerate() {
            host[row * host_pitch..][..range.len()].copy_from_slice(&self.area(from).bytes()[range]);
        }
        Ok(())
    }

    /// Copies between regions of the same width and rows. Uninitialised bytes stay so.
    pub fn copy(&mut self, call: impl Into<Call>, to: Region, from: Region) -> Result<(), Error> {
        if (to.width, to.rows) != (from.width, from.rows) {
            return Err(Error::Invalid("the two sides of a copy differ in size".into()));
        }
        if is_empty(to) {
            return Ok(());
        }
        let [from, to] = self.transfer(call.into(), Agent::Transfer, [(from, false), (to, true)])?;
        for (source, destination) in from.rows().zip(to.rows()) {
            let area = self.area(from);
            let states =
                (area.count_uninitialized(source.clone()) > 0).then(|| area.states[source.clone()].to_vec());
            let bytes = area.bytes()[source].to_vec();
            self.store(to.index, destination.start, &bytes, states.as_deref());
        }
        self.device.memory.allocations[to.index].area.trim_states();
        Ok(())
    }

    /// Sets every byte of a region.
    pub fn fill(&mut self, call: impl Into<Call>, to: Region, value: u8) -> Result<(), Error> {
        if !is_empty(to) {
            let [to] = self.transfer(call.into(), Agent::Transfer, [(to, true)])?;
            let piece = [value; 1 << 14];
            for row in to.rows() {
                for start in row.clone().step_by(piece.len()) {
                    self.store(to.index, start, &piece[..piece.len().min(row.end - start)], None);
                }
            }
            self.device.memory.allocations[to.index].area.trim_states();
        }
        Ok(())
    }

    /// Checks an access that host code makes itself: on [`Stream::HOST`](crate::Stream::HOST), or in a callback.
    pub fn touch(&mut self, call: impl Into<Call>, region: Region, writes: bool) -> Result<(), Error> {
        if !is_empty(region) {
            self.transfer(call.into(), Agent::Host, [(region, writes)])?;
        }
        Ok(())
    }

    /// As [`Self::touch`], for a read that is neither atomic nor volatile, and so cannot be the poll of a flag.
    pub fn read_plainly(&mut self, call: impl Into<Call>, region: Region) -> Result<(), Error> {
        if !is_empty(region) {
            self.transfer(call.into(), Agent::PlainHost, [(region, false)])?;
        }
        Ok(())
    }

    /// Where an access by the host could race, in the buffer that starts at `address`.
    pub fn contested(&self, address: u64) -> Vec<Contested> {
        self.streams.contested(address)
    }

    /// Reads memory unseen by the checkers.
    pub fn peek(&self, address: u64, host: &mut [u8]) -> Result<(), Error> {
        let from = self.locate(Region::linear(address, host.len() as u64))?;
        host.copy_from_slice(&self.area(from).bytes()[from.offset..][..host.len()]);
        Ok(())
    }

    /// Writes and initialises memory unseen by the race checker.
    pub fn poke(&mut self, address: u64, host: &[u8]) -> Result<(), Error> {
        let to = self.locate(Region::linear(address, host.len() as u64))?;
        self.store_rows(to, host, 0);
        Ok(())
    }

    /// How many bytes of a region hold no initialised value.
    pub fn uninitialized_bytes(&self, region: Region) -> Result<u64, Error> {
        if is_empty(region) {
            return Ok(0);
        }
        let located = self.locate(region)?;
        Ok(located.rows().map(|row| self.area(located).count_uninitialized(row) as u64).sum())
    }

    /// Counts all memory of the kinds `Device`, `Array` and `Global` as uninitialised. After a launch that ran
    /// only in part, that shows which later values depend on it.
    pub fn assume_uninitialized(&mut self) {
        let memory = &mut self.device.memory;
        for index in 0..memory.allocations.len() {
            let allocation = &memory.allocations[index];
            let is_on_card =
                matches!(allocation.info.kind, MemoryKind::Device | MemoryKind::Array | MemoryKind::Global);
            if is_on_card && !allocation.area.is_lent() {
                memory.change(index).forget_values();
            }
        }
    }

    /// Counts a whole buffer as initialised, or as not. For mapped memory, of which only the caller can know.
    pub fn set_initialized(&mut self, address: u64, initialized: bool) -> Result<(), Error> {
        let index = self.device.memory.holding(Region::linear(address, 0))?;
        let area = self.device.memory.change(index);
        match initialized {
            true => (area.states, area.uninitialized) = (Vec::new(), 0),
            false => area.forget_values(),
        }
        Ok(())
    }

    /// Makes a handle that serves as a texture object or a surface object. It is never zero.
    pub fn create_texture(&mut self, texture: Texture) -> Result<u64, Error> {
        let Texture { address, size, kind, channels, channel_bytes, .. } = texture;
        let known = [channels, channel_bytes].iter().all(|count| matches!(count, 1 | 2 | 4))
            && (kind, channel_bytes) != (ChannelKind::Float, 1);
        let width = u64::from(size[0]) * u64::from(channels.saturating_mul(channel_bytes));
        if !known || size.iter().any(|&texels| texels == 0 || texels >= 1 << 30) || width > u32::MAX.into() {
            return Err(Error::Invalid("the texture's format or size is not valid".into()));
        }
        // CUDA accepts a texture that is larger than its buffer, so bounds are checked at each fetch.
        self.locate(Region::linear(address, 0))?;
        self.device.textures.push(Some(texture));
        Ok(self.device.textures.len() as u64)
    }

    /// Ends a handle's life.
    pub fn destroy_texture(&mut self, handle: u64) -> Result<(), Error> {
        self.replays = Replays::default();
        let texture = self.device.textures.get_mut((handle as usize).wrapping_sub(1)).and_then(Option::take);
        texture.map(drop).ok_or_else(|| Error::Invalid(format!("{handle:#x} is not a texture")))
    }

    fn locate(&self, region: Region) -> Result<Located, Error> {
        let index = self.device.memory.holding(region)?;
        Ok(Located {
            index,
            offset: (region.address - self.device.memory.allocations[index].info.address) as usize,
            region,
        })
    }

    fn area(&self, located: Located) -> &Area {
        &self.device.memory.allocations[located.index].area
    }

    /// Storing what is there already leaves the buffer's version, so that launches which read it can be replayed.
    fn store(&mut self, index: usize, start: usize, bytes: &[u8], states: Option<&[u8]>) {
        let (memory, range) = (&mut self.device.memory, start..start + bytes.len());
        let area = &memory.allocations[index].area;
        if states.is_some()
            || area.count_uninitialized(range.clone()) > 0
            || area.bytes()[range.clone()] != *bytes
        {
            let area = memory.change(index);
            area.set_states(start, bytes.len(), states);
            area.bytes_mut()[range].copy_from_slice(bytes);
        }
    }

    fn store_rows(&mut self, to: Located, host: &[u8], host_pitch: usize) {
        for (row, range) in to.rows().enumerate() {
            self.store(to.index, range.start, &host[row * host_pitch..][..range.len()], None);
        }
        self.device.memory.allocations[to.index].area.trim_states();
    }

    /// Checks an operation other than a launch, given its regions and whether it writes each.
    fn transfer<const N: usize>(
        &mut self,
        call: Call,
        agent: Agent,
        sides: [(Region, bool); N],
    ) -> Result<[Located; N], Error> {
        let mut located = sides.map(|(region, _)| Located { index: 0, offset: 0, region });
        let mut uses = Vec::new();
        for (side, (region, writes)) in located.iter_mut().zip(sides) {
            *side = self.locate(region)?;
            let buffer = region.address - side.offset as u64;
            uses.push(Use { buffer, extent: Arc::new(region.into()), writes, point: 0, is_early: false });
        }
        let mut findings = self.streams.transfer(call, agent, &uses);
        findings.name_buffers(|address| self.device.memory.describe(address));
        self.findings.merge(findings);
        Ok(located)
    }
}
