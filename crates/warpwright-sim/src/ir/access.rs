//! How instructions use memory, in the terms of PTX's memory model.

use super::usage::Usages;
use super::{Atomic, Builtin, Op, Program, Sampling};
use crate::Action;
use crate::hash::Map;

/// The threads that a strong access or a fence deals with. Without cluster launches, a cluster is one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Block,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Strength {
    #[default]
    Plain,
    Volatile,
    Atomic(Scope),
}

impl Strength {
    /// `None` for an access that is not strong.
    pub fn scope(self) -> Option<Scope> {
        match self {
            Strength::Plain => None,
            Strength::Volatile => Some(Scope::System),
            Strength::Atomic(scope) => Some(scope),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemoryOrder {
    pub acquires: bool,
    pub releases: bool,
}

impl MemoryOrder {
    pub const RELAXED: MemoryOrder = MemoryOrder { acquires: false, releases: false };
    pub const ACQUIRE: MemoryOrder = MemoryOrder { acquires: true, releases: false };
    pub const RELEASE: MemoryOrder = MemoryOrder { acquires: false, releases: true };
    pub const BOTH: MemoryOrder = MemoryOrder { acquires: true, releases: true };
}

/// The way that a plain load takes to global memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Cache {
    #[default]
    Ordinary,
    /// Past the multiprocessor's own cache, as with `__ldcg`.
    Bypassed,
    /// Through the texture cache, which stores do not update.
    ReadOnly,
}

/// All that the memory model needs to know about a load, a store or an atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Manner {
    pub strength: Strength,
    pub order: MemoryOrder,
    pub cache: Cache,
    /// The size of one element: a vector access is one operation for each.
    pub element_bytes: u8,
    /// A `red`, whose read observes nothing.
    pub is_reduction: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub offset: i32,
    /// 1, 2, 4, 8 or 16.
    pub bytes: u8,
    /// Fewer, for a vector load in optimised code whose last elements nothing uses.
    pub used_bytes: u8,
    pub manner: Manner,
}

impl Memory {
    pub fn new(offset: i32, bytes: u8, manner: Manner) -> Memory {
        Memory { offset, bytes, used_bytes: bytes, manner }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Fence {
    pub scope: Scope,
    pub order: MemoryOrder,
}

/// One instruction's use of memory. A `cp.async` has two points: its read, and then its write.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub pc: u32,
    /// `Read`, `Write` or `Atomic`.
    pub action: Action,
    pub manner: Manner,
    pub atomic: Option<Atomic>,
    /// The first point that does the same on the same source line, as unrolled copies do.
    pub original: u32,
    /// The point that stands for it in footprints: its original, unless the verdict on a race may depend on how this
    /// very copy is used.
    pub family: u32,
}

impl Point {
    #[inline]
    pub fn writes(&self) -> bool {
        self.action != Action::Read
    }

    #[inline]
    pub fn is_strong(&self) -> bool {
        self.manner.strength != Strength::Plain
    }

    pub fn is_volatile(&self) -> bool {
        self.manner.strength == Strength::Volatile
    }

    /// Whether it is a strong read, which can learn of another thread's write.
    pub fn observes(&self) -> bool {
        self.is_strong() && self.action != Action::Write && !self.manner.is_reduction
    }

    /// Whether the two are morally strong, or would be if volatile were no exception, for threads within `scope`.
    pub fn is_strong_with(&self, other: &Point, scope: Scope) -> bool {
        self.includes(scope)
            && other.includes(scope)
            && self.manner.element_bytes == other.manner.element_bytes
    }

    /// Whether no two threads within `scope` can race at these two points.
    #[inline]
    pub fn gets_on_with(&self, other: &Point, scope: Scope) -> bool {
        let are_atomic = self.is_strong_with(other, scope) && !self.is_volatile() && !other.is_volatile();
        are_atomic || !self.writes() && !other.writes()
    }

    /// Whether it is strong for all the threads within `scope`.
    pub fn includes(&self, scope: Scope) -> bool {
        self.manner.strength.scope() >= Some(scope)
    }
}

/// What a program does anywhere in its code, where that decides how it has to be run.
#[derive(Clone, Copy, Default)]
pub struct Features {
    /// It has a fence, or an access with a memory order.
    pub orders_memory: bool,
    pub has_atomics: bool,
    pub uses_heap: bool,
}

impl Program {
    /// Lists the points and the features of finished code.
    pub fn survey(&mut self) {
        let mut originals = Map::default();
        for pc in 0..self.code.len() as u32 {
            let op = self.code[pc as usize].op;
            self.first_points.push(self.points.len() as u32);
            for (action, manner) in uses_of_memory(op) {
                let atomic = if let Op::Atomic(_, atomic) = op { Some(atomic) } else { None };
                let number = self.points.len() as u32;
                let original = *originals.entry((self.identity(pc), action, manner)).or_insert(number);
                self.points.push(Point { pc, action, manner, atomic, original, family: original });
                self.features.orders_memory |= manner.order != MemoryOrder::RELAXED;
            }
            match op {
                Op::Fence(_) => self.features.orders_memory = true,
                Op::Atomic(..) => self.features.has_atomics = true,
                Op::Builtin(Builtin::Malloc | Builtin::Free) => self.features.uses_heap = true,
                _ => {}
            }
        }
        if self.points.iter().any(Point::is_strong) {
            self.points.iter_mut().zip(0..).for_each(|(point, number)| point.family = number);
        }
        self.usages = Usages::new(self.points.len());
    }
}

fn uses_of_memory(op: Op) -> Vec<(Action, Manner)> {
    let plain = |element_bytes| Manner { element_bytes, ..Manner::default() };
    let cached = |element_bytes| Manner { cache: Cache::ReadOnly, ..plain(element_bytes) };
    match op {
        Op::Load(memory) => vec![(Action::Read, memory.manner)],
        Op::Store(memory) => vec![(Action::Write, memory.manner)],
        Op::Atomic(memory, _) => vec![(Action::Atomic, memory.manner)],
        Op::CopyAsync { bytes } => vec![(Action::Read, plain(bytes)), (Action::Write, plain(bytes))],
        Op::Texture(Sampling::Surface { store: true, bytes, .. }) => vec![(Action::Write, plain(bytes))],
        Op::Texture(Sampling::Surface { bytes, .. }) => vec![(Action::Read, cached(bytes))],
        Op::Texture(_) => vec![(Action::Read, cached(0))],
        Op::Builtin(Builtin::Print | Builtin::AssertFail) => vec![(Action::Read, plain(0))],
        _ => Vec::new(),
    }
}
