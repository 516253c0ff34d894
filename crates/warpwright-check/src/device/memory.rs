//! Allocation, release and leaks.

use std::collections::BTreeMap;

use warpwright_sim::{Buffer, Call, Error as SimError, MemoryKind, Region, Stream};

use super::backlog::Work;
use super::failure::{Failure, Refusal};
use super::host_memory::is_simulated;
use super::{Device, Served};
use crate::host::PAGE;
use crate::protocol::{Advise, Code, MemoryType, Storage};
use crate::report::wording::{bytes, counted};
use crate::report::{Finding, Severity, Verdict};

fn kind_of(storage: Storage) -> MemoryKind {
    match storage {
        Storage::Device => MemoryKind::Device,
        Storage::Managed => MemoryKind::Managed,
        Storage::Pinned => MemoryKind::Pinned,
        Storage::Array => MemoryKind::Array,
    }
}

impl Device<'_> {
    pub fn allocate(&mut self, storage: Storage, size: u64) -> Served<u64> {
        self.forbid_in_capture()?;
        self.allocate_on(self.caller.ordinal, storage, size)
    }

    pub(super) fn allocate_on(&mut self, ordinal: usize, storage: Storage, size: u64) -> Served<u64> {
        if size == 0 {
            return Ok(0);
        }
        let free = self.free_bytes(ordinal);
        let (kind, tag) = (kind_of(storage), self.caller.tag);
        let allocated = match storage {
            Storage::Device | Storage::Array if size > free => {
                Err(SimError::OutOfMemory { asked: size, free })
            }
            Storage::Device | Storage::Array => self
                .gpu
                .allocate(size, kind, tag)
                .inspect(|&address| self.cards.adopt(ordinal, address, size)),
            Storage::Managed | Storage::Pinned => {
                let (address, loan) = self.share(size)?;
                self.cards.note_shared(ordinal, address);
                self.gpu.map(address, loan, kind, tag).map(|()| address)
            }
        };
        allocated.map_err(|error| self.allocation_failure(error))
    }

    pub(super) fn allocation_failure(&self, error: SimError) -> Failure {
        let SimError::OutOfMemory { asked, free } = error else { return self.failure_from(error) };
        if asked <= free {
            return self.out_of_host_memory(&format!("a buffer of {}", bytes(asked)));
        }
        let reason =
            format!("it asks for {}, and the {} has {} free", bytes(asked), self.card.title, bytes(free));
        let help = match asked as i64 {
            ..0 => "the size is negative, or has overflowed an int: compute it in size_t",
            _ => "free what is no longer needed, work in pieces, or name a larger card with --gpu",
        };
        Code::OUT_OF_MEMORY.because(reason).help(help).into()
    }

    /// Waits first for the buffer's card, or if it has none for all, unless it was allocated in a stream's order.
    pub fn free(&mut self, storage: Storage, address: u64) -> Served {
        self.forbid_in_capture()?;
        if address == 0 {
            return Ok(());
        }
        match self.cards.owner(address) {
            _ if self.pools.holds(address) => {}
            Some(owner) => self.synchronize_card(owner)?,
            None => self.synchronize()?,
        }
        let region = self.buffer_to_free(address, kind_of(storage))?;
        if self.pools.holds(address) {
            self.claim(Call { stream: Stream::HOST, tag: self.caller.tag }, region);
            self.collect_findings();
        }
        self.release(address)
    }

    pub(super) fn buffer_to_free(&self, address: u64, expected: MemoryKind) -> Result<Region, Refusal> {
        let buffer = self.gpu.buffer_near(address).filter(|_| is_simulated(address)).ok_or_else(|| {
            let refusal = Code::INVALID_VALUE.because("the pointer did not come from CUDA");
            refusal.help("release memory from malloc with free, and memory from new with delete")
        })?;
        match self.fault_in_freeing(&buffer, address, expected) {
            Some(refusal) => Err(refusal.about(buffer)),
            None => Ok(Region::linear(address, buffer.bytes)),
        }
    }

    fn fault_in_freeing(&self, buffer: &Buffer, address: u64, expected: MemoryKind) -> Option<Refusal> {
        let name = || self.reporter.buffer_name(buffer);
        let (reason, help) = if buffer.freed.is_some() {
            (
                format!("{} was already freed", name()),
                "free each buffer once, and set its pointer to null afterwards",
            )
        } else if buffer.address != address {
            let offset = address.wrapping_sub(buffer.address) as i64;
            (
                format!("the pointer is at offset {offset} of {}", name()),
                "free the pointer that the allocation returned",
            )
        } else if releaser(buffer) != releaser_of(expected) {
            let help =
                "match cudaMalloc with cudaFree, cudaMallocHost with cudaFreeHost, arrays with cudaFreeArray";
            (format!("{} needs {}", name(), releaser(buffer).unwrap_or("no freeing")), help)
        } else {
            return None;
        };
        Some(Code::INVALID_VALUE.because(reason).help(help))
    }

    pub(super) fn release(&mut self, address: u64) -> Served {
        self.release_as(address, self.caller.tag)
    }

    pub(super) fn release_as(&mut self, address: u64, tag: u64) -> Served {
        let buffer = self.live_buffer_at(address);
        self.gpu.free(address, tag).map_err(|error| self.failure_from(error))?;
        buffer.inspect(|buffer| self.cards.disown(buffer));
        self.pools.take_back(address);
        self.unshare(address)
    }

    /// Frees what was allocated while a card was current.
    pub(super) fn release_card(&mut self, ordinal: usize) -> Served {
        let mut buffers = self.gpu.buffers();
        buffers.retain(|buffer| self.cards.allocator(buffer.address) == ordinal);
        buffers.iter().try_for_each(|buffer| self.release(buffer.address))
    }

    /// Advice changes no result, but it needs managed memory, and a prefetch takes its place in a stream.
    pub fn advise(&mut self, Advise { address, bytes, queue }: Advise) -> Served {
        let lane = self.lane(queue.stream)?;
        if queue.is_async {
            self.forbid_on_captured_stream(lane)?;
        }
        let refusal = match self.live_buffer_at(address) {
            Some(buffer) if buffer.kind == MemoryKind::Managed => {
                let room = buffer.address + buffer.bytes.next_multiple_of(PAGE) - address;
                if (1..=room).contains(&bytes) {
                    let point = self.gpu.create_event();
                    return if queue.is_async { self.submit(lane, Work::Record(point)) } else { Ok(()) };
                }
                let reason = format!("it names {bytes} bytes of {}", self.reporter.buffer_name(&buffer));
                Code::INVALID_VALUE
                    .because(reason)
                    .about(buffer)
                    .help("give a size in bytes, within the buffer")
            }
            other => {
                let refusal = Code::INVALID_VALUE.because("the memory is not managed");
                let refusal = refusal.help("allocate it with cudaMallocManaged, or drop the call");
                other.into_iter().fold(refusal, Refusal::about)
            }
        };
        Err(refusal.into())
    }

    pub fn device_pointer(&self, address: u64) -> Served<u64> {
        let refusal = || {
            let help = "allocate it with cudaHostAlloc, or pass it to cudaHostRegister first";
            Code::INVALID_VALUE.because("the host memory is not page-locked").help(help).into()
        };
        self.live_buffer_at(address).map(|_| address).ok_or_else(refusal)
    }

    pub fn memory_type(&self, address: u64) -> MemoryType {
        match self.live_buffer_at(address).map(|buffer| buffer.kind) {
            None => MemoryType::Unregistered,
            Some(MemoryKind::Pinned) => MemoryType::Host,
            Some(MemoryKind::Managed) => MemoryType::Managed,
            Some(_) => MemoryType::Device,
        }
    }

    pub(super) fn live_buffer_at(&self, address: u64) -> Option<Buffer> {
        let holds =
            |buffer: &Buffer| buffer.freed.is_none() && address.wrapping_sub(buffer.address) < buffer.bytes;
        self.gpu.buffer_near(address).filter(holds)
    }

    /// A program that gave up early has its reasons for not tidying up, and an interpreter never does.
    pub(super) fn report_leaks(&mut self) {
        if self.reporter.report.exit_status != Some(0) || self.reporter.report.verdict() != Verdict::Clean {
            return;
        }
        if self.reporter.is_interpreter() {
            return;
        }
        let mut by_site = BTreeMap::<_, Vec<_>>::new();
        for buffer in self.gpu.buffers().into_iter().filter(|buffer| releaser(buffer).is_some()) {
            by_site.entry(buffer.tag).or_default().push(buffer);
        }
        for (tag, buffers) in by_site {
            let (name, size) =
                (self.reporter.buffer_name(&buffers[0]), bytes(buffers.iter().map(|b| b.bytes).sum()));
            let finding = Finding::error("leak", format!("{name} is never freed"))
                .at(
                    &self.reporter.callers(tag),
                    format!("{size} in {}", counted(buffers.len() as u64, "allocation")),
                )
                .help(format!(
                    "call {} when it is no longer needed",
                    releaser(&buffers[0]).unwrap_or_default()
                ));
            self.reporter.add(finding.with_severity(Severity::Warning));
        }
    }
}

/// The function that frees a buffer, if the program allocated it with CUDA.
fn releaser(buffer: &Buffer) -> Option<&'static str> {
    releaser_of(buffer.kind).filter(|_| buffer.name.is_none() && is_simulated(buffer.address))
}

fn releaser_of(kind: MemoryKind) -> Option<&'static str> {
    match kind {
        MemoryKind::Device | MemoryKind::Managed => Some("cudaFree"),
        MemoryKind::Pinned => Some("cudaFreeHost"),
        MemoryKind::Array => Some("cudaFreeArray"),
        _ => None,
    }
}
