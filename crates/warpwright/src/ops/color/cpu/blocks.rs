//! Stored pixels to lanes and back. Every type, layout and channel order is a set of byte shuffles.
//!
//! Shuffles work within 16 bytes, so a vector holds the same block from each four pixels in turn.

use super::super::conversion::Pixel;
use super::super::sampling::Packing::{self, Nv21, Uyvy, Yuyv};
use crate::DType;
use crate::simd::{BLOCK, NO_BYTE, Simd, Vector};

pub type Bytes<S> = Vector<S, i32>;

/// Where four pixels' values lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrangement {
    Interleaved,
    Planar,
    /// A plane of luma and one of chroma, or one of both.
    Yuv(Packing),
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

    /// A u8 output takes all channels from the one vector that [`Vector::round_to_bytes`] makes.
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
            Arrangement::Yuv(Yuyv | Uyvy) => (1, 8 * pixel.dtype.size()),
            Arrangement::Yuv(_) => (2, 4 * pixel.dtype.size()),
        };
        // The last block is moved back, so that only a lone one can reach into the next pixels.
        let offsets = (0..step).step_by(BLOCK).map(|offset| offset.min(step.saturating_sub(BLOCK)));
        let empty = |plane| move |offset| Block { plane, offset, ..Block::EMPTY };
        let mut blocks = Vec::from_iter((0..planes).flat_map(|plane| offsets.clone().map(empty(plane))));
        for (channel, lane) in (0..channels).flat_map(|channel| (0..4).map(move |lane| (channel, lane))) {
            let (plane, index) = match (arrangement, pixel.place(channel)) {
                (Arrangement::Interleaved, place) => (0, lane * pixel.channels + place),
                (Arrangement::Yuv(Yuyv), 0) => (0, 2 * lane),
                (Arrangement::Yuv(Yuyv), place) => (0, lane / 2 * 4 + 2 * place - 1),
                (Arrangement::Yuv(Uyvy), 0) => (0, 2 * lane + 1),
                (Arrangement::Yuv(Uyvy), place) => (0, lane / 2 * 4 + 2 * place - 2),
                (Arrangement::Yuv(Nv21), place @ 1..) => (1, lane / 2 * 2 + 2 - place),
                (Arrangement::Yuv(_), place @ 1..) => (1, lane / 2 * 2 + place - 1),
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
    const EMPTY: Self = Self { shuffles: [[NO_BYTE; BLOCK]; 4], plane: 0, offset: 0 };

    /// One shuffle from a u8 input's block straight to a u8 output's, and the bytes of the alpha that it lacks.
    pub fn joining(input: &Self, output: &Self) -> (Self, [u8; BLOCK]) {
        let (mut block, mut opaque) = (Self::EMPTY, [0; BLOCK]);
        for (to, &from) in output.shuffles[0].iter().enumerate().filter(|(_, from)| **from != NO_BYTE) {
            let (channel, lane) = (usize::from(from / 4), usize::from(from % 4));
            block.shuffles[0][to] = input.shuffles[channel][4 * lane];
            opaque[to] = if block.shuffles[0][to] == NO_BYTE { u8::MAX } else { 0 };
        }
        (block, opaque)
    }

    fn route(&mut self, channel: usize, from: usize, to: usize) {
        self.shuffles[channel][to] = from as u8;
    }

    #[inline(always)]
    pub fn shuffle<S: Simd>(&self, bytes: Bytes<S>, channel: usize) -> Bytes<S> {
        bytes.shuffle(&self.shuffles[channel])
    }
}

/// # Safety
/// A vector's blocks must be readable, `step` bytes apart.
#[inline(always)]
pub unsafe fn load<S: Simd>(simd: S, first: *const u8, step: usize) -> Bytes<S> {
    // SAFETY: see above.
    Bytes::join_blocks(
        simd,
        #[inline(always)]
        |index| unsafe { first.add(index * step).cast::<[u8; BLOCK]>().read() },
    )
}

/// # Safety
/// A vector's blocks must be writable, `step` bytes apart.
#[inline(always)]
pub unsafe fn store<S: Simd>(blocks: Bytes<S>, first: *mut u8, step: usize) {
    // SAFETY: see above.
    blocks.split_blocks(
        #[inline(always)]
        |index, block| unsafe { first.add(index * step).cast::<[u8; BLOCK]>().write(block) },
    );
}
