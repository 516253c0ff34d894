//! TIFF and BigTIFF in strips or tiles, interleaved or planar. The pages are a batch.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tiff::TiffError;
use tiff::decoder::Limits;
use tiff::tags::Tag;
use warpwright::Format;

use super::tiff_page::{Directories, Page};
use super::{Decoder, checked_format};
use crate::error::{Cause, Parsed, invalid};
use crate::limits;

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
            (page.stored, page.chunk_rows, page.row_bytes(), page.is_plain());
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
            page.restore(out);
        } else {
            let mut chunk = limits::zeroed(out.len() / page.row_bytes() * pitch)?;
            for (index, plane, column) in page.chunks(band) {
                file.read_exact_at(&mut chunk, start(index))?;
                page.restore(&mut chunk);
                page.place(&chunk, pitch, plane, column, out);
            }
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
        if page.lossless.is_none() && std::mem::replace(&mut self.directory, *directory) != *directory {
            self.tiff.seek_to_image(*directory)?;
        }
        let mut rows = limits::zeroed(page.band_rows(band).len() * page.row_bytes())?;
        let mut chunk = limits::zeroed(page.chunk_rows * page.chunk_row_bytes())?;
        for (index, plane, column) in page.chunks(band) {
            let pitch = if let Some(compression) = page.lossless {
                let mut packed = limits::zeroed(page.counts[index] as usize)?;
                self.tiff.inner().get_ref().read_exact_at(&mut packed, page.offsets[index])?;
                let used = &mut chunk[..page.band_rows(band).len() * page.chunk_row_bytes()];
                compression.unpack(&packed, used)?;
                page.restore(used);
                page.chunk_row_bytes()
            } else {
                self.tiff.read_chunk_bytes(index as u32, &mut chunk)?;
                page.chunk_columns.min(page.size[1] - column) * page.pixel_bytes()
            };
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
