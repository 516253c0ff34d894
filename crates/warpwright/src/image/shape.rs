use std::fmt;

use super::DType;
use crate::{Error, Result};

/// How the channels of a pixel lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Side by side: height × width × channels, `hwc`.
    #[default]
    Interleaved,
    /// One plane a channel: channels × height × width, `chw`.
    Planar,
}

impl Layout {
    /// Every layout.
    pub const ALL: &[Self] = &[Self::Interleaved, Self::Planar];

    /// `hwc` or `chw`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Interleaved => "hwc",
            Self::Planar => "chw",
        }
    }
}

crate::names::named!(Layout, "layout");

/// The size and layout of an image, or of a batch of images.
///
/// The batch, the height and the values in one row may each be up to 2³⁰, and the channels up to 65,535.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Shape {
    /// Images in the batch.
    pub batch: usize,
    /// Rows in an image.
    pub height: usize,
    /// Pixels in a row.
    pub width: usize,
    /// Values in a pixel.
    pub channels: usize,
    /// How the channels lie in memory.
    pub layout: Layout,
}

impl Shape {
    /// Leaves kernels room to add a halo to a 32-bit coordinate.
    pub(crate) const MAX_SIDE: usize = 1 << 30;
    const MAX_CHANNELS: usize = 65_535;

    /// One interleaved image.
    pub const fn new(height: usize, width: usize, channels: usize) -> Self {
        Self { batch: 1, height, width, channels, layout: Layout::Interleaved }
    }

    /// The same, for `batch` images.
    #[must_use]
    pub const fn with_batch(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// The same, in another layout.
    #[must_use]
    pub const fn with_layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Values in the whole batch, saturating at `usize::MAX`.
    pub const fn values(&self) -> usize {
        self.batch.saturating_mul(self.height).saturating_mul(self.width).saturating_mul(self.channels)
    }

    /// Planes in one image: its channels if planar, else one.
    pub(crate) const fn planes(&self) -> usize {
        match self.layout {
            Layout::Interleaved => 1,
            Layout::Planar => self.channels,
        }
    }

    /// Channels side by side in one plane: all if interleaved, else one.
    pub(crate) const fn interleaved(&self) -> usize {
        match self.layout {
            Layout::Interleaved => self.channels,
            Layout::Planar => 1,
        }
    }

    /// One image with a row for each image of this batch. Unless they are kept, planes follow on in that row.
    pub(crate) const fn images_as_rows(self, keep_planes: bool) -> Self {
        let rows = Self { batch: 1, height: self.batch, width: self.height * self.width, ..self };
        if keep_planes {
            rows
        } else {
            Self::new(rows.height, rows.width * self.planes(), self.interleaved())
        }
    }

    /// Whether both name the same arrangement of values. With one channel the layouts coincide.
    pub(crate) fn matches(&self, other: &Self) -> bool {
        *self == *other || (self.channels == 1 && self.with_layout(other.layout) == *other)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.batch != 1 {
            write!(f, "{}×", self.batch)?;
        }
        write!(f, "{}×{}×{}", self.height, self.width, self.channels)?;
        if self.layout == Layout::Planar { f.write_str(" planar") } else { Ok(()) }
    }
}

/// A shape and a type: all that an operation must know to describe its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Format {
    /// The size and layout.
    pub shape: Shape,
    /// The type of the values.
    pub dtype: DType,
}

impl Format {
    /// Pairs a shape with a type.
    pub const fn new(shape: Shape, dtype: DType) -> Self {
        Self { shape, dtype }
    }

    /// Bytes that the values take without padding, saturating at `usize::MAX`.
    pub const fn bytes(&self) -> usize {
        self.shape.values().saturating_mul(self.dtype.size())
    }

    /// Bytes from one pixel to the next within a plane.
    pub(crate) const fn pixel_bytes(&self) -> usize {
        self.shape.interleaved() * self.dtype.size()
    }

    /// Bytes in one row of one plane, without padding.
    pub(crate) const fn row_bytes(&self) -> usize {
        self.shape.width * self.pixel_bytes()
    }

    pub(crate) fn check_limits(&self) -> Result<()> {
        let shape = &self.shape;
        let refuse = |why: &str| Err(Error::invalid("shape", format!("{shape} {why}")));
        if !(1..=Shape::MAX_CHANNELS).contains(&shape.channels) {
            return refuse("must have 1 to 65,535 channels; check the layout");
        }
        let sides = [shape.batch, shape.height, shape.width.saturating_mul(shape.interleaved())];
        if sides.iter().any(|&side| side > Shape::MAX_SIDE) {
            return refuse("has more than 2^30 images, rows or values in a row; reshape or split it");
        }
        let image = Self::new(shape.with_batch(shape.batch.max(1)), self.dtype);
        if image.bytes() > 1 << 56 { refuse("is larger than any memory") } else { Ok(()) }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.shape, self.dtype)
    }
}

/// Distances in bytes between the starts of neighbouring rows, planes and images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pitch {
    /// From one row to the next.
    pub row: usize,
    /// From one channel's plane to the next. Interleaved images ignore it.
    pub plane: usize,
    /// From one image of the batch to the next.
    pub image: usize,
}

impl Pitch {
    /// No padding anywhere.
    pub const fn packed(format: Format) -> Self {
        Self::of_rows(format.shape, format.shape.width.saturating_mul(format.pixel_bytes()))
    }

    /// Rows `row` bytes apart, with the planes and images following on directly.
    pub const fn of_rows(shape: Shape, row: usize) -> Self {
        let plane = row.saturating_mul(shape.height);
        Self { row, plane, image: plane.saturating_mul(shape.planes()) }
    }
}
