//! `mma`, `wmma`, `ldmatrix`, `stmatrix` and `movmatrix`.
//!
//! PTX leaves the layout of a `wmma` fragment open. Here it is that of `mma`, and a lane loads and stores its own
//! elements.

use super::operand::elements;
use super::{Lowered, Lowering, Reject, UNSUPPORTED, Value};
use crate::alu::integer;
use crate::ir::{Collective, Element, Manner, Matrix, Memory, Op, Product, Special, Virtual};
use crate::ptx::{Class, Type};

/// What one tile of sums costs, in ordinary instructions: a consumer Ampere card takes 32 cycles for two.
const TILE_COST: u32 = 16;
const MISFIT: Reject = Reject::Malformed("a fragment has the wrong number of registers");

#[derive(Clone, Copy)]
struct Shape {
    m: u32,
    n: u32,
    k: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Left,
    Right,
    Sums,
}

/// One matrix of an instruction, as the lanes hold it.
#[derive(Clone, Copy)]
struct Fragment {
    role: Role,
    element: Element,
    /// Its tiles: down, and across.
    tiles: [u32; 2],
    /// The elements that a lane holds of each tile.
    run: u32,
}

impl Fragment {
    fn new(role: Role, element: Element, shape: Shape) -> Lowered<Fragment> {
        let (rows, columns, run) = match role {
            Role::Left => (shape.m, shape.k, element.in_register()),
            Role::Right => (shape.n, shape.k, element.in_register()),
            Role::Sums if element.bits() >= 16 => (shape.m, shape.n, 2),
            Role::Sums => return Err(UNSUPPORTED),
        };
        // Volta's m8n8k4 of halves, which is four products in one, does not fit.
        let fits = rows.is_multiple_of(8) && columns.is_multiple_of(4 * run);
        let fragment = Fragment { role, element, tiles: [rows / 8, columns / (4 * run)], run };
        (fits && (1..=8).contains(&fragment.words())).then_some(fragment).ok_or(UNSUPPORTED)
    }

    fn tile_words(&self) -> usize {
        (self.run * self.element.bits() / 32) as usize
    }

    fn words(&self) -> usize {
        (self.tiles[0] * self.tiles[1]) as usize * self.tile_words()
    }

    /// The tiles in the order of their registers.
    fn order(&self) -> impl Iterator<Item = [u32; 2]> + use<> {
        let ([down, across], role) = (self.tiles, self.role);
        (0..down * across).map(move |index| match role {
            Role::Right => [index / across, index % across],
            _ => [index % down, index / down],
        })
    }

    fn tile<'w>(&self, words: &'w [Virtual], position: [u32; 2]) -> &'w [Virtual] {
        let index = self.order().position(|own| own == position).expect("the tile is within the fragment");
        &words[index * self.tile_words()..][..self.tile_words()]
    }

    fn register_type(&self) -> Type {
        Type::new(Class::Bits, 32 * self.element.words() as u32)
    }
}

fn shape_named(name: &str) -> Option<Shape> {
    let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let side = |text: &str| text.parse().ok().filter(|side| (1..=256).contains(side));
    Some(Shape { m: side(m)?, n: side(n)?, k: side(k)? })
}

fn element_named(name: &str) -> Option<Element> {
    Some(match name {
        "f16" => Element::Half,
        "bf16" => Element::Brain,
        "tf32" => Element::Tensor,
        "f32" => Element::Single,
        "f64" => Element::Double,
        "b1" => Element::Bit,
        "s4" | "u4" | "s8" | "u8" | "s32" => {
            Element::Integer { bits: name[1..].parse().ok()?, signed: name.starts_with('s') }
        }
        _ => return None,
    })
}

fn plain(bytes: u32, element_bytes: u32) -> Memory {
    Memory::new(0, bytes as u8, Manner { element_bytes: element_bytes as u8, ..Manner::default() })
}

impl Lowering<'_> {
    pub fn matrix(&mut self, name: &str) -> Lowered {
        if !(self.flag("sync") && self.flag("aligned")) {
            return Err(UNSUPPORTED);
        }
        let everyone = self.word(u32::MAX);
        self.emit(Op::Collective(Collective::WholeWarp), &[], &[everyone]);
        match name {
            "mma" | "wmma" if name == "mma" || self.flag("mma") => self.multiply_fragments(name == "wmma"),
            "wmma" => self.move_fragment(),
            _ => self.move_tiles(name),
        }
    }

    /// The words of an operand. A `wmma` factor of halves repeats them to fill eight registers.
    fn fragment_words(&mut self, index: usize, fragment: Fragment) -> Lowered<Vec<Virtual>> {
        let operand = self.operand(index)?;
        let words = self.pack(elements(operand), fragment.register_type())?;
        if words.len() >= fragment.words() { Ok(words) } else { Err(MISFIT) }
    }

    fn write_fragment(&mut self, fragment: Fragment, words: &[Virtual]) -> Lowered {
        let (registers, size) = (elements(self.operand(0)?), fragment.element.words());
        if registers.len() * size < words.len() {
            return Err(MISFIT);
        }
        let mut values = registers.iter().zip(words.chunks(size).cycle());
        values.try_for_each(|(register, words)| self.write(register, words))
    }

    fn kind_of_product(&mut self, is_wmma: bool) -> Lowered<Product> {
        let types: Vec<_> = std::iter::from_fn(|| self.modifier(element_named)).collect();
        let (result, factors, addend) = match types[..] {
            [result, addend] if is_wmma => (result, [Element::Half; 2], addend),
            [result, left, right, addend] if left.bits() == right.bits() => (result, [left, right], addend),
            _ => return Err(UNSUPPORTED),
        };
        let mut is_exclusive = false;
        match factors[0] {
            Element::Bit => {
                let operation = self.choice(&[("xor", true), ("and", false)]);
                is_exclusive = operation.filter(|_| self.flag("popc")).ok_or(UNSUPPORTED)?;
            }
            Element::Double => drop(self.flag("rn")),
            _ => {}
        }
        let saturates = matches!(result, Element::Integer { .. }) && self.flag("satfinite");
        Ok(Product { factors, addend, result, saturates, is_exclusive })
    }

    fn multiply_fragments(&mut self, is_wmma: bool) -> Lowered {
        let layouts = [(); 2].map(|()| self.choice(&[("row", true), ("col", false)]));
        let shape = self.modifier(shape_named).filter(|_| is_wmma || layouts == [Some(true), Some(false)]);
        let (shape, product) = (shape.ok_or(UNSUPPORTED)?, self.kind_of_product(is_wmma)?);
        let left = Fragment::new(Role::Left, product.factors[0], shape)?;
        let right = Fragment::new(Role::Right, product.factors[1], shape)?;
        let addend = Fragment::new(Role::Sums, product.addend, shape)?;
        let result = Fragment::new(Role::Sums, product.result, shape)?;
        let left_words = self.fragment_words(1, left)?;
        let right_words = self.fragment_words(2, right)?;
        let addend_words = self.fragment_words(3, addend)?;
        // A step has room for two words of each factor.
        let depths: Vec<_> = (0..left.tiles[1]).collect();
        let mut results = Vec::new();
        for [row, column] in result.order() {
            let (mut sums, mut product) = (addend.tile(&addend_words, [row, column]).to_vec(), product);
            for depths in depths.chunks(2 / left.tile_words()) {
                let lefts = depths.iter().flat_map(|&depth| left.tile(&left_words, [row, depth]));
                let rights = depths.iter().flat_map(|&depth| right.tile(&right_words, [column, depth]));
                let inputs: Vec<_> = lefts.chain(rights).chain(&sums).copied().collect();
                let count = result.tile_words();
                sums = self.produce(Op::Matrix(Matrix::Multiply(product)), count, &inputs)[..count].to_vec();
                product.addend = product.result;
                self.unit.blocks[self.unit.current].cost.all += TILE_COST;
            }
            results.extend(sums);
        }
        self.write_fragment(result, &results)
    }

    /// `wmma.load` and `wmma.store`.
    fn move_fragment(&mut self) -> Lowered {
        let stores = self.choice(&[("load", false), ("store", true)]).ok_or(UNSUPPORTED)?;
        let roles = [("a", Role::Left), ("b", Role::Right), ("c", Role::Sums), ("d", Role::Sums)];
        let role = self.choice(&roles).ok_or(UNSUPPORTED)?;
        let is_by_rows = self.choice(&[("row", true), ("col", false)]).ok_or(UNSUPPORTED)?;
        let (shape, element) = (self.modifier(shape_named), self.modifier(element_named));
        let fragment = Fragment::new(role, element.ok_or(UNSUPPORTED)?, shape.ok_or(UNSUPPORTED)?)?;
        // Whether the elements that a lane holds of a tile are neighbours in memory.
        let is_along = is_by_rows != (role == Role::Right);
        let bits = fragment.element.bits();
        if bits < 8 && !is_along {
            return Err(UNSUPPORTED);
        }
        let piece_bits = if is_along { bits.max(32) } else { bits };
        let addresses = self.piece_addresses(fragment, is_along, piece_bits, stores)?;
        let memory = plain(piece_bits / 8, piece_bits / 8);
        if stores {
            let words = self.fragment_words(1, fragment)?;
            for (bit, address) in (0..).step_by(piece_bits as usize).zip(addresses) {
                let mut piece = words[bit as usize / 32..][..piece_bits.div_ceil(32) as usize].to_vec();
                piece[0] = self.with(integer::shift_right(), piece[0], bit % 32);
                self.emit(Op::Store(memory), &[], &[&address, &piece[..]].concat());
            }
            return Ok(());
        }
        let mut words: Vec<Virtual> = Vec::new();
        for (bit, address) in (0..).step_by(piece_bits as usize).zip(addresses) {
            let piece = self.load_words(address, memory);
            match (bit % 32, words.last_mut()) {
                (shift @ 1.., Some(word)) => *word = self.insert(*word, piece[0], shift, piece_bits),
                _ => words.extend(&piece[..piece_bits.div_ceil(32) as usize]),
            }
        }
        self.emit(Op::Matrix(Matrix::Exchange), &[], &words);
        self.write_fragment(fragment, &words)
    }

    /// Where a lane's pieces of a fragment are, in the order of its registers.
    fn piece_addresses(
        &mut self,
        fragment: Fragment,
        is_along: bool,
        piece_bits: u32,
        stores: bool,
    ) -> Lowered<Vec<Value>> {
        let (bits, run, space) = (fragment.element.bits(), fragment.run, self.space());
        let (address, offset) = self.address(usize::from(!stores), space)?;
        let start = self.offset_by(address, offset.into());
        let stride = match self.operands.len() {
            3.. => self.source_word(2)?,
            _ => self.word(if is_along { 4 * run * fragment.tiles[1] } else { 8 * fragment.tiles[0] }),
        };
        let pitch = match bits {
            8.. => self.with(integer::shift_left(), stride, bits.ilog2() - 3),
            _ => self.with(integer::shift_right(), stride, 3 - bits.ilog2()),
        };
        self.emit(Op::Matrix(Matrix::Rows { are_written: stores }), &[], &[start[0], start[1], pitch]);
        let [lane, ..] = self.produce(Op::Special(Special::Lane), 1, &[]);
        let own_row = self.with(integer::shift_right(), lane, 2);
        let quarter = self.with(integer::and(), lane, 3);
        let mut addresses = Vec::new();
        for [down, across] in fragment.order() {
            for index in (0..run).step_by((piece_bits / bits) as usize) {
                let row = self.with(integer::add(), own_row, 8 * down);
                let terms = [quarter, self.word(run), self.word(4 * run * across + index)];
                let column = self.one(integer::multiply_add(), &terms);
                let (line, position) = if is_along { (row, column) } else { (column, row) };
                let bit = self.with(integer::shift_left(), position, bits.ilog2());
                let byte = self.with(integer::shift_right(), bit, 3);
                let (before, within) =
                    (self.value(integer::multiply_wide(), &[line, pitch]), self.single(byte));
                let line_start = self.apply(integer::add_64(), 2, &[start, before], &[]);
                addresses.push(self.apply(integer::add_64(), 2, &[line_start, within], &[]));
            }
        }
        Ok(addresses)
    }

    /// `ldmatrix`, `stmatrix` and `movmatrix`. Each of the first lanes loads or stores one row of a tile.
    fn move_tiles(&mut self, name: &str) -> Lowered {
        let (transposes, word) = (self.flag("trans"), Type::new(Class::Bits, 32));
        if !(self.flag("m8n8") && self.flag("b16")) {
            return Err(UNSUPPORTED);
        }
        if name == "movmatrix" {
            let tile = self.source_word(1)?;
            let rows = self.produce(Op::Matrix(Matrix::Collect { transposes: false }), 4, &[tile]);
            let [moved, zero, ..] = self.produce(Op::Matrix(Matrix::Distribute { transposes }), 1, &rows);
            return self.result([moved, zero]);
        }
        let count = self.choice(&[("x1", 1), ("x2", 2), ("x4", 4)]).ok_or(UNSUPPORTED)?;
        let (loads, space) = (name == "ldmatrix", self.space());
        let (address, offset) = self.address(usize::from(loads), space)?;
        let (memory, registers) =
            (Memory { offset, ..plain(16, 2) }, elements(self.operand(usize::from(!loads))?));
        if registers.len() != count {
            return Err(MISFIT);
        }
        let [lane, ..] = self.produce(Op::Special(Special::Lane), 1, &[]);
        let test = [lane, self.word(8 * count as u32), self.truth(false)];
        let has_row = self.one(integer::less(), &test);
        if !loads {
            let tiles = self.pack(registers, word)?;
            let row = self.produce(Op::Matrix(Matrix::Collect { transposes }), 4, &tiles);
            return self.when(has_row, &mut |this| {
                this.emit(Op::Store(memory), &[], &[&address, &row[..]].concat());
                Ok(())
            });
        }
        let (row, zero) = ([(); 4].map(|()| self.fresh(1)), self.word(0));
        row.iter().for_each(|&word| self.copy(word, zero));
        self.when(has_row, &mut |this| {
            this.emit(Op::Load(memory), &row, &address);
            Ok(())
        })?;
        let tiles = self.produce(Op::Matrix(Matrix::Distribute { transposes }), count, &row);
        self.unpack(registers, word, &tiles, 0)
    }
}
