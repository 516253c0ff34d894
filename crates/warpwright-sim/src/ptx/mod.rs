//! PTX text to a syntax tree with every name resolved. It knows no instruction's meaning.

mod body;
mod declaration;
mod lexer;
mod module;

use std::sync::Arc;

pub use declaration::literal_bits;
pub use module::parse;

#[derive(Default)]
pub struct Module {
    /// Built with `-G`.
    pub debug: bool,
    /// The variables and parameters of every scope.
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    /// Opcodes with their modifiers, such as `ld.global.f32`.
    pub opcodes: Vec<String>,
    pub locations: Vec<Location>,
}

/// A `.loc` directive.
#[derive(Clone)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    /// The inlined function, and the location of its call.
    pub inlined: Option<(Arc<str>, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Constant,
    Shared,
    Local,
    Parameter,
}

pub struct Variable {
    pub name: String,
    pub space: Space,
    pub bytes: u64,
    pub align: u64,
    pub external: bool,
    /// The first bytes of its value; the rest are zero.
    pub initial: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// An address within an initial value: `(address of target + addend) >> shift`, cut to `bytes`.
pub struct Relocation {
    pub offset: usize,
    pub bytes: usize,
    pub shift: u32,
    pub target: Symbol,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    Variable(usize),
    Function(usize),
}

#[derive(Default)]
pub struct Function {
    pub name: Arc<str>,
    pub entry: bool,
    pub defined: bool,
    pub address_taken: bool,
    pub parameters: Vec<usize>,
    pub results: Vec<usize>,
    pub locals: Vec<usize>,
    pub max_threads: Option<u32>,
    /// The 32-bit words that its registers take.
    pub words: u32,
    pub instructions: Vec<Instruction>,
    /// For each mention of a label, the instruction that it marks, or those of a `.branchtargets` list.
    pub targets: Vec<Vec<usize>>,
    /// The first word of `%SP` and `%SPL`, nvcc's frame pointers.
    pub frame_pointers: Vec<u32>,
}

impl Function {
    /// How often its instructions name the register at each word, up to 255.
    pub fn mentions(&self) -> Vec<u8> {
        let mut counts = vec![0u8; self.words as usize];
        let mut pending: Vec<_> =
            self.instructions.iter().flat_map(|step| step.operands.iter().chain(&step.guard)).collect();
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Register(register) | Operand::Part(register, _) => {
                    counts[register.word as usize] = counts[register.word as usize].saturating_add(1);
                }
                Operand::Negated(inner) => pending.push(inner),
                Operand::Vector(parts) | Operand::List(parts) | Operand::Address(parts, _) => {
                    pending.extend(parts)
                }
                Operand::Pair(parts) => pending.extend(&**parts),
                _ => {}
            }
        }
        counts
    }
}

pub struct Instruction {
    pub opcode: usize,
    pub guard: Option<Operand>,
    pub operands: Box<[Operand]>,
    pub location: Option<usize>,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// Its first word among the function's.
    pub word: u32,
    /// 1 for a predicate.
    pub bits: u8,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    Register(Register),
    /// `!p`, or `-r` in `vmad`.
    Negated(Box<Operand>),
    /// A video instruction's `r.b0`.
    Part(Register, Box<str>),
    Integer(i64),
    /// A `0f` literal's bits.
    Single(u32),
    Double(f64),
    /// A symbol's address plus an offset.
    Symbol(Symbol, i64),
    Special(Box<str>),
    /// An index into [`Function::targets`].
    Label(usize),
    /// `_`
    Sink,
    /// `{a, b}`
    Vector(Box<[Operand]>),
    /// `(a, b)`
    List(Box<[Operand]>),
    /// `a|b`
    Pair(Box<[Operand; 2]>),
    /// `[base+offset]`, or a texture's `[handle, coordinates]`.
    Address(Box<[Operand]>, i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    /// bf16
    Brain,
    Predicate,
}

/// A type modifier. `count` is 2 for packed types such as `f16x2`, whose `bits` are those of one half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    pub count: u32,
}

impl Type {
    pub const PREDICATE: Type = Type::new(Class::Predicate, 1);
    pub const U32: Type = Type::new(Class::Unsigned, 32);
    pub const U64: Type = Type::new(Class::Unsigned, 64);
    pub const F32: Type = Type::new(Class::Float, 32);
    pub const F64: Type = Type::new(Class::Float, 64);

    pub const fn new(class: Class, bits: u32) -> Type {
        Type { class, bits, count: 1 }
    }

    pub fn named(name: &str) -> Option<Type> {
        let (class, size) = match name.as_bytes() {
            b"pred" => return Some(Type::PREDICATE),
            [b'b', b'f', size @ ..] => (Class::Brain, size),
            [b'b', size @ ..] => (Class::Bits, size),
            [b'u', size @ ..] => (Class::Unsigned, size),
            [b's', size @ ..] => (Class::Signed, size),
            [b'f', size @ ..] => (Class::Float, size),
            _ => return None,
        };
        let (bits, count) = match (size, class) {
            (b"16", _) => (16, 1),
            (b"16x2", _) if class != Class::Bits => (16, 2),
            (_, Class::Brain) => return None,
            (b"8", _) if class != Class::Float => (8, 1),
            (b"32", _) => (32, 1),
            (b"64", _) => (64, 1),
            (b"128", Class::Bits) => (128, 1),
            _ => return None,
        };
        Some(Type { class, bits, count })
    }

    pub fn width(self) -> u32 {
        self.bits * self.count
    }

    pub fn words(self) -> usize {
        self.width().div_ceil(32) as usize
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::Brain)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// One half of a packed type.
    pub fn element(self) -> Type {
        Type { count: 1, ..self }
    }
}
