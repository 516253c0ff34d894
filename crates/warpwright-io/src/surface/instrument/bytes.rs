//! Reads a binary file from front to back, and fails where it ends too soon.

use crate::error::{Parsed, invalid};
use crate::limits;
use crate::surface::scan::{Sample, Scan};

/// The bytes that are still to be read. Numbers are little-endian.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    /// From `offset` on.
    pub fn at(bytes: &'a [u8], offset: usize) -> Parsed<Bytes<'a>> {
        let mut bytes = Bytes(bytes);
        bytes.take(offset)?;
        Ok(bytes)
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, count: usize) -> Parsed<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| {
            invalid!("the file is cut short or damaged: {count} bytes are due where {} remain", self.0.len())
        })
    }

    pub fn array<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("that many were taken"))
    }

    pub fn u8(&mut self) -> Parsed<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Parsed<usize> {
        self.array().map(|bytes| u16::from_le_bytes(bytes).into())
    }

    pub fn u32(&mut self) -> Parsed<usize> {
        self.array().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    pub fn f32(&mut self) -> Parsed<f64> {
        self.array().map(|bytes| f32::from_le_bytes(bytes).into())
    }

    pub fn f64(&mut self) -> Parsed<f64> {
        self.array().map(f64::from_le_bytes)
    }

    /// Text that a NUL ends.
    pub fn terminated(&mut self) -> Parsed<&'a [u8]> {
        let text = before_nul(self.0);
        self.take(text.len() + 1)?;
        Ok(text)
    }

    /// Text in a field of `size` bytes.
    pub fn padded(&mut self, size: usize) -> Parsed<String> {
        Ok(String::from_utf8_lossy(before_nul(self.take(size)?)).trim().to_owned())
    }

    pub fn raster(&mut self, rows: usize, columns: usize, sample: Sample) -> Parsed<Raster<'a>> {
        let data = self.take(limits::points(rows, columns)? * sample.size())?;
        Ok(Raster { rows, columns, sample, data })
    }
}

fn before_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// An image as a file stores it, known to be whole and within the limits.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Raster<'a> {
    pub rows: usize,
    pub columns: usize,
    pub sample: Sample,
    pub data: &'a [u8],
}

impl Raster<'_> {
    /// Row by row as stored, with `height` applied to each number.
    pub fn decode(self, height: impl Fn(f64) -> f64) -> Parsed<Scan> {
        let mut heights = self.sample.read(self.data, self.rows * self.columns)?;
        heights.iter_mut().for_each(|z| *z = height(*z));
        Ok(Scan { rows: self.rows, columns: self.columns, heights, ..Scan::default() })
    }
}
