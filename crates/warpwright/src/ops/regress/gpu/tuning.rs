//! Launch shapes. All give the same bits.

use crate::gpu::Queue;
use crate::ops::regress::model::Model;

/// Threads in a block, for the kernels that use no shared memory.
pub(super) const THREADS: usize = 128;
/// The rows that a thread has in flight while it spreads others.
pub(super) const BATCH: usize = 8;
/// The loads that a thread has in flight where it only adds them up.
pub(super) const GATHER: usize = 16;
/// How many rows ahead the fit asks for its heights.
pub(super) const PREFETCH: usize = 6;
/// The pixels of a row that a block holds while it spreads them.
pub(super) const STAGED: usize = 2048;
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
    pub shrink_blocks: usize,
    pub convolve_rows: usize,
    pub ahead: usize,
}

impl Crowding {
    pub fn choose(queue: &Queue, model: &Model) -> Self {
        let small = model.x.pixels * model.y.pixels < 1 << 20;
        let case = format_args!("regress order {} {}", model.order, if small { "small" } else { "large" });
        let b = if model.precise { [4, 2, 1] } else { [8, 4, 2] }[model.order];
        let f = if small { 256 } else { 128 * b };
        let shapes = [
            (768, 6, f, 2, 12),
            (512, 4, f, 2, 12),
            (1024, 8, f, 2, 12),
            (384, 6, f, 2, 12),
            (768, 6, f, 2, 0),
            (768, 6, f, 2, 6),
            (768, 6, 2 * f, 2, 12),
            (768, 6, f, 1, 12),
        ];
        queue.tuned(
            case,
            shapes.map(|(shrink, shrink_blocks, fit, convolve_rows, ahead)| Self {
                shrink,
                fit,
                fit_blocks: b,
                shrink_blocks,
                convolve_rows,
                ahead,
            }),
        )
    }
}
