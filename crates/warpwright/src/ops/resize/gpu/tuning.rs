//! The kernels' launch shapes. The first that fits is the built-in one, and was the fastest on an H200.

use super::{Axes, Axis, FEW_CHANNELS, PACK_BYTES, group};
use crate::gpu::Queue;
use crate::image::Grid;
use crate::{DType, Format};

/// Loads that a thread has in flight along y: at most `most`, and about as many in each round.
fn loads_ahead(taps: usize, most: usize) -> usize {
    taps.div_ceil(taps.div_ceil(most))
}

/// Of `fused.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct FusedShape {
    pub threads: usize,
    pub rows: usize,
    pub count: usize,
    pub ahead: usize,
}

pub(super) struct Tile {
    pub width: usize,
    /// The input values that it has room for. It is a power of two, so that few sizes need a kernel of their own.
    pub capacity: usize,
}

impl FusedShape {
    /// With its gaps, so much stays under the 48 kB that every card gives a block.
    const MOST_TILE_BYTES: usize = 32 << 10;
    const LEAST_CAPACITY: usize = 256;

    pub fn choose(queue: &Queue, axes: &Axes, input: &Grid) -> Option<Self> {
        let format = input.format;
        let (count, ahead) = (PACK_BYTES / format.dtype.size(), loads_ahead(axes.y.taps, 5));
        // More rows share the weights along x, and leave room for fewer blocks.
        let (direction, rows) = match format.dtype {
            _ if axes.x.side.ratio() < 1.0 => ("wider", [8, 4, 2, 1]),
            DType::U8 => ("narrower", [2, 1, 4, 8]),
            _ => ("narrower", [4, 2, 1, 8]),
        };
        let shapes =
            [128, 256].into_iter().flat_map(|threads| rows.map(|rows| Self { threads, rows, count, ahead }));
        let bytes = |shape: &Self| shape.rows * shape.tile(axes, format).capacity * axes.sum.size();
        let mut shapes = shapes.filter(|shape| bytes(shape) <= Self::MOST_TILE_BYTES).peekable();
        shapes.peek()?;
        Some(
            queue.tuned(
                format_args!("resize {} in {} {direction} ahead {ahead}", format.dtype, axes.sum),
                shapes,
            ),
        )
    }

    /// As wide as gives each thread one pack of the input, and a few pixels of the output at most.
    pub fn tile(&self, axes: &Axes, input: Format) -> Tile {
        const MOST_ITEMS_A_THREAD: usize = 4;
        let (x, channels) = (&axes.x, input.shape.interleaved());
        // A tile starts up to a pack early. Neighbours share a window, which should not be most of a tile.
        let inputs = ((self.threads - 1) * self.count / channels).max(3 * x.taps);
        let most = x
            .outputs_within(inputs)
            .min((MOST_ITEMS_A_THREAD * self.threads * group(input)).div_ceil(channels));
        let width = x.outputs().div_ceil(x.outputs().div_ceil(most));
        let values = x.most_inputs(width) * channels + self.count - 1;
        Tile { width, capacity: values.next_power_of_two().max(Self::LEAST_CAPACITY) }
    }
}

/// Of `along_y.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnsShape {
    pub count: usize,
    pub ahead: usize,
    pub threads: usize,
    pub rows: usize,
}

impl ColumnsShape {
    pub fn choose(queue: &Queue, axes: &Axes, input: &Grid, output: &Grid) -> Self {
        let (dtype, ahead) = (input.format.dtype, axes.y.taps.next_power_of_two().min(8));
        // Values that are stored one by one should lie close to the next thread's.
        let count = (if output.alignment() == PACK_BYTES { PACK_BYTES } else { 4 }).div_ceil(dtype.size());
        let shapes = [(32, 4), (32, 8), (128, 1)].map(|(threads, rows)| Self { count, ahead, threads, rows });
        queue.tuned(format_args!("resize {dtype} along y in {} by {count} ahead {ahead}", axes.sum), shapes)
    }
}

/// Of `bytes.cu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct BytesShape {
    pub threads: usize,
    /// Of loads, which decide how many rows a block takes.
    rounds: usize,
    pub sharers: usize,
    pub quads: usize,
    pub pixels: usize,
    pub ahead: usize,
}

impl BytesShape {
    /// Each takes three registers.
    const MOST_QUADS: usize = 8;
    const MOST_ROWS: usize = 16;

    pub fn choose(queue: &Queue, axes: &Axes, input: &Grid) -> Option<Self> {
        // A window starts anywhere in its first quad.
        let (channels, all_quads) = (input.format.shape.interleaved(), (axes.x.taps + 3).div_ceil(4));
        let sharers = all_quads.div_ceil(Self::MOST_QUADS).next_power_of_two();
        if axes.sum != DType::I32 || channels > FEW_CHANNELS || sharers > 32 {
            return None;
        }
        let quads = all_quads.div_ceil(sharers);
        // Narrow loads should lie close to the next thread's.
        let (pixels, loads) = match input.alignment() {
            PACK_BYTES => (16, [(3, 1), (2, 1), (2, 2)]),
            _ => (4, [(4, 2), (4, 3), (6, 2)]),
        };
        let shapes = [128, 64].into_iter().flat_map(|threads| {
            loads.map(|(ahead, rounds)| Self { threads, rounds, sharers, quads, pixels, ahead })
        });
        let taps = 4 * quads * sharers;
        Some(
            queue
                .tuned(format_args!("resize u8 along x channels {channels} taps {taps} by {pixels}"), shapes),
        )
    }

    /// That a row takes: at least two. It starts up to a run early, and each lane reads all its quads.
    pub fn runs(&self, x: &Axis) -> usize {
        let last_start = x.most_advance((self.threads / self.sharers).min(x.outputs())) + self.pixels - 1;
        (last_start / 4 * 4 + 4 * self.quads * self.sharers).div_ceil(self.pixels)
    }

    /// They take at most 32 kB of shared memory.
    pub fn rows(&self, x: &Axis) -> usize {
        (self.rounds * self.ahead * self.threads / self.runs(x)).clamp(1, Self::MOST_ROWS)
    }
}
