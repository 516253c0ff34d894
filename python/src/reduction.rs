//! Reductions. Each writes a small record beside its input, which is decoded when somebody reads it.

use std::sync::Arc;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::{Format, Layout, Operation, Position, Reduction as _, Shape, Statistics, Stats, Total};

use crate::axes::{ArrayLayout, Pixels, input_pixels};
use crate::call::{Call, Context};
use crate::declared;
use crate::errors::{exception, value_error};
use crate::view::View;

/// A reduction, planned for one array.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Reduction {
    operation: Arc<dyn Operation>,
    /// The same, if its record has figures to decode.
    statistics: Option<Statistics>,
    layout: ArrayLayout,
    input: Format,
    record: Format,
}

/// Count, sum, mean, deviation, minimum and maximum, and the flat indices of the last two.
type Figures = (u64, Py<PyAny>, f64, f64, f64, f64, Option<usize>, Option<usize>);

#[pymethods]
impl Reduction {
    #[new]
    fn new(name: &str, options: &Bound<PyDict>, source: &View, layout: &Bound<PyAny>) -> PyResult<Self> {
        let refused = |error| exception(error, &source.argument);
        let built = declared::options(name, options)?.build().map_err(refused)?;
        let operation = built.operation().map_err(refused)?.clone();
        let layout = ArrayLayout::of(layout)?;
        let input = input_pixels(source, layout)?.format();
        let record = operation.output_format(input).map_err(refused)?;
        Ok(Self { operation, statistics: built.typed().cloned(), layout, input, record })
    }

    /// The record's length in words of 8 bytes.
    #[getter]
    fn words(&self) -> usize {
        self.record.bytes().div_ceil(8)
    }

    #[getter]
    fn has_floats(&self) -> bool {
        self.input.dtype.is_float()
    }

    /// Writes the record into a new, contiguous array.
    fn apply(&self, py: Python, source: &View, target: &View, call: Call) -> PyResult<()> {
        let input = input_pixels(source, self.layout)?;
        call.run_into(py, input, &[Pixels::of_record(target, self.record)?], |device, input, outputs| {
            device.apply_into(&*self.operation, input, &mut outputs[0])
        })
    }

    /// Decodes a record of statistics that is on the host.
    fn figures(&self, py: Python, record: &View) -> PyResult<Vec<Figures>> {
        let (Some(statistics), None) = (&self.statistics, record.ordinal) else {
            return Err(value_error("record", "must hold statistics, on the host"));
        };
        let image = Context::on_host().image(Pixels::of_record(record, self.record)?);
        let decoded = image.and_then(|image| statistics.decode(self.input, &image));
        decoded
            .map_err(|error| exception(error, "x"))?
            .iter()
            .map(|stats| self.figures_of(py, stats))
            .collect()
    }
}

impl Reduction {
    fn figures_of(&self, py: Python, stats: &Stats) -> PyResult<Figures> {
        let sum = match stats.sum() {
            Total::Integer(exact) => exact.into_py_any(py),
            total => total.to_f64().into_py_any(py),
        }?;
        let index = |position: Option<Position>| position.map(|at| flat_index(self.input.shape, at));
        let (lowest, highest) = (index(stats.min_position()), index(stats.max_position()));
        Ok((stats.count(), sum, stats.mean(), stats.std(), stats.min(), stats.max(), lowest, highest))
    }
}

fn flat_index(shape: Shape, at: Position) -> usize {
    let (pixel, pixels) = (at.row * shape.width + at.column, shape.height * shape.width);
    match shape.layout {
        Layout::Planar => (at.image * shape.channels + at.channel) * pixels + pixel,
        _ => (at.image * pixels + pixel) * shape.channels + at.channel,
    }
}
