use std::fmt;
use std::path::{Path, PathBuf};

use warpwright::{Format, Image, Layout, Shape, StripSource};

use super::{ArrayAxes, Decoder, check_strip, npy, photo, tiff_read};
use crate::error::{Cause, Parsed, Result, invalid};
use crate::{FileType, file_type};

/// An image file that has been opened and checked against its header.
///
/// As a [`StripSource`] it reads TIFF and .npy a few rows at a time, so they may be larger than memory.
pub struct ImageReader {
    path: PathBuf,
    format: Format,
    axes: ArrayAxes,
    no_data: Option<f64>,
    decoder: Box<dyn Decoder>,
}

impl ImageReader {
    /// Opens a PNG, JPEG, TIFF or .npy file. `layout` is the order of a .npy array's axes.
    pub fn open(path: impl AsRef<Path>, layout: Layout) -> Result<ImageReader> {
        let path = path.as_ref();
        Self::parse(path, layout).map_err(|cause| cause.at(path))
    }

    fn parse(path: &Path, layout: Layout) -> Parsed<ImageReader> {
        let reader = |decoder, format| ImageReader {
            path: path.to_owned(),
            format,
            axes: ArrayAxes::new(layout),
            no_data: None,
            decoder,
        };
        let (file, file_type) = file_type::open(path)?;
        Ok(match file_type {
            FileType::Npy => {
                let (npy, format, axes) = npy::open(file, layout)?;
                ImageReader { axes, ..reader(Box::new(npy), format) }
            }
            FileType::Tiff => {
                let (tiff, format, no_data) = tiff_read::open(file)?;
                ImageReader { no_data, ..reader(Box::new(tiff), format) }
            }
            FileType::Png | FileType::Jpeg => {
                let (photo, format) = photo::open(file, file_type)?;
                reader(Box::new(photo), format)
            }
            other => return Err(invalid!("it is {}, not a PNG, JPEG, TIFF or .npy image", other.name())),
        })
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
