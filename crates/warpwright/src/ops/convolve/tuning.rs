//! Launch shapes, chosen on an H200. In each list the first that fits is the built-in choice.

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

// Beside each list, the workload that chose its first shape.
const SHORT: &[TileShape] = &[tile(128, 2, 4, 8), tile(256, 2, 4, 8), tile(128, 4, 4, 8)]; // sep5-large
const SHORT_NARROW: &[TileShape] = &[tile(128, 4, 16, 8), tile(128, 4, 8, 8), tile(256, 4, 16, 4)]; // blur5-rgb8
const MEDIUM_HALVES: &[TileShape] = &[tile(128, 2, 16, 16), tile(128, 2, 8, 16), tile(128, 4, 16, 8)]; // blur-planes
const MEDIUM_SMALL: &[TileShape] = &[tile(128, 2, 8, 8), tile(128, 2, 4, 8), tile(256, 2, 8, 8)]; // sep17-small
const MEDIUM: &[TileShape] = &[tile(128, 2, 4, 16), tile(128, 2, 4, 8), tile(256, 2, 8, 8)]; // sep17-large
const LONG: &[TileShape] = &[tile(128, 2, 8, 16), tile(256, 2, 8, 8), tile(512, 1, 8, 16)]; // sep33-large
const LONGEST: &[TileShape] = &[tile(512, 1, 8, 16), tile(256, 2, 8, 16), tile(256, 1, 8, 16)]; // sep65-large
/// Needs the fewest registers and the least shared memory.
const MODEST: TileShape = tile(256, 1, 4, 8);

pub(super) fn tile_shapes(filter: &Filter, large: bool) -> impl Iterator<Item = TileShape> {
    let shapes = match (filter.along_y.taps.len(), filter.reader.input().dtype.size()) {
        (12..=21, 2) => MEDIUM_HALVES,
        (..=21, 1 | 2) => SHORT_NARROW,
        (..=11, _) => SHORT,
        (..=21, _) if large => MEDIUM,
        (..=21, _) => MEDIUM_SMALL,
        (..=45, _) => LONG,
        _ => LONGEST,
    };
    shapes.iter().copied().chain([MODEST])
}

/// The most rows that a block of `tiled.cu` should walk. Where memory is the limit, short blocks win: they find
/// the rows that they share with their neighbours in the cache.
pub(super) fn most_block_rows(filter: &Filter) -> impl Iterator<Item = usize> {
    let built_in = match (filter.along_y.taps.len(), filter.reader.input().dtype.size()) {
        (12..=21, 2) => 128,
        (..=21, 1 | 2) => 64,
        (..=7, _) => 24,
        (..=21, _) => 48,
        (..=45, _) => 128,
        _ => 512,
    };
    std::iter::once(built_in).chain([24, 48, 64, 128, 512].into_iter().filter(move |&rows| rows != built_in))
}

/// Threads, and rows for each warp, in `long.cu`. Chosen by sep2001.
pub(super) const LONG_SHAPES: &[(usize, usize)] = &[(128, 32), (128, 16), (256, 16)];

/// A shape of the kernels that hold a tile of input in shared memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockShape {
    pub threads: usize,
    /// Threads side by side.
    pub across: usize,
    /// A thread's results in each row, and how many rows it has.
    pub stored: usize,
    pub rows: usize,
}

const fn block(threads: usize, across: usize, stored: usize, rows: usize) -> BlockShape {
    BlockShape { threads, across, stored, rows }
}

/// Of `general/patches.cu`. Chosen by filter7x7.
pub(super) const PATCH_SHAPES: &[BlockShape] =
    &[block(256, 32, 4, 4), block(128, 32, 4, 8), block(128, 32, 4, 4)];
/// Of `volume/kernel.cu`. Chosen by blur3d.
pub(super) const VOLUME_SHAPES: &[BlockShape] = &[block(256, 8, 8, 1), block(128, 8, 8, 1)];
