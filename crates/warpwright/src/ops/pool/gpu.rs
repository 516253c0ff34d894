//! Which pooling kernel to launch, and in what shape.

use super::tuning::{self, Tile};
use super::{Axis, PoolPart};
use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::EXTREME_HEADER;

static WINDOW: KernelFile = kernel_file!("window.cuh");
static UNROLLED: KernelFile = kernel_file!("unrolled.cu" as "pool_unrolled.cu", [&WINDOW, &EXTREME_HEADER]);
static LOOPED: KernelFile = kernel_file!("looped.cu" as "pool_looped.cu", [&WINDOW, &EXTREME_HEADER]);

/// A larger window's values do not fit in registers.
const MOST_UNROLLED_TAPS: i64 = 25;
const LONGEST_UNROLLED_STEP: i64 = 16;
/// Of input, for one thread.
const MOST_REGISTERS: usize = 128;

pub(super) fn pool(pool: &PoolPart, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let plan = Plan { pool, queue, source, target };
    let short = |axis: &Axis| axis.stride.max(axis.span()) <= LONGEST_UNROLLED_STEP;
    if short(&pool.y) && short(&pool.x) && pool.y.window * pool.x.window <= MOST_UNROLLED_TAPS {
        plan.unrolled()
    } else {
        plan.launch(plan.kernel(&LOOPED, "pool_looped"), Tile { threads: 256, rows: 1 }, 1)
    }
}

struct Plan<'a> {
    pool: &'a PoolPart,
    queue: &'a Queue,
    source: &'a Source<'a>,
    target: &'a Target<'a>,
}

impl Plan<'_> {
    fn kernel(&self, file: &'static KernelFile, entry: &'static str) -> Kernel {
        let input = self.source.format();
        Kernel::new(file, entry)
            .define("T", input.dtype)
            .define("OUTPUT", self.target.format().dtype)
            .define("WORKING", self.pool.working_type(input.dtype))
            .define("OP", format_args!("{:?}", self.pool.op))
            .define("INDICES", self.pool.indices)
            .define("PLANAR", input.shape.planes() > 1)
            .define("CHANNELS", input.shape.interleaved())
    }

    /// The most channels that move in one aligned access.
    fn pack(&self) -> usize {
        let values =
            [self.source.grid(), self.target.grid()].map(|grid| grid.alignment() / grid.format.dtype.size());
        1 << (self.source.format().shape.interleaved() | values[0] | values[1]).trailing_zeros()
    }

    fn unrolled(&self) -> Result<()> {
        let (PoolPart { y, x, .. }, input, pack) = (self.pool, self.source.format(), self.pack());
        let pack_bytes = pack * input.dtype.size();
        let registers = |rows: usize| {
            let loaded =
                ((rows - 1) * y.stride.min(y.window) as usize + y.window as usize) * x.window as usize;
            loaded * pack_bytes.div_ceil(4)
        };
        let overlapping = y.stride < y.span();
        let (case, tiles) = tuning::unrolled(pack_bytes, overlapping, input.bytes());
        let tile = self.queue.tuned(case, tiles.iter().filter(|tile| registers(tile.rows) <= MOST_REGISTERS));
        let kernel = (self.kernel(&UNROLLED, "pool_unrolled").define("PACK", pack).define("ROWS", tile.rows))
            .define("WINDOW_Y", y.window)
            .define("WINDOW_X", x.window)
            .define("STRIDE_Y", y.stride)
            .define("STRIDE_X", x.stride)
            .define("DILATION_Y", y.dilation)
            .define("DILATION_X", x.dilation);
        self.launch(kernel, *tile, pack)
    }

    /// Starts a thread for each `Place`. Blocks grow downwards, and over images, when rows are short.
    fn launch(&self, kernel: Kernel, tile: Tile, pack: usize) -> Result<()> {
        let (region, shape) = (self.target.region(), self.source.format().shape);
        let places = [
            region.columns.len() * shape.interleaved() / pack,
            region.rows.len().div_ceil(tile.rows),
            region.images.len() * shape.planes(),
        ];
        let (mut block, mut left) = ([1; 3], tile.threads);
        for axis in 0..3 {
            block[axis] = places[axis].next_power_of_two().min(left).min(self.queue.limits().block[axis]);
            left /= block[axis];
        }
        let grid = [0, 1, 2].map(|axis| places[axis].div_ceil(block[axis]));
        let launch = Launch { grid, block, shared_bytes: 0 };
        self.queue.launch(&kernel.define("THREADS", tile.threads), &launch, &self.parameters())
    }

    /// `Pooling` in the kernels.
    fn parameters(&self) -> Parameters {
        Parameters::default()
            .image(self.source.grid())
            .image(self.target.grid())
            .region(self.target.region())
            .value([self.pool.y, self.pool.x])
            .value([self.pool.whole_width, self.source.format().shape.planes() as i64])
    }
}
