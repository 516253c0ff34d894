//! Remembers launches, so that one with the same code, arguments and memory need not run again.
//!
//! A buffer counts as the same if its version is, or else if all its bytes are. No hash stands in for them.

use std::sync::Arc;

use crate::hash::Map;
use crate::machine::job::Job;
use crate::memory::area::{Area, INITIALIZED};
use crate::memory::journal::{Journal, PAGE};
use crate::memory::{Allocation, Global};
use crate::observe::dependency::Handover;
use crate::observe::findings::Findings;
use crate::streams::Use;
use crate::{Counts, Kernel};

const MOST_LAUNCHES: usize = 4096;
const MOST_BYTES: usize = 256 << 20;
/// Comparing this many bytes takes about as long as simulating one warp instruction.
const BYTES_FOR_INSTRUCTION: u64 = 64;

/// All that a launch depends on, other than memory.
#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    kernel: Kernel,
    shape: [[u32; 3]; 2],
    parameters: Vec<u8>,
    shared_bytes: u32,
    registers: u32,
    cooperative: bool,
    starts_early: bool,
    is_checked: bool,
}

/// What a launch has done, other than its stores.
pub struct Effects {
    pub findings: Findings,
    pub uses: Vec<Use>,
    pub handover: Handover,
    pub output: Vec<u8>,
    pub counts: Counts,
    pub slept: u64,
}

/// A buffer that a launch has used.
struct Trace {
    address: u64,
    bytes: u64,
    version: u64,
    /// Its contents before, unless the version has to do.
    before: Option<Area>,
    /// Its version and contents afterwards, if it changed.
    after: Option<(u64, Area)>,
}

#[derive(Default)]
struct Entry {
    /// How often the launch has run.
    runs: u64,
    /// The versions that its buffers had before its last run.
    versions: Vec<(u64, u64)>,
    record: Option<(Vec<Trace>, Arc<Effects>)>,
    bytes: usize,
}

#[derive(Default)]
pub struct Replays {
    entries: Map<Key, Entry>,
    bytes: usize,
}

impl Key {
    pub fn new(kernel: Kernel, job: &Job, is_checked: bool) -> Key {
        let &Job { grid, block, shared_bytes, registers, cooperative, starts_early, .. } = job;
        let (shape, parameters) = ([grid, block], job.parameters.clone());
        Key { kernel, shape, parameters, shared_bytes, registers, cooperative, starts_early, is_checked }
    }
}

impl Trace {
    fn matches(&self, memory: &Global) -> bool {
        let Some(index) = memory.starting_at(self.address) else { return false };
        let Allocation { info, area, version } = &memory.allocations[index];
        let is_same_version = *version == self.version && !area.is_lent();
        info.bytes == self.bytes
            && (is_same_version || self.before.as_ref().is_some_and(|before| before.equals(area)))
    }

    fn apply(&self, memory: &mut Global, journal: &mut Journal) {
        let (Some((version, after)), Some(index)) = (&self.after, memory.starting_at(self.address)) else {
            return;
        };
        let mut editor = journal.edit(memory, index);
        for (start, bytes) in (0..).step_by(PAGE).zip(after.bytes().chunks(PAGE)) {
            let states = after.states.get(start..start + bytes.len());
            editor.store(start, bytes, states.unwrap_or(&[INITIALIZED; PAGE][..bytes.len()]));
        }
        memory.allocations[index].version = *version;
    }
}

impl Replays {
    /// Makes the stores of the same launch on the same memory, if it is remembered.
    pub fn replay(&self, key: &Key, memory: &mut Global) -> Option<(Arc<Effects>, Journal)> {
        let (traces, effects) = self.entries.get(key)?.record.as_ref()?;
        traces.iter().all(|trace| trace.matches(memory)).then(|| {
            let mut journal = Journal::default();
            traces.iter().for_each(|trace| trace.apply(memory, &mut journal));
            (effects.clone(), journal)
        })
    }

    /// Notes a launch that has just run to its end. It is recorded at its second run, and ever more rarely after.
    pub fn remember(&mut self, key: Key, effects: &Arc<Effects>, memory: &Global, journal: &Journal) {
        if self.entries.len() >= MOST_LAUNCHES || self.bytes > MOST_BYTES {
            *self = Replays::default();
        }
        let mut indices: Vec<_> =
            effects.uses.iter().filter_map(|what| memory.starting_at(what.buffer)).collect();
        indices.dedup();
        let buffers = || indices.iter().map(|&index| &memory.allocations[index]);
        let version =
            |buffer: &Allocation| journal.original_version(buffer.info.address).unwrap_or(buffer.version);
        let entry = self.entries.entry(key).or_default();
        let versions = buffers().map(|buffer| (buffer.info.address, version(buffer))).collect();
        let earlier = std::mem::replace(&mut entry.versions, versions);
        entry.runs += 1;
        let needs_copy = |buffer: &Allocation| {
            buffer.area.is_lent()
                || journal.has_changed(buffer.info.address)
                || earlier.binary_search(&(buffer.info.address, buffer.version)).is_err()
        };
        let bytes: u64 = buffers().filter(|buffer| needs_copy(buffer)).map(|buffer| buffer.info.bytes).sum();
        let worth = (BYTES_FOR_INSTRUCTION * effects.counts.warp_instructions).min(MOST_BYTES as u64 / 2);
        if !(entry.runs - 1).is_power_of_two() || bytes > worth {
            return;
        }
        let trace = |buffer: &Allocation| {
            let address = buffer.info.address;
            let mut before = needs_copy(buffer).then(|| buffer.area.copy());
            before.iter_mut().for_each(|area| journal.restore(address, area));
            let after = journal.has_changed(address).then(|| (buffer.version, buffer.area.copy()));
            Trace { address, bytes: buffer.info.bytes, version: version(buffer), before, after }
        };
        entry.record = Some((buffers().map(trace).collect(), effects.clone()));
        let bytes = 2 * bytes as usize + effects.output.len();
        self.bytes = self.bytes + bytes - std::mem::replace(&mut entry.bytes, bytes);
    }
}
