//! Projection of volumes along z.

mod cpu;
mod gpu;
#[cfg(test)]
mod reference;
mod spec;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use spec::FAMILY;

use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::names::named;
use crate::ops::{Effect, Execute};
use crate::simd::SimdLevel;
use crate::stage::{Accumulating, Cost, Stencil, Step};
use crate::{DType, Error, Format, Result};

/// So many values of 16 bits add up to less than 2³¹.
const DEEPEST_WHOLE_SUM: usize = 1 << 15;

/// What a projection takes of the values along z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProjectOp {
    /// The greatest.
    Max,
    /// The least.
    Min,
    /// Their mean.
    Mean,
    /// Their sum.
    Sum,
}

impl ProjectOp {
    /// Every choice.
    pub const ALL: &[Self] = &[Self::Max, Self::Min, Self::Mean, Self::Sum];

    /// Its name on the command line and in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Max => "max",
            Self::Min => "min",
            Self::Mean => "mean",
            Self::Sum => "sum",
        }
    }
}

named!(ProjectOp, "op");

/// Turns a volume, whose planes are consecutive images of a batch, into one image. NaN propagates.
///
/// A maximum or minimum keeps the type. A sum of 8 or 16-bit integers is i32, or f64 for over 32,768 planes.
/// Other sums and means are f32, or f64 for i32 and f64.
///
/// ```
/// use warpwright::{Device, Image, Project, ProjectOp, Shape};
///
/// let volumes = Image::from_vec(Shape::new(1, 1, 1).with_batch(6), vec![1u16, 9, 2, 4, 3, 5])?;
/// let brightest = Project::new(ProjectOp::Max).with_depth(3);
/// assert_eq!(Device::cpu().apply(&brightest, &volumes)?.to_vec::<u16>()?, [9, 5]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Project {
    op: ProjectOp,
    depth: Option<usize>,
    /// How many the batch holds, if no depth is given.
    volumes: usize,
    dtype: Option<DType>,
}

impl Project {
    /// Takes the whole batch as one volume.
    pub fn new(op: ProjectOp) -> Self {
        Self { op, depth: None, volumes: 1, dtype: None }
    }

    /// Takes each run of `depth` images as a volume of its own.
    #[must_use]
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// Rounds the result to this type. Integers saturate.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    fn stage(&self, input: Format) -> Result<ProjectStage> {
        use DType::{F16, F32, F64, I32};
        use ProjectOp::{Max, Min, Sum};
        let (op, batch, from) = (self.op, input.shape.batch, input.dtype);
        if self.depth.is_none() && batch == 1 {
            let message = format!("{} is one plane; a volume's planes are a batch of images", input.shape);
            return Err(Error::invalid("image", message));
        }
        let depth = self.depth.unwrap_or(batch / self.volumes);
        if !batch.is_multiple_of(depth) {
            return Err(Error::invalid(
                "depth",
                format!("{batch} planes do not divide into volumes of {depth}"),
            ));
        }
        let is_small_integer = !from.is_float() && from != I32;
        let held = match op {
            Max | Min if from == F16 => F32,
            Max | Min => from,
            _ if is_small_integer && depth <= DEEPEST_WHOLE_SUM => I32,
            _ => F64,
        };
        let usual = match (op, from) {
            (Max | Min, _) => from,
            (Sum, _) if is_small_integer => held,
            (_, I32 | F64) => F64,
            _ => F32,
        };
        let output = Format::new(input.shape.with_batch(batch / depth), self.dtype.unwrap_or(usual));
        Ok(ProjectStage { op, depth, divisor: depth, continues: false, from, held, output })
    }
}

impl Execute for Project {
    fn name(&self) -> &'static str {
        "project"
    }

    fn describe(&self, input: Format) -> Result<Format> {
        Ok(self.stage(input)?.output)
    }

    fn effect(&self) -> Effect {
        Effect { keeps_values: self.op != ProjectOp::Sum, projects: true, ..Effect::NONE }
    }

    fn execute(&self, run: &Run, input: Input, output: Output) -> Result<()> {
        run.stencil(&self.stage(input.format())?, input, output)
    }

    fn steps(&self, input: Format) -> Result<Option<Vec<Step<'_>>>> {
        Ok(Some(vec![Step::other(self.stage(input)?)]))
    }
}

/// Combines the planes in their order. A mean divides the sum once, in f64.
struct ProjectStage {
    op: ProjectOp,
    depth: usize,
    /// Of a mean.
    divisor: usize,
    /// Whether the target holds a running result already. Only the CPU does that.
    continues: bool,
    from: DType,
    /// The type of the running result.
    held: DType,
    output: Format,
}

impl Stencil for ProjectStage {
    fn output(&self) -> Format {
        self.output
    }

    fn source_images(&self, images: Range<usize>) -> Range<usize> {
        images.start * self.depth..images.end * self.depth
    }

    fn accumulating(&self) -> Option<&dyn Accumulating> {
        (self.depth > 1).then_some(self)
    }

    fn cost(&self) -> Cost {
        let channels = self.output.shape.channels as f64;
        let bytes = channels * (self.depth * self.from.size() + self.output.dtype.size()) as f64;
        let values = channels * self.depth as f64;
        match self.held {
            DType::F64 => Cost { bytes, operations: 0.0, f64_operations: 2.0 * values },
            _ => Cost { bytes, operations: values, f64_operations: 0.0 },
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

impl Accumulating for ProjectStage {
    fn depth(&self) -> usize {
        self.depth
    }

    fn running(&self) -> Format {
        Format::new(self.output.shape, self.held)
    }

    fn take_in(&self, level: SimdLevel, images: &Source, running: &mut Target, is_first: bool) {
        let op = if self.op == ProjectOp::Mean { ProjectOp::Sum } else { self.op };
        let (depth, output) = (images.format().shape.batch, running.format());
        cpu::run(&Self { op, depth, continues: !is_first, output, ..*self }, level, images, running);
    }

    fn finishing(&self) -> Box<dyn Stencil> {
        let held = if matches!(self.op, ProjectOp::Max | ProjectOp::Min) { self.held } else { DType::F64 };
        Box::new(Self { depth: 1, from: self.held, held, ..*self })
    }
}
