//! Loads and stores.

use super::Exec;
use super::locate::{Addresses, Span, Target};
use crate::Fault;
use crate::alu::row::{Row, first_lane, lanes};
use crate::alu::vectorized;
use crate::check::shadow::Footprint;
use crate::check::taint::Unknown;
use crate::hash::mix;
use crate::ir::{Instruction, Memory, Strength};
use crate::memory::area::{INITIALIZED, every_byte, gather, scatter};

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

const UNDO_PAGE: usize = 1024;

impl Exec<'_, '_> {
    #[inline(always)]
    pub fn load(&mut self, step: &Instruction<u16>, memory: Memory) {
        if let Some(start) = self.local_rows(step.inputs(), memory)
            && self.load_local_rows(step.outputs(), start)
        {
            return;
        }
        let (at, mut data) = (self.addresses(step.inputs(), memory.offset), Data::default());
        self.read_inline(&at, self.file.active, memory.bytes.into(), memory.strength, &mut data);
        self.deliver(step.outputs(), &data);
    }

    /// Does nothing, and returns false, unless every byte is initialised.
    #[inline(always)]
    fn load_local_rows(&mut self, registers: &[u16], start: usize) -> bool {
        for word in 0..registers.len() {
            let states = Row::read(&self.warp.local.states[start + 128 * word..]);
            if Row::lanes_where(|lane| states[lane] != every_byte(INITIALIZED)) & self.file.active != 0 {
                return false;
            }
        }
        for (word, &register) in registers.iter().enumerate() {
            self.put(register, &Row::read(&self.warp.local.bytes()[start + 128 * word..]));
        }
        self.grid.counts.local_accesses += 1;
        true
    }

    /// Writes loaded data to the active lanes of registers.
    #[inline(always)]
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
        self.read_inline(at, all, bytes, strength, data);
    }

    #[inline(always)]
    fn read_inline(&mut self, at: &Addresses, all: u32, bytes: usize, strength: Strength, data: &mut Data) {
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
                let mut row = gather(&area.bytes()[start..], offsets, size, span.footprint.pattern);
                if *lanes != all {
                    row.blend(&data.words[word], &Row::from_mask(!lanes));
                }
                data.words[word] = row;
            }
            if area.uninitialized > 0 {
                self.read_states(at, &span, &mut data.unknown);
            }
        }
        if strength != Strength::Plain {
            self.note_poll(at.low[first_lane(all)]);
        }
    }

    /// The values of registers, for a store.
    #[inline(always)]
    pub fn collect(&self, registers: &[u16]) -> Data {
        let mut data =
            Data { unknown: self.warp.taint.unknown(registers, self.file.active), ..Data::default() };
        for (word, &register) in data.words.iter_mut().zip(registers) {
            *word = *self.file.get(register);
        }
        data
    }

    #[inline(always)]
    pub fn store(&mut self, step: &Instruction<u16>, memory: Memory) {
        let (values, active) = (&step.inputs()[2..], self.file.active);
        match self.local_rows(step.inputs(), memory) {
            Some(start) if !self.warp.taint.touches(values, active) => self.store_local_rows(values, start),
            _ => {
                let (at, mut data) = (self.addresses(step.inputs(), memory.offset), self.collect(values));
                self.write(&at, active, memory.bytes.into(), memory.strength, &mut data);
            }
        }
    }

    #[inline(always)]
    fn store_local_rows(&mut self, registers: &[u16], start: usize) {
        let (file, local) = (&self.file, &mut self.warp.local);
        for (word, &register) in registers.iter().enumerate() {
            file.set_bytes(&mut local.bytes_mut()[start + 128 * word..], file.get(register));
            file.set_bytes(&mut local.states[start + 128 * word..], &Row::splat(every_byte(INITIALIZED)));
        }
        self.grid.counts.local_accesses += 1;
    }

    #[inline(never)]
    pub fn write(&mut self, at: &Addresses, all: u32, bytes: usize, strength: Strength, data: &mut Data) {
        vectorized(
            #[inline(always)]
            || self.write_inline(at, all, bytes, strength, data),
        );
    }

    #[inline(always)]
    fn write_inline(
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
                    span.footprint.pattern,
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
