//! Keyword arguments, read so that every refusal names its argument.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::errors::{type_error, value_error};

/// A type that an option can have.
pub trait Value: Sized {
    /// Completes "must be …".
    const EXPECTED: &'static str;

    fn read(object: &Bound<PyAny>) -> Option<Self>;
}

macro_rules! extracted {
    ($($type:ty: $expected:literal),* $(,)?) => {$(
        impl Value for $type {
            const EXPECTED: &'static str = $expected;

            fn read(object: &Bound<PyAny>) -> Option<Self> {
                object.extract().ok()
            }
        }
    )*};
}

extracted! {
    bool: "True or False",
    f64: "a number",
    usize: "a whole number, 0 or more",
    String: "a string",
}

impl Value for [f64; 2] {
    const EXPECTED: &'static str = "a number or a pair of numbers";

    fn read(object: &Bound<PyAny>) -> Option<Self> {
        object.extract::<f64>().ok().map(|both| [both; 2]).or_else(|| object.extract().ok())
    }
}

pub struct Options<'a, 'py>(pub &'a Bound<'py, PyDict>);

impl Options<'_, '_> {
    /// An option that may be absent or `None`.
    pub fn optional<T: Value>(&self, name: &str) -> PyResult<Option<T>> {
        let given = self.0.get_item(name)?.filter(|object| !object.is_none());
        given.map(|object| T::read(&object).ok_or_else(|| refusal(name, T::EXPECTED, &object))).transpose()
    }

    pub fn get<T: Value>(&self, name: &str) -> PyResult<T> {
        self.optional(name)?.ok_or_else(|| type_error(name, format!("must be {}, not None", T::EXPECTED)))
    }
}

/// Whole numbers that were refused are out of range or too many; anything else has the wrong type.
pub fn refusal(name: &str, expected: &str, object: &Bound<PyAny>) -> PyErr {
    let shown = object.repr().map(|text| text.to_string()).unwrap_or_default();
    let message = format!("must be {expected}, not {shown:.60}");
    let numeric = object.extract::<i128>().is_ok() || object.extract::<Vec<i128>>().is_ok();
    if numeric && expected.contains("number") {
        value_error(name, message)
    } else {
        type_error(name, message)
    }
}

/// Applies a builder method if its option was given.
pub fn with<B, T>(builder: B, value: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => set(builder, value),
        None => builder,
    }
}
