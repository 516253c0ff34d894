//! The macros of `shared_tile.cuh`.

use super::gpu::alignment;
use super::tiling::{MOST_REGISTERS, MOST_RESIDENT_THREADS, REGISTERS_PER_MULTIPROCESSOR, gcd};
use super::tuning::BlockShape;
use crate::gpu::{Kernel, KernelFile, kernel_file};
use crate::image::{Source, Target};
use crate::stage::Conversion;
use crate::{Border, DType};

pub(super) static HEADER: KernelFile = kernel_file!("shared_tile.cuh");

/// Neighbouring values that a thread loads.
const LOADED: usize = 4;

/// A block's inputs and results. Widths count values.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub shape: BlockShape,
    pub real: DType,
    pub channels: usize,
    /// How many more rows and columns of pixels the inputs have than the results.
    pub halo: [usize; 2],
    /// How many of those columns lie on the left, if that is the same for all of a block's loads.
    pub before: Option<usize>,
    /// What a thread needs.
    pub registers: usize,
}

impl std::fmt::Debug for Tile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.shape.fmt(f)
    }
}

impl Tile {
    pub fn width(&self) -> usize {
        self.shape.across * self.shape.stored
    }

    pub fn height(&self) -> usize {
        self.shape.threads / self.shape.across * self.shape.rows
    }

    /// Values that are loaded on the left only for alignment.
    fn skip(&self) -> usize {
        self.before.map_or(0, |before| (before * self.channels).wrapping_neg() % LOADED)
    }

    pub fn input_width(&self) -> usize {
        (self.skip() + self.width() + self.halo[1] * self.channels).next_multiple_of(LOADED)
    }

    pub fn input_bytes(&self) -> usize {
        (self.height() + self.halo[0]) * self.input_width() * self.real.size()
    }

    /// Whether a block can load a whole row at once, and a thread has its registers.
    pub fn fits(&self) -> bool {
        self.input_width() <= LOADED * self.shape.threads && self.registers <= MOST_REGISTERS
    }

    /// How many blocks' registers a multiprocessor holds.
    pub fn resident_blocks(&self) -> usize {
        let threads = REGISTERS_PER_MULTIPROCESSOR / self.registers.next_multiple_of(8);
        (threads.min(MOST_RESIDENT_THREADS) / self.shape.threads).max(1)
    }

    pub fn define(&self, kernel: Kernel, border: Border, source: &Source, target: &Target) -> Kernel {
        let (input, output, left) = (source.format(), target.format(), target.region().columns.start);
        let loaded_together = if self.before.is_some() { LOADED } else { 1 };
        let stored_bytes = self.shape.stored * output.dtype.size();
        kernel
            .define("REAL", self.real)
            .define("READER", Conversion::none(input).loading(self.real).name)
            .define("OUT", output.dtype)
            .define("CHANNELS", self.channels)
            .define("GROUP", super::taps::GROUP)
            .define("CONSTANT", border == Border::Constant)
            .define("THREADS", self.shape.threads)
            .define("BLOCKS", self.resident_blocks())
            .define("ACROSS", self.shape.across)
            .define("STORED", self.shape.stored)
            .define("OWN_ROWS", self.shape.rows)
            .define("LOADED", LOADED)
            .define("SKIP", self.skip())
            .define("LOAD_ALIGNMENT", alignment(source.grid(), left, loaded_together * input.dtype.size()))
            .define("ALIGNED", alignment(target.grid(), left, stored_bytes) == gcd(16, stored_bytes))
    }
}
