//! The loop over a run of pixels. Sixteen at a time stay in registers from their load to their store.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, u8x64};

use super::super::conversion::{Conversion, MOST_STEPS, Step};
use super::blocks::{self, Block, Side, prefetch_after, round_to_bytes};
use super::steps::{self, Channels, Factors, Lanes, clamp};
use crate::DType::{self, F32, U8, U16};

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
        if const { blocks::is_modern::<S>() }
            && program.is_of_bytes()
            && self.convert_bytes(simd, program, table)
        {
            return;
        }
        let mut factors = [[Lanes::splat(simd, 0.0); 12]; MOST_STEPS];
        let (first, whole) = (usize::from(program.looks_up), input.dtype != F32 && steps.len() == 1);
        for (factors, numbers) in factors.iter_mut().zip(&numbers.steps[first..steps.len()]) {
            *factors = steps::factors(simd, numbers);
        }
        let steps = &steps[first..];
        self.each(
            simd,
            program,
            table,
            #[inline(always)]
            |mut pixel| {
                for (&step, factors) in steps.iter().zip(&factors) {
                    pixel = steps::take(step, pixel, factors, whole);
                }
                pixel
            },
        );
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
        let (inputs, outputs, from_step, to_step) = (self.inputs, self.outputs, self.from.step, self.to.step);
        let (from, to) = (copied(&self.from.blocks), copied(&self.to.blocks));
        let alpha_factor = Lanes::splat(simd, self.conversion.numbers.alpha);
        let (mut read, mut written) = (0, 0);
        for _ in 0..self.count {
            let mut bits = [u8x64::splat(simd, 0); 4];
            for index in 0..program.input_blocks.min(4) {
                let (block, address) = (&from[index], inputs[index].wrapping_add(read));
                // Between them, a group's blocks ask for all its cache lines.
                prefetch_after(address.wrapping_add(3 * block.offset));
                // SAFETY: `new` has checked that the groups fit.
                gather(block, unsafe { blocks::load(simd, address, from_step) }, program, &mut bits);
            }
            let pixel = match program.looks_up {
                true => [look_up(bits[0], table), look_up(bits[1], table), look_up(bits[2], table)],
                false => {
                    [value(bits[0], program.from), value(bits[1], program.from), value(bits[2], program.from)]
                }
            };
            let alpha =
                if program.input_alpha { value(bits[3], program.from) * alpha_factor } else { alpha_factor };
            let bits = stored_bits(steps(pixel), alpha, program);
            for index in 0..program.output_blocks.min(4) {
                let (block, address) = (&to[index], outputs[index].wrapping_add(written));
                prefetch_after(address.wrapping_add(3 * block.offset));
                // SAFETY: as above.
                unsafe { blocks::store(scatter(block, bits, program), address, to_step) };
            }
            (read, written) = (read + 4 * from_step, written + 4 * to_step);
        }
    }

    /// Moves bytes from one block to one block.
    #[inline(always)]
    fn reorder<S: Simd>(&self, simd: S) {
        let (block, opaque) = Block::joining(&self.from.blocks[0], &self.to.blocks[0]);
        let opaque = u8x64::block_splat(opaque.simd_into(simd));
        let (mut input, mut output, from_step, to_step) =
            (self.inputs[0], self.outputs[0], self.from.step, self.to.step);
        for _ in 0..self.count {
            prefetch_after(input);
            prefetch_after(output);
            // SAFETY: `new` has checked that the groups fit.
            unsafe {
                blocks::store(
                    block.shuffle(blocks::load(simd, input, from_step), 0) | opaque,
                    output,
                    to_step,
                )
            };
            (input, output) = (input.wrapping_add(4 * from_step), output.wrapping_add(4 * to_step));
        }
    }

    /// Takes four groups at a time, so that their results fill a vector. The last four may overlap the others.
    #[inline(always)]
    fn weigh_to_gray<S: Simd>(&self, simd: S) {
        let factors: Factors<S> = steps::factors(simd, &self.conversion.numbers.steps[0]);
        let (block, step, input, output) =
            (self.from.blocks[0], self.from.step, self.inputs[0], self.outputs[0]);
        let last = self.count - 4;
        for group in (0..self.count.div_ceil(4)).map(|turn| last.min(4 * turn)) {
            let (input, output) = (input.wrapping_add(4 * group * step), output.wrapping_add(16 * group));
            for address in [input, input.wrapping_add(64), input.wrapping_add(128), output] {
                prefetch_after(address);
            }
            let mut grays = [factors[0]; 4];
            for (index, gray) in grays.iter_mut().enumerate() {
                // SAFETY: these are blocks of the four groups, which `new` has found to fit.
                let bytes = unsafe { blocks::load(simd, input.add(index * step), 4 * step) };
                let (a, b, c) = (block.shuffle(bytes, 0), block.shuffle(bytes, 1), block.shuffle(bytes, 2));
                *gray = steps::matrix([value(a, U8), value(b, U8), value(c, U8)], &factors)[0];
            }
            // SAFETY: the four groups have a byte for each of their 64 pixels.
            unsafe { blocks::store(round_to_bytes(grays), output, blocks::BLOCK) };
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

    fn is_of_bytes(&self) -> bool {
        *self == Self::of_bytes(self.input_blocks, self.looks_up)
    }
}

/// The compiler can keep a local copy in registers, whatever the loop stores.
#[inline(always)]
fn copied(blocks: &[Block]) -> [Block; 4] {
    std::array::from_fn(|index| blocks[index.min(blocks.len() - 1)])
}

#[inline(always)]
fn gather<S: Simd>(block: &Block, bytes: u8x64<S>, program: Program, bits: &mut [u8x64<S>; 4]) {
    bits[0] |= block.shuffle(bytes, 0);
    bits[1] |= block.shuffle(bytes, 1);
    bits[2] |= block.shuffle(bytes, 2);
    if program.input_alpha {
        bits[3] |= block.shuffle(bytes, 3);
    }
}

#[inline(always)]
fn scatter<S: Simd>(block: &Block, bits: [u8x64<S>; 4], program: Program) -> u8x64<S> {
    let mut bytes = block.shuffle(bits[0], 0);
    if program.to != U8 {
        bytes |= block.shuffle(bits[1], 1) | block.shuffle(bits[2], 2);
        if program.output_alpha {
            bytes |= block.shuffle(bits[3], 3);
        }
    }
    bytes
}

#[inline(always)]
fn value<S: Simd>(bits: u8x64<S>, dtype: DType) -> Lanes<S> {
    if dtype == F32 { bits.bitcast() } else { bits.bitcast::<i32x16<S>>().to_float() }
}

#[inline(always)]
fn look_up<S: Simd>(bits: u8x64<S>, table: &[f32; 256]) -> Lanes<S> {
    // From memory, each index is one load. Taking it out of a register costs more.
    let bytes = std::hint::black_box(*bits);
    Lanes::from_fn(
        bits.simd,
        #[inline(always)]
        |lane| table[usize::from(bytes[4 * lane])],
    )
}

#[inline(always)]
fn stored_bits<S: Simd>([a, b, c]: Channels<S>, alpha: Lanes<S>, program: Program) -> [u8x64<S>; 4] {
    match program.to {
        U8 => {
            let mut lanes = [a, b, c, if program.output_alpha { alpha } else { c }];
            if !program.bounded {
                lanes = [clamp(a, 255.0), clamp(b, 255.0), clamp(c, 255.0), clamp(lanes[3], 255.0)];
            }
            [round_to_bytes(lanes); 4]
        }
        U16 => [word(a), word(b), word(c), word(alpha)],
        _ => [a.bitcast(), b.bitcast(), c.bitcast(), alpha.bitcast()],
    }
}

#[inline(always)]
fn word<S: Simd>(lanes: Lanes<S>) -> u8x64<S> {
    blocks::rounded(lanes, 65_535.0).bitcast()
}
