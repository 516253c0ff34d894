//! The launch plan of `kernel.cu`.

use std::cmp::Reverse;

use super::Volume;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::convolve::Filter;
use crate::ops::convolve::gpu::{LOADS_HEADER, rows};
use crate::ops::convolve::tile::{self, Tile};
use crate::ops::convolve::tiling::LEAST_SHARED_BYTES;
use crate::ops::convolve::tuning::VOLUME_SHAPES;
use crate::stage::conversion::{self, WORDS_HEADER};
use crate::stage::{Stack, border, volume};
use crate::{DType, Result};

static KERNEL: KernelFile = kernel_file!(
    "kernel.cu" as "convolve_volume.cu",
    [&border::HEADER, &volume::HEADER, &WORDS_HEADER, &conversion::HEADER, &LOADS_HEADER, &tile::HEADER]
);

/// For addresses, counters and the next slice's loads.
const OTHER_REGISTERS: usize = 56;
/// Starting a block costs about as much as filtering this many slices.
const SLICES_TO_START: usize = 3;

/// Those that every card holds, from the one that keeps the most values in work at once.
pub(super) fn tiles(stage: &Volume) -> Vec<Tile> {
    let Filter { along_x, along_y, .. } = &stage.planes;
    let channels = stage.output.shape.interleaved();
    let tiles = VOLUME_SHAPES.iter().map(move |&shape| Tile {
        shape,
        real: DType::F32,
        channels,
        halo: [along_y.halo(), along_x.halo()],
        before: Some(along_x.before),
        registers: stage.along_z.taps.len() * shape.stored
            + (along_x.halo() * channels).max(along_y.halo())
            + OTHER_REGISTERS,
    });
    let mut tiles = Vec::from_iter(tiles.filter(|tile| {
        // A line is at most one pack longer than a row of inputs.
        let lines_bytes = tile.height() * (tile.input_width() * size_of::<f32>() + 16);
        let has_little_halo = tile.input_width() <= (2 * tile.width()).min(tile.shape.threads);
        tile.fits() && has_little_halo && tile.input_bytes() + lines_bytes <= LEAST_SHARED_BYTES
    }));
    tiles.sort_by_key(|tile| Reverse(tile.resident_blocks() * tile.width() * tile.height()));
    tiles
}

pub(super) fn run(stage: &Volume, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let (planes @ Filter { along_x, along_y, border, .. }, along_z) = (&stage.planes, &stage.along_z);
    let (region, shape, Stack { depth, step }) = (target.region(), stage.output.shape, stage.stack);
    let [taps_x, taps_y, taps_z] = [along_x, along_y, along_z].map(|pass| pass.taps.len());
    let (dtype, channels) = (source.format().dtype, shape.interleaved());
    let tile = queue
        .tuned(format_args!("convolve {dtype}x{channels}, {taps_z}x{taps_y}x{taps_x} taps"), tiles(stage));
    let kernel = Kernel::new(&KERNEL, "convolve_volume").starting_early();
    let kernel = (tile.define(kernel, *border, source, target))
        .define("TAPS_X", taps_x)
        .define("TAPS_Y", taps_y)
        .define("TAPS_Z", taps_z);

    let (first_image, last_image) = (region.images.start, region.images.end - 1);
    let volumes = first_image / (depth * step) * step..(last_image / (depth * step) + 1) * step;
    let slices = match volumes.len() == step {
        true => stage.stack.slice(first_image)..stage.stack.slice(last_image) + 1,
        false => 0..depth,
    };
    let across = (region.columns.len() * channels).div_ceil(tile.width());
    let down = region.rows.len().div_ceil(tile.height());
    let walks = across * down * shape.planes() * volumes.len();
    // Blocks run in waves, and each run of slices filters its halo again.
    let wave = queue.limits().multiprocessors * tile.resident_blocks();
    let time = |runs: usize| {
        (walks * runs).div_ceil(wave) * (slices.len().div_ceil(runs) + along_z.halo() + SLICES_TO_START)
    };
    let runs = (1..=slices.len().min(wave)).min_by_key(|&runs| time(runs)).unwrap_or(1);

    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(rows(*border, along_y, region.rows.end, &source.held_rows()))
        .value(stage.stack.for_kernel())
        .value([across, down, shape.planes(), runs].map(|count| count as i32))
        .value([volumes.start, slices.start, slices.len().div_ceil(runs)].map(|value| value as i32))
        .value([along_x.before as i32, along_z.before as i32])
        .value([planes.constant as f32, stage.outside_slice as f32])
        .array(&[along_x, along_y, along_z].map(|pass| pass.rounded::<f32>()).concat());
    queue.launch(&kernel, &Launch::linear(walks * runs, tile.shape.threads), &parameters)
}
