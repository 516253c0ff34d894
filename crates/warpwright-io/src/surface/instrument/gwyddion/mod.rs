//! Gwyddion `.gwy`: a container whose keys `/0/data`, `/1/data` and so on hold images of f64.

mod object;

use self::object::Object;
use super::bytes::{Bytes, Raster};
use super::{Channel, names_height, names_other_signal};
use crate::error::{Parsed, ensure};
use crate::length::Spacing;
use crate::surface::scan::{Sample, Scan, Stated};

const SIGNATURE: &[u8] = b"GWYPGwyContainer";
const FIRST_VERSION_SIGNATURE: &[u8] = b"GWYOGwyContainer";

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(SIGNATURE) || start.starts_with(FIRST_VERSION_SIGNATURE)
}

#[derive(Clone)]
struct Image<'a> {
    title: String,
    values: Raster<'a>,
    mask: Option<Raster<'a>>,
    spacing: Spacing,
    xy_unit: Stated,
    z_unit: Stated,
}

pub(super) fn channels(bytes: &[u8]) -> Parsed<Vec<Channel<'_>>> {
    let container = Object::parse(Bytes::at(bytes, 4)?, bytes.starts_with(FIRST_VERSION_SIGNATURE))?;
    let number = |key: &str| key.strip_prefix('/')?.strip_suffix("/data")?.parse::<u32>().ok();
    let mut numbers: Vec<u32> = container.names().filter_map(number).collect();
    numbers.sort_unstable();
    numbers.dedup();
    let images = numbers.into_iter().filter_map(|number| image(&container, number).transpose());
    let images: Vec<Image> = images.collect::<Parsed<_>>()?;

    let height = images.iter().filter_map(likeness_to_height).max();
    let mut channels = Vec::new();
    let mut unmasked = Vec::new();
    for image in images {
        // Readers of instruments' files mask the holes, but users mask what they please.
        if image.mask.is_some() {
            let whole = Image { mask: None, ..image.clone() };
            unmasked
                .push(Channel::new(format!("{} without mask", image.title), false, move || decode(whole)));
        }
        let is_height = height.is_some() && likeness_to_height(&image) == height;
        channels.push(Channel::new(image.title.clone(), is_height, move || decode(image)));
    }
    channels.append(&mut unmasked);
    Ok(channels)
}

/// Higher for an image that is more likely the height, and None for one that is not.
fn likeness_to_height(image: &Image) -> Option<u8> {
    match image.z_unit {
        Stated::Length(_) if names_height(&image.title) => Some(2),
        _ if names_other_signal(&image.title) => None,
        Stated::Length(_) => Some(1),
        Stated::Nothing => Some(0),
        Stated::Other(_) => None,
    }
}

fn image<'a>(container: &Object<'a>, number: u32) -> Parsed<Option<Image<'a>>> {
    let Some(field) = container.object(&format!("/{number}/data"))? else { return Ok(None) };
    let values = raster(&field)?;
    let unit = |name| {
        let text = field.object(name)?.and_then(|unit| unit.text("unitstr"));
        Parsed::Ok(Stated::named(&text.unwrap_or_default()))
    };
    let (width, height) = (field.required("xreal", b'd')?.f64()?, field.required("yreal", b'd')?.f64()?);
    Ok(Some(Image {
        title: container.text(&format!("/{number}/data/title")).unwrap_or_else(|| "Untitled".into()),
        values,
        mask: container.object(&format!("/{number}/mask"))?.as_ref().map(raster).transpose()?,
        spacing: Spacing { x: width / values.columns as f64, y: height / values.rows as f64 },
        xy_unit: unit("si_unit_xy")?,
        z_unit: unit("si_unit_z")?,
    }))
}

fn raster<'a>(field: &Object<'a>) -> Parsed<Raster<'a>> {
    let (columns, rows) = (field.required("xres", b'i')?.u32()?, field.required("yres", b'i')?.u32()?);
    let mut data = field.required("data", b'D')?;
    let count = data.u32()?;
    ensure!(
        count == rows * columns,
        "the file is damaged: an image of {rows} by {columns} holds {count} points"
    );
    data.raster(rows, columns, Sample::F64)
}

fn decode(image: Image) -> Parsed<Scan> {
    let mut scan = image.values.decode(|z| z)?;
    if let Some(mask) = image.mask {
        ensure!(
            (mask.rows, mask.columns) == (scan.rows, scan.columns),
            "its mask is of another size than its image"
        );
        let masked = scan.heights.iter_mut().zip(mask.decode(|weight| weight)?.heights);
        let count = masked.filter(|(_, weight)| *weight > 0.5).map(|(z, _)| *z = f64::NAN).count();
        scan.notes.extend((count > 0).then(|| format!("the {count} points under its mask count as holes")));
    }
    let Image { spacing, mut xy_unit, mut z_unit, .. } = image;
    // Gwyddion 1 left the prefix that it displayed in the file.
    for unit in [&mut xy_unit, &mut z_unit] {
        if matches!(unit, Stated::Length(_)) && *unit != Stated::METRES {
            *unit = Stated::METRES;
            scan.notes
                .push("its units have a prefix, but its numbers are read as metres, as Gwyddion does".into());
        }
    }
    Ok(Scan { spacing: Some(spacing), x_unit: xy_unit.clone(), y_unit: xy_unit, z_unit, ..scan })
}
