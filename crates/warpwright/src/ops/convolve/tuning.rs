//! Launch shapes. In each list the first that fits is the built-in choice.

use super::Filter;

/// A shape of `tiled.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct TileShape {
    pub threads: usize,
    /// Neighbouring values that a thread filters vertically.
    pub loaded: usize,
    /// Neighbouring values that a thread filters horizontally.
    pub stored: usize,
    /// Rows between two barriers.
    pub step: usize,
}

const fn tile(threads: usize, loaded: usize, stored: usize, step: usize) -> TileShape {
    TileShape { threads, loaded, stored, step }
}

const SHORT: &[TileShape] = &[
    tile(128, 2, 4, 8),
    tile(128, 2, 8, 8),
    tile(256, 2, 4, 8),
    tile(128, 4, 4, 8),
    tile(128, 4, 8, 8),
    tile(128, 2, 4, 16),
    tile(128, 2, 8, 16),
    tile(64, 4, 4, 8),
    tile(64, 4, 8, 8),
    tile(160, 2, 4, 8),
    tile(160, 2, 8, 8),
    tile(128, 4, 4, 4),
];
const SHORT_NARROW: &[TileShape] = &[
    tile(128, 4, 16, 8),
    tile(128, 4, 8, 8),
    tile(128, 4, 4, 8),
    tile(64, 4, 16, 8),
    tile(64, 4, 8, 8),
    tile(64, 4, 4, 8),
    tile(128, 2, 8, 8),
    tile(128, 2, 4, 8),
    tile(128, 4, 8, 4),
];
const LONG: &[TileShape] = &[
    tile(512, 1, 8, 16),
    tile(256, 1, 8, 16),
    tile(512, 1, 16, 16),
    tile(256, 2, 8, 16),
    tile(256, 2, 8, 8),
    tile(128, 2, 8, 16),
    tile(128, 2, 8, 8),
    tile(384, 1, 8, 16),
    tile(384, 1, 8, 32),
];
const ANY: &[TileShape] = &[tile(256, 1, 4, 8)];

pub(super) fn tile_shapes(filter: &Filter) -> impl Iterator<Item = TileShape> {
    let shapes = match (filter.along_y.taps.len(), filter.reader.input().dtype.size()) {
        (..=21, ..=2) => SHORT_NARROW,
        (..=21, _) => SHORT,
        _ => LONG,
    };
    shapes.iter().chain(ANY).copied()
}

/// Rows that a block of `tiled.cu` walks.
pub(super) const BLOCK_ROWS: &[usize] = &[32, 16, 24, 40, 48, 64, 96, 128, 192];

/// Threads, and rows for each, in `long.cu`.
pub(super) const LONG_SHAPES: &[(usize, usize)] = &[(128, 32), (256, 16), (128, 16), (256, 32), (128, 24)];
