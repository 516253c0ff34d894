//! Launch shapes. All give the same bits.

use crate::gpu::Queue;
use crate::ops::regress::model::Model;

/// Threads in a block, unless a kernel has its own count.
pub(super) const THREADS: usize = 128;
/// The loads that a thread has in flight where it only adds them up.
pub(super) const GATHER: usize = 16;
/// The pixels of a row that a block holds while it spreads them.
pub(super) const STAGED: usize = 2048;
/// More than twice the largest radius.
pub(super) const CONVOLVE_THREADS: usize = 256;
/// The rows of nodes that share each load of a tap.
pub(super) const CONVOLVE_ROWS: usize = 2;
pub(super) const MEDIAN_THREADS: usize = 256;
pub(super) const MEDIAN_BINS: usize = 2048;
/// The residuals that a thread has in flight while it counts them.
pub(super) const BATCH: usize = 8;

/// How many threads to aim at on each multiprocessor. More hide more latency, but each repeats the
/// work for the seven nodes before its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Crowding {
    pub shrink: usize,
    pub fit: usize,
}

impl Crowding {
    /// The first choice was measured on an H200.
    pub fn choose(queue: &Queue, model: &Model) -> Self {
        let small = model.x.pixels * model.y.pixels < 1 << 20;
        let case = format_args!("regress order {} {}", model.order, if small { "small" } else { "large" });
        let fit = if small { 256 } else { THREADS * fit_blocks(model) };
        let shapes = [(768, fit), (384, fit), (768, 2 * fit)];
        queue.tuned(case, shapes.map(|(shrink, fit)| Self { shrink, fit }))
    }
}

/// The blocks of the fit that a multiprocessor should hold, which limits their registers.
pub(super) fn fit_blocks(model: &Model) -> usize {
    [8, 4, 2][model.order] >> usize::from(model.precise)
}
