//! A network of exchanges that finds the medians of a run of windows, each of which is some neighbouring lines.
//!
//! A line is sorted once, and so are pairs and fours of lines (Adams, "Fast median filters using separable sorting
//! networks", 2021). The lines that a group of windows shares are merged once, and only the values that may still be
//! a median are kept; then the group is halved (Sugy, "A fast parallel median filtering algorithm using hierarchical
//! tiling", 2025).

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::gpu::lock;

/// Takes the half of an exchange that nothing needs.
pub(super) const UNUSED: u16 = 0;

/// Its values are numbered in the order of their making, or are the slots that hold them.
#[derive(Clone, Copy)]
pub(super) enum Step<Value = u16> {
    Load {
        to: Value,
        line: u16,
        input: u16,
    },
    /// To the lesser value and the greater.
    Exchange {
        from: [Value; 2],
        to: [Value; 2],
    },
    Store {
        from: Value,
        window: u16,
    },
}

pub(super) struct Network {
    /// They store the windows in order, and load no line before a window needs it.
    pub steps: Vec<Step>,
    pub slots: usize,
}

impl Network {
    /// For windows of so many `lines`, each of so many `inputs`, of which window n starts at line n.
    pub fn of(inputs: usize, lines: usize, windows: usize) -> Arc<Self> {
        static KNOWN: Mutex<BTreeMap<[usize; 3], Arc<Network>>> = Mutex::new(BTreeMap::new());
        let build = || Arc::new(Self::build(inputs, lines, windows));
        lock(&KNOWN).entry([inputs, lines, windows]).or_insert_with(build).clone()
    }

    /// About how many steps a window takes in a long run: a fit to the counts from 3×3 to 31×31 and 7×7×7.
    pub fn steps_for_a_window(inputs: usize, lines: usize) -> usize {
        let (inputs, lines) = (inputs as f64, lines as f64);
        (inputs * (1.7 * lines + inputs.log2().powi(2) / 4.0)) as usize
    }

    fn build(inputs: usize, lines: usize, windows: usize) -> Self {
        let mut builder = Builder { inputs, lines, steps: Vec::new(), values: 0, sorted: BTreeMap::new() };
        let group = 1 << lines.ilog2();
        for first in (0..windows).step_by(group) {
            let nothing = Candidates { values: Vec::new(), rank: inputs * lines / 2 };
            let windows = first..windows.min(first + group);
            builder.medians(windows.clone(), &nothing, builder.shared(&windows));
        }
        let (steps, slots) = in_slots(&builder.steps, builder.values);
        Self { steps, slots }
    }
}

/// The steps that a median depends on, and how many slots they take. From the last step backwards, a value has a
/// slot from its first use until its making.
fn in_slots(steps: &[Step<usize>], values: usize) -> (Vec<Step>, usize) {
    let mut slots = Slots { of_values: vec![None; values], free: Vec::new(), count: UNUSED + 1 };
    let mut kept = Vec::from_iter(steps.iter().rev().filter_map(|&step| match step {
        Step::Load { to, line, input } => Some(Step::Load { to: slots.release(to)?, line, input }),
        Step::Exchange { from, to } => match to.map(|value| slots.release(value)) {
            [None, None] => None,
            to => Some(Step::Exchange {
                from: from.map(|value| slots.hold(value)),
                to: to.map(|slot| slot.unwrap_or(UNUSED)),
            }),
        },
        Step::Store { from, window } => Some(Step::Store { from: slots.hold(from), window }),
    }));
    kept.reverse();
    (kept, slots.count.into())
}

struct Slots {
    of_values: Vec<Option<u16>>,
    free: Vec<u16>,
    count: u16,
}

impl Slots {
    fn hold(&mut self, value: usize) -> u16 {
        *self.of_values[value].get_or_insert_with(|| {
            let slot = self.free.pop().unwrap_or(self.count);
            self.count = self.count.max(slot + 1);
            slot
        })
    }

    fn release(&mut self, value: usize) -> Option<u16> {
        self.of_values[value].take().inspect(|&slot| self.free.push(slot))
    }
}

/// The sorted values that may still be a median, and the median's rank among them and the lines yet to be merged.
struct Candidates {
    values: Vec<usize>,
    rank: usize,
}

struct Builder {
    inputs: usize,
    lines: usize,
    steps: Vec<Step<usize>>,
    values: usize,
    /// The sorted values of the lines from one up to another.
    sorted: BTreeMap<[usize; 2], Vec<usize>>,
}

impl Builder {
    /// The lines that all these windows hold.
    fn shared(&self, windows: &Range<usize>) -> Range<usize> {
        windows.end - 1..windows.start + self.lines
    }

    /// Stores the medians of windows whose shared lines are those behind the `known` candidates and the `added` ones.
    fn medians(&mut self, windows: Range<usize>, known: &Candidates, added: Range<usize>) {
        let added = self.sorted_lines(added);
        if windows.len() == 1 {
            let from = self.select(&known.values, &added, known.rank);
            return self.steps.push(Step::Store { from, window: windows.start as u16 });
        }
        // Each value that is yet to come can move the median by one place.
        let lowest = known.rank.saturating_sub((windows.len() - 1) * self.inputs);
        let values = self.merge_ranks(&known.values, &added, lowest..known.rank + 1);
        let known = Candidates { values, rank: known.rank - lowest };

        let (shared, middle) = (self.shared(&windows), windows.start + windows.len().div_ceil(2));
        self.medians(windows.start..middle, &known, middle - 1..shared.start);
        self.medians(middle..windows.end, &known, shared.end..middle + self.lines);
    }

    fn new_value(&mut self) -> usize {
        self.values += 1;
        self.values - 1
    }

    fn exchange(&mut self, a: usize, b: usize) -> [usize; 2] {
        let to = [self.new_value(), self.new_value()];
        self.steps.push(Step::Exchange { from: [a, b], to });
        to
    }

    /// Batcher's odd-even merge of two sorted lists.
    fn merge(&mut self, first: &[usize], second: &[usize]) -> Vec<usize> {
        match (first, second) {
            ([], only) | (only, []) => return only.to_vec(),
            (&[a], &[b]) => return self.exchange(a, b).into(),
            _ => {}
        }
        let alternate = |list: &[usize], skip| Vec::from_iter(list.iter().copied().skip(skip).step_by(2));
        let [evens, odds] = [0, 1].map(|skip| self.merge(&alternate(first, skip), &alternate(second, skip)));
        let (mut merged, pairs) = (vec![evens[0]], odds.len().min(evens.len() - 1));
        for index in 0..pairs {
            merged.extend(self.exchange(odds[index], evens[index + 1]));
        }
        merged.extend(odds[pairs..].iter().chain(&evens[pairs + 1..]));
        merged
    }

    /// Those of these `ranks` that two sorted lists have. The values that cannot reach them are left out first.
    fn merge_ranks(&mut self, first: &[usize], second: &[usize], ranks: Range<usize>) -> Vec<usize> {
        let within = |own: &[usize], other: &[usize]| {
            ranks.start.saturating_sub(other.len())..own.len().min(ranks.end)
        };
        let (of_first, of_second) = (within(first, second), within(second, first));
        let below = of_first.start + of_second.start;
        let merged = self.merge(&first[of_first], &second[of_second]);
        merged[ranks.start - below..merged.len().min(ranks.end - below)].to_vec()
    }

    fn sorted_inputs(&mut self, line: usize, inputs: Range<usize>) -> Vec<usize> {
        if inputs.len() == 1 {
            let to = self.new_value();
            self.steps.push(Step::Load { to, line: line as u16, input: inputs.start as u16 });
            return vec![to];
        }
        let middle = inputs.start + inputs.len() / 2;
        let [first, second] =
            [inputs.start..middle, middle..inputs.end].map(|half| self.sorted_inputs(line, half));
        self.merge(&first, &second)
    }

    fn sorted_lines(&mut self, lines: Range<usize>) -> Vec<usize> {
        let Range { start, end } = lines;
        if let Some(known) = self.sorted.get(&[start, end]) {
            return known.clone();
        }
        // Groups of windows share lines from just before a round number, so other groups need these halves too.
        let sorted = match (start + 1..end).max_by_key(|line| (line + 1).trailing_zeros()) {
            None => self.sorted_inputs(start, 0..self.inputs),
            Some(middle) => {
                let [first, second] = [start..middle, middle..end].map(|half| self.sorted_lines(half));
                self.merge(&first, &second)
            }
        };
        self.sorted.insert([start, end], sorted.clone());
        sorted
    }

    /// The value of this `rank` in two sorted lists. However the lowest `rank + 1` values are taken from their
    /// starts, the greatest of them is at least that, and one way gives exactly that.
    fn select(&mut self, first: &[usize], second: &[usize], rank: usize) -> usize {
        let mut least = None;
        for taken in (rank + 1).saturating_sub(second.len())..=first.len().min(rank + 1) {
            let greatest = match (first[..taken].last(), second[..rank + 1 - taken].last()) {
                (Some(&a), Some(&b)) => self.exchange(a, b)[1],
                (a, b) => *a.or(b).expect("a value is taken"),
            };
            least = Some(least.map_or(greatest, |least| self.exchange(least, greatest)[0]));
        }
        least.expect("the rank is within the lists")
    }
}
