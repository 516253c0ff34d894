//! `cp.async`. It reads its source when it starts, and writes its destination when it is waited for.

use super::Exec;
use super::access::Data;
use super::event::Observer;
use super::locate::{Addresses, Span};
use crate::alu::row::{Row, lanes};
use crate::ir::{Instruction, Strength};

struct AsyncCopy {
    pc: u32,
    /// The lanes that have not waited for it.
    lanes: u32,
    sources: Vec<Span>,
    destinations: Vec<Span>,
    data: Data,
    /// Each lane's count of committed groups when it began.
    group: [u32; 32],
}

#[derive(Default)]
pub struct AsyncCopies {
    pending: Vec<AsyncCopy>,
    committed: [u32; 32],
}

impl AsyncCopies {
    pub fn commit(&mut self, active: u32) {
        lanes(active).for_each(|lane| self.committed[lane] += 1);
    }
}

impl<O: Observer> Exec<'_, '_, O> {
    pub fn copy_async(&mut self, step: &Instruction<u16>, bytes: usize) {
        let (to, mut from) = (self.addresses(step.inputs(), 0), self.addresses(&step.inputs()[2..], 0));
        let program = self.grid.program;
        let (active, lengths) = (self.file.active, *self.file.get(step.operands.inputs[4]));
        let whole = Row::lanes_where(|lane| lengths[lane] as usize >= bytes) & active;
        let mut data = Data::default();
        let mut sources = self.read_spans(&from, whole, bytes, &mut data);
        // A lane may ask for fewer bytes, and gets zeros for the rest.
        for index in 0..if whole == active { 0 } else { bytes } {
            let short = Row::lanes_where(|lane| lengths[lane] as usize > index) & active & !whole;
            let mut byte = Data::default();
            from.offset = index as i64;
            sources.extend(self.read_spans(&from, short, 1, &mut byte));
            lanes(short)
                .for_each(|lane| data.words[index / 4][lane] |= byte.words[0][lane] << (index % 4 * 8));
        }
        let (destinations, point) = (self.spans(&to, active, bytes, true), self.point() + 1);
        for span in &sources {
            self.tell(|observer, actor| observer.copy_began(actor, &span.access(program, point - 1, &|| 0)));
        }
        for span in &destinations {
            let access = span.access(program, point, &|| u32::MAX);
            self.tell(|observer, actor| {
                observer.accessed(actor, &access);
                observer.copy_began(actor, &access);
            });
        }
        let group = self.warp.copies.committed;
        self.warp.copies.pending.push(AsyncCopy {
            pc: self.pc,
            lanes: active,
            sources,
            destinations,
            data,
            group,
        });
    }

    fn spans(&mut self, at: &Addresses, mut pending: u32, bytes: usize, writing: bool) -> Vec<Span> {
        let mut spans = Vec::new();
        while pending != 0 {
            spans.extend(self.locate(at, &mut pending, bytes, writing));
        }
        spans
    }

    fn read_spans(&mut self, at: &Addresses, lanes: u32, bytes: usize, data: &mut Data) -> Vec<Span> {
        let spans = self.spans(at, lanes, bytes, false);
        spans.iter().for_each(|span| self.read_span(at, span, Strength::Plain, data));
        spans
    }

    /// Ends the active lanes' copies, but for those in their latest `in_flight` groups.
    pub fn await_copies(&mut self, in_flight: u32) {
        let (mut pending, committed) =
            (std::mem::take(&mut self.warp.copies.pending), self.warp.copies.committed);
        let program = self.grid.program;
        pending.retain_mut(|copy| {
            let is_due = |lane: usize| committed[lane] - copy.group[lane] > in_flight;
            let due = Row::lanes_where(is_due) & copy.lanes & self.file.active;
            self.pc = copy.pc;
            for span in copy.sources.iter().filter_map(|span| span.within(due)) {
                let point = self.point();
                self.tell(|observer, actor| observer.copy_ended(actor, &span.access(program, point, &|| 0)));
                self.announce_read(&span);
            }
            for span in copy.destinations.iter().filter_map(|span| span.within(due)) {
                let point = self.point() + 1;
                self.tell(|observer, actor| observer.copy_ended(actor, &span.access(program, point, &|| 0)));
                self.write_span(&span, point, Strength::Plain, &mut copy.data);
            }
            copy.lanes &= !due;
            copy.lanes != 0
        });
        self.warp.copies.pending = pending;
    }
}
