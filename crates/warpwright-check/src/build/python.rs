//! The start-up hook for every Python of a command. Its files travel inside the binary, like the runtime's.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Its place in the stand-in toolkit.
pub const FOLDER: &str = "python";
/// The library that keeps the hook on Python's path, and its source.
pub const PRELOAD: &str = "python/keep_path.so";
pub const PRELOAD_SOURCE: &str = "python/keep_path.c";

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../python/", $path)))),*] };
}

pub const FILES: &[(&str, &str)] = files![
    "keep_path.c",
    "sitecustomize.py",
    "_warpwright_hooks/__init__.py",
    "_warpwright_hooks/checker.py",
    "_warpwright_hooks/cuda_python.py",
    "_warpwright_hooks/jax.py",
    "_warpwright_hooks/numba.py",
    "_warpwright_hooks/pycuda.py",
    "_warpwright_hooks/torch.py",
    "_warpwright_hooks/torch_build.py",
    "_warpwright_hooks/triton.py",
    "torch_device/context.h",
    "torch_device/device.cpp",
    "torch_device/operators.cpp",
    "torch_device/tensors.h",
];

pub fn unpack(toolkit: &Path) -> io::Result<()> {
    for (name, text) in FILES {
        let path = toolkit.join(FOLDER).join(name);
        fs::create_dir_all(path.parent().unwrap_or(toolkit))?;
        fs::write(path, text)?;
    }
    Ok(())
}

/// Builds for the checker go to `caches`, and never among those for a card.
pub fn offer_to(command: &mut Command, toolkit: &Path, caches: &Path) {
    command.env("WARPWRIGHT_PYTHON_HOOK", toolkit.join(FOLDER)).env("WARPWRIGHT_FRAMEWORK_CACHE", caches);
    // Both would keep the wheels that they build.
    command.env("PIP_NO_CACHE_DIR", "1").env("UV_NO_CACHE", "1");

    // The loader's list has no way to quote a space.
    let preload = toolkit.join(PRELOAD).into_os_string();
    if !preload.as_encoded_bytes().contains(&b' ') {
        append(command, "LD_PRELOAD", preload);
        // Or a host program that was built with AddressSanitizer would refuse to start.
        append(command, "ASAN_OPTIONS", "verify_asan_link_order=0".into());
    }
}

fn append(command: &mut Command, variable: &str, ours: OsString) {
    let items: Vec<_> = env::var_os(variable).into_iter().chain([ours]).collect();
    command.env(variable, items.join(":".as_ref()));
}
