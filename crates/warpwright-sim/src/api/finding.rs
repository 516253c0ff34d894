//! What the checkers report.

use std::fmt;

use crate::{Buffer, Reason, Stream};

/// The family of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// An access before or past a buffer.
    OutOfBounds,
    /// An address that is not a multiple of the access's size.
    Misaligned,
    /// An access to a freed buffer.
    UseAfterFree,
    /// An address that is nowhere near a buffer, or may not be used that way.
    InvalidPointer,
    /// Two accesses, one of them a write, that nothing orders.
    Race,
    /// A value that nothing wrote made a difference.
    UninitializedRead,
    /// Threads disagree about a barrier or a warp-wide operation.
    BarrierDivergence,
    /// No thread can ever go on.
    Deadlock,
    /// A failed `assert`, or a trap.
    Assert,
    /// Recursion went past the thread's stack.
    StackOverflow,
}

impl Kind {
    /// The name in reports, such as `out-of-bounds`.
    pub fn name(self) -> &'static str {
        match self {
            Kind::OutOfBounds => "out-of-bounds",
            Kind::Misaligned => "misaligned",
            Kind::UseAfterFree => "use-after-free",
            Kind::InvalidPointer => "invalid-pointer",
            Kind::Race => "race",
            Kind::UninitializedRead => "uninitialized-read",
            Kind::BarrierDivergence => "barrier-divergence",
            Kind::Deadlock => "deadlock",
            Kind::Assert => "assert",
            Kind::StackOverflow => "stack-overflow",
        }
    }
}

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// Harmless on today's cards: a race that is a known idiom, or [`Cause::LaneOutsideMask`].
    Warning,
    /// A fault.
    Error,
}

/// The particular fault within a [`Kind`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The access is not wholly inside the nearest buffer.
    OutOfBounds,
    /// The address is not a multiple of the access's size.
    Misaligned,
    /// The buffer has been freed.
    UseAfterFree,
    /// The address belongs to no buffer: null, a host pointer or garbage.
    WildPointer,
    /// A store to constant memory or parameters, or an atomic on local memory.
    WrongSpace,
    /// The handle, in [`Finding::address`], names no live texture or surface.
    BadTexture,
    /// A race between lanes of one warp.
    RaceInWarp,
    /// A race between warps of one block.
    RaceInBlock,
    /// A race between blocks of one launch.
    RaceInGrid,
    /// A race between operations on different streams.
    RaceAcrossStreams,
    /// An uninitialised value decided a branch.
    UninitializedBranch,
    /// An uninitialised value went into an address or a texture coordinate.
    UninitializedAddress,
    /// Arithmetic on an uninitialised value reached global memory, or the value was printed.
    UninitializedResult,
    /// A value that a shuffle took from a lane outside its mask made a difference. CUDA leaves that value
    /// undefined, but an H200 gives zero and NVIDIA's own reductions rely on it, so this is a warning.
    LaneOutsideMask,
    /// Threads of one block wait at different barriers.
    DifferentBarriers,
    /// Some threads went round a barrier and carried on with the code after it.
    SkippedBarrier,
    /// The mask of a warp-wide operation names lanes that never come, or leaves out the caller.
    WrongMask {
        /// The mask that was given.
        mask: u32,
        /// The lanes that came.
        arrived: u32,
    },
    /// Only some lanes of a warp come to a tensor-core instruction.
    PartOfWarp {
        /// The lanes that came.
        arrived: u32,
    },
    /// Every running thread waits, at a barrier or in a loop, for something that cannot happen.
    Deadlock {
        /// Blocks that cannot start because the card is full.
        unstarted_blocks: u64,
    },
    /// An `assert` failed.
    Assert {
        /// The text of its condition.
        condition: String,
    },
    /// A `trap` or `brkpt` instruction ran.
    Trap,
    /// Recursion went past the thread's stack.
    StackOverflow,
}

impl Cause {
    /// The family that it belongs to.
    pub fn kind(&self) -> Kind {
        use Cause::*;
        match self {
            OutOfBounds => Kind::OutOfBounds,
            Misaligned => Kind::Misaligned,
            UseAfterFree => Kind::UseAfterFree,
            WildPointer | WrongSpace | BadTexture => Kind::InvalidPointer,
            RaceInWarp | RaceInBlock | RaceInGrid | RaceAcrossStreams => Kind::Race,
            UninitializedBranch | UninitializedAddress | UninitializedResult | LaneOutsideMask => {
                Kind::UninitializedRead
            }
            DifferentBarriers | SkippedBarrier | WrongMask { .. } | PartOfWarp { .. } => {
                Kind::BarrierDivergence
            }
            Deadlock { .. } => Kind::Deadlock,
            Assert { .. } | Trap => Kind::Assert,
            StackOverflow => Kind::StackOverflow,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Cause::OutOfBounds => "an access is outside its buffer",
            Cause::Misaligned => "an address is not a multiple of the size of the access",
            Cause::UseAfterFree => "a buffer is used after it was freed",
            Cause::WildPointer => "an address is not in device memory",
            Cause::WrongSpace => "this kind of memory does not allow the access",
            Cause::BadTexture => "a texture or surface handle is not valid",
            Cause::RaceInWarp => "two lanes of a warp race",
            Cause::RaceInBlock => "two warps of a block race",
            Cause::RaceInGrid => "two blocks race",
            Cause::RaceAcrossStreams => "two streams race",
            Cause::UninitializedBranch => "an uninitialised value decides a branch",
            Cause::UninitializedAddress => "an uninitialised value decides an address",
            Cause::UninitializedResult => "an uninitialised value reaches a result",
            Cause::LaneOutsideMask => "a shuffle reads a lane that its mask leaves out",
            Cause::DifferentBarriers => "threads of a block wait at different barriers",
            Cause::SkippedBarrier => "some threads of a block skip a barrier",
            Cause::WrongMask { mask, arrived } => {
                return write!(f, "the mask is {mask:#010x}, but lanes {arrived:#010x} take part");
            }
            Cause::PartOfWarp { arrived } => {
                return write!(
                    f,
                    "a matrix operation needs all 32 lanes, but lanes {arrived:#010x} take part"
                );
            }
            Cause::Deadlock { .. } => "every thread waits for something that cannot happen",
            Cause::Assert { condition } => return write!(f, "assertion `{condition}` failed"),
            Cause::Trap => "the kernel trapped",
            Cause::StackOverflow => "recursion overflows the thread's stack",
        })
    }
}

/// One level of a call stack, inlined or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// The mangled name of the function.
    pub function: String,
    /// The source file as the PTX names it; empty without line information.
    pub file: String,
    /// The source line from 1; where the compiler gave none, the last one that it did give, else 0.
    pub line: u32,
    /// The source column from 1, or 0.
    pub column: u32,
}

/// A thread of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its `blockIdx`.
    pub block: [u32; 3],
    /// Its `threadIdx`.
    pub thread: [u32; 3],
}

/// What one side of a finding did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// A load or a texture fetch, or the source of a copy.
    Read,
    /// A store, a fill, or the destination of a copy.
    Write,
    /// An atomic read-modify-write.
    Atomic,
    /// A barrier, a warp-wide operation or a polling loop.
    Wait,
    /// Any other use of a value: a branch, a call, the read of a variable in a register.
    Use,
}

/// One side of a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// What it did.
    pub action: Action,
    /// The bytes that one thread accessed; 0 where that does not apply.
    pub bytes: u32,
    /// The mangled name of the kernel; `None` for a copy or a fill.
    pub kernel: Option<String>,
    /// The thread; `None` for a copy, a fill, or a launch in a race between streams.
    pub thread: Option<Thread>,
    /// The source location and its callers, innermost first; empty for a copy or a fill.
    pub stack: Vec<Frame>,
    /// The line of the PTX text; 0 for a copy or a fill.
    pub ptx_line: u32,
    /// The stream of the launch, copy or fill.
    pub stream: Stream,
    /// The tag of the launch, copy or fill.
    pub tag: u64,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", format!("{:?}", self.action).to_lowercase())?;
        if self.bytes > 0 {
            write!(f, " of {} bytes", self.bytes)?;
        }
        let Some(kernel) = &self.kernel else {
            return match self.stream {
                Stream::HOST => write!(f, " by the host"),
                stream => write!(f, " by a copy or fill on stream {}", stream.0),
            };
        };
        if let Some(Thread { block, thread }) = self.thread {
            write!(f, " by thread {thread:?} of block {block:?}")?;
        }
        write!(f, " in {kernel}, PTX line {}", self.ptx_line)?;
        let mut known = self.stack.iter().filter(|frame| frame.line > 0);
        known.try_for_each(|frame| write!(f, "\n    at {}:{}", frame.file, frame.line))
    }
}

/// One fault, described by its first occurrence. `Display` gives a plain report of several lines.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The family: `cause.kind()`.
    pub kind: Kind,
    /// The particular fault.
    pub cause: Cause,
    /// How bad it is.
    pub severity: Severity,
    /// For a race, what is wrong with the pair.
    pub reason: Option<Reason>,
    /// How often threads met this fault at these source lines.
    pub count: u64,
    /// Where it showed: the bad access, the later side of a race, the use of an uninitialised value.
    pub access: Access,
    /// The earlier side of a race, the read that fetched an uninitialised value, or where other threads wait.
    pub other: Option<Access>,
    /// The address concerned; for an uninitialised value, the one that it was read from.
    pub address: Option<u64>,
    /// The buffer at or nearest to that address.
    pub buffer: Option<Buffer>,
}

impl Finding {
    /// Bytes from the start of the buffer to the address; negative before it.
    pub fn offset(&self) -> Option<i64> {
        Some(self.address?.wrapping_sub(self.buffer.as_ref()?.address) as i64)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind.name(), self.cause)?;
        if let Some(reason) = self.reason.filter(|&reason| reason != Reason::Unordered) {
            write!(f, ": {}", reason.explanation())?;
        }
        if self.count > 1 {
            write!(f, " ({} times)", self.count)?;
        }
        match (&self.buffer, self.offset(), self.address) {
            (Some(buffer), Some(offset), _) => write!(f, "\n  offset {offset} of the {buffer}")?,
            (_, _, Some(address)) => write!(f, "\n  address {address:#x}")?,
            _ => {}
        }
        std::iter::once(&self.access).chain(&self.other).try_for_each(|side| write!(f, "\n  {side}"))
    }
}
