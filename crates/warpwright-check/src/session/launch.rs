//! Launches: admitted, timed, and run with every checker on.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use warpwright_sim::{Call, Counts, Ending, Kernel, Kind, Launch, Outcome};

use super::endless::LoopWatch;
use super::failure::Code;
use super::modules::Entry;
use super::{Served, Session};
use crate::Progress;
use crate::report::wording::shape;

/// How long a program may go on after a kernel that would have hung, to print its own error.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// A launch as the program asked for it.
pub struct Order {
    pub entry: Entry,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: Vec<u8>,
    pub call: Call,
    pub cooperative: bool,
}

impl Order {
    pub fn blocks(&self) -> u64 {
        product(self.grid)
    }

    pub fn threads(&self) -> u64 {
        product(self.block)
    }

    pub fn shape(&self) -> String {
        format!("a grid of {} with blocks of {}", shape(self.grid), shape(self.block))
    }

    pub fn launch_of(&self, kernel: Kernel) -> Launch<'_> {
        let mut launch = Launch::new(kernel, self.grid, self.block, &self.parameters);
        launch.shared_bytes = self.shared_bytes;
        launch.call = self.call;
        launch.cooperative = self.cooperative;
        launch
    }

    /// The `blockIdx` of the block with a linear index.
    pub fn block_at(&self, index: u64) -> [u32; 3] {
        let [width, height, _] = self.grid.map(u64::from);
        [index % width, index / width % height, index / width / height].map(|n| n as u32)
    }

    /// Every aligned word of the parameters: whatever could be a pointer.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.parameters.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
    }
}

fn product(size: [u32; 3]) -> u64 {
    size.iter().fold(1, |product, &n| product.saturating_mul(n.into()))
}

impl Session<'_> {
    pub(super) fn launch(&mut self, arguments: &[u64; 24]) -> Served {
        let [stub, gx, gy, gz, bx, by, bz, shared, stream, pointers, cooperative, ..] = *arguments;
        self.admit_local_memory(stub)?;
        let entry = self.entry(stub)?;
        let order = Order {
            grid: [gx, gy, gz].map(|n| n as u32),
            block: [bx, by, bz].map(|n| n as u32),
            shared_bytes: shared.try_into().unwrap_or(u32::MAX),
            parameters: self.read_parameters(entry.kernel, pointers)?,
            call: Call { stream: self.stream(stream)?, tag: self.tag },
            cooperative: cooperative != 0,
            entry,
        };
        self.admit(&order)?;
        if self.unseen_error.is_some() {
            return Ok(0); // nothing runs after a kernel has died
        }
        let pointers = order.words().chain(self.modules.managed_variables.clone());
        let snapshots = self.before_kernel(pointers)?;
        let ran = self.run_within_limits(&order);
        (self.progress)(Progress::Host);
        ran?;
        self.after_kernel(snapshots, order.call.stream, &order.entry.name)?;
        Ok(0)
    }

    fn read_parameters(&mut self, kernel: Kernel, pointers: u64) -> Served<Vec<u8>> {
        let info = self.gpu.kernel_info(kernel);
        let mut bytes = vec![0; info.parameter_bytes];
        for (parameter, pointer) in
            info.parameters.iter().zip(self.process.read_words(pointers, info.parameters.len())?)
        {
            self.process.read(pointer, &mut bytes[parameter.offset..][..parameter.bytes])?;
        }
        Ok(bytes)
    }

    fn run_within_limits(&mut self, order: &Order) -> Served<()> {
        self.report.coverage.launches += 1;
        if self.budget.is_spent() {
            return self.check_sample(order, None);
        }
        let deadline = self.budget.deadline();
        if self.outlasts_watchdog(order) {
            self.kill_kernel(Code::TIMEOUT);
            return Ok(());
        }
        let (outcome, loops) = self.run(order, None, deadline)?;
        if loops.is_idle {
            self.report_idle_loop(order);
        }
        self.collect_findings(&order.parameters);
        match outcome.fatal {
            Some(Kind::Deadlock) => self.kill_kernel(Code::TIMEOUT),
            Some(Kind::Misaligned) => self.kill_kernel(Code::MISALIGNED),
            Some(Kind::Assert) => self.kill_kernel(Code::ASSERT),
            Some(_) => self.kill_kernel(Code::ILLEGAL_ADDRESS),
            None if loops.is_hopeless => {
                self.report_long_loop(order, &outcome.counts);
                self.kill_kernel(Code::TIMEOUT);
            }
            None if outcome.ending == Ending::Aborted => self.kill_kernel(Code::LAUNCH_FAILURE),
            None if outcome.ending == Ending::Stopped => {
                self.check_sample(order, Some(outcome.counts.blocks))?
            }
            None => {}
        }
        Ok(())
    }

    /// Runs the whole grid or some blocks of it until the deadline, or until a loop is seen to be hopeless.
    pub(super) fn run(
        &mut self,
        order: &Order,
        only: Option<&[[u32; 3]]>,
        deadline: Option<Instant>,
    ) -> Served<(Outcome, LoopWatch)> {
        let blocks = only.map_or(order.blocks(), |blocks| blocks.len() as u64);
        let mut loops = self.loop_watch();
        let mut watch = |counts: &Counts| {
            (self.progress)(Progress::Kernel { name: &order.entry.name, done: counts.blocks, blocks });
            let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
            loops.observe(counts);
            if is_late || loops.is_hopeless { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut launch = order.launch_of(order.entry.kernel);
        launch.only_blocks = only;
        launch.progress = Some(&mut watch);
        let outcome = self.gpu.launch(launch).map_err(|error| self.failure_from(error))?;
        self.report.coverage.threads += outcome.counts.started_blocks * order.threads();
        self.report.coverage.instructions += outcome.counts.thread_instructions;
        Ok((outcome, loops))
    }

    fn kill_kernel(&mut self, code: Code) {
        self.unseen_error = Some(code);
        if code == Code::TIMEOUT {
            self.deadline = Some(Instant::now() + LAST_WORDS);
        }
    }
}
