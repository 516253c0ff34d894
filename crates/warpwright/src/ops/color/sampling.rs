//! The frames of cameras and video decoders, which do not hold every channel at every pixel.

use std::ops::Range;

use super::ColorSpace;
use crate::{Error, Result, Shape};

/// Which values of a picture an image holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sampling {
    Full,
    /// Luma for each pixel, and chroma for each two or four.
    Yuv(Packing),
    /// One colour for each pixel.
    Bayer(Mosaic),
}

/// `yuv.cu` has the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Nv12,
    Nv21,
    I420,
    Yuyv,
    Uyvy,
}

/// Where red lies in each 2×2 pixels. Blue is diagonally opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mosaic {
    pub red_row: usize,
    pub red_column: usize,
}

impl Sampling {
    pub fn of(space: ColorSpace) -> Self {
        let bayer = |red_row, red_column| Self::Bayer(Mosaic { red_row, red_column });
        match space {
            ColorSpace::Nv12 | ColorSpace::Nv12Bt709 | ColorSpace::Nv12Full => Self::Yuv(Packing::Nv12),
            ColorSpace::Nv21 => Self::Yuv(Packing::Nv21),
            ColorSpace::I420 => Self::Yuv(Packing::I420),
            ColorSpace::Yuyv => Self::Yuv(Packing::Yuyv),
            ColorSpace::Uyvy => Self::Yuv(Packing::Uyvy),
            ColorSpace::BayerRggb => bayer(0, 0),
            ColorSpace::BayerGrbg => bayer(0, 1),
            ColorSpace::BayerGbrg => bayer(1, 0),
            ColorSpace::BayerBggr => bayer(1, 1),
            _ => Self::Full,
        }
    }

    /// Whether the rows of chroma follow all those of luma, with one for each two.
    pub fn has_chroma_below(self) -> bool {
        matches!(self, Self::Yuv(Packing::Nv12 | Packing::Nv21 | Packing::I420))
    }

    /// The height of the picture in a `frame` of the space `source`.
    pub fn picture_height(self, source: ColorSpace, frame: Shape) -> Result<usize> {
        let Shape { height, width, .. } = frame;
        let needs = match self {
            _ if self.has_chroma_below() => match height.is_multiple_of(3) && width.is_multiple_of(2) {
                true => return Ok(height / 3 * 2),
                false => "an even width, and 3 rows for every 2 of the picture",
            },
            Self::Yuv(_) if !width.is_multiple_of(2) => "an even width",
            Self::Bayer(_) if height.min(width) < 3 => "at least 3 rows and 3 columns",
            _ => return Ok(height),
        };
        Err(Error::invalid("image", format!("{frame} is not {source}, which needs {needs}")))
    }

    /// The rows of a frame that these `rows` of a picture with this `height` are made from.
    pub fn frame_rows(self, rows: Range<usize>, height: usize) -> Range<usize> {
        let last = rows.end - 1;
        match self {
            Self::Yuv(Packing::I420) => rows.start..i420_chroma(last, height)[1].0 + 1,
            _ if self.has_chroma_below() => rows.start..height + last / 2 + 1,
            Self::Bayer(_) => inward(rows.start, height) - 1..inward(last, height) + 2,
            _ => rows,
        }
    }
}

/// For Cb and for Cr: the row of an I420 frame that serves a `row` of its picture, and which half of that row.
pub(super) fn i420_chroma(row: usize, height: usize) -> [(usize, usize); 2] {
    [row / 2, (height + row) / 2].map(|half_row| (height + half_row / 2, half_row % 2))
}

/// The pixels at a mosaic's edges lack neighbours, and repeat the next ones inward.
pub(super) fn inward(position: usize, size: usize) -> usize {
    position.clamp(1, size - 2)
}
