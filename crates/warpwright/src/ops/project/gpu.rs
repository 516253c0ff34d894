//! Projection on a GPU. Small planes have too few values to keep memory busy, so threads share a deep volume: in
//! parts if the order cannot matter, and else in a relay.

use super::{ProjectOp, ProjectStage};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Grid, Region, Source, Target};
use crate::ops::{EXTREME_HEADER, RELAY_BLOCK, RELAY_HEADER};
use crate::{DType, Error, Format, Pitch, Result, Shape};

static KERNEL: KernelFile = kernel_file!("kernel.cu" as "project.cu", [&EXTREME_HEADER, &RELAY_HEADER]);

/// The widest access.
const PACK_BYTES: usize = 16;
const THREADS: usize = 128;
/// Of each plane, for a multiprocessor to have enough loads in flight.
const AMPLE_BYTES: usize = 16 << 10;
/// With more than this, a relay's barriers cost more than its loads gain.
const RELAY_BYTES: usize = 1 << 10;
/// With less than this, a float's sum takes a thread of its own, which has many loads in flight.
const SINGLY_BYTES: usize = 8 << 10;
/// The fewest planes in a part. A volume that is shared has at least four times as many.
const PART_DEPTH: usize = 32;
/// So many values of 32 bits add up exactly in f64.
const DEEPEST_EXACT_SUM: usize = 1 << 22;

pub(super) fn enqueue(stage: &ProjectStage, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    Plan { stage, queue, input: *source.grid(), output: *target.grid(), region: target.region().clone() }
        .enqueue()
}

/// How threads share a plane's values.
#[derive(Clone, Copy, PartialEq)]
enum Threads {
    Packs,
    Singly,
    Relay,
}

struct Plan<'a> {
    stage: &'a ProjectStage,
    queue: &'a Queue,
    input: Grid,
    output: Grid,
    region: Region,
}

impl Plan<'_> {
    fn enqueue(&self) -> Result<()> {
        let (stage, limits, shape) = (self.stage, self.queue.limits(), self.stage.output.shape);
        if stage.depth < 4 * PART_DEPTH {
            return self.launch(stage.depth, Threads::Packs);
        }
        let plane_bytes = self.region.pixels() * shape.channels * stage.from.size();
        let is_exact = !stage.from.is_float() && stage.depth <= DEEPEST_EXACT_SUM;
        if !is_exact && matches!(stage.op, ProjectOp::Sum | ProjectOp::Mean) {
            let threads = match plane_bytes / limits.multiprocessors {
                ..RELAY_BYTES => Threads::Relay,
                RELAY_BYTES..SINGLY_BYTES => Threads::Singly,
                _ => Threads::Packs,
            };
            return self.launch(stage.depth, threads);
        }
        let parts = (AMPLE_BYTES * limits.multiprocessors / plane_bytes)
            .min(stage.depth / PART_DEPTH)
            .min(limits.grid[2] / (self.region.images.len() * shape.planes()));
        match (parts > 1).then(|| self.in_parts(stage.depth.div_ceil(parts))) {
            // Parts only save time, so a lack of room for them is no error.
            None | Some(Err(Error::OutOfMemory(_))) => self.launch(stage.depth, Threads::Packs),
            Some(outcome) => outcome,
        }
    }

    /// Projects each part into scratch memory, and then those results.
    fn in_parts(&self, part_depth: usize) -> Result<()> {
        let (stage, Region { images, rows, columns }) = (self.stage, self.region.clone());
        let parts = stage.depth.div_ceil(part_depth);
        let shape = Shape {
            batch: parts * images.len(),
            height: rows.len(),
            width: columns.len(),
            ..stage.output.shape
        };
        let pitch =
            Pitch::of_rows(shape, Format::new(shape, stage.held).row_bytes().next_multiple_of(PACK_BYTES));
        let buffer = self.queue.allocate(shape.batch * pitch.image)?;
        let format = Format::new(stage.output.shape.with_batch(parts * stage.output.shape.batch), stage.held);
        let unplaced = Grid { origin: 0, format, pitch, ..self.output };
        let corner = unplaced.address(parts * images.start, 0, rows.start as isize, columns.start);
        let scratch = Grid { origin: buffer.address().wrapping_sub(corner), ..unplaced };

        let op = if stage.op == ProjectOp::Mean { ProjectOp::Sum } else { stage.op };
        let region = Region { images: parts * images.start..parts * images.end, rows, columns };
        let first = ProjectStage { op, output: format, ..*stage };
        Plan { stage: &first, output: scratch, region, ..*self }.launch(part_depth, Threads::Packs)?;
        let second = ProjectStage { depth: parts, from: stage.held, ..*stage };
        Plan { stage: &second, input: scratch, region: self.region.clone(), ..*self }.enqueue()
    }

    fn launch(&self, part_depth: usize, threads: Threads) -> Result<()> {
        let (stage, region, shape) = (self.stage, &self.region, self.stage.output.shape);
        let (left, values) =
            (region.columns.start * shape.interleaved(), region.columns.len() * shape.interleaved());
        // The most values at a time that both sides' rows are aligned for, and that the region is a multiple of.
        let fits = |count: &usize| {
            let is_aligned =
                |grid: &Grid| grid.alignment() >= PACK_BYTES.min(count * grid.format.dtype.size());
            is_aligned(&self.input) && is_aligned(&self.output) && (left | values).is_multiple_of(*count)
        };
        let count = [16, 8, 4, 2]
            .into_iter()
            .filter(|count| threads == Threads::Packs && count * stage.from.size() <= PACK_BYTES)
            .find(fits);
        let count = count.unwrap_or(1);
        let across = (values / count).next_power_of_two().min(THREADS);
        let (block, rows) = match threads {
            Threads::Relay => (RELAY_BLOCK, 1),
            _ => ([across, THREADS / across, 1], THREADS / across),
        };

        let kernel = Kernel::new(&KERNEL, "project")
            .starting_early()
            .define("OP", stage.op.name().to_uppercase() + "_OP")
            .define("IN", stage.from)
            .define("HELD", if stage.held.is_float() { stage.held } else { DType::I32 })
            .define("OUT", stage.output.dtype)
            .define("COUNT", count)
            .define("THREADS", block[0] * block[1])
            .define("RELAY_WARPS", block[1] / rows);
        let grid = [
            (values / count).div_ceil(block[0]),
            region.rows.len().div_ceil(rows),
            region.images.len() * shape.planes(),
        ];
        let parts = stage.depth.div_ceil(part_depth);
        let numbers = [shape.interleaved(), shape.planes(), stage.depth, stage.divisor, parts, part_depth];
        let parameters = Parameters::default().image(&self.input).image(&self.output).region(region);
        let launch = Launch { grid, block, shared_bytes: 0 };
        self.queue.launch(&kernel, &launch, &parameters.value(numbers.map(|number| number as i32)))
    }
}
