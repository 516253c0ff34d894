//! A vector of pixels from memory to lanes of f32, and back.

use super::blocks::{self, Block, Bytes, Side};
use super::steps::{Channels, Lanes, clamp};
use crate::DType::{self, F32, U8, U16};
use crate::simd::{ROUNDER, Simd, prefetch};

pub const AHEAD_BYTES: usize = 2048;

/// How the loop loads and stores. It is read in each turn, unless it is a constant.
#[derive(Clone, Copy, PartialEq)]
pub struct Program {
    pub from: DType,
    pub input_blocks: usize,
    pub input_alpha: bool,
    /// The first step is taken as the values are loaded.
    pub looks_up: bool,
    pub to: DType,
    pub output_blocks: usize,
    pub output_alpha: bool,
    /// The results are known to be under 2³¹.
    pub bounded: bool,
}

impl Program {
    /// From u8 to interleaved u8 with no alpha.
    #[inline(always)]
    pub fn of_bytes(input_blocks: usize, looks_up: bool) -> Self {
        let (input_alpha, output_alpha) = (false, false);
        Self {
            from: U8,
            input_blocks,
            input_alpha,
            looks_up,
            to: U8,
            output_blocks: 1,
            output_alpha,
            bounded: true,
        }
    }

    /// From three channels of f32 to f32 with no alpha.
    #[inline(always)]
    pub fn of_floats(output_blocks: usize) -> Self {
        Self { from: F32, to: F32, output_blocks, bounded: false, ..Self::of_bytes(3, false) }
    }

    /// Gives `load` a copy of its own, with no choices in it, for three channels of f32 and for interleaved u8.
    #[inline(always)]
    pub fn with_known_input(self, mut load: impl FnMut(Self)) {
        let known =
            |from, input_blocks| Self { from, input_blocks, input_alpha: false, looks_up: false, ..self };
        match self {
            _ if self == known(F32, 3) => load(known(F32, 3)),
            _ if self == known(U8, 1) => load(known(U8, 1)),
            _ => load(self),
        }
    }

    /// As [`Self::with_known_input`], and for gray of f32.
    #[inline(always)]
    pub fn with_known_output(self, mut store: impl FnMut(Self)) {
        let known = |to, output_blocks| Self { to, output_blocks, output_alpha: false, ..self };
        match self {
            _ if self == known(F32, 3) => store(known(F32, 3)),
            _ if self == known(F32, 1) => store(known(F32, 1)),
            _ if self == known(U8, 1) => store(known(U8, 1)),
            _ => store(self),
        }
    }

    /// Which channels an input block may hold.
    #[inline(always)]
    fn channels_in(&self, block: usize) -> [bool; 4] {
        // Only NV12 and its like have two blocks of u8: luma, then chroma.
        let nv12 = self.from == U8 && self.input_blocks == 2;
        let (first, others) = (!nv12 || block == 0, !nv12 || block == 1);
        [first, others, others, self.input_alpha]
    }

    pub fn is_of_bytes(&self) -> bool {
        *self == Self::of_bytes(self.input_blocks, self.looks_up)
    }
}

/// Loads and stores the pixels of some [`Groups`](super::run::Groups), by the number of their vector.
/// As a local value, it can stay in registers whatever the loop stores.
pub struct Mover<S: Simd> {
    inputs: [*const u8; 4],
    outputs: [*mut u8; 4],
    pub from: [Block; 4],
    to: [Block; 4],
    from_step: usize,
    to_step: usize,
    pub alpha: Lanes<S>,
}

impl<S: Simd> Mover<S> {
    #[inline(always)]
    pub fn new(
        (from, inputs): (&Side, [*const u8; 4]),
        (to, outputs): (&Side, [*mut u8; 4]),
        alpha: Lanes<S>,
    ) -> Self {
        let four = |blocks: &[Block]| std::array::from_fn(|index| blocks[index.min(blocks.len() - 1)]);
        let (from_step, to_step) = (from.step, to.step);
        Self { inputs, outputs, from: four(&from.blocks), to: four(&to.blocks), from_step, to_step, alpha }
    }

    /// Between them, a vector's blocks ask for all its cache lines.
    #[inline(always)]
    fn fetch_after(address: *const u8, block: &Block) {
        prefetch(address.wrapping_add(AHEAD_BYTES + block.offset * (Bytes::<S>::BLOCKS - 1)));
    }

    /// # Safety
    /// `vector` must be one of the groups', and `block` one of the input's.
    #[inline(always)]
    pub unsafe fn read(&self, vector: usize, block: usize) -> Bytes<S> {
        let address = self.inputs[block].wrapping_add(vector * Bytes::<S>::BLOCKS * self.from_step);
        Self::fetch_after(address, &self.from[block]);
        // SAFETY: `Groups::new` has checked that the groups fit.
        unsafe { blocks::load(self.alpha.simd, address, self.from_step) }
    }

    /// # Safety
    /// `vector` must be one of the groups', and `block` one of the output's.
    #[inline(always)]
    pub unsafe fn write(&self, vector: usize, block: usize, bytes: Bytes<S>) {
        let address = self.outputs[block].wrapping_add(vector * Bytes::<S>::BLOCKS * self.to_step);
        Self::fetch_after(address, &self.to[block]);
        // SAFETY: `Groups::new` has checked that the groups fit.
        unsafe { blocks::store(bytes, address, self.to_step) }
    }

    /// The pixels and their alpha.
    ///
    /// # Safety
    /// `vector` must be one of the groups', and `program` theirs.
    #[inline(always)]
    pub unsafe fn load(
        &self,
        vector: usize,
        program: Program,
        table: &[f32; 256],
    ) -> (Channels<S>, Lanes<S>) {
        let mut bits = [Bytes::splat(self.alpha.simd, 0); 4];
        for index in 0..program.input_blocks.min(4) {
            // SAFETY: passed on to the caller.
            gather(
                &self.from[index],
                unsafe { self.read(vector, index) },
                program.channels_in(index),
                &mut bits,
            );
        }
        let [a, b, c, alpha] = bits;
        let pixel = match program.looks_up {
            true => [a.look_up(table), b.look_up(table), c.look_up(table)],
            false => [value(a, program.from), value(b, program.from), value(c, program.from)],
        };
        (pixel, if program.input_alpha { value(alpha, program.from) * self.alpha } else { self.alpha })
    }

    /// # Safety
    /// As for [`Self::load`].
    #[inline(always)]
    pub unsafe fn store(&self, vector: usize, program: Program, pixel: Channels<S>, alpha: Lanes<S>) {
        let bits = stored_bits(pixel, alpha, program);
        for index in 0..program.output_blocks.min(4) {
            // SAFETY: passed on to the caller.
            unsafe { self.write(vector, index, scatter(&self.to[index], bits, program)) };
        }
    }
}

#[inline(always)]
fn gather<S: Simd>(block: &Block, bytes: Bytes<S>, held: [bool; 4], bits: &mut [Bytes<S>; 4]) {
    for (channel, bits) in bits.iter_mut().enumerate() {
        if held[channel] {
            *bits = *bits | block.shuffle(bytes, channel);
        }
    }
}

#[inline(always)]
fn scatter<S: Simd>(block: &Block, bits: [Bytes<S>; 4], program: Program) -> Bytes<S> {
    let mut bytes = block.shuffle(bits[0], 0);
    if program.to != U8 {
        bytes = bytes | block.shuffle(bits[1], 1) | block.shuffle(bits[2], 2);
        if program.output_alpha {
            bytes = bytes | block.shuffle(bits[3], 3);
        }
    }
    bytes
}

#[inline(always)]
fn value<S: Simd>(bits: Bytes<S>, dtype: DType) -> Lanes<S> {
    if dtype == F32 { bits.bitcast() } else { bits.to_f32() }
}

#[inline(always)]
fn stored_bits<S: Simd>([a, b, c]: Channels<S>, alpha: Lanes<S>, program: Program) -> [Bytes<S>; 4] {
    match program.to {
        U8 => {
            let mut lanes = [a, b, c, if program.output_alpha { alpha } else { c }];
            if !program.bounded {
                lanes = [clamp(a, 255.0), clamp(b, 255.0), clamp(c, 255.0), clamp(lanes[3], 255.0)];
            }
            [Bytes::round_to_bytes(lanes); 4]
        }
        U16 => [word(a), word(b), word(c), word(alpha)],
        _ => [a.bitcast(), b.bitcast(), c.bitcast(), alpha.bitcast()],
    }
}

#[inline(always)]
fn word<S: Simd>(lanes: Lanes<S>) -> Bytes<S> {
    // Only the lower two bytes are stored.
    (clamp(lanes, 65_535.0) + ROUNDER).bitcast()
}
