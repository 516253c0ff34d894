//! Cropping on a GPU. A rectangle's rows are seldom aligned, and a colour conversion's spans need not be.

use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Target};
use crate::ops::color::SPAN_HEADER;

static KERNEL: KernelFile = kernel_file!("kernel.cu" as "crop.cu", [&SPAN_HEADER]);

const WARPS: usize = 4;
/// Rows of so many bytes leave few lanes idle even when each takes two chunks of 16.
const LONG_ROW: usize = 2048;

/// Copies each pixel of `source` to the same place in `target`'s region.
pub(super) fn enqueue(queue: &Queue, source: &Grid, target: &Target) -> Result<()> {
    let (region, format) = (target.region(), target.format());
    let (bytes, planes) = (region.columns.len() * format.pixel_bytes(), format.shape.planes());
    let words = if bytes < LONG_ROW { 4 } else { 8 };
    let kernel = Kernel::new(&KERNEL, "copy_rows")
        .starting_early()
        .define("THREAD_WORDS", words)
        .define("WARPS", WARPS);
    let grid =
        [bytes.div_ceil(32 * 4 * words), region.rows.len().div_ceil(WARPS), region.images.len() * planes];
    let from_region = |grid: &Grid| Grid {
        origin: grid.address(region.images.start, 0, region.rows.start as isize, region.columns.start),
        ..*grid
    };
    let parameters = (Parameters::default().image(&from_region(source)).image(&from_region(target.grid())))
        .value(bytes)
        .value([region.rows.len() as i32, 0])
        .value(planes as u32);
    queue.launch(&kernel, &Launch { grid, block: [32, 1, WARPS], shared_bytes: 0 }, &parameters)
}
