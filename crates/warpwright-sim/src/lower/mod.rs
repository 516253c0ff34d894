//! From a kernel's syntax tree to a [`Program`].
//!
//! Every modifier and operand of an instruction must be consumed by the code that lowers it. Whatever is
//! left over makes the instruction unsupported, so nothing is ever guessed.

mod bits;
mod call;
mod compare;
mod convert;
mod float;
mod function;
mod integer;
mod matrix;
mod mbarrier;
mod memory;
mod operand;
mod sync;
mod texture;
mod video;

use crate::alu::{CONSTANT, Operands};
use crate::hash::Map;
use crate::ir::{Instruction, MAX_INSTRUCTIONS, Op, Program, Routine, VIRTUAL_CONSTANT, Virtual};
use crate::optimize::{self, Block, Constants};
use crate::ptx::{Module, Operand};
use crate::{Error, Parameter};
use function::Instance;

/// A parsed module and where its parts lie in memory.
pub struct Loaded {
    pub syntax: Module,
    /// The address of each global or constant variable.
    pub addresses: Vec<Option<u64>>,
    /// The address of the first function.
    pub code_address: u64,
    /// The bytes of each function's stack frame on the card, where they are known.
    pub card_frames: Map<String, u32>,
}

impl Loaded {
    pub fn function_address(&self, function: usize) -> u64 {
        self.code_address + 16 * function as u64
    }
}

/// Why an instruction was not lowered.
enum Reject {
    /// An error only if a thread gets there. It names the feature, if that is not the instruction itself.
    Unsupported(Option<String>),
    Malformed(&'static str),
    /// From an inlined function.
    Failed(Error),
}

const UNSUPPORTED: Reject = Reject::Unsupported(None);

type Lowered<T = ()> = Result<T, Reject>;

/// The low and high words of a value; the high word of a narrow one means nothing.
type Value = [Virtual; 2];

struct Lowering<'a> {
    module: &'a Loaded,
    program: Program,
    constants: Constants,
    /// The function of each routine, in the order in which they were first called.
    routines: Vec<usize>,
    /// Where each of the kernel's parameters lies in the parameter block.
    kernel_parameters: Map<usize, Parameter>,
    shared_addresses: Map<Option<usize>, u32>,
    /// The address of each local slot, by its variable and storage.
    local_addresses: Map<(usize, u32, u32), u32>,
    places: Map<(usize, Option<usize>, Option<u32>), u32>,
    /// For each function that has asked, how often each register is named.
    mentions: Map<usize, Vec<u8>>,
    unit: Unit,
    instance: Instance,
    // The instruction in hand.
    modifiers: Vec<&'a str>,
    operands: &'a [Operand],
    operands_used: usize,
    site: u32,
}

/// The kernel or routine that is being built.
#[derive(Default)]
struct Unit {
    blocks: Vec<Block>,
    current: usize,
    virtuals: u32,
    /// The functions that are being inlined, outermost first.
    chain: Vec<usize>,
    /// In a routine, the address of its stack frame.
    frame: Option<Value>,
    frame_bytes: u32,
}

pub fn lower(module: &Loaded, entry: usize) -> Result<Program, Error> {
    let mut lowering = Lowering {
        module,
        program: Program { debug: module.syntax.debug, ..Program::default() },
        constants: Constants::default(),
        routines: Vec::new(),
        kernel_parameters: Map::default(),
        shared_addresses: Map::default(),
        local_addresses: Map::default(),
        places: Map::default(),
        mentions: Map::default(),
        unit: Unit::default(),
        instance: Instance::default(),
        modifiers: Vec::new(),
        operands: &[],
        operands_used: 0,
        site: 0,
    };
    lowering.describe(entry);
    lowering.build(entry)
}

impl Lowering<'_> {
    fn describe(&mut self, entry: usize) {
        let (function, info) = (&self.module.syntax.functions[entry], &mut self.program.info);
        (info.name, info.max_threads) = (function.name.to_string(), function.max_threads);
        for &index in &function.parameters {
            let variable = &self.module.syntax.variables[index];
            let offset = info.parameter_bytes.next_multiple_of(variable.align as usize);
            let parameter = Parameter { offset, bytes: variable.bytes as usize };
            info.parameter_bytes = offset + parameter.bytes;
            info.parameters.push(parameter);
            self.kernel_parameters.insert(index, parameter);
        }
    }

    fn build(mut self, entry: usize) -> Result<Program, Error> {
        let (kernel, kernel_registers) = self.compile(entry, 0)?;
        self.program.kernel_registers = kernel_registers;
        self.program.registers = kernel_registers;
        // Routines come first in the code, so that lanes in a call catch up with those that skipped it.
        while let Some(&function) = self.routines.get(self.program.routines.len()) {
            let (code, registers_end) = self.compile(function, kernel_registers)?;
            let start = self.append(code);
            let name = &self.module.syntax.functions[function].name;
            let card_frame_bytes = self.module.card_frames.get(&**name).copied().unwrap_or(0);
            self.program.routines.push(Routine { start, registers_end, card_frame_bytes });
            self.program.registers = self.program.registers.max(registers_end);
        }
        self.program.start = self.append(kernel);
        self.reserve_stack();
        self.program.constants = self.constants.list;
        self.program.survey();
        let size = self.program.code.len().max(self.program.points.len());
        let registers = self.program.constants.len().max(self.program.registers as usize);
        if registers >= CONSTANT.into() || size >= MAX_INSTRUCTIONS {
            let line = self.program.sites.last().map_or(1, |site| site.ptx_line);
            return Err(Error::Unsupported {
                line,
                feature: "a kernel this large".into(),
                stack: Vec::new(),
            });
        }
        Ok(self.program)
    }

    fn compile(
        &mut self,
        function: usize,
        first_register: u32,
    ) -> Result<(Vec<Instruction<Virtual>>, u32), Error> {
        self.unit = Unit { blocks: vec![Block::default()], ..Unit::default() };
        self.outermost(function)?;
        let Unit { blocks, virtuals, .. } = std::mem::take(&mut self.unit);
        Ok(optimize::compile(blocks, virtuals as usize, first_register, &mut self.constants))
    }

    fn append(&mut self, code: Vec<Instruction<Virtual>>) -> u32 {
        let start = self.program.code.len() as u32;
        let narrow =
            |register: Virtual| register as u16 | if register & VIRTUAL_CONSTANT == 0 { 0 } else { CONSTANT };
        for Instruction { mut op, operands, inputs, outputs, site } in code {
            if let Op::End(end, _) = &mut op {
                end.targets_mut().iter_mut().for_each(|target| *target += start);
            }
            let operands =
                Operands { inputs: operands.inputs.map(narrow), outputs: operands.outputs.map(narrow) };
            self.program.code.push(Instruction { op, operands, inputs, outputs, site });
        }
        start
    }

    fn instruction(&mut self, name: &str) -> Lowered {
        let float = self.peek_type().is_some_and(|ty| ty.is_float());
        match name {
            "mov" => self.mov(),
            "cvta" => self.convert_address(),
            "isspacep" => self.is_space(),
            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "atom" | "red" => self.atomic(name == "atom"),
            "cp" => self.copy_async(),
            "prefetch" | "prefetchu" | "pmevent" => self.ignore(),
            "griddepcontrol" => self.launch_dependency(),
            "createpolicy" => {
                let policy = self.number(0);
                self.result(policy).and(self.ignore())
            }
            "cvt" => self.convert(),
            "setp" => self.set_predicate(),
            "set" => self.set(),
            "selp" => self.select_by_predicate(),
            "slct" => self.select_by_sign(),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => self.control(name),
            "call" => self.call(),
            "bar" | "barrier" => self.barrier(name == "bar"),
            "mbarrier" => self.memory_barrier(),
            "membar" | "fence" => self.fence(),
            "shfl" | "vote" | "match" | "redux" | "activemask" => self.collective(name),
            "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => self.matrix(name),
            "tex" | "tld4" => self.texture(name == "tld4"),
            "suld" | "sust" => self.surface(name == "sust"),
            "txq" | "suq" => self.texture_size(),
            _ if name.starts_with('v') => self.video(name),
            _ if float => self.float(name),
            "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "prmt" | "popc"
            | "clz" | "brev" | "bfind" | "bfe" | "bfi" | "bmsk" | "szext" | "fns" => self.bits(name),
            _ => self.integer(name),
        }
    }

    /// For hints, which change no result.
    fn ignore(&mut self) -> Lowered {
        self.modifiers.clear();
        self.operands_used = self.operands.len();
        Ok(())
    }
}
