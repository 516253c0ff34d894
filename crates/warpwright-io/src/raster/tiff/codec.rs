//! TIFF's compressions.
//!
//! The tiff crate's own decoding fails on LZW tiles at an image's edge, and drops channels that it has no name for.

use std::convert::Infallible;
use std::io::{Read, Write};
use std::str::FromStr;

use fax::decoder::{DecodeStatus, Group4Decoder};
use tiff::encoder::compression::{CompressionAlgorithm, Packbits};
use weezl::{BitOrder, LzwStatus};

use super::unsupported;
use crate::error::{Parsed, ensure, invalid, quoted};

/// How a TIFF's pixels are compressed. None of these loses anything.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// The fastest, and what every program opens.
    #[default]
    None = 1,
    /// LZW.
    Lzw = 5,
    /// Deflate, also known as zlib and ZIP.
    Deflate = 8,
    /// Runs of equal bytes.
    PackBits = 32773,
    /// Zstandard: small and fast, but older programs do not open it.
    Zstd = 50000,
}

impl FromStr for Compression {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "none" => Ok(Compression::None),
            "lzw" => Ok(Compression::Lzw),
            "deflate" | "zlib" | "zip" => Ok(Compression::Deflate),
            "packbits" => Ok(Compression::PackBits),
            "zstd" => Ok(Compression::Zstd),
            _ => Err(format!("{} is unknown; use none, lzw, deflate, zstd or packbits", quoted(name))),
        }
    }
}

impl Compression {
    /// Whether libtiff heeds a Predictor tag beside it.
    pub(super) fn takes_predictor(self) -> bool {
        matches!(self, Compression::Lzw | Compression::Deflate | Compression::Zstd)
    }

    pub(super) fn pack(self, rows: &[u8], row_bytes: usize) -> Parsed<Vec<u8>> {
        Ok(match self {
            Compression::None => rows.to_vec(),
            Compression::Lzw => weezl::encode::Encoder::with_tiff_size_switch(BitOrder::Msb, 8)
                .encode(rows)
                .map_err(|error| invalid!("LZW failed: {error}"))?,
            Compression::Deflate => {
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(rows)?;
                encoder.finish()?
            }
            Compression::PackBits => {
                // No run may cross the end of a row.
                let mut packed = Vec::new();
                for row in rows.chunks(row_bytes) {
                    Packbits.write_to(&mut packed, row)?;
                }
                packed
            }
            Compression::Zstd => zstd::bulk::compress(rows, zstd::DEFAULT_COMPRESSION_LEVEL)?,
        })
    }
}

/// Every compression that is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Codec {
    Bytes(Compression),
    Group4,
    Jpeg,
}

impl Codec {
    pub const NONE: Codec = Codec::Bytes(Compression::None);

    pub fn from_tag(code: u64) -> Parsed<Codec> {
        let name = match code {
            1 => return Ok(Codec::NONE),
            4 => return Ok(Codec::Group4),
            5 => return Ok(Codec::Bytes(Compression::Lzw)),
            7 => return Ok(Codec::Jpeg),
            8 | 32946 => return Ok(Codec::Bytes(Compression::Deflate)),
            32773 => return Ok(Codec::Bytes(Compression::PackBits)),
            34926 | 50000 => return Ok(Codec::Bytes(Compression::Zstd)),
            2 | 3 | 32771 => "CCITT Group 3 fax",
            6 => "old-style JPEG",
            32766 => "NeXT",
            32809 => "ThunderScan",
            32909 => "PixarLog",
            33003..=33005 | 34712 => "JPEG 2000",
            34661 => "JBIG",
            34676 | 34677 => "SGI LogLuv",
            34887 => "LERC",
            34925 => "LZMA",
            34927 | 50001 => "WebP",
            34933 => "PNG",
            22610 | 34934 => "JPEG XR",
            50002 | 52546 => "JPEG XL",
            _ => "unknown",
        };
        Err(invalid!("its compression {code} ({name}) is not supported; save it with LZW, deflate or zstd"))
    }

    /// Past the most bytes that one byte can stand for.
    pub fn best_ratio(self) -> u64 {
        match self {
            Codec::NONE => 1,
            // Four bytes for a block of 128 KiB, and one bit for a row of 8 KiB.
            Codec::Bytes(Compression::Zstd) | Codec::Group4 => 1 << 16,
            _ => 1 << 12,
        }
    }
}

/// Fills `out` from the start of a chunk that is `width` pixels wide, and no JPEG.
pub(super) fn unpack(codec: Codec, mut packed: &[u8], width: usize, out: &mut [u8]) -> Parsed<()> {
    let Codec::Bytes(compression) = codec else { return unpack_fax(packed, width, out) };
    match compression {
        Compression::None => packed.read_exact(out)?,
        Compression::Deflate => read_checked(flate2::bufread::ZlibDecoder::new(packed), out)?,
        Compression::Zstd => read_checked(zstd::Decoder::with_buffer(packed)?, out)?,
        Compression::Lzw => unpack_lzw(packed, out)?,
        Compression::PackBits => unpack_bits(packed, out)?,
    }
    Ok(())
}

/// Reads on for a byte, which makes the decoder test its checksum if the stream ends there.
fn read_checked(mut decoder: impl Read, out: &mut [u8]) -> Parsed<()> {
    decoder.read_exact(out)?;
    match decoder.read(&mut [0]) {
        Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => Err(error.into()),
        _ => Ok(()),
    }
}

fn unpack_lzw(mut packed: &[u8], mut out: &mut [u8]) -> Parsed<()> {
    // Before TIFF 5.0 the codes began with their lowest bit, which the first one, a Clear, gives away.
    let mut decoder = match packed {
        [0, second, ..] if second & 1 == 1 => weezl::decode::Decoder::new(BitOrder::Lsb, 8),
        _ => weezl::decode::Decoder::with_tiff_size_switch(BitOrder::Msb, 8),
    };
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

/// Fills `out` with rows of `width` bits, each of which starts at a byte.
fn unpack_fax(packed: &[u8], width: usize, out: &mut [u8]) -> Parsed<()> {
    let width = u16::try_from(width).map_err(|_| unsupported("fax rows of over 65,535 pixels"))?;
    let bytes = packed.iter().map(|&byte| Ok::<u8, Infallible>(byte));
    let Ok(mut decoder) = Group4Decoder::new(bytes, width);
    for row in out.chunks_exact_mut(usize::from(width).div_ceil(8)) {
        let more = matches!(decoder.advance(), Ok(DecodeStatus::Incomplete));
        ensure!(more, "the file is damaged: a strip or tile ends early");
        row.fill(0);
        for (column, color) in fax::decoder::pels(decoder.transition(), width).enumerate() {
            row[column / 8] |= u8::from(color == fax::Color::Black) << (7 - column % 8);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_bits_repeat_copy_and_skip() {
        let mut out = [0; 5];
        unpack_bits(&[0xfe, 7, 0x80, 1, 8, 9], &mut out).unwrap();
        assert_eq!(out, [7, 7, 7, 8, 9]);
        assert!(unpack_bits(&[0xfe, 7, 1, 8], &mut out).is_err());
    }
}
