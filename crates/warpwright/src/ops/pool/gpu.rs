//! Which pooling kernel to launch, and in what shape.

use super::tuning::{self, Tile};
use super::{Axis, PoolPart, Slices};
use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::stage::volume;

static WINDOW: KernelFile = kernel_file!("window.cuh");
static UNROLLED: KernelFile = kernel_file!("unrolled.cu" as "pool_unrolled.cu", [&WINDOW, &EXTREME_HEADER]);
static STAGED: KernelFile = kernel_file!("staged.cu" as "pool_staged.cu", [&WINDOW, &EXTREME_HEADER]);
static LOOPED: KernelFile = kernel_file!("looped.cu" as "pool_looped.cu", [&WINDOW, &EXTREME_HEADER]);
static VOLUME: KernelFile =
    kernel_file!("volume.cu" as "pool_volume.cu", [&WINDOW, &EXTREME_HEADER, &volume::HEADER]);

/// The tile of a kernel whose threads make one value each.
const SINGLE: Tile = Tile { threads: 256, rows: 1 };
/// A larger window's values do not fit in registers.
const MOST_UNROLLED_TAPS: i64 = 25;
const MOST_UNROLLED_IN_VOLUME: i64 = 64;
const LONGEST_UNROLLED_STEP: i64 = 16;
/// Of input, for one thread.
const MOST_REGISTERS: usize = 128;
/// Fewer input columns would leave most of a block idle.
const FEWEST_STAGED_COLUMNS: usize = 96;

pub(super) fn pool(pool: &PoolPart, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let plan = Plan { pool, queue, source, target };
    if let Some(slices) = pool.slices {
        return plan.in_volume(slices);
    }
    let short = |axis: &Axis| axis.stride.max(axis.span()) <= LONGEST_UNROLLED_STEP;
    if short(&pool.y) && short(&pool.x) && pool.y.window * pool.x.window <= MOST_UNROLLED_TAPS {
        return plan.unrolled();
    }
    match plan.stretch() {
        Some(stretch) => plan.staged(stretch),
        None => plan.launch(plan.kernel(&LOOPED, "pool_looped"), SINGLE, 1, plan.parameters()),
    }
}

/// What one block of the staged kernel makes.
#[derive(Clone, Copy)]
struct Stretch {
    threads: usize,
    outputs: usize,
    channels: usize,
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
            .starting_early()
            .define("INPUT", input.dtype)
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
            let spanned = (rows - 1) * y.stride as usize + y.span() as usize;
            let loaded = spanned.min(rows * y.window as usize) * x.window as usize;
            loaded * pack_bytes.div_ceil(4)
        };
        let tile = tuning::tile(self.queue, pack_bytes, y.stride < y.span(), |tile| {
            registers(tile.rows) <= MOST_REGISTERS
        });
        let kernel = (self.kernel(&UNROLLED, "pool_unrolled").define("PACK", pack).define("ROWS", tile.rows))
            .define("WINDOW_Y", y.window)
            .define("WINDOW_X", x.window)
            .define("STRIDE_Y", y.stride)
            .define("STRIDE_X", x.stride)
            .define("DILATION_Y", y.dilation)
            .define("DILATION_X", x.dilation);
        self.launch(kernel, tile, pack, self.parameters())
    }

    fn in_volume(&self, slices: Slices) -> Result<()> {
        let window = [slices.z.window, self.pool.y.window, self.pool.x.window];
        let unrolled = window.into_iter().fold(1, i64::saturating_mul) <= MOST_UNROLLED_IN_VOLUME;
        let [depth, height, width] = if unrolled { window } else { [0; 3] };
        let kernel = self.kernel(&VOLUME, "pool_volume");
        let kernel = kernel.define("DEPTH", depth).define("HEIGHT", height).define("WIDTH", width);
        self.launch(kernel, SINGLE, 1, self.parameters().value(slices.z).value(slices.output().for_kernel()))
    }

    /// `None` if a block would stage too few columns, or mostly ones that no window has.
    fn stretch(&self) -> Option<Stretch> {
        let (x, region, shape) = (&self.pool.x, self.target.region(), self.source.format().shape);
        let blocks = region.images.len() * shape.planes() * region.rows.len();
        let few = blocks < self.queue.limits().multiprocessors;
        let channels = shape.interleaved().min(if few { 8 } else { 32 });
        let staged =
            |outputs: usize| ((outputs as i64 - 1) * x.stride + x.span()).min(x.size) as usize * channels;
        // A block of wide windows has enough to read with fewer of them, which makes more blocks.
        let enough = (1024 / channels).max(x.most_pixels()).div_ceil(x.stride as usize);
        let outputs = (256 / channels).min(enough).min(region.columns.len());
        let threads = if few && staged(outputs) >= 1024 { 1024 } else { 256 };
        let used = outputs * channels * x.most_pixels();
        (FEWEST_STAGED_COLUMNS..=2 * used).contains(&staged(outputs)).then_some(Stretch {
            threads,
            outputs,
            channels,
        })
    }

    fn staged(&self, Stretch { threads, outputs, channels }: Stretch) -> Result<()> {
        let (region, shape) = (self.target.region(), self.source.format().shape);
        let kernel = self.kernel(&STAGED, "pool_staged").define("GROUP", channels).define("THREADS", threads);
        let across = region.columns.len().div_ceil(outputs) * shape.interleaved().div_ceil(channels);
        let grid = [across, region.rows.len(), region.images.len() * shape.planes()];
        let launch = Launch { grid, block: [threads, 1, 1], shared_bytes: 0 };
        self.queue.launch(&kernel, &launch, &self.parameters().value(outputs as i32))
    }

    /// Starts a thread for each `Place`. Blocks grow downwards, and over images, when rows are short.
    fn launch(&self, kernel: Kernel, tile: Tile, pack: usize, parameters: Parameters) -> Result<()> {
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
        self.queue.launch(&kernel.define("THREADS", tile.threads), &launch, &parameters)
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
