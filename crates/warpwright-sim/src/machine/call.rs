//! Calls that are not inlined.

use super::access::Data;
use super::event::Observer;
use super::warp::Wait;
use super::{Exec, Halt};
use crate::alu::row::{Row, lanes};
use crate::ir::Instruction;
use crate::memory::layout::LOCAL_WINDOW;
use crate::{Cause, Error};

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

impl<O: Observer> Exec<'_, '_, O> {
    pub fn put_argument(&mut self, index: usize, register: u16) {
        let arguments = &mut self.warp.calls.arguments;
        arguments.resize(arguments.len().max(index + 1), Row::ZERO);
        arguments[index].blend(self.file.get(register), &Row::from_mask(self.file.active));
    }

    pub fn get_argument(&mut self, index: usize, register: u16) {
        let argument = self.warp.calls.arguments.get(index).copied().unwrap_or(Row::ZERO);
        self.put(register, &argument);
    }

    pub fn call(&mut self, routine: u32) -> Option<()> {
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
        self.grid.run.stop(Halt::Failed(Error::Unsupported {
            line,
            feature: "recursion this deep".into(),
            stack,
        }));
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

    pub fn stack_frame(&mut self, step: &Instruction<u16>, bytes: u32) {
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
}
