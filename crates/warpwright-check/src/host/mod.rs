//! The user's processes: talking to them, sharing memory with them, and reading their debug information.

mod family;
mod fatbin;
mod headroom;
mod images;
mod inlining;
mod locals;
mod origin;
mod process;
mod python;
mod shared;
mod symbols;

pub use family::{Family, Root};
pub use fatbin::{is_fatbin, locate_ptx, read_ptx};
pub use headroom::{Headroom, await_end_of_memory};
pub use images::Images;
pub use inlining::name_inlined_callers;
pub use locals::{Local, Size, locals_at};
pub use process::{Incoming, Process};
pub use python::{PythonFrame, package_of};
pub use shared::{Mapping, PAGE, SharedFile};
pub use symbols::Symbols;
