//! Alicona `.al3d`: tags as text, which give the offsets of an f32 depth image in metres and of 8-bit planes.

use super::Channel;
use super::bytes::Bytes;
use crate::error::{Parsed, ensure, quoted};
use crate::length::Spacing;
use crate::limits;
use crate::surface::scan::{Fields, Sample, Scan};

const SIGNATURE: &[u8] = b"AliconaImaging\0\r\n";
/// Rows are padded to a multiple of this many bytes.
const ROW_ALIGNMENT: usize = 8;
/// The tag prints the f32 that marks holes in a limited number of digits.
const MARKER_TOLERANCE: f64 = 1e-6;

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(SIGNATURE)
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    let tags = tags(bytes)?;
    let fields = Fields::from_iter(tags.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let (rows, columns): (usize, usize) = (fields.required("Rows")?, fields.required("Cols")?);
    limits::points(rows, columns)?;
    let spacing = Spacing { x: fields.required("PixelSizeXMeter")?, y: fields.required("PixelSizeYMeter")? };
    let padded_columns = |sample: Sample| columns.next_multiple_of(ROW_ALIGNMENT / sample.size());
    let mut channels = Vec::new();

    // An offset of zero means that the part is absent.
    let offset = |name| fields.optional::<usize>(name).map(|offset| offset.filter(|&offset| offset > 0));
    if let Some(offset) = offset("DepthImageOffset")? {
        let depths = Bytes::at(bytes, offset)?.raster(rows, padded_columns(Sample::F32), Sample::F32)?;
        // Microsoft's C library prints NaN as 1.#QNAN.
        let marker = fields.optional("InvalidPixelValue").ok().flatten().unwrap_or(f64::NAN);
        let is_hole =
            move |z: f64| marker.is_finite() && (z - marker).abs() <= MARKER_TOLERANCE * marker.abs();
        channels.push(Channel::new("Depth", true, move || {
            let scan = without_padding(depths.decode(|z| if is_hole(z) { f64::NAN } else { z })?, columns);
            Ok(Scan { single: true, ..scan.spaced_in_metres(spacing).in_metres() })
        }));
    }
    if let Some(offset) = offset("TextureImageOffset")? {
        let plane_bytes = rows * padded_columns(Sample::U8);
        for index in 0..limits::entries(fields.optional("NumberOfPlanes")?.unwrap_or(0))? {
            channels.push(Channel::new(format!("Texture {index}"), false, move || {
                let mut data = Bytes::at(bytes, offset.saturating_add(index * plane_bytes))?;
                let plane = data.raster(rows, plane_bytes / rows, Sample::U8)?;
                Ok(without_padding(plane.decode(|value| value)?, columns).spaced_in_metres(spacing))
            }));
        }
    }
    Ok(channels)
}

/// Names and values. The first two tags are the version and the number of the others.
fn tags(bytes: &[u8]) -> Parsed<Vec<(String, String)>> {
    let mut rest = Bytes::at(bytes, SIGNATURE.len())?;
    let mut next = || {
        let (name, value) = (rest.padded(20)?, rest.padded(30)?);
        ensure!(rest.take(2)? == b"\r\n", "the file is damaged after its tag {}", quoted(&name));
        Ok((name, value))
    };
    let (_version, (name, count)) = (next()?, next()?);
    let count = Fields::from_iter([(name.as_str(), count.as_str())]).required("TagCount")?;
    (0..limits::entries(count)?).map(|_| next()).collect()
}

fn without_padding(mut scan: Scan, columns: usize) -> Scan {
    for row in 1..scan.rows {
        let start = row * scan.columns;
        scan.heights.copy_within(start..start + columns, row * columns);
    }
    scan.heights.truncate(scan.rows * columns);
    Scan { columns, ..scan }
}
