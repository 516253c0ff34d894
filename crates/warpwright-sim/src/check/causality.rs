//! The order that fences, atomics and partial barriers make within one launch.
//!
//! What a thread knows to have happened is a node of a graph: a fence with what its threads knew, or the
//! union of two nodes. Passing knowledge on costs one node however much there is, and the graph is searched
//! only when two accesses really meet.

use std::collections::BinaryHeap;

use super::shadow::Record;
use crate::hash::Map;

/// A set of accesses. The default is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Known(u32);

/// What threads have released with fences: to their own block, and to the whole device.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Released {
    pub block: Known,
    pub device: Known,
}

/// The accesses of one block that come before a fence by some lanes of one of its warps.
#[derive(Clone, Copy)]
pub struct Fence {
    pub block: u64,
    pub warp: u32,
    pub lanes: u32,
    /// The ticks before which it covers the whole block, and the whole warp.
    pub barrier: u32,
    pub warp_sync: u32,
}

struct Node {
    /// When it was made, which is after everything in it.
    tick: u32,
    fence: Option<Fence>,
    parents: [Known; 2],
}

impl Node {
    fn covers(&self, record: Record) -> bool {
        let (tick, warp, lane) = (record.tick(), record.thread() / 32, record.thread() % 32);
        self.fence.is_some_and(|fence| {
            let own = fence.lanes >> lane & 1 != 0 && tick < self.tick;
            tick < fence.barrier || warp == fence.warp && (own || tick < fence.warp_sync)
        })
    }
}

/// A walk back from one node, newest first, that goes only as far as questions have needed.
#[derive(Default)]
struct Search {
    frontier: BinaryHeap<Known>,
    last: Known,
    /// The fences met so far, by block.
    fences: Map<u64, Vec<Known>>,
}

/// What a strong write left at an address for those who read it.
#[derive(Clone, Copy, Default)]
struct Message {
    released: Released,
    /// The block that `released.block` is for.
    block: u64,
}

const MAX_SEARCHES: usize = 256;

#[derive(Default)]
pub struct Causality {
    nodes: Vec<Node>,
    /// By address, and for shared memory by block.
    messages: Map<(u64, u64), Message>,
    searches: Map<Known, Search>,
}

impl Causality {
    /// Most kernels have no fence, and skip all of this.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    fn add(&mut self, node: Node) -> Known {
        self.nodes.push(node);
        Known(self.nodes.len() as u32)
    }

    pub fn fence(&mut self, fence: Fence, tick: u32, known: Known) -> Known {
        self.add(Node { tick, fence: Some(fence), parents: [known, Known::default()] })
    }

    pub fn join(&mut self, a: Known, b: Known) -> Known {
        let (older, newer) = (a.min(b), a.max(b));
        if older == Known::default()
            || older == newer
            || self.nodes[newer.0 as usize - 1].parents.contains(&older)
        {
            return newer;
        }
        let tick = self.nodes[a.0 as usize - 1].tick.max(self.nodes[b.0 as usize - 1].tick);
        self.add(Node { tick, fence: None, parents: [older, newer] })
    }

    pub fn join_released(&mut self, a: Released, b: Released) -> Released {
        let block = self.join(a.block, b.block);
        let alike = a.block == a.device && b.block == b.device;
        Released { block, device: if alike { block } else { self.join(a.device, b.device) } }
    }

    /// A strong write. An atomic `continues` the chain of those before it; a store starts a new one.
    pub fn publish(&mut self, place: (u64, u64), block: u64, mut released: Released, continues: bool) {
        match self.messages.get(&place).copied() {
            None if released == Released::default() => return,
            Some(earlier) if continues => {
                let own =
                    if earlier.block == block { earlier.released.block } else { earlier.released.device };
                released = self.join_released(released, Released { block: own, ..earlier.released });
            }
            _ => {}
        }
        self.messages.insert(place, Message { released, block });
    }

    /// What a strong read by this block learns.
    pub fn observe(&self, place: (u64, u64), block: u64) -> Known {
        let message = self.messages.get(&place).copied().unwrap_or_default();
        if message.block == block { message.released.block } else { message.released.device }
    }

    /// Whether `known` holds an access by this block.
    pub fn includes(&mut self, known: Known, block: u64, record: Record) -> bool {
        if known == Known::default() {
            return false;
        }
        if self.searches.len() == MAX_SEARCHES && !self.searches.contains_key(&known) {
            self.searches.clear();
        }
        let node = |known: Known| &self.nodes[known.0 as usize - 1];
        let search = self
            .searches
            .entry(known)
            .or_insert_with(|| Search { frontier: [known].into(), ..Search::default() });
        if search
            .fences
            .get(&block)
            .is_some_and(|fences| fences.iter().any(|&fence| node(fence).covers(record)))
        {
            return true;
        }
        while let Some(next) = search.frontier.pop() {
            if next == Known::default() || std::mem::replace(&mut search.last, next) == next {
                continue;
            }
            search.frontier.extend(node(next).parents);
            let Some(fence) = node(next).fence else { continue };
            search.fences.entry(fence.block).or_default().push(next);
            if fence.block == block && node(next).covers(record) {
                return true;
            }
            // Fences come off newest first, so none of the rest can be after the access.
            if node(next).tick <= record.tick() {
                break;
            }
        }
        false
    }
}
