//! The kernels of one regression, and their parameters.

use std::ops::Range;
use std::sync::LazyLock;

use super::tuning::{self, Crowding, THREADS};
use crate::exec::Run;
use crate::gpu::{Buffer, Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::Region;
use crate::ops::regress::axis::{self, Axis, MAX_RADIUS, SPREAD};
use crate::ops::regress::fences;
use crate::ops::regress::model::{self, Model};
use crate::stage::Cost;
use crate::{DType, Result};

static COMMON: KernelFile = kernel_file!("common.cuh" as "regress.cuh");
pub(super) static FENCES: KernelFile = kernel_file!("fences.cu" as "regress_fences.cu", [&COMMON]);
pub(super) static FORM: KernelFile = kernel_file!("form.cu" as "regress_form.cu", [&COMMON]);
pub(super) static GRID: KernelFile = kernel_file!("grid.cu" as "regress_grid.cu", [&COMMON]);
pub(super) static FIT: KernelFile = kernel_file!("fit.cu" as "regress_fit.cu", [&COMMON]);
pub(super) static MEDIAN: KernelFile = kernel_file!("median.cu" as "regress_median.cu", [&COMMON]);

macro_rules! with_names {
    ($($module:ident: $($name:ident)*;)*) => {
        vec![$($((stringify!($name), format!("{:?}", $module::$name)),)*)*]
    };
}

static CONSTANTS: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    with_names! {
        axis: MAX_RADIUS TICKS;
        model: LEAST_PIVOT SOLID_WEIGHT LEAST_WEIGHT LEAST_FORM_PIVOT FORM_COLUMNS;
        model: LIMIT_PER_MEDIAN LEAST_MOVE POINTS_PER_MOVE FIT_RESOLUTION HEIGHT_RESOLUTION FREE_PASSES;
        fences: SAMPLES PROBES FEWEST_SAMPLES ROW_STEP COLUMN_STEP SAMPLES_PER_TAIL BULK_RANGES MIDDLE_RANGES;
        tuning: THREADS BATCH GATHER STAGED CONVOLVE_THREADS CONVOLVE_ROWS MEDIAN_THREADS MEDIAN_BINS;
    }
});

pub(super) struct Kernels<'a> {
    pub queue: &'a Queue,
    pub model: &'a Model,
    pub input: DType,
    pub crowding: Crowding,
}

/// An axis's tables on the device.
pub(super) struct Tables {
    addresses: [usize; 3],
    _memory: Buffer,
}

impl Kernels<'_> {
    /// The type of the moments.
    pub fn real(&self) -> DType {
        if self.model.precise { DType::F64 } else { DType::F32 }
    }

    /// The bytes of `count` moments, in whole quads.
    pub fn reals_bytes(&self, count: usize) -> usize {
        count.next_multiple_of(4) * self.real().size()
    }

    pub fn get(&self, file: &'static KernelFile, entry: &'static str) -> Kernel {
        let kernel = Kernel::new(file, entry)
            .starting_early()
            .define("INPUT", self.input)
            .define("REAL", self.real())
            .define("ORDER", self.model.order)
            .define("ROBUST", self.model.is_robust())
            .define("SPREAD_X", self.model.x.spread)
            .define("SPREAD_Y", self.model.y.spread);
        CONSTANTS.iter().fold(kernel, |kernel, (name, value)| kernel.define(name, value))
    }

    /// Launches a kernel on slices of a box that fit the launch budget; `cost` is for one item of the box.
    /// A slice's rows and columns are the first parameters, and `plan` adds the rest.
    pub fn launch_sliced(
        &self,
        run: &Run,
        kernel: &Kernel,
        [rows, columns]: [Range<usize>; 2],
        cost: Cost,
        plan: impl Fn(&Region, Parameters) -> (Launch, Parameters),
    ) -> Result<()> {
        run.sliced_region(self.queue, Region { images: 0..1, rows, columns }, 1, cost, 0, &mut |slice| {
            let spans = [&slice.rows, &slice.columns].map(|range| [range.start as i32, range.end as i32]);
            let (launch, parameters) = plan(&slice, Parameters::default().value(spans));
            self.queue.launch(kernel, &launch, &parameters)
        })
    }

    /// Cuts a slice's columns into the `Run`s of `common.cuh`, so that a multiprocessor gets about
    /// `crowding` threads. Returns their launch and their length.
    pub fn runs(&self, slice: &Region, crowding: usize) -> (Launch, i32) {
        let (rows, columns) = (slice.rows.len(), slice.columns.len());
        let length = rows.div_ceil((crowding * self.queue.limits().multiprocessors / columns).max(1));
        (Launch::linear((columns * rows.div_ceil(length)).div_ceil(THREADS), THREADS), length as i32)
    }

    pub fn tables(&self, axis: &Axis) -> Result<Tables> {
        let (powers, offsets) = (self.model.powers(), 2 * axis.radius + 2);
        let spline_bytes = axis.step * self.reals_bytes(SPREAD);
        let memory = self.queue.allocate(2 * spline_bytes + offsets * self.reals_bytes(powers))?;
        let addresses = [0, 1, 2].map(|table| memory.address() + table * spline_bytes);
        let tables = Tables { addresses, _memory: memory };

        let mut half = vec![0.0; (MAX_RADIUS + 2) * powers];
        for power in 0..powers {
            for (offset, tap) in axis.taps(power).into_iter().skip(axis.radius).enumerate() {
                half[offset * powers + power] = tap;
            }
        }
        let parameters = Parameters::default().value(tables.parameter(axis));
        let parameters = match self.model.precise {
            true => parameters.array(&half),
            false => parameters.array(&half.iter().map(|&tap| tap as f32).collect::<Vec<_>>()),
        };
        let launch = Launch::linear(axis.step.max(offsets).div_ceil(32), 32);
        self.queue.launch(&self.get(&GRID, "regress_tables"), &launch, &parameters)?;
        Ok(tables)
    }
}

impl Tables {
    /// The `Axis` of `common.cuh`.
    pub fn parameter(&self, axis: &Axis) -> [usize; 5] {
        let sizes = [axis.pixels, axis.step, axis.nodes, axis.radius].map(|size| size as i32);
        let ([splines, bell, taps], [first, second]) =
            (self.addresses, bytemuck::cast::<_, [usize; 2]>(sizes));
        [splines, bell, taps, first, second]
    }
}
