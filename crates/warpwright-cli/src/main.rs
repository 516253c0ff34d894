//! The `warpwright` command.

fn main() -> std::process::ExitCode {
    warpwright_cli::run(std::env::args_os()).into()
}
