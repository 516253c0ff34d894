//! Height-map files.

use std::ffi::CString;
use std::path::PathBuf;

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::Layout;
use warpwright_io::{Decimal, EmptyCells, HeightMap, HeightMapOptions, Spacing, TextLayout};

use crate::axes::{ArrayLayout, input_pixels};
use crate::call::Call;
use crate::errors::{file_exception, value_error};
use crate::options::Options;
use crate::surfaces::{Heights, parsed};
use crate::view::View;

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
    let layouts = [
        ("matrix", TextLayout::Matrix),
        ("xyz", TextLayout::Xyz),
        ("axes", TextLayout::Axes),
        ("labelled", TextLayout::Labelled),
        ("profile", TextLayout::Profile),
    ];
    let mut reading = HeightMapOptions::default();
    reading.spacing = options.optional("spacing")?.map(checked_spacing).transpose()?;
    (reading.xy_unit, reading.z_unit) = (unit("xy_unit")?, unit("z_unit")?);
    reading.override_units = options.get("override_units")?;
    reading.no_data = options.optional("no_data")?;
    reading.text_layout = one_of(options, "text_layout", &layouts)?;
    reading.decimal = one_of(options, "decimal", &[("point", Decimal::Point), ("comma", Decimal::Comma)])?;
    let empties = [("holes", EmptyCells::Holes), ("padding", EmptyCells::Padding)];
    reading.empty_cells = one_of(options, "empty_cells", &empties)?;
    reading.channel = options.optional("channel")?;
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
    let pixels = input_pixels(heights, ArrayLayout::Images(Layout::Interleaved))?;
    let mut map =
        HeightMap::new(call.run(py, heights, |on| on.image(pixels)?.to_host())?, Spacing { x: 1.0, y: 1.0 });
    map.spacing = spacing;
    map.heights_in_metres = options.get("heights_in_metres")?;
    map.spacing_in_metres = options.get("spacing_in_metres")?;
    let draft = py.detach(|| map.write(&path)).map_err(file_exception)?;
    // Ctrl-C, or a warning that is turned into an error, drops the draft and keeps the old file.
    if let Some(note) = map.output_note(&path) {
        let message = CString::new(format!("{}: {note}", path.display()))?;
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &message, 2)?;
    }
    py.check_signals()?;
    py.detach(|| draft.commit()).map_err(file_exception)
}
