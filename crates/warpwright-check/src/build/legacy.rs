//! Recognises the compile errors of old code, and of programs that need more than the checker has.

use super::embedded::CUTIL_HEADERS;
use crate::Error;

/// What `legacy.h` supplies, and what new code says instead.
const DROPPED: &[(&str, &str)] = &[
    ("cudaThreadSynchronize", "cudaDeviceSynchronize"),
    ("cudaThreadExit", "cudaDeviceReset"),
    ("cudaThreadSetLimit", "cudaDeviceSetLimit"),
    ("cudaThreadGetLimit", "cudaDeviceGetLimit"),
    ("cudaThreadSetCacheConfig", "cudaDeviceSetCacheConfig"),
    ("clockRate", "cudaDeviceGetAttribute"),
    ("memoryClockRate", "cudaDeviceGetAttribute"),
    ("deviceOverlap", "asyncEngineCount"),
    ("kernelExecTimeoutEnabled", "cudaDeviceGetAttribute"),
    ("computeMode", "cudaDeviceGetAttribute"),
    ("cudaMemPrefetchAsync", "its form with a cudaMemLocation"),
    ("cudaMemAdvise", "its form with a cudaMemLocation"),
    ("__shfl", "__shfl_sync"),
    ("__shfl_up", "__shfl_up_sync"),
    ("__shfl_down", "__shfl_down_sync"),
    ("__shfl_xor", "__shfl_xor_sync"),
    ("__ballot", "__ballot_sync"),
    ("__any", "__any_sync"),
    ("__all", "__all_sync"),
];

const TEXTURE_REWRITE: &str = "\
the program uses texture references, which CUDA 12 removed. Rewrite them as texture objects:

  // Before:
  texture<float, 2> tex;
  cudaBindTextureToArray(tex, array);
  ... tex2D(tex, x, y)

  // After:
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;  // cudaBindTexture: ...TypeLinear; cudaBindTexture2D: ...TypePitch2D
  resource.res.array.array = array;
  cudaTextureDesc sampling = {};             // takes addressMode, filterMode, readMode and normalizedCoords
  sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeClamp;
  cudaTextureObject_t tex;
  cudaCreateTextureObject(&tex, &resource, &sampling, nullptr);
  ... tex2D<float>(tex, x, y)                // pass tex to the kernel as a parameter
  cudaDestroyTextureObject(tex);             // in place of cudaUnbindTexture";

/// The note for a program that the legacy headers may help, given nvcc's message and the program's text.
pub fn note(message: &str, sources: &str) -> Option<String> {
    let mentioned = |name: &str| mentions(message, name) || mentions(sources, name);
    let dropped = DROPPED.iter().filter(|(old, _)| mentioned(old));
    let mut supplied: Vec<_> = dropped.map(|(old, new)| format!("`{old}` (now {new})")).collect();
    let missing = |header: &&&str| message.contains(&format!("{header}: No such file"));
    supplied.extend(CUTIL_HEADERS.iter().filter(missing).map(|header| format!("`{header}`")));
    (!supplied.is_empty())
        .then(|| format!("a header supplied what CUDA has dropped: {}", supplied.join(", ")))
}

/// Why a program that may well be right cannot be built here.
pub fn beyond_help(message: &str) -> Option<String> {
    let first_with =
        |signs: &[&str]| message.lines().find(|line| signs.iter().any(|sign| line.contains(sign)));
    if let Some(line) =
        first_with(&["texture is not a template", "surface is not a template", "\"cudaBindTexture"])
    {
        return Some(format!("{line}\n{TEXTURE_REWRITE}"));
    }
    if let Some(line) =
        first_with(&["requires separate compilation mode", "from __device__ or __global__ functions"])
    {
        return Some(format!(
            "{line}\nthe checker does not support dynamic parallelism (launches from a kernel)"
        ));
    }
    if first_with(&["Failed to preprocess host compiler properties", "gcc: No such file"]).is_some() {
        return Some("nvcc needs a host compiler: install g++, or name one with -ccbin".into());
    }
    if let Some(line) = first_with(&["identifier \"cublas", "identifier \"CUBLAS"]) {
        let help = "if the name is cuBLAS's, install them with: pip install 'nvidia-cublas==13.*'";
        return Some(format!(
            "{line}\nwithout NVIDIA's headers the checker declares only the common part of cuBLAS: {help}"
        ));
    }
    let header =
        message.lines().find_map(|line| line.split_once("fatal error: ")?.1.split_once(": No such file"))?.0;
    let libraries =
        ["cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "npp", "nccl", "nvjpeg", "nvtx"];
    let library = libraries.iter().find(|library| header.starts_with(**library))?;
    Some(format!(
        "the program needs `{header}`, which this toolkit lacks: install NVIDIA's package of {library}. \
         The program is then checked until it calls a function that the checker does not have"
    ))
}

/// Turns a compile error that is not the program's fault into one that says so.
pub fn excuse(error: Error) -> Error {
    match &error {
        Error::Build(message) => beyond_help(message).map_or(error, Error::Unavailable),
        _ => error,
    }
}

fn mentions(text: &str, identifier: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == identifier)
}
