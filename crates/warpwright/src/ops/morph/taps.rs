//! Windows of any size on a GPU: a launch for each pass, with the levels in scratch memory.

use std::ops::Range;

use super::element::{Layer, Tap};
use super::{Stage, Writes};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Region, Source, Target};
use crate::ops::EXTREME_HEADER;
use crate::stage::{Stencil, volume};
use crate::{Error, Format, Pitch, Result, Shape};

static KERNEL: KernelFile = kernel_file!("taps.cu" as "morph_taps.cu", [&EXTREME_HEADER, &volume::HEADER]);

/// For all levels together, unless memory is short.
const SCRATCH_BYTES: usize = 512 << 20;
/// The taps that one launch's parameters hold.
const MOST_TAPS: usize = 128;
/// Rows in a block, and values for each thread: the quickest of three on an H200.
const SHAPE: (usize, usize) = (4, 16);
/// Only whole warps that lie inside a row take the quick way, so rows of fewer values get shorter ones.
const LONG_ROW: usize = 2048;
const SHAPE_FOR_SHORT_ROWS: (usize, usize) = (8, 4);
const WARP: usize = 32;

pub(super) fn extremes(
    stage: &Stage,
    queue: &Queue,
    source: &Source,
    target: &Target,
    region: Region,
) -> Result<()> {
    let plan = Plan { stage, queue, source: *source.grid(), output: *target.grid() };
    let mut pending = vec![region];
    while let Some(region) = pending.pop() {
        let levels = stage.element.layers.iter().map(|layer| layer.passes.len()).max().unwrap_or(0);
        let (scratch, level_bytes) = plan.scratch_for(&region);
        let halves = || region.split(2, stage.halo());
        if levels * level_bytes > SCRATCH_BYTES && halves().len() > 1 {
            pending.extend(halves());
            continue;
        }
        match queue.allocate(levels * level_bytes) {
            Ok(buffer) => {
                let scratch = Grid { origin: scratch.origin.wrapping_add(buffer.address()), ..scratch };
                plan.layers(&region, scratch, level_bytes)?;
            }
            Err(Error::OutOfMemory(_)) if halves().len() > 1 => pending.extend(halves()),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(super) fn copy_original(
    stage: &Stage,
    queue: &Queue,
    source: &Source,
    target: &Target,
    region: Region,
) -> Result<()> {
    let plan = Plan { stage, queue, source: *source.grid(), output: *target.grid() };
    let (first, width) = (moved_right(plan.source, stage.original_column()), stage.format.shape.width);
    let region = Region { columns: region.columns.start - width..region.columns.end - width, ..region };
    let output = moved_right(plan.output, width);
    plan.launch(Pass { first, rest: (first, 0), output, region, adds: false, subtracts: false }, &[[0; 4]])
}

struct Plan<'a> {
    stage: &'a Stage,
    queue: &'a Queue,
    source: Grid,
    output: Grid,
}

/// `Pass` in the kernel.
struct Pass {
    /// What level 0 is read from, and level 1 with the bytes from each further level to the next.
    first: Grid,
    rest: (Grid, usize),
    output: Grid,
    region: Region,
    /// Whether the output has extremes already.
    adds: bool,
    subtracts: bool,
}

pub(super) fn moved_right(grid: Grid, columns: usize) -> Grid {
    Grid { origin: grid.address(0, 0, 0, columns), ..grid }
}

impl Plan<'_> {
    fn around(&self, region: &Region, [down, across]: [usize; 2]) -> Region {
        let Shape { height, width, .. } = self.stage.format.shape;
        let widened = |range: &Range<usize>, by: usize, size: usize| {
            range.start.saturating_sub(by)..size.min(range.end + by)
        };
        let (rows, columns) = (widened(&region.rows, down, height), widened(&region.columns, across, width));
        Region { rows, columns, ..region.clone() }
    }

    /// One level for a region, as if it lay at address zero, and its size.
    fn scratch_for(&self, region: &Region) -> (Grid, usize) {
        let (format, [_, down, across]) = (self.stage.format, self.stage.element.radii);
        let Region { images, rows, columns } = self.around(region, [down, across]);
        let shape = Shape { batch: images.len(), height: rows.len(), width: columns.len(), ..format.shape };
        let pitch =
            Pitch::of_rows(shape, Format::new(shape, format.dtype).row_bytes().next_multiple_of(WARP));
        let grid = Grid { origin: 0, format, pitch, ..self.source };
        let origin = grid.address(images.start, 0, rows.start as isize, columns.start).wrapping_neg();
        (Grid { origin, ..grid }, images.len() * pitch.image)
    }

    fn layers(&self, region: &Region, scratch: Grid, level_bytes: usize) -> Result<()> {
        let level =
            |number: usize| Grid { origin: scratch.origin.wrapping_add(number * level_bytes), ..scratch };
        let layers = &self.stage.element.layers;
        for (number, layer @ Layer { slices, passes, .. }) in layers.iter().enumerate() {
            let margins = layer.margins();
            let pass = |first, index: usize| Pass {
                first,
                rest: (level(1), level_bytes),
                output: level(index),
                region: self.around(region, margins[index]),
                adds: false,
                subtracts: false,
            };
            let mut first = self.source;
            if slices.len() > 1 {
                self.launch(pass(first, 0), &Vec::from_iter(slices.iter().map(|&z| [0, z as i32, 0, 0])))?;
                first = level(0);
            }
            for (index, taps) in (1..).zip(passes) {
                let mut pass = pass(first, index);
                if index == passes.len() {
                    pass.subtracts = self.stage.writes == Writes::Difference && number + 1 == layers.len();
                    (pass.output, pass.adds) = (self.output, number > 0);
                }
                let taps = taps.iter().map(|&Tap { level, offset: [y, x] }| [level as i32, 0, y, x]);
                self.launch(pass, &Vec::from_iter(taps))?;
            }
        }
        Ok(())
    }

    /// Each tap is a level, and offsets along z, y and x.
    fn launch(&self, pass: Pass, taps: &[[i32; 4]]) -> Result<()> {
        let (stage, shape) = (self.stage, self.stage.format.shape);
        let (rows, values) =
            if shape.width * shape.interleaved() < LONG_ROW { SHAPE_FOR_SHORT_ROWS } else { SHAPE };
        let kernel = Kernel::new(&KERNEL, "morph_taps")
            .starting_early()
            .define("TYPE", stage.format.dtype)
            .define("CHANNELS", shape.interleaved())
            .define("IS_MAX", stage.is_max)
            .define("MOST_TAPS", MOST_TAPS)
            .define("VALUES", values);
        let grid = [
            (pass.region.columns.len() * shape.interleaved()).div_ceil(WARP * values),
            pass.region.rows.len().div_ceil(rows),
            pass.region.images.len() * shape.planes(),
        ];
        for (number, some) in taps.chunks(MOST_TAPS).enumerate() {
            let mut table = [[0; 4]; MOST_TAPS];
            table[..some.len()].copy_from_slice(some);
            let is_last = (number + 1) * MOST_TAPS >= taps.len();
            let parameters = Parameters::default()
                .image(&pass.first)
                .image(&pass.rest.0)
                .image(&pass.output)
                .image(&moved_right(self.source, stage.original_column()))
                .value(pass.rest.1)
                .region(&pass.region)
                .value(stage.stack.for_kernel())
                .value([shape.width, shape.planes(), some.len()].map(|count| count as i32))
                .value([pass.adds || number > 0, pass.subtracts && is_last].map(i32::from))
                .value(0i32)
                .array(&table);
            self.queue.launch(
                &kernel,
                &Launch { grid, block: [WARP, rows, 1], shared_bytes: 0 },
                &parameters,
            )?;
        }
        Ok(())
    }
}
