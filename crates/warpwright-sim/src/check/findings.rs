//! Collects findings, merging those of one kind at the same source lines.

use crate::hash::Map;
use crate::{Access, Buffer, Cause, Finding, Kind, Severity};

#[derive(Default)]
pub struct Findings {
    list: Vec<Finding>,
    index: Map<Key, usize>,
}

type Key = (Kind, [u64; 2]);

/// An occurrence that is worth describing. Hand it to [`Findings::file`].
pub struct News {
    key: Key,
    cause: Cause,
    severity: Severity,
    count: u64,
}

/// Of races at the same lines, the widest is kept, since only its mend cures them all.
fn rank(cause: &Cause, severity: Severity) -> (Severity, usize) {
    let races = [Cause::RaceInWarp, Cause::RaceInBlock, Cause::RaceInGrid, Cause::RaceAcrossStreams];
    (severity, races.iter().position(|race| race == cause).unwrap_or(0))
}

impl Findings {
    /// Counts occurrences at the source lines with these identities, in either order.
    pub fn tally(&mut self, cause: Cause, severity: Severity, [a, b]: [u64; 2], count: u64) -> Option<News> {
        let key = (cause.kind(), [a.min(b), a.max(b)]);
        let Some(&index) = self.index.get(&key) else { return Some(News { key, cause, severity, count }) };
        let known = &mut self.list[index];
        known.count += count;
        let worse = rank(&cause, severity) > rank(&known.cause, known.severity);
        worse.then_some(News { key, cause, severity, count: known.count })
    }

    pub fn file(
        &mut self,
        news: News,
        access: Access,
        other: Option<Access>,
        at: Option<(u64, Option<Buffer>)>,
    ) {
        let News { key, cause, severity, count } = news;
        let (address, buffer) = at.map_or((None, None), |(address, buffer)| (Some(address), buffer));
        let finding = Finding { kind: key.0, cause, severity, count, access, other, address, buffer };
        match *self.index.entry(key).or_insert(self.list.len()) {
            index if index < self.list.len() => self.list[index] = finding,
            _ => self.list.push(finding),
        }
    }

    pub fn into_list(self) -> Vec<Finding> {
        self.list
    }
}
