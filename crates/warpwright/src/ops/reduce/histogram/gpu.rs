//! The histogram's launch.

use super::stage::Counting;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Region, Source};
use crate::ops::reduce::cursor::{CURSOR, Cursor, OWNED};
use crate::{DType, Result};

static KERNEL: KernelFile = kernel_file!("kernel.cu" as "histogram.cu", [&CURSOR]);

const THREADS: usize = 256;
/// 32 kB, which every card gives a block.
const MOST_SHARED_COUNTS: usize = 8192;
const BANKS: usize = 32;
/// What the driver takes of a multiprocessor's shared memory for each block.
const RESERVED_SHARED_BYTES: usize = 1 << 10;
/// Enough to hide the cost of clearing a block's counts and of adding them to the whole.
const VALUES_PER_COUNT: usize = 32;
const FEWEST_VALUES_IN_A_BLOCK: usize = 8 << 10;
/// More would queue up to add to the same counts.
const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

/// Enqueues adding each of `bands` to its row of `counts`.
pub(super) fn count(
    counting: &Counting,
    queue: &Queue,
    source: &Source,
    counts: &Grid,
    bands: &Region,
) -> Result<()> {
    let Counting { bins, scope, input, band_rows, .. } = counting;
    let (side_by_side, row_values) =
        (scope.side_by_side(input.shape), input.shape.width * input.shape.interleaved());
    let by_value = input.dtype == DType::U8 && side_by_side * 256 <= MOST_SHARED_COUNTS;
    let wanted = side_by_side * if by_value { 256 } else { bins.count };
    let shared = if wanted <= MOST_SHARED_COUNTS { wanted } else { 0 };
    let values = bands.images.len() * bands.rows.len() * input.shape.planes() * band_rows * row_values;
    let multiprocessors = queue.limits().multiprocessors;
    let worthwhile = values / (BLOCKS_PER_MULTIPROCESSOR * multiprocessors * VALUES_PER_COUNT / 2);
    let copies = 1 << (MOST_SHARED_COUNTS.min(worthwhile) / shared.max(1)).clamp(1, BANKS).ilog2();
    let shared_bytes = 4 * shared * copies;
    let kernel = Cursor::new(source.grid(), OWNED * THREADS, true)
        .define(Kernel::new(&KERNEL, "count_bands"))
        .define("INPUT", input.dtype)
        .define("SIDE_BY_SIDE", side_by_side)
        .define("BY_VALUE", by_value)
        .define("COPIES", copies)
        .define("SHARED", shared > 0);
    let resident = queue.limits().shared_bytes_per_block / (shared_bytes + RESERVED_SHARED_BYTES);
    let share = values / (resident.clamp(1, BLOCKS_PER_MULTIPROCESSOR) * multiprocessors);
    // Rounding up would leave a few blocks for a second wave.
    let blocks =
        (band_rows * row_values / share.max(FEWEST_VALUES_IN_A_BLOCK).max(VALUES_PER_COUNT * shared)).max(1);
    let grid = [blocks * input.shape.planes(), bands.rows.len(), bands.images.len()];
    let sizes =
        [row_values, *band_rows, blocks, shared, usize::from(scope.per_channel)].map(|size| size as i32);
    let parameters = Parameters::default()
        .image(source.grid())
        .image(counts)
        .region(bands)
        .value(*bins)
        .value(sizes)
        .value(0i32);
    queue.launch(&kernel, &Launch { grid, block: [THREADS, 1, 1], shared_bytes }, &parameters)
}
