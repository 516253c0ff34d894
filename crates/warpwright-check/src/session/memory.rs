//! Allocation, release and leaks.

use std::collections::BTreeMap;
use std::ops::Range;

use warpwright_sim::{Buffer, Error as SimError, MemoryKind, Simulator};

use super::failure::{Code, Failure, Refusal};
use super::{Served, Session};
use crate::host::{Mapping, PAGE, Protection, SharedFile};
use crate::report::wording::{bytes, counted};
use crate::report::{Finding, Severity, Verdict};

/// Where managed and pinned buffers lie, in the program and in the simulator alike.
pub const SHARED_ADDRESSES: Range<u64> = 0x5100_0000_0000..0x5500_0000_0000;
/// Unmapped space after each of them, so that an overrun on the host faults.
const GUARD_BYTES: u64 = 1 << 24;
/// The order of `MemoryKind` in `cuda/runtime/memory.h`.
const KINDS: [MemoryKind; 4] =
    [MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pinned, MemoryKind::Array];

pub struct Memory {
    pub file: SharedFile,
    next_address: u64,
    /// What backs each live buffer that the host can reach, by address. For memory from `cudaHostRegister`,
    /// which lies outside [`SHARED_ADDRESSES`], it is a copy.
    pub mappings: BTreeMap<u64, Mapping>,
}

impl Memory {
    pub fn new(file: SharedFile) -> Self {
        Memory { file, next_address: SHARED_ADDRESSES.start + GUARD_BYTES, mappings: BTreeMap::new() }
    }
}

/// Whether the simulator can reach an address without the program's help.
pub fn is_simulated(address: u64) -> bool {
    Simulator::DEVICE_ADDRESSES.contains(&address) || SHARED_ADDRESSES.contains(&address)
}

impl Session<'_> {
    pub(super) fn allocate(&mut self, kind: u64, size: u64) -> Served {
        let kind = KINDS[kind as usize % KINDS.len()];
        if size == 0 {
            return Ok(0);
        }
        if matches!(kind, MemoryKind::Device | MemoryKind::Array) {
            return self.gpu.allocate(size, kind, self.tag).map_err(|error| self.allocation_failure(error));
        }
        let (address, mapping) = self.share(size)?;
        self.lend(address, mapping, kind)?;
        Ok(address)
    }

    /// Maps new memory into both processes.
    pub(super) fn share(&mut self, size: u64) -> Served<(u64, Mapping)> {
        let address = self.memory.next_address;
        let full = || Code::OUT_OF_MEMORY.because(format!("the host cannot map {}", bytes(size)));
        if size > (SHARED_ADDRESSES.end - address) / 64 {
            return Err(full().into());
        }
        let mapping = self.memory.file.allocate(size).map_err(|_| full())?;
        self.memory.next_address += size.next_multiple_of(PAGE) + GUARD_BYTES;
        if self.process.map(address, size, mapping.offset)? {
            Ok((address, mapping))
        } else {
            Err(full().into())
        }
    }

    fn lend(&mut self, address: u64, mapping: Mapping, kind: MemoryKind) -> Served<()> {
        // SAFETY: `release` frees the buffer before it drops the mapping, and the simulator is dropped first.
        let memory = unsafe { mapping.lend() };
        self.gpu.map(address, memory, kind, self.tag).map_err(|error| self.allocation_failure(error))?;
        self.memory.mappings.insert(address, mapping);
        Ok(())
    }

    fn allocation_failure(&self, error: SimError) -> Failure {
        let SimError::OutOfMemory { asked, free } = error else { return self.failure_from(error) };
        let reason =
            format!("it asks for {}, and the {} has {} free", bytes(asked), self.card.title, bytes(free));
        let help = match asked as i64 {
            ..0 => "the size is negative, or has overflowed an int: compute it in size_t",
            _ => "free what is no longer needed, work in pieces, or name a larger card with --gpu",
        };
        Code::OUT_OF_MEMORY.because(reason).help(help).into()
    }

    /// Frees at once. With a stream, as for `cudaFreeAsync`, the host does not wait for the device.
    pub(super) fn free(&mut self, kind: u64, address: u64, stream: Option<u64>) -> Served {
        if address == 0 {
            return Ok(0);
        }
        match stream {
            Some(stream) => drop(self.stream(stream)?),
            None => drop(self.synchronize_device()?),
        }
        let buffer = self.gpu.buffer_near(address).filter(|_| is_simulated(address)).ok_or_else(|| {
            let refusal = Code::INVALID_VALUE.because("the pointer did not come from CUDA");
            refusal.help("release memory from malloc with free, and memory from new with delete")
        })?;
        match self.fault_in_freeing(&buffer, address, KINDS[kind as usize % KINDS.len()]) {
            Some(refusal) => Err(refusal.about(buffer).into()),
            None => self.release(&buffer).map(|()| 0),
        }
    }

    fn fault_in_freeing(&self, buffer: &Buffer, address: u64, expected: MemoryKind) -> Option<Refusal> {
        let name = self.buffer_name(buffer);
        let (reason, help) = if buffer.freed.is_some() {
            (
                format!("{name} was already freed"),
                "free each buffer once, and set its pointer to null afterwards",
            )
        } else if buffer.address != address {
            let offset = address.wrapping_sub(buffer.address) as i64;
            (
                format!("the pointer is at offset {offset} of {name}"),
                "free the pointer that the allocation returned",
            )
        } else if releaser(buffer) != releaser_of(expected) {
            let help =
                "match cudaMalloc with cudaFree, cudaMallocHost with cudaFreeHost, arrays with cudaFreeArray";
            (format!("{name} needs {}", releaser(buffer).unwrap_or("no freeing")), help)
        } else {
            return None;
        };
        Some(Code::INVALID_VALUE.because(reason).help(help))
    }

    fn release(&mut self, buffer: &Buffer) -> Served<()> {
        self.gpu.free(buffer.address, self.tag).map_err(|error| self.failure_from(error))?;
        self.memory.mappings.remove(&buffer.address);
        if SHARED_ADDRESSES.contains(&buffer.address) {
            self.process.protect(buffer.address, buffer.bytes, Protection::None)?;
        }
        Ok(())
    }

    pub(super) fn reset(&mut self) -> Served {
        (self.unseen_error, self.sticky_error, self.deadline) = (None, None, None);
        self.synchronize_device()?;
        for buffer in self.gpu.buffers().iter().filter(|buffer| releaser(buffer).is_some()) {
            self.release(buffer)?;
        }
        Ok(0)
    }

    pub(super) fn pin(&mut self, address: u64, size: u64) -> Served {
        if address == 0 || size == 0 || is_simulated(address) {
            return Err(Code::INVALID_VALUE
                .because("it needs ordinary host memory, and a size above 0")
                .into());
        }
        if self.live_buffer_at(address).is_some() {
            return Err(Code::ALREADY_REGISTERED.because("the memory is registered already").into());
        }
        let full = |_| Code::OUT_OF_MEMORY.because(format!("the host cannot lock {}", bytes(size)));
        let mapping = self.memory.file.allocate(size).map_err(full)?;
        self.lend(address, mapping, MemoryKind::Pinned).map(|()| 0)
    }

    pub(super) fn unpin(&mut self, address: u64) -> Served {
        let buffer =
            self.live_buffer_at(address).filter(|buffer| buffer.address == address && !is_simulated(address));
        let buffer =
            buffer.ok_or(Code::NOT_REGISTERED.because("no registered memory starts at the pointer"))?;
        self.release(&buffer).map(|()| 0)
    }

    pub(super) fn device_pointer(&self, address: u64) -> Served {
        let refusal = || {
            let help = "allocate it with cudaHostAlloc, or pass it to cudaHostRegister first";
            Code::INVALID_VALUE.because("the host memory is not page-locked").help(help).into()
        };
        self.live_buffer_at(address).map(|_| address).ok_or_else(refusal)
    }

    /// The `cudaMemoryType` of an address.
    pub(super) fn memory_type(&self, address: u64) -> u64 {
        match self.live_buffer_at(address).map(|buffer| buffer.kind) {
            None => 0,
            Some(MemoryKind::Pinned) => 1,
            Some(MemoryKind::Managed) => 3,
            Some(_) => 2,
        }
    }

    pub(super) fn live_buffer_at(&self, address: u64) -> Option<Buffer> {
        let holds =
            |buffer: &Buffer| buffer.freed.is_none() && address.wrapping_sub(buffer.address) < buffer.bytes;
        self.gpu.buffer_near(address).filter(holds)
    }

    /// A program that gave up early has its reasons for not tidying up.
    pub(super) fn report_leaks(&mut self) {
        if self.report.exit_status != Some(0) || self.report.verdict() != Verdict::Clean {
            return;
        }
        let mut by_site = BTreeMap::<_, Vec<_>>::new();
        for buffer in self.gpu.buffers().into_iter().filter(|buffer| releaser(buffer).is_some()) {
            by_site.entry(buffer.tag).or_default().push(buffer);
        }
        for (tag, buffers) in by_site {
            let (name, size) = (self.buffer_name(&buffers[0]), bytes(buffers.iter().map(|b| b.bytes).sum()));
            let finding = Finding::error("leak", format!("{name} is never freed"))
                .at(&self.callers(tag), format!("{size} in {}", counted(buffers.len() as u64, "allocation")))
                .help(format!(
                    "call {} when it is no longer needed",
                    releaser(&buffers[0]).unwrap_or_default()
                ));
            self.report.add(finding.with_severity(Severity::Warning));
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
