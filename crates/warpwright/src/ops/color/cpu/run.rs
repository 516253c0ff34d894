//! The loops over a run of pixels, a vector of them at a time.

use std::ops::Range;

use super::super::conversion::{Conversion, MOST_STEPS, Step};
use super::blocks::{Block, Bytes, Side};
use super::mover::{AHEAD_BYTES, Mover, Program};
use super::steps::{self, Channels, Factors, Lanes};
use crate::DType::{F32, U8};
use crate::simd::{Simd, apart, prefetch};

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
        // Blocks share planes, and taking a plane's pointer again would end the one taken before.
        let mut planes = [std::ptr::null_mut(); 4];
        for (start, plane) in planes.iter_mut().zip(output) {
            *start = plane.as_mut_ptr();
        }
        for (address, block) in outputs.iter_mut().zip(&to.blocks) {
            *address = planes[block.plane].wrapping_add(block.offset);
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
        if const { S::MODERN } && self.convert_floats(simd, program, table) {
            return;
        }
        apart!(simd, self.convert_in_batches(simd, program, table));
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
        let (mover, count) = (self.mover(simd), self.vectors::<S>().end);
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
                steps::take(simd, step, pixels, factors, whole);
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
    fn mover<S: Simd>(&self, simd: S) -> Mover<S> {
        let alpha = Lanes::splat(simd, self.conversion.numbers.alpha);
        Mover::new((self.from, self.inputs), (self.to, self.outputs), alpha)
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
            ($blocks:literal, $looks_up:literal, [$($k:ident = $index:literal),*], |$pixel:ident| $steps:expr) => {apart!(simd, {
                $(let $k = steps::factors(simd, &numbers[$index]);)*
                self.each(simd, Program::of_bytes($blocks, $looks_up), table, #[inline(always)] |$pixel| $steps)
            })};
        }
        match (&self.conversion.steps[..], program.input_blocks) {
            ([Matrix], 1) if self.conversion.output.channels == 1 && self.count >= 4 => {
                apart!(simd, self.weigh_to_gray(simd))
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

    /// The same for three channels of f32, to gray or to HSV.
    #[inline(always)]
    fn convert_floats<S: Simd>(&self, simd: S, program: Program, table: &[f32; 256]) -> bool {
        let (to_gray, to_colour) = (Program::of_floats(1), Program::of_floats(3));
        let numbers = &self.conversion.numbers.steps[0];
        match self.conversion.steps[..] {
            [Step::Matrix] if program == to_gray => apart!(simd, {
                let k = steps::factors(simd, numbers);
                self.each(
                    simd,
                    Program::of_floats(1),
                    table,
                    #[inline(always)]
                    |pixel| [steps::matrix(pixel, &k)[0]; 3],
                )
            }),
            [Step::ToHsv] if program == to_colour => apart!(simd, {
                let k = steps::factors(simd, numbers);
                self.each(
                    simd,
                    Program::of_floats(3),
                    table,
                    #[inline(always)]
                    |pixel| steps::to_hue(pixel, &k, false, false),
                )
            }),
            _ => return false,
        }
        true
    }

    /// The loop for a `program` with no alpha.
    #[inline(always)]
    fn each<S: Simd>(
        &self,
        simd: S,
        program: Program,
        table: &[f32; 256],
        steps: impl Fn(Channels<S>) -> Channels<S>,
    ) {
        let mover = self.mover(simd);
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
        let (mover, opaque) = (self.mover(simd), Bytes::join_blocks(simd, |_| opaque));
        for vector in self.vectors::<S>() {
            // SAFETY: the vector is one of the groups'.
            unsafe { mover.write(vector, 0, block.shuffle(mover.read(vector, 0), 0) | opaque) };
        }
    }

    /// Takes four vectors at a time, so that their results fill one. The last four may overlap the others.
    #[inline(always)]
    fn weigh_to_gray<S: Simd>(&self, simd: S) {
        let factors: Factors<S> = steps::factors(simd, &self.conversion.numbers.steps[0]);
        let (mover, count, output) = (self.mover(simd), self.vectors::<S>().end, self.outputs[0]);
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
