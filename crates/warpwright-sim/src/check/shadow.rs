//! The accesses that a later one might race with: for each cell of a buffer, the last write and two reads.
//!
//! This is the quick half of the race checker. It passes the accesses that are plainly ordered, and hands
//! the rest to the executor as suspects.

use std::ops::Range;

use crate::alu::row::{Row, lanes};
use crate::memory::area::Pattern;

/// One access: 32 bits of time, two flags, 10 bits of thread and 20 of instruction. Zero is no access.
///
/// Time is a count of ticks that advances at every synchronisation and whenever another block takes over,
/// so it also tells which launch and block the access belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record(u64);

const THREAD_SHIFT: u32 = 20;
/// A kernel may have this many instructions.
pub const MAX_INSTRUCTIONS: usize = 1 << THREAD_SHIFT;
const ATOMIC: u64 = 1 << 30;
const UNANIMOUS: u64 = 1 << 31;

impl Record {
    #[inline]
    pub fn new(tick: u32, thread: u32, pc: u32) -> Record {
        Record(u64::from(tick) << 32 | u64::from(thread << THREAD_SHIFT | pc))
    }

    #[inline]
    pub fn tick(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub fn thread(self) -> u32 {
        self.0 as u32 >> THREAD_SHIFT & 1023
    }

    pub fn pc(self) -> u32 {
        self.0 as u32 & ((1 << THREAD_SHIFT) - 1)
    }

    /// Marks a store of one value to one address by every lane of a warp.
    pub fn unanimous(self) -> Record {
        Record(self.0 | UNANIMOUS)
    }

    /// Marks an atomic write of device scope, which can race with no other such.
    pub fn atomic(self) -> Record {
        Record(self.0 | ATOMIC)
    }

    #[inline]
    fn is_atomic(self) -> bool {
        self.0 & ATOMIC != 0
    }

    pub fn is_unanimous(self) -> bool {
        self.0 & UNANIMOUS != 0
    }

    #[inline]
    fn in_lane(self, lane: usize) -> Record {
        Record(self.0 | (lane as u64) << THREAD_SHIFT)
    }
}

/// A warp's access, and the ticks before which others are plainly ordered before it.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// The record for lane 0.
    pub record: Record,
    /// For accesses by anyone.
    pub horizon: u32,
    /// Accesses from this tick on are by the same block.
    pub block_start: u32,
    /// For accesses by the block.
    pub barrier: u32,
    /// For accesses by the warp.
    pub warp_sync: u32,
    /// The latest synchronisation of any of the warp's lanes. An older read by the warp gives way to a new one.
    pub lane_sync: u32,
}

impl Stamp {
    #[inline(always)]
    fn follows(&self, earlier: Record, own: Record, warp_sync: u32) -> bool {
        let (tick, apart) = (earlier.tick(), earlier.thread() ^ own.thread());
        tick < self.horizon
            || tick >= self.block_start
                && (apart == 0 || tick < self.barrier || apart < 32 && tick < warp_sync)
    }
}

/// The bytes of one buffer that some lanes access.
#[derive(Clone, Copy)]
pub struct Footprint {
    /// From `base`. Lanes that take no part repeat the offset of one that does.
    pub offsets: Row,
    pub base: usize,
    pub lanes: u32,
    pub bytes: usize,
    pub pattern: Pattern,
}

impl Footprint {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.base + self.offsets[lane] as usize
    }
}

/// An earlier access to the same bytes that may not be ordered before this lane's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Suspect {
    pub lane: usize,
    pub record: Record,
    pub wrote: bool,
}

const PAGE_BITS: usize = 10;
const PAGE: usize = 1 << PAGE_BITS;
/// The fewest cells in a page.
const CELL_GROUP: usize = PAGE / 16;
/// Reads of shared memory that may wait for a write to make them matter.
const MAX_DEFERRED: usize = 2048;

/// One record for each cell. The cells of a page are as large as the smallest access to it.
#[derive(Default)]
struct Plane {
    /// For each page, 0 or `(1 + first cell / CELL_GROUP) << 3 | log2(cell size)`.
    pages: Vec<u32>,
    cells: Vec<Record>,
    /// The latest tick in it.
    latest: u32,
}

impl Plane {
    #[inline(always)]
    fn range(page: u32, offset: usize, bytes: usize) -> Range<usize> {
        let first = ((page >> 3) as usize - 1) * CELL_GROUP + ((offset % PAGE) >> (page & 7));
        first..first + ((bytes - 1) >> (page & 7)) + 1
    }

    /// The cells under an aligned access.
    #[inline(always)]
    fn get(&self, offset: usize, bytes: usize) -> &[Record] {
        match self.pages.get(offset >> PAGE_BITS) {
            None | Some(0) => &[],
            Some(&page) => &self.cells[Plane::range(page, offset, bytes)],
        }
    }

    /// As `get`, but the cells exist and cover no other byte.
    #[inline(always)]
    fn exact(&mut self, offset: usize, bytes: usize) -> &mut [Record] {
        let page = match self.pages.get(offset >> PAGE_BITS) {
            Some(&page) if page != 0 && 1 << (page & 7) <= bytes => page,
            _ => self.refine(offset >> PAGE_BITS, bytes),
        };
        &mut self.cells[Plane::range(page, offset, bytes)]
    }

    #[cold]
    fn refine(&mut self, number: usize, bytes: usize) -> u32 {
        if self.pages.len() <= number {
            self.pages.resize(number + 1, 0);
        }
        let (old, first) = (self.pages[number], self.cells.len());
        self.cells.resize(first + PAGE / bytes, Record::default());
        if old != 0 {
            for cell in 0..PAGE / bytes {
                self.cells[first + cell] = self.cells[Plane::range(old, cell * bytes, 1).start];
            }
        }
        self.pages[number] = ((1 + first / CELL_GROUP) << 3) as u32 | bytes.trailing_zeros();
        self.pages[number]
    }

    /// Enters a whole row of words at once, if they are in one page of word cells and all from before the
    /// horizon. Returns the lanes that are left to do.
    #[inline(always)]
    fn replace_old_row(&mut self, footprint: &Footprint, stamp: &Stamp) -> u32 {
        let offset = footprint.offset(0);
        let is_row =
            footprint.pattern == Pattern::Words && footprint.lanes == u32::MAX && offset % PAGE <= PAGE - 128;
        if let Some(&page) = self.pages.get(offset >> PAGE_BITS).filter(|&page| is_row && page & 7 == 2) {
            let cells = &mut self.cells[Plane::range(page, offset, 128)];
            if cells.iter().fold(true, |old, cell| old & (cell.tick() < stamp.horizon)) {
                cells.iter_mut().enumerate().for_each(|(lane, cell)| *cell = stamp.record.in_lane(lane));
                return 0;
            }
        }
        footprint.lanes
    }

    #[inline(never)]
    fn find_suspects(&self, footprint: &Footprint, stamp: &Stamp, wrote: bool, suspects: &mut Vec<Suspect>) {
        if self.latest < stamp.horizon {
            return;
        }
        for lane in lanes(footprint.lanes) {
            for &record in self.get(footprint.offset(lane), footprint.bytes) {
                if !stamp.follows(record, stamp.record.in_lane(lane), stamp.warp_sync) {
                    add_suspect(suspects, Suspect { lane, record, wrote });
                }
            }
        }
    }
}

fn add_suspect(suspects: &mut Vec<Suspect>, suspect: Suspect) {
    if suspects.last() != Some(&suspect) {
        suspects.push(suspect);
    }
}

#[derive(Default)]
pub struct Shadow {
    writes: Plane,
    /// The oldest read that later ones are not ordered after.
    reads: Plane,
    /// The latest read that is not ordered after that one, in case the first reader is also the next writer.
    /// Or else a plain store that an atomic has replaced.
    other_reads: Plane,
    deferred: Vec<Deferred>,
    /// The offsets of the deferred reads that are scattered, in order.
    scattered: Vec<Row>,
}

/// A read of shared memory, whose footprints have no base, that has not been entered.
struct Deferred {
    stamp: Stamp,
    /// The offset of lane 0, unless it is scattered.
    first: u32,
    lanes: u32,
    bytes: u8,
    pattern: Pattern,
}

impl Shadow {
    /// With `defer`, the read is entered only if a write follows before the horizon passes it. In shared
    /// memory a barrier nearly always comes first.
    #[inline(always)]
    pub fn read(&mut self, footprint: &Footprint, stamp: &Stamp, defer: bool, suspects: &mut Vec<Suspect>) {
        if !self.has_no_writes(stamp) {
            self.writes.find_suspects(footprint, stamp, true, suspects);
        }
        if !defer {
            return self.enter_read(footprint, stamp);
        }
        if self.deferred.len() == MAX_DEFERRED || self.deferred_is_stale(stamp) {
            self.enter_deferred(stamp);
        }
        let &Footprint { ref offsets, lanes, bytes, pattern, .. } = footprint;
        self.deferred.push(Deferred { stamp: *stamp, first: offsets[0], lanes, bytes: bytes as u8, pattern });
        if pattern == Pattern::Scattered {
            self.scattered.push(*offsets);
        }
    }

    #[inline]
    fn deferred_is_stale(&self, stamp: &Stamp) -> bool {
        self.deferred.last().is_some_and(|latest| latest.stamp.horizon != stamp.horizon)
    }

    fn enter_deferred(&mut self, now: &Stamp) {
        let mut rows = 0;
        for index in 0..if self.deferred_is_stale(now) { 0 } else { self.deferred.len() } {
            let Deferred { stamp, first, lanes, bytes, pattern } = self.deferred[index];
            let offsets = match pattern {
                Pattern::Same => Row::splat(first),
                Pattern::Words => Row::from_fn(|lane| first + 4 * lane as u32),
                Pattern::Scattered => self.scattered[rows],
            };
            rows += usize::from(pattern == Pattern::Scattered);
            self.enter_read(&Footprint { offsets, base: 0, lanes, bytes: bytes.into(), pattern }, &stamp);
        }
        self.deferred.clear();
        self.scattered.clear();
    }

    fn enter_read(&mut self, footprint: &Footprint, stamp: &Stamp) {
        self.reads.latest = stamp.record.tick();
        for lane in lanes(self.reads.replace_old_row(footprint, stamp)) {
            let (own, offset) = (stamp.record.in_lane(lane), footprint.offset(lane));
            let mut shared = false;
            for cell in self.reads.exact(offset, footprint.bytes) {
                if stamp.follows(*cell, own, stamp.lane_sync) { *cell = own } else { shared = true }
            }
            if shared {
                self.other_reads.latest = own.tick();
                self.other_reads.exact(offset, footprint.bytes).fill(own);
            }
        }
    }

    pub fn write(&mut self, footprint: &Footprint, stamp: &Stamp, suspects: &mut Vec<Suspect>) {
        if !self.deferred.is_empty() {
            self.enter_deferred(stamp);
        }
        self.writes.latest = stamp.record.tick();
        for lane in lanes(self.writes.replace_old_row(footprint, stamp)) {
            let own = stamp.record.in_lane(lane);
            for cell in self.writes.exact(footprint.offset(lane), footprint.bytes) {
                let record = std::mem::replace(cell, own);
                if own.is_atomic() && record.is_atomic() {
                    continue;
                }
                if !stamp.follows(record, own, stamp.warp_sync) {
                    add_suspect(suspects, Suspect { lane, record, wrote: true });
                } else if own.is_atomic() && record.tick() >= stamp.horizon {
                    // The store that starts a counter must not hide behind its own thread's atomic from the rest.
                    self.other_reads.latest = own.tick();
                    self.other_reads.exact(footprint.offset(lane), footprint.bytes).fill(record);
                }
            }
        }
        self.reads.find_suspects(footprint, stamp, false, suspects);
        self.other_reads.find_suspects(footprint, stamp, false, suspects);
    }

    /// Visits the records from `horizon` on that conflict with a copy's access to a run of bytes, each with
    /// its offset and whether it is a write.
    pub fn scan(
        &self,
        bytes: Range<usize>,
        writing: bool,
        horizon: u32,
        visit: &mut dyn FnMut(usize, Record, bool),
    ) {
        let planes = [(&self.writes, true), (&self.reads, false), (&self.other_reads, false)];
        for (plane, wrote) in
            planes.into_iter().filter(|&(plane, wrote)| (wrote || writing) && plane.latest >= horizon)
        {
            let mut offset = bytes.start;
            while let Some(&page) = plane.pages.get(offset >> PAGE_BITS).filter(|_| offset < bytes.end) {
                if let Some(&record) = plane.get(offset, 1).first().filter(|record| record.tick() >= horizon)
                {
                    visit(offset, record, wrote);
                }
                offset = (offset + 1).next_multiple_of(if page == 0 { PAGE } else { 1 << (page & 7) });
            }
        }
    }

    #[inline]
    pub fn has_no_writes(&self, stamp: &Stamp) -> bool {
        self.writes.latest < stamp.horizon
    }

    #[inline]
    pub fn is_bloated(&self) -> bool {
        size_of_val(&self.other_reads.cells[..]) > 64 << 20
    }

    /// Once a block has ended, its read is witness enough against any later block, so the second reads can go.
    pub fn trim(&mut self) {
        self.other_reads.pages.fill(0);
        self.other_reads.cells.clear();
    }
}
