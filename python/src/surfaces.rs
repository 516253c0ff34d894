//! Height-map files, lengths with units, and roughness.

use std::path::PathBuf;
use std::str::FromStr;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::{Image, Layout, Roughness};
use warpwright_io::{Decimal, HeightMap, HeightMapOptions, Length, LengthError, Spacing, TextLayout};

use crate::axes::input_pixels;
use crate::call::Call;
use crate::errors::{file_exception, value_error};
use crate::operation::warn_if_unsettled;
use crate::options::{Options, with};
use crate::view::View;

/// Heights that the library allocated. `numpy.asarray` takes them without a copy.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Heights(Image<'static>);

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

fn parsed<T: FromStr<Err = LengthError>>(argument: &str, text: &str) -> PyResult<T> {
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

fn checked_spacing([x, y]: [f64; 2]) -> PyResult<Spacing> {
    let valid = [x, y].iter().all(|step| step.is_finite() && *step > 0.0);
    valid.then_some(Spacing { x, y }).ok_or_else(|| value_error("spacing", "must be finite and above zero"))
}

fn one_of<T: Copy>(options: &Options, name: &str, choices: &[(&str, T)]) -> PyResult<Option<T>> {
    let Some(text) = options.optional::<String>(name)? else { return Ok(None) };
    let found = choices.iter().find(|choice| choice.0 == text).map(|choice| Some(choice.1));
    found.ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        value_error(name, format!("{text:?} is unknown; use one of {}", names.join(", ")))
    })
}

fn reading_options(options: &Options) -> PyResult<HeightMapOptions> {
    let unit = |name| options.optional::<String>(name)?.map(|text| parsed(name, &text)).transpose();
    let layouts = [("matrix", TextLayout::Matrix), ("xyz", TextLayout::Xyz), ("axes", TextLayout::Axes)];
    let mut reading = HeightMapOptions::default();
    reading.spacing = options.optional("spacing")?.map(checked_spacing).transpose()?;
    (reading.xy_unit, reading.z_unit) = (unit("xy_unit")?, unit("z_unit")?);
    reading.override_units = options.get("override_units")?;
    reading.no_data = options.optional("no_data")?;
    reading.text_layout = one_of(options, "text_layout", &layouts)?;
    reading.decimal = one_of(options, "decimal", &[("point", Decimal::Point), ("comma", Decimal::Comma)])?;
    reading.skip_lines = options.get("skip_lines")?;
    Ok(reading)
}

/// The fields of Python's `HeightMap`, in order.
type Fields = (Heights, Option<(f64, f64)>, bool, bool, Vec<String>);

#[pyfunction]
pub fn read_height_map(path: PathBuf, options: &Bound<PyDict>) -> PyResult<Fields> {
    let reading = reading_options(&Options(options))?;
    let map = options.py().detach(|| HeightMap::read(&path, &reading)).map_err(file_exception)?;
    let shape = map.heights.shape();
    if shape.batch * shape.channels > 1 {
        return Err(value_error("path", format!("{} holds {shape}, not one height map", path.display())));
    }
    let spacing = map.spacing.map(|Spacing { x, y }| (x, y));
    Ok((Heights(map.heights), spacing, map.heights_in_metres, map.spacing_in_metres, map.notes))
}

#[pyfunction]
pub fn write_height_map(path: PathBuf, heights: &View, options: &Bound<PyDict>, call: Call) -> PyResult<()> {
    let (py, options) = (options.py(), Options(options));
    let spacing = options.optional("spacing")?.map(checked_spacing).transpose()?;
    let pixels = input_pixels(heights, Layout::Interleaved)?;
    let mut map =
        HeightMap::new(call.run(py, heights, |on| on.image(pixels)?.to_host())?, Spacing { x: 1.0, y: 1.0 });
    map.spacing = spacing;
    map.heights_in_metres = options.get("heights_in_metres")?;
    map.spacing_in_metres = options.get("spacing_in_metres")?;
    py.detach(|| map.write(&path)?.commit()).map_err(file_exception)
}

/// Sa, Sq, Sz, Sp, Sv, Ssk and Sku, the points that were measured and not, the passes, and the surface.
type Texture = ([f64; 7], usize, usize, Option<usize>, Heights);

#[pyfunction]
pub fn roughness(heights: &View, options: &Bound<PyDict>, call: Call) -> PyResult<Texture> {
    let (py, options) = (options.py(), Options(options));
    let [dx, dy] = options.get::<[f64; 2]>("spacing")?;
    let steps = Roughness::new().with_spacing(dx, dy).with_form(options.get("form")?);
    let steps = steps.with_order(options.get("order")?).with_robust(options.get("robust")?);
    let steps = with(steps, options.optional("s_filter")?, Roughness::with_s_filter);
    let steps = with(steps, options.optional("l_filter")?, Roughness::with_l_filter);
    let steps = with(steps, options.optional("passes")?, Roughness::with_passes);

    let pixels = input_pixels(heights, Layout::Interleaved)?;
    let found = call.run(py, heights, |on| on.device.roughness(&steps, &on.image(pixels)?))?;
    found.passes.map_or(Ok(()), |passes| warn_if_unsettled(py, passes))?;
    let parameters = [found.sa, found.sq, found.sz, found.sp, found.sv, found.ssk, found.sku];
    let passes = found.passes.map(|passes| passes.count);
    Ok((parameters, found.measured, found.non_measured, passes, Heights(found.surface)))
}
