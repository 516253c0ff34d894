//! Launches a graph. A node goes on the branch of one of its dependencies, if that is the branch's latest, or else
//! starts a new one. Branches are streams, and the edges between them are events.

use std::collections::{BTreeSet, HashMap};

use warpwright_sim::Event;

use super::Action;
use super::executable::Step;
use crate::device::backlog::Work;
use crate::device::streams::Lane;
use crate::device::{Device, Served};
use crate::protocol::{Code, Handle, StreamHandle};

/// `cudaGraphInstantiateFlagAutoFreeOnLaunch`.
const FREES_ON_LAUNCH: u64 = 1;

/// What one executable graph keeps from launch to launch.
#[derive(Default)]
pub struct Branches {
    lanes: Vec<Lane>,
    points: Vec<Event>,
    /// CUDA starts no launch of it before the last has ended.
    last_end: Option<Event>,
}

/// A node that does something.
struct Task {
    action: Action,
    tag: u64,
    after: BTreeSet<usize>,
    branch: usize,
    /// Another branch, or the launch's own stream, waits for it.
    is_awaited: bool,
}

#[derive(Default)]
struct Plan {
    tasks: Vec<Task>,
    /// The latest task of each branch.
    tips: Vec<usize>,
}

impl Plan {
    fn of(steps: &[Step]) -> Self {
        let mut plan = Plan::default();
        plan.add_steps(steps, &BTreeSet::new());
        plan.tips.iter().for_each(|&tip| plan.tasks[tip].is_awaited = true);
        plan
    }

    /// Adds a graph that follows the tasks of `entry`, and returns the tasks that stand for its end.
    fn add_steps(&mut self, steps: &[Step], entry: &BTreeSet<usize>) -> BTreeSet<usize> {
        let mut ends: Vec<BTreeSet<usize>> = Vec::new();
        for step in steps {
            let after = match step.after.is_empty() {
                true => entry.clone(),
                false => step.after.iter().flat_map(|&earlier| &ends[earlier]).copied().collect(),
            };
            ends.push(match step.action {
                Action::Child(_) => self.add_steps(&step.inner, &after),
                Action::Empty => after,
                _ if !step.is_enabled => after,
                _ => BTreeSet::from([self.add_task(step, after)]),
            });
        }
        steps.iter().flat_map(|step| &step.after).for_each(|&earlier| ends[earlier].clear());
        if steps.is_empty() { entry.clone() } else { ends.into_iter().flatten().collect() }
    }

    fn add_task(&mut self, step: &Step, after: BTreeSet<usize>) -> usize {
        let index = self.tasks.len();
        let mut branches = after.iter().map(|&earlier| (earlier, self.tasks[earlier].branch));
        let continued = branches.find(|&(earlier, branch)| self.tips[branch] == earlier);
        let branch = continued.map_or(self.tips.len(), |(_, branch)| branch);
        self.tips.resize(self.tips.len().max(branch + 1), index);
        self.tips[branch] = index;
        for &earlier in &after {
            self.tasks[earlier].is_awaited |= self.tasks[earlier].branch != branch;
        }
        self.tasks.push(Task {
            action: step.action.clone(),
            tag: step.tag,
            after,
            branch,
            is_awaited: false,
        });
        index
    }
}

impl Device<'_> {
    pub fn launch_graph(&mut self, handle: Handle, stream: StreamHandle) -> Served {
        let lane = self.lane(stream)?;
        self.forbid_on_captured_stream(lane)?;
        let executable = self.graphs.executable(handle)?;
        let (plan, frees_on_launch) = (Plan::of(&executable.steps), executable.flags & FREES_ON_LAUNCH != 0);
        self.check_graph_memory(&plan, frees_on_launch)?;

        let mut branches = std::mem::take(&mut self.graphs.executable(handle)?.branches);
        self.provide(&mut branches, &plan, lane.ordinal);
        let launch = self.caller.tag;
        let served = self.run_plan(plan, lane, &mut branches);
        self.caller.tag = launch;
        self.graphs.executable(handle)?.branches = branches;
        served
    }

    /// Work in the backlog may still allocate and free, so there this cannot be known.
    fn check_graph_memory(&self, plan: &Plan, frees_on_launch: bool) -> Served {
        let mut are_live = HashMap::new();
        for task in plan.tasks.iter().filter(|_| self.backlog.is_empty()) {
            let (address, allocates) = match task.action {
                Action::Work(Work::AllocateAgain(region)) => (region.address, true),
                Action::Work(Work::Free(region)) => (region.address, false),
                _ => continue,
            };
            let is_live = are_live.insert(address, allocates).unwrap_or_else(|| self.pools.holds(address));
            let refusal = match (allocates, is_live) {
                (true, true) if !frees_on_launch => Code::INVALID_VALUE
                    .because("the graph allocates memory that has not been freed since its last launch")
                    .help("free it in the graph or between launches, or use cudaGraphInstantiateFlagAutoFreeOnLaunch"),
                (false, false) => Code::INVALID_VALUE.because("the graph frees memory that is not allocated"),
                _ => continue,
            };
            return Err(self
                .gpu
                .buffer_near(address)
                .into_iter()
                .fold(refusal, |why, buffer| why.about(buffer))
                .into());
        }
        Ok(())
    }

    fn provide(&mut self, branches: &mut Branches, plan: &Plan, ordinal: usize) {
        while branches.lanes.len() < plan.tips.len() {
            let lane = Lane::new(&mut self.gpu, ordinal, false);
            self.reporter.graph_branches.insert(lane.stream);
            branches.lanes.push(lane);
        }
        // Work in the backlog may still wait for the earlier records.
        if !self.backlog.is_empty() {
            branches.points.clear();
        }
        // One for each task, the start and the end.
        branches.points.resize_with(plan.tasks.len() + 2, || self.gpu.create_event());
    }

    fn run_plan(&mut self, plan: Plan, lane: Lane, branches: &mut Branches) -> Served {
        let Branches { lanes, points, last_end } = branches;
        let [start, end] = [points[plan.tasks.len()], points[plan.tasks.len() + 1]];
        if let Some(last_end) = last_end.replace(end) {
            self.queue(lane, Work::Wait(last_end))?;
        }
        self.queue(lane, Work::Record(start))?;
        let homes: Vec<_> = plan.tasks.iter().map(|task| task.branch).collect();
        for (index, task) in plan.tasks.into_iter().enumerate() {
            let branch = lanes[task.branch];
            self.caller.tag = task.tag;
            let elsewhere = task.after.iter().filter(|&&earlier| homes[earlier] != task.branch);
            for point in
                elsewhere.map(|&earlier| points[earlier]).chain(task.after.is_empty().then_some(start))
            {
                self.queue(branch, Work::Wait(point))?;
            }
            match task.action {
                Action::Work(work) => self.queue(branch, work)?,
                Action::Record(event) => self.record_on(branch, event)?,
                Action::Wait(event) => self.wait_on(branch, event)?,
                Action::Empty | Action::Child(_) => unreachable!("a plan leaves them out"),
            }
            if task.is_awaited {
                self.queue(branch, Work::Record(points[index]))?;
            }
        }
        plan.tips.iter().try_for_each(|&tip| self.queue(lane, Work::Wait(points[tip])))?;
        self.queue(lane, Work::Record(end))
    }
}
