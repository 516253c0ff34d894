//! Decoding JPEG, as a file or as a strip or tile of a TIFF.

use warpwright::DType;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::photo::Photo;
use super::{Opened, checked_format, exif};
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::limits;

/// The second bytes of markers.
const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;
const JFIF: u8 = 0xe0;
const APP1: u8 = 0xe1;
const APP2: u8 = 0xe2;
const PHOTOSHOP: u8 = 0xed;
const ADOBE: u8 = 0xee;
const COMMENT: u8 = 0xfe;

/// The length of Adobe's segment.
const ADOBE_BYTES: usize = 12;

type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

/// The segments of one image that the decoder needs.
///
/// zune-jpeg fills damage with gray unless it is strict, and then refuses stray bytes that libjpeg steps over.
#[derive(Default)]
struct Segments<'a> {
    needed: Vec<u8>,
    exif: Option<&'a [u8]>,
    has_captions: bool,
    dots_per_inch: Option<[f64; 2]>,
    /// Of the coded pixels, once a scan has begun.
    scan_bytes: Option<usize>,
    /// What follows the end mark.
    rest: &'a [u8],
}

impl<'a> Segments<'a> {
    /// Adds the segments from a start mark to the end mark, without those two. Says whether there was an end.
    fn add(&mut self, mut bytes: &'a [u8]) -> Parsed<bool> {
        loop {
            match *bytes {
                [0xff, END_OF_IMAGE, ..] => {
                    self.rest = &bytes[2..];
                    return Ok(true);
                }
                [0xff, marker @ (0xc0..=0xcf | 0xda..=0xfe), high, low, ..] => {
                    let length = 2 + usize::from(u16::from_be_bytes([high, low])).max(2);
                    let after = bytes.get(length..).ok_or_else(|| invalid!("the file is cut short"))?;
                    let mut scan = 0;
                    if marker == START_OF_SCAN {
                        scan = scan_length(after);
                        *self.scan_bytes.get_or_insert(0) += scan;
                    }
                    let segment;
                    (segment, bytes) = bytes.split_at(length + scan);
                    self.take(marker, segment)?;
                }
                [_, ..] => bytes = &bytes[1..],
                [] => return Ok(false),
            }
        }
    }

    fn take(&mut self, marker: u8, segment: &'a [u8]) -> Parsed<()> {
        let refuse = |kind: &str| Err(invalid!("{kind} JPEG is not supported; save it as PNG or TIFF"));
        let body = &segment[4..];
        match marker {
            0xc0..=0xc2 if body.first() == Some(&12) => return refuse("12-bit"),
            0xc3 => return refuse("lossless"),
            0xc5..=0xc7 | 0xde => return refuse("hierarchical"),
            0xc9..=0xcf => return refuse("arithmetic-coded"),
            0xf7 => return refuse("JPEG-LS, a lossless"),
            APP1 if body.starts_with(b"Exif\0") => self.exif = self.exif.or(body.get(6..)),
            APP2 if body.starts_with(b"ICC_PROFILE\0") => self.needed.extend(segment),
            JFIF if body.starts_with(b"JFIF\0") => {
                self.dots_per_inch = dots_per_inch(body);
                self.needed.extend(segment);
            }
            // libjpeg passes over one that is too short to name the colours.
            ADOBE if body.len() < ADOBE_BYTES || !body.starts_with(b"Adobe") => {}
            JFIF | ADOBE | ..JFIF => self.needed.extend(segment),
            APP1 | PHOTOSHOP | COMMENT => self.has_captions = true,
            _ => {}
        }
        Ok(())
    }

    /// The first bytes of each of `parts`, joined into one image.
    fn of(parts: &[&'a [u8]]) -> Parsed<(Segments<'a>, bool)> {
        let mut needed = limits::reserve(parts.iter().map(|part| part.len()).sum::<usize>() + 4)?;
        needed.extend([0xff, START_OF_IMAGE]);
        let (mut segments, mut ended) = (Segments { needed, ..Segments::default() }, false);
        for part in parts {
            ended = segments.add(part)?;
        }
        segments.needed.extend([0xff, END_OF_IMAGE]);
        Ok((segments, ended))
    }

    /// A decoder that has read the headers, and will give the colours that `choose` picks for the stored ones.
    fn decoder(&self, choose: impl Fn(ColorSpace) -> ColorSpace) -> Parsed<(Decoder<'_>, [usize; 3])> {
        let options = DecoderOptions::default()
            .set_strict_mode(true)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&self.needed[..]), options);
        decoder.decode_headers().map_err(damaged)?;
        let colors = choose(decoder.input_colorspace().unwrap_or(ColorSpace::RGB));
        decoder.set_options(options.jpeg_set_out_colorspace(colors));
        let (width, height) = decoder.dimensions().unwrap_or_default();
        Ok((decoder, [height, width, colors.num_components()]))
    }
}

/// Along y and x.
fn dots_per_inch(jfif: &[u8]) -> Option<[f64; 2]> {
    let (&[x, y], _) = jfif.get(8..12)?.as_chunks() else { return None };
    let units_in_an_inch = match jfif[7] {
        1 => 1.0,
        2 => 2.54,
        _ => return None,
    };
    Some([y, x].map(|dots| f64::from(u16::from_be_bytes(dots)) * units_in_an_inch))
}

/// The bytes up to the first marker that is neither a stuffed 0xff nor a restart.
fn scan_length(bytes: &[u8]) -> usize {
    let ends = |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7 | 0xff);
    bytes.windows(2).position(ends).unwrap_or(bytes.len())
}

fn damaged(error: DecodeErrors) -> Cause {
    invalid!("the file is cut short, damaged or of an unusual kind: {}", error.to_string().trim())
}

pub(super) fn open(bytes: &[u8]) -> Parsed<Opened> {
    let (segments, ended) = Segments::of(&[bytes])?;
    ensure!(segments.scan_bytes != Some(0), "it has only headers, and no pixels");
    ensure!(ended, "the file is cut short");
    let gray_or_rgb = |stored| if stored == ColorSpace::Luma { stored } else { ColorSpace::RGB };
    let (mut decoder, [height, width, channels]) = segments.decoder(gray_or_rgb)?;
    let format = checked_format([1, height, width, channels].map(|size| size as u64), DType::U8)?;
    // A block of 64 pixels takes at least one bit.
    let mut photo = Photo::blank(format, bytes.len() as u64 * 8 * 64)?;
    decoder.decode_into(&mut photo.pixels).map_err(damaged)?;

    let mut opened = Opened::new(Box::new(photo), format);
    let Opened { description, remarks, .. } = &mut opened;
    if matches!(decoder.input_colorspace(), Some(ColorSpace::CMYK | ColorSpace::YCCK)) {
        remarks.note("its CMYK inks are read as RGB, without a colour profile");
        remarks.unread.push("its CMYK inks".into());
    } else {
        description.display.profile = decoder.icc_profile();
    }
    segments.exif.inspect(|block| exif::describe(block, description));
    description
        .dropped
        .extend(segments.has_captions.then(|| "the comments and the XMP or IPTC metadata".into()));
    segments.dots_per_inch.inspect(|&dots| description.set_dots_per_inch(dots));
    // Padding is no data, but another image or a video has a signature.
    if segments.rest.windows(4).any(|bytes| bytes.starts_with(b"\xff\xd8\xff") || bytes == b"ftyp") {
        remarks.leave_out("what follows its first image, such as an HDR gain map, a second view or a video");
    }
    Ok(opened)
}

/// Fills `out` with the first rows of a TIFF's chunk, in the colours that it stores.
pub(super) fn decode_chunk(
    tables: &[u8],
    chunk: &[u8],
    [rows, columns, samples]: [usize; 3],
    out: &mut [u8],
) -> Parsed<()> {
    let (segments, _) = Segments::of(&[tables, chunk])?;
    let (mut decoder, [height, width, channels]) = segments.decoder(|stored| stored)?;
    let needed_rows = out.len() / (columns * samples);
    // Some writers round a strip up to whole blocks of 16 rows.
    let fits = (width, channels) == (columns, samples)
        && (needed_rows..=rows.next_multiple_of(16)).contains(&height);
    ensure!(
        fits,
        "the file is damaged: a JPEG strip or tile is {height}×{width}×{channels}, not {rows}×{columns}×{samples}"
    );
    let mut pixels = limits::zeroed(height * width * channels)?;
    decoder.decode_into(&mut pixels).map_err(damaged)?;
    out.copy_from_slice(&pixels[..out.len()]);
    Ok(())
}
