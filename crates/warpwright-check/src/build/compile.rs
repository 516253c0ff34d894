//! Compiles the sources and the stand-in runtime, several at a time, or takes them from the cache.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::SystemTime;

use warpwright_sim::Profile;

use super::cache::{Cache, Compiled, Inputs};
use super::flags::Flags;
use super::{Optimized, embedded, is_cuda};
use crate::Error;

/// For the user's host code. Stack probes make a huge frame fault at the guard page, not in whatever lies beyond it.
pub const HOST_FLAGS: &str = "-O0,-fstack-clash-protection,-fno-sanitize=address";

/// The oldest target that CUDA 13 has.
const OLDEST_ARCHITECTURE: u32 = 75;

/// One way of compiling the program.
pub struct Recipe<'a> {
    pub nvcc: &'a Path,
    /// For scratch files. It holds the embedded sources.
    pub folder: &'a Path,
    pub flags: &'a Flags,
    pub cache: Option<Cache>,
    pub architecture: u32,
    pub card_architecture: u32,
    /// With the headers that supply what CUDA has dropped.
    pub legacy: bool,
    /// For a hook before each access of the host code.
    pub hook_flags: Option<String>,
}

/// What becomes one object file.
#[derive(Clone, Copy)]
enum Unit<'a> {
    Source(&'a Path),
    Runtime,
}

/// A run of the compiler, for the unit with this index.
#[derive(Clone, Copy)]
enum Job<'a> {
    Object(usize, Unit<'a>),
    Optimized(usize, &'a Path),
}

impl<'a> Recipe<'a> {
    pub fn new(nvcc: &'a Path, folder: &'a Path, flags: &'a Flags, card: &Profile) -> Self {
        let (major, minor) = card.compute_capability;
        let card_architecture = (major * 10 + minor).max(OLDEST_ARCHITECTURE);
        let architecture = flags.architecture_for(card_architecture).max(OLDEST_ARCHITECTURE);
        Recipe {
            nvcc,
            folder,
            flags,
            cache: None,
            architecture,
            card_architecture,
            legacy: false,
            hook_flags: None,
        }
    }

    /// Returns the object files, and the optimised build of each `.cu` file.
    pub fn compile(&self, sources: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<Optimized>), Error> {
        let units: Vec<_> = sources.iter().map(|path| Unit::Source(path)).chain([Unit::Runtime]).collect();
        let cached = in_parallel(&units, |&unit| Ok(self.look_up(unit)))?;
        let missing = || units.iter().copied().enumerate().filter(|&(index, _)| cached[index].is_none());
        let objects = missing().map(|(index, unit)| Job::Object(index, unit));
        let optimized = missing().filter_map(|(index, unit)| match unit {
            Unit::Source(path) if is_cuda(path) => Some(Job::Optimized(index, path)),
            _ => None,
        });
        let jobs: Vec<_> = objects.chain(optimized).collect();
        let started = SystemTime::now();
        in_parallel(&jobs, |&job| self.run_job(job))?;

        let (mut objects, mut optimized) = (Vec::new(), Vec::new());
        for (index, (unit, cached)) in units.into_iter().zip(cached).enumerate() {
            let object = self.file(index, "o");
            let compiled = match cached {
                Some(compiled) => fs::write(&object, &compiled.object).map(|()| compiled)?,
                None => self.keep(index, unit, started)?,
            };
            objects.push(object);
            if !compiled.ptx.is_empty() {
                optimized.push(Optimized::new(compiled.ptx, &compiled.ptxas_log));
            }
        }
        Ok((objects, optimized))
    }

    fn look_up(&self, unit: Unit) -> Option<Compiled> {
        let (compiled, inputs) = self.cache.as_ref()?.load(&self.commands(unit))?;
        // No file that it read has changed, but a new header may hide one of them.
        let is_same = matches!(unit, Unit::Runtime)
            || Inputs::list(&run(self.checked_compiler(unit).arg("-M")).ok()?) == inputs.checked;
        is_same.then_some(compiled)
    }

    /// Gathers what a unit's jobs made, and puts it in the cache.
    fn keep(&self, index: usize, unit: Unit, started: SystemTime) -> Result<Compiled, Error> {
        // Only a `.cu` file has an optimised build.
        let text = |extension| fs::read_to_string(self.file(index, extension)).unwrap_or_default();
        let compiled =
            Compiled { object: fs::read(self.file(index, "o"))?, ptx: text("ptx"), ptxas_log: text("log") };
        if let Some(cache) = &self.cache {
            let inputs =
                Inputs { checked: Inputs::list(&text("o.d")), optimized: Inputs::list(&text("ptx.d")) };
            cache.store(&self.commands(unit), &compiled, &inputs, started);
        }
        Ok(compiled)
    }

    /// What tells one way of compiling a unit from another.
    fn commands(&self, unit: Unit) -> Vec<Command> {
        let ptxas = matches!(unit, Unit::Source(_)).then(|| self.ptxas());
        [self.checked_compiler(unit)].into_iter().chain(ptxas).collect()
    }

    fn run_job(&self, job: Job) -> Result<(), Error> {
        let make = |mut nvcc: Command, phase, index, extension: &str| {
            nvcc.args([phase, "-o"]).arg(self.file(index, extension));
            run(nvcc.args(["-MD", "-MF"]).arg(self.file(index, &format!("{extension}.d")))).map(drop)
        };
        match job {
            Job::Object(index, unit) => make(self.checked_compiler(unit), "-c", index, "o"),
            Job::Optimized(index, source) => {
                make(self.compiler_for(source), "-ptx", index, "ptx")?;
                Ok(fs::write(self.file(index, "log"), self.assemble(&self.file(index, "ptx"))?)?)
            }
        }
    }

    fn file(&self, index: usize, extension: &str) -> PathBuf {
        self.folder.join(format!("{index}.{extension}"))
    }

    fn checked_compiler(&self, unit: Unit) -> Command {
        match unit {
            Unit::Source(source) => {
                let mut nvcc = self.compiler_for(source);
                nvcc.args(["-G", "-g", "--no-compress", "-Xcompiler", HOST_FLAGS]);
                if let Some(flags) = &self.hook_flags {
                    nvcc.args(["-Xcompiler", flags]);
                }
                nvcc
            }
            Unit::Runtime => {
                let mut nvcc = self.nvcc();
                nvcc.args(["-w", "-Xcompiler", "-O1,-ffunction-sections"]);
                nvcc.arg(self.folder.join(embedded::RUNTIME));
                nvcc
            }
        }
    }

    /// Returns what ptxas says of each kernel in a file of the scratch folder.
    pub fn assemble(&self, ptx: &Path) -> Result<String, Error> {
        run(self.ptxas().arg(ptx).arg("-o").arg(ptx.with_extension("cubin")))
    }

    /// As `assemble`, for PTX of a target such as `sm_90a`, which may be newer than the card.
    pub fn assemble_for(&self, ptx: &Path, target: &str) -> Result<String, Error> {
        let number = target.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
        let mut ptxas = self.ptxas();
        ptxas.args((number >= self.card_architecture).then(|| format!("-arch={target}")));
        run(ptxas.arg(ptx).arg("-o").arg(ptx.with_extension("cubin")))
    }

    /// The flags for PTX of the chosen target, and no machine code.
    pub fn target_flags(&self) -> [String; 2] {
        ["arch", "code"].map(|flag| format!("-{flag}=compute_{}", self.architecture))
    }

    fn ptxas(&self) -> Command {
        let mut ptxas = Command::new(self.nvcc.with_file_name("ptxas"));
        ptxas.arg("-v").arg(format!("-arch=sm_{}", self.card_architecture.max(self.architecture)));
        ptxas.args(self.flags.max_registers.map(|count| format!("-maxrregcount={count}")));
        ptxas.args(self.flags.relocatable.then_some("--compile-only"));
        ptxas
    }

    pub fn nvcc(&self) -> Command {
        let mut nvcc = Command::new(self.nvcc);
        nvcc.args(&self.flags.everywhere).env("TMPDIR", self.folder);
        nvcc
    }

    pub fn compiler_for(&self, source: &Path) -> Command {
        let mut nvcc = self.nvcc();
        nvcc.args(self.target_flags());
        nvcc.args(["-w", "--extended-lambda", "--expt-relaxed-constexpr"]).args(&self.flags.compile);
        let mut last_resorts = vec![embedded::FALLBACK_HEADERS];
        if self.legacy {
            last_resorts.push(embedded::LEGACY_HEADERS);
            if source.extension().is_none_or(|extension| extension != "c") {
                nvcc.arg("-include").arg(self.folder.join(embedded::LEGACY_HEADERS).join("legacy.h"));
            }
        }
        for headers in last_resorts {
            nvcc.arg("-Xcompiler").arg(format!("-idirafter,'{}'", self.folder.join(headers).display()));
        }
        // A name that starts with a hyphen must not be taken for a flag.
        nvcc.arg(if source.to_string_lossy().starts_with('-') {
            Path::new(".").join(source)
        } else {
            source.into()
        });
        nvcc
    }
}

/// Runs a tool, and returns what it printed, as the error if it failed.
pub fn run(tool: &mut Command) -> Result<String, Error> {
    let output = tool.env("LC_ALL", "C").stdin(Stdio::null()).output().map_err(|error| {
        Error::Unavailable(format!("cannot run {}: {error}", tool.get_program().to_string_lossy()))
    })?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    if output.status.success() { Ok(text) } else { Err(Error::Build(text)) }
}

/// Works on several items at a time. The error is that of the first item in order, so that it repeats.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            let result = work(item);
            if result.is_err() {
                next.store(items.len(), Ordering::Relaxed);
            }
            results.push((index, result));
        }
    };
    let workers = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a build job does not panic")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
