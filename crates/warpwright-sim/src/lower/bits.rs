//! Logic, shifts and bit fields.

use super::{Lowered, Lowering, UNSUPPORTED, Value};
use crate::alu::row::truth;
use crate::alu::{Alu, integer, serial, vector};
use crate::ptx::Type;

impl Lowering<'_> {
    pub fn bits(&mut self, name: &str) -> Lowered {
        let ty = self.ty()?;
        let any_width = matches!(name, "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr");
        let only_32 = matches!(name, "shf" | "lop3" | "prmt" | "bmsk" | "szext" | "fns");
        if ty.count == 2 || !any_width && ty.bits < 32 || only_32 && ty.bits != 32 {
            return Err(UNSUPPORTED);
        }
        let value = match name {
            "and" => self.wordwise(integer::and(), ty)?,
            "or" => self.wordwise(integer::or(), ty)?,
            "xor" => self.wordwise(integer::xor(), ty)?,
            "not" => self.wordwise(integer::not(), ty)?,
            "cnot" => {
                let (a, zero) = (self.source(1, ty)?, self.number(0));
                let is_zero = self.equal(a, zero, false, ty);
                [self.with(integer::and(), is_zero, 1), zero[1]]
            }
            "shl" | "shr" => self.shift(name == "shl", ty)?,
            "bfe" | "bfi" => self.field(name == "bfi", ty)?,
            "popc" | "clz" | "brev" | "bfind" => self.count(name, ty)?,
            _ => self.word_operation(name, ty)?,
        };
        self.result(value)
    }

    fn wordwise(&mut self, alu: Alu, ty: Type) -> Lowered<Value> {
        let (values, mut result) = (self.sources(alu.inputs.into(), ty)?, self.number(0));
        for word in 0..ty.words() {
            result[word] = self.one(alu, &values.iter().map(|value| value[word]).collect::<Vec<_>>());
        }
        Ok(result)
    }

    fn shift(&mut self, left: bool, ty: Type) -> Lowered<Value> {
        let (value, count) = (self.source(1, ty)?, self.source_word(2)?);
        let value = if left { value } else { self.extend(value, ty) };
        let alu = match (ty.words(), left, ty.is_signed()) {
            (1, true, _) => integer::shift_left(),
            (1, false, false) => integer::shift_right(),
            (1, false, true) => integer::shift_right_signed(),
            (_, true, _) => integer::shift_left_64(),
            (_, false, false) => integer::shift_right_64(),
            (_, false, true) => integer::shift_right_signed_64(),
        };
        Ok(self.apply(alu, ty.words(), &[value], &[count]))
    }

    fn field(&mut self, insert: bool, ty: Type) -> Lowered<Value> {
        let values = self.sources(1 + usize::from(insert), ty)?;
        let place = [self.source_word(values.len() + 1)?, self.source_word(values.len() + 2)?];
        let alu = match (insert, ty.bits, ty.is_signed()) {
            (false, 32, false) => vector!(Bits, |a: u32, from: u32, length: u32| -> u32 {
                a.unbounded_shr(from & 0xff) & !u32::MAX.unbounded_shl(length & 0xff)
            }),
            (false, 32, true) => vector!(Bits, |a: i32, from: u32, length: u32| -> i32 {
                let spare = 32 - (length & 0xff).clamp(1, 32);
                (a >> (from & 0xff).min(31) << spare >> spare) & truth(length & 0xff != 0) as i32
            }),
            (false, _, false) => serial!(Bits, |a: u64, from: u32, length: u32| -> u64 {
                a.unbounded_shr(from) & !u64::MAX.unbounded_shl(length)
            }),
            (false, _, true) => serial!(Bits, |a: i64, from: u32, length: u32| -> i64 {
                let spare = 64 - length.clamp(1, 64);
                if length == 0 { 0 } else { a >> from.min(63) << spare >> spare }
            }),
            (true, 32, _) => vector!(Bits, |a: u32, b: u32, from: u32, length: u32| -> u32 {
                let mask = (!u32::MAX.unbounded_shl(length & 0xff)).unbounded_shl(from & 0xff);
                a.unbounded_shl(from & 0xff) & mask | b & !mask
            }),
            (true, ..) => serial!(Bits, |a: u64, b: u64, from: u32, length: u32| -> u64 {
                let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(from);
                a.unbounded_shl(from) & mask | b & !mask
            }),
        };
        Ok(self.apply(alu, ty.words(), &values, &place))
    }

    fn count(&mut self, name: &str, ty: Type) -> Lowered<Value> {
        let value = self.source(1, ty)?;
        let (value, bits) = (self.extend_long(value, ty), self.word(ty.bits));
        let (alu, extra) = match name {
            "popc" => (serial!(Arithmetic, |a: u64| -> u32 { a.count_ones() }), vec![]),
            "clz" => (
                serial!(Arithmetic, |a: u64, bits: u32| -> u32 { a.leading_zeros() + bits - 64 }),
                vec![bits],
            ),
            "brev" => {
                (serial!(Bits, |a: u64, bits: u32| -> u64 { a.reverse_bits() >> (64 - bits) }), vec![bits])
            }
            _ => {
                let find = serial!(Arithmetic, |a: i64, bits: u32, signed: bool, as_shift: bool| -> u32 {
                    let top = (if signed && a < 0 { !a } else { a } as u64).checked_ilog2();
                    top.map_or(u32::MAX, |top| if as_shift { bits - 1 - top } else { top })
                });
                let as_shift = self.flag("shiftamt");
                (find, vec![bits, self.truth(ty.is_signed()), self.truth(as_shift)])
            }
        };
        Ok(self.apply(alu, 2, &[value], &extra))
    }

    fn word_operation(&mut self, name: &str, ty: Type) -> Lowered<Value> {
        let (alu, setting) = match name {
            "lop3" => (logic_table(), None),
            "fns" => (nth_set_bit(), None),
            "prmt" => self.permute(),
            _ => {
                let clamp = self.choice(&[("clamp", true), ("wrap", false)]).ok_or(UNSUPPORTED)?;
                let alu = match name {
                    "bmsk" => bit_mask(),
                    "szext" => extension(ty.is_signed()),
                    _ => funnel_shift(self.choice(&[("l", true), ("r", false)]).ok_or(UNSUPPORTED)?),
                };
                (alu, Some(truth(clamp)))
            }
        };
        let values = self.sources(usize::from(alu.inputs) - usize::from(setting.is_some()), ty)?;
        let setting = setting.map(|setting| self.word(setting));
        Ok(self.apply(alu, 1, &values, setting.as_slice()))
    }

    fn permute(&mut self) -> (Alu, Option<u32>) {
        let modes = [("f4e", 0), ("b4e", 1), ("rc8", 2), ("ecl", 3), ("ecr", 4), ("rc16", 5)];
        match self.choice(&modes) {
            None => {
                (vector!(Bits, |a: u32, b: u32, selector: u32| -> u32 { permuted(a, b, selector) }), None)
            }
            mode => {
                let alu = serial!(Bits, |a: u32, b: u32, choice: u32, mode: u32| -> u32 {
                    permuted(a, b, SELECTORS[mode as usize][choice as usize & 3])
                });
                (alu, mode)
            }
        }
    }
}

/// What the named modes of `prmt` select, for each value of the low two bits of its third operand.
const SELECTORS: [[u32; 4]; 6] = [
    [0x3210, 0x4321, 0x5432, 0x6543],
    [0x5670, 0x6701, 0x7012, 0x0123],
    [0x0000, 0x1111, 0x2222, 0x3333],
    [0x3210, 0x3211, 0x3222, 0x3333],
    [0x0000, 0x1110, 0x2210, 0x3210],
    [0x1010, 0x3232, 0x1010, 0x3232],
];

#[inline(always)]
fn permuted(a: u32, b: u32, selector: u32) -> u32 {
    let byte = |index: u32| {
        let choice = selector >> (4 * index);
        let byte = if choice & 4 == 0 { a } else { b } >> (8 * (choice & 3));
        (if choice & 8 == 0 { byte } else { truth(byte & 0x80 != 0) } & 0xff) << (8 * index)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}

fn logic_table() -> Alu {
    vector!(Bits, |a: u32, b: u32, c: u32, table: u32| -> u32 {
        let pick = |by: u32, set: u32, clear: u32| by & set | !by & clear;
        let pair = |first: u32| pick(c, truth(table & 2 << first != 0), truth(table & 1 << first != 0));
        pick(a, pick(b, pair(6), pair(4)), pick(b, pair(2), pair(0)))
    })
}

#[inline(always)]
fn amount(count: u32, clamp: bool) -> u32 {
    if clamp { count.min(32) } else { count & 31 }
}

fn funnel_shift(left: bool) -> Alu {
    match left {
        true => vector!(Bits, |low: u32, high: u32, count: u32, clamp: bool| -> u32 {
            high.unbounded_shl(amount(count, clamp)) | low.unbounded_shr(32 - amount(count, clamp))
        }),
        false => vector!(Bits, |low: u32, high: u32, count: u32, clamp: bool| -> u32 {
            low.unbounded_shr(amount(count, clamp)) | high.unbounded_shl(32 - amount(count, clamp))
        }),
    }
}

fn bit_mask() -> Alu {
    serial!(Arithmetic, |from: u32, length: u32, clamp: bool| -> u32 {
        (!u32::MAX.unbounded_shl(amount(length, clamp))).unbounded_shl(amount(from, clamp))
    })
}

fn extension(signed: bool) -> Alu {
    match signed {
        true => serial!(Bits, |a: i32, bits: u32, clamp: bool| -> i32 {
            a.unbounded_shl(32 - amount(bits, clamp)).unbounded_shr(32 - amount(bits, clamp))
        }),
        false => serial!(Bits, |a: u32, bits: u32, clamp: bool| -> u32 {
            a & !u32::MAX.unbounded_shl(amount(bits, clamp))
        }),
    }
}

fn nth_set_bit() -> Alu {
    serial!(Arithmetic, |mask: u32, base: u32, offset: i32| -> u32 {
        let (mut set, skip) = ((0..32).filter(|bit| mask >> bit & 1 != 0), offset.unsigned_abs() as usize);
        let found = match offset {
            0 => set.find(|&bit| bit == base),
            1.. => set.filter(|&bit| bit >= base).nth(skip - 1),
            _ => set.filter(|&bit| bit <= base).nth_back(skip - 1),
        };
        found.unwrap_or(u32::MAX)
    })
}
