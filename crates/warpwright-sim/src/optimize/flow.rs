//! Simplifies and orders the control-flow graph.
//!
//! A warp always runs the lanes that are furthest back in the code. With every block after those that lead
//! to it, and every loop in one piece, diverged lanes therefore meet again as early as they can.

use super::Block;
use crate::ir::{End, Op};

/// Loops nested deeper than this keep a plain topological order.
const MAX_LOOP_DEPTH: usize = 32;

/// Drops unreachable and empty blocks, joins chains, and orders what is left. Block 0 stays the entry.
pub fn simplify(mut blocks: Vec<Block>) -> Vec<Block> {
    skip_empty(&mut blocks);
    let reachable = reverse_postorder(&blocks);
    join_chains(&mut blocks, &reachable);
    let order = nest_loops(&blocks, reverse_postorder(&blocks));
    let mut numbers = vec![0; blocks.len()];
    for (number, &old) in order.iter().enumerate() {
        numbers[old as usize] = number as u32;
    }
    let renumbered = |&old: &u32| {
        let mut block = std::mem::take(&mut blocks[old as usize]);
        block.end.targets_mut().iter_mut().for_each(|target| *target = numbers[*target as usize]);
        block
    };
    order.iter().map(renumbered).collect()
}

/// Where a loop's test is short, ends its body with a copy of that in place of the jump back.
pub fn rotate_loops(blocks: &mut [Block]) {
    const SHORT: usize = 3;
    let predecessors = predecessors(blocks, 0..blocks.len() as u32);
    for last in 0..blocks.len() {
        let End::Jump(head) = blocks[last].end else { continue };
        let (Some(test), End::Branch(targets)) =
            (blocks[..last].get(head as usize), blocks[head as usize].end)
        else {
            continue;
        };
        // With several ways back, lanes must wait for each other at the head.
        let has_one_way_back = predecessors[head as usize].iter().filter(|&&from| from >= head).count() == 1;
        let is_short = test.body.len() <= SHORT && test.body.iter().all(|step| matches!(step.op, Op::Alu(_)));
        if has_one_way_back && is_short && targets.iter().any(|&target| target as usize > last) {
            let Block { body, end, condition, site, cost } = test.clone();
            let block = &mut blocks[last];
            block.body.extend(body);
            block.cost += cost;
            (block.end, block.condition, block.site) = (end, condition, site);
        }
    }
}

/// The index of each block's first instruction, and last the total.
pub fn starts(blocks: &[Block]) -> Vec<u32> {
    let mut starts = vec![0];
    for block in blocks {
        starts.push(starts[starts.len() - 1] + block.body.len() as u32 + 1);
    }
    starts
}

pub fn predecessors(blocks: &[Block], among: impl Iterator<Item = u32>) -> Vec<Vec<u32>> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for from in among {
        blocks[from as usize].end.targets().iter().for_each(|&to| predecessors[to as usize].push(from));
    }
    predecessors
}

fn skip_empty(blocks: &mut [Block]) {
    for index in (0..blocks.len()).rev() {
        let mut end = blocks[index].end;
        for target in end.targets_mut() {
            // The bound ends a cycle of empty blocks.
            for _ in 0..16 {
                let Block { body, end: End::Jump(next), cost, .. } = &blocks[*target as usize] else { break };
                // A back edge stays, so that lanes which take it early wait there for the others.
                if !body.is_empty() || cost.all > 1 || *next <= *target {
                    break;
                }
                *target = *next;
            }
        }
        blocks[index].end = end;
    }
}

fn join_chains(blocks: &mut [Block], reachable: &[u32]) {
    let predecessors = predecessors(blocks, reachable.iter().copied());
    for &first in reachable {
        while let End::Jump(next) = blocks[first as usize].end {
            if next == first || next == 0 || predecessors[next as usize].len() != 1 {
                break;
            }
            let mut tail = std::mem::take(&mut blocks[next as usize]);
            let head = &mut blocks[first as usize];
            head.body.append(&mut tail.body);
            head.cost += tail.cost;
            (head.end, head.condition, head.site) = (tail.end, tail.condition, tail.site);
        }
    }
}

fn reverse_postorder(blocks: &[Block]) -> Vec<u32> {
    let (mut order, mut seen, mut path) = (Vec::new(), vec![false; blocks.len()], vec![0u32]);
    seen[0] = true;
    while let Some(&block) = path.last() {
        // Later blocks are visited first, so that they come later in the result.
        match blocks[block as usize].end.targets().iter().filter(|&&next| !seen[next as usize]).max() {
            Some(&next) => {
                seen[next as usize] = true;
                path.push(next);
            }
            None => order.extend(path.pop()),
        }
    }
    order.reverse();
    order
}

/// Reorders a reverse postorder so that each strongly connected component is contiguous, at every depth.
fn nest_loops(blocks: &[Block], order: Vec<u32>) -> Vec<u32> {
    let mut rank = vec![0; blocks.len()];
    for (position, &block) in order.iter().enumerate() {
        rank[block as usize] = position;
    }
    let predecessors = predecessors(blocks, order.iter().copied());
    let mut nesting = Nesting { predecessors, rank, depth: vec![0; blocks.len()], placed: Vec::new() };
    nesting.place(&order, 0);
    nesting.placed
}

struct Nesting {
    predecessors: Vec<Vec<u32>>,
    rank: Vec<usize>,
    /// The depth of the region in which each block waits to be placed.
    depth: Vec<usize>,
    placed: Vec<u32>,
}

impl Nesting {
    /// Kosaraju's second pass: what reaches the first unplaced block, among the unplaced, is its component.
    fn place(&mut self, region: &[u32], depth: usize) {
        for &head in region {
            if self.depth[head as usize] != depth {
                continue;
            }
            self.depth[head as usize] = usize::MAX;
            self.placed.push(head);
            let (mut members, mut pending) = (Vec::new(), vec![head]);
            while let Some(block) = pending.pop().filter(|_| depth < MAX_LOOP_DEPTH) {
                for &before in &self.predecessors[block as usize] {
                    if self.depth[before as usize] == depth {
                        self.depth[before as usize] = depth + 1;
                        members.push(before);
                        pending.push(before);
                    }
                }
            }
            members.sort_unstable_by_key(|&block| self.rank[block as usize]);
            self.place(&members, depth + 1);
        }
    }
}
