//! Replaces the long ways in which `-G` code indexes arrays, divides and reads its thread's place.

use std::ptr::fn_addr_eq;

use super::{Block, Constants, instruction, is_constant};
use crate::alu::{Alu, address, integer};
use crate::ir::{Constant, Instruction, Op, Special, Virtual};

type Step = Instruction<Virtual>;

/// Reads each special register that never changes once, at the start. Returns the new number of registers.
pub fn share_specials(blocks: &mut [Block], mut virtuals: usize) -> usize {
    let mut reads: Vec<(Special, Step)> = Vec::new();
    for step in blocks.iter_mut().flat_map(|block| &mut block.body) {
        use Special::{Block, BlockSize, GridSize, Thread};
        let (Op::Special(special @ (Thread(_) | Block(_) | BlockSize(_) | GridSize(_))), 1) =
            (step.op, step.outputs)
        else {
            continue;
        };
        let index = reads.iter().position(|read| read.0 == special).unwrap_or_else(|| {
            reads.push((special, instruction(step.op, &[virtuals as Virtual], &[], step.site)));
            virtuals += 1;
            reads.len() - 1
        });
        *step = instruction(Op::Alu(integer::copy()), step.outputs(), reads[index].1.outputs(), step.site);
    }
    blocks[0].body.splice(0..0, reads.into_iter().map(|read| read.1));
    virtuals
}

/// How an index becomes an offset.
struct Scale {
    shift: u32,
    is_signed: bool,
}

/// The steps of a block so far.
struct Past<'a> {
    steps: &'a [Step],
    /// The position of each register's latest write, in this block or another.
    written_at: &'a [usize],
    constants: &'a mut Constants,
}

/// What the steps that become unused leave behind is removed later.
pub fn fuse(blocks: &mut [Block], virtuals: usize, constants: &mut Constants) {
    let mut written_at = vec![usize::MAX; virtuals];
    for block in blocks {
        for position in 0..block.body.len() {
            let (steps, rest) = block.body.split_at_mut(position);
            let (step, mut past) = (&mut rest[0], Past { steps, written_at: &written_at, constants });
            if let Some((alu, inputs)) = past.shorter_form(step) {
                *step = instruction(Op::Alu(alu), step.outputs(), &inputs, step.site);
            }
            step.outputs().iter().for_each(|&output| written_at[output as usize] = position);
        }
        block
            .body
            .iter()
            .flat_map(Step::outputs)
            .for_each(|&output| written_at[output as usize] = usize::MAX);
    }
}

fn is(step: &Step, alu: Alu) -> bool {
    matches!(step.op, Op::Alu(own) if fn_addr_eq(own.run, alu.run))
}

impl Past<'_> {
    /// The step of this block whose results these registers hold, if its inputs have not changed since.
    fn source(&self, registers: &[Virtual]) -> Option<Step> {
        let time = |register: Virtual| (!is_constant(register)).then(|| self.written_at[register as usize]);
        let position = time(registers[0])?;
        let step = self.steps.get(position).filter(|step| step.outputs() == registers)?;
        let has_changed =
            |&input: &Virtual| time(input).is_some_and(|time| time >= position && time != usize::MAX);
        let is_current = registers.iter().all(|&register| time(register) == Some(position));
        (is_current && !step.inputs().iter().any(has_changed)).then_some(*step)
    }

    fn word(&mut self, word: u32) -> Virtual {
        self.constants.intern(Constant::Word(word))
    }

    fn power_of_two(&self, register: Virtual) -> Option<u32> {
        self.constants.word(register).filter(|&word| word.is_power_of_two() && word < 1 << 31).map(u32::ilog2)
    }

    /// Whether a pair is a signed word made wide; `None` if it is no word made wide.
    fn widening(&self, low: Virtual, high: Virtual) -> Option<bool> {
        if self.constants.word(high) == Some(0) {
            return Some(false);
        }
        let sign = self.source(&[high]).filter(|step| is(step, integer::shift_right_signed()))?;
        (sign.inputs()[0] == low && self.constants.word(sign.inputs()[1]) == Some(31)).then_some(true)
    }

    /// A pair as a word times a power of two.
    fn scaled(&self, low: Virtual, high: Virtual) -> Option<(Virtual, Scale)> {
        if let Some(is_signed) = self.widening(low, high) {
            return Some((low, Scale { shift: 0, is_signed }));
        }
        let step = self.source(&[low, high])?;
        let (shift, is_signed) = match *step.inputs() {
            [low, high, shift] if is(&step, integer::shift_left_64()) => {
                (self.constants.word(shift).filter(|&shift| shift < 32)?, self.widening(low, high)?)
            }
            [_, factor] if is(&step, integer::multiply_wide()) => (self.power_of_two(factor)?, false),
            [_, factor] if is(&step, integer::multiply_wide_signed()) => (self.power_of_two(factor)?, true),
            _ => return None,
        };
        Some((step.inputs()[0], Scale { shift, is_signed }))
    }

    fn shorter_form(&mut self, step: &Step) -> Option<(Alu, Vec<Virtual>)> {
        match *step.inputs() {
            [low, high, offset, offset_high] if is(step, integer::add_64()) => {
                let (index, scale) = self.scaled(offset, offset_high)?;
                let own = [index, self.word(scale.shift)];
                let row = self.source(&[low, high]).and_then(|row| {
                    let is_signed =
                        [false, true].into_iter().find(|&signed| is(&row, address::element(signed, None)))?;
                    Some((address::element(is_signed, Some(scale.is_signed)), [row.inputs(), &own].concat()))
                });
                row.or_else(|| Some((address::element(scale.is_signed, None), [[low, high], own].concat())))
            }
            [low, high, factor, factor_high] if is(step, integer::multiply_64()) => {
                let is_small =
                    self.constants.word(factor)? < 1 << 31 && self.constants.word(factor_high)? == 0;
                let is_signed = self.widening(low, high).filter(|_| is_small)?;
                let alu = if is_signed { integer::multiply_wide_signed() } else { integer::multiply_wide() };
                Some((alu, vec![low, factor]))
            }
            [value, divisor] if is(step, integer::divide()) || is(step, integer::divide_signed()) => {
                let shift = self.power_of_two(divisor)?;
                let alu =
                    if is(step, integer::divide()) { integer::halve() } else { integer::halve_signed() };
                Some((alu, vec![value, self.word(shift)]))
            }
            _ => None,
        }
    }
}
