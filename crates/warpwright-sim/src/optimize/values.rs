//! Copy propagation, constant folding and the removal of unused results.

use super::{Block, Constants, flow, instruction, is_constant};
use crate::alu::row::Row;
use crate::alu::{Flow, MAX_INPUTS, MAX_OUTPUTS, integer};
use crate::ir::{Constant, End, Instruction, Op, Virtual};

type Step = Instruction<Virtual>;

fn has_flow(step: &Step, flow: Flow) -> bool {
    matches!(step.op, Op::Alu(alu) if alu.flow == flow)
}

fn tally(registers: &[Virtual], counts: &mut [u32], change: i32) {
    for &register in registers.iter().filter(|&&register| !is_constant(register)) {
        counts[register as usize] = counts[register as usize].wrapping_add_signed(change);
    }
}

fn count_writes(blocks: &[Block], virtuals: usize) -> Vec<u32> {
    let mut writes = vec![0; virtuals];
    blocks.iter().flat_map(|block| &block.body).for_each(|step| tally(step.outputs(), &mut writes, 1));
    writes
}

fn count_reads(blocks: &[Block], virtuals: usize) -> Vec<u32> {
    let mut reads = vec![0; virtuals];
    for block in blocks {
        tally(block.condition.as_slice(), &mut reads, 1);
        block.body.iter().for_each(|step| tally(step.inputs(), &mut reads, 1));
    }
    reads
}

/// What is known about registers that are written once.
struct Copies {
    writes: Vec<u32>,
    /// The register that each is a copy of, or itself.
    source: Vec<Virtual>,
    /// The time of each register's latest write so far.
    written_at: Vec<u32>,
    /// The time at which the current block began.
    block_start: u32,
}

impl Copies {
    fn is_fixed(&self, register: Virtual) -> bool {
        is_constant(register) || self.writes[register as usize] == 1
    }

    /// A copy of a register that changes stands for it only within the block, and until it does change.
    fn resolve(&self, register: Virtual) -> Virtual {
        if is_constant(register) {
            return register;
        }
        let (source, copied_at) = (self.source[register as usize], self.written_at[register as usize]);
        let current = || copied_at > self.block_start && self.written_at[source as usize] < copied_at;
        if self.is_fixed(source) || current() { source } else { register }
    }
}

/// Blocks must come after those that dominate them.
pub fn propagate(blocks: &mut [Block], virtuals: usize, constants: &mut Constants) {
    let mut copies = Copies {
        writes: count_writes(blocks, virtuals),
        source: (0..virtuals as Virtual).collect(),
        written_at: vec![0; virtuals],
        block_start: 0,
    };
    let mut now = 0;
    for block in blocks {
        copies.block_start = now;
        for mut step in std::mem::take(&mut block.body) {
            step.inputs_mut().iter_mut().for_each(|input| *input = copies.resolve(*input));
            let first = block.body.len();
            fold(step, constants, &mut block.body);
            for step in &block.body[first..] {
                now += 1;
                step.outputs().iter().for_each(|&output| copies.written_at[output as usize] = now);
                if has_flow(step, Flow::Move) && copies.is_fixed(step.outputs()[0]) {
                    copies.source[step.outputs()[0] as usize] = step.inputs()[0];
                }
            }
        }
        block.condition = block.condition.map(|condition| copies.resolve(condition));
        simplify_branch(block, &copies, constants);
    }
}

/// Appends the step, or copies of its results if its inputs are known.
fn fold(step: Step, constants: &mut Constants, body: &mut Vec<Step>) {
    let known = step.inputs().iter().all(|&input| constants.word(input).is_some());
    match step.op {
        Op::Alu(alu) if known && alu.flow != Flow::Move => {
            let (mut inputs, mut outputs) = ([Row::ZERO; MAX_INPUTS], [Row::ZERO; MAX_OUTPUTS]);
            for (row, &input) in inputs.iter_mut().zip(step.inputs()) {
                *row = Row::splat(constants.word(input).unwrap_or_default());
            }
            alu.evaluate(&inputs, &mut outputs);
            for (&output, row) in step.outputs().iter().zip(&outputs) {
                let value = constants.intern(Constant::Word(row[0]));
                body.push(instruction(Op::Alu(integer::copy()), &[output], &[value], step.site));
            }
        }
        _ => body.push(step),
    }
}

fn simplify_branch(block: &mut Block, copies: &Copies, constants: &Constants) {
    let (End::Branch(mut targets), Some(mut condition)) = (block.end, block.condition) else { return };
    for step in block.body.iter().rev().take(16) {
        if has_flow(step, Flow::Not) && step.outputs() == [condition] {
            if !copies.is_fixed(condition) || !copies.is_fixed(step.inputs()[0]) {
                break;
            }
            condition = step.inputs()[0];
            targets.reverse();
        }
    }
    (block.end, block.condition) = match constants.word(condition) {
        Some(word) => (End::Jump(targets[usize::from(word == 0)]), None),
        None => (End::Branch(targets), Some(condition)),
    };
}

pub fn remove_dead(blocks: &mut [Block], virtuals: usize) {
    let mut reads = count_reads(blocks, virtuals);
    // The second pass catches what only fed a dead value round a loop.
    for _ in 0..2 {
        for block in blocks.iter_mut().rev() {
            block.body.reverse();
            block.body.retain_mut(|step| {
                let is_unused = step.outputs().iter().all(|&output| reads[output as usize] == 0);
                if is_unused && matches!(step.op, Op::Atomic(..)) {
                    step.outputs = 0;
                }
                let pure = matches!(step.op, Op::Alu(_) | Op::Special(_) | Op::Undefine | Op::GetArgument(_));
                let dead = pure && is_unused;
                if dead {
                    tally(step.inputs(), &mut reads, -1);
                }
                !dead
            });
            block.body.reverse();
        }
    }
}

/// Turns `t = f(..); x = t` into `x = f(..)` where nothing else reads `t` and nothing between touches `x`.
pub fn coalesce(blocks: &mut [Block], virtuals: usize) {
    let (reads, writes) = (count_reads(blocks, virtuals), count_writes(blocks, virtuals));
    for block in blocks {
        for step in std::mem::take(&mut block.body) {
            let (from, to) = (step.operands.inputs[0], step.operands.outputs[0]);
            let temporary = |t: Virtual| !is_constant(t) && reads[t as usize] == 1 && writes[t as usize] == 1;
            if !(has_flow(&step, Flow::Move) && temporary(from) && retarget(&mut block.body, from, to)) {
                block.body.push(step);
            }
        }
    }
}

fn retarget(earlier: &mut [Step], from: Virtual, to: Virtual) -> bool {
    for step in earlier.iter_mut().rev().take(64) {
        if step.outputs().contains(&to) {
            return false;
        }
        if let Some(output) = step.outputs_mut().iter_mut().find(|output| **output == from) {
            *output = to;
            return true;
        }
        if step.inputs().contains(&to) {
            return false;
        }
    }
    false
}

/// Turns `t = f(..); jump` and then `x = t` into `x = f(..); jump`, which is how `-G` code carries a variable round a
/// loop. Only that block may read `t`, nothing else may write `x`, and nothing between the two may read `x`.
pub fn merge_loop_variables(blocks: &mut [Block], virtuals: usize) {
    let (reads, writes) = (count_reads(blocks, virtuals), count_writes(blocks, virtuals));
    for (head, before) in flow::predecessors(blocks, 0..blocks.len() as u32).into_iter().enumerate() {
        let all_jump = before.iter().all(|&from| matches!(blocks[from as usize].end, End::Jump(_)));
        let (mut position, may_merge) = (0, head > 0 && all_jump && !before.contains(&(head as u32)));
        while let Some(copy) =
            blocks[head].body.get(position).filter(|step| may_merge && has_flow(step, Flow::Move))
        {
            let (from, to) = (copy.inputs()[0], copy.outputs()[0]);
            let is_unread = |steps: &[Step]| steps.iter().all(|step| !step.inputs().contains(&to));
            let write_in = |&block: &u32| {
                let body = &blocks[block as usize].body;
                body.iter()
                    .rposition(|step| step.outputs().contains(&from))
                    .filter(|&at| is_unread(&body[at + 1..]))
            };
            let inputs = blocks[head].body[position..].iter().flat_map(Step::inputs);
            let reads_in_head = inputs.filter(|&&input| input == from).count() as u32;
            let is_private = !is_constant(from)
                && (reads[from as usize], writes[from as usize], writes[to as usize])
                    == (reads_in_head, before.len() as u32, 1)
                && is_unread(&blocks[head].body[..position]);
            let Some(sites) =
                is_private.then(|| before.iter().map(write_in).collect::<Option<Vec<_>>>()).flatten()
            else {
                position += 1;
                continue;
            };
            for (&block, at) in before.iter().zip(sites) {
                let outputs = blocks[block as usize].body[at].outputs_mut();
                outputs.iter_mut().filter(|output| **output == from).for_each(|output| *output = to);
            }
            blocks[head].body.remove(position);
            let inputs = blocks[head].body.iter_mut().flat_map(Step::inputs_mut);
            inputs.filter(|input| **input == from).for_each(|input| *input = to);
        }
    }
}
