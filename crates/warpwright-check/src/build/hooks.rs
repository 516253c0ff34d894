//! Whether the host code's accesses have to be followed. That slows it about threefold, so it is done only for a
//! program that shares memory with the device or has callbacks.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSymbol};

use super::compile::{Recipe, run};

/// Sends the program's calls of these functions to `cuda/runtime/hooks.cpp`.
pub const LINKER_FLAGS: &str = "--wrap=memcpy,--wrap=memmove,--wrap=memset,--wrap=memcmp";

/// gcc has it from version 11.
const VOLATILE: &str = "--param=tsan-distinguish-volatile=1";

const CAUSES: [&str; 16] = [
    "cuMemAllocManaged",
    "cuMemAllocHost",
    "cuMemHostAlloc",
    "cuMemHostRegister",
    "cuLaunchHostFunc",
    "cuStreamAddCallback",
    "cuGraphAddHostNode",
    "cudaMallocManaged",
    "__cudaRegisterManagedVar",
    "cudaMallocHost",
    "cudaHostAlloc",
    "cudaHostRegister",
    "cudaLaunchHostFunc",
    "cudaStreamAddCallback",
    "cudaGraphAddHostNode",
    "cudaGraphAddNode",
];

/// The thread sanitizer's flag puts a call before each load and store, which `cuda/runtime/hooks.cpp` answers.
pub fn flags(recipe: &Recipe) -> String {
    let flags = "-fsanitize=thread,-U__SANITIZE_THREAD__";
    match run(recipe.nvcc().args(["-E", "-x", "c", "/dev/null", "-Xcompiler", VOLATILE])) {
        Ok(_) => format!("{flags},{VOLATILE}"),
        Err(_) => flags.to_owned(),
    }
}

pub fn tell_volatile(flags: &str) -> bool {
    flags.contains(VOLATILE)
}

/// A guess from the sources' text, which saves a second compilation.
pub fn seem_needed(text: &str) -> bool {
    text.contains("__managed__") || CAUSES.iter().any(|function| text.contains(function))
}

/// The answer, from the functions that an object file calls. An archive may call any.
pub fn are_needed_by(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let Ok(file) = object::File::parse(&*bytes) else { return true };
    let called = file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.is_undefined());
    called
        .filter_map(|symbol| symbol.name().ok())
        .any(|name| CAUSES.iter().any(|cause| name.starts_with(cause)))
}
