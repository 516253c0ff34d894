//! Launch plans. A warp takes a span of a row: see `span.cuh`.

use bytemuck::{Pod, Zeroable};

use super::Stage;
use super::tuning::{self, SpanShape};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Source, Target};
use crate::{Layout, Result};

pub(crate) static HEADER: KernelFile = kernel_file!("color.cuh");
pub(super) static SPAN_HEADER: KernelFile = kernel_file!("span.cuh");
static KERNEL: KernelFile = kernel_file!("kernel.cu" as "color.cu", [&HEADER, &SPAN_HEADER]);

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
    /// Both start at the region's first pixel.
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
    let (conversion, walk) = (&stage.conversion, Walk::new(source, target, !stage.nv12));
    let planar = stage.output.shape.layout == Layout::Planar;
    let shape = tuning::for_conversion(queue, conversion, planar, &walk);
    let kernel = Kernel::new(&KERNEL, "convert_color")
        .starting_early()
        .define("CONVERSION", conversion)
        .define("PLANAR", planar)
        .define("NV12", stage.nv12)
        .define("GAMMA_TABLE", conversion.starts_with_table())
        .define("PIXELS", shape.items)
        .define("WARPS", shape.warps);
    queue.launch(&kernel, &walk.launch(shape), &walk.parameters().value(conversion.numbers()))
}
