//! A launch as the machine and its observers see it.

use std::sync::Arc;

use super::event::Actor;
use crate::alu::row::{Row, first_lane};
use crate::ir::{Constant, Matrix, Op, Program, ROW_ALIGNMENT, Sampling};
use crate::memory::layout::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::memory::{Global, WORKSPACE_ADDRESS};
use crate::{Access, Action, Buffer, Call, Launch, MemoryKind, Thread};

pub struct Job {
    pub program: Arc<Program>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub parameters: Vec<u8>,
    pub shared_bytes: u32,
    pub call: Call,
    pub registers: u32,
    pub cooperative: bool,
    /// It may start while the kernel before it is running.
    pub starts_early: bool,
    /// Its code is optimised, and a load is no fault where its value is never used.
    pub ignores_unused_loads: bool,
    /// The blocks to run, if not all.
    pub chosen: Option<Vec<[u32; 3]>>,
}

/// The coordinates of the `index`th cell of a box, with x fastest.
pub fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Job {
    pub fn new(program: Arc<Program>, launch: &Launch) -> Job {
        Job {
            ignores_unused_loads: launch.ignores_unused_loads && !program.debug,
            program,
            grid: launch.grid,
            block: launch.block,
            parameters: launch.parameters.to_vec(),
            shared_bytes: launch.shared_bytes,
            call: launch.call,
            registers: launch.registers,
            cooperative: launch.cooperative,
            starts_early: launch.programmatic,
            chosen: launch.only_blocks.map(<[_]>::to_vec),
        }
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn grid_blocks(&self) -> u64 {
        self.grid.iter().map(|&blocks| u64::from(blocks)).product()
    }

    /// How many blocks are to run.
    pub fn blocks(&self) -> u64 {
        self.chosen.as_ref().map_or(self.grid_blocks(), |chosen| chosen.len() as u64)
    }

    /// The index in the grid of the block that runs at this position.
    pub fn block_at(&self, position: u64) -> u64 {
        let Some(chosen) = &self.chosen else { return position };
        let ([x, y, z], [width, height, _]) =
            (chosen[position as usize].map(u64::from), self.grid.map(u64::from));
        x + width * (y + height * z)
    }

    /// The barrier memory of a cooperative launch, or zero.
    pub fn workspace(&self) -> u64 {
        if self.cooperative { WORKSPACE_ADDRESS } else { 0 }
    }

    /// The program's constants, given the parameters.
    pub fn constants(&self) -> Vec<Row> {
        let byte = |offset: usize| self.parameters.get(offset).copied().unwrap_or(0);
        let row = |constant: &Constant| match *constant {
            Constant::Word(word) => Row::splat(word),
            Constant::Parameter(offset) => {
                Row::splat(u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(offset as usize + at))))
            }
        };
        self.program.constants.iter().map(row).collect()
    }

    /// The size of a slot of the program's shared layout.
    pub fn shared_slot_bytes(&self, slot: usize) -> u32 {
        let slot = &self.program.shared.slots[slot];
        if slot.kind == MemoryKind::DynamicShared { self.shared_bytes } else { slot.bytes }
    }

    /// The buffer at or near a generic address.
    pub fn buffer_near(&self, memory: &Global, address: u64) -> Option<Buffer> {
        let (shared, local) = (&self.program.shared, &self.program.local);
        match (address >> 32) as u32 {
            SHARED_WINDOW => shared
                .near(address as u32)
                .map(|slot| shared.slots[slot].describe(self.shared_slot_bytes(slot).into())),
            LOCAL_WINDOW => local
                .near(address as u32)
                .map(|slot| local.slots[slot].describe(local.slots[slot].bytes.into())),
            _ => memory.describe(address),
        }
    }

    /// What an instruction does, with no thread.
    fn describe_instruction(&self, pc: u32) -> Access {
        let (action, bytes) = match self.program.code[pc as usize].op {
            Op::Load(memory) => (Action::Read, memory.bytes),
            Op::Store(memory) => (Action::Write, memory.bytes),
            Op::Atomic(memory, _) => (Action::Atomic, memory.bytes),
            Op::CopyAsync { bytes } => (Action::Write, bytes),
            Op::Texture(Sampling::Surface { store, bytes, .. }) => {
                (if store { Action::Write } else { Action::Read }, bytes)
            }
            Op::Texture(_) => (Action::Read, 0),
            Op::Matrix(Matrix::Rows { are_written }) => {
                (if are_written { Action::Write } else { Action::Read }, ROW_ALIGNMENT)
            }
            Op::Barrier(_) | Op::Collective(_) | Op::Matrix(_) => (Action::Wait, 0),
            _ => (Action::Use, 0),
        };
        Access {
            action,
            bytes: bytes.into(),
            kernel: Some(self.program.info.name.clone()),
            thread: None,
            stack: self.program.stack_at(pc),
            ptx_line: self.program.site(pc).ptx_line,
            stream: self.call.stream,
            tag: self.call.tag,
        }
    }

    /// What the first of some lanes does at their instruction.
    pub fn describe_lanes(&self, actor: &Actor, lanes: u32) -> Access {
        self.describe(actor.block, actor.thread(first_lane(lanes)), actor.pc)
    }

    /// What a point does, with no thread.
    pub fn describe_point(&self, point: u32) -> Access {
        let point = &self.program.points[point as usize];
        Access { action: point.action, ..self.describe_instruction(point.pc) }
    }

    /// What a thread does at an instruction.
    pub fn describe(&self, block: u64, thread: u32, pc: u32) -> Access {
        Access { thread: Some(self.thread(block, thread)), ..self.describe_instruction(pc) }
    }

    pub fn thread(&self, block: u64, thread: u32) -> Thread {
        Thread { block: coordinates(block, self.grid), thread: coordinates(thread.into(), self.block) }
    }
}
