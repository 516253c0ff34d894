//! Image files with their axes, pixel sizes and channel names.

use std::collections::HashMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::{DType, Image, Layout};
use warpwright_io::{Compression, DescribedImage, Description, ReadOptions};

use crate::axes::{ArrayLayout, input_pixels, layout_of};
use crate::call::Call;
use crate::errors::{file_exception, value_error};
use crate::view::View;

/// The axes that can have a spacing.
const SPATIAL: [char; 3] = ['Z', 'Y', 'X'];

/// Pixels that the library allocated. `numpy.asarray` takes them without a copy.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Pixels {
    image: Image<'static>,
    lengths: Vec<usize>,
}

#[pymethods]
impl Pixels {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let dtype = self.image.dtype();
        let kind = match dtype {
            DType::U8 | DType::U16 => 'u',
            _ if dtype.is_float() => 'f',
            _ => 'i',
        };
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", pyo3::types::PyTuple::new(py, &self.lengths)?)?;
        interface.set_item("typestr", format!("={kind}{}", dtype.size()))?;
        interface.set_item("data", (self.image.as_ptr() as usize, false))?;
        Ok(interface)
    }
}

/// What Python's `Image` has beside its pixels and notes.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Fields {
    /// The letter and length of each axis: all of them from Rust, and those before Y from Python.
    axes: Vec<(char, usize)>,
    spacing: HashMap<char, f64>,
    interval: Option<f64>,
    channel_names: Vec<String>,
    /// The whole description as JSON, so that it can be pickled.
    description: Option<String>,
    notes: Vec<String>,
}

#[pyfunction]
pub fn read_image(
    path: PathBuf,
    layout: &Bound<PyAny>,
    series: Option<usize>,
    upright: bool,
) -> PyResult<(Pixels, Fields)> {
    let mut options = ReadOptions::default();
    (options.layout, options.series, options.upright) = (layout_of(layout)?, series, upright);
    let read = layout.py().detach(|| warpwright_io::read_image(&path, &options));
    let DescribedImage { pixels, description, notes, .. } = read.map_err(file_exception)?;
    let axes = description.axes(pixels.shape());
    let lengths = axes.iter().map(|&(_, length)| length).collect();
    let fields = Fields {
        axes,
        spacing: SPATIAL.into_iter().filter_map(|axis| Some((axis, description.spacing(axis)?))).collect(),
        interval: description.interval(),
        channel_names: description.channel_names().to_vec(),
        description: Some(serde_json::to_string(&description).map_err(|error| value_error("path", error))?),
        notes,
    };
    Ok((Pixels { image: pixels, lengths }, fields))
}

/// Takes NHWC pixels on the host, and returns the notes on the file.
#[pyfunction]
pub fn write_image(
    py: Python,
    path: PathBuf,
    pixels: &View,
    fields: Fields,
    compress: &str,
    call: Call,
) -> PyResult<Vec<String>> {
    let compression: Compression = compress.parse().map_err(|error| value_error("compress", error))?;
    let parsed = fields.description.as_deref().map(serde_json::from_str::<Description>).transpose();
    let mut description = parsed.map_err(|error| value_error("image", error))?.unwrap_or_default();
    description.set_stack(fields.axes);
    for axis in SPATIAL {
        description.set_spacing(axis, fields.spacing.get(&axis).copied());
    }
    description.set_interval(fields.interval);
    description.set_channel_names(fields.channel_names);

    let source = input_pixels(pixels, ArrayLayout::Images(Layout::Interleaved))?;
    let written = call.run(py, pixels, |on| {
        let image = on.image(source)?;
        let whole = image.crop(0..image.shape().height, 0..image.shape().width)?;
        Ok(DescribedImage::new(whole, description).write(&path, compression))
    })?;
    let draft = written.map_err(file_exception)?;
    // After Ctrl-C the old file stays.
    py.check_signals()?;
    let notes = draft.notes().to_vec();
    py.detach(|| draft.commit()).map_err(file_exception)?;
    Ok(notes)
}
