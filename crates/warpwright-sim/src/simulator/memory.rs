//! The host's view of memory: allocation, copies and textures.

use std::ops::Range;

use super::Simulator;
use crate::check::history::Transfer;
use crate::exec::Device;
use crate::memory::area::Area;
use crate::{Buffer, Call, Cause, ChannelKind, Error, HostMemory, MemoryKind, Region, Severity, Texture};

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
        let [to] = self.transfer(call.into(), [(to, true)])?;
        self.store_rows(to, |row, bytes| bytes.copy_from_slice(&host[row * host_pitch..][..bytes.len()]));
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
        let [from] = self.transfer(call.into(), [(from, false)])?;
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
        let [from, to] = self.transfer(call.into(), [(from, false), (to, true)])?;
        for (source, destination) in from.rows().zip(to.rows()) {
            let area = self.area(from);
            let states =
                (area.count_uninitialized(source.clone()) > 0).then(|| area.states[source.clone()].to_vec());
            let bytes = area.bytes()[source].to_vec();
            let area = &mut self.device.memory.allocations[to.index].area;
            area.set_states(destination.start, bytes.len(), states.as_deref());
            area.bytes_mut()[destination].copy_from_slice(&bytes);
        }
        Ok(())
    }

    /// Sets every byte of a region.
    pub fn fill(&mut self, call: impl Into<Call>, to: Region, value: u8) -> Result<(), Error> {
        if !is_empty(to) {
            let [to] = self.transfer(call.into(), [(to, true)])?;
            self.store_rows(to, |_, bytes| bytes.fill(value));
        }
        Ok(())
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
        self.store_rows(to, |_, bytes| bytes.copy_from_slice(host));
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
        for allocation in
            self.device.memory.allocations.iter_mut().filter(|allocation| !allocation.area.is_lent())
        {
            if matches!(allocation.info.kind, MemoryKind::Device | MemoryKind::Array | MemoryKind::Global) {
                allocation.area.forget_values();
            }
        }
    }

    /// Counts a whole buffer as initialised, or as not. For mapped memory, of which only the caller can know.
    pub fn set_initialized(&mut self, address: u64, initialized: bool) -> Result<(), Error> {
        let index = self.device.memory.holding(Region::linear(address, 0))?;
        let area = &mut self.device.memory.allocations[index].area;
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

    fn store_rows(&mut self, to: Located, store: impl Fn(usize, &mut [u8])) {
        let area = &mut self.device.memory.allocations[to.index].area;
        if to.region.width * to.region.rows == area.bytes().len() as u64 {
            area.uninitialized = 0;
        }
        for (row, range) in to.rows().enumerate() {
            area.set_states(range.start, range.len(), None);
            store(row, &mut area.bytes_mut()[range]);
        }
        if area.uninitialized == 0 {
            area.states = Vec::new();
        }
    }

    /// Starts a copy or a fill, given its regions and whether it writes each.
    fn transfer<const N: usize>(
        &mut self,
        call: Call,
        sides: [(Region, bool); N],
    ) -> Result<[Located; N], Error> {
        let mut located = sides.map(|(region, _)| Located { index: 0, offset: 0, region });
        for side in &mut located {
            *side = self.locate(side.region)?;
        }
        self.device.settle();
        self.device.history.begin(call, None);
        for (side, (_, writes)) in located.into_iter().zip(sides) {
            check_transfer(&mut self.device, side, writes);
        }
        Ok(located)
    }
}

/// Reports the races between one side of the current transfer and earlier operations, and remembers it.
fn check_transfer(Device { memory, history, findings, .. }: &mut Device, side: Located, writes: bool) {
    let allocation = &mut memory.allocations[side.index];
    let own = Transfer { operation: history.current(), tick: history.tick, region: side.region, writes };
    let mut report = |identity: u64, address: u64, earlier: &dyn Fn() -> crate::Access| {
        let lines = [history.transfer_identity(&own), identity];
        if let Some(news) = findings.tally(Cause::RaceAcrossStreams, Severity::Error, lines, 1) {
            findings.file(
                news,
                history.describe_transfer(&own),
                Some(earlier()),
                Some((address, Some(allocation.info.clone()))),
            );
        }
    };
    let start = allocation.info.address;
    for row in side.rows() {
        allocation.area.shadow.scan(row, writes, history.horizon, &mut |offset, record, wrote| {
            let run = history.run_of(record);
            if !history.precedes(run.operation) {
                report(history.program(run).identity(record.pc()), start + offset as u64, &|| {
                    history.describe(record, wrote)
                });
            }
        });
    }
    let recent = allocation.transfers.iter().rev().take_while(|earlier| earlier.tick >= history.horizon);
    for earlier in recent.filter(|earlier| (writes || earlier.writes) && !history.precedes(earlier.operation))
    {
        if let Some(address) =
            side.rows().find_map(|row| earlier.overlap(start + row.start as u64, row.len() as u64))
        {
            report(history.transfer_identity(earlier), address, &|| history.describe_transfer(earlier));
        }
    }
    // Pruning only when the list is full keeps a long run of copies linear.
    if allocation.transfers.len() == allocation.transfers.capacity() {
        let repeated = |earlier: &Transfer| {
            (earlier.region, earlier.writes) == (own.region, writes) && history.precedes(earlier.operation)
        };
        allocation.transfers.retain(|earlier| !history.is_over(earlier.operation) && !repeated(earlier));
    }
    allocation.transfers.push(own);
}
