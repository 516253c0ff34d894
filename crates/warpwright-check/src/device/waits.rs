//! The calls by which the host waits for the device, or asks whether it need.

use std::time::{Duration, Instant};

use warpwright_sim::{Event, Simulator, Stream};

use super::launch::RAISE_BUDGET;
use super::streams::Lane;
use super::{Device, Failure, Served};
use crate::protocol::{Code, EventHandle, StreamHandle};

/// How long the program's other threads get to set what a kernel polls, while one thread waits for the kernel.
const POLLING_PATIENCE: Duration = Duration::from_secs(10);
/// A program cannot time a shorter sleep against the cost of a call here, and gains nothing from a longer one.
const NAP_LIMITS: [Duration; 2] = [Duration::from_millis(1), Duration::from_secs(1)];

/// The places from which the program has asked about some work.
///
/// Work that the host has not waited for may still be running, so the first answer at each place is "not ready".
/// A program that asks there again is polling, and is told that the work has ended.
#[derive(Default)]
pub struct Polls(Vec<u64>);

impl Polls {
    pub fn has_asked(&self, tag: u64) -> bool {
        self.0.contains(&tag)
    }

    /// Returns whether it was asked there before.
    fn ask(&mut self, tag: u64) -> bool {
        let has_asked = self.has_asked(tag);
        if !has_asked {
            self.0.push(tag);
        }
        has_asked
    }
}

/// Kernels that asked to sleep, and when they wake. A wait for one takes that long by the host's own clock.
#[derive(Default)]
pub struct Naps(Vec<(Event, Instant)>);

impl Naps {
    pub fn add(&mut self, gpu: &mut Simulator, stream: Stream, time: Duration) {
        let [shortest, longest] = NAP_LIMITS;
        if time >= shortest {
            let end = gpu.create_event();
            gpu.record_event(end, stream);
            self.0.push((end, Instant::now() + time.min(longest)));
        }
    }

    fn sleep_out(&mut self, gpu: &Simulator) {
        let now = Instant::now();
        let over = self.0.extract_if(.., |(end, wakes)| *wakes <= now || gpu.is_event_synchronized(*end));
        if let Some(last) = over.map(|(_, wakes)| wakes).max() {
            std::thread::sleep(last.saturating_duration_since(now));
        }
    }
}

impl Device<'_> {
    pub fn synchronize_device(&mut self) -> Served {
        self.forbid_on_capturing_card(self.caller.ordinal)?;
        self.synchronize_card(self.caller.ordinal)
    }

    /// Waits for every card.
    pub(super) fn synchronize(&mut self) -> Served {
        self.await_backlog(!self.backlog.is_empty())?;
        self.gpu.synchronize();
        self.after_waiting()
    }

    pub(super) fn synchronize_card(&mut self, ordinal: usize) -> Served {
        if self.cards.count() == 1 {
            return self.synchronize();
        }
        self.await_backlog(self.backlog.holds_card(ordinal))?;
        self.streams.busy_on(ordinal).for_each(|lane| self.gpu.synchronize_stream(lane.stream));
        self.after_waiting()
    }

    pub fn wait_for_stream(&mut self, handle: StreamHandle) -> Served {
        let lane = self.awaitable_stream(handle)?;
        self.synchronize_stream(lane)
    }

    fn awaitable_stream(&mut self, handle: StreamHandle) -> Served<Lane> {
        let lane = self.lane(handle)?;
        self.forbid_on_captured_stream(lane)?;
        self.forbid_in_capture().map(|()| lane)
    }

    fn check_awaitable_event(&mut self, handle: EventHandle) -> Served {
        match self.events.get(handle)?.captured.clone() {
            Some(captured) => self.refuse_captured_event(&captured, true),
            None => self.forbid_in_capture(),
        }
    }

    pub(super) fn synchronize_stream(&mut self, lane: Lane) -> Served {
        self.await_backlog(self.backlog.holds_stream(lane))?;
        if lane.is_legacy {
            self.follow_legacy_order(lane);
        }
        self.gpu.synchronize_stream(lane.stream);
        self.after_waiting()
    }

    pub fn synchronize_event(&mut self, handle: EventHandle) -> Served {
        self.check_awaitable_event(handle)?;
        let point = self.events.get(handle)?.point;
        self.synchronize_point(point)
    }

    fn synchronize_point(&mut self, point: Event) -> Served {
        self.await_backlog(self.backlog.holds_event(point))?;
        self.gpu.synchronize_event(point);
        self.after_waiting()
    }

    pub fn query_stream(&mut self, handle: StreamHandle) -> Served {
        let lane = self.awaitable_stream(handle)?;
        let is_polling = self.streams.polls.entry(lane.stream).or_default().ask(self.caller.tag);
        if self.backlog.holds_stream(lane) {
            self.lose_patience()?;
        } else if is_polling || self.streams.is_awaited(&self.gpu, lane) {
            return self.synchronize_stream(lane);
        }
        Err(Failure::Quiet(Code::NOT_READY))
    }

    pub fn query_event(&mut self, handle: EventHandle) -> Served {
        self.check_awaitable_event(handle)?;
        if self.poll_event(handle)? { Ok(()) } else { Err(Failure::Quiet(Code::NOT_READY)) }
    }

    /// Returns whether the program is told that the event has been reached, which orders it as a wait does.
    pub(super) fn poll_event(&mut self, handle: EventHandle) -> Served<bool> {
        let marker = self.events.get(handle)?;
        let (point, is_polling) = (marker.point, marker.polls.ask(self.caller.tag));
        if self.backlog.holds_event(point) {
            self.lose_patience()?;
        } else if is_polling || self.gpu.is_event_synchronized(point) {
            return self.synchronize_point(point).map(|()| true);
        }
        Ok(false)
    }

    /// Makes the present call ask again later, if what it needs is held in the backlog.
    pub(super) fn await_backlog(&mut self, is_held: bool) -> Served {
        if !is_held {
            return Ok(());
        }
        // The kernel has just had its look, and no thread or other kernel is left to change what it polls.
        if self.caller.threads == 1 && self.backlog.polling_kernels == 1 && !self.backlog.has_callback {
            self.abandon_waiting_kernels()?;
        } else {
            self.lose_patience()?;
        }
        Err(Failure::Pending)
    }

    /// Bounds a wait in which nothing happens.
    fn lose_patience(&mut self) -> Served {
        let stalled = self.backlog.stalled_since.get_or_insert_with(Instant::now).elapsed();
        if !self.backlog.has_callback {
            return if stalled > POLLING_PATIENCE { self.abandon_waiting_kernels() } else { Ok(()) };
        }
        match self.host_seconds() {
            limit @ 1.. if stalled.as_secs() >= limit => {
                let message = format!(
                    "the run was only partly checked: the host waited {limit} s here for a callback to return"
                );
                Err(self.stop(message, Some(RAISE_BUDGET)))
            }
            _ => Ok(()),
        }
    }

    fn after_waiting(&mut self) -> Served {
        self.streams.naps.sleep_out(&self.gpu);
        self.host_watch.outdate();
        self.flush_output()?;
        self.health.reveal()?;
        if !self.host_memory.is_empty() {
            self.stop_before_trusting_results()?;
        }
        Ok(())
    }
}
