//! Keyword arguments as the options that the library declares.

use pyo3::conversion::FromPyObjectOwned;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::spec::{self, Absent, Kind, Parameter, Value};

use crate::errors::{exception, value_error};
use crate::options::{Value as _, refusal};

/// The options of the operation `name`. `None` leaves an option as it is declared.
pub fn options(name: &str, keywords: &Bound<PyDict>) -> PyResult<spec::Options> {
    let refused = |error| exception(error, "x");
    let declaration = spec::declaration(name).map_err(refused)?;
    let mut options = spec::Options::new(declaration);
    for (key, object) in keywords {
        let parameter = declaration.parameter(key.extract()?).map_err(refused)?;
        if !object.is_none() || matches!(parameter.absent, Absent::Required | Absent::OfInput(_)) {
            options.set(parameter.name, value(parameter, &object)?).map_err(refused)?;
        }
    }
    Ok(options)
}

fn value(parameter: &Parameter, object: &Bound<PyAny>) -> PyResult<Value> {
    let value = match parameter.kind {
        Kind::Switch => Some(Value::Switch(object.is_truthy()?)),
        Kind::Whole(..) => usize::read(object).map(Value::Whole),
        Kind::Sizes(..) | Kind::OddSizes(_) => sides(object, |size: usize| size as f64),
        Kind::Sides(_) => sides(object, |side: f64| side),
        Kind::Number(_) => f64::read(object).map(Value::Number),
        Kind::Pair(_) => <[f64; 2]>::read(object).map(Value::Pair),
        Kind::Numbers => object.extract().ok().map(Value::Numbers),
        Kind::Tables => object.extract().ok().map(Value::Tables),
        Kind::Choice(_) => {
            let chosen = object.extract().ok().map(|name| parameter.kind.parse(name));
            chosen.transpose().map_err(|message| value_error(parameter.name, message))?
        }
    };
    value.ok_or_else(|| refusal(parameter.name, parameter.kind.expected(), object))
}

/// One number, or one for each of two or three axes.
fn sides<'py, T: FromPyObjectOwned<'py>>(object: &Bound<'py, PyAny>, number: fn(T) -> f64) -> Option<Value> {
    let several = || object.extract::<Vec<T>>().ok().filter(|sides| matches!(sides.len(), 2 | 3));
    let sides = object.extract().ok().map(|one| vec![one]).or_else(several)?;
    Some(Value::Sides(sides.into_iter().map(number).collect()))
}

/// Each operation's options, with their defaults as they would be typed.
#[pyfunction]
pub fn declarations(py: Python) -> PyResult<Bound<PyDict>> {
    let all = PyDict::new(py);
    for declaration in spec::declarations() {
        let defaults = PyDict::new(py);
        for parameter in declaration.parameters {
            let default = if let Absent::Default(text) = parameter.absent { Some(text) } else { None };
            defaults.set_item(parameter.name, default)?;
        }
        all.set_item(declaration.name, defaults)?;
    }
    Ok(all)
}
