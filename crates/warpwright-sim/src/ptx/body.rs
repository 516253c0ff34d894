//! The statements of a function.

use super::lexer::Token;
use super::module::{Name, Parser, RawLocation};
use super::{Function, Instruction, Operand, Register, Space};
use crate::Error;
use crate::hash::Map;

/// Deeper nesting of braces or operands is refused, which bounds recursion and the cost of a look-up.
const MAX_DEPTH: usize = 64;

/// The starts of the names of special registers.
const SPECIAL: &str = "tid ntid ctaid nctaid laneid warpid nwarpid smid nsmid gridid lanemask_ clock pm envreg \
    globaltimer total_smem_size dynamic_smem_size aggr_smem_size reserved_smem cluster nclusterid \
    is_explicit_cluster current_graph_exec";

/// The labels of one pair of braces, and the mentions that no inner pair could resolve.
#[derive(Default)]
struct Labels<'a> {
    defined: Map<&'a str, Label<'a>>,
    mentions: Vec<Mention<'a>>,
}

enum Label<'a> {
    Instruction(usize),
    List(Vec<&'a str>),
    Prototype,
}

struct Mention<'a> {
    name: &'a str,
    target: usize,
    line: u32,
}

/// The state of one function's body.
struct Body<'a, 'f> {
    function: &'f mut Function,
    labels: Vec<Labels<'a>>,
    location: Option<usize>,
    /// The latest `.loc` at each position, which is what `inlined_at` refers to.
    positions: Map<[u32; 3], usize>,
}

impl<'a> Parser<'a> {
    pub fn body(&mut self, function: &mut Function) -> Result<(), Error> {
        if self.lexer.token != Token::Mark('{') {
            return Err(self.lexer.expected("`{` or `;`"));
        }
        let mut body = Body { function, labels: Vec::new(), location: None, positions: Map::default() };
        loop {
            self.statement(&mut body)?;
            if body.labels.is_empty() {
                return Ok(());
            }
        }
    }

    fn statement(&mut self, body: &mut Body<'a, '_>) -> Result<(), Error> {
        match self.lexer.token {
            Token::Mark('{') if body.labels.len() == MAX_DEPTH => {
                Err(self.lexer.error("braces nest too deeply"))
            }
            Token::Mark('{') => {
                self.scopes.push(Map::default());
                body.labels.push(Labels::default());
                self.lexer.expect('{')
            }
            Token::Mark('}') => {
                self.scopes.pop();
                body.close_labels()?;
                self.lexer.expect('}')
            }
            Token::Mark(';') => self.lexer.expect(';'),
            Token::Dot("reg") => self.registers(body.function),
            Token::Dot("loc") => self.location(body),
            Token::Dot("pragma") => self.lexer.skip_statement(),
            Token::Dot("param" | "local" | "shared" | "global" | "const") => {
                let declared = self.variables(false)?.into_iter();
                body.function
                    .locals
                    .extend(declared.filter(|&v| self.module.variables[v].space == Space::Local));
                Ok(())
            }
            Token::Mark('@') | Token::Word(_) => self.instruction(body),
            _ => Err(self.lexer.expected("an instruction")),
        }
    }

    fn position(&mut self) -> Result<[u32; 3], Error> {
        Ok([self.lexer.count()?, self.lexer.count()?, self.lexer.count()?])
    }

    fn location(&mut self, body: &mut Body) -> Result<(), Error> {
        self.lexer.advance();
        let position = self.position()?;
        let mut inlined = None;
        if self.lexer.eat(',') {
            self.lexer.word()?;
            let name = self.lexer.word()?;
            self.lexer.offset()?;
            self.lexer.expect(',')?;
            self.lexer.word()?;
            let call = self.position()?;
            let known = body.positions.get(&call).copied();
            inlined = Some((name, known.unwrap_or_else(|| self.add_location(call, None))));
        }
        let index = self.add_location(position, inlined);
        body.positions.insert(position, index);
        // Line 0 marks code of no one line; the last real line serves a reader better.
        if position[1] != 0 {
            body.location = Some(index);
        }
        Ok(())
    }

    fn add_location(&mut self, position: [u32; 3], inlined: Option<(&'a str, usize)>) -> usize {
        self.locations.push(RawLocation { position, inlined });
        self.locations.len() - 1
    }

    fn label(&mut self, name: &'a str, body: &mut Body<'a, '_>) -> Result<(), Error> {
        let label = match self.lexer.token {
            Token::Dot("callprototype" | "calltargets") => {
                self.lexer.skip_statement()?;
                Label::Prototype
            }
            Token::Dot("branchtargets") => {
                self.lexer.advance();
                let mut names = vec![self.lexer.word()?];
                while self.lexer.eat(',') {
                    names.push(self.lexer.word()?);
                }
                Label::List(names)
            }
            _ => Label::Instruction(body.function.instructions.len()),
        };
        match body.innermost().defined.insert(name, label) {
            Some(_) => Err(self.lexer.error(format!("the label `{name}` is defined twice"))),
            None => Ok(()),
        }
    }

    fn instruction(&mut self, body: &mut Body<'a, '_>) -> Result<(), Error> {
        let line = self.lexer.line;
        let guard = if self.lexer.eat('@') { Some(self.operand(body, 0)?) } else { None };
        let name = self.lexer.word()?;
        if guard.is_none() && self.lexer.eat(':') {
            return self.label(name, body);
        }
        let opcode = *self.opcodes.entry(name).or_insert_with(|| {
            self.module.opcodes.push(name.into());
            self.module.opcodes.len() - 1
        });
        let operands = self.operands(body, ';', 0)?;
        if !name.starts_with("call") {
            for operand in &operands {
                if let Operand::Symbol(symbol, _) = *operand {
                    self.take_address(symbol);
                }
            }
        }
        body.function.instructions.push(Instruction {
            opcode,
            guard,
            operands,
            location: body.location,
            line,
        });
        Ok(())
    }

    fn operands(
        &mut self,
        body: &mut Body<'a, '_>,
        end: char,
        depth: usize,
    ) -> Result<Box<[Operand]>, Error> {
        let mut operands = Vec::new();
        while !self.lexer.eat(end) {
            if !operands.is_empty() && !self.lexer.eat(',') {
                return Err(self.lexer.expected(&format!("`,` or `{end}`")));
            }
            let mut operand = self.operand(body, depth)?;
            if self.lexer.eat('|') {
                operand = Operand::Pair(Box::new([operand, self.operand(body, depth)?]));
            }
            operands.push(operand);
        }
        Ok(operands.into())
    }

    fn operand(&mut self, body: &mut Body<'a, '_>, depth: usize) -> Result<Operand, Error> {
        if depth == MAX_DEPTH {
            return Err(self.lexer.error("an operand nests too deeply"));
        }
        match self.lexer.token {
            Token::Number(_) => return self.lexer.literal(),
            Token::Word(name) => return self.named(name, body),
            Token::Mark('!' | '-' | '{' | '(' | '[') => {}
            _ => return Err(self.lexer.expected("an operand")),
        }
        Ok(match self.lexer.advance() {
            Token::Mark('{') => Operand::Vector(self.operands(body, '}', depth + 1)?),
            Token::Mark('(') => Operand::List(self.operands(body, ')', depth + 1)?),
            Token::Mark('[') => {
                let mut parts = vec![self.operand(body, depth + 1)?];
                let offset = self.lexer.offset()?;
                self.lexer.eat(',');
                parts.extend(self.operands(body, ']', depth + 1)?);
                Operand::Address(parts.into(), offset)
            }
            Token::Mark('-') => super::lexer::negate(self.operand(body, depth + 1)?),
            _ => Operand::Negated(Box::new(self.operand(body, depth + 1)?)),
        })
    }

    fn named(&mut self, name: &'a str, body: &mut Body<'a, '_>) -> Result<Operand, Error> {
        let line = self.lexer.line;
        self.lexer.advance();
        let (stem, part) = name.split_once('.').map_or((name, None), |(stem, part)| (stem, Some(part)));
        let special = |name: &str| SPECIAL.split(' ').any(|start| name.starts_with(start));
        Ok(match (self.look_up(stem), part) {
            (Some(Name::Register(register)), None) => Operand::Register(register),
            (Some(Name::Register(register)), Some(part)) => Operand::Part(register, part.into()),
            (Some(Name::Symbol(symbol)), None) => Operand::Symbol(symbol, self.lexer.offset()?),
            _ if name == "_" => Operand::Sink,
            _ if name == "WARP_SZ" => Operand::Integer(32),
            _ if name.strip_prefix('%').is_some_and(special) => Operand::Special(name.into()),
            _ => {
                let target = body.function.targets.len();
                body.function.targets.push(Vec::new());
                body.innermost().mentions.push(Mention { name, target, line });
                Operand::Label(target)
            }
        })
    }

    fn look_up(&self, name: &str) -> Option<Name> {
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[prefix.len()..].parse::<u32>().ok();
        self.scopes.iter().rev().find_map(|scope| match (scope.get(prefix), number) {
            (Some(&Name::Registers(first, count)), Some(number)) if number < count => {
                let word = first.word + number * u32::from(first.bits).div_ceil(32);
                Some(Name::Register(Register { word, ..first }))
            }
            _ => scope.get(name).copied(),
        })
    }
}

impl<'a> Body<'a, '_> {
    fn innermost(&mut self) -> &mut Labels<'a> {
        self.labels.last_mut().expect("statements lie within braces")
    }

    fn close_labels(&mut self) -> Result<(), Error> {
        let Labels { defined, mentions } = self.labels.pop().expect("a brace is open");
        for mention in mentions {
            let undeclared =
                |name| Error::Syntax { line: mention.line, message: format!("`{name}` is not declared") };
            let instruction = |name| match defined.get(name) {
                Some(&Label::Instruction(index)) => Ok(index),
                _ => Err(undeclared(name)),
            };
            self.function.targets[mention.target] = match defined.get(mention.name) {
                Some(&Label::Instruction(index)) => vec![index],
                Some(Label::List(names)) => {
                    names.iter().copied().map(instruction).collect::<Result<_, _>>()?
                }
                Some(Label::Prototype) => Vec::new(),
                None if self.labels.is_empty() => return Err(undeclared(mention.name)),
                None => {
                    self.innermost().mentions.push(mention);
                    continue;
                }
            };
        }
        Ok(())
    }
}
