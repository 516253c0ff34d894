//! Launch plans. A warp takes a span of a row: see `span.cuh`.

use bytemuck::{Pod, Zeroable};

use super::Stage;
use super::sampling::{Mosaic, Packing, Sampling, inward};
use super::tuning::{self, SpanShape};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::{Layout, Result};

pub(crate) static HEADER: KernelFile = kernel_file!("color.cuh");
pub(crate) static SPAN_HEADER: KernelFile = kernel_file!("span.cuh");
static RESULTS: KernelFile = kernel_file!("results.cuh" as "color_results.cuh");
static KERNEL: KernelFile = kernel_file!("kernel.cu" as "color.cu", [&HEADER, &SPAN_HEADER, &RESULTS]);
static YUV: KernelFile = kernel_file!("yuv.cu", [&HEADER, &SPAN_HEADER, &RESULTS, &EXTREME_HEADER]);
static BAYER: KernelFile = kernel_file!("bayer.cu", [&HEADER, &SPAN_HEADER, &RESULTS]);

/// `Runs` in `span.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Runs {
    /// In pixels, or for tables in values.
    pub length: usize,
    /// In each image.
    count: u32,
    /// The first run's row.
    first: u32,
}

/// A region as runs of neighbouring pixels.
pub(super) struct Walk {
    /// From [`Self::new`], both start at the region's first pixel.
    input: Grid,
    output: Grid,
    pub runs: Runs,
    pub images: usize,
}

impl Walk {
    /// Rows, and then images, that follow on in memory on both sides become one run if `may_join`.
    pub fn new(source: &Source, target: &Target, may_join: bool) -> Self {
        let region = target.region();
        let [input, output] = [source.grid(), target.grid()].map(|grid| Grid {
            origin: grid.address(region.images.start, 0, region.rows.start as isize, region.columns.start),
            ..*grid
        });
        let follows = |pitch: fn(&Grid) -> usize, length: usize| {
            may_join && [&input, &output].iter().all(|grid| pitch(grid) == length * grid.format.pixel_bytes())
        };
        let (mut length, mut count, mut images) =
            (region.columns.len(), region.rows.len(), region.images.len());
        if follows(|grid| grid.pitch.row, length) {
            (length, count) = (length * count, 1);
        }
        if count == 1 && follows(|grid| grid.pitch.image, length) {
            (length, images) = (length * images, 1);
        }
        Self {
            input,
            output,
            runs: Runs { length, count: count as u32, first: region.rows.start as u32 },
            images,
        }
    }

    pub fn items(&self) -> usize {
        self.runs.length * self.runs.count as usize * self.images
    }

    pub fn launch(&self, shape: SpanShape) -> Launch {
        let (spans, runs) = (self.runs.length.div_ceil(32 * shape.items), self.runs.count as usize);
        let grid = |along: usize| [spans.div_ceil(along), runs.div_ceil(shape.warps / along), self.images];
        // The warps of a block share out spans and runs in the way that leaves the fewest idle.
        let splits = (0..=shape.warps.ilog2()).map(|power| shape.warps >> power);
        let along = splits.min_by_key(|&along| grid(along)[0] * grid(along)[1]).unwrap_or(shape.warps);
        Launch { grid: grid(along), block: [32, along, shape.warps / along], shared_bytes: 0 }
    }

    pub fn parameters(&self) -> Parameters {
        Parameters::default().image(&self.input).image(&self.output).value(self.runs)
    }
}

pub(super) fn run(stage: &Stage, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    match stage.sampling {
        Sampling::Full => whole_pixels(stage, queue, source, target),
        Sampling::Yuv(packing) => yuv(stage, packing, queue, source, target),
        Sampling::Bayer(mosaic) => demosaic(stage, mosaic, queue, source, target),
    }
}

fn is_planar(stage: &Stage) -> bool {
    stage.output.shape.layout == Layout::Planar
}

/// With the macros of `results.cuh`.
fn kernel(
    file: &'static KernelFile,
    entry: &'static str,
    stage: &Stage,
    walk: &Walk,
    shape: SpanShape,
) -> Kernel {
    // The chroma of so many pixels of I420 fills a chunk.
    const WHOLE_PIXELS: usize = 32;
    // Whole pixels gain nothing by it: on an H200, `matrix-batch` takes 6% longer.
    let is_aligned = stage.sampling != Sampling::Full
        && walk.input.alignment().min(walk.output.alignment()) == 16
        && (stage.output.shape.width | walk.runs.length).is_multiple_of(WHOLE_PIXELS);
    Kernel::new(file, entry)
        .starting_early()
        .define("CONVERSION", &stage.conversion)
        .define("PLANAR", is_planar(stage))
        .define("ALIGNED", is_aligned)
        .define("PIXELS", shape.items)
        .define("WARPS", shape.warps)
}

fn whole_pixels(stage: &Stage, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (conversion, walk) = (&stage.conversion, Walk::new(source, target, true));
    let shape = tuning::for_conversion(queue, conversion, is_planar(stage), &walk);
    let kernel = kernel(&KERNEL, "convert_color", stage, &walk, shape)
        .define("GAMMA_TABLE", conversion.starts_with_table());
    queue.launch(&kernel, &walk.launch(shape), &walk.parameters().value(conversion.numbers()))
}

fn yuv(stage: &Stage, packing: Packing, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (conversion, walk) =
        (&stage.conversion, Walk::new(source, target, !stage.sampling.has_chroma_below()));
    let mut shape = tuning::for_conversion(queue, conversion, is_planar(stage), &walk);
    if packing == Packing::I420 {
        // A thread's Cb must fill a word.
        shape.items = shape.items.max(8 / conversion.input.dtype.size());
    }
    let kernel =
        kernel(&YUV, "convert_yuv", stage, &walk, shape).define("PACKING", format_args!("{packing:?}"));
    let parameters =
        walk.parameters().value(conversion.numbers()).value(target.region().columns.start as i32);
    queue.launch(&kernel, &walk.launch(shape), &parameters)
}

fn demosaic(stage: &Stage, mosaic: Mosaic, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (region, height) = (target.region(), stage.output.shape.height);
    let (first, last) = (inward(region.rows.start, height) / 2 * 2, inward(region.rows.end - 1, height));
    let bands = (last + 1 - first).div_ceil(tuning::BAYER_ROWS);
    let runs = Runs { length: region.columns.len(), count: bands as u32, first: first as u32 };
    let walk = Walk { input: *source.grid(), output: *target.grid(), runs, images: region.images.len() };
    let shape = tuning::for_mosaic(&stage.conversion, &walk);
    let kernel = kernel(&BAYER, "demosaic", stage, &walk, shape)
        .define("ROWS", tuning::BAYER_ROWS)
        .define("RED_ROW", mosaic.red_row)
        .define("RED_COLUMN", mosaic.red_column);
    let parameters = walk.parameters().value(stage.conversion.numbers()).region(region);
    queue.launch(&kernel, &walk.launch(shape), &parameters)
}
