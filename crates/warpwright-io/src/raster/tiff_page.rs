//! One page of a TIFF: its tags, checked against the file, and the places of its pixels.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;

use tiff::decoder::ChunkType;
use tiff::tags::{ByteOrder, Tag};

use super::stored::{Kind, Stored};
use super::tiff_codec::{Compression, undo_differences, undo_float_differences};
use super::{checked_format, copy_strided};
use crate::error::{Parsed, ensure, invalid};
use crate::limits;

pub(super) type Directories = tiff::decoder::Decoder<BufReader<File>>;

/// Past the best that LZW, deflate or PackBits can do.
const BEST_COMPRESSION: u64 = 4096;

/// Values of the PhotometricInterpretation tag.
const WHITE_IS_ZERO: u16 = 0;
const BLACK_IS_ZERO: u16 = 1;
const RGB: u16 = 2;
const YCBCR: u16 = 6;
/// A value of the Compression tag.
const JPEG: u16 = 7;

/// How one page's pixels are cut into chunks: strips or tiles.
pub(super) struct Page {
    /// Height, width and channels.
    pub size: [usize; 3],
    pub stored: Stored,
    pub planes: usize,
    pub chunk_rows: usize,
    pub chunk_columns: usize,
    pub offsets: Vec<u64>,
    pub counts: Vec<u64>,
    /// `None` for JPEG, which the tiff crate decodes.
    pub lossless: Option<Compression>,
    predictor: u16,
    big_endian: bool,
    inverted: bool,
    pub ycbcr: bool,
}

impl Page {
    /// Describes the current directory, taking the bytes of its chunks from `unclaimed`.
    pub fn current(tiff: &mut Directories, file_bytes: u64, unclaimed: &mut u64) -> Parsed<Page> {
        let mut tag = |tag, default: u16| {
            let values = tiff.find_tag_unsigned_vec::<u16>(tag)?;
            Parsed::Ok(values.and_then(|values| values.first().copied()).unwrap_or(default))
        };
        let (channels, bits) = (usize::from(tag(Tag::SamplesPerPixel, 1)?), tag(Tag::BitsPerSample, 1)?);
        let kind = match tag(Tag::SampleFormat, 1)? {
            1 => Some(Kind::Unsigned),
            2 => Some(Kind::Signed),
            3 => Some(Kind::Float),
            _ => None,
        };
        let stored = kind.filter(|_| bits % 8 == 0).and_then(|kind| Stored::new(kind, usize::from(bits / 8)));
        let stored = stored.ok_or_else(|| {
            invalid!("its {bits}-bit samples are not read; save it with 8, 16, 32 or 64 bits")
        })?;
        let (colors, compression) =
            (tag(Tag::PhotometricInterpretation, BLACK_IS_ZERO)?, tag(Tag::Compression, 1)?);
        let planes = if tag(Tag::PlanarConfiguration, 1)? == 2 { channels } else { 1 };
        let lossless = Compression::from_tag(compression);
        ensure!(
            lossless.is_some() || compression == JPEG,
            "its compression {compression} is not read; save it with LZW or deflate"
        );
        let ycbcr = colors == YCBCR && compression == JPEG && (channels, planes, bits) == (3, 1, 8);
        let known = ycbcr || matches!(colors, WHITE_IS_ZERO | BLACK_IS_ZERO | RGB);
        ensure!(known, "its colours are a palette, CMYK, YCbCr or Lab; save it as gray or RGB");
        let predictor = tag(Tag::Predictor, 1)?;
        let all_decoded =
            lossless.is_some() || (usize::from(tiff.colortype()?.num_samples()), bits) == (channels, 8);
        ensure!(all_decoded, "this kind of JPEG compression is not read; save it with LZW or deflate");

        let ((width, height), (chunk_columns, chunk_rows)) = (tiff.dimensions()?, tiff.chunk_dimensions());
        checked_format([1, height.into(), width.into(), channels as u64], stored.dtype)?;
        ensure!(chunk_rows > 0 && chunk_columns > 0, "the file is damaged: its strips or tiles have no size");
        let (offsets, counts) = match tiff.get_chunk_type() {
            ChunkType::Strip => (Tag::StripOffsets, Tag::StripByteCounts),
            ChunkType::Tile => (Tag::TileOffsets, Tag::TileByteCounts),
        };
        let page = Page {
            size: [height as usize, width as usize, channels],
            stored,
            planes,
            chunk_rows: chunk_rows.min(if offsets == Tag::StripOffsets { height } else { u32::MAX }) as usize,
            chunk_columns: chunk_columns as usize,
            offsets: tiff.get_tag_u64_vec(offsets)?,
            counts: tiff.get_tag_u64_vec(counts)?,
            lossless,
            predictor,
            big_endian: tiff.byte_order() == ByteOrder::BigEndian,
            inverted: colors == WHITE_IS_ZERO && stored.kind() == Kind::Unsigned,
            ycbcr,
        };
        page.check_chunks(file_bytes, unclaimed)?;
        Ok(page)
    }

    fn check_chunks(&self, file_bytes: u64, unclaimed: &mut u64) -> Parsed<()> {
        let counts = &self.counts;
        let chunks = self.planes.saturating_mul(self.bands() * self.across());
        ensure!(
            self.offsets.len() == chunks && counts.len() == chunks,
            "its size needs {chunks} strips or tiles, and it lists {}",
            counts.len()
        );
        for (index, (&offset, &count)) in self.offsets.iter().zip(counts).enumerate() {
            let inside = offset.saturating_add(count) <= file_bytes && count <= *unclaimed;
            ensure!(inside, "the file is cut short: strip or tile {index} lies past its end");
            *unclaimed -= count;
            let rows = self.band_rows(index / self.across() % self.bands()).len();
            let needed = (rows as u64).saturating_mul(self.chunk_row_bytes() as u64);
            let possible = count.saturating_mul(if self.lossless == Some(Compression::None) {
                1
            } else {
                BEST_COMPRESSION
            });
            ensure!(
                needed <= possible,
                "its header promises {needed} bytes in strip or tile {index}, which has {count}"
            );
        }
        let (band, most) = (
            self.chunk_rows.saturating_mul(self.row_bytes().max(self.chunk_row_bytes())),
            limits::DECODED_BYTES,
        );
        ensure!(
            self.is_plain() || band as u64 <= most,
            "a compressed strip of {band} bytes is past the limit of {most}"
        );
        Ok(())
    }

    /// Whether any row can be read from its place in the file.
    pub fn is_plain(&self) -> bool {
        self.lossless == Some(Compression::None) && self.predictor == 1
    }

    /// Turns a chunk's unpacked rows into values.
    pub fn restore(&self, rows: &mut [u8]) {
        let (size, channels) = (self.stored.size, self.size[2] / self.planes);
        // The predictor for floats has one byte order of its own.
        if self.big_endian && self.predictor != 3 {
            self.stored.swap_bytes(rows);
        }
        for row in rows.chunks_exact_mut(self.chunk_row_bytes()) {
            match self.predictor {
                2 => undo_differences(row, size, channels),
                3 => undo_float_differences(row, size, channels),
                _ => {}
            }
        }
        if self.inverted {
            rows.iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    /// Rows of chunks.
    fn bands(&self) -> usize {
        self.size[0].div_ceil(self.chunk_rows)
    }

    fn across(&self) -> usize {
        self.size[1].div_ceil(self.chunk_columns)
    }

    pub fn band_rows(&self, band: usize) -> Range<usize> {
        band * self.chunk_rows..((band + 1) * self.chunk_rows).min(self.size[0])
    }

    pub fn row_bytes(&self) -> usize {
        self.size[1] * self.size[2] * self.stored.size
    }

    /// Of one pixel in a chunk.
    pub fn pixel_bytes(&self) -> usize {
        self.size[2] / self.planes * self.stored.size
    }

    pub fn chunk_row_bytes(&self) -> usize {
        self.chunk_columns * self.pixel_bytes()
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
        let start = (column * self.size[2] + plane) * self.stored.size;
        for (from, to) in chunk.chunks(pitch).zip(out.chunks_mut(self.row_bytes())) {
            copy_strided(self.stored.size, from, 1, &mut to[start..], self.planes);
        }
    }
}
