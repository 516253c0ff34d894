//! Bounds the work of a check. Past the budget, each launch is checked on a sample of its blocks.
//!
//! The blocks that are left out leave wrong values behind. So all device memory is then marked as uninitialised,
//! and a launch's findings stand only if no such value steered it. The program is stopped before it reads a result.

use std::collections::HashSet;
use std::time::Duration;

use warpwright_sim::{Cause, Kernel, Kind};

use super::{Order, Part};
use crate::device::{Device, Failure, Served};
use crate::report::Severity;
use crate::report::wording::{counted, number, seconds};

/// Work is counted in warp instructions. So many of them are a second of the budget: two cores simulate more than
/// that of each kernel in `docs/check-speed.md`.
const WORK_PER_SECOND: f64 = 100e6;
/// What else takes as long as instructions do: a CUDA call, the bytes of a copy, and those that a replay compares.
const CALL_WORK: u64 = 3000;
const COPIED_BYTES_PER_WORK: u64 = 16;
const REPLAYED_BYTES_PER_WORK: u64 = 64;
/// And the multiplications of cuBLAS. Each element that it loads or stores counts as an instruction.
const PRODUCTS_PER_WORK: u64 = 16;
/// The work for the sample of one launch, and for all that follows the budget.
const SAMPLE_WORK: u64 = 40_000_000;
const OVERTIME_WORK: u64 = 4 * SAMPLE_WORK;
/// The least processor time that the host code gets, since it is not optimised.
const LEAST_HOST_SECONDS: u64 = 30;
pub const RAISE_BUDGET: &str = "give a larger --budget, or run the program on a smaller input";

pub struct Budget {
    limit: Option<Duration>,
    spent: u64,
    /// The launches that have been sampled. There are none until the budget runs out.
    sampled: HashSet<(Kernel, [u32; 3], [u32; 3])>,
    /// Some work has been left out.
    has_gaps: bool,
}

impl Budget {
    pub fn new(limit: Option<Duration>) -> Self {
        Budget { limit, spent: 0, sampled: HashSet::new(), has_gaps: false }
    }

    pub fn charge_instructions(&mut self, warp_instructions: u64) {
        self.spent += warp_instructions;
    }

    /// `bytes` are those of the launch's buffers, of which it may use only a little.
    pub fn charge_replay(&mut self, warp_instructions: u64, bytes: u64) {
        self.spent += warp_instructions.min(bytes / REPLAYED_BYTES_PER_WORK);
    }

    pub fn charge_call(&mut self) {
        self.spent += CALL_WORK;
    }

    pub fn charge_copy(&mut self, bytes: u64) {
        self.spent += bytes / COPIED_BYTES_PER_WORK;
    }

    pub fn is_spent(&self) -> bool {
        self.has_gaps || self.left() == 0
    }

    /// The warp instructions that may still be simulated.
    pub fn left(&self) -> u64 {
        self.whole().saturating_sub(self.spent)
    }

    fn whole(&self) -> u64 {
        self.limit.map_or(u64::MAX, |limit| (limit.as_secs_f64() * WORK_PER_SECOND) as u64)
    }

    fn ran_out(&self) -> String {
        format!("the budget of {} ran out", seconds(self.limit.unwrap_or_default().as_secs_f64()))
    }
}

impl Device<'_> {
    /// The processor time that the host code may use; 0 for no limit.
    pub fn host_seconds(&self) -> u64 {
        self.options.budget.map_or(0, |limit| limit.as_secs().clamp(LEAST_HOST_SECONDS, i32::MAX as u64))
    }

    /// Checks a sample of a launch's blocks. `stopped_at` is the block that the budget cut short, if it has begun.
    pub(super) fn check_sample(&mut self, order: &Order, stopped_at: Option<u64>) -> Served {
        let is_first = !std::mem::replace(&mut self.launches.budget.has_gaps, true);
        if !self.launches.budget.sampled.insert((order.entry.kernel, order.grid, order.block)) {
            return Ok(());
        }
        // That block would find its own traces.
        let sample = sample_of(order, stopped_at.map_or(0, |block| block + 1));
        let outcome = self.simulate(order, &mut self.new_tally(), Part::Sample(&sample, SAMPLE_WORK))?;
        self.report_trespasses(order);
        self.report_sampled_findings(is_first);
        self.gpu.assume_uninitialized();
        self.gpu.take_output();
        if is_first {
            let checked = number(stopped_at.unwrap_or(0) + outcome.counts.blocks);
            let message = format!(
                "the run was only partly checked: {} in `{}`, of whose {} {checked} ran. No later value can be trusted",
                self.launches.budget.ran_out(),
                order.entry.name,
                counted(order.blocks(), "block"),
            );
            self.reporter.report.gaps.push(self.reporter.gap(order.call.tag, message, Some(RAISE_BUDGET)));
        }
        Ok(())
    }

    /// Charges a routine of cuBLAS, and returns whether the budget allows computing it.
    pub(in crate::device) fn afford_routine(&mut self, products: u64, elements: u64) -> bool {
        let (budget, work) =
            (&mut self.launches.budget, (products / PRODUCTS_PER_WORK).saturating_add(elements));
        if !budget.has_gaps && work <= budget.left() {
            budget.spent += work;
            return true;
        }
        if !std::mem::replace(&mut budget.has_gaps, true) {
            let (tag, ran_out) = (self.caller.tag, budget.ran_out());
            let api = self.reporter.api(tag);
            let message = format!(
                "the run was only partly checked: {ran_out} in `{api}`. No later value can be trusted"
            );
            self.reporter.report.gaps.push(self.reporter.gap(tag, message, Some(RAISE_BUDGET)));
            self.gpu.assume_uninitialized();
        }
        false
    }

    fn report_sampled_findings(&mut self, is_first: bool) {
        let findings = self.gpu.take_findings();
        let steers =
            |cause: &Cause| matches!(cause, Cause::UninitializedBranch | Cause::UninitializedAddress);
        // Memory that the host shares is not marked, so it may steer a later launch unnoticed.
        let may_be_stale = !is_first && !self.host_memory.is_empty();
        let is_steered = may_be_stale || findings.iter().any(|finding| steers(&finding.cause));
        for finding in findings
            .iter()
            .filter(|finding| ![Kind::UninitializedRead, Kind::Deadlock].contains(&finding.kind))
        {
            let explained = self.reporter.explain(finding);
            self.reporter.add(if is_steered {
                explained
                    .note("this may come from values that skipped blocks left unwritten")
                    .with_severity(Severity::Warning)
            } else {
                explained
            });
        }
    }

    /// The host could do anything with a wrong result, and then be blamed for it.
    pub(in crate::device) fn stop_before_trusting_results(&self) -> Served {
        if self.launches.budget.has_gaps { Err(Failure::Stop(None)) } else { Ok(()) }
    }

    pub(in crate::device) fn stop_if_overdue(&self) -> Served {
        if self.launches.budget.spent < self.launches.budget.whole().saturating_add(OVERTIME_WORK) {
            return Ok(());
        }
        self.stop_before_trusting_results()?;
        Err(self.stop(
            format!("the run was only partly checked: {}", self.launches.budget.ran_out()),
            Some(RAISE_BUDGET),
        ))
    }
}

/// The corners, the middles of the edges and the centre of the grid, each with its neighbours, since faults
/// gather at borders and races between neighbours. Blocks before the linear index `first` are left out.
fn sample_of(order: &Order, first: u64) -> Vec<[u32; 3]> {
    let points = |choose: fn(u32) -> [u32; 3]| {
        let [xs, ys, zs] = order.grid.map(|length| choose(length - 1));
        zs.into_iter().flat_map(move |z| ys.into_iter().flat_map(move |y| xs.map(|x| [x, y, z])))
    };
    let landmarks = points(|last| [last, 0, 0]).chain(points(|last| [last, 0, last / 2]));
    let neighbours = points(|last| [last.saturating_sub(1), last.min(1), (last / 2).saturating_sub(1)]);
    let [width, height, _] = order.grid.map(u64::from);
    let linear = |[x, y, z]: [u32; 3]| u64::from(x) + width * (u64::from(y) + height * u64::from(z));
    let mut seen = HashSet::new();
    landmarks.chain(neighbours).filter(|&block| linear(block) >= first && seen.insert(block)).collect()
}
