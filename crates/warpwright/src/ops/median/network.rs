//! A network of minima and maxima that finds the median of some neighbouring lines of values.
//!
//! Each node is computed once for every position along the lines, and may read an earlier node at a later
//! position. So a line is sorted once for all the windows that hold it, and so are pairs and fours of lines
//! (Adams, "Fast median filters using separable sorting networks", 2021).

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::gpu::lock;

/// A node's value `shift` positions further on. The first nodes are the values of a line.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub node: usize,
    pub shift: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub is_max: bool,
    pub operands: [Operand; 2],
}

pub(super) struct Network {
    /// Values in a line. Their numbers come before those of `nodes`.
    pub inputs: usize,
    pub nodes: Vec<Node>,
    /// The number of the node that holds the median of the lines from its position on.
    pub median: usize,
    /// The nodes as `network.cu` reads them.
    pub text: String,
}

impl Network {
    /// For a window of `lines` lines, each of so many `inputs`.
    pub fn of(inputs: usize, lines: usize) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<(usize, usize), Arc<Network>>> = Mutex::new(BTreeMap::new());
        lock(&KNOWN).entry((inputs, lines)).or_insert_with(|| Arc::new(Self::build(inputs, lines))).clone()
    }

    fn build(inputs: usize, lines: usize) -> Self {
        let mut builder = Builder { inputs, nodes: Vec::new(), sorted: BTreeMap::new() };
        let median = match lines {
            1 => builder.sorted_lines(1)[inputs / 2],
            _ => {
                let [first, second] = builder.halves(lines);
                builder.select(&first, &second, inputs * lines / 2)
            }
        };
        let (nodes, median) = needed_for(median.node, inputs, &builder.nodes);
        let written = |(number, Node { is_max, operands: [a, b] }): (usize, &Node)| {
            format!("NODE({number},{},{},{},{},{})", u8::from(*is_max), a.node, a.shift, b.node, b.shift)
        };
        Self { inputs, median, text: (inputs..).zip(&nodes).map(written).collect(), nodes }
    }
}

/// Only the nodes that `result` depends on, and its number among them.
fn needed_for(result: usize, inputs: usize, nodes: &[Node]) -> (Vec<Node>, usize) {
    let mut is_needed = vec![false; inputs + nodes.len()];
    is_needed[result] = true;
    for (index, node) in nodes.iter().enumerate().rev() {
        if is_needed[inputs + index] {
            node.operands.iter().for_each(|operand| is_needed[operand.node] = true);
        }
    }
    let (mut kept, mut numbers) = (Vec::new(), Vec::from_iter(0..inputs));
    for (index, node) in nodes.iter().enumerate() {
        numbers.push(inputs + kept.len());
        if is_needed[inputs + index] {
            let operands = node.operands.map(|operand| Operand { node: numbers[operand.node], ..operand });
            kept.push(Node { operands, ..*node });
        }
    }
    (kept, numbers[result])
}

struct Builder {
    inputs: usize,
    nodes: Vec<Node>,
    /// The sorted values of so many lines.
    sorted: BTreeMap<usize, Vec<Operand>>,
}

impl Builder {
    fn add(&mut self, is_max: bool, a: Operand, b: Operand) -> Operand {
        self.nodes.push(Node { is_max, operands: [a, b] });
        Operand { node: self.inputs + self.nodes.len() - 1, shift: 0 }
    }

    fn in_order(&mut self, a: Operand, b: Operand) -> [Operand; 2] {
        [self.add(false, a, b), self.add(true, a, b)]
    }

    /// Batcher's odd-even merge of two sorted lists.
    fn merge(&mut self, first: &[Operand], second: &[Operand]) -> Vec<Operand> {
        match (first, second) {
            ([], only) | (only, []) => return only.to_vec(),
            (&[a], &[b]) => return self.in_order(a, b).into(),
            _ => {}
        }
        let alternate = |list: &[Operand], skip| Vec::from_iter(list.iter().copied().skip(skip).step_by(2));
        let [evens, odds] = [0, 1].map(|skip| self.merge(&alternate(first, skip), &alternate(second, skip)));
        let (mut merged, pairs) = (vec![evens[0]], odds.len().min(evens.len() - 1));
        for index in 0..pairs {
            merged.extend(self.in_order(odds[index], evens[index + 1]));
        }
        merged.extend(odds[pairs..].iter().chain(&evens[pairs + 1..]));
        merged
    }

    fn sort(&mut self, values: &[Operand]) -> Vec<Operand> {
        if values.len() < 2 {
            return values.to_vec();
        }
        let (first, second) = values.split_at(values.len() / 2);
        let (first, second) = (self.sort(first), self.sort(second));
        self.merge(&first, &second)
    }

    fn sorted_lines(&mut self, lines: usize) -> Vec<Operand> {
        if let Some(known) = self.sorted.get(&lines) {
            return known.clone();
        }
        let sorted = match lines {
            1 => self.sort(&Vec::from_iter((0..self.inputs).map(|node| Operand { node, shift: 0 }))),
            _ => {
                let [first, second] = self.halves(lines);
                self.merge(&first, &second)
            }
        };
        self.sorted.insert(lines, sorted.clone());
        sorted
    }

    /// The sorted values of a power of two of the lines, and of the rest.
    fn halves(&mut self, lines: usize) -> [Vec<Operand>; 2] {
        let count = 1 << (lines - 1).ilog2();
        let (first, mut second) = (self.sorted_lines(count), self.sorted_lines(lines - count));
        second.iter_mut().for_each(|operand| operand.shift += count);
        [first, second]
    }

    /// The value of this `rank` in two sorted lists. However the lowest `rank + 1` values are taken from their
    /// starts, the greatest of them is at least that, and one way gives exactly that.
    fn select(&mut self, first: &[Operand], second: &[Operand], rank: usize) -> Operand {
        let mut least = None;
        for taken in (rank + 1).saturating_sub(second.len())..=first.len().min(rank + 1) {
            let greatest = match (first[..taken].last(), second[..rank + 1 - taken].last()) {
                (Some(&a), Some(&b)) => self.add(true, a, b),
                (a, b) => *a.or(b).expect("a value is taken"),
            };
            least = Some(least.map_or(greatest, |least| self.add(false, least, greatest)));
        }
        least.expect("the rank is within the lists")
    }
}
