//! Reductions. Each writes a small record beside its input, which is decoded when somebody reads it.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpwright::{Format, Histogram, Layout, Operation, Position, Reduction as _, Shape};
use warpwright::{Statistics, Stats, Sum, Total};

use crate::axes::{Pixels, input_pixels, layout_of};
use crate::call::{Call, Context};
use crate::errors::{exception, value_error};
use crate::options::Options;
use crate::view::View;

enum Kind {
    Sum(Sum),
    Statistics(Statistics),
    Histogram(Histogram),
}

impl Kind {
    fn new(name: &str, options: &Options) -> PyResult<Self> {
        let per_channel = options.get("per_channel")?;
        Ok(match name {
            "sum" => {
                Self::Sum(Sum::new().with_per_channel(per_channel).with_skip_nan(options.get("skip_nan")?))
            }
            "stats" => Self::Statistics(
                Statistics::new().with_per_channel(per_channel).with_skip_nan(options.get("skip_nan")?),
            ),
            _ => {
                let [low, high] = options.get::<[f64; 2]>("range")?;
                Self::Histogram(
                    Histogram::new(options.get("bins")?, low..=high).with_per_channel(per_channel),
                )
            }
        })
    }

    fn operation(&self) -> &dyn Operation {
        match self {
            Self::Sum(sum) => sum,
            Self::Statistics(statistics) => statistics,
            Self::Histogram(histogram) => histogram,
        }
    }
}

/// A reduction, planned for one array.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Reduction {
    kind: Kind,
    input: Format,
    record: Format,
}

/// Count, sum, mean, deviation, minimum and maximum, and the flat indices of the last two.
type Figures = (u64, Py<PyAny>, f64, f64, f64, f64, Option<usize>, Option<usize>);

#[pymethods]
impl Reduction {
    #[new]
    fn new(name: &str, options: &Bound<PyDict>, source: &View, layout: &Bound<PyAny>) -> PyResult<Self> {
        let kind = Kind::new(name, &Options(options))?;
        let input = input_pixels(source, layout_of(layout)?)?.format();
        let record =
            kind.operation().output_format(input).map_err(|error| exception(error, &source.argument))?;
        Ok(Self { kind, input, record })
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
        let input = input_pixels(source, self.input.shape.layout)?;
        call.run_into(py, input, &[Pixels::of_record(target, self.record)?], |device, input, outputs| {
            device.apply_into(self.kind.operation(), input, &mut outputs[0])
        })
    }

    /// Decodes a record of statistics that is on the host.
    fn figures(&self, py: Python, record: &View) -> PyResult<Vec<Figures>> {
        let (Kind::Statistics(statistics), None) = (&self.kind, record.ordinal) else {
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
