//! Benchmarks and tuning: what `warpwright bench` and `warpwright tune` run.

mod timing;
mod transfer;
mod tune;
mod workload;

use std::sync::Arc;
use std::time::Duration;

use timing::{Rotation, time};
pub use transfer::{TransferRates, transfer_rates};
pub use tune::{Tuned, store_tuning, tune};
pub(crate) use workload::noise;
pub use workload::{Suite, Workload};

use crate::exec::Stores;
use crate::gpu::{LaunchLog, Queue, lock};
use crate::{DType, Device, Error, Format, Result, Shape};

/// The workloads of a suite. Their names and sizes may change from one release to the next.
pub fn workloads(suite: Suite) -> Vec<Workload> {
    crate::ops::FAMILIES
        .iter()
        .flat_map(|family| (family.workloads)())
        .chain(crate::pipeline::workloads())
        .filter(|workload| workload.suite == suite)
        .collect()
}

/// One workload's result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// The median time of a call. On a GPU it is device time, with inputs that are not in the cache.
    pub time: Duration,
    /// The least traffic: each input read once and each output written once.
    pub bytes: usize,
    /// Each launch of one call: its kernel, and its time between two events, which adds a few microseconds.
    pub launches: Vec<(&'static str, Duration)>,
}

/// Verifies a workload's result against the CPU's, then times it. The CPU itself is verified on an input
/// of up to 2 MiB, because its plainest instruction set is slow.
pub fn measure(device: &Device, workload: &Workload) -> Result<Measurement> {
    let (mut rotation, verifying) = (Rotation::new(device, workload)?, device.clone().with_verify(true));
    match device.queue() {
        Some(_) => rotation.call(&verifying)?,
        None => Rotation::new(device, &workload.clone().within(2 << 20))?.call(&verifying)?,
    }
    let time = time(device, || rotation.call(device))?;
    let launches = launches(device, |logged| rotation.call(logged))?;
    let bytes = workload.format().bytes() + workload.operation.output_format(workload.format())?.bytes();
    Ok(Measurement { time, bytes, launches })
}

/// The kernel and the time of each launch that `work` makes on the device that it is given.
pub fn launches(
    device: &Device,
    work: impl FnOnce(&Device) -> Result<()>,
) -> Result<Vec<(&'static str, Duration)>> {
    let (mut logged, log) = (device.clone(), Arc::new(LaunchLog::default()));
    logged.settings.log = Some(log.clone());
    work(&logged)?;
    lock(&log).iter().map(|(kernel, start, end)| Ok((*kernel, end.wait_and_time_since(start)?))).collect()
}

/// Bytes read and written in a second by a large copy within the device's memory.
pub fn copy_rate(device: &Device) -> Result<f64> {
    let rows = match device.queue() {
        Some(queue) if queue.card.is_simulated() => 1,
        Some(queue) => (queue.limits().memory_bytes >> 23).clamp(1, 1024),
        None => 256,
    };
    let format = Format::new(Shape::new(rows, 1 << 20, 1), DType::U8);
    let (from, mut to) = (device.upload(&noise(format, 0.0)?)?, device.zeros(format)?);
    let run = device.run("copy", &[])?;
    let copy = || {
        if from.is_on_device() {
            to.copy_from(&from)
        } else {
            run.copy_on_threads(&from.source(), &mut to.target()?, Stores::Cached)
        }
    };
    Ok(2.0 * format.bytes() as f64 / time(device, copy)?.as_secs_f64())
}

fn real_gpu(device: &Device) -> Result<Queue> {
    let queue = device.queue().filter(|queue| !queue.card.is_simulated());
    queue.ok_or_else(|| Error::invalid("device", format!("this measures a CUDA device, not {device}")))
}
