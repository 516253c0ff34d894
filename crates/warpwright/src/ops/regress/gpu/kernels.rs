//! The kernels of one regression, and their launches.

use std::sync::LazyLock;

use super::memory::{Area, Group};
use super::tables::{self, spline_bytes};
use super::tuning::{self, Shapes, THREADS};
use crate::exec::Run;
use crate::gpu::{Kernel, KernelFile, LAST_BLOCK, Launch, Parameters, Queue, kernel_file};
use crate::image::Region;
use crate::ops::regress::model::{self, Model};
use crate::ops::regress::{axis, fences};
use crate::stage::Cost;
use crate::{DType, Result};

static COMMON: KernelFile = kernel_file!("common.cuh" as "regress.cuh");
static TABLES: KernelFile = kernel_file!("tables.cuh" as "regress_tables.cuh");
static RUNS: KernelFile = kernel_file!("runs.cuh" as "regress_runs.cuh");
static MOMENTS: KernelFile = kernel_file!("moments.cuh" as "regress_moments.cuh");
static RESULTS: KernelFile = kernel_file!("results.cuh" as "regress_results.cuh");

/// A kernel file, and the constants that it takes from the host under their own names.
pub(super) struct Source {
    file: KernelFile,
    constants: LazyLock<Vec<(&'static str, String)>>,
}

macro_rules! source {
    ($path:literal as $name:literal, [$($header:ident),*] $(, $module:ident: $($constant:ident)*)*) => {
        Source {
            file: kernel_file!($path as $name, [&COMMON, $(&$header),*]),
            constants: source!(@ axis: TICKS, tables: TAP_ROW, tuning: MEDIAN_BINS, model: LEAST_WEIGHT
                $(, $module: $($constant)*)*),
        }
    };
    (@ $($module:ident: $($constant:ident)*),*) => {
        LazyLock::new(|| vec![$($((stringify!($constant), format!("{:?}", $module::$constant)),)*)*])
    };
}

pub(super) static FENCES: Source = source!("fences.cu" as "regress_fences.cu", [],
    fences: SAMPLES PROBES FEWEST_SAMPLES ROW_STEP COLUMN_STEP SAMPLES_PER_TAIL BULK_RANGES MIDDLE_RANGES);
pub(super) static FORM: Source = source!("form.cu" as "regress_form.cu", [TABLES, LAST_BLOCK],
    axis: MAX_RADIUS, model: LEAST_FORM_PIVOT FORM_COLUMNS, tuning: GATHER);
pub(super) static SHRINK: Source =
    source!("shrink.cu" as "regress_shrink.cu", [RUNS], tuning: THREADS STAGED NARROW SHRINK_BLOCKS);
pub(super) static CONVOLVE: Source =
    source!("convolve.cu" as "regress_convolve.cu", [MOMENTS], tuning: TILE_THREADS);
pub(super) static FIT: Source = source!("fit.cu" as "regress_fit.cu", [RESULTS, RUNS],
    model: LEAST_PIVOT SOLID_WEIGHT FREE_PASSES, tuning: THREADS);
pub(super) static DIRECT: Source = source!("direct.cu" as "regress_direct.cu", [MOMENTS, RESULTS],
    model: LEAST_PIVOT SOLID_WEIGHT FREE_PASSES, tuning: TILE_THREADS);
pub(super) static MEDIAN: Source = source!("median.cu" as "regress_median.cu", [],
    model: LIMIT_PER_MEDIAN LEAST_MOVE POINTS_PER_MOVE FIT_RESOLUTION HEIGHT_RESOLUTION,
    tuning: BATCH MEDIAN_THREADS);

/// The type of the moments.
pub(super) fn real(model: &Model) -> DType {
    if model.precise { DType::F64 } else { DType::F32 }
}

pub(super) struct Kernels<'a> {
    pub queue: &'a Queue,
    pub model: &'a Model,
    input: DType,
    /// The surfaces that are being filtered.
    pub group: Group,
    pub shapes: Shapes,
}

impl<'a> Kernels<'a> {
    pub fn new(queue: &'a Queue, model: &'a Model, input: DType, group: Group) -> Self {
        Self { queue, model, input, group, shapes: Shapes::choose(queue, model, group.surfaces()) }
    }

    /// The bytes of `count` moments, in whole quads.
    pub fn reals_bytes(&self, count: usize) -> usize {
        count.next_multiple_of(4) * real(self.model).size()
    }

    /// The shared memory of `RowSplines` in `runs.cuh`.
    pub fn shared_spline_bytes(&self) -> usize {
        let bytes = spline_bytes(self.model, &self.model.y);
        if self.model.y.is_direct() || bytes > tuning::SHARED_SPLINE_BYTES { 0 } else { bytes }
    }

    pub fn get(&self, source: &'static Source, entry: &'static str) -> Kernel {
        let kernel = Kernel::new(&source.file, entry)
            .starting_early()
            .define("INPUT", self.input)
            .define("REAL", real(self.model))
            .define("ORDER", self.model.order)
            .define("ROBUST", self.model.is_robust());
        source.constants.iter().fold(kernel, |kernel, (name, value)| kernel.define(name, value))
    }

    /// As [`Self::get`], for a kernel that includes `runs.cuh`.
    pub fn get_walking(&self, source: &'static Source, entry: &'static str) -> Kernel {
        self.get(source, entry)
            .define("SPREAD_Y", self.model.y.spread)
            .define("SHARED_SPLINES", self.shared_spline_bytes() > 0)
    }

    /// Launches a kernel on slices of a box of each surface that fit the launch budget; `cost` is for one item
    /// of the box. The `Slice` of `common.cuh` is the first parameter. `plan` adds the rest, and gives the blocks
    /// for one surface.
    pub fn launch_sliced(
        &self,
        run: &Run,
        kernel: &Kernel,
        [rows, columns]: Area,
        cost: Cost,
        mut plan: impl FnMut(&Region, Parameters) -> (Launch, Parameters),
    ) -> Result<()> {
        let whole = Region { images: 0..self.group.surfaces(), rows, columns };
        run.sliced_region(self.queue, whole, 1, cost, 0, &mut |slice| {
            let Region { images, rows, columns } = &slice;
            let numbers =
                [images.start, self.group.channels, rows.start, rows.end, columns.start, columns.end];
            let (mut launch, parameters) =
                plan(&slice, Parameters::default().value(numbers.map(|n| n as i32)));
            launch.grid[1] = images.len();
            self.queue.launch(kernel, &launch, &parameters)
        })
    }

    /// Launches one block for each surface.
    pub fn launch_for_each(
        &self,
        run: &Run,
        kernel: &Kernel,
        threads: usize,
        add: impl Fn(Parameters) -> Parameters,
    ) -> Result<()> {
        // The longest of these blocks ranks a few hundred values in each thread.
        let cost = Cost { operations: 2000.0 * threads as f64, ..Cost::default() };
        self.launch_sliced(run, kernel, [0..1, 0..1], cost, |_, slice| {
            (Launch::linear(1, threads), add(slice))
        })
    }

    /// The length of the runs down `lines` columns of `rows` that ends soonest, if a multiprocessor works on
    /// `crowding` threads at a time and each run costs `overhead` rows more.
    pub fn run_length(&self, rows: usize, lines: usize, crowding: usize, overhead: usize) -> usize {
        let wave = crowding * self.queue.limits().multiprocessors;
        let lengths = (1..=4).map(|waves| rows.div_ceil((waves * wave / lines).max(1)));
        let time = |length: &usize| (lines * rows.div_ceil(*length)).div_ceil(wave) * (length + overhead);
        lengths.min_by_key(time).unwrap_or(rows)
    }

    /// Cuts a slice's columns into the `Run`s of `runs.cuh`. Returns their launch and their length.
    pub fn runs(&self, slice: &Region, crowding: usize, overhead: usize) -> (Launch, i32) {
        let (rows, columns) = (slice.rows.len(), slice.columns.len());
        let length = self.run_length(rows, columns * slice.images.len(), crowding, overhead);
        let threads = columns * rows.div_ceil(length);
        let launch = Launch::linear(threads.div_ceil(THREADS), threads.next_multiple_of(32).min(THREADS));
        (Launch { shared_bytes: self.shared_spline_bytes(), ..launch }, length as i32)
    }
}
