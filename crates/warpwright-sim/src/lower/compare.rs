//! Comparison and selection.

use super::{Lowered, Lowering, UNSUPPORTED, Value};
use crate::alu::{Alu, float, integer};
use crate::ir::Virtual;
use crate::ptx::{Class, Operand, Type};

// The outcomes for which a comparison holds.
const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
pub const UNORDERED: u32 = 8;

/// The outcomes that a comparison's name accepts.
pub fn outcomes(name: &str) -> Option<u32> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => outcomes(name.strip_suffix('u').filter(|ordered| ordered.len() == 2)?)? | UNORDERED,
    })
}

impl Lowering<'_> {
    fn relate(&mut self, alu: Alu, a: Value, b: Value, invert: bool, ty: Type) -> Virtual {
        let (values, invert) = ([self.extend(a, ty), self.extend(b, ty)], self.truth(invert));
        self.apply(alu, ty.words(), &values, &[invert])[0]
    }

    pub fn equal(&mut self, a: Value, b: Value, invert: bool, ty: Type) -> Virtual {
        self.relate(if ty.bits == 64 { integer::equal_64() } else { integer::equal() }, a, b, invert, ty)
    }

    pub fn less(&mut self, a: Value, b: Value, invert: bool, ty: Type) -> Virtual {
        let alu = match (ty.bits == 64, ty.is_signed()) {
            (false, false) => integer::less(),
            (false, true) => integer::less_signed(),
            (true, false) => integer::less_64(),
            (true, true) => integer::less_signed_64(),
        };
        self.relate(alu, a, b, invert, ty)
    }

    pub fn select(&mut self, a: Value, b: Value, predicate: Virtual, ty: Type) -> Value {
        let mut chosen = self.number(0);
        for word in 0..ty.words() {
            chosen[word] = self.one(integer::select(), &[a[word], b[word], predicate]);
        }
        chosen
    }

    pub fn compare(&mut self, values: [Value; 2], accept: u32, flush: bool, ty: Type) -> Lowered<Virtual> {
        if ty.is_float() {
            let values = values.map(|value| self.computable(value, flush, ty));
            let (alu, accept) =
                (if ty.bits == 64 { float::compare_64() } else { float::compare() }, self.word(accept));
            return Ok(self.apply(alu, ty.words(), &values, &[accept])[0]);
        }
        let ([a, b], inverse) = (values, accept ^ (LESS | EQUAL | GREATER));
        Ok(match (accept, inverse) {
            (EQUAL, _) | (_, EQUAL) => self.equal(a, b, inverse == EQUAL, ty),
            (LESS, _) | (_, LESS) => self.less(a, b, inverse == LESS, ty),
            (GREATER, _) | (_, GREATER) => self.less(b, a, inverse == GREATER, ty),
            _ => return Err(UNSUPPORTED),
        })
    }

    /// The two answers of `set` or `setp`: the comparison and its inverse, or those of a packed type's halves.
    fn answers(&mut self, ty: Type) -> Lowered<[Virtual; 2]> {
        let (accept, flush) = (self.modifier(outcomes).ok_or(UNSUPPORTED)?, self.flag("ftz"));
        let values = [self.source(1, ty)?, self.source(2, ty)?];
        let first = self.compare(values, accept, flush, ty.element())?;
        let second = match self.operand(0)? {
            _ if ty.count == 2 => {
                let uppers = values.map(|value| self.upper_half(value));
                self.compare(uppers, accept, flush, ty.element())?
            }
            Operand::Pair(_) => self.one(integer::not(), &[first]),
            _ => first,
        };
        let logic: [(_, fn() -> Alu); 3] =
            [("and", integer::and), ("or", integer::or), ("xor", integer::xor)];
        let Some(logic) = self.choice(&logic) else { return Ok([first, second]) };
        let other = self.predicate(3)?;
        Ok([first, second].map(|answer| self.one(logic(), &[answer, other])))
    }

    pub fn set_predicate(&mut self) -> Lowered {
        let ty = self.ty()?;
        let [first, second] = self.answers(ty)?;
        self.result_pair(first, second)
    }

    pub fn set(&mut self) -> Lowered {
        let (result, ty) = (self.ty()?, self.ty()?);
        let answers = self.answers(ty)?;
        let answer = if ty.count == 2 { self.one(integer::pack_halves(), &answers) } else { answers[0] };
        let true_bits = match (result.class, result.bits) {
            (Class::Float, 32) => 1f32.to_bits(),
            (Class::Float, 16) => 0x3c00_3c00,
            (Class::Brain, _) => 0x3f80_3f80,
            (_, 16 | 32) => u32::MAX,
            _ => return Err(UNSUPPORTED),
        };
        let value = self.with(integer::and(), answer, true_bits);
        self.result_pair(value, value)
    }

    pub fn select_by_predicate(&mut self) -> Lowered {
        let ty = self.ty()?;
        let (a, b, predicate) = (self.source(1, ty)?, self.source(2, ty)?, self.predicate(3)?);
        let chosen = self.select(a, b, predicate, ty);
        self.result(chosen)
    }

    pub fn select_by_sign(&mut self) -> Lowered {
        let (ty, test, flush) = (self.ty()?, self.ty()?, self.flag("ftz"));
        let (a, b, tested) =
            (self.source(1, ty)?, self.source(2, ty)?, [self.source(3, test)?, self.number(0)]);
        let first = self.compare(tested, GREATER | EQUAL, flush, test)?;
        let chosen = self.select(a, b, first, ty);
        self.result(chosen)
    }
}
