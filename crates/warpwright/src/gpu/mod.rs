//! Compiling, caching and launching kernels on a card or on the simulator. It knows no operation.

pub(crate) mod cache;
mod card;
pub(crate) mod context;
mod cuda;
mod driver;
mod kernel;
mod lane;
mod memory_cap;
#[cfg(test)]
mod mutation;
pub(crate) mod nvrtc;
mod pace;
mod queue;
#[cfg(any(test, feature = "simulator"))]
mod simulator;
mod tuning;

pub(crate) use card::Card;
pub(crate) use driver::{Launch, Limits, Rows, Stream, Transfer};
pub(crate) use kernel::{Kernel, KernelFile, Parameters, kernel_file};
pub(crate) use lane::Lane;
pub(crate) use memory_cap::MemoryCap;
pub(crate) use pace::Timing;
pub(crate) use queue::{Buffer, Event, LAST_BLOCK, LaunchLog, Queue};
pub(crate) use tuning::Trial;

/// The most blocks along a grid's y and z.
pub(crate) const GRID_SIDE: usize = 65_535;

/// Our locks guard caches that stay valid if a holder panics.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
