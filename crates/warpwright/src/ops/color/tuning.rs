//! Launch shapes.

use super::conversion::Conversion;
use super::gpu::Walk;
use crate::gpu::Queue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SpanShape {
    /// Pixels or values for a thread: 4, 8 or 16.
    pub items: usize,
    /// In a block: a power of two.
    pub warps: usize,
}

/// What a thread may load or store. Its block's stage then fits any card.
const MOST_BYTES: usize = 64;
/// With fewer items than this for each multiprocessor, threads take less each.
const SMALL: usize = 40_000;

/// The most items, up to `most`, that leave few lanes idle at the end of a run.
pub(super) fn items_for(walk: &Walk, item_bytes: usize, most: usize) -> usize {
    let fills = |items: usize| walk.runs.length.next_multiple_of(32 * items) <= walk.runs.length * 5 / 4;
    let mut choices = [16, 8].into_iter();
    choices.find(|&items| items <= most && items * item_bytes <= MOST_BYTES && fills(items)).unwrap_or(4)
}

pub(super) fn for_conversion(queue: &Queue, conversion: &Conversion, planar: bool, walk: &Walk) -> SpanShape {
    let bytes = conversion.input.bytes().max(conversion.output.bytes());
    let small = walk.items() < SMALL * queue.limits().multiprocessors;
    let built_in = SpanShape { items: items_for(walk, bytes, if small { 8 } else { 16 }), warps: 8 };
    let others =
        [4, 8, 16].into_iter().flat_map(|items| [2, 4, 8, 16].map(|warps| SpanShape { items, warps }));
    let others =
        others.filter(|&shape| shape != built_in && shape.items * bytes * shape.warps <= 16 * MOST_BYTES);
    let (layout, size) = (if planar { "chw" } else { "hwc" }, if small { "small" } else { "large" });
    let case = format_args!("{conversion} {layout} {size} {}", built_in.items);
    queue.tuned(case, std::iter::once(built_in).chain(others))
}
