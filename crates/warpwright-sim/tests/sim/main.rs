//! The simulator's tests. They compile their kernels with nvcc.

mod correct;
mod faults;
mod hardware;
mod host;
mod parser;
mod support;
