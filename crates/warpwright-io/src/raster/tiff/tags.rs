//! What ordinary tags add to a description, and which tags are passed over.

use tiff::tags::Tag;

use super::colors::{BLACK_IS_ZERO, Colors, WHITE_IS_ZERO};
use super::directory::Directory;
use super::imagej;
use super::page::Page;
use crate::error::Parsed;
use crate::raster::description::{Description, LastSample, Remarks, Step, is_default_resolution};

/// Values of the ResolutionUnit tag, with the names that ImageJ gives them.
pub(super) const RESOLUTION_UNITS: [(u64, &str); 2] = [(2, "inch"), (3, "cm")];
/// DocumentName, Make, Model, DateTime, Artist and Copyright.
const CAPTIONS: [u16; 6] = [269, 271, 272, 306, 315, 33432];
/// From here on, tags belong to particular programs.
const FIRST_PRIVATE_TAG: u16 = 32768;

pub(super) fn describe(
    directory: &Directory,
    page: &Page,
    keeps_indices: bool,
    description: &mut Description,
    remarks: &mut Remarks,
) -> Parsed<()> {
    if !description.steps.contains_key(&'X') {
        describe_resolution(directory, description)?;
    }
    let photometric = directory.integer(Tag::PhotometricInterpretation, BLACK_IS_ZERO)?;
    let display = &mut description.display;
    let orientation = directory.integer(Tag::Orientation, 1)?;
    display.orientation = (2..=8).contains(&orientation).then_some(orientation as u8);
    display.white_is_zero = photometric == WHITE_IS_ZERO && page.bits == 8 * page.stored.size;
    display.not_rgb = photometric <= BLACK_IS_ZERO && page.samples >= 3;
    if page.colors != Colors::Cmyk {
        display.profile = Some(directory.bytes(Tag::IccProfile)?).filter(|profile| !profile.is_empty());
    }
    if directory.count(Tag::ExtraSamples) == 1 {
        display.last_sample = Some(match directory.integer(Tag::ExtraSamples, 0)? {
            1 => LastSample::PremultipliedAlpha,
            2 => LastSample::Alpha,
            _ => LastSample::Data,
        });
    }
    if keeps_indices || description.imagej.is_some() && page.samples == 1 {
        let table: Vec<u16> = directory.integers(Tag::ColorMap)?.iter().map(|&level| level as u16).collect();
        let changes_nothing =
            table.iter().zip((0..256).cycle()).all(|(&level, entry)| level >> 8 == entry || level == entry);
        match table.len() {
            768 if !changes_nothing => display.table = Some(table),
            0 | 768 => {}
            _ => description.dropped.push("the look-up table".into()),
        }
    }
    if directory.count(Tag::SubIfd) > 0 {
        remarks.leave_out("its sub-images, such as the lower resolutions of a pyramid");
    }
    for tag in CAPTIONS {
        let bytes = directory.bytes(Tag::from_u16_exhaustive(tag))?;
        if bytes.iter().any(u8::is_ascii_graphic) {
            description.captions.push((tag, bytes));
        }
    }
    pass_over_the_rest(directory, description, remarks);
    Ok(())
}

fn describe_resolution(directory: &Directory, description: &mut Description) -> Parsed<()> {
    let code = directory.integer(Tag::ResolutionUnit, 0)?;
    let Some(&(_, unit)) = RESOLUTION_UNITS.iter().find(|unit| unit.0 == code) else { return Ok(()) };
    let (Some(x), Some(y)) = (directory.real(Tag::XResolution)?, directory.real(Tag::YResolution)?) else {
        return Ok(());
    };
    if unit != "inch" || x != y || !is_default_resolution(x) {
        let steps = Step::new(1.0 / x, unit).zip(Step::new(1.0 / y, unit));
        description.steps.extend(steps.into_iter().flat_map(|(x, y)| [('X', x), ('Y', y)]));
    }
    Ok(())
}

fn pass_over_the_rest(directory: &Directory, description: &mut Description, remarks: &mut Remarks) {
    let (mut captions, mut private) = (Vec::new(), Vec::new());
    let read = [Tag::IccProfile, imagej::BLOCK_SIZES, imagej::BLOCKS].map(|tag| tag.to_u16());
    for tag in directory.tags().filter(|tag| !read.contains(tag) && !CAPTIONS.contains(tag)) {
        match tag {
            700 => captions.push("XMP"),
            33723 => captions.push("IPTC"),
            34377 => captions.push("Photoshop"),
            34665 | 34853 => captions.push("EXIF"),
            // SGI's ImageDepth and TileDepth, which were checked.
            32997 | 32998 => {}
            FIRST_PRIVATE_TAG.. => private.push(tag.to_string()),
            _ => {}
        }
    }
    captions.dedup();
    description.dropped.extend(captions.iter().map(|name| format!("the {name} metadata")));
    if !private.is_empty() {
        const SHOWN: usize = 6;
        let more = if private.len() > SHOWN { " and more" } else { "" };
        private.truncate(SHOWN);
        remarks.pass_over(format!("the metadata in TIFF tags {}{more}", private.join(" ")), description);
    }
}
