//! The top level of a module: its header, functions, variables and debugging tables.

use std::sync::Arc;

use super::lexer::{Lexer, Token};
use super::{Function, Location, Module, Register, Symbol};
use crate::Error;
use crate::hash::Map;

/// What a name stands for.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Symbol(Symbol),
    Register(Register),
    /// `%r<count>`, by its first register.
    Registers(Register, u32),
}

/// A `.loc` whose file and function names come later in the text.
pub(super) struct RawLocation<'a> {
    pub position: [u32; 3],
    pub inlined: Option<(&'a str, usize)>,
}

pub(super) struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub module: Module,
    /// The module's scope, then the function's, then those of nested braces.
    pub scopes: Vec<Map<&'a str, Name>>,
    pub opcodes: Map<&'a str, usize>,
    pub locations: Vec<RawLocation<'a>>,
    /// What the files so far have made visible to each other.
    linked: Map<&'a str, Name>,
    /// That of the item in hand; empty if it is private to its file.
    linkage: &'a str,
    files: Map<u32, Arc<str>>,
    strings: Map<&'a str, Arc<str>>,
}

/// The text may be several files, one after the other, which are then linked.
pub fn parse(text: &str) -> Result<Module, Error> {
    let mut parser = Parser {
        lexer: Lexer::new(text),
        module: Module::default(),
        scopes: vec![Map::default()],
        opcodes: Map::default(),
        locations: Vec::new(),
        linked: Map::default(),
        linkage: "",
        files: Map::default(),
        strings: Map::default(),
    };
    if parser.lexer.token != Token::Dot("version") {
        return Err(parser.lexer.expected("`.version`"));
    }
    while parser.lexer.token != Token::End {
        parser.item()?;
    }
    parser.end_file();
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    fn item(&mut self) -> Result<(), Error> {
        let mut external = false;
        self.linkage = "";
        while let Token::Dot(linkage @ ("visible" | "extern" | "weak" | "common")) = self.lexer.token {
            external |= linkage == "extern";
            self.linkage = linkage;
            self.lexer.advance();
        }
        let Token::Dot(directive) = self.lexer.token else { return Err(self.lexer.expected("a directive")) };
        match directive {
            "global" | "const" | "shared" => return self.variables(external).map(drop),
            "pragma" => return self.lexer.skip_statement(),
            "version" | "target" | "address_size" | "file" | "section" | "entry" | "func" => {}
            _ => return Err(self.unsupported(&format!(".{directive}"))),
        }
        self.lexer.advance();
        match directive {
            "version" => {
                self.end_file();
                self.lexer.literal().map(drop)
            }
            "target" => self.target(),
            "address_size" if self.lexer.count()? == 64 => Ok(()),
            "address_size" => Err(self.unsupported("addresses that are not 64 bits wide")),
            "file" => self.file(),
            "section" => self.section(),
            _ => self.function(directive == "entry"),
        }
    }

    /// What a name that is being declared at the top level means already.
    pub fn declared(&self, name: &str) -> Option<Name> {
        self.scopes[0].get(name).or(self.linked.get(name).filter(|_| !self.linkage.is_empty())).copied()
    }

    pub fn declare_at_top(&mut self, name: &'a str, symbol: Symbol) {
        self.scopes[0].insert(name, Name::Symbol(symbol));
        if !self.linkage.is_empty() {
            self.linked.insert(name, Name::Symbol(symbol));
        }
    }

    pub fn unsupported(&self, feature: &str) -> Error {
        Error::Unsupported { line: self.lexer.line, feature: feature.into(), stack: Vec::new() }
    }

    fn target(&mut self) -> Result<(), Error> {
        loop {
            self.module.debug |= self.lexer.word()? == "debug";
            if !self.lexer.eat(',') {
                return Ok(());
            }
        }
    }

    fn file(&mut self) -> Result<(), Error> {
        let index = self.lexer.count()?;
        let Token::Text(name) = self.lexer.token else { return Err(self.lexer.expected("a file name")) };
        self.files.insert(index, unescape(name).into());
        self.lexer.advance();
        while self.lexer.eat(',') {
            self.lexer.integer()?;
        }
        Ok(())
    }

    fn section(&mut self) -> Result<(), Error> {
        let name = self.lexer.advance();
        if self.lexer.token != Token::Mark('{') {
            return Err(self.lexer.expected("`{`"));
        }
        if name != Token::Dot("debug_str") {
            self.lexer.skip_section();
            return Ok(());
        }
        // The names of inlined functions, as labelled lists of bytes.
        let (mut label, mut bytes) = ("", Vec::new());
        loop {
            match self.lexer.advance() {
                Token::Word(word) => label = word,
                Token::Number("0") => {
                    self.strings.insert(label, String::from_utf8_lossy(&std::mem::take(&mut bytes)).into());
                }
                Token::Number(byte) => bytes.extend(byte.parse::<u8>()),
                Token::Mark('}') => return Ok(()),
                Token::End => return Err(self.lexer.expected("`}`")),
                _ => {}
            }
        }
    }

    fn function(&mut self, entry: bool) -> Result<(), Error> {
        self.scopes.push(Map::default());
        let results = self.parameters()?;
        let name = self.lexer.word()?;
        let parameters = self.parameters()?;
        let mut function = Function { name: name.into(), entry, parameters, results, ..Function::default() };
        self.attributes(&mut function)?;

        let index = match self.declared(name) {
            Some(Name::Symbol(Symbol::Function(index))) => index,
            _ => {
                self.module.functions.push(Function { name: name.into(), ..Function::default() });
                self.module.functions.len() - 1
            }
        };
        self.declare_at_top(name, Symbol::Function(index));
        if !self.lexer.eat(';') {
            // Each file that uses an inline function has a copy of it.
            if self.module.functions[index].defined && self.linkage != "weak" {
                return Err(self.lexer.error(format!("`{name}` is defined twice")));
            }
            self.body(&mut function)?;
            function.defined = true;
        }
        let known = &mut self.module.functions[index];
        if !known.defined {
            *known = Function { address_taken: known.address_taken, ..function };
        }
        self.scopes.pop();
        Ok(())
    }

    fn parameters(&mut self) -> Result<Vec<usize>, Error> {
        let mut parameters = Vec::new();
        if self.lexer.eat('(') && !self.lexer.eat(')') {
            loop {
                match self.lexer.token {
                    Token::Dot("param") => parameters.push(self.parameter()?),
                    Token::Dot("reg") => return Err(self.unsupported("parameters in registers")),
                    _ => return Err(self.lexer.expected("`.param`")),
                }
                if !self.lexer.eat(',') {
                    break;
                }
            }
            self.lexer.expect(')')?;
        }
        Ok(parameters)
    }

    fn attributes(&mut self, function: &mut Function) -> Result<(), Error> {
        while let Token::Dot(attribute) = self.lexer.token {
            match attribute {
                "pragma" => self.lexer.skip_statement()?,
                "maxntid" | "reqntid" | "minnctapersm" | "maxnctapersm" | "maxnreg" | "noreturn" => {
                    self.lexer.advance();
                    let mut product = 1u32;
                    while matches!(self.lexer.token, Token::Number(_)) || self.lexer.eat(',') {
                        product = product.saturating_mul(self.lexer.count()?);
                    }
                    if attribute.ends_with("ntid") {
                        function.max_threads = Some(product);
                    }
                }
                _ => return Err(self.unsupported(&format!(".{attribute}"))),
            }
        }
        Ok(())
    }

    fn end_file(&mut self) {
        let locate = |raw: &RawLocation| Location {
            file: self.files.get(&raw.position[0]).cloned().unwrap_or_default(),
            line: raw.position[1],
            column: raw.position[2],
            inlined: raw
                .inlined
                .map(|(label, at)| (self.strings.get(label).cloned().unwrap_or_default(), at)),
        };
        let own = &self.locations[self.module.locations.len()..];
        self.module.locations.extend(own.iter().map(locate));
        self.scopes[0].clear();
    }
}

/// File names escape quotes and backslashes, and give other bytes in octal.
fn unescape(text: &str) -> String {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    loop {
        let (byte, length) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
