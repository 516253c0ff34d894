//! The user's process: talking to it, sharing memory with it, and reading its debug information.

mod channel;
mod fatbin;
mod locals;
mod shared;
mod symbols;

pub use channel::{Process, Protection, Request};
pub use fatbin::read_ptx;
pub use locals::{Local, Size, locals_at};
pub use shared::{Mapping, PAGE, SharedFile};
pub use symbols::Symbols;
