//! `ww_image`, and `ww_buffer`, which owns the memory of one.

use std::ffi::{c_int, c_void};

use warpwright::{DType, Format, Image, Layout, Pitch, Shape};

use crate::device::Device;
use crate::status::{Out, Outcome, Status, create, free, invalid, required};

/// By the values of `ww_dtype`, which start at 1 so that a zeroed struct has no type.
const DTYPES: [DType; 7] =
    [DType::U8, DType::U16, DType::I16, DType::I32, DType::F16, DType::F32, DType::F64];
/// By the values of `ww_layout`.
const LAYOUTS: [Layout; 3] = [Layout::Interleaved, Layout::Planar, Layout::Interleaved];
const VOLUME: c_int = 2;
const HOST: c_int = 0;
const DEVICE: c_int = 1;

/// `ww_image`. C may have put any number in an enum.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct RawImage {
    data: usize,
    dtype: c_int,
    memory: c_int,
    layout: c_int,
    reserved_flags: c_int,
    batch: usize,
    height: usize,
    width: usize,
    channels: usize,
    row_pitch: usize,
    plane_pitch: usize,
    image_pitch: usize,
    reserved: [usize; 4],
}

impl RawImage {
    /// A packed image with no pixels yet, in the same kind of memory as this one.
    pub fn like(&self, format: Format) -> Self {
        let Shape { batch, height, width, channels, layout, .. } = format.shape;
        Self {
            dtype: DTYPES
                .iter()
                .position(|&dtype| dtype == format.dtype)
                .map_or(0, |index| index as c_int + 1),
            layout: if self.is_volume() && layout != Layout::Planar {
                VOLUME
            } else {
                c_int::from(layout == Layout::Planar)
            },
            memory: self.memory,
            batch,
            height,
            width,
            channels,
            ..Self::default()
        }
    }

    pub fn is_volume(&self) -> bool {
        self.layout == VOLUME
    }

    pub fn format(&self, argument: &str) -> Outcome<Format> {
        let unknown =
            |field: &str, value: c_int| invalid(argument, format!("has the unknown {field} {value}"));
        let dtype =
            DTYPES.get((self.dtype as usize).wrapping_sub(1)).ok_or_else(|| unknown("dtype", self.dtype))?;
        let layout = LAYOUTS.get(self.layout as usize).ok_or_else(|| unknown("layout", self.layout))?;
        if ![HOST, DEVICE].contains(&self.memory) {
            return Err(unknown("memory", self.memory));
        }
        if self.reserved_flags != 0 || self.reserved != [0; 4] {
            return Err(invalid(argument, "has reserved fields that are not zero; start from ww_image_view"));
        }
        let shape = Shape::new(self.height, self.width, self.channels).with_batch(self.batch);
        Ok(Format::new(shape.with_layout(*layout), *dtype))
    }

    fn pitch(&self, format: Format, argument: &str) -> Outcome<Pitch> {
        let (shape, row_bytes) = (format.shape, Pitch::packed(format).row);
        let or_following = |given: usize, following: usize| if given == 0 { following } else { given };
        let mut pitch = Pitch::of_rows(shape, or_following(self.row_pitch, row_bytes));
        pitch.plane = or_following(self.plane_pitch, pitch.plane);
        pitch.image = or_following(self.image_pitch, pitch.plane.saturating_mul(planes(shape)));
        for (name, given) in [("row", pitch.row), ("plane", self.plane_pitch), ("image", self.image_pitch)] {
            if given != 0 && given < row_bytes {
                let message = format!("has a {name}_pitch of {given}, under the {row_bytes} bytes of a row");
                return Err(invalid(argument, format!("{message}; pitches are in bytes")));
            }
        }
        Ok(pitch)
    }

    /// # Safety
    /// The pixels must be as this describes them. If the image is written, nothing else may use them meanwhile.
    pub unsafe fn borrow(&self, device: &Device, argument: &str) -> Outcome<Image<'_>> {
        let format = self.format(argument)?;
        if self.data == 0 {
            return Err(invalid(argument, "has a null data pointer"));
        }
        if self.memory == HOST && device.inner.is_device_only(self.data)? {
            return Err(invalid(argument, "points to a GPU's memory; describe it with ww_image_device_view"));
        }
        let home = if self.memory == DEVICE { device.gpu(argument)? } else { &warpwright::Device::cpu() };
        // SAFETY: passed on to the caller.
        let image =
            unsafe { Image::from_raw(home, self.data as *mut u8, format, self.pitch(format, argument)?) };
        image.map_err(|error| invalid(argument, error))
    }
}

fn planes(shape: Shape) -> usize {
    if shape.layout == Layout::Planar { shape.channels } else { 1 }
}

/// The pitches along which an image takes at least one step, each with its number of steps.
fn steps(image: &Image) -> impl Iterator<Item = (usize, usize)> {
    let (shape, pitch) = (image.shape(), image.pitch());
    let axes = [(pitch.row, shape.height), (pitch.plane, planes(shape)), (pitch.image, shape.batch)];
    axes.into_iter().filter(|&(_, count)| count > 1).map(|(pitch, count)| (pitch, count - 1))
}

/// Whether two images may have a byte in common. Crops that lie side by side in one frame do not.
pub fn overlap(first: &Image, second: &Image) -> bool {
    let (low, high) = if first.as_ptr() <= second.as_ptr() { (first, second) } else { (second, first) };
    let distance = high.as_ptr() as usize - low.as_ptr() as usize;
    let row_bytes = |image: &Image| Pitch::packed(image.format()).row;
    if distance >= steps(low).map(|(pitch, steps)| pitch * steps).sum::<usize>() + row_bytes(low) {
        return false;
    }
    let both = || steps(low).chain(steps(high)).map(|(pitch, _)| pitch);
    match both().min() {
        Some(period) if period > 0 && both().all(|pitch| pitch % period == 0) => {
            let column = distance % period;
            column < row_bytes(low) || column + row_bytes(high) > period
        }
        _ => true,
    }
}

#[unsafe(no_mangle)]
extern "C" fn ww_image_view(
    data: *const c_void,
    dtype: c_int,
    height: usize,
    width: usize,
    channels: usize,
) -> RawImage {
    RawImage { data: data as usize, dtype, batch: 1, height, width, channels, ..RawImage::default() }
}

#[unsafe(no_mangle)]
extern "C" fn ww_image_device_view(
    data: *const c_void,
    dtype: c_int,
    height: usize,
    width: usize,
    channels: usize,
    row_pitch: usize,
) -> RawImage {
    RawImage { memory: DEVICE, row_pitch, ..ww_image_view(data, dtype, height, width, channels) }
}

#[unsafe(no_mangle)]
extern "C" fn ww_buffer_create(
    device: Option<&Device>,
    image: Option<&mut RawImage>,
    buffer: Out<Option<Box<Image<'static>>>>,
) -> Status {
    create(buffer, "buffer", || {
        let (device, image) = (required(device, "device")?, required(image, "image")?);
        let format = image.format("image")?;
        let owned =
            if image.memory == DEVICE { device.gpu("image")?.zeros(format) } else { Image::zeros(format) }?;
        *image = RawImage { data: owned.as_ptr() as usize, ..image.like(format) };
        Ok(owned)
    })
}

#[unsafe(no_mangle)]
extern "C" fn ww_buffer_free(buffer: Option<Box<Image<'static>>>) {
    free(buffer);
}
