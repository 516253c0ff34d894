//! Memory that both the program and the simulator map: managed and pinned buffers.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::{self, NonNull};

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
    start: NonNull<u8>,
    length: usize,
    pub offset: u64,
}

impl SharedFile {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"warpwright".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        Ok(SharedFile { file: unsafe { File::from_raw_fd(descriptor) }, length: 0 })
    }

    /// Maps `length` new bytes, all zero.
    pub fn allocate(&mut self, length: u64) -> io::Result<Mapping> {
        let offset = self.length;
        self.file.set_len(offset + length.next_multiple_of(PAGE))?;
        self.length += length.next_multiple_of(PAGE);
        let (length, access, descriptor) =
            (length as usize, libc::PROT_READ | libc::PROT_WRITE, self.file.as_raw_fd());
        // SAFETY: the kernel chooses the address, so nothing that exists is affected.
        let start = unsafe {
            libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, descriptor, offset as i64)
        };
        match NonNull::new(start.cast()) {
            Some(pointer) if start != libc::MAP_FAILED => Ok(Mapping { start: pointer, length, offset }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Whether neither process has touched any page of a mapping.
    pub fn is_untouched(&self, mapping: &Mapping) -> bool {
        // SAFETY: it only moves the file's position, which nothing uses.
        let first_data =
            unsafe { libc::lseek(self.file.as_raw_fd(), mapping.offset as i64, libc::SEEK_DATA) };
        match u64::try_from(first_data) {
            Ok(offset) => offset >= mapping.offset + mapping.length as u64,
            Err(_) => io::Error::last_os_error().raw_os_error() == Some(libc::ENXIO),
        }
    }
}

impl Mapping {
    /// # Safety
    /// The simulator must have freed the buffer, or be dropped, before this mapping is.
    pub unsafe fn lend(&self) -> HostMemory {
        // SAFETY: the bytes stay mapped as the caller promises, and no reference to them is ever made.
        unsafe { HostMemory::new(self.start, self.length) }
    }

    /// A copy of `length` bytes from `offset`.
    pub fn read(&self, offset: usize, length: usize) -> Vec<u8> {
        assert!(offset + length <= self.length);
        let mut bytes = vec![0; length];
        // SAFETY: the range is mapped, and the vector is new.
        unsafe { ptr::copy_nonoverlapping(self.start.as_ptr().add(offset), bytes.as_mut_ptr(), length) };
        bytes
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.length);
        // SAFETY: the range is mapped, and no slice of a mapping exists that `bytes` could be.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.as_ptr().add(offset), bytes.len()) };
    }

    pub fn bytes(&self) -> u64 {
        self.length as u64
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `allocate` mapped, and every loan of it has ended.
        unsafe {
            libc::madvise(self.start.as_ptr().cast(), self.length, libc::MADV_REMOVE);
            libc::munmap(self.start.as_ptr().cast(), self.length);
        }
    }
}
