//! An image in memory, together with its description.

use std::path::Path;

use warpwright::Image;

use super::{ArrayAxes, Compression, Description, ImageReader, ReadOptions, WriteOptions, writer};
use crate::{Draft, Result};

/// Pixels, and what their file says of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct DescribedImage<'a> {
    /// Packed and interleaved, on the host. The planes of a stack are its batch.
    pub pixels: Image<'a>,
    /// The axes, the pixel size, the channel names and more.
    pub description: Description,
    /// What the user should know about how the file was read.
    pub notes: Vec<String>,
}

/// Reads a whole image with its description.
///
/// ```
/// use warpwright::{DType, Device, Format, Image, Pool, Shape};
/// use warpwright_io::{Compression, DescribedImage, Description, ReadOptions, read_image};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("cells.ome.tif");
/// # let mut description = Description::default();
/// # description.set_stack([('Z', 5), ('C', 2)]);
/// # description.set_spacing('X', Some(1e-7));
/// # let pixels = Image::zeros(Format::new(Shape::new(8, 8, 1).with_batch(10), DType::U16))?;
/// # DescribedImage::new(pixels, description).write(&path, Compression::None)?.commit()?;
/// let cells = read_image(&path, &ReadOptions::default())?;
/// let pool = Pool::mean(2);
/// let half = DescribedImage::new(
///     Device::cpu().apply(&pool, &cells.pixels)?,
///     cells.description.after(&pool, cells.pixels.format())?,
/// );
/// assert_eq!(half.description.axes(half.pixels.shape()), [('Z', 5), ('C', 2), ('Y', 4), ('X', 4)]);
/// assert_eq!(half.description.spacing('X'), Some(2e-7));
/// half.write(&path, Compression::Zstd)?.commit()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_image(path: impl AsRef<Path>, options: &ReadOptions) -> Result<DescribedImage<'static>> {
    let mut reader = ImageReader::open_with(path, options)?;
    let pixels = reader.read_all()?;
    Ok(DescribedImage { pixels, description: reader.description().clone(), notes: reader.notes().to_vec() })
}

impl<'a> DescribedImage<'a> {
    /// Pairs pixels with a description.
    pub fn new(pixels: Image<'a>, description: Description) -> Self {
        DescribedImage { pixels, description, notes: Vec::new() }
    }

    /// Writes the type that `path` names; a .npy array gets the description's axes.
    /// [`Draft::notes`] says what the format cannot hold.
    pub fn write(&self, path: impl AsRef<Path>, compression: Compression) -> Result<Draft> {
        let options = WriteOptions { compression, axes: ArrayAxes::DESCRIBED };
        writer::write_whole(path.as_ref(), &self.pixels, &self.description, &options)
    }
}
