//! Finding the fastest launch shapes for a card.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::timing::{Rotation, time};
use super::{Workload, real_gpu};
use crate::gpu::{Trial, lock};
use crate::{Device, Error, Result};

/// A shape must beat the built-in one by more than the noise of a timing.
const MARGIN: f64 = 0.99;

/// The launch shapes that were tried for one case of one kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The kernel and the kind of input.
    pub case: String,
    /// Each shape and the time of the whole call with it. The built-in shape is first.
    pub shapes: Vec<(String, Duration)>,
    /// The index of the shape to use.
    pub chosen: usize,
}

/// Times every launch shape that a workload's kernels offer, and verifies the result of the fastest.
/// Cases that `earlier` has already are left out.
pub fn tune(device: &Device, workload: &Workload, earlier: &[Tuned]) -> Result<Vec<Tuned>> {
    let queue = real_gpu(device)?;
    let mut rotation = Rotation::new(device, workload)?;
    let forcing = |forced: &BTreeMap<String, usize>| {
        let (mut device, trial) =
            (device.clone(), Arc::new(Trial { forced: forced.clone(), ..Trial::default() }));
        device.settings.trial = Some(trial.clone());
        (device, trial)
    };
    let mut forced: BTreeMap<_, _> = earlier.iter().map(|tuned| (tuned.case.clone(), tuned.chosen)).collect();
    let (survey, trial) = forcing(&forced);
    rotation.call(&survey)?;

    let mut results = Vec::new();
    for (case, shapes) in lock(&trial.offered).iter() {
        if forced.contains_key(case) {
            continue;
        }
        let with_shape =
            |index| forcing(&forced.clone().into_iter().chain([(case.clone(), index)]).collect()).0;
        let candidates: Vec<Device> = (0..shapes.len()).map(with_shape).collect();
        // Compiling takes far longer than timing, so it is done on all cores first.
        let threads =
            (queue.limits().memory_bytes / 8 / workload.format().bytes()).min(device.settings.threads);
        let (input, cpu) = (rotation.input()?, Device::cpu());
        cpu.run("tune", &[])?.each(threads, candidates.clone(), |device| {
            device.apply(&*workload.operation, &input).map(drop)
        })?;
        drop(input);

        let times = candidates
            .iter()
            .map(|device| time(device, || rotation.call(device)))
            .collect::<Result<Vec<_>>>()?;
        let fastest = (0..times.len()).min_by_key(|&index| times[index]).unwrap_or(0);
        let chosen = if times[fastest] < times[0].mul_f64(MARGIN) { fastest } else { 0 };
        forced.insert(case.clone(), chosen);
        results.push(Tuned {
            case: case.clone(),
            shapes: shapes.iter().cloned().zip(times).collect(),
            chosen,
        });
    }
    rotation.call(&forcing(&forced).0.with_verify(true))?;
    Ok(results)
}

/// Makes this kind of card use the chosen shapes from now on. Returns the file; deleting it undoes that.
pub fn store_tuning(device: &Device, tuned: &[Tuned]) -> Result<PathBuf> {
    let chosen = tuned
        .iter()
        .filter_map(|tuned| Some((tuned.case.clone(), tuned.shapes.get(tuned.chosen)?.0.clone())));
    real_gpu(device)?.store_choices(chosen.collect()).map_err(|error| Error::Storage(error.into()))
}
