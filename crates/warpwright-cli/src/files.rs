//! From an input file, through an operation, to an output file.

use std::path::{Path, PathBuf};

use warpwright::{DType, Format, Image, Layout, Operation, StripSource};
use warpwright_io::{
    ArrayAxes, Decimal, Draft, FileType, HeightMap, HeightMapOptions, ImageReader, ImageWriter,
};
use warpwright_io::{Spacing, TextLayout, Unit};

use crate::device::DeviceFlags;
use crate::outcome::{Failure, Outcome, Status};
use crate::{console, interrupt, values};

/// What a file may leave unsaid.
#[derive(clap::Args)]
#[command(next_help_heading = "Input files")]
pub struct ReadFlags {
    /// The axes of .npy arrays: hwc for HW, HWC or NHWC; chw for HW, CHW or NCHW
    #[arg(long, default_value = "hwc", value_parser = values::choice(Layout::ALL, Layout::name), hide_possible_values = true)]
    layout: Layout,
    /// The distance between points, where the file gives none: 2.5um, or 90um,0.2mm for x and y
    #[arg(long, value_name = "LENGTH")]
    spacing: Option<Spacing>,
    /// The unit of x and y, where the file names none: m, mm, um, nm, ...
    #[arg(long, value_name = "UNIT")]
    xy_unit: Option<Unit>,
    /// The unit of the heights, where the file names none
    #[arg(long, value_name = "UNIT")]
    z_unit: Option<Unit>,
    /// Let the three flags above replace what the file states
    #[arg(long)]
    override_units: bool,
    /// A value that marks non-measured points
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    no_data: Option<f64>,
    /// What the numbers of a text file are, if that is in doubt
    #[arg(long, value_name = "KIND")]
    text_layout: Option<TextKind>,
    /// The decimal mark of a text file, if that is in doubt
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
    /// Lines to pass over at the top of a text file
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    skip_lines: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TextKind {
    Matrix,
    Xyz,
    Axes,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mark {
    Point,
    Comma,
}

impl ReadFlags {
    pub fn height_map(&self, path: &Path) -> Outcome<HeightMap> {
        let mut options = HeightMapOptions::default();
        (options.layout, options.no_data, options.skip_lines) = (self.layout, self.no_data, self.skip_lines);
        (options.spacing, options.xy_unit, options.z_unit) = (self.spacing, self.xy_unit, self.z_unit);
        options.override_units = self.override_units;
        options.text_layout = self.text_layout.map(|kind| match kind {
            TextKind::Matrix => TextLayout::Matrix,
            TextKind::Xyz => TextLayout::Xyz,
            TextKind::Axes => TextLayout::Axes,
        });
        options.decimal = self.decimal.map(|mark| match mark {
            Mark::Point => Decimal::Point,
            Mark::Comma => Decimal::Comma,
        });
        let map = HeightMap::read(path, &options)?;
        map.notes.iter().for_each(|note| console::note(format_args!("{}: {note}", path.display())));
        Ok(map)
    }

    /// An image file is a height map too if flags give it units or holes.
    pub fn open(&self, path: &Path) -> Outcome<Input> {
        let has_heights = self.z_unit.is_some() || self.spacing.is_some() || self.no_data.is_some();
        Ok(if FileType::of_file(path)?.holds_images() && !has_heights {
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

pub fn write_map(map: &HeightMap, path: &Path) -> Outcome<Draft> {
    if map.heights.dtype() == DType::F64 && FileType::of_name(path) == Some(FileType::Gsf) {
        console::note(format_args!(
            "{}: GSF holds f32, so the heights are rounded; .x3p and .sdf keep f64",
            path.display()
        ));
    }
    Ok(map.write(path)?)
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
