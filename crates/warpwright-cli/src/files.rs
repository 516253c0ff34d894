//! From an input file, through an operation, to an output file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use warpwright::{Device, Format, Layout, Operation, StripSource};
use warpwright_io::{
    Compression, Draft, FileType, HeightMap, ImageReader, ImageWriter, ReadOptions, WriteOptions,
};

use crate::declared::Flags;
use crate::depth::{self, ByVolume};
use crate::device::DeviceFlags;
use crate::folder::{self, Listing, Pair};
use crate::height_maps::HeightMapFlags;
pub use crate::height_maps::write_map;
use crate::input::Input;
use crate::outcome::{Failure, Outcome, Status};
use crate::subject::Subject;
use crate::views::{Channels, Interleaving, Planes};
use crate::{console, interrupt};

/// What a file may leave unsaid.
#[derive(clap::Args)]
#[command(next_help_heading = "Input files")]
pub struct ReadFlags {
    /// The axes of .npy arrays: hwc for HW, HWC or NHWC; chw for HW, CHW or NCHW; zyx or zyxc for volumes, with any axes before them. Filters then work along z too, in a TIFF along its Z axis or its pages [default: hwc, or zyx for project]
    #[arg(long, hide_possible_values = true, ignore_case = true)]
    layout: Option<ArrayLayout>,
    /// Which image of a TIFF that holds several, counted from 0 [default: the first, with a note]
    #[arg(long, value_name = "N")]
    series: Option<usize>,
    /// Turn the pixels as the file's orientation says, where otherwise that tag is copied
    #[arg(long)]
    upright: bool,
    #[command(flatten)]
    heights: HeightMapFlags,
    /// Whether an array is a stack of planes if no layout is given.
    #[arg(skip)]
    expects_stack: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ArrayLayout {
    Hwc,
    Chw,
    Zyx,
    Zyxc,
}

impl ReadFlags {
    pub fn height_map(&self, path: &Path) -> Outcome<HeightMap> {
        if self.options().volumes && FileType::of_file(path)? == FileType::Npy {
            let message = "an array of height maps has the axes NHWC or NCHW; add --layout hwc or chw";
            return Err(Failure::bad_input(message).about(path.display()));
        }
        self.heights.read(path, &self.options())
    }

    fn holds_volumes(&self) -> bool {
        matches!(self.layout, Some(ArrayLayout::Zyx | ArrayLayout::Zyxc))
    }

    fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        (options.series, options.upright) = (self.series, self.upright);
        options.layout =
            if self.layout == Some(ArrayLayout::Chw) { Layout::Planar } else { Layout::Interleaved };
        options.volumes = self.holds_volumes() || (self.layout.is_none() && self.expects_stack);
        options.volumes_have_channels = self.layout == Some(ArrayLayout::Zyxc);
        options
    }

    /// An image file is a height map too if flags give it units or holes.
    pub fn open(&self, path: &Path) -> Outcome<Input> {
        Ok(if FileType::of_file(path)?.holds_images() && !self.heights.describe_heights() {
            let reader = ImageReader::open_with(path, &self.options())?;
            print_notes(path, reader.notes());
            Input::Image(reader)
        } else {
            Input::HeightMap(self.height_map(path)?)
        })
    }
}

/// The two files of a command that turns one image into another.
#[derive(clap::Args)]
pub struct Files {
    /// PNG, JPEG, TIFF, .npy, BMP, PNM or WebP; or a height map: X3P, SDF, .sur, GSF or text; or a folder of them
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// Its name decides its type: .png, .jpg, .tif, .ome.tif or .npy; for a height map also .x3p, .sdf or .gsf; for a folder, a folder
    #[arg(value_name = "OUT")]
    pub output: PathBuf,
    /// The type of a folder's results [default: each input's own, or else png or tif]
    #[arg(long, value_name = "TYPE", value_parser = folder::FORMATS)]
    format: Option<String>,
    /// How a TIFF output is compressed: none, lzw, deflate, zstd or packbits
    #[arg(long, value_name = "NAME", default_value = "none")]
    compress: Compression,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    device: DeviceFlags,
    #[arg(skip)]
    projects: bool,
}

/// Makes the operation for an input.
pub trait Choose: Fn(Subject) -> Outcome<Arc<dyn Operation>> + Sync {}

impl<F: Fn(Subject) -> Outcome<Arc<dyn Operation>> + Sync> Choose for F {}

/// The work on one input file.
pub struct Job<'a> {
    pub input: &'a Path,
    pub output: &'a Path,
    pub device: &'a Device,
    compress: Compression,
    read: &'a ReadFlags,
    projects: bool,
}

impl Files {
    pub fn is_folder(&self) -> bool {
        self.input.is_dir()
    }

    /// For the operations that will run, in their order.
    pub fn prepare_for(&mut self, steps: &[Flags]) {
        self.projects = steps.iter().any(Flags::projects);
        self.read.expects_stack = steps.first().is_some_and(Flags::projects);
    }

    /// Works on the input, or on each image in it if it is a folder.
    pub fn for_each(&self, work: impl Fn(&Job) -> Outcome + Sync) -> Outcome {
        let Files { input, output, read, compress, .. } = self;
        let projects = self.projects;
        if !self.is_folder() {
            if self.format.is_some() && input.exists() {
                return Err(Failure::bad_input(
                    "--format is for a folder; a file's type follows from the name OUT",
                ));
            }
            return work(&Job {
                input,
                output,
                device: &self.device.open()?,
                compress: *compress,
                read,
                projects,
            });
        }
        let (device, at_once) = self.device.open_for_folder()?;
        let listing = Listing::new(input, output, self.format.as_deref(), read.heights.expect_text())?;
        let is_tiff = |pair: &Pair| FileType::of_name(&pair.output) == Some(FileType::Tiff);
        if *compress != Compression::None && !listing.pairs.iter().any(is_tiff) {
            return Err(Failure::bad_input(
                "only a TIFF takes --compress; add --format tif, or leave it out",
            ));
        }
        folder::create(output)?;
        listing.run(at_once, |pair| {
            let compress = if is_tiff(pair) { *compress } else { Compression::None };
            work(&Job { input: &pair.input, output: &pair.output, device: &device, compress, read, projects })
        })
    }

    /// Streams each input into its output, through the operation that `choose` makes for its format.
    pub fn transform(&self, choose: impl Choose) -> Outcome {
        self.for_each(|job| job.transform(&choose))
    }
}

impl Job<'_> {
    /// Reads the input as a height map, whose results take the output's flags.
    pub fn height_map(&self) -> Outcome<HeightMap> {
        let mut map = self.read.height_map(self.input)?;
        map.compression = self.compress;
        Ok(map)
    }

    fn transform(&self, choose: &impl Choose) -> Outcome {
        let device = self.device;
        let mut input = self.read.open(self.input)?;
        let (mut stack, mut description) = (input.stack(), input.description());
        let holds_volumes = self.read.holds_volumes();
        if (holds_volumes || self.projects) && depth::is_along_time(&stack) {
            let verb = if self.projects { "projected" } else { "taken for z" };
            print_notes(self.input, &[format!("it has no Z axis, so T is {verb}")]);
        }
        let mut images = Vec::from_iter(0..input.format().shape.batch);
        if self.projects {
            let by_volume = ByVolume::new(&stack)?;
            if by_volume.stack != stack {
                description.set_stack(by_volume.stack.iter().copied());
            }
            (stack, images) = (by_volume.stack, by_volume.images);
        }
        let choose = |format| choose(Subject::new(format, &description, &stack, holds_volumes)?);
        let wants_map = FileType::of_name(self.output).is_some_and(|file_type| !file_type.holds_images());
        if wants_map && let Input::HeightMap(map) = &mut input {
            let operation = choose(map.heights.format())?;
            map.compression = self.compress;
            map.check_output(self.output, operation.output_format(map.heights.format())?.dtype)?;
            let result = map.with_result(&*operation, device.apply(&*operation, &map.heights)?)?;
            return commit([write_map(&result, self.output)?]);
        }

        let mut options = WriteOptions::default();
        (options.axes, options.compression) = (input.axes(), self.compress);
        let mut source = Channels::all(&mut input);
        let operation = choose_for(&mut source, description.has_alpha(), choose)?;
        let (format, result) = (source.format(), operation.output_format(source.format())?);
        if result.shape.layout == Layout::Planar {
            options.axes = options.axes.with_channels_first();
        }
        let mut writer = ImageWriter::create_with(
            self.output,
            result,
            &description.after(&*operation, format)?,
            &options,
        )?;
        device.apply_in_strips(
            &*operation,
            &mut Planes::new(&mut source, &images),
            &mut Interleaving(&mut writer),
        )?;
        commit([writer.finish()?])
    }
}

/// Gray with alpha is no colour space, so an operation that refuses it is offered RGBA, and then the gray alone.
fn choose_for(
    source: &mut Channels,
    has_alpha: bool,
    choose: impl Fn(Format) -> Outcome<Arc<dyn Operation>>,
) -> Outcome<Arc<dyn Operation>> {
    let accepting = |format| {
        let operation = choose(format)?;
        operation.output_format(format)?;
        Ok(operation)
    };
    let as_stored = accepting(source.format());
    if as_stored.is_err() && has_alpha && source.format().shape.channels == 2 {
        for channels in [&[0, 0, 0, 1][..], &[0]] {
            source.pick(channels);
            if let Ok(operation) = accepting(source.format()) {
                return Ok(operation);
            }
        }
    }
    as_stored
}

fn print_notes(path: &Path, notes: &[String]) {
    notes.iter().for_each(|note| console::note(format_args!("{}: {note}", path.display())));
}

/// The same for all names of a file, which need not exist yet.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

/// Refuses outputs of which one would replace another.
pub fn check_distinct<'a>(outputs: impl Iterator<Item = &'a PathBuf>) -> Outcome<()> {
    let mut seen = std::collections::HashSet::new();
    for path in outputs {
        if !seen.insert(identity(path)) {
            return Err(Failure::bad_input("it is named for two outputs").about(path.display()));
        }
    }
    Ok(())
}

/// Puts a command's outputs in place, once all of them are complete.
pub fn commit(drafts: impl IntoIterator<Item = Draft>) -> Outcome {
    interrupt::check()?;
    for draft in drafts {
        print_notes(draft.path(), draft.notes());
        draft.commit()?;
    }
    Ok(Status::Fine)
}
