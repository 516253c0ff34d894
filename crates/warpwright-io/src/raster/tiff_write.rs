//! The frame of an uncompressed TIFF. The pixels lie in one piece, so that strips can be written in any order.

use tiff::tags::Tag;
use warpwright::Format;

use super::row_bytes;
use super::stored::{Kind, Stored};

/// Small enough for readers that load a strip at a time.
const STRIP_BYTES: usize = 1 << 20;
/// Where the pixels begin, in both variants.
const DATA_START: usize = 16;

/// The bytes before and after the pixels. It is BigTIFF only if it must be.
pub(super) fn frame(format: Format) -> (Vec<u8>, Vec<u8>) {
    let classic = Frame::new(format, 4);
    let frame = if u32::try_from(classic.position()).is_ok() { classic } else { Frame::new(format, 8) };
    (frame.header, frame.trailer)
}

struct Frame {
    /// Bytes in an offset or a count: 4, or 8 in BigTIFF.
    word: usize,
    header: Vec<u8>,
    trailer: Vec<u8>,
    trailer_start: usize,
}

/// A tag, the bytes in each of its values, and the values.
type Entry = (u16, usize, Vec<usize>);

fn push(bytes: &mut Vec<u8>, value: usize, size: usize) {
    bytes.extend(&value.to_le_bytes()[..size]);
}

impl Frame {
    fn new(format: Format, word: usize) -> Frame {
        let mut header = if word == 4 { b"II*\0".to_vec() } else { b"II+\0\x08\0\0\0".to_vec() };
        let trailer_start = DATA_START + format.bytes();
        // Directories begin at even offsets.
        let mut frame =
            Frame { word, header: Vec::new(), trailer: vec![0; trailer_start % 2], trailer_start };
        push(&mut header, frame.position(), word);
        header.resize(DATA_START, 0);
        for page in 0..format.shape.batch {
            frame.push_directory(&entries(format, page, word), page + 1 == format.shape.batch);
        }
        Frame { header, ..frame }
    }

    fn position(&self) -> usize {
        self.trailer_start + self.trailer.len()
    }

    /// A directory, followed by the values that are too long to lie inside it.
    fn push_directory(&mut self, entries: &[Entry], last: bool) {
        let (word, count_bytes) = (self.word, if self.word == 4 { 2 } else { 8 });
        let long_start = self.position() + count_bytes + entries.len() * (4 + 2 * word) + word;
        let mut long = Vec::new();
        push(&mut self.trailer, entries.len(), count_bytes);
        for (tag, size, values) in entries {
            let field_type = match size {
                2 => 3,
                4 => 4,
                _ => 16,
            };
            push(&mut self.trailer, usize::from(*tag), 2);
            push(&mut self.trailer, field_type, 2);
            push(&mut self.trailer, values.len(), word);
            let mut bytes = Vec::new();
            values.iter().for_each(|&value| push(&mut bytes, value, *size));
            if bytes.len() > word {
                push(&mut self.trailer, long_start + long.len(), word);
                long.extend(bytes);
            } else {
                bytes.resize(word, 0);
                self.trailer.extend(bytes);
            }
        }
        push(&mut self.trailer, if last { 0 } else { long_start + long.len() }, word);
        self.trailer.extend(long);
    }
}

fn entries(format: Format, page: usize, word: usize) -> Vec<Entry> {
    let (shape, row_bytes) = (format.shape, row_bytes(format));
    let strip_rows = (STRIP_BYTES / row_bytes).clamp(1, shape.height);
    let tops = || (0..shape.height).step_by(strip_rows);
    let offsets = tops().map(|top| DATA_START + (page * shape.height + top) * row_bytes).collect();
    let counts = tops().map(|top| strip_rows.min(shape.height - top) * row_bytes).collect();
    let (photometric, extra_samples) = match shape.channels {
        3 => (2, vec![]),
        // Unassociated alpha.
        4 => (2, vec![2]),
        channels => (1, vec![0; channels - 1]),
    };
    let sample_format = match Stored::of(format.dtype).kind() {
        Kind::Unsigned => 1,
        Kind::Signed => 2,
        Kind::Float => 3,
    };
    let entries = [
        (Tag::ImageWidth, 4, vec![shape.width]),
        (Tag::ImageLength, 4, vec![shape.height]),
        (Tag::BitsPerSample, 2, vec![8 * format.dtype.size(); shape.channels]),
        (Tag::Compression, 2, vec![1]),
        (Tag::PhotometricInterpretation, 2, vec![photometric]),
        (Tag::StripOffsets, word, offsets),
        (Tag::SamplesPerPixel, 2, vec![shape.channels]),
        (Tag::RowsPerStrip, 4, vec![strip_rows]),
        (Tag::StripByteCounts, word, counts),
        (Tag::PlanarConfiguration, 2, vec![1]),
        (Tag::ExtraSamples, 2, extra_samples),
        (Tag::SampleFormat, 2, vec![sample_format; shape.channels]),
    ];
    let present = entries.into_iter().filter(|(_, _, values)| !values.is_empty());
    present.map(|(tag, size, values)| (tag.to_u16(), size, values)).collect()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use tiff::decoder::{Decoder, DecodingResult};
    use warpwright::{DType, Shape};

    use super::*;

    #[test]
    fn bigtiff_frame_is_read_by_another_decoder() {
        let frame = Frame::new(Format::new(Shape::new(1, 1, 3).with_batch(2), DType::U8), 8);
        let mut decoder =
            Decoder::new(Cursor::new([frame.header, vec![1, 2, 3, 4, 5, 6], frame.trailer].concat()))
                .unwrap();
        decoder.next_image().unwrap();
        assert!(matches!(decoder.read_image().unwrap(), DecodingResult::U8(pixel) if pixel == [4, 5, 6]));
    }

    #[test]
    fn bigtiff_begins_where_offsets_outgrow_32_bits() {
        let magic = |height| frame(Format::new(Shape::new(height, 1 << 16, 1), DType::U8)).0[2];
        assert_eq!((magic(65_000), magic(65_536)), (b'*', b'+'));
    }
}
