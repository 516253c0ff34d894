//! What the library needs from a GPU. CUDA and the simulator both provide it.

use std::time::Duration;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stream(pub usize);

#[derive(Clone, Copy, Debug)]
pub(crate) struct EventHandle(pub usize);

/// What a card can do.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub name: String,
    /// Such as 90 for compute capability 9.0.
    pub architecture: u32,
    pub multiprocessors: usize,
    pub threads_per_block: usize,
    pub block: [usize; 3],
    pub grid: [usize; 3],
    /// Static and dynamic together, with the opt-in.
    pub shared_bytes_per_block: usize,
    pub memory_bytes: usize,
    pub cache_bytes: usize,
    /// Peak figures, for estimates.
    pub bytes_per_second: f64,
    pub operations_per_second: f64,
    pub f64_operations_per_second: f64,
    pub has_watchdog: bool,
}

/// A loaded kernel, and what the compiler made of it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    pub handle: usize,
    /// Lower than the card's limit if the kernel needs many registers.
    pub threads_per_block: usize,
    pub static_shared_bytes: usize,
    /// Whether it may be set up while the launch before it still runs.
    pub starts_early: bool,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Dynamic shared memory.
    pub shared_bytes: usize,
}

impl Launch {
    pub fn linear(blocks: usize, threads: usize) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// One side of a copy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub address: usize,
    pub pitch: usize,
    pub on_device: bool,
}

/// A copy of `rows` rows of `row_bytes` each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub from: Rows,
    pub to: Rows,
    pub row_bytes: usize,
    pub rows: usize,
}

/// Calls that take a stream are ordered on it and may return before the work is done.
pub(crate) trait Driver: Send + Sync {
    fn limits(&self) -> &Limits;
    /// Whether `load` takes machine code as well as PTX.
    fn runs_machine_code(&self) -> bool;
    fn load(&self, code: &[u8], entry: &str) -> Result<Function>;
    fn launch(&self, stream: Stream, function: &Function, launch: &Launch, parameters: &[u8]) -> Result<()>;

    fn allocate(&self, stream: Stream, bytes: usize) -> Result<usize>;
    fn free(&self, stream: Stream, address: usize);
    /// Zeroed host memory that copies can use directly.
    fn allocate_pinned(&self, bytes: usize) -> Result<usize>;
    fn free_pinned(&self, address: usize);
    fn fill(&self, stream: Stream, address: usize, byte: u8, bytes: usize) -> Result<()>;
    /// # Safety
    /// Host rows must stay valid, and free of conflicting use, until the stream has been synchronised.
    unsafe fn copy(&self, stream: Stream, transfer: &Transfer) -> Result<()>;

    fn create_stream(&self) -> Result<Stream>;
    fn synchronize(&self, stream: Stream) -> Result<()>;
    /// A number that no other stream has had, or `None` while the stream is being captured into a graph.
    fn stream_identity(&self, stream: Stream) -> Result<Option<u64>>;

    fn record_event(&self, stream: Stream) -> Result<EventHandle>;
    fn wait_for_event(&self, event: EventHandle) -> Result<()>;
    /// Holds back the stream's later work until the event has happened.
    fn order_after(&self, stream: Stream, event: EventHandle) -> Result<()>;
    /// `None` until both events have happened.
    fn time_between(&self, start: EventHandle, end: EventHandle) -> Result<Option<Duration>>;
    fn destroy_event(&self, event: EventHandle);

    /// A texture over rows of f32 in device memory: nearest texel, clamped, in pixel coordinates.
    fn create_texture(&self, rows: Rows, height: usize, width: usize) -> Result<u64>;
    fn destroy_texture(&self, texture: u64);
}
