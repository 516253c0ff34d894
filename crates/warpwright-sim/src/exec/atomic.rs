//! Atomic read-modify-write, one lane after another.

use super::Exec;
use super::access::Data;
use super::locate::{Addresses, Span, Target};
use crate::Cause;
use crate::alu::NAN;
use crate::alu::float::{half_to_single, single_to_half};
use crate::alu::row::{Row, first_lane, lanes};
use crate::alu::soft::{self, Rounding};
use crate::check::taint::{Mark, Unknown};
use crate::ir::{Atomic, Instruction, Memory};

/// The new value of `bits` bits, given the old one and the operands.
#[inline(always)]
pub fn combine(atomic: Atomic, bits: u32, old: u64, [operand, swap]: [u64; 2]) -> u64 {
    let signed_less = |a: u64, b: u64| ((a << (64 - bits)) as i64) < ((b << (64 - bits)) as i64);
    let less = |a, b, signed| if signed { signed_less(a, b) } else { a < b };
    let halves = |add: &dyn Fn(u32, u32) -> u64| {
        add(old as u32, operand as u32) | add(old as u32 >> 16, operand as u32 >> 16) << 16
    };
    let new = match atomic {
        Atomic::Add => old.wrapping_add(operand),
        Atomic::AddFloat if bits == 64 => (f64::from_bits(old) + f64::from_bits(operand)).to_bits(),
        Atomic::AddFloat => {
            let sum = f32::from_bits(old as u32) + f32::from_bits(operand as u32);
            if sum.is_nan() { NAN } else { sum.to_bits() }.into()
        }
        Atomic::AddHalves => {
            halves(&|a, b| single_to_half((half_to_single(a) + half_to_single(b)).to_bits()).into())
        }
        Atomic::AddBrains => halves(&|a, b| {
            let [a, b] = [a, b].map(|brain| f32::from_bits(brain << 16).into());
            soft::Target { format: soft::BRAIN, rounding: Rounding::Nearest }.fused_multiply_add(a, 1.0, b)
        }),
        Atomic::Minimum { signed } if less(old, operand, signed) => old,
        Atomic::Maximum { signed } if less(operand, old, signed) => old,
        Atomic::Minimum { .. } | Atomic::Maximum { .. } | Atomic::Exchange => operand,
        Atomic::Increment if old >= operand => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > operand => operand,
        Atomic::Decrement => old - 1,
        Atomic::And => old & operand,
        Atomic::Or => old | operand,
        Atomic::Xor => old ^ operand,
        Atomic::CompareAndSwap if old == operand => swap,
        Atomic::CompareAndSwap => old,
        Atomic::Arrive => match old.wrapping_sub(operand) {
            complete if complete as u32 == 0 => complete ^ 1 << 63 | complete << 1 >> 33,
            waiting => waiting,
        },
    };
    new & u64::MAX >> (64 - bits)
}

fn flush_subnormal(single: u64) -> u64 {
    if single & 0x7f80_0000 == 0 { single & 1 << 31 } else { single }
}

impl Exec<'_, '_> {
    pub fn atomic(&mut self, step: &Instruction<u16>, memory: Memory, atomic: Atomic) {
        let (at, operands) =
            (self.addresses(step.inputs(), memory.offset), self.collect(&step.inputs()[2..]));
        let (mut pending, mut old, changes) = (self.file.active, Data::default(), self.grid.changes);
        self.grid.counts.atomics += u64::from(pending.count_ones());
        while pending != 0 {
            let Some(span) = self.locate(&at, &mut pending, memory.bytes.into(), true) else { continue };
            if let Target::Local(_) = span.target {
                self.report(
                    Cause::WrongSpace,
                    span.footprint.lanes,
                    Some(at.get(first_lane(span.footprint.lanes))),
                );
                continue;
            }
            self.prepare_write(&at, &span, memory.strength, None);
            self.atomic_states(&at, &span, atomic, &operands, &mut old);
            match memory.bytes {
                4 => self.modify(&span, 4, atomic, &operands, &mut old),
                size => self.modify(&span, size.into(), atomic, &operands, &mut old),
            }
            for lane in lanes(if self.grid.causality.is_empty() { 0 } else { span.footprint.lanes }) {
                self.observe(at.get(lane), lane);
                self.publish(at.get(lane), lane, true);
            }
        }
        if changes == self.grid.changes && step.outputs > 0 {
            self.note_poll(at.low[first_lane(self.file.active)]);
        }
        self.deliver(step.outputs(), &old);
    }

    #[inline(always)]
    fn modify(&mut self, span: &Span, size: usize, atomic: Atomic, operands: &Data, olds: &mut Data) {
        let words = size.div_ceil(4);
        let (bits, memory) = (8 * size as u32, self.area(span.target).bytes_mut());
        let flushes = atomic == Atomic::AddFloat && size == 4 && matches!(span.target, Target::Global(_));
        let flush = |value: u64| if flushes { flush_subnormal(value) } else { value };
        let mut changed = false;
        for lane in lanes(span.footprint.lanes) {
            let operand = |first: usize| {
                let long =
                    u64::from(operands.words[first][lane]) | u64::from(operands.words[first + 1][lane]) << 32;
                long & u64::MAX >> (64 - bits)
            };
            let cell = &mut memory[span.footprint.offset(lane)..][..size];
            let old = cell.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
            let new = flush(combine(atomic, bits, flush(old), [flush(operand(0)), operand(words)]));
            cell.iter_mut().zip(new.to_le_bytes()).for_each(|(byte, new)| *byte = new);
            (olds.words[0][lane], olds.words[1][lane]) = (old as u32, (old >> 32) as u32);
            changed |= new != old;
        }
        self.grid.changes += u64::from(changed);
    }

    /// An exchange copies. Any other atomic computes with the old value and its operands.
    fn atomic_states(
        &mut self,
        at: &Addresses,
        span: &Span,
        atomic: Atomic,
        operands: &Data,
        old: &mut Data,
    ) {
        if self.area(span.target).uninitialized > 0 {
            self.read_states(at, span, &mut old.unknown);
        }
        if atomic == Atomic::Exchange {
            return self.write_states(span, operands.unknown.as_deref());
        }
        let mut mark = Mark::default();
        old.unknown.iter().chain(&operands.unknown).for_each(|unknown| mark.merge(unknown.mark));
        if mark.lanes != 0 {
            self.write_states(
                span,
                Some(&Unknown {
                    bits: [Row::from_mask(mark.lanes); 4],
                    mark: Mark { computed: mark.lanes, ..mark },
                }),
            );
        }
    }
}
