//! The library's errors as Python's exceptions.

use std::fmt::Display;

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use warpwright::Error;
use warpwright_io::Cause;

pyo3::create_exception!(
    warpwright,
    UnavailableError,
    PyRuntimeError,
    "This machine lacks the device, the compiler or a feature of the simulator."
);
pyo3::create_exception!(
    warpwright,
    MismatchError,
    PyRuntimeError,
    "Verification found a result that differs from the CPU's, or the simulator found a fault."
);

pub fn value_error(argument: &str, message: impl Display) -> PyErr {
    PyValueError::new_err(format!("{argument}: {message}"))
}

pub fn type_error(argument: &str, message: impl Display) -> PyErr {
    PyTypeError::new_err(format!("{argument}: {message}"))
}

/// `array` is the caller's name for what the library calls the image.
pub fn exception(error: Error, array: &str) -> PyErr {
    match error {
        Error::InvalidArgument { argument: "image" | "shape" | "pitch", message, .. } => {
            value_error(array, message)
        }
        Error::InvalidArgument { argument, message, .. } => value_error(argument, message),
        Error::Unavailable(message) => UnavailableError::new_err(message),
        Error::OutOfMemory(message) => PyMemoryError::new_err(message),
        Error::Finding(message) | Error::Mismatch(message) => MismatchError::new_err(message),
        other => PyRuntimeError::new_err(other.to_string()),
    }
}

pub fn file_exception(error: warpwright_io::Error) -> PyErr {
    let Cause::System(cause) = &error.cause else { return PyValueError::new_err(error.to_string()) };
    // With an error number, Python picks the subclass, such as FileNotFoundError.
    PyOSError::new_err((cause.raw_os_error(), cause.kind().to_string(), error.path.into_os_string()))
}
