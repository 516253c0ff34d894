//! Tries every pair of accesses.

use super::event::Event;
use super::execution::Execution;
use super::instruction::{Operation, Purpose};

#[derive(Clone, Copy)]
pub struct Race<'a> {
    pub earlier: &'a Event,
    pub later: &'a Event,
}

/// Two lines of PTX, the lower first.
pub type Lines = [u32; 2];

pub fn lines(one: u32, other: u32) -> Lines {
    [one.min(other), one.max(other)]
}

pub fn races(execution: &Execution) -> Vec<Race<'_>> {
    let mut races = Vec::new();
    for write in execution.events.iter().filter(|event| event.writes) {
        // Two writes meet twice; the later one reports.
        for other in
            execution.accesses(write.location).filter(|other| !other.writes || other.time < write.time)
        {
            let (earlier, later) = if other.time < write.time { (other, write) } else { (write, other) };
            if !morally_strong(execution, earlier, later) && !execution.happens_before(earlier, later) {
                races.push(Race { earlier, later });
            }
        }
    }
    races
}

fn morally_strong(execution: &Execution, one: &Event, other: &Event) -> bool {
    let polled = |event: &Event| event.instruction.purpose == Purpose::Polled;
    let is_flag = || {
        polled(one)
            || polled(other)
            || one.writes && other.writes && execution.accesses(one.location).any(polled)
    };
    one.is_strong_with(other) && (!(one.instruction.volatile || other.instruction.volatile) || is_flag())
}

impl Race<'_> {
    pub fn lines(self) -> Lines {
        lines(self.earlier.line, self.later.line)
    }

    /// Whether the checker may have forgotten the earlier access, since others stand for it on all the bytes at stake.
    pub fn may_be_forgotten(self, execution: &Execution) -> bool {
        let Race { earlier, later } = self;
        let is_plain =
            |event: &Event, operation| !event.instruction.strong && event.instruction.operation == operation;
        let stands_for_it = |heir: &Event| {
            (earlier.time + 1..later.time).contains(&heir.time)
                && (is_plain(heir, Operation::Store)
                    || is_plain(heir, Operation::Load) && is_plain(earlier, Operation::Load))
                && execution.happens_before(earlier, heir)
        };
        let shared = earlier.location.overlap(later.location).expect("a race has bytes");
        shared.bytes().all(|byte| execution.accesses(byte).any(stands_for_it))
    }
}
