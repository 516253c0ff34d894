//! Launches: admitted, run or replayed, and then set among the other operations.

use std::sync::Arc;

use super::Simulator;
use crate::launch::replay::{Effects, Key};
use crate::launch::{Done, Launcher, Paused, Plan, Supervisor, Tally};
use crate::machine::job::Job;
use crate::machine::{Halt, MAX_OUTPUT};
use crate::memory::area::Area;
use crate::memory::journal::Journal;
use crate::memory::{PARAMETER_ADDRESS, WORKSPACE_ADDRESS};
use crate::observe::Observations;
use crate::streams::{Stores, Use};
use crate::{Buffer, Ending, Error, Kernel, Launch, Limit, MemoryKind, Outcome, Progress, Refusal, Waiting};

/// Enough for the barrier of `grid.sync()`.
const WORKSPACE_BYTES: usize = 64;

/// A launch that has been admitted.
pub struct Admitted {
    kernel: Kernel,
    job: Arc<Job>,
    plan: Plan,
    workspace: [u8; WORKSPACE_BYTES],
    /// The cycles of it that the card's clock shows already.
    cycles: u64,
}

impl Simulator {
    /// Checks a launch against the card's limits without running it.
    pub fn admit(&self, launch: &Launch) -> Result<(), Refusal> {
        let (profile, info) = (&self.device.profile, self.kernel_info(launch.kernel));
        profile.admit(launch.grid, launch.block, launch.registers)?;
        let threads: u32 = launch.block.iter().product();
        Limit::Threads.check(threads.into(), 1024)?;
        Limit::LaunchBounds.check(threads.into(), info.max_threads.unwrap_or(u32::MAX))?;
        Limit::Parameters.check(info.parameter_bytes as u64, profile.parameter_bytes)?;
        let shared = u64::from(info.static_shared_bytes) + u64::from(launch.shared_bytes);
        let allowed =
            self.kernels[launch.kernel.0].allowed_shared.map(|dynamic| info.static_shared_bytes + dynamic);
        Limit::Shared.check(info.static_shared_bytes.into(), profile.shared_bytes)?;
        Limit::Shared.check(shared, allowed.unwrap_or(profile.shared_bytes))?;
        let resident =
            profile.resident_blocks(threads, shared as u32, launch.registers) * profile.multiprocessors;
        let blocks = launch.grid.iter().map(|&blocks| u64::from(blocks)).product();
        Limit::ResidentBlocks.check(if launch.cooperative { blocks } else { 0 }, resident)
    }

    /// Runs a kernel.
    pub fn launch(&mut self, launch: Launch) -> Result<Outcome, Error> {
        let mut admitted = self.prepare(&launch)?;
        let Admitted { kernel, job, plan, .. } = &admitted;
        let is_plain = !plan.is_rehearsal && !plan.traces && plan.schedule.is_none() && job.chosen.is_none();
        let may_repeat = is_plain && self.device.fault.is_none() && !job.program.features.uses_heap;
        let key = may_repeat.then(|| Key::new(*kernel, job, plan.is_checked));
        if let Some(key) = &key
            && let Some((effects, journal)) = self.replays.replay(key, &mut self.device.memory)
        {
            self.publish(&mut admitted, &effects, &journal);
            return Ok(Outcome {
                ending: Ending::Finished,
                counts: effects.counts,
                fatal: None,
                replayed: true,
                is_busy: false,
            });
        }
        let mut done = self.launcher(&admitted, launch.progress).launch();
        if let Some(trace) = launch.trace {
            trace.append(&mut done.tally.observations.steps);
        }
        self.finish(admitted, done, key)
    }

    /// Lets a waiting launch look at memory again. Its counts go on from where they were.
    pub fn resume(&mut self, waiting: Waiting, progress: Option<Progress>) -> Result<Outcome, Error> {
        self.go_on(waiting, progress, false)
    }

    /// Ends a waiting launch in a deadlock.
    pub fn abandon(&mut self, waiting: Waiting) -> Result<Outcome, Error> {
        self.go_on(waiting, None, true)
    }

    fn go_on(
        &mut self,
        waiting: Waiting,
        progress: Option<Progress>,
        gives_up: bool,
    ) -> Result<Outcome, Error> {
        let unknown = || Error::Invalid("the launch is not waiting".into());
        let (admitted, paused) = self.waiting.remove(&waiting).ok_or_else(unknown)?;
        let done = self.launcher(&admitted, progress).resume(paused, gives_up);
        self.finish(admitted, done, None)
    }

    fn prepare(&self, launch: &Launch) -> Result<Admitted, Error> {
        self.admit(launch)?;
        let program = self.kernels[launch.kernel.0].program.clone();
        let (given, needed) = (launch.parameters.len(), program.info.parameter_bytes);
        if given < needed {
            let name = &program.info.name;
            return Err(Error::Invalid(format!("`{name}` takes {needed} bytes of parameters, not {given}")));
        }
        let outside = |block: &&[u32; 3]| (0..3).any(|axis| block[axis] >= launch.grid[axis]);
        if let Some(block) = launch.only_blocks.unwrap_or_default().iter().find(outside) {
            return Err(Error::Invalid(format!("block {block:?} is outside the grid")));
        }
        let plan = Plan {
            is_checked: launch.checked,
            is_rehearsal: launch.rehearsal,
            may_wait: launch.may_wait && !launch.rehearsal,
            traces: launch.trace.is_some(),
            schedule: launch.schedule,
            max_warp_instructions: launch.max_warp_instructions,
            threads: self.threads,
        };
        let job = Arc::new(Job::new(program, launch));
        Ok(Admitted { kernel: launch.kernel, job, plan, workspace: [0; WORKSPACE_BYTES], cycles: 0 })
    }

    /// Puts the launch's own buffers in the place of the last launch's.
    fn launcher<'a, 'p>(
        &'a mut self,
        admitted: &'a Admitted,
        progress: Option<Progress<'p>>,
    ) -> Launcher<'a, 'p> {
        let Admitted { kernel, job, plan, workspace, .. } = admitted;
        let own = [
            Some((PARAMETER_ADDRESS, &job.parameters[..])),
            job.cooperative.then_some((WORKSPACE_ADDRESS, workspace)),
        ];
        for (address, contents) in own.into_iter().flatten() {
            let bytes = contents.len() as u64;
            let info =
                Buffer { kind: MemoryKind::Parameters, address, bytes, name: None, tag: 0, freed: None };
            self.device.memory.insert(info, Area::holding(contents));
        }
        let habits = &mut self.kernels[kernel.0].habits;
        Launcher { device: &mut self.device, habits, job, plan: *plan, supervisor: Supervisor::new(progress) }
    }

    fn finish(&mut self, mut admitted: Admitted, done: Done, key: Option<Key>) -> Result<Outcome, Error> {
        let Tally { observations, output, counts, fatal, halt, slept, is_repeatable, .. } = done.tally;
        if !admitted.plan.is_rehearsal {
            let Observations { findings, footprint, handover, .. } = observations;
            let memory = &self.device.memory;
            let is_live = |buffer: u64| buffer != WORKSPACE_ADDRESS && memory.starting_at(buffer).is_some();
            let extents = footprint.extents().into_iter().filter(|&((buffer, _), _)| is_live(buffer));
            let uses = extents.map(|((buffer, user), extent)| Use {
                buffer,
                extent: Arc::new(extent),
                writes: user.writes(),
                point: user.point(),
                is_early: user.is_early(),
            });
            let effects =
                Arc::new(Effects { findings, uses: uses.collect(), handover, output, counts, slept });
            self.publish(&mut admitted, &effects, &done.journal);
            if let Some(key) = key.filter(|_| halt.is_none() && is_repeatable) {
                self.replays.remember(key, &effects, &self.device.memory, &done.journal);
            }
        }
        let is_busy = done.paused.as_ref().is_some_and(Paused::is_busy);
        let ending = match (halt, done.paused) {
            (_, Some(paused)) => Ending::Waiting(self.set_aside(admitted, paused)?),
            (None, _) => Ending::Finished,
            (Some(Halt::Failed(error)), _) => return Err(error),
            (Some(Halt::Aborted), _) => Ending::Aborted,
            (Some(_), _) => Ending::Stopped,
        };
        Ok(Outcome { ending, counts, fatal, replayed: false, is_busy })
    }

    fn set_aside(&mut self, mut admitted: Admitted, paused: Paused) -> Result<Waiting, Error> {
        if admitted.job.cooperative {
            self.peek(WORKSPACE_ADDRESS, &mut admitted.workspace)?;
        }
        self.waits += 1;
        self.waiting.insert(Waiting(self.waits), (admitted, paused));
        Ok(Waiting(self.waits))
    }

    /// Hands on what a launch has done, once its stores are made.
    fn publish(&mut self, admitted: &mut Admitted, effects: &Effects, journal: &Journal) {
        let (job, memory) = (&admitted.job, &mut self.device.memory);
        for buffer in journal.changed_buffers() {
            if let Some(index) = memory.starting_at(buffer) {
                memory.allocations[index].area.trim_states();
            }
        }
        let mut findings = effects.findings.reissue(job.call);
        let races = self.streams.launch(job, &effects.uses, effects.handover, Stores { memory, journal });
        if admitted.plan.is_checked {
            findings.merge(races);
        }
        findings.name_buffers(|address| job.buffer_near(memory, address));
        self.findings.merge(findings);
        self.latest = Some((job.clone(), effects.uses.clone()));
        if self.output.len() < MAX_OUTPUT {
            self.output.extend(&effects.output);
        }
        let cycles = effects.counts.warp_instructions + effects.slept;
        self.device.cycles += cycles - std::mem::replace(&mut admitted.cycles, cycles);
    }
}
