//! Streams, events and the host's waits.

use std::collections::HashMap;

use warpwright_sim::{Event, Stream};

use super::failure::Code;
use super::{Served, Session};

const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;
const FIRST_HANDLE: u64 = 0x100;

#[derive(Default)]
pub struct Streams {
    /// Each stream, and whether it is ordered with the default one.
    streams: HashMap<u64, (Stream, bool)>,
    of_threads: HashMap<u64, Stream>,
    events: HashMap<u64, TimedEvent>,
    handles: u64,
    /// The estimated seconds of all the work so far, which is what events measure.
    clock: f64,
}

#[derive(Clone, Copy)]
struct TimedEvent {
    event: Event,
    has_timing: bool,
    recorded_at: Option<f64>,
}

impl Streams {
    pub fn advance(&mut self, seconds: f64) {
        const OVERHEAD: f64 = 2e-6;
        self.clock += seconds + OVERHEAD;
    }

    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        FIRST_HANDLE + self.handles
    }
}

fn no_such(noun: &str) -> super::Failure {
    let refusal =
        Code::INVALID_HANDLE.because(format!("the {noun} was never created, or has been destroyed"));
    refusal.help(format!("create the {noun} before its first use, and destroy it after its last")).into()
}

impl Session<'_> {
    pub(super) fn stream(&mut self, handle: u64) -> Served<Stream> {
        match handle {
            0 if self.program.per_thread_streams => self.stream(PER_THREAD_STREAM),
            0 | LEGACY_STREAM => Ok(Stream::DEFAULT),
            PER_THREAD_STREAM => Ok(*self
                .streams
                .of_threads
                .entry(self.thread)
                .or_insert_with(|| self.gpu.create_stream(true))),
            _ => Ok(self.streams.streams.get(&handle).ok_or_else(|| no_such("stream"))?.0),
        }
    }

    pub(super) fn create_stream(&mut self, blocking: bool) -> u64 {
        let handle = self.streams.new_handle();
        self.streams.streams.insert(handle, (self.gpu.create_stream(blocking), blocking));
        handle
    }

    pub(super) fn destroy_stream(&mut self, handle: u64) -> Served {
        self.streams.streams.remove(&handle).map(|_| 0).ok_or_else(|| no_such("stream"))
    }

    pub(super) fn stream_flags(&mut self, handle: u64) -> Served {
        self.stream(handle)?;
        Ok(self.streams.streams.get(&handle).is_some_and(|&(_, blocking)| !blocking).into())
    }

    pub(super) fn create_event(&mut self, has_timing: bool) -> u64 {
        let handle = self.streams.new_handle();
        self.streams
            .events
            .insert(handle, TimedEvent { event: self.gpu.create_event(), has_timing, recorded_at: None });
        handle
    }

    fn event(&self, handle: u64) -> Served<TimedEvent> {
        self.streams.events.get(&handle).copied().ok_or_else(|| no_such("event"))
    }

    pub(super) fn destroy_event(&mut self, handle: u64) -> Served {
        self.streams.events.remove(&handle).map(|_| 0).ok_or_else(|| no_such("event"))
    }

    pub(super) fn record_event(&mut self, handle: u64, stream: u64) -> Served {
        let (timed, stream) = (self.event(handle)?, self.stream(stream)?);
        self.gpu.record_event(timed.event, stream);
        self.streams.advance(0.0);
        self.streams.events.insert(handle, TimedEvent { recorded_at: Some(self.streams.clock), ..timed });
        Ok(0)
    }

    pub(super) fn wait_event(&mut self, stream: u64, event: u64) -> Served {
        let (stream, timed) = (self.stream(stream)?, self.event(event)?);
        self.gpu.wait_event(stream, timed.event);
        Ok(0)
    }

    /// The milliseconds between two events, as the bits of a float.
    pub(super) fn elapsed(&mut self, start: u64, end: u64) -> Served {
        let events = [self.event(start)?, self.event(end)?];
        if events.iter().any(|timed| !timed.has_timing) {
            return Err(Code::INVALID_HANDLE
                .because("an event was created with cudaEventDisableTiming")
                .into());
        }
        let [Some(start), Some(end)] = events.map(|timed| timed.recorded_at) else {
            return Err(Code::INVALID_HANDLE
                .because("an event was never recorded")
                .help("call cudaEventRecord")
                .into());
        };
        Ok((((end - start) * 1e3) as f32).to_bits().into())
    }

    pub(super) fn synchronize_event(&mut self, handle: u64) -> Served {
        self.gpu.synchronize_event(self.event(handle)?.event);
        self.after_waiting()
    }

    pub(super) fn synchronize_stream(&mut self, stream: Stream) -> Served {
        self.gpu.synchronize_stream(stream);
        self.after_waiting()
    }

    pub(super) fn synchronize_device(&mut self) -> Served {
        self.gpu.synchronize();
        self.after_waiting()
    }

    fn after_waiting(&mut self) -> Served {
        self.lift_finished_guards()?;
        self.flush_output()?;
        self.sticky_error = self.unseen_error.take();
        self.fail_if_sticky()?;
        if !self.memory.mappings.is_empty() {
            self.stop_before_trusting_results()?;
        }
        Ok(0)
    }
}
