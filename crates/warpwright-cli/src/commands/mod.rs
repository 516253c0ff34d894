//! One file for each command: its flags, its help and what it prints.

mod bench;
mod check;
mod compare;
mod doctor;
mod pipeline;
mod regress;
mod roughness;
mod stats;
mod transform;
mod tune;

pub use check::mark_nvcc_flags;

use crate::outcome::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    #[command(flatten)]
    Transform(transform::Arguments),
    Pipeline(pipeline::Arguments),
    Stats(stats::Arguments),
    Regress(regress::Arguments),
    Roughness(roughness::Arguments),
    Compare(compare::Arguments),
    Check(check::Arguments),
    Doctor(doctor::Arguments),
    Bench(bench::Arguments),
    Tune(tune::Arguments),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Command::Transform(arguments) => arguments.run(),
            Command::Pipeline(arguments) => arguments.run(),
            Command::Stats(arguments) => arguments.run(),
            Command::Regress(arguments) => arguments.run(),
            Command::Roughness(arguments) => arguments.run(),
            Command::Compare(arguments) => arguments.run(),
            Command::Check(arguments) => arguments.run(),
            Command::Doctor(arguments) => arguments.run(),
            Command::Bench(arguments) => arguments.run(),
            Command::Tune(arguments) => arguments.run(),
        }
    }
}
