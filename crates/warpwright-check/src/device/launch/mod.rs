//! Launches: admitted, timed, and run on the simulator.

mod budget;
mod endless;
mod faults;
mod order;
mod refusal;
mod selection;
mod timing;
mod watchdog;

use std::ops::ControlFlow;
use std::time::Duration;

use warpwright_sim::{Call, Counts, Ending, Kernel, MemoryKind, Outcome, Waiting};

use super::backlog::Work;
use super::{Device, Served};
use crate::protocol::{Code, LaunchKernel};
use crate::{Options, Progress};
pub use budget::RAISE_BUDGET;
pub use order::Order;
pub use timing::cache_bytes;

/// What the launches of a run have in common.
pub struct Launches {
    pub budget: budget::Budget,
    estimates: watchdog::Estimates,
    selection: selection::Selection,
}

impl Launches {
    pub fn new(options: &Options) -> Self {
        Launches {
            budget: budget::Budget::new(options.budget),
            estimates: Default::default(),
            selection: selection::Selection::new(&options.kernels),
        }
    }
}

/// A launch whose threads all poll memory that the host or other work may still set.
pub struct Suspended {
    order: Order,
    tally: Tally,
    waiting: Waiting,
    /// It counts while it polls, so it may end by itself.
    pub is_busy: bool,
}

/// How a launch has gone so far.
struct Tally {
    loops: endless::LoopWatch,
    /// The work that has been charged and counted.
    counted: Counts,
    /// How often the device heap had been full before it.
    heap_refusals: u64,
}

/// What to run of a launch.
enum Part<'a> {
    Whole,
    /// Some blocks, for at most so many warp instructions.
    Sample(&'a [[u32; 3]], u64),
    Rest(Waiting),
}

impl Device<'_> {
    pub fn launch(&mut self, asked: LaunchKernel) -> Served {
        self.launch_with(asked, |device, kernel| device.read_parameters(kernel, asked.arguments))
    }

    pub(super) fn launch_with(
        &mut self,
        asked: LaunchKernel,
        parameters: impl FnOnce(&mut Self, Kernel) -> Served<Vec<u8>>,
    ) -> Served {
        self.admit_local_memory(asked.stub)?;
        let entry = self.entry(asked.stub)?;
        let lane = self.lane(asked.stream)?;
        let order = Order {
            stub: asked.stub,
            grid: asked.grid.into(),
            block: asked.block.into(),
            shared_bytes: asked.shared_bytes.try_into().unwrap_or(u32::MAX),
            parameters: parameters(self, entry.kernel)?,
            call: Call { stream: lane.stream, tag: self.caller.tag },
            cooperative: asked.is_cooperative,
            programmatic: asked.is_programmatic && self.may_start_early(&entry),
            entry,
        };
        self.admit(&order, lane).inspect_err(|_| self.invalidate_capture_of(lane))?;
        self.submit(lane, Work::Launch(Box::new(order)))
    }

    fn read_parameters(&mut self, kernel: Kernel, pointers: u64) -> Served<Vec<u8>> {
        let info = self.gpu.kernel_info(kernel);
        let mut bytes = vec![0; info.parameter_bytes];
        let pointers = self.process.read_words(pointers, info.parameters.len())?;
        for (parameter, pointer) in info.parameters.iter().zip(pointers) {
            self.process.read(pointer, &mut bytes[parameter.offset..][..parameter.bytes])?;
        }
        Ok(bytes)
    }

    /// Runs a launch whose turn has come, and returns it if it has to wait.
    pub(super) fn start_launch(&mut self, order: Order) -> Served<Option<Box<Suspended>>> {
        let is_checked = self.launches.selection.admit(&order.entry.name);
        self.reporter.report.coverage.launches += u64::from(is_checked);
        let unwritten = self.mark_untouched_managed_buffers(&order);
        let pulled = self.pull(self.host_memory.registered_hull())?;
        let suspended = if self.launches.budget.is_spent() {
            self.check_sample(&order, None)?;
            None
        } else if is_checked && self.outlasts_watchdog(&order) {
            self.health.kill(Code::TIMEOUT);
            None
        } else {
            self.run_part(order, self.new_tally(), Part::Whole)?
        };
        for address in unwritten {
            let _ = self.gpu.set_initialized(address, true);
        }
        self.push(pulled)?;
        Ok(suspended)
    }

    pub(super) fn resume_launch(&mut self, kernel: Box<Suspended>) -> Served<Option<Box<Suspended>>> {
        self.host_watch.outdate();
        let pulled = self.pull(self.host_memory.registered_hull())?;
        let suspended = self.run_part(kernel.order, kernel.tally, Part::Rest(kernel.waiting))?;
        self.push(pulled)?;
        Ok(suspended)
    }

    /// Ends a launch whose wait nothing will end.
    pub(super) fn abandon_launch(&mut self, Suspended { order, tally, waiting, .. }: Suspended) {
        // Its threads only poll, so they cannot reach anything that is unsupported.
        let _ = self.gpu.abandon(waiting);
        self.report_faults(&order, &tally);
        self.health.kill(Code::TIMEOUT);
    }

    /// The host's stores are not followed one by one, but a buffer that it has never touched holds nothing.
    fn mark_untouched_managed_buffers(&mut self, order: &Order) -> Vec<u64> {
        let buffers = order.words().filter_map(|word| self.live_buffer_at(word));
        let managed = buffers.filter(|buffer| buffer.kind == MemoryKind::Managed && buffer.name.is_none());
        let addresses = managed.map(|buffer| buffer.address);
        let untouched: Vec<_> = addresses.filter(|&address| self.host_memory.is_untouched(address)).collect();
        for &address in &untouched {
            let _ = self.gpu.set_initialized(address, false);
        }
        untouched
    }

    /// The bytes of the buffers that a launch is given.
    fn footprint_of(&self, order: &Order) -> u64 {
        let mut buffers: Vec<_> = order.words().filter_map(|word| self.live_buffer_at(word)).collect();
        buffers.dedup();
        buffers.iter().map(|buffer| buffer.bytes).sum()
    }

    fn new_tally(&self) -> Tally {
        Tally {
            loops: self.loop_watch(),
            counted: Counts::default(),
            heap_refusals: self.gpu.heap_refusals(),
        }
    }

    fn run_part(&mut self, order: Order, mut tally: Tally, part: Part) -> Served<Option<Box<Suspended>>> {
        let outcome = self.simulate(&order, &mut tally, part)?;
        self.report_trespasses(&order);
        self.report_faults(&order, &tally);
        match outcome.ending {
            Ending::Waiting(waiting) => {
                let suspended = Suspended { order, tally, waiting, is_busy: outcome.is_busy };
                if suspended.is_busy || !suspended.tally.loops.is_idle {
                    return Ok(Some(Box::new(suspended)));
                }
                self.abandon_launch(suspended);
            }
            Ending::Aborted => self.health.kill(Code::ILLEGAL_ADDRESS),
            Ending::Stopped if self.health.fatal.is_some() => {}
            Ending::Stopped if tally.loops.is_hopeless => {
                self.report_long_loop(&order, &outcome.counts);
                self.health.kill(Code::TIMEOUT);
            }
            Ending::Stopped => self.check_sample(&order, Some(outcome.counts.blocks))?,
            Ending::Finished => {
                let sleep = Duration::from_nanos(outcome.counts.longest_sleep);
                self.events.pass_time(sleep.as_secs_f64());
                self.streams.naps.add(&mut self.gpu, order.call.stream, sleep);
            }
        }
        Ok(None)
    }

    /// Runs until the end, the budget's end, a wait, or a loop that is seen to be hopeless.
    fn simulate(&mut self, order: &Order, tally: &mut Tally, part: Part) -> Served<Outcome> {
        let name = &order.entry.name;
        let blocks = if let Part::Sample(blocks, _) = part { blocks.len() as u64 } else { order.blocks() };
        let findings = self.reporter.report.findings.len();
        let mut memory_limit = None;
        let mut watch = |counts: &Counts| {
            (self.progress)(Progress::Kernel { name, done: counts.blocks, blocks, findings });
            tally.loops.observe(counts);
            memory_limit = memory_limit.or_else(|| self.headroom.obstacle(0));
            match tally.loops.is_hopeless || memory_limit.is_some() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        let mut launch = order.launch_of(order.entry.kernel);
        launch.checked = self.launches.selection.includes(name);
        let is_checked = launch.checked;
        let outcome = match part {
            Part::Rest(waiting) => self.gpu.resume(waiting, Some(&mut watch)),
            Part::Whole => {
                launch.may_wait = true;
                launch.max_warp_instructions = self.launches.budget.left();
                launch.progress = Some(&mut watch);
                self.gpu.launch(launch)
            }
            Part::Sample(blocks, instructions) => {
                launch.only_blocks = Some(blocks);
                launch.max_warp_instructions = instructions;
                launch.progress = Some(&mut watch);
                self.gpu.launch(launch)
            }
        };
        (self.progress)(Progress::Host);
        let outcome = match memory_limit {
            Some(limit) => Err(self.out_of_host_memory(limit)),
            None => outcome.map_err(|error| self.failure_from(error)),
        };
        let outcome = outcome.inspect_err(|_| self.report_faults(order, tally))?;

        let (counts, before) = (outcome.counts, std::mem::replace(&mut tally.counted, outcome.counts));
        match outcome.replayed {
            true => {
                let bytes = self.footprint_of(order);
                self.launches.budget.charge_replay(counts.warp_instructions, bytes);
            }
            false => {
                self.launches.budget.charge_instructions(counts.warp_instructions - before.warp_instructions)
            }
        }
        if is_checked {
            let coverage = &mut self.reporter.report.coverage;
            coverage.threads += (counts.started_blocks - before.started_blocks) * order.threads();
            coverage.instructions += counts.thread_instructions - before.thread_instructions;
        }
        Ok(outcome)
    }
}
