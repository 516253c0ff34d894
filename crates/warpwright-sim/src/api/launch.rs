//! What a launch takes and gives.

use std::ops::ControlFlow;

use crate::{Call, Kernel, Kind, Step, Stream};

/// One parameter's place in the parameter block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its offset, aligned as the PTX declares.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
}

/// What the PTX says about a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The mangled name.
    pub name: String,
    /// The parameters in order.
    pub parameters: Vec<Parameter>,
    /// The end of the last parameter.
    pub parameter_bytes: usize,
    /// The `__shared__` variables that it and its callees use, with padding.
    pub static_shared_bytes: u32,
    /// The local variables of it and its callees, for one thread.
    pub local_bytes: u32,
    /// The block size that `__launch_bounds__` allows.
    pub max_threads: Option<u32>,
}

/// Hears of a launch's progress every few milliseconds, even within one block, and may stop it.
pub type Progress<'a> = &'a mut dyn FnMut(&Counts) -> ControlFlow<()>;

/// A launch. Start from [`Launch::new`] and set the fields that differ.
#[non_exhaustive]
pub struct Launch<'a> {
    /// What to run.
    pub kernel: Kernel,
    /// `gridDim`.
    pub grid: [u32; 3],
    /// `blockDim`.
    pub block: [u32; 3],
    /// The parameter block, laid out as [`KernelInfo::parameters`] says.
    pub parameters: &'a [u8],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
    /// The stream and tag.
    pub call: Call,
    /// Registers for each thread, if ptxas has told; 0 leaves that limit unchecked.
    pub registers: u32,
    /// Allows `grid.sync()`, and refuses a grid that does not fit on the card at once.
    pub cooperative: bool,
    /// Runs only these blocks, in this order. If they wait for one that is left out, the launch is `Stopped`.
    pub only_blocks: Option<&'a [[u32; 3]]>,
    /// Stops soon after this many [`Counts::warp_instructions`].
    pub max_warp_instructions: u64,
    /// The progress callback.
    pub progress: Option<Progress<'a>>,
    /// Runs for the counts alone: it changes no memory, and its findings and output are dropped.
    pub rehearsal: bool,
    /// It may start before the kernel that precedes it on its stream has ended.
    pub programmatic: bool,
    /// If every thread waits for memory to change, it ends as [`Ending::Waiting`], and not in a deadlock.
    pub may_wait: bool,
    /// Without the checkers, only what ends the launch is reported.
    pub checked: bool,
    /// In optimised code, a load whose value is never used is no race, and the unused end of a vector may be outside
    /// its buffer. Compilers make such loads.
    pub ignores_unused_loads: bool,
    /// Runs in this schedule alone, on one core.
    pub schedule: Option<Schedule>,
    /// Receives all that the threads do in the first schedule.
    pub trace: Option<&'a mut Vec<Step>>,
}

/// An order in which a card might run the threads of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Blocks, warps and lanes from the first to the last.
    Forward,
    /// From the last to the first.
    Backward,
    /// Threads are held back at random before their strong accesses, with this seed.
    Shuffled(u64),
}

impl<'a> Launch<'a> {
    /// The whole grid on the default stream, with no dynamic shared memory and no budget.
    pub fn new(kernel: Kernel, grid: [u32; 3], block: [u32; 3], parameters: &'a [u8]) -> Self {
        Launch {
            kernel,
            grid,
            block,
            parameters,
            shared_bytes: 0,
            call: Stream::DEFAULT.into(),
            registers: 0,
            cooperative: false,
            only_blocks: None,
            max_warp_instructions: u64::MAX,
            progress: None,
            rehearsal: false,
            programmatic: false,
            may_wait: false,
            checked: true,
            ignores_unused_loads: false,
            schedule: None,
            trace: None,
        }
    }
}

/// The work done so far. Instructions are those of the PTX text, counted once for a warp unless noted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Blocks that have begun, finished or not.
    pub started_blocks: u64,
    /// Blocks that have finished.
    pub blocks: u64,
    /// Instructions, counted once for each active thread.
    pub thread_instructions: u64,
    /// Instructions of every kind.
    pub warp_instructions: u64,
    /// The most instructions that any one warp has run: a bound on the time, however wide the card.
    pub longest_warp: u64,
    /// The most nanoseconds that any one warp has asked to sleep.
    pub longest_sleep: u64,
    /// The instructions that a long-running warp will have run in the end, if its loops go on to their counters'
    /// limits: `u64::MAX` if no counter bounds them, and 0 if no warp is in a long loop. It needs a progress callback.
    pub foreseen: u64,
    /// Arithmetic, comparisons and conversions in f64.
    pub f64_instructions: u64,
    /// Divisions, remainders, roots and transcendental functions.
    pub special_instructions: u64,
    /// Loads, stores, atomics and texture fetches in global memory.
    pub global_accesses: u64,
    /// The 32-byte sectors that those touched; neighbouring lanes in one sector count once.
    pub global_sectors: u64,
    /// Loads, stores and atomics in shared memory.
    pub shared_accesses: u64,
    /// Loads and stores in local memory.
    pub local_accesses: u64,
    /// Atomics in any memory, counted once for each active thread.
    pub atomics: u64,
    /// Strong loads that repeat their warp's last one, as a wait for a flag does.
    pub polls: u64,
    /// Barriers, counted once for a block.
    pub barriers: u64,
}

impl Counts {
    /// Adds the work of other blocks of the same launch.
    pub(crate) fn add(&mut self, other: &Counts) {
        self.started_blocks += other.started_blocks;
        self.blocks += other.blocks;
        self.thread_instructions += other.thread_instructions;
        self.warp_instructions += other.warp_instructions;
        self.longest_warp = self.longest_warp.max(other.longest_warp);
        self.longest_sleep = self.longest_sleep.max(other.longest_sleep);
        self.foreseen = other.foreseen;
        self.f64_instructions += other.f64_instructions;
        self.special_instructions += other.special_instructions;
        self.global_accesses += other.global_accesses;
        self.global_sectors += other.global_sectors;
        self.shared_accesses += other.shared_accesses;
        self.local_accesses += other.local_accesses;
        self.atomics += other.atomics;
        self.polls += other.polls;
        self.barriers += other.barriers;
    }
}

/// A launch that is set aside, for [`Simulator::resume`](crate::Simulator::resume) or `abandon`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Waiting(pub(crate) u64);

/// How a launch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every chosen block ran to its end.
    Finished,
    /// The budget or the progress callback stopped it.
    Stopped,
    /// A finding ended it: an assertion, a deadlock, a stack overflow, or a flood of bad accesses.
    Aborted,
    /// Its threads wait for the host or another stream to change memory. Nothing else may run on its stream meanwhile.
    Waiting(Waiting),
}

/// The result of a launch. Its findings wait in [`Simulator::take_findings`](crate::Simulator::take_findings).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// How it ended.
    pub ending: Ending,
    /// The work done.
    pub counts: Counts,
    /// The first fault of a kind that can kill a kernel on a GPU, and so leave a sticky error. The simulator
    /// goes on past a bad access: the store is dropped, or the load gives zero.
    pub fatal: Option<Kind>,
    /// It repeated an earlier launch exactly, so only its effects were applied. The counts are that launch's.
    pub replayed: bool,
    /// It is `Waiting` only because it has polled for long. It keeps changing something, so it may end by itself.
    pub is_busy: bool,
}

/// A hardware fault to imitate: one bit flips in about one of every `one_in` stores to global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The same offsets of each buffer go wrong in every launch.
    Repeatable {
        /// The rarity.
        one_in: u32,
    },
    /// Other stores go wrong in each launch.
    Random {
        /// The rarity.
        one_in: u32,
        /// Chooses the sequence.
        seed: u64,
    },
    /// As `Random`, but only in blocks whose `%smid` is `index`. Blocks go round the multiprocessors in turn.
    Multiprocessor {
        /// The faulty multiprocessor.
        index: u32,
        /// The rarity among its stores.
        one_in: u32,
    },
}
