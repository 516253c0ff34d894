//! Builds a CUDA program, runs its host code natively and its kernels on a simulator, and explains its faults.
//!
//! ```no_run
//! let options = warpwright_check::Options::new(vec!["blur.cu".into()]);
//! let report = warpwright_check::check(&options, &mut |_| {})?;
//! eprint!("{}", report.text(false));
//! # Ok::<(), warpwright_check::Error>(())
//! ```

mod build;
mod device;
mod front;
mod host;
mod kernel;
mod protocol;
mod report;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use warpwright_sim::Profile;

use build::Toolkit;
pub use build::{Program, Source};
use device::Setting;
use host::Family;
pub use host::await_end_of_memory;
pub use kernel::{Argument, Kernel, Launch};
use report::{Gap, Subject};
pub use report::{Report, Verdict};

/// What to check, and for which card. Start from [`Options::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program's `.cu`, `.cpp` and `.c` files, and any objects or archives of host code. With none, the
    /// arguments are a command, which is checked with all that it builds and runs.
    pub sources: Vec<PathBuf>,
    /// Flags as for nvcc, such as `-DN=4` and `-Iinclude`. Those that set the optimisation level are dropped.
    pub nvcc_flags: Vec<String>,
    /// The program's arguments.
    pub arguments: Vec<OsString>,
    /// The card whose limits and speed apply.
    pub gpu: String,
    /// How many such cards the program finds.
    pub devices: usize,
    /// The longest that a launch may take on that card, if there is a limit.
    pub watchdog: Option<Duration>,
    /// The work to simulate in full, as time at a nominal rate, if there is a limit. After it, only a sample of
    /// blocks is checked.
    pub budget: Option<Duration>,
    /// The cores to simulate on, or 0 for all. The report does not depend on it.
    pub threads: usize,
    /// Shell patterns for parts of the names of the kernels to check. With none, all are.
    pub kernels: Vec<String>,
    /// No fault of a kernel makes later calls fail.
    pub keep_going: bool,
    /// A folder in which to keep compiled sources and the stand-in toolkit between checks.
    pub cache: Option<PathBuf>,
    /// A file for the program's standard output, which is otherwise this process's.
    pub stdout: Option<PathBuf>,
}

impl Options {
    /// The card that is assumed unless another is named.
    pub const DEFAULT_GPU: &str = "rtx3050";
    /// The most cards that can be simulated.
    pub const MOST_DEVICES: usize = 16;

    /// A modest desktop card, a watchdog of 2 s, a budget of 60 s, all cores and the user's cache folder.
    pub fn new(sources: Vec<PathBuf>) -> Self {
        Options {
            sources,
            nvcc_flags: Vec::new(),
            arguments: Vec::new(),
            gpu: Self::DEFAULT_GPU.to_owned(),
            devices: 1,
            watchdog: Some(Duration::from_secs(2)),
            budget: Some(Duration::from_secs(60)),
            threads: 0,
            kernels: Vec::new(),
            keep_going: false,
            cache: warpwright_toolkit::cache_folder(),
            stdout: None,
        }
    }

    fn with_output(&self, mut command: Command) -> Result<Command, Error> {
        if let Some(path) = &self.stdout {
            command.stdout(File::create(path)?);
        }
        Ok(command)
    }

    fn card(&self) -> Result<Profile, Error> {
        if !(1..=Self::MOST_DEVICES).contains(&self.devices) {
            let (most, asked) = (Self::MOST_DEVICES, self.devices);
            return Err(Error::Usage(format!("--devices takes a number from 1 to {most}, not {asked}")));
        }
        Profile::named(&self.gpu).ok_or_else(|| {
            let names: Vec<_> = Profile::all().iter().map(|card| card.name).collect();
            Error::Usage(format!("no card is called `{}`: choose from {}", self.gpu, names.join(", ")))
        })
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
        /// The findings of the run so far.
        findings: usize,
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

/// Hears what a check is doing, from any of its threads.
pub type Listener<'a> = &'a mut (dyn FnMut(Progress) + Send);

/// Builds and runs a program, with this process's rights, environment and standard streams.
pub fn check(options: &Options, progress: Listener) -> Result<Report, Error> {
    progress(Progress::Building);
    if let ([], [program, arguments @ ..]) = (&options.sources[..], &options.arguments[..]) {
        return check_command(options, program, arguments, progress);
    }
    let program = Program::build(options)?;
    progress(Progress::Host);
    program.run(options, progress, &|| program.remove_files())
}

fn check_command(
    options: &Options,
    program: &OsStr,
    arguments: &[OsString],
    progress: Listener,
) -> Result<Report, Error> {
    let card = options.card()?;
    let toolkit = Toolkit::prepare(options, card)?;
    progress(Progress::Host);
    let mut command = options.with_output(Command::new(program))?;
    toolkit.offer_to(command.args(arguments))?;
    let family = Family::start(command)
        .map_err(|error| Error::Usage(format!("cannot run {}: {error}", program.display())))?;
    let setting = Setting {
        options,
        card,
        progress: &for_any_thread(progress),
        foreign_folders: &toolkit.foreign_folders,
        optimized: &[],
        tells_volatile: toolkit.tells_volatile(),
        toolkit: Some(&toolkit),
    };
    let mut report = front::serve(family, setting, &|| {})?;
    report.subject = Subject::Command;
    if report.verdict() == Verdict::Failed {
        report.gaps.extend(report.failed_builds.pop());
    }
    if report.verdict() == Verdict::Clean && report.coverage.calls + report.coverage.compiled == 0 {
        let message = "neither a CUDA build nor a CUDA call reached the checker".into();
        let help = Some("let the command build the project from clean, with the nvcc that is on PATH");
        report.gaps.push(Gap { message, location: None, help });
    }
    Ok(report)
}

impl Program {
    /// The first half of [`check`], for a program that is to be run many times.
    pub fn build(options: &Options) -> Result<Self, Error> {
        build::build(options, &options.card()?)
    }

    /// The second half. The options may differ in all but the sources, the flags and the card.
    pub fn check(&self, options: &Options, progress: Listener) -> Result<Report, Error> {
        self.run(options, progress, &|| {})
    }

    fn run(
        &self,
        options: &Options,
        progress: Listener,
        on_start: &(dyn Fn() + Sync),
    ) -> Result<Report, Error> {
        let mut command = Command::new(&self.executable);
        // Programs look for their data beside argv[0], so it names what nvcc would have left beside the source.
        command.arg0(Path::new(".").join(options.sources[0].with_extension(""))).args(&options.arguments);
        let setting = Setting {
            options,
            card: options.card()?,
            progress: &for_any_thread(progress),
            foreign_folders: &self.foreign_folders,
            optimized: &self.optimized,
            tells_volatile: self.tells_volatile,
            toolkit: None,
        };
        let mut report = front::serve(Family::start(options.with_output(command)?)?, setting, on_start)?;
        report.notes.clone_from(&self.notes);
        Ok(report)
    }
}

fn for_any_thread(progress: Listener) -> impl Fn(Progress) + Sync {
    let progress = Mutex::new(progress);
    move |news| progress.lock().unwrap_or_else(PoisonError::into_inner)(news)
}
