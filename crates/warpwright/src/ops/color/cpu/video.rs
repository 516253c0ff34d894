//! The commonest conversion of video frames, from u8 to three interleaved channels of u8, in a loop of its own.
//!
//! It has the bits of the general loop. Each block of a vector serves sixteen pixels, whose two halves are
//! computed in turn, with the even and the odd pixels apart so that they share their chroma.

use std::array::from_fn;

use super::super::conversion::{Conversion, Step};
use super::super::sampling::Packing;
use super::blocks::{self, Bytes};
use super::mover::AHEAD_BYTES;
use super::steps::{self, Lanes};
use crate::DType::U8;
use crate::simd::{BLOCK, CACHE_LINE, NO_BYTE, Simd, prefetch};

type Shuffle = [u8; BLOCK];

pub(super) struct VideoLoop {
    matrix: [f32; 12],
    /// For each half: the shuffles that give the even pixels' Y, the odd pixels' Y, Cb and Cr.
    inputs: [[Shuffle; 4]; 2],
    /// For each block of the output, its bytes among each of the three rounded vectors.
    outputs: [[Shuffle; 3]; 3],
}

impl VideoLoop {
    /// For an interleaved result. `None` if the conversion is another one.
    pub fn new(conversion: &Conversion, packing: Packing) -> Option<Self> {
        let (output, matrix) = (conversion.output, conversion.numbers.steps[0]);
        // Red has no Cb in it, and blue no Cr.
        let is_to_rgb = conversion.steps == [Step::Matrix] && matrix[1] == 0.0 && matrix[10] == 0.0;
        if !is_to_rgb || (conversion.input.dtype, output.dtype, output.channels) != (U8, U8, 3) {
            return None;
        }
        let input = |half: usize, value: usize, pair: usize| match packing {
            Packing::Yuyv => 4 * pair + [0, 2, 1, 3][value],
            Packing::Uyvy => 4 * pair + [1, 3, 0, 2][value],
            Packing::Nv21 => 8 * half + 2 * pair + [0, 1, 1, 0][value],
            _ => 8 * half + 2 * pair + [0, 1, 0, 1][value],
        };
        let into_lanes = |half, value| {
            from_fn(|byte| if byte % 4 == 0 { input(half, value, byte / 4) as u8 } else { NO_BYTE })
        };
        let mut outputs = [[[NO_BYTE; BLOCK]; 3]; 3];
        for byte in 0..3 * BLOCK {
            let (pixel, channel) = (byte / 3, output.place(byte % 3));
            let result = 6 * (pixel / 8) + 3 * (pixel % 2) + channel;
            outputs[byte / BLOCK][result / 4][byte % BLOCK] = (result % 4 * 4 + pixel % 8 / 2) as u8;
        }
        Some(Self { matrix, inputs: from_fn(|half| from_fn(|value| into_lanes(half, value))), outputs })
    }

    /// The input is a row of luma and one of chroma, or one of both. Returns false, with nothing done, if the row is
    /// shorter than a vector or the processor has no byte shuffle.
    #[inline(always)]
    pub fn convert<S: Simd>(&self, simd: S, input: &[&[u8]], output: &mut [u8]) -> bool {
        if const { !S::MODERN } || output.len() < 3 * S::BYTES {
            return false;
        }
        match *input {
            [luma, chroma] => self.each(
                simd,
                output,
                #[inline(always)]
                |x| [[load(simd, &luma[x..], BLOCK), load(simd, &chroma[x..], BLOCK)]; 2],
            ),
            _ => self.each(
                simd,
                output,
                #[inline(always)]
                |x| {
                    [
                        [load(simd, &input[0][2 * x..], 2 * BLOCK); 2],
                        [load(simd, &input[0][2 * x + BLOCK..], 2 * BLOCK); 2],
                    ]
                },
            ),
        }
        true
    }

    /// `halves` gives the bytes with the luma and with the chroma of each half, from a pixel on.
    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, output: &mut [u8], halves: impl Fn(usize) -> [[Bytes<S>; 2]; 2]) {
        let (k, pixels) = (steps::factors(simd, &self.matrix), output.len() / 3);
        for x in (0..pixels).step_by(S::BYTES) {
            // The last vector overlaps the one before it.
            let x = x.min(pixels - S::BYTES);
            let mut results = [k[0]; 12];
            for (half, [luma, chroma]) in halves(x).into_iter().enumerate() {
                let [even, odd, cb, cr] = &self.inputs[half];
                let (cb, cr) = (chroma.shuffle(cb).to_f32(), chroma.shuffle(cr).to_f32());
                for (parity, shuffle) in [even, odd].into_iter().enumerate() {
                    let (y, first): (Lanes<S>, _) = (luma.shuffle(shuffle).to_f32(), 6 * half + 3 * parity);
                    results[first] = cr.fma(k[2], y.fma(k[0], k[3]));
                    results[first + 1] = cr.fma(k[6], cb.fma(k[5], y.fma(k[4], k[7])));
                    results[first + 2] = cb.fma(k[9], y.fma(k[8], k[11]));
                }
            }
            self.store(results, &mut output[3 * x..][..3 * S::BYTES]);
        }
    }

    #[inline(always)]
    fn store<S: Simd>(&self, results: [Lanes<S>; 12], output: &mut [u8]) {
        let [first, second, third]: [[Lanes<S>; 4]; 3] =
            results.as_chunks().0.try_into().expect("twelve are three fours");
        let (first, second, third) =
            (Bytes::round_to_bytes(first), Bytes::round_to_bytes(second), Bytes::round_to_bytes(third));
        let [start, middle, end] = &self.outputs;
        let blocks = [
            first.shuffle(&start[0]) | second.shuffle(&start[1]),
            first.shuffle(&middle[0]) | second.shuffle(&middle[1]) | third.shuffle(&middle[2]),
            second.shuffle(&end[1]) | third.shuffle(&end[2]),
        ];
        for offset in (0..output.len()).step_by(CACHE_LINE) {
            prefetch(output.as_ptr().wrapping_add(AHEAD_BYTES + offset));
        }
        for (place, vector) in blocks.into_iter().enumerate() {
            vector.split_blocks(
                #[inline(always)]
                |index, block| output[(3 * index + place) * BLOCK..][..BLOCK].copy_from_slice(&block),
            );
        }
    }
}

/// A vector of blocks that lie `step` bytes apart.
#[inline(always)]
fn load<S: Simd>(simd: S, bytes: &[u8], step: usize) -> Bytes<S> {
    let bytes = &bytes[..(Bytes::<S>::BLOCKS - 1) * step + BLOCK];
    prefetch(bytes.as_ptr().wrapping_add(AHEAD_BYTES));
    // SAFETY: the slice holds the last block.
    unsafe { blocks::load(simd, bytes.as_ptr(), step) }
}
