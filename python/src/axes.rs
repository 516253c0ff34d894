//! What an array's axes mean, and the image that its memory holds.

use pyo3::prelude::*;
use warpwright::{DType, Format, Layout, Pitch, Shape};

use crate::errors::{exception, type_error, value_error};
use crate::view::View;

const N: usize = 0;
const H: usize = 1;
const W: usize = 2;
const C: usize = 3;

pub fn layout_of(layout: &Bound<PyAny>) -> PyResult<Layout> {
    let name: &str = layout.extract().map_err(|_| type_error("layout", "must be 'hwc' or 'chw'"))?;
    name.parse().map_err(|error| exception(error, "layout"))
}

/// The meaning of each axis of an array.
#[derive(Clone, Copy)]
pub struct Axes(&'static [usize]);

impl Axes {
    fn new(layout: Layout, batch: bool, channels: bool) -> Self {
        Self(match (batch, channels, layout == Layout::Planar) {
            (false, false, _) => &[H, W],
            (false, true, false) => &[H, W, C],
            (false, true, true) => &[C, H, W],
            (true, false, _) => &[N, H, W],
            (true, true, false) => &[N, H, W, C],
            (true, true, true) => &[N, C, H, W],
        })
    }

    pub fn of_image(rank: usize, layout: Layout, argument: &str) -> PyResult<Self> {
        if !(2..=4).contains(&rank) {
            let names = if layout == Layout::Planar { "HW, CHW or NCHW" } else { "HW, HWC or NHWC" };
            let mend = if rank == 1 { "; for one row, add an axis with [None]" } else { "" };
            return Err(value_error(argument, format!("must have 2 to 4 axes ({names}), not {rank}{mend}")));
        }
        Ok(Self::new(layout, rank == 4, rank > 2))
    }

    /// A result keeps its input's axes, but one HWC image that is reduced to one channel becomes HW.
    pub fn of_result(self, input: Shape, result: Shape) -> Self {
        let batch = self.0[0] == N;
        let kept = self.0.contains(&C) && (batch || input.layout == Layout::Planar || input.channels == 1);
        Self::new(input.layout, batch, result.channels > 1 || kept)
    }

    /// The axes with which an array of `sizes` holds `result`. A single channel's axis is optional.
    pub fn matching(self, result: Shape, sizes: &[usize]) -> Option<Self> {
        let choices: &[bool] = if result.channels == 1 { &[true, false] } else { &[true] };
        let mut candidates =
            choices.iter().map(|&channels| Self::new(result.layout, self.0[0] == N, channels));
        candidates.find(|axes| axes.sizes(result).eq(sizes.iter().copied()))
    }

    pub fn sizes(self, shape: Shape) -> impl ExactSizeIterator<Item = usize> {
        let by_meaning = [shape.batch, shape.height, shape.width, shape.channels];
        self.0.iter().map(move |&meaning| by_meaning[meaning])
    }

    pub fn shape(self, sizes: &[usize], layout: Layout) -> Shape {
        let [batch, height, width, channels] = self.by_meaning(sizes, 1);
        Shape::new(height, width, channels).with_batch(batch).with_layout(layout)
    }

    fn by_meaning<T: Copy>(self, values: &[T], absent: T) -> [T; 4] {
        let mut ordered = [absent; 4];
        self.0.iter().zip(values).for_each(|(&meaning, &value)| ordered[meaning] = value);
        ordered
    }

    /// The array as an image whose memory is in `layout`, if its strides allow that.
    pub fn pixels(self, view: &View, dtype: DType, layout: Layout) -> Option<Pixels<'_>> {
        let shape = self.shape(&view.sizes, layout);
        let (format, strides) = (Format::new(shape, dtype), self.by_meaning(&view.strides, 0));
        let steps_by = |meaning: usize, size: usize, values: usize| {
            size <= 1 || strides[meaning] == (values * dtype.size()) as isize
        };
        let rows_are_packed = match layout {
            Layout::Planar => steps_by(W, shape.width, 1),
            _ => steps_by(C, shape.channels, 1) && steps_by(W, shape.width, shape.channels),
        };
        if !(view.is_plain() && rows_are_packed) {
            return None;
        }
        // The stride of an axis of length 1 can be anything, and must not spoil the alignment.
        let stride = |meaning: usize, size: usize| (size > 1).then_some(strides[meaning] as usize);
        let mut pitch = Pitch::of_rows(shape, stride(H, shape.height).unwrap_or(Pitch::packed(format).row));
        if layout == Layout::Planar {
            pitch.plane = stride(C, shape.channels).unwrap_or(pitch.plane);
        }
        pitch.image = stride(N, shape.batch).unwrap_or(pitch.image);
        Some(Pixels { view, format, pitch })
    }
}

/// An image that lies within the memory of a [`View`].
#[derive(Clone, Copy)]
pub struct Pixels<'a> {
    view: &'a View,
    format: Format,
    pitch: Pitch,
}

impl<'a> Pixels<'a> {
    /// The bytes of a contiguous array with one axis, as a packed image of a reduction's `format`.
    pub fn of_record(view: &'a View, format: Format) -> PyResult<Self> {
        match (&view.sizes[..], &view.strides[..]) {
            (&[words], &[stride]) if view.item_size == 8 && (stride == 8 || words == 1) => {
                if words != format.bytes().div_ceil(8) {
                    return Err(value_error(&view.argument, "has the wrong size"));
                }
                Ok(Self { view, format, pitch: Pitch::packed(format) })
            }
            _ => Err(value_error(&view.argument, "must be a contiguous row of 64-bit words")),
        }
    }

    pub fn view(&self) -> &'a View {
        self.view
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn pitch(&self) -> Pitch {
        self.pitch
    }
}

/// An input that Python has found, by [`View::is_image`], to hold an image in `layout`.
pub fn input_pixels(view: &View, layout: Layout) -> PyResult<Pixels<'_>> {
    let axes = Axes::of_image(view.sizes.len(), layout, &view.argument)?;
    axes.pixels(view, view.dtype()?, layout).ok_or_else(|| value_error(&view.argument, "must be contiguous"))
}

/// The layout that a transposed array may have in memory.
pub fn other_layout(layout: Layout) -> Layout {
    if layout == Layout::Planar { Layout::Interleaved } else { Layout::Planar }
}
