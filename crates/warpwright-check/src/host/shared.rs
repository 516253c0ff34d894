//! Memory that both the program and the simulator map: managed and pinned buffers.

use std::fs::File;
use std::io;
use std::ptr::{self, NonNull};

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::fs::{MemfdFlags, SeekFrom, memfd_create, seek};
use rustix::io::Errno;
use warpwright_sim::HostMemory;

/// The unit in which memory is mapped.
pub const PAGE: u64 = 4096;

/// A file in memory that only grows. Parts that are no longer mapped take no space.
pub struct SharedFile {
    pub file: File,
    length: u64,
}

/// A part of the shared file, mapped into this process.
pub struct Mapping {
    map: MmapRaw,
    pub offset: u64,
}

impl SharedFile {
    pub fn new() -> io::Result<Self> {
        Ok(SharedFile { file: memfd_create("warpwright", MemfdFlags::CLOEXEC)?.into(), length: 0 })
    }

    /// Maps `length` new bytes, all zero.
    pub fn allocate(&mut self, length: u64) -> io::Result<Mapping> {
        let offset = self.length;
        self.file.set_len(offset + length.next_multiple_of(PAGE))?;
        self.length += length.next_multiple_of(PAGE);
        let map = MmapOptions::new().offset(offset).len(length as usize).map_raw(&self.file)?;
        Ok(Mapping { map, offset })
    }

    /// Whether neither process has touched any page of a mapping.
    pub fn is_untouched(&self, mapping: &Mapping) -> bool {
        match seek(&self.file, SeekFrom::Data(mapping.offset)) {
            Ok(first_data) => first_data >= mapping.offset + mapping.bytes(),
            Err(error) => error == Errno::NXIO,
        }
    }
}

impl Mapping {
    /// # Safety
    /// The simulator must have freed the buffer, or be dropped, before this mapping is.
    pub unsafe fn lend(&self) -> HostMemory {
        let start = NonNull::new(self.map.as_mut_ptr()).expect("a mapping has an address");
        // SAFETY: the bytes stay mapped as the caller promises, and no reference to them is ever made.
        unsafe { HostMemory::new(start, self.map.len()) }
    }

    /// A copy of `length` bytes from `offset`.
    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        assert!(offset + length <= self.map.len());
        let mut bytes = vec![0; length];
        // SAFETY: the range is mapped, and the vector is new.
        unsafe { ptr::copy_nonoverlapping(self.map.as_mut_ptr().add(offset), bytes.as_mut_ptr(), length) };
        bytes
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.map.len());
        // SAFETY: the range is mapped, and no slice of a mapping exists that `bytes` could be.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.map.as_mut_ptr().add(offset), bytes.len()) };
    }

    pub fn bytes(&self) -> u64 {
        self.map.len() as u64
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it discards the pages, and every loan of them has ended.
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::Remove) };
    }
}
