//! `cvt`.

use super::float::{Finish, format};
use super::{Lowered, Lowering, UNSUPPORTED, Value};
use crate::alu::soft::{self, Rounding, Target};
use crate::alu::{Alu, NAN, integer, serial, vector};
use crate::ptx::{Class, Type};

fn range(ty: Type) -> (i128, i128) {
    if ty.is_signed() { (-1 << (ty.bits - 1), (1 << (ty.bits - 1)) - 1) } else { (0, (1 << ty.bits) - 1) }
}

impl Lowering<'_> {
    pub fn convert(&mut self) -> Lowered {
        if self.flag("pack") {
            return self.convert_and_pack();
        }
        if self.flag("tf32") && self.flag("f32") {
            return self.convert_to_tensor();
        }
        let (to, from, finish) = (self.ty()?, self.ty()?, self.finish_modifiers());
        let pair = to.count == 2 && to.is_float() && from == Type::F32;
        if to.bits < 8 || from.bits < 8 || from.count == 2 || to.count == 2 && !pair {
            return Err(UNSUPPORTED);
        }
        let (value, rounding) = (self.source(1, from)?, self.rounding());
        let value = match (from.is_float(), to.is_float()) {
            (false, false) if finish.saturate => self.clamp(value, from, range(to)),
            (false, false) if to.bits <= from.bits => value,
            (false, false) => self.extend_long(value, from),
            (false, true) => {
                let value = self.integer_to_float(value, from, to, rounding.ok_or(UNSUPPORTED)?);
                self.finish(value, Finish { flush: false, ..finish }, to)
            }
            (true, false) => self.float_to_integer(value, from, to, finish.flush)?,
            (true, true) if pair => {
                let halves = [self.source(2, from)?, value];
                let halves =
                    halves.map(|half| self.float_to_float(half, from, to.element(), rounding, finish)[0]);
                self.value(integer::pack_halves(), &halves)
            }
            (true, true) => self.float_to_float(value, from, to, rounding, finish),
        };
        let destination = self.operand(0)?;
        self.write_extended(destination, value, to)
    }

    /// Rounds an f32 to the ten bits of fraction that tensor cores use.
    fn convert_to_tensor(&mut self) -> Lowered {
        let away = vector!(Arithmetic, |a: u32| -> u32 {
            (if f32::from_bits(a).is_finite() { a + 0x1000 } else { a }) & !0x1fff
        });
        let even = vector!(Arithmetic, |a: u32| -> u32 {
            (if f32::from_bits(a).is_nan() { NAN } else { a + 0xfff + (a >> 13 & 1) }) & !0x1fff
        });
        let cut = vector!(Arithmetic, |a: u32| -> u32 {
            (if f32::from_bits(a).is_nan() { NAN } else { a }) & !0x1fff
        });
        let alu = self.choice(&[("rna", away), ("rn", even), ("rz", cut)]).ok_or(UNSUPPORTED)?;
        let value = self.source(1, Type::F32)?;
        let rounded = self.value(alu, &value[..1]);
        self.result(rounded)
    }

    /// Clamps an integer, and extends it to two words.
    fn clamp(&mut self, mut value: Value, ty: Type, (low, high): (i128, i128)) -> Value {
        for (bound, needed, larger) in [(low, low > range(ty).0, true), (high, high < range(ty).1, false)] {
            if needed {
                let bound = self.number(bound as u64);
                value = self.extreme(value, bound, larger, ty);
            }
        }
        self.extend_long(value, ty)
    }

    fn convert_and_pack(&mut self) -> Lowered {
        let narrow = |name: &str| {
            let class = if name.starts_with('s') { Class::Signed } else { Class::Unsigned };
            let bits =
                name.strip_prefix(['s', 'u'])?.parse().ok().filter(|bits| [2, 4, 8, 16].contains(bits))?;
            Some(Type::new(class, bits))
        };
        let to = self.modifier(narrow).filter(|_| self.flag("sat") && self.flag("s32")).ok_or(UNSUPPORTED)?;
        let mut packed = self.word(0);
        if to.bits < 16 && self.flag("b32") {
            let rest = self.source_word(3)?;
            packed = self.with(integer::shift_left(), rest, 2 * to.bits);
        }
        for (index, shift) in [(2, 0), (1, to.bits)] {
            let from = Type::new(Class::Signed, 32);
            let value = self.source(index, from)?;
            let [clamped, _] = self.clamp(value, from, range(to));
            packed = self.insert(packed, clamped, shift, to.bits);
        }
        self.result_pair(packed, packed)
    }

    fn integer_to_float(&mut self, value: Value, from: Type, to: Type, rounding: Rounding) -> Value {
        let value = self.extend_long(value, from);
        let signed = from.is_signed() || from.bits < 32;
        // An integer that f32 must round is beyond the range of f16.
        if from.bits <= 32 && rounding == Rounding::Nearest && format(to) != soft::BRAIN {
            let alu = match (to.bits, signed) {
                (64, true) => vector!(Arithmetic, |a: i32| -> f64 { a.into() }),
                (64, false) => vector!(Arithmetic, |a: u32| -> f64 { a.into() }),
                (_, true) => vector!(Arithmetic, |a: i32| -> f32 { a as f32 }),
                (_, false) => vector!(Arithmetic, |a: u32| -> f32 { a as f32 }),
            };
            let converted = self.value(alu, &value[..1]);
            return self.stored(converted, to);
        }
        let alu = serial!(Arithmetic, |a: i64, signed: bool, to: u32| -> u64 {
            let magnitude = if signed { a.unsigned_abs() } else { a as u64 };
            Target::decode(to).round(signed && a < 0, magnitude.into(), 0)
        });
        let settings = [self.truth(signed), self.target(to, rounding)];
        self.apply(alu, 2, &[value], &settings)
    }

    /// Consumes `.rni` or its like, and gives that rounding of an f32 or f64.
    fn integral(&mut self, ty: Type) -> Option<Alu> {
        let mode = self.choice(&[("rni", 0), ("rzi", 1), ("rmi", 2), ("rpi", 3)])?;
        Some(match (ty.bits, mode) {
            (64, 0) => vector!(Arithmetic, |a: f64| -> f64 { a.round_ties_even() }),
            (64, 1) => vector!(Arithmetic, |a: f64| -> f64 { a.trunc() }),
            (64, 2) => vector!(Arithmetic, |a: f64| -> f64 { a.floor() }),
            (64, _) => vector!(Arithmetic, |a: f64| -> f64 { a.ceil() }),
            (_, 0) => vector!(Arithmetic, |a: f32| -> f32 { a.round_ties_even() }),
            (_, 1) => vector!(Arithmetic, |a: f32| -> f32 { a.trunc() }),
            (_, 2) => vector!(Arithmetic, |a: f32| -> f32 { a.floor() }),
            (_, _) => vector!(Arithmetic, |a: f32| -> f32 { a.ceil() }),
        })
    }

    fn float_to_integer(&mut self, value: Value, from: Type, to: Type, flush: bool) -> Lowered<Value> {
        let (value, round) = (self.computable(value, flush, from), self.integral(from).ok_or(UNSUPPORTED)?);
        let whole = self.apply(round, from.words(), &[value], &[]);
        let signed = Type::new(Class::Signed, 32);
        if from.bits <= 32 && range(to).1 <= range(signed).1 {
            let converted = self.value(vector!(Arithmetic, |a: f32| -> i32 { a as i32 }), &whole[..1]);
            return Ok(self.clamp(converted, signed, range(to)));
        }
        let alu = serial!(Arithmetic, |a: f64, low: i64, high: u64, nan: u64| -> u64 {
            match a {
                ..0.0 => (a as i64).max(low) as u64,
                0.0.. => (a as u64).min(high),
                _ => nan,
            }
        });
        let nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
        let (low, high) = range(to);
        let values = [
            self.as_double(whole, from),
            self.number(low as u64),
            self.number(high as u64),
            self.number(nan),
        ];
        Ok(self.apply(alu, 2, &values, &[]))
    }

    fn float_to_float(
        &mut self,
        value: Value,
        from: Type,
        to: Type,
        rounding: Option<Rounding>,
        finish: Finish,
    ) -> Value {
        let mut value = self.computable(value, finish.flush && from == Type::F32 && to.bits > 16, from);
        if finish.flush && (from, to) == (Type::F32, Type::F32) {
            value = self.value(vector!(Arithmetic, |a: f32| -> f32 { a }), &value[..1]);
        }
        if let Some(round) = self.integral(from) {
            value = self.apply(round, from.words(), &[value], &[]);
        }
        let computed = if from.bits == 64 { Type::F64 } else { Type::F32 };
        let value = self.rounded(value, computed, to, rounding.unwrap_or(Rounding::Nearest));
        self.finish(value, Finish { flush: finish.flush && to == Type::F32, ..finish }, to)
    }
}
