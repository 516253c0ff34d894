//! Launch shapes for sums and statistics. The first of each list is the built-in choice.

use super::tree::Tree;
use crate::gpu::Queue;

/// How much memory traffic is in flight.
#[derive(Clone, Copy, Debug)]
pub(super) struct Depth {
    /// Lines that a thread loads before it uses the first.
    pub lines: usize,
    /// Blocks that must fit on a multiprocessor, which limits the registers.
    pub blocks: usize,
}

const fn of(lines: usize, blocks: usize) -> Depth {
    Depth { lines, blocks }
}

pub(super) fn depth(queue: &Queue, tree: &Tree, aligned: bool) -> Depth {
    let shapes = [
        of(8, 2),
        of(4, 2),
        of(16, 2),
        of(4, 3),
        of(8, 3),
        of(4, 4),
        of(8, 4),
        of(16, 4),
        of(4, 6),
        of(2, 4),
    ];
    queue.tuned(format_args!("{:?} {} {aligned}", tree.kind, tree.input.dtype), shapes)
}
