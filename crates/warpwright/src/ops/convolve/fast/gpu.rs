//! The launches of `regrid.cu`.

use super::regrid::{Direction, Regrid};
use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Source, Target};
use crate::ops::convolve::gpu::alignment;
use crate::simd::Real;
use crate::stage::border;
use crate::stage::conversion::WORDS_HEADER;

static KERNELS: KernelFile =
    kernel_file!("regrid.cu" as "convolve_regrid.cu", [&border::HEADER, &WORDS_HEADER]);

/// Neighbouring outputs share their input rows, so a block has several rows of threads.
const BLOCK: [usize; 3] = [32, 8, 1];
/// Neighbouring values that a thread takes down the columns, if they are aligned.
const TOGETHER: usize = 4;
/// A thread's rows, unless each has inputs of its own.
const OWN_ROWS: usize = 4;

pub(super) fn run<R: Real>(
    stage: &Regrid,
    queue: &Queue,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (region, shape, weights) = (target.region(), stage.input.shape, &stage.weights);
    let values = region.columns.len() * shape.interleaved();
    let is_aligned = |grid: &Grid| {
        let bytes = TOGETHER * grid.format.dtype.size();
        alignment(grid, region.columns.start, bytes) == bytes.min(16)
    };
    let (entry, together, own_rows) = match stage.direction {
        Direction::Across => ("regrid_across", 1, OWN_ROWS),
        Direction::Down => {
            let aligned =
                values.is_multiple_of(TOGETHER) && is_aligned(source.grid()) && is_aligned(target.grid());
            (
                "regrid_down",
                if aligned { TOGETHER } else { 1 },
                if weights.advance == 1 { OWN_ROWS } else { 1 },
            )
        }
    };
    let kernel = Kernel::new(&KERNELS, entry)
        .starting_early()
        .define("REAL", R::DTYPE)
        .define("IN", stage.input.dtype)
        .define("OUT", stage.dtype)
        .define("TAPS", weights.taps)
        .define("THREADS", BLOCK[0] * BLOCK[1])
        .define("TOGETHER", together)
        .define("OWN_ROWS", own_rows);
    let grid = [
        values.div_ceil(BLOCK[0] * together),
        region.rows.len().div_ceil(BLOCK[1] * own_rows),
        region.images.len() * shape.planes(),
    ];
    let table = queue.table(&weights.rounded::<R>())?;
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(weights.border.kernel_rows(0, i32::MAX as usize, &source.held_rows()))
        .value(table.address())
        .value([weights.period() as i32, weights.advance as i32, weights.start as i32])
        .value([shape.interleaved() as i32, shape.planes() as i32])
        .value(R::from_f64(stage.constant));
    queue.launch(&kernel, &Launch { grid, block: BLOCK, shared_bytes: 0 }, &parameters)
}
