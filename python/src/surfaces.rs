//! Lengths with units, and roughness.

use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::{Image, Layout, Roughness};
use warpwright_io::{Length, LengthError, Spacing};

use crate::axes::input_pixels;
use crate::call::Call;
use crate::declared;
use crate::errors::{exception, value_error};
use crate::operation::warn_if_unsettled;
use crate::view::View;

/// Heights that the library allocated. `numpy.asarray` takes them without a copy.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Heights(pub Image<'static>);

#[pymethods]
impl Heights {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", (self.0.shape().height, self.0.shape().width))?;
        interface.set_item("typestr", format!("=f{}", self.0.dtype().size()))?;
        interface.set_item("data", (self.0.as_ptr() as usize, false))?;
        Ok(interface)
    }
}

pub fn parsed<T: FromStr<Err = LengthError>>(argument: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|error| value_error(argument, error))
}

/// A length such as `0.8mm` or `80px`: its size, and whether that is in metres.
#[pyfunction]
pub fn parse_length(text: &str, argument: &str) -> PyResult<(f64, bool)> {
    Ok(match parsed(argument, text)? {
        Length::Metres(metres) => (metres, true),
        Length::Pixels(pixels) => (pixels, false),
    })
}

/// A spacing such as `2.5um` or `90um,0.2mm`, in metres along x and y.
#[pyfunction]
pub fn parse_spacing(text: &str) -> PyResult<(f64, f64)> {
    parsed("spacing", text).map(|Spacing { x, y }| (x, y))
}

/// Sa, Sq, Sz, Sp, Sv, Ssk and Sku, the points that were measured and not, the passes, and the surface.
type Texture = ([f64; 7], usize, usize, Option<usize>, Heights);

#[pyfunction]
pub fn roughness(heights: &View, options: &Bound<PyDict>, call: Call) -> PyResult<Texture> {
    let py = options.py();
    let steps: Roughness =
        declared::options("roughness", options)?.build_as().map_err(|error| exception(error, "z"))?;
    let pixels = input_pixels(heights, Layout::Interleaved)?;
    let found = call.run(py, heights, |on| on.device.roughness(&steps, &*on.image(pixels)?))?;
    found.passes.map_or(Ok(()), |passes| warn_if_unsettled(py, passes))?;
    let parameters = [found.sa, found.sq, found.sz, found.sp, found.sv, found.ssk, found.sku];
    let passes = found.passes.map(|passes| passes.count);
    Ok((parameters, found.measured, found.non_measured, passes, Heights(found.surface)))
}
