//! How a call is timed.

use std::time::{Duration, Instant};

use super::Workload;
use crate::gpu::{Kernel, KernelFile, Launch, Parameters, Queue, kernel_file};
use crate::{Device, Image, Result};

static SPIN: KernelFile = kernel_file!("spin.cu");

const RUNS: usize = 5;
const RUN_SECONDS: f64 = 0.004;
/// More would overflow the driver's queue, and let the host's pace into the figure.
const MOST_CALLS_IN_A_RUN: usize = 50;

/// The median time of one call. On a GPU it is device time: the calls wait behind a spinning kernel.
pub(super) fn time(device: &Device, mut call: impl FnMut() -> Result<()>) -> Result<Duration> {
    let queue = device.queue().filter(|queue| !queue.card.is_simulated());
    call()?;
    device.synchronize()?;
    let start = Instant::now();
    call()?;
    let enqueuing = start.elapsed();
    device.synchronize()?;
    let calls = ((RUN_SECONDS / start.elapsed().as_secs_f64()) as usize).clamp(1, MOST_CALLS_IN_A_RUN) as u32;

    let mut run = || (0..calls).try_for_each(|_| call());
    let times = (0..RUNS).map(|_| match &queue {
        Some(queue) => device_time(queue, 2 * calls * enqueuing, &mut run),
        None => {
            let start = Instant::now();
            run().map(|()| start.elapsed())
        }
    });
    let mut times = times.collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2] / calls)
}

fn device_time(queue: &Queue, head_start: Duration, run: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let nanoseconds = head_start.clamp(Duration::from_millis(1), Duration::from_millis(30)).as_nanos() as u64;
    queue.launch(
        &Kernel::new(&SPIN, "spin"),
        &Launch::linear(1, 1),
        &Parameters::default().value(nanoseconds),
    )?;
    let start = queue.record()?;
    run()?;
    queue.record()?.wait_and_time_since(&start)
}

/// A workload's images on a device. On a GPU there are enough copies that no call finds its own in the cache.
pub(super) struct Rotation<'a> {
    workload: &'a Workload,
    copies: Vec<(Image<'static>, Image<'static>)>,
    next: usize,
}

impl<'a> Rotation<'a> {
    pub fn new(device: &Device, workload: &'a Workload) -> Result<Self> {
        let result = workload.operation.output_format(workload.format())?;
        let cache_bytes = device
            .queue()
            .filter(|queue| !queue.card.is_simulated())
            .map_or(0, |queue| queue.limits().cache_bytes);
        let count = (3 * cache_bytes).div_ceil(workload.format().bytes()).clamp(1, 512);
        let mut copies = vec![(device.upload(&workload.buffer()?)?, device.zeros(result)?)];
        for _ in 1..count {
            copies.push((device.upload(&copies[0].0)?, device.zeros(result)?));
        }
        Ok(Self { workload, copies, next: 0 })
    }

    pub fn call(&mut self, device: &Device) -> Result<()> {
        self.next = (self.next + 1) % self.copies.len();
        let (buffer, output) = &mut self.copies[self.next];
        device.apply_into(&*self.workload.operation, &self.workload.input_in(buffer)?, output)
    }

    pub fn input(&self) -> Result<Image<'_>> {
        self.workload.input_in(&self.copies[0].0)
    }
}
