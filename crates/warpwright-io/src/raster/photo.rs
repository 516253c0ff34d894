//! PNG, JPEG, BMP, PNM and WebP, which are decoded and encoded whole.

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::ops::Range;

use image::codecs::bmp::BmpDecoder;
use image::codecs::jpeg::{JpegEncoder, PixelDensity, PixelDensityUnit};
use image::codecs::png::PngEncoder;
use image::codecs::pnm::{ArbitraryHeader, PnmDecoder};
use image::codecs::webp::WebPDecoder;
use image::{ExtendedColorType, ImageDecoder, ImageEncoder, ImageError};
use warpwright::{DType, Format};

use super::description::{Description, LastSample};
use super::losses::{self, Part};
use super::{Decoder, Opened, checked_format, exif, jpeg, png, row_bytes};
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::{FileType, limits};

const JPEG_QUALITY: u8 = 95;

impl From<ImageError> for Cause {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) => error.into(),
            ImageError::Unsupported(error) => invalid!("this kind of file is not supported: {error}"),
            error => invalid!("the file is cut short, damaged or of an unusual kind: {error}"),
        }
    }
}

pub(super) struct Photo {
    pub pixels: Vec<u8>,
    row_bytes: usize,
}

pub(super) fn open(mut file: File, file_type: FileType) -> Parsed<Opened> {
    let mut bytes = limits::reserve(file.metadata()?.len() as usize)?;
    file.read_to_end(&mut bytes)?;
    let length = bytes.len() as u64;
    let (mut opened, animated) = match file_type {
        FileType::Png => png::open(&bytes)?,
        FileType::WebP => {
            // The decoder fills a lossy image that ends early.
            let promised = u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
            ensure!(u64::from(promised) + 8 <= length + 1, "the file is cut short");
            let decoder = WebPDecoder::new(Cursor::new(&bytes))?;
            let animated = decoder.has_animation();
            // An area of one colour takes no bits at all, so the format's own limit of 2¹⁴ a side applies.
            (decode(decoder, 1 << 28, false)?, animated)
        }
        FileType::Bmp => (decode_bmp(&bytes)?, false),
        FileType::Pnm => (decode_pnm(&bytes)?, false),
        _ => (jpeg::open(&bytes)?, false),
    };
    if animated {
        opened.remarks.leave_out("the later frames of its animation");
    }
    Ok(opened)
}

/// `is_gray` keeps one channel of bytes, since all are equal.
pub(super) fn decode(mut decoder: impl ImageDecoder, most_pixels: u64, is_gray: bool) -> Parsed<Opened> {
    let ((width, height), color) = (decoder.dimensions(), decoder.color_type());
    let dtype = if color.bytes_per_pixel() == color.channel_count() { DType::U8 } else { DType::U16 };
    let mut format = checked_format([1, height.into(), width.into(), color.channel_count().into()], dtype)?;
    let mut photo = Photo::blank(format, most_pixels)?;
    let mut description = Description::default();
    description.display.last_sample = color.has_alpha().then_some(LastSample::Alpha);
    description.display.profile = decoder.icc_profile()?;
    decoder.exif_metadata()?.inspect(|block| exif::describe(block, &mut description));
    decoder.read_image(&mut photo.pixels)?;
    if is_gray {
        let pixels = photo.pixels.iter().step_by(format.shape.channels).copied().collect();
        format.shape.channels = 1;
        photo = Photo { pixels, row_bytes: row_bytes(format) };
    }
    Ok(Opened { description, ..Opened::new(Box::new(photo), format) })
}

fn decode_bmp(bytes: &[u8]) -> Parsed<Opened> {
    let decoder = BmpDecoder::new(Cursor::new(bytes))?;
    // A gray BMP is one with a palette of grays, which the decoder turns into RGB.
    let is_gray =
        decoder.get_palette().is_some_and(|colors| colors.iter().all(|&[r, g, b]| r == g && g == b));
    // Run-length coding skips up to 255 rows of 65,535 pixels in four bytes, but files do so sparingly.
    decode(decoder, bytes.len() as u64 * limits::DEFLATE_RATIO, is_gray)
}

fn decode_pnm(bytes: &[u8]) -> Parsed<Opened> {
    let (mut rest, header) = PnmDecoder::new(bytes)?.into_inner();
    let (width, height, most) = (header.width(), header.height(), header.maximal_sample());
    // The decoder stretches a range such as 12 bits over the whole type, so it is told that the range is whole.
    let whole = if most > 255 { 65_535 } else { 255 };
    let told = match (header.as_bitmap(), header.as_arbitrary()) {
        (None, None) => Some(format!("P{}\n{width} {height}\n{whole}\n", char::from(bytes[1]))),
        // Without a tuple type it would take 16-bit values for bytes.
        (None, Some(&ArbitraryHeader { depth: depth @ 1..=4, .. })) if most > 1 => {
            let tuple = ["GRAYSCALE", "GRAYSCALE_ALPHA", "RGB", "RGB_ALPHA"][depth as usize - 1];
            let sizes = format!("WIDTH {width}\nHEIGHT {height}\nDEPTH {depth}");
            Some(format!("P7\n{sizes}\nMAXVAL {whole}\nTUPLTYPE {tuple}\nENDHDR\n"))
        }
        _ => None,
    };
    let start = told.as_ref().map_or(&bytes[..bytes.len() - rest.len()], String::as_bytes);
    let mut opened = decode(PnmDecoder::new(start.chain(&mut rest))?, bytes.len() as u64 * 8, false)?;
    if told.is_some() && most != whole {
        opened.remarks.note(format!("its values are read as stored, 0 to {most}"));
    }
    if !rest.trim_ascii().is_empty() {
        opened.remarks.leave_out("what follows its first image");
    }
    Ok(opened)
}

impl Photo {
    pub fn blank(format: Format, most_pixels: u64) -> Parsed<Photo> {
        let pixels = format.shape.height as u64 * format.shape.width as u64;
        ensure!(pixels <= most_pixels, "its header claims {format}, more than its data can hold");
        let most = limits::DECODED_BYTES;
        ensure!(
            format.bytes() as u64 <= most,
            "{format} is past the limit of {most} bytes; use TIFF or .npy"
        );
        Ok(Photo { pixels: limits::zeroed(format.bytes())?, row_bytes: row_bytes(format) })
    }
}

impl Decoder for Photo {
    fn read(&mut self, _image: usize, rows: Range<usize>, out: &mut [u8]) -> Parsed<()> {
        out.copy_from_slice(&self.pixels[rows.start * self.row_bytes..rows.end * self.row_bytes]);
        Ok(())
    }
}

/// How the file type stores this format, or why it cannot.
pub(super) fn color_type(file_type: FileType, format: Format) -> Parsed<ExtendedColorType> {
    use ExtendedColorType::{L8, L16, La8, La16, Rgb8, Rgb16, Rgba8, Rgba16};
    let (name, shape, png) = (file_type.name(), format.shape, file_type == FileType::Png);
    ensure!(shape.batch == 1, "{name} cannot hold a batch of {} images; write .tif or .npy", shape.batch);
    let types = match format.dtype {
        DType::U8 => [L8, La8, Rgb8, Rgba8],
        DType::U16 if png => [L16, La16, Rgb16, Rgba16],
        DType::U16 => return Err(invalid!("JPEG cannot hold u16 values; write .png, .tif or .npy")),
        dtype => return Err(invalid!("{name} cannot hold {dtype} values; write .tif or .npy")),
    };
    let others = if shape.channels <= 4 { ".png, .tif or .npy" } else { ".tif or .npy" };
    let color = types.get(shape.channels - 1).filter(|_| png || shape.channels % 2 == 1);
    let color =
        color.ok_or_else(|| invalid!("{name} cannot hold {} channels; write {others}", shape.channels))?;
    ensure!(png || shape.height.max(shape.width) <= 65_535, "JPEG cannot hold {shape}; write {others}");
    Ok(*color)
}

/// The notes on what a PNG or JPEG will not hold.
pub(super) fn notes(file_type: FileType, format: Format, description: &Description) -> Vec<String> {
    losses::notes(description, file_type.name(), |part| match part {
        Part::Orientation | Part::Exif => true,
        Part::Resolution => file_type == FileType::Png || jpeg_density(description).is_some(),
        Part::PngChunks => file_type == FileType::Png,
        Part::Profile => profile(description, format).is_some(),
        _ => false,
    })
}

fn profile(description: &Description, format: Format) -> Option<&[u8]> {
    description.profile_for(format.shape.channels).filter(|profile| profile.len() <= limits::PROFILE_BYTES)
}

pub(super) fn encode(
    file_type: FileType,
    format: Format,
    description: &Description,
    pixels: &[u8],
    file: &mut impl Write,
) -> Parsed<()> {
    let color = color_type(file_type, format)?;
    if file_type == FileType::Png {
        let mut bytes = Vec::new();
        encode_with(PngEncoder::new(&mut bytes), format, color, description, pixels)?;
        let (header, rest) = bytes.split_at(png::HEADER_BYTES);
        return Ok([header, &png::further_chunks(description), rest]
            .iter()
            .try_for_each(|part| file.write_all(part))?);
    }
    let mut encoder = JpegEncoder::new_with_quality(file, JPEG_QUALITY);
    encoder.set_pixel_density(jpeg_density(description).unwrap_or_default());
    encode_with(encoder, format, color, description, pixels)
}

fn jpeg_density(description: &Description) -> Option<PixelDensity> {
    let whole = |dots: f64| u16::try_from(dots.round() as u32).ok().filter(|&dots| dots > 0);
    let [y, x] = description.display.dots_per_inch?.map(whole);
    Some(PixelDensity { density: (x?, y?), unit: PixelDensityUnit::Inches })
}

fn encode_with(
    mut encoder: impl ImageEncoder,
    format: Format,
    color: ExtendedColorType,
    description: &Description,
    pixels: &[u8],
) -> Parsed<()> {
    if let Some(profile) = profile(description, format) {
        encoder.set_icc_profile(profile.to_vec()).map_err(ImageError::Unsupported)?;
    }
    if let Some(block) = exif::block(description) {
        encoder.set_exif_metadata(block).map_err(ImageError::Unsupported)?;
    }
    Ok(encoder.write_image(pixels, format.shape.width as u32, format.shape.height as u32, color)?)
}
