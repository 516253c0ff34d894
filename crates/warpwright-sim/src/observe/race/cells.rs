//! The watched accesses to each byte of some memory.

use super::crowd::Crowd;
use super::order::Order;
use super::record::Record;
use super::verdict::{Arrival, Race};
use crate::alu::row::{first_lane, lanes};
use crate::hash::Map;
use crate::ir::{Cache, Point, Program};
use crate::machine::event::{Actor, MemoryAccess, Space};

const PAGE: u64 = 1024;

/// The last plain store and the last plain load, each of which follows all before it.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub write: Record,
    pub read: Record,
    /// The load came after the store.
    pub is_read_back: bool,
}

#[derive(Clone)]
enum Cell {
    Pair(Pair),
    Crowd(Box<Crowd>),
}

/// Each cell stands for `1 << shift` bytes: as many as every access so far has taken together.
struct Page {
    shift: u32,
    cells: Vec<Cell>,
}

impl Page {
    #[cold]
    fn refine(&mut self, shift: u32) {
        let copies = 1 << (self.shift - shift);
        self.cells = self.cells.drain(..).flat_map(|cell| std::iter::repeat_n(cell, copies)).collect();
        self.shift = shift;
    }
}

#[derive(Default)]
pub struct Cells {
    numbers: Map<u64, usize>,
    pages: Vec<Page>,
}

impl Pair {
    /// Takes a plain access, if all that it must follow `precedes` it.
    #[inline(always)]
    fn take(
        &mut self,
        program: &Program,
        point: &Point,
        record: Record,
        mut precedes: impl FnMut(Record) -> bool,
    ) -> bool {
        let is_stale = point.manner.cache == Cache::ReadOnly && self.write.exists();
        if is_stale || !precedes(self.write) || !precedes(self.read) {
            return false;
        }
        if point.writes() {
            // The load stays, since a race with this store may be a mere warning.
            (self.write, self.is_read_back) = (record, false);
        } else if self.read.exists()
            && self.read.point() != record.point()
            && program.is_guard(record.point())
        {
            return false;
        } else {
            (self.read, self.is_read_back) = (record, self.write.exists());
        }
        true
    }
}

impl Cells {
    /// The page of an access, with cells no wider than it. Accesses are aligned, so none has two pages.
    #[inline(always)]
    fn page(&mut self, address: u64, bytes: u64) -> &mut Page {
        let shift = (address | bytes).trailing_zeros();
        let number = *self.numbers.entry(address / PAGE).or_insert_with(|| {
            self.pages
                .push(Page { shift, cells: vec![Cell::Pair(Pair::default()); (PAGE >> shift) as usize] });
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
        let mut pending = access.spread.lanes;
        while pending != 0 {
            let lead = access.address(first_lane(pending));
            let page = self.page(lead, bytes);
            for lane in lanes(pending) {
                let address = access.address(lane);
                if address / PAGE != lead / PAGE {
                    break;
                }
                let precedes = |earlier: Record| {
                    !earlier.exists()
                        || earlier.tick >= own_since && seat.follows_in_block(actor.warp, lane, earlier)
                };
                let first = (address % PAGE >> page.shift) as usize;
                for cell in &mut page.cells[first..][..(bytes >> page.shift) as usize] {
                    let Cell::Pair(pair) = cell else { return pending };
                    if !pair.take(program, point, order.record(actor, lane, access.point), precedes) {
                        return pending;
                    }
                }
                pending &= !(1 << lane);
            }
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
            let cell = &mut page.cells[(address % PAGE >> page.shift) as usize];
            if matches!(cell, Cell::Crowd(crowd) if crowd.last_tick < since) {
                *cell = Cell::Pair(Pair::default());
            }
            if let Cell::Pair(pair) = cell {
                for earlier in
                    [&mut pair.write, &mut pair.read].into_iter().filter(|earlier| earlier.tick < since)
                {
                    *earlier = Record::default();
                }
                let precedes = |earlier: Record| !earlier.exists() || order.precedes(earlier, actor, lane);
                if !point.is_strong() && pair.take(program, point, record, precedes) {
                    continue;
                }
                *cell = Cell::Crowd(Box::new(Crowd::of(program, *pair)));
            }
            let Cell::Crowd(crowd) = cell else { unreachable!("it has just become one") };
            if let Some(pair) = crowd.admit(order, &Arrival { place: place.at(address), ..*arrival }, found) {
                *cell = Cell::Pair(pair);
            }
        }
    }
}
