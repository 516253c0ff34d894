//! Why two accesses race, and how to mend it.

use crate::Severity;

/// What is wrong with a pair of accesses. `docs/races.md` has the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// Nothing orders them.
    Unordered,
    /// The later thread saw a flag that the earlier one had released, but did not acquire it.
    MissingAcquire,
    /// Both are strong, but the scope of one leaves out the other's thread.
    NarrowScope,
    /// One is volatile, and it is no flag that is polled.
    Volatile,
    /// Both are strong, but of different sizes.
    MixedSizes,
    /// One is a `cp.async` that has not been waited for.
    AsyncCopy,
    /// A read through the texture cache follows a write of the same launch.
    CachedRead,
    /// A programmatic dependent launch has not waited for the kernel before it.
    EarlyStart,
    /// A warning: both store the same value.
    SameValue,
    /// A warning: a thread reads back a value that it and others store.
    ReadBack,
    /// A warning: a plain read only decides whether an atomic runs.
    Guard,
    /// A warning: a volatile flag is tested once.
    TestedFlag,
    /// A warning: only the acquire is missing, and the access bypasses the cache.
    UncachedAfterFlag,
    /// A warning: only a shuffle or a vote stands between a read and another lane's write.
    ReadBeforeShuffle,
    /// A warning: another lane has acquired, and only a shuffle or a vote passes that on.
    AcquiredByLane,
    /// A warning: two atomics of different sizes overlap.
    MixedAtomics,
    /// A warning: the host polls an atomic of device scope that a system fence follows.
    PolledByHost,
}

impl Reason {
    /// A warning is an idiom that works on today's cards.
    pub fn severity(self) -> Severity {
        use Reason::*;
        match self {
            Unordered | MissingAcquire | NarrowScope | Volatile | MixedSizes | AsyncCopy | CachedRead
            | EarlyStart => Severity::Error,
            SameValue | ReadBack | Guard | TestedFlag | UncachedAfterFlag | ReadBeforeShuffle
            | AcquiredByLane | MixedAtomics | PolledByHost => Severity::Warning,
        }
    }

    /// What is wrong, as a phrase.
    pub fn explanation(self) -> &'static str {
        match self {
            Reason::Unordered => "nothing orders the two accesses",
            Reason::MissingAcquire => {
                "the thread saw the flag or took the lock, but has no fence after it, so it may use stale data"
            }
            Reason::NarrowScope => "the scope of one access does not include the other's thread",
            Reason::Volatile => "volatile neither waits for another thread nor makes an update atomic",
            Reason::MixedSizes => "accesses of different sizes are not atomic with each other",
            Reason::AsyncCopy => "the asynchronous copy has not been waited for",
            Reason::CachedRead => "the texture cache does not see the stores of the running kernel",
            Reason::EarlyStart => {
                "a programmatic dependent launch starts before the previous kernel has ended"
            }
            Reason::SameValue => "both store the same value",
            Reason::ReadBack => "the read finds the value that all these threads store",
            Reason::Guard => "the plain read may be stale, but only decides whether an atomic runs",
            Reason::TestedFlag => "the volatile flag is tested once, and may or may not be set by then",
            Reason::UncachedAfterFlag => {
                "the thread has no fence after it saw the flag, and is right only because it bypasses the cache"
            }
            Reason::ReadBeforeShuffle | Reason::AcquiredByLane => {
                "a shuffle or vote brings the lanes together, but does not order memory"
            }
            Reason::MixedAtomics => {
                "CUDA does not promise that atomics of different sizes exclude each other"
            }
            Reason::PolledByHost => "the scope of the atomic does not include the host",
        }
    }

    /// The conforming form, as a phrase. The mend for [`Reason::Unordered`] depends on the race's cause.
    pub fn mend(self) -> &'static str {
        match self {
            Reason::Unordered => {
                "order them with a barrier, a fence on each side of a flag, or an event; or make both atomic"
            }
            Reason::MissingAcquire | Reason::UncachedAfterFlag => {
                "put __threadfence() after the read of the flag, or read it with cuda::memory_order_acquire"
            }
            Reason::NarrowScope => "drop the _block suffix between blocks, and add _system for the host",
            Reason::Volatile => "put __syncthreads() or __syncwarp() between them, or use an atomic function",
            Reason::MixedSizes | Reason::MixedAtomics => "access these bytes with one type everywhere",
            Reason::AsyncCopy => {
                "wait for the copy, as with __pipeline_wait_prior, and then synchronise the threads"
            }
            Reason::CachedRead => {
                "read it with an ordinary load (no texture, __ldg or const __restrict__), or write it in another launch"
            }
            Reason::EarlyStart => "call cudaGridDependencySynchronize() before this access",
            Reason::SameValue => "let one thread store it, or use atomicExch or cuda::atomic_ref",
            Reason::ReadBack => "let one thread store it, and put a barrier before the read",
            Reason::Guard | Reason::TestedFlag => {
                "read it with cuda::atomic_ref<T>(x).load(cuda::memory_order_relaxed)"
            }
            Reason::ReadBeforeShuffle => "put __syncwarp() between the read and the write",
            Reason::AcquiredByLane => "put __syncwarp() after the lane that saw the flag or took the lock",
            Reason::PolledByHost => "use the _system form of the atomic, such as atomicAdd_system",
        }
    }
}
