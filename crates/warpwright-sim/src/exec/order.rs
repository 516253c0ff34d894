//! How synchronisation orders the threads of a launch.

use super::Exec;
use super::locate::{Addresses, Span};
use crate::alu::row::{Row, lanes};
use crate::check::causality::{Causality, Fence, Known, Released};
use crate::check::shadow::Record;
use crate::ir::Scope;
use crate::memory::layout::SHARED_WINDOW;

/// What a thread, or every thread of a block, has learnt and has released.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Knowledge {
    pub acquired: Known,
    pub released: Released,
}

impl Knowledge {
    pub fn join(self, other: Knowledge, causality: &mut Causality) -> Knowledge {
        let acquired = causality.join(self.acquired, other.acquired);
        Knowledge { acquired, released: causality.join_released(self.released, other.released) }
    }
}

#[derive(Default)]
pub struct BlockOrder {
    /// The tick of the latest barrier of all its threads, or of its start.
    pub barrier: u32,
    /// The tick since which no other block has run.
    pub resumed: u32,
    pub common: Knowledge,
}

#[derive(Default)]
pub struct WarpOrder {
    /// The ticks of the latest `__syncwarp` of all live lanes, and of any.
    pub synced: u32,
    pub partly_synced: u32,
    /// For each lane, the tick before which each other lane's accesses precede its own. Empty until needed.
    pairs: Vec<Row>,
    /// For each lane, the tick and the lanes of its latest shuffle or vote that came after a read.
    met: [(u32, u32); 32],
    pub has_read: bool,
    pub lanes: [Knowledge; 32],
    pub has_knowledge: bool,
}

impl WarpOrder {
    /// Ticks need no resetting: those of an earlier block are before all of this one's accesses.
    pub fn reset(&mut self) {
        if std::mem::take(&mut self.has_knowledge) {
            self.lanes = Default::default();
        }
    }

    pub fn pooled(&self, members: u32, causality: &mut Causality) -> Knowledge {
        let (mut pooled, mut last) = Default::default();
        for lane in lanes(if self.has_knowledge { members } else { 0 }) {
            if std::mem::replace(&mut last, self.lanes[lane]) != last {
                pooled = last.join(pooled, causality);
            }
        }
        pooled
    }

    pub fn learn(&mut self, members: u32, knowledge: Knowledge) {
        lanes(members).for_each(|lane| self.lanes[lane] = knowledge);
        self.has_knowledge = true;
    }

    /// Whether an access by another lane of this warp is ordered before `lane`'s. A shuffle or vote is no
    /// memory barrier, but a load before it does have its value before any lane goes on to store.
    pub fn orders(&self, earlier: Record, wrote: bool, lane: usize) -> bool {
        let (tick, other) = (earlier.tick(), earlier.thread() as usize % 32);
        tick < self.synced
            || self.pairs.get(lane).is_some_and(|known| tick < known[other])
            || !wrote && tick < self.met[lane].0 && self.met[lane].1 >> other & 1 != 0
    }
}

/// Tells apart the same shared address in different blocks.
fn message_place(address: u64, block: u64) -> (u64, u64) {
    (address, if (address >> 32) as u32 == SHARED_WINDOW { block } else { 0 })
}

impl Exec<'_, '_> {
    /// `__syncwarp` among `members`.
    pub fn sync_lanes(&mut self, members: u32) {
        let (tick, order) = (self.grid.device.history.advance(), &mut self.warp.order);
        order.partly_synced = tick;
        if members == self.warp.live {
            order.synced = tick;
        } else {
            order.pairs.resize(32, Row::ZERO);
            let mut known = Row::ZERO;
            lanes(members)
                .for_each(|member| known = Row::from_fn(|lane| known[lane].max(order.pairs[member][lane])));
            known.blend(&Row::splat(tick), &Row::from_mask(members));
            lanes(members).for_each(|member| order.pairs[member] = known);
        }
        if order.has_knowledge {
            order.learn(members, order.pooled(members, &mut self.grid.causality));
        }
    }

    /// Notes a shuffle or vote by `members`, each with its own mask.
    pub fn meet(&mut self, members: u32, masks: &Row) {
        let order = &mut self.warp.order;
        if order.has_read {
            let tick = self.grid.device.history.advance();
            lanes(members).for_each(|lane| order.met[lane] = (tick, masks[lane]));
            order.has_read = members != self.warp.live;
        }
    }

    /// All that some lanes have done or learnt so far.
    pub fn past(&mut self, members: u32) -> Known {
        let (causality, order) = (&mut self.grid.causality, &self.warp.order);
        let own = order.pooled(members, causality).acquired;
        let known = causality.join(own, self.block.order.common.acquired);
        let (block, barrier) = (self.block.index, self.block.order.barrier);
        let fence =
            Fence { block, warp: self.warp.index, lanes: members, barrier, warp_sync: order.partly_synced };
        causality.fence(fence, self.grid.device.history.advance(), known)
    }

    pub fn fence(&mut self, scope: Scope) {
        let past = self.past(self.file.active);
        self.warp.order.has_knowledge = true;
        for lane in lanes(self.file.active) {
            let released = &mut self.warp.order.lanes[lane].released;
            released.block = past;
            if scope == Scope::Device {
                released.device = past;
            }
        }
    }

    /// A strong write passes on what the thread's fences, and those before its barriers, have released.
    pub fn publish(&mut self, address: u64, lane: usize, continues: bool) {
        let (causality, block) = (&mut self.grid.causality, self.block.index);
        let released =
            causality.join_released(self.warp.order.lanes[lane].released, self.block.order.common.released);
        causality.publish(message_place(address, block), block, released, continues);
    }

    /// A strong read learns what was published at its address.
    pub fn observe(&mut self, address: u64, lane: usize) {
        let (causality, block) = (&mut self.grid.causality, self.block.index);
        let news = causality.observe(message_place(address, block), block);
        let acquired = &mut self.warp.order.lanes[lane].acquired;
        *acquired = causality.join(*acquired, news);
        self.warp.order.has_knowledge = true;
    }

    pub fn acquire(&mut self, at: &Addresses, span: &Span) {
        if !self.grid.causality.is_empty() {
            lanes(span.footprint.lanes).for_each(|lane| self.observe(at.get(lane), lane));
        }
    }

    /// Whether an access by this launch happens before the current one of `lane`.
    pub fn is_ordered(&mut self, earlier: Record, wrote: bool, block: u64, lane: usize) -> bool {
        let (thread, order) = (self.thread(lane), &self.warp.order);
        let in_warp = || {
            earlier.thread() == thread
                || earlier.thread() / 32 == thread / 32 && order.orders(earlier, wrote, lane)
        };
        let known = [order.lanes[lane].acquired, self.block.order.common.acquired];
        block == self.block.index && (earlier.tick() < self.block.order.barrier || in_warp())
            || known.into_iter().any(|known| self.grid.causality.includes(known, block, earlier))
    }
}
