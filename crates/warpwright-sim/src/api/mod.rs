//! The public vocabulary: plain data, with no simulation in it.

pub mod buffer;
pub mod error;
pub mod finding;
pub mod launch;
pub mod profile;
pub mod reason;
pub mod texture;
pub mod trace;

/// A loaded PTX module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Module(pub(crate) usize);

/// An entry point of a module, ready to launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel(pub(crate) usize);

/// A queue whose operations are ordered one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream(pub(crate) usize);

impl Stream {
    /// CUDA's legacy default stream, which waits for every blocking stream and is waited for by them.
    pub const DEFAULT: Stream = Stream(0);
    /// The host's own thread. What it does follows all that it has waited for, and precedes every later call.
    pub const HOST: Stream = Stream(usize::MAX);

    /// 0 for the default stream, then 1, 2, ... in the order of creation.
    pub fn number(self) -> usize {
        self.0
    }
}

/// A point in a stream that other streams, or the host, can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event(pub(crate) usize);

/// The stream that an operation goes on, and the caller's name for it. A bare [`Stream`] converts, with tag 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The stream.
    pub stream: Stream,
    /// Any number; it comes back in [`Access::tag`](crate::Access::tag).
    pub tag: u64,
}

impl From<Stream> for Call {
    fn from(stream: Stream) -> Self {
        Call { stream, tag: 0 }
    }
}
