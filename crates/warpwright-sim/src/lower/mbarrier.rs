//! `mbarrier`, as atomics on a word of shared memory, so that the race checker needs no rule for it.
//!
//! The low half of the object counts the arrivals still due. The high half has the count that each phase
//! starts with, and the phase in its top bit.

use super::{Lowered, Lowering, UNSUPPORTED, Value};
use crate::alu::integer;
use crate::ir::{Atomic, Manner, Memory, MemoryOrder, Op, Scope, Strength, Virtual};
use crate::ptx::Type;

impl Lowering<'_> {
    fn barrier_object(&mut self, index: usize, usual: MemoryOrder) -> Lowered<(Value, Memory)> {
        let (space, _, _) = (self.space(), self.scope(), self.ty()?);
        let order = self.memory_order().unwrap_or(usual);
        let (address, offset) = self.address(index, space)?;
        let strength = Strength::Atomic(Scope::Block);
        let manner = Manner { strength, order, element_bytes: 8, ..Manner::default() };
        Ok((address, Memory::new(offset, 8, manner)))
    }

    /// Returns the object as it was before.
    fn arrive(&mut self, index: usize, count: Virtual, leaves: bool) -> Lowered<Value> {
        let ([low, high], memory) = self.barrier_object(index, MemoryOrder::RELEASE)?;
        let leaving = if leaves { count } else { self.word(0) };
        let [due, phase, ..] =
            self.produce(Op::Atomic(memory, Atomic::Arrive), 2, &[low, high, count, leaving]);
        Ok([due, phase])
    }

    pub fn memory_barrier(&mut self) -> Lowered {
        if self.flag("inval") {
            return self.ignore();
        }
        if self.flag("init") {
            let ([low, high], mut memory) = self.barrier_object(0, MemoryOrder::RELAXED)?;
            memory.manner.strength = Strength::Plain;
            let count = self.source_word(1)?;
            self.emit(Op::Store(memory), &[], &[low, high, count, count]);
            return Ok(());
        }
        if let Some(leaves) = self.choice(&[("arrive", false), ("arrive_drop", true)]) {
            self.flag("noComplete");
            let count = if self.operands.len() > 2 { self.source_word(2)? } else { self.word(1) };
            let state = self.arrive(1, count, leaves)?;
            return self.result(state);
        }
        // `try_wait` may be given a time limit, and is free to return before it.
        if self.choice(&[("test_wait", false), ("try_wait", true)]).ok_or(UNSUPPORTED)?
            && self.operands.len() > 3
        {
            self.operand(3)?;
        }
        let [parity, state] = self.source(2, Type::U64)?;
        let awaited = if self.flag("parity") { self.with(integer::shift_left(), parity, 31) } else { state };
        let (address, memory) = self.barrier_object(1, MemoryOrder::ACQUIRE)?;
        let [_, phase, ..] = self.produce(Op::Load(memory), 2, &address);
        let change = self.one(integer::xor(), &[phase, awaited]);
        let over = self.with(integer::shift_right_signed(), change, 31);
        self.result_pair(over, over)
    }

    /// `cp.async.mbarrier.arrive`. The copies end at once, but others are ordered after them only by the barrier.
    pub fn arrive_after_copies(&mut self) -> Lowered {
        let (arrivals, none) = (self.flag("noinc").into(), self.word(0));
        self.emit(Op::CommitCopies, &[], &[]);
        self.emit(Op::AwaitCopies, &[], &[none]);
        let count = self.word(arrivals);
        self.arrive(0, count, false).map(drop)
    }
}
