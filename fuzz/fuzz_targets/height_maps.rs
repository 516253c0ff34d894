//! X3P, SDF, Digital Surf, GSF and text.

#![no_main]

use std::io::{Cursor, Write};

use warpwright_fuzz::{as_file, read_height_map};
use warpwright_io::{Decimal, EmptyCells, FileType, HeightMapOptions, TextLayout};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = if bytes.starts_with(b"<") { as_file(&archive(bytes)) } else { as_file(bytes) };
    if FileType::of_file(path).is_ok_and(FileType::holds_images) {
        return;
    }
    let mut options = HeightMapOptions::default();
    let layouts =
        [TextLayout::Matrix, TextLayout::Xyz, TextLayout::Axes, TextLayout::Labelled, TextLayout::Profile];
    options.text_layout = layouts.get(bytes.len() % 11).copied();
    options.decimal = [Decimal::Point, Decimal::Comma].get(bytes.len() % 5).copied();
    options.empty_cells = [EmptyCells::Holes, EmptyCells::Padding].get(bytes.len() % 7).copied();
    read_height_map(path, &options);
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
