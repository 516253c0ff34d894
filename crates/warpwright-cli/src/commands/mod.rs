//! One file for each command: its flags, its help and what it prints.

mod check;
mod compare;

use crate::outcome::Outcome;
pub use check::mark_nvcc_flags;

#[derive(clap::Subcommand)]
pub enum Command {
    Check(check::Arguments),
    Compare(compare::Arguments),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Check(arguments) => arguments.run(),
            Command::Compare(arguments) => arguments.run(),
        }
    }
}
