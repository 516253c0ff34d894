//! Applying an operation from one array to another.

use std::ops::Range;
use std::sync::Arc;

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use warpwright::spec::{Built, Options, Part, Reach};
use warpwright::{Format, Layout, Passes, Pipeline, Regress, Volumes};

use crate::axes::{ArrayLayout, Axes, input_pixels, other_layout};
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
    part: Option<PartBounds>,
    recipe: Recipe,
}

enum Recipe {
    Declared {
        options: Options,
        /// Absent if the options suit only volumes.
        for_images: Option<Built>,
    },
    Steps(Vec<Py<Operation>>),
}

/// For each of an input's two or three axes: its size, and the start and the stop of a part of the result.
type PartBounds = Vec<[usize; 3]>;

/// An array's shape, and NumPy's name for its type.
type Description<'py> = (Bound<'py, PyTuple>, &'static str);

/// Those of `_dask._Footprint`.
type FootprintFields = (&'static str, [usize; 3], bool, bool, [usize; 3]);

/// An operation for one array, and its input and result in the caller's layout.
struct Plan<'a> {
    operation: Arc<dyn warpwright::Operation>,
    sizes: &'a [usize],
    axes: Axes,
    /// The same, unless the operation gives planes.
    result_axes: Axes,
    input: Format,
    result: Format,
}

#[pymethods]
impl Operation {
    #[new]
    #[pyo3(signature = (name, options, part=None))]
    fn new(name: Bound<PyString>, options: Bound<PyDict>, part: Option<PartBounds>) -> PyResult<Self> {
        let recipe = if name == "pipeline" {
            Recipe::Steps(options.as_any().get_item("steps")?.extract()?)
        } else {
            let options = declared::options(name.to_str()?, &options)?;
            let for_images = match options.build() {
                Err(error) if !options.may_suit_volumes(&error) => return Err(exception(error, "x")),
                outcome => outcome.ok(),
            };
            Recipe::Declared { options, for_images }
        };
        Ok(Self { name: name.unbind(), options: options.unbind(), part, recipe })
    }

    fn __getnewargs__(&self) -> (&Py<PyString>, &Py<PyDict>, Option<PartBounds>) {
        (&self.name, &self.options, self.part.clone())
    }

    /// The start and the stop of what a part reads along each of its axes.
    #[getter]
    fn reads(&self) -> PyResult<Vec<(usize, usize)>> {
        let axes = self.part.as_deref().unwrap_or_default();
        let inputs = self.part_for(axes, (axes.len() == 3).then_some(Volumes::ONE))?.inputs;
        Ok(inputs[3 - axes.len()..].iter().map(|range| (range.start, range.end)).collect())
    }

    /// Whether the result is planar, whatever its input is.
    #[getter]
    fn gives_planes(&self) -> bool {
        match &self.recipe {
            Recipe::Declared { for_images, .. } => {
                for_images.as_ref().is_some_and(|built| built.footprint.gives_planes)
            }
            Recipe::Steps(steps) => steps.iter().any(|step| step.get().gives_planes()),
        }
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
        self.plan(&sizes, dtype, ArrayLayout::of(layout)?, argument)?.describe(layout.py())
    }

    fn result_for<'py>(&self, source: &View, layout: &Bound<'py, PyAny>) -> PyResult<Description<'py>> {
        self.plan(&source.sizes, source.dtype()?, ArrayLayout::of(layout)?, &source.argument)?
            .describe(layout.py())
    }

    /// Returns false, with nothing done, if the target's strides or an overlap call for an array in between.
    fn apply(&self, source: &View, target: &View, layout: &Bound<PyAny>, call: Call) -> PyResult<bool> {
        let (py, layout) = (layout.py(), ArrayLayout::of(layout)?);
        let plan = self.plan(&source.sizes, source.dtype()?, layout, &source.argument)?;
        let target_axes = plan.check_target(py, source, target)?;
        let both = |memory: Layout| {
            let input = plan.axes.pixels(source, plan.input.dtype, memory)?;
            let memory = if self.gives_planes() { Layout::Planar } else { memory };
            Some((input, target_axes.pixels(target, plan.result.dtype, memory)?))
        };
        let direct = both(layout.order()).or_else(|| both(other_layout(layout.order())));
        let Some((input, output)) = direct.filter(|_| !source.overlaps(target)) else { return Ok(false) };

        if let Some((filter, gives_residual)) = self.regression() {
            let passes =
                call.run_into(py, input, &[output], |device, heights, outputs| match gives_residual {
                    true => device.regress_into(filter, heights, None, Some(&mut outputs[0])),
                    false => device.regress_into(filter, heights, Some(&mut outputs[0]), None),
                })?;
            warn_if_unsettled(py, passes)?;
        } else {
            call.run_into(py, input, &[output], |device, input, outputs| {
                device.apply_into(&*plan.operation, input, &mut outputs[0])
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
        let (py, layout) = (layout.py(), ArrayLayout::of(layout)?);
        let Some((filter, _)) = self.regression() else {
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

    fn footprint(&self, in_volumes: bool) -> PyResult<FootprintFields> {
        let footprint = self.built_for(in_volumes.then_some(Volumes::ONE))?.footprint;
        let steps = if let Reach::OnGrid { steps, .. } = footprint.reach { steps } else { [1; 3] };
        let (kind, reach, wraps) = match footprint.reach {
            Reach::Around { pixels, wraps } | Reach::OnGrid { pixels, wraps, .. } => {
                ("around", pixels, wraps)
            }
            Reach::InPairs { pixels } => ("pairs", [0, pixels, pixels], false),
            Reach::Parts(_) => ("parts", [0; 3], false),
            Reach::Depth => ("depth", [0; 3], false),
            Reach::Whole => ("whole", [0; 3], false),
        };
        Ok((kind, reach, wraps, footprint.mixes_channels, steps))
    }
}

impl Operation {
    /// The filter, and whether it gives its residual.
    fn regression(&self) -> Option<(&Regress, bool)> {
        let Recipe::Declared { options, for_images } = &self.recipe else { return None };
        Some((for_images.as_ref()?.typed()?, options.get("residual").ok()?))
    }

    fn built_for(&self, volumes: Option<Volumes>) -> PyResult<Built> {
        match &self.recipe {
            Recipe::Declared { for_images: Some(built), .. } if volumes.is_none() => Ok(built.clone()),
            Recipe::Declared { options, .. } => {
                options.build_for(volumes).map_err(|error| exception(error, "x"))
            }
            Recipe::Steps(_) => {
                Err(type_error("operation", "a pipeline's steps each have their own footprint"))
            }
        }
    }

    fn part_for(&self, axes: &[[usize; 3]], volumes: Option<Volumes>) -> PyResult<Part> {
        let axes = match *axes {
            [y, x] => Some([[1, 0, 1], y, x]),
            _ => axes.try_into().ok(),
        };
        let (Reach::Parts(divide), Some(axes)) = (self.built_for(volumes)?.footprint.reach, axes) else {
            return Err(value_error("part", "the operation has no such part"));
        };
        let outputs: [Range<usize>; 3] = axes.map(|[_, start, stop]| start..stop);
        divide(axes.map(|[size, ..]| size), outputs).map_err(|error| exception(error, "x"))
    }

    fn operation_for(&self, volumes: Option<Volumes>) -> PyResult<Arc<dyn warpwright::Operation>> {
        match (&self.recipe, &self.part) {
            (Recipe::Steps(steps), _) => {
                let mut pipeline = Pipeline::new();
                for step in steps {
                    pipeline = pipeline.then_shared(step.get().operation_for(volumes)?);
                }
                Ok(Arc::new(pipeline))
            }
            (_, Some(axes)) => Ok(self.part_for(axes, volumes)?.operation),
            (_, None) => self.built_for(volumes)?.operation().cloned().map_err(|error| exception(error, "x")),
        }
    }

    fn plan<'a>(
        &self,
        sizes: &'a [usize],
        dtype: warpwright::DType,
        layout: ArrayLayout,
        argument: &str,
    ) -> PyResult<Plan<'a>> {
        let axes = Axes::of_image(sizes.len(), layout, argument)?;
        let input = Format::new(axes.shape(sizes, layout.order()), dtype);
        let operation = self.operation_for(axes.volumes(sizes))?;
        let result = operation.output_format(input).map_err(|error| exception(error, argument))?;
        let result_axes = if self.gives_planes() { axes.in_planes()? } else { axes };
        Ok(Plan { operation, sizes, axes, result_axes, input, result })
    }
}

impl Plan<'_> {
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Description<'py>> {
        let sizes = self
            .result_axes
            .of_result(self.input.shape, self.result.shape)?
            .sizes(self.sizes, self.result.shape);
        Ok((PyTuple::new(py, sizes)?, numpy_type(self.result.dtype).1))
    }

    /// Refuses a target that cannot take the result, and otherwise says what its axes are.
    fn check_target(&self, py: Python, source: &View, target: &View) -> PyResult<Axes> {
        target.check_beside(source)?;
        let Some(axes) = self.result_axes.matching(self.sizes, self.result.shape, &target.sizes) else {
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
