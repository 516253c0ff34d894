//! A TIFF's directories and the values of their tags.
//!
//! The tiff crate opens no file whose first page it cannot decode, so its reasons could not be named.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tiff::tags::Tag;

use crate::error::{Parsed, ensure, invalid};
use crate::limits;

/// The most that libtiff accepts in one directory.
const MOST_ENTRIES: u64 = 4096;
/// Reading less takes as long.
const MEMORY_PAGE_BYTES: usize = 4096;
/// Field types.
const RATIONAL: u16 = 5;
const FLOAT: u16 = 11;
const DOUBLE: u16 = 12;

pub(super) struct TiffFile {
    file: File,
    pub bytes: u64,
    pub big_endian: bool,
    /// Bytes in an offset or a count: 4, or 8 in BigTIFF.
    word: usize,
    pub first_directory: u64,
    /// Bytes of tags that may still be read. Directories that overlap would otherwise take any time.
    budget: Cell<u64>,
}

pub(super) struct Directory<'a> {
    pub file: &'a TiffFile,
    entries: Vec<Entry>,
}

struct Entry {
    tag: u16,
    field_type: u16,
    count: u64,
    /// The values if they fit, or else their offset.
    inline: [u8; 8],
}

impl TiffFile {
    pub fn open(file: File) -> Parsed<TiffFile> {
        let mut start = [0; 4];
        file.read_exact_at(&mut start, 0)?;
        let bytes = file.metadata()?.len();
        let word = if start.contains(&b'+') { 8 } else { 4 };
        // Opening passes over each directory a few times.
        let budget = Cell::new(bytes.saturating_mul(4).saturating_add(limits::TAG_BYTES));
        let tiff = TiffFile { file, bytes, big_endian: start[0] == b'M', word, first_directory: 0, budget };
        let first_directory = tiff.number_at(word as u64, word)?;
        ensure!(first_directory != 0, "the file is cut short: it has no pages");
        Ok(TiffFile { first_directory, ..tiff })
    }

    /// Once the file has been checked, its directories may be read again as often as pixels are.
    pub fn lift_budget(&self) {
        self.budget.set(u64::MAX);
    }

    pub fn read_at(&self, offset: u64, out: &mut [u8]) -> Parsed<()> {
        Ok(self.file.read_exact_at(out, offset)?)
    }

    /// An unsigned number of up to eight bytes.
    pub fn number(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// The offset of each page's directory. No tag is read, so that too many pages are refused quickly.
    pub fn directories(&self) -> Parsed<Vec<u64>> {
        let (mut offsets, mut steps_back, mut offset) = (Vec::new(), HashSet::new(), self.first_directory);
        // Small pages lie so close together that one read serves many.
        let (mut reader, mut position) = (BufReader::with_capacity(MEMORY_PAGE_BYTES, &self.file), 0);
        reader.rewind()?;
        let mut number_at = |place: u64, length: usize| {
            self.check_holds(place, length as u64)?;
            let bytes = &mut [0; 8][..length];
            reader.seek_relative(place as i64 - position as i64)?;
            reader.read_exact(bytes)?;
            position = place + length as u64;
            Parsed::Ok(self.number(bytes))
        };
        while offset != 0 {
            ensure!(offsets.len() < limits::PAGES, "its pages are past the limit of {}", limits::PAGES);
            offsets.push(offset);
            let entries = self.entries_of(offset, &mut number_at)?;
            let next = number_at(entries.end, self.word)?;
            ensure!(
                next > offset || steps_back.insert(next),
                "the file is damaged: its directories form a loop"
            );
            offset = next;
        }
        Ok(offsets)
    }

    /// Where a directory's entries lie: after their count, and before the next directory's offset.
    fn entries_of(
        &self,
        directory: u64,
        number_at: impl FnOnce(u64, usize) -> Parsed<u64>,
    ) -> Parsed<Range<u64>> {
        let count_bytes = if self.word == 4 { 2 } else { 8 };
        let count = number_at(directory, count_bytes)?;
        ensure!(count <= MOST_ENTRIES, "the file is damaged: a directory claims {count} tags");
        let start = directory + count_bytes as u64;
        Ok(start..start + count * self.entry_bytes() as u64)
    }

    fn entry_bytes(&self) -> usize {
        4 + 2 * self.word
    }

    fn number_at(&self, offset: u64, length: usize) -> Parsed<u64> {
        self.check_holds(offset, length as u64)?;
        let bytes = &mut [0; 8][..length];
        self.read_at(offset, bytes)?;
        Ok(self.number(bytes))
    }

    fn check_holds(&self, offset: u64, length: u64) -> Parsed<()> {
        ensure!(offset.saturating_add(length) <= self.bytes, "the file is cut short: tags lie past its end");
        Ok(())
    }

    pub fn directory(&self, offset: u64) -> Parsed<Directory<'_>> {
        let (word, place) =
            (self.word, self.entries_of(offset, |place, length| self.number_at(place, length))?);
        let entries = self.tag_bytes(place.start, place.end - place.start)?;
        let entry = |bytes: &[u8]| {
            let mut inline = [0; 8];
            inline[..word].copy_from_slice(&bytes[4 + word..]);
            let (tag, field_type) = (self.number(&bytes[..2]) as u16, self.number(&bytes[2..4]) as u16);
            Entry { tag, field_type, count: self.number(&bytes[4..4 + word]), inline }
        };
        Ok(Directory { file: self, entries: entries.chunks_exact(self.entry_bytes()).map(entry).collect() })
    }

    fn tag_bytes(&self, offset: u64, length: u64) -> Parsed<Vec<u8>> {
        self.check_holds(offset, length)?;
        let most = limits::TAG_BYTES;
        ensure!(length <= most, "a tag of {length} bytes is past the limit of {most}");
        let left = self.budget.get().checked_sub(length);
        self.budget.set(left.ok_or_else(|| invalid!("the file is damaged: its directories overlap"))?);
        let mut bytes = limits::zeroed(length as usize)?;
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }
}

impl Entry {
    /// Of one value; zero for a type that TIFF does not define.
    fn size(&self) -> usize {
        match self.field_type {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | FLOAT | 13 => 4,
            RATIONAL | 10 | DOUBLE | 16..=18 => 8,
            _ => 0,
        }
    }
}

impl Directory<'_> {
    /// Of a tag that is repeated, the first counts, as in libtiff.
    fn entry(&self, tag: Tag) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.tag == tag.to_u16() && entry.count > 0 && entry.size() > 0)
    }

    pub fn tags(&self) -> impl Iterator<Item = u16> {
        self.entries.iter().map(|entry| entry.tag)
    }

    /// How many values the tag has.
    pub fn count(&self, tag: Tag) -> u64 {
        self.entry(tag).map_or(0, |entry| entry.count)
    }

    /// The tag's values as they lie in the file; empty if it is absent.
    pub fn bytes(&self, tag: Tag) -> Parsed<Vec<u8>> {
        let Some(entry) = self.entry(tag) else { return Ok(Vec::new()) };
        let (length, word) = (entry.count.saturating_mul(entry.size() as u64), self.file.word);
        if length <= word as u64 {
            return Ok(entry.inline[..length as usize].to_vec());
        }
        self.file.tag_bytes(self.file.number(&entry.inline[..word]), length)
    }

    pub fn integers(&self, tag: Tag) -> Parsed<Vec<u64>> {
        let Some(entry) = self.entry(tag) else { return Ok(Vec::new()) };
        let most = limits::TAG_VALUES;
        ensure!(entry.count <= most, "a tag of {} values is past the limit of {most}", entry.count);
        Ok(self.bytes(tag)?.chunks_exact(entry.size()).map(|bytes| self.file.number(bytes)).collect())
    }

    /// The tag's first value.
    pub fn integer(&self, tag: Tag, default: u64) -> Parsed<u64> {
        Ok(self.integers(tag)?.first().copied().unwrap_or(default))
    }

    pub fn real(&self, tag: Tag) -> Parsed<Option<f64>> {
        let Some(entry) = self.entry(tag) else { return Ok(None) };
        let bytes = self.bytes(tag)?;
        let (value, number) = (&bytes[..entry.size()], |bytes| self.file.number(bytes));
        Ok(Some(match entry.field_type {
            RATIONAL => number(&value[..4]) as f64 / number(&value[4..]) as f64,
            FLOAT => f32::from_bits(number(value) as u32).into(),
            DOUBLE => f64::from_bits(number(value)),
            _ => number(value) as f64,
        }))
    }

    /// The tag's first string; empty if it is absent.
    pub fn text(&self, tag: Tag) -> Parsed<String> {
        let bytes = self.bytes(tag)?;
        let first = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(first).trim().to_owned())
    }
}
