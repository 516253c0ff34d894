//! The launches of sums and statistics.

use super::cursor::{CURSOR, Cursor};
use super::tree::{CHAINS, Tree};
use super::{Kind, tuning};
use crate::exec::Run;
use crate::gpu::{Kernel, KernelFile, LAST_BLOCK, Launch, Parameters, Queue, kernel_file};
use crate::image::{Region, Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::stage::Stencil;
use crate::{Image, Result};

static RECORD: KernelFile = kernel_file!("record.cuh", [&EXTREME_HEADER]);
static LANE: KernelFile = kernel_file!("lane.cuh");
static LEAVES: KernelFile =
    kernel_file!("leaves.cu" as "reduce_leaves.cu", [&CURSOR, &LANE, &RECORD, &EXTREME_HEADER, &LAST_BLOCK]);
static MERGE: KernelFile = kernel_file!("merge.cu" as "reduce_merge.cu", [&RECORD, &EXTREME_HEADER]);

/// The last block merges the results one after another, so more are quicker in a launch of their own.
const MOST_FUSED_RESULTS: usize = 2;

/// Reduces an image that is on the device. Short work is one launch.
pub(super) fn reduce(run: &Run, queue: &Queue, tree: &Tree, image: &Image, record: &mut Image) -> Result<()> {
    let (mut partials, source) = (run.scratch(tree.partials())?, image.source());
    let (whole, results) = (Region::whole(partials.shape()), record.shape().width);
    let (address, mut merged) = (record.target()?.grid().origin, false);
    run.sliced(queue, &mut partials.target()?, tree.cost(), 0, &mut |slice| {
        merged = *slice.region() == whole && results <= MOST_FUSED_RESULTS;
        leaves(tree, queue, &source, slice, merged.then_some(address))
    })?;
    if merged {
        return Ok(());
    }
    let parameters =
        Parameters::default().value([partials.as_ptr() as usize, whole.pixels() / results, address]);
    queue.launch(&kernel(tree, &MERGE, "merge_results"), &Launch::linear(results, CHAINS), &parameters)
}

fn kernel(tree: &Tree, file: &'static KernelFile, entry: &'static str) -> Kernel {
    Kernel::new(file, entry)
        .starting_early()
        .define("INPUT", tree.input.dtype)
        .define("STATISTICS", tree.kind == Kind::Statistics)
}

/// Enqueues a region of the partial results. If it is all of them, they can be merged into `results` too.
pub(super) fn leaves(
    tree: &Tree,
    queue: &Queue,
    source: &Source,
    target: &Target,
    results: Option<usize>,
) -> Result<()> {
    let (grid, region, shape) = (source.grid(), target.region(), tree.input.shape);
    let cursor = Cursor::new(grid, tree.lanes, false);
    let depth = tuning::depth(queue, tree, cursor.aligned);
    let kernel = cursor
        .define(kernel(tree, &LEAVES, "reduce_leaves"))
        .define("SKIP_NAN", tree.scope.skip_nan)
        .define("SIDE_BY_SIDE", tree.side_by_side)
        .define("PLANAR", shape.planes() > 1)
        .define("BATCH", depth.lines.min(tree.lines))
        .define("BLOCKS", depth.blocks);

    let (jobs, counter) = (tree.jobs(&region.columns), results.map(|_| queue.counter()).transpose()?);
    let parameters = Parameters::default()
        .image(grid)
        .image(target.grid())
        .region(region)
        .value([
            shape.height * tree.row_values(),
            results.unwrap_or(0),
            counter.as_ref().map_or(0, |counter| counter.address()),
        ])
        .value(
            [tree.row_values(), shape.planes(), tree.lines, tree.leaves_across(), jobs.start]
                .map(|value| value as i32),
        )
        .value(i32::from(tree.scope.per_channel));
    let grid = [jobs.len(), region.rows.len(), region.images.len()];
    queue.launch(&kernel, &Launch { grid, block: [CHAINS, 1, 1], shared_bytes: 0 }, &parameters)
}
