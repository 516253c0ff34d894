//! What happens before the present access of each thread.

use super::causality::{Causality, Known, Meetings, Snapshot};
use super::messages::{Correspondence, Messages};
use super::record::Record;
use crate::alu::row::{Row, first_lane, lanes};
use crate::ir::{Fence, Scope};
use crate::machine::event::{Actor, Opening};

/// Room for the ticks of the turns that run before anyone asks whether they are used up.
const LAST_TICK: u32 = u32::MAX - (1 << 28);

/// A set for the threads of one's own block, and a set for all.
pub type Scoped = [Known; 2];

/// What a thread has learnt from others, and what it would tell them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Knowledge {
    /// The accesses that happen before its own.
    pub acquired: Known,
    /// What its strong reads have seen, which a fence would acquire.
    pub observed: Scoped,
    /// The part of that which a card gives to an access that bypasses its cache, fence or no fence.
    pub presumed: Known,
    /// What other lanes had acquired before they met it at a shuffle or a vote.
    pub borrowed: Known,
    /// What its fences have released, which its strong writes pass on.
    pub released: Scoped,
}

impl Causality {
    pub fn join_scoped(&mut self, one: Scoped, other: Scoped) -> Scoped {
        let near = self.join(one[0], other[0]);
        let are_alike = one[0] == one[1] && other[0] == other[1];
        [near, if are_alike { near } else { self.join(one[1], other[1]) }]
    }

    /// Adds what an acquire of some scope takes from what has been observed.
    pub fn acquire(&mut self, acquired: Known, observed: Scoped, scope: Scope) -> Known {
        let seen = if scope == Scope::Block { observed[0] } else { self.join(observed[0], observed[1]) };
        self.join(acquired, seen)
    }

    fn pool(&mut self, one: Knowledge, other: Knowledge) -> Knowledge {
        Knowledge {
            acquired: self.join(one.acquired, other.acquired),
            observed: self.join_scoped(one.observed, other.observed),
            presumed: self.join(one.presumed, other.presumed),
            borrowed: self.join(one.borrowed, other.borrowed),
            released: self.join_scoped(one.released, other.released),
        }
    }

    fn pool_lanes(&mut self, all: &[Knowledge; 32], members: u32) -> Knowledge {
        let (mut pooled, mut last) = Default::default();
        for own in lanes(members).map(|lane| all[lane]) {
            if std::mem::replace(&mut last, own) != own {
                pooled = self.pool(pooled, own);
            }
        }
        pooled
    }
}

#[derive(Clone, Default)]
struct WarpOrder {
    /// At `__syncwarp`.
    synced: Meetings,
    /// At shuffles and votes, which order nothing.
    met: Meetings,
    /// `None` while each lane knows what the whole block does.
    lanes: Option<Box<[Knowledge; 32]>>,
}

#[derive(Default)]
pub struct BlockOrder {
    block: u64,
    /// The ticks of its start, and of that or the last barrier that took all its threads.
    pub started: u32,
    pub barrier: u32,
    common: Knowledge,
    warps: Vec<WarpOrder>,
    /// What has come to each barrier by `bar.arrive`.
    arrivals: Vec<(usize, Knowledge)>,
    pub correspondence: Correspondence,
}

impl BlockOrder {
    #[inline(always)]
    pub fn knowledge(&self, warp: u32, lane: usize) -> &Knowledge {
        self.warps[warp as usize].lanes.as_ref().map_or(&self.common, |lanes| &lanes[lane])
    }

    pub fn knowledge_mut(&mut self, warp: u32) -> &mut [Knowledge; 32] {
        self.warps[warp as usize].lanes.get_or_insert_with(|| Box::new([self.common; 32]))
    }

    /// Whether program order, a barrier or a `__syncwarp` puts an access of this block before what a lane does now.
    #[inline(always)]
    pub fn follows_in_block(&self, warp: u32, lane: usize, record: Record) -> bool {
        record.tick < self.barrier
            || record.thread() / 32 == warp
                && (record.thread() as usize % 32 == lane
                    || self.warps[warp as usize].synced.follow(lane, record))
    }
}

pub struct Order {
    /// Time, from 1. It moves on only when threads synchronise or another block runs.
    tick: u32,
    /// The first tick of each stretch in which one block ran, and that block.
    stretches: Vec<(u32, u64)>,
    warps: usize,
    pub seats: Vec<BlockOrder>,
    pub causality: Causality,
    pub messages: Messages,
    /// Some thread has seen what another released or wrote, so the order may depend on who came first.
    pub has_communicated: bool,
}

impl Order {
    pub fn new(warps: u32) -> Order {
        let (stretches, seats, causality, messages) = Default::default();
        Order {
            tick: 1,
            stretches,
            warps: warps as usize,
            seats,
            causality,
            messages,
            has_communicated: false,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.tick > LAST_TICK
    }

    #[inline(always)]
    pub fn record(&self, actor: &Actor, lane: usize, point: u32) -> Record {
        Record::new(self.tick, actor.thread(lane), point)
    }

    /// The tick since which only the present block has run.
    #[inline(always)]
    pub fn stretch_start(&self) -> u32 {
        self.stretches.last().map_or(0, |stretch| stretch.0)
    }

    pub fn block_of(&self, record: Record) -> u64 {
        let is_recent = record.tick >= self.stretch_start();
        let after = if is_recent {
            self.stretches.len()
        } else {
            self.stretches.partition_point(|stretch| stretch.0 <= record.tick)
        };
        self.stretches[after - 1].1
    }

    /// Whether an access happens before what a lane does now.
    pub fn precedes(&mut self, record: Record, actor: &Actor, lane: usize) -> bool {
        let (seat, block) = (&self.seats[actor.seat], self.block_of(record));
        block == actor.block && seat.follows_in_block(actor.warp, lane, record)
            || self.causality.includes(seat.knowledge(actor.warp, lane).acquired, block, record)
    }

    /// Whether it happens before what every thread of a block does, up to its next barrier.
    pub fn precedes_block(&mut self, record: Record, seat: usize) -> bool {
        let (seat, block) = (&self.seats[seat], self.block_of(record));
        block == seat.block && record.tick < seat.barrier
            || self.causality.includes(seat.common.acquired, block, record)
    }

    /// No access before this tick happens before what a lane does now.
    pub fn horizon(&self, actor: &Actor, lane: usize) -> u32 {
        let seat = &self.seats[actor.seat];
        if seat.knowledge(actor.warp, lane).acquired.is_empty() { seat.started } else { 0 }
    }

    pub fn includes(&mut self, known: Known, record: Record) -> bool {
        self.causality.includes(known, self.block_of(record), record)
    }

    /// Whether a lane has taken part in a shuffle or a vote with another, since that one made an access.
    pub fn has_met_since(&self, record: Record, actor: &Actor, lane: usize) -> bool {
        (self.block_of(record), record.thread() / 32) == (actor.block, actor.warp)
            && self.seats[actor.seat].warps[actor.warp as usize].met.follow(lane, record)
    }

    pub fn start_block(&mut self, seat: usize, block: u64) {
        self.tick += 1;
        self.stretches.push((self.tick, block));
        self.messages.forget_seat(seat);
        let order = crate::observe::take_seat(&mut self.seats, seat);
        let mut warps = std::mem::take(&mut order.warps);
        warps.clear();
        warps.resize(self.warps, WarpOrder::default());
        *order = BlockOrder { block, started: self.tick, barrier: self.tick, warps, ..BlockOrder::default() };
    }

    pub fn resume_block(&mut self, seat: usize) {
        let block = self.seats[seat].block;
        if self.stretches.last().is_some_and(|stretch| stretch.1 != block) {
            self.tick += 1;
            self.stretches.push((self.tick, block));
        }
    }

    /// All that precedes some lanes, which have `acquired` the same.
    pub fn snapshot(&mut self, actor: &Actor, members: u32, acquired: Known) -> Known {
        self.tick += 1;
        let seat = &self.seats[actor.seat];
        let synced = seat.warps[actor.warp as usize].synced.clone();
        let Actor { block, warp, .. } = *actor;
        self.causality.snapshot(
            Snapshot { tick: self.tick, block, warp, barrier: seat.barrier, synced, acquired },
            members,
        )
    }

    pub fn fence(&mut self, actor: &Actor, members: u32, Fence { scope, order }: Fence) {
        let mut all = *self.seats[actor.seat].knowledge_mut(actor.warp);
        let mut rest = members;
        while rest != 0 {
            let Knowledge { mut acquired, observed, .. } = all[first_lane(rest)];
            let alike = rest
                & Row::lanes_where(|lane| (all[lane].acquired, all[lane].observed) == (acquired, observed));
            rest &= !alike;
            if order.acquires {
                acquired = self.causality.acquire(acquired, observed, scope);
            }
            let past = order.releases.then(|| self.snapshot(actor, alike, acquired));
            let reach = if scope == Scope::Block { 1 } else { 2 };
            for lane in lanes(alike) {
                all[lane].acquired = acquired;
                if order.acquires {
                    all[lane].observed[..reach].fill(Known::default());
                }
                if let Some(past) = past {
                    all[lane].released[..reach].fill(past.of_lanes(1 << lane));
                }
            }
        }
        *self.seats[actor.seat].knowledge_mut(actor.warp) = all;
    }

    pub fn sync_warp(&mut self, actor: &Actor, named: u32, came: u32) {
        self.tick += 1;
        let warp = &mut self.seats[actor.seat].warps[actor.warp as usize];
        warp.synced.hold(named, came, self.tick);
        if let Some(all) = &mut warp.lanes {
            let pooled = self.causality.pool_lanes(all, named);
            lanes(came).for_each(|lane| all[lane] = pooled);
        }
    }

    pub fn meet(&mut self, actor: &Actor, mut present: u32, masks: &Row) {
        self.tick += 1;
        let WarpOrder { met, lanes: all, .. } = &mut self.seats[actor.seat].warps[actor.warp as usize];
        while present != 0 {
            let mask = masks[first_lane(present)];
            let team = present & (mask | 1 << first_lane(present));
            // Lanes that the mask names and that are not here have exited.
            met.hold(team | mask, team, self.tick);
            if let Some(all) = all {
                let lead = all[first_lane(team)].acquired;
                if lanes(team).any(|lane| all[lane].acquired != lead) {
                    let acquired =
                        lanes(team).fold(lead, |known, lane| self.causality.join(known, all[lane].acquired));
                    lanes(team).for_each(|lane| all[lane].borrowed = acquired);
                }
            }
            present &= !team;
        }
    }

    /// What some lanes bring to a barrier that does not take the whole block.
    fn contribution(&mut self, actor: &Actor, members: u32) -> Knowledge {
        let pooled = self.causality.pool_lanes(self.seats[actor.seat].knowledge_mut(actor.warp), members);
        Knowledge { acquired: self.snapshot(actor, members, pooled.acquired), ..pooled }
    }

    pub fn arrive(&mut self, actor: &Actor, members: u32, barrier: usize) {
        let contribution = self.contribution(actor, members);
        self.seats[actor.seat].arrivals.push((barrier, contribution));
    }

    pub fn open_barrier(&mut self, opening: &Opening) {
        let seat = opening.waiters[0].actor.seat;
        let arrivals = self.seats[seat].arrivals.extract_if(.., |arrival| arrival.0 == opening.number);
        let mut pooled =
            arrivals.fold(Knowledge::default(), |pooled, (_, own)| self.causality.pool(pooled, own));
        if opening.takes_everyone {
            self.tick += 1;
            let order = &mut self.seats[seat];
            for all in order.warps.iter_mut().filter_map(|warp| warp.lanes.take()) {
                let own = self.causality.pool_lanes(&all, u32::MAX);
                pooled = self.causality.pool(pooled, own);
            }
            (order.barrier, order.common) = (self.tick, self.causality.pool(order.common, pooled));
            return;
        }
        for waiter in opening.waiters {
            let own = self.contribution(&waiter.actor, waiter.lanes);
            pooled = self.causality.pool(pooled, own);
        }
        for waiter in opening.waiters {
            let all = self.seats[seat].knowledge_mut(waiter.actor.warp);
            lanes(waiter.lanes).for_each(|lane| all[lane] = pooled);
        }
    }
}
