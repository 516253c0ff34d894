//! Builds the user's program against the stand-in runtime.
//!
//! Each `.cu` file is compiled twice. The `-G` build is the one that is checked, because the optimiser removes
//! many faults. The optimised PTX only tells what a real build would need in registers and time.

mod appendix;
mod assembly;
mod cache;
mod compile;
mod compilers;
mod driver;
mod embedded;
mod flags;
mod hooks;
mod legacy;
mod libraries;
mod link;
mod lone;
mod python;
mod resources;
mod toolkit;
mod wrapper;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use warpwright_sim::Profile;

use crate::{Error, Options};
pub use appendix::Appendix;
use compile::Recipe;
use flags::Flags;
pub use legacy::beyond_help;
pub use lone::{DeviceCode, Source};
pub use resources::{Optimized, Resources};
pub use toolkit::Toolkit;
pub use wrapper::Invocation;

/// A program that is ready to be checked.
pub struct Program {
    /// It holds only the executable.
    folder: TempDir,
    pub(crate) executable: PathBuf,
    pub(crate) optimized: Vec<Arc<Optimized>>,
    /// Folders whose sources are not the user's.
    pub(crate) foreign_folders: Vec<PathBuf>,
    pub(crate) tells_volatile: bool,
    pub(crate) notes: Vec<String>,
}

pub fn build(options: &Options, card: &Profile) -> Result<Program, Error> {
    let texts = read_sources(&options.sources)?;
    let mut flags = Flags::parse(&options.nvcc_flags)?;
    let nvcc = find_nvcc()?;
    let scratch = new_folder()?;
    embedded::unpack(scratch.path())?;
    let is_united = std::mem::take(&mut flags.relocatable);
    let sources = if is_united { unite(&options.sources, scratch.path())? } else { options.sources.clone() };
    let (binaries, sources): (Vec<_>, Vec<_>) = sources.into_iter().partition(|path| is_binary(path));

    let mut recipe = Recipe::new(&nvcc, scratch.path(), &flags, card);
    let builds = options.cache.as_deref().map(|cache| cache.join("builds"));
    recipe.cache = builds.and_then(|builds| cache::Cache::open(&builds, scratch.path(), &nvcc, &flags));
    recipe.hook_flags = hooks::seem_needed(&texts).then(|| hooks::flags(&recipe));
    let mut notes = Vec::new();
    let (mut objects, mut optimized) = match recipe.compile(&sources) {
        Err(Error::Build(message)) if legacy::beyond_help(&message).is_none() => {
            notes.push(legacy::note(&message, &texts).ok_or(Error::Build(message))?);
            recipe.legacy = true;
            recipe.compile(&sources)
        }
        other => other,
    }
    .map_err(legacy::excuse)?;
    if recipe.hook_flags.is_none()
        && objects.iter().chain(&binaries).any(|object| hooks::are_needed_by(object))
    {
        recipe.hook_flags = Some(hooks::flags(&recipe));
        (objects, optimized) = recipe.compile(&sources)?;
    }

    objects.extend(binaries);
    let folder = new_folder()?;
    let executable = folder.path().join(options.sources[0].file_stem().unwrap_or_default());
    link::link(&recipe, &objects, &executable)?;
    Ok(Program {
        folder,
        executable,
        optimized: optimized.into_iter().map(Arc::new).collect(),
        foreign_folders: foreign_folders(&nvcc, &flags),
        tells_volatile: recipe.hook_flags.as_deref().is_some_and(hooks::tell_volatile),
        notes,
    })
}

impl Program {
    /// Once the program has started, so that an interrupted check leaves nothing behind.
    pub(crate) fn remove_files(&self) {
        // It fails when another process of the program has been here.
        let _ = fs::remove_dir_all(self.folder.path());
    }
}

fn find_nvcc() -> Result<PathBuf, Error> {
    let command = warpwright_toolkit::INSTALL_COMMAND;
    let missing = || Error::Unavailable(format!("nvcc was not found. Install it with:\n  {command}"));
    warpwright_toolkit::nvcc().ok_or_else(missing)
}

fn new_folder() -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix("warpwright-").tempdir()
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

fn foreign_folders(nvcc: &Path, flags: &Flags) -> Vec<PathBuf> {
    let nvcc = nvcc.canonicalize().unwrap_or_else(|_| nvcc.to_owned());
    let toolkit = nvcc.ancestors().nth(2).unwrap_or(Path::new("/usr"));
    let folders = ["/usr/include", "/usr/lib/gcc"].map(PathBuf::from).into_iter();
    let folders = folders.chain([toolkit.join("include"), toolkit.join("targets")]);
    folders.chain(flags.system_folders.clone()).filter_map(|folder| folder.canonicalize().ok()).collect()
}
