//! From a description to ImageJ's keys.

use std::fmt::Write;

use tiff::tags::Tag;
use warpwright::{DType, Format};

use super::super::frame::Entry;
use super::{BLOCK_SIZES, BLOCKS, CALIBRATION_KEYS};
use crate::Unit;
use crate::raster::description::{Description, Step};

/// ImageJ needs some version after its name. This is the one that other writers give.
const VERSION: &str = "1.11a";

/// The tags of the first page. `steps` are those of X and Y as the resolution tags give them.
pub(crate) fn first_page(description: &Description, format: Format, steps: Option<&[Step; 2]>) -> Vec<Entry> {
    let mut imagej = description.imagej.clone().unwrap_or_default();
    let (planes, channels) = (format.shape.batch, description.length('C'));
    let mut text = format!("ImageJ={VERSION}\n");
    let mut line = |key: &str, value: &dyn ToString| {
        let _ = writeln!(text, "{key}={}", value.to_string());
    };

    let counts =
        [("channels", channels), ("slices", description.length('Z')), ("frames", description.length('T'))];
    for (key, count) in [("images", planes)].into_iter().chain(counts).filter(|&(_, count)| count > 1) {
        line(key, &count);
    }
    if channels > 1 || counts.iter().filter(|&&(_, count)| count > 1).count() > 1 {
        line("hyperstack", &true);
    }
    if channels > 1 && !imagej.keys.contains_key("mode") {
        line("mode", &"composite");
    }
    for (key, value) in size_keys(description, steps) {
        line(key, &value);
    }
    if let Some(seconds) = description.interval {
        line("finterval", &seconds);
    }
    let holds_calibration = !imagej.is_calibrated() || matches!(format.dtype, DType::U8 | DType::U16);
    for (key, value) in &imagej.keys {
        if holds_calibration || !CALIBRATION_KEYS.contains(&key.as_str()) {
            line(key, value);
        }
    }

    let blocks = &mut imagej.blocks;
    if blocks.labels.is_empty() {
        blocks.labels = description.channel_names.iter().cycle().take(planes).cloned().collect();
    }
    blocks.labels.truncate(planes);
    if blocks.ranges.len() != channels * size_of::<[f64; 2]>() {
        blocks.ranges.clear();
    }
    if blocks.tables.len() != channels {
        blocks.tables.clear();
    }
    let mut entries = vec![Entry::text(Tag::ImageDescription, &text)];
    if let Some((sizes, bytes)) = blocks.encode() {
        entries.extend([Entry::longs(BLOCK_SIZES, sizes), Entry::bytes(BLOCKS, bytes)]);
    }
    entries
}

fn size_keys(description: &Description, steps: Option<&[Step; 2]>) -> Vec<(&'static str, String)> {
    let depth = description.steps.get(&'Z');
    let unit = steps.map_or("pixel", |[x, _]| &x.unit);
    let mut keys = Vec::new();
    if steps.is_some() || depth.is_some() {
        keys.push(("unit", unit_name(unit)));
    }
    keys.extend(steps.filter(|[_, y]| y.unit != unit).map(|[_, y]| ("yunit", unit_name(&y.unit))));
    match depth.map(|depth| depth.in_unit(unit).unwrap_or(depth.clone())) {
        Some(depth) => {
            keys.extend((depth.unit != unit).then(|| ("zunit", unit_name(&depth.unit))));
            keys.push(("spacing", depth.size.to_string()));
        }
        // Otherwise ImageJ would take the slices to be one unit apart.
        None if steps.is_some() && description.length('Z') > 1 => keys.push(("zunit", "pixel".into())),
        None => {}
    }
    keys
}

/// In ASCII, as Java's properties are.
fn unit_name(unit: &str) -> String {
    if Unit::named(unit) == Unit::named(Step::MICROMETRE) {
        return "micron".into();
    }
    let escaped = |code: u16| match u8::try_from(code) {
        Ok(byte @ b' '..=b'~') if byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{code:04X}"),
    };
    unit.encode_utf16().map(escaped).collect()
}
