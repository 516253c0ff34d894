//! A resize that weighs its inputs, and the arithmetic that every device does it in.

use std::ops::Range;

use super::axis::{Axis, Filter, Side, Weighting};
use super::{cpu, gpu};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stencil};
use crate::{DType, Format, Result};

/// With more taps on both axes together, the rounding errors of f32 could move a flat u16 image.
const MOST_TAPS_IN_F32: usize = 128;
/// Below this, f32 holds whole sums exactly, and a quotient of them rounds to the right integer.
const WHOLE_IN_F32: f64 = (1 << 23) as f64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arithmetic {
    /// Pillow's for u8: fixed-point weights, and u8 after each pass. An axis that is kept has no pass.
    Bytes { y_first: bool },
    /// In f32 or f64: fused multiply-adds from the first tap to the last, along y and then along x. A
    /// trapezoid's sum is then divided by the product of the weights' totals.
    Real(DType),
}

pub(super) struct ResizeStage {
    pub filter: Filter,
    pub y: Axis,
    pub x: Axis,
    pub input: Format,
    pub output: Format,
    pub arithmetic: Arithmetic,
    /// Each channel's mean and deviation, or none.
    pub scales: Vec<[f64; 2]>,
    pub cpu_weights: cpu::SharedWeights,
}

impl ResizeStage {
    pub fn new(
        filter: Filter,
        sides: [Side; 2],
        input: Format,
        output: Format,
        scales: Vec<[f64; 2]>,
    ) -> Self {
        let [y, x] = sides.map(|side| Axis::new(filter, side));
        let arithmetic = if input.dtype == DType::U8 && matches!(y.weighting, Weighting::Curve(_)) {
            // Pillow's rule since its version 13. The order shows in the last bit.
            let [rows_lost, columns_lost] = [&y, &x].map(|axis| axis.side.from as i64 - axis.side.to as i64);
            Arithmetic::Bytes { y_first: rows_lost > 0 && rows_lost > 2 * columns_lost }
        } else if output.dtype != DType::F64 && f32_suffices(filter, input.dtype, [&y, &x]) {
            Arithmetic::Real(DType::F32)
        } else {
            Arithmetic::Real(DType::F64)
        };
        Self { filter, y, x, input, output, arithmetic, scales, cpu_weights: cpu::SharedWeights::default() }
    }
}

fn f32_suffices(filter: Filter, dtype: DType, axes: [&Axis; 2]) -> bool {
    let largest_value = match dtype {
        DType::I32 | DType::F64 => return false,
        DType::U8 => 255.0,
        DType::U16 | DType::I16 => 65_535.0,
        _ => 0.0,
    };
    let has_few_taps = axes[0].taps + axes[1].taps <= MOST_TAPS_IN_F32;
    let [Weighting::Trapezoid(y), Weighting::Trapezoid(x)] = axes.map(|axis| axis.weighting) else {
        return has_few_taps;
    };
    // A box's weights are even, and add up to an output's width.
    let largest_sum = largest_value * y.half_output as f64 * x.half_output as f64;
    has_few_taps && (filter != Filter::Box || largest_sum < WHOLE_IN_F32)
}

impl Stencil for ResizeStage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        let inputs = self.y.inputs(rows);
        inputs.start as isize..inputs.end as isize
    }

    /// The few rows that an enlargement reads twice are not worth taller strips.
    fn halo(&self) -> usize {
        ((self.y.taps as f64 / self.y.side.ratio().max(1.0)) as usize).saturating_sub(1)
    }

    /// The CPU also wastes lanes on a tile's last rows.
    fn repeated_rows(&self) -> usize {
        self.halo().max(2)
    }

    fn cost(&self) -> Cost {
        let channels = self.output.shape.channels as f64;
        let [(y_ratio, y_taps), (x_ratio, x_taps)] =
            [&self.y, &self.x].map(|axis| (axis.side.ratio(), axis.taps as f64));
        let bytes = y_ratio * x_ratio * self.input.dtype.size() as f64 + self.output.dtype.size() as f64;
        let products = match self.arithmetic {
            Arithmetic::Bytes { y_first: false } => x_taps * y_ratio + y_taps,
            _ => y_taps * x_ratio + x_taps,
        };
        let (bytes, operations) = (channels * bytes, channels * 2.0 * products);
        match self.arithmetic {
            Arithmetic::Real(DType::F64) => Cost { bytes, operations: 0.0, f64_operations: operations },
            _ => Cost { bytes, operations, f64_operations: 0.0 },
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::run(self, level, source, target);
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::enqueue(self, queue, source, target)
    }
}
