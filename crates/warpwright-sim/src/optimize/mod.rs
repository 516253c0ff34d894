//! Turns a routine as lowered into compact code.
//!
//! `-G` code is mostly copies and jumps, and inlining adds more. These passes remove them, but never a
//! memory access or a use of an unwritten register, so they hide no fault.

mod flow;
mod fuse;
mod registers;
mod values;

use crate::alu::Operands;
use crate::hash::Map;
use crate::ir::{Constant, Cost, End, Instruction, Op, VIRTUAL_CONSTANT, Virtual};

/// A basic block.
#[derive(Clone)]
pub struct Block {
    pub body: Vec<Instruction<Virtual>>,
    pub end: End,
    /// The predicate of a branch.
    pub condition: Option<Virtual>,
    pub site: u32,
    pub cost: Cost,
}

impl Default for Block {
    fn default() -> Self {
        Block { body: Vec::new(), end: End::Exit, condition: None, site: 0, cost: Cost::default() }
    }
}

/// The constants of a program, each once.
#[derive(Default)]
pub struct Constants {
    pub list: Vec<Constant>,
    numbers: Map<Constant, Virtual>,
}

impl Constants {
    pub fn intern(&mut self, constant: Constant) -> Virtual {
        *self.numbers.entry(constant).or_insert_with(|| {
            self.list.push(constant);
            (self.list.len() - 1) as Virtual | VIRTUAL_CONSTANT
        })
    }

    /// A register's value, if it is known before the launch.
    pub fn word(&self, register: Virtual) -> Option<u32> {
        match self.list.get((register ^ VIRTUAL_CONSTANT) as usize)? {
            Constant::Word(word) => Some(*word),
            Constant::Parameter(_) => None,
        }
    }
}

pub fn is_constant(register: Virtual) -> bool {
    register & VIRTUAL_CONSTANT != 0
}

pub fn instruction(op: Op, outputs: &[Virtual], inputs: &[Virtual], site: u32) -> Instruction<Virtual> {
    let mut operands = Operands::default();
    operands.inputs[..inputs.len()].copy_from_slice(inputs);
    operands.outputs[..outputs.len()].copy_from_slice(outputs);
    Instruction { op, operands, inputs: inputs.len() as u8, outputs: outputs.len() as u8, site }
}

/// Returns the code, whose targets count from its start, and the end of the registers that it uses.
pub fn compile(
    blocks: Vec<Block>,
    virtuals: usize,
    first_register: u32,
    constants: &mut Constants,
) -> (Vec<Instruction<Virtual>>, u32) {
    let mut blocks = flow::simplify(blocks);
    let virtuals = fuse::share_specials(&mut blocks, virtuals);
    registers::mark_unwritten(&mut blocks, virtuals);
    values::propagate(&mut blocks, virtuals, constants);
    fuse::fuse(&mut blocks, virtuals, constants);
    values::remove_dead(&mut blocks, virtuals);
    let mut blocks = flow::simplify(blocks);
    values::coalesce(&mut blocks, virtuals);
    values::merge_loop_variables(&mut blocks, virtuals);
    flow::rotate_loops(&mut blocks);
    let registers_end = registers::allocate(&mut blocks, virtuals, first_register);
    (flatten(blocks), registers_end)
}

fn flatten(blocks: Vec<Block>) -> Vec<Instruction<Virtual>> {
    let starts = flow::starts(&blocks);
    let mut code = Vec::new();
    for mut block in blocks {
        block.end.targets_mut().iter_mut().for_each(|target| *target = starts[*target as usize]);
        code.append(&mut block.body);
        code.push(instruction(Op::End(block.end, block.cost), &[], block.condition.as_slice(), block.site));
    }
    code
}
