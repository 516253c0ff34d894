//! What streams, events and the host's waits put in order.

use std::collections::BTreeSet;

use super::clock::{Clock, Moment};
use crate::ir::Scope;
use crate::observe::dependency::Handover;
use crate::{Event, Stream};

/// How far an operation has come. Each stage has a stamp, so that a flag can vouch for a part of a kernel.
#[derive(Clone, Copy)]
pub enum Stage {
    Begun,
    ReleasedToSystem,
    ReleasedToDevice,
    Ended,
}

impl Stage {
    /// When others can rely on an access that is released in this scope.
    pub fn released_in(scope: Option<Scope>) -> Stage {
        match scope {
            Some(Scope::System) => Stage::ReleasedToSystem,
            Some(Scope::Device) => Stage::ReleasedToDevice,
            Some(Scope::Block) | None => Stage::Ended,
        }
    }
}

/// An operation's place in its stream.
pub struct Turn {
    begun: Moment,
    /// What precedes it.
    pub before: Clock,
}

impl Turn {
    pub fn at(&self, stage: Stage) -> Moment {
        Moment { stamp: self.begun.stamp + stage as u64, ..self.begun }
    }

    /// All that is known to one who has seen it reach a stage.
    pub fn clock_at(&self, stage: Stage) -> Clock {
        let mut clock = self.before.clone();
        clock.add(self.at(stage));
        clock
    }
}

/// What precedes a programmatic dependent launch until it waits.
#[derive(Clone)]
pub struct EarlyStart {
    pub clock: Clock,
    /// The beginnings of kernels that have done all their reads, though their writes need not be visible.
    pub finished_readers: Vec<Moment>,
}

#[derive(Default)]
struct Queue {
    is_blocking: bool,
    /// What precedes its next operation.
    clock: Clock,
    /// The stamp of its latest call of any kind, and the end of its latest operation.
    last_call: u64,
    last_work: u64,
    /// The host has waited for it up to here.
    retired: u64,
    /// Only while its latest call is a launch.
    early_start: Option<EarlyStart>,
}

pub struct Order {
    queues: Vec<Queue>,
    events: Vec<Clock>,
    stamp: u64,
    /// What blocking streams have waited for since the legacy stream's latest call, and the stamp of their own.
    blocking_clock: Clock,
    last_blocking_call: u64,
    /// The host has waited for all streams, and for all blocking ones, up to these stamps.
    retired: u64,
    retired_blocking: u64,
    /// The blocking streams with work that it may not have waited for.
    busy_blocking: BTreeSet<usize>,
}

impl Default for Order {
    fn default() -> Self {
        Order {
            queues: vec![Queue { is_blocking: true, ..Queue::default() }],
            events: Vec::new(),
            stamp: 0,
            blocking_clock: Clock::default(),
            last_blocking_call: 0,
            retired: 0,
            retired_blocking: 0,
            busy_blocking: BTreeSet::new(),
        }
    }
}

impl Order {
    pub fn create_stream(&mut self, is_blocking: bool) -> Stream {
        self.queues.push(Queue { is_blocking, ..Queue::default() });
        Stream(self.queues.len() - 1)
    }

    pub fn create_event(&mut self) -> Event {
        self.events.push(Clock::default());
        Event(self.events.len() - 1)
    }

    /// Starts any call on a stream, with the waits that the legacy stream implies.
    /// Returns the early start that is open to it.
    fn enter(&mut self, stream: Stream) -> Option<EarlyStart> {
        let mut queue = std::mem::take(&mut self.queues[stream.0]);
        let mut early_start = queue.early_start.take();
        if stream == Stream::DEFAULT {
            early_start.take_if(|_| self.last_blocking_call > queue.last_call);
            self.blocking_clock.blocking = self.stamp;
            queue.clock.join(&std::mem::take(&mut self.blocking_clock));
        } else if queue.is_blocking && self.queues[0].last_call > queue.last_call {
            early_start = None;
            queue.clock.join(&self.queues[0].clock);
        }
        queue.clock.moments.retain(|&moment| moment.stream != stream && !self.is_retired(moment));
        if queue.last_work > queue.retired.max(self.retired) {
            queue.clock.add(Moment { stream, is_blocking: queue.is_blocking, stamp: queue.last_work });
        }
        self.stamp += 1;
        queue.last_call = self.stamp;
        if queue.is_blocking {
            self.last_blocking_call = self.stamp;
        }
        self.queues[stream.0] = queue;
        early_start
    }

    /// Starts an operation. The host's own follow only what it has waited for, and leave no trace.
    pub fn begin(&mut self, stream: Stream) -> (Turn, Option<EarlyStart>) {
        if stream == Stream::HOST {
            let begun = Moment { stream, is_blocking: false, stamp: self.stamp };
            return (Turn { begun, before: Clock::default() }, None);
        }
        let early_start = self.enter(stream);
        let queue = &mut self.queues[stream.0];
        let begun = Moment { stream, is_blocking: queue.is_blocking, stamp: self.stamp };
        let turn = Turn { begun, before: queue.clock.clone() };
        let end = turn.at(Stage::Ended);
        (self.stamp, queue.last_work) = (end.stamp, end.stamp);
        queue.clock.add(end);
        if queue.is_blocking {
            self.busy_blocking.insert(stream.0);
        }
        (turn, early_start)
    }

    /// Notes where the kernel that has just had its turn, from `own_start`, lets the next one start.
    pub fn hand_over(&mut self, turn: &Turn, own_start: Option<EarlyStart>, handover: Handover) {
        let in_turn = || EarlyStart { clock: turn.before.clone(), finished_readers: Vec::new() };
        let mut start = own_start.filter(|_| !handover.waits_first).unwrap_or_else(in_turn);
        start.finished_readers.retain(|&moment| !self.is_retired(moment));
        if !handover.triggers {
            start.finished_readers.push(turn.begun);
        }
        self.queues[turn.begun.stream.0].early_start = Some(start);
    }

    /// Puts all of a clock before what a stream, or the host, does from now on.
    pub fn learn(&mut self, stream: Stream, clock: &Clock) {
        if stream == Stream::HOST {
            return self.retire(clock);
        }
        let queue = &mut self.queues[stream.0];
        queue.clock.join(clock);
        if queue.is_blocking {
            self.blocking_clock.join(clock);
        }
    }

    pub fn record_event(&mut self, event: Event, stream: Stream) {
        self.enter(stream);
        self.events[event.0] = self.queues[stream.0].clock.clone();
    }

    pub fn wait_event(&mut self, stream: Stream, event: Event) {
        self.enter(stream);
        self.learn(stream, &self.events[event.0].clone());
    }

    pub fn synchronize_stream(&mut self, stream: Stream) {
        if stream == Stream::DEFAULT {
            self.enter(stream);
        }
        let clock = std::mem::take(&mut self.queues[stream.0].clock);
        self.retire(&clock);
    }

    pub fn synchronize_event(&mut self, event: Event) {
        let clock = std::mem::take(&mut self.events[event.0]);
        self.retire(&clock);
    }

    pub fn synchronize(&mut self) {
        (self.retired, self.retired_blocking) = (self.stamp, self.stamp);
        self.busy_blocking.clear();
    }

    fn retire(&mut self, clock: &Clock) {
        for moment in &clock.moments {
            let queue = &mut self.queues[moment.stream.0];
            queue.retired = queue.retired.max(moment.stamp);
            if queue.retired >= queue.last_work {
                self.busy_blocking.remove(&moment.stream.0);
            }
        }
        if clock.blocking > self.retired_blocking {
            self.retired_blocking = clock.blocking;
            self.busy_blocking.retain(|&stream| self.queues[stream].last_work > clock.blocking);
        }
        if self.busy_blocking.is_empty() {
            self.retired_blocking = self.stamp;
        }
    }

    /// Whether the host has waited for a moment, which puts it before everything to come.
    pub fn is_retired(&self, moment: Moment) -> bool {
        let of_all = if moment.is_blocking { self.retired_blocking } else { self.retired };
        moment.stamp <= of_all.max(self.queues[moment.stream.0].retired)
    }

    fn is_all_retired(&self, clock: &Clock) -> bool {
        (clock.blocking <= self.retired_blocking || self.busy_blocking.is_empty())
            && clock.moments.iter().all(|&moment| self.is_retired(moment))
    }

    pub fn is_synchronized(&self, stream: Stream) -> bool {
        self.is_all_retired(&self.queues[stream.0].clock)
    }

    pub fn is_event_synchronized(&self, event: Event) -> bool {
        self.is_all_retired(&self.events[event.0])
    }
}
