//! Which kind of TIFF a result becomes, and the tags that describe it.

use std::path::Path;

use tiff::tags::Tag;
use warpwright::{DType, Format};

use super::colors::{BLACK_IS_ZERO, PALETTE, RGB, WHITE_IS_ZERO};
use super::frame::{Entry, Tags};
use super::tags::RESOLUTION_UNITS;
use super::{Compression, imagej, ome, shaped};
use crate::error::Parsed;
use crate::raster::description::{Description, LastSample, PAGES, Step};
use crate::raster::losses::{self, Part};
use crate::readable_unit;

/// ImageJ's order of pages, slowest first.
const HYPERSTACK: &str = "TZC";

#[derive(Clone, Copy, PartialEq)]
enum Flavor {
    Plain,
    /// With tifffile's description, for axes that the others have no names for.
    Shaped,
    ImageJ,
    Ome,
}

pub(super) struct Plan {
    pub tags: Tags,
    /// For each axis of the batch, fastest first: its length, and the pages between its indices.
    page_steps: Vec<(usize, usize)>,
    pub notes: Vec<String>,
}

impl Plan {
    pub fn new(
        path: &Path,
        format: Format,
        description: &Description,
        compression: Compression,
    ) -> Parsed<Plan> {
        let mut stack = description.stack(format.shape.batch);
        let flavor = Flavor::choose(path, description, &stack);
        let mut notes = Vec::new();
        if flavor == Flavor::Ome {
            notes.extend(rename_for_ome(&mut stack));
        }
        // The axes in the order of the pages.
        let mut order: Vec<usize> = (0..stack.len()).collect();
        if flavor == Flavor::ImageJ || flavor == Flavor::Ome && !notes.is_empty() {
            order.sort_by_key(|&axis| HYPERSTACK.find(stack[axis].0));
        }
        let pages_within = |axis| {
            order.iter().rev().take_while(|&&inner| inner != axis).map(|&inner| stack[inner].1).product()
        };
        let page_steps = (0..stack.len()).rev().map(|axis| (stack[axis].1, pages_within(axis))).collect();

        let steps = flavor.resolution_steps(description);
        let mut tags = Tags { every_page: color_tags(description, format), first_page: Vec::new() };
        tags.every_page.extend(steps.iter().flat_map(resolution_tags));
        let text = |text: String| vec![Entry::text(Tag::ImageDescription, text)];
        let grid = [format.shape.height, format.shape.width].map(|side| side as u64);
        let free_text =
            description.free_text.as_ref().filter(|text| flavor == Flavor::Plain && text.grid == grid);
        tags.first_page = match flavor {
            Flavor::Plain => {
                Vec::from_iter(free_text.map(|text| Entry::text(Tag::ImageDescription, &text.bytes)))
            }
            Flavor::Shaped => text(shaped::text(description, format.shape)),
            Flavor::ImageJ => imagej::first_page(description, format, steps.as_ref()),
            Flavor::Ome => {
                text(ome::text(description, format, &Vec::from_iter(order.iter().map(|&axis| stack[axis])))?)
            }
        };
        let captions = description.captions.iter();
        tags.first_page.extend(captions.map(|(tag, text)| Entry::text(Tag::from_u16_exhaustive(*tag), text)));
        let profile = description.profile_for(format.shape.channels);
        tags.first_page.extend(profile.map(|profile| Entry::bytes(Tag::IccProfile, profile.to_vec())));

        let holds = |part| match part {
            Part::Axes | Part::Orientation | Part::PremultipliedAlpha | Part::Captions => true,
            Part::FreeText => free_text.is_some(),
            Part::PixelSize => steps.is_some(),
            Part::SliceSpacing if flavor == Flavor::Ome => description.spacing('Z').is_some(),
            Part::SliceSpacing | Part::Interval | Part::ChannelNames => {
                matches!(flavor, Flavor::ImageJ | Flavor::Ome)
            }
            Part::ChannelDetails => flavor == Flavor::Ome,
            Part::Calibration => flavor == Flavor::ImageJ && matches!(format.dtype, DType::U8 | DType::U16),
            Part::Annotations => flavor == Flavor::ImageJ,
            Part::Inversion => format.shape.channels < 3,
            Part::Table => holds_table(description, format) && flavor != Flavor::Shaped,
            Part::Profile => profile.is_some(),
            Part::Exif | Part::PngChunks | Part::Resolution => false,
        };
        notes.extend(losses::notes(description, &format!("{} of {}", flavor.name(), format.dtype), holds));
        if flavor == Flavor::ImageJ
            && let Some(what) = beyond_imagej(format, compression)
        {
            notes.push(format!(
                "ImageJ itself does not open a TIFF of {what}; Fiji's Bio-Formats importer does"
            ));
        }
        Ok(Plan { tags, page_steps, notes })
    }

    /// The page that holds an image of the batch.
    pub fn page(&self, mut image: usize) -> usize {
        let mut page = 0;
        for &(length, step) in &self.page_steps {
            page += image % length * step;
            image /= length;
        }
        page
    }
}

impl Flavor {
    fn choose(path: &Path, description: &Description, stack: &[(char, usize)]) -> Flavor {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_plain = |(axis, step): (&char, &Step)| {
            *axis != 'Z' && RESOLUTION_UNITS.iter().any(|unit| unit.1 == step.unit)
        };
        let needs_imagej = description.imagej.is_some()
            || description.interval.is_some()
            || description.display.table.is_some()
            || !description.channel_names.is_empty()
            || !description.steps.iter().all(is_plain);
        match stack {
            _ if stem.ends_with(".ome") => Flavor::Ome,
            [] | [(PAGES | 'Q', _)] if needs_imagej => Flavor::ImageJ,
            [] | [(PAGES, _)] => Flavor::Plain,
            _ if is_hyperstack(stack) => Flavor::ImageJ,
            _ => Flavor::Shaped,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Flavor::Plain | Flavor::Shaped => "this TIFF",
            Flavor::ImageJ => "an ImageJ TIFF",
            Flavor::Ome => "an OME-TIFF",
        }
    }

    /// The steps along X and Y, in the unit that the resolution tags will count in.
    fn resolution_steps(self, description: &Description) -> Option<[Step; 2]> {
        let (x, y) = (description.steps.get(&'X')?, description.steps.get(&'Y')?);
        let unit = match self {
            Flavor::ImageJ if !(1e-4..1e4).contains(&x.size) => {
                x.metres().map_or(&*x.unit, |metres| readable_unit(metres).0)
            }
            Flavor::ImageJ => &x.unit,
            _ if x.unit == "inch" => "inch",
            _ => "cm",
        };
        let convert = |step: &Step| step.in_unit(unit).or((self == Flavor::ImageJ).then(|| step.clone()));
        let steps = [convert(x)?, convert(y)?];
        steps.iter().all(|step| fraction(1.0 / step.size).is_some()).then_some(steps)
    }
}

fn is_hyperstack(stack: &[(char, usize)]) -> bool {
    let named = HYPERSTACK.chars().filter(|&letter| stack.iter().any(|axis| axis.0 == letter));
    named.count() == stack.len()
}

/// OME has only T, Z and C. The fastest other axis becomes Z if that is free, and the rest join T.
fn rename_for_ome(stack: &mut [(char, usize)]) -> Option<String> {
    let letters = |stack: &[(char, usize)]| String::from_iter(stack.iter().map(|axis| axis.0));
    if is_hyperstack(stack) {
        return None;
    }
    let before = letters(stack);
    for axis in (0..stack.len()).rev() {
        if !HYPERSTACK.contains(stack[axis].0) {
            stack[axis].0 = if letters(stack).contains('Z') { 'T' } else { 'Z' };
        }
    }
    Some(format!("OME has only the axes T, Z and C, so {before} is written as {}", letters(stack)))
}

/// What keeps ImageJ's own reader from opening the file.
fn beyond_imagej(format: Format, compression: Compression) -> Option<String> {
    use DType::{F32, I16, I32, U8, U16};
    match (format.dtype, format.shape.channels) {
        (U8 | U16 | I16 | I32 | F32, 1) | (U8, 3 | 4) | (U16, 3) => match compression {
            Compression::Zstd => Some("zstd data".into()),
            _ => u32::try_from(format.bytes()).is_err().then(|| "4 GiB or more, which is a BigTIFF".into()),
        },
        (dtype, 1) => Some(dtype.to_string()),
        (dtype, channels) => Some(format!("{channels} interleaved channels of {dtype}")),
    }
}

/// A palette has an entry for each u8. ImageJ stretches the same 256 over any type.
fn holds_table(description: &Description, format: Format) -> bool {
    format.shape.channels == 1 && (format.dtype == DType::U8 || description.imagej.is_some())
}

fn color_tags(description: &Description, format: Format) -> Vec<Entry> {
    let (display, channels) = (&description.display, format.shape.channels);
    let table = display.table.as_ref().filter(|_| holds_table(description, format));
    let (photometric, colors) = match channels {
        3 | 4 if !display.not_rgb => (RGB, 3),
        1 if table.is_some() && format.dtype == DType::U8 && !display.white_is_zero => (PALETTE, 1),
        1 | 2 if display.white_is_zero => (WHITE_IS_ZERO, 1),
        _ => (BLACK_IS_ZERO, 1),
    };
    let mut entries = vec![Entry::shorts(Tag::PhotometricInterpretation, [photometric])];
    if channels > colors {
        let usual = if photometric == RGB { LastSample::Alpha } else { LastSample::Data };
        let kind =
            if channels == colors + 1 { display.last_sample.unwrap_or(usual) } else { LastSample::Data };
        entries.push(Entry::shorts(Tag::ExtraSamples, vec![kind as u64; channels - colors]));
    }
    entries.extend(table.map(|table| Entry::shorts(Tag::ColorMap, table.iter().map(|&level| level.into()))));
    entries
        .extend(display.orientation.map(|orientation| Entry::shorts(Tag::Orientation, [orientation.into()])));
    entries
}

fn resolution_tags([x, y]: &[Step; 2]) -> [Entry; 3] {
    const NO_UNIT: u64 = 1;
    let unit = RESOLUTION_UNITS.iter().find(|unit| unit.1 == x.unit).map_or(NO_UNIT, |unit| unit.0);
    let resolution = |tag, step: &Step| Entry::rational(tag, fraction(1.0 / step.size).unwrap_or([1, 1]));
    [
        resolution(Tag::XResolution, x),
        resolution(Tag::YResolution, y),
        Entry::shorts(Tag::ResolutionUnit, [unit]),
    ]
}

/// A numerator and a denominator of 31 bits, by continued fractions. None if the value is out of their range.
fn fraction(value: f64) -> Option<[u64; 2]> {
    const MOST: u64 = i32::MAX as u64;
    let (mut earlier, mut best, mut rest) = ([0, 1], [1, 0], value);
    // Written so that it holds for the first guess, 1/0, which is infinite.
    while (best[0] as f64 / best[1] as f64 - value).abs() > 1e-14 * value {
        let whole = rest.floor();
        let next = [0, 1].map(|part| (whole as u64).saturating_mul(best[part]).saturating_add(earlier[part]));
        if next.iter().any(|&part| part > MOST) {
            break;
        }
        (earlier, best, rest) = (best, next, 1.0 / (rest - whole));
    }
    (!best.contains(&0)).then_some(best)
}
