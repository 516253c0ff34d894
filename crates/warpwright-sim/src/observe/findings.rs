//! Collects findings, merging those of one kind at the same source lines.

use crate::hash::Map;
use crate::{Access, Call, Cause, Finding, Kind, Reason, Severity};

#[derive(Clone, Default)]
pub struct Findings {
    list: Vec<(Key, Finding)>,
    index: Map<Key, usize>,
}

type Key = (Kind, [u64; 2]);

/// Some occurrences of a fault.
pub struct Sighting {
    pub cause: Cause,
    pub severity: Severity,
    pub reason: Option<Reason>,
    /// The identities of its source lines, in either order.
    pub lines: [u64; 2],
    pub count: u64,
}

/// Who was involved in a sighting, and where in memory.
pub struct Details {
    pub access: Access,
    pub other: Option<Access>,
    pub address: Option<u64>,
}

impl Sighting {
    pub fn error(cause: Cause, lines: [u64; 2], count: u64) -> Sighting {
        Sighting { cause, severity: Severity::Error, reason: None, lines, count }
    }

    pub fn race(cause: Cause, reason: Reason, lines: [u64; 2]) -> Sighting {
        Sighting { cause, severity: reason.severity(), reason: Some(reason), lines, count: 1 }
    }
}

/// Of races at the same lines, the widest is kept, since only its mend cures them all.
fn rank(cause: &Cause, severity: Severity, reason: Option<Reason>) -> (Severity, usize, bool) {
    let races = [Cause::RaceInWarp, Cause::RaceInBlock, Cause::RaceInGrid, Cause::RaceAcrossStreams];
    (severity, races.iter().position(|race| race == cause).unwrap_or(0), reason != Some(Reason::Unordered))
}

impl Findings {
    /// Counts a sighting. Its details are only asked for if it is the first or the worst of its kind.
    pub fn add(&mut self, sighting: Sighting, details: impl FnOnce() -> Details) {
        let Sighting { cause, severity, reason, lines: [a, b], count } = sighting;
        let (kind, rank) = (cause.kind(), rank(&cause, severity, reason));
        self.enter((kind, [a.min(b), a.max(b)]), rank, count, || {
            let Details { access, other, address } = details();
            Finding { kind, cause, severity, reason, count, access, other, address, buffer: None }
        });
    }

    fn enter(
        &mut self,
        key: Key,
        new_rank: (Severity, usize, bool),
        count: u64,
        finding: impl FnOnce() -> Finding,
    ) {
        let Some(&index) = self.index.get(&key) else {
            self.index.insert(key, self.list.len());
            return self.list.push((key, finding()));
        };
        let known = &mut self.list[index].1;
        known.count += count;
        if new_rank > rank(&known.cause, known.severity, known.reason) {
            *known = Finding { count: known.count, ..finding() };
        }
    }

    pub fn merge(&mut self, later: Findings) {
        for (key, finding) in later.list {
            self.enter(key, rank(&finding.cause, finding.severity, finding.reason), finding.count, || {
                finding
            });
        }
    }

    /// Takes the races from another run of the same launch. Those that are known are not counted again.
    pub fn merge_races(&mut self, other: Findings) {
        for (key, finding) in other.list.into_iter().filter(|(key, _)| key.0 == Kind::Race) {
            self.enter(key, rank(&finding.cause, finding.severity, finding.reason), 0, || finding);
        }
    }

    /// Gives each finding that has an address its buffer.
    pub fn name_buffers(&mut self, buffer_near: impl Fn(u64) -> Option<crate::Buffer>) {
        for (_, finding) in self.list.iter_mut().filter(|(_, finding)| finding.buffer.is_none()) {
            finding.buffer = finding.address.and_then(&buffer_near);
        }
    }

    /// Makes the findings of one launch those of another that repeats it.
    pub fn reissue(&self, call: Call) -> Findings {
        let mut copy = self.clone();
        for (_, finding) in &mut copy.list {
            for side in std::iter::once(&mut finding.access).chain(&mut finding.other) {
                (side.stream, side.tag) = (call.stream, call.tag);
            }
        }
        copy
    }

    pub fn into_list(self) -> Vec<Finding> {
        self.list.into_iter().map(|(_, finding)| finding).collect()
    }
}
