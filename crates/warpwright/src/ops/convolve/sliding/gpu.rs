//! The launches of `tiled.cu` and `one_axis.cu`.

use super::{CHAIN, GROUP, Window, by_axis, groups, takes_one_kernel, whole};
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::image::{Region, Source, Target};
use crate::ops::convolve::Filter;
use crate::ops::convolve::gpu::rows;
use crate::stage::border;
use crate::{Border, DType, Error, Format, Image, Result, Shape};

static SUMS: KernelFile = kernel_file!("sums.cuh" as "sliding_sums.cuh");
static TILED: KernelFile = kernel_file!("tiled.cu" as "sliding_tiled.cu", [&SUMS, &border::HEADER]);
static ONE_AXIS: KernelFile = kernel_file!("one_axis.cu" as "sliding_one_axis.cu", [&SUMS, &border::HEADER]);

/// A line of each length, from the longest whose group fits every card's shared memory.
const LINE_BYTES: [usize; 3] = [2048, 1024, 512];
/// With more totals than this in a thread's registers, a multiprocessor holds half the threads.
const FEW_TOTALS: usize = 10;
const THREADS_OF_ONE_AXIS: usize = 128;
/// The most between two axes, unless memory is short.
const SCRATCH_BYTES: usize = 256 << 20;

/// The groups that a strip makes from a line of `threads` values, if they are at least a third of it.
fn strip_groups(filter: &Filter, threads: usize) -> Option<usize> {
    let groups = (threads / GROUP).saturating_sub(filter.along_x.taps.len().div_ceil(GROUP));
    (3 * groups * GROUP >= threads).then_some(groups)
}

pub(super) fn fits_a_tile(filter: &Filter) -> bool {
    Window::of(&filter.along_y).blocks <= CHAIN
        && strip_groups(filter, LINE_BYTES[0] / filter.real.size()).is_some()
}

pub(super) fn run(filter: &Filter, queue: &Queue, source: &Source, target: &mut Target) -> Result<()> {
    if takes_one_kernel(filter) {
        return one_kernel(filter, queue, source, target);
    }
    let (passes, mut pending) = (by_axis(filter), vec![target.region().clone()]);
    while let Some(band) = pending.pop() {
        let can_halve = band.images.len() * band.rows.len() > 1;
        if !can_halve || sums_format(filter, &band).bytes() <= SCRATCH_BYTES {
            match both_axes(&passes, queue, source, &target.part(band.clone())) {
                Ok(()) => continue,
                Err(Error::OutOfMemory(_)) if can_halve => {}
                Err(error) => return Err(error),
            }
        }
        pending.extend(band.split(2, 0));
    }
    Ok(())
}

/// Whole sums pass from one axis to the other unscaled, in whole rows of i32.
fn sums_format(filter: &Filter, band: &Region) -> Format {
    Format::new(Shape { batch: band.images.len(), height: band.rows.len(), ..filter.shape() }, DType::I32)
}

fn both_axes([down, across]: &[Filter; 2], queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (band @ Region { images, rows, .. }, between) = (target.region(), down.writer.output());
    let mut sums = Image::on_device(queue, sums_format(down, band))?;
    one_kernel(down, queue, source, &sums.target()?.placed(between, images.start, rows.start))?;
    one_kernel(across, queue, &sums.source().placed(between, images.start, rows.start as isize), target)
}

fn one_kernel(filter: &Filter, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    if fits_a_tile(filter) {
        tiled(filter, queue, source, target)
    } else {
        one_axis(filter, queue, source, target)
    }
}

fn kernel(filter: &Filter, file: &'static KernelFile, entry: &'static str, threads: usize) -> Kernel {
    Kernel::new(file, entry)
        .define("REAL", filter.real)
        .define("IN", filter.reader.input().dtype)
        .define("OUT", filter.writer.output().dtype)
        .define("GROUP", GROUP)
        .define("CHAIN", CHAIN)
        .define("CONSTANT", filter.border == Border::Constant)
        .define("THREADS", threads)
}

/// Adds a `Window` for each of the `weights`, and the border's constant.
fn add_numbers(parameters: Parameters, filter: &Filter, weights: &[f64]) -> Parameters {
    match filter.real {
        DType::I32 => {
            parameters.array(&vec![whole::scale(filter); weights.len()]).value(filter.constant as i32)
        }
        DType::F32 => {
            weights.iter().chain([&filter.constant]).fold(parameters, |all, &number| all.value(number as f32))
        }
        _ => parameters.array(weights).value(filter.constant),
    }
}

fn tiled(filter: &Filter, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (region, shape, Filter { along_x, along_y, .. }) = (target.region(), filter.shape(), filter);
    let (across, down) = (groups(&region.columns).len(), groups(&region.rows).len());
    let lines = LINE_BYTES.into_iter().map(|bytes| bytes / filter.real.size());
    let (threads, strip) = lines
        .filter_map(|threads| Some((threads, strip_groups(filter, threads)?)))
        .min_by_key(|&(threads, strip)| across.div_ceil(strip) * threads)
        .expect("the longest line fits");
    let blocks = Window::of(along_y).blocks;
    let resident = LINE_BYTES[0] / filter.real.size() / threads * if blocks <= FEW_TOTALS { 2 } else { 1 };

    // Blocks run in waves, and each starts by summing the rows above it.
    let (strips, planes) =
        (across.div_ceil(strip) * shape.interleaved(), region.images.len() * shape.planes());
    let wave = resident * queue.limits().multiprocessors;
    let time =
        |&each: &usize| (strips * planes * down.div_ceil(each)).div_ceil(wave) * (each + 1 + blocks / 3);
    let block_groups = (1..=down.min(4 * (blocks + GROUP))).min_by_key(time).unwrap_or(1);

    let kernel = kernel(filter, &TILED, "sliding_tiled", threads)
        .starting_early()
        .define("TAPS_X", along_x.taps.len())
        .define("TAPS_Y", along_y.taps.len())
        .define("STRIP_GROUPS", strip)
        .define("RESIDENT", resident);
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(rows(filter.border, along_y, region.rows.end, &source.held_rows()))
        .value([along_x.before, block_groups, shape.interleaved(), shape.planes()].map(|value| value as i32));
    let parameters = add_numbers(parameters, filter, &[along_y.taps[0], along_x.taps[0]]);
    let grid = [strips, down.div_ceil(block_groups), planes];
    queue.launch(&kernel, &Launch { grid, block: [threads, 1, 1], shared_bytes: 0 }, &parameters)
}

fn one_axis(filter: &Filter, queue: &Queue, source: &Source, target: &Target) -> Result<()> {
    let (region, shape, is_down) = (target.region(), filter.shape(), filter.along_x.is_identity());
    let (pass, outputs, lines, held) = match is_down {
        true => (&filter.along_y, &region.rows, region.columns.len(), source.held_rows()),
        false => (&filter.along_x, &region.columns, region.rows.len(), 0..shape.width as isize),
    };
    let (channels, planes) = (shape.interleaved(), region.images.len() * shape.planes());
    let blocks = groups(outputs).len() + Window::of(pass).blocks - 1;
    let totals = queue.allocate(planes * lines * channels * blocks * filter.real.size())?;
    let parameters = Parameters::default()
        .image(source.grid())
        .image(target.grid())
        .region(region)
        .value(rows(filter.border, pass, outputs.end, &held))
        .value([channels as i32, shape.planes() as i32, blocks as i32]);
    let parameters = add_numbers(parameters, filter, &[pass.taps[0]]).value(totals.address());
    for (entry, count) in [("sliding_totals", blocks), ("sliding_groups", groups(outputs).len())] {
        let kernel = kernel(filter, &ONE_AXIS, entry, THREADS_OF_ONE_AXIS)
            .define("TAPS", pass.taps.len())
            .define("DOWN", is_down);
        let (side_by_side, others) = if is_down { (lines, count) } else { (count, lines) };
        let grid = [(side_by_side * channels).div_ceil(THREADS_OF_ONE_AXIS), others, planes];
        queue.launch(
            &kernel,
            &Launch { grid, block: [THREADS_OF_ONE_AXIS, 1, 1], shared_bytes: 0 },
            &parameters,
        )?;
    }
    Ok(())
}
