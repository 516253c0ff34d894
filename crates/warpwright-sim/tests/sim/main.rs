//! The simulator's tests. They compile their kernels with nvcc.

mod faults;
mod support;
