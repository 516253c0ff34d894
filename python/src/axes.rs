//! What an array's axes mean, and the image that its memory holds.

use pyo3::prelude::*;
use warpwright::{DType, Format, Layout, Pitch, Shape, Volumes};

use crate::errors::{exception, type_error, value_error};
use crate::view::View;

pub fn layout_of(layout: &Bound<PyAny>) -> PyResult<Layout> {
    let name: &str = layout.extract().map_err(|_| type_error("layout", "must be 'hwc' or 'chw'"))?;
    name.parse().map_err(|error| exception(error, "layout"))
}

/// What `layout=` says of an array.
#[derive(Clone, Copy, PartialEq)]
pub enum ArrayLayout {
    Images(Layout),
    Zyx,
    Zyxc,
}

impl ArrayLayout {
    pub fn of(layout: &Bound<PyAny>) -> PyResult<Self> {
        const NAMES: &str = "'hwc', 'chw', 'zyx' or 'zyxc'";
        let name: &str = layout.extract().map_err(|_| type_error("layout", format!("must be {NAMES}")))?;
        match name.parse() {
            Ok(layout) => Ok(Self::Images(layout)),
            Err(_) if name.eq_ignore_ascii_case("zyx") => Ok(Self::Zyx),
            Err(_) if name.eq_ignore_ascii_case("zyxc") => Ok(Self::Zyxc),
            Err(_) => Err(value_error("layout", format!("{name:?} is unknown; use {NAMES}"))),
        }
    }

    /// How the channels lie in a contiguous array.
    pub fn order(self) -> Layout {
        if let Self::Images(layout) = self { layout } else { Layout::Interleaved }
    }

    pub fn holds_volumes(self) -> bool {
        !matches!(self, Self::Images(_))
    }
}

/// The meaning of each axis of an array: some that make up the batch, and then those of one image.
#[derive(Clone, Copy)]
pub struct Axes {
    pub layout: ArrayLayout,
    leading: usize,
    has_channels: bool,
}

impl Axes {
    pub fn of_image(rank: usize, layout: ArrayLayout, argument: &str) -> PyResult<Self> {
        let (ranks, expected) = match layout {
            ArrayLayout::Images(Layout::Planar) => (2..=usize::MAX, "2 or more axes (HW, CHW or NCHW)"),
            ArrayLayout::Images(_) => (2..=4, "2 to 4 axes (HW, HWC or NHWC)"),
            ArrayLayout::Zyx => (3..=usize::MAX, "3 or more axes (ending in ZYX)"),
            ArrayLayout::Zyxc => (4..=usize::MAX, "4 or more axes (ending in ZYXC)"),
        };
        if !ranks.contains(&rank) {
            let mend = if rank == 1 { "; for one row, add an axis with [None]" } else { "" };
            return Err(value_error(argument, format!("must have {expected}, not {rank}{mend}")));
        }
        let has_channels = rank > 2 && layout != ArrayLayout::Zyx;
        Ok(Self { layout, leading: rank - 2 - usize::from(has_channels), has_channels })
    }

    /// Those of a result that is planar whatever its input is. It always has an axis for its channels.
    pub fn in_planes(self) -> PyResult<Self> {
        match self.layout {
            ArrayLayout::Zyx => Ok(self),
            ArrayLayout::Zyxc => {
                Err(value_error("layout", "zyxc has no planar form; pass the slices as a batch"))
            }
            ArrayLayout::Images(_) => {
                Ok(Self { layout: ArrayLayout::Images(Layout::Planar), has_channels: true, ..self })
            }
        }
    }

    /// A result keeps its input's axes, but one HWC image that is reduced to one channel becomes HW.
    pub fn of_result(self, input: Shape, result: Shape) -> PyResult<Self> {
        if self.layout == ArrayLayout::Zyx && result.channels > 1 {
            return Err(value_error("layout", "zyx has no axis for the result's channels; use zyxc"));
        }
        let kept = self.leading > 0 || self.is_planar() || input.channels == 1;
        Ok(Self { has_channels: result.channels > 1 || (self.has_channels && kept), ..self })
    }

    /// The axes with which an array of `sizes` holds the `result` for one of `input` sizes. A single channel's
    /// axis is optional.
    pub fn matching(self, input: &[usize], result: Shape, sizes: &[usize]) -> Option<Self> {
        let choices: &[bool] = if result.channels == 1 { &[true, false] } else { &[true] };
        let mut candidates = choices.iter().map(|&has_channels| Self { has_channels, ..self });
        candidates.find(|axes| axes.sizes(input, result) == sizes)
    }

    /// Of the `result` for an array of `input` sizes. Only the last axis of the batch may have changed.
    pub fn sizes(self, input: &[usize], result: Shape) -> Vec<usize> {
        let mut sizes = Vec::with_capacity(self.leading + 3);
        sizes.extend(&input[..self.leading.saturating_sub(1)]);
        sizes.extend((self.leading > 0).then(|| result.batch / product(&sizes)));
        sizes.extend([result.height, result.width]);
        if self.has_channels {
            sizes.insert(if self.is_planar() { self.leading } else { sizes.len() }, result.channels);
        }
        sizes
    }

    pub fn volumes(self, sizes: &[usize]) -> Option<Volumes> {
        self.layout.holds_volumes().then(|| Volumes::new(product(&sizes[..self.leading - 1]), 1))
    }

    pub fn shape(self, sizes: &[usize], layout: Layout) -> Shape {
        let [height, width, channels] = self.of_one_image(sizes, 1);
        Shape::new(height, width, channels).with_batch(product(&sizes[..self.leading])).with_layout(layout)
    }

    fn is_planar(self) -> bool {
        self.layout.order() == Layout::Planar
    }

    /// The values for the rows, the columns and the channels.
    fn of_one_image<T: Copy>(self, values: &[T], absent: T) -> [T; 3] {
        match values[self.leading..] {
            [channels, height, width] if self.is_planar() => [height, width, channels],
            [height, width, channels] => [height, width, channels],
            [height, width] => [height, width, absent],
            _ => unreachable!("an image has two or three axes"),
        }
    }

    /// The one stride that steps through all the leading axes, if there is one.
    fn image_stride(self, view: &View) -> Option<isize> {
        let axes = view.sizes.iter().zip(&view.strides).take(self.leading).rev();
        let (mut first, mut covered) = (None, 1);
        for (&size, &stride) in axes.filter(|&(&size, _)| size > 1) {
            if stride != first.get_or_insert(stride).checked_mul(covered)? {
                return None;
            }
            covered = covered.checked_mul(size as isize)?;
        }
        Some(first.unwrap_or(0))
    }

    /// The array as an image whose memory is in `layout`, if its strides allow that.
    pub fn pixels(self, view: &View, dtype: DType, layout: Layout) -> Option<Pixels<'_>> {
        let shape = self.shape(&view.sizes, layout);
        let format = Format::new(shape, dtype);
        if shape.values() == 0 {
            return Some(Pixels { view, format, pitch: Pitch::packed(format) });
        }
        let [row, column, channel] = self.of_one_image(&view.strides, 0);
        let steps_by = |stride: isize, size: usize, values: usize| {
            size <= 1 || stride == (values * dtype.size()) as isize
        };
        let rows_are_packed = match layout {
            Layout::Planar => steps_by(column, shape.width, 1),
            _ => steps_by(channel, shape.channels, 1) && steps_by(column, shape.width, shape.channels),
        };
        if !(view.is_plain() && rows_are_packed) {
            return None;
        }
        // The stride of an axis of length 1 can be anything, and must not spoil the alignment.
        let taken = |stride: isize, size: usize| (size > 1).then_some(stride as usize);
        let mut pitch = Pitch::of_rows(shape, taken(row, shape.height).unwrap_or(Pitch::packed(format).row));
        if layout == Layout::Planar {
            pitch.plane = taken(channel, shape.channels).unwrap_or(pitch.plane);
        }
        pitch.image = taken(self.image_stride(view)?, shape.batch).unwrap_or(pitch.image);
        Some(Pixels { view, format, pitch })
    }
}

fn product(sizes: &[usize]) -> usize {
    sizes.iter().copied().fold(1, usize::saturating_mul)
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
pub fn input_pixels(view: &View, layout: ArrayLayout) -> PyResult<Pixels<'_>> {
    let axes = Axes::of_image(view.sizes.len(), layout, &view.argument)?;
    axes.pixels(view, view.dtype()?, layout.order())
        .ok_or_else(|| value_error(&view.argument, "must be contiguous"))
}

/// The layout that a transposed array may have in memory.
pub fn other_layout(layout: Layout) -> Layout {
    if layout == Layout::Planar { Layout::Interleaved } else { Layout::Planar }
}
