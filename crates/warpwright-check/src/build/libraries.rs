//! Stands in for NVIDIA's binary libraries in the toolkit that a command builds with.
//!
//! The runtime has the part of cuBLAS that is supported. Every other function is a stub that ends the check, so a
//! program may link to it as long as it does not call it.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::Path;
use std::{env, fs};

use super::compile::{Recipe, run};
use super::link::is_nvidias;
use super::toolkit::{RUNTIME, linker, stubs_for};
use crate::Error;

const STUBS: &str = "lib64/libwarpwright_stubs.so";
const LIBRARIES: [&str; 8] =
    ["cublas", "cublasLt", "cufft", "curand", "cusparse", "cusolver", "cudnn", "nccl"];

fn is_of_library(name: &str) -> bool {
    LIBRARIES.iter().any(|library| name.starts_with(library))
}

fn headers_in(include: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(include).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

/// It changes when the stand-ins would, as when further headers are installed.
pub fn fingerprint(nvcc: &Path) -> impl Hash {
    let root = nvcc.ancestors().nth(2).unwrap_or(nvcc);
    let homes = [root.join(format!("targets/{}-linux", env::consts::ARCH)), root.to_owned()];
    (homes.map(|home| headers_in(&home.join("include"))), include_str!("libraries.rs"))
}

/// `folder` is where the draft will be.
pub fn build_stand_ins(recipe: &Recipe, draft: &Path, folder: &Path) -> Result<(), Error> {
    let include = draft.join("include");
    let headers = headers_in(&include).into_iter().filter(|name| is_of_library(name));
    let mut text: String = headers.filter_map(|name| fs::read_to_string(include.join(name)).ok()).collect();
    // Our own header of cuBLAS declares its functions by macros.
    text += &run(recipe.nvcc().args(["-E", "-x", "c++"]).arg(include.join("cublas_v2.h")))?;
    let stubs = recipe.folder.join("libraries.c");
    fs::write(&stubs, stubs_for(&functions_in(&text).collect()))?;
    let mut nvcc = linker(recipe, &draft.join(STUBS));
    nvcc.args(["-shared", "-Xlinker"]).arg(format!("-soname={}", folder.join(STUBS).display()));
    run(nvcc.arg(stubs).arg(draft.join(RUNTIME)))?;

    // The runtime comes first, so that its functions hide their stubs.
    let script =
        format!("INPUT(\"{}\" \"{}\")\n", folder.join(RUNTIME).display(), folder.join(STUBS).display());
    for name in
        LIBRARIES.iter().flat_map(|library| [format!("lib{library}.so"), format!("lib{library}_static.a")])
    {
        let path = draft.join("lib64").join(name);
        // It may be a link to the real library, which must not be written through.
        if path.is_symlink() {
            fs::remove_file(&path)?;
        }
        fs::write(path, &script)?;
    }
    Ok(())
}

fn functions_in(header: &str) -> impl Iterator<Item = String> {
    let last_words = header
        .split('(')
        .filter_map(|text| text.trim_end().rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next());
    last_words.filter(|name| is_of_library(name) && is_nvidias(name)).map(str::to_owned)
}
