//! Launch shapes. The built-in ones were chosen on an NVIDIA H200, from these times in µs with 8 warps:
//!
//! | Pixels a thread | gray-frame | matrix-frame | gray-batch | matrix-batch | hsv-batch | lab-batch |
//! |---|---|---|---|---|---|---|
//! | 4 | 5.5 | 6.6 | 83 | 116 | 158 | 238 |
//! | 8 | 5.1 | 6.2 | 66 | 97 | 131 | 192 |
//! | 16 | 5.2 | 6.5 | 63 | 97 | 117 | 171 |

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

const WARPS: usize = 8;
/// That a warp demosaics: an even number. On an H200, `bayer` takes 38.2 µs with 2, 36.7 with 4 and 37.7 with 8.
pub(super) const BAYER_ROWS: usize = 4;
/// Registers leave room for few warps, which small blocks use better.
const BAYER_WARPS: usize = 4;
/// What a thread may load or store, unless four items are more. A block's stage then fits any card.
const MOST_BYTES: usize = 48;
/// With fewer pixels than this for each multiprocessor, threads take less each.
const SMALL: usize = 40_000;

fn item_counts(item_bytes: usize) -> impl Iterator<Item = usize> {
    [16, 8, 4].into_iter().filter(move |&items| items == 4 || items * item_bytes <= MOST_BYTES)
}

/// The most items, up to `most`, that leave few lanes idle at the end of a run.
pub(super) fn built_in(walk: &Walk, item_bytes: usize, most: usize) -> SpanShape {
    let fills = |items: usize| walk.runs.length.next_multiple_of(32 * items) <= walk.runs.length * 5 / 4;
    let items = item_counts(item_bytes).find(|&items| items <= most && fills(items)).unwrap_or(4);
    SpanShape { items, warps: WARPS }
}

pub(super) fn for_mosaic(conversion: &Conversion, walk: &Walk) -> SpanShape {
    let bytes = conversion.input.bytes().max(conversion.output.bytes());
    SpanShape { warps: BAYER_WARPS, ..built_in(walk, bytes, 16) }
}

pub(super) fn for_conversion(queue: &Queue, conversion: &Conversion, planar: bool, walk: &Walk) -> SpanShape {
    let bytes = conversion.input.bytes().max(conversion.output.bytes());
    let small = walk.items() < SMALL * queue.limits().multiprocessors;
    let first = built_in(walk, bytes, if small { 8 } else { 16 });
    let others = item_counts(bytes).flat_map(|items| [4, WARPS].map(|warps| SpanShape { items, warps }));
    let (layout, size) = (if planar { "chw" } else { "hwc" }, if small { "small" } else { "large" });
    let case = format_args!("{conversion} {layout} {size} {}", first.items);
    queue.tuned(case, std::iter::once(first).chain(others.filter(|&shape| shape != first)))
}
