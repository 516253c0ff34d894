//! .npy, TIFF, PNG and JPEG. A strip must equal the same rows of the whole image.

#![no_main]

use warpwright::{Format, Image, Layout, Shape, StripSource};
use warpwright_fuzz::as_file;
use warpwright_io::ImageReader;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut reader) = ImageReader::open(as_file(bytes), Layout::ALL[bytes.len() % 2]) else { return };
    let Ok(whole) = reader.read_all() else { return };
    let Shape { batch, height, width, channels, .. } = whole.shape();
    let mut last_row = Image::zeros(Format::new(Shape::new(1, width, channels), whole.dtype())).unwrap();
    reader.read(batch - 1, height - 1, &mut last_row).unwrap();
    assert!(whole.as_slice::<u8>().unwrap().ends_with(last_row.as_slice().unwrap()));
});
