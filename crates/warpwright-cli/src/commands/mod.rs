//! One file for each command: its flags, its help and what it prints.

mod compare;

use crate::outcome::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    Compare(compare::Arguments),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Compare(arguments) => arguments.run(),
        }
    }
}
