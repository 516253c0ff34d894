//! Reading an instruction's modifiers and operands, and emitting steps.
//!
//! Steps compute into fresh registers and copy to the destination last, so a destination that is also a
//! source needs no care. The optimiser removes the copies.

use super::{Lowered, Lowering, Reject, UNSUPPORTED, Value};
use crate::alu::row::truth;
use crate::alu::{Alu, integer};
use crate::ir::{Constant, Op, Special, Virtual};
use crate::optimize::instruction;
use crate::ptx::{Class, Operand, Register, Type, literal_bits};

impl<'a> Lowering<'a> {
    /// Consumes a modifier, if it is there.
    pub fn flag(&mut self, name: &str) -> bool {
        self.choice(&[(name, ())]).is_some()
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.modifier(|modifier| choices.iter().find(|choice| choice.0 == modifier).map(|choice| choice.1))
    }

    /// Consumes the first modifier that `read` understands.
    pub fn modifier<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.modifiers.iter().enumerate().find_map(|(index, m)| Some((index, read(m)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn peek_type(&self) -> Option<Type> {
        self.modifiers.iter().find_map(|modifier| Type::named(modifier))
    }

    /// Consumes the first type modifier. Only moves, loads and stores take 128 bits.
    pub fn ty(&mut self) -> Lowered<Type> {
        self.modifier(Type::named).filter(|ty| ty.bits <= 64).ok_or(UNSUPPORTED)
    }

    pub fn operand(&mut self, index: usize) -> Lowered<&'a Operand> {
        self.operands_used = self.operands_used.max(index + 1);
        self.operands.get(index).ok_or(Reject::Malformed("too few operands"))
    }

    pub fn word(&mut self, word: u32) -> Virtual {
        self.constants.intern(Constant::Word(word))
    }

    pub fn truth(&mut self, condition: bool) -> Virtual {
        self.word(truth(condition))
    }

    pub fn number(&mut self, bits: u64) -> Value {
        [self.word(bits as u32), self.word((bits >> 32) as u32)]
    }

    /// The first of `count` new registers.
    pub fn fresh(&mut self, count: u32) -> Virtual {
        self.unit.virtuals += count;
        self.unit.virtuals - count
    }

    pub fn emit(&mut self, op: Op, outputs: &[Virtual], inputs: &[Virtual]) {
        self.unit.blocks[self.unit.current].body.push(instruction(op, outputs, inputs, self.site));
    }

    /// Emits a step with `count` outputs. The rest of the array is zero.
    pub fn produce(&mut self, op: Op, count: usize, inputs: &[Virtual]) -> [Virtual; 4] {
        let mut outputs = [self.word(0); 4];
        outputs[..count].fill_with(|| self.fresh(1));
        self.emit(op, &outputs[..count], inputs);
        outputs
    }

    pub fn many(&mut self, alu: Alu, inputs: &[Virtual]) -> [Virtual; 4] {
        assert_eq!(inputs.len(), alu.inputs.into(), "an operation got the wrong number of inputs");
        self.produce(Op::Alu(alu), alu.outputs.into(), inputs)
    }

    pub fn value(&mut self, alu: Alu, inputs: &[Virtual]) -> Value {
        let [low, high, ..] = self.many(alu, inputs);
        [low, high]
    }

    pub fn one(&mut self, alu: Alu, inputs: &[Virtual]) -> Virtual {
        self.many(alu, inputs)[0]
    }

    /// An operation on a register and a constant.
    pub fn with(&mut self, alu: Alu, register: Virtual, constant: u32) -> Virtual {
        let constant = self.word(constant);
        self.one(alu, &[register, constant])
    }

    /// An operation on values of `words` words each, followed by single words.
    pub fn apply(&mut self, alu: Alu, words: usize, values: &[Value], extra: &[Virtual]) -> Value {
        let inputs: Vec<_> = values.iter().flat_map(|value| &value[..words]).chain(extra).copied().collect();
        self.value(alu, &inputs)
    }

    pub fn single(&mut self, word: Virtual) -> Value {
        [word, self.word(0)]
    }

    pub fn copy(&mut self, to: Virtual, from: Virtual) {
        self.emit(Op::Alu(integer::copy()), &[to], &[from]);
    }

    pub fn register(&self, register: Register, word: u32) -> Virtual {
        self.instance.first_register + register.word + word
    }

    /// An operand's bits, with anything above a narrow type left as it is.
    pub fn read(&mut self, operand: &Operand, ty: Type) -> Lowered<Value> {
        match operand {
            &Operand::Register(register) if register.bits > 32 => {
                Ok([self.register(register, 0), self.register(register, 1)])
            }
            &Operand::Register(register) => Ok(self.single(self.register(register, 0))),
            Operand::Negated(predicate) if ty == Type::PREDICATE => {
                let [predicate, _] = self.read(predicate, ty)?;
                Ok(self.value(integer::not(), &[predicate]))
            }
            &Operand::Symbol(symbol, offset) => self.symbol_value(symbol, offset),
            Operand::Special(name) => self.special(name),
            Operand::List(only) | Operand::Vector(only) if only.len() == 1 => self.read(&only[0], ty),
            _ => match literal_bits(operand, ty) {
                Some(bits) => Ok(self.number(bits)),
                None => Err(Reject::Malformed("an operand is not a value")),
            },
        }
    }

    pub fn source(&mut self, index: usize, ty: Type) -> Lowered<Value> {
        let operand = self.operand(index)?;
        self.read(operand, ty)
    }

    pub fn source_word(&mut self, index: usize) -> Lowered<Virtual> {
        Ok(self.source(index, Type::U32)?[0])
    }

    pub fn predicate(&mut self, index: usize) -> Lowered<Virtual> {
        Ok(self.source(index, Type::PREDICATE)?[0])
    }

    /// The operands after the destination.
    pub fn sources(&mut self, count: usize, ty: Type) -> Lowered<Vec<Value>> {
        (1..=count).map(|index| self.source(index, ty)).collect()
    }

    /// Extends a narrow integer to a word.
    pub fn extend(&mut self, value: Value, ty: Type) -> Value {
        let word = match ty.bits {
            1 | 32.. => return value,
            bits if ty.is_signed() => self.with(integer::extend_sign(), value[0], 32 - bits),
            bits => self.with(integer::and(), value[0], (1 << bits) - 1),
        };
        self.single(word)
    }

    /// Extends an integer to two words.
    pub fn extend_long(&mut self, value: Value, ty: Type) -> Value {
        match self.extend(value, ty) {
            long if ty.bits == 64 => long,
            [low, _] if ty.is_signed() => [low, self.with(integer::shift_right_signed(), low, 31)],
            [low, _] => self.single(low),
        }
    }

    pub fn write(&mut self, operand: &Operand, words: &[Virtual]) -> Lowered {
        match *operand {
            Operand::Sink => {}
            Operand::Register(register) if usize::from(register.bits).div_ceil(32) <= words.len() => {
                for (index, &word) in (0..u32::from(register.bits).div_ceil(32)).zip(words) {
                    self.copy(self.register(register, index), word);
                }
            }
            _ => return Err(Reject::Malformed("the destination is not a register of the right size")),
        }
        Ok(())
    }

    /// Writes a value of type `ty`, extended if the register is wider.
    pub fn write_extended(&mut self, operand: &Operand, value: Value, ty: Type) -> Lowered {
        let ty = if ty.count == 2 { Type::U32 } else { ty };
        let wider = matches!(operand, Operand::Register(register) if u32::from(register.bits) > ty.bits);
        let value = if wider { self.extend_long(value, ty) } else { value };
        self.write(operand, &value)
    }

    /// Writes the first operand.
    pub fn result(&mut self, value: Value) -> Lowered {
        let destination = self.operand(0)?;
        self.write(destination, &value)
    }

    /// Writes a first operand that may be `d|p`.
    pub fn result_pair(&mut self, first: Virtual, second: Virtual) -> Lowered {
        match self.operand(0)? {
            Operand::Pair(pair) => self.write(&pair[0], &[first]).and(self.write(&pair[1], &[second])),
            single => self.write(single, &[first]),
        }
    }

    /// Applies `scalar` to the values, or to each of their halves if the type is packed.
    pub fn per_element(
        &mut self,
        ty: Type,
        values: &[Value],
        scalar: &dyn Fn(&mut Self, &[Value]) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let low = scalar(self, values)?;
        if ty.count == 1 {
            return Ok(low);
        }
        let uppers: Vec<_> = values.iter().map(|&value| self.upper_half(value)).collect();
        let high = scalar(self, &uppers)?;
        Ok(self.value(integer::pack_halves(), &[low[0], high[0]]))
    }

    pub fn upper_half(&mut self, value: Value) -> Value {
        [self.with(integer::shift_right(), value[0], 16), value[1]]
    }

    /// Joins elements of type `ty` into words, the first element lowest.
    pub fn pack(&mut self, elements: &[Operand], ty: Type) -> Lowered<Vec<Virtual>> {
        let mut words = Vec::new();
        for (index, element) in (0..).zip(elements) {
            if let (128, &Operand::Register(register @ Register { bits: 128, .. })) = (ty.bits, element) {
                words.extend((0..4).map(|word| self.register(register, word)));
                continue;
            }
            let value = self.read(element, ty)?;
            match (index * ty.width() % 32, words.last_mut()) {
                (shift @ 1.., Some(word)) => *word = self.insert(*word, value[0], shift, ty.bits),
                _ => words.extend(value.get(..ty.words()).ok_or(UNSUPPORTED)?),
            }
        }
        Ok(words)
    }

    /// Replaces `bits` bits of `word`, from bit `shift`.
    pub fn insert(&mut self, word: Virtual, field: Virtual, shift: u32, bits: u32) -> Virtual {
        let moved = self.with(integer::shift_left(), field, shift);
        let mask = self.word(u32::MAX >> (32 - bits) << shift);
        self.one(integer::select(), &[moved, word, mask])
    }

    /// The reverse of `pack`, starting `first_bit` into the words.
    pub fn unpack(&mut self, elements: &[Operand], ty: Type, words: &[Virtual], first_bit: u32) -> Lowered {
        for (index, element) in (0..).zip(elements) {
            let bit = first_bit + index * ty.width();
            let own = &words[bit as usize / 32..][..ty.words()];
            let low = if bit.is_multiple_of(32) {
                own[0]
            } else {
                self.with(integer::shift_right(), own[0], bit % 32)
            };
            match ty.words() {
                1 => self.write_extended(element, [low, low], ty)?,
                _ => self.write(element, own)?,
            }
        }
        Ok(())
    }

    pub fn mov(&mut self) -> Lowered {
        let ty = self.modifier(Type::named).ok_or(UNSUPPORTED)?;
        let (to, from) = (self.operand(0)?, self.operand(1)?);
        let part = |operand: &Operand| match elements(operand).len() as u32 {
            1 => Ok(ty),
            count @ (2 | 4) if ty.width() >= 8 * count => Ok(Type::new(Class::Bits, ty.width() / count)),
            _ => Err(Reject::Malformed("the vector does not fit the type")),
        };
        let words = self.pack(elements(from), part(from)?)?;
        self.unpack(elements(to), part(to)?, &words, 0)
    }

    fn special(&mut self, name: &str) -> Lowered<Value> {
        let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&name| name == axis).map(|axis| axis as u8);
        let (special, high) = match (stem, axis) {
            ("%tid", Some(axis)) => (Special::Thread(axis), false),
            ("%ntid", Some(axis)) => (Special::BlockSize(axis), false),
            ("%ctaid", Some(axis)) => (Special::Block(axis), false),
            ("%nctaid", Some(axis)) => (Special::GridSize(axis), false),
            ("%laneid", None) => (Special::Lane, false),
            ("%warpid", None) => (Special::Warp, false),
            ("%nwarpid", None) => (Special::Warps, false),
            ("%smid", None) => (Special::Multiprocessor, false),
            ("%nsmid", None) => (Special::Multiprocessors, false),
            ("%dynamic_smem_size", None) => (Special::DynamicShared, false),
            ("%total_smem_size", None) => (Special::TotalShared, false),
            ("%clock" | "%clock64" | "%clock_hi", None) => (Special::Clock, stem.ends_with("hi")),
            ("%globaltimer" | "%globaltimer_lo" | "%globaltimer_hi", None) => {
                (Special::Timer, stem.ends_with("hi"))
            }
            ("%envreg1" | "%envreg2", None) => (Special::GridWorkspace, stem == "%envreg1"),
            ("%reserved_smem_offset_1", None) => return self.reserved_shared(),
            _ => return self.lane_mask(name).ok_or_else(|| Reject::Unsupported(Some(name.into()))),
        };
        let long = matches!(special, Special::Clock | Special::Timer | Special::GridWorkspace);
        let [low, upper, ..] = self.produce(Op::Special(special), 1 + usize::from(long), &[]);
        Ok(if high { self.single(upper) } else { [low, upper] })
    }

    fn lane_mask(&mut self, name: &str) -> Option<Value> {
        let (pattern, invert) = match name.strip_prefix("%lanemask_")? {
            "eq" => (1, false),
            "ge" => (!0, false),
            "gt" => (!1, false),
            "lt" => (!0, true),
            "le" => (!1, true),
            _ => return None,
        };
        let inputs = [self.word(pattern), self.produce(Op::Special(Special::Lane), 1, &[])[0]];
        let mask = self.value(integer::shift_left(), &inputs);
        Some(if invert { self.value(integer::not(), &mask[..1]) } else { mask })
    }
}

/// A vector's elements, or a scalar as one.
pub fn elements(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    }
}
