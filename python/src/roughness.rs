//! Roughness, its crop and its report.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::{Image, Layout, Lines, Roughness, Scale, Texture};
use warpwright_io::{Crop, Draft, HeightMap, Report, Spacing};

use crate::axes::{ArrayLayout, input_pixels};
use crate::call::Call;
use crate::declared;
use crate::errors::{exception, file_exception, value_error};
use crate::operation::warn_if_unsettled;
use crate::options::{Options, with};
use crate::surfaces::{Heights, parsed};
use crate::view::View;

/// The first row that a crop keeps and the one after its last, and the same for the columns.
#[pyfunction]
pub fn crop_ranges(
    text: &str,
    rows: usize,
    columns: usize,
    metres: Option<[f64; 2]>,
) -> PyResult<[usize; 4]> {
    let ranges = parsed::<Crop>("crop", text)?.ranges(rows, columns, metres.map(|[x, y]| Spacing { x, y }));
    let [rows, columns] = ranges.map_err(|error| value_error("crop", error))?;
    Ok([rows.start, rows.end, columns.start, columns.end])
}

/// A report's path, the surface's name, the settings and the notes.
#[derive(FromPyObject)]
pub struct Page(PathBuf, String, Vec<(String, String)>, Vec<String>);

/// `steps` has the declared options of the filters. `job` says what to measure, and what the units are.
/// The result has the fields of Python's `Roughness`.
#[pyfunction]
pub fn roughness<'py>(
    heights: &View,
    steps: &Bound<'py, PyDict>,
    job: &Bound<PyDict>,
    page: Option<Page>,
    call: Call,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, job) = (steps.py(), Options(job));
    let refusal = |error| exception(error, "z");
    let lines = job.optional::<String>("profiles")?.map(|name| name.parse::<Lines>());
    let lines = lines.transpose().map_err(refusal)?;
    let scale = match job.optional("spacing")? {
        Some(spacing) if job.get("share_a_unit")? => Scale::Common(spacing),
        Some(spacing) => Scale::Lateral(spacing),
        None => Scale::Unknown,
    };
    let steps: Roughness = declared::options("roughness", steps)?.build_as().map_err(refusal)?;
    let steps =
        steps.with_scale(scale).with_parameters(job.get::<String>("parameters")?.parse().map_err(refusal)?);
    let steps = with(steps, job.optional("outliers")?, Roughness::with_outliers);
    let steps = with(steps, job.optional("sections")?, Roughness::with_sections);
    let steps = with(steps, lines, Roughness::with_profiles);
    page.iter().try_for_each(|page| Report::check_output(&page.0)).map_err(file_exception)?;

    let pixels = input_pixels(heights, ArrayLayout::Images(Layout::Interleaved))?;
    let (texture, copy) = call.run(py, heights, |on| {
        let image = on.image(pixels)?;
        Ok((on.device.roughness(&steps, &image)?, page.as_ref().map(|_| image.to_host()).transpose()?))
    })?;
    texture.passes.map_or(Ok(()), |passes| warn_if_unsettled(py, passes))?;
    if let Some((page, heights)) = page.zip(copy) {
        let map = height_map(heights, &job)?;
        let draft = py.detach(|| report(page, &map, &texture, lines)).map_err(file_exception)?;
        py.check_signals()?;
        py.detach(|| draft.commit()).map_err(file_exception)?;
    }
    fields(py, texture)
}

fn height_map(heights: Image<'static>, job: &Options) -> PyResult<HeightMap> {
    let mut map = HeightMap::new(heights, Spacing { x: 1.0, y: 1.0 });
    map.spacing = job.optional::<[f64; 2]>("spacing")?.map(|[x, y]| Spacing { x, y });
    map.heights_in_metres = job.get("heights_in_metres")?;
    map.spacing_in_metres = job.get("spacing_in_metres")?;
    Ok(map)
}

fn report(
    page: Page,
    map: &HeightMap,
    texture: &Texture,
    lines: Option<Lines>,
) -> warpwright_io::Result<Draft> {
    let Page(path, name, settings, notes) = page;
    let report = with(Report::new(name, map, texture), lines, Report::with_lines);
    let report = settings.iter().fold(report, |report, (name, value)| report.with_setting(name, value));
    notes.iter().fold(report, Report::with_note).write(path)
}

fn fields(py: Python, texture: Texture) -> PyResult<Bound<PyDict>> {
    let (fields, undefined) = (PyDict::new(py), PyDict::new(py));
    for figure in &texture.figures {
        fields.set_item(figure.key(), figure.value.ok())?;
        figure.value.err().map(|reason| undefined.set_item(figure.key(), reason)).transpose()?;
    }
    // These two are NaN where the others are None.
    fields.set_item("ssk", texture.ssk)?;
    fields.set_item("sku", texture.sku)?;
    fields.set_item("undefined", undefined)?;
    fields.set_item("measured", texture.measured)?;
    fields.set_item("non_measured", texture.non_measured)?;
    fields.set_item("outliers", texture.outliers)?;
    fields.set_item("sections", texture.sections)?;
    fields.set_item("passes", texture.passes.map(|passes| passes.count))?;
    fields.set_item("notes", texture.notes)?;
    fields.set_item("surface", Heights(texture.surface))?;
    Ok(fields)
}
