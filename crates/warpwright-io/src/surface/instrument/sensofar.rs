//! Sensofar `.plu`: a header of 500 bytes, then layers of f32 heights in µm.

use super::Channel;
use super::bytes::{Bytes, Raster};
use crate::error::{Parsed, ensure};
use crate::length::Spacing;
use crate::surface::scan::Sample;

const HOLE: f64 = 1_000_001.0;
const MICROMETRE: f64 = 1e-6;
/// By their codes.
const MEASUREMENTS: [&str; 7] = [
    "an image",
    "a profile",
    "several profiles",
    "a topography",
    "coordinates",
    "a thickness",
    "a custom type",
];
const PROFILE: usize = 1;
const TOPOGRAPHY: usize = 3;

/// Byte offsets in the header, which begins with the date as text.
mod at {
    pub const DATE_END: usize = 128;
    pub const STEPS: usize = 404;
    pub const MEASUREMENT: usize = 428;
    pub const LAYERS: usize = 489;
    pub const PICTURES: usize = 492;
    pub const END: usize = 500;
}

/// In place of a signature, a date with a time of day, and a small code where the measurement's type belongs.
pub(super) fn recognises(start: &[u8]) -> bool {
    let Ok(date) = Bytes(start).terminated() else { return false };
    let is_time = |text: &[u8]| matches!(text, [b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9']);
    let measurement = Bytes::at(start, at::MEASUREMENT).and_then(|mut rest| rest.u32());
    let is_one_line = date.len() < at::DATE_END && !date.trim_ascii_end().contains(&b'\n');
    is_one_line && date.windows(4).any(is_time) && measurement.is_ok_and(|code| code < 256)
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    let mut data = Bytes(bytes);
    let header = data.take(at::END)?;
    let measurement = Bytes::at(header, at::MEASUREMENT)?.u32()?;
    ensure!(
        matches!(measurement, PROFILE | TOPOGRAPHY),
        "this Sensofar file holds {}, which is not supported; a topography or a profile is",
        MEASUREMENTS.get(measurement).unwrap_or(&"an unknown type of measurement")
    );
    let mut steps = Bytes::at(header, at::STEPS)?;
    let spacing = Spacing { x: steps.f32()? * MICROMETRE, y: steps.f32()? * MICROMETRE };
    let pictures = if measurement == TOPOGRAPHY { usize::from(header[at::PICTURES]) } else { 0 };

    let first = layer(&mut data)?;
    // Each layer is followed by its least and greatest height, and by its RGB pictures.
    let between = 8 + pictures * 3 * first.rows * first.columns;
    let stride = between + 8 + first.data.len();
    // The oldest version has one layer, and leaves the count zero.
    let channels = (0..usize::from(header[at::LAYERS].max(1))).map(|index| {
        Channel::new(format!("Layer {index}"), true, move || {
            let found = layer(&mut Bytes::at(bytes, at::END + index * stride)?)?;
            ensure!(
                (found.rows, found.columns) == (first.rows, first.columns),
                "the layers of this Sensofar file are laid out in a way that is not supported"
            );
            let scan = found.decode(|z| if z == HOLE { f64::NAN } else { z * MICROMETRE })?;
            Ok(scan.spaced_in_metres(spacing).in_metres())
        })
    });
    Ok(channels.collect())
}

fn layer<'a>(data: &mut Bytes<'a>) -> Parsed<Raster<'a>> {
    let (rows, columns) = (data.u32()?, data.u32()?);
    data.raster(rows, columns, Sample::F32)
}
