//! Launch shapes for sums and statistics. The first of each list is the built-in choice, made on an H200.

use super::Kind;
use super::tree::Tree;
use crate::DType;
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
    let (case, shapes) = match (tree.kind, tree.input.dtype) {
        (Kind::Sum, DType::F64) => ("sum f64", [of(8, 3), of(4, 4), of(8, 2)]),
        (Kind::Sum, _) if aligned => ("sum", [of(16, 3), of(16, 2), of(8, 4)]),
        (Kind::Sum, _) => ("sum unaligned", [of(8, 4), of(8, 3), of(16, 3)]),
        (_, DType::U8) => ("statistics u8", [of(16, 2), of(8, 3), of(8, 2)]),
        (_, DType::F64) => ("statistics f64", [of(8, 2), of(4, 2), of(8, 1)]),
        _ => ("statistics", [of(8, 2), of(16, 2), of(8, 3)]),
    };
    queue.tuned(case, shapes)
}
