//! All that a file says of an image apart from its pixels.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};
use warpwright::{Format, Operation, Shape};

use super::png::Chunk;
use super::tiff::ImageJ;
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::{Draft, Spacing, Unit};

/// The letter of an axis that only counts images.
pub(super) const PAGES: char = 'I';

/// An image's axes, pixel size, channel names, orientation and colour profile.
///
/// The planes of a stack are a batch in memory. The description says how that batch divides into axes.
/// Its serialised form is for passing it between processes, and may differ between versions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The axes of the batch, slowest first, without those of length one. Empty for plain pages.
    pub(super) stack: Vec<(char, usize)>,
    pub(super) steps: BTreeMap<char, Step>,
    /// In seconds.
    pub(super) interval: Option<f64>,
    pub(super) channel_names: Vec<String>,
    pub(super) name: Option<String>,
    /// For each channel, OME's attributes such as its colour and wavelengths.
    pub(super) channel_details: Vec<Vec<(String, String)>>,
    pub(super) display: Display,
    /// The EXIF tags other than the orientation, as a block of their own.
    pub(super) exif: Option<Vec<u8>>,
    pub(super) imagej: Option<ImageJ>,
    /// A TIFF's tags for its author, date and the like, by their numbers.
    pub(super) captions: Vec<(u16, Vec<u8>)>,
    pub(super) free_text: Option<FreeText>,
    pub(super) png_chunks: Vec<Chunk>,
    /// What the input held and no output will, as phrases for a note.
    pub(super) dropped: Vec<String>,
    pub(super) source: Option<PartlyRead>,
}

/// The distance between neighbouring pixels, in the file's own unit, which need not be a length.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub size: f64,
    pub unit: String,
}

/// A TIFF's ImageDescription of no known form. Instruments state sizes in it, so it holds for one grid only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct FreeText {
    pub bytes: Vec<u8>,
    /// The height and the width.
    pub grid: [u64; 2],
}

/// How a viewer turns the values into a picture.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Display {
    /// As in EXIF, from 2 to 8; none if the pixels are upright.
    pub orientation: Option<u8>,
    pub profile: Option<Vec<u8>>,
    /// A PNG's or JPEG's setting for a printer, along y and x.
    pub dots_per_inch: Option<[f64; 2]>,
    pub white_is_zero: bool,
    /// A TIFF's ColorMap: 256 reds, then the greens and the blues.
    pub table: Option<Vec<u16>>,
    /// Three or more samples that are not red, green and blue.
    pub not_rgb: bool,
    pub last_sample: Option<LastSample>,
}

/// What follows a gray or RGB pixel, with the numbers of TIFF's ExtraSamples tag.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum LastSample {
    Data = 0,
    PremultipliedAlpha = 1,
    Alpha = 2,
}

/// A file that holds more than was read, and so must not be replaced by the result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PartlyRead {
    /// With symbolic links followed.
    pub path: OsString,
    pub unread: Vec<String>,
}

impl Step {
    pub const MICROMETRE: &str = "µm";

    /// None unless the size is a usable one.
    pub fn new(size: f64, unit: &str) -> Option<Step> {
        (size.is_normal() && size > 0.0).then(|| Step { size: tidy(size), unit: unit.to_owned() })
    }

    pub fn metres(&self) -> Option<f64> {
        Unit::named(&self.unit).map(|unit| tidy(unit.to_metres(self.size)))
    }

    /// The same distance in another unit, if both are lengths.
    pub fn in_unit(&self, unit: &str) -> Option<Step> {
        Step::new(self.metres()? / Unit::named(unit)?.to_metres(1.0), unit)
    }
}

/// The planes of a stack with these axes, which a file may claim to be of any length.
pub(super) fn planes_in(stack: &[(char, usize)]) -> usize {
    stack.iter().fold(1, |planes, &(_, length)| planes.saturating_mul(length))
}

/// Whether these are dots per inch that programs write when they know no size, perhaps rounded in another unit.
pub(super) fn is_default_resolution(dots: f64) -> bool {
    dots <= 1.0 || [72.0, 96.0].iter().any(|usual| (dots - usual).abs() < 1.0)
}

/// Rounds to the 15 digits that f64 always holds, so that three steps of 0.1 are written as 0.3.
fn tidy(value: f64) -> f64 {
    format!("{value:.14e}").parse().unwrap_or(value)
}

impl Description {
    /// The letter and the length of each axis of an image of this shape, slowest first.
    ///
    /// T is time, Z depth, C the channel, and Y and X the row and column. I and Q have no known meaning.
    /// Interleaved channels come last: as C, or as S where the stack has a C of its own.
    pub fn axes(&self, shape: Shape) -> Vec<(char, usize)> {
        let mut axes = self.stack(shape.batch);
        let samples = if axes.iter().any(|&(letter, _)| letter == 'C') { 'S' } else { 'C' };
        axes.extend([('Y', shape.height), ('X', shape.width)]);
        axes.extend((shape.channels > 1).then_some((samples, shape.channels)));
        axes
    }

    /// Divides the batch into these axes, slowest first. Their lengths must multiply to its size.
    pub fn set_stack(&mut self, axes: impl IntoIterator<Item = (char, usize)>) {
        let (planes, channels) = (planes_in(&self.stack), self.length('C'));
        self.stack = axes.into_iter().filter(|&(_, length)| length != 1).collect();
        // Nothing says which of them remain.
        if planes != planes_in(&self.stack) {
            self.imagej.iter_mut().for_each(ImageJ::forget_labels);
        }
        if channels != self.length('C') {
            self.channel_details.clear();
        }
    }

    /// The distance between pixels along X, Y or Z, in metres.
    pub fn spacing(&self, axis: char) -> Option<f64> {
        self.steps.get(&axis)?.metres()
    }

    /// Sets that distance. One that is not above zero is unknown.
    pub fn set_spacing(&mut self, axis: char, metres: Option<f64>) {
        if metres == self.spacing(axis) {
            return;
        }
        let known_unit = self.steps.values().find(|step| step.metres().is_some());
        let unit = known_unit.map_or(Step::MICROMETRE, |step| &step.unit);
        match metres.and_then(|metres| Step::new(metres, "m")?.in_unit(unit)) {
            Some(step) => self.steps.insert(axis, step),
            None => self.steps.remove(&axis),
        };
    }

    /// The time between frames, in seconds.
    pub fn interval(&self) -> Option<f64> {
        self.interval
    }

    /// Sets that time. One that is not above zero is unknown.
    pub fn set_interval(&mut self, seconds: Option<f64>) {
        self.interval = seconds.filter(|seconds| seconds.is_normal() && *seconds > 0.0).map(tidy);
    }

    /// A name for each index of the stack's C axis, or none at all.
    pub fn channel_names(&self) -> &[String] {
        &self.channel_names
    }

    /// Sets those names.
    pub fn set_channel_names(&mut self, names: Vec<String>) {
        if names != self.channel_names {
            self.imagej.iter_mut().for_each(ImageJ::forget_labels);
            self.channel_names = names;
        }
    }

    /// Whether the last of two or four interleaved channels is opacity.
    pub fn has_alpha(&self) -> bool {
        self.display.last_sample.is_some_and(|sample| sample != LastSample::Data)
    }

    /// The description of what `operation` makes of an image with this one.
    pub fn after(&self, operation: &dyn Operation, input: Format) -> warpwright::Result<Description> {
        let (effect, output) = (operation.result_effect(input), operation.output_format(input)?);
        let mut next = self.clone();
        for (axis, factor) in ['Y', 'X'].into_iter().zip(effect.step) {
            next.steps.entry(axis).and_modify(|step| step.size = tidy(step.size * factor));
        }
        let thinned = |dots: [f64; 2]| [0, 1].map(|axis| dots[axis] / effect.step[axis]);
        next.display.dots_per_inch = self.display.dots_per_inch.map(thinned);
        match effect.projects {
            true => next.project(input.shape.batch / output.shape.batch)?,
            false => next.thin_out(effect.depth_step, [input.shape.batch, output.shape.batch]),
        }
        let channels = [input, output].map(|format| format.shape.channels);
        if self.has_alpha() && channels.iter().any(|count| count % 2 == 1) {
            next.dropped.push("the alpha channel".into());
            next.display.last_sample = None;
        }
        if channels[0] != channels[1] {
            next.display.last_sample.take_if(|sample| *sample == LastSample::Data);
            next.display.not_rgb = false;
        }
        if !effect.keeps_colors {
            next.png_chunks.retain(Chunk::is_text);
            next.dropped.extend(next.display.profile.take().map(|_| "the colour profile".into()));
            next.dropped.extend(next.display.table.take().map(|_| "the look-up table".into()));
        }
        if !effect.keeps_values {
            next.forget_values();
        }
        if let Some(imagej) = &mut next.imagej {
            let same_grid = effect.step == [1.0; 2]
                && (input.shape.height, input.shape.width) == (output.shape.height, output.shape.width);
            if !same_grid {
                next.dropped.extend(imagej.regrid(effect));
            }
        }
        Ok(next)
    }

    /// The place of z among a stack's axes: that of Z; or else of the last axis that has no meaning, or of T.
    pub fn depth_axis(stack: &[(char, usize)]) -> Option<usize> {
        let last_of = |letters: &str| stack.iter().rposition(|axis| letters.contains(axis.0));
        last_of("Z").or(last_of("IQ")).or(last_of("T"))
    }

    /// Follows an operation whose slices lie `step` apart, and which turns one size of batch into another.
    fn thin_out(&mut self, step: f64, [before, after]: [usize; 2]) {
        let place = Self::depth_axis(&self.stack);
        match place.map(|place| self.stack[place].0) {
            Some('T') => self.set_interval(self.interval.map(|interval| interval * step)),
            _ if step != 1.0 => self.widen_depth(|size| Some(size * step)),
            _ => {}
        }
        if before == after {
            return;
        }
        self.imagej.iter_mut().for_each(ImageJ::forget_labels);
        if let Some(place) = place {
            self.stack[place].1 = self.stack[place].1 * after / before;
            // Only an array keeps an axis of length one.
            self.stack.retain(|&(letter, length)| length > 1 || letter == 'Q');
        }
    }

    /// Makes one plane of each run of `depth`, which takes up the fastest axes.
    fn project(&mut self, mut depth: usize) -> warpwright::Result<()> {
        if depth > 1 {
            self.imagej.iter_mut().for_each(ImageJ::forget_labels);
        }
        while depth > 1
            && let Some((letter, length)) = self.stack.pop()
        {
            if !depth.is_multiple_of(length) && !length.is_multiple_of(depth) {
                let why = format!("the {length} planes along {letter} do not divide into volumes of {depth}");
                return Err(warpwright::Error::Storage(Box::new(Cause::Content(why))));
            }
            let (left, merged) = (length / depth.min(length), depth.min(length));
            self.stack.extend((left > 1).then_some((letter, left)));
            let widened = |step: f64| (left > 1).then_some(step * merged as f64);
            match letter {
                'T' => self.set_interval(self.interval.and_then(widened)),
                'C' => (self.channel_names, self.channel_details) = Default::default(),
                _ => self.widen_depth(widened),
            }
            depth /= merged;
        }
        // Plain pages may have a spacing too.
        if depth > 1 {
            self.steps.remove(&'Z');
        }
        Ok(())
    }

    fn widen_depth(&mut self, widened: impl Fn(f64) -> Option<f64>) {
        let step = self.steps.remove(&'Z').and_then(|step| Step::new(widened(step.size)?, &step.unit));
        self.steps.extend(step.map(|step| ('Z', step)));
    }

    /// Drops what holds only for the values as they were stored.
    pub(crate) fn forget_values(&mut self) {
        self.dropped.extend(self.imagej.as_mut().and_then(ImageJ::forget_values));
    }

    pub(super) fn set_dots_per_inch(&mut self, dots: [f64; 2]) {
        self.display.dots_per_inch = (!dots.into_iter().all(is_default_resolution)).then_some(dots);
    }

    /// The pixel size, unless it is in inches, which makes it a setting for a printer.
    pub(crate) fn measured_spacing(&self) -> Option<Spacing> {
        self.steps.get(&'X').filter(|step| step.unit != "inch")?;
        Some(Spacing { x: self.spacing('X')?, y: self.spacing('Y')? })
    }

    /// Sets the pixel size. If there was none it is in centimetres, which a plain TIFF holds.
    pub(crate) fn set_pixel_size(&mut self, spacing: Spacing) {
        if self.steps.is_empty() && self.imagej.is_none() {
            self.steps.extend(Step::new(1.0, "cm").map(|step| ('X', step)));
        }
        self.set_spacing('X', Some(spacing.x));
        self.set_spacing('Y', Some(spacing.y));
    }

    /// Records that the file at `path` holds more than was read.
    pub(crate) fn protect(&mut self, path: &Path, unread: Vec<String>) -> Parsed<()> {
        if !unread.is_empty() {
            self.source = Some(PartlyRead { path: path.canonicalize()?.into(), unread });
        }
        Ok(())
    }

    /// Refuses a description that cannot be that of a batch of this size.
    pub(super) fn check_fits(&self, batch: usize) -> Parsed<()> {
        let (stack, planes) = (&self.stack, planes_in(&self.stack));
        ensure!(
            stack.is_empty() || planes == batch,
            "the axes describe {planes} planes, and there are {batch}"
        );
        let is_usable = |letter: char| letter.is_ascii_uppercase() && !['Y', 'X'].contains(&letter);
        ensure!(
            stack.iter().all(|axis| is_usable(axis.0)),
            "the axes of a stack are capitals other than Y and X"
        );
        let (names, channels) = (self.channel_names.len(), self.length('C'));
        ensure!([0, channels].contains(&names), "there are {names} channel names for {channels} channels");
        Ok(())
    }

    /// Refuses an output that would replace the input, and with it what was not read.
    pub(crate) fn check_replaceable(&self, draft: &Draft) -> Parsed<()> {
        match &self.source {
            Some(PartlyRead { path, unread }) if draft.replaces(path.as_ref()) => Err(invalid!(
                "writing over the input would lose what was not read: {}; name another output",
                unread.join("; ")
            )),
            _ => Ok(()),
        }
    }

    /// The axes of a batch of this size.
    pub(super) fn stack(&self, batch: usize) -> Vec<(char, usize)> {
        if self.stack.is_empty() && batch > 1 { vec![(PAGES, batch)] } else { self.stack.clone() }
    }

    /// The colour profile, if it is one for so many channels.
    pub(super) fn profile_for(&self, channels: usize) -> Option<&[u8]> {
        // An ICC header names its colour space from byte 16 on.
        let others: &[&[u8]] = if channels < 3 { &[b"RGB ", b"CMYK"] } else { &[b"GRAY", b"CMYK"] };
        let profile = self.display.profile.as_deref()?;
        (!others.contains(&profile.get(16..20).unwrap_or_default())).then_some(profile)
    }

    /// The length of an axis of the stack.
    pub(super) fn length(&self, axis: char) -> usize {
        self.stack.iter().filter(|&&(letter, _)| letter == axis).map(|&(_, length)| length).product()
    }
}

/// What a reader has to tell.
#[derive(Debug, Default)]
pub(super) struct Remarks {
    pub notes: Vec<String>,
    /// What replacing the file would destroy.
    pub unread: Vec<String>,
}

impl Remarks {
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Says that some of the file's pixels are not read.
    pub fn leave_out(&mut self, what: &str) {
        self.note(format!("not read: {what}"));
        self.unread.push(what.into());
    }

    /// Records metadata that is not read, which matters only once a result is written.
    pub fn pass_over(&mut self, what: String, description: &mut Description) {
        description.dropped.push(what.clone());
        self.unread.push(what);
    }
}
