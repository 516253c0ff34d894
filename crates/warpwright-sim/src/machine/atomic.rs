//! Atomic read-modify-write, one lane after another.

use super::access::{Data, contents};
use super::event::Observer;
use super::locate::{Addresses, Span, Target};
use super::taint::{Mark, Unknown};
use super::{Company, Exec};
use crate::Cause;
use crate::alu::combine::Update;
use crate::alu::row::{Row, first_lane, lanes, lanes_in_order};
use crate::alu::vectorized;
use crate::ir::{Atomic, Instruction, Memory};
use crate::memory::area::{INITIALIZED, every_byte};
use crate::memory::draft::Pending;

/// What one lane of a span does.
#[inline(always)]
fn update(atomic: Atomic, span: &Span, operands: &Data, lane: usize) -> Update {
    let (bytes, words) = (span.spread.bytes, &operands.words);
    let operand = |first: usize| {
        (u64::from(words[first][lane]) | u64::from(words[first + 1][lane]) << 32)
            & u64::MAX >> (64 - 8 * bytes)
    };
    let flushes = atomic == Atomic::AddFloat && bytes == 4 && matches!(span.target, Target::Global(_));
    Update { atomic, bytes, operands: [operand(0), operand(bytes.div_ceil(4))], flushes }
}

impl<O: Observer> Exec<'_, '_, O> {
    pub fn atomic(&mut self, step: &Instruction<u16>, memory: Memory, atomic: Atomic) {
        vectorized(
            #[inline(always)]
            || self.atomic_inline(step, memory, atomic),
        );
    }

    #[inline(always)]
    fn atomic_inline(&mut self, step: &Instruction<u16>, memory: Memory, atomic: Atomic) {
        let at = self.addresses(step.inputs(), memory.offset);
        let operands = self.collect(&step.inputs()[2..]);
        let (mut pending, mut old, mut any_changed) = (self.file.active, Data::default(), false);
        while pending != 0 {
            let Some(span) = self.locate(&at, &mut pending, memory.bytes.into(), true) else { continue };
            let active = span.spread.lanes;
            if let Target::Local(_) = span.target {
                self.report(Cause::WrongSpace, active, Some(at.get(first_lane(active))));
                continue;
            }
            let changed = if step.outputs == 0 && operands.unknown.is_none() && self.may_postpone(&span) {
                let each = |lane| (span.spread.offset(lane), update(atomic, &span, &operands, lane));
                self.grid.run.draft.postpone(span.buffer, lanes(active).map(each));
                active
            } else {
                self.require_company(&span, memory.manner.strength);
                self.follow_states(&at, &span, atomic, &operands, &mut old);
                self.modify(&span, atomic, &operands, &mut old)
            };
            let (program, point) = (self.grid.program, self.point());
            self.tell(|observer, actor| observer.accessed(actor, &span.access(program, point, &|| changed)));
            any_changed |= changed != 0;
        }
        self.grid.run.changes += u64::from(any_changed);
        if !any_changed && step.outputs > 0 {
            self.note_poll(at.low[first_lane(self.file.active)]);
        }
        self.deliver(step.outputs(), &old);
    }

    /// Whether atomics whose results are not used can wait until the run's stores are committed, in block order.
    #[inline(always)]
    fn may_postpone(&self, span: &Span) -> bool {
        self.grid.run.company == Company::Apart
            && matches!(span.target, Target::Global(_))
            && !self.grid.program.features.orders_memory
            && self.pending(span) != Some(Pending::Stores)
            && self.is_initialized(span)
    }

    /// Returns the lanes that changed memory.
    #[inline(always)]
    fn modify(&mut self, span: &Span, atomic: Atomic, operands: &Data, olds: &mut Data) -> u32 {
        let (spread, mut changed) = (&span.spread, 0);
        let order = lanes_in_order(spread.lanes, self.grid.run.schedule.is_backward());
        // Counters and histograms in shared memory are so common that they get code of their own.
        if let (Target::Shared(slot), Atomic::Add, 4) = (span.target, atomic, spread.bytes) {
            let bytes = &mut self.block.shared[slot].bytes_mut()[spread.base..];
            for lane in order {
                let word =
                    bytes[spread.offsets[lane] as usize..].first_chunk_mut().expect("it has been located");
                olds.words[0][lane] = u32::from_le_bytes(*word);
                *word = olds.words[0][lane].wrapping_add(operands.words[0][lane]).to_le_bytes();
            }
            return operands.words[0].mask() & spread.lanes;
        }
        for lane in order {
            let (update, offset) = (update(atomic, span, operands, lane), span.spread.offset(lane));
            let [old, new] = match span.target {
                Target::Shared(slot) => {
                    update.apply(&mut self.block.shared[slot].bytes_mut()[offset..][..update.bytes])
                }
                Target::Global(index) => {
                    let area = &self.grid.device.memory.allocations[index].area;
                    self.grid.run.draft.update(span.buffer, area, offset, update)
                }
                _ => unreachable!("no other memory takes atomics"),
            };
            (olds.words[0][lane], olds.words[1][lane]) = (old as u32, (old >> 32) as u32);
            changed |= u32::from(new != old) << lane;
        }
        changed
    }

    /// An exchange copies. Any other atomic computes with the old value and its operands.
    #[inline(always)]
    fn follow_states(
        &mut self,
        at: &Addresses,
        span: &Span,
        atomic: Atomic,
        operands: &Data,
        old: &mut Data,
    ) {
        if self.area(span.target).uninitialized > 0 || self.pending(span).is_some() {
            for (word, start, size) in span.words() {
                let drafted = self.pending(span).map(|_| &self.grid.run.draft);
                let [_, states] = contents(self.area(span.target), drafted, span, start, size);
                self.note_states(at, span, word, &states, &mut old.unknown);
            }
        }
        if old.unknown.is_some() || operands.unknown.is_some() {
            self.store_unknown_result(span, atomic, operands, old);
        }
    }

    #[cold]
    fn store_unknown_result(&mut self, span: &Span, atomic: Atomic, operands: &Data, old: &Data) {
        let mut mark = Mark::default();
        old.unknown.iter().chain(&operands.unknown).for_each(|unknown| mark.merge(unknown.mark));
        let computed =
            Unknown { bits: [Row::from_mask(mark.lanes); 4], mark: Mark { computed: mark.lanes, ..mark } };
        let result = if atomic == Atomic::Exchange { operands.unknown.as_deref() } else { Some(&computed) };
        let states = match result {
            Some(unknown) => *self.states_to_store(span, unknown),
            None => [Row::splat(every_byte(INITIALIZED)); 4],
        };
        // An atomic leaves global memory initialised.
        if let Target::Shared(slot) = span.target {
            for (word, start, _) in span.words() {
                self.block.shared[slot].scatter_states(start, &span.spread, &states[word]);
            }
        }
    }
}
