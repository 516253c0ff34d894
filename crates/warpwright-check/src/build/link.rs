//! Links the program, standing in for the CUDA functions that the runtime lacks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::compile::{Recipe, run};
use super::hooks;
use crate::Error;

pub fn link(recipe: &Recipe, objects: &[PathBuf], executable: &Path) -> Result<(), Error> {
    let mut stubs = BTreeSet::new();
    let mut per_thread = BTreeSet::new();
    loop {
        let mut nvcc = recipe.nvcc();
        // At a fixed address, a backtrace can be looked up in the debug information as it is.
        nvcc.args([
            "-cudart",
            "none",
            "--cudadevrt",
            "none",
            "--no-device-link",
            "-Xcompiler",
            "-no-pie,-pthread",
        ]);
        nvcc.args(["-Xlinker", hooks::LINKER_FLAGS, "-Xlinker", "--gc-sections"]);
        nvcc.args(objects).args(&recipe.flags.link).args(["-ldl", "-o"]).arg(executable);
        if !stubs.is_empty() {
            let path = recipe.folder.join("unsupported.c");
            fs::write(&path, stub_source(&stubs))?;
            nvcc.arg(path);
        }
        for (renamed, plain) in &per_thread {
            nvcc.arg("-Xlinker").arg(format!("--defsym={renamed}={plain}"));
        }
        let message = match run(&mut nvcc) {
            Err(Error::Build(message)) => message,
            other => return other.map(drop),
        };
        let mut mended = false;
        for name in undefined_symbols(&message).filter(|name| is_nvidias(name)) {
            mended |= match name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds")) {
                Some(plain) => per_thread.insert((name.to_owned(), plain.to_owned())),
                None => stubs.insert(name.to_owned()),
            };
        }
        if !mended {
            return Err(Error::Build(message));
        }
    }
}

/// A program may link to a function that it never calls, so each one is refused only when it is reached.
fn stub_source(names: &BTreeSet<String>) -> String {
    let stubs =
        names.iter().map(|name| format!("void {name}(void) {{ warpwright_unsupported(\"{name}\"); }}\n"));
    stubs.fold("void warpwright_unsupported(const char*);\n".to_owned(), |text, stub| text + &stub)
}

fn undefined_symbols(message: &str) -> impl Iterator<Item = &str> {
    message.lines().filter_map(|line| {
        let (_, rest) =
            line.split_once("undefined reference to `").or(line.split_once("undefined symbol `"))?;
        Some(rest.split_once('\'')?.0)
    })
}

/// Such as `cudaGraphLaunch`, `cuInit` or `cublasSgemm_v2`. A C++ function has a parameter list, and is the user's.
pub fn is_nvidias(name: &str) -> bool {
    let prefixes = [
        "cuda", "__cuda", "cu", "cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "nppi",
        "nvrtc", "nccl",
    ];
    let starts_a_word = |rest: &str| rest.starts_with(|c: char| c.is_ascii_uppercase());
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && prefixes.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(starts_a_word))
}
