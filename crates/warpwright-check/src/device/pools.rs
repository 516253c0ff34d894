//! Stream-ordered allocation. A pool keeps no memory that has been freed.

use std::collections::{HashMap, HashSet};

use warpwright_sim::{Call, MemoryKind, Region};

use super::backlog::Work;
use super::{Device, Served};
use crate::protocol::{Code, Handle, PoolAttribute, Storage, StreamHandle};

struct Pool {
    ordinal: usize,
    storage: Storage,
    is_destroyed: bool,
    /// The other cards that may reach its memory.
    guests: HashSet<usize>,
    /// The attributes that only tune it, where the program has set them.
    settings: [Option<u64>; 4],
    used: u64,
    most_used: u64,
}

impl Pool {
    fn on(ordinal: usize) -> Self {
        Pool {
            ordinal,
            storage: Storage::Device,
            is_destroyed: false,
            guests: HashSet::new(),
            settings: [None; 4],
            used: 0,
            most_used: 0,
        }
    }
}

/// A pool's handle is its index plus 1. The first are the cards' default pools.
pub struct Pools {
    pools: Vec<Pool>,
    /// The index of each card's present pool.
    current: Vec<usize>,
    /// The pool of each live buffer that was allocated in a stream's order, and the bytes that count against it.
    buffers: HashMap<u64, (usize, u64)>,
    /// The card of each buffer that a graph allocates whenever it is launched.
    reserved: HashMap<u64, usize>,
}

impl Pools {
    pub fn new(cards: usize) -> Self {
        Pools {
            pools: (0..cards).map(Pool::on).collect(),
            current: (0..cards).collect(),
            buffers: HashMap::new(),
            reserved: HashMap::new(),
        }
    }

    pub fn create(&mut self, ordinal: usize, storage: Storage) -> Handle {
        self.pools.push(Pool { storage, ..Pool::on(ordinal) });
        self.pools.len() as Handle
    }

    /// Its buffers live on.
    pub fn destroy(&mut self, handle: Handle) -> Served {
        let index = self.index(handle)?;
        if index < self.current.len() {
            return Err(Code::INVALID_VALUE.because("a device's default pool cannot be destroyed").into());
        }
        let pool = &mut self.pools[index];
        pool.is_destroyed = true;
        if self.current[pool.ordinal] == index {
            self.current[pool.ordinal] = pool.ordinal;
        }
        Ok(())
    }

    pub fn of_card(&self, ordinal: usize, is_default: bool) -> Handle {
        (if is_default { ordinal } else { self.current[ordinal] }) as Handle + 1
    }

    pub fn choose(&mut self, ordinal: usize, handle: Handle) -> Served {
        let index = self.index(handle)?;
        if self.pools[index].ordinal != ordinal {
            return Err(Code::INVALID_VALUE.because("the pool is on another device").into());
        }
        self.current[ordinal] = index;
        Ok(())
    }

    pub fn attribute(&self, handle: Handle, attribute: PoolAttribute) -> Served<u64> {
        use PoolAttribute::*;
        let pool = &self.pools[self.index(handle)?];
        Ok(match attribute {
            FollowsEvents | IsOpportunistic | AddsDependencies => {
                pool.settings[attribute as usize].unwrap_or(1)
            }
            ReleaseThreshold => pool.settings[attribute as usize].unwrap_or(0),
            Reserved | Used => pool.used,
            MostReserved | MostUsed => pool.most_used,
        })
    }

    pub fn set_attribute(&mut self, handle: Handle, attribute: PoolAttribute, value: u64) -> Served {
        let index = self.index(handle)?;
        let pool = &mut self.pools[index];
        match (pool.settings.get_mut(attribute as usize), attribute, value) {
            (Some(setting), ..) => *setting = Some(value),
            (_, PoolAttribute::MostReserved | PoolAttribute::MostUsed, 0) => pool.most_used = pool.used,
            _ => {
                let reason = "a count of memory cannot be set, but for a high mark to 0";
                return Err(Code::INVALID_VALUE.because(reason).into());
            }
        }
        Ok(())
    }

    pub fn is_open(&self, handle: Handle, ordinal: usize) -> Served<bool> {
        let pool = &self.pools[self.index(handle)?];
        Ok(pool.ordinal == ordinal || pool.guests.contains(&ordinal))
    }

    pub fn set_open(&mut self, handle: Handle, ordinal: usize, is_open: bool) -> Served {
        let index = self.index(handle)?;
        let guests = &mut self.pools[index].guests;
        let _ = if is_open { guests.insert(ordinal) } else { guests.remove(&ordinal) };
        Ok(())
    }

    pub(super) fn holds(&self, buffer: u64) -> bool {
        self.buffers.contains_key(&buffer)
    }

    pub(super) fn is_of_graph(&self, buffer: u64) -> bool {
        self.reserved.contains_key(&buffer)
    }

    /// Whether another card may reach a buffer, if that is up to a pool.
    pub(super) fn admits(&self, buffer: u64, ordinal: usize) -> Option<bool> {
        self.buffers.get(&buffer).map(|&(index, _)| self.pools[index].guests.contains(&ordinal))
    }

    pub(super) fn take_back(&mut self, buffer: u64) {
        if let Some((index, bytes)) = self.buffers.remove(&buffer) {
            self.pools[index].used -= bytes;
        }
    }

    fn hand_out(&mut self, index: usize, buffer: u64, bytes: u64) {
        let pool = &mut self.pools[index];
        pool.used += bytes;
        pool.most_used = pool.most_used.max(pool.used);
        self.buffers.insert(buffer, (index, bytes));
    }

    fn index(&self, handle: Handle) -> Served<usize> {
        let index = handle.wrapping_sub(1) as usize;
        match self.pools.get(index) {
            Some(pool) if !pool.is_destroyed => Ok(index),
            _ => Err(Code::INVALID_VALUE.because("the pool was never created, or has been destroyed").into()),
        }
    }
}

impl Device<'_> {
    /// A null `pool` is the present one of the stream's card.
    pub fn allocate_on_stream(&mut self, size: u64, stream: StreamHandle, pool: Handle) -> Served<u64> {
        let lane = self.lane(stream)?;
        let index = if pool == 0 { self.pools.current[lane.ordinal] } else { self.pools.index(pool)? };
        let (ordinal, is_recorded) = (self.pools.pools[index].ordinal, self.is_recording(lane));
        if !is_recorded {
            self.forbid_in_capture()?;
        }
        let storage = self.pools.pools[index].storage;
        if is_recorded && storage != Storage::Device {
            return Err(self.unsupported("a graph that allocates host or managed memory"));
        }
        let region = Region::linear(self.allocate_on(ordinal, storage, size)?, size);
        if size > 0 && is_recorded {
            // A graph's buffer keeps its address, and is live from each launch until it is freed.
            self.release_as(region.address, 0)?;
            self.pools.reserved.insert(region.address, ordinal);
            self.submit(lane, Work::AllocateAgain(region))?;
        } else if size > 0 {
            self.pools.hand_out(index, region.address, size);
            self.submit(lane, Work::Claim(region))?;
        }
        Ok(region.address)
    }

    pub fn free_on_stream(&mut self, address: u64, stream: StreamHandle) -> Served {
        let lane = self.lane(stream)?;
        if address == 0 {
            return Ok(());
        }
        let region = if self.is_recording(lane) {
            let buffer = self.gpu.buffer_near(address).filter(|_| self.pools.is_of_graph(address));
            let refusal = Code::INVALID_VALUE.because("a graph can free only what a graph allocates");
            Region::linear(address, buffer.ok_or(refusal.help("free it after the graph's launch"))?.bytes)
        } else {
            self.forbid_in_capture()?;
            let pooled = self.live_buffer_at(address).filter(|_| self.pools.holds(address));
            self.buffer_to_free(address, pooled.map_or(MemoryKind::Device, |buffer| buffer.kind))?
        };
        self.submit(lane, Work::Free(region))
    }

    /// For a graph's node. The launch has made sure that the graph may free what its last launch left.
    pub(super) fn allocate_again(&mut self, call: Call, region: Region) -> Served {
        let Region { address, width: bytes, .. } = region;
        if self.pools.holds(address) {
            self.claim(call, region);
            self.release(address)?;
        }
        self.gpu.allocate_again(address, bytes, call.tag).map_err(|error| self.allocation_failure(error))?;
        let ordinal = self.pools.reserved[&address];
        self.cards.adopt(ordinal, address, bytes);
        self.pools.hand_out(ordinal, address, 0);
        self.claim(call, region);
        Ok(())
    }

    /// Allocating or freeing in a stream's order races with any use that is not ordered with it, as a write would.
    pub(super) fn claim(&mut self, call: Call, region: Region) {
        // It fails only if the buffer has been freed, which `release` reports.
        let _ = self.gpu.touch(call, region, true);
    }
}
