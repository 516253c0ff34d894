//! Takes the PTX out of a fat binary that the program registers.

use std::io;
use std::ops::Range;

use super::{Process, name_inlined_callers};
use crate::protocol::Text;

const FATBIN_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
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
    let Some(ptx) = locate_ptx(process, address)? else { return Ok(None) };
    Ok(Some(name_inlined_callers(&process.read_text(ptx)?)))
}

/// Whether these bytes start a fat binary, or its wrapper.
pub fn is_fatbin(start: &[u8]) -> bool {
    start.starts_with(&FATBIN_MAGIC) || start.starts_with(&WRAPPER_MAGIC)
}

/// Where the first uncompressed PTX is, of a fat binary or its wrapper.
pub fn locate_ptx(process: &mut Process, address: u64) -> io::Result<Option<Text>> {
    let [magic, second] = process.read_words(address, 2)?[..] else { return Ok(None) };
    if magic.to_le_bytes().starts_with(&WRAPPER_MAGIC) {
        return locate_ptx(process, second);
    }
    // No fat binary is this long, unless it has been damaged.
    let Ok(length) = u32::try_from(second) else { return Ok(None) };
    let entries = address + HEADER_BYTES;
    let ptx = find_ptx(&process.read_vec(entries, length.into())?);
    Ok(ptx.map(|ptx| Text { start: entries + ptx.start as u64, bytes: ptx.len() as u64 }))
}

fn find_ptx(whole: &[u8]) -> Option<Range<usize>> {
    let mut entries = whole;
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
            let start = whole.len() - rest.len() - payload.len();
            return Some(start..start + payload.iter().take_while(|&&byte| byte != 0).count());
        }
        entries = rest;
    }
}
