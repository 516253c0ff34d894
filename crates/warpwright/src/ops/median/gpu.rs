//! Which median kernel to launch, and in what shape.

use super::Stage;
use super::network::Network;
use crate::Result;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::stage::{Border, border, volume};

static HEADER: KernelFile = kernel_file!("window.cuh" as "median_window.cuh");
const HEADERS: [&KernelFile; 4] = [&HEADER, &border::HEADER, &volume::HEADER, &EXTREME_HEADER];
static NETWORK: KernelFile = kernel_file!("network.cu" as "median_network.cu", HEADERS);
static BIT_PLANES: KernelFile = kernel_file!("bit_planes.cu" as "median_bit_planes.cu", HEADERS);
static COUNTING: KernelFile = kernel_file!("counting.cu" as "median_counting.cu", HEADERS);

const WARP: usize = 32;
/// A larger network's live values do not fit in registers.
const MOST_IN_A_NETWORK: usize = 49;
/// Threads, and the rows that each walks down, in `network.cu`.
const NETWORK_SHAPES: [(usize, usize); 4] = [(128, 8), (128, 16), (256, 8), (128, 4)];
/// The words of one bit of a window that registers hold, for a thread with two outputs and with one.
const MOST_WORDS_FOR_TWO: usize = 40;
const MOST_WORDS_FOR_ONE: usize = 128;
/// What every card gives a block.
const SHARED_BYTES: usize = 48 << 10;
const BIT_PLANE_WARPS: usize = 8;

enum Method {
    Network,
    BitPlanes(BitPlanes),
    Counting,
}

/// The geometry of `bit_planes.cu`, whose macros have the same names.
struct BitPlanes {
    outputs: usize,
    lines_per_word: usize,
    words: usize,
    tile_rows: usize,
}

fn method(stage: &Stage) -> Method {
    if stage.values() <= MOST_IN_A_NETWORK {
        return Method::Network;
    }
    let [depth, height, width] = stage.sides();
    let lines_per_word = (WARP / width.next_power_of_two()).clamp(1, 4);
    let words =
        |outputs: usize| depth * (height + outputs - 1).div_ceil(lines_per_word) * width.div_ceil(WARP);
    let outputs = if words(2) <= MOST_WORDS_FOR_TWO { 2 } else { 1 };
    let planes = 8 * stage.format.dtype.size() + usize::from(stage.format.dtype.is_float());
    let line_bytes = planes * (width.div_ceil(WARP) + 1) * 4;
    let fits = |rows: &usize| depth * (rows + height - 1) * line_bytes <= SHARED_BYTES;
    match [64, 32, 16, 8].into_iter().find(fits).filter(|_| words(outputs) <= MOST_WORDS_FOR_ONE) {
        Some(tile_rows) => {
            Method::BitPlanes(BitPlanes { outputs, lines_per_word, words: words(outputs), tile_rows })
        }
        None => Method::Counting,
    }
}

/// About how many instructions make one value.
pub(super) fn operations(stage: &Stage) -> usize {
    let bits = 8 * stage.format.dtype.size();
    match method(stage) {
        Method::Network => 4 * stage.values(),
        Method::BitPlanes(BitPlanes { words, .. }) => 8 * bits * words,
        Method::Counting => 2 * bits * stage.values(),
    }
}

pub(super) fn run(stage: &Stage, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    let (region, shape, [depth, height, width]) = (target.region(), stage.format.shape, stage.sides());
    let kernel = |file, entry| {
        Kernel::new(file, entry)
            .starting_early()
            .define("TYPE", stage.format.dtype)
            .define("CHANNELS", shape.interleaved())
            .define("CONSTANT", stage.border == Border::Constant)
            .define("DEPTH", depth)
            .define("HEIGHT", height)
            .define("WIDTH", width)
    };
    let (values, rows) = (region.columns.len() * shape.interleaved(), region.rows.len());
    let (kernel, blocks, block) = match method(stage) {
        Method::Network => {
            let case = format_args!("median {} {depth}x{height}x{width}", stage.format.dtype);
            let (threads, run) = queue.tuned(case, NETWORK_SHAPES);
            let network = Network::of(depth * width, height);
            let kernel = kernel(&NETWORK, "median_network").define("THREADS", threads).define("RUN", run);
            let kernel = kernel.define("NODES", &network.text).define("MEDIAN", network.median);
            (kernel, [values.div_ceil(2 * threads), rows.div_ceil(run)], [threads, 1, 1])
        }
        Method::BitPlanes(planes) => {
            let kernel = kernel(&BIT_PLANES, "median_bit_planes")
                .define("OUTPUTS", planes.outputs)
                .define("LINES_PER_WORD", planes.lines_per_word)
                .define("TILE_ROWS", planes.tile_rows)
                .define("WARPS", BIT_PLANE_WARPS);
            let across = region.columns.len().div_ceil(WARP) * shape.interleaved();
            (kernel, [across, rows.div_ceil(planes.tile_rows)], [WARP, BIT_PLANE_WARPS, 1])
        }
        Method::Counting => {
            (kernel(&COUNTING, "median_counting"), [values.div_ceil(WARP), rows.div_ceil(4)], [WARP, 4, 1])
        }
    };
    let last_row = region.rows.end - 1 + stage.radii[1];
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(stage.border.kernel_rows(stage.radii[1], last_row, &source.held_rows()))
        .value(stage.stack.for_kernel())
        .value(shape.planes() as i32)
        .value(stage.constant);
    let grid = [blocks[0], blocks[1], region.images.len() * shape.planes()];
    queue.launch(&kernel, &Launch { grid, block, shared_bytes: 0 }, &parameters)
}
