//! Checks the host code's accesses to managed, pinned and registered memory against the work in flight.
//!
//! `cuda/runtime/accesses.cpp` sees each load and store. It asks here which parts of a buffer could race, and
//! sends the accesses to those parts with its next request.

use std::collections::HashMap;
use std::ops::Range;

use warpwright_sim::{Call, Region, Stream};

use super::{Device, SHARED_ADDRESSES};
use crate::protocol::{HostAccess, Watching, Window};

#[derive(Default)]
pub struct HostWatch {
    /// It changes whenever a window may have.
    version: u64,
    /// The tag of each place that the runtime has named.
    tags: HashMap<u64, u64>,
}

impl HostWatch {
    pub fn outdate(&mut self) {
        self.version += 1;
    }
}

impl Device<'_> {
    pub fn watching(&mut self) -> Watching {
        let has_cause = !self.host_memory.is_empty() || !self.callbacks.is_empty();
        Watching {
            is_on: has_cause && !(self.backlog.is_empty() && self.streams.are_idle(&self.gpu)),
            version: self.host_watch.version,
            kernel_waits: self.backlog.polling_kernels > 0,
            shared: SHARED_ADDRESSES.into(),
            registered: self.host_memory.registered_hull().into(),
        }
    }

    pub fn name_site(&mut self, site: u64) {
        self.host_watch.tags.insert(site, self.caller.tag);
    }

    pub fn window_at(&mut self, address: u64) -> Window {
        let (whole, is_buffer) = self.host_memory.stretch_at(address);
        let contested = if is_buffer { self.gpu.contested(whole.start) } else { Vec::new() };
        let written = contested.iter().filter(|part| part.written);
        Window {
            whole: whole.into(),
            is_buffer,
            reads: hull(written.map(|part| part.bytes.clone())).into(),
            writes: hull(contested.iter().map(|part| part.bytes.clone())).into(),
        }
    }

    /// Only the first access of an interleaved run is known to precede the later runs, one of which may be the
    /// poll of a flag that orders the rest. So the rest comes last.
    pub fn check_host_accesses(&mut self, accesses: &[HostAccess]) {
        for access in accesses {
            let first = Region::linear(access.first.start, access.first.end.wrapping_sub(access.first.start));
            self.check_host_access(access, if access.is_interleaved { first } else { region_of(access) });
        }
        for access in accesses.iter().filter(|access| access.is_interleaved) {
            self.check_host_access(access, region_of(access));
        }
    }

    fn check_host_access(&mut self, access: &HostAccess, region: Region) {
        let lane = self.callbacks.lane(access.callback);
        if let Some(lane) = lane {
            self.streams.note_work(lane);
            self.host_watch.outdate();
        }
        if access.is_write {
            self.backlog.stalled_since = None;
        }
        let call = Call {
            stream: lane.map_or(Stream::HOST, |lane| lane.stream),
            tag: self.host_watch.tags.get(&access.site).copied().unwrap_or_default(),
        };
        // It fails only if another thread has freed the buffer, and then the access itself has faulted.
        let _ = match access.is_write || access.is_strong || !self.tells_volatile {
            true => self.gpu.touch(call, region, access.is_write),
            false => self.gpu.read_plainly(call, region),
        };
        if access.is_echo {
            // It serves only to observe a flag: the read may as well have come before that work.
            self.gpu.take_findings();
        }
        self.collect_findings();
    }
}

fn region_of(access: &HostAccess) -> Region {
    Region { address: access.start, width: access.width, rows: access.rows, pitch: access.pitch }
}

/// The least range that covers them all.
fn hull(ranges: impl Iterator<Item = Range<u64>>) -> Range<u64> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}
