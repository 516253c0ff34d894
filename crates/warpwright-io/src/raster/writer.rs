use std::fmt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use warpwright::{Format, Image, Layout, Shape, StripSink};

use super::tiff::TiffStore;
use super::{ArrayAxes, Compression, Description, check_strip, checked_format, copy_strided};
use super::{losses, npy, photo, row_bytes};
use crate::error::{Parsed, Result, ensure, invalid};
use crate::{Draft, FileType, limits};

/// Writes a packed host image as the type that `path` names. `axes` matters for .npy only.
pub fn write_image(path: impl AsRef<Path>, image: &Image, axes: ArrayAxes) -> Result<Draft> {
    write_whole(
        path.as_ref(),
        image,
        &Description::default(),
        &WriteOptions { axes, ..WriteOptions::default() },
    )
}

pub(crate) fn write_whole(
    path: &Path,
    image: &Image,
    description: &Description,
    options: &WriteOptions,
) -> Result<Draft> {
    let mut writer = ImageWriter::create_with(path, image.format(), description, options)?;
    writer.put(0, 0, image).map_err(|cause| cause.at(path))?;
    writer.finish()
}

/// How to store an image.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The axes of a .npy array.
    pub axes: ArrayAxes,
    /// That of a TIFF. Other formats refuse any.
    pub compression: Compression,
}

impl WriteOptions {
    pub(crate) fn check(&self, draft: &Draft) -> Parsed<()> {
        ensure!(
            self.compression == Compression::None || FileType::of_name(draft.path()) == Some(FileType::Tiff),
            "only a TIFF takes --compress; write .tif, or leave it out"
        );
        Ok(())
    }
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
    /// To their place in a .npy file, whose pixels lie in one piece from `start`.
    Array {
        start: usize,
        planar: bool,
    },
    Tiff(Box<TiffStore>),
    /// Into memory, until the image can be encoded.
    Memory {
        file_type: FileType,
        description: Box<Description>,
        pixels: Vec<u8>,
    },
}

impl ImageWriter {
    /// Starts a file of the type that `path` names, or says which types could hold `format` if that one cannot.
    pub fn create(path: impl AsRef<Path>, format: Format, axes: ArrayAxes) -> Result<ImageWriter> {
        Self::create_with(
            path,
            format,
            &Description::default(),
            &WriteOptions { axes, ..WriteOptions::default() },
        )
    }

    /// The same, with as much of a description as the type holds; [`Draft::notes`] names the rest.
    ///
    /// It refuses to replace the file that the description came from, if some of that was not read.
    pub fn create_with(
        path: impl AsRef<Path>,
        format: Format,
        description: &Description,
        options: &WriteOptions,
    ) -> Result<ImageWriter> {
        let mut draft = Draft::create(path)?;
        let (store, notes) =
            Self::prepare(&draft, format, description, options).map_err(|cause| cause.at(draft.path()))?;
        draft.add_notes(notes);
        Ok(ImageWriter { draft, format, store, rows_written: 0 })
    }

    fn prepare(
        draft: &Draft,
        format: Format,
        description: &Description,
        options: &WriteOptions,
    ) -> Parsed<(Store, Vec<String>)> {
        let Shape { batch, height, width, channels, .. } = format.shape;
        checked_format([batch, height, width, channels].map(|size| size as u64), format.dtype)?;
        description.check_fits(batch)?;
        description.check_replaceable(draft)?;
        options.check(draft)?;
        match FileType::of_name(draft.path()) {
            Some(FileType::Npy) => {
                let lengths = match options.axes.described {
                    true => description.axes(format.shape).iter().map(|&(_, length)| length).collect(),
                    false => npy::lengths(format.shape, options.axes),
                };
                let header = npy::header(&lengths, format.dtype);
                draft.file().write_all_at(&header, 0)?;
                let planar = options.axes.layout == Layout::Planar && channels > 1;
                Ok((
                    Store::Array { start: header.len(), planar },
                    losses::notes(description, ".npy", |_| false),
                ))
            }
            Some(FileType::Tiff) => {
                let (store, notes) = TiffStore::new(draft.path(), format, description, options.compression)?;
                Ok((Store::Tiff(Box::new(store)), notes))
            }
            Some(file_type @ (FileType::Png | FileType::Jpeg)) => {
                photo::color_type(file_type, format)?;
                let (pixels, notes) =
                    (limits::zeroed(format.bytes())?, photo::notes(file_type, format, description));
                Ok((Store::Memory { file_type, description: Box::new(description.clone()), pixels }, notes))
            }
            _ => Err(invalid!("an image is written as .png, .jpg, .tif or .npy")),
        }
    }

    /// Completes the file, which [`Draft::commit`] then puts in place.
    pub fn finish(self) -> Result<Draft> {
        let ImageWriter { draft, format, store, rows_written } = self;
        draft.fill(|file| {
            let rows = format.shape.batch * format.shape.height;
            ensure!(rows_written == rows, "{rows_written} of its {rows} rows were written");
            match store {
                Store::Array { .. } => Ok(()),
                Store::Tiff(tiff) => tiff.finish(file.get_ref()),
                Store::Memory { file_type, description, pixels } => {
                    photo::encode(file_type, format, &description, &pixels, file)
                }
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
                Store::Tiff(ref mut tiff) => tiff.put(file, image, first_row, rows)?,
                Store::Array { start, planar: false } => file.write_all_at(rows, (start + offset) as u64)?,
                Store::Array { start, planar: true } => {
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
