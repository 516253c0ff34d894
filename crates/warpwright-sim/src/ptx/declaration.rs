//! Declarations of variables, parameters and registers.

use super::lexer::Token;
use super::module::{Name, Parser};
use super::{Function, Operand, Register, Relocation, Space, Symbol, Type, Variable};
use crate::Error;

const MAX_VARIABLE_BYTES: u64 = 1 << 40;
const MAX_PARAMETER_BYTES: u64 = 1 << 20;
const MAX_REGISTER_WORDS: u32 = 1 << 22;

/// What comes before the names of a declaration.
struct Head {
    space: Space,
    element: Type,
    vector: u64,
    align: u64,
}

impl<'a> Parser<'a> {
    fn declare(&mut self, name: &'a str, meaning: Name) {
        self.scopes.last_mut().expect("the module's scope stays").insert(name, meaning);
    }

    fn head(&mut self) -> Result<Head, Error> {
        let space = match self.lexer.advance() {
            Token::Dot("global") => Space::Global,
            Token::Dot("const") => Space::Constant,
            Token::Dot("shared") => Space::Shared,
            Token::Dot("local") => Space::Local,
            _ => Space::Parameter,
        };
        let (mut element, mut vector, mut align, mut pointer) = (None, 1, 1, false);
        while let Token::Dot(attribute) = self.lexer.token {
            self.lexer.advance();
            match attribute {
                // After `.ptr`, the space and alignment describe what the parameter points to.
                "ptr" => pointer = true,
                "global" | "const" | "shared" | "local" if pointer => {}
                "align" if pointer => drop(self.lexer.count()?),
                "align" => align = self.lexer.count()?.into(),
                "v2" => vector = 2,
                "v4" => vector = 4,
                "attribute" => {
                    self.lexer.expect('(')?;
                    self.lexer.advance();
                    self.lexer.expect(')')?;
                }
                _ => {
                    let named = Type::named(attribute);
                    element = Some(named.ok_or_else(|| self.unsupported(&format!(".{attribute}")))?);
                }
            }
        }
        let element =
            element.filter(|element| element.bits >= 8).ok_or_else(|| self.lexer.expected("a type"))?;
        if !u64::is_power_of_two(align) || align > 4096 {
            return Err(self.lexer.error(format!("{align} is not a valid alignment")));
        }
        Ok(Head { space, element, vector, align: align.max(vector * u64::from(element.width() / 8)) })
    }

    pub fn parameter(&mut self) -> Result<usize, Error> {
        let head = self.head()?;
        self.variable(&head, false)
    }

    /// A whole statement, which may declare several names.
    pub fn variables(&mut self, external: bool) -> Result<Vec<usize>, Error> {
        let head = self.head()?;
        let mut declared = vec![self.variable(&head, external)?];
        while self.lexer.eat(',') {
            declared.push(self.variable(&head, external)?);
        }
        self.lexer.expect(';')?;
        Ok(declared)
    }

    fn variable(&mut self, head: &Head, external: bool) -> Result<usize, Error> {
        let name = self.lexer.word()?;
        let mut bytes = head.vector * u64::from(head.element.width() / 8);
        while self.lexer.eat('[') {
            let length = if self.lexer.token == Token::Mark(']') { 0 } else { self.lexer.integer()? };
            bytes = bytes.saturating_mul(length as u64);
            self.lexer.expect(']')?;
        }
        if bytes > if head.space == Space::Parameter { MAX_PARAMETER_BYTES } else { MAX_VARIABLE_BYTES } {
            return Err(self.lexer.error(format!("`{name}` is too large")));
        }
        // A definition takes the place of an earlier `.extern` declaration, so that older mentions find it.
        let index = match self.declared(name) {
            Some(Name::Symbol(Symbol::Variable(index))) if self.scopes.len() == 1 => index,
            _ => self.module.variables.len(),
        };
        match self.scopes.len() {
            1 => self.declare_at_top(name, Symbol::Variable(index)),
            _ => self.declare(name, Name::Symbol(Symbol::Variable(index))),
        }
        let (space, align) = (head.space, head.align);
        let (initial, relocations) = (Vec::new(), Vec::new());
        let mut variable =
            Variable { name: name.into(), space, bytes, align, external, initial, relocations };
        if self.lexer.eat('=') {
            self.initializer(head.element, &mut variable)?;
        }
        match self.module.variables.get_mut(index) {
            Some(_) if external => {}
            Some(declared) => *declared = variable,
            None => self.module.variables.push(variable),
        }
        Ok(index)
    }

    fn initializer(&mut self, element: Type, variable: &mut Variable) -> Result<(), Error> {
        let mut depth = 0u32;
        loop {
            while self.lexer.eat('{') {
                depth += 1;
            }
            self.initial_element(element, variable)?;
            while depth > 0 && self.lexer.eat('}') {
                depth -= 1;
            }
            if depth == 0 {
                break;
            }
            self.lexer.expect(',')?;
        }
        if variable.bytes == 0 {
            variable.bytes = variable.initial.len() as u64;
        }
        if variable.initial.len() as u64 > variable.bytes {
            return Err(self.lexer.error(format!("`{}` has too many initial values", variable.name)));
        }
        Ok(())
    }

    fn initial_element(&mut self, element: Type, variable: &mut Variable) -> Result<(), Error> {
        let (offset, bytes) = (variable.initial.len(), element.width() as usize / 8);
        let mut value = 0;
        if let Token::Word(_) = self.lexer.token {
            variable.relocations.push(self.relocation(offset, bytes, 0)?);
        } else {
            value = literal_bits(&self.lexer.literal()?, element).unwrap_or_default();
            // `0xFF00(symbol)` is one byte of an address in a packed struct.
            if self.lexer.eat('(') {
                let shift = std::mem::take(&mut value).trailing_zeros() % 64;
                variable.relocations.push(self.relocation(offset, bytes, shift)?);
                self.lexer.expect(')')?;
            }
        }
        variable.initial.extend(&u128::from(value).to_le_bytes()[..bytes]);
        Ok(())
    }

    fn relocation(&mut self, offset: usize, bytes: usize, shift: u32) -> Result<Relocation, Error> {
        let mut name = self.lexer.word()?;
        if name == "generic" && self.lexer.eat('(') {
            name = self.lexer.word()?;
            self.lexer.expect(')')?;
        }
        let Some(&Name::Symbol(target)) = self.scopes.iter().rev().find_map(|scope| scope.get(name)) else {
            return Err(self.lexer.error(format!("`{name}` is not declared")));
        };
        self.take_address(target);
        Ok(Relocation { offset, bytes, shift, target, addend: self.lexer.offset()? })
    }

    pub fn take_address(&mut self, symbol: Symbol) {
        if let Symbol::Function(index) = symbol {
            self.module.functions[index].address_taken = true;
        }
    }

    pub fn registers(&mut self, function: &mut Function) -> Result<(), Error> {
        self.lexer.advance();
        let element = match self.lexer.token {
            Token::Dot(vector @ ("v2" | "v4")) => return Err(self.unsupported(&format!(".reg .{vector}"))),
            Token::Dot(name) => Type::named(name),
            _ => None,
        };
        let element = element.ok_or_else(|| self.lexer.expected("a type"))?;
        self.lexer.advance();
        loop {
            let name = self.lexer.word()?;
            let first = Register { word: function.words, bits: element.width() as u8 };
            let mut count = 1;
            if self.lexer.eat('<') {
                count = self.lexer.count()?;
                self.lexer.expect('>')?;
                self.declare(name, Name::Registers(first, count));
            } else {
                self.declare(name, Name::Register(first));
            }
            if matches!(name, "%SP" | "%SPL") {
                function.frame_pointers.push(first.word);
            }
            function.words = function.words.saturating_add(count.saturating_mul(element.words() as u32));
            if function.words > MAX_REGISTER_WORDS {
                return Err(self.lexer.error("too many registers"));
            }
            if !self.lexer.eat(',') {
                return self.lexer.expect(';');
            }
        }
    }
}

/// The bits of a literal as a value of type `ty`.
pub fn literal_bits(literal: &Operand, ty: Type) -> Option<u64> {
    Some(match *literal {
        Operand::Integer(value) if ty == Type::PREDICATE => 0u64.wrapping_sub((value != 0).into()),
        Operand::Integer(value) if ty == Type::F32 => (value as f32).to_bits().into(),
        Operand::Integer(value) if ty == Type::F64 => (value as f64).to_bits(),
        Operand::Integer(value) => value as u64,
        Operand::Single(bits) if ty == Type::F64 => f64::from(f32::from_bits(bits)).to_bits(),
        Operand::Single(bits) => bits.into(),
        Operand::Double(value) if ty.bits == 32 => (value as f32).to_bits().into(),
        Operand::Double(value) => value.to_bits(),
        _ => return None,
    })
}
