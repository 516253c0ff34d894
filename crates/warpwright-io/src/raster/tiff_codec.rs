//! TIFF's lossless compressions and predictors.
//!
//! The tiff crate's own decoding fails on LZW tiles at an image's edge, and drops channels that it has no name for.

use std::io::Read;

use weezl::{BitOrder, LzwStatus};

use crate::error::{Parsed, ensure, invalid};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Compression {
    None,
    Lzw,
    Deflate,
    PackBits,
}

impl Compression {
    pub fn from_tag(code: u16) -> Option<Compression> {
        Some(match code {
            1 => Compression::None,
            5 => Compression::Lzw,
            8 | 32946 => Compression::Deflate,
            32773 => Compression::PackBits,
            _ => return None,
        })
    }

    /// Fills `out` from the start of a chunk.
    pub fn unpack(self, mut packed: &[u8], out: &mut [u8]) -> Parsed<()> {
        match self {
            Compression::None => packed.read_exact(out)?,
            Compression::Deflate => flate2::bufread::ZlibDecoder::new(packed).read_exact(out)?,
            Compression::Lzw => unpack_lzw(packed, out)?,
            Compression::PackBits => unpack_bits(packed, out)?,
        }
        Ok(())
    }
}

fn unpack_lzw(mut packed: &[u8], mut out: &mut [u8]) -> Parsed<()> {
    let mut decoder = weezl::decode::Decoder::with_tiff_size_switch(BitOrder::Msb, 8);
    loop {
        let step = decoder.decode_bytes(packed, out);
        (packed, out) = (&packed[step.consumed_in..], &mut out[step.consumed_out..]);
        if out.is_empty() {
            return Ok(());
        }
        let status = step.status.map_err(|error| invalid!("the file is damaged: {error}"))?;
        let moved = step.consumed_in + step.consumed_out > 0 && !matches!(status, LzwStatus::Done);
        ensure!(moved, "the file is damaged: a strip or tile ends early");
    }
}

fn unpack_bits(mut packed: &[u8], mut out: &mut [u8]) -> Parsed<()> {
    let mut byte = [0];
    while !out.is_empty() {
        packed.read_exact(&mut byte)?;
        let code = byte[0] as i8;
        let length = if code == i8::MIN { 0 } else { usize::from(code.unsigned_abs()) + 1 };
        let run;
        (run, out) = out.split_at_mut(length.min(out.len()));
        if code >= 0 {
            packed.read_exact(run)?;
        } else if length > 0 {
            packed.read_exact(&mut byte)?;
            run.fill(byte[0]);
        }
    }
    Ok(())
}

/// Turns a row of differences between neighbouring pixels into its values. Both are little-endian.
pub(super) fn undo_differences(row: &mut [u8], size: usize, channels: usize) {
    let pixel = size * channels;
    for value in (pixel..row.len()).step_by(size) {
        let mut sum = 0;
        for byte in value..value + size {
            sum = (sum >> 8) + u16::from(row[byte]) + u16::from(row[byte - pixel]);
            row[byte] = sum as u8;
        }
    }
}

/// The same for floats, of which a row holds the differences of all first bytes, then of all second bytes.
pub(super) fn undo_float_differences(row: &mut [u8], size: usize, channels: usize) {
    undo_differences(row, 1, channels);
    let planes = row.to_vec();
    for (significance, plane) in planes.chunks_exact(row.len() / size).rev().enumerate() {
        super::copy_strided(1, plane, 1, &mut row[significance..], size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_bits_repeat_copy_and_skip() {
        let mut out = [0; 5];
        Compression::PackBits.unpack(&[0xfe, 7, 0x80, 1, 8, 9], &mut out).unwrap();
        assert_eq!(out, [7, 7, 7, 8, 9]);
        assert!(Compression::PackBits.unpack(&[0xfe, 7, 1, 8], &mut out).is_err());
    }

    #[test]
    fn differences_add_up_with_carries() {
        let mut row = [255u16, 1, 1, 0xffff, 0xff00, 7].map(u16::to_le_bytes).concat();
        undo_differences(&mut row, 2, 2);
        assert_eq!(row, [255u16, 1, 256, 0, 0, 7].map(u16::to_le_bytes).concat());
        let mut row = [0x3f, 0x01, 0x40, 0x80, 0, 0, 0, 0];
        undo_float_differences(&mut row, 4, 1);
        assert_eq!(row[..], [1f32, 2.0].map(f32::to_le_bytes).concat());
    }
}
