//! The stand-in toolkit that a command builds with.
//!
//! It is a folder of links to the real one, but for `nvcc` and the CUDA runtime and driver libraries. Build systems
//! remember its place, and programs load its runtime from there, so it is kept in the cache under a lasting name.

use std::collections::BTreeSet;
use std::env;
use std::fs;
use std::hash::Hash;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use warpwright_sim::Profile;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::compile::{Recipe, run};
use super::driver::DriverFunctions;
use super::flags::Flags;
use super::link::is_nvidias;
use super::{compilers, embedded, find_nvcc, foreign_folders, hooks, libraries, new_folder, python};
use crate::{Error, Options, protocol};

/// The real nvcc, under a name in the stand-in toolkit. It takes the folder of that name for its home.
pub const REAL_NVCC: &str = "bin/nvcc.real";
pub(super) const RUNTIME: &str = "lib64/libcudart.so";
/// What programs find by name as they run: the driver and the compilers.
pub(super) const DRIVER_FOLDER: &str = "lib64/stubs";

pub struct Toolkit {
    pub(super) folder: PathBuf,
    pub(super) scratch: TempDir,
    pub(super) card: Profile,
    /// Flags to add to every compilation.
    pub(super) flags: Vec<String>,
    pub(super) hook_flags: String,
    pub foreign_folders: Vec<PathBuf>,
}

impl Toolkit {
    pub fn prepare(options: &Options, card: Profile) -> Result<Self, Error> {
        let flags = Flags::parse(&options.nvcc_flags)?;
        let nvcc = find_nvcc()?.canonicalize()?;
        let scratch = new_folder()?;
        let lasting = options.cache.as_deref().map(|cache| cache.join("toolkits"));
        let shelf =
            lasting.filter(|shelf| fs::create_dir_all(shelf).is_ok()).unwrap_or(scratch.path().into());
        let folder = std::path::absolute(shelf.join(name_for(&nvcc)))?;
        let recipe = Recipe::new(&nvcc, scratch.path(), &flags, &card);
        if !folder.exists() {
            let draft = tempfile::tempdir_in(&shelf)?;
            embedded::unpack(scratch.path())?;
            link_to_real(&nvcc, draft.path())?;
            embedded::unpack_legacy(draft.path())?;
            python::unpack(draft.path())?;
            let preload = ["-shared".into(), draft.path().join(python::PRELOAD_SOURCE)];
            run(linker(&recipe, &draft.path().join(python::PRELOAD)).args(preload))?;
            build_stand_ins(&recipe, draft.path(), &folder)?;
            libraries::build_stand_ins(&recipe, draft.path(), &folder)?;
            compilers::build(&recipe, draft.path())?;
            // Another check may have been quicker.
            fs::rename(draft.path(), &folder).or_else(|error| folder.exists().then_some(()).ok_or(error))?;
        }
        let mut foreign_folders = foreign_folders(&nvcc, &flags);
        foreign_folders.push(folder.canonicalize()?);
        let hook_flags = hooks::flags(&recipe);
        Ok(Toolkit { folder, scratch, card, flags: options.nvcc_flags.clone(), hook_flags, foreign_folders })
    }

    pub fn tells_volatile(&self) -> bool {
        hooks::tell_volatile(&self.hook_flags)
    }

    /// Makes the usual ways of finding a toolkit lead here.
    pub fn offer_to(&self, command: &mut Command) -> Result<(), Error> {
        for variable in ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT"] {
            command.env(variable, &self.folder);
        }
        command.env("CUDACXX", self.folder.join("bin/nvcc"));
        let variant = xxh3_64(format!("{:?}", (self.card.name, &self.flags)).as_bytes());
        python::offer_to(command, &self.folder, &self.folder.with_extension(format!("{variant:016x}")));
        let searches = [
            ("PATH", &["bin"][..]),
            ("LD_LIBRARY_PATH", &[DRIVER_FOLDER]),
            // For a makefile that gives the host's compiler a toolkit that is not there.
            ("LIBRARY_PATH", &["lib64", DRIVER_FOLDER]),
            ("CPLUS_INCLUDE_PATH", &["include"]),
            ("PYTHONPATH", &[python::FOLDER]),
        ];
        for (variable, ours) in searches {
            let theirs = env::var_os(variable).filter(|value| !value.is_empty());
            let ours = ours.iter().map(|part| self.folder.join(part));
            let joined = env::join_paths(ours.chain(theirs.iter().flat_map(env::split_paths)));
            let unfit = |_| Error::Usage("the cache's path has a colon: set WARPWRIGHT_CACHE_DIR".into());
            command.env(variable, joined.map_err(unfit)?);
        }
        Ok(())
    }
}

fn name_for(nvcc: &Path) -> String {
    let mut hasher = Xxh3::new();
    (nvcc, fs::metadata(nvcc).map(|file| file.len()).ok(), protocol::header()).hash(&mut hasher);
    libraries::fingerprint(nvcc).hash(&mut hasher);
    warpwright_toolkit::nvrtc_libraries().next().hash(&mut hasher);
    embedded::files().for_each(|file| file.hash(&mut hasher));
    // These say how the rest is put together.
    [include_str!("toolkit.rs"), include_str!("driver.rs"), include_str!("compilers.rs")].hash(&mut hasher);
    python::FILES.hash(&mut hasher);
    format!("{:016x}", hasher.digest())
}

fn link_to_real(nvcc: &Path, draft: &Path) -> Result<(), Error> {
    let root = nvcc.ancestors().nth(2).unwrap_or(nvcc);
    let homes = [root.join(format!("targets/{}-linux", env::consts::ARCH)), root.to_owned()];
    let home = homes.iter().find(|home| home.join("include/cuda_runtime.h").exists());
    let Some(home) = home.filter(|_| nvcc.with_file_name("nvcc.profile").exists()) else {
        let (nvcc, command) = (nvcc.display(), warpwright_toolkit::INSTALL_COMMAND);
        return Err(Error::Unavailable(format!(
            "{nvcc} is not in a whole toolkit. Install one with:\n  {command}"
        )));
    };
    for folder in ["bin", DRIVER_FOLDER, "include"] {
        fs::create_dir_all(draft.join(folder))?;
    }
    let link_each = |from: PathBuf, to: &str, is_wanted: fn(&str) -> bool| {
        let entries = fs::read_dir(from).into_iter().flatten().flatten();
        let mut wanted = entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
        wanted.try_for_each(|entry| symlink(entry.path(), draft.join(to).join(entry.file_name())))
    };
    // A conda environment has all its programs and libraries in these folders.
    let is_compilers = |name: &str| {
        name != "nvcc"
            && ["nv", "__nv", "cu", "crt", "ptxas", "fatbinary", "bin2c"]
                .iter()
                .any(|start| name.starts_with(start))
    };
    link_each(root.join("bin"), "bin", is_compilers)?;
    let is_other_library = |name: &str| {
        !name.starts_with("libcuda")
            && !compilers::is_replaced(name)
            && ["libcu", "libnv", "libnpp"].iter().any(|start| name.starts_with(start))
    };
    link_each(home.join("lib"), "lib64", is_other_library)?;
    link_each(home.join("include"), "include", |_| true)?;
    for (path, text) in embedded::files() {
        let name = Path::new(path).strip_prefix(embedded::FALLBACK_HEADERS).ok();
        if let Some(missing) = name.map(|name| draft.join("include").join(name)).filter(|path| !path.exists())
        {
            fs::write(missing, text)?;
        }
    }
    symlink(nvcc, draft.join(REAL_NVCC))?;
    symlink(root.join("nvvm"), draft.join("nvvm"))?;
    Ok(symlink("lib64", draft.join("lib"))?)
}

/// `folder` is where the draft will be.
fn build_stand_ins(recipe: &Recipe, draft: &Path, folder: &Path) -> Result<(), Error> {
    let header = |name| fs::read_to_string(draft.join("include").join(name));
    let library = |output: &Path, name: &Path| {
        let mut nvcc = linker(recipe, output);
        nvcc.arg("-shared").arg("-Xlinker").arg(format!("-soname={}", name.display()));
        nvcc
    };
    let runtime = draft.join(RUNTIME);

    // A program may link to a function that it never calls, so each one is refused only when it is reached.
    let (mut plain, mut per_thread) = functions_in(&header("cuda_runtime_api.h")?);
    per_thread.insert("__cudaLaunchKernel_ptsz".into());
    let driver = DriverFunctions::read(&draft.join("include"));
    plain.extend(driver.symbols());
    per_thread.extend(driver.per_thread_symbols());
    let stubs = recipe.folder.join("unsupported.c");
    fs::write(&stubs, stubs_for(&plain) + &driver.table())?;
    let mut nvcc = library(&runtime, &folder.join(RUNTIME));
    nvcc.arg(recipe.folder.join(embedded::RUNTIME)).arg(stubs).args(["-ldl", "-latomic"]);
    // The driver calls the runtime's functions, and a process may have NVIDIA's under the same names.
    nvcc.arg(recipe.folder.join(embedded::LOOKUP)).args(["-Xcompiler", "-fno-semantic-interposition"]);
    nvcc.args(["-Xlinker", hooks::LINKER_FLAGS, "-Xlinker", "-z,nodelete"]);
    // PyTorch loads NVIDIA's runtime for the whole process. A version keeps an extension's calls from going there.
    let versions = recipe.folder.join("versions");
    fs::write(&versions, "WARPWRIGHT { global: cu*; __cuda*; };\n")?;
    nvcc.arg("-Xlinker").arg(format!("--version-script={}", versions.display()));
    for renamed in per_thread {
        let plain = renamed.rsplit_once('_').unwrap_or_default().0;
        nvcc.arg("-Xlinker").arg(format!("--defsym={renamed}={plain}"));
    }
    run(&mut nvcc)?;
    // Every part of a program has to use the one runtime, so the static one is a linker script for the shared.
    fs::write(
        draft.join("lib64/libcudart_static.a"),
        format!("INPUT(\"{}\")\n", folder.join(RUNTIME).display()),
    )?;
    fs::write(draft.join("lib64/libcudadevrt.a"), "!<arch>\n")?;

    // One library is both, so that a process has one connection and one device.
    for name in ["libcuda.so", "libcuda.so.1"] {
        symlink("../libcudart.so", draft.join(DRIVER_FOLDER).join(name))?;
    }

    run(linker(recipe, &draft.join("bin/nvcc"))
        .arg(recipe.folder.join(embedded::STAND_IN_NVCC))
        .arg(&runtime))
    .map(drop)
}

pub(super) fn linker(recipe: &Recipe, output: &Path) -> Command {
    let mut nvcc = recipe.nvcc();
    nvcc.args(["-w", "-cudart", "none", "--cudadevrt", "none", "--no-device-link"]);
    nvcc.args(["-Xcompiler", "-O1,-fPIC,-pthread", "-o"]).arg(output);
    nvcc
}

/// The functions that one of NVIDIA's headers declares, and their names for per-thread default streams.
fn functions_in(header: &str) -> (BTreeSet<String>, BTreeSet<String>) {
    let (mut plain, mut per_thread) = (BTreeSet::new(), BTreeSet::new());
    let is_declaration = |line: &&str| {
        ["CUDARTAPI ", "CUDAAPI ", "API_PT", "_v2", "_v3", "_v4"].iter().any(|mark| line.contains(mark))
            && !line.trim_start().starts_with('*')
    };
    for line in header.lines().filter(is_declaration) {
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for name in words.filter(|name| is_nvidias(name)) {
            let is_wrapped = |macro_end: &str| line.contains(&format!("{macro_end}({name})"));
            per_thread.extend(is_wrapped("PTDS").then(|| format!("{name}_ptds")));
            per_thread.extend(is_wrapped("PTSZ").then(|| format!("{name}_ptsz")));
            plain.insert(name.to_owned());
        }
    }
    (plain, per_thread)
}

/// Defines each function, unless something else does, as a refusal.
pub(super) fn stubs_for(names: &BTreeSet<String>) -> String {
    let target = "warpwright_unsupported";
    let stub = |name| format!("__attribute__((weak)) int {name}(void) {{ return {target}(\"{name}\"); }}\n");
    format!("int {target}(const char*);\n") + &names.iter().map(stub).collect::<String>()
}
