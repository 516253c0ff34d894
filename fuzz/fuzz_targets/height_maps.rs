//! X3P, SDF, Digital Surf, GSF and text.

#![no_main]

use std::io::{Cursor, Write};

use warpwright_fuzz::as_file;
use warpwright_io::{Decimal, FileType, HeightMap, HeightMapOptions, TextLayout};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = if bytes.starts_with(b"<") { as_file(&archive(bytes)) } else { as_file(bytes) };
    if FileType::of_file(path).is_ok_and(FileType::holds_images) {
        return;
    }
    let mut options = HeightMapOptions::default();
    let layouts = [None, None, Some(TextLayout::Matrix), Some(TextLayout::Xyz), Some(TextLayout::Axes)];
    options.text_layout = layouts[bytes.len() % 5];
    options.decimal = [None, Some(Decimal::Point), Some(Decimal::Comma)][bytes.len() % 3];
    if let Ok(map) = HeightMap::read(path, &options) {
        let heights = map.to_f64().unwrap();
        assert!(!heights.is_empty() && !heights.iter().any(|z| z.is_infinite()));
        assert!(map.spacing.is_none_or(|step| step.x > 0.0 && step.y > 0.0));
    }
});

/// Zips XML and the two members that follow it after NULs, since mutations never get past a zip's checksums.
fn archive(bytes: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, content) in ["main.xml", "valid", "data"].into_iter().zip(bytes.splitn(3, |&byte| byte == 0)) {
        zip.start_file(name, stored).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
