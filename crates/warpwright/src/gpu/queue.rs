//! A stream on a card: the handle that operations launch through, and the resources it hands out.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytemuck::Pod;

use super::driver::{Driver, EventHandle, Function, Launch, Limits, Rows, Stream, Transfer};
use super::tuning::Trial;
use super::{Card, Kernel, KernelFile, MemoryCap, Parameters, kernel_file, lock};
use crate::{Error, Result};

static TABLE: KernelFile = kernel_file!("table.cu");
/// For kernels that take a [`Queue::counter`].
pub(crate) static LAST_BLOCK: KernelFile = kernel_file!("last_block.cuh");

/// Each launch's entry point, between two events.
pub(crate) type LaunchLog = Mutex<Vec<(&'static str, Event, Event)>>;

#[derive(Clone)]
pub(crate) struct Queue {
    pub card: Arc<Card>,
    pub stream: Stream,
    pub cap: Option<Arc<MemoryCap>>,
    pub trial: Option<Arc<Trial>>,
    pub log: Option<Arc<LaunchLog>>,
}

impl Queue {
    pub fn new(card: Arc<Card>) -> Self {
        Self { stream: card.stream, card, cap: None, trial: None, log: None }
    }

    /// The first of two queues, which must be on one card.
    pub fn shared_by(first: Option<&Self>, second: Option<&Self>) -> Result<Option<Self>> {
        if let (Some(first), Some(second)) = (first, second)
            && !Arc::ptr_eq(&first.card, &second.card)
        {
            let (here, there) = (&first.card.label, &second.card.label);
            return Err(Error::invalid(
                "image",
                format!("is on {there}, not on this {here}; move it through `to_host`"),
            ));
        }
        Ok(first.or(second).cloned())
    }

    pub fn limits(&self) -> &Limits {
        self.card.limits()
    }

    /// Compiles the kernel if need be, checks the launch against the card and the kernel, and enqueues it.
    pub fn launch(&self, kernel: &Kernel, launch: &Launch, parameters: &Parameters) -> Result<()> {
        let function = self.card.function(kernel)?;
        if let Some(reason) = refusal(self.limits(), &function, launch, parameters) {
            return Err(Error::Driver(format!(
                "{} cannot launch on the {}: {reason}",
                kernel.entry,
                self.limits().name
            )));
        }
        let enqueue = || self.card.driver.launch(self.stream, &function, launch, &parameters.0);
        let Some(log) = &self.log else { return enqueue() };
        let start = self.record()?;
        enqueue()?;
        lock(log).push((kernel.entry, start, self.record()?));
        Ok(())
    }

    /// Undefined bytes, aligned to 256. Dropping the buffer frees it after the work that is queued by then.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.cap.iter().try_for_each(|cap| cap.reserve(bytes))?;
        let address = self.card.driver.allocate(self.stream, bytes.max(1));
        let address = address.inspect_err(|_| self.cap.iter().for_each(|cap| cap.release(bytes)))?;
        Ok(Buffer { queue: self.clone(), address, bytes, kept: false })
    }

    pub fn allocate_pinned(&self, bytes: usize) -> Result<PinnedBuffer> {
        Ok(PinnedBuffer {
            address: self.card.driver.allocate_pinned(bytes.max(1))?,
            driver: self.card.driver.clone(),
        })
    }

    pub fn fill(&self, address: usize, byte: u8, bytes: usize) -> Result<()> {
        self.card.driver.fill(self.stream, address, byte, bytes)
    }

    /// Puts taps or a table on the device without waiting, at one small launch for each 4 kB.
    pub fn table<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        const WORDS: usize = 1000;
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let table = self.allocate(bytes.len().next_multiple_of(4))?;
        let kernel = Kernel::new(&TABLE, "write_table").define("WORDS", WORDS);
        for (chunk, address) in bytes.chunks(4 * WORDS).zip((table.address..).step_by(4 * WORDS)) {
            let mut words = [0u32; WORDS];
            bytemuck::cast_slice_mut(&mut words)[..chunk.len()].copy_from_slice(chunk);
            let parameters =
                Parameters::default().value(address).value(chunk.len().div_ceil(4) as u32).array(&words);
            self.launch(&kernel, &Launch::linear(1, 256), &parameters)?;
        }
        Ok(table)
    }

    /// A `u32` that is zero when the next launch starts, for finding the last block to finish.
    /// That launch must leave it zero.
    pub fn counter(&self) -> Result<Buffer> {
        let fresh = |queue: &Self| {
            let counter = queue.allocate(4)?;
            queue.fill(counter.address, 0, 4).map(|()| counter)
        };
        // A graph can be replayed on any stream, so it gets its own.
        let Some(identity) = self.card.driver.stream_identity(self.stream)? else { return fresh(self) };
        let mut counters = lock(&self.card.counters);
        if let Some(&address) = counters.get(&identity) {
            return Ok(Buffer { queue: self.clone(), address, bytes: 4, kept: true });
        }
        let mut counter = fresh(&Self { cap: None, ..self.clone() })?;
        counter.kept = true;
        counters.insert(identity, counter.address);
        Ok(counter)
    }

    /// # Safety
    /// Host rows must stay valid, and free of conflicting use, until this queue has been synchronised.
    pub unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.card.driver.copy(self.stream, transfer) }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.card.driver.synchronize(self.stream)
    }

    pub fn is_capturing(&self) -> Result<bool> {
        Ok(self.card.driver.stream_identity(self.stream)?.is_none())
    }

    pub fn create_stream(&self) -> Result<Stream> {
        self.card.driver.create_stream()
    }

    pub fn record(&self) -> Result<Event> {
        Ok(Event { handle: self.card.driver.record_event(self.stream)?, driver: self.card.driver.clone() })
    }

    /// Holds back this queue's later work until `earlier` has done what it has been given so far.
    pub fn follow(&self, earlier: &Self) -> Result<()> {
        self.wait_for(&earlier.record()?)
    }

    /// Orders this stream's later work after `event`. The host does not wait.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.card.driver.order_after(self.stream, event.handle)
    }

    /// Runs `work` with a texture over rows of f32, and waits for it.
    pub fn with_texture(
        &self,
        rows: Rows,
        height: usize,
        width: usize,
        work: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let texture = self.card.driver.create_texture(rows, height, width)?;
        let outcome = work(texture).and(self.synchronize());
        self.card.driver.destroy_texture(texture);
        outcome
    }
}

fn refusal(limits: &Limits, function: &Function, launch: &Launch, parameters: &Parameters) -> Option<String> {
    let fits = |sizes: [usize; 3], most: [usize; 3]| {
        sizes.iter().zip(most).all(|(size, most)| (1..=most).contains(size))
    };
    let threads: usize = launch.block.iter().product();
    let most_threads = function.threads_per_block.min(limits.threads_per_block);
    let shared_bytes = launch.shared_bytes + function.static_shared_bytes;
    if !fits(launch.grid, limits.grid) {
        Some(format!("a grid of {:?} is empty or passes {:?}", launch.grid, limits.grid))
    } else if !fits(launch.block, limits.block) || threads > most_threads {
        Some(format!(
            "a block of {:?} is empty or passes {:?} or {most_threads} threads",
            launch.block, limits.block
        ))
    } else if shared_bytes > limits.shared_bytes_per_block {
        Some(format!("{shared_bytes} bytes of shared memory pass {}", limits.shared_bytes_per_block))
    } else if parameters.0.len() > Parameters::MAX_BYTES {
        Some(format!("{} bytes of parameters pass {}", parameters.0.len(), Parameters::MAX_BYTES))
    } else {
        None
    }
}

/// Device memory.
pub(crate) struct Buffer {
    queue: Queue,
    address: usize,
    bytes: usize,
    /// The card keeps it for later launches.
    kept: bool,
}

impl Buffer {
    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.kept {
            self.queue.card.driver.free(self.queue.stream, self.address);
            self.queue.cap.iter().for_each(|cap| cap.release(self.bytes));
        }
    }
}

/// Page-locked host memory.
pub(crate) struct PinnedBuffer {
    driver: Arc<dyn Driver>,
    address: usize,
}

impl PinnedBuffer {
    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        self.driver.free_pinned(self.address);
    }
}

/// A point in a stream's work.
pub(crate) struct Event {
    driver: Arc<dyn Driver>,
    handle: EventHandle,
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        self.driver.wait_for_event(self.handle)
    }

    /// `None` until this event has happened.
    pub fn time_since(&self, start: &Self) -> Result<Option<Duration>> {
        self.driver.time_between(start.handle, self.handle)
    }

    pub fn wait_and_time_since(&self, start: &Self) -> Result<Duration> {
        self.wait()?;
        Ok(self.time_since(start)?.unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.driver.destroy_event(self.handle);
    }
}
