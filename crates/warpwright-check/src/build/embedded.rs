//! The C++ sources that travel inside the binary, so that they can be compiled against the user's own headers.

use std::path::Path;
use std::{fs, io};

/// The one translation unit of the stand-in runtime and driver.
pub const RUNTIME: &str = "runtime/all.cpp";
/// What they have besides as a shared library.
pub const LOOKUP: &str = "toolkit/lookup.cpp";
pub const STAND_IN_NVCC: &str = "toolkit/nvcc.cpp";
/// Headers that a toolkit has and pip's wheels may lack.
pub const FALLBACK_HEADERS: &str = "fallback";
pub const LEGACY_HEADERS: &str = "legacy";

/// The names under which programs include the helpers of NVIDIA's old SDK.
pub const CUTIL_HEADERS: [&str; 3] = ["cutil.h", "cutil_inline.h", "cutil_inline_runtime.h"];

macro_rules! files {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../cuda/", $path)))),*] };
}

pub fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    files![
        "runtime/accesses.h",
        "runtime/blas.h",
        "runtime/channel.h",
        "runtime/graphs.h",
        "runtime/host.h",
        "runtime/memory.h",
        "runtime/accesses.cpp",
        "runtime/blas_handles.cpp",
        "runtime/blas_routines.cpp",
        "runtime/callbacks.cpp",
        "runtime/capture.cpp",
        "runtime/channel.cpp",
        "runtime/connection.cpp",
        "runtime/device.cpp",
        "runtime/graphs.cpp",
        "runtime/hooks.cpp",
        "runtime/host.cpp",
        "runtime/kernels.cpp",
        "runtime/memory.cpp",
        "runtime/nodes.cpp",
        "runtime/pages.cpp",
        "runtime/peers.cpp",
        "runtime/pools.cpp",
        "runtime/python.cpp",
        "runtime/streams.cpp",
        "runtime/textures.cpp",
        "driver/driver.h",
        "driver/contexts.cpp",
        "driver/copies.cpp",
        "driver/devices.cpp",
        "driver/graphs.cpp",
        "driver/kernels.cpp",
        "driver/memory.cpp",
        "driver/modules.cpp",
        "driver/streams.cpp",
        "driver/textures.cpp",
        "fallback/cublasLt.h",
        "fallback/cublas_api.h",
        "fallback/cublas_v2.h",
        "fallback/cuda_profiler_api.h",
        "legacy/legacy.h",
        "legacy/cutil.h",
        "toolkit/lookup.cpp",
        "toolkit/nvcc.cpp",
        "toolkit/nvjitlink.cpp",
        "toolkit/nvrtc.cpp",
    ]
    .into_iter()
}

pub fn unpack(folder: &Path) -> io::Result<()> {
    for subfolder in ["runtime", "driver", "toolkit", FALLBACK_HEADERS] {
        fs::create_dir(folder.join(subfolder))?;
    }
    let mut runtime = String::new();
    for (path, text) in files().filter(|(path, _)| !path.starts_with(LEGACY_HEADERS)) {
        fs::write(folder.join(path), text)?;
        if (path.starts_with("runtime/") || path.starts_with("driver/")) && path.ends_with(".cpp") {
            runtime += &format!("#include \"../{path}\"\n");
        }
    }
    unpack_legacy(folder)?;
    fs::write(folder.join("runtime/protocol.h"), crate::protocol::header())?;
    fs::write(folder.join(RUNTIME), runtime)
}

pub fn unpack_legacy(folder: &Path) -> io::Result<()> {
    fs::create_dir(folder.join(LEGACY_HEADERS))?;
    for alias in &CUTIL_HEADERS[1..] {
        fs::write(folder.join(LEGACY_HEADERS).join(alias), "#include \"cutil.h\"\n")?;
    }
    let mut headers = files().filter(|(path, _)| path.starts_with(LEGACY_HEADERS));
    headers.try_for_each(|(path, text)| fs::write(folder.join(path), text))
}
