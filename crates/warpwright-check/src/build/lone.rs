//! Compiles device code that has no program around it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use warpwright_sim::Profile;

use super::compile::{Recipe, in_parallel, run};
use super::flags::Flags;
use super::{Optimized, embedded, find_nvcc, foreign_folders, new_folder, read_sources};
use crate::Error;
use crate::host::name_inlined_callers;

/// CUDA C++ or PTX.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// The code itself.
    Text(&'a str),
    /// A file that holds it.
    File(&'a Path),
}

pub struct DeviceCode {
    /// It holds the source, if that was given as text.
    pub folder: TempDir,
    pub source: PathBuf,
    pub is_ptx: bool,
    pub ptx: String,
    pub optimized: Arc<Optimized>,
    pub foreign_folders: Vec<PathBuf>,
}

impl DeviceCode {
    /// If `name` has template arguments, that kernel is instantiated.
    pub fn compile(source: Source, name: &str, flags: &[String], card: &Profile) -> Result<Self, Error> {
        let (flags, nvcc) = (Flags::parse(flags)?, find_nvcc()?);
        let (folder, scratch) = (new_folder()?, new_folder()?);
        let text = match source {
            Source::Text(text) => text.to_owned(),
            Source::File(path) => read_sources(&[path.to_owned()])?,
        };
        let is_ptx = text.lines().any(|line| line.trim_start().starts_with(".version "));
        let source = match source {
            Source::File(path) => path.to_owned(),
            Source::Text(_) => {
                let path = folder.path().join(if is_ptx { "kernel.ptx" } else { "kernel.cu" });
                fs::write(&path, &text).map(|()| path)?
            }
        };

        embedded::unpack(scratch.path())?;
        let recipe = Recipe::new(&nvcc, scratch.path(), &flags, card);
        let [checked, optimized] = ["checked.ptx", "optimized.ptx"].map(|name| scratch.path().join(name));
        if is_ptx {
            fs::write(&checked, &text)?;
            fs::write(&optimized, &text)?;
        } else {
            let unit = write_unit(scratch.path(), &source, name)?;
            in_parallel(&[(&checked, Some("-G")), (&optimized, None)], |&(output, debug)| {
                run(recipe.compiler_for(&unit).args(debug).args(["-ptx", "-o"]).arg(output))
            })?;
        }
        Ok(DeviceCode {
            folder,
            source,
            is_ptx,
            ptx: name_inlined_callers(&fs::read_to_string(checked)?),
            optimized: Arc::new(Optimized::new(
                fs::read_to_string(&optimized)?,
                &recipe.assemble(&optimized)?,
            )),
            foreign_folders: foreign_folders(&nvcc, &flags),
        })
    }
}

fn write_unit(folder: &Path, source: &Path, name: &str) -> Result<PathBuf, Error> {
    // NVRTC, for which such code is often written, knows `printf` and `assert` without their headers.
    let source = std::path::absolute(source)?;
    let mut text = format!("#include <assert.h>\n#include <stdio.h>\n#include \"{}\"\n", source.display());
    if name.contains('<') {
        text += &format!("auto warpwright_instance = &{name};\n");
    }
    let unit = folder.join("unit.cu");
    fs::write(&unit, text)?;
    Ok(unit)
}
