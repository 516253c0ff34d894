//! The form in which a kernel runs: calls inlined, types and modifiers decoded, registers of one word.

mod access;
mod matrix;
mod usage;

use std::sync::Arc;

pub use access::{Cache, Features, Fence, Manner, Memory, MemoryOrder, Point, Scope, Strength};
pub use matrix::{Element, Matrix, Product, ROW_ALIGNMENT};

use crate::alu::{Alu, Operands};
use crate::memory::layout::Layout;
use crate::{Frame, KernelInfo};

/// A kernel may have this many instructions, and this many points.
pub const MAX_INSTRUCTIONS: usize = 1 << 20;

/// A register before allocation.
pub type Virtual = u32;
/// Marks a [`Virtual`] as an index into [`Program::constants`].
pub const VIRTUAL_CONSTANT: Virtual = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Word(u32),
    /// The word at this offset of the parameter block.
    Parameter(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction<R> {
    pub op: Op,
    pub operands: Operands<R>,
    pub inputs: u8,
    pub outputs: u8,
    /// An index into [`Program::sites`].
    pub site: u32,
}

impl<R> Instruction<R> {
    pub fn inputs(&self) -> &[R] {
        &self.operands.inputs[..self.inputs.into()]
    }

    pub fn outputs(&self) -> &[R] {
        &self.operands.outputs[..self.outputs.into()]
    }

    pub fn inputs_mut(&mut self) -> &mut [R] {
        &mut self.operands.inputs[..self.inputs.into()]
    }

    pub fn outputs_mut(&mut self) -> &mut [R] {
        &mut self.operands.outputs[..self.outputs.into()]
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Op {
    Alu(Alu),
    /// Marks the output as never written.
    Undefine,
    Special(Special),
    /// The inputs are the two words of an address, then any data.
    Load(Memory),
    Store(Memory),
    Atomic(Memory, Atomic),
    /// The inputs are the destination, the source, and how many bytes to read; the rest become zero.
    CopyAsync {
        bytes: u8,
    },
    CommitCopies,
    /// The input is how many of the latest groups of copies may stay in flight.
    AwaitCopies,
    Fence(Fence),
    /// `griddepcontrol.wait`, and `griddepcontrol.launch_dependents`.
    AwaitLaunch,
    TriggerLaunch,
    /// The inputs are the barrier's number, the thread count or 0, and a predicate to reduce.
    Barrier(Barrier),
    /// The inputs are the member mask, then the operands.
    Collective(Collective),
    Matrix(Matrix),
    /// The inputs are the handle, three coordinates, then any data.
    Texture(Sampling),
    /// Marks these words of local memory as uninitialised, as a function starts.
    FreshLocals {
        first: u32,
        words: u32,
    },
    Builtin(Builtin),
    /// Moves a word of an argument or a result across a call that is not inlined.
    PutArgument(u32),
    GetArgument(u32),
    /// Calls an entry of [`Program::routines`]. The callee's registers are saved.
    Call(u32),
    /// Gives the address of this many fresh bytes of the thread's stack, until its routine returns.
    StackFrame(u32),
    /// An index into [`Program::unsupported`].
    Unsupported(u32),
    /// Ends a basic block, and charges for it.
    End(End, Cost),
}

/// Targets are basic blocks until the code is laid out, and instructions after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Jump(u32),
    /// On the predicate in the first input: where it holds, and where it does not.
    Branch([u32; 2]),
    Return,
    Exit,
}

impl End {
    pub fn targets(&self) -> &[u32] {
        match self {
            End::Jump(target) => std::slice::from_ref(target),
            End::Branch(targets) => targets,
            End::Return | End::Exit => &[],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [u32] {
        match self {
            End::Jump(target) => std::slice::from_mut(target),
            End::Branch(targets) => targets,
            End::Return | End::Exit => &mut [],
        }
    }
}

/// The instructions of the PTX text that a basic block stands for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub all: u32,
    pub f64: u32,
    pub special: u32,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Cost) {
        *self = Cost {
            all: self.all + other.all,
            f64: self.f64 + other.f64,
            special: self.special + other.special,
        };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    GridSize(u8),
    Lane,
    Warp,
    Warps,
    Multiprocessor,
    Multiprocessors,
    ActiveMask,
    DynamicShared,
    TotalShared,
    /// Two words: cycles, or nanoseconds.
    Clock,
    Timer,
    /// Two words: where a cooperative launch keeps its barrier.
    GridWorkspace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Add,
    AddFloat,
    AddHalves,
    AddBrains,
    Minimum {
        signed: bool,
    },
    Maximum {
        signed: bool,
    },
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    Exchange,
    CompareAndSwap,
    /// On an `mbarrier`. The operand's words are the arrivals, and how many of them leave for good.
    Arrive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub kind: BarrierKind,
    /// Every thread must use this very instruction, as with `__syncthreads`.
    pub aligned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Sync,
    /// Only waits for the other lanes, ahead of a [`Matrix`] step.
    WholeWarp,
    Up,
    Down,
    Butterfly,
    Index,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Atomic),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// Float coordinates on this many axes. A layer is the third coordinate, as an integer.
    Sample { axes: u8, layered: bool },
    /// One channel of the four texels that bilinear filtering would use.
    Gather { channel: u8 },
    /// Integer coordinates.
    Fetch,
    /// A surface access, whose first coordinate is in bytes.
    Surface { store: bool, bytes: u8, outside: Outside },
    /// The width, height or depth.
    Size { axis: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    Trap,
    Clamp,
    Zero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Print,
    AssertFail,
    Malloc,
    Free,
    Trap,
    Sleep,
}

/// A source location within its caller's.
pub struct Place {
    pub function: Arc<str>,
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    pub caller: Option<u32>,
    /// Equal for places whose stacks have the same files and lines.
    pub identity: u64,
}

#[derive(Clone, Copy)]
pub struct Site {
    pub place: u32,
    pub ptx_line: u32,
}

/// A function that is really called, because it is recursive or reached through a pointer.
#[derive(Clone, Copy, Default)]
pub struct Routine {
    pub start: u32,
    /// It uses the registers from [`Program::kernel_registers`] up to this one.
    pub registers_end: u32,
    /// Its stack frame on the card; 0 if it has none there, or that is not known.
    pub card_frame_bytes: u32,
}

#[derive(Default)]
pub struct Program {
    pub info: KernelInfo,
    pub debug: bool,
    pub code: Vec<Instruction<u16>>,
    pub start: u32,
    pub routines: Vec<Routine>,
    pub kernel_registers: u32,
    pub registers: u32,
    pub constants: Vec<Constant>,
    pub shared: Layout,
    /// The slot of `shared` that the driver keeps for cooperative groups, which starts as zeros.
    pub reserved_shared: Option<usize>,
    pub local: Layout,
    /// The slot of `local` that routines keep their frames in.
    pub stack: Option<usize>,
    pub places: Vec<Place>,
    pub sites: Vec<Site>,
    pub unsupported: Vec<String>,
    pub points: Vec<Point>,
    /// For each instruction, the index of its first point.
    pub first_points: Vec<u32>,
    pub features: Features,
    pub usages: usage::Usages,
}

impl Program {
    pub fn site(&self, pc: u32) -> Site {
        self.sites[self.code[pc as usize].site as usize]
    }

    /// Equal for instructions from the same source line, or without line information from the same PTX line.
    pub fn identity(&self, pc: u32) -> u64 {
        let site = self.site(pc);
        let place = &self.places[site.place as usize];
        if place.line == 0 { crate::hash::mix(place.identity, site.ptx_line.into()) } else { place.identity }
    }

    pub fn stack_at(&self, pc: u32) -> Vec<Frame> {
        let place = |index: u32| &self.places[index as usize];
        std::iter::successors(Some(place(self.site(pc).place)), |inner| inner.caller.map(place))
            .map(|Place { function, file, line, column, .. }| Frame {
                function: function.to_string(),
                file: file.to_string(),
                line: *line,
                column: *column,
            })
            .collect()
    }

    /// The instruction that ends the basic block at `pc`.
    pub fn block_end(&self, pc: u32) -> u32 {
        pc + self.code[pc as usize..].iter().take_while(|step| !matches!(step.op, Op::End(..))).count() as u32
    }

    /// Whether control can pass from one instruction to another within a routine.
    pub fn reaches(&self, from: u32, to: u32) -> bool {
        let (mut seen, mut pending) = (vec![false; self.code.len()], vec![from]);
        while let Some(pc) = pending.pop() {
            if !std::mem::replace(&mut seen[pc as usize], true) {
                match &self.code[pc as usize].op {
                    Op::End(end, _) => pending.extend(end.targets()),
                    _ => pending.push(pc + 1),
                }
            }
        }
        seen[to as usize]
    }
}
