//! The geometry of `tiled.cu`, from a filter and a shape.

use super::Filter;
use super::tuning::{self, TileShape};

use crate::gpu::Kernel;

/// The shared memory that every card gives a block.
pub(super) const LEAST_SHARED_BYTES: usize = 48 << 10;
const WARP: usize = 32;
pub(super) const REGISTERS_PER_MULTIPROCESSOR: usize = 64 << 10;
/// Every card holds this many, and more would starve each of registers.
pub(super) const MOST_RESIDENT_THREADS: usize = 1024;
pub(super) const MOST_REGISTERS: usize = 255;
/// For addresses, counters and the horizontal pass.
const OTHER_REGISTERS: usize = 36;
/// Along x the unrolled code would outgrow the instruction cache. Along y, two passes become quicker.
const MOST_TAPS_X: usize = 129;
const MOST_TAPS_Y: usize = 77;
/// The most rows that a block walks, which bounds its table of row addresses.
const MOST_BLOCK_ROWS: usize = 512;

/// All lengths count values of the filtered image.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub shape: TileShape,
    /// What a thread filters vertically, and horizontally: the shape's figures in whole pixels, if need be.
    loaded: usize,
    stored: usize,
    /// What a block loads to the left of its outputs, and how much of that is only for alignment.
    lead: usize,
    skip: usize,
    /// A block's outputs in one row.
    pub width: usize,
    /// The pitch of the lines in shared memory.
    line: usize,
    /// Bytes that a thread loads from a row, and stores to a row.
    pub loaded_bytes: usize,
    pub stored_bytes: usize,
    real_bytes: usize,
    halo_y: usize,
    /// How many blocks' registers a multiprocessor holds.
    resident_blocks: usize,
}

impl Tiling {
    /// `None` if the filter is too long for the shape.
    pub fn new(filter: &Filter, shape: TileShape) -> Option<Self> {
        let (channels, real_bytes) = (filter.shape().interleaved(), filter.real.size());
        let ((read, read_into), (written_from, written)) = (filter.reader.units(), filter.writer.units());
        let loaded = (shape.loaded / read_into).max(1) * read_into;
        let store_unit = lcm(4, 4 * written_from / gcd(4, written * filter.writer.output().dtype.size()));
        let store_unit = lcm(store_unit, written_from);
        let most_stored = 32 / filter.writer.output().dtype.size();
        let stored = shape.stored.min(most_stored).max(loaded).next_multiple_of(store_unit);
        let stored_bytes = stored / written_from * written * filter.writer.output().dtype.size();

        let (before, halo) = (filter.along_x.before * channels, filter.along_x.halo() * channels);
        let (span, lead) = (shape.threads * loaded, before.next_multiple_of(loaded));
        // Blocks start on whole loads, whole stores and, if it costs little, whole 32-byte sectors.
        let step = lcm(loaded, stored * (32 / gcd(32, stored_bytes)).min(2));
        let width = span.saturating_sub(lead - before + halo) / step * step;

        let window = (filter.along_y.halo() + shape.step) * loaded * real_bytes / 4;
        let registers = (window + OTHER_REGISTERS).next_multiple_of(8);
        let resident_blocks =
            (REGISTERS_PER_MULTIPROCESSOR / registers).min(MOST_RESIDENT_THREADS) / shape.threads;
        let pack = 16 / real_bytes;
        let short = filter.along_x.taps.len() <= MOST_TAPS_X && filter.along_y.taps.len() <= MOST_TAPS_Y;
        (short && 5 * width >= 3 * span && registers <= MOST_REGISTERS && resident_blocks > 0).then_some(
            Self {
                shape,
                loaded,
                stored,
                lead,
                skip: lead - before,
                width,
                line: (span.div_ceil(pack) | 1) * pack,
                loaded_bytes: loaded / read_into * read * filter.reader.input().dtype.size(),
                stored_bytes,
                real_bytes,
                halo_y: filter.along_y.halo(),
                resident_blocks,
            },
        )
    }

    /// The same with a warp more or less, if that spares many of the threads that rows of `values` take.
    pub fn fitted_to(self, filter: &Filter, values: usize, shared_bytes: usize) -> Self {
        let threads = |tiling: &Self| values.div_ceil(tiling.width) * tiling.shape.threads;
        [self.shape.threads - WARP, self.shape.threads + WARP]
            .into_iter()
            .filter_map(|threads| Self::new(filter, TileShape { threads, ..self.shape }))
            .filter(|other| other.fits(shared_bytes) && 16 * threads(other) <= 15 * threads(&self))
            .min_by_key(threads)
            .unwrap_or(self)
    }

    /// The pitch of the staging area that output goes through when threads cannot store it directly.
    fn staged_bytes(&self) -> usize {
        ((self.width / self.stored * self.stored_bytes + 4).div_ceil(16) | 1) * 16
    }

    pub fn shared_bytes(&self, staged: bool, block_rows: usize) -> usize {
        let line = self.line * self.real_bytes;
        self.shape.step * (line + if staged { self.staged_bytes() } else { line })
            + 8 * (block_rows + self.halo_y)
    }

    pub fn fits(&self, shared_bytes: usize) -> bool {
        [false, true].iter().all(|&staged| self.shared_bytes(staged, MOST_BLOCK_ROWS) <= shared_bytes)
    }

    pub fn stored(&self) -> usize {
        self.stored
    }

    /// How many rows, up to about `most`, each block should walk down `strips` of `height`. Blocks run in waves,
    /// and a last wave that is nearly empty takes as long as a full one.
    pub fn block_rows(&self, most: usize, strips: usize, height: usize, multiprocessors: usize) -> usize {
        let (step, wave) = (self.shape.step, multiprocessors * self.resident_blocks);
        // Filling the window costs about as much as filtering this many rows.
        let start = 4 + self.halo_y / 8;
        let time = |rows: &usize| (strips * height.div_ceil(*rows)).div_ceil(wave) * (start + rows);
        (step..=most.min(MOST_BLOCK_ROWS)).step_by(step).min_by_key(time).unwrap_or(step)
    }

    pub fn define(&self, kernel: Kernel, staged: bool) -> Kernel {
        let lines_at_once = 1 << (self.stored / self.loaded).min(self.shape.step).ilog2();
        kernel
            .define("THREADS", self.shape.threads)
            .define("BLOCKS", self.resident_blocks)
            .define("STEP_ROWS", self.shape.step)
            .define("LOADED", self.loaded)
            .define("STORED", self.stored)
            .define("LEAD", self.lead)
            .define("SKIP", self.skip)
            .define("WIDTH", self.width)
            .define("LINE", self.line)
            .define("LINES_AT_ONCE", lines_at_once)
            .define("ACROSS", gcd(lines_at_once, gcd(8, self.stored * self.real_bytes / 16)))
            .define("STAGED", if staged { self.staged_bytes() } else { 0 })
    }
}

/// The tilings that suit a filter, from the most promising one on. Those that are much halo come last.
pub(super) fn tilings(filter: &Filter, large: bool, shared_bytes: usize) -> impl Iterator<Item = Tiling> {
    [true, false].into_iter().flat_map(move |roomy| {
        let tilings = tuning::tile_shapes(filter, large).filter_map(|shape| Tiling::new(filter, shape));
        tilings
            .filter(move |tiling| tiling.fits(shared_bytes) && roomy == (4 * tiling.width >= 3 * tiling.line))
    })
}

pub(super) fn fits_every_card(filter: &Filter) -> bool {
    [false, true].into_iter().all(|large| tilings(filter, large, LEAST_SHARED_BYTES).next().is_some())
}

pub(super) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn lcm(a: usize, b: usize) -> usize {
    a / gcd(a, b) * b
}
