//! Working within the device's memory. Whatever does not fit stays on the host, and visits the
//! device a window at a time.

use std::ops::Range;

use crate::gpu::Queue;
use crate::image::Region;
use crate::ops::regress::model::Place;
use crate::{Format, Image, Result, Shape};

/// The `Planes` of `common.cuh`: the address of the first surface's pixel (0, 0), and the bytes to the next
/// row, column, channel and image.
pub(super) type Planes = [usize; 5];

/// Rows and columns.
pub(super) type Area = [Range<usize>; 2];

/// The first surface of a scratch image, whose batch has an image for each.
pub(super) const SCRATCH: Place = Place { image: 0, plane: 0, offset: 0 };

/// Scratch planes that hold some `rows` of each surface from `address` on.
pub(super) fn scratch(address: usize, rows: &Range<usize>, [row, column]: [usize; 2]) -> Planes {
    [address.wrapping_sub(rows.start * row), row, column, 0, rows.len() * row]
}

/// A box of the surfaces from one on, in device memory. A window on a host image has only that one.
pub(super) struct Window {
    pub planes: Planes,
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
        let at = |image: &Image, index: usize, [row, column]: [usize; 2]| {
            let (grid, size) = (*image.source().grid(), image.dtype().size());
            let (pitch, pixel) = (grid.pitch, grid.format.pixel_bytes());
            let address = grid.address(index, place.plane, 0, 0) + place.offset * size;
            let channel = if image.shape().planes() > 1 { pitch.plane } else { size };
            [address.wrapping_sub(row * pitch.row + column * pixel), pitch.row, pixel, channel, pitch.image]
        };
        if image.is_on_device() {
            return Ok(Self { planes: at(image, place.image, [0, 0]), region, copy: None });
        }
        let shape =
            Shape { batch: 1, height: region.rows.len(), width: region.columns.len(), ..image.shape() };
        let mut copy = Image::on_device(queue, Format::new(shape, image.dtype()))?;
        if upload {
            copy.copy_from(&image.reborrow().part_mut(region.clone())?)?;
        }
        Ok(Self { planes: at(&copy, 0, [region.rows.start, region.columns.start]), region, copy: Some(copy) })
    }

    /// Returns what has been written to the image that the window was opened on.
    pub fn close(self, image: &mut Image) -> Result<()> {
        self.copy.map_or(Ok(()), |copy| image.part_mut(self.region)?.copy_from(&copy))
    }
}

/// The planes of a window, or some that are never used.
pub(super) fn planes_of(window: &Option<Window>) -> Planes {
    window.as_ref().map_or([0; 5], |window| window.planes)
}

/// The surfaces that share each launch.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub images: usize,
    pub channels: usize,
}

impl Group {
    pub fn surfaces(self) -> usize {
        self.images * self.channels
    }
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

    /// The most images and channels to filter together, if each surface needs `scratch` bytes and each image
    /// `visiting` bytes for what comes from the host. Several go together only if all of it fits on the device,
    /// and several images only with all their channels.
    pub fn group(&self, shape: Shape, scratch: usize, visiting: usize) -> Group {
        let evenly = |all: usize, most: usize| all.div_ceil(all.div_ceil(most.max(1)));
        let images = evenly(shape.batch, self.strip / (shape.channels * scratch + visiting));
        let room = self.strip.min(self.lasting.saturating_sub(visiting));
        Group { images, channels: evenly(shape.channels, room / scratch) }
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
