//! Loads and stores: finding the buffer, checking the address, and moving the bytes and their states.

use super::Exec;
use crate::alu::row::{Row, first_lane, lanes, truth};
use crate::check::shadow::Footprint;
use crate::check::taint::{Mark, Unknown};
use crate::hash::mix;
use crate::ir::{Instruction, Memory, Strength};
use crate::memory::PARAMETER_ADDRESS;
use crate::memory::area::{Area, COMPUTED, COPIED, INITIALIZED, Pattern, every_byte, gather, scatter};
use crate::memory::layout::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::{Cause, Fault, MemoryKind};

/// A generic address for each lane.
#[derive(Clone)]
pub struct Addresses {
    pub low: Row,
    pub high: Row,
    pub offset: i64,
}

impl Addresses {
    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        (u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])).wrapping_add_signed(self.offset)
    }

    pub fn from_fn(address: impl Fn(usize) -> u64) -> Addresses {
        let (low, high) =
            (Row::from_fn(|lane| address(lane) as u32), Row::from_fn(|lane| (address(lane) >> 32) as u32));
        Addresses { low, high, offset: 0 }
    }
}

/// Up to four words for each lane. A value narrower than a word is zero-extended.
pub struct Data {
    pub words: [Row; 4],
    pub unknown: Option<Box<Unknown>>,
}

impl Default for Data {
    fn default() -> Self {
        Data { words: [Row::ZERO; 4], unknown: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// An index into the allocations.
    Global(usize),
    /// Constant memory or parameters.
    ReadOnly(usize),
    Shared(usize),
    Local(usize),
}

/// Lanes whose accesses are valid and in one buffer.
pub struct Span {
    pub target: Target,
    pub footprint: Footprint,
    pub pattern: Pattern,
    /// The bytes from one word of a lane's access to the next.
    stride: usize,
}

impl Span {
    /// Where each word of the access starts, and its size.
    #[inline]
    fn words(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let Footprint { base, bytes, .. } = self.footprint;
        (0..bytes.div_ceil(4)).map(move |word| (word, base + word * self.stride, bytes.min(4)))
    }
}

const UNDO_PAGE: usize = 1024;

impl Exec<'_, '_> {
    #[inline]
    pub fn addresses(&mut self, registers: &[u16], offset: i32) -> Addresses {
        self.require_initialized(&registers[..2], Cause::UninitializedAddress);
        Addresses {
            low: *self.file.get(registers[0]),
            high: *self.file.get(registers[1]),
            offset: offset.into(),
        }
    }

    #[inline]
    pub fn area(&mut self, target: Target) -> &mut Area {
        match target {
            Target::Global(index) | Target::ReadOnly(index) => {
                &mut self.grid.device.memory.allocations[index].area
            }
            Target::Shared(slot) => &mut self.block.shared[slot],
            Target::Local(_) => &mut self.warp.local,
        }
    }

    /// The buffer at or near an address, with its start and size.
    #[inline]
    fn buffer(&self, address: u64, writing: bool) -> Result<(Target, u64, u64), Cause> {
        let (program, window) = (self.grid.program, address & !0xffff_ffff);
        match (address >> 32) as u32 {
            SHARED_WINDOW => {
                let slot = program.shared.near(address as u32).ok_or(Cause::OutOfBounds)?;
                let bytes = self.block.shared[slot].bytes().len() as u64;
                Ok((Target::Shared(slot), window | u64::from(program.shared.slots[slot].address), bytes))
            }
            LOCAL_WINDOW => {
                let index = program.local.near(address as u32).ok_or(Cause::OutOfBounds)?;
                let slot = &program.local.slots[index];
                Ok((Target::Local(index), window | u64::from(slot.address), slot.bytes.into()))
            }
            high if high.abs_diff(SHARED_WINDOW) <= 1 => Err(Cause::OutOfBounds),
            _ => {
                let index = self.grid.device.memory.near(address).ok_or(Cause::WildPointer)?;
                let info = &self.grid.device.memory.allocations[index].info;
                match info.kind == MemoryKind::Constant || info.address == PARAMETER_ADDRESS {
                    _ if info.freed.is_some() => Err(Cause::UseAfterFree),
                    true if writing => Err(Cause::WrongSpace),
                    true => Ok((Target::ReadOnly(index), info.address, info.bytes)),
                    false => Ok((Target::Global(index), info.address, info.bytes)),
                }
            }
        }
    }

    /// Takes from `pending` the first lane and all that use the same buffer. A lane with a bad address is
    /// reported and left out.
    #[inline(always)]
    pub fn locate(&mut self, at: &Addresses, pending: &mut u32, bytes: usize, writing: bool) -> Option<Span> {
        let lead = first_lane(*pending);
        let (address, size) = (at.get(lead), bytes as u64);
        let found = self.buffer(address, writing).and_then(|(target, start, length)| {
            match address.wrapping_sub(start) {
                offset if offset >= length || length - offset < size => Err(Cause::OutOfBounds),
                _ if address & (size - 1) != 0 => Err(Cause::Misaligned),
                offset => Ok((target, offset, length - size - offset)),
            }
        });
        let (target, before, after) = match found {
            Ok(found) => found,
            Err(cause) => {
                *pending &= *pending - 1;
                self.report(cause, 1 << lead, Some(address));
                return None;
            }
        };
        // The low words that stay inside the buffer, given the lead's high word.
        let (low, high) = (at.low[lead], at.high[lead]);
        let (below, above) = (before.min(low.into()) as u32, after.min((!low).into()) as u32);
        let (first, misaligned) = (low - below, bytes as u32 - 1);
        let good = Row::from_fn(|lane| {
            let stray = (at.low[lane] ^ low) & misaligned | at.high[lane] ^ high;
            truth((stray == 0) & (at.low[lane].wrapping_sub(first) <= below + above))
        });
        let mut offsets = Row::from_fn(|lane| at.low[lane].wrapping_sub(first));
        let lanes = good.mask() & *pending;
        if lanes != u32::MAX {
            offsets.blend(&Row::splat(below), &Row::from_mask(!lanes));
        }
        *pending &= !lanes;
        let pattern = match offsets[1].wrapping_sub(offsets[0]) {
            0 if offsets.all(|_| below) => Pattern::Same,
            4 if bytes == 4 && offsets.all(|lane| offsets[0].wrapping_add(4 * lane as u32)) => Pattern::Words,
            _ => Pattern::Scattered,
        };
        let footprint = Footprint { offsets, base: (before - u64::from(below)) as usize, lanes, bytes };
        let mut span = Span { target, footprint, pattern, stride: 4 };
        self.place_and_count(&mut span);
        Some(span)
    }

    #[inline(always)]
    fn place_and_count(&mut self, span: &mut Span) {
        let (counts, Footprint { offsets, base, lanes, bytes }) =
            (&mut self.grid.counts, &mut span.footprint);
        match span.target {
            Target::Global(_) => {
                let moves_on =
                    Row::lanes_where(|lane| offsets[lane] >> 5 != offsets[lane.saturating_sub(1)] >> 5);
                counts.global_accesses += 1;
                counts.global_sectors += u64::from((moves_on & *lanes & (*lanes - 1)).count_ones() + 1);
            }
            Target::ReadOnly(_) => {}
            Target::Shared(_) => counts.shared_accesses += 1,
            Target::Local(slot) => {
                counts.local_accesses += 1;
                let start = self.grid.program.local.slots[slot].storage + std::mem::take(base) as u32;
                *offsets = Row::from_fn(|lane| {
                    (start + offsets[lane] & !3) * 32 + 4 * lane as u32 + (start + offsets[lane] & 3)
                });
                span.pattern = if span.pattern == Pattern::Same && *bytes >= 4 {
                    Pattern::Words
                } else {
                    Pattern::Scattered
                };
                span.stride = 128;
            }
        }
    }

    pub fn load(&mut self, step: &Instruction<u16>, memory: Memory) {
        let (at, mut data) = (self.addresses(step.inputs(), memory.offset), Data::default());
        self.read(&at, self.file.active, memory.bytes.into(), memory.strength, &mut data);
        self.deliver(step.outputs(), &data);
    }

    /// Writes loaded data to the active lanes of registers.
    #[inline]
    pub fn deliver(&mut self, registers: &[u16], data: &Data) {
        for (word, &register) in registers.iter().enumerate() {
            self.put(register, &data.words[word]);
            if let Some(unknown) = &data.unknown {
                self.warp.taint.set(register, self.file.active, &unknown.bits[word], unknown.mark);
            }
        }
    }

    /// Reads for some lanes into `data`, which starts as zero. Other lanes of it are left with any value.
    pub fn read(&mut self, at: &Addresses, all: u32, bytes: usize, strength: Strength, data: &mut Data) {
        let mut pending = all;
        while pending != 0 {
            let Some(span) = self.locate(at, &mut pending, bytes, false) else { continue };
            self.check_read(at, &span, strength);
            if strength != Strength::Plain {
                self.acquire(at, &span);
            }
            let Footprint { offsets, lanes, .. } = &span.footprint;
            let area = self.area(span.target);
            for (word, start, size) in span.words() {
                let before = (*lanes != all).then(|| data.words[word]);
                gather(&area.bytes()[start..], offsets, size, span.pattern, &mut data.words[word]);
                if let Some(before) = before {
                    data.words[word].blend(&before, &Row::from_mask(!lanes));
                }
            }
            if area.uninitialized > 0 {
                self.read_states(at, &span, &mut data.unknown);
            }
        }
        if strength != Strength::Plain {
            self.note_poll(at.low[first_lane(all)]);
        }
    }

    #[inline]
    pub fn read_states(&mut self, at: &Addresses, span: &Span, unknown: &mut Option<Box<Unknown>>) {
        let mut states = Row::ZERO;
        for (word, start, size) in span.words() {
            gather(
                &self.area(span.target).states[start..],
                &span.footprint.offsets,
                size,
                span.pattern,
                &mut states,
            );
            let expected = every_byte(INITIALIZED) >> (32 - 8 * size);
            if !states.all(|_| expected) && self.grid.undo.is_none() {
                self.fetch_unknown(at, span, word, &states, expected, unknown);
            }
        }
    }

    fn fetch_unknown(
        &mut self,
        at: &Addresses,
        span: &Span,
        word: usize,
        states: &Row,
        expected: u32,
        into: &mut Option<Box<Unknown>>,
    ) {
        let bits = Row::from_fn(|lane| (!states[lane] & expected) * 0xff);
        let lanes = bits.mask() & span.footprint.lanes;
        if lanes == 0 {
            return;
        }
        let computed = Row::lanes_where(|lane| states[lane] & every_byte(COMPUTED) != 0) & lanes;
        let lead = first_lane(if computed != 0 { computed } else { lanes });
        let stored = match span.target {
            _ if states[lead] & every_byte(COPIED | COMPUTED) == 0 => None,
            Target::Local(slot) => self.warp.local_origins.get(&slot).copied(),
            target => self.area(target).origin,
        };
        let address = at.get(lead) + 4 * word as u64 + u64::from(bits[lead].trailing_zeros() / 8);
        let unknown = into.get_or_insert_default();
        unknown.bits[word].blend(&bits, &Row::from_mask(lanes));
        unknown.mark.merge(Mark { lanes, computed, origin: stored.unwrap_or(self.origin(lead, address)) });
    }

    /// The values of registers, for a store.
    #[inline]
    pub fn collect(&self, registers: &[u16]) -> Data {
        let mut data =
            Data { unknown: self.warp.taint.unknown(registers, self.file.active), ..Data::default() };
        data.words.iter_mut().zip(registers).for_each(|(word, &register)| *word = *self.file.get(register));
        data
    }

    pub fn store(&mut self, step: &Instruction<u16>, memory: Memory) {
        let (at, mut data) =
            (self.addresses(step.inputs(), memory.offset), self.collect(&step.inputs()[2..]));
        self.write(&at, self.file.active, memory.bytes.into(), memory.strength, &mut data);
    }

    pub fn write(
        &mut self,
        at: &Addresses,
        mut pending: u32,
        bytes: usize,
        strength: Strength,
        data: &mut Data,
    ) {
        while pending != 0 {
            let Some(span) = self.locate(at, &mut pending, bytes, true) else { continue };
            if !matches!(span.target, Target::Local(_)) {
                self.prepare_write(at, &span, strength, Some(data));
                let silent = strength != Strength::Plain
                    && lanes(span.footprint.lanes).all(|lane| self.holds(&span, lane, data));
                self.grid.changes += u64::from(!silent);
                if strength != Strength::Plain && !self.grid.causality.is_empty() {
                    lanes(span.footprint.lanes).for_each(|lane| self.publish(at.get(lane), lane, false));
                }
            }
            if let (Target::Global(_), Some(fault)) = (span.target, self.grid.device.fault) {
                self.corrupt(fault, &span, data);
            }
            let (Footprint { offsets, lanes, .. }, area) = (&span.footprint, self.area(span.target));
            for (word, start, size) in span.words() {
                scatter(
                    &mut area.bytes_mut()[start..],
                    offsets,
                    *lanes,
                    size,
                    span.pattern,
                    &data.words[word],
                );
            }
            self.write_states(&span, data.unknown.as_deref());
        }
    }

    /// What comes before any change to shared or global memory.
    pub fn prepare_write(&mut self, at: &Addresses, span: &Span, strength: Strength, data: Option<&Data>) {
        self.check_write(at, span, strength, data);
        self.warp.last_store = (self.pc, span.footprint.lanes);
        if let (Target::Global(index), Some(undo)) = (span.target, &mut self.grid.undo) {
            let allocation = &self.grid.device.memory.allocations[index];
            for start in
                lanes(span.footprint.lanes).map(|lane| span.footprint.offset(lane) / UNDO_PAGE * UNDO_PAGE)
            {
                let rest = &allocation.area.bytes()[start..];
                undo.entry(allocation.info.address + start as u64)
                    .or_insert_with(|| rest[..rest.len().min(UNDO_PAGE)].to_vec());
            }
        }
    }

    /// Whether memory already has the value that a lane stores.
    pub fn holds(&mut self, span: &Span, lane: usize, data: &Data) -> bool {
        let (bytes, offset) = (self.area(span.target).bytes(), span.footprint.offsets[lane] as usize);
        span.words().all(|(word, start, size)| {
            bytes[start + offset..][..size] == data.words[word][lane].to_le_bytes()[..size]
        })
    }

    #[inline]
    pub fn write_states(&mut self, span: &Span, unknown: Option<&Unknown>) {
        let Footprint { offsets, lanes, .. } = &span.footprint;
        if self.grid.undo.is_some() {
            return;
        }
        if let Some(unknown) = unknown.filter(|unknown| unknown.mark.lanes & lanes != 0) {
            return self.write_unknown(span, unknown);
        }
        let (area, states) = (self.area(span.target), Row::splat(every_byte(INITIALIZED)));
        for (_, start, size) in span.words() {
            match span.target {
                Target::Local(_) => {
                    scatter(&mut area.states[start..], offsets, *lanes, size, span.pattern, &states)
                }
                _ if area.uninitialized > 0 => area.scatter_states(start, offsets, *lanes, size, &states),
                _ => {}
            }
        }
    }

    /// A copied byte stays uninitialised only if all of it is, so that setting a bit field initialises its byte.
    /// A computed one is a fault if it reaches global memory, and is passed on elsewhere.
    fn write_unknown(&mut self, span: &Span, Unknown { bits, mark }: &Unknown) {
        let Footprint { offsets, lanes, .. } = &span.footprint;
        let global = matches!(span.target, Target::Global(_));
        let mut faulty = 0;
        for (word, start, size) in span.words() {
            let state = |lane: usize, byte: u8| match (mark.computed >> lane & 1 != 0, byte) {
                (true, 1..) if !global => COMPUTED,
                (false, 0xff) => COPIED,
                _ => INITIALIZED,
            };
            let states = Row::from_fn(|lane| {
                u32::from_le_bytes(bits[word][lane].to_le_bytes().map(|byte| state(lane, byte)))
            });
            faulty |=
                Row::lanes_where(|lane| bits[word][lane] << (32 - 8 * size) != 0) & mark.computed & lanes;
            let area = self.area(span.target);
            if !area.is_lent() {
                area.track_states();
                area.scatter_states(start, offsets, *lanes, size, &states);
            }
        }
        match span.target {
            Target::Local(slot) => drop(self.warp.local_origins.insert(slot, mark.origin)),
            Target::Shared(slot) => self.block.shared[slot].origin = Some(mark.origin),
            _ if faulty != 0 => {
                self.report_uninitialized(Cause::UninitializedResult, Mark { lanes: faulty, ..*mark })
            }
            _ => {}
        }
    }

    #[cold]
    fn corrupt(&mut self, fault: Fault, span: &Span, data: &mut Data) {
        for lane in lanes(span.footprint.lanes) {
            self.grid.device.fault_draws += 1;
            let (draw, one_in) = match fault {
                Fault::Repeatable { one_in } => (mix(0, span.footprint.offset(lane) as u64), one_in),
                Fault::Random { one_in, seed } => (mix(mix(0, seed), self.grid.device.fault_draws), one_in),
                Fault::Multiprocessor { index, .. } if index != self.multiprocessor() => continue,
                Fault::Multiprocessor { one_in, .. } => (mix(0, self.grid.device.fault_draws), one_in),
            };
            let draw = mix(draw, 0);
            if (draw as u32).is_multiple_of(one_in) {
                let bit = (draw >> 32) as usize % (8 * span.footprint.bytes);
                data.words[bit / 32][lane] ^= 1 << (bit % 32);
            }
        }
    }
}
