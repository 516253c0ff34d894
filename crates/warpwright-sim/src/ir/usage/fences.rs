//! Which fences can come before and after each instruction.

use crate::ir::{Fence, Op, Program, Scope};

/// For each instruction, the widest scope.
pub struct Fences {
    /// Of an acquire that can lead to it.
    pub before: Vec<Option<Scope>>,
    /// Of a release that it can lead to.
    pub after: Vec<Option<Scope>>,
}

fn as_fence(op: Op) -> Option<Fence> {
    match op {
        Op::Fence(fence) => Some(fence),
        Op::Load(memory) | Op::Store(memory) | Op::Atomic(memory, _) => {
            Some(Fence { scope: memory.manner.strength.scope()?, order: memory.manner.order })
        }
        _ => None,
    }
}

/// Every step that control can take. A routine may return to any call.
fn edges(program: &Program) -> Vec<[usize; 2]> {
    let steps = || program.code.iter().map(|step| step.op).enumerate();
    let calls: Vec<_> = steps().filter(|(_, op)| matches!(op, Op::Call(_))).map(|(pc, _)| pc).collect();
    let mut edges = Vec::new();
    for (pc, op) in steps() {
        match op {
            Op::End(crate::ir::End::Return, _) => edges.extend(calls.iter().map(|call| [pc, call + 1])),
            Op::End(end, _) => edges.extend(end.targets().iter().map(|&target| [pc, target as usize])),
            Op::Call(routine) => edges.push([pc, program.routines[routine as usize].start as usize]),
            _ => edges.push([pc, pc + 1]),
        }
    }
    edges
}

/// Carries scopes along edges until nothing changes.
fn spread(own: &[Option<Scope>], edges: &[[usize; 2]]) -> Vec<Option<Scope>> {
    let (mut reached, mut is_changing) = (vec![None; own.len()], true);
    while std::mem::take(&mut is_changing) {
        for &[from, to] in edges {
            let scope = own[from].max(reached[from]);
            if scope > reached[to] {
                (reached[to], is_changing) = (scope, true);
            }
        }
    }
    reached
}

impl Fences {
    pub fn of(program: &Program) -> Fences {
        let scopes = |counts: fn(&Fence) -> bool| -> Vec<_> {
            program.code.iter().map(|step| Some(as_fence(step.op).filter(counts)?.scope)).collect()
        };
        let forward = edges(program);
        let backward: Vec<_> = forward.iter().rev().map(|&[from, to]| [to, from]).collect();
        Fences {
            before: spread(&scopes(|fence| fence.order.acquires), &forward),
            after: spread(&scopes(|fence| fence.order.releases), &backward),
        }
    }
}
