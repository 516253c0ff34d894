//! Floating-point arithmetic. Rounding to nearest runs on the host's vector units, and the rest in integers.

use super::{Lowered, Lowering, UNSUPPORTED, Value};
use crate::alu::soft::{self, Format, Rounding, Target};
use crate::alu::{Alu, float, integer, serial};
use crate::ir::Virtual;
use crate::ptx::{Class, Type};

pub fn format(ty: Type) -> Format {
    match (ty.class, ty.bits) {
        (Class::Brain, _) => soft::BRAIN,
        (_, 16) => soft::HALF,
        (_, 32) => soft::SINGLE,
        _ => soft::DOUBLE,
    }
}

/// The modifiers that act on a result.
#[derive(Clone, Copy)]
pub struct Finish {
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
}

const APPROXIMATE: [&str; 6] = ["rsqrt", "sin", "cos", "lg2", "ex2", "tanh"];

fn approximate(function: u32, a: f64) -> f64 {
    let functions: [fn(f64) -> f64; 6] =
        [|a| 1.0 / a.sqrt(), f64::sin, f64::cos, f64::log2, f64::exp2, f64::tanh];
    let result = functions[function as usize](a);
    // This NaN narrows to the canonical one.
    if result.is_nan() { f64::from_bits(u64::MAX >> 1) } else { result }
}

impl Lowering<'_> {
    pub fn rounding(&mut self) -> Option<Rounding> {
        self.choice(&[
            ("rn", Rounding::Nearest),
            ("rz", Rounding::Zero),
            ("rm", Rounding::Down),
            ("rp", Rounding::Up),
        ])
    }

    pub fn finish_modifiers(&mut self) -> Finish {
        Finish { flush: self.flag("ftz"), saturate: self.flag("sat"), relu: self.flag("relu") }
    }

    pub fn target(&mut self, ty: Type, rounding: Rounding) -> Virtual {
        self.word(Target { format: format(ty), rounding }.encode())
    }

    pub fn flushed(&mut self, value: Value, flush: bool, ty: Type) -> Value {
        if flush { self.flush_below(value, value, 0, ty) } else { value }
    }

    /// Makes `value` zero where `probe` is under `2^doublings` times the smallest normal number.
    fn flush_below(&mut self, mut value: Value, probe: Value, doublings: u32, ty: Type) -> Value {
        let (exponent, sign): (u32, _) = match format(ty) {
            soft::HALF => (0x7c00, 0x8000),
            soft::BRAIN => (0x7f80, 0x8000),
            soft::SINGLE => (0x7f80_0000, 1 << 31),
            _ => (0x7ff0_0000, 1 << 31),
        };
        let top = ty.words() - 1;
        let inputs = [value[top], probe[top], self.word(exponent & exponent << doublings), self.word(sign)];
        value[top] = self.one(float::flush(), &inputs);
        value
    }

    /// The value as an f32, or an f64 as it is.
    pub fn computable(&mut self, value: Value, flush: bool, ty: Type) -> Value {
        let value = self.flushed(value, flush, ty);
        match format(ty) {
            soft::HALF => self.value(float::from_half(), &value[..1]),
            soft::BRAIN => [self.with(integer::shift_left(), value[0], 16), value[1]],
            _ => value,
        }
    }

    /// From the result of `computable` to f64.
    pub fn as_double(&mut self, value: Value, ty: Type) -> Value {
        if ty.bits == 64 { value } else { self.value(float::widen(), &value[..1]) }
    }

    /// Rounds an f32 or f64 to the type `to`.
    pub fn rounded(&mut self, value: Value, from: Type, to: Type, rounding: Rounding) -> Value {
        match (from.bits, format(to), rounding) {
            (64, soft::DOUBLE, _) | (32, soft::SINGLE, _) => value,
            (32, soft::DOUBLE, _) => self.as_double(value, from),
            (32, soft::HALF, Rounding::Nearest) => self.value(float::to_half(), &value[..1]),
            (64, soft::SINGLE, Rounding::Nearest) => self.value(float::narrow(), &value),
            _ => {
                let (double, target) = (self.as_double(value, from), self.target(to, rounding));
                let alu = if from.bits == 64 { float::soft_narrow() } else { float::soft_convert() };
                self.apply(alu, 2, &[double], &[target])
            }
        }
    }

    /// The reverse of `computable`.
    pub fn stored(&mut self, value: Value, ty: Type) -> Value {
        if ty.bits == 16 { self.rounded(value, Type::F32, ty, Rounding::Nearest) } else { value }
    }

    pub fn finish(&mut self, value: Value, finish: Finish, ty: Type) -> Value {
        let value = self.flushed(value, finish.flush, ty);
        if !finish.saturate && !finish.relu {
            return value;
        }
        let value = self.computable(value, false, ty);
        let (zero, yes) = (self.word(0), self.truth(true));
        let clamped = match (ty.bits, finish.saturate) {
            (64, _) => self.value(
                serial!(Arithmetic, |a: f64| -> f64 { if a > 0.0 { a.min(1.0) } else { 0.0 } }),
                &value,
            ),
            (_, true) => self.value(float::saturate(), &value[..1]),
            (_, false) => self.value(float::extreme(), &[value[0], zero, yes, yes]),
        };
        self.stored(clamped, ty)
    }

    pub fn float(&mut self, name: &str) -> Lowered {
        let packed = self.ty()?;
        let (ty, finish, rounding) =
            (packed.element(), self.finish_modifiers(), self.rounding().unwrap_or(Rounding::Nearest));
        let (approx, full, keep_nan) = (self.flag("approx"), self.flag("full"), self.flag("NaN"));
        let count = match name {
            "fma" | "mad" => 3,
            "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
            "neg" | "abs" | "rcp" | "sqrt" | "testp" => 1,
            _ if APPROXIMATE.contains(&name) && approx => 1,
            _ => return Err(UNSUPPORTED),
        };
        let values = self.sources(count, packed)?;
        if name == "testp" {
            return self.test_class(values[0], ty);
        }
        let result = self.per_element(packed, &values, &|this, raw| {
            let values: Vec<_> = raw.iter().map(|&value| this.computable(value, finish.flush, ty)).collect();
            let result = match name {
                "copysign" => return Ok(this.copy_sign(raw[0], raw[1], ty)),
                "neg" | "abs" => this.change_sign(values[0], name == "abs", ty),
                "min" | "max" => this.float_extreme(&values, name == "max", keep_nan, ty),
                "div" if approx && !full => this.quick_quotient(&values),
                "rcp" | "rsqrt" if ty.bits == 64 && finish.flush => {
                    this.coarse_double(values[0], name == "rsqrt")
                }
                _ => match APPROXIMATE.iter().position(|&function| function == name) {
                    Some(function) => this.transcendental(function as u32, values[0], ty),
                    None if finish.flush && matches!(name, "mul" | "fma" | "mad" | "div") => {
                        this.flushed_product(name, values, rounding, ty)
                    }
                    None => this.arithmetic(name, values, rounding, ty),
                },
            };
            Ok(this.finish(result, finish, ty))
        })?;
        self.result(result)
    }

    /// A GPU also flushes a result that is only normal because it was rounded to the coarser steps of the
    /// subnormals. Twice the result shows that, since it is rounded to full precision.
    fn flushed_product(&mut self, name: &str, mut values: Vec<Value>, rounding: Rounding, ty: Type) -> Value {
        let result = self.arithmetic(name, values.clone(), rounding, ty);
        for value in values.iter_mut().step_by(2) {
            *value = self.apply(float::add(), 1, &[*value; 2], &[]);
        }
        let doubled = self.arithmetic(name, values, rounding, ty);
        self.flush_below(result, doubled, 1, ty)
    }

    fn arithmetic(&mut self, name: &str, mut values: Vec<Value>, rounding: Rounding, ty: Type) -> Value {
        let one = |this: &mut Self, sign: f32| {
            this.number(if ty.bits == 64 { f64::from(sign).to_bits() } else { sign.to_bits().into() })
        };
        if name == "rcp" {
            values.insert(0, one(self, 1.0));
        }
        let (single, double, soft): (Alu, Alu, Alu) = match name {
            "add" => (float::add(), float::add_64(), float::soft_fused()),
            "sub" => (float::subtract(), float::subtract_64(), float::soft_fused()),
            "mul" => (float::multiply(), float::multiply_64(), float::soft_multiply()),
            "div" | "rcp" => (float::divide(), float::divide_64(), float::soft_divide()),
            "sqrt" => (float::square_root(), float::square_root_64(), float::soft_square_root()),
            _ => (float::fused(), float::fused_64(), float::soft_fused()),
        };
        // f32 has enough bits to spare that rounding twice gives the right f16, except after a fused operation.
        if rounding == Rounding::Nearest && (ty.bits > 16 || format(ty) == soft::HALF && values.len() < 3) {
            let result = self.apply(if ty.bits == 64 { double } else { single }, ty.words(), &values, &[]);
            return self.stored(result, ty);
        }
        if matches!(name, "add" | "sub") {
            values = vec![values[1], one(self, if name == "add" { 1.0 } else { -1.0 }), values[0]];
        }
        let doubles: Vec<_> = values.into_iter().map(|value| self.as_double(value, ty)).collect();
        let target = self.target(ty, rounding);
        self.apply(soft, 2, &doubles, &[target])
    }

    fn copy_sign(&mut self, sign: Value, mut magnitude: Value, ty: Type) -> Value {
        let (top, bit) = (ty.words() - 1, self.word(1 << ((ty.bits - 1) % 32)));
        magnitude[top] = self.one(integer::select(), &[sign[top], magnitude[top], bit]);
        magnitude
    }

    fn change_sign(&mut self, value: Value, absolute: bool, ty: Type) -> Value {
        let alu = match (ty.bits, absolute) {
            (64, true) => serial!(Arithmetic, |a: f64| -> f64 { a.abs() }),
            (64, false) => serial!(Arithmetic, |a: f64| -> f64 { -a }),
            (_, true) => crate::alu::vector!(Arithmetic, |a: f32| -> f32 { a.abs() }),
            (_, false) => crate::alu::vector!(Arithmetic, |a: f32| -> f32 { -a }),
        };
        let changed = self.value(alu, &value[..ty.words()]);
        self.stored(changed, ty)
    }

    fn float_extreme(&mut self, values: &[Value], larger: bool, keep_nan: bool, ty: Type) -> Value {
        let settings = [self.truth(larger), self.truth(keep_nan)];
        let chosen = match ty.bits {
            64 => self.apply(float::extreme_64(), 2, values, &settings[..1]),
            _ => self.apply(float::extreme(), 1, values, &settings),
        };
        self.stored(chosen, ty)
    }

    /// `div.approx` multiplies by a reciprocal that is zero for a huge divisor.
    fn quick_quotient(&mut self, values: &[Value]) -> Value {
        let alu = serial!(Arithmetic, |a: f32, b: f32| -> f32 {
            if b.abs() > 1.0 / f32::MIN_POSITIVE { a * 0f32.copysign(b) } else { a / b }
        });
        self.apply(alu, 1, values, &[])
    }

    /// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write only the high word.
    fn coarse_double(&mut self, [_, high]: Value, root: bool) -> Value {
        let alu = serial!(Arithmetic, |high: u32, root: bool| -> u32 {
            let a = f64::from_bits(u64::from(high) << 32);
            let result = 1.0 / if root { a.sqrt() } else { a };
            if result.is_nan() { crate::alu::NAN } else { (result.to_bits() >> 32) as u32 }
        });
        let root = self.truth(root);
        [self.word(0), self.one(alu, &[high, root])]
    }

    /// Gives the rounded true value, which is within every bound that the ISA states.
    fn transcendental(&mut self, function: u32, value: Value, ty: Type) -> Value {
        let (double, function) = (self.as_double(value, ty), self.word(function));
        let alu = serial!(Arithmetic, |a: f64, function: u32| -> f64 { approximate(function, a) });
        let result = self.apply(alu, 2, &[double], &[function]);
        self.rounded(result, Type::F64, ty, Rounding::Nearest)
    }

    fn test_class(&mut self, value: Value, ty: Type) -> Lowered {
        // A bit for each of: zero, subnormal, normal, infinite, NaN.
        let tests = [
            ("finite", 7),
            ("infinite", 8),
            ("number", 15),
            ("notanumber", 16),
            ("normal", 5),
            ("subnormal", 2),
        ];
        let accept = self.choice(&tests).filter(|_| ty.bits > 16).ok_or(UNSUPPORTED)?;
        let alu = serial!(Arithmetic, |a: f64, smallest: f64, accept: u32| -> bool {
            let steps = [a != 0.0, a.abs() >= smallest, a.is_infinite()];
            accept >> if a.is_nan() { 4 } else { steps.iter().filter(|&&step| step).count() } & 1 != 0
        });
        let smallest = if ty.bits == 64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let (values, accept) =
            ([self.as_double(value, ty), self.number(smallest.to_bits())], self.word(accept));
        let answer = self.apply(alu, 2, &values, &[accept]);
        self.result(answer)
    }
}
