//! Bruker, Veeco and Digital Instruments Nanoscope: a text header, then images of integers from the bottom row up.

mod header;

use self::header::{Header, Parameter, Section};
use super::bytes::{Bytes, Raster};
use super::{Channel, names_height};
use crate::error::{Parsed, ensure, invalid, quoted};
use crate::length::Spacing;
use crate::surface::scan::{Sample, Scan, Stated, height_scale};

/// From this version on the integers have 32 bits, and `Bytes/pixel` only scales them.
const FIRST_WIDE_VERSION: u32 = 0x0920_0000;

pub(super) fn recognises(start: &[u8]) -> bool {
    let first_line = start.split(|&byte| byte == b'\n').next().unwrap_or_default().to_ascii_lowercase();
    matches!(start, [b'\\' | b'?', b'*', ..]) && first_line.trim_ascii_end().ends_with(b"file list")
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    ensure!(bytes.starts_with(b"\\"), "Nanoscope's ASCII export is not supported; give the original file");
    let Header { general, images } = Header::parse(bytes)?;
    let (context, mode) = (general.text("Start context").unwrap_or_default(), general.text("Operating mode"));
    ensure!(
        context != "FOL" && mode != Some("Force"),
        "this Nanoscope file holds force curves, which are not supported"
    );
    ensure!(
        !context.ends_with("VAR") || mode == Some("Force Volume"),
        "this Nanoscope file holds unevenly spaced profiles, which are not supported"
    );
    ensure!(
        !was_copied_as_text(bytes, &images),
        "the file is damaged: it was copied as text, which added bytes to its images; copy it again as binary"
    );
    let channel = |image: &Section| {
        let raster = raster(bytes, image, &general)?;
        let name = name(image);
        // A fault in these matters only if the channel is picked.
        let (scale, spacing) = (z_scale(image, &general), spacing(image, &general, raster));
        let note = note_invalid_area(image, raster);
        Ok(Channel::new(name.clone(), names_height(&name) || name == "Z", move || {
            let (scale, z_unit) = scale?;
            let mut scan = raster.decode(|value| value * scale)?;
            scan.flip_rows();
            Ok(Scan { z_unit, notes: Vec::from_iter(note), ..scan.spaced_in_metres(spacing?) })
        }))
    };
    images.iter().map(channel).collect()
}

/// Mail, FTP and git take these files for text, because of their header, and change what look like line ends.
fn was_copied_as_text(bytes: &[u8], images: &[Section]) -> bool {
    let Some(first) = images.iter().filter_map(|image| image.number("Data offset").ok()).min() else {
        return false;
    };
    let end = |image: &Section| {
        image.number::<usize>("Data offset").ok()?.checked_add(image.number("Data length").ok()?)
    };
    let has_grown = images.iter().filter_map(end).all(|end| end < bytes.len());
    let mut feeds = bytes.windows(2).skip(first).filter(|pair| pair[1] == b'\n').peekable();
    has_grown && feeds.peek().is_some() && feeds.all(|pair| pair[0] == b'\r')
}

/// As the software shows it, such as `Height Sensor`.
fn name(image: &Section) -> String {
    let choice =
        ["@2:Image data", "@3:Image data", "@4:Image data"].into_iter().find_map(|key| image.text(key));
    let shown = choice.map(Parameter::new).map(|choice| match choice.value.trim_matches('"') {
        "" => choice.reference,
        shown => shown,
    });
    shown.or(image.text("Image data")).unwrap_or("Untitled").to_owned()
}

fn bytes_per_pixel(image: &Section) -> Parsed<usize> {
    let bytes = image.text("Bytes/pixel").map_or(Ok(2), |_| image.number("Bytes/pixel"))?;
    ensure!(matches!(bytes, 2 | 4), "a Nanoscope image of {bytes} bytes a point is not supported");
    Ok(bytes)
}

fn raster<'a>(bytes: &'a [u8], image: &Section, general: &Section) -> Parsed<Raster<'a>> {
    let grid = |section: &Section, lines| {
        Parsed::Ok((section.number::<u32>(lines)? as usize, section.number::<u32>("Samps/line")? as usize))
    };
    let (rows, columns) = grid(image, "Number of lines")?;
    let length: usize = image.number("Data length")?;
    let version =
        general.text("Version").and_then(|text| u32::from_str_radix(text.trim_start_matches("0x"), 16).ok());
    let is_wide = version >= Some(FIRST_WIDE_VERSION) && length / 4 >= rows * columns;
    let sample = if is_wide || bytes_per_pixel(image)? == 4 { Sample::I32 } else { Sample::I16 };

    // Some versions leave a stale grid in the image's section, which the length of the data gives away.
    let points = length / sample.size();
    let valid = image.number::<u32>("Valid data len Y").map(|rows| (rows as usize, columns));
    let grids = [Ok((rows, columns)), valid, grid(general, "Lines")];
    let exact = grids.into_iter().flatten().find(|(rows, columns)| rows * columns == points);
    let (rows, columns) = exact.unwrap_or((rows, columns));
    Bytes(Bytes::at(bytes, image.number("Data offset")?)?.take(length)?).raster(rows, columns, sample)
}

fn spacing(image: &Section, general: &Section, raster: Raster) -> Parsed<Spacing> {
    let (width, height) = image.lengths("Scan size").or_else(|_| general.lengths("Scan size"))?;
    let (columns, rows): (f64, f64) = (image.number("Samps/line")?, image.number("Number of lines")?);
    // A capture that was stopped early has fewer rows than the frame, and an aspect of its own.
    let frame_rows = general.number::<f64>("Lines").unwrap_or(rows);
    let is_partial = image.aspect() != 1.0 && image.aspect() != general.aspect() && rows < frame_rows;
    let is_frame = general.lengths("Scan size").is_ok_and(|(frame, _)| (frame / width - 1.0).abs() < 1e-4);

    let y = match general.lengths("Slow axis size") {
        Ok((slow, _)) if is_frame && slow > 0.0 && (height == width || is_partial) => {
            slow / if is_partial { frame_rows } else { raster.rows as f64 }
        }
        // Two sizes that differ are the image's own. Two equal ones may only repeat the width.
        _ if height != width || image.aspect() == 1.0 => height / rows,
        _ if image.aspect() == general.aspect() => width / general.aspect() / rows,
        _ => width / general.aspect() / frame_rows.max(rows),
    };
    Ok(Spacing { x: width / columns, y })
}

/// The size of one integer step, and its unit.
fn z_scale(image: &Section, general: &Section) -> Parsed<(f64, Stated)> {
    let text = ["@4:Z scale", "@2:Z scale", "Z scale"].into_iter().find_map(|key| image.text(key));
    let text = text.ok_or_else(|| invalid!("Nanoscope files from before version 4.2 are not supported"))?;
    let parameter = Parameter::new(text);
    // This is what the whole range of the integers stands for: mostly a voltage, which a sensitivity converts.
    let (mut range, mut unit) = parameter.quantity()?;
    if !parameter.reference.is_empty() {
        let sensitivity = general.required(&format!("@{}", parameter.reference))?;
        let (factor, ratio) = Parameter::new(sensitivity).quantity()?;
        range *= factor;
        if let Some((converted, per)) = ratio.split_once('/') {
            range *= match (unit.as_str(), per) {
                _ if unit == per => 1.0,
                ("mV", "V") => 1e-3,
                ("V", "mV") => 1e3,
                _ => return Err(invalid!("a scale in {} cannot go with {}", quoted(&unit), quoted(&ratio))),
            };
            unit = converted.to_owned();
        }
    }
    let steps = 256f64.powi(bytes_per_pixel(image)? as i32);
    Ok((height_scale("Z scale", range / steps)?, Stated::named(&unit)))
}

/// The rectangle that the header calls valid is all of the image, except after some of the software's edits.
fn note_invalid_area(image: &Section, raster: Raster) -> Option<String> {
    let (columns, rows): (usize, usize) =
        (image.number("Valid data len X").ok()?, image.number("Valid data len Y").ok()?);
    let is_part = (1..raster.columns).contains(&columns) || (1..raster.rows).contains(&rows);
    is_part.then(|| format!("its header calls only {columns} × {rows} of its points valid; all are read"))
}
