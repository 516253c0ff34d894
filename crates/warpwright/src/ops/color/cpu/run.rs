//! The loops over a run of pixels, a vector of them at a time.

use std::ops::Range;

use super::super::conversion::{Conversion, MOST_STEPS, Step};
use super::blocks::{self, Block, Bytes, Side};
use super::steps::{self, Channels, Factors, Lanes, clamp};
use crate::DType::{self, F32, U8, U16};
use crate::simd::{ROUNDER, Simd, prefetch};

const AHEAD_BYTES: usize = 2048;
/// The vectors of pixels that take each step together, where the steps are chosen at run time.
const BATCH: usize = 16;

/// Whole groups of sixteen pixels, all of whose blocks lie inside their planes.
pub struct Groups<'a> {
    conversion: &'a Conversion,
    from: &'a Side,
    to: &'a Side,
    /// Each block's address in the first group.
    inputs: [*const u8; 4],
    outputs: [*mut u8; 4],
    count: usize,
}

/// How the loop loads and stores. It is read in each turn, unless it is a constant.
#[derive(Clone, Copy, PartialEq)]
struct Program {
    from: DType,
    input_blocks: usize,
    input_alpha: bool,
    /// The first step is taken as the values are loaded.
    looks_up: bool,
    to: DType,
    output_blocks: usize,
    output_alpha: bool,
    /// The results are known to be under 2³¹.
    bounded: bool,
}

impl<'a> Groups<'a> {
    /// The first `count` groups of the planes.
    pub fn new(
        conversion: &'a Conversion,
        (from, input): (&'a Side, &'a [&[u8]]),
        (to, output): (&'a Side, &'a mut [&mut [u8]]),
        count: usize,
    ) -> Self {
        assert!(input.iter().all(|plane| plane.len() >= from.reach(count)));
        assert!(output.iter().all(|plane| plane.len() >= to.reach(count)));
        let (mut inputs, mut outputs) = ([std::ptr::null(); 4], [std::ptr::null_mut(); 4]);
        for (address, block) in inputs.iter_mut().zip(&from.blocks) {
            *address = input[block.plane].as_ptr().wrapping_add(block.offset);
        }
        for (address, block) in outputs.iter_mut().zip(&to.blocks) {
            *address = output[block.plane].as_mut_ptr().wrapping_add(block.offset);
        }
        Self { conversion, from, to, inputs, outputs, count }
    }

    /// Converts the groups. It may overwrite the pixels after them.
    #[inline(always)]
    pub fn convert<S: Simd>(&self, simd: S, table: &[f32; 256]) {
        let Conversion { input, output, steps, numbers } = self.conversion;
        let program = Program {
            from: input.dtype,
            input_blocks: self.from.blocks.len(),
            input_alpha: input.channels == 4 && output.channels == 4,
            looks_up: self.conversion.starts_with_table(),
            to: output.dtype,
            output_blocks: self.to.blocks.len(),
            output_alpha: output.channels == 4,
            bounded: input.dtype == U8 && numbers.steps[0].iter().all(|number| number.abs() < 1e6),
        };
        if steps.is_empty()
            && (program.input_blocks, program.output_blocks) == (1, 1)
            && program.from == U8
            && program.to == U8
        {
            return self.reorder(simd);
        }
        if const { S::MODERN } && program.is_of_bytes() && self.convert_bytes(simd, program, table) {
            return;
        }
        self.convert_in_batches(simd, program, table);
    }

    /// Loads a batch, takes each step with all of it, and stores it.
    #[inline(always)]
    fn convert_in_batches<S: Simd>(&self, simd: S, program: Program, table: &[f32; 256]) {
        let Conversion { steps, numbers, .. } = self.conversion;
        let mut factors = [[Lanes::splat(simd, 0.0); 12]; MOST_STEPS];
        let (first, whole) = (usize::from(program.looks_up), program.from != F32 && steps.len() == 1);
        for (factors, numbers) in factors.iter_mut().zip(&numbers.steps[first..steps.len()]) {
            *factors = steps::factors(simd, numbers);
        }
        let (mover, count) = (Mover::new(simd, self), self.vectors::<S>().end);
        let (mut pixels, mut alphas) = ([[mover.alpha; 3]; BATCH], [mover.alpha; BATCH]);
        for start in (0..count).step_by(BATCH) {
            let pixels = &mut pixels[..BATCH.min(count - start)];
            program.with_known_input(
                #[inline(always)]
                |program| {
                    for (index, (pixel, alpha)) in pixels.iter_mut().zip(&mut alphas).enumerate() {
                        // SAFETY: the vector is one of the groups'.
                        (*pixel, *alpha) = unsafe { mover.load(start + index, program, table) };
                    }
                },
            );
            for (&step, factors) in steps[first..].iter().zip(&factors) {
                steps::take(step, pixels, factors, whole);
            }
            program.with_known_output(
                #[inline(always)]
                |program| {
                    for (index, (&pixel, &alpha)) in pixels.iter().zip(&alphas).enumerate() {
                        // SAFETY: as above.
                        unsafe { mover.store(start + index, program, pixel, alpha) };
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn vectors<S: Simd>(&self) -> Range<usize> {
        0..self.count * (4 / Bytes::<S>::BLOCKS)
    }

    /// The commonest conversions have a copy of the loop each, with no choices in it. Returns false for others.
    #[inline(always)]
    fn convert_bytes<S: Simd>(&self, simd: S, program: Program, table: &[f32; 256]) -> bool {
        use Step::{Matrix, RemoveGamma, ToHsv, ToLab};
        let numbers = &self.conversion.numbers.steps;
        macro_rules! specialised {
            ($blocks:literal, $looks_up:literal, [$($k:ident = $index:literal),*], |$pixel:ident| $steps:expr) => {{
                $(let $k = steps::factors(simd, &numbers[$index]);)*
                self.each(simd, Program::of_bytes($blocks, $looks_up), table, #[inline(always)] |$pixel| $steps)
            }};
        }
        match (&self.conversion.steps[..], program.input_blocks) {
            ([Matrix], 1) if self.conversion.output.channels == 1 && self.count >= 4 => {
                self.weigh_to_gray(simd)
            }
            ([Matrix], 1) => specialised!(1, false, [k = 0], |pixel| steps::matrix(pixel, &k)),
            ([Matrix], 2) => specialised!(2, false, [k = 0], |pixel| steps::matrix(pixel, &k)),
            ([ToHsv], 1) => specialised!(1, false, [k = 0], |pixel| steps::to_hue(pixel, &k, false, true)),
            ([RemoveGamma, Matrix, ToLab], 1) => {
                specialised!(1, true, [xyz = 1, lab = 2], |pixel| steps::to_lab(
                    steps::matrix(pixel, &xyz),
                    &lab
                ))
            }
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn each<S: Simd>(
        &self,
        simd: S,
        program: Program,
        table: &[f32; 256],
        steps: impl Fn(Channels<S>) -> Channels<S>,
    ) {
        let mover = Mover::new(simd, self);
        // A vector is stored a turn late, so that no instruction queues up behind the whole chain of steps.
        let (count, mut waiting) = (self.vectors::<S>().end, [mover.alpha; 3]);
        for vector in 0..count {
            // SAFETY: the vector is one of the groups'.
            let ready =
                std::mem::replace(&mut waiting, steps(unsafe { mover.load(vector, program, table) }.0));
            if vector > 0 {
                // SAFETY: so is the one before it.
                unsafe { mover.store(vector - 1, program, ready, mover.alpha) };
            }
        }
        if count > 0 {
            // SAFETY: and so is the last.
            unsafe { mover.store(count - 1, program, waiting, mover.alpha) };
        }
    }

    /// Moves bytes from one block to one block.
    #[inline(always)]
    fn reorder<S: Simd>(&self, simd: S) {
        let (block, opaque) = Block::joining(&self.from.blocks[0], &self.to.blocks[0]);
        let (mover, opaque) = (Mover::new(simd, self), Bytes::join_blocks(simd, |_| opaque));
        for vector in self.vectors::<S>() {
            // SAFETY: the vector is one of the groups'.
            unsafe { mover.write(vector, 0, block.shuffle(mover.read(vector, 0), 0) | opaque) };
        }
    }

    /// Takes four vectors at a time, so that their results fill one. The last four may overlap the others.
    #[inline(always)]
    fn weigh_to_gray<S: Simd>(&self, simd: S) {
        let factors: Factors<S> = steps::factors(simd, &self.conversion.numbers.steps[0]);
        let (mover, count, output) = (Mover::new(simd, self), self.vectors::<S>().end, self.outputs[0]);
        for vectors in [0..count / 4 * 4, count - 4..count] {
            for first in vectors.step_by(4) {
                let mut grays = [factors[0]; 4];
                for (index, gray) in grays.iter_mut().enumerate() {
                    // SAFETY: the vector is one of the groups'.
                    let (block, bytes) = (&mover.from[0], unsafe { mover.read(first + index, 0) });
                    let (a, b, c) =
                        (block.shuffle(bytes, 0), block.shuffle(bytes, 1), block.shuffle(bytes, 2));
                    *gray = steps::matrix([a.to_f32(), b.to_f32(), c.to_f32()], &factors)[0];
                }
                let output = output.wrapping_add(first * Lanes::<S>::LEN);
                prefetch(output.wrapping_add(AHEAD_BYTES));
                // SAFETY: the output has a byte for each pixel of the four vectors, and nothing else refers to it.
                let output = unsafe { std::slice::from_raw_parts_mut(output, S::BYTES) };
                Bytes::round_to_bytes(grays).in_order().store_bytes(output);
            }
        }
    }
}

/// Loads and stores the pixels of some [`Groups`], by the number of their vector. As a local value, it can stay in
/// registers whatever the loop stores.
struct Mover<S: Simd> {
    inputs: [*const u8; 4],
    outputs: [*mut u8; 4],
    from: [Block; 4],
    to: [Block; 4],
    from_step: usize,
    to_step: usize,
    alpha: Lanes<S>,
}

impl<S: Simd> Mover<S> {
    #[inline(always)]
    fn new(simd: S, groups: &Groups) -> Self {
        let Groups { inputs, outputs, from, to, conversion, .. } = *groups;
        let four = |blocks: &[Block]| std::array::from_fn(|index| blocks[index.min(blocks.len() - 1)]);
        let (from_step, to_step, alpha) = (from.step, to.step, Lanes::splat(simd, conversion.numbers.alpha));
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
    unsafe fn read(&self, vector: usize, block: usize) -> Bytes<S> {
        let address = self.inputs[block].wrapping_add(vector * Bytes::<S>::BLOCKS * self.from_step);
        Self::fetch_after(address, &self.from[block]);
        // SAFETY: `Groups::new` has checked that the groups fit.
        unsafe { blocks::load(self.alpha.simd, address, self.from_step) }
    }

    /// # Safety
    /// `vector` must be one of the groups', and `block` one of the output's.
    #[inline(always)]
    unsafe fn write(&self, vector: usize, block: usize, bytes: Bytes<S>) {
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
    unsafe fn load(&self, vector: usize, program: Program, table: &[f32; 256]) -> (Channels<S>, Lanes<S>) {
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
    unsafe fn store(&self, vector: usize, program: Program, pixel: Channels<S>, alpha: Lanes<S>) {
        let bits = stored_bits(pixel, alpha, program);
        for index in 0..program.output_blocks.min(4) {
            // SAFETY: passed on to the caller.
            unsafe { self.write(vector, index, scatter(&self.to[index], bits, program)) };
        }
    }
}

impl Program {
    /// From u8 to interleaved u8 with no alpha.
    #[inline(always)]
    fn of_bytes(input_blocks: usize, looks_up: bool) -> Self {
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

    /// Gives `load` a copy of its own, with no choices in it, for three channels of f32 and for interleaved u8.
    #[inline(always)]
    fn with_known_input(self, mut load: impl FnMut(Self)) {
        let known =
            |from, input_blocks| Self { from, input_blocks, input_alpha: false, looks_up: false, ..self };
        match self {
            _ if self == known(F32, 3) => load(known(F32, 3)),
            _ if self == known(U8, 1) => load(known(U8, 1)),
            _ => load(self),
        }
    }

    /// As [`Self::with_known_input`].
    #[inline(always)]
    fn with_known_output(self, mut store: impl FnMut(Self)) {
        let known = |to, output_blocks| Self { to, output_blocks, output_alpha: false, ..self };
        match self {
            _ if self == known(F32, 3) => store(known(F32, 3)),
            _ if self == known(U8, 1) => store(known(U8, 1)),
            _ => store(self),
        }
    }

    /// Which channels an input block may hold.
    #[inline(always)]
    fn channels_in(&self, block: usize) -> [bool; 4] {
        // Only NV12 has two blocks of u8: luma, then chroma.
        let nv12 = self.from == U8 && self.input_blocks == 2;
        let (first, others) = (!nv12 || block == 0, !nv12 || block == 1);
        [first, others, others, self.input_alpha]
    }

    fn is_of_bytes(&self) -> bool {
        *self == Self::of_bytes(self.input_blocks, self.looks_up)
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
