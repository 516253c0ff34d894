//! Working within the device's memory. Whatever does not fit stays on the host, and visits the
//! device a window at a time.

use std::ops::Range;

use crate::gpu::Queue;
use crate::image::Region;
use crate::ops::regress::model::Place;
use crate::{Format, Image, Result, Shape};

/// A `Plane` of `common.cuh`: the address of pixel (0, 0), and the bytes to the next row and column.
pub(super) type Plane = [usize; 3];

/// Rows and columns.
pub(super) type Area = [Range<usize>; 2];

/// The only surface of a scratch image.
pub(super) const SCRATCH: Place = Place { image: 0, plane: 0, offset: 0 };

/// A plane whose pixel (`row`, `column`) is at `address`.
pub(super) fn plane(address: usize, [row, column]: [usize; 2], steps: [usize; 2]) -> Plane {
    [address.wrapping_sub(row * steps[0] + column * steps[1]), steps[0], steps[1]]
}

/// A box of one surface, in device memory.
pub(super) struct Window {
    pub plane: Plane,
    region: Region,
    /// The box with all its channels, if the image is on the host.
    copy: Option<Image<'static>>,
}

impl Window {
    pub fn read(queue: &Queue, image: &Image, place: Place, area: Area) -> Result<Self> {
        Self::open(queue, image, place, area, true)
    }

    /// A window in which the surface is overwritten before [`Self::close`]. Other channels are kept.
    pub fn write(queue: &Queue, image: &Image, place: Place, area: Area) -> Result<Self> {
        Self::open(queue, image, place, area, image.shape().channels > 1)
    }

    /// A window that starts with the image's values if `upload` is set.
    pub fn open(
        queue: &Queue,
        image: &Image,
        place: Place,
        [rows, columns]: Area,
        upload: bool,
    ) -> Result<Self> {
        let region = Region { images: place.image..place.image + 1, rows, columns };
        let at = |image: &Image, index: usize, corner: [usize; 2]| {
            let grid = *image.source().grid();
            let address = grid.address(index, place.plane, 0, 0) + place.offset * image.dtype().size();
            plane(address, corner, [grid.pitch.row, grid.format.pixel_bytes()])
        };
        if image.is_on_device() {
            return Ok(Self { plane: at(image, place.image, [0, 0]), region, copy: None });
        }
        let shape =
            Shape { batch: 1, height: region.rows.len(), width: region.columns.len(), ..image.shape() };
        let mut copy = Image::on_device(queue, Format::new(shape, image.dtype()))?;
        if upload {
            copy.copy_from(&image.reborrow().part_mut(region.clone())?)?;
        }
        Ok(Self { plane: at(&copy, 0, [region.rows.start, region.columns.start]), region, copy: Some(copy) })
    }

    /// Returns what has been written to the image that the window was opened on.
    pub fn close(self, image: &mut Image) -> Result<()> {
        self.copy.map_or(Ok(()), |copy| image.part_mut(self.region)?.copy_from(&copy))
    }
}

/// The plane of a window, or one that is never used.
pub(super) fn plane_of(window: &Option<Window>) -> Plane {
    window.as_ref().map_or([0; 3], |window| window.plane)
}

/// The device memory that an attempt counts on.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// For images that stay on the device throughout.
    lasting: usize,
    /// For the scratch and the windows of one strip.
    pub strip: usize,
}

impl Allowance {
    const LARGEST_STRIP: usize = 256 << 20;

    pub fn new(bytes: usize) -> Self {
        let strip = (bytes / 3).min(Self::LARGEST_STRIP);
        Self { lasting: bytes / 8 * 7 - strip.min(bytes / 8 * 7), strip }
    }

    /// Takes room for a lasting image, if there is any.
    pub fn take(&mut self, format: Format) -> bool {
        let left = self.lasting.checked_sub(format.bytes());
        self.lasting = left.unwrap_or(self.lasting);
        left.is_some()
    }

    /// A new image, on the device if there is room.
    pub fn image(&mut self, queue: &Queue, format: Format) -> Result<Image<'static>> {
        if self.take(format) { Image::on_device(queue, format) } else { Image::zeros(format) }
    }
}

/// The device memory for each pixel of a window on `image`.
pub(super) fn window_bytes(image: &Image) -> usize {
    if image.is_on_device() { 0 } else { image.shape().channels * image.dtype().size() }
}
