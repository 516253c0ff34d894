//! Launch plans: tiles in shared memory, or a thread for each value where pixels have too many channels for that.

use super::General;
use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::convolve::gpu::LOADS_HEADER;
use crate::ops::convolve::tile::{self, Tile};
use crate::ops::convolve::tiling::LEAST_SHARED_BYTES;
use crate::ops::convolve::tuning::{BlockShape, PATCH_SHAPES};
use crate::simd::Real;
use crate::stage::conversion::{self, WORDS_HEADER};
use crate::stage::{border, volume};

static HEADER: KernelFile = kernel_file!("patches.cuh");
static PATCHES: KernelFile = kernel_file!(
    "patches.cu" as "convolve_patches.cu",
    [&border::HEADER, &volume::HEADER, &WORDS_HEADER, &conversion::HEADER, &LOADS_HEADER, &tile::HEADER, &HEADER]
);
static CHANNELS: KernelFile =
    kernel_file!("channels.cu" as "convolve_channels.cu", [&border::HEADER, &volume::HEADER, &HEADER]);

/// With more, a thread's run of inputs would crowd its registers.
const MOST_CHANNELS_IN_A_TILE: usize = 8;
/// For addresses and counters.
const OTHER_REGISTERS: usize = 32;
const CHANNEL_THREADS: usize = 128;

pub(super) fn run<R: Real>(
    stage: &General,
    queue: &Queue,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (region, shape, [height, width]) = (target.region(), stage.input.shape, stage.patch);
    let (values, weights) = (region.columns.len() * shape.interleaved(), stage.rounded::<R>());
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(stage.border.kernel_rows(
            stage.before[1],
            stage.last_row(region.rows.end),
            &source.held_rows(),
        ))
        .value(stage.stack.for_kernel())
        .value(stage.patches.map(|count| count as i32))
        .value([stage.before[0] as i32, stage.before[2] as i32]);
    let (outside, planes) = (R::from_f64(stage.constant), region.images.len() * shape.planes());
    let of_patches = |kernel: Kernel| kernel.define("PATCH_HEIGHT", height).define("PATCH_WIDTH", width);

    let mut tiles = PATCH_SHAPES.iter().filter_map(|&shape| tile(stage, shape)).peekable();
    if tiles.peek().is_none() {
        let kernel = of_patches(Kernel::new(&CHANNELS, "convolve_channels"))
            .define("REAL", R::DTYPE)
            .define("IN", stage.input.dtype)
            .define("OUT", stage.output.dtype);
        let (grid, table) =
            ([values.div_ceil(CHANNEL_THREADS), region.rows.len(), planes], queue.table(&weights)?);
        let parameters = parameters.value(shape.channels as i32).value(outside).value(table.address());
        return queue.launch(
            &kernel,
            &Launch { grid, block: [CHANNEL_THREADS, 1, 1], shared_bytes: 0 },
            &parameters,
        );
    }

    let (dtype, channels, count) = (stage.input.dtype, shape.interleaved(), weights.len() / (height * width));
    let tile =
        queue.tuned(format_args!("convolve {dtype}x{channels}, {count} patches of {height}x{width}"), tiles);
    let kernel = of_patches(Kernel::new(&PATCHES, "convolve_patches").starting_early());
    let kernel = (tile.define(kernel, stage.border, source, target))
        .define("SINGLE", count == 1)
        .define("HAS_ZEROS", weights.iter().any(|weight| weight.to_f64() == 0.0));
    let table = (count > 1).then(|| queue.table(&weights)).transpose()?;
    let parameters = parameters
        .value(shape.planes() as i32)
        .value(outside)
        .value(table.as_ref().map_or(0, |table| table.address()))
        .array(&weights[..height * width]);
    let grid = [values.div_ceil(tile.width()), region.rows.len().div_ceil(tile.height()), planes];
    queue.launch(&kernel, &Launch { grid, block: [tile.shape.threads, 1, 1], shared_bytes: 0 }, &parameters)
}

/// `None` if no card is sure to hold it.
fn tile(stage: &General, shape: BlockShape) -> Option<Tile> {
    let ([height, width], channels, real) = (stage.patch, stage.input.shape.interleaved(), stage.real);
    let (sums, run) = (shape.rows * shape.stored, shape.stored + (width - 1) * channels.min(shape.stored));
    // Several patches need totals, and the weights that the rows share.
    let of_several = if stage.patches == [1; 3] { 0 } else { sums + shape.rows.min(height) * width };
    let tile = Tile {
        shape,
        real,
        channels,
        halo: [height - 1, width - 1],
        before: (stage.patches[2] == 1).then_some(stage.before[2]),
        registers: ((sums + run + of_several) * real.size() / 4 + OTHER_REGISTERS).min(128),
    };
    let shared_bytes = tile.input_bytes() + height * width * real.size();
    (channels <= MOST_CHANNELS_IN_A_TILE && tile.fits() && shared_bytes < LEAST_SHARED_BYTES).then_some(tile)
}
