//! The launches of `median.cu`.

use super::Stages;
use super::kernels::MEDIAN;
use super::memory::{SCRATCH, Window, window_bytes};
use super::tuning::{BATCH, MEDIAN_BINS, MEDIAN_THREADS};
use crate::Result;
use crate::exec::Run;
use crate::gpu::Launch;
use crate::ops::regress::model::cut;
use crate::stage::Cost;

/// The size of `Robust` in `common.cuh`, in words of 32 bits.
pub(super) const ROBUST_WORDS: usize = 14 + 4 * MEDIAN_BINS;
const ROUNDS: i32 = 3;
/// The residuals that a block counts at a time.
const CHUNK: usize = MEDIAN_THREADS * BATCH;

impl Stages<'_> {
    /// Sets the biweight's limit from the residuals that pass `number` left.
    pub(super) fn median(&self, run: &Run, number: usize) -> Result<()> {
        let Some(residuals) = &self.residuals else { return Ok(()) };
        let (kernels, queue, shape) = (&self.kernels, self.kernels.queue, residuals.shape());
        let (robust, stops_early) = (self.state()[1], kernels.model.stops_early);
        let [count, pick] =
            ["regress_median_count", "regress_median_pick"].map(|entry| kernels.get(&MEDIAN, entry));
        let cost = Cost { bytes: 4.0 * CHUNK as f64, operations: 20.0 * CHUNK as f64, f64_operations: 0.0 };
        for round in 0..ROUNDS {
            for rows in cut(shape.height, self.room(1, shape.width * window_bytes(residuals))) {
                let window = Window::read(queue, residuals, SCRATCH, [rows.clone(), 0..shape.width])?;
                let (mut planes, values) = (window.planes, rows.len() * shape.width);
                planes[0] = planes[0].wrapping_add(rows.start * planes[1]);
                kernels.launch_sliced(
                    run,
                    &count,
                    [0..values.div_ceil(CHUNK), 0..1],
                    cost,
                    |slice, parameters| {
                        let most = (8 * queue.limits().multiprocessors).div_ceil(slice.images.len());
                        (
                            Launch::linear(slice.rows.len().min(most), MEDIAN_THREADS),
                            parameters.value(planes).value(values).value(round).value(robust),
                        )
                    },
                )?;
            }
            kernels.launch_for_each(run, &pick, MEDIAN_THREADS, |parameters| {
                parameters.value([round, number as i32, stops_early.into()]).value(robust)
            })?;
        }
        Ok(())
    }

    /// Whether the whole group has. It waits for the last median.
    pub(super) fn has_settled(&self) -> Result<bool> {
        let Some(robust) = &self.robust else { return Ok(true) };
        Ok(!robust.crop(0..self.kernels.group.surfaces(), 0..1)?.to_vec::<i32>()?.contains(&0))
    }
}
