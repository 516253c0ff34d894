//! Decoding PNG, and the chunks that the image crate neither reads nor writes.

use std::io::Cursor;

use image::Limits;
use image::codecs::png::PngDecoder;
use serde::{Deserialize, Serialize};

use super::description::Description;
use super::{Opened, photo};
use crate::error::{Parsed, ensure};
use crate::limits;

const SIGNATURE_BYTES: usize = 8;
/// The signature and the IHDR chunk, which other chunks may follow directly.
pub(super) const HEADER_BYTES: usize = 33;
/// The gAMA chunk of sRGB, which viewers assume in any case: 100,000 / 2.2, rounded either way.
const USUAL_GAMMAS: [u32; 2] = [45_454, 45_455];
const METRES_IN_AN_INCH: f64 = 0.0254;
/// The last byte of a pHYs chunk that counts pixels in a metre.
const METRES: u8 = 1;

/// A text or a statement of the colour space, which is copied as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chunk {
    name: [u8; 4],
    body: Vec<u8>,
}

impl Chunk {
    pub fn is_text(&self) -> bool {
        matches!(&self.name, b"tEXt" | b"zTXt" | b"iTXt")
    }

    /// Whether viewers would show other colours without it.
    pub fn changes_colors(&self) -> bool {
        let is_usual = USUAL_GAMMAS.iter().any(|gamma| gamma.to_be_bytes()[..] == self.body);
        &self.name == b"cICP" || &self.name == b"gAMA" && !is_usual
    }

    fn encode(&self) -> Vec<u8> {
        let (content, mut checksum) = ([&self.name, &self.body[..]].concat(), flate2::Crc::new());
        checksum.update(&content);
        [&(self.body.len() as u32).to_be_bytes(), &content[..], &checksum.sum().to_be_bytes()].concat()
    }
}

/// Also says whether it is an animation.
pub(super) fn open(bytes: &[u8]) -> Parsed<(Opened, bool)> {
    ensure!(bytes.windows(4).rev().any(|name| name == b"IEND"), "the file is cut short");
    let mut room = Limits::no_limits();
    room.max_alloc = Some(limits::PNG_CHUNK_BYTES);
    let decoder = PngDecoder::with_limits(Cursor::new(bytes), room)?;
    let animated = decoder.is_apng()?;
    let mut opened = photo::decode(decoder, bytes.len() as u64 * limits::DEFLATE_RATIO * 8, false)?;

    let description = &mut opened.description;
    for (name, body) in chunks(bytes) {
        match (name, body.as_chunks()) {
            (b"pHYs", (&[x, y], [METRES])) => {
                description.set_dots_per_inch(
                    [y, x].map(|dots| f64::from(u32::from_be_bytes(dots)) * METRES_IN_AN_INCH),
                );
            }
            (b"iCCP", _) if description.display.profile.is_none() => {
                description.dropped.push("the colour profile, which is damaged or too large".into());
                description.dropped.dedup();
            }
            (b"tEXt" | b"zTXt" | b"iTXt" | b"gAMA" | b"cHRM" | b"sRGB" | b"cICP", _) => {
                description.png_chunks.push(Chunk { name: *name, body: body.to_vec() });
            }
            _ => {}
        }
    }
    Ok((opened, animated))
}

/// The name and the content of each chunk.
fn chunks(bytes: &[u8]) -> impl Iterator<Item = (&[u8; 4], &[u8])> {
    let mut rest = bytes.get(SIGNATURE_BYTES..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let (name, after) = after.split_first_chunk()?;
        let (body, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let (_checksum, after) = after.split_first_chunk::<4>()?;
        rest = after;
        Some((name, body))
    })
}

/// What a result has after its header.
pub(super) fn further_chunks(description: &Description) -> Vec<u8> {
    let resolution = description.display.dots_per_inch.map(|dots| {
        let [y, x] = dots.map(|dots| ((dots / METRES_IN_AN_INCH).round() as u32).to_be_bytes());
        Chunk { name: *b"pHYs", body: [&x[..], &y, &[METRES]].concat() }
    });
    description.png_chunks.iter().chain(&resolution).flat_map(Chunk::encode).collect()
}
