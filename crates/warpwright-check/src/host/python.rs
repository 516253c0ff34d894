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
    let is_shelf = |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    match path.ancestors().find(is_shelf).and_then(|shelf| path.strip_prefix(shelf).ok()) {
        Some(inner) => {
            FRAMEWORKS.iter().any(|name| inner.starts_with(name)) && inner.iter().all(|part| part != "tests")
        }
        // The interpreter finds its own library by this file too.
        None => path.ends_with("bin/pytest") || path.ancestors().any(|folder| folder.join("os.py").exists()),
    }
}
