//! The simulator's tests. They compile their kernels with nvcc.

mod correct;
mod faults;
mod hardware;
mod host;
mod launches;
mod parser;
mod snippets;
mod support;
