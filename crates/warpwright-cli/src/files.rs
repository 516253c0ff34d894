//! From an input file, through an operation, to an output file.

use std::path::{Path, PathBuf};

use warpwright::{Format, Image, Layout, Operation, StripSource};
use warpwright_io::{ArrayAxes, Draft, FileType, HeightMap, ImageReader, ImageWriter};

use crate::device::DeviceFlags;
use crate::height_maps::HeightMapFlags;
pub use crate::height_maps::write_map;
use crate::outcome::{Failure, Outcome, Status};
use crate::{interrupt, values};

/// What a file may leave unsaid.
#[derive(clap::Args)]
#[command(next_help_heading = "Input files")]
pub struct ReadFlags {
    /// The axes of .npy arrays: hwc for HW, HWC or NHWC; chw for HW, CHW or NCHW
    #[arg(long, default_value = "hwc", value_parser = values::choice(Layout::ALL, Layout::name), hide_possible_values = true)]
    layout: Layout,
    #[command(flatten)]
    heights: HeightMapFlags,
}

impl ReadFlags {
    pub fn height_map(&self, path: &Path) -> Outcome<HeightMap> {
        self.heights.read(path, self.layout)
    }

    /// An image file is a height map too if flags give it units or holes.
    pub fn open(&self, path: &Path) -> Outcome<Input> {
        Ok(if FileType::of_file(path)?.holds_images() && !self.heights.describe_heights() {
            Input::Image(ImageReader::open(path, self.layout)?)
        } else {
            Input::HeightMap(self.height_map(path)?)
        })
    }
}

pub enum Input {
    Image(ImageReader),
    HeightMap(HeightMap),
}

impl Input {
    fn axes(&self) -> ArrayAxes {
        match self {
            Input::Image(reader) => reader.axes(),
            Input::HeightMap(map) => map.axes,
        }
    }
}

impl StripSource for Input {
    fn format(&self) -> Format {
        match self {
            Input::Image(reader) => reader.format(),
            Input::HeightMap(map) => map.heights.format(),
        }
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> warpwright::Result<()> {
        let map = match self {
            Input::Image(reader) => return reader.read(first_image, first_row, strip),
            Input::HeightMap(map) => map,
        };
        let (whole, part) = (map.heights.shape(), strip.shape());
        let row_bytes = whole.width * whole.channels * strip.dtype().size();
        for (out, image) in strip.as_slice_mut::<u8>()?.chunks_mut(part.height * row_bytes).zip(first_image..)
        {
            out.copy_from_slice(
                &map.heights.as_slice()?[(image * whole.height + first_row) * row_bytes..][..out.len()],
            );
        }
        Ok(())
    }
}

/// The two files of a command that turns one image into another.
#[derive(clap::Args)]
pub struct Files {
    /// PNG, JPEG, TIFF or .npy; or a height map: X3P, SDF, .sur, GSF or text
    #[arg(value_name = "IN")]
    pub input: PathBuf,
    /// Its name decides its type: .png, .jpg, .tif or .npy; for a height map also .x3p, .sdf or .gsf
    #[arg(value_name = "OUT")]
    pub output: PathBuf,
    #[command(flatten)]
    pub read: ReadFlags,
    #[command(flatten)]
    pub device: DeviceFlags,
}

impl Files {
    /// Streams the input into the output, through the operation that `choose` makes for its format.
    pub fn transform<T: Operation>(&self, choose: impl FnOnce(Format) -> Outcome<T>) -> Outcome {
        let device = self.device.open()?;
        let mut input = self.read.open(&self.input)?;
        let operation = &choose(input.format())?;
        let format = operation.output_format(input.format())?;
        let wants_map = FileType::of_name(&self.output).is_some_and(|file_type| !file_type.holds_images());
        let draft = match &input {
            // A result of another size would need another spacing.
            Input::HeightMap(map) if wants_map && format.shape == map.heights.shape() => {
                map.check_output(&self.output, format.dtype)?;
                write_map(&map.with_heights(device.apply(operation, &map.heights)?), &self.output)?
            }
            _ => {
                let mut writer = ImageWriter::create(&self.output, format, input.axes())?;
                device.apply_in_strips(operation, &mut input, &mut writer)?;
                writer.finish()?
            }
        };
        commit([draft])
    }
}

/// Refuses outputs of which one would replace another.
pub fn check_distinct<'a>(outputs: impl Iterator<Item = &'a PathBuf>) -> Outcome<()> {
    let mut seen = std::collections::HashSet::new();
    for path in outputs {
        if !seen.insert(path.canonicalize().or_else(|_| std::path::absolute(path)).ok()) {
            return Err(Failure::bad_input("it is named for two outputs").about(path.display()));
        }
    }
    Ok(())
}

/// Puts a command's outputs in place, once all of them are complete.
pub fn commit(drafts: impl IntoIterator<Item = Draft>) -> Outcome {
    interrupt::check()?;
    drafts.into_iter().try_for_each(Draft::commit)?;
    Ok(Status::Fine)
}
