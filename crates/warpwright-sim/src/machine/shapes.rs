//! Most instructions spread their lanes over one buffer in the same way each time, and only move along it.
//! Knowing that again takes one comparison of the lanes, and a few of scalars.

use super::locate::{Span, Target};
use crate::alu::row::{Row, first_lane};

/// Instructions share so many shapes, so that these stay in the host's cache.
pub const SHAPES: usize = 128;

/// The latest valid access by an instruction. Its offsets count from the lowest lane's.
#[derive(Clone)]
pub struct Shape {
    pub span: Span,
    pc: u32,
    /// The lanes of the span as a predicate.
    mask: Row,
    /// The highest base that keeps all lanes inside the buffer.
    last_base: u64,
}

impl Shape {
    pub const NONE: Shape = Shape { span: Span::NONE, pc: u32::MAX, mask: Row::ZERO, last_base: 0 };

    /// Adopts its span, which has just been filled in, in a buffer of `length` bytes.
    #[inline(always)]
    pub fn learn(&mut self, pc: u32, length: u64) {
        let spread = &mut self.span.spread;
        // Local memory interleaves the lanes, so its offsets are not those of the addresses.
        if !matches!(self.span.target, Target::Local(_)) {
            self.last_base = length - u64::from(spread.reach) - spread.bytes as u64;
            (self.pc, self.mask) = (pc, Row::from_mask(spread.lanes));
        }
    }

    pub fn forget(&mut self) {
        self.pc = u32::MAX;
    }

    /// Moves the span to these addresses, if they have its shape and are valid in its buffer.
    #[inline(always)]
    pub fn fits(&mut self, pc: u32, [lows, highs]: [&Row; 2], offset: i32, lanes: u32) -> bool {
        let (spread, lead) = (&mut self.span.spread, first_lane(lanes));
        let (high, (lowest, wraps)) = (highs[lead], lows[lead].overflowing_sub(spread.offsets[lead]));
        let address = (u64::from(high) << 32 | u64::from(lowest)).wrapping_add_signed(offset.into());
        let base = address.wrapping_sub(self.span.buffer);
        let is_valid = base <= self.last_base && address & (spread.bytes as u64).wrapping_sub(1) == 0;
        if (self.pc, spread.lanes) != (pc, lanes) || !is_valid || wraps || spread.reach > !lowest {
            return false;
        }
        let mut differences = 0;
        for lane in 0..32 {
            let expected = lowest.wrapping_add(spread.offsets[lane]);
            differences |= (lows[lane] ^ expected | highs[lane] ^ high) & self.mask[lane];
        }
        spread.base = base as usize;
        differences == 0
    }
}
