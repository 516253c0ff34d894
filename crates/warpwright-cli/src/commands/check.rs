use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use warpwright_check::{Error, Options, Progress, Verdict};
use warpwright_io::Draft;

use crate::outcome::{Failure, Outcome, Status};

/// Say why a CUDA program fails, with no GPU
///
/// It builds the program with nvcc, runs the host code natively and the kernels on a simulator, and reports each
/// fault with its line. The program runs with your rights, as if you had started it. Flags that are not listed here
/// (-D, -I, -std, -arch and so on) go to nvcc.
///
/// With no FILE, it runs the command after --, and checks every CUDA program that this builds and runs.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  warpwright check blur.cu
  warpwright check main.cpp kernels.cu -Iinclude -DTILE=32 --json report.json -- photo.pgm
  warpwright check fit.cu --gpu k2000 --watchdog 5
  warpwright check -- make test")]
pub struct Arguments {
    /// The program's .cu, .cpp and .c files
    #[arg(required_unless_present = "arguments", value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// The card to build for, whose limits and speed apply, from 9800gx2 and k2000 to h100
    #[arg(long, value_name = "CARD", default_value = Options::DEFAULT_GPU)]
    gpu: String,
    /// How many such cards the program finds
    #[arg(long, value_name = "N", default_value_t = 1)]
    devices: usize,
    /// The longest that a launch may take on that card; 0 for no limit
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = limit)]
    watchdog: Duration,
    /// The work to simulate in full, in seconds at a nominal rate, after which only a sample of blocks is checked; 0 for no limit
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = limit)]
    budget: Duration,
    /// The cores to simulate on; 0 for all. The report does not depend on it
    #[arg(long, value_name = "N", default_value_t = 0)]
    threads: usize,
    /// Check only the kernels with this in their names (* and ? match anything); the others run unchecked
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    /// Let no fault of a kernel make later calls fail, as a test suite needs
    #[arg(long)]
    keep_going: bool,
    /// Write the findings as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Pass this to nvcc, whatever it looks like
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    nvcc: Vec<String>,
    /// Arguments for the program; with no FILE, a command
    #[arg(last = true, value_name = "ARGUMENTS")]
    arguments: Vec<OsString>,
}

/// A launch gets a progress bar once it has run this long.
const QUIET_TIME: Duration = Duration::from_millis(500);

impl Arguments {
    pub fn run(self) -> Outcome {
        for report in self.json.iter().chain(&self.sarif) {
            if is_source(report) {
                return Err(Failure::bad_input(format!("the report would overwrite {}", report.display())));
            }
            // Dropped unwritten: it only shows that a long check will not be lost.
            Draft::with_bytes(report, b"")?;
        }
        let mut options = Options::new(self.sources);
        options.nvcc_flags = self.nvcc;
        options.arguments = self.arguments;
        options.gpu = self.gpu;
        options.devices = self.devices;
        options.threads = self.threads;
        options.kernels = self.kernel;
        options.keep_going = self.keep_going;
        [options.watchdog, options.budget] =
            [self.watchdog, self.budget].map(|time| Some(time).filter(|t| !t.is_zero()));

        let mut bar = Bar { shown: None, host_ran_at: Instant::now() };
        exit_when_memory_runs_out();
        let checked = warpwright_check::check(&options, &mut |progress| bar.update(progress));
        bar.update(Progress::Host);
        let report = checked.map_err(|error| match error {
            Error::Usage(_) | Error::Build(_) => Failure::bad_input(error),
            _ => Failure::new(Status::Unavailable, error),
        })?;

        let color = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let _ = io::stderr().write_all(report.text(color).as_bytes());
        for (path, text) in [(self.json, report.json()), (self.sarif, report.sarif())] {
            if let Some(path) = path {
                Draft::with_bytes(&path, text.as_bytes())?.commit()?;
            }
        }
        Ok(match report.verdict() {
            Verdict::Clean => Status::Fine,
            Verdict::Faulty => Status::Finding,
            Verdict::Failed => Status::BadInput,
            Verdict::Incomplete => Status::Unavailable,
        })
    }
}

/// The checker stops short of a memory limit by itself, but one step can pass it. The system would then kill the
/// process, or refuse an allocation, on which Rust aborts.
fn exit_when_memory_runs_out() {
    std::thread::spawn(|| {
        let limit = warpwright_check::await_end_of_memory();
        let help = "give it more, or run the program on a smaller input";
        let _ = writeln!(io::stderr(), "error: the checker ran out of memory, at {limit}: {help}");
        std::process::exit(Status::Unavailable as i32);
    });
    extern "C" fn on_abort(_: libc::c_int) {
        let message = "error: the checker had to stop, for the reason above. If it ran out of memory, give it more, \
            or run the program on a smaller input\n";
        // SAFETY: both calls are allowed in a signal handler, and the bytes are the message's.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(Status::Unavailable as i32);
        }
    }
    // SAFETY: the handler has the right signature, and takes no lock.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t) };
}

/// Shows only while the program cannot print, so that the two never share a line.
struct Bar {
    shown: Option<ProgressBar>,
    host_ran_at: Instant,
}

impl Bar {
    fn update(&mut self, progress: Progress) {
        match progress {
            Progress::Building => {
                self.show("{spinner} building").enable_steady_tick(Duration::from_millis(100))
            }
            Progress::Kernel { name, done, blocks, findings } if self.host_ran_at.elapsed() > QUIET_TIME => {
                let bar = self.show("{prefix} {wide_bar} {percent}% of {human_len} blocks, {elapsed}, {msg}");
                bar.set_prefix(name.to_owned());
                bar.set_message(format!("findings so far: {findings}"));
                bar.set_length(blocks);
                bar.set_position(done);
            }
            Progress::Host => {
                self.shown.take().inspect(|bar| bar.finish_and_clear());
                self.host_ran_at = Instant::now();
            }
            _ => {}
        }
    }

    fn show(&mut self, template: &str) -> &ProgressBar {
        let style = || ProgressStyle::with_template(template).expect("the template is well formed");
        self.shown.get_or_insert_with(|| ProgressBar::new(0).with_style(style()))
    }
}

/// Seconds, or a time with its unit. Zero stands for no limit.
fn limit(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        _ if ["off", "none", "inf"].contains(&text) => Ok(Duration::ZERO),
        Ok(seconds) => {
            Duration::try_from_secs_f64(seconds).map_err(|_| "write seconds, or 0 for no limit".into())
        }
        Err(_) => crate::values::duration(text),
    }
}

fn is_source(path: &Path) -> bool {
    let extensions = ["cu", "cpp", "cc", "cxx", "c", "o", "a", "so"];
    path.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
}

/// Rewrites nvcc's flags in a `check` command line as `--nvcc=FLAG`, since clap cannot parse the likes of `-arch sm_86`.
pub fn mark_nvcc_flags(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_none_or(|command| command != "check") {
        return words;
    }
    let own = <Arguments as clap::Args>::augment_args(clap::Command::new("check"));
    let own: Vec<_> =
        own.get_arguments().filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect();
    let (mut is_own_value, mut follows_nvcc_flag) = (false, false);
    for word in words.iter_mut().skip(2).take_while(|word| *word != "--") {
        let text = word.to_string_lossy().into_owned();
        let name = text.split('=').next().unwrap_or_default();
        let is_own = own.iter().any(|flag| flag == name) || ["-h", "--help"].contains(&name);
        let is_nvcc_flag = text.starts_with('-') && !is_own && !is_own_value;
        if is_nvcc_flag || (follows_nvcc_flag && !is_own && !is_source(Path::new(word))) {
            *word = format!("--nvcc={text}").into();
        }
        (is_own_value, follows_nvcc_flag) = (is_own && name == text && name != "--keep-going", is_nvcc_flag);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvcc_flags_are_told_from_ours_and_the_programs() {
        let words = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
        assert_eq!(
            mark_nvcc_flags(words(
                "w check -O3 a.cu -arch sm_86 -DN=4 --json r.json b.cu --budget -1 -- -n 5"
            )),
            words(
                "w check --nvcc=-O3 a.cu --nvcc=-arch --nvcc=sm_86 --nvcc=-DN=4 --json r.json b.cu --budget -1 -- -n 5"
            )
        );
    }
}
