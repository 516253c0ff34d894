//! A PTX simulator that finds races and memory faults.
