//! What a program does with the value of a read, as far as its code shows. The race checker asks, to prove idioms.

mod fences;
mod flow;
mod loops;

use std::sync::OnceLock;

use super::{Atomic, Point, Program, Scope};
use fences::Fences;
use flow::Fate;

/// The answers so far. Each is worked out when it is first needed, and most never are.
#[derive(Default)]
pub struct Usages {
    fates: Vec<OnceLock<Fate>>,
    polled: Vec<OnceLock<bool>>,
    fences: OnceLock<Fences>,
}

impl Usages {
    pub fn new(points: usize) -> Usages {
        fn unknown<T>(points: usize) -> Vec<OnceLock<T>> {
            (0..points).map(|_| OnceLock::new()).collect()
        }
        Usages { fates: unknown(points), polled: unknown(points), fences: OnceLock::new() }
    }
}

impl Program {
    fn fate(&self, point: u32) -> &Fate {
        self.usages.fates[point as usize].get_or_init(|| flow::follow(self, self.points[point as usize].pc))
    }

    /// Whether a strong read's value decides if a loop goes on that reads one address again and again.
    pub fn is_polled(&self, point: u32) -> bool {
        let own = &self.points[point as usize];
        let is_in_polling_loop = || {
            let mut readers =
                (0..self.points.len() as u32).filter(|&other| self.points[other as usize].observes());
            readers.any(|other| {
                // A compiler may peel the loop's first read off, and so may the programmer.
                let is_twin = self.points[other as usize].original == own.original;
                let exits = self.polling_exits(other);
                exits.iter().any(|exit| is_twin || self.fate(point).branches.contains(exit))
            })
        };
        own.observes()
            && *self.usages.polled[point as usize].get_or_init(|| {
                !self.polling_exits(point).is_empty()
                    || !self.fate(point).branches.is_empty() && is_in_polling_loop()
            })
    }

    /// The branches, decided by a read, that leave a loop in which it always reads the same address.
    fn polling_exits(&self, point: u32) -> Vec<u32> {
        let branches = &self.fate(point).branches;
        if branches.is_empty() {
            return Vec::new();
        }
        let mut exits = loops::steady_exits(self, self.points[point as usize].pc);
        exits.retain(|exit| branches.contains(exit));
        exits
    }

    /// Whether a read's value may decide a branch.
    pub fn steers(&self, point: u32) -> bool {
        !self.fate(point).branches.is_empty()
    }

    /// Whether it decides nothing but branches.
    pub fn is_only_tested(&self, point: u32) -> bool {
        !self.fate(point).escapes
    }

    /// Whether it only decides if one atomic runs, or is the guess of a `CAS`.
    #[inline]
    pub fn is_guard(&self, point: u32) -> bool {
        self.features.has_atomics && self.fate(point).guarded.is_some()
    }

    /// Whether it is a guard, and `rival` an atomic that cannot mislead it: one of its own kind, or any for a guess.
    pub fn guards_against(&self, point: u32, rival: &Point) -> bool {
        let guarded = || self.points[self.fate(point).guarded? as usize].atomic;
        rival.atomic.is_some() && [rival.atomic, Some(Atomic::CompareAndSwap)].contains(&guarded())
    }

    /// Whether it goes into a shuffle, a vote or a branch: by its thread's next shuffle or vote, or next store.
    pub fn is_consumed_at_once(&self, point: u32) -> bool {
        !self.fate(point).outlasts_store || !self.fate(point).outlasts_exchange
    }

    /// The widest scope in which a point's access may be released later.
    pub fn released_in(&self, point: u32) -> Option<Scope> {
        self.fences()?.after[self.points[point as usize].pc as usize]
    }

    /// The widest scope in which its thread may have acquired before.
    pub fn acquired_in(&self, point: u32) -> Option<Scope> {
        self.fences()?.before[self.points[point as usize].pc as usize]
    }

    fn fences(&self) -> Option<&Fences> {
        self.features.orders_memory.then(|| self.usages.fences.get_or_init(|| Fences::of(self)))
    }
}
