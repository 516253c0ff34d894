//! One page of a TIFF: its tags, checked against the file, and the places of its pixels.

use std::ops::Range;

use tiff::tags::Tag;

use super::codec::Codec;
use super::colors::Colors;
use super::directory::Directory;
use super::rows::{undo_differences, undo_float_differences};
use super::unsupported;
use crate::error::{Parsed, ensure};
use crate::limits;
use crate::raster::stored::{Kind, Stored};
use crate::raster::{checked_format, copy_strided};

/// SGI's tag for the planes of a volume that lie in one page.
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);
/// Values of the Predictor tag.
const NO_PREDICTOR: u64 = 1;
pub(super) const DIFFERENCES: u64 = 2;
const FLOAT_DIFFERENCES: u64 = 3;

/// How one page's pixels are cut into chunks: strips or tiles.
pub(super) struct Page {
    pub height: usize,
    pub width: usize,
    pub samples: usize,
    pub bits: usize,
    /// With odd depths widened to whole bytes.
    pub stored: Stored,
    pub colors: Colors,
    pub planes: usize,
    pub chunk_rows: usize,
    pub chunk_columns: usize,
    pub offsets: Vec<u64>,
    pub counts: Vec<u64>,
    pub codec: Codec,
    pub jpeg_tables: Vec<u8>,
    /// Whether each byte has its lowest bit first.
    pub reversed_bits: bool,
    /// Whether the page names a predictor that its compression does not take.
    pub ignores_predictor: bool,
    predictor: u64,
    big_endian: bool,
}

impl Page {
    pub fn parse(directory: &Directory) -> Parsed<Page> {
        let tag = |tag, default| directory.integer(tag, default);
        if tag(IMAGE_DEPTH, 1)? > 1 {
            return Err(unsupported("volumetric pages and tiles (ImageDepth)"));
        }
        let codec = Codec::from_tag(tag(Tag::Compression, 1)?)?;
        let (height, width) = (tag(Tag::ImageLength, 0)?, tag(Tag::ImageWidth, 0)?);
        let samples = tag(Tag::SamplesPerPixel, 1)?;
        let (stored, bits) = sample_type(directory, samples)?;
        checked_format([1, height, width, samples], stored.dtype)?;
        let planes = if tag(Tag::PlanarConfiguration, 1)? == 2 { samples } else { 1 };
        if codec == Codec::Jpeg && bits != 8 {
            return Err(unsupported(format_args!("JPEG strips or tiles of {bits} bits")));
        }
        ensure!(
            codec != Codec::Group4 || (bits, samples) == (1, planes),
            "the file is damaged: fax compression holds one bit a pixel"
        );

        let tiled = directory.count(Tag::TileWidth) > 0;
        let (chunk_rows, chunk_columns) = match tiled {
            true => (tag(Tag::TileLength, 0)?, tag(Tag::TileWidth, 0)?),
            false => (tag(Tag::RowsPerStrip, height)?.min(height), width),
        };
        ensure!(chunk_rows > 0 && chunk_columns > 0, "the file is damaged: its strips or tiles have no size");
        checked_format([1, chunk_rows, chunk_columns, samples], stored.dtype)?;
        // Early writers listed tiles under the tags for strips.
        let list =
            |tiles, strips| directory.integers(if directory.count(tiles) > 0 { tiles } else { strips });

        let named_predictor = tag(Tag::Predictor, NO_PREDICTOR)?.max(NO_PREDICTOR);
        let takes_predictor = matches!(codec, Codec::Bytes(compression) if compression.takes_predictor());
        let predictor = if takes_predictor { named_predictor } else { NO_PREDICTOR };
        if predictor > FLOAT_DIFFERENCES || predictor != NO_PREDICTOR && bits != 8 * stored.size {
            return Err(unsupported(format_args!("{bits}-bit samples with predictor {predictor}")));
        }

        let mut page = Page {
            height: height as usize,
            width: width as usize,
            samples: samples as usize,
            bits,
            stored,
            colors: Colors::parse(directory, stored, bits, codec)?,
            planes: planes as usize,
            chunk_rows: chunk_rows as usize,
            chunk_columns: chunk_columns as usize,
            offsets: list(Tag::TileOffsets, Tag::StripOffsets)?,
            counts: list(Tag::TileByteCounts, Tag::StripByteCounts)?,
            codec,
            jpeg_tables: if codec == Codec::Jpeg { directory.bytes(Tag::JPEGTables)? } else { Vec::new() },
            reversed_bits: tag(Tag::FillOrder, 1)? == 2 && codec != Codec::Jpeg,
            ignores_predictor: predictor != named_predictor,
            predictor,
            big_endian: directory.file.big_endian,
        };
        page.check_chunks(directory.file.bytes)?;
        Ok(page)
    }

    fn check_chunks(&mut self, file_bytes: u64) -> Parsed<()> {
        let chunks = self.planes.saturating_mul(self.bands() * self.across());
        if self.codec == Codec::NONE && self.counts.is_empty() && self.offsets.len() == chunks {
            self.counts = (0..chunks).map(|index| self.chunk_bytes(index)).collect();
        }
        // libtiff, too, lets a lone strip without a length reach to the end of the file.
        if let ([offset @ (1..), ..], [] | [0], 1) = (&self.offsets[..], &self.counts[..], chunks) {
            self.counts = vec![file_bytes.saturating_sub(*offset)];
        }
        let listed = self.offsets.len().min(self.counts.len());
        ensure!(listed >= chunks, "the file is damaged: it lists {listed} of its {chunks} strips or tiles");
        self.offsets.truncate(chunks);
        for index in (0..chunks).filter(|&index| !self.is_sparse(index)) {
            let (offset, count, needed) = (self.offsets[index], self.counts[index], self.chunk_bytes(index));
            let used = if self.codec == Codec::NONE { count.min(needed) } else { count };
            ensure!(
                offset.saturating_add(used) <= file_bytes,
                "the file is cut short: strip or tile {index} lies past its end"
            );
            ensure!(
                needed <= count.saturating_mul(self.codec.best_ratio()),
                "its header promises {needed} bytes in strip or tile {index}, which has {count}"
            );
        }
        let widest = self.width.max(self.chunk_columns) * self.samples * self.stored.size;
        let (band, most) = (self.band_rows(0).len().saturating_mul(widest), limits::DECODED_BYTES);
        ensure!(
            self.codec == Codec::NONE || band as u64 <= most,
            "a compressed strip of {band} bytes is past the limit of {most}"
        );
        Ok(())
    }

    /// Whether the writer left this chunk out, as GDAL does with empty ones. At offset zero lies the header.
    pub fn is_sparse(&self, index: usize) -> bool {
        self.offsets[index] == 0 || self.counts[index] == 0
    }

    /// Where the pixels lie, if they are uncompressed and in one piece.
    pub fn contiguous(&self) -> Option<Range<u64>> {
        let start = self.offsets[0];
        let mut end = start;
        for (index, &offset) in self.offsets.iter().enumerate() {
            if offset != end || self.is_sparse(index) {
                return None;
            }
            end = end.saturating_add(self.chunk_bytes(index));
        }
        (self.codec == Codec::NONE).then_some(start..end)
    }

    /// Turns a chunk's unpacked rows of whole bytes into values.
    pub fn restore(&self, rows: &mut [u8]) {
        let (size, channels) = (self.stored.size, self.samples / self.planes);
        // The predictor for floats has one byte order of its own.
        if self.big_endian && self.predictor != FLOAT_DIFFERENCES {
            self.stored.swap_bytes(rows);
        }
        for row in rows.chunks_exact_mut(self.chunk_row_bytes()) {
            match self.predictor {
                DIFFERENCES => undo_differences(row, size, channels),
                FLOAT_DIFFERENCES => undo_float_differences(row, size, channels),
                _ => {}
            }
        }
    }

    /// Rows of chunks.
    fn bands(&self) -> usize {
        self.height.div_ceil(self.chunk_rows)
    }

    fn across(&self) -> usize {
        self.width.div_ceil(self.chunk_columns)
    }

    pub fn band_rows(&self, band: usize) -> Range<usize> {
        band * self.chunk_rows..((band + 1) * self.chunk_rows).min(self.height)
    }

    /// Of a whole row of values.
    pub fn row_bytes(&self) -> usize {
        self.width * self.samples * self.stored.size
    }

    pub fn chunk_row_values(&self) -> usize {
        self.chunk_columns * (self.samples / self.planes)
    }

    /// Of a chunk's row as it is stored.
    pub fn chunk_row_bytes(&self) -> usize {
        (self.chunk_row_values() * self.bits).div_ceil(8)
    }

    /// Of a chunk's rows that lie in the image, uncompressed.
    pub fn chunk_bytes(&self, index: usize) -> u64 {
        let rows = self.band_rows(index / self.across() % self.bands()).len();
        (rows as u64).saturating_mul(self.chunk_row_bytes() as u64)
    }

    /// The index, plane and first column of each chunk in a band.
    pub fn chunks(&self, band: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.planes * self.across()).map(move |count| {
            let (plane, tile) = (count / self.across(), count % self.across());
            ((plane * self.bands() + band) * self.across() + tile, plane, tile * self.chunk_columns)
        })
    }

    /// Copies a chunk's rows, `pitch` bytes apart, to their places among whole interleaved rows.
    pub fn place(&self, chunk: &[u8], pitch: usize, plane: usize, column: usize, out: &mut [u8]) {
        let start = (column * self.samples + plane) * self.stored.size;
        for (from, to) in chunk.chunks(pitch).zip(out.chunks_mut(self.row_bytes())) {
            copy_strided(self.stored.size, from, 1, &mut to[start..], self.planes);
        }
    }
}

/// The type that holds a sample, and the sample's bits.
fn sample_type(directory: &Directory, samples: u64) -> Parsed<(Stored, usize)> {
    let same_for_all = |tag, default| {
        let mut values = directory.integers(tag)?;
        values.truncate(samples as usize);
        values.dedup();
        match values[..] {
            [] => Ok(default),
            [value] => Ok(value),
            _ => Err(unsupported("samples of differing depths or types")),
        }
    };
    let bits = same_for_all(Tag::BitsPerSample, 1)? as usize;
    let (kind, name) = match same_for_all(Tag::SampleFormat, 1)? {
        1 | 4 => (Kind::Unsigned, "unsigned"),
        2 => (Kind::Signed, "signed"),
        3 => (Kind::Float, "floating-point"),
        _ => return Err(unsupported("complex samples")),
    };
    let readable = bits.is_multiple_of(8) || kind == Kind::Unsigned && bits < 16;
    let stored = Stored::new(kind, bits.div_ceil(8)).filter(|_| readable);
    Ok((stored.ok_or_else(|| unsupported(format_args!("{bits}-bit {name} samples")))?, bits))
}
