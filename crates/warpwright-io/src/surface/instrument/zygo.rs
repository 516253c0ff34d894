//! Zygo MetroPro `.dat`: a big-endian header, the camera's intensity frames, then the phase map.

use super::Channel;
use super::bytes::{Bytes, Raster};
use crate::error::{Parsed, ensure, invalid};
use crate::length::Spacing;
use crate::surface::scan::{Sample, Scan, Stated, height_scale};

/// The fourth byte of the signature counts the header formats, from 6F.
const SIGNATURE: [u8; 3] = [0x88, 0x1b, 0x03];
/// Phases from here up mark holes.
const FIRST_INVALID_PHASE: f64 = 2_147_483_640.0;
const INVALID_INTENSITY: f64 = 65_535.0;
/// Steps of phase to a fringe, by the header's resolution code.
const STEPS_PER_FRINGE: [f64; 3] = [4096.0, 32_768.0, 131_072.0];

/// Byte offsets in the header.
mod at {
    pub const FORMAT: usize = 4;
    pub const HEADER_BYTES: usize = 6;
    pub const FRAME_COLUMNS: usize = 52;
    pub const FRAME_ROWS: usize = 54;
    pub const FRAMES: usize = 56;
    pub const COLUMNS: usize = 68;
    pub const ROWS: usize = 70;
    pub const WAVES_PER_FRINGE: usize = 164;
    pub const WAVELENGTH: usize = 168;
    pub const OBLIQUITY: usize = 176;
    pub const PIXEL_SIZE: usize = 184;
    pub const RESOLUTION: usize = 218;
    pub const INVERTED: usize = 232;
    /// Format 3 goes on beyond this, with nothing that bears on heights.
    pub const END: usize = 834;
}

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(&SIGNATURE)
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    let header = Bytes(bytes).take(at::END)?;
    let word = |offset| Sample::U16Big.at(header, offset) as usize;
    let format = word(at::FORMAT);
    ensure!((1..=3).contains(&format), "MetroPro header format {format} is not supported, only 1 to 3");
    let header_bytes = Sample::I32Big.at(header, at::HEADER_BYTES) as usize;
    ensure!(header_bytes >= at::END, "the file is damaged: its header claims to have {header_bytes} bytes");
    let mut data = Bytes::at(bytes, header_bytes)?;

    let mut channels = Vec::new();
    let (frame_rows, frame_columns) = (word(at::FRAME_ROWS), word(at::FRAME_COLUMNS));
    for index in 0..if frame_rows * frame_columns > 0 { word(at::FRAMES) } else { 0 } {
        let frame = data.raster(frame_rows, frame_columns, Sample::U16Big)?;
        let name = if index == 0 { "Intensity".to_owned() } else { format!("Intensity {}", index + 1) };
        channels.push(Channel::new(name, false, move || {
            Ok(with_spacing(
                frame.decode(|value| if value == INVALID_INTENSITY { f64::NAN } else { value })?,
                header,
            ))
        }));
    }
    if word(at::ROWS) * word(at::COLUMNS) > 0 {
        let phases = data.raster(word(at::ROWS), word(at::COLUMNS), Sample::I32Big)?;
        channels.insert(0, Channel::new("Phase", true, move || heights(phases, header)));
    }
    Ok(channels)
}

fn heights(phases: Raster, header: &[u8]) -> Parsed<Scan> {
    let resolution = Sample::U16Big.at(header, at::RESOLUTION) as usize;
    let steps = STEPS_PER_FRINGE
        .get(resolution)
        .ok_or_else(|| invalid!("MetroPro phase resolution {resolution} is not supported, only 0 to 2"))?;
    let [waves, wavelength, obliquity] =
        [at::WAVES_PER_FRINGE, at::WAVELENGTH, at::OBLIQUITY].map(|offset| Sample::F32Big.at(header, offset));
    let sign = if Sample::U16Big.at(header, at::INVERTED) == 0.0 { 1.0 } else { -1.0 };
    let scale = sign * height_scale("height for each step of phase", waves * wavelength * obliquity / steps)?;
    let scan = phases.decode(|phase| if phase >= FIRST_INVALID_PHASE { f64::NAN } else { phase * scale })?;
    Ok(with_spacing(Scan { z_unit: Stated::METRES, ..scan }, header))
}

/// An instrument that was not calibrated laterally writes a pixel size of zero.
fn with_spacing(scan: Scan, header: &[u8]) -> Scan {
    let size = Sample::F32Big.at(header, at::PIXEL_SIZE);
    if size == 0.0 { scan } else { scan.spaced_in_metres(Spacing { x: size, y: size }) }
}
