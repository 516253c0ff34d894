//! The two axes as kernels take them: `Axis` of `axis.cuh`.

use super::{AXIS_HEADER, Axis};
use crate::gpu::{Buffer, Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::ops::resize::axis::Weighting;
use crate::{DType, Result};

static WEIGHTS: KernelFile = kernel_file!("weights.cu" as "resize_weights.cu", [&AXIS_HEADER]);

const THREADS: usize = 128;
const WINDOW_BYTES: usize = 8;

pub(super) struct Axes {
    pub y: Axis,
    pub x: Axis,
    /// The type of the weights and the sums.
    pub sum: DType,
    /// For curves. It is made on the device, so that a call needs neither a copy nor a cache.
    tables: Option<Buffer>,
}

impl Axes {
    pub fn new(queue: &Queue, y: Axis, x: Axis, sum: DType) -> Result<Self> {
        let mut axes = Self { y, x, sum, tables: None };
        let [Weighting::Curve(along_y), Weighting::Curve(along_x)] = [axes.y.weighting, axes.x.weighting]
        else {
            return Ok(axes);
        };
        axes.tables = Some(queue.allocate(axes.table_bytes(&axes.y) + axes.table_bytes(&axes.x))?);
        let mut parameters = Parameters::default();
        for (axis, curve, offset) in [(&axes.y, along_y, 0), (&axes.x, along_x, axes.table_bytes(&axes.y))] {
            let sizes = [axis.side.outputs.start, axis.side.from, axis.side.skipped, axis.taps];
            parameters = (axes.add(parameters, axis, offset))
                .value([curve.ratio, curve.support, curve.narrowing])
                .value(sizes.map(|size| size as i32));
        }
        let kernel =
            axes.kernel(&WEIGHTS, "resize_weights").define("FILTER", format_args!("{:?}", along_y.filter));
        let sharers = axes.y.taps.max(axes.x.taps).div_ceil(2).next_power_of_two().min(32);
        let grid = [axes.y.outputs().max(axes.x.outputs()).div_ceil(THREADS / sharers), 2, 1];
        let parameters = parameters.value(sharers as u32);
        queue.launch(&kernel, &Launch { grid, block: [THREADS, 1, 1], shared_bytes: 0 }, &parameters)?;
        Ok(axes)
    }

    fn table_bytes(&self, axis: &Axis) -> usize {
        (axis.outputs() * (WINDOW_BYTES + axis.taps * self.sum.size())).next_multiple_of(WINDOW_BYTES)
    }

    /// A kernel that includes `axis.cuh`.
    pub fn kernel(&self, file: &'static KernelFile, entry: &'static str) -> Kernel {
        let has_far_places = [&self.y, &self.x].into_iter().any(|axis| match axis.weighting {
            Weighting::Trapezoid(trapezoid) => trapezoid.furthest_place(axis.side.to) > i64::from(i32::MAX),
            Weighting::Curve(_) => false,
        });
        Kernel::new(file, entry)
            .starting_early()
            .define("SUM", self.sum)
            .define("TABULATED", self.tables.is_some())
            .define("PLACE", if has_far_places { "i64" } else { "i32" })
    }

    pub fn add_y(&self, parameters: Parameters) -> Parameters {
        self.add(parameters, &self.y, 0)
    }

    pub fn add_x(&self, parameters: Parameters) -> Parameters {
        self.add(parameters, &self.x, self.table_bytes(&self.y))
    }

    fn add(&self, parameters: Parameters, axis: &Axis, table_offset: usize) -> Parameters {
        let Weighting::Trapezoid(trapezoid) = axis.weighting else {
            let windows = self.tables.as_ref().expect("curves have tables").address() + table_offset;
            return parameters.value([windows, windows + axis.outputs() * WINDOW_BYTES, axis.outputs()]);
        };
        let lengths = [trapezoid.half_input, trapezoid.half_output, trapezoid.reach, trapezoid.cap];
        parameters
            .value(u64::MAX / (2 * trapezoid.half_input as u64))
            .value(lengths.map(|length| length as u32))
            .value([axis.side.outputs.start, axis.side.from, axis.side.skipped].map(|size| size as u32))
            .value(trapezoid.unit as f32)
    }
}
