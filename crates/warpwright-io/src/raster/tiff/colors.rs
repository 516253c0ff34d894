//! What a page's samples mean, and turning them into RGB where they are neither that nor gray.

use tiff::tags::Tag;

use super::codec::Codec;
use super::directory::Directory;
use super::unsupported;
use crate::error::{Parsed, ensure};
use crate::raster::stored::{Kind, Stored};

/// Values of the PhotometricInterpretation tag.
pub(super) const WHITE_IS_ZERO: u64 = 0;
pub(super) const BLACK_IS_ZERO: u64 = 1;
pub(super) const RGB: u64 = 2;
pub(super) const PALETTE: u64 = 3;
const MASK: u64 = 4;
const INKS: u64 = 5;
const YCBCR: u64 = 6;

/// Its value 1 says that the inks are cyan, magenta, yellow and black.
const INK_SET: Tag = Tag::Unknown(332);

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Colors {
    /// Gray, RGB or any other channels, which are read as they are stored.
    Plain,
    Palette(Vec<[u8; 3]>),
    Cmyk,
    /// As JPEG compression leaves it.
    YCbCr,
}

impl Colors {
    pub fn parse(directory: &Directory, stored: Stored, bits: usize, codec: Codec) -> Parsed<Colors> {
        let samples = directory.integer(Tag::SamplesPerPixel, 1)?;
        let small = stored.kind() == Kind::Unsigned && bits <= 16;
        let interleaved = directory.integer(Tag::PlanarConfiguration, 1)? != 2;
        let cmyk = samples >= 4 && directory.integer(INK_SET, 1)? == 1;
        let what = match directory.integer(Tag::PhotometricInterpretation, BLACK_IS_ZERO)? {
            WHITE_IS_ZERO | BLACK_IS_ZERO | RGB | MASK => return Ok(Colors::Plain),
            PALETTE if small && samples == 1 => return palette(directory, bits).map(Colors::Palette),
            INKS if small && cmyk && bits.is_multiple_of(8) => return Ok(Colors::Cmyk),
            YCBCR if codec == Codec::Jpeg && samples == 3 && interleaved => return Ok(Colors::YCbCr),
            YCBCR if samples == 1 => return Ok(Colors::Plain),
            PALETTE => "palettes with extra samples or of over 16 bits".into(),
            INKS => "inks other than CMYK of 8 or 16 bits".into(),
            YCBCR => "YCbCr colours outside interleaved JPEG".into(),
            8..=10 => "Lab colours".into(),
            32803 | 34892 => "a camera's raw values".into(),
            other => format!("colours of photometric interpretation {other}"),
        };
        Err(unsupported(what))
    }

    /// Whether the stored values mean more than the colours: those of a palette that only ramps through grays.
    pub fn is_gray_ramp(&self) -> bool {
        let Colors::Palette(colors) = self else { return false };
        let ramps = colors.is_sorted() || colors.iter().rev().is_sorted();
        ramps && colors.first() != colors.last() && colors.iter().all(|&[r, g, b]| r == g && g == b)
    }

    /// Converts pixels of `samples` values, each of `size` bytes.
    pub fn to_rgb(&self, stored: &[u8], samples: usize, size: usize, out: &mut [u8]) {
        let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        let pixels = stored.chunks_exact(samples * size);
        match self {
            Colors::Plain => out.copy_from_slice(stored),
            Colors::Palette(colors) => {
                pixels.zip(out.as_chunks_mut().0).for_each(|(from, to)| *to = colors[value(from) as usize]);
            }
            Colors::YCbCr => pixels.zip(out.as_chunks_mut().0).for_each(|(from, to)| *to = jpeg_to_rgb(from)),
            Colors::Cmyk => {
                let full = (1 << (8 * size)) - 1;
                for (from, to) in pixels.zip(out.chunks_exact_mut((samples - 1) * size)) {
                    let paper = full - value(&from[3 * size..4 * size]);
                    for (ink, light) in from.chunks_exact(size).zip(to.chunks_exact_mut(size)).take(3) {
                        let level = ((full - value(ink)) * paper + full / 2) / full;
                        light.copy_from_slice(&level.to_le_bytes()[..size]);
                    }
                    to[3 * size..].copy_from_slice(&from[4 * size..]);
                }
            }
        }
    }
}

fn palette(directory: &Directory, bits: usize) -> Parsed<Vec<[u8; 3]>> {
    let (map, entries) = (directory.integers(Tag::ColorMap)?, 1 << bits);
    let length = map.len() / 3;
    ensure!(length >= entries, "the file is damaged: its palette has {length} of {entries} colours");
    // Levels should fill 16 bits. Some writers fill only 8, which libtiff detects in the same way.
    let shift = if map.iter().all(|&level| level < 256) { 0 } else { 8 };
    Ok((0..entries)
        .map(|entry| [0, 1, 2].map(|color| (map[color * length + entry] >> shift) as u8))
        .collect())
}

/// The conversion of JFIF 1.02.
fn jpeg_to_rgb(pixel: &[u8]) -> [u8; 3] {
    let (y, cb, cr) = (f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
    [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb].map(|value| value.round() as u8)
}
