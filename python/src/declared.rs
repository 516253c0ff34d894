//! Keyword arguments as the options that the library declares.

use pyo3::conversion::FromPyObjectOwned;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::spec::{self, Absent, Array, Kind, Parameter, Value};
use warpwright_cli::Lengths;

use crate::errors::{exception, type_error, value_error};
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
        Kind::Sizes(..) | Kind::OddSizes(_) | Kind::Sides(_)
            if object.extract().is_ok_and(|text| Lengths::parse(text).is_some()) =>
        {
            let mend = "use the in_pixels or window method of the image from read_image";
            return Err(type_error(
                parameter.name,
                format!("must be in pixels, since an array has no spacing; {mend}"),
            ));
        }
        Kind::Switch => Some(Value::Switch(object.is_truthy()?)),
        Kind::Whole(..) => usize::read(object).map(Value::Whole),
        Kind::Sizes(..) | Kind::OddSizes(_) => sides(object, |size: usize| size as f64),
        Kind::Sides(_) => sides(object, |side: f64| side),
        Kind::Number(_) => f64::read(object).map(Value::Number),
        Kind::Pair(_) => <[f64; 2]>::read(object).map(Value::Pair),
        Kind::Numbers => object.extract().ok().map(Value::Numbers),
        Kind::Tables => object.extract().ok().map(Value::Tables),
        Kind::Array => object.extract().ok().map(|(shape, values)| Value::Array(Array { shape, values })),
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

/// A length as the command takes it for a sigma, or for an `odd` size. The spacing is along z, y and x.
#[pyfunction]
pub fn lengths_in_pixels(
    text: &str,
    spacing: [Option<f64>; 3],
    in_volume: bool,
    odd: bool,
) -> PyResult<Vec<f64>> {
    let lengths = Lengths::parse(text).ok_or_else(|| {
        value_error("length", format!("{text:?} is no length such as '0.5um' or '0x5x5um'"))
    })?;
    let kind = if odd { Kind::OddSizes(usize::MAX) } else { Kind::Sides(spec::Bound::NotNegative) };
    let lacking =
        |axis| value_error("length", format!("the image has no spacing along {axis}; give sizes in pixels"));
    lengths.in_pixels(kind, spacing, in_volume).map_err(lacking)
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
