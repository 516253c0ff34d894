//! The simulated card.
#![allow(unused_variables, dead_code)]

use std::ops::Range;

use crate::*;

/// One simulated GPU. It is `Send`. Handles belong to the simulator that made them.
pub struct Simulator {
    profile: Profile,
}

impl Simulator {
    /// Where device memory lies. Linux maps nothing here unasked, so a host that follows such a pointer faults.
    pub const DEVICE_ADDRESSES: Range<u64> = 0x1000_0000_0000..0x5000_0000_0000;

    /// A card with nothing loaded or allocated.
    pub fn new(profile: Profile) -> Self {
        todo!()
    }

    /// The card that it stands in for.
    pub fn profile(&self) -> &Profile {
        todo!()
    }

    /// Makes the card faulty, or sound again.
    pub fn set_fault(&mut self, fault: Option<Fault>) {
        todo!()
    }

    /// Parses a module and allocates its variables.
    pub fn load(&mut self, ptx: &str) -> Result<Module, Error> {
        todo!()
    }

    /// Loads another build of `original`'s source, which shares the variables of the same name and size.
    pub fn load_twin(&mut self, ptx: &str, original: Module) -> Result<Module, Error> {
        todo!()
    }

    /// The mangled names of a module's entry points.
    pub fn kernel_names(&self, module: Module) -> Vec<String> {
        todo!()
    }

    /// Prepares an entry point. Asking again gives the same handle.
    pub fn kernel(&mut self, module: Module, name: &str) -> Result<Kernel, Error> {
        todo!()
    }

    /// What the PTX says about a kernel.
    pub fn kernel_info(&self, kernel: Kernel) -> &KernelInfo {
        todo!()
    }

    /// Opts in to this much dynamic shared memory (`cudaFuncAttributeMaxDynamicSharedMemorySize`).
    pub fn allow_shared_bytes(&mut self, kernel: Kernel, bytes: u32) -> Result<(), Error> {
        todo!()
    }

    /// A `__device__`, `__constant__` or `__managed__` variable, by its mangled name.
    pub fn symbol(&self, module: Module, name: &str) -> Result<Buffer, Error> {
        todo!()
    }

    /// Moves a variable, with its value, into the caller's memory at `address`, as `__managed__` needs.
    /// Call it before preparing any kernel of the module.
    pub fn map_symbol(
        &mut self,
        module: Module,
        name: &str,
        address: u64,
        memory: HostMemory,
    ) -> Result<(), Error> {
        todo!()
    }

    /// Allocates uninitialised memory, aligned to 4096 bytes, within [`Self::DEVICE_ADDRESSES`].
    pub fn allocate(&mut self, bytes: u64, kind: MemoryKind, tag: u64) -> Result<u64, Error> {
        todo!()
    }

    /// Makes the caller's memory visible to kernels at `address`, outside [`Self::DEVICE_ADDRESSES`].
    /// It counts as initialised, since the host's stores are not seen.
    pub fn map(&mut self, address: u64, memory: HostMemory, kind: MemoryKind, tag: u64) -> Result<(), Error> {
        todo!()
    }

    /// Frees or unmaps the buffer that starts at `address`. Unlike `cudaFree`, it does not synchronise.
    pub fn free(&mut self, address: u64, tag: u64) -> Result<(), Error> {
        todo!()
    }

    /// The buffer, live or freed, that holds `address` or that an access there has most likely overrun.
    pub fn buffer_near(&self, address: u64) -> Option<Buffer> {
        todo!()
    }

    /// The live buffers that came from `allocate` and `map`, by address.
    pub fn buffers(&self) -> Vec<Buffer> {
        todo!()
    }

    /// The card's memory that is not allocated.
    pub fn free_bytes(&self) -> u64 {
        todo!()
    }

    /// Copies rows that start `host_pitch` bytes apart in `host` to the device.
    pub fn write(
        &mut self,
        call: impl Into<Call>,
        to: Region,
        host: &[u8],
        host_pitch: usize,
    ) -> Result<(), Error> {
        todo!()
    }

    /// Copies rows from the device to `host`, `host_pitch` bytes apart. It does not synchronise.
    pub fn read(
        &mut self,
        call: impl Into<Call>,
        from: Region,
        host: &mut [u8],
        host_pitch: usize,
    ) -> Result<(), Error> {
        todo!()
    }

    /// Copies between regions of the same width and rows. Uninitialised bytes stay so.
    pub fn copy(&mut self, call: impl Into<Call>, to: Region, from: Region) -> Result<(), Error> {
        todo!()
    }

    /// Sets every byte of a region.
    pub fn fill(&mut self, call: impl Into<Call>, to: Region, value: u8) -> Result<(), Error> {
        todo!()
    }

    /// Reads memory unseen by the checkers.
    pub fn peek(&self, address: u64, host: &mut [u8]) -> Result<(), Error> {
        todo!()
    }

    /// Writes and initialises memory unseen by the race checker.
    pub fn poke(&mut self, address: u64, host: &[u8]) -> Result<(), Error> {
        todo!()
    }

    /// How many bytes of a region hold no initialised value.
    pub fn uninitialized_bytes(&self, region: Region) -> Result<u64, Error> {
        todo!()
    }

    /// Counts all global memory as initialised: for use after a launch that ran only in part.
    pub fn assume_initialized(&mut self) {
        todo!()
    }

    /// Makes a handle that serves as a texture object or a surface object. It is never zero.
    pub fn create_texture(&mut self, texture: Texture) -> Result<u64, Error> {
        todo!()
    }

    /// Ends a handle's life.
    pub fn destroy_texture(&mut self, handle: u64) -> Result<(), Error> {
        todo!()
    }

    /// A new stream. A blocking one is ordered with [`Stream::DEFAULT`], as from `cudaStreamCreate`.
    pub fn create_stream(&mut self, blocking: bool) -> Stream {
        todo!()
    }

    /// A new event. Waiting for it does nothing until it has been recorded.
    pub fn create_event(&mut self) -> Event {
        todo!()
    }

    /// Moves an event to the present end of a stream.
    pub fn record_event(&mut self, event: Event, stream: Stream) {
        todo!()
    }

    /// Orders a stream's later operations after an event.
    pub fn wait_event(&mut self, stream: Stream, event: Event) {
        todo!()
    }

    /// The host waits for a stream: every later operation on any stream is ordered after its work.
    pub fn synchronize_stream(&mut self, stream: Stream) {
        todo!()
    }

    /// The host waits for an event.
    pub fn synchronize_event(&mut self, event: Event) {
        todo!()
    }

    /// The host waits for every stream.
    pub fn synchronize(&mut self) {
        todo!()
    }

    /// Whether the host has waited for everything on a stream.
    pub fn is_synchronized(&self, stream: Stream) -> bool {
        todo!()
    }

    /// Checks a launch against the card's limits without running it.
    pub fn admit(&self, launch: &Launch) -> Result<(), Refusal> {
        todo!()
    }

    /// Runs a kernel with every checker on.
    pub fn launch(&mut self, launch: Launch) -> Result<Outcome, Error> {
        todo!()
    }

    /// The findings since the last call, in the order of their first occurrence. Repeats are merged until taken.
    pub fn take_findings(&mut self) -> Vec<Finding> {
        todo!()
    }

    /// What kernels have printed since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        todo!()
    }
}
