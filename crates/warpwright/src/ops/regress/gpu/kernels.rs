//! The kernels of one regression, and how they are launched.

use std::ops::Range;

use super::tuning::{BATCH, MEDIAN_BINS, MEDIAN_THREADS, OUTPUTS, TAP_BATCH, THREADS};
use crate::exec::{Cost, Run};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::Region;
use crate::ops::regress::axis::{Axis, MAX_RADIUS, TICKS};
use crate::ops::regress::model::{self, Model};
use crate::{DType, Result};

static COMMON: KernelFile = kernel_file!("common.cuh" as "regress.cuh");
pub(super) static FORM: KernelFile = kernel_file!("form.cu" as "regress_form.cu", [&COMMON]);
pub(super) static GRID: KernelFile = kernel_file!("grid.cu" as "regress_grid.cu", [&COMMON]);
pub(super) static FIT: KernelFile = kernel_file!("fit.cu" as "regress_fit.cu", [&COMMON]);
pub(super) static MEDIAN: KernelFile = kernel_file!("median.cu" as "regress_median.cu", [&COMMON]);

pub(super) struct Kernels<'a> {
    pub queue: &'a Queue,
    pub real: DType,
    defines: Vec<(&'static str, String)>,
}

impl<'a> Kernels<'a> {
    pub fn new(queue: &'a Queue, model: &Model, input: DType, output: DType) -> Self {
        macro_rules! named {
            ($($($module:ident ::)? [$name:ident]),*) => { [$((stringify!($name), format!("{:?}", $($module::)?$name))),*] };
        }
        let real = if model.precise { DType::F64 } else { DType::F32 };
        let types = [("INPUT", input), ("OUTPUT", output), ("REAL", real)];
        let numbers = [
            ("ORDER", model.order),
            ("ROBUST", model.is_robust().into()),
            ("SPREAD_X", model.x.spread),
            ("SPREAD_Y", model.y.spread),
        ];
        let mut defines = Vec::from(types.map(|(name, dtype)| (name, dtype.to_string())));
        defines.extend(numbers.map(|(name, number)| (name, number.to_string())));
        defines.extend(named!(
            [BATCH],
            [MEDIAN_BINS],
            [MEDIAN_THREADS],
            [OUTPUTS],
            [TAP_BATCH],
            [THREADS],
            [MAX_RADIUS],
            [TICKS]
        ));
        defines.extend(named!(model::[LEAST_PIVOT], model::[SOLID_WEIGHT], model::[LEAST_WEIGHT], model::[LEAST_FORM_PIVOT]));
        defines.extend(named!(model::[LIMIT_PER_MEDIAN], model::[LEAST_MOVE], model::[POINTS_PER_MOVE], model::[FORM_COLUMNS]));
        Self { queue, real, defines }
    }

    pub fn launch(
        &self,
        file: &'static KernelFile,
        entry: &'static str,
        launch: Launch,
        parameters: &Parameters,
    ) -> Result<()> {
        let kernel = self
            .defines
            .iter()
            .fold(Kernel::new(file, entry), |kernel, (name, value)| kernel.define(name, value));
        self.queue.launch(&kernel, &launch, parameters)
    }

    /// Calls `enqueue` on slices of a box that fit the launch budget. It gets their rows and columns,
    /// which are also a kernel's first parameters. `cost` is for one item of the box.
    pub fn sliced(
        &self,
        run: &Run,
        rows: Range<usize>,
        columns: Range<usize>,
        cost: Cost,
        mut enqueue: impl FnMut(&Region, Parameters) -> Result<()>,
    ) -> Result<()> {
        run.sliced_region(self.queue, Region { images: 0..1, rows, columns }, 1, cost, 0, &mut |slice| {
            enqueue(&slice, Parameters::default().value([span(&slice.rows), span(&slice.columns)]))
        })
    }

    /// How many of a line's `places` each thread takes, so that a multiprocessor gets about `crowding` threads.
    pub fn run_length(&self, lines: usize, places: usize, crowding: usize) -> usize {
        places.div_ceil((crowding * self.queue.limits().multiprocessors / lines).max(1))
    }

    /// The `Taps` of `grid.cu`.
    pub fn taps(&self, axis: &Axis, powers: usize) -> Vec<f64> {
        let mut table = vec![0.0; (MAX_RADIUS + 2) * powers];
        for power in 0..powers {
            for (offset, tap) in axis.taps(power).into_iter().skip(axis.radius).enumerate() {
                table[offset * powers + power] = tap;
            }
        }
        table
    }

    /// Appends values in the type of the moments.
    pub fn with_reals(&self, parameters: Parameters, values: &[f64]) -> Parameters {
        match self.real {
            DType::F64 => parameters.array(values),
            _ => parameters.array(&values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
        }
    }
}

/// A thread for each `Run` of `common.cuh`.
pub(super) fn runs(lines: usize, places: usize, length: usize) -> Launch {
    Launch::linear((lines * places.div_ceil(length)).div_ceil(THREADS), THREADS)
}

/// A `Span` of `common.cuh`.
pub(super) fn span(range: &Range<usize>) -> [i32; 2] {
    [range.start as i32, range.end as i32]
}

/// An `Axis` of `common.cuh`, whose spline weights are at `splines`.
pub(super) fn axis(axis: &Axis, splines: usize) -> [usize; 3] {
    let sizes = [axis.pixels, axis.step, axis.nodes, axis.radius].map(|size| size as i32);
    let [first, second]: [usize; 2] = bytemuck::cast(sizes);
    [splines, first, second]
}
