//! The geometry of `tile.cuh`, whose macros have the same names.

use crate::gpu::{Kernel, KernelFile, Launch, Limits, kernel_file};
use crate::image::{Grid, Region};
use crate::{DType, Format};

pub(super) static HEADER: KernelFile = kernel_file!("tile.cuh");

const CHUNK_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Tiling {
    format: Format,
    /// Values in a `Held`, which is what columns and margins count.
    pub together: usize,
    pub held_bytes: usize,
    margin: usize,
}

/// The outputs of a block, and its threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct TileShape {
    pub rows: usize,
    pub columns: usize,
    pub threads: usize,
}

impl Tiling {
    /// For windows that reach so many pixels to each side.
    pub fn new(format: Format, reach: usize, card: &Limits) -> Self {
        let has_pairs =
            card.architecture >= 90 && matches!(format.dtype, DType::U8 | DType::U16 | DType::I16);
        let (together, held_bytes) = (if has_pairs { 2 } else { 1 }, format.dtype.size().max(4));
        let margin = (reach * format.shape.interleaved()).div_ceil(together);
        Self { format, together, held_bytes, margin: margin.next_multiple_of(CHUNK_BYTES / held_bytes) }
    }

    /// Of a tile's lines, with their margins.
    pub fn pitch(self, columns: usize) -> usize {
        columns + 2 * self.margin
    }

    /// Whether there is a thread for each chunk of a line, and room for so many bytes.
    pub fn fits(self, shape: TileShape, shared_bytes: usize, card: &Limits) -> bool {
        self.pitch(shape.columns) * self.held_bytes <= shape.threads * CHUNK_BYTES
            && shared_bytes <= card.shared_bytes_per_block
    }

    pub fn kernel(self, kernel: Kernel, shape: TileShape, input: &Grid, output: &Grid) -> Kernel {
        // A strip may hold more rows than its image has.
        let alignment = |grid: &Grid| 1 << (grid.alignment() | grid.pitch.row).trailing_zeros();
        kernel
            .starting_early()
            .define("TYPE", self.format.dtype)
            .define("CHANNELS", self.format.shape.interleaved())
            .define("TOGETHER", self.together)
            .define("MARGIN", self.margin)
            .define("ROWS", shape.rows)
            .define("COLUMNS", shape.columns)
            .define("THREADS", shape.threads)
            .define("INPUT_ALIGNMENT", alignment(input))
            .define("OUTPUT_ALIGNMENT", alignment(output).min(4usize))
    }

    pub fn launch(self, shape: TileShape, region: &Region, shared_bytes: usize) -> Launch {
        let (channels, chunk) =
            (self.format.shape.interleaved(), CHUNK_BYTES / self.held_bytes * self.together);
        let values = region.columns.len() * channels + region.columns.start * channels % chunk;
        let grid = [
            values.div_ceil(shape.columns * self.together),
            region.rows.len().div_ceil(shape.rows),
            region.images.len() * self.format.shape.planes(),
        ];
        Launch { grid, block: [shape.threads, 1, 1], shared_bytes }
    }
}
