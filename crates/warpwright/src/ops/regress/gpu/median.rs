//! The launches of `median.cu`.

use super::Stages;
use super::kernels::MEDIAN;
use super::memory::{SCRATCH, Window, window_bytes};
use super::tuning::{BATCH, MEDIAN_BINS, MEDIAN_THREADS};
use crate::Result;
use crate::exec::Run;
use crate::gpu::{Launch, Parameters};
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
        let (kernels, queue, shape, robust) =
            (&self.kernels, self.kernels.queue, residuals.shape(), self.state()[1]);
        let [count, pick] =
            ["regress_median_count", "regress_median_pick"].map(|entry| kernels.get(&MEDIAN, entry));
        let cost = Cost { bytes: 4.0 * CHUNK as f64, operations: 20.0 * CHUNK as f64, f64_operations: 0.0 };
        for round in 0..ROUNDS {
            for rows in cut(shape.height, self.room(1, shape.width * window_bytes(residuals))) {
                let window = Window::read(queue, residuals, SCRATCH, [rows.clone(), 0..shape.width])?;
                let [origin, pitch, _] = window.plane;
                let values = [origin.wrapping_add(rows.start * pitch), rows.len() * shape.width];
                let chunks = 0..values[1].div_ceil(CHUNK);
                kernels.launch_sliced(run, &count, [chunks, 0..1], cost, |slice, parameters| {
                    let blocks = slice.rows.len().min(8 * queue.limits().multiprocessors);
                    (
                        Launch::linear(blocks, MEDIAN_THREADS),
                        parameters.value(values).value(round).value(robust),
                    )
                })?;
            }
            let parameters = Parameters::default().value([round, number as i32]).value(robust);
            queue.launch(&pick, &Launch::linear(1, MEDIAN_THREADS), &parameters)?;
        }
        Ok(())
    }

    /// Waits for the last median.
    pub(super) fn has_settled(&self) -> Result<bool> {
        Ok(self.robust.crop(0..1, 0..1)?.to_vec::<i32>()? != [0])
    }
}
