//! Heights, and lengths with units.

use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::Image;
use warpwright_io::{Length, LengthError, Spacing};

use crate::errors::value_error;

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
