//! The bytes of one buffer, with what is known about each.

use super::spread::{Pattern, Spread};
use crate::HostMemory;
use crate::alu::row::{Row, lanes};

// The state of a byte. Zero is "never written", so that fresh zeroed pages need no touching.
pub const INITIALIZED: u8 = 1;
/// A copy of an uninitialised byte.
pub const COPIED: u8 = 2;
/// The result of arithmetic on an uninitialised value.
pub const COMPUTED: u8 = 4;

/// A word whose every byte is `state`.
pub const fn every_byte(state: u8) -> u32 {
    u32::from_le_bytes([state; 4])
}

enum Storage {
    Owned(Vec<u8>),
    Lent(HostMemory),
}

pub struct Area {
    storage: Storage,
    /// The state of each byte; may be empty while all are initialised.
    pub states: Vec<u8>,
    /// How many bytes are not initialised.
    pub uninitialized: usize,
}

fn zeroed(bytes: usize) -> Option<Vec<u8>> {
    bytemuck::allocation::try_zeroed_vec(bytes).ok()
}

impl Default for Area {
    fn default() -> Self {
        Area::with(Storage::Owned(Vec::new()), Vec::new())
    }
}

impl Area {
    fn with(storage: Storage, states: Vec<u8>) -> Area {
        Area { storage, uninitialized: states.len(), states }
    }

    /// Uninitialised bytes; `None` if this machine cannot hold them.
    pub fn new(bytes: usize) -> Option<Area> {
        Some(Area::with(Storage::Owned(zeroed(bytes)?), zeroed(bytes)?))
    }

    pub fn holding(contents: &[u8]) -> Area {
        Area::with(Storage::Owned(contents.to_vec()), Vec::new())
    }

    /// A copy that owns its bytes.
    pub fn copy(&self) -> Area {
        Area { states: self.states.clone(), uninitialized: self.uninitialized, ..Area::holding(self.bytes()) }
    }

    pub fn equals(&self, other: &Area) -> bool {
        let has_same_states = || self.uninitialized == 0 || self.states == other.states;
        self.uninitialized == other.uninitialized && self.bytes() == other.bytes() && has_same_states()
    }

    pub fn lent(memory: HostMemory) -> Area {
        Area::with(Storage::Lent(memory), Vec::new())
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Owned(bytes) => bytes,
            // SAFETY: `HostMemory::new` promises that the bytes are valid, and that nothing else refers to them.
            Storage::Lent(memory) => unsafe {
                std::slice::from_raw_parts(memory.start.as_ptr(), memory.bytes)
            },
        }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Owned(bytes) => bytes,
            // SAFETY: as in `bytes`.
            Storage::Lent(memory) => unsafe {
                std::slice::from_raw_parts_mut(memory.start.as_ptr(), memory.bytes)
            },
        }
    }

    /// The host's stores to lent memory are not seen, so its bytes must always count as initialised.
    pub fn is_lent(&self) -> bool {
        matches!(self.storage, Storage::Lent(_))
    }

    pub fn forget_values(&mut self) {
        self.uninitialized = self.bytes().len();
        match self.states.len() {
            // Fresh pages cost nothing until they are touched.
            0 | 0x10_0000.. => self.states = vec![0; self.uninitialized],
            _ => self.states.fill(0),
        }
    }

    /// Frees the states once all bytes are initialised.
    pub fn trim_states(&mut self) {
        if self.uninitialized == 0 {
            self.states = Vec::new();
        }
    }

    /// Makes sure that `states` has an entry for each byte.
    pub fn track_states(&mut self) {
        if self.states.is_empty() {
            self.states = vec![INITIALIZED; self.bytes().len()];
        }
    }

    pub fn count_uninitialized(&self, range: std::ops::Range<usize>) -> usize {
        self.states
            .get(range)
            .map_or(0, |states| states.iter().filter(|&&state| state != INITIALIZED).count())
    }

    /// Gives a run of bytes these states, or with `None` marks it as initialised.
    pub fn set_states(&mut self, start: usize, length: usize, states: Option<&[u8]>) {
        let states = states.filter(|_| !self.is_lent());
        if self.uninitialized == 0 && states.is_none() {
            return;
        }
        if states.is_none() && length == self.bytes().len() {
            (self.states, self.uninitialized) = (Vec::new(), 0);
            return;
        }
        self.track_states();
        self.uninitialized -= self.count_uninitialized(start..start + length);
        match states {
            None => self.states[start..][..length].fill(INITIALIZED),
            Some(states) => {
                self.states[start..][..length].copy_from_slice(states);
                self.uninitialized += self.count_uninitialized(start..start + length);
            }
        }
    }

    /// Stores the states of one word, or less, for each lane.
    #[inline(always)]
    pub fn scatter_states(&mut self, start: usize, spread: &Spread, states: &Row) {
        let &Spread { ref offsets, lanes: active, bytes: size, pattern, .. } = spread;
        let initialized = |word: u32| (word & every_byte(INITIALIZED)).wrapping_mul(every_byte(1)) >> 24;
        self.track_states();
        let all = &mut self.states[start..];
        let mut missing = self.uninitialized;
        if spread.has_distinct_words() {
            let count = |row: &Row| row.0.iter().map(|&word| initialized(word)).sum::<u32>() as usize;
            self.uninitialized = missing + count(&gather(all, offsets, size, pattern)) - count(states);
            return scatter(all, spread, size, states);
        }
        by_size!(size, N => for lane in lanes(active) {
            let at = offsets[lane] as usize;
            missing = missing + initialized(read::<N>(all, at)) as usize - initialized(states[lane] << (32 - 8 * N)) as usize;
            write::<N>(all, at, states[lane]);
        });
        self.uninitialized = missing;
    }
}

/// Expands `$body` for each size of access, with `$n` as a constant.
macro_rules! by_size {
    ($size:expr, $n:ident => $body:expr) => {
        match $size {
            1 => {
                const $n: usize = 1;
                $body
            }
            2 => {
                const $n: usize = 2;
                $body
            }
            _ => {
                const $n: usize = 4;
                $body
            }
        }
    };
}
pub(super) use by_size;

#[inline(always)]
pub(super) fn read<const N: usize>(bytes: &[u8], at: usize) -> u32 {
    let mut word = [0; 4];
    word[..N].copy_from_slice(&bytes[at..at + N]);
    u32::from_le_bytes(word)
}

#[inline(always)]
pub(super) fn write<const N: usize>(bytes: &mut [u8], at: usize, word: u32) {
    bytes[at..at + N].copy_from_slice(&word.to_le_bytes()[..N]);
}

/// Reads `size` bytes (1, 2 or 4) for every lane.
#[inline(always)]
pub fn gather(bytes: &[u8], offsets: &Row, size: usize, pattern: Pattern) -> Row {
    match pattern {
        Pattern::Same => Row::splat(by_size!(size, N => read::<N>(bytes, offsets[0] as usize))),
        Pattern::Words => Row::read(&bytes[offsets[0] as usize..]),
        Pattern::Halves(steps) => {
            let mut row = Row::ZERO;
            for (first, half) in [0, 16].into_iter().zip(row.0.as_chunks_mut::<16>().0) {
                let from = &bytes[offsets[first] as usize..];
                *half =
                    if steps { bytemuck::pod_read_unaligned(&from[..64]) } else { [read::<4>(from, 0); 16] };
            }
            row
        }
        Pattern::Run if size == 1 => {
            let run = &bytes[offsets[0] as usize..][..32];
            Row::from_fn(|lane| run[lane].into())
        }
        Pattern::Run if size == 2 => {
            let run: [u16; 32] = bytemuck::pod_read_unaligned(&bytes[offsets[0] as usize..][..64]);
            Row::from_fn(|lane| run[lane].into())
        }
        Pattern::Run | Pattern::Scattered => gather_scattered(bytes, offsets, size),
    }
}

#[inline(never)]
fn gather_scattered(bytes: &[u8], offsets: &Row, size: usize) -> Row {
    by_size!(size, N => Row::from_fn(|lane| read::<N>(bytes, offsets[lane] as usize)))
}

#[inline(always)]
pub fn scatter(bytes: &mut [u8], spread: &Spread, size: usize, values: &Row) {
    if spread.has_distinct_words() {
        for (first, half) in [0, 16].into_iter().zip(values.0.as_chunks::<16>().0) {
            bytes[spread.offsets[first] as usize..][..64].copy_from_slice(bytemuck::bytes_of(half));
        }
        return;
    }
    by_size!(size, N => for lane in lanes(spread.lanes) {
        write::<N>(bytes, spread.offsets[lane] as usize, values[lane]);
    })
}
