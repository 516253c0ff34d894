//! Any rows of a series' planes, from strips or tiles, interleaved or planar.

use std::collections::BTreeMap;
use std::ops::Range;

use super::codec::{self, Codec};
use super::colors::Colors;
use super::directory::TiffFile;
use super::page::Page;
use super::rows::widen_bits;
use super::series::Planes;
use crate::error::Parsed;
use crate::limits;
use crate::raster::{Decoder, jpeg};

/// A chunk is read up to ten times its unpacked size and this much, whatever its byte count claims.
const CHUNK_SLACK: u64 = 1 << 16;
/// The most that is kept of decompressed bands, apart from the latest. A projection comes back to each plane in turn.
const HELD_BYTES: usize = 256 << 20;

pub(super) struct Pixels {
    file: TiffFile,
    planes: Planes,
    /// Whether a palette's indices are the values.
    keeps_indices: bool,
    /// The stored value of every sample in a chunk that the file leaves out.
    blank: Vec<u8>,
    /// The page last used, with the offset of its directory.
    page: (u64, Page),
    /// For some images, a band that was decompressed and not read to its end: its number and its whole rows.
    bands: BTreeMap<usize, (usize, Vec<u8>)>,
}

impl Pixels {
    pub fn new(file: TiffFile, planes: Planes, first: Page, keeps_indices: bool, blank: Vec<u8>) -> Pixels {
        file.lift_budget();
        let page = (planes.locate(0).0, first);
        Pixels { file, planes, keeps_indices, blank, page, bands: BTreeMap::new() }
    }

    /// Fills `out` with rows of the current page as they are stored, `shift` bytes further on in the file.
    fn read_stored(&mut self, image: usize, shift: u64, rows: Range<usize>, out: &mut [u8]) -> Parsed<()> {
        let page = &self.page.1;
        let row_bytes = page.row_bytes();
        for band in rows.start / page.chunk_rows..rows.end.div_ceil(page.chunk_rows) {
            let whole = page.band_rows(band);
            let wanted = rows.start.max(whole.start)..rows.end.min(whole.end);
            let out = &mut out[(wanted.start - rows.start) * row_bytes..][..wanted.len() * row_bytes];
            let skipped = wanted.start - whole.start;
            if page.codec == Codec::NONE {
                self.read_band(band, shift + (skipped * page.chunk_row_bytes()) as u64, out)?;
            } else if wanted == whole {
                self.read_band(band, 0, out)?;
            } else {
                let held = match self.bands.remove(&image) {
                    Some((number, held)) if number == band => held,
                    _ => {
                        let mut held = limits::zeroed(whole.len() * row_bytes)?;
                        self.read_band(band, 0, &mut held)?;
                        held
                    }
                };
                out.copy_from_slice(&held[skipped * row_bytes..][..out.len()]);
                if wanted.end < whole.end {
                    // Dropping the last keeps the others at hand for the next pass through the planes.
                    if (self.bands.len() + 1) * held.len() > HELD_BYTES {
                        self.bands.pop_last();
                    }
                    self.bands.insert(image, (band, held));
                }
            }
        }
        Ok(())
    }

    /// Fills `out` with rows from a band's chunks, starting `skip` bytes into each.
    fn read_band(&self, band: usize, skip: u64, out: &mut [u8]) -> Parsed<()> {
        let page = &self.page.1;
        if page.planes == 1 && page.chunk_columns == page.width {
            return self.read_chunk(band, skip, out);
        }
        let pitch = page.chunk_row_values() * page.stored.size;
        let mut chunk = limits::zeroed(out.len() / page.row_bytes() * pitch)?;
        for (index, plane, column) in page.chunks(band) {
            self.read_chunk(index, skip, &mut chunk)?;
            page.place(&chunk, pitch, plane, column, out);
        }
        Ok(())
    }

    /// Fills `out` with little-endian values from the rows of one chunk.
    fn read_chunk(&self, index: usize, skip: u64, out: &mut [u8]) -> Parsed<()> {
        let page = &self.page.1;
        let size = page.stored.size;
        if page.is_sparse(index) {
            out.chunks_exact_mut(size).for_each(|value| value.copy_from_slice(&self.blank));
        } else if page.bits == 8 * size {
            self.unpack(index, skip, out)?;
            page.restore(out);
        } else {
            let (pitch, stored_pitch) = (page.chunk_row_values() * size, page.chunk_row_bytes());
            let mut stored = limits::zeroed(out.len() / pitch * stored_pitch)?;
            self.unpack(index, skip, &mut stored)?;
            for (from, to) in stored.chunks_exact(stored_pitch).zip(out.chunks_exact_mut(pitch)) {
                widen_bits(from, page.bits, size, to);
            }
        }
        Ok(())
    }

    fn unpack(&self, index: usize, skip: u64, out: &mut [u8]) -> Parsed<()> {
        let page = &self.page.1;
        let read = |bytes: &mut [u8]| {
            self.file.read_at(page.offsets[index] + skip, bytes)?;
            if page.reversed_bits {
                bytes.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
            }
            Ok(())
        };
        if page.codec == Codec::NONE {
            return read(out);
        }
        let whole = (page.chunk_rows as u64).saturating_mul(page.chunk_row_bytes() as u64);
        let most = whole.saturating_mul(10).saturating_add(CHUNK_SLACK);
        let mut packed = limits::zeroed(page.counts[index].min(most) as usize)?;
        read(&mut packed)?;
        if page.codec == Codec::Jpeg {
            let size = [page.chunk_rows, page.chunk_columns, page.samples / page.planes];
            return jpeg::decode_chunk(&page.jpeg_tables, &packed, size, out);
        }
        codec::unpack(page.codec, &packed, page.chunk_columns, out)
    }
}

impl Decoder for Pixels {
    fn read(&mut self, image: usize, rows: Range<usize>, out: &mut [u8]) -> Parsed<()> {
        let (directory, shift) = self.planes.locate(image);
        if directory != self.page.0 {
            let page = Page::parse(&self.file.directory(directory)?)?;
            super::check_alike(&page, &self.page.1)?;
            self.page = (directory, page);
        }
        let Page { stored, samples, ref colors, .. } = self.page.1;
        if *colors == Colors::Plain || self.keeps_indices {
            return stored.read_into(out, |out| self.read_stored(image, shift, rows, out));
        }
        let mut values = limits::zeroed(rows.len() * self.page.1.row_bytes())?;
        self.read_stored(image, shift, rows, &mut values)?;
        self.page.1.colors.to_rgb(&values, samples, stored.size, out);
        Ok(())
    }
}
