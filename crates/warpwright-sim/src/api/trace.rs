//! A record of what every thread did, for tests that judge a launch on their own.

/// One thing that one thread did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// Its block's place in the grid, with x fastest.
    pub block: u64,
    /// Its place in the block, with x fastest.
    pub thread: u32,
    /// The line of the PTX text.
    pub ptx_line: u32,
    /// What it did.
    pub what: Deed,
}

/// The things that bear on races. Local and constant memory is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    /// A valid load, store or atomic. Each side of a `cp.async` comes when it starts and when it is waited for.
    Access {
        /// The generic address.
        address: u64,
        /// The size.
        bytes: u8,
        /// It is in the block's shared memory.
        shared: bool,
        /// It is a store or an atomic.
        writes: bool,
        /// It left other bytes than it found.
        changes: bool,
    },
    /// A fence.
    Fence,
    /// It came to a barrier or a `__syncwarp`.
    Arrive {
        /// Equal for all who meet there that time.
        meeting: u64,
    },
    /// It went on after waiting there.
    Leave {
        /// As for `Arrive`.
        meeting: u64,
    },
    /// It took part in a shuffle or a vote.
    Exchange {
        /// As for `Arrive`.
        meeting: u64,
    },
    /// It waited for the kernel before its own.
    AwaitLaunch,
    /// It ended.
    Exit,
}
