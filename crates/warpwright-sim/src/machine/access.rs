//! Loads and stores.

use super::event::{MemoryAccess, Observer};
use super::locate::{Addresses, Span, Target};
use super::shapes::{SHAPES, Shape};
use super::taint::Unknown;
use super::{Company, Exec, Halt};
use crate::Fault;
use crate::alu::row::{Row, first_lane, lanes};
use crate::alu::vectorized;
use crate::hash::mix;
use crate::ir::{Instruction, Memory, Strength};
use crate::memory::area::{Area, INITIALIZED, every_byte, gather, scatter};
use crate::memory::draft::{Draft, Pending};
use crate::memory::spread::Spread;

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

impl<O: Observer> Exec<'_, '_, O> {
    #[inline(always)]
    pub fn load(&mut self, step: &Instruction<u16>, memory: Memory, shapes: &mut [Shape; SHAPES]) {
        if let Some(start) = self.local_rows(step.inputs(), memory)
            && self.load_local_rows(step.outputs(), start)
        {
            return;
        }
        // Most loads find initialised bytes in one buffer.
        if memory.manner.strength == Strength::Plain
            && let Some(span) = self.locate_all(step.inputs(), memory, false, shapes)
            && self.is_plain_to_read(span)
        {
            self.announce_read(span);
            for (&register, (_, start, size)) in step.outputs().iter().zip(span.words()) {
                let Spread { offsets, pattern, .. } = &span.spread;
                let row = gather(&self.area(span.target).bytes()[start..], offsets, size, *pattern);
                self.put(register, &row);
            }
            return;
        }
        self.load_with_care(step, memory);
    }

    #[inline(never)]
    fn load_with_care(&mut self, step: &Instruction<u16>, memory: Memory) {
        let (at, active) = (self.addresses(step.inputs(), memory.offset), self.file.active);
        let (strength, mut data) = (memory.manner.strength, Data::default());
        let may_overhang = memory.used_bytes < memory.bytes && self.grid.job.ignores_unused_loads;
        let rest =
            if may_overhang { active & !self.read_overhanging(&at, memory, &mut data) } else { active };
        vectorized(
            #[inline(always)]
            || self.read(&at, rest, memory.bytes.into(), strength, &mut data),
        );
        if strength != Strength::Plain {
            let is_repeat = self.note_poll(at.low[first_lane(active)]);
            self.grid.run.counts.polls += u64::from(is_repeat);
        }
        self.deliver(step.outputs(), &data);
    }

    /// Whether every byte of a span is initialised, and none may have been stored by this run.
    #[inline(always)]
    fn is_plain_to_read(&self, span: &Span) -> bool {
        self.pending(span).is_none()
            && (!O::WANTS_DEFINEDNESS
                || !self.grid.run.observer.distrusts_memory() && self.is_initialized(span))
    }

    #[inline(always)]
    pub fn pending(&self, span: &Span) -> Option<Pending> {
        if matches!(span.target, Target::Global(_)) { self.grid.run.draft.pending(span.buffer) } else { None }
    }

    /// Does nothing, and returns false, unless every byte is initialised.
    #[inline(always)]
    fn load_local_rows(&mut self, registers: &[u16], start: usize) -> bool {
        for word in 0..if O::WANTS_DEFINEDNESS { registers.len() } else { 0 } {
            let states = Row::read(&self.warp.local.states[start + 128 * word..]);
            if Row::lanes_where(|lane| states[lane] != every_byte(INITIALIZED)) & self.file.active != 0 {
                return false;
            }
        }
        for (word, &register) in registers.iter().enumerate() {
            self.put(register, &Row::read(&self.warp.local.bytes()[start + 128 * word..]));
        }
        self.grid.run.observer.accessed_local_row();
        true
    }

    /// Writes loaded data to the active lanes of registers.
    #[inline(always)]
    pub fn deliver(&mut self, registers: &[u16], data: &Data) {
        for (word, &register) in registers.iter().enumerate() {
            self.put(register, &data.words[word]);
            if let Some(unknown) = data.unknown.as_ref().filter(|_| O::WANTS_DEFINEDNESS) {
                self.warp.taint.set(register, self.file.active, &unknown.bits[word], unknown.mark);
            }
        }
    }

    /// Reads into some lanes of `data`.
    #[inline(always)]
    pub fn read(
        &mut self,
        at: &Addresses,
        mut pending: u32,
        bytes: usize,
        strength: Strength,
        data: &mut Data,
    ) {
        while pending != 0 {
            if let Some(span) = self.locate(at, &mut pending, bytes, false) {
                self.read_span(at, &span, strength, data);
            }
        }
    }

    #[inline(never)]
    pub fn read_span(&mut self, at: &Addresses, span: &Span, strength: Strength, data: &mut Data) {
        vectorized(
            #[inline(always)]
            || {
                self.require_company(span, strength);
                self.announce_read(span);
                let mask = Row::from_mask(span.spread.lanes);
                for (word, start, size) in span.words() {
                    let drafted = self.pending(span).map(|_| &self.grid.run.draft);
                    let [values, states] = contents(self.area(span.target), drafted, span, start, size);
                    data.words[word].blend(&values, &mask);
                    self.note_states(at, span, word, &states, &mut data.unknown);
                }
                if self.grid.run.observer.distrusts_memory() {
                    self.note_distrusted(span, &mut data.unknown);
                }
            },
        );
    }

    /// A run apart cannot take part in a conversation through global memory, or see its own postponed atomics.
    #[inline(always)]
    pub fn require_company(&mut self, span: &Span, strength: Strength) {
        if self.grid.run.company == Company::Apart
            && matches!(span.target, Target::Global(_))
            && (strength != Strength::Plain || self.pending(span) == Some(Pending::Updates))
        {
            self.grid.run.stop(Halt::Entangled);
        }
    }

    /// The first point of the current instruction.
    #[inline(always)]
    pub fn point(&self) -> u32 {
        self.grid.program.first_points[self.pc as usize]
    }

    #[inline(always)]
    pub fn announce_read(&mut self, span: &Span) {
        let access = span.access(self.grid.program, self.point(), &|| 0);
        self.tell(|observer, actor| observer.accessed(actor, &access));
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
    pub fn store(&mut self, step: &Instruction<u16>, memory: Memory, shapes: &mut [Shape; SHAPES]) {
        let (values, active) = (&step.inputs()[2..], self.file.active);
        match self.local_rows(step.inputs(), memory) {
            Some(start) if !self.warp.taint.touches(values, active) => self.store_local_rows(values, start),
            _ => vectorized(
                #[inline(always)]
                || self.store_elsewhere(step, memory, shapes),
            ),
        }
    }

    #[inline(always)]
    fn store_elsewhere(&mut self, step: &Instruction<u16>, memory: Memory, shapes: &mut [Shape; SHAPES]) {
        let mut data = self.collect(&step.inputs()[2..]);
        if let Some(span) = self.locate_all(step.inputs(), memory, true, shapes) {
            return self.write_span(span, self.point(), memory.manner.strength, &mut data);
        }
        let at = self.addresses(step.inputs(), memory.offset);
        self.write(&at, self.file.active, memory.bytes.into(), memory.manner.strength, &mut data);
    }

    #[inline(always)]
    fn store_local_rows(&mut self, registers: &[u16], start: usize) {
        let (file, local) = (&self.file, &mut self.warp.local);
        for (word, &register) in registers.iter().enumerate() {
            file.set_bytes(&mut local.bytes_mut()[start + 128 * word..], file.get(register));
            file.set_bytes(&mut local.states[start + 128 * word..], &Row::splat(every_byte(INITIALIZED)));
        }
        self.grid.run.observer.accessed_local_row();
    }

    #[inline(never)]
    pub fn write(
        &mut self,
        at: &Addresses,
        mut pending: u32,
        bytes: usize,
        strength: Strength,
        data: &mut Data,
    ) {
        vectorized(
            #[inline(always)]
            || {
                while pending != 0 {
                    if let Some(span) = self.locate(at, &mut pending, bytes, true) {
                        self.write_span(&span, self.point(), strength, data);
                    }
                }
            },
        );
    }

    #[inline(always)]
    pub fn write_span(&mut self, span: &Span, point: u32, strength: Strength, data: &mut Data) {
        self.require_company(span, strength);
        self.announce_write(span, point, strength, data);
        if let (Target::Global(_), Some(fault)) = (span.target, self.grid.device.fault) {
            self.corrupt(fault, span, data);
        }
        let unknown = data.unknown.as_deref().filter(|unknown| unknown.mark.lanes & span.spread.lanes != 0);
        let states = unknown.map(|unknown| self.states_to_store(span, unknown));
        let initialized = Row::splat(every_byte(INITIALIZED));
        for (word, start, size) in span.words() {
            let (values, spread) = (&data.words[word], &span.spread);
            let states = states.as_ref().map(|states| &states[word]);
            let area = match span.target {
                Target::Shared(slot) => &mut self.block.shared[slot],
                Target::Local(_) => &mut self.warp.local,
                _ => {
                    self.grid.run.draft.write(
                        span.buffer,
                        spread,
                        start,
                        values,
                        states.unwrap_or(&initialized),
                    );
                    continue;
                }
            };
            scatter(&mut area.bytes_mut()[start..], spread, size, values);
            if area.uninitialized > 0 || states.is_some() {
                area.scatter_states(start, spread, states.unwrap_or(&initialized));
            }
        }
    }

    #[inline(always)]
    fn announce_write(&mut self, span: &Span, point: u32, strength: Strength, data: &Data) {
        let (actor, program, run) = (self.actor(), self.grid.program, &mut self.grid.run);
        let (area, drafted) = match span.target {
            Target::Local(_) => return run.observer.accessed(&actor, &span.access(program, point, &|| 0)),
            Target::Shared(slot) => (&self.block.shared[slot], None),
            Target::Global(index) | Target::ReadOnly(index) => {
                (&self.grid.device.memory.allocations[index].area, Some(&run.draft))
            }
        };
        let changes = || changing_lanes(area, drafted, span, data);
        let access: MemoryAccess = span.access(program, point, &changes);
        run.observer.accessed(&actor, &access);
        run.changes += u64::from(strength == Strength::Plain || changes() != 0);
    }

    #[cold]
    fn corrupt(&mut self, fault: Fault, span: &Span, data: &mut Data) {
        for lane in lanes(span.spread.lanes) {
            self.block.stores += 1;
            let store = mix(mix(self.grid.device.cycles, self.block.index), self.block.stores);
            let (draw, one_in) = match fault {
                Fault::Repeatable { one_in } => (mix(0, span.spread.offset(lane) as u64), one_in),
                Fault::Random { one_in, seed } => (mix(mix(0, seed), store), one_in),
                Fault::Multiprocessor { index, .. } if index != self.multiprocessor() => continue,
                Fault::Multiprocessor { one_in, .. } => (store, one_in),
            };
            let draw = mix(draw, 0);
            if (draw as u32).is_multiple_of(one_in) {
                let bit = (draw >> 32) as usize % (8 * span.spread.bytes);
                data.words[bit / 32][lane] ^= 1 << (bit % 32);
            }
        }
    }
}

/// The values and the states of one word of a span, with the stores of a draft laid over them.
#[inline(always)]
pub fn contents(area: &Area, draft: Option<&Draft>, span: &Span, start: usize, size: usize) -> [Row; 2] {
    let Spread { offsets, pattern, .. } = &span.spread;
    let mut values = gather(&area.bytes()[start..], offsets, size, *pattern);
    let mut states = match area.uninitialized {
        0 => Row::splat(every_byte(INITIALIZED) >> (32 - 8 * size)),
        _ => gather(&area.states[start..], offsets, size, *pattern),
    };
    if let Some(draft) = draft {
        draft.read(span.buffer, &span.spread, start, &mut values, &mut states);
    }
    [values, states]
}

/// The lanes of a store that put something new in memory. They store one after another.
#[inline(never)]
fn changing_lanes(area: &Area, draft: Option<&Draft>, span: &Span, data: &Data) -> u32 {
    let (spread, mut changing) = (&span.spread, 0);
    for (word, start, size) in span.words() {
        let ([present, _], stored) = (contents(area, draft, span, start, size), &data.words[word]);
        for lane in lanes(spread.lanes) {
            let alike = Row::lanes_where(|other| spread.offsets[other] == spread.offsets[lane]);
            let before = match alike & spread.lanes & ((1 << lane) - 1) {
                0 => present[lane],
                earlier => stored[earlier.ilog2() as usize],
            };
            changing |= u32::from((before ^ stored[lane]) << (32 - 8 * size) != 0) << lane;
        }
    }
    changing
}
