//! The program's events, and the estimated time that they measure.

use std::collections::HashMap;

use warpwright_sim::Event;

use super::backlog::Work;
use super::graph::{Action, CapturedEvent};
use super::streams::{Lane, no_such};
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
    ordinal: usize,
    /// If its last record was in a capture.
    pub captured: Option<CapturedEvent>,
}

impl Events {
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
    pub fn create_event(&mut self, has_timing: bool) -> EventHandle {
        let (point, ordinal) = (self.gpu.create_event(), self.caller.ordinal);
        let marker = Marker {
            point,
            polls: Polls::default(),
            has_timing,
            is_recorded: false,
            ordinal,
            captured: None,
        };
        self.events.created += 1;
        self.events.by_handle.insert(FIRST_HANDLE + self.events.created, marker);
        FIRST_HANDLE + self.events.created
    }

    pub fn record_event(&mut self, handle: EventHandle, stream: StreamHandle, is_external: bool) -> Served {
        let (lane, own) = (self.lane(stream)?, self.events.get(handle)?.ordinal);
        if own != lane.ordinal && !lane.is_draft() {
            let reason =
                format!("the event belongs to device {own}, and the stream to device {}", lane.ordinal);
            let help = "create the event while the stream's device is current";
            return Err(Code::INVALID_HANDLE.because(reason).help(help).into());
        }
        if is_external {
            self.record(lane, Action::Record(handle))
        } else if self.is_recording(lane) {
            self.events.get(handle)?.captured = Some(self.capture_event(lane)?);
            Ok(())
        } else {
            self.keep_off_captures(lane)?;
            self.record_on(lane, handle)
        }
    }

    pub(super) fn record_on(&mut self, lane: Lane, handle: EventHandle) -> Served {
        let marker = self.events.get(handle)?;
        // Work in the backlog may still wait for the earlier record.
        if !self.backlog.is_empty() {
            marker.point = self.gpu.create_event();
        }
        (marker.polls, marker.is_recorded, marker.captured) = (Polls::default(), true, None);
        let point = marker.point;
        self.queue(lane, Work::Record(point))
    }

    pub fn wait_event(&mut self, stream: StreamHandle, handle: EventHandle, is_external: bool) -> Served {
        let (lane, marker) = (self.lane(stream)?, self.events.get(handle)?);
        match (marker.captured.clone(), marker.is_recorded) {
            _ if is_external => self.record(lane, Action::Wait(handle)),
            (Some(captured), _) => self.wait_in_capture(lane, captured),
            (None, true) if self.is_recording(lane) => self.refuse_uncaptured_event(lane),
            (None, false) if self.is_recording(lane) => Ok(()),
            _ => self.keep_off_captures(lane).and_then(|()| self.wait_on(lane, handle)),
        }
    }

    pub(super) fn wait_on(&mut self, lane: Lane, handle: EventHandle) -> Served {
        let point = self.events.get(handle)?.point;
        self.queue(lane, Work::Wait(point))
    }

    pub fn elapsed_milliseconds(&mut self, start: EventHandle, end: EventHandle) -> Served<f32> {
        let [start_point, end_point] = [self.timed_point(start)?, self.timed_point(end)?];
        if self.events.get(start)?.ordinal != self.events.get(end)?.ordinal {
            return Err(Code::INVALID_HANDLE.because("the events belong to different devices").into());
        }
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
        if let Some(captured) = self.events.get(handle)?.captured.clone() {
            self.refuse_captured_event(&captured, false)?;
        }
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
