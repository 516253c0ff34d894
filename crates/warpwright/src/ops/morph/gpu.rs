//! Morphology on a GPU: one launch on tiles in shared memory, or for a window that fits none, a launch for each pass.

use super::element::Element;
use super::{Stage, Writes, taps};
use crate::gpu::{Kernel, KernelFile, Parameters, Queue, kernel_file};
use crate::image::{Grid, Region, Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::ops::tile::{self, TileShape, Tiling};
use crate::stage::conversion::WORDS_HEADER;
use crate::stage::{border, volume};
use crate::{Border, DType, Result};

static HEADER: KernelFile = kernel_file!("window.cuh" as "morph_window.cuh");
const HEADERS: [&KernelFile; 6] =
    [&HEADER, &tile::HEADER, &border::HEADER, &volume::HEADER, &EXTREME_HEADER, &WORDS_HEADER];
static BOX: KernelFile = kernel_file!("box.cu" as "morph_box.cu", HEADERS);
static CHORDS: KernelFile = kernel_file!("chords.cu" as "morph_chords.cu", HEADERS);

const WARP: usize = 32;
const SHAPES_TO_TUNE: usize = 3;
// These come from times of boxes of 3 to 801, disks of 3 to 141 and balls of 3 to 31 on an H200.
/// The results that a thread of `box.cu` holds.
const BOX_RUN_BYTES: usize = 128;
const BOX_SIDES: [usize; 4] = [32, 64, 128, 256];
const BOX_TILE_BYTES: usize = 64 << 10;
const MOST_BOX_THREADS: usize = 768;
/// A tile is about as high as its disk.
const CHORD_ROWS: [usize; 5] = [96, 64, 48, 32, 16];
/// The time of a block that has its multiprocessor to itself, with no other to hide its loading.
const PERCENT_WHEN_ALONE: usize = 140;
const CHORD_COLUMNS: usize = 128;
/// Registers hold a value for each chord of a disk, and each layer of a ball has code of its own.
const FARTHEST_CHORD: usize = 70;
const FARTHEST_CHORD_OF_F64: usize = 12;
const FARTHEST_LAYER: usize = 25;

pub(super) fn run(stage: &Stage, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let [extremes, original] = stage.halves(target.region());
    if let Some(region) = extremes {
        let tiling = Tiling::new(stage.format, stage.element.radii[2], queue.limits());
        let as_a_box = stage.element.is_box.then(|| box_plan(stage, tiling, queue)).flatten();
        match as_a_box.or_else(|| chord_plan(stage, tiling, queue)) {
            Some(plan) => launch(stage, tiling, plan, queue, source, target, &region)?,
            None => taps::extremes(stage, queue, source, target, region)?,
        }
    }
    original.map_or(Ok(()), |region| taps::copy_original(stage, queue, source, target, region))
}

/// A kernel with its own macros.
struct Plan {
    kernel: Kernel,
    tile: TileShape,
    shared_bytes: usize,
}

fn launch(
    stage: &Stage,
    tiling: Tiling,
    plan: Plan,
    queue: &Queue,
    source: &Source,
    target: &Target,
    region: &Region,
) -> Result<()> {
    let (input, [deep, down, across]) =
        (Grid { format: stage.format, ..*source.grid() }, stage.element.radii);
    let kernel = tiling
        .kernel(plan.kernel, plan.tile, &input, target.grid())
        .define("IS_MAX", stage.is_max)
        .define("SUBTRACTS", stage.writes == Writes::Difference)
        .define("DEEP", deep)
        .define("DOWN", down)
        .define("ACROSS", across);
    let parameters = Parameters::default()
        .image(&input)
        .image(target.grid())
        .image(&taps::moved_right(input, stage.original_column()))
        .region(region)
        .value(Border::Replicate.kernel_rows(down, region.rows.end - 1 + down, &source.held_rows()))
        .value(stage.stack.for_kernel())
        .value(stage.format.shape.planes() as i32);
    queue.launch(&kernel, &tiling.launch(plan.tile, region, plan.shared_bytes), &parameters)
}

/// Of the `tiles` that fit, the first, unless tuning chose another.
fn choose(
    stage: &Stage,
    tiling: Tiling,
    queue: &Queue,
    tiles: impl Iterator<Item = TileShape>,
    bytes: impl Fn(TileShape) -> usize,
) -> Option<TileShape> {
    let mut tiles =
        tiles.filter(|&tile| tiling.fits(tile, bytes(tile), queue.limits())).take(SHAPES_TO_TUNE).peekable();
    tiles.peek()?;
    let (Element { radii, is_box, .. }, format) = (&stage.element, stage.format);
    let (shape, channels) = (if *is_box { "box" } else { "disk" }, format.shape.interleaved());
    Some(queue.tuned(format_args!("morph {shape} {}x{channels} {radii:?}", format.dtype), tiles))
}

fn box_plan(stage: &Stage, tiling: Tiling, queue: &Queue) -> Option<Plan> {
    let ([_, down, across], channels) = (stage.element.radii, stage.format.shape.interleaved());
    let run = BOX_RUN_BYTES / tiling.held_bytes;
    // As `STRIDE` in the kernel.
    let stride = if channels.is_multiple_of(tiling.together) { channels / tiling.together } else { channels };
    let tile = |rows: usize, columns: usize| {
        let columns = if across > 0 { columns.next_multiple_of(stride * run) } else { columns };
        TileShape { rows, columns, threads: (rows / run * tiling.pitch(columns)).next_multiple_of(WARP) }
    };
    let bytes =
        |tile: TileShape| (tile.rows + 2 * down) * (tiling.pitch(tile.columns) + 1) * tiling.held_bytes;
    let mut tiles = BOX_SIDES.map(|rows| BOX_SIDES.map(|columns| tile(rows, columns)));
    let tiles = tiles.as_flattened_mut();
    // A small tile is mostly margins, and a large one leaves few blocks to hide each other's waits.
    tiles.sort_by_cached_key(|&tile| {
        bytes(tile) * (bytes(tile) + BOX_TILE_BYTES) / (tile.rows * tile.columns)
    });
    // Memory is slow to give short pieces of many rows, which only a high window makes up for.
    let fewest_columns = if down < BOX_SIDES[0] { BOX_SIDES[1] } else { BOX_SIDES[0] };
    let tiles = tiles
        .iter()
        .copied()
        .filter(|tile| tile.threads <= MOST_BOX_THREADS && tile.columns >= fewest_columns);
    let tile = choose(stage, tiling, queue, tiles, bytes)?;
    Some(Plan { kernel: Kernel::new(&BOX, "morph_box").define("RUN", run), tile, shared_bytes: bytes(tile) })
}

/// Also for a box of pixels that are too long for its own kernel.
fn chord_plan(stage: &Stage, tiling: Tiling, queue: &Queue) -> Option<Plan> {
    let Element { radii: [deep, down, across], ref layers, .. } = stage.element;
    let farthest = if stage.format.dtype == DType::F64 { FARTHEST_CHORD_OF_F64 } else { FARTHEST_CHORD };
    if deep > FARTHEST_LAYER || down.max(across) > farthest {
        return None;
    }
    let bytes = |tile: TileShape| {
        ((tile.rows + 2 * down) * tiling.pitch(tile.columns) + tile.rows * tile.columns) * tiling.held_bytes
    };
    let rows = CHORD_ROWS.into_iter().filter(|&rows| rows <= 2 * down + 18);
    let mut tiles =
        Vec::from_iter(rows.map(|rows| TileShape { rows, columns: CHORD_COLUMNS, threads: CHORD_COLUMNS }));
    tiles.sort_by_key(|&tile| {
        let is_alone = 2 * bytes(tile) > queue.limits().shared_bytes_per_block;
        (tile.rows + 2 * down) * if is_alone { PERCENT_WHEN_ALONE } else { 100 } / tile.rows
    });
    let tile = choose(stage, tiling, queue, tiles.into_iter(), bytes)?;

    let (mut chords, mut last_chords) = (String::new(), String::new());
    // A box has one layer for all its slices.
    for layer in layers.iter().cycle().take(deep + 1) {
        chords += &format!("{{{}}},", Vec::from_iter(layer.chords.iter().map(usize::to_string)).join(","));
        last_chords += &format!("{},", layer.chords.len() - 1);
    }
    let kernel =
        Kernel::new(&CHORDS, "morph_chords").define("CHORDS", chords).define("LAST_CHORDS", last_chords);
    Some(Plan { kernel, tile, shared_bytes: bytes(tile) })
}
