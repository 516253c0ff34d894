//! Kernels that are not separable.
//!
//! Every path does the same arithmetic. Each slice of the kernel is cut into equal patches, which are filled up with
//! zeros. A patch is one chain of fused multiply-adds, row by row and from zero, which leaves out weights of zero.
//! The patches' sums are added up in order, from −0, which changes no value.

mod cpu;
mod gpu;
#[cfg(test)]
mod reference;
mod small;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use super::Convolve;
use super::plan::real_type;
use super::taps::GAINS_IN_F32;
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::ops::spec::Array;
use crate::simd::{Real, SimdLevel};
use crate::stage::{Cost, Stack, Stencil};
use crate::{Border, DType, Error, Format, Result};

/// A larger patch, unrolled, would outgrow a GPU's instruction cache.
const MOST_PATCH_SIDE: usize = 15;
/// A value then passes through at most 15² + 100 roundings, which stays under 2e-5 in f32.
const MOST_PATCHES_IN_F32: usize = 100;

/// A kernel as the user gave it.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    /// Along z, y and x.
    pub sides: [usize; 3],
    pub values: Arc<[f64]>,
}

impl Weights {
    pub fn new(sides: [usize; 3], values: Vec<f64>) -> Self {
        Self { sides, values: values.into() }
    }

    pub fn check(&self) -> Result<()> {
        let count = self.sides.iter().fold(1usize, |count, &side| count.saturating_mul(side));
        let message = if !(1..=Array::MOST_VALUES).contains(&count) {
            format!("has {count} weights; give 1 to {}", Array::MOST_VALUES)
        } else if count != self.values.len() {
            format!("has {} weights, but its size needs {count}", self.values.len())
        } else if let Some(weight) = self.values.iter().find(|weight| !weight.is_finite()) {
            format!("has the weight {weight}; weights must be finite")
        } else {
            return Ok(());
        };
        Err(Error::invalid("kernel", message))
    }
}

/// A kernel as a stage. Triples are along z, y and x.
pub(super) struct General {
    input: Format,
    output: Format,
    real: DType,
    stack: Stack,
    border: Border,
    constant: f64,
    sides: [usize; 3],
    /// As a correlation: the first weight lies this far before the output.
    before: [usize; 3],
    /// How many patches there are, and the height and width of each.
    patches: [usize; 3],
    patch: [usize; 2],
    /// Patch by patch.
    weights: Vec<f64>,
}

impl General {
    pub fn new(filter: &Convolve, kernel: &Weights, input: Format, output: Format) -> Result<Self> {
        let sides @ [depth, height, width] = kernel.sides;
        let patches = [depth, height.div_ceil(MOST_PATCH_SIDE), width.div_ceil(MOST_PATCH_SIDE)];
        let gain: f64 = kernel.values.iter().map(|weight| weight.abs()).sum();
        let suits_f32 =
            patches.iter().product::<usize>() <= MOST_PATCHES_IN_F32 && GAINS_IN_F32.contains(&gain);
        let mut stage = Self {
            input,
            output,
            real: real_type(input, output, suits_f32),
            stack: if depth > 1 { filter.volumes.stack(input.shape.batch)? } else { Stack::FLAT },
            border: filter.border,
            constant: filter.constant,
            sides,
            before: sides.map(|side| if filter.correlation { side / 2 } else { (side - 1) / 2 }),
            patches,
            patch: [height.div_ceil(patches[1]), width.div_ceil(patches[2])],
            weights: Vec::new(),
        };
        let weight = |z: usize, y: usize, x: usize| {
            let index = (z * height + y) * width + x;
            match (y < height && x < width, filter.correlation) {
                (false, _) => 0.0,
                (true, true) => kernel.values[index],
                (true, false) => kernel.values[kernel.values.len() - 1 - index],
            }
        };
        let [rows, columns] = stage.patch;
        let of_patch = |[z, top, left]: [usize; 3]| {
            (0..rows * columns).map(move |index| weight(z, top + index / columns, left + index % columns))
        };
        stage.weights = stage.corners().flat_map(of_patch).collect();
        Ok(stage)
    }

    /// Where each patch starts in the kernel.
    fn corners(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let ([slices, down, across], [height, width]) = (self.patches, self.patch);
        (0..slices * down * across).map(move |index| {
            [index / (down * across), index / across % down * height, index % across * width]
        })
    }

    /// The last input row that outputs above `end` have a weight for.
    fn last_row(&self, end: usize) -> usize {
        end - 1 + self.halo() - self.before[1]
    }

    fn rounded<R: Real>(&self) -> Vec<R> {
        self.weights.iter().map(|&weight| R::from_f64(weight)).collect()
    }
}

impl Stencil for General {
    fn output(&self) -> Format {
        self.output
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        let reach = self.sides[1] as isize / 2;
        rows.start as isize - reach..rows.end as isize + reach
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        self.stack.around(images, self.sides[0] / 2, self.wraps())
    }

    fn image_halo(&self) -> usize {
        self.stack.halo(self.sides[0] / 2)
    }

    fn wraps(&self) -> bool {
        self.border == Border::Wrap
    }

    fn halo(&self) -> usize {
        self.sides[1] - 1
    }

    /// The rows above a cut are only loaded again, as those above each tile are.
    fn repeated_rows(&self) -> usize {
        self.halo().min(1)
    }

    fn cost(&self) -> Cost {
        let channels = self.input.shape.channels;
        let bytes = (channels * (self.input.dtype.size() + self.output.dtype.size())) as f64;
        let sums = (channels * self.weights.len()) as f64;
        match self.real {
            DType::F32 => Cost { bytes, operations: sums, f64_operations: 0.0 },
            _ => Cost { bytes, operations: 0.0, f64_operations: sums },
        }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        match (self.real, small::suits(self, target.region())) {
            (DType::F32, true) => small::run::<f32>(self, level, source, target),
            (_, true) => small::run::<f64>(self, level, source, target),
            (DType::F32, _) => cpu::run::<f32>(self, level, source, target),
            _ => cpu::run::<f64>(self, level, source, target),
        }
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        match self.real {
            DType::F32 => gpu::run::<f32>(self, queue, source, target),
            _ => gpu::run::<f64>(self, queue, source, target),
        }
    }
}
