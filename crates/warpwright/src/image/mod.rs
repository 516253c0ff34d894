//! Images, and where their pixels live.

mod buffer;
mod dtype;
mod region;
mod shape;
#[cfg(test)]
mod tests;
mod view;

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

pub(crate) use buffer::StripBuffer;
pub(crate) use dtype::{Convert, with_element};
pub use dtype::{DType, Element};
pub(crate) use region::Region;
pub use shape::{Format, Layout, Pitch, Shape};
pub(crate) use view::{Grid, Memory, Source, Target};

use crate::gpu::Queue;
use crate::{Device, Error, Result};

/// An image or a batch of images: owned or borrowed, on the host or on a device.
///
/// Owned images are `Image<'static>`. One that borrows shared memory is read-only: as an output it is refused.
///
/// ```
/// use warpwright::{Image, Pitch, Shape};
///
/// // A camera's buffer: 2 rows of 3 gray pixels, each row padded to 4 bytes.
/// let buffer = [1u8, 2, 3, 0, 4, 5, 6, 0];
/// let shape = Shape::new(2, 3, 1);
/// let frame = Image::from_pitched(shape, Pitch::of_rows(shape, 4), &buffer)?;
/// assert_eq!(frame.crop(0..2, 1..3)?.to_vec::<u8>()?, [2, 3, 5, 6]);
/// # Ok::<(), warpwright::Error>(())
/// ```
pub struct Image<'a> {
    grid: Grid,
    /// Where work on the pixels is ordered, if they are on a device.
    queue: Option<Queue>,
    writable: bool,
    /// Keeps owned memory alive.
    _owner: Option<Box<dyn Any + Send + Sync>>,
    borrow: PhantomData<&'a [u8]>,
}

impl Image<'static> {
    /// A new image of zeros in host memory.
    pub fn zeros(format: Format) -> Result<Self> {
        const CACHE_LINE: usize = 64;
        format.check_limits()?;
        let mut bytes: Vec<u8> = bytemuck::try_zeroed_vec(format.bytes() + CACHE_LINE).map_err(|()| {
            Error::OutOfMemory(format!("no host memory for an image of {format}; work in strips"))
        })?;
        advise_huge_pages(&mut bytes);
        let origin = (bytes.as_mut_ptr() as usize).next_multiple_of(CACHE_LINE);
        Ok(Self::owning(bytes, origin, Memory::Host, format))
    }

    /// Takes over packed values without copying them.
    pub fn from_vec<T: Element>(shape: Shape, mut values: Vec<T>) -> Result<Self> {
        let format = Image::from_slice(shape, &values)?.format();
        let origin = values.as_mut_ptr() as usize;
        Ok(Self::owning(values, origin, Memory::Host, format))
    }

    /// A new image on a device. Its values are undefined until written.
    pub(crate) fn on_device(queue: &Queue, format: Format) -> Result<Self> {
        format.check_limits()?;
        let buffer = queue.allocate(format.bytes())?;
        let origin = buffer.address();
        Ok(Self { queue: Some(queue.clone()), ..Self::owning(buffer, origin, Memory::Device, format) })
    }

    /// A new image of zeros in page-locked host memory.
    pub(crate) fn pinned(queue: &Queue, format: Format) -> Result<Self> {
        format.check_limits()?;
        let buffer = queue.allocate_pinned(format.bytes())?;
        let origin = buffer.address();
        Ok(Self::owning(buffer, origin, Memory::Pinned, format))
    }

    fn owning(owner: impl Any + Send + Sync, origin: usize, memory: Memory, format: Format) -> Self {
        let grid = Grid { origin, memory, format, pitch: Pitch::packed(format) };
        Self { grid, queue: None, writable: true, _owner: Some(Box::new(owner)), borrow: PhantomData }
    }
}

impl<'a> Image<'a> {
    /// Borrows packed values, to read.
    pub fn from_slice<T: Element>(shape: Shape, values: &'a [T]) -> Result<Self> {
        Self::from_pitched(shape, packed_pitch::<T>(shape, values.len())?, values)
    }

    /// Borrows packed values, to read or write.
    pub fn from_slice_mut<T: Element>(shape: Shape, values: &'a mut [T]) -> Result<Self> {
        Self::from_pitched_mut(shape, packed_pitch::<T>(shape, values.len())?, values)
    }

    /// Borrows values with padding, to read.
    pub fn from_pitched<T: Element>(shape: Shape, pitch: Pitch, values: &'a [T]) -> Result<Self> {
        Self::borrowing(
            values.as_ptr() as usize,
            size_of_val(values),
            Format::new(shape, T::DTYPE),
            pitch,
            false,
        )
    }

    /// Borrows values with padding, to read or write. The padding is never written.
    pub fn from_pitched_mut<T: Element>(shape: Shape, pitch: Pitch, values: &'a mut [T]) -> Result<Self> {
        Self::borrowing(
            values.as_mut_ptr() as usize,
            size_of_val(values),
            Format::new(shape, T::DTYPE),
            pitch,
            true,
        )
    }

    /// Borrows memory that other code allocated: on `device` if that is a GPU, else on the host.
    /// If the pitches make rows overlap, the image is read-only.
    ///
    /// # Safety
    /// For `'a`, and until queued work has finished, every row must be valid memory that nobody else writes.
    /// If the image is used as an output, the rows must be writable and nobody else may read them.
    pub unsafe fn from_raw(device: &Device, address: *mut u8, format: Format, pitch: Pitch) -> Result<Self> {
        let writable = rows_are_distinct(format, pitch);
        let mut image = Self::borrowing(address as usize, isize::MAX as usize, format, pitch, writable)?;
        if let Some(queue) = device.queue() {
            image.grid.memory = Memory::Device;
            image.queue = Some(queue);
        }
        Ok(image)
    }

    fn borrowing(origin: usize, bytes: usize, format: Format, pitch: Pitch, writable: bool) -> Result<Self> {
        format.check_limits()?;
        let grid = Grid { origin, memory: Memory::Host, format, pitch };
        let size = format.dtype.size();
        if grid.alignment() < size {
            let message = format!(
                "the address and the pitches of a {} image must be multiples of {size}",
                format.dtype
            );
            return Err(Error::invalid("pitch", message));
        }
        let needed = extent(format, pitch);
        if needed > bytes {
            let message =
                format!("{format} with this pitch spans {needed} bytes, but the buffer has {bytes}");
            return Err(Error::invalid("pitch", message));
        }
        if writable && !rows_are_distinct(format, pitch) {
            return Err(Error::invalid(
                "pitch",
                "the rows of a writable image must not overlap; pitches are in bytes",
            ));
        }
        Ok(Self { grid, queue: None, writable, _owner: None, borrow: PhantomData })
    }

    /// The shape and the type.
    pub fn format(&self) -> Format {
        self.grid.format
    }

    /// The size and layout.
    pub fn shape(&self) -> Shape {
        self.grid.format.shape
    }

    /// The type of the values.
    pub fn dtype(&self) -> DType {
        self.grid.format.dtype
    }

    /// The distances between rows, planes and images.
    pub fn pitch(&self) -> Pitch {
        self.grid.pitch
    }

    /// Whether the pixels are in a device's memory.
    pub fn is_on_device(&self) -> bool {
        self.queue.is_some()
    }

    /// The address of the first value, in host or device memory.
    pub fn as_ptr(&self) -> *const u8 {
        self.grid.origin as *const u8
    }

    /// A read-only part of each image of the batch, without a copy.
    pub fn crop(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Image<'_>> {
        self.part(Region { images: 0..self.shape().batch, rows, columns }, false)
    }

    /// A writable part of each image of the batch, without a copy.
    pub fn crop_mut(&mut self, rows: Range<usize>, columns: Range<usize>) -> Result<Image<'_>> {
        self.part_mut(Region { images: 0..self.shape().batch, rows, columns })
    }

    pub(crate) fn part_mut(&mut self, region: Region) -> Result<Image<'_>> {
        self.part(region, self.writable)
    }

    fn part(&self, region: Region, writable: bool) -> Result<Image<'_>> {
        let (shape, Region { images, rows, columns }) = (self.shape(), region);
        for (name, range, size) in [
            ("batch", &images, shape.batch),
            ("rows", &rows, shape.height),
            ("columns", &columns, shape.width),
        ] {
            if range.start > range.end || range.end > size {
                return Err(Error::invalid(name, format!("{range:?} does not lie within 0..{size}")));
            }
        }
        let mut grid = self.grid;
        grid.origin = grid.address(images.start, 0, rows.start as isize, columns.start);
        grid.format.shape = Shape { batch: images.len(), height: rows.len(), width: columns.len(), ..shape };
        Ok(self.alias(grid, writable))
    }

    /// The start of this image's memory as a packed image of another format, so that one buffer serves many.
    pub(crate) fn recast(&mut self, format: Format) -> Image<'_> {
        assert!(self.is_packed() && format.bytes() <= self.format().bytes());
        assert!(self.grid.origin.is_multiple_of(format.dtype.size()));
        self.alias(Grid { format, pitch: Pitch::packed(format), ..self.grid }, self.writable)
    }

    /// The pixels in the shape of [`Shape::images_as_rows`], if each image is packed.
    pub(crate) fn images_as_rows(&self, keep_planes: bool) -> Option<Image<'_>> {
        let first = Format { shape: self.shape().with_batch(1), ..self.format() };
        let format = Format { shape: self.shape().images_as_rows(keep_planes), ..first };
        let grid = Grid { format, pitch: Pitch { row: self.pitch().image, ..self.pitch() }, ..self.grid };
        self.alias(Grid { format: first, ..self.grid }, false).is_packed().then(|| self.alias(grid, false))
    }

    /// The same pixels, read-only.
    pub(crate) fn reborrow(&self) -> Image<'_> {
        self.alias(self.grid, false)
    }

    pub(crate) fn reborrow_mut(&mut self) -> Image<'_> {
        self.alias(self.grid, self.writable)
    }

    fn alias(&self, grid: Grid, writable: bool) -> Image<'_> {
        Image { grid, queue: self.queue.clone(), writable, _owner: None, borrow: PhantomData }
    }

    /// The values of a packed host image, in memory order. Use `u8` for `T` to get any type's bytes.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        let (start, length) = self.packed_values::<T>()?;
        // SAFETY: a packed host image holds `length` aligned values, and any bits are a valid `T`.
        Ok(unsafe { std::slice::from_raw_parts(start, length) })
    }

    /// The values of a packed, writable host image, in memory order. Use `u8` for `T` to get any type's bytes.
    pub fn as_slice_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        self.check_writable()?;
        let (start, length) = self.packed_values::<T>()?;
        // SAFETY: as in `as_slice`, and a writable image is the only way to its memory.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, length) })
    }

    fn packed_values<T: Element>(&self) -> Result<(*mut T, usize)> {
        if T::DTYPE != DType::U8 {
            self.check_element::<T>()?;
        }
        if self.is_on_device() || !self.is_packed() {
            return Err(Error::invalid(
                "image",
                "is on a device or has padding; copy it with `to_host` first",
            ));
        }
        let length = self.format().bytes() / size_of::<T>();
        Ok((if length == 0 { std::ptr::dangling_mut() } else { self.grid.origin as *mut T }, length))
    }

    /// A packed copy in host memory. It waits for the work that writes this image.
    pub fn to_host(&self) -> Result<Image<'static>> {
        let mut copy = Image::zeros(self.format())?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    /// A packed copy of the values, in memory order, wherever the image is.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_element::<T>()?;
        let mut values = bytemuck::try_zeroed_vec(self.shape().values())
            .map_err(|()| Error::OutOfMemory(format!("no host memory for a copy of {}", self.format())))?;
        Image::from_slice_mut(self.shape(), &mut values)?.copy_from(self)?;
        Ok(values)
    }

    /// Overwrites this image with another of the same format. Either may be on the host or on a device.
    pub fn copy_from(&mut self, image: &Image) -> Result<()> {
        self.check_holds(image.format())?;
        let queue = Queue::shared_by(image.queue(), self.queue())?;
        crate::exec::copy(queue.as_ref(), &image.source(), &mut self.target()?)
            .map_err(|error| error.during("copy"))
    }

    pub(crate) fn queue(&self) -> Option<&Queue> {
        self.queue.as_ref()
    }

    pub(crate) fn source(&self) -> Source<'_> {
        // SAFETY: each constructor checked the memory or had it vouched for, and `&self` bars writers.
        unsafe { Source::whole(self.grid) }
    }

    pub(crate) fn target(&mut self) -> Result<Target<'_>> {
        self.check_writable()?;
        // SAFETY: a writable image has distinct rows, and `&mut self` bars all other use.
        Ok(unsafe { Target::whole(self.grid) })
    }

    /// Refuses an output of another format than the result.
    pub(crate) fn check_holds(&self, result: Format) -> Result<()> {
        if self.dtype() == result.dtype && self.shape().matches(&result.shape) {
            return Ok(());
        }
        Err(Error::invalid("out", format!("is {}, but the result is {result}", self.format())))
    }

    fn check_writable(&self) -> Result<()> {
        if self.writable {
            Ok(())
        } else {
            Err(Error::invalid("out", "is read-only; borrow its memory mutably"))
        }
    }

    fn check_element<T: Element>(&self) -> Result<()> {
        if T::DTYPE == self.dtype() {
            return Ok(());
        }
        Err(Error::invalid("dtype", format!("the image holds {}, not {}", self.dtype(), T::DTYPE)))
    }

    fn is_packed(&self) -> bool {
        let packed = axes(self.shape(), Pitch::packed(self.format()));
        self.shape().values() == 0
            || axes(self.shape(), self.pitch())
                .iter()
                .zip(packed)
                .all(|(axis, packed)| axis.0 == 1 || *axis == packed)
    }
}

impl fmt::Debug for Image<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({} on the {})", self.format(), if self.is_on_device() { "device" } else { "host" })
    }
}

fn packed_pitch<T: Element>(shape: Shape, length: usize) -> Result<Pitch> {
    let format = Format::new(shape, T::DTYPE);
    format.check_limits()?;
    if length != shape.values() {
        return Err(Error::invalid(
            "shape",
            format!("{shape} has {} values, but {length} were given", shape.values()),
        ));
    }
    Ok(Pitch::packed(format))
}

/// The count and the step of rows, planes and images.
fn axes(shape: Shape, pitch: Pitch) -> [(usize, usize); 3] {
    [(shape.height, pitch.row), (shape.planes(), pitch.plane), (shape.batch, pitch.image)]
}

/// Bytes from the first value to the end of the last.
fn extent(format: Format, pitch: Pitch) -> usize {
    if format.shape.values() == 0 {
        return 0;
    }
    let spans = axes(format.shape, pitch).map(|(count, step)| (count - 1).saturating_mul(step));
    spans.into_iter().fold(format.row_bytes(), usize::saturating_add)
}

fn rows_are_distinct(format: Format, pitch: Pitch) -> bool {
    let mut axes = axes(format.shape, pitch);
    axes.sort_by_key(|&(_, step)| step);
    let mut covered = Pitch::packed(format).row;
    format.shape.values() == 0
        || axes.into_iter().filter(|&(count, _)| count > 1).all(|(count, step)| {
            let clear = step >= covered;
            covered = covered.saturating_add((count - 1).saturating_mul(step));
            clear
        })
}

/// Faulting a fresh result in by 4 KiB pages costs more than most operations do.
fn advise_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skip = bytes.as_ptr().align_offset(HUGE_PAGE);
    if let Some(aligned) = bytes.get_mut(skip..).filter(|aligned| aligned.len() >= HUGE_PAGE) {
        #[cfg(target_os = "linux")]
        // SAFETY: the range is ours, and the advice changes no contents.
        unsafe {
            libc::madvise(
                aligned.as_mut_ptr().cast(),
                aligned.len() / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            );
        }
    }
}
