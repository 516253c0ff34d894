//! Launch shapes for small windows. The first of each list is the built-in choice, made on an H200.

use crate::gpu::Queue;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    pub threads: usize,
    /// Outputs that a thread makes, one below the other.
    pub rows: usize,
}

const fn of(threads: usize, rows: usize) -> Tile {
    Tile { threads, rows }
}

/// Each list has a tile of one row, which fits any window.
pub(super) fn tile(
    queue: &Queue,
    pack_bytes: usize,
    overlapping: bool,
    fits: impl Fn(&Tile) -> bool,
) -> Tile {
    let (case, tiles) = match (pack_bytes, overlapping) {
        (16, false) => ("pool wide packs", [of(128, 1), of(256, 1), of(128, 2), of(128, 4)]),
        (16, true) => ("pool wide packs overlapping", [of(128, 4), of(128, 2), of(256, 2), of(128, 1)]),
        (1, _) => ("pool bytes", [of(128, 8), of(128, 4), of(256, 4), of(128, 1)]),
        _ => ("pool narrow packs", [of(128, 4), of(128, 8), of(128, 2), of(128, 1)]),
    };
    queue.tuned(case, tiles.into_iter().filter(fits))
}
