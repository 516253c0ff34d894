//! An opened input of either kind.

use warpwright::{Format, Image, StripSource};
use warpwright_io::{ArrayAxes, Description, HeightMap, ImageReader};

pub enum Input {
    Image(ImageReader),
    HeightMap(HeightMap),
}

impl Input {
    pub fn description(&self) -> Description {
        match self {
            Input::Image(reader) => reader.description().clone(),
            Input::HeightMap(map) => map.description(),
        }
    }

    /// The axes of the batch, slowest first.
    pub fn stack(&self) -> Vec<(char, usize)> {
        let mut axes = self.description().axes(self.format().shape);
        axes.truncate(axes.iter().take_while(|axis| axis.0 != 'Y').count());
        axes
    }

    pub fn axes(&self) -> ArrayAxes {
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
