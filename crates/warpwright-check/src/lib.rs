//! Runs a CUDA program on the simulator and explains its faults.
