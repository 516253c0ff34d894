//! Loads, stores, atomics and addresses. Every access is lowered to a generic address.

use super::operand::elements;
use super::{Lowered, Lowering, Reject, UNSUPPORTED, Value};
use crate::alu::integer;
use crate::ir::{Atomic, Cache, Constant, Manner, Memory, MemoryOrder, Op, Scope, Strength, Virtual};
use crate::memory::PARAMETER_ADDRESS;
use crate::memory::layout::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::ptx::{Class, Operand, Space, Symbol, Type};

fn window(space: Option<Space>) -> Option<u32> {
    match space? {
        Space::Shared => Some(SHARED_WINDOW),
        Space::Local => Some(LOCAL_WINDOW),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    pub fn space(&mut self) -> Option<Space> {
        self.modifier(|modifier| match modifier {
            "global" => Some(Space::Global),
            "const" => Some(Space::Constant),
            "shared" | "shared::cta" => Some(Space::Shared),
            "local" => Some(Space::Local),
            "param" | "param::entry" | "param::func" => Some(Space::Parameter),
            _ => None,
        })
    }

    pub fn scope(&mut self) -> Option<Scope> {
        use Scope::{Block, Device, System};
        self.choice(&[("cta", Block), ("cluster", Block), ("gpu", Device), ("gl", Device), ("sys", System)])
    }

    pub fn memory_order(&mut self) -> Option<MemoryOrder> {
        self.choice(&[
            ("relaxed", MemoryOrder::RELAXED),
            ("acquire", MemoryOrder::ACQUIRE),
            ("release", MemoryOrder::RELEASE),
            ("acq_rel", MemoryOrder::BOTH),
        ])
    }

    /// Consumes cache hints, and the policy operand at `policy` that one of them brings.
    fn cache_hints(&mut self, policy: usize) -> Lowered<Cache> {
        if self.flag("L2::cache_hint") {
            self.operand(policy)?;
        }
        let cache = self.choice(&[("nc", Cache::ReadOnly)]);
        let cache = cache.or_else(|| self.choice(&[("cg", Cache::Bypassed), ("cv", Cache::Bypassed)]));
        let hint = |m: &str| {
            matches!(m, "ca" | "cg" | "cs" | "lu" | "wb" | "wt")
                || m.starts_with("L1::")
                || m.starts_with("L2::")
        };
        self.modifiers.retain(|modifier| !hint(modifier));
        Ok(cache.unwrap_or_default())
    }

    /// Consumes the scope and the memory order.
    fn manner(&mut self, atomic: bool) -> Manner {
        let scope = self.scope().unwrap_or(Scope::Device);
        let order = self.memory_order();
        let strength = match order {
            None if !atomic && self.flag("volatile") => Strength::Volatile,
            None if !atomic => {
                self.flag("weak");
                Strength::Plain
            }
            _ => Strength::Atomic(scope),
        };
        Manner { strength, order: order.unwrap_or_default(), ..Manner::default() }
    }

    fn bracketed(&mut self, index: usize) -> Lowered<(&'a Operand, i64)> {
        match self.operand(index)? {
            Operand::Address(parts, offset) if parts.len() == 1 => Ok((&parts[0], *offset)),
            _ => Err(Reject::Malformed("expected an address in brackets")),
        }
    }

    fn generic(&mut self, base: &Operand, space: Option<Space>) -> Lowered<Value> {
        let own = match *base {
            Operand::Symbol(Symbol::Variable(index), _) => Some(self.module.syntax.variables[index].space),
            _ => None,
        };
        let [low, high] = self.read(base, Type::U64)?;
        Ok([low, window(space.or(own)).map_or(high, |window| self.word(window))])
    }

    pub fn address(&mut self, index: usize, space: Option<Space>) -> Lowered<(Value, i32)> {
        let (base, offset) = self.bracketed(index)?;
        if let Some(address) = self.frame_address(base, offset) {
            return Ok((address, 0));
        }
        let address = self.generic(base, space)?;
        Ok(i32::try_from(offset)
            .map_or_else(|_| (self.offset_by(address, offset), 0), |offset| (address, offset)))
    }

    pub fn convert_address(&mut self) -> Lowered {
        let (to_space, space, _) = (self.flag("to"), self.space().ok_or(UNSUPPORTED)?, self.ty()?);
        let source = self.operand(1)?;
        let [low, high] = self.generic(source, Some(space))?;
        let address = if to_space && window(Some(space)).is_some() { self.single(low) } else { [low, high] };
        self.result(address)
    }

    pub fn is_space(&mut self) -> Lowered {
        // Without cluster launches, a cluster is one block.
        let space = self.space().or_else(|| self.flag("shared::cluster").then_some(Space::Shared));
        let [_, high] = self.source(1, Type::U64)?;
        let parameters = (PARAMETER_ADDRESS >> 32) as u32;
        let (first, count, invert) = match (space, window(space)) {
            (_, Some(window)) => (window, 1, false),
            (Some(Space::Parameter), _) => (parameters, 1, false),
            (Some(Space::Global), _) => (SHARED_WINDOW, 2, true),
            _ => return Err(UNSUPPORTED),
        };
        let inputs = [self.with(integer::subtract(), high, first), self.word(count), self.truth(invert)];
        let inside = self.value(integer::less(), &inputs);
        self.result(inside)
    }

    /// The type, the data operands and their total size.
    pub fn data(&mut self, index: usize) -> Lowered<(Type, &'a [Operand], u8)> {
        let count = self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
        let ty = self
            .modifier(Type::named)
            .filter(|ty| (8..=128).contains(&(ty.width() * count)))
            .ok_or(UNSUPPORTED)?;
        let data = elements(self.operand(index)?);
        if data.len() != count as usize || ty.bits < 8 {
            return Err(Reject::Malformed("the operand does not match the vector size"));
        }
        Ok((ty, data, (ty.width() * count / 8) as u8))
    }

    /// The variable and offset of a `.param` access by name.
    fn named_parameter(
        &mut self,
        index: usize,
        space: Option<Space>,
        ty: Type,
    ) -> Lowered<Option<(usize, usize)>> {
        match (space, self.bracketed(index)?) {
            (Some(Space::Parameter), (&Operand::Symbol(Symbol::Variable(variable), inner), outer)) => {
                let offset = u32::try_from(inner.wrapping_add(outer)).ok();
                let aligned = offset.filter(|offset| offset % (ty.width() / 8).min(4) == 0);
                Ok(aligned.map(|offset| (variable, offset as usize)))
            }
            _ => Ok(None),
        }
    }

    pub fn load(&mut self) -> Lowered {
        let (space, manner) = (self.space(), self.manner(false));
        let cache = self.cache_hints(2)?;
        let (ty, data, bytes) = self.data(0)?;
        if let Some((variable, offset)) = self.named_parameter(1, space, ty)? {
            let in_block = self.kernel_parameters.get(&variable).map(|parameter| parameter.offset + offset);
            let (start, length) = (in_block.unwrap_or(offset), usize::from(bytes));
            let aligned = start.is_multiple_of(ty.width().min(32) as usize / 8);
            if in_block.is_none() || aligned && start + length <= self.program.info.parameter_bytes {
                let word = |word: usize| match in_block {
                    Some(_) => Ok(self.constants.intern(Constant::Parameter(4 * word as u32))),
                    None => self.argument_word(variable, word),
                };
                let words: Vec<_> =
                    (start / 4..(start + length).div_ceil(4)).map(word).collect::<Lowered<_>>()?;
                return self.unpack(data, ty, &words, start as u32 % 4 * 8);
            }
        }
        let (address, offset) = self.address(1, space)?;
        let manner = Manner { cache, element_bytes: bytes / data.len() as u8, ..manner };
        let used_bytes = self.used_elements(data) as u8 * manner.element_bytes;
        let words = self.load_words(address, Memory { offset, bytes, used_bytes, manner });
        // A narrow load arrives zero-extended.
        let ty = if data.len() == 1 && ty.bits < 32 && !ty.is_signed() { Type::U32 } else { ty };
        self.unpack(data, ty, &words, 0)
    }

    /// How many of a load's elements there are, up to the last that optimised code mentions anywhere else.
    fn used_elements(&mut self, data: &[Operand]) -> usize {
        if self.program.debug || data.len() == 1 {
            return data.len();
        }
        let function = &self.module.syntax.functions[self.instance.function];
        let mentions = self.mentions.entry(self.instance.function).or_insert_with(|| function.mentions());
        let is_used = |element: &Operand| match element {
            Operand::Register(register) => mentions[register.word as usize] > 1,
            _ => false,
        };
        1 + data.iter().rposition(is_used).unwrap_or(0)
    }

    pub fn load_words(&mut self, address: Value, memory: Memory) -> [Virtual; 4] {
        self.produce(Op::Load(memory), memory.bytes.div_ceil(4).into(), &address)
    }

    pub fn store(&mut self) -> Lowered {
        let (space, manner) = (self.space(), self.manner(false));
        let cache = self.cache_hints(2)?;
        let (ty, data, bytes) = self.data(1)?;
        let words = self.pack(data, ty)?;
        if let Some((variable, offset)) =
            self.named_parameter(0, space, ty)?.filter(|at| self.is_argument(at.0))
        {
            let (shift, bits) = (offset as u32 % 4 * 8, u32::from(bytes).min(4) * 8);
            if shift + bits > 32 {
                return Err(Reject::Malformed("the parameter is misaligned"));
            }
            for (index, mut word) in (offset / 4..).zip(words) {
                if bits < 32 {
                    let old = self.argument_word(variable, index)?;
                    word = self.insert(old, word, shift, bits);
                }
                self.set_argument_word(variable, index, word)?;
            }
            return Ok(());
        }
        let (address, offset) = self.address(0, space)?;
        let manner = Manner { cache, element_bytes: bytes / data.len() as u8, ..manner };
        self.emit(Op::Store(Memory::new(offset, bytes, manner)), &[], &[&address, &words[..]].concat());
        Ok(())
    }

    /// Consumes the operation of `atom`, `red` or `redux`.
    pub fn combination(&mut self, ty: Type) -> Lowered<Atomic> {
        let add = match (ty.class, ty.bits) {
            (Class::Float, 16) => Atomic::AddHalves,
            (Class::Float, _) => Atomic::AddFloat,
            (Class::Brain, _) => Atomic::AddBrains,
            _ => Atomic::Add,
        };
        let signed = ty.is_signed();
        let choices = [
            ("add", add),
            ("min", Atomic::Minimum { signed }),
            ("max", Atomic::Maximum { signed }),
            ("inc", Atomic::Increment),
            ("dec", Atomic::Decrement),
            ("and", Atomic::And),
            ("or", Atomic::Or),
            ("xor", Atomic::Xor),
            ("exch", Atomic::Exchange),
            ("cas", Atomic::CompareAndSwap),
        ];
        self.choice(&choices).filter(|&chosen| chosen == add || !ty.is_float()).ok_or(UNSUPPORTED)
    }

    pub fn atomic(&mut self, returns: bool) -> Lowered {
        let (space, manner, ty) = (self.space(), self.manner(true), self.ty()?);
        let atomic = self.combination(ty)?;
        if ty.width() < 16 || ty.bits == 16 && ty.is_float() != self.flag("noftz") {
            return Err(UNSUPPORTED);
        }
        let (at, count) = (usize::from(returns), 1 + usize::from(atomic == Atomic::CompareAndSwap));
        self.cache_hints(at + count + 1)?;
        let (address, offset) = self.address(at, space)?;
        let mut inputs = address.to_vec();
        for index in 1..=count {
            inputs.extend(&self.source(at + index, ty)?[..ty.words()]);
        }
        let bytes = (ty.width() / 8) as u8;
        let manner = Manner { element_bytes: bytes, is_reduction: !returns, ..manner };
        let memory = Memory::new(offset, bytes, manner);
        let [low, high, ..] =
            self.produce(Op::Atomic(memory, atomic), if returns { ty.words() } else { 0 }, &inputs);
        if returns { self.result([low, high]) } else { Ok(()) }
    }

    pub fn copy_async(&mut self) -> Lowered {
        if !self.flag("async") {
            return Err(UNSUPPORTED);
        }
        if self.flag("mbarrier") && self.flag("arrive") {
            return self.arrive_after_copies();
        }
        let (commit, wait) = (Op::CommitCopies, Op::AwaitCopies);
        if let Some(steps) = self.choice(&[("commit_group", &[commit][..]), ("wait_all", &[commit, wait])]) {
            let none = self.word(0);
            steps.iter().for_each(|&step| self.emit(step, &[], &[none]));
            return Ok(());
        }
        if self.flag("wait_group") {
            let pending = self.source_word(0)?;
            self.emit(wait, &[], &[pending]);
            return Ok(());
        }
        let (Some(Space::Shared), Some(Space::Global)) = (self.space(), self.space()) else {
            return Err(UNSUPPORTED);
        };
        let &Operand::Integer(bytes @ (4 | 8 | 16)) = self.operand(2)? else { return Err(UNSUPPORTED) };
        let sized = self.operands.len() > 3 + usize::from(self.modifiers.contains(&"L2::cache_hint"));
        self.cache_hints(3 + usize::from(sized))?;
        let whole = self.word(bytes as u32);
        let length = match self.operands.get(3).filter(|_| sized) {
            Some(Operand::Register(ignore)) if ignore.bits == 1 => {
                let inputs = [self.word(0), whole, self.predicate(3)?];
                self.one(integer::select(), &inputs)
            }
            Some(_) => self.source_word(3)?,
            None => whole,
        };
        let ((to, to_offset), (from, from_offset)) =
            (self.address(0, Some(Space::Shared))?, self.address(1, None)?);
        let (to, from) = (self.offset_by(to, to_offset.into()), self.offset_by(from, from_offset.into()));
        self.emit(Op::CopyAsync { bytes: bytes as u8 }, &[], &[to[0], to[1], from[0], from[1], length]);
        Ok(())
    }
}
