//! Resizing on a GPU. Real sums take one launch where a tile fits shared memory. Pillow's two passes take one each.

mod axes;
mod tuning;

use std::ops::Range;

use axes::Axes;
use tuning::{BytesShape, ColumnsShape, FusedShape};

use super::axis::{Axis, Weighting};
use super::stage::{Arithmetic, ResizeStage};
use crate::gpu::{Buffer, Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Source, Target};
use crate::stage::conversion::WORDS_HEADER;
use crate::{DType, Format, Pitch, Result, Shape};

static AXIS_HEADER: KernelFile = kernel_file!("axis.cuh" as "resize_axis.cuh");
static COLUMNS_HEADER: KernelFile = kernel_file!("columns.cuh" as "resize_columns.cuh");
static PIXELS_HEADER: KernelFile = kernel_file!("pixels.cuh" as "resize_pixels.cuh");
static FUSED: KernelFile = kernel_file!(
    "fused.cu" as "resize_fused.cu",
    [&AXIS_HEADER, &COLUMNS_HEADER, &PIXELS_HEADER, &WORDS_HEADER]
);
static ALONG_Y: KernelFile =
    kernel_file!("along_y.cu" as "resize_along_y.cu", [&AXIS_HEADER, &COLUMNS_HEADER, &WORDS_HEADER]);
static ALONG_X: KernelFile =
    kernel_file!("along_x.cu" as "resize_along_x.cu", [&AXIS_HEADER, &PIXELS_HEADER]);
static BYTES: KernelFile = kernel_file!("bytes.cu" as "resize_bytes.cu", [&AXIS_HEADER, &WORDS_HEADER]);

/// The widest access.
const PACK_BYTES: usize = 16;
/// A thread takes so many channels together, and a launch's parameters hold so many means.
const FEW_CHANNELS: usize = 4;

pub(super) fn enqueue(stage: &ResizeStage, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let region = target.region();
    let (y, x) = (stage.y.part(&region.rows), stage.x.part(&region.columns));
    let (rows, columns) = (y.inputs(0..y.outputs()), x.inputs(0..x.outputs()));
    // The input is cropped to what is read, from a column that keeps its rows aligned.
    let columns = columns.start / PACK_BYTES * PACK_BYTES..columns.end;
    let input = cropped(source.grid(), &region.images, &rows, &columns);
    let output = cropped(target.grid(), &region.images, &region.rows, &region.columns);
    let sum = if let Arithmetic::Real(dtype) = stage.arithmetic { dtype } else { DType::I32 };
    let axes = Axes::new(queue, y.skipping(rows.start), x.skipping(columns.start), sum)?;
    let work = Work { stage, queue, axes };

    match stage.arithmetic {
        Arithmetic::Real(_) => match FusedShape::choose(queue, &work.axes, &input) {
            Some(shape) => work.fused(shape, &input, &output),
            None => {
                let (_memory, between) = work.scratch(&input, [y.outputs(), columns.len()], sum)?;
                work.along_y(&input, &between)?;
                work.along_x(&between, &output)
            }
        },
        Arithmetic::Bytes { .. } if y.side.is_kept() => work.along_x(&input, &output),
        Arithmetic::Bytes { .. } if x.side.is_kept() => {
            let kept = columns.end - x.outputs()..columns.end;
            work.along_y(&cropped(source.grid(), &region.images, &rows, &kept), &output)
        }
        Arithmetic::Bytes { y_first: true } => {
            let (_memory, between) = work.scratch(&input, [y.outputs(), columns.len()], DType::U8)?;
            work.along_y(&input, &between)?;
            work.along_x(&between, &output)
        }
        Arithmetic::Bytes { y_first: false } => {
            let (_memory, between) = work.scratch(&input, [rows.len(), x.outputs()], DType::U8)?;
            work.along_x(&input, &between)?;
            work.along_y(&between, &output)
        }
    }
}

/// A box of pixels as an image of its own.
fn cropped(grid: &Grid, images: &Range<usize>, rows: &Range<usize>, columns: &Range<usize>) -> Grid {
    let shape = Shape { batch: images.len(), height: rows.len(), width: columns.len(), ..grid.format.shape };
    let origin = grid.address(images.start, 0, rows.start as isize, columns.start);
    Grid { origin, format: Format::new(shape, grid.format.dtype), ..*grid }
}

struct Work<'a> {
    stage: &'a ResizeStage,
    queue: &'a Queue,
    axes: Axes,
}

impl Work<'_> {
    /// Images like `input` of another size and type, with aligned rows.
    fn scratch(&self, input: &Grid, [height, width]: [usize; 2], dtype: DType) -> Result<(Buffer, Grid)> {
        let format = Format::new(Shape { height, width, ..input.format.shape }, dtype);
        let pitch = Pitch::of_rows(format.shape, format.row_bytes().next_multiple_of(PACK_BYTES));
        let memory = self.queue.allocate(pitch.image * format.shape.batch)?;
        let grid = Grid { origin: memory.address(), format, pitch, ..*input };
        Ok((memory, grid))
    }

    fn fused(&self, shape: FusedShape, input: &Grid, output: &Grid) -> Result<()> {
        let tile = shape.tile(&self.axes, input.format);
        let kernel =
            summing_columns(self.axes.kernel(&FUSED, "resize_fused"), input, shape.count, shape.ahead);
        let kernel = (self.summing_pixels(kernel, input, shape.rows))
            .define("THREADS", shape.threads)
            .define("CAPACITY", tile.capacity)
            .define("WHOLE_SUMS", self.has_whole_sums());
        let (_scales, parameters) = self.pixel_parameters(input, output)?;
        let Shape { height, width, .. } = output.format.shape;
        let grid = [width.div_ceil(tile.width), height.div_ceil(shape.rows), all_planes(input)];
        let launch = Launch { grid, block: [shape.threads, 1, 1], shared_bytes: 0 };
        self.queue.launch(&kernel, &launch, &parameters.value(tile.width as i32))
    }

    /// Whether the pass along y can be in integers: see `columns.cuh`.
    fn has_whole_sums(&self) -> bool {
        /// The first with `dp2a`.
        const ARCHITECTURE: u32 = 61;
        let Weighting::Trapezoid(trapezoid) = self.axes.y.weighting else { return false };
        // With 8 bits of value, the sums fit f32's 24 bits, or a u32.
        let most_total = if self.axes.sum == DType::F32 { 1 << 16 } else { 1 << 24 };
        let is_small = trapezoid.unit * f64::from(most_total) >= 1.0 && trapezoid.cap <= i64::from(u16::MAX);
        self.stage.input.dtype == DType::U8 && is_small && self.queue.limits().architecture >= ARCHITECTURE
    }

    fn along_y(&self, input: &Grid, output: &Grid) -> Result<()> {
        let ColumnsShape { count, ahead, threads, rows } =
            ColumnsShape::choose(self.queue, &self.axes, input, output);
        let (shape, dtype) = (output.format.shape, output.format.dtype);
        let kernel = summing_columns(self.axes.kernel(&ALONG_Y, "resize_along_y"), input, count, ahead)
            .define("OUT", dtype)
            .define("WHOLE_SUMS", false)
            .define("WHOLE_STORES", output.alignment() >= PACK_BYTES.min(count * dtype.size()));
        let length = shape.width * shape.interleaved();
        let parameters = self.axes.add_y(Parameters::default().image(input).image(output));
        let grid = [length.div_ceil(count * threads), shape.height.div_ceil(rows), all_planes(input)];
        let launch = Launch { grid, block: [threads, rows, 1], shared_bytes: 0 };
        self.queue.launch(&kernel, &launch, &parameters.value([length as i32, shape.planes() as i32]))
    }

    fn along_x(&self, input: &Grid, output: &Grid) -> Result<()> {
        const THREADS: usize = 64;
        if let Some(shape) = BytesShape::choose(self.queue, &self.axes, input) {
            return self.bytes(shape, input, output);
        }
        let kernel = self.axes.kernel(&ALONG_X, "resize_along_x").define("IN", input.format.dtype);
        let Shape { height, width, .. } = output.format.shape;
        let blocks_in_row =
            (width * input.format.shape.interleaved() / group(input.format)).div_ceil(THREADS);
        let (_scales, parameters) = self.pixel_parameters(input, output)?;
        let grid = [blocks_in_row * height, 1, all_planes(input)];
        let launch = Launch { grid, block: [THREADS, 1, 1], shared_bytes: 0 };
        self.queue.launch(
            &self.summing_pixels(kernel, input, 1),
            &launch,
            &parameters.value(blocks_in_row as u32),
        )
    }

    fn bytes(&self, shape: BytesShape, input: &Grid, output: &Grid) -> Result<()> {
        let size = output.format.shape;
        let kernel = (self.axes.kernel(&BYTES, "resize_bytes"))
            .define("CHANNELS", size.interleaved())
            .define("THREADS", shape.threads)
            .define("SHARERS", shape.sharers)
            .define("QUADS", shape.quads)
            .define("PIXELS", shape.pixels)
            .define("AHEAD", shape.ahead)
            .define(
                "ROW_ALIGNMENT",
                input.alignment().min(1 << (shape.pixels * size.interleaved()).trailing_zeros()),
            );
        let (blocks_in_row, runs) =
            (size.width.div_ceil(shape.threads / shape.sharers), shape.runs(&self.axes.x));
        let rows = shape.rows(&self.axes.x);
        let counts = [size.planes(), blocks_in_row, rows, runs, (1usize << 32).div_ceil(runs)];
        let parameters = self.axes.add_x(Parameters::default().image(input).image(output));
        let parameters = parameters.value(counts.map(|count| count as u32));
        let grid = [blocks_in_row * size.height.div_ceil(rows), 1, all_planes(input)];
        let shared_bytes = rows * runs * shape.pixels * size.interleaved();
        let launch = Launch { grid, block: [shape.threads, 1, 1], shared_bytes };
        self.queue.launch(&kernel, &launch, &parameters)
    }

    /// Defines what `pixels.cuh` needs.
    fn summing_pixels(&self, kernel: Kernel, input: &Grid, rows: usize) -> Kernel {
        kernel
            .define("OUT", self.stage.output.dtype)
            .define("TENSOR", !self.stage.scales.is_empty())
            .define("GROUP", group(input.format))
            .define("ROWS", rows)
    }

    /// Those that the kernels with `pixels.cuh` start with, and the memory that they point to.
    fn pixel_parameters(&self, input: &Grid, output: &Grid) -> Result<(Option<Buffer>, Parameters)> {
        let mut scales = self.stage.scales.clone();
        scales.resize(scales.len().max(FEW_CHANNELS), [0.0, 1.0]);
        let narrow = Vec::from_iter(scales.as_flattened().iter().map(|&number| number as f32));
        let words: &[u32] = if self.axes.sum == DType::F64 {
            bytemuck::cast_slice(&scales)
        } else {
            bytemuck::cast_slice(&narrow)
        };
        let many = (scales.len() > FEW_CHANNELS).then(|| self.queue.table(words)).transpose()?;
        let (axes, shape) = (&self.axes, input.format.shape);
        let parameters = (axes.add_x(axes.add_y(Parameters::default().image(input).image(output))))
            .value(many.as_ref().map_or(0, Buffer::address))
            .array(&words[..words.len() / scales.len() * FEW_CHANNELS])
            .value([shape.interleaved() as i32, shape.planes() as i32]);
        Ok((many, parameters))
    }
}

/// Defines what `columns.cuh` needs.
fn summing_columns(kernel: Kernel, input: &Grid, count: usize, ahead: usize) -> Kernel {
    let dtype = input.format.dtype;
    let alignment = input.alignment().min(count * dtype.size());
    kernel
        .define("IN", dtype)
        .define("VALUES", count)
        .define("ROW_ALIGNMENT", alignment)
        .define("AHEAD", ahead)
}

/// The channels that a thread takes together.
fn group(input: Format) -> usize {
    Some(input.shape.interleaved()).filter(|&channels| channels <= FEW_CHANNELS).unwrap_or(1)
}

fn all_planes(grid: &Grid) -> usize {
    grid.format.shape.batch * grid.format.shape.planes()
}
