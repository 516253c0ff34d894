//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Cause, Parsed, Result, ensure};

/// An output under construction, in the folder of the file that it will replace. Dropping it leaves no trace.
#[derive(Debug)]
pub struct Draft {
    file: File,
    /// Where the system allows, the file has no name until it is complete, so that a kill leaves nothing either.
    name: Option<TempPath>,
    /// As the user named it, for messages.
    path: PathBuf,
    /// With symbolic links followed, so that they stay links.
    target: PathBuf,
    notes: Vec<String>,
}

impl Draft {
    /// Starts an output. Whatever is at `path` stays as it is until [`Draft::commit`].
    pub fn create(path: impl AsRef<Path>) -> Result<Draft> {
        let path = path.as_ref();
        Self::beside(path).map_err(|cause| cause.at(path))
    }

    fn beside(path: &Path) -> Parsed<Draft> {
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let existing = fs::metadata(&target).ok();
        ensure!(existing.as_ref().is_none_or(|old| old.is_file()), "it exists and is not a regular file");
        let folder = folder_of(&target);
        ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
        let (file, name) = match unnamed::create(folder) {
            Some(file) => (file, None),
            None => {
                at_spare_name(folder, |name| File::create_new(name)).map(|(file, name)| (file, Some(name)))?
            }
        };
        if let Some(old) = existing {
            file.set_permissions(old.permissions())?;
        }
        Ok(Draft { file, name, path: path.to_owned(), target, notes: Vec::new() })
    }

    /// A draft that holds these bytes.
    pub fn with_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<Draft> {
        Self::create(path)?.fill(|file| Ok(file.write_all(bytes)?))
    }

    /// What the user should know about the file, such as what its format could not hold.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The file's name, as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the finished file in place, in one step.
    pub fn commit(self) -> Result<()> {
        let Draft { file, name, path, target, .. } = self;
        let persist = || {
            file.sync_data()?;
            let name = match name {
                Some(name) => name,
                None => at_spare_name(folder_of(&target), |name| unnamed::link(&file, name))?.1,
            };
            Ok(name.persist(&target)?)
        };
        persist().map_err(|error| Cause::System(error).at(&path))
    }

    pub(crate) fn fill(self, write: impl FnOnce(&mut BufWriter<&File>) -> Parsed<()>) -> Result<Draft> {
        let mut writer = BufWriter::with_capacity(1 << 16, &self.file);
        write(&mut writer).and_then(|()| Ok(writer.flush()?)).map_err(|cause| cause.at(&self.path))?;
        drop(writer);
        Ok(self)
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    pub(crate) fn add_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        self.notes.extend(notes);
    }

    /// Whether committing would replace the file at this canonical path.
    pub(crate) fn replaces(&self, path: &Path) -> bool {
        self.target == path
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn at_spare_name<T>(folder: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, TempPath)> {
    Ok(tempfile::Builder::new().prefix(".warpwright-").suffix(".part").make_in(folder, make)?.into_parts())
}

/// Linux's files without a name.
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD};

    use super::*;

    #[cfg(target_os = "linux")]
    pub fn create(folder: &Path) -> Option<File> {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        handle(&file).exists().then_some(file)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn create(_folder: &Path) -> Option<File> {
        None
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}
