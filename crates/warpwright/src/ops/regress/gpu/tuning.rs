//! Launch shapes. All give the same bits.

use crate::gpu::Queue;
use crate::ops::regress::model::Model;

/// Threads in a block, for the kernels that use no shared memory.
pub(super) const THREADS: usize = 128;
/// Loads that a thread has in flight.
pub(super) const BATCH: usize = 8;
/// Neighbouring nodes that a thread convolves, and the taps that it takes at a time.
pub(super) const OUTPUTS: usize = 2;
pub(super) const TAP_BATCH: usize = 8;
pub(super) const MEDIAN_THREADS: usize = 256;
pub(super) const MEDIAN_BINS: usize = 2048;

/// How many threads to aim at on each multiprocessor. More hide more latency, but each repeats the
/// work for the seven nodes before its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Crowding {
    pub shrink: usize,
    pub fit: usize,
}

impl Crowding {
    pub fn choose(queue: &Queue, model: &Model) -> Self {
        let small = model.x.pixels * model.y.pixels < 1 << 20;
        let case = format_args!("regress order {} {}", model.order, if small { "small" } else { "large" });
        let built_in = if small { (256, 256) } else { (768, 1024) };
        let others = [(128, 128), (512, 512), (1024, 2048), (2048, 4096)];
        queue.tuned(case, [built_in].into_iter().chain(others).map(|(shrink, fit)| Self { shrink, fit }))
    }
}
