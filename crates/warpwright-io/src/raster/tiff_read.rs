//! TIFF and BigTIFF in strips or tiles, interleaved or planar. The pages are a batch.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tiff::TiffError;
use tiff::decoder::{ChunkType, Limits};
use tiff::tags::{ByteOrder, Tag};
use warpwright::Format;

use super::stored::{Kind, Stored};
use super::{Decoder, checked_format, copy_strided};
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::limits;

type Directories = tiff::decoder::Decoder<BufReader<File>>;

/// Past the best that LZW, deflate or PackBits can do.
const BEST_COMPRESSION: u64 = 4096;

/// Values of the PhotometricInterpretation tag.
const WHITE_IS_ZERO: u16 = 0;
const BLACK_IS_ZERO: u16 = 1;
const RGB: u16 = 2;
const YCBCR: u16 = 6;

impl From<TiffError> for Cause {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            TiffError::UnsupportedError(why) => {
                invalid!("this kind of TIFF is not read ({why}); save it as plain gray or RGB")
            }
            TiffError::LimitsExceeded => {
                invalid!("the file is damaged: a tag claims more values than any image needs")
            }
            error => invalid!("the file is damaged: {error}"),
        }
    }
}

/// How one page's pixels are cut into chunks: strips or tiles.
struct Page {
    /// Height, width and channels.
    size: [usize; 3],
    stored: Stored,
    planes: usize,
    chunk_rows: usize,
    chunk_columns: usize,
    offsets: Vec<u64>,
    /// Uncompressed, so that any row can be read from its place.
    plain: bool,
    ycbcr: bool,
}

impl Page {
    /// Describes the current directory, taking the bytes of its chunks from `unclaimed`.
    fn current(tiff: &mut Directories, file_bytes: u64, unclaimed: &mut u64) -> Parsed<Page> {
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
        let ycbcr = colors == YCBCR && compression == 7 && (channels, planes, bits) == (3, 1, 8);
        let known = ycbcr || matches!(colors, WHITE_IS_ZERO | BLACK_IS_ZERO | RGB);
        ensure!(known, "its colours are a palette, CMYK, YCbCr or Lab; save it as gray or RGB");
        let plain = compression == 1 && colors != WHITE_IS_ZERO && tag(Tag::Predictor, 1)? == 1;
        let all_decoded = plain || usize::from(tiff.colortype()?.num_samples()) == channels;
        ensure!(
            all_decoded,
            "RGB with further channels is read only uncompressed; save it so, or as gray channels"
        );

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
            plain,
            ycbcr,
        };
        page.check_chunks(&tiff.get_tag_u64_vec(counts)?, file_bytes, unclaimed)?;
        Ok(page)
    }

    fn check_chunks(&self, counts: &[u64], file_bytes: u64, unclaimed: &mut u64) -> Parsed<()> {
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
            let possible = count.saturating_mul(if self.plain { 1 } else { BEST_COMPRESSION });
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
            self.plain || band as u64 <= most,
            "a compressed strip of {band} bytes is past the limit of {most}"
        );
        Ok(())
    }

    /// Rows of chunks.
    fn bands(&self) -> usize {
        self.size[0].div_ceil(self.chunk_rows)
    }

    fn across(&self) -> usize {
        self.size[1].div_ceil(self.chunk_columns)
    }

    fn band_rows(&self, band: usize) -> Range<usize> {
        band * self.chunk_rows..((band + 1) * self.chunk_rows).min(self.size[0])
    }

    fn row_bytes(&self) -> usize {
        self.size[1] * self.size[2] * self.stored.size
    }

    /// Of one pixel in a chunk.
    fn pixel_bytes(&self) -> usize {
        self.size[2] / self.planes * self.stored.size
    }

    fn chunk_row_bytes(&self) -> usize {
        self.chunk_columns * self.pixel_bytes()
    }

    /// The index, plane and first column of each chunk in a band.
    fn chunks(&self, band: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        (0..self.planes * self.across()).map(move |count| {
            let (plane, tile) = (count / self.across(), count % self.across());
            ((plane * self.bands() + band) * self.across() + tile, plane, tile * self.chunk_columns)
        })
    }

    /// Copies a chunk's rows, `pitch` bytes apart, to their places among whole interleaved rows.
    fn place(&self, chunk: &[u8], pitch: usize, plane: usize, column: usize, out: &mut [u8]) {
        let start = (column * self.size[2] + plane) * self.stored.size;
        for (from, to) in chunk.chunks(pitch).zip(out.chunks_mut(self.row_bytes())) {
            copy_strided(self.stored.size, from, 1, &mut to[start..], self.planes);
        }
    }
}

pub(super) struct Tiff {
    tiff: Directories,
    /// Each with the index of its directory.
    pages: Vec<(usize, Page)>,
    directory: usize,
    /// The image and the band last decompressed, and its whole rows.
    cache: Option<((usize, usize), Vec<u8>)>,
}

/// Also gives the value that marks missing points.
pub(super) fn open(file: File) -> Parsed<(Tiff, Format, Option<f64>)> {
    let file_bytes = file.metadata()?.len();
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    let mut tiff = Directories::new(BufReader::new(file))?.with_limits(limits);
    let no_data = tiff.get_tag_ascii_string(Tag::GdalNodata).ok().and_then(|text| text.trim().parse().ok());
    let (mut pages, mut directory, mut unclaimed) = (Vec::new(), 0, file_bytes);
    loop {
        const PREVIEW_OR_MASK: u32 = 0b101;
        if tiff.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.unwrap_or(0) & PREVIEW_OR_MASK == 0 {
            pages.push((directory, Page::current(&mut tiff, file_bytes, &mut unclaimed)?));
        }
        if !tiff.more_images() {
            break;
        }
        tiff.next_image()?;
        directory += 1;
    }
    let (_, first) = pages.first().ok_or_else(|| invalid!("it holds only previews or masks"))?;
    if let Some(odd) =
        pages.iter().position(|(_, page)| (page.size, page.stored) != (first.size, first.stored))
    {
        return Err(invalid!(
            "page {} differs from the first in size or type, so they are no batch; split the file",
            odd + 1
        ));
    }
    let [height, width, channels] = first.size.map(|size| size as u64);
    let format = checked_format([pages.len() as u64, height, width, channels], first.stored.dtype)?;
    Ok((Tiff { tiff, pages, directory, cache: None }, format, no_data))
}

impl Decoder for Tiff {
    fn read(&mut self, image: usize, rows: Range<usize>, out: &mut [u8]) -> Parsed<()> {
        let page = &self.pages[image].1;
        let (stored, chunk_rows, row_bytes, plain) =
            (page.stored, page.chunk_rows, page.row_bytes(), page.plain);
        stored.read_into(out, |out| {
            for band in rows.start / chunk_rows..rows.end.div_ceil(chunk_rows) {
                let top = band * chunk_rows;
                let wanted = rows.start.max(top)..rows.end.min(top + chunk_rows);
                let out = &mut out[(wanted.start - rows.start) * row_bytes..][..wanted.len() * row_bytes];
                if plain {
                    self.read_plain(image, band, wanted.start - top, out)?;
                } else {
                    out.copy_from_slice(
                        &self.decompressed(image, band)?[(wanted.start - top) * row_bytes..][..out.len()],
                    );
                }
            }
            Ok(())
        })
    }
}

impl Tiff {
    /// Reads part of a band, which may be as large as the whole file.
    fn read_plain(&mut self, image: usize, band: usize, skipped_rows: usize, out: &mut [u8]) -> Parsed<()> {
        let page = &self.pages[image].1;
        let (file, pitch) = (self.tiff.inner().get_ref(), page.chunk_row_bytes());
        let start = |index: usize| page.offsets[index] + (skipped_rows * pitch) as u64;
        if page.planes == 1 && page.chunk_columns == page.size[1] {
            file.read_exact_at(out, start(band))?;
        } else {
            let mut chunk = limits::zeroed(out.len() / page.row_bytes() * pitch)?;
            for (index, plane, column) in page.chunks(band) {
                file.read_exact_at(&mut chunk, start(index))?;
                page.place(&chunk, pitch, plane, column, out);
            }
        }
        if self.tiff.byte_order() == ByteOrder::BigEndian {
            page.stored.swap_bytes(out);
        }
        Ok(())
    }

    fn decompressed(&mut self, image: usize, band: usize) -> Parsed<&[u8]> {
        let rows = match self.cache.take() {
            Some((held, rows)) if held == (image, band) => rows,
            _ => self.decompress(image, band)?,
        };
        Ok(&self.cache.insert(((image, band), rows)).1)
    }

    fn decompress(&mut self, image: usize, band: usize) -> Parsed<Vec<u8>> {
        let (directory, page) = &self.pages[image];
        if std::mem::replace(&mut self.directory, *directory) != *directory {
            self.tiff.seek_to_image(*directory)?;
        }
        let mut rows = limits::zeroed(page.band_rows(band).len() * page.row_bytes())?;
        let mut chunk = limits::zeroed(page.chunk_rows * page.chunk_row_bytes())?;
        for (index, plane, column) in page.chunks(band) {
            self.tiff.read_chunk_bytes(index as u32, &mut chunk)?;
            let pitch = page.chunk_columns.min(page.size[1] - column) * page.pixel_bytes();
            page.place(&chunk, pitch, plane, column, &mut rows);
        }
        if page.ycbcr {
            rows.as_chunks_mut().0.iter_mut().for_each(jpeg_to_rgb);
        }
        Ok(rows)
    }
}

/// JPEG compression inside a TIFF leaves the pixels in its own colour space.
fn jpeg_to_rgb(pixel: &mut [u8; 3]) {
    let (y, cb, cr) = (f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
    *pixel = [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb]
        .map(|value| value.round() as u8);
}
