//! Wyko `.opd`: a directory of named blocks, then their contents in the same order.

use super::Channel;
use super::bytes::{Bytes, Raster};
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::length::Spacing;
use crate::limits;
use crate::surface::scan::{Sample, Scan, Stated, height_scale};

/// A name of 16 bytes, a type, a size and flags.
const ENTRY_BYTES: usize = 24;
/// The directory is its own first entry, after two bytes of version.
const DIRECTORY_OFFSET: usize = 2;
/// What the versions of Vision call the array of heights. Others, such as `Image`, hold intensities.
const HEIGHT_NAMES: [&str; 5] = ["RAW DATA", "RAW_DATA", "Raw", "OPD", "SAMPLE_DATA"];
/// Values from here up mark holes.
const FIRST_INVALID_INTEGER: f64 = 32_766.0;
const FIRST_INVALID_FLOAT: f64 = 1e38_f32 as f64;

/// The types of blocks.
mod kind {
    pub const ARRAY: usize = 3;
    pub const SHORT: usize = 6;
    pub const LONG: usize = 12;
}

struct Block<'a> {
    name: String,
    kind: usize,
    content: &'a [u8],
}

pub(super) fn recognises(start: &[u8]) -> bool {
    start.get(DIRECTORY_OFFSET..).is_some_and(|rest| rest.starts_with(b"Directory\0"))
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    let blocks = blocks(bytes)?;
    let aspect = number(&blocks, "Aspect").unwrap_or(1.0);
    let pixel_metres = number(&blocks, "Pixel_size").filter(|&size| size != 0.0).map(|size| size * 1e-3);
    let spacing = pixel_metres.map(|x| Spacing { x, y: x * aspect });
    // Heights are wavelengths, which are given in nm, times a factor that lets integers hold them.
    let factor = number(&blocks, "Mult").unwrap_or(1.0);
    let scale = number(&blocks, "Wavelength").map(|wavelength| wavelength * 1e-9 / factor);

    let arrays = blocks.into_iter().filter(|block| block.kind == kind::ARRAY && !block.content.is_empty());
    let channels = arrays.map(|block| {
        let is_height = HEIGHT_NAMES.contains(&block.name.as_str());
        Channel::new(block.name.clone(), is_height, move || {
            let mut scan = if is_height {
                let scale =
                    scale.ok_or_else(|| invalid!("it lacks the Wavelength that scales its heights"))?;
                Scan { z_unit: Stated::METRES, ..decode(&block, height_scale("Wavelength / Mult", scale)?)? }
            } else {
                decode(&block, 1.0)?
            };
            if let Some(spacing) = spacing {
                scan = scan.spaced_in_metres(spacing);
            }
            Ok(scan)
        })
    });
    Ok(channels.collect())
}

fn blocks(bytes: &[u8]) -> Parsed<Vec<Block<'_>>> {
    let mut directory = Bytes::at(bytes, DIRECTORY_OFFSET)?;
    let mut contents = directory;
    let mut next = || {
        let (name, kind, size, _flags) =
            (directory.padded(16)?, directory.u16()?, directory.u32()?, directory.u16()?);
        // Unused entries have a size of zero, or a negative one.
        let size = if size > i32::MAX as usize { 0 } else { size };
        Parsed::Ok(Block { name, kind, content: contents.take(size)? })
    };
    let entries = next()?.content.len() / ENTRY_BYTES;
    ensure!(entries > 0, "the file is damaged: its directory is empty");
    (1..limits::entries(entries)?).map(|_| next()).collect()
}

fn number(blocks: &[Block], name: &str) -> Option<f64> {
    let block = blocks.iter().find(|block| block.name == name && !block.content.is_empty())?;
    // The size says more than the type, which some versions get wrong.
    let sample = match (block.content.len(), block.kind) {
        (2, _) => Sample::I16,
        (4, kind::SHORT | kind::LONG) => Sample::I32,
        (4, _) => Sample::F32,
        (8, _) => Sample::F64,
        _ => return Some(f64::NAN),
    };
    Some(sample.at(block.content, 0))
}

/// An array is stored column by column, each from the bottom up.
fn decode(block: &Block, scale: f64) -> Parsed<Scan> {
    let mut content = Bytes(block.content);
    let (columns, rows) = (content.u16()?, content.u16()?);
    let (sample, first_invalid) = match content.u16()? {
        1 => (Sample::U8, f64::INFINITY),
        2 => (Sample::I16, FIRST_INVALID_INTEGER),
        4 => (Sample::F32, FIRST_INVALID_FLOAT),
        size => {
            return Err(invalid!("{} has {size} bytes a point, which is not supported", quoted(&block.name)));
        }
    };
    let Raster { data, .. } = content.raster(rows, columns, sample)?;
    let mut heights = limits::reserve(rows * columns)?;
    for row in (0..rows).rev() {
        let stored = (0..columns).map(|column| sample.at(data, (column * rows + row) * sample.size()));
        heights.extend(stored.map(|value| if value >= first_invalid { f64::NAN } else { value * scale }));
    }
    Ok(Scan { rows, columns, heights, ..Scan::default() })
}
