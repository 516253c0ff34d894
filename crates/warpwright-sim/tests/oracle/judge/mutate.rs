//! Removes or weakens one line of PTX.

use super::instruction::{Instruction, Operation, split};

pub struct Mutant {
    /// What was weakened: a barrier, a fence, a scope, a memory order or a wait.
    pub kind: &'static str,
    /// From 1. All lines keep their numbers.
    pub line: u32,
    pub ptx: String,
}

/// Every mutant of the chosen lines.
pub fn mutants(ptx: &str, chosen: impl Fn(u32, &str) -> bool) -> Vec<Mutant> {
    let lines: Vec<&str> = ptx.lines().collect();
    let mut mutants = Vec::new();
    for (index, &text) in lines.iter().enumerate() {
        let line = index as u32 + 1;
        for (kind, weaker) in weakenings(text).into_iter().filter(|_| chosen(line, text)) {
            let mut mutated = lines.clone();
            mutated[index] = &weaker;
            mutants.push(Mutant { kind, line, ptx: mutated.join("\n") });
        }
    }
    mutants
}

fn weakenings(line: &str) -> Vec<(&'static str, String)> {
    let (instruction, (opcode, operands)) = (Instruction::parse(line), split(line));
    let words: Vec<&str> = opcode.split('.').collect();
    let has = |word: &str| words.contains(&word);
    // Replaces these qualifiers by another, or by none.
    let replace = |old: &[&str], new: Option<&str>| {
        let kept = words.iter().filter_map(|word| if old.contains(word) { new } else { Some(*word) });
        line.replacen(opcode, &kept.collect::<Vec<_>>().join("."), 1)
    };
    // Inline assembly may open or close a scope on the same line.
    let removed = || line.matches(['{', '}']).collect::<String>();

    let mut weaker = Vec::new();
    match instruction.operation {
        // The result of a `bar.red` is needed, so it cannot just go.
        Operation::Barrier | Operation::CountedBarrier | Operation::WarpBarrier(_) if !has("red") => {
            weaker.push(("barrier", removed()));
        }
        Operation::Fence => weaker.push(("fence", removed())),
        Operation::AwaitLaunch => weaker.push(("wait", removed())),
        Operation::Copy if has("wait_all") => weaker.push(("wait", removed())),
        Operation::Copy if has("wait_group") => {
            let pending: u32 = operands.parse().expect("a number of groups");
            weaker.push(("wait", removed()));
            weaker.push(("wait", line.replacen(operands, &(pending + 1).to_string(), 1)));
        }
        Operation::Load | Operation::Store if instruction.strong => {
            let strong = ["volatile", "relaxed", "acquire", "release", "cta", "gpu", "sys"];
            weaker.push(("order", replace(&strong, None)));
        }
        _ => {}
    }
    let orders = ["acquire", "release", "acq_rel"];
    if instruction.operation != Operation::Fence && orders.into_iter().any(has) {
        weaker.push(("order", replace(&orders, Some("relaxed"))));
    }
    if instruction.operation == Operation::Atom && has("acq_rel") {
        weaker.extend(["acquire", "release"].map(|half| ("order", replace(&orders, Some(half)))));
    }
    let wide_scopes = ["gl", "gpu", "sys"];
    if wide_scopes.into_iter().any(has) {
        weaker.push(("scope", replace(&wide_scopes, Some("cta"))));
    } else if instruction.is_atomic() && !instruction.block_scope && !has("shared") {
        weaker.push(("scope", replace(&words[..1], Some(&format!("{}.cta", words[0])))));
    }
    weaker
}
