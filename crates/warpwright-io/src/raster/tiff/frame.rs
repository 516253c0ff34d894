//! The bytes around a TIFF's pixels: its header, and after the pixels its directories.
//!
//! The tiff crate's encoder takes strips only in the file's order, and only the channel counts that it has names for.

use tiff::tags::{Tag, Type};

/// Where the pixels begin, in both variants.
pub(super) const DATA_START: u64 = 16;

/// A tag with its little-endian values.
#[derive(Clone)]
pub(crate) struct Entry {
    tag: Tag,
    field_type: Type,
    count: usize,
    bytes: Vec<u8>,
}

impl Entry {
    fn integers(tag: Tag, field_type: Type, size: usize, values: impl IntoIterator<Item = u64>) -> Entry {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| push(&mut bytes, value, size));
        Entry { tag, field_type, count: bytes.len() / size, bytes }
    }

    pub fn shorts(tag: Tag, values: impl IntoIterator<Item = u64>) -> Entry {
        Entry::integers(tag, Type::SHORT, 2, values)
    }

    pub fn longs(tag: Tag, values: impl IntoIterator<Item = usize>) -> Entry {
        Entry::integers(tag, Type::LONG, 4, values.into_iter().map(|value| value as u64))
    }

    pub fn rational(tag: Tag, fraction: [u64; 2]) -> Entry {
        Entry { count: 1, ..Entry::integers(tag, Type::RATIONAL, 4, fraction) }
    }

    pub fn bytes(tag: Tag, bytes: Vec<u8>) -> Entry {
        let field_type = if tag == Tag::IccProfile { Type::UNDEFINED } else { Type::BYTE };
        Entry { tag, field_type, count: bytes.len(), bytes }
    }

    pub fn text(tag: Tag, text: impl AsRef<[u8]>) -> Entry {
        let text = text.as_ref();
        let ended = [text.strip_suffix(b"\0").unwrap_or(text), b"\0"].concat();
        Entry { field_type: Type::ASCII, ..Entry::bytes(tag, ended) }
    }
}

/// The tags of a file's pages, apart from the places of their strips.
pub(super) struct Tags {
    pub every_page: Vec<Entry>,
    pub first_page: Vec<Entry>,
}

pub(super) struct Frame {
    pub header: Vec<u8>,
    pub trailer: Vec<u8>,
    /// Bytes in an offset or a count: 4, or 8 in BigTIFF.
    word: usize,
    trailer_start: u64,
}

fn push(bytes: &mut Vec<u8>, value: u64, size: usize) {
    bytes.extend(&value.to_le_bytes()[..size]);
}

impl Frame {
    /// `pages` has the offset and the byte count of each strip of each page. It is BigTIFF only if it must be.
    pub fn new(tags: &Tags, pages: &[&[[u64; 2]]], data_end: u64) -> Frame {
        let classic = Frame::with_word(4, tags, pages, data_end);
        if u32::try_from(classic.position()).is_ok() {
            classic
        } else {
            Frame::with_word(8, tags, pages, data_end)
        }
    }

    fn with_word(word: usize, tags: &Tags, pages: &[&[[u64; 2]]], data_end: u64) -> Frame {
        let mut header = if word == 4 { b"II*\0".to_vec() } else { b"II+\0\x08\0\0\0".to_vec() };
        // Directories begin at even offsets.
        let trailer = vec![0; data_end as usize % 2];
        let mut frame = Frame { header: Vec::new(), trailer, word, trailer_start: data_end };
        push(&mut header, frame.position(), word);
        header.resize(DATA_START as usize, 0);
        let word_type = if word == 4 { Type::LONG } else { Type::LONG8 };
        for (page, strips) in pages.iter().enumerate() {
            let places = [(Tag::StripOffsets, 0), (Tag::StripByteCounts, 1)].map(|(tag, part)| {
                Entry::integers(tag, word_type, word, strips.iter().map(|strip| strip[part]))
            });
            let own = if page == 0 { &tags.first_page[..] } else { &[] };
            let mut entries: Vec<&Entry> = tags.every_page.iter().chain(own).chain(&places).collect();
            entries.sort_by_key(|entry| entry.tag.to_u16());
            frame.push_directory(&entries, page + 1 == pages.len());
        }
        Frame { header, ..frame }
    }

    fn position(&self) -> u64 {
        self.trailer_start + self.trailer.len() as u64
    }

    /// A directory, followed by the values that are too long to lie inside it.
    fn push_directory(&mut self, entries: &[&Entry], last: bool) {
        let (word, count_bytes) = (self.word, if self.word == 4 { 2 } else { 8 });
        let long_start = self.position() + (count_bytes + entries.len() * (4 + 2 * word) + word) as u64;
        let mut long = Vec::new();
        push(&mut self.trailer, entries.len() as u64, count_bytes);
        for Entry { tag, field_type, count, bytes } in entries {
            push(&mut self.trailer, tag.to_u16().into(), 2);
            push(&mut self.trailer, field_type.to_u16().into(), 2);
            push(&mut self.trailer, *count as u64, word);
            if bytes.len() > word {
                push(&mut self.trailer, long_start + long.len() as u64, word);
                long.extend(bytes);
                long.resize(long.len().next_multiple_of(2), 0);
            } else {
                self.trailer.extend(bytes.iter().chain(&[0; 8]).take(word));
            }
        }
        push(&mut self.trailer, if last { 0 } else { long_start + long.len() as u64 }, word);
        self.trailer.extend(long);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use tiff::decoder::{Decoder, DecodingResult};

    use super::*;

    fn one_by_three() -> Tags {
        let tags = [
            (Tag::ImageWidth, 3),
            (Tag::ImageLength, 1),
            (Tag::BitsPerSample, 8),
            (Tag::PhotometricInterpretation, 1),
        ];
        Tags {
            every_page: tags.map(|(tag, value)| Entry::shorts(tag, [value])).into(),
            first_page: Vec::new(),
        }
    }

    #[test]
    fn bigtiff_frame_is_read_by_another_decoder() {
        let frame = Frame::with_word(8, &one_by_three(), &[&[[16, 3]], &[[19, 3]]], 22);
        let bytes = [frame.header, vec![1, 2, 3, 4, 5, 6], frame.trailer].concat();
        let mut decoder = Decoder::new(Cursor::new(bytes)).unwrap();
        decoder.next_image().unwrap();
        assert!(matches!(decoder.read_image().unwrap(), DecodingResult::U8(pixel) if pixel == [4, 5, 6]));
    }

    #[test]
    fn bigtiff_begins_where_offsets_outgrow_32_bits() {
        let magic = |data_end| Frame::new(&one_by_three(), &[&[[16, 3]]], data_end).header[2];
        assert_eq!((magic((1 << 32) - 100), magic((1 << 32) - 10)), (b'*', b'+'));
    }
}
