//! The rarer steps: real calls, asynchronous copies, and the functions that the CUDA runtime provides.

use super::access::Data;
use super::locate::Addresses;
use super::warp::Wait;
use super::{Device, Exec};
use crate::alu::row::{Row, first_lane, lanes};
use crate::check::taint::{Mark, Unknown};
use crate::ir::{Builtin, Instruction, Op, Strength};
use crate::memory::layout::LOCAL_WINDOW;
use crate::{Cause, Error, MemoryKind};

const MAX_CALL_DEPTH: usize = 4096;

/// A call of a routine by one thread.
#[derive(Hash)]
pub struct Activation {
    return_to: u32,
    stack_used: u32,
    /// The bytes that the calls up to this one take of the thread's stack on the card.
    card_stack: u64,
    /// The registers that the routine overwrites.
    saved: Vec<u32>,
}

#[derive(Default)]
pub struct CallStack {
    /// For each lane; empty until the first call.
    pub activations: Vec<Vec<Activation>>,
    stack_used: [u32; 32],
    arguments: Vec<Row>,
}

impl CallStack {
    pub fn is_in_use(&self) -> bool {
        self.activations.iter().any(|lane| !lane.is_empty())
    }
}

/// A `cp.async` whose data has been read but not yet written.
struct AsyncCopy {
    pc: u32,
    lanes: u32,
    bytes: usize,
    to: Addresses,
    data: Data,
    /// Each lane's count of committed groups when it began.
    group: [u32; 32],
}

#[derive(Default)]
pub struct AsyncCopies {
    pending: Vec<AsyncCopy>,
    committed: [u32; 32],
}

impl Exec<'_, '_> {
    #[inline(never)]
    pub fn rare_step(&mut self, step: &Instruction<u16>) -> Option<()> {
        let (active, calls) = (self.file.active, &mut self.warp.calls);
        match step.op {
            Op::PutArgument(index) => {
                calls.arguments.resize(calls.arguments.len().max(index as usize + 1), Row::ZERO);
                calls.arguments[index as usize]
                    .blend(self.file.get(step.operands.inputs[0]), &Row::from_mask(active));
            }
            Op::GetArgument(index) => {
                let argument = calls.arguments.get(index as usize).copied().unwrap_or(Row::ZERO);
                self.put(step.operands.outputs[0], &argument);
            }
            Op::Call(routine) => return self.call(routine),
            Op::StackFrame(bytes) => self.stack_frame(step, bytes),
            Op::CopyAsync { bytes } => self.copy_async(step, bytes.into()),
            Op::CommitCopies => lanes(active).for_each(|lane| self.warp.copies.committed[lane] += 1),
            Op::AwaitCopies => self.await_copies(self.file.get(step.operands.inputs[0])[first_lane(active)]),
            Op::Builtin(builtin) => self.builtin(step, builtin),
            Op::Unsupported(feature) => {
                let program = self.grid.program;
                let (line, feature) =
                    (program.site(self.pc).ptx_line, program.unsupported[feature as usize].clone());
                self.grid.halt =
                    Some(Err(Error::Unsupported { line, feature, stack: program.stack_at(self.pc) }));
            }
            _ => unreachable!("the interpreter's loop runs the other steps"),
        }
        Some(())
    }

    fn call(&mut self, routine: u32) -> Option<()> {
        let (program, calls) = (self.grid.program, &mut self.warp.calls);
        let routine = program.routines[routine as usize];
        let rows = &self.file.registers[program.kernel_registers as usize..routine.registers_end as usize];
        calls.activations.resize_with(32, Vec::new);
        let mut overflowing = 0;
        for lane in lanes(self.file.active) {
            let saved = rows.iter().map(|row| row[lane]).collect();
            // The driver makes room for the outermost call itself.
            let caller = calls.activations[lane].last();
            let card_stack =
                caller.map_or(0, |caller| caller.card_stack + u64::from(routine.card_frame_bytes));
            overflowing |= u32::from(card_stack > self.grid.device.stack_bytes) << lane;
            calls.activations[lane].push(Activation {
                card_stack,
                return_to: self.pc + 1,
                stack_used: calls.stack_used[lane],
                saved,
            });
        }
        let too_deep = lanes(self.file.active).find(|&lane| calls.activations[lane].len() > MAX_CALL_DEPTH);
        if overflowing != 0 {
            self.report(Cause::StackOverflow, overflowing, None);
        } else if let Some(lane) = too_deep {
            self.run_out_of_stack(lane);
        }
        self.warp.park(routine.start, self.file.active, Wait::Ready);
        None
    }

    /// The simulator's own stack is full. That is the program's fault unless the card's is known to have room.
    fn run_out_of_stack(&mut self, lane: usize) {
        if self.warp.calls.activations[lane].last().is_none_or(|call| call.card_stack == 0) {
            return self.report(Cause::StackOverflow, 1 << lane, None);
        }
        let (line, stack) = (self.grid.program.site(self.pc).ptx_line, self.grid.program.stack_at(self.pc));
        self.grid.halt = Some(Err(Error::Unsupported { line, feature: "recursion this deep".into(), stack }));
    }

    pub fn return_from_routine(&mut self) -> Option<u32> {
        let first = self.grid.program.kernel_registers as usize;
        for lane in lanes(self.file.active) {
            let activation =
                self.warp.calls.activations[lane].pop().expect("a routine is only entered by a call");
            for (register, value) in (first..).zip(activation.saved) {
                self.file.registers[register][lane] = value;
                self.warp.taint.clear(register as u16, 1 << lane);
            }
            self.warp.calls.stack_used[lane] = activation.stack_used;
            self.warp.park(activation.return_to, 1 << lane, Wait::Ready);
        }
        None
    }

    fn stack_frame(&mut self, step: &Instruction<u16>, bytes: u32) {
        let (program, mut addresses) = (self.grid.program, Row::ZERO);
        for lane in lanes(self.file.active) {
            let used = self.warp.calls.stack_used[lane];
            let Some(stack) = program
                .stack
                .map(|slot| &program.local.slots[slot])
                .filter(|stack| used + bytes <= stack.bytes)
            else {
                return self.run_out_of_stack(lane);
            };
            self.fresh_locals((stack.storage + used) / 4, bytes / 4, 1 << lane);
            (addresses[lane], self.warp.calls.stack_used[lane]) = (stack.address + used, used + bytes);
        }
        self.deliver(
            step.outputs(),
            &Data { words: [addresses, Row::splat(LOCAL_WINDOW), Row::ZERO, Row::ZERO], unknown: None },
        );
    }

    /// Until the copy is waited for, its destination counts as uninitialised.
    fn copy_async(&mut self, step: &Instruction<u16>, bytes: usize) {
        let (to, mut from) = (self.addresses(step.inputs(), 0), self.addresses(&step.inputs()[2..], 0));
        let (active, lengths, mut data) =
            (self.file.active, *self.file.get(step.operands.inputs[4]), Data::default());
        let whole = Row::lanes_where(|lane| lengths[lane] as usize >= bytes) & active;
        self.read(&from, whole, bytes, Strength::Plain, &mut data);
        data.words.iter_mut().for_each(|word| word.blend(&Row::ZERO, &Row::from_mask(!whole)));
        for index in 0..if whole == active { 0 } else { bytes } {
            let (short, mut byte) =
                (Row::lanes_where(|lane| lengths[lane] as usize > index) & active & !whole, Data::default());
            from.offset = index as i64;
            self.read(&from, short, 1, Strength::Plain, &mut byte);
            lanes(short)
                .for_each(|lane| data.words[index / 4][lane] |= byte.words[0][lane] << (index % 4 * 8));
        }
        let mark = Mark {
            lanes: active,
            computed: 0,
            origin: self.origin(first_lane(active), to.get(first_lane(active))),
        };
        let mut in_flight =
            Data { words: data.words, unknown: Some(Box::new(Unknown { bits: [Row::splat(!0); 4], mark })) };
        self.write(&to, active, bytes, Strength::Plain, &mut in_flight);
        let group = self.warp.copies.committed;
        self.warp.copies.pending.push(AsyncCopy { pc: self.pc, lanes: active, bytes, to, data, group });
    }

    fn await_copies(&mut self, in_flight: u32) {
        let (mut pending, committed) =
            (std::mem::take(&mut self.warp.copies.pending), self.warp.copies.committed);
        pending.retain_mut(|copy| {
            let due = Row::lanes_where(|lane| committed[lane] - copy.group[lane] > in_flight)
                & copy.lanes
                & self.file.active;
            self.pc = copy.pc;
            self.write(&copy.to, due, copy.bytes, Strength::Plain, &mut copy.data);
            copy.lanes &= !due;
            copy.lanes != 0
        });
        self.warp.copies.pending = pending;
    }

    fn builtin(&mut self, step: &Instruction<u16>, builtin: Builtin) {
        self.require_initialized(step.inputs(), Cause::UninitializedAddress);
        let (inputs, mut results) = (self.collect(step.inputs()).words, Data::default());
        for lane in lanes(self.file.active) {
            let [first, second] =
                [0, 2].map(|word| u64::from(inputs[word][lane]) | u64::from(inputs[word + 1][lane]) << 32);
            let mut result = 0;
            match builtin {
                Builtin::Print => result = self.print(lane, first, second),
                Builtin::AssertFail => {
                    let condition =
                        String::from_utf8_lossy(&self.string(lane, first, usize::MAX)).into_owned();
                    self.report(Cause::Assert { condition }, 1 << lane, None);
                }
                Builtin::Trap => self.report(Cause::Trap, 1 << lane, None),
                Builtin::Sleep => self.grid.device.cycles += first / 1024,
                Builtin::Malloc => result = self.malloc(first),
                Builtin::Free => self.free(lane, first),
            }
            (results.words[0][lane], results.words[1][lane]) = (result as u32, (result >> 32) as u32);
        }
        if builtin == Builtin::Sleep {
            self.warp.slept += u64::from(inputs[0][first_lane(self.file.active)]);
            self.grid.counts.longest_sleep = self.grid.counts.longest_sleep.max(self.warp.slept);
        }
        self.grid.changes += u64::from(builtin != Builtin::Sleep);
        self.deliver(step.outputs(), &results);
    }

    /// Gives null if the heap is full. A rehearsal takes nothing from it.
    fn malloc(&mut self, bytes: u64) -> u64 {
        let Device { memory, heap, profile, .. } = &mut *self.grid.device;
        if self.grid.undo.is_none() {
            heap.was_used = true;
            if profile.heap_cost(bytes) > heap.room - heap.taken {
                heap.refusals += 1;
                return 0;
            }
            heap.taken += profile.heap_cost(bytes);
        }
        memory.allocate(bytes, MemoryKind::Heap, None, self.grid.call.tag).unwrap_or(0)
    }

    fn free(&mut self, lane: usize, address: u64) {
        let Device { memory, heap, profile, .. } = &mut *self.grid.device;
        let starts_here = |&index: &usize| memory.allocations[index].info.address == address;
        match memory.near(address).filter(starts_here).map(|index| (index, &memory.allocations[index].info)) {
            _ if address == 0 || self.grid.undo.is_some() => {}
            Some((_, info)) if info.freed.is_some() => {
                self.report(Cause::UseAfterFree, 1 << lane, Some(address))
            }
            Some((index, info)) if info.kind == MemoryKind::Heap => {
                heap.taken = heap.taken.saturating_sub(profile.heap_cost(info.bytes));
                memory.free(index, self.grid.call.tag);
            }
            _ => self.report(Cause::WildPointer, 1 << lane, Some(address)),
        }
    }
}
