//! The oracle: slow and obvious. It keeps every access of a launch, and computes happens-before by closure.
//!
//! It was written from `docs/races.md` and PTX's memory model, and shares no code with the checker. All that it takes
//! from the simulator is the trace: who did what, in which order.

mod event;
pub mod execution;
mod idioms;
mod instruction;
mod mutate;
pub mod order;
mod races;
pub mod trial;
pub mod verdict;
