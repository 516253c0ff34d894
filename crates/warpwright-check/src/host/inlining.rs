//! Gives the code of inlined functions its callers, so that a fault inside CUB leads back to the user's line.
//!
//! Optimised PTX names them in each `.loc`, as `inlined_at`. With `-G` they are only in the DWARF sections at the end
//! of the text, so they are copied from there into the form of optimised PTX. No line of the text moves.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use addr2line::gimli::{self, AttributeValue, constants};

/// A call is known by its file, line and column. Those of different calls get different columns, from this one on.
const FIRST_COLUMN: usize = 1 << 20;

/// A call that was inlined.
struct Call {
    /// The lines of the PTX text that it became.
    code: Range<usize>,
    file: u64,
    line: u64,
    /// The inlined call that it is part of.
    outer: Option<usize>,
}

pub fn name_inlined_callers(ptx: &str) -> String {
    let lines: Vec<_> = ptx.lines().collect();
    let calls = inlined_calls(&lines).unwrap_or_default();
    // Code that is not contiguous claims all that lies between its parts, so the shortest claim holds.
    let mut by_length: Vec<_> = (0..calls.len()).collect();
    by_length.sort_by_key(|&call| Reverse(calls[call].code.len()));
    let mut innermost = vec![None; lines.len()];
    for call in by_length {
        innermost.get_mut(calls[call].code.clone()).unwrap_or_default().fill(Some(call));
    }

    let mut text = String::with_capacity(ptx.len());
    let mut is_declared = vec![false; calls.len()];
    for (line, call) in lines.iter().zip(innermost) {
        match call.filter(|_| line.trim_start().starts_with(".loc\t") && !line.contains(',')) {
            Some(call) => {
                declare(&mut text, &calls, &mut is_declared, call);
                text += line;
                text += &inlined_at(&calls, call);
            }
            None => text += line,
        }
        text.push('\n');
    }
    text
}

/// Writes a `.loc` for a call and its own callers, unless they have one, for `inlined_at` to refer to.
fn declare(text: &mut String, calls: &[Call], is_declared: &mut [bool], call: usize) {
    if std::mem::replace(&mut is_declared[call], true) {
        return;
    }
    let outer = calls[call].outer;
    outer.into_iter().for_each(|outer| declare(text, calls, is_declared, outer));
    let caller = outer.map(|outer| inlined_at(calls, outer)).unwrap_or_default();
    *text += &format!(" .loc {}{caller} ", position(calls, call));
}

fn inlined_at(calls: &[Call], call: usize) -> String {
    format!(", function_name $L__inlined, inlined_at {}", position(calls, call))
}

fn position(calls: &[Call], call: usize) -> String {
    format!("{} {} {}", calls[call].file, calls[call].line, FIRST_COLUMN + call)
}

fn inlined_calls(lines: &[&str]) -> Option<Vec<Call>> {
    let labels = lines.iter().zip(0..).filter_map(|(line, number)| Some((line.strip_suffix(':')?, number)));
    let labels: HashMap<_, _> = labels.collect();
    let [abbreviations, information] =
        [".debug_abbrev", ".debug_info"].map(|name| assemble(lines, name, &labels));
    let unit = gimli::DebugInfo::new(&information, gimli::LittleEndian).units().next().ok()??;
    let abbreviations =
        unit.abbreviations(&gimli::DebugAbbrev::new(&abbreviations, gimli::LittleEndian)).ok()?;

    let (mut calls, mut entries) = (Vec::new(), unit.entries(&abbreviations));
    // The calls that enclose the present entry, with their depths in the tree.
    let (mut enclosing, mut depth) = (Vec::<(isize, usize)>::new(), 0);
    while let Some((step, entry)) = entries.next_dfs().ok()? {
        depth += step;
        enclosing.retain(|&(outer_depth, _)| outer_depth < depth);
        if entry.tag() != constants::DW_TAG_inlined_subroutine {
            continue;
        }
        let number = |name| match entry.attr_value(name).ok()?? {
            AttributeValue::Addr(number) | AttributeValue::FileIndex(number) => Some(number),
            other => other.udata_value(),
        };
        let names = [
            constants::DW_AT_low_pc,
            constants::DW_AT_high_pc,
            constants::DW_AT_call_file,
            constants::DW_AT_call_line,
        ];
        if let [Some(start), Some(end), Some(file), Some(line)] = names.map(number) {
            let outer = enclosing.last().map(|&(_, call)| call);
            enclosing.push((depth, calls.len()));
            calls.push(Call { code: start as usize..end as usize, file, line, outer });
        }
    }
    Some(calls)
}

/// The bytes of a section, with the number of its line for each label, and 0 for any other name.
fn assemble(lines: &[&str], name: &str, labels: &HashMap<&str, u64>) -> Vec<u8> {
    let is_start = |line: &str| line.ends_with(name) && line.trim_start().starts_with(".section");
    let section = lines.iter().skip_while(|line| !is_start(line)).take_while(|line| line.trim() != "}");
    let mut bytes = Vec::new();
    for (bits, values) in section.filter_map(|line| line.strip_prefix(".b")?.split_once(' ')) {
        let size = bits.parse::<usize>().unwrap_or_default().min(64) / 8;
        for value in values.split(',') {
            let value = value.parse().ok().or_else(|| labels.get(value).copied()).unwrap_or_default();
            bytes.extend(&u64::to_le_bytes(value)[..size]);
        }
    }
    bytes
}
