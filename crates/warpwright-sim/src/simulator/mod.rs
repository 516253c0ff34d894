//! The simulated card: launches, streams and findings.

mod memory;
mod modules;

use std::ops::Range;
use std::sync::Arc;

use crate::check::history::Shape;
use crate::exec::{self, Device};
use crate::hash::Map;
use crate::ir::Program;
use crate::lower::Loaded;
use crate::memory::Global;
use crate::{
    Error, Event, Fault, Finding, Kernel, KernelInfo, Launch, Limit, Outcome, Profile, Refusal, Stream,
};

/// One simulated GPU. It is `Send`. Handles belong to the simulator that made them.
pub struct Simulator {
    device: Device,
    modules: Vec<Loaded>,
    kernels: Vec<Prepared>,
    /// By module and function.
    handles: Map<(usize, usize), Kernel>,
}

struct Prepared {
    program: Arc<Program>,
    /// The dynamic shared memory that it has opted in to.
    allowed_shared: Option<u32>,
}

impl Simulator {
    /// Where device memory lies. Linux maps nothing here unasked, so a host that follows such a pointer faults.
    pub const DEVICE_ADDRESSES: Range<u64> = crate::memory::DEVICE_ADDRESSES;

    /// A card with nothing loaded or allocated.
    pub fn new(profile: Profile) -> Self {
        let device = Device {
            profile,
            memory: Global::new(profile.memory_bytes),
            history: Default::default(),
            findings: Default::default(),
            textures: Vec::new(),
            output: Vec::new(),
            fault: None,
            fault_draws: 0,
            cycles: 0,
            heap: exec::Heap { room: u64::MAX, taken: 0, was_used: false, refusals: 0 },
            stack_bytes: u64::MAX,
        };
        Simulator { device, modules: Vec::new(), kernels: Vec::new(), handles: Map::default() }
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
        *heap =
            exec::Heap { room: self.device.profile.heap_room(bytes), taken: 0, was_used: false, refusals: 0 };
        Ok(())
    }

    /// How often `malloc` in a kernel has returned null because the heap was full.
    pub fn heap_refusals(&self) -> u64 {
        self.device.heap.refusals
    }

    /// Limits each thread's stack, which recursion fills with the frames from [`Self::set_frame_bytes`].
    pub fn limit_stack(&mut self, bytes: u64) {
        self.device.stack_bytes = bytes;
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
        self.device.history.create_stream(blocking)
    }

    /// A new event. Waiting for it does nothing until it has been recorded.
    pub fn create_event(&mut self) -> Event {
        self.device.history.create_event()
    }

    /// Moves an event to the present end of a stream.
    pub fn record_event(&mut self, event: Event, stream: Stream) {
        self.device.history.record_event(event, stream);
    }

    /// Orders a stream's later operations after an event.
    pub fn wait_event(&mut self, stream: Stream, event: Event) {
        self.device.history.wait_event(stream, event);
    }

    /// The host waits for a stream: every later operation on any stream is ordered after its work.
    pub fn synchronize_stream(&mut self, stream: Stream) {
        self.device.history.await_stream(stream);
        self.device.settle();
    }

    /// The host waits for an event.
    pub fn synchronize_event(&mut self, event: Event) {
        self.device.history.await_event(event);
        self.device.settle();
    }

    /// The host waits for every stream.
    pub fn synchronize(&mut self) {
        self.device.history.await_all();
        self.device.settle();
    }

    /// Whether the host has waited for everything on a stream.
    pub fn is_synchronized(&self, stream: Stream) -> bool {
        self.device.history.stream_awaited(stream)
    }

    /// Whether the host has waited for everything before an event.
    pub fn is_event_synchronized(&self, event: Event) -> bool {
        self.device.history.event_awaited(event)
    }

    /// Checks a launch against the card's limits without running it.
    pub fn admit(&self, launch: &Launch) -> Result<(), Refusal> {
        let (profile, info) = (&self.device.profile, self.kernel_info(launch.kernel));
        profile.admit(launch.grid, launch.block, launch.registers)?;
        let threads: u32 = launch.block.iter().product();
        Limit::Threads.check(threads.into(), 1024)?;
        Limit::LaunchBounds.check(threads.into(), info.max_threads.unwrap_or(u32::MAX))?;
        Limit::Parameters.check(info.parameter_bytes as u64, profile.parameter_bytes)?;
        let shared = u64::from(info.static_shared_bytes) + u64::from(launch.shared_bytes);
        let allowed =
            self.kernels[launch.kernel.0].allowed_shared.map(|dynamic| info.static_shared_bytes + dynamic);
        Limit::Shared.check(info.static_shared_bytes.into(), profile.shared_bytes)?;
        Limit::Shared.check(shared, allowed.unwrap_or(profile.shared_bytes))?;
        let resident =
            profile.resident_blocks(threads, shared as u32, launch.registers) * profile.multiprocessors;
        let blocks = launch.grid.iter().map(|&blocks| u64::from(blocks)).product();
        Limit::ResidentBlocks.check(if launch.cooperative { blocks } else { 0 }, resident)
    }

    /// Runs a kernel with every checker on.
    pub fn launch(&mut self, launch: Launch) -> Result<Outcome, Error> {
        self.admit(&launch)?;
        let program = self.kernels[launch.kernel.0].program.clone();
        let (given, needed) = (launch.parameters.len(), program.info.parameter_bytes);
        if given < needed {
            return Err(Error::Invalid(format!(
                "`{}` takes {needed} bytes of parameters, not {given}",
                program.info.name
            )));
        }
        let outside = |block: &&[u32; 3]| (0..3).any(|axis| block[axis] >= launch.grid[axis]);
        if let Some(block) = launch.only_blocks.unwrap_or_default().iter().find(outside) {
            return Err(Error::Invalid(format!("block {block:?} is outside the grid")));
        }
        exec::launch(&mut self.device, &Shape { program, grid: launch.grid, block: launch.block }, launch)
    }

    /// The findings since the last call, in the order of their first occurrence. Repeats are merged until taken.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.device.findings).into_list()
    }

    /// What kernels have printed since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.device.output)
    }
}
