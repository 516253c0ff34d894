//! Writes a TIFF's strips as their rows arrive, in any order, and its directories last.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use tiff::tags::Tag;
use warpwright::{DType, Format};

use super::Compression;
use super::flavor::Plan;
use super::frame::{DATA_START, Entry, Frame};
use super::page::DIFFERENCES;
use super::rows::take_differences;
use crate::error::{Parsed, ensure};
use crate::limits;
use crate::raster::description::Description;
use crate::raster::row_bytes;
use crate::raster::stored::{Kind, Stored};

/// Small enough for readers that load a strip at a time.
const STRIP_BYTES: usize = 1 << 20;

pub(crate) struct TiffStore {
    format: Format,
    compression: Compression,
    plan: Plan,
    strip_rows: usize,
    /// The offset and byte count of every strip, page by page.
    strips: Vec<[u64; 2]>,
    /// Strips that wait for more rows before they are compressed, with the bytes that they have got.
    waiting: HashMap<usize, (Vec<u8>, usize)>,
    data_end: u64,
}

impl TiffStore {
    /// Also gives the notes on what the file will not hold.
    pub fn new(
        path: &Path,
        format: Format,
        description: &Description,
        compression: Compression,
    ) -> Parsed<(TiffStore, Vec<String>)> {
        let (shape, row_bytes) = (format.shape, row_bytes(format));
        let most = limits::PAGES;
        ensure!(shape.batch <= most, "{} pages are past the limit of {most}; write .npy", shape.batch);
        let mut plan = Plan::new(path, format, description, compression)?;
        let notes = std::mem::take(&mut plan.notes);
        let strip_rows = (STRIP_BYTES / row_bytes).clamp(1, shape.height);
        let mut store = TiffStore {
            format,
            compression,
            plan,
            strip_rows,
            strips: Vec::new(),
            waiting: HashMap::new(),
            data_end: DATA_START,
        };
        store.plan.tags.every_page.extend(store.layout_tags());
        // Uncompressed pixels lie in one piece, which ImageJ relies on. Compressed strips get their places later.
        let mut offset = DATA_START;
        for top in (0..shape.batch).flat_map(|_| (0..shape.height).step_by(strip_rows)) {
            let bytes = (strip_rows.min(shape.height - top) * row_bytes) as u64;
            store.strips.push([offset, bytes]);
            offset += bytes;
        }
        if compression == Compression::None {
            store.data_end = offset;
        }
        Ok((store, notes))
    }

    /// Differences pack better than values. ImageJ undoes them for these types under LZW. Under deflate it would
    /// show them as the pixels, and zstd it does not open.
    fn takes_differences(&self) -> bool {
        let (dtype, channels) = (self.format.dtype, self.format.shape.channels);
        matches!(self.compression, Compression::Lzw | Compression::Zstd)
            && matches!((dtype, channels), (DType::U8, 1 | 3) | (DType::U16 | DType::I16, 1))
    }

    fn layout_tags(&self) -> Vec<Entry> {
        let Format { shape, dtype, .. } = self.format;
        let sample_format = match Stored::of(dtype).kind() {
            Kind::Unsigned => 1,
            Kind::Signed => 2,
            Kind::Float => 3,
        };
        let mut entries = vec![
            Entry::longs(Tag::ImageWidth, [shape.width]),
            Entry::longs(Tag::ImageLength, [shape.height]),
            Entry::shorts(Tag::BitsPerSample, vec![8 * dtype.size() as u64; shape.channels]),
            Entry::shorts(Tag::Compression, [self.compression as u64]),
            Entry::shorts(Tag::SamplesPerPixel, [shape.channels as u64]),
            Entry::longs(Tag::RowsPerStrip, [self.strip_rows]),
            Entry::shorts(Tag::PlanarConfiguration, [1]),
            Entry::shorts(Tag::SampleFormat, vec![sample_format; shape.channels]),
        ];
        entries.extend(self.takes_differences().then(|| Entry::shorts(Tag::Predictor, [DIFFERENCES])));
        entries
    }

    /// Takes whole rows of one image.
    pub fn put(&mut self, file: &File, image: usize, mut row: usize, mut rows: &[u8]) -> Parsed<()> {
        let (height, row_bytes) = (self.format.shape.height, row_bytes(self.format));
        let first_strip = self.plan.page(image) * height.div_ceil(self.strip_rows);
        if self.compression == Compression::None {
            return Ok(file.write_all_at(rows, self.strips[first_strip][0] + (row * row_bytes) as u64)?);
        }
        while !rows.is_empty() {
            let (index, start) = (first_strip + row / self.strip_rows, row % self.strip_rows * row_bytes);
            let length = self.strip_rows.min(height - (row - row % self.strip_rows)) * row_bytes;
            let (mut strip, mut filled) = match self.waiting.remove(&index) {
                Some(waiting) => waiting,
                None => (limits::zeroed(length)?, 0),
            };
            let part;
            (part, rows) = rows.split_at(rows.len().min(length - start));
            strip[start..][..part.len()].copy_from_slice(part);
            filled += part.len();
            row += part.len() / row_bytes;
            if filled == length {
                self.append(file, index, strip)?;
            } else {
                self.waiting.insert(index, (strip, filled));
            }
        }
        Ok(())
    }

    fn append(&mut self, file: &File, index: usize, mut strip: Vec<u8>) -> Parsed<()> {
        let row_bytes = row_bytes(self.format);
        if self.takes_differences() {
            let (size, channels) = (self.format.dtype.size(), self.format.shape.channels);
            strip.chunks_exact_mut(row_bytes).for_each(|row| take_differences(row, size, channels));
        }
        let packed = self.compression.pack(&strip, row_bytes)?;
        file.write_all_at(&packed, self.data_end)?;
        self.strips[index] = [self.data_end, packed.len() as u64];
        self.data_end += packed.len() as u64;
        Ok(())
    }

    pub fn finish(self, file: &File) -> Parsed<()> {
        ensure!(self.waiting.is_empty(), "some of its rows were written twice, and others never");
        let pages: Vec<_> = self.strips.chunks(self.strips.len() / self.format.shape.batch).collect();
        let frame = Frame::new(&self.plan.tags, &pages, self.data_end);
        file.write_all_at(&frame.header, 0)?;
        Ok(file.write_all_at(&frame.trailer, self.data_end)?)
    }
}
