//! What the targets share.

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use warpwright_io::{FileType, HeightMap, HeightMapOptions};

/// A file with these bytes, and without an extension, so that its content alone decides its type.
pub fn as_file(bytes: &[u8]) -> &'static Path {
    static FILE: LazyLock<tempfile::NamedTempFile> =
        LazyLock::new(|| tempfile::NamedTempFile::new().unwrap());
    FILE.as_file().write_all_at(bytes, 0).unwrap();
    FILE.as_file().set_len(bytes.len() as u64).unwrap();
    FILE.path()
}

/// Reads a height map, which may fail but must not give nonsense.
pub fn read_height_map(path: &Path, options: &HeightMapOptions) {
    if let Ok(map) = HeightMap::read(path, options) {
        let heights = map.to_f64().unwrap();
        assert!(!heights.is_empty() && !heights.iter().any(|z| z.is_infinite()));
        assert!(map.spacing.is_none_or(|step| step.x > 0.0 && step.y > 0.0));
    }
}

/// Reads the height and the first few channels, if the bytes are still in the target's format.
pub fn read_channels(bytes: &[u8], file_type: FileType) {
    let path = as_file(bytes);
    if FileType::of_file(path).ok() != Some(file_type) {
        return;
    }
    for channel in [None, Some("0"), Some("1"), Some("2")] {
        let mut options = HeightMapOptions::default();
        options.channel = channel.map(String::from);
        read_height_map(path, &options);
    }
}
