//! The video instructions, scalar (`vadd`) and packed (`vadd2`, `vadd4`).
//!
//! Scalar forms on which a GPU departs from the ISA's text are unsupported: a merge into part of the
//! destination, and unsigned sums that saturate or shift.

use super::compare::{UNORDERED, outcomes};
use super::{Lowered, Lowering, Reject, UNSUPPORTED};
use crate::alu::{integer, serial};
use crate::ir::Virtual;
use crate::ptx::{Class, Operand, Type};

const OPERATIONS: [&str; 10] =
    ["vadd", "vsub", "vabsdiff", "vmin", "vmax", "vavrg", "vshl", "vshr", "vmad", "vset"];

/// What to do with the two fields, and where the result goes. It travels to the operation as a constant word.
#[derive(Clone, Copy)]
struct Step {
    /// An index into [`OPERATIONS`].
    operation: u32,
    /// The outcomes that `vset` accepts, or 1 for a shift that wraps.
    detail: u32,
    /// The width of each field of the result.
    bits: u32,
    signed: bool,
    saturate: bool,
}

impl Step {
    fn encode(self) -> u32 {
        let flags = u8::from(self.signed) | u8::from(self.saturate) << 1;
        u32::from_le_bytes([self.operation as u8, self.detail as u8, self.bits as u8, flags])
    }

    fn decode(word: u32) -> Step {
        let [operation, detail, bits, flags] = word.to_le_bytes().map(u32::from);
        Step { operation, detail, bits, signed: flags & 1 != 0, saturate: flags & 2 != 0 }
    }

    fn run(self, a: i64, b: i64) -> i64 {
        let shift = if self.detail == 1 { b & 31 } else { b.min(32) };
        let exact = match OPERATIONS[self.operation as usize] {
            "vadd" => a + b,
            "vsub" => a - b,
            "vabsdiff" => (a - b).abs(),
            "vmin" => a.min(b),
            "vmax" => a.max(b),
            "vavrg" => (a + b + i64::from(a + b >= 0)) >> 1,
            // The hardware keeps 34 bits.
            "vshl" => a << shift << 30 >> 30,
            "vshr" => a >> shift,
            _ => (self.detail >> (a.cmp(&b) as i32 + 1) & 1).into(),
        };
        self.clamp(exact.into()) as i64
    }

    fn is_disputed(self) -> bool {
        let sums = matches!(OPERATIONS[self.operation as usize], "vadd" | "vsub" | "vabsdiff");
        sums && self.saturate && !self.signed
    }

    fn clamp(self, value: i128) -> i128 {
        match (self.saturate, self.signed) {
            (false, _) => value,
            (true, true) => value.clamp(-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            (true, false) => value.clamp(0, (1 << self.bits) - 1),
        }
    }
}

/// Such as `b3210` or `h1`: the width of its fields, and their numbers from the lowest.
type Selector = (u32, Vec<u32>);

fn selector(text: &str) -> Lowered<Selector> {
    let (bits, digits) = match text.split_at_checked(1) {
        Some(("b", digits)) => (8, digits),
        Some(("h", digits)) => (16, digits),
        _ => (0, ""),
    };
    let fields: Option<Vec<u32>> = digits.chars().rev().map(|digit| digit.to_digit(64 / bits)).collect();
    Ok((
        bits,
        fields.filter(|fields| !fields.is_empty()).ok_or(Reject::Malformed("the selector is not valid"))?,
    ))
}

/// An operand without its selector, and the selector.
fn split(operand: &Operand) -> Lowered<(Operand, Option<Selector>)> {
    Ok(match operand {
        Operand::Part(register, part) => (Operand::Register(*register), Some(selector(part)?)),
        other => (other.clone(), None),
    })
}

impl Lowering<'_> {
    pub fn video(&mut self, name: &str) -> Lowered {
        let stem = name.trim_end_matches(['2', '4']);
        let operation = OPERATIONS.iter().position(|&known| known == stem).ok_or(UNSUPPORTED)? as u32;
        let (signed, detail) = match stem {
            "vset" => {
                (false, self.modifier(outcomes).filter(|&accept| accept < UNORDERED).ok_or(UNSUPPORTED)?)
            }
            _ => (self.ty()?.is_signed(), self.choice(&[("clamp", 0), ("wrap", 1)]).unwrap_or(0)),
        };
        let classes = [self.ty()?.class, self.ty()?.class];
        let step = Step { operation, detail, bits: 32, signed, saturate: self.flag("sat") };
        let result = match (&name[stem.len()..], stem) {
            ("", "vmad") => self.video_multiply(step, classes)?,
            ("", _) => self.video_scalar(step, classes)?,
            (_, "vshl" | "vshr" | "vmad") => return Err(UNSUPPORTED),
            ("2", _) => self.video_packed(Step { bits: 16, ..step }, classes)?,
            ("4", _) => self.video_packed(Step { bits: 8, ..step }, classes)?,
            _ => return Err(UNSUPPORTED),
        };
        let (destination, _) = split(self.operand(0)?)?;
        self.write(&destination, &[result])
    }

    /// One field of a word, extended to 64 bits.
    fn video_field(&mut self, word: Virtual, field: u32, ty: Type) -> [Virtual; 2] {
        let low = self.with(integer::shift_right(), word, field * ty.bits % 32);
        self.extend_long([low, low], ty)
    }

    fn video_operand(&mut self, operand: &Operand, class: Class) -> Lowered<[Virtual; 2]> {
        let (operand, part) = split(operand)?;
        let (bits, fields) = part.unwrap_or((32, vec![0]));
        let [word, _] = self.read(&operand, Type::U32)?;
        Ok(self.video_field(word, fields[0], Type::new(class, bits)))
    }

    fn video_step(&mut self, step: Step, fields: [[Virtual; 2]; 2]) -> [Virtual; 2] {
        let alu = serial!(Arithmetic, |a: i64, b: i64, step: u32| -> i64 { Step::decode(step).run(a, b) });
        let step = self.word(step.encode());
        self.apply(alu, 2, &fields, &[step])
    }

    fn video_scalar(&mut self, step: Step, classes: [Class; 2]) -> Lowered<Virtual> {
        let (a, b) = (self.operand(1)?, self.operand(2)?);
        if matches!(self.operand(0)?, Operand::Part(..)) || step.is_disputed() {
            return Err(UNSUPPORTED);
        }
        let fields = [self.video_operand(a, classes[0])?, self.video_operand(b, classes[1])?];
        let result = self.video_step(step, fields);
        let Some(second) = self.choice(&[("add", 0), ("min", 3), ("max", 4)]) else { return Ok(result[0]) };
        let other = self.operand(3)?;
        let other = self.video_operand(other, if step.signed { Class::Signed } else { Class::Unsigned })?;
        Ok(self.video_step(Step { operation: second, saturate: false, ..step }, [result, other])[0])
    }

    fn video_packed(&mut self, step: Step, classes: [Class; 2]) -> Lowered<Virtual> {
        let count = 32 / step.bits;
        let (mut words, mut choices) = ([0; 2], Vec::new());
        for (side, word) in words.iter_mut().enumerate() {
            let (operand, part) = split(self.operand(side + 1)?)?;
            *word = self.read(&operand, Type::U32)?[0];
            choices.push(
                part.map_or_else(|| (side as u32 * count..).take(count as usize).collect(), |part| part.1),
            );
        }
        let written = split(self.operand(0)?)?.1.map_or_else(|| (0..count).collect(), |part| part.1);
        let (mut result, accumulate) = (self.source_word(3)?, self.flag("add"));
        for index in written {
            let mut fields = [[0; 2]; 2];
            for side in 0..2 {
                let chosen =
                    choices[side].get(index as usize).filter(|&&field| field < 2 * count && index < count);
                let &field = chosen.ok_or(Reject::Malformed("the selector is not valid"))?;
                fields[side] = self.video_field(
                    words[(field / count) as usize],
                    field,
                    Type::new(classes[side], step.bits),
                );
            }
            let [field, _] = self.video_step(step, fields);
            result = match accumulate {
                true => self.one(integer::add(), &[result, field]),
                false => self.insert(result, field, index * step.bits, step.bits),
            };
        }
        Ok(result)
    }

    fn video_multiply(&mut self, step: Step, classes: [Class; 2]) -> Lowered<Virtual> {
        let mut negated = [false; 3];
        let mut operands = [self.operand(1)?, self.operand(2)?, self.operand(3)?];
        for (operand, negated) in operands.iter_mut().zip(&mut negated) {
            if let Operand::Negated(inner) = operand {
                (*operand, *negated) = (inner, true);
            }
        }
        let (negate_product, plus_one) = (negated[0] != negated[1], self.flag("po"));
        let signed = classes.contains(&Class::Signed) || negate_product || negated[2];
        let classes = [classes[0], classes[1], if signed { Class::Signed } else { Class::Unsigned }];
        let mut values = Vec::new();
        for (operand, class) in operands.into_iter().zip(classes) {
            values.push(self.video_operand(operand, class)?);
        }
        let shift = self.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
        if !signed && (step.saturate || shift > 0) {
            return Err(UNSUPPORTED);
        }
        let detail =
            u32::from(negate_product) | u32::from(negated[2]) << 1 | u32::from(plus_one) << 2 | shift << 3;
        let alu = serial!(Arithmetic, |a: i64, b: i64, c: i64, step: u32| -> u32 {
            let step = Step::decode(step);
            let sign = |bit: u32| if step.detail & bit == 0 { 1 } else { -1 };
            let sum = sign(1) * i128::from(a) * i128::from(b)
                + sign(2) * i128::from(c)
                + i128::from(step.detail >> 2 & 1);
            step.clamp(sum >> (step.detail >> 3)) as u32
        });
        let step = self.word(Step { detail, signed, ..step }.encode());
        Ok(self.apply(alu, 2, &values, &[step])[0])
    }
}
