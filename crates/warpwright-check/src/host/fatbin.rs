//! Takes the PTX out of a fat binary that the program registers.

use std::io;

use super::Process;

const HEADER_BYTES: u64 = 16;
const PTX_ENTRY: u64 = 1;
const COMPRESSED: u64 = 0xa000;

/// The first uncompressed PTX entry of the fat binary at `address`.
pub fn read_ptx(process: &mut Process, address: u64) -> io::Result<Option<String>> {
    let length = process.read_words(address, 2)?[1];
    Ok(find_ptx(&process.read_vec(address + HEADER_BYTES, length)?))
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
