//! FRT MicroProf `.frt`: numbered blocks, of which some describe the scan and two hold images of integers.

use std::collections::HashMap;

use super::Channel;
use super::bytes::{Bytes, Raster};
use crate::error::{Parsed, invalid, quoted};
use crate::length::Spacing;
use crate::limits;
use crate::surface::scan::{Sample, Stated, height_scale};

const SIGNATURE: &[u8] = b"FRTM_GLIDERV";
const HOLE: f64 = 1.0;

/// The numbers of blocks.
mod block {
    /// The image that was on display. Old files have no other.
    pub const CURRENT_IMAGE: usize = 0x0b;
    pub const GRID: usize = 0x66;
    pub const EXTENT: usize = 0x67;
    pub const SCALE: usize = 0x6c;
    pub const IMAGES: usize = 0x7d;
}

/// The bits of an image's type.
mod signal {
    pub const TOPOGRAPHY: usize = 0x4;
    pub const AFM: usize = 0x1000;
    /// With their names, and whether they are lengths.
    pub const KNOWN: [(usize, &str, bool); 5] = [
        (TOPOGRAPHY, "Topography", true),
        (AFM, "AFM", true),
        (0x80, "Thickness", true),
        (0x800, "Sample thickness", true),
        (0x2, "Intensity", false),
    ];
    pub const BOTTOM_SENSOR: usize = 0x1000_0000;
}

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(SIGNATURE)
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    let blocks = blocks(bytes)?;
    let required = |number: usize, what: &str| {
        blocks.get(&number).copied().ok_or_else(|| invalid!("it lacks the block with its {what}"))
    };
    let mut extent = required(block::EXTENT, "size")?;
    let (width, height) = (extent.f64()?, extent.f64()?);
    // The sensor's range comes first.
    let scale = Bytes::at(required(block::SCALE, "height scale")?.0, 4)?.f64()?;

    let mut images = blocks.get(&block::IMAGES).map_or(Ok(Vec::new()), |&block| images(block))?;
    if let Some(mut data) = blocks.get(&block::CURRENT_IMAGE).copied() {
        let current = raster(required(block::GRID, "grid")?, &mut data)?;
        match images.iter().position(|(_, image)| *image == current) {
            Some(index) => images[..=index].rotate_right(1),
            None => images.insert(0, (signal::TOPOGRAPHY, current)),
        }
    }
    let has_topography = images.iter().any(|(bits, _)| bits & (signal::TOPOGRAPHY | signal::AFM) != 0);

    let channels = images.into_iter().map(|(bits, image)| {
        let known = signal::KNOWN.into_iter().find(|(bit, ..)| bits & bit != 0);
        let (name, is_length) =
            known.map_or(("Other signal", false), |(_, name, is_length)| (name, is_length));
        let side = if bits & signal::BOTTOM_SENSOR == 0 { "" } else { " (bottom)" };
        let is_height =
            if has_topography { bits & (signal::TOPOGRAPHY | signal::AFM) != 0 } else { is_length };
        Channel::new(format!("{name}{side}"), is_height, move || {
            let scale = if is_length { height_scale("height scale", scale)? } else { 1.0 };
            let mut scan = image.decode(|value| if value == HOLE { f64::NAN } else { value * scale })?;
            scan.flip_rows();
            scan.z_unit = if is_length { Stated::METRES } else { Stated::Nothing };
            Ok(scan
                .spaced_in_metres(Spacing { x: width / image.columns as f64, y: height / image.rows as f64 }))
        })
    });
    Ok(channels.collect())
}

fn blocks(bytes: &[u8]) -> Parsed<HashMap<usize, Bytes<'_>>> {
    let mut rest = Bytes::at(bytes, SIGNATURE.len())?;
    let has_long_sizes = match rest.padded(4)?.as_str() {
        "1.00" => false,
        "1.01" => true,
        other => return Err(invalid!("FRT version {} is not supported, only 1.00 and 1.01", quoted(other))),
    };
    let mut blocks = HashMap::new();
    for _ in 0..rest.u16()? {
        let number = rest.u16()?;
        let size = if has_long_sizes { u64::from_le_bytes(rest.array()?) as usize } else { rest.u32()? };
        blocks.insert(number, Bytes(rest.take(size)?));
    }
    Ok(blocks)
}

/// Each image of the block, with the bits of its type.
fn images(mut block: Bytes<'_>) -> Parsed<Vec<(usize, Raster<'_>)>> {
    // Four numbers say which images were on display.
    block.take(8)?;
    let mut images = Vec::new();
    while !block.is_empty() {
        let (bits, grid) = (block.u32()?, Bytes(block.take(12)?));
        images.push((bits, raster(grid, &mut block)?));
        limits::entries(images.len())?;
    }
    Ok(images)
}

fn raster<'a>(mut grid: Bytes, data: &mut Bytes<'a>) -> Parsed<Raster<'a>> {
    let (columns, rows) = (grid.u32()?, grid.u32()?);
    match grid.u32()? {
        16 => data.raster(rows, columns, Sample::U16),
        32 => data.raster(rows, columns, Sample::I32),
        bits => Err(invalid!("an FRT image of {bits} bits a point is not supported, only 16 or 32")),
    }
}
