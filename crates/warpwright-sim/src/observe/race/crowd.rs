//! The accesses to a cell that do not follow one another, or are strong.

use super::order::Order;
use super::page::Pair;
use super::record::Record;
use super::verdict::{Arrival, Circumstances, Race, is_flag, judge};
use crate::hash::Map;
use crate::ir::{Cache, Point, Program, Scope};
use crate::{Action, Reason, Severity};

/// A group is thinned out when it has twice this many entries, and again whenever it has doubled.
const ROOMY: usize = 32;

#[derive(Clone, Copy)]
struct Entry {
    record: Record,
    /// Its place among the cell's accesses, from 1.
    position: u32,
}

/// The accesses by one point, oldest first.
#[derive(Clone)]
struct Group {
    point: u32,
    /// For reads, the store of their own thread whose value they read back.
    twin: Option<u32>,
    entries: Vec<Entry>,
    /// The block of all its entries, if they have one.
    block: Option<u64>,
    thinned: usize,
    /// So many entries precede the whole of the block whose last barrier was at the tick `settled_for`.
    settled: usize,
    settled_for: u32,
}

#[derive(Clone)]
pub struct Crowd {
    groups: Vec<Group>,
    count: u32,
    /// The position of the last write that changed the bytes.
    changed_at: u32,
    pub last_tick: u32,
}

/// A strong read that precedes the present access, and so puts the strong writes that it saw before that too.
#[derive(Clone, Copy)]
struct Witness<'a> {
    point: &'a Point,
    position: u32,
}

impl Group {
    /// The newest entry that precedes the present access.
    fn newest_before(&self, order: &mut Order, arrival: &Arrival) -> Option<Entry> {
        let horizon = order.horizon(arrival.actor, arrival.lane);
        let mut near = self.entries.iter().rev().take_while(|entry| entry.record.tick >= horizon);
        near.find(|entry| order.precedes(entry.record, arrival.actor, arrival.lane)).copied()
    }

    /// Whether the present access's thread has an entry, from some position on.
    fn has_own(&self, order: &Order, Arrival { actor, lane, .. }: &Arrival, from: u32) -> bool {
        let started = order.seats[actor.seat].started;
        let mut near = self
            .entries
            .iter()
            .rev()
            .take_while(|entry| entry.record.tick >= started && entry.position >= from);
        near.any(|entry| {
            entry.record.thread() == actor.thread(*lane) && order.block_of(entry.record) == actor.block
        })
    }

    /// Passes over the entries that precede the whole block, which its other threads then need not look at.
    fn settle(&mut self, order: &mut Order, seat: usize) {
        if std::mem::replace(&mut self.settled_for, order.seats[seat].barrier) != self.settled_for {
            self.settled = 0;
        }
        let rest = self.entries[self.settled..].iter();
        self.settled += rest.take_while(|entry| order.precedes_block(entry.record, seat)).count();
    }

    /// Adds an entry in place of the latest ones that precede it. The first stays, as it has seen the most changes.
    fn add(&mut self, order: &mut Order, arrival: &Arrival, entry: Entry) {
        while let [_, .., Entry { record: last, .. }] = self.entries[..] {
            let is_repeat = (last.tick, last.thread()) == (entry.record.tick, entry.record.thread());
            // Others may follow an earlier strong read and not this one; and a block's scope differs for each.
            let can_stand_in =
                !arrival.point.observes() && arrival.point.manner.strength.scope() != Some(Scope::Block);
            if !(is_repeat || can_stand_in && order.precedes(last, arrival.actor, arrival.lane)) {
                break;
            }
            self.entries.pop();
        }
        self.settled = self.settled.min(self.entries.len());
        self.entries.push(entry);
        if self.entries.len() >= 2 * self.thinned {
            self.thin(order);
        }
    }

    /// Keeps the first entry, and each thread's last two.
    #[cold]
    fn thin(&mut self, order: &Order) {
        let thread = |entry: &Entry| (order.block_of(entry.record), entry.record.thread());
        let mut left: Map<_, u32> = Map::default();
        self.entries[1..].iter().for_each(|entry| *left.entry(thread(entry)).or_default() += 1);
        let first = self.entries[0].position;
        self.entries.retain(|entry| {
            entry.position == first
                || left.get_mut(&thread(entry)).is_some_and(|left| {
                    *left -= 1;
                    *left < 2
                })
        });
        (self.thinned, self.settled) = (self.entries.len().max(ROOMY), 0);
    }
}

impl Crowd {
    pub fn of(program: &Program, order: &Order, Pair { write, read, is_read_back }: Pair) -> Crowd {
        let mut crowd = Crowd { groups: Vec::new(), count: 2, changed_at: 1, last_tick: 0 };
        let is_own = || (write.thread(), order.block_of(write)) == (read.thread(), order.block_of(read));
        let twin = (is_read_back && write.exists() && read.exists() && is_own())
            .then(|| program.points[write.point() as usize].original);
        for (record, position, twin) in [(write, 1, None), (read, 2, twin)] {
            if record.exists() {
                crowd
                    .group(record.point(), twin, order.block_of(record))
                    .entries
                    .push(Entry { record, position });
            }
        }
        crowd
    }

    fn group(&mut self, point: u32, twin: Option<u32>, block: u64) -> &mut Group {
        let index = self.groups.iter().position(|group| (group.point, group.twin) == (point, twin));
        let index = index.unwrap_or_else(|| {
            self.groups.push(Group {
                point,
                twin,
                entries: Vec::new(),
                block: Some(block),
                thinned: ROOMY,
                settled: 0,
                settled_for: 0,
            });
            self.groups.len() - 1
        });
        let group = &mut self.groups[index];
        group.block.take_if(|own| *own != block);
        group
    }

    /// Finds the races of an access, and adds it. A plain store that follows all the others leaves only a pair.
    pub fn admit(&mut self, order: &mut Order, arrival: &Arrival, found: &mut Vec<Race>) -> Option<Pair> {
        let (program, point, known) = (arrival.program, arrival.point, found.len());
        let record = order.record(arrival.actor, arrival.lane, arrival.number);
        (self.count, self.last_tick) = (self.count.saturating_add(1), record.tick);
        if point.writes() && (arrival.changes)() {
            self.changed_at = self.count;
        }
        let (mut witnesses, mut twin) = (None, None);
        for index in 0..self.groups.len() {
            let rival = &program.points[self.groups[index].point as usize];
            let is_store_and_load = (rival.action, point.action) == (Action::Write, Action::Read);
            let is_read_back =
                is_store_and_load && self.groups[index].has_own(order, arrival, self.changed_at);
            twin = twin.or(is_read_back.then_some(rival.original));
            if self.cannot_race(index, arrival) {
                continue;
            }
            if rival.is_strong() && rival.writes() && witnesses.is_none() {
                witnesses = Some(self.witnesses(order, arrival));
            }
            let witnesses = witnesses.as_deref().filter(|_| rival.writes()).unwrap_or_default();
            self.find_races(index, order, arrival, witnesses, is_read_back, found);
        }
        if point.writes() && !point.is_strong() && found.len() == known {
            let loads = self.groups.iter().filter(|group| {
                let point = &program.points[group.point as usize];
                !point.writes() && !point.is_strong()
            });
            let read = loads.filter_map(|group| group.entries.last()).max_by_key(|entry| entry.position);
            return Some(Pair {
                write: record,
                read: read.map(|entry| entry.record).unwrap_or_default(),
                is_read_back: false,
            });
        }
        let entry = Entry { record, position: self.count };
        self.group(arrival.number, twin, arrival.actor.block).add(order, arrival, entry);
        None
    }

    /// Whether no entry of a group can race with an access, however they are ordered.
    fn cannot_race(&self, index: usize, arrival: &Arrival) -> bool {
        let group = &self.groups[index];
        let rival = &arrival.program.points[group.point as usize];
        let is_all_here = arrival.place.is_shared() || group.block == Some(arrival.actor.block);
        let scope = if is_all_here { Scope::Block } else { Scope::Device };
        rival.gets_on_with(arrival.point, scope)
            || is_flag(arrival.program, [group.point, arrival.number], scope)
    }

    fn witnesses<'a>(&self, order: &mut Order, arrival: &Arrival<'a>) -> Vec<Witness<'a>> {
        let witness = |group: &Group| {
            let point =
                Some(&arrival.program.points[group.point as usize]).filter(|point| point.observes())?;
            Some(Witness { point, position: group.newest_before(order, arrival)?.position })
        };
        self.groups.iter().filter_map(witness).collect()
    }

    /// Of the entries of a group that race with an access, the newest and the oldest stand for the rest.
    fn find_races(
        &mut self,
        index: usize,
        order: &mut Order,
        arrival: &Arrival,
        witnesses: &[Witness],
        is_read_back: bool,
        found: &mut Vec<Race>,
    ) {
        let (group, changed_at) = (&mut self.groups[index], self.changed_at);
        let rival = &arrival.program.points[group.point as usize];
        let mut first = 0;
        let is_cached = arrival.point.manner.cache == Cache::ReadOnly;
        if !is_cached {
            group.settle(order, arrival.actor.seat);
            let scope = if arrival.place.is_shared() { Scope::Block } else { Scope::Device };
            let of_all = witnesses.iter().filter(|witness| witness.point.is_strong_with(rival, scope));
            let seen = of_all.map(|witness| witness.position).max().unwrap_or(0);
            first = group.settled.max(group.entries.partition_point(|entry| entry.position < seen));
            order.has_communicated |= first > group.settled;
        }
        let (groups, group) = (&self.groups, &self.groups[index]);
        let is_twin = arrival.point.action == Action::Write && group.twin == Some(arrival.point.original);
        let mut race = |&Entry { record, position }: &Entry| {
            let block = order.block_of(record);
            // A write of block scope is seen only by reads of its own block, which need not be the newest.
            let mut is_seen_in = |group: &Group| {
                let point = &arrival.program.points[group.point as usize];
                let mut later = group.entries.iter().rev().take_while(|read| read.position > position);
                point.observes()
                    && point.is_strong_with(rival, Scope::Block)
                    && later.any(|read| {
                        order.block_of(read.record) == block
                            && order.precedes(read.record, arrival.actor, arrival.lane)
                    })
            };
            let is_seen = !witnesses.is_empty() && groups.iter().any(&mut is_seen_in);
            order.has_communicated |= is_seen;
            let is_ordered = is_seen || order.precedes(record, arrival.actor, arrival.lane);
            let circumstances = Circumstances {
                is_ordered,
                is_unchanged: changed_at <= position,
                is_read_back: is_read_back || is_twin,
            };
            judge(order, arrival, record, circumstances)
        };
        let mut candidates = group.entries[first..].iter();
        let newest = candidates.by_ref().rev().find_map(&mut race);
        let mut others = candidates.filter_map(&mut race);
        let oldest = others.next();
        // These idioms depend on who made the earlier access, so one in between may be no idiom.
        let is_personal = |race: &Race| {
            matches!(
                race.reason,
                Reason::ReadBeforeShuffle | Reason::AcquiredByLane | Reason::UncachedAfterFlag
            )
        };
        let ends = [newest, oldest];
        let may_hide = ends.iter().flatten().any(is_personal)
            && ends.iter().flatten().all(|race| race.reason.severity() == Severity::Warning);
        found.extend(ends.into_iter().flatten());
        found.extend(
            may_hide.then(|| others.find(|race| race.reason.severity() == Severity::Error)).flatten(),
        );
    }
}
