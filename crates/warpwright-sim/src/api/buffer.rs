//! Pieces of memory, and rectangles within them.

use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;

/// What a [`Buffer`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// An ordinary allocation in global memory.
    Device,
    /// The storage of a CUDA array.
    Array,
    /// Managed memory.
    Managed,
    /// Page-locked host memory. It does not count against the card's memory.
    Pinned,
    /// A block from `malloc` or `new` in a kernel.
    Heap,
    /// A `__device__` variable.
    Global,
    /// A `__constant__` variable.
    Constant,
    /// A `__shared__` variable.
    Shared,
    /// The shared memory whose size the launch gives.
    DynamicShared,
    /// Local variables of one function.
    Local,
    /// The kernel's parameters.
    Parameters,
}

/// An allocation or a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Buffer {
    /// What it is.
    pub kind: MemoryKind,
    /// The generic address of its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// A variable's mangled name, or for [`MemoryKind::Local`] its function's.
    pub name: Option<String>,
    /// The tag given when it was allocated.
    pub tag: u64,
    /// The tag given when it was freed, if it has been.
    pub freed: Option<u64>,
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let noun = match self.kind {
            MemoryKind::Device => "device buffer",
            MemoryKind::Array => "CUDA array",
            MemoryKind::Managed => "managed buffer",
            MemoryKind::Pinned => "pinned buffer",
            MemoryKind::Heap => "heap block",
            MemoryKind::Global => "device variable",
            MemoryKind::Constant => "constant variable",
            MemoryKind::Shared => "shared variable",
            MemoryKind::DynamicShared => "dynamic shared memory",
            MemoryKind::Local => "local memory of",
            MemoryKind::Parameters => "parameter block",
        };
        match &self.name {
            Some(name) => write!(f, "{noun} `{name}` ({} bytes)", self.bytes),
            None => write!(f, "{noun} at {:#x} ({} bytes)", self.address, self.bytes),
        }
    }
}

/// Equally spaced rows of bytes within one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The address of the first row.
    pub address: u64,
    /// The bytes in each row.
    pub width: u64,
    /// The number of rows.
    pub rows: u64,
    /// The bytes from the start of one row to the start of the next.
    pub pitch: u64,
}

impl Region {
    /// One run of bytes.
    pub fn linear(address: u64, bytes: u64) -> Self {
        Region { address, width: bytes, rows: 1, pitch: bytes }
    }
}

/// Part of a buffer that work is using which the host has not waited for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contested {
    /// From the address of the first byte that it uses to the end of the last.
    pub bytes: Range<u64>,
    /// Whether the work writes there.
    pub written: bool,
}

/// Bytes that the caller owns and kernels use in place, such as a mapping shared with another process.
#[derive(Debug)]
pub struct HostMemory {
    pub(crate) start: NonNull<u8>,
    pub(crate) bytes: usize,
}

// SAFETY: `new` requires memory that stays valid wherever the simulator is used.
unsafe impl Send for HostMemory {}
// SAFETY: the bytes are only read through a shared reference to it.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// Lends `bytes` bytes at `start`.
    ///
    /// # Safety
    /// They must stay readable and writable until the buffer is freed or the simulator is dropped, and no
    /// Rust reference to them may be alive during a call of the simulator.
    pub unsafe fn new(start: NonNull<u8>, bytes: usize) -> Self {
        HostMemory { start, bytes }
    }
}
