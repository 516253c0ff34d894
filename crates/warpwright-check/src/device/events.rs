//! The program's events, and the estimated time that they measure.

use std::collections::HashMap;

use warpwright_sim::{Event, Simulator};

use super::backlog::Work;
use super::streams::no_such;
use super::waits::Polls;
use super::{Device, Served};
use crate::protocol::{Code, EventHandle, StreamHandle};

/// Far from the handles of streams, so that one is not taken for the other.
const FIRST_HANDLE: EventHandle = 1 << 32;
/// What any operation adds to the clock.
const OVERHEAD_SECONDS: f64 = 2e-6;

#[derive(Default)]
pub struct Events {
    by_handle: HashMap<EventHandle, Marker>,
    created: u64,
    /// The estimated seconds of all the work so far.
    clock: f64,
    /// The clock at each point that has been reached.
    times: HashMap<Event, f64>,
}

pub struct Marker {
    /// Where it was last recorded.
    pub point: Event,
    pub polls: Polls,
    has_timing: bool,
    is_recorded: bool,
}

impl Events {
    pub fn create(&mut self, gpu: &mut Simulator, has_timing: bool) -> EventHandle {
        self.created += 1;
        let marker =
            Marker { point: gpu.create_event(), polls: Polls::default(), has_timing, is_recorded: false };
        self.by_handle.insert(FIRST_HANDLE + self.created, marker);
        FIRST_HANDLE + self.created
    }

    pub fn destroy(&mut self, handle: EventHandle) -> Served {
        self.by_handle.remove(&handle).map(drop).ok_or_else(|| no_such("event"))
    }

    pub(super) fn get(&mut self, handle: EventHandle) -> Served<&mut Marker> {
        self.by_handle.get_mut(&handle).ok_or_else(|| no_such("event"))
    }

    pub(super) fn pass_time(&mut self, seconds: f64) {
        self.clock += seconds + OVERHEAD_SECONDS;
    }

    pub(super) fn reach(&mut self, point: Event) {
        self.pass_time(0.0);
        self.times.insert(point, self.clock);
    }
}

impl Device<'_> {
    pub fn record_event(&mut self, handle: EventHandle, stream: StreamHandle) -> Served {
        let lane = self.lane(stream)?;
        let marker = self.events.get(handle)?;
        // Work in the backlog may still wait for the earlier record.
        if !self.backlog.is_empty() {
            marker.point = self.gpu.create_event();
        }
        marker.polls = Polls::default();
        marker.is_recorded = true;
        let point = marker.point;
        self.submit(lane, Work::Record(point))
    }

    pub fn wait_event(&mut self, stream: StreamHandle, event: EventHandle) -> Served {
        let (lane, point) = (self.lane(stream)?, self.events.get(event)?.point);
        self.submit(lane, Work::Wait(point))
    }

    pub fn elapsed_milliseconds(&mut self, start: EventHandle, end: EventHandle) -> Served<f32> {
        let [start_point, end_point] = [self.timed_point(start)?, self.timed_point(end)?];
        // If the program asks again, it is polling, and the first answer did no harm.
        let is_polling = self.events.get(end)?.polls.has_asked(self.caller.tag);
        if !(self.poll_event(end)? & self.poll_event(start)?) {
            let refusal = Code::NOT_READY.because("the host has not waited for both events");
            return Err(refusal.help("call cudaEventSynchronize on the later event first").into());
        }
        if is_polling {
            self.reporter.withdraw_setback(self.caller.tag);
        }
        let time = |point| self.events.times.get(&point).copied().unwrap_or_default();
        Ok(((time(end_point) - time(start_point)) * 1e3) as f32)
    }

    fn timed_point(&mut self, handle: EventHandle) -> Served<Event> {
        let marker = self.events.get(handle)?;
        if !marker.has_timing {
            return Err(Code::INVALID_HANDLE
                .because("an event was created with cudaEventDisableTiming")
                .into());
        }
        if !marker.is_recorded {
            let refusal = Code::INVALID_HANDLE.because("an event was never recorded");
            return Err(refusal.help("call cudaEventRecord").into());
        }
        Ok(marker.point)
    }
}
