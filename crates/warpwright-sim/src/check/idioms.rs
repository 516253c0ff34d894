//! Recognises, from the code around an access, the idioms that decide whether an overlap is a race.

use crate::ir::{Atomic, End, Op, Program, Strength};

/// Whether a plain load is only a hint for an atomic, so that a stale value does no harm: the first guess of a
/// compare-and-swap loop, or the test in `if (value > *best) atomicMax(best, value)`.
pub fn is_hint(program: &Program, load: u32, atomic: u32) -> bool {
    match [load, atomic].map(|pc| program.code[pc as usize].op) {
        [Op::Load(_), Op::Atomic(_, Atomic::CompareAndSwap)] => true,
        [
            Op::Load(_),
            Op::Atomic(_, Atomic::Minimum { .. } | Atomic::Maximum { .. } | Atomic::Or | Atomic::And),
        ] => {
            let guards = |&target: &u32| (target..program.block_end(target)).contains(&atomic);
            matches!(program.code[program.block_end(load) as usize].op, Op::End(End::Branch(targets), _) if targets.iter().any(guards))
        }
        _ => false,
    }
}

/// Whether a load decides a branch that can lead straight back to it.
pub fn is_spin(program: &Program, load: u32) -> bool {
    let end = program.block_end(load);
    let jump = |&end: &u32| match program.code[end as usize].op {
        Op::End(End::Jump(target), _) => Some(program.block_end(target)),
        _ => None,
    };
    let returns = |&target: &u32| {
        std::iter::successors(Some(program.block_end(target)), jump).take(4).any(|next| next == end)
    };
    matches!(program.code[end as usize].op, Op::End(End::Branch(targets), _) if targets.iter().any(returns))
        && program.feeds(load, end)
}

/// Whether a store's value comes from a volatile load just before it, as in `*total += part`.
pub fn is_update(program: &Program, store: u32) -> bool {
    let mut before = (0..store)
        .rev()
        .map(|pc| (pc, program.code[pc as usize].op))
        .take_while(|(_, op)| !matches!(op, Op::End(..)));
    before.any(|(pc, op)| {
        matches!(op, Op::Load(memory) if memory.strength == Strength::Volatile) && program.feeds(pc, store)
    })
}
