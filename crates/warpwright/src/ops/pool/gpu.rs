//! Which pooling kernel to launch, and in what shape.

use bytemuck::Zeroable;

use super::tuning::{self, Tile};
use super::{Axis, PoolPart};
use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::{EXTREME_HEADER, RELAY_BLOCK, RELAY_HEADER};
use crate::stage::{Stack, volume};

static WINDOW: KernelFile = kernel_file!("window.cuh");
static UNROLLED: KernelFile =
    kernel_file!("unrolled.cu" as "pool_unrolled.cu", [&WINDOW, &EXTREME_HEADER, &volume::HEADER]);
static STAGED: KernelFile = kernel_file!("staged.cu" as "pool_staged.cu", [&WINDOW, &EXTREME_HEADER]);
static LOOPED: KernelFile = kernel_file!("looped.cu" as "pool_looped.cu", [&WINDOW, &EXTREME_HEADER]);
static GATHERED: KernelFile = kernel_file!("gathered.cu" as "pool_gathered.cu", [&WINDOW, &EXTREME_HEADER]);
static TALL: KernelFile =
    kernel_file!("tall.cu" as "pool_tall.cu", [&WINDOW, &EXTREME_HEADER, &RELAY_HEADER]);
static VOLUME: KernelFile =
    kernel_file!("volume.cu" as "pool_volume.cu", [&WINDOW, &EXTREME_HEADER, &volume::HEADER]);

/// The tile of a kernel whose threads make one value each.
const SINGLE: Tile = Tile { threads: 256, rows: 1 };
/// A larger window's values do not fit in registers.
const MOST_UNROLLED_TAPS: i64 = 25;
const MOST_UNROLLED_IN_VOLUME: i64 = 32;
const LONGEST_UNROLLED_STEP: i64 = 16;
/// Of input, for one thread.
const MOST_REGISTERS: usize = 128;
/// Fewer input columns would leave most of a block idle.
const FEWEST_STAGED_COLUMNS: usize = 96;
/// Unless the windows are this wide. Threads that each loop over their own would then read too far apart.
const WIDE_WINDOW: usize = 14;
/// Values in a load of the staged kernel. Each needs a running result, which may be of f64.
const MOST_STAGED_PACK: usize = 4;
/// From this height on, a second launch pays for windows that would leave multiprocessors without a block.
const TALL_WINDOW: usize = 256;
/// The windows of such a block fit every card's shared memory, and a thread's share its registers.
const GATHERING: Tile = Tile { threads: 128, rows: 1 };
const MOST_GATHERED_TAPS: i64 = 81;

pub(super) fn pool(pool: &PoolPart, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let plan = Plan { pool, queue, source, target };
    let short = |axis: &Axis| axis.stride.max(axis.span()) <= LONGEST_UNROLLED_STEP;
    let most_taps = if pool.slices.is_some() { MOST_UNROLLED_IN_VOLUME } else { MOST_UNROLLED_TAPS };
    if short(&pool.y) && short(&pool.x) && plan.depth() * pool.y.window * pool.x.window <= most_taps {
        return plan.unrolled();
    }
    if pool.slices.is_some() {
        return plan.launch(plan.kernel(&VOLUME, "pool_volume"), SINGLE, 1, plan.parameters_with_depth());
    }
    if plan.is_tall() {
        return plan.tall();
    }
    match plan.stretch() {
        Some(stretch) => plan.staged(stretch),
        None if plan.gathers() => {
            let kernel = plan.kernel(&GATHERED, "pool_gathered");
            let kernel = kernel.define("WINDOW_Y", pool.y.window).define("WINDOW_X", pool.x.window);
            plan.launch(kernel, GATHERING, 1, plan.parameters())
        }
        None => plan.launch(plan.kernel(&LOOPED, "pool_looped"), SINGLE, 1, plan.parameters()),
    }
}

/// What one block of the staged kernel makes.
#[derive(Clone, Copy)]
struct Stretch {
    threads: usize,
    outputs: usize,
    channels: usize,
    pack: usize,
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

    /// Of a window.
    fn depth(&self) -> i64 {
        self.pool.slices.map_or(1, |slices| slices.z.window)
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
            let loaded = spanned.min(rows * y.window as usize) * (self.depth() * x.window) as usize;
            loaded * pack_bytes.div_ceil(4)
        };
        let tile = tuning::tile(self.queue, pack_bytes, y.stride < y.span(), |tile| {
            registers(tile.rows) <= MOST_REGISTERS
        });
        let kernel = (self.kernel(&UNROLLED, "pool_unrolled").define("PACK", pack).define("ROWS", tile.rows))
            .define("VOLUME", self.pool.slices.is_some())
            .define("WINDOW_Z", self.depth())
            .define("WINDOW_Y", y.window)
            .define("WINDOW_X", x.window)
            .define("STRIDE_Y", y.stride)
            .define("STRIDE_X", x.stride)
            .define("DILATION_Y", y.dilation)
            .define("DILATION_X", x.dilation);
        self.launch(kernel, tile, pack, self.parameters_with_depth())
    }

    fn gathers(&self) -> bool {
        let (PoolPart { y, x, indices, .. }, input) = (self.pool, self.source.format());
        let is_dense = y.dilation == 1 && x.dilation == 1 && input.shape.interleaved() == 1;
        is_dense
            && !indices
            && y.window.saturating_mul(x.window) <= MOST_GATHERED_TAPS
            && input.dtype.size() <= 4
    }

    fn is_tall(&self) -> bool {
        let (region, shape) = (self.target.region(), self.source.format().shape);
        let lines = region.images.len() * shape.planes() * region.rows.len();
        !self.pool.indices
            && self.pool.y.most_pixels() >= TALL_WINDOW
            && lines < self.queue.limits().multiprocessors
    }

    fn tall(&self) -> Result<()> {
        let (region, shape) = (self.target.region(), self.source.format().shape);
        let (values, sheets) = (shape.width * shape.interleaved(), region.images.len() * shape.planes());
        let combined = self.queue.allocate(sheets * region.rows.len() * values * size_of::<f64>())?;
        let (parameters, [lanes, warps, _]) = (self.parameters().value(combined.address()), RELAY_BLOCK);
        let windows = region.columns.len() * shape.interleaved().div_ceil(lanes);
        for (entry, across) in [("pool_columns", values.div_ceil(lanes)), ("pool_across", windows)] {
            let launch =
                Launch { grid: [across, region.rows.len(), sheets], block: RELAY_BLOCK, shared_bytes: 0 };
            self.queue.launch(
                &self.kernel(&TALL, entry).define("RELAY_WARPS", warps),
                &launch,
                &parameters,
            )?;
        }
        Ok(())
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
        let used = outputs * channels * x.most_pixels();
        let fewest = if x.most_pixels() >= WIDE_WINDOW { 1 } else { FEWEST_STAGED_COLUMNS };
        if !(fewest..=2 * used).contains(&staged(outputs)) {
            return None;
        }
        if few {
            return Some(Stretch {
                threads: if staged(outputs) >= 1024 { 1024 } else { 256 },
                outputs,
                channels,
                pack: 1,
            });
        }
        // A pack lies within one group of channels, and within the row.
        let values =
            if channels < shape.interleaved() { shape.interleaved() } else { shape.width * channels };
        let aligned = self.source.grid().alignment() / self.source.format().dtype.size();
        // Overlapping windows are bound by arithmetic, which packs leave to fewer threads.
        let most = if x.stride < x.span() { 1 } else { MOST_STAGED_PACK };
        let pack = 1 << (values | aligned | most).trailing_zeros();
        // Idle threads would take the place of other blocks.
        let threads =
            staged(outputs).div_ceil(pack).max(outputs * channels).next_power_of_two().clamp(32, 256);
        Some(Stretch { threads, outputs, channels, pack })
    }

    fn staged(&self, Stretch { threads, outputs, channels, pack }: Stretch) -> Result<()> {
        let (region, shape) = (self.target.region(), self.source.format().shape);
        let kernel = self.kernel(&STAGED, "pool_staged").define("GROUP", channels).define("THREADS", threads);
        let kernel = kernel.define("PACK", pack);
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

    /// Followed by the axis z and the result's stack. A kernel for images reads neither.
    fn parameters_with_depth(&self) -> Parameters {
        let (z, stack) =
            self.pool.slices.map_or((Axis::zeroed(), Stack::FLAT), |slices| (slices.z, slices.output()));
        self.parameters().value(z).value(stack.for_kernel())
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
