//! Builds the user's program against the stand-in runtime.
//!
//! Each `.cu` file is compiled twice. The `-G` build is the one that is checked, because the optimiser removes
//! many faults. The optimised PTX only tells what a real build would need in registers and time.

mod embedded;
mod flags;
mod legacy;
mod link;
mod resources;

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use tempfile::TempDir;
use warpwright_sim::Profile;

use crate::{Error, Options};
use flags::Flags;
pub use resources::{Optimized, Resources};

/// nvcc's default target, and the oldest that CUDA 13 has.
const OLDEST_ARCHITECTURE: u32 = 75;

/// A linked program.
pub struct Program {
    folder: TempDir,
    pub executable: PathBuf,
    pub optimized: Vec<Optimized>,
    /// The target of the PTX, such as 75.
    pub architecture: u32,
    /// Stream 0 means the calling thread's stream.
    pub per_thread_streams: bool,
    /// Folders whose sources are not the user's.
    pub foreign_folders: Vec<PathBuf>,
    pub notes: Vec<String>,
}

/// One way of compiling the program. A failure may suggest another.
struct Recipe<'a> {
    nvcc: &'a Path,
    folder: &'a Path,
    flags: &'a Flags,
    architecture: u32,
    card_architecture: u32,
    legacy: bool,
}

enum Job<'a> {
    Object(&'a Path),
    Runtime,
    Optimized(&'a Path),
}

enum Product {
    Object(PathBuf),
    Optimized(Optimized),
}

pub fn build(options: &Options, card: &Profile) -> Result<Program, Error> {
    let texts = read_sources(&options.sources)?;
    let flags = Flags::parse(&options.nvcc_flags)?;
    let nvcc = warpwright_toolkit::nvcc().ok_or_else(|| {
        Error::Unavailable(format!(
            "nvcc was not found. Install it with:\n  {}",
            warpwright_toolkit::INSTALL_COMMAND
        ))
    })?;
    let folder = tempfile::Builder::new().prefix("warpwright-").tempdir()?;
    embedded::unpack(folder.path())?;
    let sources =
        if flags.relocatable { unite(&options.sources, folder.path())? } else { options.sources.clone() };

    let (major, minor) = card.compute_capability;
    let mut recipe = Recipe {
        nvcc: &nvcc,
        folder: folder.path(),
        flags: &flags,
        architecture: flags.architecture.unwrap_or_default().max(OLDEST_ARCHITECTURE),
        card_architecture: (major * 10 + minor).max(OLDEST_ARCHITECTURE),
        legacy: false,
    };
    let mut notes = Vec::new();
    let products = loop {
        match recipe.compile(&sources) {
            Err(Error::Build(message)) => notes.push(recipe.adapt_to(message, &texts)?),
            other => break other?,
        }
    };

    let (mut objects, mut optimized) = (Vec::new(), Vec::new());
    for product in products {
        match product {
            Product::Object(path) => objects.push(path),
            Product::Optimized(module) => optimized.push(module),
        }
    }
    objects.extend(sources.iter().filter(|path| is_binary(path)).cloned());
    let name = options.sources[0].file_stem().unwrap_or_default();
    let executable = folder.path().join("bin").join(name);
    let per_thread_streams = link::link(&recipe, &objects, &executable)?;
    let architecture = recipe.architecture;
    let foreign_folders = foreign_folders(&nvcc, folder.path());
    Ok(Program { folder, executable, optimized, architecture, per_thread_streams, foreign_folders, notes })
}

impl Program {
    /// Once the program has started, so that an interrupted check leaves nothing behind.
    pub fn remove_files(&self) -> std::io::Result<()> {
        fs::remove_dir_all(self.folder.path())
    }
}

impl Recipe<'_> {
    /// Changes the recipe to suit a compile error and says how, or gives the error back.
    fn adapt_to(&mut self, message: String, texts: &str) -> Result<String, Error> {
        if let Some(reason) = legacy::beyond_help(&message) {
            return Err(Error::Unavailable(reason));
        }
        if !self.legacy
            && let Some(note) = legacy::note(&message, texts)
        {
            self.legacy = true;
            return Ok(note);
        }
        let may_need_newer =
            ["is undefined", "sm_", "overloaded function"].iter().any(|hint| message.contains(hint));
        if may_need_newer && self.flags.architecture.is_none() && self.architecture < self.card_architecture {
            self.architecture = self.card_architecture;
            return Ok(format!(
                "it does not compile for nvcc's default target, so sm_{} was used",
                self.architecture
            ));
        }
        Err(Error::Build(message))
    }

    /// Runs every job, several at a time. The error is that of the first job in order, so that it repeats.
    fn compile(&self, sources: &[PathBuf]) -> Result<Vec<Product>, Error> {
        let mut jobs: Vec<_> =
            sources.iter().filter(|path| !is_binary(path)).map(|path| Job::Object(path)).collect();
        jobs.extend(sources.iter().filter(|path| is_cuda(path)).map(|path| Job::Optimized(path)));
        jobs.push(Job::Runtime);
        let next = AtomicUsize::new(0);
        let work = || {
            let mut results = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(job) = jobs.get(index) else { return results };
                let result = self.run_job(job, index);
                if result.is_err() {
                    next.store(jobs.len(), Ordering::Relaxed);
                }
                results.push((index, result));
            }
        };
        let workers = thread::available_parallelism().map_or(1, NonZero::get).min(jobs.len());
        let mut results: Vec<_> = thread::scope(|scope| {
            let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().expect("a build job does not panic"))
                .collect()
        });
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn run_job(&self, job: &Job, index: usize) -> Result<Product, Error> {
        let object = self.folder.join(format!("{index}.o"));
        match job {
            Job::Object(source) => {
                let mut nvcc = self.compiler_for(source);
                // Stack probes make a huge frame fault at the guard page, not in whatever lies beyond it.
                nvcc.args(["-c", "-G", "-g", "--no-compress", "-Xcompiler", "-O0,-fstack-clash-protection"]);
                run(nvcc.arg("-o").arg(&object))?;
                Ok(Product::Object(object))
            }
            Job::Runtime => {
                let mut nvcc = self.nvcc();
                nvcc.args(["-c", "-w"]).args(self.legacy.then_some("-DWARPWRIGHT_LEGACY"));
                run(nvcc.arg(self.folder.join(embedded::RUNTIME)).arg("-o").arg(&object))?;
                Ok(Product::Object(object))
            }
            Job::Optimized(source) => {
                let ptx = object.with_extension("ptx");
                run(self.compiler_for(source).args(["-ptx", "-o"]).arg(&ptx))?;
                let mut ptxas = Command::new(self.nvcc.with_file_name("ptxas"));
                ptxas.arg(format!("-arch=sm_{}", self.card_architecture.max(self.architecture)));
                ptxas.args(self.flags.max_registers.map(|count| format!("-maxrregcount={count}")));
                let log = run(ptxas.arg("-v").arg(&ptx).arg("-o").arg(&object))?;
                Ok(Product::Optimized(Optimized::new(fs::read_to_string(&ptx)?, &log)))
            }
        }
    }

    fn nvcc(&self) -> Command {
        let mut nvcc = Command::new(self.nvcc);
        nvcc.args(&self.flags.everywhere).env("TMPDIR", self.folder);
        nvcc
    }

    fn compiler_for(&self, source: &Path) -> Command {
        let mut nvcc = self.nvcc();
        let target = self.architecture;
        nvcc.args([format!("-arch=compute_{target}"), format!("-code=compute_{target}")]);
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
fn run(tool: &mut Command) -> Result<String, Error> {
    let output = tool.env("LC_ALL", "C").stdin(Stdio::null()).output().map_err(|error| {
        Error::Unavailable(format!("cannot run {}: {error}", tool.get_program().to_string_lossy()))
    })?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    if output.status.success() { Ok(text) } else { Err(Error::Build(text)) }
}

/// The text of all the sources, which also proves that they can be read.
fn read_sources(sources: &[PathBuf]) -> Result<String, Error> {
    if sources.is_empty() {
        return Err(Error::Usage("name at least one .cu file".into()));
    }
    let read = |path: &PathBuf| {
        // nvcc hands file names to a shell, within double quotes.
        if path.to_string_lossy().contains(['$', '`', '"', '\\', ',', '\n']) {
            let path = path.display();
            return Err(Error::Usage(format!(
                "nvcc cannot take the name `{path}`: rename it without $ ` \" \\ or ,"
            )));
        }
        let bytes = fs::read(path)
            .map_err(|error| Error::Usage(format!("cannot read {}: {error}", path.display())))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    sources.iter().map(read).collect()
}

/// Relocatable device code needs a device linker. Compiling the `.cu` files as one has the same effect.
fn unite(sources: &[PathBuf], folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (cuda, mut others): (Vec<_>, Vec<_>) = sources.iter().cloned().partition(|path| is_cuda(path));
    let mut text = String::new();
    for path in cuda {
        text += &format!("#include \"{}\"\n", std::path::absolute(path)?.display());
    }
    let united = folder.join("united.cu");
    fs::write(&united, text)?;
    others.insert(0, united);
    Ok(others)
}

fn is_cuda(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cu")
}

fn is_binary(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["o", "a", "so"].iter().any(|binary| extension == *binary))
}

fn foreign_folders(nvcc: &Path, build_folder: &Path) -> Vec<PathBuf> {
    let nvcc = nvcc.canonicalize().unwrap_or_else(|_| nvcc.to_owned());
    let toolkit = nvcc.ancestors().nth(2).unwrap_or(Path::new("/usr"));
    let folders = ["/usr/include", "/usr/lib/gcc"].map(PathBuf::from).into_iter();
    let folders = folders.chain([toolkit.join("include"), toolkit.join("targets"), build_folder.to_owned()]);
    folders.filter_map(|folder| folder.canonicalize().ok()).collect()
}
