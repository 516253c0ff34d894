//! The regression filter on a GPU.

mod kernels;
mod memory;
mod stages;
mod tuning;

use memory::Allowance;
use stages::Stages;

use super::model::{Model, each_surface};
use super::{Passes, Results};
use crate::exec::Run;
use crate::gpu::Queue;
use crate::{Error, Image, Result};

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
    let output = results.iter().flatten().next().map_or(input.dtype(), Image::dtype);
    let mut stages = Stages::new(queue, model, [input.dtype(), output], &mut allowance)?;
    // Every pass reads the input twice, and every channel visits the results.
    let mut stand_in = |image: &Image| {
        (!image.is_on_device() && allowance.take(image.format()))
            .then(|| Image::on_device(queue, image.format()))
            .transpose()
    };
    let mut uploaded = stand_in(input)?;
    let [mean, residual] = results.each_ref().map(|image| image.as_ref().map_or(Ok(None), &mut stand_in));
    let mut stand_ins = [mean?, residual?];
    uploaded.iter_mut().try_for_each(|uploaded| uploaded.copy_from(input))?;
    let input = uploaded.as_ref().unwrap_or(input);

    let mut chosen = stand_ins.iter_mut().zip(results.iter_mut()).map(|(stand_in, result)| {
        stand_in.as_mut().map(Image::reborrow_mut).or(result.as_mut().map(Image::reborrow_mut))
    });
    let mut targets: Results = std::array::from_fn(|_| chosen.next().flatten());
    let passes = each_surface(run, input.shape(), |run, place| {
        stages.form(&run.part(0.0..0.0), input, place)?;
        model.iterate(run, |run, pass, last| {
            stages.shrink(&run.part(0.0..0.2), input, place, pass)?;
            let mut none = [None, None];
            stages.fit(
                &run.part(0.2..1.0),
                input,
                place,
                pass,
                if last { &mut targets } else { &mut none },
            )?;
            if !last {
                stages.median(&run.part(1.0..1.0), pass)?;
            }
            Ok(!last && model.stops_early && stages.has_settled()?)
        })
    })?;
    drop(targets);

    for (stand_in, result) in stand_ins.iter().zip(results) {
        if let (Some(stand_in), Some(result)) = (stand_in, result) {
            result.copy_from(stand_in)?;
        }
    }
    Ok(passes)
}
