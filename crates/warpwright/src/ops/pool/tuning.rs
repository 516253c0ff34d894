//! Launch shapes for pooling. The first of each list is the built-in choice.

use std::fmt::Display;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    pub threads: usize,
    /// Outputs that a thread makes, one below the other.
    pub rows: usize,
}

const fn tile(threads: usize, rows: usize) -> Tile {
    Tile { threads, rows }
}

const WIDE: &[Tile] = &[
    tile(128, 1),
    tile(256, 1),
    tile(512, 1),
    tile(64, 1),
    tile(128, 2),
    tile(256, 2),
    tile(64, 2),
    tile(128, 4),
    tile(64, 4),
];
const NARROW: &[Tile] =
    &[tile(128, 4), tile(256, 4), tile(128, 8), tile(256, 8), tile(128, 2), tile(256, 2), tile(128, 1)];

pub(super) fn unrolled(
    pack_bytes: usize,
    overlapping: bool,
    input_bytes: usize,
) -> (impl Display, &'static [Tile]) {
    let large = input_bytes > 32 << 20;
    (format!("pool {pack_bytes} {overlapping} {large}"), if pack_bytes == 16 { WIDE } else { NARROW })
}
