//! The shape of the memory that a copy or a fill covers.

use std::ops::Range;

use warpwright_sim::{Region, Simulator};

use crate::device::failure::Refusal;
use crate::protocol::{self, Code, Extent};
use crate::report::wording::bytes;

/// One end of a copy: a box of rows and slices.
#[derive(Clone, Copy)]
pub struct Side {
    pub role: &'static str,
    /// The first slice.
    pub region: Region,
    pub slices: u64,
    slice_pitch: u64,
}

impl Side {
    pub fn new(role: &'static str, side: protocol::Side, size: Extent) -> Result<Self, Refusal> {
        let protocol::Side { base, pitch, slice_rows, x } = side;
        let Extent { width, rows, slices } = size;
        if x.saturating_add(width) > pitch {
            let reason = format!(
                "rows of {} do not fit the {role}'s pitch of {}",
                bytes(x.saturating_add(width)),
                bytes(pitch)
            );
            let is_plain_2d = x == 0 && rows > 1 && slice_rows == 0;
            let code = if is_plain_2d { Code::INVALID_PITCH } else { Code::INVALID_VALUE };
            return Err(code
                .because(reason)
                .help("give the width and both pitches in bytes, each pitch after its pointer"));
        }
        if slices > 1 && rows > slice_rows {
            let reason =
                format!("it moves {rows} rows of each slice, and the {role}'s slices have {slice_rows}");
            return Err(Code::INVALID_VALUE.because(reason));
        }
        let region = Region { address: base.wrapping_add(x), width, rows, pitch: pitch.max(width) };
        Ok(Side { role, region, slices, slice_pitch: pitch.saturating_mul(slice_rows) })
    }

    pub fn as_asked(&self) -> protocol::Side {
        let Region { address, pitch, .. } = self.region;
        protocol::Side { base: address, pitch, slice_rows: self.slice_pitch / pitch, x: 0 }
    }

    pub fn address(&self) -> u64 {
        self.region.address
    }

    pub fn slice(&self, index: u64) -> Region {
        Region { address: self.address() + index * self.slice_pitch, ..self.region }
    }

    /// The bytes from the first to the last.
    pub fn span(&self) -> u64 {
        span_of(self.region).saturating_add(self.slice_pitch.saturating_mul(self.slices - 1))
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address()..self.address().saturating_add(self.span())
    }

    /// Whether the two share a byte.
    pub fn overlaps(&self, other: &Side) -> bool {
        if self.addresses().end <= other.address() || other.addresses().end <= self.address() {
            return false;
        }
        let (mut ours, mut theirs) = (self.rows().peekable(), other.rows().peekable());
        while let (Some(our), Some(their)) = (ours.peek(), theirs.peek()) {
            if our.end <= their.start {
                ours.next();
            } else if their.end <= our.start {
                theirs.next();
            } else {
                return true;
            }
        }
        false
    }

    fn rows(&self) -> impl Iterator<Item = Range<u64>> {
        let Region { width, rows, pitch, .. } = self.region;
        let starts = (0..self.slices).map(|index| self.slice(index).address);
        starts
            .flat_map(move |slice| (0..rows).map(move |row| slice + row * pitch..slice + row * pitch + width))
    }

    pub fn is_device(&self) -> bool {
        Simulator::DEVICE_ADDRESSES.contains(&self.address())
    }
}

pub fn span_of(region: Region) -> u64 {
    region.pitch.saturating_mul(region.rows - 1).saturating_add(region.width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_of_one_image_overlap_only_where_they_share_bytes() {
        let columns = |x, width| {
            let side = protocol::Side { base: 4096, pitch: 64, slice_rows: 8, x };
            Side::new("source", side, Extent { width, rows: 5, slices: 3 }).ok().unwrap()
        };
        assert!(!columns(0, 32).overlaps(&columns(32, 32)));
        assert!(columns(0, 32).overlaps(&columns(31, 32)));
    }
}
