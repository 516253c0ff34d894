//! Unusual TIFFs: read as libtiff reads them, or refused by name.

use std::os::unix::fs::FileExt;

use warpwright::{DType, Format, Image, Layout, Shape, StripSink, StripSource};
use warpwright_io::{Compression, Description, ImageReader, ImageWriter, WriteOptions};

use crate::images::{open, pattern};
use crate::samples::tiff;
use crate::*;

const COMPRESSION: u16 = 259;
const PREDICTOR: u16 = 317;

/// One row of four gray bytes.
fn row(more_tags: &[(u16, u32)], chunk: &[u8]) -> Result<Vec<u8>> {
    let tags = [&[(256, 4), (257, 1), (258, 8), (262, 1)], more_tags].concat();
    Ok(open("a.tif", tiff(false, &tags, &[chunk.to_vec()]), Layout::Interleaved)?.to_vec().unwrap())
}

/// A little-endian file of one directory, whose tags each have one or two short values, followed by `data`.
fn by_hand(tags: &[(u16, &[u16])], data: &[u8]) -> Vec<u8> {
    let mut bytes = [b"II*\0", &(8 + data.len() as u32).to_le_bytes(), data].concat();
    bytes.extend((tags.len() as u16).to_le_bytes());
    for (tag, values) in tags {
        let fields = [*tag, 3, values.len() as u16, 0, values[0], *values.get(1).unwrap_or(&0)];
        bytes.extend(fields.map(u16::to_le_bytes).as_flattened());
    }
    [bytes, vec![0; 4]].concat()
}

#[test]
fn a_predictor_counts_only_beside_a_compression_that_takes_one() {
    assert_eq!(row(&[(PREDICTOR, 2)], &[1, 2, 3, 4]).unwrap(), [1, 2, 3, 4]);
    assert_eq!(row(&[(COMPRESSION, 32773), (PREDICTOR, 2)], &[3, 1, 2, 3, 4]).unwrap(), [1, 2, 3, 4]);
    let packed = zstd::bulk::compress(&[1, 2, 3, 4], 1).unwrap();
    assert_eq!(row(&[(COMPRESSION, 50000), (PREDICTOR, 2)], &packed).unwrap(), [1, 3, 6, 10]);
}

#[test]
fn fill_order_two_reverses_the_bits_before_they_are_unpacked() {
    assert_eq!(row(&[(266, 2)], &[0x80, 0x40, 0xc0, 0x20]).unwrap(), [1, 2, 3, 4]);
    assert_eq!(row(&[(COMPRESSION, 32773), (266, 2)], &[0xbf, 0xe0]).unwrap(), [7; 4]);
}

#[test]
fn old_style_lzw_is_read() {
    let packed = weezl::encode::Encoder::new(weezl::BitOrder::Lsb, 8).encode(&[5, 5, 5, 9]).unwrap();
    assert_eq!(row(&[(COMPRESSION, 5)], &packed).unwrap(), [5, 5, 5, 9]);
}

#[test]
fn tiles_may_be_shared_or_left_out() {
    let tiles = |offsets: &[u16], counts: &[u16]| {
        let tags: [(u16, &[u16]); 7] = [
            (256, &[32]),
            (257, &[16]),
            (258, &[8]),
            (322, &[16]),
            (323, &[16]),
            (324, offsets),
            (325, counts),
        ];
        let (_folder, path) = saved("a.tif", by_hand(&tags, &[9; 256]));
        let mut reader = ImageReader::open(path, Layout::Interleaved).unwrap();
        (reader.read_all().unwrap().to_vec::<u8>().unwrap(), reader.notes().len())
    };
    assert_eq!(tiles(&[8, 8], &[256, 256]), (vec![9; 512], 0));
    for (offset, count) in [(0, 0), (0, 256), (8, 0)] {
        assert_eq!(tiles(&[offset, 8], &[count, 256]), ([[0; 16], [9; 16]].concat().repeat(16), 1));
    }
}

#[test]
fn a_lone_strip_needs_no_length() {
    let tags: [(u16, &[u16]); 6] =
        [(256, &[4]), (257, &[1]), (258, &[8]), (COMPRESSION, &[32773]), (273, &[8]), (279, &[0])];
    for tags in [&tags[..], &tags[..5]] {
        let image = open("a.tif", by_hand(tags, &[0xfd, 7]), Layout::Interleaved).unwrap();
        assert_eq!(image.to_vec::<u8>().unwrap(), [7; 4]);
    }
}

#[test]
fn sound_files_that_are_not_read_are_named() {
    assert_refused(row(&[(32997, 2)], &[0; 8]), "volumetric");
    assert_refused(row(&[(COMPRESSION, 34712)], &[0; 4]), "(JPEG 2000) is not supported");
    assert_refused(row(&[(339, 6)], &[0; 4]), "complex samples are not supported");
    assert_refused(read("a.tif", b"GIF89a\0\0"), "GIF files are not supported");
}

#[test]
fn files_past_a_limit_are_refused() {
    let sparse: [(u16, &[u16]); 5] =
        [(256, &[60_000]), (257, &[60_000]), (258, &[8]), (273, &[0]), (279, &[0])];
    assert_refused(read("a.tif", by_hand(&sparse, &[])), "past the limit of 1073741824 bytes");
    let mut looped = by_hand(&sparse, &[]);
    let next = looped.len() - 4;
    looped[next] = 8;
    assert_refused(read("a.tif", looped), "loop");
}

#[test]
fn compressed_strips_are_written_in_any_order() {
    // Rows of 300 kB make strips of three rows.
    let image = pattern(Shape::new(7, 50_000, 3), DType::U16);
    for compression in [Compression::Lzw, Compression::Deflate, Compression::Zstd, Compression::PackBits] {
        let (_folder, path) = saved("a.tif", "");
        let mut options = WriteOptions::default();
        options.compression = compression;
        let mut writer =
            ImageWriter::create_with(&path, image.format(), &Description::default(), &options).unwrap();
        for rows in [5..7, 1..5, 0..1] {
            writer.write(0, rows.start, &image.crop(rows, 0..50_000).unwrap().to_host().unwrap()).unwrap();
        }
        writer.finish().unwrap().commit().unwrap();
        let found = ImageReader::open(path, Layout::Interleaved).unwrap().read_all().unwrap();
        assert!(found.as_slice::<u8>().unwrap() == image.as_slice::<u8>().unwrap(), "{compression:?}");
    }
}

#[test]
fn a_stack_with_one_directory_reaches_past_4_gib() {
    let text = b"ImageJ=1.53t\nimages=80000\nslices=80000\n\0";
    let tags: [(u16, &[u16]); 6] =
        [(256, &[255]), (257, &[255]), (258, &[8]), (270, &[8]), (273, &[256]), (279, &[65_025])];
    let mut bytes = by_hand(&tags, text);
    let description = 8 + text.len() + 2 + 3 * 12;
    (bytes[description + 2], bytes[description + 4]) = (2, text.len() as u8);
    let (_folder, path) = saved("a.tif", bytes);
    // Only the last value is written, so the file takes no room.
    let file = std::fs::OpenOptions::new().write(true).open(&path).unwrap();
    file.write_all_at(&[77], 256 + 80_000 * 65_025 - 1).unwrap();

    let mut reader = ImageReader::open(path, Layout::Interleaved).unwrap();
    assert_eq!(reader.format().shape.batch, 80_000);
    let mut last_row = Image::zeros(Format::new(Shape::new(1, 255, 1), DType::U8)).unwrap();
    reader.read(79_999, 254, &mut last_row).unwrap();
    assert_eq!(last_row.as_slice::<u8>().unwrap()[253..], [0, 77]);
}
