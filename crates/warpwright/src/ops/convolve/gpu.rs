//! Launch plans: one tiled kernel where a block can hold the filter, and two transposing passes otherwise.

use std::fmt;
use std::ops::Range;

use super::taps::{GROUP, PART, Pass};
use super::tiling::{LEAST_SHARED_BYTES, Tiling, gcd, tilings};
use super::weigh::filtered_constant;
use super::{Border, Filter, tuning};
use crate::gpu::{Buffer, Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Memory, Region, Source, Target};
use crate::ops::color;
use crate::simd::{Real, SimdLevel};
use crate::stage::border;
use crate::stage::conversion::{self, WORDS_HEADER};
use crate::{Error, Format, Pitch, Result, Shape};

pub(super) static LOADS_HEADER: KernelFile = kernel_file!("loads.cuh");
static TILED: KernelFile = kernel_file!(
    "tiled.cu" as "convolve_tiled.cu",
    [&border::HEADER, &WORDS_HEADER, &conversion::HEADER, &LOADS_HEADER, &color::HEADER, &color::FUNCTOR_HEADER]
);
static LONG: KernelFile = kernel_file!("long.cu" as "convolve_long.cu", [&border::HEADER, &WORDS_HEADER]);

/// What lies between the two passes of a long filter, unless memory is short.
const SCRATCH_BYTES: usize = 256 << 20;
/// From here on, the start and the end of a launch matter little.
const LARGE_VALUES: usize = 1 << 23;

pub(super) fn run<R: Real>(
    filter: &Filter,
    queue: &Queue,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (region, shape, card) = (target.region(), filter.shape(), queue.limits());
    let case = Case { filter, large: region.pixels() * shape.channels > LARGE_VALUES };
    let mut tilings = tilings(filter, case.large, card.shared_bytes_per_block).peekable();
    if tilings.peek().is_none() {
        return TwoPasses::<R>::new(filter, queue)?.run(source, target);
    }
    let tiling = queue.tuned(format_args!("convolve {case}"), tilings);
    let values = region.columns.len() * shape.interleaved();
    let tiling = tiling.fitted_to(filter, values, card.shared_bytes_per_block);
    let most = queue.tuned(format_args!("convolve {case}, rows"), tuning::most_block_rows(filter));
    let strips = values.div_ceil(tiling.width) * region.images.len() * shape.planes();
    let block_rows = tiling.block_rows(most, strips, region.rows.len(), card.multiprocessors);
    run_tiled::<R>(filter, &tiling, block_rows, queue, source, target)
}

/// What decides the best shape.
struct Case<'a> {
    filter: &'a Filter,
    large: bool,
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Filter { reader, writer, along_x, along_y, .. } = self.filter;
        let (input, size) = (reader.input(), if self.large { "large" } else { "small" });
        let (taps_y, taps_x, output) = (along_y.taps.len(), along_x.taps.len(), writer.output().dtype);
        write!(f, "{}x{} to {output}, {taps_y}x{taps_x} taps, {size}", input.dtype, input.shape.interleaved())
    }
}

impl fmt::Debug for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape.fmt(f)
    }
}

/// `Rows` in `border.cuh`, for outputs that end at `end`.
pub(super) fn rows(border: Border, pass: &Pass, end: usize, held: &Range<isize>) -> [i32; 5] {
    border.kernel_rows(pass.before, end - 1 + pass.halo() - pass.before, held)
}

/// The largest power of two, up to 16, that divides `bytes` and the address of `column` in every row.
pub(super) fn alignment(grid: &Grid, column: usize, bytes: usize) -> usize {
    gcd(gcd(grid.alignment(), column * grid.format.pixel_bytes()), bytes)
}

fn run_tiled<R: Real>(
    filter: &Filter,
    tiling: &Tiling,
    block_rows: usize,
    queue: &Queue,
    source: &Source,
    target: &Target,
) -> Result<()> {
    let (region, shape) = (target.region(), filter.shape());
    let values = region.columns.len() * shape.interleaved();
    let staged = values % tiling.stored() != 0
        || alignment(target.grid(), region.columns.start, tiling.stored_bytes) < gcd(16, tiling.stored_bytes);
    let (reader, writer) = (filter.reader.loading(R::DTYPE), filter.writer.storing(R::DTYPE));
    let kernel = (tiling.define(Kernel::new(&TILED, "convolve_tiled").starting_early(), staged))
        .define("REAL", R::DTYPE)
        .define("READER", &reader.name)
        .define("WRITER", &writer.name)
        .define("CHANNELS", shape.interleaved())
        .define("GROUP", GROUP)
        .define("TAPS_X", filter.along_x.taps.len())
        .define("TAPS_Y", filter.along_y.taps.len())
        .define("CONSTANT", filter.border == Border::Constant)
        .define("LOAD_ALIGNMENT", alignment(source.grid(), region.columns.start, tiling.loaded_bytes));
    let launch = Launch {
        grid: [
            values.div_ceil(tiling.width),
            region.rows.len().div_ceil(block_rows),
            region.images.len() * shape.planes(),
        ],
        block: [tiling.shape.threads, 1, 1],
        shared_bytes: tiling.shared_bytes(staged, block_rows),
    };
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(rows(filter.border, &filter.along_y, region.rows.end, &source.held_rows()))
        .value([block_rows as i32, shape.planes() as i32])
        .value(R::from_f64(filter.constant))
        .array(&filter.along_x.rounded::<R>())
        .array(&filter.along_y.rounded::<R>())
        .array(&reader.words)
        .array(&writer.words);
    queue.launch(&kernel, &launch, &parameters)
}

struct TwoPasses<'a, R> {
    filter: &'a Filter,
    queue: &'a Queue,
    /// Along y and along x: the offset of the taps in the table, and the value outside the image.
    passes: [(usize, R); 2],
    table: Buffer,
}

impl<'a, R: Real> TwoPasses<'a, R> {
    fn new(filter: &'a Filter, queue: &'a Queue) -> Result<Self> {
        let (mut taps, constant) = (filter.along_y.rounded::<R>(), R::from_f64(filter.constant));
        let constant_column = match filter.border {
            Border::Constant => filtered_constant(SimdLevel::best(), &taps, constant),
            _ => constant,
        };
        let passes = [(0, constant), (size_of_val(&taps[..]), constant_column)];
        taps.extend(filter.along_x.rounded::<R>());
        Ok(Self { filter, queue, passes, table: queue.table(&taps)? })
    }

    fn run(&self, source: &Source, target: &Target) -> Result<()> {
        let mut pending = vec![target.region().clone()];
        while let Some(region) = pending.pop() {
            let columns = self.columns_for(&region);
            let shape = Shape {
                batch: region.images.len(),
                height: columns.len(),
                width: region.rows.len(),
                ..self.filter.shape()
            };
            let pitch = Pitch::of_rows(shape, Format::new(shape, R::DTYPE).row_bytes().next_multiple_of(32));
            let (bytes, halves) = (shape.batch * pitch.image, || region.split(2, 0));
            if bytes > SCRATCH_BYTES && halves().len() > 1 {
                pending.extend(halves());
                continue;
            }
            match self.queue.allocate(bytes) {
                Ok(scratch) => self.both_passes(source, target.grid(), &region, columns, &scratch, pitch)?,
                Err(Error::OutOfMemory(_)) if halves().len() > 1 => pending.extend(halves()),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The columns that the first pass computes. They leave the image only to wrap round it.
    fn columns_for(&self, region: &Region) -> Range<isize> {
        let (columns, width) =
            (self.filter.along_x.inputs(region.columns.clone()), self.filter.shape().width);
        match self.filter.border {
            Border::Wrap if columns.len() < width => columns,
            Border::Wrap => 0..width as isize,
            _ => columns.start.max(0)..columns.end.min(width as isize),
        }
    }

    fn both_passes(
        &self,
        source: &Source,
        output: &Grid,
        region: &Region,
        columns: Range<isize>,
        scratch: &Buffer,
        pitch: Pitch,
    ) -> Result<()> {
        let shape = self.filter.shape();
        let format = Format::new(Shape { height: shape.width, width: shape.height, ..shape }, R::DTYPE);
        let mut between = Grid { origin: 0, memory: Memory::Device, format, pitch };
        let offset = between.address(region.images.start, 0, columns.start, region.rows.start);
        between.origin = scratch.address().wrapping_sub(offset);
        let rows = region.rows.start as isize..region.rows.end as isize;
        let down = Block { images: &region.images, along: &region.rows, across: &columns };
        self.pass(0, source.grid(), &source.held_rows(), &between, down)?;
        let across = Block { images: &region.images, along: &region.columns, across: &rows };
        self.pass(1, &between, &columns, output, across)
    }

    fn pass(
        &self,
        index: usize,
        input: &Grid,
        held: &Range<isize>,
        output: &Grid,
        block: Block,
    ) -> Result<()> {
        let (filter, shape) = (self.filter, self.filter.shape());
        let (pass, (table_offset, outside)) = ([&filter.along_y, &filter.along_x][index], self.passes[index]);
        let fits =
            |&(threads, step): &(usize, usize)| 2 * threads * step * size_of::<R>() < LEAST_SHARED_BYTES;
        let shapes = tuning::LONG_SHAPES.iter().copied().filter(fits);
        let (threads, step) = self.queue.tuned(format_args!("convolve {} in two passes", R::DTYPE), shapes);
        let kernel = Kernel::new(&LONG, "convolve_long")
            .define("REAL", R::DTYPE)
            .define("IN", input.format.dtype)
            .define("OUT", output.format.dtype)
            .define("CHANNELS", shape.interleaved())
            .define("GROUP", GROUP)
            .define("PART", PART)
            .define("PITCH", if i32::try_from(input.pitch.row).is_ok() { "i32" } else { "i64" })
            .define("TAPS", pass.taps.len())
            .define("CONSTANT", filter.border == Border::Constant)
            .define("THREADS", threads)
            .define("STEP_ROWS", step);
        let Block { images, along, across } = block;
        let blocks =
            (across.len() * shape.interleaved()).div_ceil(32) * along.len().div_ceil(threads / 32 * step);
        let grid = [blocks, 1, images.len() * shape.planes()];
        let parameters = Parameters::default()
            .image(input)
            .image(output)
            .value([images.start, images.len(), along.start, along.len()].map(|value| value as i32))
            .value([across.start as i32, across.len() as i32])
            .value(rows(filter.border, pass, along.end, held))
            .value(shape.planes() as i32)
            .value(outside)
            .value(self.table.address() + table_offset);
        self.queue.launch(&kernel, &Launch { grid, block: [threads, 1, 1], shared_bytes: 0 }, &parameters)
    }
}

/// The outputs of one pass, along the taps and across them.
struct Block<'a> {
    images: &'a Range<usize>,
    along: &'a Range<usize>,
    across: &'a Range<isize>,
}
