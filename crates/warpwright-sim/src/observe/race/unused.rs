//! Races of loads whose values are never used, which compilers put into optimised code.
//!
//! A race between a plain load and a write is held back as a [`Suspect`], with the bytes that it was about. Its blocks
//! then run again in a [`Trial`], where those bytes count as uninitialised for every thread that may have raced for
//! them. If that makes no difference to any result, branch or address, the race is dropped.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::alu::row::lanes;
use crate::machine::event::{Actor, MemoryAccess, Space};
use crate::observe::findings::Findings;

/// A race over more bytes than this in one run is reported without a trial.
const MOST_BYTES: usize = 1 << 20;

/// The block whose shared memory it is in, if any, and the address.
type Byte = (Option<u64>, u64);

/// A thread, by its block and its index there.
pub type Thread = (u64, u32);

/// Who has raced for one byte.
#[derive(Clone)]
pub struct Contest {
    /// The writer, if there is only one. Its own loads are in order.
    pub writer: Option<Thread>,
    /// If all the races were within one block, that block and the first and last of its phases that had one.
    pub phases: Option<(u64, [u32; 2])>,
}

impl Contest {
    fn merge(&mut self, later: &Contest) {
        self.writer.take_if(|writer| Some(*writer) != later.writer);
        self.phases = match (self.phases, later.phases) {
            (Some((block, [first, _])), Some((other, [_, last]))) if block == other => {
                Some((block, [first, last]))
            }
            _ => None,
        };
    }

    fn involves(&self, reader: Thread, phase: u32) -> bool {
        let is_apart =
            |(block, [first, last]): (u64, [u32; 2])| block == reader.0 && !(first..=last).contains(&phase);
        self.writer != Some(reader) && !self.phases.is_some_and(is_apart)
    }
}

/// How many barriers of the whole block each seat has passed.
#[derive(Default)]
pub struct Phases(Vec<u32>);

impl Phases {
    pub fn block_started(&mut self, seat: usize) {
        *crate::observe::take_seat(&mut self.0, seat) = 0;
    }

    pub fn advance(&mut self, seat: usize) {
        self.0[seat] = self.0[seat].saturating_add(1);
    }

    pub fn of(&self, actor: &Actor) -> u32 {
        self.0[actor.seat]
    }
}

/// The races between a load and a write at one pair of lines.
#[derive(Default)]
pub struct Suspect {
    pub findings: Findings,
    bytes: BTreeMap<Byte, Contest>,
}

impl Suspect {
    /// `block` is given for shared memory.
    pub fn note(&mut self, block: Option<u64>, addresses: Range<u64>, contest: &Contest) {
        for address in addresses.take(MOST_BYTES.saturating_sub(self.bytes.len())) {
            self.bytes.entry((block, address)).or_insert_with(|| contest.clone()).merge(contest);
        }
    }

    /// Its trial, unless it is too large for one.
    pub fn trial(&mut self) -> Option<Trial> {
        let bytes = std::mem::take(&mut self.bytes);
        (bytes.len() < MOST_BYTES).then_some(Trial { bytes, has_mattered: false })
    }
}

pub struct Trial {
    bytes: BTreeMap<Byte, Contest>,
    pub has_mattered: bool,
}

impl Trial {
    /// For each lane of a read, a bit for each of its bytes that it may have raced for.
    pub fn contested(&self, actor: &Actor, phase: u32, access: &MemoryAccess) -> [u16; 32] {
        let (block, mut contested) = ((access.space == Space::Shared).then_some(actor.block), [0; 32]);
        for lane in lanes(access.spread.lanes) {
            let start = access.address(lane);
            let own = self.bytes.range((block, start)..(block, start + access.spread.bytes as u64));
            for (&(_, address), contest) in own {
                let is_involved = contest.involves((actor.block, actor.thread(lane)), phase);
                contested[lane] |= u16::from(is_involved) << (address - start);
            }
        }
        contested
    }
}
