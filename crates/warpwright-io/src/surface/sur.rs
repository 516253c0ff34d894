//! Digital Surf (Mountains) surfaces and profiles, plain or compressed.

use std::io::Read;

use super::scan::{Sample, Scan, Stated, height_scale};
use crate::error::{Parsed, ensure, invalid};
use crate::length::Spacing;
use crate::limits;

/// Byte offsets in the header.
mod at {
    pub const OBJECTS: usize = 14;
    pub const KIND: usize = 18;
    pub const HAS_HOLES: usize = 86;
    pub const BITS: usize = 98;
    pub const Z_MIN: usize = 100;
    pub const COLUMNS: usize = 108;
    pub const ROWS: usize = 112;
    pub const STEPS: [usize; 3] = [120, 124, 128];
    pub const STEP_UNITS: [usize; 3] = [180, 196, 212];
    pub const INVERSION: usize = 290;
    pub const COMMENT_BYTES: usize = 334;
    pub const PRIVATE_BYTES: usize = 336;
    pub const END: usize = 512;
}

/// Object kinds whose first object holds heights: profiles and surfaces, alone, in series or with other layers.
const HEIGHT_KINDS: [usize; 9] = [1, 2, 4, 5, 7, 8, 11, 13, 16];

pub(super) fn read(bytes: &[u8]) -> Parsed<Scan> {
    ensure!(bytes.len() >= at::END, "the file is cut short inside its header");
    let word = |offset| Sample::U16.at(bytes, offset) as usize;
    let kind = word(at::KIND);
    ensure!(
        HEIGHT_KINDS.contains(&kind),
        "it holds an object of type {kind}, which is no surface or profile"
    );
    let sample = match word(at::BITS) {
        16 => Sample::I16,
        32 => Sample::I32,
        bits => return Err(invalid!("it has {bits} bits a point, where the format allows 16 or 32")),
    };
    let [rows, columns] = [at::ROWS, at::COLUMNS].map(|offset| Sample::U32.at(bytes, offset) as usize);
    let points = limits::points(rows, columns)?;
    let data = bytes.get(at::END + word(at::COMMENT_BYTES) + word(at::PRIVATE_BYTES)..).unwrap_or_default();
    let mut heights = if bytes.starts_with(b"DSCOMPRESSED") {
        sample.read(&unpack(data, points * sample.size())?, points)?
    } else {
        sample.read(data, points)?
    };

    let [x, y, z_step] = at::STEPS.map(|offset| Sample::F32.at(bytes, offset));
    let inversion = word(at::INVERSION);
    // A flat surface has no range to divide into steps.
    let z_step = if z_step == 0.0 && heights.iter().all(|&z| z == 0.0) { 1.0 } else { z_step };
    let scale = height_scale("height step", z_step)? * if matches!(inversion, 1..=3) { -1.0 } else { 1.0 };
    let hole = (word(at::HAS_HOLES) == 1).then(|| Sample::I32.at(bytes, at::Z_MIN) - 2.0);
    for z in &mut heights {
        *z = if Some(*z) == hole { f64::NAN } else { *z * scale };
    }
    mirror(&mut heights, columns, inversion);

    let [x_unit, y_unit, z_unit] = at::STEP_UNITS.map(|offset| unit(&bytes[offset..offset + 16]));
    let objects = word(at::OBJECTS);
    let notes = Vec::from_iter((objects > 1).then(|| format!("the first of its {objects} objects was read")));
    Ok(Scan {
        rows,
        columns,
        heights,
        spacing: Some(Spacing { x, y }),
        x_unit,
        y_unit,
        z_unit,
        single: false,
        notes,
    })
}

fn unit(field: &[u8]) -> Stated {
    Stated::named(&String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default()))
}

fn mirror(heights: &mut [f64], columns: usize, inversion: usize) {
    // Reversing everything, and then each row, mirrors y alone.
    if inversion == 3 {
        heights.reverse();
    }
    if matches!(inversion, 2 | 3) {
        heights.chunks_mut(columns).for_each(<[f64]>::reverse);
    }
}

/// A count, a table of unpacked and packed sizes, then that many zlib streams.
fn unpack(data: &[u8], expected: usize) -> Parsed<Vec<u8>> {
    let cut = || invalid!("the file is cut short inside its compressed data");
    let (count, rest) = data.split_first_chunk().ok_or_else(cut)?;
    let (table, mut streams) =
        rest.split_at_checked(u32::from_le_bytes(*count) as usize * 8).ok_or_else(cut)?;
    let possible = streams.len() as u64 * limits::DEFLATE_RATIO;
    ensure!(expected as u64 <= possible, "its header promises {expected} bytes, more than its data can hold");
    let mut unpacked = limits::reserve(expected)?;
    for sizes in table.chunks_exact(8) {
        let packed;
        (packed, streams) = streams.split_at_checked(Sample::U32.at(sizes, 4) as usize).ok_or_else(cut)?;
        // One byte more than is wanted, so that the stream's checksum is reached.
        let room = (expected + 1 - unpacked.len()) as u64;
        flate2::read::ZlibDecoder::new(packed).take(room).read_to_end(&mut unpacked)?;
        ensure!(unpacked.len() <= expected, "it holds more points than its header says");
    }
    Ok(unpacked)
}
