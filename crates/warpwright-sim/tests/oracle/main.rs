//! Holds the race checker against an oracle that shares no code with it.
//!
//! `ORACLE_SEEDS=FIRST..END` chooses the generated programs; one seed alone prints its program and both verdicts.

mod cases;
mod generate;
mod judge;
mod kernels;
mod seeds;
mod streams;
