//! Stores to global memory that have not been made yet.
//!
//! Running blocks only read the card's memory, and keep their stores here. So several groups of blocks can run at
//! once, and a run can be thrown away.

use super::Global;
use super::area::{Area, INITIALIZED, by_size, every_byte, read, write};
use super::journal::Journal;
use super::spread::{Pattern, Spread};
use crate::alu::combine::Update;
use crate::alu::row::{Row, lanes};
use crate::hash::Map;

/// The bytes of a row, and a multiple of every access's size, so that no lane's access has two lines.
const LINE: usize = 128;

struct Line {
    buffer: u64,
    address: u64,
    bytes: [u8; LINE],
    /// Zero where nothing has been stored.
    states: [u8; LINE],
}

/// What a draft holds for one buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pending {
    Stores,
    /// Atomics whose results nobody uses. They are applied later, so the buffer cannot be read meanwhile.
    Updates,
}

/// An atomic at an offset of a buffer.
struct Postponed {
    buffer: u64,
    offset: usize,
    update: Update,
}

#[derive(Default)]
pub struct Draft {
    buffers: Map<u64, Pending>,
    /// By buffer and address, since mapped buffers may share a line.
    numbers: Map<(u64, u64), u32>,
    lines: Vec<Line>,
    postponed: Vec<Postponed>,
}

#[inline(always)]
fn split(address: u64) -> (u64, usize) {
    (address & !(LINE as u64 - 1), address as usize % LINE)
}

/// All ones in each byte that has a state.
#[inline(always)]
fn stored_bytes(states: u32) -> u32 {
    ((states | states >> 1) & every_byte(1)) * 0xff
}

impl Draft {
    #[inline(always)]
    pub fn pending(&self, buffer: u64) -> Option<Pending> {
        if self.buffers.is_empty() { None } else { self.buffers.get(&buffer).copied() }
    }

    #[inline]
    fn line(&mut self, buffer: u64, address: u64) -> &mut Line {
        let is_last = self.lines.last().is_some_and(|line| (line.buffer, line.address) == (buffer, address));
        let number = if is_last { self.lines.len() - 1 } else { self.find_or_add(buffer, address) };
        &mut self.lines[number]
    }

    fn find_or_add(&mut self, buffer: u64, address: u64) -> usize {
        let number = self.numbers.entry((buffer, address)).or_insert_with(|| {
            self.buffers.insert(buffer, Pending::Stores);
            self.lines.push(Line { buffer, address, bytes: [0; LINE], states: [0; LINE] });
            self.lines.len() as u32 - 1
        });
        *number as usize
    }

    /// Lays the stored bytes over a word, or less, that each lane has read at `start` plus its offset.
    pub fn read(&self, buffer: u64, spread: &Spread, start: usize, values: &mut Row, states: &mut Row) {
        let (mut current, mut line) = (u64::MAX, None);
        by_size!(spread.bytes, N => for lane in lanes(spread.lanes) {
            let (address, at) = split(buffer + start as u64 + u64::from(spread.offsets[lane]));
            if address != current {
                current = address;
                line = self.numbers.get(&(buffer, address)).map(|&number| &self.lines[number as usize]);
            }
            let Some(line) = line else { continue };
            let stored = read::<N>(&line.states, at);
            values[lane] = values[lane] & !stored_bytes(stored) | read::<N>(&line.bytes, at);
            states[lane] = states[lane] & !stored_bytes(stored) | stored;
        });
    }

    /// Stores a word, or less, for each lane at `start` plus its offset.
    #[inline(always)]
    pub fn write(&mut self, buffer: u64, spread: &Spread, start: usize, values: &Row, states: &Row) {
        let address = |lane: usize| split(buffer + start as u64 + u64::from(spread.offsets[lane]));
        if spread.lanes == u32::MAX
            && matches!(spread.pattern, Pattern::Words | Pattern::Run)
            && spread.bytes <= 4
        {
            return by_size!(spread.bytes, N => {
                let [mut packed_values, mut packed_states] = [[0; LINE]; 2];
                for lane in 0..32 {
                    write::<N>(&mut packed_values, N * lane, values[lane]);
                    write::<N>(&mut packed_states, N * lane, states[lane]);
                }
                let (first, at) = address(0);
                self.write_run(buffer, first, at, &packed_values[..32 * N], &packed_states[..32 * N]);
            });
        }
        let (mut current, mut number) = (u64::MAX, 0);
        by_size!(spread.bytes, N => for lane in lanes(spread.lanes) {
            let (address, at) = address(lane);
            if address != current {
                (current, number) = (address, self.find_or_add(buffer, address));
            }
            let line = &mut self.lines[number];
            write::<N>(&mut line.bytes, at, values[lane]);
            write::<N>(&mut line.states, at, states[lane]);
        });
    }

    /// Stores no more than a line's worth of bytes, from `at` in the line at `first`.
    #[inline(always)]
    fn write_run(&mut self, buffer: u64, first: u64, at: usize, values: &[u8], states: &[u8]) {
        let line = self.line(buffer, first);
        if at + values.len() <= LINE {
            line.bytes[at..][..values.len()].copy_from_slice(values);
            return line.states[at..][..values.len()].copy_from_slice(states);
        }
        let [values, states] = [values, states].map(|run| run.split_at(LINE - at));
        line.bytes[at..].copy_from_slice(values.0);
        line.states[at..].copy_from_slice(states.0);
        let line = self.line(buffer, first + LINE as u64);
        line.bytes[..values.1.len()].copy_from_slice(values.1);
        line.states[..values.1.len()].copy_from_slice(states.1);
    }

    /// Applies an atomic to a buffer whose contents are `area`. Returns the old value and the new one.
    pub fn update(&mut self, buffer: u64, area: &Area, offset: usize, update: Update) -> [u64; 2] {
        let (address, at) = split(buffer + offset as u64);
        let line = self.line(buffer, address);
        let cell = at..at + update.bytes;
        for (index, &committed) in cell.clone().zip(&area.bytes()[offset..]) {
            if std::mem::replace(&mut line.states[index], INITIALIZED) == 0 {
                line.bytes[index] = committed;
            }
        }
        update.apply(&mut line.bytes[cell])
    }

    /// Keeps the atomics of a warp for the commit. The buffer must have no stores here.
    pub fn postpone(&mut self, buffer: u64, updates: impl Iterator<Item = (usize, Update)>) {
        self.buffers.insert(buffer, Pending::Updates);
        self.postponed.extend(updates.map(|(offset, update)| Postponed { buffer, offset, update }));
    }

    /// Makes the stores, and tells the journal what they replace.
    pub fn commit(self, memory: &mut Global, journal: &mut Journal) {
        for lines in self.lines.chunk_by(|a, b| a.buffer == b.buffer) {
            // A kernel may have freed a block of its heap after storing to it.
            let Some(index) = memory.starting_at(lines[0].buffer) else { continue };
            let mut editor = journal.edit(memory, index);
            for line in lines {
                for (at, length) in line.stored_runs() {
                    let offset = (line.address + at as u64 - line.buffer) as usize;
                    editor.store(offset, &line.bytes[at..][..length], &line.states[at..][..length]);
                }
            }
        }
        for updates in self.postponed.chunk_by(|a, b| a.buffer == b.buffer) {
            let Some(index) = memory.starting_at(updates[0].buffer) else { continue };
            let mut editor = journal.edit(memory, index);
            updates.iter().for_each(|postponed| editor.update(postponed.offset, postponed.update));
        }
    }
}

impl Line {
    /// The start and length of each run of stored bytes.
    fn stored_runs(&self) -> impl Iterator<Item = (usize, usize)> {
        let is_whole = self.states == [INITIALIZED; LINE];
        let mut next = 0;
        std::iter::from_fn(move || {
            let start = next + self.states[next..].iter().position(|&state| state != 0)?;
            let length = if is_whole {
                LINE
            } else {
                self.states[start..].iter().take_while(|&&state| state != 0).count()
            };
            next = start + length;
            Some((start, length))
        })
    }
}
