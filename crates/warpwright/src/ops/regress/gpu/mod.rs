//! The regression filter on a GPU. Each stage works in strips that fit the memory.

mod fit;
mod form;
mod kernels;
mod median;
mod memory;
mod shrink;
mod tuning;

use kernels::{Kernels, Tables};
use memory::{Allowance, window_bytes};
use tuning::Crowding;

use super::model::{Model, Place, each_surface};
use super::{Passes, Results};
use crate::exec::Run;
use crate::gpu::{Buffer, Queue};
use crate::{DType, Error, Format, Image, Result, Shape};

/// Counts on all the device's memory at first, and on a quarter as much whenever it runs out.
pub(super) fn regress(
    run: &Run,
    queue: &Queue,
    model: &Model,
    input: &Image,
    results: &mut Results,
) -> Result<Vec<Passes>> {
    let mut bytes = queue.limits().memory_bytes.min(queue.cap.as_ref().map_or(usize::MAX, |cap| cap.limit));
    loop {
        let kernels =
            Kernels { queue, model, input: input.dtype(), crowding: Crowding::choose(queue, model) };
        match attempt(run, kernels, input, results, Allowance::new(bytes)) {
            // With less than a row's worth, strips are as short as they can be.
            Err(Error::OutOfMemory(_)) if bytes > 64 * model.x.pixels => bytes /= 4,
            outcome => return outcome,
        }
    }
}

fn attempt(
    run: &Run,
    kernels: Kernels,
    input: &Image,
    results: &mut Results,
    mut allowance: Allowance,
) -> Result<Vec<Passes>> {
    let queue = kernels.queue;
    let mut stages = Stages::new(kernels, &mut allowance)?;
    // Every pass reads the input twice, and every channel visits the results, so copies of both pay.
    let mut stand_in = |image: &Image| {
        let fits = !image.is_on_device() && allowance.take(image.format());
        fits.then(|| Image::on_device(queue, image.format())).transpose()
    };
    let mut uploaded = stand_in(input)?;
    let [mean, residual] = results.each_ref().map(|image| image.as_ref().map_or(Ok(None), &mut stand_in));
    let mut stand_ins = [mean?, residual?];
    uploaded.iter_mut().try_for_each(|uploaded| uploaded.copy_from(input))?;

    let passes = {
        let chosen = stand_ins.iter_mut().zip(results.iter_mut());
        let mut chosen = chosen.map(|(stand_in, result)| {
            stand_in.as_mut().map(Image::reborrow_mut).or(result.as_mut().map(Image::reborrow_mut))
        });
        let mut targets = std::array::from_fn(|_| chosen.next().flatten());
        let input = uploaded.as_ref().unwrap_or(input);
        each_surface(run, input.shape(), |run, place| stages.filter(run, input, place, &mut targets))?
    };
    for (stand_in, result) in stand_ins.iter().zip(results) {
        if let (Some(stand_in), Some(result)) = (stand_in, result) {
            result.copy_from(stand_in)?;
        }
    }
    Ok(passes)
}

/// The surface that a pass reads, and the pass's number from 0.
#[derive(Clone, Copy)]
struct Pass<'a> {
    input: &'a Image<'a>,
    place: Place,
    number: usize,
}

/// What the stages of one call share.
struct Stages<'a> {
    kernels: Kernels<'a>,
    strip_bytes: usize,
    /// The `Axis` of `common.cuh` along x and y.
    axes: [[usize; 5]; 2],
    _tables: (Tables, Option<Tables>),
    form: Buffer,
    robust: Image<'static>,
    /// The weight and the weight times the height at each node.
    grid: Image<'static>,
    /// What robust passes hand to each other.
    residuals: Option<Image<'static>>,
}

impl<'a> Stages<'a> {
    fn new(kernels: Kernels<'a>, allowance: &mut Allowance) -> Result<Self> {
        let (queue, model, x, y) = (kernels.queue, kernels.model, &kernels.model.x, &kernels.model.y);
        let across = kernels.tables(x)?;
        let down = (!x.has_tables_of(y)).then(|| kernels.tables(y)).transpose()?;
        let robust = Shape::new(1, if model.is_robust() { median::ROBUST_WORDS } else { 1 }, 1);
        let residuals = Format::new(Shape::new(y.pixels, x.pixels, 1), DType::F32);
        Ok(Self {
            strip_bytes: allowance.strip,
            axes: [across.parameter(x), down.as_ref().unwrap_or(&across).parameter(y)],
            _tables: (across, down),
            form: queue.allocate(form::FORM_BYTES)?,
            robust: Image::on_device(queue, Format::new(robust, DType::I32))?,
            grid: allowance.image(queue, Format::new(Shape::new(y.nodes, x.nodes, 2), kernels.real()))?,
            residuals: model.is_robust().then(|| allowance.image(queue, residuals)).transpose()?,
            kernels,
        })
    }

    fn filter(&mut self, run: &Run, input: &Image, place: Place, results: &mut Results) -> Result<Passes> {
        let model = self.kernels.model;
        if model.is_robust() {
            self.fences(run, input, place)?;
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

    /// The addresses of the `Form` and the `Robust` of `common.cuh`.
    fn state(&self) -> [usize; 2] {
        [self.form.address(), self.robust.as_ptr() as usize]
    }

    /// How many items of `bytes` each fit in one of `shares` of a strip's memory; at least one.
    fn room(&self, shares: usize, bytes: usize) -> usize {
        (self.strip_bytes / shares).checked_div(bytes).map_or(usize::MAX, |count| count.max(1))
    }

    /// The device memory for each pixel of a window on the input and on the residuals.
    fn input_bytes(&self, pass: Pass) -> usize {
        window_bytes(pass.input) + self.residuals.as_ref().map_or(0, window_bytes)
    }
}
