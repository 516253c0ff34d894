//! Which median kernel to launch, and in what shape.

use super::Stage;
use super::network::{Network, Step, UNUSED};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::ops::tile::{self, TileShape, Tiling};
use crate::stage::conversion::WORDS_HEADER;
use crate::stage::{Border, border, volume};
use crate::{DType, Result};

static HEADER: KernelFile = kernel_file!("window.cuh" as "median_window.cuh");
const HEADERS: [&KernelFile; 6] =
    [&HEADER, &border::HEADER, &volume::HEADER, &EXTREME_HEADER, &tile::HEADER, &WORDS_HEADER];
static NETWORK: KernelFile = kernel_file!("network.cu" as "median_network.cu", HEADERS);
static BIT_PLANES: KernelFile = kernel_file!("bit_planes.cu" as "median_bit_planes.cu", HEADERS);
static HISTOGRAMS: KernelFile = kernel_file!("histograms.cu" as "median_histograms.cu", HEADERS);

const WARP: usize = 32;
/// The limits of networks, from times on an H200. Past 15×15 their slots do not fit in registers. Bit planes cost
/// the same for each byte of a value, and overtake them sooner for narrow types, and for the slow minimum of f64.
const MOST_STEPS: usize = 450;
const MOST_STEPS_OF_F64: usize = 120;
const STEPS_LIKE_A_BYTE_OF_PLANES: usize = 170;
/// The windows that a thread makes. More share more work, but the code must stay in the instruction cache: 11×11
/// takes 245 µs with 8, and 459 µs with 16. Past this many steps, the multiply-adds are left out too.
const RUNS: [usize; 2] = [16, 8];
const MOST_STEPS_IN_A_RUN: usize = 2700;
const NETWORK_THREADS: usize = 128;
const NETWORK_COLUMNS: [usize; 2] = [64, 128];
/// The words of one bit of a window that registers hold, for a thread with two outputs and with one.
const MOST_WORDS_FOR_TWO: usize = 40;
const MOST_WORDS_FOR_ONE: usize = 128;
/// What every card gives a block.
const SHARED_BYTES: usize = 48 << 10;
const BIT_PLANE_WARPS: usize = 8;
const HISTOGRAM_WARPS: usize = 4;
/// The rows that a warp walks down after it has counted its first window.
const HISTOGRAM_RUN: usize = 128;

/// A kernel with its own macros, and its launch.
type Plan = (Kernel, Launch);

pub(super) fn run(stage: &Stage, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let (region, [depth, height, width]) = (target.region(), stage.sides());
    let (kernel, launch) = by_network(stage, queue, source, target)
        .or_else(|| BitPlanes::of(stage).map(|planes| planes.plan(stage, target)))
        .unwrap_or_else(|| by_histograms(stage, target));
    let kernel = kernel
        .define("CONSTANT", stage.border == Border::Constant)
        .define("DEPTH", depth)
        .define("HEIGHT", height)
        .define("WIDTH", width);
    let last_row = region.rows.end - 1 + stage.radii[1];
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(stage.border.kernel_rows(stage.radii[1], last_row, &source.held_rows()))
        .value(stage.stack.for_kernel())
        .value(stage.format.shape.planes() as i32)
        .value(stage.constant);
    queue.launch(&kernel, &launch, &parameters)
}

/// About how many instructions make one value.
pub(super) fn operations(stage: &Stage) -> usize {
    let ([depth, _, width], bytes) = (stage.sides(), stage.format.dtype.size());
    match BitPlanes::of(stage) {
        _ if suits_a_network(stage, 1) => 3 * stage.network_steps(),
        Some(planes) => 64 * bytes * planes.words,
        // The lowest bytes may be counted anew for every value.
        None => 12 * (bytes - 1) * stage.values() + 30 * depth * width + 60 * WARP * bytes,
    }
}

/// With so many values `together` in a register.
fn suits_a_network(stage: &Stage, together: usize) -> bool {
    stage.network_steps()
        <= match stage.format.dtype {
            DType::F64 => MOST_STEPS_OF_F64,
            dtype => MOST_STEPS.min(STEPS_LIKE_A_BYTE_OF_PLANES * dtype.size() * together),
        }
}

fn by_network(stage: &Stage, queue: &Queue, source: &Source, target: &Target) -> Option<Plan> {
    let ([depth, height, width], dtype, steps) = (stage.sides(), stage.format.dtype, stage.network_steps());
    let tiling = Tiling::new(stage.format, stage.radii[2], queue.limits());
    let run = RUNS.into_iter().find(|run| steps * run <= MOST_STEPS_IN_A_RUN).unwrap_or(RUNS[1]);
    let bytes =
        |tile: TileShape| depth * (tile.rows + height - 1) * tiling.pitch(tile.columns) * tiling.held_bytes;
    let tiles = NETWORK_COLUMNS.map(|columns| TileShape {
        rows: NETWORK_THREADS / columns * run,
        columns,
        threads: NETWORK_THREADS,
    });
    let mut tiles =
        tiles.into_iter().filter(|&tile| tiling.fits(tile, bytes(tile), queue.limits())).peekable();
    if !suits_a_network(stage, tiling.together) || tiles.peek().is_none() {
        return None;
    }
    let tile = queue.tuned(format_args!("median {dtype} {depth}x{height}x{width}"), tiles);
    let kernel = tiling
        .kernel(Kernel::new(&NETWORK, "median_network"), tile, source.grid(), target.grid())
        .define("RUN", run)
        .define("IS_SIGNED", dtype == DType::I16)
        .define("FLOAT_BYTES", if dtype.is_float() { tiling.held_bytes } else { 0 })
        .define("ADDS", !dtype.is_float() && steps * run <= MOST_STEPS_IN_A_RUN)
        .deriving(move || macros(&Network::of(depth * width, height, run)));
    Some((kernel, tiling.launch(tile, target.region(), bytes(tile))))
}

fn macros(network: &Network) -> String {
    let written = |(number, step): (usize, &Step)| match *step {
        Step::Load { to, line, input } => format!("L({to},{line},{input})"),
        Step::Exchange { from: [a, b], to: [low, high] } => {
            // Three in four by their sum load both of a multiprocessor's pipes alike.
            let may_add = low != UNUSED && high != UNUSED && number % 4 != 3;
            format!("{}({a},{b},{low},{high})", if may_add { 'Y' } else { 'X' })
        }
        Step::Store { from, window } => format!("S({from},{window})"),
    };
    format!(
        "SLOTS={}\nSTEPS={}",
        network.slots,
        String::from_iter(network.steps.iter().enumerate().map(written))
    )
}

/// For a kernel that reads the image value by value.
fn untiled(file: &'static KernelFile, entry: &'static str, stage: &Stage) -> Kernel {
    let kernel = Kernel::new(file, entry).starting_early();
    kernel.define("TYPE", stage.format.dtype).define("CHANNELS", stage.format.shape.interleaved())
}

/// The geometry of `bit_planes.cu`, whose macros have the same names.
struct BitPlanes {
    outputs: usize,
    lines_per_word: usize,
    words: usize,
    tile_rows: usize,
}

impl BitPlanes {
    /// If the window fits registers, and a tile shared memory.
    fn of(stage: &Stage) -> Option<Self> {
        let [depth, height, width] = stage.sides();
        let lines_per_word = (WARP / width.next_power_of_two()).clamp(1, 4);
        let words =
            |outputs: usize| depth * (height + outputs - 1).div_ceil(lines_per_word) * width.div_ceil(WARP);
        let outputs = if words(2) <= MOST_WORDS_FOR_TWO { 2 } else { 1 };
        let planes = 8 * stage.format.dtype.size() + usize::from(stage.format.dtype.is_float());
        let line_bytes = planes * (width.div_ceil(WARP) + 1) * 4;
        let fits = |rows: &usize| depth * (rows + height - 1) * line_bytes <= SHARED_BYTES;
        let tile_rows = [64, 32, 16, 8].into_iter().find(fits)?;
        let words = words(outputs);
        (words <= MOST_WORDS_FOR_ONE).then_some(Self { outputs, lines_per_word, words, tile_rows })
    }

    fn plan(&self, stage: &Stage, target: &Target) -> Plan {
        let (region, shape) = (target.region(), stage.format.shape);
        let kernel = untiled(&BIT_PLANES, "median_bit_planes", stage)
            .define("OUTPUTS", self.outputs)
            .define("LINES_PER_WORD", self.lines_per_word)
            .define("TILE_ROWS", self.tile_rows)
            .define("WARPS", BIT_PLANE_WARPS);
        let grid = [
            region.columns.len().div_ceil(WARP) * shape.interleaved(),
            region.rows.len().div_ceil(self.tile_rows),
            region.images.len() * shape.planes(),
        ];
        (kernel, Launch { grid, block: [WARP, BIT_PLANE_WARPS, 1], shared_bytes: 0 })
    }
}

fn by_histograms(stage: &Stage, target: &Target) -> Plan {
    let (region, shape) = (target.region(), stage.format.shape);
    let kernel = untiled(&HISTOGRAMS, "median_histograms", stage)
        .define("RUN", HISTOGRAM_RUN)
        .define("WARPS", HISTOGRAM_WARPS);
    let grid = [
        (region.columns.len() * shape.interleaved()).div_ceil(HISTOGRAM_WARPS),
        region.rows.len().div_ceil(HISTOGRAM_RUN),
        region.images.len() * shape.planes(),
    ];
    (kernel, Launch { grid, block: [WARP, HISTOGRAM_WARPS, 1], shared_bytes: 0 })
}
