//! Compiled kernels on disk. An entry is a checksum and the code; a damaged one is a miss.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

pub(crate) use warpwright_toolkit::cache_folder as folder;
use xxhash_rust::xxh3::xxh3_128;

use crate::Result;

/// The code stored under `key`, which must hold everything that `compile` depends on.
pub(super) fn get_or_compile(
    folder: Option<&Path>,
    key: &str,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder else { return compile() };
    let name = xxh3_128(key.as_bytes());
    let path = folder.join(format!("kernels/{name:032x}"));
    // Mixing the name in also catches a whole entry under the wrong name.
    let checksum = |code: &[u8]| (xxh3_128(code) ^ name).to_le_bytes();
    if let Some((stored, code)) = fs::read(&path).unwrap_or_default().split_first_chunk()
        && *stored == checksum(code)
    {
        return Ok(code.to_vec());
    }
    let code = compile()?;
    // A full or read-only cache only costs time.
    let _ = write_whole(&path, &[&checksum(&code)[..], &code].concat());
    Ok(code)
}

/// Replaces a file in one step, so that no other process sees a part of it.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fetch(folder: &Path, key: &str, fresh: &[u8]) -> Vec<u8> {
        get_or_compile(Some(folder), key, || Ok(fresh.to_vec())).unwrap()
    }

    #[test]
    fn a_damaged_entry_is_compiled_again() {
        let folder = tempfile::tempdir().unwrap();
        fetch(folder.path(), "key", b"first");
        assert_eq!(fetch(folder.path(), "key", b"unused"), b"first");
        let entry = fs::read_dir(folder.path().join("kernels")).unwrap().next().unwrap().unwrap().path();
        let good = fs::read(&entry).unwrap();
        for damaged in [&good[..0], &good[..7], &good[..good.len() - 1], &[&good[..18], b"!st"].concat()] {
            fs::write(&entry, damaged).unwrap();
            assert_eq!(fetch(folder.path(), "key", b"again"), b"again");
            assert_eq!(fetch(folder.path(), "key", b"unused"), b"again");
        }
    }

    #[test]
    fn concurrent_users_get_whole_entries() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for key in 0..20u8 {
                        let code = vec![key; 100_000];
                        assert_eq!(fetch(folder.path(), &key.to_string(), &code), code);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path().join("kernels")).unwrap().count(), 20);
    }

    #[test]
    fn an_unwritable_cache_still_compiles() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(fetch(file.path(), "key", b"code"), b"code");
    }
}
