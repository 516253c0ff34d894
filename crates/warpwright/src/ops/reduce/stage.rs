//! Sums and statistics as a stage whose output holds the leaves' records, and then a merge.

use std::ops::Range;

use super::tree::Tree;
use super::{Kind, Scope, cpu, gpu};
use crate::exec::{Input, Output, Run};
use crate::gpu::Queue;
use crate::image::{Source, Target};
use crate::simd::SimdLevel;
use crate::stage::{Cost, Stencil};
use crate::{Format, Image, Result};

/// `record` is on the device if and only if the input is.
pub(super) fn reduce(run: &Run, kind: Kind, scope: Scope, input: Input, record: &mut Image) -> Result<()> {
    let tree = Tree::new(kind, scope, input.format());
    match (run.queue(), input) {
        (Some(queue), Input::Image(image)) if image.is_on_device() => {
            gpu::reduce(run, queue, &tree, &image, record)
        }
        (queue, input) => {
            let tree = if queue.is_none() { tree.for_cpu() } else { tree };
            let mut partials = Image::zeros(tree.partials())?;
            run.stencil(&tree, input, Output::Image(partials.reborrow_mut()))?;
            cpu::merge(&tree, partials.as_slice()?, record.as_slice_mut()?);
            Ok(())
        }
    }
}

impl Stencil for Tree {
    fn output(&self) -> Format {
        self.partials()
    }

    fn source_rows(&self, rows: Range<usize>) -> Range<isize> {
        self.rows(&self.values(rows.start * self.leaves_across()..rows.end * self.leaves_across()))
    }

    fn cost(&self) -> Cost {
        let values = (self.values(0..1).len() / self.side_by_side) as f64;
        let (operations, f64_operations) = match (self.kind, self.input.dtype.is_float()) {
            (Kind::Sum, false) => (2.0, 0.0),
            (Kind::Sum, true) => (0.0, 2.0),
            (Kind::Statistics, false) => (6.0, 0.0),
            (Kind::Statistics, true) => (4.0, 4.0),
        };
        let bytes = values * self.input.dtype.size() as f64;
        Cost { bytes, operations: operations * values, f64_operations: f64_operations * values }
    }

    fn run_cpu(&self, level: SimdLevel, source: &Source, target: &mut Target) -> Result<()> {
        cpu::leaves(self, level, source, target);
        Ok(())
    }

    fn run_gpu(&self, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
        gpu::leaves(self, queue, source, target, None)
    }
}
