//! Notes on what an output does not hold.

use super::description::{Description, LastSample, PAGES};
use super::png::Chunk;

/// The parts of a description that a format may or may not hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Part {
    Axes,
    PixelSize,
    SliceSpacing,
    Interval,
    ChannelNames,
    ChannelDetails,
    Calibration,
    Annotations,
    Orientation,
    Profile,
    Exif,
    Captions,
    FreeText,
    PngChunks,
    Resolution,
    Inversion,
    Table,
    PremultipliedAlpha,
}

pub(super) fn notes(
    description: &Description,
    format_name: &str,
    holds: impl Fn(Part) -> bool,
) -> Vec<String> {
    let Description { stack, steps, display, imagej, dropped, .. } = description;
    let parts = [
        (Part::Axes, stack.iter().any(|axis| ![PAGES, 'Q'].contains(&axis.0)), "the axes"),
        (Part::PixelSize, steps.contains_key(&'X') || steps.contains_key(&'Y'), "the pixel size"),
        (Part::SliceSpacing, steps.contains_key(&'Z'), "the spacing along Z"),
        (Part::Interval, description.interval.is_some(), "the frame interval"),
        (Part::ChannelNames, !description.channel_names.is_empty(), "the channel names"),
        (
            Part::ChannelDetails,
            description.channel_details.iter().any(|details| !details.is_empty()),
            "the channels' colours and wavelengths",
        ),
        (
            Part::Calibration,
            imagej.iter().any(|own| own.is_calibrated()),
            "ImageJ's calibration of the values",
        ),
        (
            Part::Annotations,
            imagej.iter().any(|own| own.has_annotations()),
            "ImageJ's labels, tables and annotations",
        ),
        (Part::Orientation, display.orientation.is_some(), "the orientation (--upright turns the pixels)"),
        (Part::Profile, display.profile.is_some(), "the colour profile"),
        (Part::Exif, description.exif.is_some(), "the camera's EXIF tags"),
        (Part::Captions, !description.captions.is_empty(), "TIFF's tags for the author, date and the like"),
        (Part::FreeText, description.free_text.is_some(), "the text of the input's ImageDescription tag"),
        (Part::PngChunks, description.png_chunks.iter().any(Chunk::is_text), "the PNG's texts"),
        (
            Part::PngChunks,
            description.png_chunks.iter().any(Chunk::changes_colors),
            "the PNG's gamma or colour space",
        ),
        (Part::Resolution, display.dots_per_inch.is_some(), "the resolution for printing"),
        (Part::Inversion, display.white_is_zero, "that zero is shown as white"),
        (Part::Table, display.table.is_some(), "the look-up table"),
        (
            Part::PremultipliedAlpha,
            display.last_sample == Some(LastSample::PremultipliedAlpha),
            "that the colours are multiplied by alpha",
        ),
    ];
    let lost: Vec<&str> =
        parts.iter().filter(|&&(part, present, _)| present && !holds(part)).map(|part| part.2).collect();
    let mut notes = Vec::new();
    if !lost.is_empty() {
        notes.push(format!("left out, since {format_name} cannot hold it: {}", lost.join("; ")));
    }
    if !dropped.is_empty() {
        notes.push(format!("not carried over from the input: {}", dropped.join("; ")));
    }
    notes
}
