//! The simulated card: its settings, streams and findings.

mod cards;
mod launches;
mod memory;
mod modules;

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;

use crate::hash::Map;
use crate::ir::Program;
use crate::launch::replay::Replays;
use crate::launch::{Habits, Paused};
use crate::lower::Loaded;
use crate::machine::job::Job;
use crate::machine::{Device, Heap};
use crate::memory::Global;
use crate::observe::findings::Findings;
use crate::streams::{Streams, Use};
use crate::{Error, Event, Fault, Finding, Kernel, KernelInfo, Limit, Profile, Stream, Waiting};

/// One simulated GPU. It is `Send`. Handles belong to the simulator that made them.
pub struct Simulator {
    device: Device,
    streams: Streams,
    modules: Vec<Loaded>,
    kernels: Vec<Prepared>,
    /// By module and function.
    handles: Map<(usize, usize), Kernel>,
    replays: Replays,
    waiting: Map<Waiting, (launches::Admitted, Paused)>,
    /// How often a launch has been set aside.
    waits: u64,
    /// The latest launch, and its uses of buffers.
    latest: Option<(Arc<Job>, Vec<Use>)>,
    threads: usize,
    findings: Findings,
    output: Vec<u8>,
}

struct Prepared {
    program: Arc<Program>,
    /// The dynamic shared memory that it has opted in to.
    allowed_shared: Option<u32>,
    habits: Habits,
}

fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

impl Simulator {
    /// Where device memory lies. Linux maps nothing here unasked, so a host that follows such a pointer faults.
    pub const DEVICE_ADDRESSES: Range<u64> = crate::memory::DEVICE_ADDRESSES;

    /// A card with nothing loaded or allocated.
    pub fn new(profile: Profile) -> Self {
        let device = Device {
            profile,
            memory: Global::new(profile.memory_bytes),
            textures: Vec::new(),
            fault: None,
            cycles: 0,
            heap: Heap { room: u64::MAX, taken: 0, was_used: false, refusals: 0 },
            stack_bytes: u64::MAX,
        };
        Simulator {
            device,
            streams: Streams::default(),
            modules: Vec::new(),
            kernels: Vec::new(),
            handles: Map::default(),
            replays: Replays::default(),
            waiting: Map::default(),
            waits: 0,
            latest: None,
            threads: all_cores(),
            findings: Findings::default(),
            output: Vec::new(),
        }
    }

    /// The cores to run blocks on; all by default, or with 0. No result depends on it.
    pub fn set_threads(&mut self, threads: usize) {
        // More would only cost memory.
        const MOST: usize = 256;
        self.threads = if threads == 0 { all_cores() } else { threads }.min(MOST);
    }

    /// The card that it stands in for.
    pub fn profile(&self) -> &Profile {
        &self.device.profile
    }

    /// Makes the card faulty, or sound again.
    pub fn set_fault(&mut self, fault: Option<Fault>) {
        self.device.fault = fault;
    }

    /// Limits the heap for `malloc` in kernels. It fails once a kernel has used the heap, unless that is `reset`.
    pub fn limit_heap(&mut self, bytes: u64, reset: bool) -> Result<(), Error> {
        let heap = &mut self.device.heap;
        if heap.was_used && !reset {
            return Err(Error::Invalid("a kernel has used the heap already".into()));
        }
        *heap = Heap { room: self.device.profile.heap_room(bytes), taken: 0, was_used: false, refusals: 0 };
        Ok(())
    }

    /// How often `malloc` in a kernel has returned null because the heap was full.
    pub fn heap_refusals(&self) -> u64 {
        self.device.heap.refusals
    }

    /// Limits each thread's stack, which recursion fills with the frames from [`Self::set_frame_bytes`].
    pub fn limit_stack(&mut self, bytes: u64) {
        if std::mem::replace(&mut self.device.stack_bytes, bytes) != bytes {
            self.replays = Replays::default();
        }
    }

    /// What the PTX says about a kernel.
    pub fn kernel_info(&self, kernel: Kernel) -> &KernelInfo {
        &self.kernels[kernel.0].program.info
    }

    /// Opts in to this much dynamic shared memory (`cudaFuncAttributeMaxDynamicSharedMemorySize`).
    pub fn allow_shared_bytes(&mut self, kernel: Kernel, bytes: u32) -> Result<(), Error> {
        let total = u64::from(self.kernel_info(kernel).static_shared_bytes) + u64::from(bytes);
        Limit::Shared.check(total, self.device.profile.shared_bytes_opt_in)?;
        self.kernels[kernel.0].allowed_shared = Some(bytes);
        Ok(())
    }

    /// A new stream. A blocking one is ordered with [`Stream::DEFAULT`], as from `cudaStreamCreate`.
    pub fn create_stream(&mut self, blocking: bool) -> Stream {
        self.streams.order.create_stream(blocking)
    }

    /// A new event. Waiting for it does nothing until it has been recorded.
    pub fn create_event(&mut self) -> Event {
        self.streams.order.create_event()
    }

    /// Moves an event to the present end of a stream.
    pub fn record_event(&mut self, event: Event, stream: Stream) {
        self.streams.order.record_event(event, stream);
    }

    /// Orders a stream's later operations after an event.
    pub fn wait_event(&mut self, stream: Stream, event: Event) {
        self.streams.order.wait_event(stream, event);
    }

    /// The host waits for a stream: every later operation on any stream is ordered after its work.
    pub fn synchronize_stream(&mut self, stream: Stream) {
        self.streams.order.synchronize_stream(stream);
    }

    /// The host waits for an event.
    pub fn synchronize_event(&mut self, event: Event) {
        self.streams.order.synchronize_event(event);
    }

    /// The host waits for every stream.
    pub fn synchronize(&mut self) {
        self.streams.synchronize();
    }

    /// Whether the host has waited for everything on a stream.
    pub fn is_synchronized(&self, stream: Stream) -> bool {
        self.streams.order.is_synchronized(stream)
    }

    /// Whether the host has waited for everything before an event.
    pub fn is_event_synchronized(&self, event: Event) -> bool {
        self.streams.order.is_event_synchronized(event)
    }

    /// The findings since the last call, in the order of their first occurrence. Repeats are merged until taken.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings).into_list()
    }

    /// What kernels have printed since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }
}
