//! Image and height-map files for Warpwright.
//!
//! Inputs are recognised by their content and outputs by their names. An output appears whole or not at all,
//! and one that cannot hold its data exactly is refused.
//!
//! ```
//! use warpwright::{Image, Shape};
//! use warpwright_io::{ArrayAxes, ImageReader, write_image};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("ramp.png");
//! let ramp = Image::from_vec(Shape::new(1, 3, 1), vec![0u16, 300, 60_000])?;
//! write_image(&path, &ramp, ArrayAxes::default())?.commit()?;
//!
//! let image = ImageReader::open(&path, Default::default())?.read_all()?;
//! assert_eq!(image.as_slice::<u16>()?, [0, 300, 60_000]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod file_type;
mod length;
pub mod limits;
mod output;
mod raster;
mod report;
mod surface;

pub use error::{Cause, Error, Result};
pub use file_type::FileType;
pub use length::{Length, LengthError, Spacing, Unit, readable_unit};
pub use output::Draft;
pub use raster::{ArrayAxes, Compression, DescribedImage, Description, ImageReader, ImageWriter};
pub use raster::{ReadOptions, WriteOptions, read_image, write_image};
pub use report::Report;
pub use surface::{Crop, Decimal, EmptyCells, HeightMap, HeightMapOptions, TextLayout};
