//! The cells of a kilobyte, stored so that a warp's accesses to neighbouring ones are checked all at once.

use std::ops::Range;

use super::crowd::Crowd;
use super::record::{Record, THREAD_MASK};

pub const PAGE: u64 = 1024;
/// In place of a store's tick: the cell is a crowd, and the rest of the record is its number.
const CROWDED: u32 = u32::MAX;
/// A bit of a store's record that is free: the cell's load came after it.
const READ_BACK: u32 = 1 << 31;

/// The last plain store and the last plain load, each of which follows all before it.
#[derive(Clone, Copy, Default)]
pub struct Pair {
    pub write: Record,
    pub read: Record,
    /// The load came after the store.
    pub is_read_back: bool,
}

/// A record for each cell.
struct Records {
    ticks: Vec<u32>,
    packed: Vec<u32>,
}

impl Records {
    fn new(cells: usize) -> Records {
        Records { ticks: vec![0; cells], packed: vec![0; cells] }
    }

    fn get(&self, cell: usize) -> Record {
        Record { tick: self.ticks[cell], packed: self.packed[cell] }
    }

    fn set(&mut self, cell: usize, record: Record) {
        (self.ticks[cell], self.packed[cell]) = (record.tick, record.packed);
    }

    /// Whether each is none, or in the `settled` ticks, or later and by the thread that now comes to its cell.
    #[inline(always)]
    fn precede(&self, cells: Range<usize>, settled: &Range<u32>, first_thread: u32) -> bool {
        let records = self.ticks[cells.clone()].iter().zip(&self.packed[cells]).enumerate();
        let unordered = records.fold(0, |unordered, (offset, (&tick, &packed))| {
            let is_own = packed & THREAD_MASK == first_thread + offset as u32;
            let precedes =
                (tick == 0) | (tick >= settled.start) & ((tick < settled.end) | is_own & (tick != CROWDED));
            unordered | u32::from(!precedes)
        });
        unordered == 0
    }
}

/// Each cell stands for `1 << shift` bytes: as many as every access so far has taken together.
pub struct Page {
    pub shift: u32,
    writes: Records,
    reads: Records,
    crowds: Vec<Option<Crowd>>,
    unused_crowds: Vec<u32>,
}

impl Page {
    pub fn new(shift: u32) -> Page {
        let cells = (PAGE >> shift) as usize;
        let (writes, reads) = (Records::new(cells), Records::new(cells));
        Page { shift, writes, reads, crowds: Vec::new(), unused_crowds: Vec::new() }
    }

    #[cold]
    pub fn refine(&mut self, shift: u32) {
        let mut coarse = std::mem::replace(self, Page::new(shift));
        for cell in 0..self.writes.ticks.len() {
            let original = cell >> (coarse.shift - shift);
            match coarse.pair(original) {
                Some(pair) => self.set_pair(cell, pair),
                None => self.set_crowd(cell, coarse.crowd(original).expect("it is no pair").clone()),
            }
        }
    }

    #[inline(always)]
    pub fn cell_of(&self, address: u64) -> usize {
        ((address % PAGE) >> self.shift) as usize
    }

    #[inline(always)]
    pub fn pair(&self, cell: usize) -> Option<Pair> {
        let Record { tick, packed } = self.writes.get(cell);
        let (write, is_read_back) = (Record { tick, packed: packed & !READ_BACK }, packed & READ_BACK != 0);
        (tick != CROWDED).then(|| Pair { write, read: self.reads.get(cell), is_read_back })
    }

    pub fn crowd(&mut self, cell: usize) -> Option<&mut Crowd> {
        let Record { tick, packed } = self.writes.get(cell);
        if tick == CROWDED { self.crowds[packed as usize].as_mut() } else { None }
    }

    #[inline(always)]
    pub fn set_pair(&mut self, cell: usize, Pair { write, read, is_read_back }: Pair) {
        if let Record { tick: CROWDED, packed: number } = self.writes.get(cell) {
            self.crowds[number as usize] = None;
            self.unused_crowds.push(number);
        }
        self.writes
            .set(cell, Record { packed: write.packed | if is_read_back { READ_BACK } else { 0 }, ..write });
        self.reads.set(cell, read);
    }

    /// For a cell that is a pair.
    pub fn set_crowd(&mut self, cell: usize, crowd: Crowd) {
        let number = self.unused_crowds.pop().unwrap_or_else(|| {
            self.crowds.push(None);
            self.crowds.len() as u32 - 1
        });
        self.crowds[number as usize] = Some(crowd);
        self.writes.set(cell, Record { tick: CROWDED, packed: number });
    }

    /// Gives neighbouring cells to neighbouring threads, of which `first` is the first's access, if all that the
    /// cells hold is in the `settled` ticks or their own.
    #[inline(always)]
    pub fn take_run(
        &mut self,
        cells: Range<usize>,
        first: Record,
        writes: bool,
        settled: &Range<u32>,
    ) -> bool {
        let precede = |records: &Records| records.precede(cells.clone(), settled, first.thread());
        if !precede(&self.writes) || !precede(&self.reads) {
            return false;
        }
        let records = if writes { &mut self.writes } else { &mut self.reads };
        records.ticks[cells.clone()].fill(first.tick);
        for (offset, packed) in records.packed[cells.clone()].iter_mut().enumerate() {
            *packed = first.packed + offset as u32;
        }
        if !writes {
            self.writes.packed[cells].iter_mut().for_each(|packed| *packed |= READ_BACK);
        }
        true
    }
}
