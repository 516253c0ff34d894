//! Sixteen stored pixels to lanes and back. Every type, layout and channel order is a set of byte shuffles.
//!
//! Shuffles work within 16 bytes, so a vector holds the same block from each four pixels in turn.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x64, u32x16};

use super::super::conversion::Pixel;
use super::steps::{Lanes, ROUNDER, clamp};
use crate::DType;

pub const BLOCK: usize = 16;
/// A shuffle's index for a byte of zero.
const NONE: u8 = 0x80;
/// The processor's own prefetching stops at the end of each page.
const PREFETCH_BYTES: usize = 2048;

/// Where four pixels' values lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrangement {
    Interleaved,
    Planar,
    /// A plane of Y, and one of Cb and Cr in turn.
    Nv12,
}

/// Sixteen bytes that hold some of four pixels' values.
#[derive(Clone, Copy)]
pub struct Block {
    /// For each channel, the indices that move its values between this block and a lane each.
    shuffles: [[u8; BLOCK]; 4],
    pub plane: usize,
    /// From the first pixel.
    pub offset: usize,
}

/// The input or the output of a conversion.
pub struct Side {
    pub blocks: Vec<Block>,
    /// Bytes in four pixels of one plane.
    pub step: usize,
}

impl Side {
    pub fn input(pixel: Pixel, arrangement: Arrangement) -> Self {
        Self::new(pixel, arrangement, pixel.channels.max(3), |block, channel, lane, byte, stored| {
            block.route(channel, stored, 4 * lane + byte);
        })
    }

    /// A u8 output takes all channels from the one vector that [`round_to_bytes`] makes.
    pub fn output(pixel: Pixel, arrangement: Arrangement) -> Self {
        Self::new(pixel, arrangement, pixel.channels, |block, channel, lane, byte, stored| {
            match pixel.dtype {
                DType::U8 => block.route(0, 4 * channel + lane, stored),
                _ => block.route(channel, 4 * lane + byte, stored),
            }
        })
    }

    /// Calls `route` for each byte of each value, with its channel, its pixel, and its place in the value and in the block.
    fn new(
        pixel: Pixel,
        arrangement: Arrangement,
        channels: usize,
        route: impl Fn(&mut Block, usize, usize, usize, usize),
    ) -> Self {
        let (planes, step) = match arrangement {
            Arrangement::Interleaved => (1, 4 * pixel.bytes()),
            Arrangement::Planar => (pixel.channels, 4 * pixel.dtype.size()),
            Arrangement::Nv12 => (2, 4 * pixel.dtype.size()),
        };
        // The last block is moved back, so that only a lone one can reach into the next pixels.
        let offsets = (0..step).step_by(BLOCK).map(|offset| offset.min(step.saturating_sub(BLOCK)));
        let empty = |plane| move |offset| Block { plane, offset, ..Block::EMPTY };
        let mut blocks = Vec::from_iter((0..planes).flat_map(|plane| offsets.clone().map(empty(plane))));
        for (channel, lane) in (0..channels).flat_map(|channel| (0..4).map(move |lane| (channel, lane))) {
            let (plane, index) = match (arrangement, pixel.place(channel)) {
                (Arrangement::Interleaved, place) => (0, lane * pixel.channels + place),
                (Arrangement::Nv12, place @ 1..) => (1, lane / 2 * 2 + place - 1),
                (_, place) => (place, lane),
            };
            let start = index * pixel.dtype.size();
            let holds = |block: &&mut Block| {
                block.plane == plane && (block.offset..block.offset + BLOCK).contains(&start)
            };
            for block in blocks.iter_mut().filter(holds) {
                (0..pixel.dtype.size())
                    .for_each(|byte| route(block, channel, lane, byte, start - block.offset + byte));
            }
        }
        Self { blocks, step }
    }

    /// The bytes of a plane that moving groups of sixteen pixels touches.
    pub fn reach(&self, groups: usize) -> usize {
        if groups == 0 { 0 } else { (4 * groups - 1) * self.step + self.step.max(BLOCK) }
    }
}

impl Block {
    const EMPTY: Self = Self { shuffles: [[NONE; BLOCK]; 4], plane: 0, offset: 0 };

    /// One shuffle from a u8 input's block straight to a u8 output's, and the bytes of the alpha that it lacks.
    pub fn joining(input: &Self, output: &Self) -> (Self, [u8; BLOCK]) {
        let (mut block, mut opaque) = (Self::EMPTY, [0; BLOCK]);
        for (to, &from) in output.shuffles[0].iter().enumerate().filter(|(_, from)| **from != NONE) {
            let (channel, lane) = (usize::from(from / 4), usize::from(from % 4));
            block.shuffles[0][to] = input.shuffles[channel][4 * lane];
            opaque[to] = if block.shuffles[0][to] == NONE { u8::MAX } else { 0 };
        }
        (block, opaque)
    }

    fn route(&mut self, channel: usize, from: usize, to: usize) {
        self.shuffles[channel][to] = from as u8;
    }

    #[inline(always)]
    pub fn shuffle<S: Simd>(&self, bytes: u8x64<S>, channel: usize) -> u8x64<S> {
        if const { is_modern::<S>() } {
            bytes.swizzle_dyn_within_blocks(u8x64::block_splat(self.shuffles[channel].simd_into(bytes.simd)))
        } else {
            shuffle_slowly(&bytes, &self.shuffles[channel]).simd_into(bytes.simd)
        }
    }
}

/// Whether the level has instructions for a byte shuffle, in which `NONE` gives zero, and for a fused multiply-add.
/// Testing it in a `const` block keeps the other branch from being compiled at all.
pub const fn is_modern<S: Simd>() -> bool {
    cfg!(target_arch = "aarch64") || size_of::<S::u8s>() > BLOCK
}

#[inline(never)]
fn shuffle_slowly(bytes: &[u8; 4 * BLOCK], indices: &[u8; BLOCK]) -> [u8; 4 * BLOCK] {
    std::array::from_fn(|i| match indices[i % BLOCK] {
        NONE => 0,
        index => bytes[i / BLOCK * BLOCK + usize::from(index) % BLOCK],
    })
}

/// # Safety
/// Four blocks must be readable, `step` bytes apart.
#[inline(always)]
pub unsafe fn load<S: Simd>(simd: S, first: *const u8, step: usize) -> u8x64<S> {
    let block = |index: usize| {
        // SAFETY: see above.
        u8x16::simd_from(simd, unsafe { first.add(index * step).cast::<[u8; BLOCK]>().read() })
    };
    block(0).combine(block(1)).combine(block(2).combine(block(3)))
}

/// # Safety
/// Four blocks must be writable, `step` bytes apart.
#[inline(always)]
pub unsafe fn store<S: Simd>(blocks: u8x64<S>, first: *mut u8, step: usize) {
    let (low, high) = blocks.split();
    let ((a, b), (c, d)) = (low.split(), high.split());
    for (index, block) in [a, b, c, d].into_iter().enumerate() {
        // SAFETY: see above.
        unsafe { first.add(index * step).cast::<[u8; BLOCK]>().write(*block) };
    }
}

/// Asks for the bytes some way after `address`, which need not exist.
#[inline(always)]
pub fn prefetch_after(address: *const u8) {
    let _ahead = address.wrapping_add(PREFETCH_BYTES);
    #[cfg(target_arch = "x86_64")]
    #[allow(unused_unsafe)]
    // SAFETY: every x86-64 has the instruction, and it accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_ahead.cast());
    }
}

/// Rounds and saturates values under 2³¹, and takes NaN as zero. Each block of the result has four bytes from
/// each vector in turn.
#[inline(always)]
pub fn round_to_bytes<S: Simd>([a, b, c, d]: [Lanes<S>; 4]) -> u8x64<S> {
    #[cfg(target_arch = "x86_64")]
    if const { is_modern::<S>() } {
        let (simd, avx2) = (a.simd, a.simd.level().as_avx2().expect("wide vectors come with AVX2"));
        let (a, b, c, d) = (a.split(), b.split(), c.split(), d.split());
        let low = fearless_simd::u8x32::simd_from(simd, x86::round_to_bytes(avx2, [*a.0, *b.0, *c.0, *d.0]));
        return low.combine(x86::round_to_bytes(avx2, [*a.1, *b.1, *c.1, *d.1]));
    }
    const TRANSPOSE: [u8; BLOCK] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
    let pixels =
        rounded(a, 255.0) | rounded(b, 255.0) << 8 | rounded(c, 255.0) << 16 | rounded(d, 255.0) << 24;
    Block { shuffles: [TRANSPOSE; 4], ..Block::EMPTY }.shuffle(pixels.bitcast(), 0)
}

/// The nearest integers from zero to `top`, with NaN as zero.
#[inline(always)]
pub fn rounded<S: Simd>(lanes: Lanes<S>, top: f32) -> u32x16<S> {
    (clamp(lanes, top) + ROUNDER).bitcast::<u32x16<S>>() & 0xffff
}

/// The portable narrowing crosses blocks, which doubles the shuffles.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn round_to_bytes(_avx2: Avx2, lanes: [[f32; 8]; 4]) -> [u8; 32] {
            let low =
                _mm256_packs_epi32(_mm256_cvtps_epi32(cast(lanes[0])), _mm256_cvtps_epi32(cast(lanes[1])));
            let high =
                _mm256_packs_epi32(_mm256_cvtps_epi32(cast(lanes[2])), _mm256_cvtps_epi32(cast(lanes[3])));
            cast(_mm256_packus_epi16(low, high))
        }
    );
}
