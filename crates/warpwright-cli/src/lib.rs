//! The `warpwright` command as a function, so that other launchers can ship it.

mod array_file;
mod commands;
mod console;
mod cutoffs;
mod declared;
mod depth;
mod device;
mod files;
mod folder;
mod height_maps;
mod input;
mod interrupt;
mod lengths;
mod outcome;
mod picture;
mod subject;
mod values;
mod views;

use std::ffi::OsString;

use clap::Parser;

pub use crate::lengths::Lengths;
use crate::outcome::Status;

/// Fast, exact image kernels for CPU and GPU, and a checker for CUDA programs.
#[derive(Parser)]
#[command(name = "warpwright", bin_name = "warpwright", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

const EXAMPLES: &str = "\
Examples:
  warpwright blur photo.png soft.png --sigma 2
  warpwright roughness scan.x3p --l-filter 0.8mm
  warpwright check kernel.cu

Exit status: 0 fine, 1 a finding or a mismatch, 2 bad input or usage, 3 cannot be done on this machine.";

/// Runs a command line, whose first word is the program's name, and returns its exit status.
///
/// It is meant to be a process's whole job: it takes over Ctrl-C, and ends the process if it cannot stop soon after.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    let words = commands::mark_nvcc_flags(arguments.into_iter().map(Into::into).collect());
    let status = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments.command.run().unwrap_or_else(|failure| failure.report()),
        Err(message) => {
            // With both streams closed there is nobody left to tell.
            let _ = message.print();
            if message.use_stderr() { Status::BadInput } else { Status::Fine }
        }
    };
    status as u8
}
