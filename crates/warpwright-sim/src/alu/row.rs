//! One word for each lane of a warp.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Row(pub [u32; 32]);

/// The numbers of the lanes in a mask, lowest first.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first_lane(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// As [`lanes`], or highest first.
#[inline(always)]
pub fn lanes_in_order(mask: u32, backward: bool) -> impl Iterator<Item = usize> {
    let (mask, flip) = if backward { (mask.reverse_bits(), 31) } else { (mask, 0) };
    lanes(mask).map(move |lane| lane ^ flip)
}

#[inline(always)]
pub fn first_lane(mask: u32) -> usize {
    mask.trailing_zeros() as usize % 32
}

/// All ones for true.
#[inline(always)]
pub fn truth(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// Each lane's own bit.
const LANE_BITS: Row = {
    let (mut row, mut lane) = (Row::ZERO, 0);
    while lane < 32 {
        row.0[lane] = 1 << lane;
        lane += 1;
    }
    row
};

impl Row {
    pub const ZERO: Row = Row([0; 32]);

    #[inline(always)]
    pub fn splat(word: u32) -> Row {
        Row([word; 32])
    }

    #[inline(always)]
    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Row {
        let mut row = Row::ZERO;
        for lane in 0..32 {
            row.0[lane] = word(lane);
        }
        row
    }

    /// The row at the start of some bytes.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Row {
        Row(bytemuck::pod_read_unaligned(&bytes[..128]))
    }

    #[inline(always)]
    pub fn write(&self, bytes: &mut [u8]) {
        bytes[..128].copy_from_slice(bytemuck::bytes_of(&self.0));
    }

    /// The predicate that holds in the lanes of `mask`.
    #[inline(always)]
    pub fn from_mask(mask: u32) -> Row {
        Row::from_fn(|lane| truth(mask & LANE_BITS.0[lane] == LANE_BITS.0[lane]))
    }

    /// The lanes in which `test` holds.
    #[inline(always)]
    pub fn lanes_where(test: impl Fn(usize) -> bool) -> u32 {
        Row::from_fn(|lane| truth(test(lane))).holding()
    }

    /// The lanes in which a predicate holds. The compiler does not find these instructions by itself.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn holding(&self) -> u32 {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32};
        let [low, high] = bytemuck::cast::<_, [[__m128i; 4]; 2]>(self.0);
        // SAFETY: every x86-64 processor has SSE2.
        let signs = |[a, b, c, d]: [__m128i; 4]| unsafe {
            _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d))) as u32
        };
        signs(low) | signs(high) << 16
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn holding(&self) -> u32 {
        (0..32).fold(0, |mask, lane| mask | self.0[lane] & LANE_BITS.0[lane])
    }

    /// The lanes that are not zero.
    #[inline(always)]
    pub fn mask(&self) -> u32 {
        !Row::lanes_where(|lane| self.0[lane] == 0)
    }

    /// Whether every lane has the word expected of it.
    #[inline(always)]
    pub fn all(&self, expected: impl Fn(usize) -> u32) -> bool {
        let mut differences = 0;
        for lane in 0..32 {
            differences |= self.0[lane] ^ expected(lane);
        }
        differences == 0
    }

    /// Takes `other` where the predicate holds.
    #[inline(always)]
    pub fn blend(&mut self, other: &Row, predicate: &Row) {
        for lane in 0..32 {
            self.0[lane] ^= (self.0[lane] ^ other.0[lane]) & predicate.0[lane];
        }
    }
}

impl Index<usize> for Row {
    type Output = u32;

    #[inline(always)]
    fn index(&self, lane: usize) -> &u32 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Row {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane]
    }
}
