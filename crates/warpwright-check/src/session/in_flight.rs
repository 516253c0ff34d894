//! Catches the host touching managed or pinned memory while the device may still be at work on it.
//!
//! The pages stay protected until the host has waited for the work, so a touch arrives as a fault.

use std::ops::Range;

use warpwright_sim::{Buffer, Event, MemoryKind, Stream};

use super::memory::SHARED_ADDRESSES;
use super::{Served, Session};
use crate::host::{PAGE, Protection};
use crate::report::Finding;

/// A kernel's stores are found by comparison, so one that changed nothing may lie this far beyond the others.
const UNSEEN_STORE_BYTES: u64 = 16;
/// Bounds the cost of a program that queues much and never waits.
const MAX_IN_FLIGHT: usize = 256;

pub struct InFlight {
    bytes: Range<u64>,
    /// What the host may do with them meanwhile.
    allowed: Protection,
    done: Event,
    tag: u64,
    kernel: Option<String>,
}

impl InFlight {
    fn pages(&self) -> Range<u64> {
        self.bytes.start / PAGE * PAGE..self.bytes.end.next_multiple_of(PAGE)
    }
}

/// A buffer that the host can reach, as it was before a launch.
pub struct Snapshot {
    buffer: Buffer,
    bytes: Vec<u8>,
}

impl Session<'_> {
    /// Notes the state of the host's buffers among `pointers`, and brings registered memory up to date.
    pub(super) fn before_kernel(&mut self, pointers: impl Iterator<Item = u64>) -> Served<Vec<Snapshot>> {
        let registered =
            self.memory.mappings.keys().copied().filter(|address| !SHARED_ADDRESSES.contains(address));
        let pointers = pointers.filter(|address| SHARED_ADDRESSES.contains(address)).chain(registered);
        let mut buffers: Vec<_> = pointers.filter_map(|pointer| self.live_buffer_at(pointer)).collect();
        buffers.sort_by_key(|buffer| buffer.address);
        buffers.dedup();
        let mut snapshots = Vec::new();
        for buffer in buffers {
            let Some(mapping) = self.memory.mappings.get_mut(&buffer.address) else { continue };
            // The host's stores are not seen one by one, but a buffer that it has never touched holds nothing.
            if buffer.kind == MemoryKind::Managed
                && self.memory.file.is_untouched(mapping)
                && buffer.name.is_none()
            {
                let _ = self.gpu.set_initialized(buffer.address, false);
            }
            if !SHARED_ADDRESSES.contains(&buffer.address) {
                mapping.overwrite(&self.process.read_vec(buffer.address, buffer.bytes)?);
            }
            snapshots.push(Snapshot { bytes: mapping.snapshot(), buffer });
        }
        Ok(snapshots)
    }

    /// Guards what the kernel changed, or hands it back if it is registered memory.
    pub(super) fn after_kernel(
        &mut self,
        snapshots: Vec<Snapshot>,
        stream: Stream,
        kernel: &str,
    ) -> Served<()> {
        for Snapshot { buffer, bytes: before } in snapshots {
            let _ = self.gpu.set_initialized(buffer.address, true);
            let after = self.memory.mappings[&buffer.address].snapshot();
            let Some(changed) = changed_range(&before, &after) else { continue };
            let (start, end) = (changed.start as u64, changed.end as u64);
            if SHARED_ADDRESSES.contains(&buffer.address) {
                let start = if start <= UNSEEN_STORE_BYTES { 0 } else { start };
                self.guard(
                    buffer.address + start..buffer.address + end,
                    Protection::None,
                    stream,
                    Some(kernel),
                )?;
            } else {
                self.process.write(buffer.address + start, &after[changed])?;
            }
        }
        Ok(())
    }

    /// Restricts the host's use of some bytes until it has waited for the present end of a stream.
    pub(super) fn guard(
        &mut self,
        bytes: Range<u64>,
        allowed: Protection,
        stream: Stream,
        kernel: Option<&str>,
    ) -> Served<()> {
        if !SHARED_ADDRESSES.contains(&bytes.start) || self.in_flight.len() >= MAX_IN_FLIGHT {
            return Ok(());
        }
        let done = self.gpu.create_event();
        self.gpu.record_event(done, stream);
        let work = InFlight { bytes, allowed, done, tag: self.tag, kernel: kernel.map(str::to_owned) };
        let pages = work.pages();
        self.in_flight.push(work);
        Ok(self.process.protect(pages.start, pages.end - pages.start, allowed)?)
    }

    pub(super) fn lift_finished_guards(&mut self) -> Served<()> {
        let finished = self.in_flight.extract_if(.., |work| self.gpu.is_event_synchronized(work.done));
        let lifted: Vec<_> = finished.map(|work| work.pages()).collect();
        for pages in &lifted {
            self.process.protect(pages.start, pages.end - pages.start, Protection::ReadWrite)?;
        }
        for work in &self.in_flight {
            let pages = work.pages();
            if lifted.iter().any(|other| other.start < pages.end && pages.start < other.end) {
                self.process.protect(pages.start, pages.end - pages.start, work.allowed)?;
            }
        }
        Ok(())
    }

    /// Reports a fault in a guarded page and lets the host go on. Returns whether it was such a fault.
    pub(super) fn on_guarded_access(&mut self, address: u64, is_write: bool) -> Served<bool> {
        if !self.in_flight.iter().any(|work| work.pages().contains(&address)) {
            return Ok(false);
        }
        let mut pages = address / PAGE * PAGE..address / PAGE * PAGE + PAGE;
        let conflicts = |work: &&InFlight| {
            work.bytes.contains(&address) && (is_write || work.allowed == Protection::None)
        };
        if let Some(work) = self.in_flight.iter().rfind(conflicts) {
            pages = work.pages();
            self.report.add(self.race_with_host(work, address, is_write));
        }
        self.process.protect(pages.start, pages.end - pages.start, Protection::ReadWrite)?;
        Ok(true)
    }

    fn race_with_host(&self, work: &InFlight, address: u64, is_write: bool) -> Finding {
        let buffer = self.gpu.buffer_near(address);
        let name = buffer.as_ref().map_or("memory".into(), |buffer| self.buffer_name(buffer));
        let verb = if is_write { "writes" } else { "reads" };
        let other = format!("`{}`", work.kernel.as_deref().unwrap_or(self.api(work.tag)));
        let doing = if work.allowed == Protection::Read { "reading" } else { "writing" };
        let finding =
            Finding::error("race", format!("the host {verb} {name} while {other} may still be {doing} it"))
                .at(&self.callers(self.tag), format!("the host {verb} it here"))
                .at(&self.callers(work.tag), "this returns before its work is done")
                .help(
                    "wait first, with cudaDeviceSynchronize, cudaStreamSynchronize or cudaEventSynchronize",
                );
        buffer.iter().fold(finding, |finding, buffer| self.with_history(finding, buffer))
    }
}

/// From the first byte that differs to the last.
fn changed_range(before: &[u8], after: &[u8]) -> Option<Range<usize>> {
    if before == after {
        return None;
    }
    let differs = |(a, b): (&u8, &u8)| a != b;
    Some(before.iter().zip(after).position(differs)?..before.iter().zip(after).rposition(differs)? + 1)
}
