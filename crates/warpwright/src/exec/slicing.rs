//! Cutting GPU work into launches that stay under the budget.

use super::Run;
use crate::Result;
use crate::gpu::{GRID_SIDE, Queue, Timing};
use crate::image::{Region, Target};
use crate::stage::Cost;

/// Slices aim at this share of the budget, which leaves room for a wrong estimate.
const AIM: f64 = 0.5;
/// Slices expected to take less of the budget are not worth timing.
const TIMED_SHARE: f64 = 0.05;

impl Run<'_> {
    /// Calls `enqueue` on slices of `target` that each fit the launch budget and a grid. It waits between
    /// long slices only if the caller waits in any case or has asked for progress.
    pub(crate) fn sliced(
        &self,
        queue: &Queue,
        target: &mut Target,
        cost: Cost,
        halo: usize,
        enqueue: &mut dyn FnMut(&mut Target) -> Result<()>,
    ) -> Result<()> {
        let (region, planes) = (target.region().clone(), target.format().shape.planes());
        self.sliced_region(queue, region, planes, cost, halo, &mut |slice| enqueue(&mut target.part(slice)))
    }

    /// As [`Self::sliced`], for a kernel whose output is no image.
    pub(crate) fn sliced_region(
        &self,
        queue: &Queue,
        whole: Region,
        planes: usize,
        cost: Cost,
        halo: usize,
        enqueue: &mut dyn FnMut(Region) -> Result<()>,
    ) -> Result<()> {
        let budget = self.settings.launch_budget.as_secs_f64();
        let pixel_seconds = cost.gpu_seconds(queue.limits());
        let (stage, pace) = ((self.operation, pixel_seconds.to_bits()), &queue.card.pace);
        let (total, mut done) = (whole.pixels(), 0);

        let mut pending = vec![whole];
        while let Some(region) = pending.pop() {
            let ideal_seconds = pixel_seconds * region.pixels() as f64;
            let share = ideal_seconds * pace.slowdown(stage) / budget;
            let pieces = pieces(&region, planes, (share / AIM).ceil() as usize, halo);
            if pieces.len() > 1 {
                pending.extend(pieces.into_iter().rev());
                continue;
            }
            done += region.pixels();
            let timed = share > TIMED_SHARE && !queue.card.is_simulated() && !queue.is_capturing()?;
            let start = timed.then(|| queue.record()).transpose()?;
            enqueue(region)?;
            if let Some(start) = start {
                let end = queue.record()?;
                if !pending.is_empty() && (self.waits || self.settings.progress.is_some()) {
                    end.wait()?;
                }
                pace.add(Timing { stage, ideal_seconds, start, end });
            }
            self.report(done as f64 / total as f64)?;
        }
        Ok(())
    }
}

/// Fewer than two pieces mean that the region goes as it is.
fn pieces(region: &Region, planes: usize, parts: usize, halo: usize) -> Vec<Region> {
    let parts = parts.max(region.images.len().div_ceil(GRID_SIDE / planes));
    if parts > 1 {
        // A few at a time, so that the rest are cut by a corrected estimate.
        region.split(parts.min(8), halo)
    } else if region.rows.len() > GRID_SIDE {
        region.split_rows(region.rows.len().div_ceil(GRID_SIDE))
    } else {
        Vec::new()
    }
}
