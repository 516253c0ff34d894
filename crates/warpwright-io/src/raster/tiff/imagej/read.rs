//! From ImageJ's keys to a description.

use std::collections::BTreeMap;

use tiff::tags::Tag;

use super::super::directory::Directory;
use super::super::seconds;
use super::super::series::Series;
use super::blocks::Blocks;
use super::{DERIVED_KEYS, ImageJ};
use crate::error::Parsed;
use crate::raster::description::{Description, PAGES, Step};

/// ImageJ itself writes about 30.
const MOST_KEYS: usize = 10_000;

struct Keys<'a>(BTreeMap<&'a str, &'a str>);

pub(crate) fn is_imagej(text: &str) -> bool {
    text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")
}

pub(crate) fn describe(series: &mut Series, first: &Directory, text: &str) -> Parsed<()> {
    let pairs = text.lines().take(MOST_KEYS).filter_map(|line| line.split_once('='));
    let keys = Keys(pairs.map(|(key, value)| (key.trim(), value.trim())).collect());
    let stack = keys.stack(series.planes.count(), first.integer(Tag::SamplesPerPixel, 1)?);
    let divided = series.divide(first.file, &stack, "ImageJ")?;
    let Series { planes, description, remarks, is_measured } = series;
    *is_measured = true;

    keys.calibrate(first, description)?;
    let frame_time = keys.number("finterval").zip(seconds(&keys.text("tunit").unwrap_or("sec".into())));
    description.set_interval(frame_time.map(|(count, unit)| count * unit));
    if frame_time.is_none() && keys.number("finterval").is_some() {
        remarks.pass_over("the frame interval, whose unit is no time".into(), description);
    }

    let mut blocks = Blocks::read(first)?.unwrap_or_else(|| {
        remarks.pass_over("ImageJ's damaged labels and tables".into(), description);
        Blocks::default()
    });
    if divided && let Some(names) = channel_names(&blocks.labels, description, planes.count()) {
        description.channel_names = names;
        blocks.labels.clear();
    }
    let own = keys.0.iter().filter(|(key, _)| !DERIVED_KEYS.contains(key) && **key != "SCIFIO");
    let imagej = ImageJ { keys: own.map(|(&key, &value)| (key.into(), value.into())).collect(), blocks };
    if imagej.is_calibrated() {
        let function = match (keys.number("cf"), keys.number("c0"), keys.number("c1")) {
            (Some(0.0), Some(offset), Some(gain)) => format!("as {offset} + {gain} × value"),
            _ => "through a calibration".into(),
        };
        remarks.note(format!("its values are read as stored; ImageJ shows them {function}"));
    }
    description.imagej = Some(imagej);
    Ok(())
}

impl Keys<'_> {
    fn number(&self, key: &str) -> Option<f64> {
        self.0.get(key)?.parse().ok()
    }

    /// With Java's `\u00B5` turned into µ.
    fn text(&self, key: &str) -> Option<String> {
        let mut parts = self.0.get(key)?.split("\\u");
        let mut text = parts.next()?.to_owned();
        for part in parts {
            let (code, rest) = part.split_at_checked(4).unwrap_or((part, ""));
            text.extend(u32::from_str_radix(code, 16).ok().and_then(char::from_u32));
            text.push_str(rest);
        }
        Some(text)
    }

    fn stack(&self, pages: usize, samples: u64) -> Vec<(char, usize)> {
        let count = |key| self.number(key).map_or(1, |count| (count as usize).max(1));
        let (frames, slices, mut channels) = (count("frames"), count("slices"), count("channels"));
        // The channels of a 48-bit colour image are the samples of its pixels.
        if channels as u64 == samples && frames.saturating_mul(slices) == pages && count("images") <= pages {
            channels = 1;
        }
        let planes = frames.saturating_mul(slices).saturating_mul(channels);
        let images = if self.0.contains_key("images") { count("images") } else { planes.max(pages) };
        if images != planes {
            return vec![(PAGES, images)];
        }
        let fastest_first = self.0.get("order").map_or("CZT".into(), |order| order.to_uppercase());
        let mut stack = vec![('T', frames), ('Z', slices), ('C', channels)];
        stack.sort_by_key(|&(letter, _)| std::cmp::Reverse(fastest_first.find(letter)));
        stack
    }

    fn calibrate(&self, first: &Directory, description: &mut Description) -> Parsed<()> {
        const CENTIMETRES: u64 = 3;
        let resolution_unit = first.integer(Tag::ResolutionUnit, 1)?;
        let unit = self.text("unit").unwrap_or_default();
        // ImageJ takes the resolution as pixels per `unit`, apart from this one pair.
        let scale = if unit == "um" && resolution_unit == CENTIMETRES { 1e4 } else { 1.0 };
        let size = |tag| Parsed::Ok(first.real(tag)?.map(|resolution| pixel_size(resolution) * scale));
        let mut sizes = vec![];
        if !unit.is_empty() || resolution_unit == 1 {
            sizes.extend([('X', "unit", size(Tag::XResolution)?), ('Y', "yunit", size(Tag::YResolution)?)]);
        }
        // ImageJ leaves out a spacing of 1.
        let implied = (description.length('Z') > 1).then_some(1.0);
        sizes.push(('Z', "zunit", self.number("spacing").map(f64::abs).or(implied)));
        for (axis, unit_key, size) in sizes {
            let unit = self.text(unit_key).unwrap_or(unit.clone());
            let is_plain = size == Some(1.0) && ["", "pixel", "pixels"].contains(&unit.as_str());
            let step = size.filter(|_| !is_plain).and_then(|size| Step::new(size, &unit));
            description.steps.extend(step.map(|step| (axis, step)));
        }
        Ok(())
    }
}

/// ImageJ cuts a resolution after six decimals, which would turn the 0.108 that was typed into 0.108000003.
fn pixel_size(resolution: f64) -> f64 {
    let typed: f64 = format!("{:.4e}", 1.0 / resolution).parse().unwrap_or(f64::NAN);
    let explains_it = (1.0 / typed - resolution).abs() < 1e-6 * resolution.min(1.0);
    if explains_it { typed } else { 1.0 / resolution }
}

/// ImageJ has no channel names, only labels for planes. These are names if they depend on the channel alone.
fn channel_names(labels: &[String], description: &Description, planes: usize) -> Option<Vec<String>> {
    let channels = description.length('C');
    let names = labels.get(..channels)?;
    let fastest = channels == 1 || description.stack.last().is_some_and(|axis| axis.0 == 'C');
    let repeat =
        [channels, planes].contains(&labels.len()) && labels.chunks(channels).all(|run| run == names);
    (fastest && repeat && names.iter().any(|name| !name.is_empty())).then(|| names.to_vec())
}
