//! Finds the races between operations: launches, copies, fills and the host's own accesses.
//!
//! An operation runs to its end at once, and leaves a [`touch`] for each instruction and buffer. [`order`] knows
//! which earlier operations CUDA puts before it. Where it shares bytes with another, the [`verdict`] decides.

mod clock;
mod ledger;
mod order;
mod touch;
mod verdict;

use std::sync::Arc;

pub use touch::{Agent, Use};

use crate::hash::Map;
use crate::machine::job::Job;
use crate::memory::Global;
use crate::memory::journal::Journal;
use crate::observe::dependency::Handover;
use crate::observe::findings::{Details, Findings, Sighting};
use crate::{Action, Call, Cause, Contested, Reason, Stream};
use clock::Clock;
use ledger::Ledger;
use order::{EarlyStart, Order, Stage};
use touch::{Operation, Touch};

#[derive(Default)]
pub struct Streams {
    pub order: Order,
    ledgers: Map<u64, Ledger>,
}

/// What a launch has done to memory.
pub struct Stores<'a> {
    pub memory: &'a Global,
    pub journal: &'a Journal,
}

/// What an operation has learnt from flags.
#[derive(Default)]
struct Heard {
    clock: Clock,
    /// The part that holds in every run, and so for the rest of its stream.
    awaited: Clock,
    /// The writes that it has seen.
    flags: Vec<Use>,
}

/// What is known of an operation while it is checked.
struct Inquiry<'a> {
    heard: Heard,
    early_start: Option<&'a EarlyStart>,
    stores: Option<Stores<'a>>,
}

impl Streams {
    pub fn synchronize(&mut self) {
        self.order.synchronize();
        self.ledgers = Map::default();
    }

    pub fn forget(&mut self, buffer: u64) {
        self.ledgers.remove(&buffer);
    }

    pub fn contested(&self, buffer: u64) -> Vec<Contested> {
        let (ledger, nothing) = (self.ledgers.get(&buffer), Clock::default());
        let touches =
            ledger.into_iter().flat_map(|ledger| ledger.rivals(&self.order, 0..u64::MAX, true, &nothing));
        let live = touches.filter(|touch| !self.order.is_retired(touch.done()));
        live.map(|touch| Contested { bytes: touch.what.extent.hull(), written: touch.what.writes }).collect()
    }

    /// A copy, a fill, or an access by host code.
    pub fn transfer(&mut self, call: Call, agent: Agent, uses: &[Use]) -> Findings {
        let (turn, _) = self.order.begin(call.stream);
        self.check(&Arc::new(Operation { call, agent, turn }), uses, None, None)
    }

    pub fn launch(&mut self, job: &Arc<Job>, uses: &[Use], handover: Handover, stores: Stores) -> Findings {
        let (turn, early_start) = self.order.begin(job.call.stream);
        let early_start = early_start.filter(|_| job.starts_early);
        let operation = Arc::new(Operation { call: job.call, agent: Agent::Kernel(job.clone()), turn });
        let findings = self.check(&operation, uses, early_start.as_ref(), Some(stores));
        self.order.hand_over(&operation.turn, early_start, handover);
        findings
    }

    fn check(
        &mut self,
        operation: &Arc<Operation>,
        uses: &[Use],
        early_start: Option<&EarlyStart>,
        stores: Option<Stores>,
    ) -> Findings {
        let touch = |what: &Use| {
            let changes = stores.as_ref().is_none_or(|stores| stores.journal.has_changed(what.buffer));
            Touch { operation: operation.clone(), what: what.clone(), changes, varies: false }
        };
        let touches: Vec<_> = uses.iter().map(touch).collect();
        let mut inquiry = Inquiry { heard: Heard::default(), early_start, stores };
        for touch in &touches {
            let ledger = self.ledgers.entry(touch.what.buffer).or_default();
            inquiry.heard.listen(ledger, &self.order, touch);
        }
        let mut findings = Findings::default();
        touches.iter().for_each(|touch| self.find_races(touch, &inquiry, &mut findings));
        let stream = operation.call.stream;
        self.order.learn(stream, &inquiry.heard.awaited);
        if stream != Stream::HOST {
            for touch in touches {
                self.ledgers.entry(touch.what.buffer).or_default().add(&self.order, touch);
            }
        }
        findings
    }

    fn find_races(&self, later: &Touch, inquiry: &Inquiry, findings: &mut Findings) {
        let (ledger, in_turn) = (&self.ledgers[&later.what.buffer], &later.operation.turn.before);
        let early_start = inquiry.early_start.filter(|_| later.what.is_early);
        let clock = early_start.map_or(in_turn, |start| &start.clock);
        for earlier in ledger.rivals(&self.order, later.what.extent.hull(), later.what.writes, clock) {
            let Some(address) = later.first_common_byte(earlier) else { continue };
            let done = earlier.done();
            let has_read = |start: &EarlyStart| {
                !earlier.what.writes
                    && start.finished_readers.contains(&earlier.operation.turn.at(Stage::Begun))
            };
            if self.order.is_retired(done) || clock.knows(done) || early_start.is_some_and(has_read) {
                continue;
            }
            let reason = verdict::judge(earlier, later).and_then(|reason| match () {
                _ if inquiry.heard.has_seen(earlier) && reason != Reason::PolledByHost => None,
                _ if inquiry.stores_same_value(ledger, &self.order, earlier, later) => {
                    Some(Reason::SameValue)
                }
                _ if reason == Reason::PolledByHost => Some(reason),
                _ if inquiry.heard.clock.knows(done) => later.fault_after_flag(),
                _ if in_turn.knows(done) && reason == Reason::Unordered => Some(Reason::EarlyStart),
                _ => Some(reason),
            });
            if let Some(reason) = reason {
                let sighting =
                    Sighting::race(Cause::RaceAcrossStreams, reason, [later, earlier].map(Touch::identity));
                let details = || Details {
                    access: later.describe(),
                    other: Some(earlier.describe()),
                    address: Some(address),
                };
                findings.add(sighting, details);
            }
        }
    }
}

impl Heard {
    fn listen(&mut self, ledger: &Ledger, order: &Order, touch: &Touch) {
        let mut writes =
            ledger.rivals(order, touch.what.extent.hull(), false, &touch.operation.turn.before).peekable();
        if writes.peek().is_none() || !touch.listens() {
            return;
        }
        for write in writes.filter(|write| touch.first_common_byte(write).is_some()) {
            let Some(news) = touch.news_from(write) else { continue };
            let turn = &write.operation.turn;
            self.clock.add(turn.at(news.stage));
            self.flags.push(write.what.clone());
            if news.is_awaited {
                self.awaited.join(&turn.clock_at(news.stage));
                self.clock.join(&turn.before);
            }
        }
    }

    fn has_seen(&self, write: &Touch) -> bool {
        self.flags.iter().any(|flag| Arc::ptr_eq(&flag.extent, &write.what.extent))
    }
}

impl Inquiry<'_> {
    /// Whether both are stores by kernels, and their common bytes have not changed from the one to the other.
    fn stores_same_value(&self, ledger: &Ledger, order: &Order, earlier: &Touch, later: &Touch) -> bool {
        let is_store = |touch: &Touch| touch.code().is_some_and(|(_, point)| point.action == Action::Write);
        let Some(Stores { memory, journal }) = &self.stores else { return false };
        let Some(index) = memory.starting_at(later.what.buffer) else { return false };
        if !is_store(earlier) || !is_store(later) || earlier.varies {
            return false;
        }
        let (buffer, area) = (later.what.buffer, &memory.allocations[index].area);
        let offset = |address: u64| (address - buffer) as usize;
        let ended = |touch: &Touch| touch.operation.turn.at(Stage::Ended).stamp;
        let overwrites = |between: &Touch| {
            between.changes && ended(between) > ended(earlier) && between.first_common_byte(earlier).is_some()
        };
        let mut common = earlier.what.extent.common(&later.what.extent);
        common.all(|run| journal.is_unchanged(buffer, area, offset(run.start)..offset(run.end)))
            && !ledger.rivals(order, earlier.what.extent.hull(), false, &Clock::default()).any(overwrites)
    }
}
