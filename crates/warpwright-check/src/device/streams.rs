//! The program's streams, and which of them have work that the host has not waited for.

use std::collections::{BTreeMap, HashMap};

use warpwright_sim::{Simulator, Stream};

use super::waits::{Naps, Polls};
use super::{Device, Failure, Served};
use crate::protocol::{Code, StreamHandle};

/// CUDA's values of `cudaStreamLegacy` and `cudaStreamPerThread`.
const LEGACY_STREAM: StreamHandle = 1;
const PER_THREAD_STREAM: StreamHandle = 2;
const FIRST_HANDLE: StreamHandle = 0x100;

/// A stream, and how it is ordered with the others.
#[derive(Clone, Copy)]
pub struct Lane {
    pub stream: Stream,
    /// Its work waits for the legacy stream's, and the reverse.
    pub is_blocking: bool,
}

impl Lane {
    const LEGACY: Lane = Lane { stream: Stream::DEFAULT, is_blocking: true };

    pub fn is_legacy(self) -> bool {
        self.stream == Stream::DEFAULT
    }
}

#[derive(Default)]
pub struct Streams {
    by_handle: HashMap<StreamHandle, Lane>,
    by_thread: HashMap<u64, Lane>,
    created: u64,
    /// By number, every stream with work that the host has not waited for, and perhaps some more.
    busy: BTreeMap<usize, Lane>,
    pub(super) polls: HashMap<Stream, Polls>,
    pub(super) naps: Naps,
}

impl Streams {
    pub fn create(&mut self, gpu: &mut Simulator, is_blocking: bool) -> StreamHandle {
        self.created += 1;
        let handle = FIRST_HANDLE + self.created;
        self.by_handle.insert(handle, Lane { stream: gpu.create_stream(is_blocking), is_blocking });
        handle
    }

    /// Its work goes on.
    pub fn destroy(&mut self, handle: StreamHandle) -> Served {
        self.by_handle.remove(&handle).map(drop).ok_or_else(|| no_such("stream"))
    }

    pub(super) fn note_work(&mut self, lane: Lane) {
        self.busy.insert(lane.stream.number(), lane);
        self.polls.remove(&lane.stream);
    }

    /// Whether the host has waited for all the work that has run.
    pub(super) fn are_idle(&mut self, gpu: &Simulator) -> bool {
        while let Some(last) = self.busy.last_entry() {
            if !gpu.is_synchronized(last.get().stream) {
                return false;
            }
            last.remove();
        }
        true
    }

    /// Whether the host has waited for all that a wait for this stream covers.
    pub(super) fn is_awaited(&self, gpu: &Simulator, lane: Lane) -> bool {
        match lane.is_legacy() {
            true => self.busy.values().all(|other| !other.is_blocking || gpu.is_synchronized(other.stream)),
            false => gpu.is_synchronized(lane.stream),
        }
    }
}

pub fn no_such(noun: &str) -> Failure {
    let refusal =
        Code::INVALID_HANDLE.because(format!("the {noun} was never created, or has been destroyed"));
    refusal.help(format!("create the {noun} before its first use, and destroy it after its last")).into()
}

impl Device<'_> {
    /// The stream that the calling thread means by a handle.
    pub fn lane(&mut self, handle: StreamHandle) -> Served<Lane> {
        match handle {
            0 if self
                .reporter
                .symbols
                .images
                .has_per_thread_streams(self.reporter.frames(self.caller.tag)) =>
            {
                self.lane(PER_THREAD_STREAM)
            }
            0 | LEGACY_STREAM => Ok(Lane::LEGACY),
            PER_THREAD_STREAM => {
                let create = || Lane { stream: self.gpu.create_stream(true), is_blocking: true };
                Ok(*self.streams.by_thread.entry(self.caller.thread).or_insert_with(create))
            }
            _ => self.streams.by_handle.get(&handle).copied().ok_or_else(|| no_such("stream")),
        }
    }
}
