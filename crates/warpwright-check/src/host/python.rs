//! The Python code of a process: its stack, and which of its files are not the user's.

use std::path::Path;

/// Installed packages whose lines are never the user's. Any other may be the project itself.
const FRAMEWORKS: &[&str] = &[
    "_pytest",
    "cuda",
    "cupy",
    "cupy_backends",
    "cupyx",
    "execnet",
    "jax",
    "jaxlib",
    "numba",
    "numba_cuda",
    "numpy",
    "nvidia",
    "pluggy",
    "pycuda",
    "pytest",
    "pytools",
    "torch",
    "triton",
    "warp",
    "xdist",
];

/// Where conda keeps PyTorch's headers, outside its package.
const HEADER_FOLDERS: [&str; 4] = ["include/ATen", "include/c10", "include/pybind11", "include/torch"];

/// A file as the interpreter names it, and a line.
pub type PythonFrame = (String, u32);

/// Reads what `cuda/runtime/python.cpp` writes.
pub fn python_frames(text: &str) -> impl Iterator<Item = PythonFrame> {
    text.split('\0').filter_map(|frame| {
        let (line, file) = frame.split_once(' ')?;
        Some((file.to_owned(), line.parse().ok()?))
    })
}

/// Whether a file belongs to a framework or to Python's own library. A framework's tests count as the user's.
pub fn is_pythons(path: &Path) -> bool {
    match within_packages(path) {
        Some(inner) => {
            FRAMEWORKS.iter().any(|name| inner.starts_with(name)) && inner.iter().all(|part| part != "tests")
        }
        None => {
            let is_foreign = |folder: &Path| {
                // The interpreter finds its own library by this file too.
                folder.join("os.py").exists()
                    || HEADER_FOLDERS.iter().any(|headers| folder.ends_with(headers))
            };
            path.ends_with("bin/pytest") || path.ancestors().any(is_foreign)
        }
    }
}

/// Whether PyTorch's `load_inline` wrote the file, from strings of the program's.
pub fn is_inline_extension(path: &Path) -> bool {
    (path.ends_with("cuda.cu") || path.ends_with("main.cpp")) && path.with_file_name("build.ninja").exists()
}

/// The installed package that holds a file.
pub fn package_of(path: &Path) -> Option<&str> {
    within_packages(path)?.iter().next()?.to_str()
}

fn within_packages(path: &Path) -> Option<&Path> {
    let is_shelf = |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    path.strip_prefix(path.ancestors().find(is_shelf)?).ok()
}
