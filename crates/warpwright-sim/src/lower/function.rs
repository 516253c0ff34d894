//! One function's body: its control flow, source locations and variables.

use std::hash::{BuildHasher, BuildHasherDefault};
use std::sync::Arc;

use super::call::Argument;
use super::{Lowered, Lowering, Reject, UNSUPPORTED, Value};
use crate::alu::integer;
use crate::hash::{Map, Mixer};
use crate::ir::{Builtin, Cost, End, Op, Place, Site, Virtual};
use crate::memory::PARAMETER_ADDRESS;
use crate::memory::layout::{LOCAL_WINDOW, Slot};
use crate::optimize::Block;
use crate::ptx::{Function, Instruction, Operand, Space, Symbol, Type};
use crate::{Error, MemoryKind};

/// CUDA's limit on a thread's local memory.
const MAX_LOCAL_BYTES: u32 = 512 << 10;
/// Room for the frames of routines.
const STACK_BYTES: u32 = 32 << 10;
const MAX_VIRTUALS: u32 = 1 << 25;
const MAX_SOURCE_DEPTH: usize = 256;

/// One inlined copy of a function.
#[derive(Default)]
pub struct Instance {
    pub function: usize,
    pub first_register: Virtual,
    pub carry: Virtual,
    pub arguments: Map<usize, Argument>,
    /// The block that `ret` goes to.
    pub after: u32,
    pub caller: Option<u32>,
    /// The end of the local storage that this copy and its callers use.
    pub storage_end: u32,
    pub labels: Map<usize, u32>,
    pub locals: Map<usize, Value>,
    /// The variables within a `-G` frame: where each starts in the frame, and its address.
    pub pieces: Vec<(u32, u32)>,
}

impl<'a> Lowering<'a> {
    fn function(&self) -> &'a Function {
        &self.module.syntax.functions[self.instance.function]
    }

    pub fn new_block(&mut self) -> u32 {
        self.unit.blocks.push(Block { site: self.site, ..Block::default() });
        self.unit.blocks.len() as u32 - 1
    }

    /// Ends the current block and goes on in `next`.
    pub fn end_block(&mut self, end: End, condition: Option<Virtual>, next: u32) {
        let block = &mut self.unit.blocks[self.unit.current];
        (block.end, block.condition, block.site) = (end, condition, self.site);
        self.unit.current = next as usize;
    }

    /// Ends the current block; what follows is unreachable up to the next label.
    fn leave(&mut self, end: End) {
        let next = self.new_block();
        self.end_block(end, None, next);
    }

    /// Emits code for the lanes in which `condition` holds.
    pub fn when(&mut self, condition: Virtual, body: &mut dyn FnMut(&mut Self) -> Lowered) -> Lowered {
        let (inside, after) = (self.new_block(), self.new_block());
        self.end_block(End::Branch([inside, after]), Some(condition), inside);
        let result = body(self);
        self.end_block(End::Jump(after), None, after);
        result
    }

    /// Lowers `self.instance` from the current block to its `after` block.
    pub fn inline(&mut self) -> Result<(), Error> {
        let function = self.function();
        let line = function.instructions.first().map_or(1, |first| first.line);
        let too_large = |what: &str| Error::Unsupported { line, feature: what.into(), stack: Vec::new() };
        if self.unit.virtuals > MAX_VIRTUALS {
            return Err(too_large("a kernel this large"));
        }
        self.instance.first_register = self.fresh(function.words);
        self.instance.carry = self.fresh(1);
        self.locate(function.instructions.first().and_then(|first| first.location), line);
        self.allocate_locals().ok_or_else(|| too_large("more than 512 KB of local memory"))?;
        let mut targets: Vec<usize> = function.targets.iter().flatten().copied().collect();
        targets.sort_unstable();
        targets.dedup();
        self.instance.labels = targets.into_iter().map(|target| (target, self.new_block())).collect();
        self.unit.chain.push(self.instance.function);
        for index in 0..=function.instructions.len() {
            if let Some(&label) = self.instance.labels.get(&index) {
                self.end_block(End::Jump(label), None, label);
            }
            function.instructions.get(index).map_or(Ok(()), |instruction| self.statement(instruction))?;
        }
        self.unit.chain.pop();
        self.end_block(End::Jump(self.instance.after), None, self.instance.after);
        Ok(())
    }

    fn statement(&mut self, instruction: &'a Instruction) -> Result<(), Error> {
        let opcode = self.module.syntax.opcodes[instruction.opcode].as_str();
        let mut parts = opcode.split('.');
        let name = parts.next().unwrap_or_default();
        self.modifiers.clear();
        self.modifiers.extend(parts);
        (self.operands, self.operands_used) = (&instruction.operands, 0);
        self.locate(instruction.location, instruction.line);
        let cost = self.cost(name);
        self.unit.blocks[self.unit.current].cost += cost;
        let lowered = match &instruction.guard {
            None => self.checked(name, opcode),
            Some(guard) => self
                .read(guard, Type::PREDICATE)
                .and_then(|[guard, _]| self.when(guard, &mut |this| this.checked(name, opcode))),
        };
        lowered.map_err(|reject| {
            let problem = match reject {
                Reject::Failed(error) => return error,
                Reject::Malformed(problem) => problem,
                Reject::Unsupported(_) => "the guard is not a predicate",
            };
            Error::Syntax { line: instruction.line, message: format!("`{opcode}`: {problem}") }
        })
    }

    /// Lowers the instruction in hand, or else leaves a step that names it.
    fn checked(&mut self, name: &str, opcode: &str) -> Lowered {
        let (block, length) = (self.unit.current, self.unit.blocks[self.unit.current].body.len());
        let feature = match self.instruction(name) {
            Ok(()) if self.modifiers.is_empty() && self.operands_used >= self.operands.len() => return Ok(()),
            Ok(()) => None,
            Err(Reject::Unsupported(feature)) => feature,
            // An unknown modifier may be what changed the operands.
            Err(Reject::Malformed(_)) if !self.modifiers.is_empty() => None,
            Err(other) => return Err(other),
        };
        let step = Op::Unsupported(self.program.unsupported.len() as u32);
        self.program.unsupported.push(feature.unwrap_or_else(|| opcode.into()));
        self.unit.blocks[block].body.insert(length, crate::optimize::instruction(step, &[], &[], self.site));
        Ok(())
    }

    fn cost(&self, name: &str) -> Cost {
        let moves = matches!(name, "mov" | "ld" | "st" | "selp");
        let special =
            matches!(name, "div" | "rem" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh");
        Cost { all: 1, f64: (!moves && self.modifiers.contains(&"f64")).into(), special: special.into() }
    }

    pub fn locate(&mut self, location: Option<usize>, ptx_line: u32) {
        let place = self.place(location, 0);
        self.site = self.program.sites.len() as u32;
        self.program.sites.push(Site { place, ptx_line });
    }

    fn place(&mut self, location: Option<usize>, depth: usize) -> u32 {
        let key = (self.instance.function, location, self.instance.caller);
        if let Some(&known) = self.places.get(&key) {
            return known;
        }
        let location = location.map(|index| &self.module.syntax.locations[index]);
        let (function, caller) = match location.and_then(|location| location.inlined.as_ref()) {
            Some((name, call)) if depth < MAX_SOURCE_DEPTH => {
                (name.clone(), Some(self.place(Some(*call), depth + 1)))
            }
            _ => (self.function().name.clone(), self.instance.caller),
        };
        let (file, line, column) =
            location.map_or((Arc::default(), 0, 0), |at| (at.file.clone(), at.line, at.column));
        let outer = caller.map(|caller| self.program.places[caller as usize].identity);
        let source = if line == 0 { &function } else { &file };
        let identity = BuildHasherDefault::<Mixer>::default().hash_one((source, line, outer));
        self.program.places.push(Place { function, file, line, column, caller, identity });
        self.places.insert(key, self.program.places.len() as u32 - 1);
        self.program.places.len() as u32 - 1
    }

    pub fn control(&mut self, name: &str) -> Lowered {
        self.flag("uni");
        match name {
            "bra" => match self.targets(0)?[..] {
                [target] => self.leave(End::Jump(target)),
                _ => return Err(Reject::Malformed("the target is not a label")),
            },
            "brx" if self.flag("idx") => {
                let (index, keep) = (self.source_word(0)?, self.truth(false));
                for (number, target) in (0..).zip(self.targets(1)?) {
                    let (number, next) = (self.word(number), self.new_block());
                    let chosen = self.one(integer::equal(), &[index, number, keep]);
                    self.end_block(End::Branch([target, next]), Some(chosen), next);
                }
                self.trap();
            }
            "ret" => self.leave(End::Jump(self.instance.after)),
            "exit" => self.leave(End::Exit),
            "trap" | "brkpt" => self.trap(),
            "nanosleep" if self.flag("u32") => {
                let nanoseconds = self.source_word(0)?;
                self.emit(Op::Builtin(Builtin::Sleep), &[], &[nanoseconds]);
            }
            _ => return Err(UNSUPPORTED),
        }
        Ok(())
    }

    pub fn trap(&mut self) {
        self.emit(Op::Builtin(Builtin::Trap), &[], &[]);
        self.leave(End::Exit);
    }

    fn targets(&mut self, index: usize) -> Lowered<Vec<u32>> {
        let &Operand::Label(label) = self.operand(index)? else {
            return Err(Reject::Malformed("the target is not a label"));
        };
        Ok(self.function().targets[label].iter().map(|target| self.instance.labels[target]).collect())
    }

    fn allocate_locals(&mut self) -> Option<()> {
        let first = self.instance.storage_end;
        for &index in &self.function().locals {
            let variable = &self.module.syntax.variables[index];
            let bytes = u32::try_from(variable.bytes).ok().filter(|&bytes| bytes <= MAX_LOCAL_BYTES)?;
            let storage = self.instance.storage_end.next_multiple_of(variable.align as u32);
            self.instance.storage_end =
                Some((storage + bytes).next_multiple_of(4)).filter(|&end| end <= MAX_LOCAL_BYTES)?;
            let address = match self.unit.frame {
                Some(frame) => {
                    self.unit.frame_bytes = self.unit.frame_bytes.max(self.instance.storage_end);
                    self.offset_by(frame, storage.into())
                }
                None => {
                    let address = self.local_slots(index, storage, bytes)?;
                    [self.word(address), self.word(0)]
                }
            };
            self.instance.locals.insert(index, address);
        }
        let end = self.instance.storage_end;
        if self.unit.frame.is_none() && end > first {
            self.program.info.local_bytes = self.program.info.local_bytes.max(end);
            self.emit(Op::FreshLocals { first: first / 4, words: (end - first) / 4 }, &[], &[]);
        }
        Some(())
    }

    /// nvcc puts all of a function's variables in one block. Under `-G` it takes the address of each by adding
    /// its offset to the frame pointer, which shows where they start, so that each can have bounds of its own.
    fn local_slots(&mut self, variable: usize, storage: u32, bytes: u32) -> Option<u32> {
        let function = self.function();
        let split = self.program.debug && function.locals.len() == 1 && !function.frame_pointers.is_empty();
        let mut starts = vec![0, bytes];
        if split {
            let taken =
                function.instructions.iter().filter_map(|instruction| match &instruction.operands[..] {
                    [_, base, Operand::Integer(offset)] if self.is_frame_pointer(base) => {
                        u32::try_from(*offset).ok()
                    }
                    _ => None,
                });
            starts.extend(taken.filter(|&offset| offset < bytes));
            starts[2..].sort_unstable();
            starts[1..].rotate_left(1);
            starts.dedup();
        }
        let mut pieces = Vec::new();
        for (&start, &end) in starts.iter().zip(&starts[1..]) {
            let key = (variable, storage, start);
            if !self.local_addresses.contains_key(&key) {
                let (kind, name) = (MemoryKind::Local, function.name.clone());
                let slot = Slot { kind, name, address: 0, bytes: end - start, storage: storage + start };
                self.local_addresses.insert(key, self.program.local.add(slot)?);
            }
            pieces.push((start, self.local_addresses[&key]));
        }
        let address = pieces.first().map_or(0, |piece| piece.1);
        self.instance.pieces = if split { pieces } else { Vec::new() };
        Some(address)
    }

    fn is_frame_pointer(&self, operand: &Operand) -> bool {
        matches!(operand, Operand::Register(register) if self.function().frame_pointers.contains(&register.word))
    }

    /// The address that `base + offset` stands for, if `base` is the pointer to a frame that has been split.
    pub fn frame_address(&mut self, base: &Operand, offset: i64) -> Option<Value> {
        let pieces = &self.instance.pieces;
        let before = pieces.partition_point(|piece| i64::from(piece.0) <= offset);
        let &(start, address) =
            pieces.get(before.saturating_sub(1)).filter(|_| self.is_frame_pointer(base))?;
        Some([self.word(address.wrapping_add(offset as u32).wrapping_sub(start)), self.word(LOCAL_WINDOW)])
    }

    pub fn reserve_stack(&mut self) {
        if !self.routines.is_empty() {
            let storage = self.program.info.local_bytes.next_multiple_of(256);
            let name = self.program.info.name.as_str().into();
            let slot = Slot { kind: MemoryKind::Local, name, address: 0, bytes: STACK_BYTES, storage };
            self.program.stack = self.program.local.add(slot).map(|_| self.program.local.slots.len() - 1);
        }
    }

    pub fn offset_by(&mut self, address: Value, offset: i64) -> Value {
        let offset = self.number(offset as u64);
        self.apply(integer::add_64(), 2, &[address, offset], &[])
    }

    /// A symbol's address within its own state space.
    pub fn symbol_value(&mut self, symbol: Symbol, offset: i64) -> Lowered<Value> {
        let index = match symbol {
            Symbol::Function(index) => return Ok(self.number(self.module.function_address(index))),
            Symbol::Variable(index) => index,
        };
        let variable = &self.module.syntax.variables[index];
        let address = match variable.space {
            Space::Global | Space::Constant => self.module.addresses[index],
            Space::Shared => self.shared_address(index).map(u64::from),
            Space::Parameter => {
                self.kernel_parameters.get(&index).map(|at| PARAMETER_ADDRESS + at.offset as u64)
            }
            Space::Local => {
                let address = *self.instance.locals.get(&index).ok_or(UNSUPPORTED)?;
                return Ok(self.offset_by(address, offset));
            }
        };
        let address =
            address.ok_or_else(|| Reject::Unsupported(Some(format!("the address of {}", variable.name))))?;
        Ok(self.number(address.wrapping_add_signed(offset)))
    }

    /// The shared memory that the driver keeps for cooperative groups.
    pub fn reserved_shared(&mut self) -> Lowered<Value> {
        let name = "reserved shared memory".into();
        let slot = Slot { kind: MemoryKind::Shared, name, address: 0, bytes: 1024, storage: 0 };
        let address = self.shared_slot(Some(usize::MAX), slot).ok_or(UNSUPPORTED)?;
        self.program.reserved_shared = self.program.shared.near(address);
        Ok(self.number(address.into()))
    }

    fn shared_slot(&mut self, key: Option<usize>, slot: Slot) -> Option<u32> {
        if !self.shared_addresses.contains_key(&key) {
            self.shared_addresses.insert(key, self.program.shared.add(slot)?);
        }
        Some(self.shared_addresses[&key])
    }

    fn shared_address(&mut self, index: usize) -> Option<u32> {
        let variable = &self.module.syntax.variables[index];
        // Every `extern __shared__` array is the same memory.
        let key = (!variable.external).then_some(index);
        let first_use = !self.shared_addresses.contains_key(&key);
        let (kind, bytes) = match key {
            Some(_) => (MemoryKind::Shared, u32::try_from(variable.bytes).ok()?),
            None => (MemoryKind::DynamicShared, 0),
        };
        let slot = Slot { kind, name: variable.name.as_str().into(), address: 0, bytes, storage: 0 };
        let address = self.shared_slot(key, slot)?;
        if key.is_some() && first_use {
            let total = &mut self.program.info.static_shared_bytes;
            *total = total.next_multiple_of(variable.align as u32) + bytes;
        }
        Some(address)
    }
}
