//! Takes the PTX out of a fat binary that the program registers.

use std::io;

use super::{Process, name_inlined_callers};

const HEADER_BYTES: u64 = 16;
const PTX_ENTRY: u64 = 1;
const COMPRESSED: u64 = 0xa000;
/// The version of a wrapper that comes from a device link, and lists the fat binaries that went into it.
const LINKED_VERSION: u64 = 2;

/// The PTX behind the wrapper that nvcc registers: the first uncompressed entry of each of its fat binaries.
pub fn read_ptx(process: &mut Process, wrapper: u64) -> io::Result<Option<String>> {
    let [magic_and_version, fatbin, list] = process.read_words(wrapper, 3)?[..] else { return Ok(None) };
    if magic_and_version >> 32 != LINKED_VERSION {
        return read_fatbin(process, fatbin);
    }
    let mut files = Vec::new();
    while let fatbin @ 1.. = process.read_words(list + 8 * files.len() as u64, 1)?[0] {
        files.push(read_fatbin(process, fatbin)?);
    }
    Ok(files.into_iter().map(|ptx| Some(ptx? + "\n")).collect())
}

fn read_fatbin(process: &mut Process, address: u64) -> io::Result<Option<String>> {
    let length = process.read_words(address, 2)?[1];
    Ok(find_ptx(&process.read_vec(address + HEADER_BYTES, length)?).map(|ptx| name_inlined_callers(&ptx)))
}

fn find_ptx(mut entries: &[u8]) -> Option<String> {
    loop {
        let field = |offset: usize, bytes: usize| {
            Some(
                entries
                    .get(offset..offset + bytes)?
                    .iter()
                    .rev()
                    .fold(0, |n, &byte| n << 8 | u64::from(byte)),
            )
        };
        let (kind, header, length, flags) = (field(0, 2)?, field(4, 4)?, field(8, 8)?, field(40, 8)?);
        let (payload, rest) = entries.get(header.max(1) as usize..)?.split_at_checked(length as usize)?;
        if kind == PTX_ENTRY && flags & COMPRESSED == 0 {
            return Some(String::from_utf8_lossy(payload).trim_end_matches('\0').to_owned());
        }
        entries = rest;
    }
}
