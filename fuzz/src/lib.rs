//! What the targets share.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

/// A file with these bytes, and without an extension, so that its content alone decides its type.
pub fn as_file(bytes: &[u8]) -> &'static Path {
    static FILE: LazyLock<tempfile::NamedTempFile> =
        LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());
    FILE.as_file().write_all_at(bytes, 0).unwrap();
    FILE.as_file().set_len(bytes.len() as u64).unwrap();
    FILE.path()
}
