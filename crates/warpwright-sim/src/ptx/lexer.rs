//! Splits PTX into tokens, one ahead of the parser.

use super::Operand;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A name or an opcode, with any dotted suffixes.
    Word(&'a str),
    /// A directive or an attribute, without its dot.
    Dot(&'a str),
    Number(&'a str),
    Text(&'a str),
    Mark(char),
    End,
}

pub struct Lexer<'a> {
    text: &'a str,
    at: usize,
    pub token: Token<'a>,
    /// The line of `token`.
    pub line: u32,
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Lexer { text, at: 0, token: Token::End, line: 1 };
        lexer.advance();
        lexer
    }

    /// Returns the current token and reads the next.
    pub fn advance(&mut self) -> Token<'a> {
        self.skip_blanks();
        let next = self.scan();
        std::mem::replace(&mut self.token, next)
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.rest() {
                [b'\n', ..] => (self.at, self.line) = (self.at + 1, self.line + 1),
                [b' ' | b'\t' | b'\r' | 0, ..] => self.at += 1,
                [b'/', b'/', ..] => self.skip_while(|byte| byte != b'\n'),
                [b'/', b'*', ..] => self.skip_past("*/"),
                _ => return,
            }
        }
    }

    fn skip_while(&mut self, keep: impl Fn(u8) -> bool) {
        self.at += self.rest().iter().take_while(|&&byte| keep(byte)).count();
    }

    fn skip_past(&mut self, end: &str) {
        let length = self.text[self.at..].find(end).map_or(self.rest().len(), |found| found + end.len());
        self.line += self.rest()[..length].iter().filter(|&&byte| byte == b'\n').count() as u32;
        self.at += length;
    }

    fn scan(&mut self) -> Token<'a> {
        let start = self.at;
        let Some(first) = self.text[start..].chars().next() else { return Token::End };
        self.at += first.len_utf8();
        match first {
            '.' => {
                self.skip_while(is_name);
                Token::Dot(&self.text[start + 1..self.at])
            }
            '0'..='9' => Token::Number(self.scan_number(start)),
            '"' => self.scan_text(start + 1),
            'a'..='z' | 'A'..='Z' | '_' | '$' | '%' => loop {
                self.skip_while(|byte| is_name(byte) || byte == b'.');
                if !self.rest().starts_with(b"::") {
                    break Token::Word(&self.text[start..self.at]);
                }
                self.at += 2;
            },
            _ => Token::Mark(first),
        }
    }

    fn scan_number(&mut self, start: usize) -> &'a str {
        self.skip_while(|byte| is_name(byte) || byte == b'.');
        let mantissa = self.text[start..self.at].strip_suffix(['e', 'E']);
        let decimal = mantissa.is_some_and(|text| text.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
        if decimal && matches!(self.rest(), [b'+' | b'-', ..]) {
            self.at += 1;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        &self.text[start..self.at]
    }

    fn scan_text(&mut self, start: usize) -> Token<'a> {
        loop {
            match self.rest() {
                [b'\\', b'"' | b'\\', ..] => self.at += 2,
                [b'"', ..] => {
                    self.at += 1;
                    return Token::Text(&self.text[start..self.at - 1]);
                }
                [] | [b'\n', ..] => return Token::Mark('"'),
                _ => self.at += 1,
            }
        }
    }

    /// At a `{`, passes over megabytes of DWARF without making tokens of them.
    pub fn skip_section(&mut self) {
        self.skip_past("}");
        self.advance();
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::Syntax { line: self.line, message: message.into() }
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.token {
            Token::Word(text) | Token::Number(text) | Token::Text(text) => format!("`{text}`"),
            Token::Dot(text) => format!("`.{text}`"),
            Token::Mark(mark) => format!("`{mark}`"),
            Token::End => "the end of the text".into(),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    pub fn eat(&mut self, mark: char) -> bool {
        let found = self.token == Token::Mark(mark);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, mark: char) -> Result<(), Error> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    pub fn word(&mut self) -> Result<&'a str, Error> {
        let Token::Word(word) = self.token else { return Err(self.expected("a name")) };
        self.advance();
        Ok(word)
    }

    /// Passes over the rest of a statement that has no bearing on execution.
    pub fn skip_statement(&mut self) -> Result<(), Error> {
        while !matches!(self.token, Token::Mark(';' | '{' | '}') | Token::End) {
            self.advance();
        }
        self.expect(';')
    }

    /// A number with any sign.
    pub fn literal(&mut self) -> Result<Operand, Error> {
        let negative = self.eat('-');
        let value = if let Token::Number(text) = self.token { parse_number(text) } else { None };
        let value = value.ok_or_else(|| self.expected("a number"))?;
        self.advance();
        Ok(if negative { negate(value) } else { value })
    }

    pub fn integer(&mut self) -> Result<i64, Error> {
        match self.literal()? {
            Operand::Integer(value) => Ok(value),
            _ => Err(self.error("expected an integer")),
        }
    }

    pub fn count(&mut self) -> Result<u32, Error> {
        let value = self.integer()?;
        u32::try_from(value).map_err(|_| self.error(format!("{value} is out of range")))
    }

    /// Any `+4` or `+-4` after an address.
    pub fn offset(&mut self) -> Result<i64, Error> {
        let mut offset = 0i64;
        while self.eat('+') || self.token == Token::Mark('-') {
            offset = offset.wrapping_add(self.integer()?);
        }
        Ok(offset)
    }
}

pub fn negate(operand: Operand) -> Operand {
    match operand {
        Operand::Integer(value) => Operand::Integer(value.wrapping_neg()),
        Operand::Single(bits) => Operand::Single(bits ^ 1 << 31),
        Operand::Double(value) => Operand::Double(-value),
        other => Operand::Negated(Box::new(other)),
    }
}

fn parse_number(text: &str) -> Option<Operand> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    let radix = |skip: usize, radix| u64::from_str_radix(&digits[skip..], radix).ok();
    Some(match digits.as_bytes() {
        [b'0', b'f' | b'F', bits @ ..] if bits.len() == 8 => Operand::Single(radix(2, 16)? as u32),
        [b'0', b'd' | b'D', bits @ ..] if bits.len() == 16 => Operand::Double(f64::from_bits(radix(2, 16)?)),
        [b'0', b'x' | b'X', ..] => Operand::Integer(radix(2, 16)? as i64),
        [b'0', b'b' | b'B', ..] => Operand::Integer(radix(2, 2)? as i64),
        _ if digits.contains(['.', 'e', 'E']) => Operand::Double(digits.parse().ok()?),
        [b'0', _, ..] => Operand::Integer(radix(1, 8)? as i64),
        _ => Operand::Integer(radix(0, 10)? as i64),
    })
}
