//! Applying an operation from one array to another.

use std::sync::Arc;

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use warpwright::spec::{Built, Reach};
use warpwright::{Format, Layout, Passes, Pipeline, Regress, Shape};

use crate::axes::{Axes, input_pixels, layout_of, other_layout};
use crate::call::Call;
use crate::declared;
use crate::errors::{exception, type_error, value_error};
use crate::view::{View, dtype_of, numpy_type};

/// An image in, an image out. It keeps what it was built from, to be pickled.
#[pyclass(frozen, module = "warpwright._native")]
pub struct Operation {
    #[pyo3(get)]
    name: Py<PyString>,
    #[pyo3(get)]
    options: Py<PyDict>,
    part: Option<Part>,
    /// Absent for a pipeline, whose steps each have their own.
    built: Option<Built>,
    operation: Arc<dyn warpwright::Operation>,
    /// Whether a regression gives its residual.
    residual: bool,
    /// The rows and the columns that a part reads.
    #[pyo3(get)]
    reads: Vec<(usize, usize)>,
}

/// An input's height and width, and the start and the stop of some rows and of some columns of its result.
type Part = [usize; 6];

/// An array's shape, and NumPy's name for its type.
type Description<'py> = (Bound<'py, PyTuple>, &'static str);

/// An operation's input and result, in the caller's layout.
struct Plan {
    axes: Axes,
    input: Format,
    result: Format,
}

#[pymethods]
impl Operation {
    #[new]
    #[pyo3(signature = (name, options, part=None))]
    fn new(name: Bound<PyString>, options: Bound<PyDict>, part: Option<Part>) -> PyResult<Self> {
        let refused = |error| exception(error, "x");
        let (built, mut operation, residual) = if name == "pipeline" {
            (None, pipeline(&options)?, false)
        } else {
            let options = declared::options(name.to_str()?, &options)?;
            let built = options.build().map_err(refused)?;
            let operation = built.operation().map_err(refused)?.clone();
            let residual = built.typed::<Regress>().is_some() && options.get("residual").map_err(refused)?;
            (Some(built), operation, residual)
        };
        let mut reads = Vec::new();
        if let Some([height, width, top, bottom, left, right]) = part {
            let Some(Reach::Parts(divide)) = built.as_ref().map(|built| &built.footprint.reach) else {
                return Err(value_error("part", format!("{name} is not made in parts")));
            };
            let part = divide(Shape::new(height, width, 1), [top..bottom, left..right]).map_err(refused)?;
            reads.extend(part.inputs.map(|range| (range.start, range.end)));
            operation = part.operation;
        }
        Ok(Self { name: name.unbind(), options: options.unbind(), part, built, operation, residual, reads })
    }

    fn __getnewargs__(&self) -> (&Py<PyString>, &Py<PyDict>, Option<Part>) {
        (&self.name, &self.options, self.part)
    }

    /// The result for an array that is not in memory.
    fn describe<'py>(
        &self,
        sizes: Vec<usize>,
        dtype: (char, usize),
        layout: &Bound<'py, PyAny>,
        argument: &str,
    ) -> PyResult<Description<'py>> {
        let dtype = dtype_of(dtype.0 as u8, dtype.1, argument)?;
        self.plan(&sizes, dtype, layout_of(layout)?, argument)?.describe(layout.py())
    }

    fn result_for<'py>(&self, source: &View, layout: &Bound<'py, PyAny>) -> PyResult<Description<'py>> {
        self.plan(&source.sizes, source.dtype()?, layout_of(layout)?, &source.argument)?.describe(layout.py())
    }

    /// Returns false, with nothing done, if the target's strides or an overlap call for an array in between.
    fn apply(&self, source: &View, target: &View, layout: &Bound<PyAny>, call: Call) -> PyResult<bool> {
        let (py, layout) = (layout.py(), layout_of(layout)?);
        let plan = self.plan(&source.sizes, source.dtype()?, layout, &source.argument)?;
        let target_axes = plan.check_target(py, source, target)?;
        let both = |memory: Layout| {
            let input = plan.axes.pixels(source, plan.input.dtype, memory)?;
            Some((input, target_axes.pixels(target, plan.result.dtype, memory)?))
        };
        let direct = both(layout).or_else(|| both(other_layout(layout)));
        let Some((input, output)) = direct.filter(|_| !source.overlaps(target)) else { return Ok(false) };

        if let Some(filter) = self.regression() {
            let passes =
                call.run_into(py, input, &[output], |device, heights, outputs| match self.residual {
                    true => device.regress_into(filter, heights, None, Some(&mut outputs[0])),
                    false => device.regress_into(filter, heights, Some(&mut outputs[0]), None),
                })?;
            warn_if_unsettled(py, passes)?;
        } else {
            call.run_into(py, input, &[output], |device, input, outputs| {
                device.apply_into(&*self.operation, input, &mut outputs[0])
            })?;
        }
        Ok(true)
    }

    /// Fills two new arrays with a regression's mean surface and residual. Returns how its passes ended.
    fn split(
        &self,
        source: &View,
        mean: &View,
        residual: &View,
        layout: &Bound<PyAny>,
        call: Call,
    ) -> PyResult<(usize, Option<bool>)> {
        let (py, layout) = (layout.py(), layout_of(layout)?);
        let Some(filter) = self.regression() else {
            return Err(type_error("operation", "must be a regression"));
        };
        let outputs = [input_pixels(mean, layout)?, input_pixels(residual, layout)?];
        let passes =
            call.run_into(py, input_pixels(source, layout)?, &outputs, |device, heights, outputs| {
                let (mean, residual) = outputs.split_at_mut(1);
                device.regress_into(filter, heights, mean.first_mut(), residual.first_mut())
            })?;
        Ok((passes.count, passes.settled))
    }

    /// The fields of `_dask._Footprint`.
    #[getter]
    fn footprint(&self) -> PyResult<(&'static str, [usize; 2], bool, bool)> {
        let Some(Built { footprint, .. }) = &self.built else {
            return Err(type_error("operation", "a pipeline's steps each have their own footprint"));
        };
        let (kind, reach, wraps) = match footprint.reach {
            Reach::Around { pixels, wraps } => ("around", pixels, wraps),
            Reach::Parts(_) => ("parts", [0; 2], false),
            Reach::Depth => ("depth", [0; 2], false),
            Reach::Whole => ("whole", [0; 2], false),
        };
        Ok((kind, reach, wraps, footprint.mixes_channels))
    }
}

fn pipeline(options: &Bound<PyDict>) -> PyResult<Arc<dyn warpwright::Operation>> {
    let steps: Vec<Py<Operation>> = options.as_any().get_item("steps")?.extract()?;
    let operations = steps.iter().map(|step| step.get().operation.clone());
    Ok(Arc::new(operations.fold(Pipeline::new(), Pipeline::then_shared)))
}

impl Operation {
    fn regression(&self) -> Option<&Regress> {
        self.built.as_ref()?.typed()
    }

    fn plan(
        &self,
        sizes: &[usize],
        dtype: warpwright::DType,
        layout: Layout,
        argument: &str,
    ) -> PyResult<Plan> {
        let axes = Axes::of_image(sizes.len(), layout, argument)?;
        let input = Format::new(axes.shape(sizes, layout), dtype);
        let result = self.operation.output_format(input).map_err(|error| exception(error, argument))?;
        Ok(Plan { axes, input, result })
    }
}

impl Plan {
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Description<'py>> {
        let sizes = self.axes.of_result(self.input.shape, self.result.shape).sizes(self.result.shape);
        Ok((PyTuple::new(py, sizes)?, numpy_type(self.result.dtype).1))
    }

    /// Refuses a target that cannot take the result, and otherwise says what its axes are.
    fn check_target(&self, py: Python, source: &View, target: &View) -> PyResult<Axes> {
        target.check_beside(source)?;
        let Some(axes) = self.axes.matching(self.result.shape, &target.sizes) else {
            let (given, wanted) = (PyTuple::new(py, &target.sizes)?, self.describe(py)?.0);
            return Err(value_error("out", format!("has the shape {given}, but the result has {wanted}")));
        };
        if target.dtype()? != self.result.dtype {
            let [given, wanted] = [target.dtype()?, self.result.dtype].map(|dtype| numpy_type(dtype).1);
            let message =
                format!("holds {given}, but the result is {wanted}; filters and colour take dtype=");
            return Err(value_error("out", message));
        }
        target.check_writable().map(|()| axes)
    }
}

pub fn warn_if_unsettled(py: Python, passes: Passes) -> PyResult<()> {
    if passes.settled != Some(false) {
        return Ok(());
    }
    let message = c"the robust filter stopped at its limit of passes before it settled; choose passes=";
    // The caller's line lies above the public function and its helper.
    PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), message, 3)
}
