//! Loops that read one address again and again. A loop's code is in one piece, from its head to its last back edge.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::flow::{Slot, fixed_words};
use crate::ir::{Op, Program, Special, Strength};

/// The branches that leave a loop in which the read at `pc` has the same address in every round.
pub fn steady_exits(program: &Program, pc: u32) -> Vec<u32> {
    let mut ends = BTreeMap::new();
    for (end, step) in (0..).zip(&program.code).skip(pc as usize) {
        if let Op::End(ending, _) = &step.op {
            ends.extend(ending.targets().iter().filter(|&&head| head <= pc).map(|&head| (head, end)));
        }
    }
    let loops = ends.into_iter().map(|(head, end)| head..=end).filter(|body| is_steady(program, body, pc));
    let exits = loops.flat_map(|body| {
        body.clone().filter(move |&at| match &program.code[at as usize].op {
            Op::End(end, _) => end.targets().iter().any(|target| !body.contains(target)),
            _ => false,
        })
    });
    exits.collect()
}

/// The registers and the variables at fixed addresses that an instruction writes.
fn written(program: &Program, pc: u32) -> Vec<Slot> {
    let step = &program.code[pc as usize];
    match step.op {
        Op::Store(memory) => fixed_words(program, step, memory).unwrap_or_default(),
        _ => step.outputs().iter().copied().map(Slot::Register).collect(),
    }
}

/// Whatever the loop writes varies at its head, until it is worked out again from what does not.
fn is_steady(program: &Program, body: &RangeInclusive<u32>, read: u32) -> bool {
    let mut varying: BTreeSet<_> = body.clone().flat_map(|pc| written(program, pc)).collect();
    let varies = |varying: &BTreeSet<Slot>, registers: &[u16]| {
        registers.iter().any(|&register| varying.contains(&Slot::Register(register)))
    };
    for pc in *body.start()..read {
        let step = &program.code[pc as usize];
        let is_fresh = match step.op {
            Op::Load(memory) if memory.manner.strength == Strength::Plain => {
                fixed_words(program, step, memory).iter().flatten().any(|word| varying.contains(word))
            }
            Op::Special(special) => matches!(special, Special::Clock | Special::Timer),
            Op::Alu(_) | Op::Store(_) | Op::Undefine => false,
            _ => true,
        };
        let is_varying = is_fresh || varies(&varying, step.inputs());
        for slot in written(program, pc) {
            if is_varying {
                varying.insert(slot)
            } else {
                varying.remove(&slot)
            };
        }
    }
    !varies(&varying, &program.code[read as usize].inputs()[..2])
}
