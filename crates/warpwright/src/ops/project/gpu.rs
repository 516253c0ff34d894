//! Projection on a GPU.

use super::ProjectStage;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::{DType, Result};

static KERNEL: KernelFile = kernel_file!("kernel.cu" as "project.cu", [&EXTREME_HEADER]);

/// The widest access.
const PACK_BYTES: usize = 16;
const THREADS: usize = 128;

pub(super) fn enqueue(stage: &ProjectStage, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (region, shape) = (target.region(), stage.output.shape);
    let (left, values) =
        (region.columns.start * shape.interleaved(), region.columns.len() * shape.interleaved());
    // The most values at a time that both sides' rows are aligned for, and that the region is a multiple of.
    let fits = |count: &usize| {
        let is_aligned = |grid: &Grid| grid.alignment() >= PACK_BYTES.min(count * grid.format.dtype.size());
        is_aligned(source.grid()) && is_aligned(target.grid()) && (left | values).is_multiple_of(*count)
    };
    let count = [16, 8, 4, 2].into_iter().filter(|count| count * stage.from.size() <= PACK_BYTES).find(fits);
    let count = count.unwrap_or(1);

    let kernel = Kernel::new(&KERNEL, "project")
        .starting_early()
        .define("OP", stage.op.name().to_uppercase() + "_OP")
        .define("IN", stage.from)
        .define("HELD", if stage.held.is_float() { stage.held } else { DType::I32 })
        .define("OUT", stage.output.dtype)
        .define("COUNT", count);
    let threads = (values / count).next_multiple_of(32).min(THREADS);
    let grid = [(values / count).div_ceil(threads), region.rows.len(), region.images.len() * shape.planes()];
    let parameters = Parameters::default().image(source.grid()).image(target.grid()).region(region).value([
        shape.interleaved() as i32,
        shape.planes() as i32,
        stage.depth as i32,
        stage.divisor as i32,
    ]);
    queue.launch(&kernel, &Launch { grid, block: [threads, 1, 1], shared_bytes: 0 }, &parameters)
}
