//! Interleaved u8 pixels to lanes and back, by byte shuffles.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u8x16, u8x32};

use super::super::conversion::Pixel;
use super::steps::{Channels, Lanes, ROUNDER};

/// A shuffle's index for a byte of zero.
const NONE: u8 = 0x80;
/// Eight pixels move as two blocks of 16 bytes, each of which starts with four of them.
const BLOCK: usize = 16;

/// Where the channels of four pixels lie in a block.
#[derive(Clone, Copy)]
pub struct Shuffles {
    pub channels: usize,
    /// For each of the steps' channels, from a block to the low bytes of lanes.
    unpack: [[u8; BLOCK]; 4],
    pack: [[u8; BLOCK]; 4],
}

impl Shuffles {
    pub fn new(pixel: Pixel) -> Self {
        let channels = pixel.channels;
        let unpack = from_fn(|channel| {
            from_fn(
                |byte| if byte % 4 == 0 { (byte / 4 * channels + pixel.place(channel)) as u8 } else { NONE },
            )
        });
        let mut pack = [[NONE; BLOCK]; 4];
        for lane in 0..4 {
            (0..channels)
                .for_each(|channel| pack[channel][lane * channels + pixel.place(channel)] = 4 * lane as u8);
        }
        Self { channels, unpack, pack }
    }

    /// How many of the first pixels of `bytes` can move eight at a time, with no block passing the end.
    #[inline(always)]
    pub fn pixels_within(&self, bytes: usize) -> usize {
        (bytes + 4 * self.channels).saturating_sub(BLOCK) / (8 * self.channels) * 8
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, bytes: &[u8]) -> u8x32<S> {
        let second = &bytes[4 * self.channels..][..BLOCK];
        u8x16::from_slice(simd, &bytes[..BLOCK]).combine(u8x16::from_slice(simd, second))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&self, blocks: u8x32<S>, bytes: &mut [u8]) {
        let (first, second) = blocks.split();
        first.store_slice(&mut bytes[..BLOCK]);
        second.store_slice(&mut bytes[4 * self.channels..][..BLOCK]);
    }

    #[inline(always)]
    pub fn unpack<S: Simd>(&self, blocks: u8x32<S>, channel: usize) -> Lanes<S> {
        shuffle(blocks, &self.unpack[channel]).bitcast::<i32x8<S>>().to_float()
    }

    /// Rounds lanes from −0.5 to just under 255.5, and puts them in their places among zeros.
    #[inline(always)]
    pub fn pack<S: Simd>(&self, lanes: Lanes<S>, channel: usize) -> u8x32<S> {
        shuffle((lanes + ROUNDER).bitcast(), &self.pack[channel])
    }
}

#[inline(always)]
fn shuffle<S: Simd>(blocks: u8x32<S>, indices: &[u8; BLOCK]) -> u8x32<S> {
    blocks.swizzle_dyn_within_blocks(u8x32::block_splat(u8x16::from_slice(blocks.simd, indices)))
}

/// Whether `NONE` gives zero, as it does wherever the shuffle is one instruction. This folds to a constant.
#[inline(always)]
pub fn available<S: Simd>(simd: S) -> bool {
    shuffle(u8x32::splat(simd, 1), &[NONE; BLOCK])[0] == 0
}

/// Converts a run of pixels, each of which stays in registers from its load to its store.
/// The results of `steps` must be fit for [`Shuffles::pack`].
#[inline(always)]
pub fn convert<S: Simd, const OUTPUTS: usize>(
    simd: S,
    (from, input): (Shuffles, &[u8]),
    (to, output): (Shuffles, &mut [u8]),
    steps: impl Fn(Channels<S>) -> Channels<S>,
) {
    let to = Shuffles { channels: OUTPUTS, ..to };
    let pixels = from.pixels_within(input.len()).min(to.pixels_within(output.len()));
    // The last few pixels go through buffers with room for whole blocks.
    let (mut last_input, mut last_output) = ([0; 128], [0; 128]);
    let rest = &input[pixels * from.channels..];
    last_input[..rest.len()].copy_from_slice(rest);
    let runs = [(input, &mut *output, pixels), (&last_input, &mut last_output, rest.len() / from.channels)];
    for (mut input, mut output, pixels) in runs {
        for _ in 0..pixels.div_ceil(8) {
            let blocks = from.load(simd, input);
            let result = steps([from.unpack(blocks, 0), from.unpack(blocks, 1), from.unpack(blocks, 2)]);
            let mut packed = to.pack(result[0], 0);
            if OUTPUTS > 1 {
                packed |= to.pack(result[1], 1) | to.pack(result[2], 2);
            }
            if OUTPUTS == 4 {
                let alpha =
                    if from.channels == 4 { from.unpack(blocks, 3) } else { Lanes::splat(simd, 255.0) };
                packed |= to.pack(alpha, 3);
            }
            to.store(packed, output);
            (input, output) = (&input[8 * from.channels..], &mut output[8 * OUTPUTS..]);
        }
    }
    let rest = &mut output[pixels * OUTPUTS..];
    rest.copy_from_slice(&last_output[..rest.len()]);
}
