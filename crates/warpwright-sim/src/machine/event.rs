//! What the machine tells an observer. It never learns what the observer makes of it.

use super::taint::Mark;
use crate::alu::row::Row;
use crate::alu::{Alu, File};
use crate::ir::{Fence, Point};
use crate::memory::spread::Spread;
use crate::{Cause, Counts};

/// The warp that does something, and where it is in the code.
#[derive(Clone, Copy)]
pub struct Actor {
    /// Numbers the blocks that are resident at one time. A later block takes over the seat of one that has ended.
    pub seat: usize,
    pub block: u64,
    pub warp: u32,
    pub pc: u32,
}

impl Actor {
    /// The index within its block of a lane's thread.
    #[inline]
    pub fn thread(&self, lane: usize) -> u32 {
        32 * self.warp + lane as u32
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Constant,
    Parameters,
    Local,
}

/// A valid access by some lanes to one buffer. A store is announced before it is made, and an atomic after.
#[derive(Clone, Copy)]
pub struct MemoryAccess<'a> {
    /// An index into the program's points.
    pub point: u32,
    pub code: &'a Point,
    pub space: Space,
    /// The generic address of the buffer.
    pub buffer: u64,
    pub spread: &'a Spread,
    /// The lanes that change the bytes they write, taken in the order in which they write.
    pub changes: &'a dyn Fn() -> u32,
}

impl MemoryAccess<'_> {
    #[inline(always)]
    pub fn address(&self, lane: usize) -> u64 {
        self.buffer + self.spread.offset(lane) as u64
    }
}

/// Lanes of one warp that wait at one instruction.
#[derive(Clone, Copy)]
pub struct Waiter {
    pub actor: Actor,
    pub lanes: u32,
    pub at_barrier: bool,
}

/// A barrier that lets its threads through.
pub struct Opening<'a> {
    pub number: usize,
    pub waiters: &'a [Waiter],
    /// It names no count of threads.
    pub is_uncounted: bool,
    /// Every thread of the block waits at it, or has exited and need not be counted.
    pub takes_everyone: bool,
}

#[expect(unused_variables, reason = "an observer overrides only the events that it needs")]
pub trait Observer {
    /// Whether the machine should follow which values are uninitialised.
    const WANTS_DEFINEDNESS: bool;

    fn block_started(&mut self, seat: usize, block: u64) {}
    /// A block gets the processor, for the first time or after another has had it.
    fn block_resumed(&mut self, seat: usize) {}
    fn block_ended(&mut self, seat: usize) {}
    fn exited(&mut self, actor: &Actor, lanes: u32) {}

    fn accessed(&mut self, actor: &Actor, access: &MemoryAccess);
    /// A valid access to a whole row of local memory. It is by far the commonest in `-G` code.
    fn accessed_local_row(&mut self);
    /// A `cp.async` takes its source or its destination, or gives it back. Both are also accesses.
    fn copy_began(&mut self, actor: &Actor, access: &MemoryAccess) {}
    fn copy_ended(&mut self, actor: &Actor, access: &MemoryAccess) {}

    fn fenced(&mut self, actor: &Actor, lanes: u32, fence: Fence) {}
    /// `bar.arrive`.
    fn arrived(&mut self, actor: &Actor, lanes: u32, barrier: usize) {}
    fn barrier_opened(&mut self, opening: &Opening);
    /// `__syncwarp`. Of the lanes that it names, those that did not come have exited.
    fn warp_synced(&mut self, actor: &Actor, named: u32, came: u32) {}
    /// A shuffle or a vote, with each lane's mask.
    fn lanes_met(&mut self, actor: &Actor, lanes: u32, masks: &Row) {}
    fn awaited_launch(&mut self, actor: &Actor, lanes: u32) {}
    fn triggered_launch(&mut self, actor: &Actor, lanes: u32) {}

    /// Some lanes cannot do what their instruction says, or end the kernel on purpose.
    fn faulted(&mut self, actor: &Actor, lanes: u32, cause: Cause, address: Option<u64>);
    /// An uninitialised value made a difference.
    fn used_undefined(&mut self, actor: &Actor, cause: Cause, mark: Mark) {}
    /// Whether it wants some initialised bytes followed as if they were not.
    fn distrusts_memory(&self) -> bool;
    /// For each lane of a read, a bit for each such byte.
    fn distrusted(&self, actor: &Actor, access: &MemoryAccess) -> [u16; 32];
    /// No thread can go on. These are the waiting ones of one block.
    fn deadlocked(&mut self, waiters: &[Waiter], cause: Cause);

    /// A warp's turn begins, after so many instructions. Returns whether to announce its arithmetic.
    fn turn_began(&mut self, actor: &Actor, instructions: u64) -> bool;
    fn computing(&mut self, pc: u32, alu: Alu, inputs: &[u16], file: &File, instructions: u64);
    fn turn_ended(&mut self, instructions: u64, is_alive: bool, has_polled: bool);

    /// Adds what it has counted.
    fn count(&self, counts: &mut Counts);
    /// Whether it can go no further with this run. It is asked after each block, and every so often within one.
    fn wants_restart(&self) -> bool;
}
