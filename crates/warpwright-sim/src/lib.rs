//! A PTX simulator that finds races and memory faults.
//!
//! A [`Simulator`] stands in for one GPU: load PTX, allocate, copy, launch, and take the [`Finding`]s.
//! Every call runs to its end before it returns. Streams and events only say what *would* be ordered on a
//! GPU, so a race is found whichever way a real schedule would have gone, and every run repeats exactly.
//!
//! ```no_run
//! use warpwright_sim::{Launch, MemoryKind, Profile, Region, Simulator, Stream};
//! # fn main() -> Result<(), warpwright_sim::Error> {
//! # let ptx = "";
//! let mut gpu = Simulator::new(Profile::default());
//! let module = gpu.load(ptx)?;
//! let kernel = gpu.kernel(module, "fill")?;
//! let out = gpu.allocate(1024, MemoryKind::Device, 0)?;
//! gpu.launch(Launch::new(kernel, [1, 1, 1], [256, 1, 1], &out.to_le_bytes()))?;
//! let mut bytes = [0; 1024];
//! gpu.read(Stream::DEFAULT, Region::linear(out, 1024), &mut bytes, 1024)?;
//! assert!(gpu.take_findings().is_empty());
//! # Ok(()) }
//! ```

mod alu;
mod api;
mod hash;
mod ir;
mod launch;
mod lower;
mod machine;
mod memory;
mod observe;
mod optimize;
mod ptx;
mod simulator;
mod streams;

pub use api::buffer::{Buffer, Contested, HostMemory, MemoryKind, Region};
pub use api::error::Error;
pub use api::finding::{Access, Action, Cause, Finding, Frame, Kind, Severity, Thread};
pub use api::launch::{
    Counts, Ending, Fault, KernelInfo, Launch, Outcome, Parameter, Progress, Schedule, Waiting,
};
pub use api::profile::{Limit, Profile, Refusal};
pub use api::reason::Reason;
pub use api::texture::{AddressMode, ChannelKind, Texture};
pub use api::trace::{Deed, Step};
pub use api::{Call, Event, Kernel, Module, Stream};
pub use simulator::Simulator;
