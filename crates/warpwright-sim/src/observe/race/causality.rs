//! Sets of accesses that are known to have happened.
//!
//! Such a set is a node of a graph: a snapshot of what precedes some lanes of a warp, or the union of two nodes.
//! Passing knowledge on costs one node however much there is, and the graph is searched only when two accesses
//! really meet.

use std::collections::BinaryHeap;
use std::sync::Arc;

use super::record::Record;
use crate::alu::row::{Row, lanes};
use crate::hash::Map;

/// When the lanes of a warp have last come together.
#[derive(Clone, Default)]
pub struct Meetings {
    /// All of them.
    all: u32,
    /// Each with each, directly or through others, since then.
    pairs: Option<Arc<[Row; 32]>>,
}

impl Meetings {
    /// The lanes that `came` hear of all that those `named` have done or heard of.
    pub fn hold(&mut self, named: u32, came: u32, tick: u32) {
        if named == u32::MAX {
            *self = Meetings { all: tick, pairs: None };
            return;
        }
        let pairs = Arc::make_mut(self.pairs.get_or_insert_with(|| Arc::new([Row::ZERO; 32])));
        let mut heard = Row::ZERO;
        for lane in lanes(named) {
            heard = Row::from_fn(|other| heard[other].max(pairs[lane][other]));
            heard[lane] = tick;
        }
        lanes(came).for_each(|lane| pairs[lane] = heard);
    }

    /// Whether a lane has heard of an access by its warp.
    #[inline(always)]
    pub fn follow(&self, lane: usize, record: Record) -> bool {
        let by_pair = |pairs: &Arc<[Row; 32]>| record.tick < pairs[lane][record.thread() as usize % 32];
        record.tick < self.all || self.pairs.as_ref().is_some_and(by_pair)
    }
}

/// A set of accesses. The default is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Known {
    /// From 1.
    node: u32,
    /// For a snapshot, the lanes whose past it is.
    lanes: u32,
}

impl Known {
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.node == 0
    }

    /// The same snapshot for other lanes.
    pub fn of_lanes(self, lanes: u32) -> Known {
        Known { lanes, ..self }
    }
}

/// The past of a warp's lanes.
pub struct Snapshot {
    pub tick: u32,
    pub block: u64,
    pub warp: u32,
    /// The tick of the block's last barrier.
    pub barrier: u32,
    pub synced: Meetings,
    /// What they had learnt of other threads.
    pub acquired: Known,
}

impl Snapshot {
    /// For an access by its block.
    fn covers(&self, members: u32, record: Record) -> bool {
        let is_own = members >> (record.thread() % 32) & 1 != 0 && record.tick < self.tick;
        record.tick < self.barrier
            || record.thread() / 32 == self.warp
                && (is_own || lanes(members).any(|lane| self.synced.follow(lane, record)))
    }
}

enum Node {
    Snapshot(Box<Snapshot>),
    Union([Known; 2]),
}

/// A walk back from one node, newest first, that goes only as far as questions have needed.
#[derive(Default)]
struct Search {
    frontier: BinaryHeap<Known>,
    last: Known,
    /// The tick of the oldest snapshot so far. None of the rest is later.
    reached: u32,
    /// The snapshots so far, by block, newest first.
    snapshots: Map<u64, Vec<Known>>,
}

const MAX_SEARCHES: usize = 256;

#[derive(Default)]
pub struct Causality {
    nodes: Vec<Node>,
    searches: Map<Known, Search>,
}

impl Causality {
    fn add(&mut self, node: Node) -> Known {
        self.nodes.push(node);
        Known { node: self.nodes.len() as u32, lanes: 0 }
    }

    pub fn snapshot(&mut self, snapshot: Snapshot, lanes: u32) -> Known {
        self.add(Node::Snapshot(Box::new(snapshot))).of_lanes(lanes)
    }

    pub fn join(&mut self, one: Known, other: Known) -> Known {
        let (older, newer) = (one.min(other), one.max(other));
        if older.is_empty() || older.node == newer.node {
            return newer.of_lanes(newer.lanes | older.lanes);
        }
        match &self.nodes[newer.node as usize - 1] {
            Node::Union(parents) if parents.contains(&older) => newer,
            Node::Snapshot(snapshot) if snapshot.acquired == older => newer,
            _ => self.add(Node::Union([older, newer])),
        }
    }

    /// Whether a set holds an access by this block.
    pub fn includes(&mut self, known: Known, block: u64, record: Record) -> bool {
        if known.is_empty() {
            return false;
        }
        if self.searches.len() == MAX_SEARCHES && !self.searches.contains_key(&known) {
            self.searches.clear();
        }
        let node = |known: Known| &self.nodes[known.node as usize - 1];
        let covers = |&known: &Known| matches!(node(known), Node::Snapshot(snapshot) if snapshot.covers(known.lanes, record));
        let fresh = || Search { frontier: [known].into(), reached: u32::MAX, ..Search::default() };
        let search = self.searches.entry(known).or_insert_with(fresh);
        if search.snapshots.get(&block).is_some_and(|snapshots| snapshots.iter().any(covers)) {
            return true;
        }
        while search.reached > record.tick
            && let Some(next) = search.frontier.pop()
        {
            if next.is_empty() || std::mem::replace(&mut search.last, next) == next {
                continue;
            }
            match node(next) {
                Node::Union(parents) => search.frontier.extend(parents),
                Node::Snapshot(snapshot) => {
                    search.frontier.push(snapshot.acquired);
                    search.snapshots.entry(snapshot.block).or_default().push(next);
                    search.reached = snapshot.tick;
                    if snapshot.block == block && covers(&next) {
                        return true;
                    }
                }
            }
        }
        false
    }
}
