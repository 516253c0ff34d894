//! The races that are only warnings, each as `docs/races.md` states it.

use std::collections::{BTreeSet, HashSet};

use super::event::{Event, Location};
use super::execution::{Exchange, Execution};
use super::instruction::{Operation, Purpose};
use super::races::Race;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    No,
    /// The trace says whether an access changed memory, but not which of its bytes.
    Unknown,
    Yes,
}

impl From<bool> for Proof {
    fn from(holds: bool) -> Proof {
        if holds { Proof::Yes } else { Proof::No }
    }
}

/// The idiom that fits a race best, and how well.
pub fn idiom(execution: &Execution, race: Race) -> (Proof, &'static str) {
    let Race { earlier, later } = race;
    let either_way =
        |holds: fn(&Event, &Event) -> bool| (holds(earlier, later) || holds(later, earlier)).into();
    let idioms = [
        (stores_of_one_value(execution, race), "stores of one value"),
        (
            reading_back(execution, earlier, later).max(reading_back(execution, later, earlier)),
            "reading back",
        ),
        (
            (guards_atomic(execution, earlier, later) || guards_atomic(execution, later, earlier)).into(),
            "a guard",
        ),
        (either_way(flag_tested_once), "a flag tested once"),
        (uncached_after_flag(execution, race), "uncached after a flag"),
        (read_shuffle_write(execution, race).into(), "read, shuffle, write"),
        (acquired_by_another_lane(execution, race), "acquired by another lane"),
        (either_way(atomics_of_different_sizes), "atomics of different sizes"),
    ];
    idioms.into_iter().max().unwrap()
}

fn is_store(event: &Event) -> bool {
    event.instruction.operation == Operation::Store
}

/// Whether the bytes stayed as they were after the time `from`, up to and with the time `to`.
fn unchanged(execution: &Execution, bytes: Location, from: usize, to: usize) -> Proof {
    let changes =
        execution.accesses(bytes).filter(|write| write.changes && from < write.time && write.time <= to);
    let spared = |write: &Event| if bytes.contains(write.location) { Proof::No } else { Proof::Unknown };
    changes.map(spared).min().unwrap_or(Proof::Yes)
}

fn stores_of_one_value(execution: &Execution, Race { earlier, later }: Race) -> Proof {
    match earlier.location.overlap(later.location) {
        Some(bytes) if is_store(earlier) && is_store(later) => {
            unchanged(execution, bytes, earlier.time, later.time)
        }
        _ => Proof::No,
    }
}

fn reading_back(execution: &Execution, read: &Event, store: &Event) -> Proof {
    let Some(bytes) = read
        .location
        .overlap(store.location)
        .filter(|_| read.instruction.operation == Operation::Load && is_store(store))
    else {
        return Proof::No;
    };
    let twins = execution.accesses(bytes).filter(|twin| twin.line == store.line && twin.time < read.time);
    let proof = |twin: &Event| {
        let replaces = |heir: &Event| {
            is_store(heir)
                && heir.time < read.time
                && twin.time < heir.time
                && execution.happens_before(twin, heir)
        };
        // A store that another has replaced may be forgotten.
        let most = if execution.accesses(bytes).any(replaces) { Proof::Unknown } else { Proof::Yes };
        unchanged(execution, bytes, twin.time.min(store.time), read.time.max(store.time)).min(most)
    };
    twins.filter(|twin| twin.thread == read.thread).map(proof).max().unwrap_or(Proof::No)
}

/// In generated programs the atomic that a read guards is the next in the text.
fn guards_atomic(execution: &Execution, read: &Event, other: &Event) -> bool {
    let guarded =
        execution.instructions[read.line as usize..].iter().find_map(|instruction| instruction.update);
    read.instruction.purpose == Purpose::Guard
        && other.instruction.is_atomic()
        && [other.instruction.update, Some("cas")].contains(&guarded)
}

fn flag_tested_once(read: &Event, other: &Event) -> bool {
    matches!(read.instruction.purpose, Purpose::Tested | Purpose::Guard) && read.is_strong_with(other)
}

/// Whether a fence just before the later access would order the two.
fn uncached_after_flag(execution: &Execution, Race { earlier, later }: Race) -> Proof {
    if !later.instruction.strong && !later.instruction.uncached {
        return Proof::No;
    }
    let leads_to_access = |read: &Event| execution.barriers.precedes(read.node, later.node);
    let takes_lock =
        |event: &Event| event.instruction.update == Some("cas") && event.changes && leads_to_access(event);
    let covers = |release: &Event| match () {
        _ if release.thread.block != later.thread.block && release.instruction.block_scope => Proof::No,
        _ if release.time == earlier.time || execution.causes(earlier, release) => Proof::Yes,
        // The releasing thread has only read what the earlier access wrote. The idiom need not reach that far.
        _ if execution.happens_before(earlier, release) => Proof::Unknown,
        _ => Proof::No,
    };
    let word = |event: &Event| (event.thread, event.location);
    let locks: HashSet<_> = execution.strong_reads().filter(|read| takes_lock(read)).map(word).collect();
    let flags = execution.strong_reads().filter(|read| leads_to_access(read) && !locks.contains(&word(read)));
    let releases: BTreeSet<_> = flags.flat_map(|read| read.observed.keys()).collect();
    releases.into_iter().map(|&time| covers(&execution.events[time])).max().unwrap_or(Proof::No)
}

fn read_shuffle_write(execution: &Execution, Race { earlier: read, later: write }: Race) -> bool {
    let between =
        || execution.exchanges.iter().filter(|part| read.time < part.time && part.time <= write.time);
    let meetings = |thread| between().filter(move |part| part.thread == thread).map(|part| part.meeting);
    !read.writes
        && read.instruction.purpose != Purpose::Data
        && meetings(read.thread).any(|meeting| meetings(write.thread).any(|other| other == meeting))
}

fn acquired_by_another_lane(execution: &Execution, Race { earlier, later }: Race) -> Proof {
    let parts = || execution.exchanges.iter().filter(|part| part.time <= later.time);
    let proof = |lane: &Exchange| match lane.node {
        Some(node)
            if lane.thread.block == later.thread.block
                && execution.causality.precedes(earlier.node, node) =>
        {
            let has_met = parts().any(|own| (own.thread, own.meeting) == (later.thread, lane.meeting));
            // A barrier may pass it on further, and a named barrier counts as an acquire.
            if has_met && !execution.barriers.precedes(earlier.node, node) {
                Proof::Yes
            } else {
                Proof::Unknown
            }
        }
        _ => Proof::No,
    };
    parts().map(proof).max().unwrap_or(Proof::No)
}

fn atomics_of_different_sizes(one: &Event, other: &Event) -> bool {
    one.instruction.is_atomic() && other.instruction.is_atomic() && one.in_scope_of(other)
}
