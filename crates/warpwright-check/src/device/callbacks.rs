//! Host functions on streams. `cuda/runtime/callbacks.cpp` runs each on a thread of its own.

use warpwright_sim::Event;

use super::backlog::Work;
use super::streams::Lane;
use super::{Device, Served};
use crate::protocol::{Code, QueueCallback, Queued, StartCallback};

/// The callbacks that have started. Their numbers count from 1.
#[derive(Default)]
pub struct Callbacks(Vec<Callback>);

#[derive(Clone, Copy)]
struct Callback {
    lane: Lane,
    /// As far as it is known to have got.
    point: Event,
    is_running: bool,
}

impl Callbacks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_running(&self, number: u64) -> bool {
        self.get(number).is_some_and(|callback| callback.is_running)
    }

    pub fn lane(&self, number: u64) -> Option<Lane> {
        Some(self.get(number)?.lane)
    }

    fn get(&self, number: u64) -> Option<Callback> {
        self.0.get(number.checked_sub(1)? as usize).copied()
    }
}

impl Device<'_> {
    pub fn queue_callback(&mut self, asked: QueueCallback) -> Served<Queued> {
        let lane = self.lane(asked.stream)?;
        if asked.takes_status {
            self.forbid_on_captured_stream(lane)?;
        }
        let fate = match () {
            _ if self.is_recording(lane) => Queued::Recorded,
            _ if self.backlog.delays(lane) => Queued::Waiting,
            _ => Queued::Started,
        };
        self.submit(lane, Work::Callback(asked.closure)).map(|()| fate)
    }

    pub(super) fn start_callback(&mut self, lane: Lane, closure: u64) -> Served<u64> {
        self.stop_before_trusting_results()?;
        self.flush_output()?;
        let point = self.gpu.create_event();
        self.gpu.record_event(point, lane.stream);
        self.callbacks.0.push(Callback { lane, point, is_running: true });
        let callback = self.callbacks.0.len() as u64;
        let status = self.health.fatal.unwrap_or(Code::SUCCESS).0;
        self.process.tell(StartCallback { closure, callback, status })?;
        Ok(callback)
    }

    pub fn end_callback(&mut self, number: u64) -> Served {
        if self.latest_point(number).is_some() {
            self.callbacks.0[number as usize - 1].is_running = false;
        }
        self.backlog.stir();
        self.advance()
    }

    /// The calling thread has seen something that a callback did, or is a callback that wakes the host.
    pub fn hear_from(&mut self, number: u64) {
        let Some(point) = self.latest_point(number) else { return };
        match self.callbacks.lane(self.caller.callback).filter(|_| self.caller.callback != number) {
            Some(hearer) => self.gpu.wait_event(hearer.stream, point),
            None => self.gpu.synchronize_event(point),
        }
        self.host_watch.outdate();
    }

    fn latest_point(&mut self, number: u64) -> Option<Event> {
        let callback = self.callbacks.get(number)?;
        if callback.is_running {
            self.gpu.record_event(callback.point, callback.lane.stream);
        }
        Some(callback.point)
    }
}
