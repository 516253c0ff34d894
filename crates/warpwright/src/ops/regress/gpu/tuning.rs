//! Launch shapes. All give the same bits.

use crate::gpu::Queue;
use crate::ops::regress::model::Model;

/// Threads in a block, for the kernels that use no shared memory.
pub(super) const THREADS: usize = 128;
/// The rows that a thread has in flight while it spreads others.
pub(super) const BATCH: usize = 8;
/// The loads that a thread has in flight where it only adds them up.
pub(super) const GATHER: usize = 16;
/// The neighbouring nodes that a block spreads pixels onto along x, a warp each.
pub(super) const SHRINK_NODES: usize = 8;
/// More than twice the largest radius.
pub(super) const CONVOLVE_THREADS: usize = 256;
pub(super) const MEDIAN_THREADS: usize = 256;
pub(super) const MEDIAN_BINS: usize = 2048;

/// How many threads to aim at on each multiprocessor. More hide more latency, but each repeats the
/// work for the seven nodes before its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Crowding {
    pub shrink: usize,
    pub fit: usize,
    /// The blocks of the fit that a multiprocessor should hold, which limits their registers.
    pub fit_blocks: usize,
}

impl Crowding {
    pub fn choose(queue: &Queue, model: &Model) -> Self {
        let small = model.x.pixels * model.y.pixels < 1 << 20;
        let case = format_args!("regress order {} {}", model.order, if small { "small" } else { "large" });
        let b = if model.precise { [4, 2, 1] } else { [8, 4, 2] }[model.order];
        let (s, f) = if small { (512, 512) } else { (768, 256 * b) };
        let shapes = [
            (s, f, b),
            (256, f, b),
            (384, f, b),
            (512, f, b),
            (640, f, b),
            (1024, f, b),
            (s, 256, b),
            (s, 128 * b, b),
            (s, 384 * b, b),
            (s, 256 * (b - b / 4), b - b / 4),
        ];
        queue.tuned(case, shapes.map(|(shrink, fit, fit_blocks)| Self { shrink, fit, fit_blocks }))
    }
}
