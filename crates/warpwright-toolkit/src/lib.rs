//! Finds NVIDIA's compilers in a CUDA toolkit or in pip's wheels.
//!
//! The search order is `CUDA_HOME` and `CUDA_PATH`, the toolkit whose `nvcc` is on `PATH`, the active
//! Python or conda environment, the usual system folders, and last whatever `python3` can import.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

/// The command that installs nvcc, NVRTC and the headers of the runtime, cuRAND and NVTX without a toolkit.
pub const INSTALL_COMMAND: &str = "pip install nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 \
    nvidia-cuda-crt==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-nvrtc==13.0.88 \
    nvidia-curand==10.4.0.35 nvidia-nvtx==13.0.85";

static PACKAGE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a folder of Python packages to the search, for a host that embeds us in its interpreter.
pub fn add_package_folder(folder: PathBuf) {
    PACKAGE_FOLDERS.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push(folder);
}

/// The first `nvcc` of the search order.
pub fn nvcc() -> Option<PathBuf> {
    roots().map(|root| root.join("bin/nvcc")).find(|path| path.is_file())
}

/// Every NVRTC library of CUDA 12 or 13, in the search order. Later places are searched only when asked for.
pub fn nvrtc_libraries() -> impl Iterator<Item = PathBuf> {
    roots().flat_map(|root| nvrtc_under(&root))
}

/// Where compiled code is kept: `WARPWRIGHT_CACHE_DIR`, or `warpwright` in the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_caches = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    variable("WARPWRIGHT_CACHE_DIR").or_else(|| Some(user_caches()?.join("warpwright")))
}

fn nvrtc_under(root: &Path) -> Vec<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", env::consts::ARCH);
    ["lib64", "lib", &multiarch]
        .iter()
        .flat_map(|folder| ["libnvrtc.so.13", "libnvrtc.so.12"].map(|name| root.join(folder).join(name)))
        .filter(|path| path.is_file())
        .collect()
}

/// Folders that may hold a toolkit's `bin` and `lib`.
fn roots() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().flat_map(paths_in);
    let on_path = paths_in("PATH")
        .into_iter()
        .filter_map(|folder| Some(folder.join("nvcc").canonicalize().ok()?.ancestors().nth(2)?.to_owned()));

    let own_prefix = env::current_exe().ok().and_then(|exe| Some(exe.ancestors().nth(2)?.to_owned()));
    let prefixes: Vec<PathBuf> =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().flat_map(paths_in).chain(own_prefix).collect();
    let mut packages = PACKAGE_FOLDERS.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).clone();
    packages.extend(paths_in("PYTHONPATH"));
    for prefix in &prefixes {
        packages.extend(children(&prefix.join("lib"), "python3").iter().map(|lib| lib.join("site-packages")));
    }

    let mut system = vec![PathBuf::from("/usr/local/cuda"), PathBuf::from("/opt/cuda")];
    system.extend(children(Path::new("/usr/local"), "cuda-"));
    system.push(PathBuf::from("/usr"));

    named
        .chain(on_path)
        .chain(packages.into_iter().flat_map(wheel_roots))
        .chain(prefixes)
        .chain(system)
        .chain(std::iter::once_with(python_package_folders).flatten().flat_map(wheel_roots))
}

/// CUDA 13's wheels share one folder; CUDA 12's have one each.
fn wheel_roots(packages: PathBuf) -> [PathBuf; 2] {
    ["nvidia/cu13", "nvidia/cuda_nvrtc"].map(|folder| packages.join(folder))
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    env::split_paths(&value).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// The entries of `folder` whose names start with `prefix`, the highest version first.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|e| e.path())
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

fn python_package_folders() -> Vec<PathBuf> {
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print(*sys.path, sep='\\n')"]).stdin(Stdio::null());
    let Ok(output) = python.output() else { return Vec::new() };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter(|line| !line.is_empty())
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvrtc_is_found_in_the_wheels_of_both_cuda_versions() {
        let packages = tempfile::tempdir().unwrap();
        let libraries = ["nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"]
            .map(|library| packages.path().join(library));
        for library in &libraries {
            std::fs::create_dir_all(library.parent().unwrap()).unwrap();
            std::fs::write(library, "").unwrap();
        }
        add_package_folder(packages.path().to_owned());
        let found: Vec<_> = nvrtc_libraries().filter(|path| path.starts_with(packages.path())).collect();
        assert_eq!(found, libraries);
    }
}
