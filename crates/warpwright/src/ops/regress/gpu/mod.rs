//! The regression filter on a GPU. Small surfaces share their launches, and large ones go in strips that
//! fit the memory.

mod fit;
mod form;
mod kernels;
mod median;
mod memory;
mod shrink;
mod tables;
mod tuning;

use kernels::Kernels;
use memory::{Allowance, Group, window_bytes};
use tables::Tables;

use super::model::{Model, Place, cut, share};
use super::{Passes, Results};
use crate::exec::Run;
use crate::gpu::{Buffer, Queue};
use crate::image::Region;
use crate::{DType, Error, Format, Image, Result, Shape};

/// Counts on all the device's memory at first, and on a quarter as much whenever it runs out. Says how
/// each group of surfaces ended.
pub(super) fn regress(
    run: &Run,
    queue: &Queue,
    model: &Model,
    input: &Image,
    results: &mut Results,
) -> Result<Vec<Passes>> {
    let mut bytes = queue.limits().memory_bytes.min(queue.cap.as_ref().map_or(usize::MAX, |cap| cap.limit));
    loop {
        match attempt(run, queue, model, input, results, Allowance::new(bytes)) {
            // With less than a row's worth, strips are as short as they can be.
            Err(Error::OutOfMemory(_)) if bytes > 64 * model.x.pixels => bytes /= 4,
            outcome => return outcome,
        }
    }
}

fn attempt(
    run: &Run,
    queue: &Queue,
    model: &Model,
    input: &Image,
    results: &mut Results,
    mut allowance: Allowance,
) -> Result<Vec<Passes>> {
    let shape = input.shape();
    let visiting: usize = results.iter().flatten().chain([input]).map(window_bytes).sum();
    let most = allowance.group(shape, scratch_bytes(model), visiting * shape.height * shape.width);
    let mut stages = Stages::new(Kernels::new(queue, model, input.dtype(), most), &mut allowance)?;
    // Every pass reads the input twice, and every channel visits the results, so copies of both pay.
    let mut stand_in = |image: &Image| {
        let format = Format::new(image.shape().with_batch(most.images), image.dtype());
        let fits = !image.is_on_device() && allowance.take(format);
        fits.then(|| Image::on_device(queue, format)).transpose()
    };
    let mut uploaded = stand_in(input)?;
    let [mean, residual] = results.each_ref().map(|image| image.as_ref().map_or(Ok(None), &mut stand_in));
    let mut stand_ins = [mean?, residual?];

    let (mut input, mut passes) = (input.reborrow(), Vec::new());
    for images in cut(shape.batch, most.images) {
        let run = share(run, &images, shape.batch);
        let first_images = Region::whole(shape.with_batch(images.len()));
        let own = Region { images, ..first_images.clone() };
        let input = input.part_mut(own.clone())?;
        let mut uploaded = part(&mut uploaded, &first_images)?;
        uploaded.iter_mut().try_for_each(|uploaded| uploaded.copy_from(&input))?;

        let target = |stand_in, result| match part(stand_in, &first_images)? {
            None => part(result, &own),
            some => Ok(some),
        };
        let ([first, second], [mean, residual]) = (&mut stand_ins, &mut *results);
        let mut targets = [target(first, mean)?, target(second, residual)?];
        for channels in cut(shape.channels, most.channels) {
            stages.kernels.group = Group { images: own.images.len(), channels: channels.len() };
            let (run, place) = (share(&run, &channels, shape.channels), Place::of(shape, channels.start));
            passes.push(stages.filter(&run, uploaded.as_ref().unwrap_or(&input), place, &mut targets)?);
        }
        drop(targets);
        for (stand_in, result) in stand_ins.iter_mut().zip(results.iter_mut()) {
            if let (Some(stand_in), Some(mut result)) = (part(stand_in, &first_images)?, part(result, &own)?)
            {
                result.copy_from(&stand_in)?;
            }
        }
    }
    Ok(passes)
}

fn part<'a>(image: &'a mut Option<Image>, region: &Region) -> Result<Option<Image<'a>>> {
    image.as_mut().map(|image| image.part_mut(region.clone())).transpose()
}

/// The device memory that one surface needs if nothing is cut into strips.
fn scratch_bytes(model: &Model) -> usize {
    let (x, y) = (&model.x, &model.y);
    let between =
        if model.is_direct() { 0 } else { (2 * x.pixels).max(x.nodes * model.moments().next_multiple_of(4)) };
    let robust = if model.is_robust() { median::ROBUST_WORDS + x.pixels * y.pixels } else { 0 };
    y.nodes * (2 * x.nodes + between) * kernels::real(model).size() + 4 * robust + form::bytes(model)
}

/// The first of the surfaces that a pass reads, and the pass's number from 0.
#[derive(Clone, Copy)]
struct Pass<'a> {
    input: &'a Image<'a>,
    place: Place,
    number: usize,
}

/// What the stages of one call share. Its images have room for the largest group.
struct Stages<'a> {
    kernels: Kernels<'a>,
    strip_bytes: usize,
    /// The tables along x and y, which may be the same.
    axes: [Tables<'a>; 2],
    /// The forms, the sums that they come from, and the tables. Allocating takes time, so they share it.
    small: Buffer,
    /// Where the sums start.
    sums: usize,
    /// A row for each surface.
    robust: Option<Image<'static>>,
    /// The weight and the weight times the height at each node.
    grid: Image<'static>,
    /// What robust passes hand to each other.
    residuals: Option<Image<'static>>,
}

impl<'a> Stages<'a> {
    fn new(kernels: Kernels<'a>, allowance: &mut Allowance) -> Result<Self> {
        let (queue, model, x, y) = (kernels.queue, kernels.model, &kernels.model.x, &kernels.model.y);
        let surfaces = kernels.group.surfaces();
        let forms = (surfaces * form::bytes(model)).next_multiple_of(16);
        let tables = [x, y].map(|axis| Tables::bytes(model, axis));
        let small = queue.allocate(forms + tables[0] + if x.has_tables_of(y) { 0 } else { tables[1] })?;
        let across = Tables::at(model, x, small.address() + forms);
        let down = Tables::at(model, y, across.address + if x.has_tables_of(y) { 0 } else { tables[0] });
        // Those along x come with the form.
        if down.address != across.address {
            down.write(&kernels)?;
        }
        let each = |height, width, channels, dtype| {
            Format::new(Shape::new(height, width, channels).with_batch(surfaces), dtype)
        };
        let robust = Format::new(Shape::new(surfaces, median::ROBUST_WORDS, 1), DType::I32);
        let residuals = each(y.pixels, x.pixels, 1, DType::F32);
        Ok(Self {
            strip_bytes: allowance.strip,
            axes: [across, down],
            sums: small.address() + surfaces * form::FORM_BYTES,
            small,
            robust: model.is_robust().then(|| Image::on_device(queue, robust)).transpose()?,
            grid: allowance.image(queue, each(y.nodes, x.nodes, 2, kernels::real(model)))?,
            residuals: model.is_robust().then(|| allowance.image(queue, residuals)).transpose()?,
            kernels,
        })
    }

    /// Filters the group of surfaces from `place` on. Under the stop rule, one that has settled sits out the
    /// passes before the group's last, and so gets the results that it would get alone.
    fn filter(&mut self, run: &Run, input: &Image, place: Place, results: &mut Results) -> Result<Passes> {
        let model = self.kernels.model;
        if model.is_robust() {
            self.fences(&run.part(0.0..0.0), input, place)?;
        }
        self.form(&run.part(0.0..0.0), input, place)?;
        model.iterate(run, |run, number, last| {
            let pass = Pass { input, place, number };
            self.shrink(&run.part(0.0..0.2), pass)?;
            if last {
                return self.fit(&run.part(0.2..1.0), pass, results).map(|()| false);
            }
            self.fit(&run.part(0.2..1.0), pass, &mut [None, None])?;
            self.median(&run.part(1.0..1.0), number)?;
            Ok(model.stops_early && self.has_settled()?)
        })
    }

    /// The `Axis` of `common.cuh` along x and y.
    fn axes(&self) -> [[usize; 5]; 2] {
        self.axes.each_ref().map(Tables::parameter)
    }

    /// The addresses of the first `Form` and the first `Robust` of `common.cuh`.
    fn state(&self) -> [usize; 2] {
        [self.small.address(), self.robust.as_ref().map_or(0, |robust| robust.as_ptr() as usize)]
    }

    /// How many items of `bytes` for each surface fit in one of `shares` of a strip's memory; at least one.
    fn room(&self, shares: usize, bytes: usize) -> usize {
        let room = self.strip_bytes / shares / self.kernels.group.surfaces();
        room.checked_div(bytes).map_or(usize::MAX, |count| count.max(1))
    }

    /// The device memory for each pixel of a window on the input and on the residuals.
    fn input_bytes(&self, pass: Pass) -> usize {
        window_bytes(pass.input) + self.residuals.as_ref().map_or(0, window_bytes)
    }
}
