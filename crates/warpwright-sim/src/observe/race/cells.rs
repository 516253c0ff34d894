//! The watched accesses to each byte of some memory.

use super::crowd::Crowd;
use super::order::Order;
use super::page::{PAGE, Page, Pair};
use super::record::Record;
use super::verdict::{Arrival, Race};
use crate::alu::row::lanes;
use crate::hash::Map;
use crate::ir::{Cache, Point, Program};
use crate::machine::event::{Actor, MemoryAccess, Space};

#[derive(Default)]
pub struct Cells {
    numbers: Map<u64, usize>,
    pages: Vec<Page>,
}

impl Pair {
    /// What it becomes with a plain access, if all that the access must follow `precedes` it.
    #[inline(always)]
    fn after(
        self,
        program: &Program,
        point: &Point,
        record: Record,
        mut precedes: impl FnMut(Record) -> bool,
    ) -> Option<Pair> {
        let is_stale = point.manner.cache == Cache::ReadOnly && self.write.exists();
        if is_stale || !precedes(self.write) || !precedes(self.read) {
            None
        } else if point.writes() {
            // The load stays, since a race with this store may be a mere warning.
            Some(Pair { write: record, is_read_back: false, ..self })
        } else if self.read.exists()
            && self.read.point() != record.point()
            && program.is_guard(record.point())
        {
            None
        } else {
            Some(Pair { read: record, is_read_back: true, ..self })
        }
    }
}

impl Cells {
    /// The page of an access, with cells no wider than it. Accesses are aligned, so none has two pages.
    #[inline(always)]
    fn page(&mut self, address: u64, bytes: u64) -> &mut Page {
        let shift = (address | bytes).trailing_zeros();
        let number = *self.numbers.entry(address / PAGE).or_insert_with(|| {
            self.pages.push(Page::new(shift));
            self.pages.len() - 1
        });
        let page = &mut self.pages[number];
        if shift < page.shift {
            page.refine(shift);
        }
        page
    }

    /// Remembers the lanes of a plain access that follow on within their block, as nearly all do. It stops at the
    /// first that needs a closer look, and returns those that are left.
    #[inline(always)]
    pub fn follow_on(
        &mut self,
        order: &Order,
        program: &Program,
        actor: &Actor,
        point: &Point,
        access: &MemoryAccess,
    ) -> u32 {
        let (seat, bytes) = (&order.seats[actor.seat], access.spread.bytes as u64);
        // What earlier blocks did in this seat's shared memory is before this one's first barrier.
        let own_since = if access.space == Space::Shared { 0 } else { order.stretch_start() };
        let (settled, mut pending) = (own_since..seat.barrier, access.spread.lanes);
        let is_ordinary =
            point.writes() || point.manner.cache != Cache::ReadOnly && !program.is_guard(access.point);
        for run in access.spread.lane_runs(pending) {
            let (address, members) = (access.address(run.start), u32::MAX >> (32 - run.len()) << run.start);
            let page = self.page(address, bytes);
            let (first, record) = (page.cell_of(address), order.record(actor, run.start, access.point));
            let has_a_cell_each =
                1 << page.shift == bytes && address % PAGE + run.len() as u64 * bytes <= PAGE;
            let is_taken = is_ordinary
                && has_a_cell_each
                && match run.len() {
                    // The usual lengths are spelled out, so that their loops are unrolled.
                    32 => page.take_run(first..first + 32, record, point.writes(), &settled),
                    16 => page.take_run(first..first + 16, record, point.writes(), &settled),
                    length => page.take_run(first..first + length, record, point.writes(), &settled),
                };
            for lane in lanes(if is_taken { 0 } else { members }) {
                let precedes = |earlier: Record| {
                    !earlier.exists()
                        || earlier.tick >= own_since && seat.follows_in_block(actor.warp, lane, earlier)
                };
                let (address, record) = (access.address(lane), order.record(actor, lane, access.point));
                let page = self.page(address, bytes);
                for cell in (page.cell_of(address)..).take((bytes >> page.shift) as usize) {
                    let Some(pair) =
                        page.pair(cell).and_then(|pair| pair.after(program, point, record, precedes))
                    else {
                        return pending & u32::MAX << lane;
                    };
                    page.set_pair(cell, pair);
                }
            }
            pending &= !members;
        }
        0
    }

    /// Finds the races of one lane's access, and remembers it.
    pub fn visit(&mut self, order: &mut Order, arrival: &Arrival, found: &mut Vec<Race>) {
        let Arrival { program, actor, lane, point, place, bytes, .. } = *arrival;
        let page = self.page(place.address, bytes.min(arrival.element_bytes()));
        let record = order.record(actor, lane, arrival.number);
        let since = if place.is_shared() { order.seats[actor.seat].started } else { 1 };
        for address in (place.address..place.address + bytes).step_by(1 << page.shift) {
            let cell = page.cell_of(address);
            if page.crowd(cell).is_some_and(|crowd| crowd.last_tick < since) {
                page.set_pair(cell, Pair::default());
            }
            if let Some(mut pair) = page.pair(cell) {
                for earlier in
                    [&mut pair.write, &mut pair.read].into_iter().filter(|earlier| earlier.tick < since)
                {
                    *earlier = Record::default();
                }
                let precedes = |earlier: Record| !earlier.exists() || order.precedes(earlier, actor, lane);
                match (!point.is_strong()).then(|| pair.after(program, point, record, precedes)).flatten() {
                    Some(pair) => page.set_pair(cell, pair),
                    None => page.set_crowd(cell, Crowd::of(program, order, pair)),
                }
            }
            let arrival = Arrival { place: place.at(address), ..*arrival };
            if let Some(pair) = page.crowd(cell).and_then(|crowd| crowd.admit(order, &arrival, found)) {
                page.set_pair(cell, pair);
            }
        }
    }
}
