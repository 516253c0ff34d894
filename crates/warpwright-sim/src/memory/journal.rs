//! What a launch's stores have replaced, so that they can be taken back or compared.

use std::ops::Range;

use super::Global;
use super::area::{Area, INITIALIZED};
use crate::alu::combine::Update;
use crate::hash::Map;

pub const PAGE: usize = 4096;

struct Page {
    bytes: Vec<u8>,
    /// `None` if all were initialised.
    states: Option<Vec<u8>>,
}

/// The earlier contents of one buffer.
struct Original {
    version: u64,
    /// The pages that have changed. Memory that nothing had written needs none.
    pages: Map<usize, Page>,
    was_unwritten: bool,
}

#[derive(Default)]
pub struct Journal {
    /// The buffers that have changed, by address.
    originals: Map<u64, Original>,
}

/// Changes one buffer.
pub struct Editor<'a> {
    journal: &'a mut Journal,
    memory: &'a mut Global,
    index: usize,
    /// The page that was saved last.
    saved: Option<usize>,
}

impl Journal {
    pub fn edit<'a>(&'a mut self, memory: &'a mut Global, index: usize) -> Editor<'a> {
        Editor { journal: self, memory, index, saved: None }
    }

    pub fn changed_buffers(&self) -> impl Iterator<Item = u64> {
        self.originals.keys().copied()
    }

    pub fn has_changed(&self, buffer: u64) -> bool {
        self.originals.contains_key(&buffer)
    }

    /// The version that a buffer had, if it has changed.
    pub fn original_version(&self, buffer: u64) -> Option<u64> {
        self.originals.get(&buffer).map(|original| original.version)
    }

    /// Turns a buffer's present contents, or a copy of them, back into the earlier ones.
    pub fn restore(&self, buffer: u64, area: &mut Area) {
        let Some(original) = self.originals.get(&buffer) else { return };
        if original.was_unwritten {
            area.bytes_mut().fill(0);
            area.forget_values();
        }
        for (number, page) in &original.pages {
            area.set_states(number * PAGE, page.bytes.len(), page.states.as_deref());
            area.bytes_mut()[number * PAGE..][..page.bytes.len()].copy_from_slice(&page.bytes);
        }
    }

    pub fn undo(self, memory: &mut Global) {
        for (&buffer, original) in &self.originals {
            let Some(index) = memory.starting_at(buffer) else { continue };
            self.restore(buffer, &mut memory.allocations[index].area);
            memory.allocations[index].version = original.version;
        }
    }

    /// Whether some bytes of a buffer, whose contents are now `area`, are as they were.
    pub fn is_unchanged(&self, buffer: u64, area: &Area, mut offsets: Range<usize>) -> bool {
        let Some(original) = self.originals.get(&buffer) else { return true };
        let was = |offset: usize| original.pages.get(&(offset / PAGE)).map(|page| page.bytes[offset % PAGE]);
        !original.was_unwritten
            && offsets.all(|offset| was(offset).is_none_or(|byte| byte == area.bytes()[offset]))
    }
}

impl Editor<'_> {
    /// Stores bytes with their states. Storing what is there already is no change.
    pub fn store(&mut self, offset: usize, bytes: &[u8], states: &[u8]) {
        let (area, range) = (&self.memory.allocations[self.index].area, offset..offset + bytes.len());
        let is_initialized = states.iter().fold(true, |all, &state| all & (state == INITIALIZED));
        let has_states = area.states.get(range.clone()).map_or(is_initialized, |present| present == states);
        if !has_states || area.bytes()[range.clone()] != *bytes {
            let area = self.change(range.clone());
            area.set_states(offset, bytes.len(), (!is_initialized).then_some(states));
            area.bytes_mut()[range].copy_from_slice(bytes);
        }
    }

    /// Applies an atomic to initialised bytes.
    pub fn update(&mut self, offset: usize, update: Update) {
        let range = offset..offset + update.bytes;
        update.apply(&mut self.change(range.clone()).bytes_mut()[range]);
    }

    /// The contents, once the pages of a range that is no longer than a page have been saved.
    #[inline]
    fn change(&mut self, range: Range<usize>) -> &mut Area {
        for number in [range.start / PAGE, (range.end - 1) / PAGE] {
            if self.saved.replace(number) != Some(number) {
                self.save(number);
            }
        }
        &mut self.memory.allocations[self.index].area
    }

    fn save(&mut self, number: usize) {
        let allocation = &self.memory.allocations[self.index];
        let (area, version) = (&allocation.area, allocation.version);
        let original = self.journal.originals.entry(allocation.info.address).or_insert_with(|| Original {
            version,
            pages: Map::default(),
            was_unwritten: version == 0 && !area.is_lent(),
        });
        if !original.was_unwritten {
            let range = number * PAGE..area.bytes().len().min((number + 1) * PAGE);
            original.pages.entry(number).or_insert_with(|| Page {
                bytes: area.bytes()[range.clone()].to_vec(),
                states: (area.count_uninitialized(range.clone()) > 0).then(|| area.states[range].to_vec()),
            });
        }
        self.memory.change(self.index);
    }
}
