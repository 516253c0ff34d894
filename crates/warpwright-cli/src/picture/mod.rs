//! Pictures of results.

mod axis;
mod canvas;
mod differences;
mod surfaces;

use std::path::Path;

use warpwright::{DType, Format, Image, Shape};
use warpwright_io::{ArrayAxes, Draft, ImageWriter, write_image};

pub use self::axis::Measure;
use self::canvas::Canvas;
pub use self::differences::differences;
pub use self::surfaces::Surfaces;
use crate::outcome::Outcome;

/// Says, before any work is spent, whether a picture can be saved at `path`.
pub fn check_output(path: &Path) -> Outcome<()> {
    ImageWriter::create(path, Format::new(Shape::new(1, 1, 3), DType::U8), ArrayAxes::default())?;
    Ok(())
}

impl Canvas {
    pub fn save(&self, path: &Path) -> Outcome<Draft> {
        let image = Image::from_slice(Shape::new(self.height, self.width, 3), self.pixels.as_flattened())?;
        Ok(write_image(path, &image, ArrayAxes::default())?)
    }
}
