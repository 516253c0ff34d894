//! Bounds the time of a check. Past the budget, each launch is checked on a sample of its blocks.
//!
//! The blocks that are left out leave wrong values behind. So all device memory is then marked as uninitialised,
//! and a launch's findings stand only if no such value steered it. The program is stopped before it reads a result.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use warpwright_sim::{Cause, Kernel, Kind};

use super::launch::Order;
use super::{Failure, Served, Session};
use crate::report::wording::{counted, number, seconds};
use crate::report::{Gap, Severity};

/// The time for the sample of one launch, and for all that follows the budget.
const SAMPLE_TIME: Duration = Duration::from_secs(2);
const OVERTIME: Duration = Duration::from_secs(6);
/// The least processor time that the host code gets, since it is not optimised.
const LEAST_HOST_SECONDS: u64 = 30;
pub const RAISE_IT: &str = "give a larger --budget, or run the program on a smaller input";

pub struct Budget {
    limit: Option<Duration>,
    spent: Duration,
    /// The launches that have been sampled. There are none until the budget runs out.
    sampled: HashSet<(Kernel, [u32; 3], [u32; 3])>,
}

impl Budget {
    pub fn new(limit: Option<Duration>) -> Self {
        Budget { limit, spent: Duration::ZERO, sampled: HashSet::new() }
    }

    pub fn spend(&mut self, time: Duration) {
        self.spent += time;
    }

    pub fn is_spent(&self) -> bool {
        !self.sampled.is_empty() || self.limit.is_some_and(|limit| self.spent >= limit)
    }

    pub fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.limit?.saturating_sub(self.spent))
    }

    /// The processor time that the host code may use; 0 for no limit.
    pub fn host_seconds(&self) -> u64 {
        self.limit.map_or(0, |limit| limit.as_secs().clamp(LEAST_HOST_SECONDS, i32::MAX as u64))
    }

    fn ran_out(&self) -> String {
        format!("the budget of {} ran out", seconds(self.limit.unwrap_or_default().as_secs_f64()))
    }
}

impl Session<'_> {
    /// Checks a sample of a launch's blocks. `stopped_at` is the block that the budget cut short, if it has begun.
    pub(super) fn check_sample(&mut self, order: &Order, stopped_at: Option<u64>) -> Served<()> {
        let is_first = self.budget.sampled.is_empty();
        if !self.budget.sampled.insert((order.entry.kernel, order.grid, order.block)) {
            return Ok(());
        }
        // That block would find its own traces.
        let sample = sample_of(order, stopped_at.map_or(0, |block| block + 1));
        let (outcome, _) = self.run(order, Some(&sample), Some(Instant::now() + SAMPLE_TIME))?;
        self.report_sampled_findings(order, is_first);
        self.gpu.assume_uninitialized();
        self.gpu.take_output();
        if is_first {
            let checked = number(stopped_at.unwrap_or(0) + outcome.counts.blocks);
            let message = format!(
                "the run was only partly checked: {} in `{}`, of whose {} {checked} ran. No later value can be trusted",
                self.budget.ran_out(),
                order.entry.name,
                counted(order.blocks(), "block"),
            );
            let location = self.callers(self.tag).into_iter().next();
            self.report.gaps.push(Gap { message, location, help: Some(RAISE_IT) });
        }
        Ok(())
    }

    fn report_sampled_findings(&mut self, order: &Order, is_first: bool) {
        let findings = self.gpu.take_findings();
        let steers =
            |cause: &Cause| matches!(cause, Cause::UninitializedBranch | Cause::UninitializedAddress);
        // Memory that the host shares is not marked, so it may steer a later launch unnoticed.
        let may_be_stale = !is_first && !self.memory.mappings.is_empty();
        let is_steered = may_be_stale || findings.iter().any(|finding| steers(&finding.cause));
        for finding in findings
            .iter()
            .filter(|finding| ![Kind::UninitializedRead, Kind::Deadlock].contains(&finding.kind))
        {
            let explained = self.explain(finding, &order.parameters);
            self.report.add(if is_steered {
                explained
                    .note("this may come from values that skipped blocks left unwritten")
                    .with_severity(Severity::Warning)
            } else {
                explained
            });
        }
    }

    /// The host could do anything with a wrong result, and then be blamed for it.
    pub(super) fn stop_before_trusting_results(&self) -> Served<()> {
        if self.budget.sampled.is_empty() { Ok(()) } else { Err(Failure::Stop(None)) }
    }

    pub(super) fn stop_if_overdue(&self) -> Served<()> {
        if self.budget.limit.is_none_or(|limit| self.budget.spent < limit.saturating_add(OVERTIME)) {
            return Ok(());
        }
        self.stop_before_trusting_results()?;
        Err(self.stop(format!("the run was only partly checked: {}", self.budget.ran_out()), Some(RAISE_IT)))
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
