//! Launch shapes. All give the same bits. The first choices were measured on an H200.

use super::kernels::real;
use crate::gpu::Queue;
use crate::ops::regress::model::Model;

/// Threads in a block, unless a kernel has its own count.
pub(super) const THREADS: usize = 128;
/// The loads that a thread has in flight where it only adds them up.
pub(super) const GATHER: usize = 16;
/// The pixels of a row that a block holds while it spreads them.
pub(super) const STAGED: usize = 2048;
/// The most columns of pixels that one block spreads along both axes, and the shared memory for its rows.
pub(super) const NARROW: usize = 512;
pub(super) const NARROW_BYTES: usize = 40 << 10;
/// Larger tables of splines stay in global memory. They come with long runs, which soon have them in the cache.
pub(super) const SHARED_SPLINE_BYTES: usize = 16 << 10;
/// The most blocks that spread along y on a multiprocessor, and the most threads of a tile. Both limit registers.
pub(super) const SHRINK_BLOCKS: usize = 4;
pub(super) const TILE_THREADS: usize = 256;
pub(super) const MEDIAN_THREADS: usize = 256;
pub(super) const MEDIAN_BINS: usize = 2048;
/// The residuals that a thread has in flight while it counts them.
pub(super) const BATCH: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shrink {
    /// The rows that a thread has in flight.
    pub batch: usize,
    /// The blocks on each multiprocessor. More hide more latency, but each thread repeats the work for the
    /// seven nodes before its own.
    pub blocks: usize,
    /// Whether one launch spreads along both axes.
    pub at_once: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tile {
    /// A tile's rows, which are also the nodes that a thread has in a line.
    pub run: usize,
    /// The most columns of a tile, and threads of a block.
    pub width: usize,
    pub threads: usize,
}

pub(super) struct Shapes {
    pub shrink: Shrink,
    pub tile: Tile,
    /// The blocks of the fit that a multiprocessor should hold, which limits their registers.
    pub fit_blocks: usize,
}

impl Shapes {
    pub fn choose(queue: &Queue, model: &Model, surfaces: usize) -> Self {
        let small = surfaces * model.x.pixels * model.y.pixels < 1 << 20;
        Self {
            shrink: shrink(queue, model, small, surfaces),
            tile: tile(queue, model, surfaces),
            fit_blocks: if small || model.is_direct() { 2 } else { fit_blocks(queue, model) },
        }
    }
}

fn shrink(queue: &Queue, model: &Model, small: bool, surfaces: usize) -> Shrink {
    let narrow = !model.x.is_direct() && (32..=NARROW).contains(&model.x.pixels);
    let at_once = narrow && (small || surfaces > 1);
    let batch = if model.precise || (at_once && !small) { 8 } else { 16 };
    let case = format_args!("regress shrink {}", if small { "small" } else { "large" });
    let blocks = if small { [2, SHRINK_BLOCKS] } else { [SHRINK_BLOCKS, 2] };
    Shrink { batch, at_once, blocks: queue.tuned(case, blocks) }
}

/// Long lines share more loads, and wide tiles repeat less of the pass along y. But a small grid needs short
/// lines and narrow tiles to have enough threads.
fn tile(queue: &Queue, model: &Model, surfaces: usize) -> Tile {
    // The moments of a line must fit in registers.
    let longest = [8, 8, 4][model.order] >> usize::from(model.precise);
    let short = Tile { run: 2, width: 128, threads: TILE_THREADS };
    let middling = Tile { run: longest.min(4), width: 256, threads: TILE_THREADS / 2 };
    let long = Tile { run: longest, width: 512, threads: TILE_THREADS };
    let nodes = surfaces * model.x.nodes * model.y.nodes;
    let (size, tiles) = if nodes < 1 << 17 {
        ("small", [short, middling, long])
    } else if nodes < 1 << 19 || model.x.nodes <= short.width {
        ("middling", [middling, long, short])
    } else {
        ("large", [long, middling, short])
    };
    queue.tuned(format_args!("regress tile order {} {} {size}", model.order, real(model)), tiles)
}

fn fit_blocks(queue: &Queue, model: &Model) -> usize {
    let most = if model.precise { [4, 2, 2] } else { [8, 4, 2] }[model.order];
    let case = format_args!("regress fit order {} {}", model.order, real(model));
    let mut choices = [most, most * 3 / 4];
    choices.sort_by_key(|&blocks| std::cmp::Reverse(fit_rows(model, blocks)));
    queue.tuned(case, choices.into_iter().filter(|&blocks| blocks >= 2))
}

/// The rows that a thread fits side by side, so that their long chains of steps overlap. Only order 1 in f32 has both
/// such chains and the registers for it.
pub(super) fn fit_rows(model: &Model, blocks: usize) -> usize {
    if model.order == 1 && !model.precise && blocks == 3 { 3 } else { 1 }
}
