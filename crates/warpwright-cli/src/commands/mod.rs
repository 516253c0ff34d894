//! One file for each command: its flags, its help and what it prints.

mod bench;
mod check;
mod compare;
mod doctor;
mod tune;

use crate::outcome::Outcome;
pub use check::mark_nvcc_flags;

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Arguments),
    Compare(compare::Arguments),
    Doctor(doctor::Arguments),
    Bench(bench::Arguments),
    Tune(tune::Arguments),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Check(arguments) => arguments.run(),
            Command::Compare(arguments) => arguments.run(),
            Command::Doctor(arguments) => arguments.run(),
            Command::Bench(arguments) => arguments.run(),
            Command::Tune(arguments) => arguments.run(),
        }
    }
}
