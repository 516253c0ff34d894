//! Tensor-core steps.

use super::Exec;
use super::access::Data;
use super::event::Observer;
use super::taint::{Mark, Unknown};
use crate::Cause;
use crate::alu::float::{half_to_single, single_to_half};
use crate::alu::row::{Row, lanes};
use crate::alu::{Words, vectorized};
use crate::ir::{Element, Instruction, Matrix, Product, ROW_ALIGNMENT};

/// The bits of an f32 that a tf32 keeps.
const TENSOR_BITS: u32 = !0x1fff;

type Sums = [[f64; 8]; 8];

impl<O: Observer> Exec<'_, '_, O> {
    pub fn matrix(&mut self, step: &Instruction<u16>, matrix: Matrix) {
        let active = self.file.active;
        if active != u32::MAX {
            self.report(Cause::PartOfWarp { arrived: active }, active, None);
        }
        match matrix {
            Matrix::Rows { .. } => return self.check_rows(step.inputs()),
            Matrix::Exchange => {}
            Matrix::Distribute { transposes } => self.rearrange(step, transposes, true),
            Matrix::Collect { transposes } => self.rearrange(step, transposes, false),
            Matrix::Multiply(product) => return self.multiply(step, product),
        }
        self.tell(|observer, actor| observer.lanes_met(actor, active, &Row::splat(u32::MAX)));
    }

    fn check_rows(&mut self, inputs: &[u16]) {
        let (at, pitch) = (self.addresses(inputs, 0), *self.file.get(inputs[2]));
        let is_bad = |address: &u64| !address.is_multiple_of(ROW_ALIGNMENT.into());
        let first_bad = lanes(self.file.active).find_map(|lane| {
            let rows = [at.get(lane), at.get(lane).wrapping_add(pitch[lane].into())];
            Some((lane, rows.into_iter().find(is_bad)?))
        });
        if let Some((lane, address)) = first_bad {
            self.report(Cause::Misaligned, 1 << lane, Some(address));
        }
    }

    fn rearrange(&mut self, step: &Instruction<u16>, transposes: bool, to_tiles: bool) {
        let tiles = if to_tiles { step.outputs } else { step.inputs }.into();
        let moved = |rows: &[Row; 4]| move_halves(rows, tiles, transposes, to_tiles);
        let Data { words, unknown } = self.collect(step.inputs());
        let unknown = unknown.map(|unknown| {
            let computed = if unknown.mark.computed == 0 { 0 } else { u32::MAX };
            Box::new(Unknown { bits: moved(&unknown.bits), mark: Mark { computed, ..unknown.mark } })
        });
        self.deliver(step.outputs(), &Data { words: moved(&words), unknown });
    }

    fn multiply(&mut self, step: &Instruction<u16>, product: Product) {
        let (factors, addend) = step.inputs().split_at(step.inputs().len() - product.addend.words_of_sums());
        let (left, right) = factors.split_at(factors.len() / 2);
        let words = vectorized(
            #[inline(always)]
            || {
                let mut sums = self.sums_in(addend, product.addend);
                let register = product.factors[0].words();
                for (left, right) in left.chunks(register).zip(right.chunks(register)) {
                    self.add_products(&mut sums, [left, right], product);
                }
                sums_as_words(&sums, product)
            },
        );
        let unknown = self.unknown_sums([left, right, addend], product);
        self.deliver(step.outputs(), &Data { words, unknown });
    }

    /// Each lane's element with this index, among those in some registers.
    #[inline(always)]
    fn elements(&self, registers: &[u16], element: Element, index: u32) -> [f64; 32] {
        let bit = index * element.bits();
        let (words, shift) = (self.file.get(registers[bit as usize / 32]).0, bit % 32);
        match element {
            Element::Half => words.map(|word| half_to_single(word >> shift).into()),
            Element::Brain => words.map(|word| f32::from_bits(word >> shift << 16).into()),
            Element::Tensor => words.map(|word| f32::from_bits(word & TENSOR_BITS).into()),
            Element::Single => words.map(|word| f32::from_bits(word).into()),
            Element::Double => {
                let high = self.file.get(registers[bit as usize / 32 + 1]);
                std::array::from_fn(|lane| {
                    f64::from_bits(u64::from(high[lane]) << 32 | u64::from(words[lane]))
                })
            }
            Element::Integer { .. } | Element::Bit => {
                let spare = 32 - element.bits();
                let is_signed = matches!(element, Element::Integer { signed: true, .. });
                words.map(|word| match word << (spare - shift) {
                    top if is_signed => (top.cast_signed() >> spare).into(),
                    top => (top >> spare).into(),
                })
            }
        }
    }

    #[inline(always)]
    fn sums_in(&self, registers: &[u16], element: Element) -> Sums {
        let pair = [self.elements(registers, element, 0), self.elements(registers, element, 1)];
        std::array::from_fn(|row| std::array::from_fn(|column| pair[column % 2][4 * row + column / 2]))
    }

    /// Adds the product of two tiles. PTX leaves the order and the rounding open, except for f64.
    #[inline(always)]
    fn add_products(&self, sums: &mut Sums, [left, right]: [&[u16]; 2], product: Product) {
        for index in 0..product.factors[0].in_register() {
            let left = self.elements(left, product.factors[0], index);
            let right = self.elements(right, product.factors[1], index);
            for quarter in 0..4 {
                let columns: [f64; 8] = std::array::from_fn(|column| right[4 * column + quarter]);
                for (row, sums) in sums.iter_mut().enumerate() {
                    let factor = left[4 * row + quarter];
                    for (sum, other) in sums.iter_mut().zip(columns) {
                        *sum = match product.is_exclusive {
                            true => *sum + (factor - other).abs(),
                            false => factor.mul_add(other, *sum),
                        };
                    }
                }
            }
        }
    }

    /// A sum is uninitialised if its addend is, or anything in its row or its column of the factors.
    fn unknown_sums(&self, [left, right, addend]: [&[u16]; 3], product: Product) -> Option<Box<Unknown>> {
        let (taint, all) = (&self.warp.taint, u32::MAX);
        if ![left, right, addend].iter().any(|registers| taint.touches(registers, all)) {
            return None;
        }
        let [rows, columns, mut mark] = [left, right, addend].map(|registers| taint.merged(registers, all));
        let has = |mark: &Mark, line: usize| mark.lanes >> (4 * line) & 0xf != 0;
        let mut bits = [Row::ZERO; 4];
        for index in 0..2 {
            let own = field(product.addend, index);
            let addend = Row::from_fn(|lane| {
                own.clone().fold(0, |any, (word, mask)| any | taint.bits(addend[word], all)[lane] & mask)
            });
            for lane in 0..32 {
                if addend[lane] != 0 || has(&rows, lane / 4) || has(&columns, lane % 4 * 2 + index) {
                    field(product.result, index).for_each(|(word, mask)| bits[word][lane] |= mask);
                }
            }
        }
        mark.merge(rows);
        mark.merge(columns);
        Some(Box::new(Unknown { bits, mark: Mark { computed: all, ..mark } }))
    }
}

/// The words of a lane's first or second sum, each with the bits that it has there.
fn field(element: Element, index: usize) -> impl Iterator<Item = (usize, u32)> + Clone {
    let first = index * element.bits() as usize / 32;
    let mask = if element == Element::Half { 0xffff << (16 * index) } else { u32::MAX };
    (first..first + element.words()).map(move |word| (word, mask))
}

#[inline(always)]
fn sums_as_words(sums: &Sums, product: Product) -> [Row; 4] {
    let mut rows = [Row::ZERO; 4];
    for (lane, pair) in sums.as_flattened().chunks_exact(2).enumerate() {
        let (first, second, mut words) = (pair[0], pair[1], [0; 4]);
        let half = |sum: f64| single_to_half((sum as f32).to_bits());
        match product.result {
            Element::Half => words[0] = half(first) | half(second) << 16,
            Element::Single => (first as f32, second as f32).put(&mut words, 0),
            Element::Double => (first, second).put(&mut words, 0),
            _ if product.saturates => (first as i32, second as i32).put(&mut words, 0),
            _ => (first as i64 as i32, second as i64 as i32).put(&mut words, 0),
        }
        rows.iter_mut().zip(words).for_each(|(row, word)| row[lane] = word);
    }
    rows
}

/// Moves 16-bit elements between lanes that hold a row each, and tiles.
fn move_halves(from: &[Row; 4], tiles: usize, transposes: bool, to_tiles: bool) -> [Row; 4] {
    let mut to = [Row::ZERO; 4];
    for tile in 0..tiles {
        for element in 0..64 {
            let (row, column) =
                if transposes { (element % 8, element / 8) } else { (element / 8, element % 8) };
            // Each is a word, a lane and a half.
            let in_row = (column / 2, 8 * tile + row, column % 2);
            let in_tile = (tile, element / 2, element % 2);
            let (source, target) = if to_tiles { (in_row, in_tile) } else { (in_tile, in_row) };
            to[target.0][target.1] |=
                (from[source.0][source.1] >> (16 * source.2) & 0xffff) << (16 * target.2);
        }
    }
    to
}
