use std::fmt;
use std::path::{Path, PathBuf};

use warpwright::{Format, Image, Layout, Shape, StripSource};

use super::{ArrayAxes, Decoder, Description, Opened, check_series, check_strip, npy, photo, tiff, upright};
use crate::error::{Cause, Parsed, Result, invalid, quoted};
use crate::{FileType, file_type};

/// Which image of a file to read, and how.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The order of a .npy array's axes.
    pub layout: Layout,
    /// In place of `layout`: an array's last two axes are a plane, and all before them a stack.
    /// An array that is written with [`ImageReader::axes`] then has each axis of its stack too.
    pub volumes: bool,
    /// Whether those planes end in an axis of channels.
    pub volumes_have_channels: bool,
    /// One of a TIFF's images, counted from 0. Without it the first is read, with a note if there are more.
    pub series: Option<usize>,
    /// Turns the pixels as the file's orientation says that they are to be shown.
    pub upright: bool,
}

/// An image file that has been opened and checked against its header.
///
/// As a [`StripSource`] it reads TIFF and .npy a few rows at a time, so they may be larger than memory.
pub struct ImageReader {
    path: PathBuf,
    format: Format,
    axes: ArrayAxes,
    description: Description,
    notes: Vec<String>,
    no_data: Option<f64>,
    decoder: Box<dyn Decoder>,
}

impl ImageReader {
    /// Opens a PNG, JPEG, TIFF, .npy, BMP, PNM or WebP file. `layout` is the order of a .npy array's axes.
    pub fn open(path: impl AsRef<Path>, layout: Layout) -> Result<ImageReader> {
        Self::open_with(path, &ReadOptions { layout, ..ReadOptions::default() })
    }

    /// The same, with all options.
    pub fn open_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<ImageReader> {
        let path = path.as_ref();
        Self::parse(path, options).map_err(|cause| cause.at(path))
    }

    fn parse(path: &Path, options: &ReadOptions) -> Parsed<ImageReader> {
        let (file, file_type) = file_type::open(path)?;
        let mut axes = if options.volumes { ArrayAxes::DESCRIBED } else { ArrayAxes::new(options.layout) };
        if file_type != FileType::Tiff {
            check_series(options.series.unwrap_or(0), 1)?;
        }
        let opened = match file_type {
            FileType::Npy => npy::open(file, &mut axes, options.volumes_have_channels)?,
            FileType::Tiff => {
                tiff::open(file, &path.file_name().unwrap_or_default().to_string_lossy(), options.series)?
            }
            _ if file_type.holds_images() => photo::open(file, file_type)?,
            other => return Err(invalid!("it is {}, not a PNG, JPEG, TIFF or .npy image", other.name())),
        };
        let Opened { decoder, format, mut description, mut remarks, no_data } =
            if options.upright { upright::turn(opened)? } else { opened };
        if let Some(step) = description.steps.values().find(|step| step.metres().is_none()) {
            remarks
                .note(format!("its spacing has the unit {}, which is no known length", quoted(&step.unit)));
        }
        description.protect(path, remarks.unread)?;
        Ok(ImageReader {
            path: path.to_owned(),
            format,
            axes,
            description,
            notes: remarks.notes,
            no_data,
            decoder,
        })
    }

    /// The image's axes, pixel size and more, for [`ImageWriter::create_with`](crate::ImageWriter::create_with).
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// What the user should know about how the file is read, such as what is left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The shape and type of the whole image.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The axes to give a result, so that it has this file's rank and layout.
    pub fn axes(&self) -> ArrayAxes {
        self.axes
    }

    /// Reads the whole image.
    pub fn read_all(&mut self) -> Result<Image<'static>> {
        let mut image = Image::zeros(self.format).map_err(|error| Cause::from(error).at(&self.path))?;
        self.fill(0, 0, &mut image).map_err(|cause| cause.at(&self.path))?;
        Ok(image)
    }

    pub(crate) fn no_data(&self) -> Option<f64> {
        self.no_data
    }

    fn fill(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> Parsed<()> {
        check_strip(self.format, first_image, first_row, strip.format())?;
        let Shape { batch, height, .. } = strip.shape();
        let bytes = strip.as_slice_mut::<u8>()?;
        let mut images = bytes.chunks_exact_mut(bytes.len() / batch).zip(first_image..);
        images.try_for_each(|(out, image)| self.decoder.read(image, first_row..first_row + height, out))
    }
}

impl StripSource for ImageReader {
    fn format(&self) -> Format {
        self.format
    }

    fn read(&mut self, first_image: usize, first_row: usize, strip: &mut Image) -> warpwright::Result<()> {
        Ok(self.fill(first_image, first_row, strip).map_err(|cause| cause.at(&self.path))?)
    }
}

impl fmt::Debug for ImageReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ImageReader({}, {})", self.path.display(), self.format)
    }
}
