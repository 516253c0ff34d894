//! The memory that `cp.async` is still using.

use std::collections::BTreeMap;
use std::ops::Range;

use super::record::Record;

/// No copy is larger.
const WIDEST: u64 = 16;

/// The end of each lane's copy and its start in time, by address, thread and point.
#[derive(Default)]
pub struct Claims(BTreeMap<(u64, u32, u32), (u64, Record)>);

impl Claims {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn add(&mut self, address: u64, bytes: usize, record: Record) {
        self.0.insert((address, record.thread(), record.point()), (address + bytes as u64, record));
    }

    pub fn remove(&mut self, address: u64, thread: u32, point: u32) {
        self.0.remove(&(address, thread, point));
    }

    /// A copy that is using some of these bytes.
    #[inline(always)]
    pub fn find(&self, bytes: Range<u64>) -> Option<Record> {
        if self.0.is_empty() { None } else { self.search(bytes) }
    }

    #[inline(never)]
    fn search(&self, bytes: Range<u64>) -> Option<Record> {
        let near = self.0.range((bytes.start.saturating_sub(WIDEST - 1), 0, 0)..(bytes.end, 0, 0));
        near.map(|(_, claim)| claim).find(|(end, _)| *end > bytes.start).map(|&(_, record)| record)
    }
}
