//! Copies and fills, and how far each makes the host wait: CUDA's "API synchronization behavior".

mod checks;
mod operands;
mod side;

use warpwright_sim::{Call, MemoryKind, Region};

use super::backlog::Work;
use super::host_memory::is_simulated;
use super::{Device, Served};
use crate::protocol::{CopyMemory, Direction, Extent, FillMemory, TransferFacts};
use side::Side;
pub use side::span_of;

/// The rates by which events time a copy.
const DEVICE_BYTES_PER_SECOND: f64 = 1e11;
const BUS_BYTES_PER_SECOND: f64 = 1e10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Device,
    Managed,
    /// Registered memory too.
    Pinned,
    Pageable,
}

/// What a call waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Nothing,
    /// The stream's earlier work, but not its own.
    Earlier,
    /// Its own work too.
    Everything,
    /// A card holds the host until its own work has ended, but CUDA does not promise it. So it orders nothing.
    Unpromised,
}

fn wait_of_copy(to: Place, from: Place, is_async: bool) -> Wait {
    use Place::*;
    match (to, from) {
        (Pinned | Pageable, Pinned | Pageable) => Wait::Everything,
        (Pageable, _) if is_async => Wait::Unpromised,
        _ if is_async => Wait::Nothing,
        (Device, Device) => Wait::Nothing,
        (Device, Pageable) => Wait::Earlier,
        _ => Wait::Everything,
    }
}

/// A copy or a fill on a stream.
#[derive(Clone)]
pub struct Transfer {
    to: Side,
    source: Source,
}

#[derive(Clone)]
enum Source {
    /// One element of a fill.
    Value(Vec<u8>),
    /// Memory that the simulator has, or in a graph any.
    Buffer(Side),
    /// Pageable memory, which is read when the call is made.
    Staged(Side, Vec<u8>),
}

impl Transfer {
    pub fn is_fill(&self) -> bool {
        matches!(self.source, Source::Value(_))
    }

    pub fn facts(&self) -> TransferFacts {
        let Transfer { to, source } = self;
        let (from, element) = match source {
            Source::Value(element) => (to, &element[..]),
            Source::Buffer(from) | Source::Staged(from, _) => (from, &[][..]),
        };
        TransferFacts {
            to: to.as_asked(),
            from: from.as_asked(),
            size: Extent { width: to.region.width, rows: to.region.rows, slices: to.slices },
            direction: match (from.is_device(), to.is_device()) {
                (false, true) => Direction::HostToDevice,
                (true, false) => Direction::DeviceToHost,
                (true, true) => Direction::DeviceToDevice,
                (false, false) => Direction::Default,
            },
            value: element.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)),
            value_bytes: element.len() as u32,
        }
    }
}

fn is_empty(size: Extent) -> bool {
    [size.width, size.rows, size.slices].contains(&0)
}

impl Device<'_> {
    pub fn copy(&mut self, copy: CopyMemory) -> Served {
        let lane = self.lane(copy.queue.stream)?;
        if is_empty(copy.size) {
            return Ok(());
        }
        let to = Side::new("destination", copy.to, copy.size)?;
        let from = Side::new("source", copy.from, copy.size)?;
        self.check_direction(copy.direction, &to, &from)?;
        // The device's side first: if CUDA refuses the copy, the host's buffer comes to no harm.
        for side in if to.is_device() { [&to, &from] } else { [&from, &to] } {
            self.check_bounds(side, self.is_recording(lane))?;
        }
        if self.is_recording(lane) {
            self.report_overlap(&to, &from);
            return self
                .submit(lane, Work::Transfer(Box::new(Transfer { to, source: Source::Buffer(from) })));
        }
        self.keep_off_captures(lane)?;

        let wait = wait_of_copy(self.place_of(&to), self.place_of(&from), copy.queue.is_async);
        self.await_backlog(wait != Wait::Nothing && self.backlog.delays(lane))?;
        self.report_overlap(&to, &from);
        match wait {
            Wait::Earlier => self.synchronize_stream(lane)?,
            Wait::Unpromised => self.health.reveal()?,
            Wait::Nothing | Wait::Everything => {}
        }
        let work = Work::Transfer(Box::new(Transfer { to, source: self.source_of(from)? }));
        match self.cards_of(&to, &from).filter(|_| lane.is_legacy || !copy.queue.is_async) {
            Some(ordinals) => self.submit_between_cards(lane, ordinals, work)?,
            None => self.submit(lane, work)?,
        }
        if wait == Wait::Everything { self.synchronize_stream(lane) } else { Ok(()) }
    }

    fn source_of(&mut self, from: Side) -> Served<Source> {
        if self.place_of(&from) != Place::Pageable {
            return Ok(Source::Buffer(from));
        }
        self.need_memory(from.span())?;
        Ok(Source::Staged(from, self.process.read_vec(from.address(), from.span())?))
    }

    /// The two cards of a copy from one to another.
    fn cards_of(&self, to: &Side, from: &Side) -> Option<[usize; 2]> {
        let [to, from] =
            [to, from].map(|side| self.cards.owner(self.live_buffer_at(side.address())?.address));
        Some([to?, from?]).filter(|[to, from]| to != from)
    }

    pub fn fill(&mut self, fill: FillMemory) -> Served {
        let lane = self.lane(fill.queue.stream)?;
        if is_empty(fill.size) {
            return Ok(());
        }
        let to = Side::new("destination", fill.to, fill.size)?;
        let place = self.place_of(&to);
        if place == Place::Pageable {
            return Err(self.not_on_device(&to).help("use memset for host memory").into());
        }
        self.check_bounds(&to, self.is_recording(lane))?;
        let waits = !fill.queue.is_async && place != Place::Device && !self.is_recording(lane);
        self.await_backlog(waits && self.backlog.delays(lane))?;
        let element = fill.value.to_le_bytes()[..fill.value_bytes.clamp(1, 4) as usize].to_vec();
        self.submit(lane, Work::Transfer(Box::new(Transfer { to, source: Source::Value(element) })))?;
        if waits { self.synchronize_stream(lane) } else { Ok(()) }
    }

    fn place_of(&self, side: &Side) -> Place {
        match self.live_buffer_at(side.address()).map(|buffer| buffer.kind) {
            Some(MemoryKind::Managed) => Place::Managed,
            Some(MemoryKind::Pinned) => Place::Pinned,
            _ if is_simulated(side.address()) => Place::Device,
            _ => Place::Pageable,
        }
    }

    pub(super) fn run_transfer(&mut self, call: Call, Transfer { to, source }: Transfer) -> Served {
        let source = match source {
            Source::Buffer(from) if self.report_if_freed(&from) => return Ok(()),
            _ if self.report_if_freed(&to) => return Ok(()),
            Source::Buffer(from) => self.source_of(from)?,
            other => other,
        };
        let is_to_pageable = self.place_of(&to) == Place::Pageable;
        self.need_memory(to.span())?;
        let mut rate = BUS_BYTES_PER_SECOND;
        match &source {
            Source::Buffer(from) if !to.is_device() => {
                self.stop_before_trusting_results()?;
                self.warn_of_unwritten_results(from);
            }
            Source::Buffer(from) if from.is_device() => rate = DEVICE_BYTES_PER_SECOND,
            Source::Value(_) => rate = DEVICE_BYTES_PER_SECOND,
            _ => {}
        }
        self.events.pass_time(to.span() as f64 / rate);
        self.launches.budget.charge_copy(to.span());

        if let Source::Buffer(from) = &source {
            self.pull(from.addresses())?;
        }
        let pulled = if is_to_pageable { Vec::new() } else { self.pull(to.addresses())? };
        for index in 0..to.slices {
            let slice = to.slice(index);
            match &source {
                Source::Value(element) if element.len() == 1 => self.gpu.fill(call, slice, element[0]),
                Source::Value(element) => {
                    self.gpu.write(call, slice, &element.repeat(slice.width as usize / element.len()), 0)
                }
                Source::Buffer(from) if is_to_pageable => {
                    let mut rows = vec![0; (slice.width * slice.rows) as usize];
                    let read = self.gpu.read(call, from.slice(index), &mut rows, slice.width as usize);
                    self.write_pageable(slice, &rows, slice.width)?;
                    read
                }
                Source::Buffer(from) => self.gpu.copy(call, slice, from.slice(index)),
                Source::Staged(from, bytes) => {
                    let rows = &bytes[(from.slice(index).address - from.address()) as usize..];
                    match is_to_pageable {
                        true => Ok(self.write_pageable(slice, rows, from.region.pitch)?),
                        false => self.gpu.write(call, slice, rows, from.region.pitch as usize),
                    }
                }
            }
            .map_err(|error| self.failure_from(error))?;
        }
        self.push(pulled)
    }

    /// Writes rows that are `pitch` apart in `rows`, and leaves what lies between the destination's alone.
    fn write_pageable(&mut self, to: Region, rows: &[u8], pitch: u64) -> Served {
        if to.rows == 1 || (to.pitch == to.width && pitch == to.width) {
            return Ok(self.process.write(to.address, &rows[..span_of(to) as usize])?);
        }
        for row in 0..to.rows {
            self.process
                .write(to.address + row * to.pitch, &rows[(row * pitch) as usize..][..to.width as usize])?;
        }
        Ok(())
    }
}
