//! One thread's access or fence.

use std::collections::BTreeMap;

use super::instruction::Instruction;
use super::order::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub block: u64,
    pub index: u32,
}

impl Thread {
    pub fn warp(self) -> (u64, u32) {
        (self.block, self.index / 32)
    }
}

/// A run of bytes. A fence has an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// The block whose shared memory it is; `None` in global memory.
    pub owner: Option<u64>,
    pub start: u64,
    pub end: u64,
}

impl Location {
    /// The bytes that both have.
    pub fn overlap(self, other: Location) -> Option<Location> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (self.owner == other.owner && start < end).then_some(Location { start, end, ..self })
    }

    pub fn contains(self, other: Location) -> bool {
        self.overlap(other) == Some(other)
    }

    pub fn bytes(self) -> impl Iterator<Item = Location> {
        (self.start..self.end).map(move |start| Location { start, end: start + 1, ..self })
    }

    /// The aligned 16 bytes around it. No access is wider, and each is aligned, so those that overlap share them.
    pub fn neighbourhood(self) -> (Option<u64>, u64) {
        (self.owner, self.start / 16)
    }
}

#[derive(Debug)]
pub struct Event {
    /// Its place in the execution.
    pub time: usize,
    pub thread: Thread,
    pub line: u32,
    pub instruction: Instruction,
    pub location: Location,
    pub writes: bool,
    /// Whether it left other bytes than it found.
    pub changes: bool,
    pub node: Node,
    /// For the start of a `cp.async`.
    pub flight: Option<Flight>,
    /// For a strong read, the releases that it observes, each with the write of its pattern.
    pub observed: Releases,
    /// For a strong write, the releases that a reader of its value observes.
    pub published: Releases,
}

/// The times of releases, and of their writes.
pub type Releases = BTreeMap<usize, usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flight {
    NeverAwaited,
    AwaitedAt(usize),
}

impl Event {
    /// Whether the scope of each includes the other's thread.
    pub fn in_scope_of(&self, other: &Event) -> bool {
        self.thread.block == other.thread.block
            || !(self.instruction.block_scope || other.instruction.block_scope)
    }

    /// Morally strong as PTX has it, where volatile is as good as relaxed.
    pub fn is_strong_with(&self, other: &Event) -> bool {
        self.instruction.strong
            && other.instruction.strong
            && self.location == other.location
            && self.in_scope_of(other)
    }
}
