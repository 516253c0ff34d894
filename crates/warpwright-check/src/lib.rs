//! Builds a CUDA program, runs its host code natively and its kernels on a simulator, and explains its faults.
//!
//! ```no_run
//! let options = warpwright_check::Options::new(vec!["blur.cu".into()]);
//! let report = warpwright_check::check(&options, &mut |_| {})?;
//! eprint!("{}", report.text(false));
//! # Ok::<(), warpwright_check::Error>(())
//! ```

mod build;
mod host;
mod report;
mod session;
mod timing;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use warpwright_sim::Profile;

pub use report::{Report, Verdict};

/// What to check, and for which card. Start from [`Options::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program's `.cu`, `.cpp` and `.c` files, and any objects or archives of host code.
    pub sources: Vec<PathBuf>,
    /// Flags as for nvcc, such as `-DN=4` and `-Iinclude`. Those that set the optimisation level are dropped.
    pub nvcc_flags: Vec<String>,
    /// The program's arguments.
    pub arguments: Vec<OsString>,
    /// The card whose limits and speed apply.
    pub gpu: String,
    /// The longest that a launch may take on that card, if there is a limit.
    pub watchdog: Option<Duration>,
    /// The time to simulate in full, if there is a limit. After it, only a sample of blocks is checked.
    pub budget: Option<Duration>,
    /// A file for the program's standard output, which is otherwise this process's.
    pub stdout: Option<PathBuf>,
}

impl Options {
    /// The card that is assumed unless another is named.
    pub const DEFAULT_GPU: &str = "rtx3050";

    /// A modest desktop card, a watchdog of 2 s and a budget of 60 s.
    pub fn new(sources: Vec<PathBuf>) -> Self {
        Options {
            sources,
            nvcc_flags: Vec::new(),
            arguments: Vec::new(),
            gpu: Self::DEFAULT_GPU.to_owned(),
            watchdog: Some(Duration::from_secs(2)),
            budget: Some(Duration::from_secs(60)),
            stdout: None,
        }
    }
}

/// What a check is doing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// nvcc is running.
    Building,
    /// The program's host code is about to run, and may print.
    Host,
    /// A kernel is being simulated.
    Kernel {
        /// Its name.
        name: &'a str,
        /// The blocks that have finished.
        done: u64,
        /// The blocks of the launch.
        blocks: u64,
    },
}

/// Why a program could not be run at all.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option is wrong, or a source cannot be read.
    #[error("{0}")]
    Usage(String),
    /// The program does not compile or link. This holds nvcc's message.
    #[error("the program does not build:\n{0}")]
    Build(String),
    /// A compiler is missing, or the program needs something that the checker lacks.
    #[error("{0}")]
    Unavailable(String),
    /// The system refused a file or a process.
    #[error("cannot build and run the program: {0}")]
    System(#[from] std::io::Error),
}

/// Builds and runs a program, with this process's rights, environment and standard streams.
pub fn check(options: &Options, progress: &mut dyn FnMut(Progress)) -> Result<Report, Error> {
    let card = Profile::named(&options.gpu).ok_or_else(|| {
        let names: Vec<_> = Profile::all().iter().map(|card| card.name).collect();
        Error::Usage(format!("no card is called `{}`: choose from {}", options.gpu, names.join(", ")))
    })?;
    progress(Progress::Building);
    let program = build::build(options, &card)?;
    progress(Progress::Host);
    session::run(&program, options, card, progress)
}
