//! The program's streams, and which of them have work that the host has not waited for.

use std::collections::{BTreeMap, HashMap};

use warpwright_sim::{Event, Simulator, Stream};

use super::waits::{Naps, Polls};
use super::{Device, Failure, Served};
use crate::protocol::{Code, DRAFT_STREAM, StreamHandle};

/// CUDA's values of `cudaStreamLegacy` and `cudaStreamPerThread`.
const LEGACY_STREAM: StreamHandle = 1;
const PER_THREAD_STREAM: StreamHandle = 2;
const FIRST_HANDLE: StreamHandle = 0x100;

/// A stream, and how it is ordered with the others.
#[derive(Clone, Copy)]
pub struct Lane {
    pub stream: Stream,
    /// Its card.
    pub ordinal: usize,
    /// Its work waits for that of the card's legacy stream, and the reverse.
    pub is_blocking: bool,
    pub is_legacy: bool,
}

impl Lane {
    /// The simulator's own legacy stream is the first card's.
    pub fn new(gpu: &mut Simulator, ordinal: usize, is_blocking: bool) -> Self {
        Lane {
            stream: gpu.create_stream(is_blocking && ordinal == 0),
            ordinal,
            is_blocking,
            is_legacy: false,
        }
    }

    /// It stands for [`DRAFT_STREAM`].
    pub fn is_draft(self) -> bool {
        self.stream == Stream::HOST
    }
}

pub struct Streams {
    /// By card.
    legacy: Vec<Lane>,
    by_handle: BTreeMap<StreamHandle, Lane>,
    /// By thread and card.
    by_thread: BTreeMap<(u64, usize), Lane>,
    created: u64,
    /// By number, every stream with work that the host has not waited for, and perhaps some more.
    busy: BTreeMap<usize, Lane>,
    pub(super) polls: HashMap<Stream, Polls>,
    pub(super) naps: Naps,
    /// For an edge between two streams, which is recorded and waited for at once.
    pub(super) relay: Event,
}

impl Streams {
    pub fn new(gpu: &mut Simulator, cards: usize) -> Self {
        let first = Lane { stream: Stream::DEFAULT, ordinal: 0, is_blocking: true, is_legacy: true };
        let others = (1..cards).map(|ordinal| Lane { is_legacy: true, ..Lane::new(gpu, ordinal, true) });
        Streams {
            legacy: [first].into_iter().chain(others).collect(),
            by_handle: BTreeMap::new(),
            by_thread: BTreeMap::new(),
            created: 0,
            busy: BTreeMap::new(),
            polls: HashMap::new(),
            naps: Naps::default(),
            relay: gpu.create_event(),
        }
    }

    /// Those that the program can name, the legacy streams first.
    pub(super) fn all(&self) -> impl Iterator<Item = Lane> {
        self.legacy.iter().chain(self.by_handle.values()).chain(self.by_thread.values()).copied()
    }

    /// A card's streams with work that the host has not waited for, and perhaps some more.
    pub(super) fn busy_on(&self, ordinal: usize) -> impl Iterator<Item = Lane> {
        self.busy.values().copied().filter(move |lane| lane.ordinal == ordinal)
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
        match lane.is_legacy {
            true => self
                .busy_on(lane.ordinal)
                .all(|other| !other.is_blocking || gpu.is_synchronized(other.stream)),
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
    pub fn create_stream(&mut self, is_blocking: bool) -> StreamHandle {
        self.streams.created += 1;
        let handle = FIRST_HANDLE + self.streams.created;
        self.streams.by_handle.insert(handle, Lane::new(&mut self.gpu, self.caller.ordinal, is_blocking));
        handle
    }

    /// Its work goes on.
    pub fn destroy_stream(&mut self, handle: StreamHandle) -> Served {
        let lane = self.streams.by_handle.remove(&handle).ok_or_else(|| no_such("stream"))?;
        self.abandon_capture_from(lane);
        Ok(())
    }

    /// The stream that the calling thread means by a handle.
    pub fn lane(&mut self, handle: StreamHandle) -> Served<Lane> {
        let ordinal = self.caller.ordinal;
        match handle {
            0 if self
                .reporter
                .symbols
                .images
                .has_per_thread_streams(self.reporter.frames(self.caller.tag)) =>
            {
                self.lane(PER_THREAD_STREAM)
            }
            0 | LEGACY_STREAM => Ok(self.streams.legacy[ordinal]),
            DRAFT_STREAM => Ok(Lane { stream: Stream::HOST, ordinal, is_blocking: false, is_legacy: false }),
            PER_THREAD_STREAM => {
                let create = || Lane::new(&mut self.gpu, ordinal, true);
                Ok(*self.streams.by_thread.entry((self.caller.thread, ordinal)).or_insert_with(create))
            }
            _ => self.streams.by_handle.get(&handle).copied().ok_or_else(|| no_such("stream")),
        }
    }
}
