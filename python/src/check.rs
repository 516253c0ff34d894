//! One kernel under the checker.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use warpwright_check::{Argument, Error, Kernel, Launch, Options, Source};

use crate::errors::{UnavailableError, value_error};

#[pyclass(frozen, module = "warpwright._native")]
pub struct CheckedKernel(Kernel);

/// A buffer's index with an offset, or a value's bytes.
#[derive(FromPyObject)]
enum Passed {
    Pointer(usize, u64),
    Value(Vec<u8>),
}

/// The report as text and as JSON, what the kernel printed, and the buffers afterwards.
type Launched<'py> = (String, String, String, Vec<Bound<'py, PyBytes>>);

#[pymethods]
impl CheckedKernel {
    #[new]
    fn new(
        py: Python,
        text: String,
        path: Option<PathBuf>,
        name: String,
        flags: Vec<String>,
        gpu: Option<String>,
        budget: Option<f64>,
    ) -> PyResult<Self> {
        let mut options = Options::new(Vec::new());
        options.nvcc_flags = flags;
        options.gpu = gpu.unwrap_or(options.gpu);
        if let Some(seconds) = budget {
            let budget = Duration::try_from_secs_f64(seconds);
            let budget = budget.map_err(|_| value_error("budget", "give seconds, or 0 for no limit"))?;
            options.budget = Some(budget).filter(|budget| !budget.is_zero());
        }
        let source = path.as_deref().map_or(Source::Text(&text), Source::File);
        py.detach(|| Kernel::compile(source, &name, options)).map(CheckedKernel).map_err(exception)
    }

    #[getter]
    fn parameter_bytes(&self) -> Vec<usize> {
        self.0.parameter_bytes().to_vec()
    }

    fn launch<'py>(
        &self,
        py: Python<'py>,
        shape: ([u32; 3], [u32; 3], u64),
        arguments: Vec<Passed>,
        buffers: Vec<Vec<u8>>,
        caller: Option<(PathBuf, u32)>,
    ) -> PyResult<Launched<'py>> {
        let arguments = arguments.into_iter().map(|passed| match passed {
            Passed::Pointer(buffer, offset) => Argument::Pointer { buffer, offset },
            Passed::Value(bytes) => Argument::Value(bytes),
        });
        let (grid, block, shared_bytes) = shape;
        let mut launch =
            Launch { grid, block, shared_bytes, arguments: arguments.collect(), buffers, caller };
        let (report, output) = py.detach(|| self.0.launch(&mut launch)).map_err(|error| match error {
            Error::Usage(message) => PyTypeError::new_err(message),
            other => exception(other),
        })?;
        let buffers = launch.buffers.into_iter().map(|bytes| PyBytes::new(py, &bytes)).collect();
        Ok((report.text(false), report.json(), String::from_utf8_lossy(&output).into_owned(), buffers))
    }
}

fn exception(error: Error) -> PyErr {
    match error {
        Error::Usage(message) | Error::Build(message) => PyValueError::new_err(message),
        Error::System(error) => error.into(),
        other => UnavailableError::new_err(other.to_string()),
    }
}
