//! Integer arithmetic.

use super::{Lowered, Lowering, UNSUPPORTED, Value};
use crate::alu::{integer, serial, vector};
use crate::ptx::{Class, Operand, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Half {
    Low,
    High,
    Wide,
}

impl Lowering<'_> {
    pub fn integer(&mut self, name: &str) -> Lowered {
        let ty = self.ty()?;
        let packs = matches!(name, "add" | "min" | "max");
        if !matches!(ty.class, Class::Signed | Class::Unsigned) || ty.bits < 16 || ty.count == 2 && !packs {
            return Err(UNSUPPORTED);
        }
        let value = match name {
            "add" | "addc" | "sub" | "subc" => self.add(name, ty)?,
            "mul" | "mad" | "madc" | "mul24" | "mad24" => self.multiply(name, ty)?,
            "div" | "rem" => self.divide(ty)?[usize::from(name == "rem")],
            "min" | "max" => self.min_max(name == "max", ty)?,
            "neg" | "abs" => {
                let (a, zero) = (self.source(1, ty)?, self.number(0));
                let negated = self.plain_sum(zero, a, true, ty);
                if name == "neg" { negated } else { self.extreme(a, negated, true, ty) }
            }
            "sad" => {
                let [a, b, c] = [self.source(1, ty)?, self.source(2, ty)?, self.source(3, ty)?];
                let (high, low) = (self.extreme(a, b, true, ty), self.extreme(a, b, false, ty));
                let difference = self.plain_sum(high, low, true, ty);
                self.plain_sum(difference, c, false, ty)
            }
            "dp4a" | "dp2a" => self.dot_product(name == "dp4a", ty)?,
            _ => return Err(UNSUPPORTED),
        };
        self.result(value)
    }

    fn plain_sum(&mut self, a: Value, b: Value, subtract: bool, ty: Type) -> Value {
        let alu = match (ty.words(), subtract) {
            (1, false) => integer::add(),
            (1, true) => integer::subtract(),
            (_, false) => integer::add_64(),
            (_, true) => integer::subtract_64(),
        };
        self.apply(alu, ty.words(), &[a, b], &[])
    }

    fn add(&mut self, name: &str, ty: Type) -> Lowered<Value> {
        if let ("add", base, &Operand::Integer(offset)) = (name, self.operand(1)?, self.operand(2)?)
            && let Some(address) = self.frame_address(base, offset)
        {
            return Ok(address);
        }
        let values = self.sources(2, ty)?;
        let (subtract, carry_in) = (name.starts_with("sub"), name.ends_with('c'));
        self.per_element(ty, &values, &|this, values| {
            Ok(this.sum(values[0], values[1], subtract, carry_in, ty))
        })
    }

    /// A sum or difference, with the `.sat` and `.cc` modifiers.
    fn sum(&mut self, a: Value, b: Value, subtract: bool, carry_in: bool, ty: Type) -> Value {
        if ty == Type::new(Class::Signed, 32) && self.flag("sat") {
            let saturating = serial!(Arithmetic, |a: i32, b: i32, subtract: bool| -> i32 {
                if subtract { a.saturating_sub(b) } else { a.saturating_add(b) }
            });
            let subtract = self.truth(subtract);
            return self.value(saturating, &[a[0], b[0], subtract]);
        }
        let carry_out = self.flag("cc");
        if !carry_in && !carry_out {
            return self.plain_sum(a, b, subtract, ty);
        }
        let step = match subtract {
            false => vector!(Arithmetic, |a: u32, b: u32, carry: u32| -> (u32, u32) {
                let (partial, sum) = (a.wrapping_add(b), a.wrapping_add(b).wrapping_add(carry));
                (sum, ((partial < a) | (sum < partial)).into())
            }),
            true => vector!(Arithmetic, |a: u32, b: u32, borrow: u32| -> (u32, u32) {
                (a.wrapping_sub(b).wrapping_sub(borrow), ((a < b) | (a.wrapping_sub(b) < borrow)).into())
            }),
        };
        let (mut carry, mut sum) = (if carry_in { self.instance.carry } else { self.word(0) }, a);
        for word in 0..ty.words() {
            [sum[word], carry] = self.value(step, &[a[word], b[word], carry]);
        }
        if carry_out {
            self.copy(self.instance.carry, carry);
        }
        sum
    }

    fn multiply(&mut self, name: &str, ty: Type) -> Lowered<Value> {
        let half =
            self.choice(&[("lo", Half::Low), ("hi", Half::High), ("wide", Half::Wide)]).ok_or(UNSUPPORTED)?;
        let [a, b] = [self.source(1, ty)?, self.source(2, ty)?];
        let total = Type { bits: if half == Half::Wide { 2 * ty.bits } else { ty.bits }, ..ty };
        if total.bits > 64 || name.ends_with("24") && total.bits != 32 {
            return Err(UNSUPPORTED);
        }
        let addend = if name.starts_with("mad") { Some(self.source(3, total)?) } else { None };
        if matches!(name, "mul" | "mad") && half == Half::Low && ty.bits <= 32 && self.modifiers.is_empty() {
            let [addend, _] = addend.unwrap_or_else(|| self.number(0));
            return Ok(self.value(integer::multiply_add(), &[a[0], b[0], addend]));
        }
        let product =
            self.product(a, b, half, if name.ends_with("24") { Type { bits: 24, ..ty } } else { ty });
        Ok(addend.map_or(product, |addend| self.sum(product, addend, false, name == "madc", total)))
    }

    fn product(&mut self, a: Value, b: Value, half: Half, ty: Type) -> Value {
        if ty.bits == 64 {
            let alu = match (half, ty.is_signed()) {
                (Half::Low, _) => integer::multiply_64(),
                (_, true) => {
                    serial!(Arithmetic, |a: i64, b: i64| -> i64 { ((a as i128 * b as i128) >> 64) as i64 })
                }
                (_, false) => {
                    serial!(Arithmetic, |a: u64, b: u64| -> u64 { ((a as u128 * b as u128) >> 64) as u64 })
                }
            };
            return self.apply(alu, 2, &[a, b], &[]);
        }
        let factors = [self.extend(a, ty), self.extend(b, ty)];
        let alu = if ty.is_signed() { integer::multiply_wide_signed() } else { integer::multiply_wide() };
        let whole = self.apply(alu, 1, &factors, &[]);
        match (half, ty.bits) {
            (Half::High, 32) => self.single(whole[1]),
            (Half::High, _) => {
                let sixteen = self.word(16);
                self.apply(integer::shift_right_64(), 2, &[whole], &[sixteen])
            }
            _ => whole,
        }
    }

    /// The quotient and the remainder.
    fn divide(&mut self, ty: Type) -> Lowered<[Value; 2]> {
        let values: Vec<_> = self.sources(2, ty)?.into_iter().map(|value| self.extend(value, ty)).collect();
        if ty.bits == 64 {
            let alu = if ty.is_signed() { integer::divide_signed_64() } else { integer::divide_64() };
            let [low, high, left_low, left_high] = self.many(alu, values.as_flattened());
            return Ok([[low, high], [left_low, left_high]]);
        }
        let alu = if ty.is_signed() { integer::divide_signed() } else { integer::divide() };
        Ok(self.apply(alu, 1, &values, &[]).map(|word| self.single(word)))
    }

    fn min_max(&mut self, larger: bool, ty: Type) -> Lowered<Value> {
        let (values, relu, zero) = (self.sources(2, ty)?, self.flag("relu"), self.number(0));
        self.per_element(ty, &values, &|this, values| {
            let chosen = this.extreme(values[0], values[1], larger, ty.element());
            Ok(if relu { this.extreme(chosen, zero, true, ty.element()) } else { chosen })
        })
    }

    pub fn extreme(&mut self, a: Value, b: Value, larger: bool, ty: Type) -> Value {
        let alu = match (ty.is_signed(), larger) {
            _ if ty.bits == 64 => {
                let first = self.less(a, b, larger, ty);
                return self.select(a, b, first, ty);
            }
            (false, false) => integer::minimum(),
            (false, true) => integer::maximum(),
            (true, false) => integer::minimum_signed(),
            (true, true) => integer::maximum_signed(),
        };
        let values = [self.extend(a, ty), self.extend(b, ty)];
        self.apply(alu, 1, &values, &[])
    }

    fn dot_product(&mut self, bytes: bool, first: Type) -> Lowered<Value> {
        /// The field of `bits` bits that starts at bit `from`.
        #[inline(always)]
        fn field(word: u32, from: u32, bits: u32, signed: bool) -> i32 {
            let top = word << (32 - from - bits);
            if signed { top as i32 >> (32 - bits) } else { (top >> (32 - bits)) as i32 }
        }
        let second = self.ty()?;
        let mut inputs = [self.source_word(1)?, self.source_word(2)?, self.source_word(3)?];
        let alu = if bytes {
            vector!(Arithmetic, |a: u32, b: u32, c: i32, a_signed: bool, b_signed: bool| -> i32 {
                let term = |from| field(a, from, 8, a_signed) * field(b, from, 8, b_signed);
                c.wrapping_add(term(0) + term(8) + term(16) + term(24))
            })
        } else {
            let shift = self.choice(&[("lo", 0), ("hi", 16)]).ok_or(UNSUPPORTED)?;
            inputs[1] = self.with(integer::shift_right(), inputs[1], shift);
            vector!(Arithmetic, |a: u32, b: u32, c: i32, a_signed: bool, b_signed: bool| -> i32 {
                let term = |from| field(a, 2 * from, 16, a_signed) * field(b, from, 8, b_signed);
                c.wrapping_add(term(0) + term(8))
            })
        };
        let signs = [self.truth(first.is_signed()), self.truth(second.is_signed())];
        Ok(self.value(alu, &[&inputs[..], &signs].concat()))
    }
}
