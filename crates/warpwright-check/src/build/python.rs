//! The start-up hook for every Python of a command. Its files travel inside the binary, like the runtime's.

use std::path::Path;
use std::{fs, io};

/// Its place in the stand-in toolkit.
pub const FOLDER: &str = "python";
/// Names the folder of `private_cache` in `checker.py`.
pub const CACHE_VARIABLE: &str = "WARPWRIGHT_FRAMEWORK_CACHE";

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../../python/", $path)))),*] };
}

pub const FILES: &[(&str, &str)] = files![
    "sitecustomize.py",
    "_warpwright_hooks/__init__.py",
    "_warpwright_hooks/checker.py",
    "_warpwright_hooks/jax.py",
];

pub fn unpack(toolkit: &Path) -> io::Result<()> {
    for (name, text) in FILES {
        let path = toolkit.join(FOLDER).join(name);
        fs::create_dir_all(path.parent().unwrap_or(toolkit))?;
        fs::write(path, text)?;
    }
    Ok(())
}
