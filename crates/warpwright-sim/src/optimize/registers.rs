//! Liveness, and the packing of virtual registers into few rows, which keeps a warp in the host's cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Block, flow, instruction, is_constant};
use crate::ir::{Op, Virtual};

/// Instruction `i` reads at position `2i` and writes at `2i + 1`.
struct Liveness {
    /// The first and last position at which each register is live.
    spans: Vec<(u32, u32)>,
    /// Registers that some path reads before writing, each with the site of such a read.
    unwritten: Vec<(Virtual, u32)>,
}

fn extend(span: &mut (u32, u32), position: u32) {
    *span = (span.0.min(position), span.1.max(position));
}

fn liveness(blocks: &[Block], virtuals: usize) -> Liveness {
    let starts = flow::starts(blocks);
    let mut spans = vec![(u32::MAX, 0); virtuals];
    // Reads that no earlier instruction of their block feeds, and the blocks that write each register.
    let (mut exposed, mut writes) = (Vec::new(), Vec::new());
    let mut written_in = vec![u32::MAX; virtuals];
    for (number, block) in (0u32..).zip(blocks) {
        let steps = block.body.iter().map(|step| (step.inputs(), step.outputs(), step.site));
        let steps = steps.chain([(block.condition.as_slice(), &[][..], block.site)]);
        for (index, (inputs, outputs, site)) in (starts[number as usize]..).zip(steps) {
            for &input in inputs.iter().filter(|&&input| !is_constant(input)) {
                extend(&mut spans[input as usize], 2 * index);
                if written_in[input as usize] != number {
                    exposed.push((input, number, site));
                }
            }
            for &output in outputs {
                extend(&mut spans[output as usize], 2 * index + 1);
                written_in[output as usize] = number;
                writes.push((output, number));
            }
        }
    }
    exposed.sort_unstable();
    writes.sort_unstable();

    let predecessors = flow::predecessors(blocks, 0..blocks.len() as u32);
    let (mut writer_of, mut live_for) = (vec![u32::MAX; blocks.len()], vec![u32::MAX; blocks.len()]);
    let (mut unwritten, mut pending) = (Vec::new(), Vec::new());
    for reads in exposed.chunk_by(|a, b| a.0 == b.0) {
        let register = reads[0].0;
        let own = &writes[writes.partition_point(|write| write.0 < register)..];
        own.iter()
            .take_while(|write| write.0 == register)
            .for_each(|write| writer_of[write.1 as usize] = register);
        for &(_, block, site) in reads {
            pending.push(block as usize);
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut live_for[block], register) == register {
                    continue;
                }
                extend(&mut spans[register as usize], 2 * starts[block]);
                if block == 0 {
                    unwritten.push((register, site));
                }
                for before in predecessors[block].iter().map(|&before| before as usize) {
                    extend(&mut spans[register as usize], 2 * starts[before + 1] - 1);
                    if writer_of[before] != register {
                        pending.push(before);
                    }
                }
            }
        }
    }
    Liveness { spans, unwritten }
}

/// Starts the routine by marking the registers that it may read unwritten. After this, the only write of a
/// register comes before all its reads on every path.
pub fn mark_unwritten(blocks: &mut [Block], virtuals: usize) {
    let unwritten = liveness(blocks, virtuals).unwritten;
    let marks =
        unwritten.into_iter().map(|(register, site)| instruction(Op::Undefine, &[register], &[], site));
    blocks[0].body.splice(0..0, marks);
}

/// Renumbers the registers from `first` by a linear scan, and returns the end of those used.
pub fn allocate(blocks: &mut [Block], virtuals: usize, first: u32) -> u32 {
    let spans = liveness(blocks, virtuals).spans;
    let mut order: Vec<usize> = (0..virtuals).filter(|&register| spans[register].0 != u32::MAX).collect();
    order.sort_unstable_by_key(|&register| (spans[register].0, register));
    let (mut rows, mut end) = (vec![0; virtuals], first);
    let (mut busy, mut free) = (BinaryHeap::new(), Vec::new());
    for register in order {
        let (from, to) = spans[register];
        while let Some(&Reverse((_, row))) = busy.peek().filter(|Reverse((until, _))| *until < from) {
            busy.pop();
            free.push(row);
        }
        rows[register] = free.pop().unwrap_or_else(|| {
            end += 1;
            end - 1
        });
        busy.push(Reverse((to, rows[register])));
    }
    let rename = |register: &mut Virtual| {
        if !is_constant(*register) {
            *register = rows[*register as usize];
        }
    };
    for block in blocks {
        block.condition.iter_mut().for_each(rename);
        for step in &mut block.body {
            step.inputs_mut().iter_mut().for_each(rename);
            step.outputs_mut().iter_mut().for_each(rename);
        }
    }
    end
}
