//! PNG and JPEG, which are decoded and encoded whole.

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::ops::Range;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{PngDecoder, PngEncoder};
use image::{ExtendedColorType, ImageDecoder, ImageEncoder, ImageError};
use warpwright::{DType, Format};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Decoder, checked_format, row_bytes};
use crate::error::{Cause, Parsed, ensure, invalid};
use crate::{FileType, limits};

const JPEG_QUALITY: u8 = 95;

impl From<ImageError> for Cause {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) => error.into(),
            error => invalid!("the file is cut short, damaged or of an unusual kind: {error}"),
        }
    }
}

pub(super) struct Photo {
    pixels: Vec<u8>,
    row_bytes: usize,
}

pub(super) fn open(mut file: File, file_type: FileType) -> Parsed<(Photo, Format)> {
    let mut bytes = limits::reserve(file.metadata()?.len() as usize)?;
    file.read_to_end(&mut bytes)?;
    if file_type == FileType::Png { decode_png(&bytes) } else { decode_jpeg(&bytes) }
}

fn decode_png(bytes: &[u8]) -> Parsed<(Photo, Format)> {
    ensure!(bytes.windows(4).rev().any(|name| name == b"IEND"), "the file is cut short");
    let decoder = PngDecoder::new(Cursor::new(bytes))?;
    let ((width, height), color) = (decoder.dimensions(), decoder.color_type());
    let dtype = if color.bytes_per_pixel() == color.channel_count() { DType::U8 } else { DType::U16 };
    let format = checked_format([1, height.into(), width.into(), color.channel_count().into()], dtype)?;
    let mut photo = Photo::blank(format, bytes.len() as u64 * limits::DEFLATE_RATIO * 8)?;
    decoder.read_image(&mut photo.pixels)?;
    Ok((photo, format))
}

fn decode_jpeg(bytes: &[u8]) -> Parsed<(Photo, Format)> {
    ensure!(jpeg_has_its_end(bytes), "the file is cut short");
    let damaged = |error: DecodeErrors| {
        invalid!("the file is cut short, damaged or of an unusual kind: {}", error.to_string().trim())
    };
    // Unless it is strict, the decoder fills what is missing or damaged with gray.
    let options =
        DecoderOptions::default().set_strict_mode(true).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let colors =
        decoder.input_colorspace().filter(|&colors| colors == ColorSpace::Luma).unwrap_or(ColorSpace::RGB);
    decoder.set_options(options.jpeg_set_out_colorspace(colors));
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let format =
        checked_format([1, height, width, colors.num_components()].map(|size| size as u64), DType::U8)?;
    // A block of 64 pixels takes at least one bit.
    let mut photo = Photo::blank(format, bytes.len() as u64 * 8 * 64)?;
    decoder.decode_into(&mut photo.pixels).map_err(damaged)?;
    Ok((photo, format))
}

impl Photo {
    fn blank(format: Format, most_pixels: u64) -> Parsed<Photo> {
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

/// Steps over the segments before the first scan, since a thumbnail among them has an end mark of its own.
fn jpeg_has_its_end(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = &bytes[2..];
    loop {
        match *rest {
            [0xff, START_OF_SCAN, ..] => return rest.windows(2).rev().any(|mark| mark == [0xff, 0xd9]),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
            }
            [_, ..] => rest = &rest[1..],
            [] => return false,
        }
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

pub(super) fn encode(
    file_type: FileType,
    format: Format,
    pixels: &[u8],
    file: &mut impl Write,
) -> Parsed<()> {
    let (width, height, color) =
        (format.shape.width as u32, format.shape.height as u32, color_type(file_type, format)?);
    if file_type == FileType::Png {
        PngEncoder::new(file).write_image(pixels, width, height, color)?;
    } else {
        JpegEncoder::new_with_quality(file, JPEG_QUALITY).write_image(pixels, width, height, color)?;
    }
    Ok(())
}
