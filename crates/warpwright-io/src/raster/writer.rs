use std::fmt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use warpwright::{Format, Image, Layout, Shape, StripSink};

use super::{ArrayAxes, check_strip, checked_format, copy_strided, npy, photo, row_bytes, tiff_write};
use crate::error::{Parsed, Result, ensure, invalid};
use crate::{Draft, FileType, limits};

/// Writes a packed host image as the type that `path` names. `axes` matters for .npy only.
pub fn write_image(path: impl AsRef<Path>, image: &Image, axes: ArrayAxes) -> Result<Draft> {
    let mut writer = ImageWriter::create(&path, image.format(), axes)?;
    writer.put(0, 0, image).map_err(|cause| cause.at(path.as_ref()))?;
    writer.finish()
}

/// An image file under construction. As a [`StripSink`] it writes TIFF and .npy straight to disk.
pub struct ImageWriter {
    draft: Draft,
    format: Format,
    store: Store,
    rows_written: usize,
}

/// Where strips go.
enum Store {
    /// To their place in the file, whose pixels lie in one piece from `start`.
    File { start: usize, planar: bool },
    /// Into memory, until the image can be encoded.
    Memory { file_type: FileType, pixels: Vec<u8> },
}

impl ImageWriter {
    /// Starts a file of the type that `path` names, or says which types could hold `format` if that one cannot.
    pub fn create(path: impl AsRef<Path>, format: Format, axes: ArrayAxes) -> Result<ImageWriter> {
        let draft = Draft::create(path)?;
        let store = Self::prepare(&draft, format, axes).map_err(|cause| cause.at(draft.path()))?;
        Ok(ImageWriter { draft, format, store, rows_written: 0 })
    }

    fn prepare(draft: &Draft, format: Format, axes: ArrayAxes) -> Parsed<Store> {
        let Shape { batch, height, width, channels, .. } = format.shape;
        checked_format([batch, height, width, channels].map(|size| size as u64), format.dtype)?;
        let ((header, trailer), planar) = match FileType::of_name(draft.path()) {
            Some(FileType::Npy) => ((npy::header(format, axes), Vec::new()), axes.layout == Layout::Planar),
            Some(FileType::Tiff) => (tiff_write::frame(format), false),
            Some(file_type @ (FileType::Png | FileType::Jpeg)) => {
                photo::color_type(file_type, format)?;
                return Ok(Store::Memory { file_type, pixels: limits::zeroed(format.bytes())? });
            }
            _ => return Err(invalid!("an image is written as .png, .jpg, .tif or .npy")),
        };
        draft.file().write_all_at(&header, 0)?;
        draft.file().write_all_at(&trailer, (header.len() + format.bytes()) as u64)?;
        Ok(Store::File { start: header.len(), planar: planar && channels > 1 })
    }

    /// Completes the file, which [`Draft::commit`] then puts in place.
    pub fn finish(self) -> Result<Draft> {
        let ImageWriter { draft, format, store, rows_written } = self;
        draft.fill(|file| {
            let rows = format.shape.batch * format.shape.height;
            ensure!(rows_written == rows, "{rows_written} of its {rows} rows were written");
            match store {
                Store::File { .. } => Ok(()),
                Store::Memory { file_type, pixels } => photo::encode(file_type, format, &pixels, file),
            }
        })
    }

    fn put(&mut self, first_image: usize, first_row: usize, strip: &Image) -> Parsed<()> {
        check_strip(self.format, first_image, first_row, strip.format())?;
        let (Shape { height, channels, .. }, size) = (self.format.shape, self.format.dtype.size());
        let (bytes, row_bytes, file) = (strip.as_slice::<u8>()?, row_bytes(self.format), self.draft.file());
        for (rows, image) in bytes.chunks_exact(strip.shape().height * row_bytes).zip(first_image..) {
            let offset = (image * height + first_row) * row_bytes;
            match self.store {
                Store::Memory { ref mut pixels, .. } => pixels[offset..][..rows.len()].copy_from_slice(rows),
                Store::File { start, planar: false } => file.write_all_at(rows, (start + offset) as u64)?,
                Store::File { start, planar: true } => {
                    let mut plane = limits::zeroed(rows.len() / channels)?;
                    for channel in 0..channels {
                        copy_strided(size, &rows[channel * size..], channels, &mut plane, 1);
                        let row = (image * channels + channel) * height + first_row;
                        file.write_all_at(&plane, (start + row * (row_bytes / channels)) as u64)?;
                    }
                }
            }
            self.rows_written += strip.shape().height;
        }
        Ok(())
    }
}

impl StripSink for ImageWriter {
    fn write(&mut self, first_image: usize, first_row: usize, strip: &Image) -> warpwright::Result<()> {
        Ok(self.put(first_image, first_row, strip).map_err(|cause| cause.at(self.draft.path()))?)
    }
}

impl fmt::Debug for ImageWriter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "ImageWriter({}, {})", self.draft.path().display(), self.format)
    }
}
