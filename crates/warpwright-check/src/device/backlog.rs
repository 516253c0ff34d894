//! Runs work in an order that CUDA allows: at once, unless something that it comes after has not ended.
//!
//! Only two things take time here: a callback, and a kernel that polls memory which nothing has set yet. Each holds
//! its stream, and all that CUDA orders after it waits in the backlog.

use std::collections::HashSet;
use std::time::Instant;

use warpwright_sim::{Call, Event, Region, Stream};

use super::blas::Blas;
use super::copy::Transfer;
use super::graph::Action;
use super::launch::{Order, Suspended};
use super::streams::Lane;
use super::{Device, Failure, Served};

/// An operation on a stream.
#[derive(Clone)]
pub enum Work {
    Launch(Box<Order>),
    Transfer(Box<Transfer>),
    Blas(Box<Blas>),
    Record(Event),
    Wait(Event),
    /// With the address of its closure.
    Callback(u64),
    /// The point from which a stream-ordered allocation may be used.
    Claim(Region),
    /// The same for a graph, whose buffer has that address in every launch.
    AllocateAgain(Region),
    Free(Region),
}

enum Stage {
    Queued(Work),
    Polling(Box<Suspended>),
    /// With the callback's number.
    CallingBack(u64),
}

struct Operation {
    lane: Lane,
    tag: u64,
    stage: Stage,
}

#[derive(Default)]
pub struct Backlog {
    /// What has not ended, in the program's order.
    operations: Vec<Operation>,
    /// Their streams, the cards on which one of those is blocking or the legacy stream, and the events that they
    /// will record.
    streams: HashSet<Stream>,
    with_blocking: HashSet<usize>,
    with_legacy: HashSet<usize>,
    events: HashSet<Event>,
    pub polling_kernels: usize,
    has_busy_kernel: bool,
    pub has_callback: bool,
    /// Something has happened that may let an operation go on.
    is_stirred: bool,
    /// Since when the host has waited for it, with nothing happening.
    pub stalled_since: Option<Instant>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.operations.is_empty()
    }

    /// Whether new work on a stream would have to wait.
    pub fn delays(&self, lane: Lane) -> bool {
        self.holds_stream(lane) || (lane.is_blocking && self.with_legacy.contains(&lane.ordinal))
    }

    /// Whether a wait for a stream would have to go on.
    pub fn holds_stream(&self, lane: Lane) -> bool {
        self.streams.contains(&lane.stream) || (lane.is_legacy && self.with_blocking.contains(&lane.ordinal))
    }

    pub fn holds_card(&self, ordinal: usize) -> bool {
        self.operations.iter().any(|operation| operation.lane.ordinal == ordinal)
    }

    pub fn holds_event(&self, event: Event) -> bool {
        self.events.contains(&event)
    }

    pub fn stir(&mut self) {
        (self.is_stirred, self.stalled_since) = (true, None);
    }

    fn push(&mut self, operation: Operation) {
        let Lane { stream, ordinal, is_blocking, is_legacy } = operation.lane;
        self.streams.insert(stream);
        self.with_blocking.extend(is_blocking.then_some(ordinal));
        self.with_legacy.extend(is_legacy.then_some(ordinal));
        match operation.stage {
            Stage::Queued(Work::Record(event)) => drop(self.events.insert(event)),
            Stage::Polling(ref kernel) => {
                self.polling_kernels += 1;
                self.has_busy_kernel |= kernel.is_busy;
            }
            Stage::CallingBack(_) => self.has_callback = true,
            Stage::Queued(_) => {}
        }
        self.operations.push(operation);
    }

    fn take_operations(&mut self) -> Vec<Operation> {
        std::mem::replace(self, Backlog { stalled_since: self.stalled_since, ..Backlog::default() })
            .operations
    }
}

impl Device<'_> {
    /// Puts the present call's work on a stream, or in the graph that the stream is recorded into.
    pub(super) fn submit(&mut self, lane: Lane, work: Work) -> Served {
        if self.is_recording(lane) {
            return self.record(lane, Action::Work(work));
        }
        self.keep_off_captures(lane)?;
        self.queue(lane, work)
    }

    /// For a stream that is not being recorded.
    pub(super) fn queue(&mut self, lane: Lane, work: Work) -> Served {
        self.backlog.stalled_since = None;
        self.streams.note_work(lane);
        self.step(Operation { lane, tag: self.caller.tag, stage: Stage::Queued(work) })?;
        self.advance()
    }

    /// Lets every operation go on that can.
    pub fn advance(&mut self) -> Served {
        // Memory may have changed at any time, so a polling kernel always gets another look.
        let mut may_move = self.backlog.is_stirred || self.backlog.polling_kernels > 0;
        while may_move {
            let operations = self.backlog.take_operations();
            let (count, caller) = (operations.len(), self.caller.tag);
            for operation in operations {
                self.caller.tag = operation.tag;
                match self.step(operation) {
                    // The call that queued it has long returned.
                    Err(Failure::Refused(refusal)) => drop(self.report_refusal(refusal)),
                    other => other?,
                }
            }
            self.caller.tag = caller;
            let has_moved = self.backlog.operations.len() < count;
            if has_moved {
                self.backlog.stalled_since = None;
            }
            may_move = has_moved && self.backlog.polling_kernels > 0;
        }
        Ok(())
    }

    /// Gives up on the kernels that poll, which reports them as deadlocked, and lets the rest go on.
    pub(super) fn abandon_waiting_kernels(&mut self) -> Served {
        // Such a kernel ends, outlasts the watchdog or uses up the budget.
        while self.backlog.has_busy_kernel {
            self.advance()?;
        }
        if self.backlog.polling_kernels == 0 {
            return Ok(());
        }
        self.abandon_polling();
        self.backlog.stir();
        self.advance()
    }

    /// For a program that has ended.
    pub(super) fn report_unfinished_work(&mut self) {
        // A program that was stopped or has crashed might have gone on to end the wait.
        if self.reporter.report.exit_status.is_none_or(|status| status > 128) {
            return;
        }
        self.abandon_polling();
        let is_unchecked = |operation: &&Operation| {
            matches!(operation.stage, Stage::Queued(Work::Launch(_) | Work::Transfer(_) | Work::Blas(_)))
        };
        if let Some(operation) = self.backlog.operations.iter().find(is_unchecked) {
            let message = "the program ended while this work waited for a callback, so it never ran".into();
            let gap = self.reporter.gap(operation.tag, message, Some("wait for the device before the end"));
            self.reporter.report.gaps.push(gap);
        }
    }

    fn abandon_polling(&mut self) {
        for operation in self.backlog.take_operations() {
            match operation.stage {
                Stage::Polling(kernel) => self.abandon_launch(*kernel),
                _ => self.backlog.push(operation),
            }
        }
    }

    /// Takes an operation as far as it goes, given that the backlog holds just those before it.
    fn step(&mut self, Operation { lane, tag, stage }: Operation) -> Served {
        let next = match stage {
            Stage::Queued(Work::Wait(event)) if self.backlog.holds_event(event) => Some(stage),
            Stage::Queued(_) if self.backlog.delays(lane) => Some(stage),
            Stage::Queued(work) => self.start_work(lane, Call { stream: lane.stream, tag }, work)?,
            Stage::Polling(kernel) => self.resume_launch(kernel)?.map(Stage::Polling),
            Stage::CallingBack(number) => self.callbacks.is_running(number).then_some(stage),
        };
        if let Some(stage) = next {
            self.backlog.push(Operation { lane, tag, stage });
        }
        Ok(())
    }

    fn start_work(&mut self, lane: Lane, call: Call, work: Work) -> Served<Option<Stage>> {
        self.streams.note_work(lane);
        self.follow_legacy_order(lane);
        self.host_watch.outdate();
        match work {
            Work::Launch(_) | Work::Transfer(_) | Work::Blas(_) if self.health.fatal.is_some() => {}
            Work::Launch(order) => {
                return Ok(self.start_launch(Order { call, ..*order })?.map(Stage::Polling));
            }
            Work::Callback(closure) => {
                return Ok(Some(Stage::CallingBack(self.start_callback(lane, closure)?)));
            }
            Work::Transfer(transfer) => self.run_transfer(call, *transfer)?,
            Work::Blas(blas) => self.run_blas(call, &blas)?,
            Work::Record(event) => {
                self.gpu.record_event(event, lane.stream);
                self.events.reach(event);
            }
            Work::Wait(event) => self.gpu.wait_event(lane.stream, event),
            Work::Claim(region) => self.claim(call, region),
            Work::AllocateAgain(region) => self.allocate_again(call, region)?,
            Work::Free(region) => {
                self.claim(call, region);
                self.release(region.address)?;
            }
        }
        self.collect_findings();
        Ok(None)
    }
}
