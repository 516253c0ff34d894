//! Decoding PNG, and naming the chunks that no result will have.

use std::io::Cursor;

use image::Limits;
use image::codecs::png::PngDecoder;

use super::description::is_default_resolution;
use super::{Opened, photo};
use crate::error::{Parsed, ensure};
use crate::limits;

const SIGNATURE_BYTES: usize = 8;
/// The gAMA chunk of sRGB, which viewers assume in any case: 100,000 / 2.2, rounded either way.
const USUAL_GAMMAS: [u32; 2] = [45_454, 45_455];
const METRES_IN_AN_INCH: f64 = 0.0254;

/// Also says whether it is an animation.
pub(super) fn open(bytes: &[u8]) -> Parsed<(Opened, bool)> {
    ensure!(bytes.windows(4).rev().any(|name| name == b"IEND"), "the file is cut short");
    let mut room = Limits::no_limits();
    room.max_alloc = Some(limits::PNG_CHUNK_BYTES);
    let decoder = PngDecoder::with_limits(Cursor::new(bytes), room)?;
    let animated = decoder.is_apng()?;
    let mut opened = photo::decode(decoder, bytes.len() as u64 * limits::DEFLATE_RATIO * 8, false)?;

    let description = &mut opened.description;
    // The decoder tells nothing of most of these chunks.
    for (name, body) in chunks(bytes) {
        let number = body.first_chunk().copied().map_or(0, u32::from_be_bytes);
        let in_metres = body.last() == Some(&1);
        let lost = match name {
            b"pHYs" if in_metres && !is_default_resolution(f64::from(number) * METRES_IN_AN_INCH) => {
                "the resolution"
            }
            b"iCCP" if description.display.profile.is_none() => {
                "the colour profile, which is damaged or too large"
            }
            b"gAMA" if description.display.profile.is_none() && !USUAL_GAMMAS.contains(&number) => {
                "the gamma"
            }
            b"cICP" => "the colour space in its cICP chunk",
            b"tEXt" | b"zTXt" | b"iTXt" => "the text chunks",
            _ => continue,
        };
        if !description.dropped.iter().any(|known| known == lost) {
            description.dropped.push(lost.into());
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
