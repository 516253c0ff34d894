//! Stream capture, and the calls that it forbids. `tests/programs/graph_codes.txt` has a card's answers.

use std::collections::{HashMap, HashSet};

use warpwright_sim::Stream;

use super::{Action, Graph};
use crate::device::failure::Refusal;
use crate::device::streams::Lane;
use crate::device::{Device, Failure, Served};
use crate::protocol::{CaptureFacts, CaptureMode, CaptureState, Code, Handle, StreamHandle};

const OUTSIDE: &str = "make the call before the capture begins, or after it ends";

struct Capture {
    graph: Handle,
    origin: Stream,
    mode: CaptureMode,
    thread: u64,
    is_invalidated: bool,
}

/// A stream that is being captured.
struct Member {
    lane: Lane,
    capture: Handle,
    /// The nodes that its next one depends on.
    ends: Vec<Handle>,
}

/// What an event stands for after it was recorded in a capture.
#[derive(Clone)]
pub struct CapturedEvent {
    capture: Handle,
    ends: Vec<Handle>,
}

#[derive(Default)]
pub struct Captures {
    open: HashMap<Handle, Capture>,
    members: HashMap<Stream, Member>,
    /// The threads that have left the global mode.
    modes: HashMap<u64, CaptureMode>,
}

impl Captures {
    pub fn is_into(&self, graph: Handle) -> bool {
        self.open.values().any(|capture| capture.graph == graph)
    }

    /// The captures with a stream that passes a test.
    fn with_stream(&self, test: impl Fn(Lane) -> bool) -> Vec<Handle> {
        self.members.values().filter(|member| test(member.lane)).map(|member| member.capture).collect()
    }

    /// Those that work on a stream would have to wait for, since it is their card's legacy stream.
    fn blocking(&self, lane: Lane) -> Vec<Handle> {
        self.with_stream(|member| lane.is_legacy && member.is_blocking && member.ordinal == lane.ordinal)
    }

    fn invalidate(&mut self, captures: &[Handle]) {
        let named = self.open.iter_mut().filter(|(handle, _)| captures.contains(handle));
        named.for_each(|(_, capture)| capture.is_invalidated = true);
    }

    /// Fails the present call if there are any such captures, which then fail too.
    fn spoil(&mut self, captures: &[Handle], refusal: impl FnOnce() -> Refusal) -> Served {
        self.invalidate(captures);
        if captures.is_empty() { Ok(()) } else { Err(refusal().into()) }
    }

    /// A stream that is being captured, and its graph. What invalidated a capture has been reported.
    fn member(&mut self, lane: Lane) -> Served<(&mut Member, Handle)> {
        let member = self.members.get_mut(&lane.stream).ok_or_else(not_capturing)?;
        let capture = &self.open[&member.capture];
        if capture.is_invalidated {
            return Err(Failure::Quiet(Code::CAPTURE_INVALIDATED));
        }
        Ok((member, capture.graph))
    }

    fn close(&mut self, handle: Handle) -> (Capture, Vec<Member>) {
        let members = self.members.extract_if(|_, member| member.capture == handle).map(|(_, member)| member);
        (self.open.remove(&handle).expect("a member's capture is open"), members.collect())
    }
}

fn not_capturing() -> Refusal {
    Code::ILLEGAL_STATE.because("the stream is not being captured")
}

fn implicit_dependency() -> Refusal {
    Code::CAPTURE_IMPLICIT
        .because("it uses the default stream, which waits for a stream that is being captured")
        .help("give the call the captured stream, in its Async form if it has one")
}

impl Member {
    fn depend_on(&mut self, nodes: &[Handle]) {
        for node in nodes {
            if !self.ends.contains(node) {
                self.ends.push(*node);
            }
        }
    }
}

/// Whether all the streams' work leads into the origin's.
fn is_joined(graph: &Graph, origin: Stream, members: &[Member]) -> bool {
    let origin = members.iter().filter(|member| member.lane.stream == origin);
    let (mut ahead, mut reached) =
        (origin.flat_map(|member| &member.ends).collect::<Vec<_>>(), HashSet::new());
    while let Some(node) = ahead.pop() {
        if reached.insert(node) {
            ahead.extend(graph.get(node).iter().flat_map(|node| &node.after));
        }
    }
    members.iter().flat_map(|member| &member.ends).all(|node| reached.contains(node))
}

impl Device<'_> {
    /// A null `graph` asks for a new one.
    pub fn begin_capture(
        &mut self,
        stream: StreamHandle,
        mode: CaptureMode,
        graph: Handle,
        after: Vec<Handle>,
    ) -> Served {
        let lane = self.lane(stream)?;
        if lane.is_legacy {
            let refusal = Code::CAPTURE_UNSUPPORTED.because("the default stream cannot be captured");
            return Err(refusal
                .help("capture a stream from cudaStreamCreate, or cudaStreamPerThread")
                .into());
        }
        if self.is_recording(lane) {
            return Err(Code::ILLEGAL_STATE.because("the stream is being captured already").into());
        }
        let graph = if graph == 0 { self.graphs.create() } else { graph };
        self.graphs.check_members(graph, &after)?;
        let (handle, thread) = (self.graphs.new_handle(), self.caller.thread);
        let Captures { open, members, .. } = &mut self.graphs.captures;
        open.insert(handle, Capture { graph, origin: lane.stream, mode, thread, is_invalidated: false });
        members.insert(lane.stream, Member { lane, capture: handle, ends: after });
        Ok(())
    }

    pub fn end_capture(&mut self, stream: StreamHandle) -> Served<Handle> {
        let (lane, captures) = (self.lane(stream)?, &mut self.graphs.captures);
        let handle = captures.members.get(&lane.stream).ok_or_else(not_capturing)?.capture;
        if captures.open[&handle].origin != lane.stream {
            captures.invalidate(&[handle]);
            return Err(Code::CAPTURE_UNMATCHED.because("the capture began on another stream").into());
        }
        let (capture, members) = captures.close(handle);
        if capture.mode != CaptureMode::Relaxed && capture.thread != self.caller.thread {
            let refusal = Code::CAPTURE_WRONG_THREAD.because("another thread began the capture");
            return Err(refusal.help("end it on that thread, or begin it in the relaxed mode").into());
        }
        if capture.is_invalidated {
            return Err(Failure::Quiet(Code::CAPTURE_INVALIDATED));
        }
        if !is_joined(self.graphs.graph(capture.graph)?, capture.origin, &members) {
            let refusal =
                Code::CAPTURE_UNJOINED.because("a stream that forked from this one has not joined it");
            let help = "record an event after that stream's last work, and make this stream wait for it";
            return Err(refusal.help(help).into());
        }
        Ok(capture.graph)
    }

    pub fn describe_capture(&mut self, stream: StreamHandle) -> Served<CaptureFacts> {
        let (lane, captures) = (self.lane(stream)?, &self.graphs.captures);
        // Libraries ask this to learn whether they may use the stream.
        if !captures.blocking(lane).is_empty() {
            return Err(Failure::Quiet(Code::CAPTURE_IMPLICIT));
        }
        let Some(&Member { capture: id, .. }) = captures.members.get(&lane.stream) else {
            return Ok(CaptureFacts { state: CaptureState::Off, id: 0, graph: 0 });
        };
        let Capture { graph, is_invalidated, .. } = captures.open[&id];
        let state = if is_invalidated { CaptureState::Invalidated } else { CaptureState::Active };
        Ok(CaptureFacts { state, id, graph })
    }

    pub(super) fn capture_ends(&mut self, stream: StreamHandle) -> Served<Vec<Handle>> {
        let lane = self.lane(stream)?;
        Ok(self.graphs.captures.member(lane)?.0.ends.clone())
    }

    pub fn set_capture_ends(&mut self, stream: StreamHandle, nodes: &[Handle], replaces: bool) -> Served {
        let lane = self.lane(stream)?;
        let graph = self.graphs.captures.member(lane)?.1;
        self.graphs.check_members(graph, nodes)?;
        let (member, _) = self.graphs.captures.member(lane)?;
        if replaces {
            member.ends.clear();
        }
        member.depend_on(nodes);
        Ok(())
    }

    /// Returns the calling thread's earlier mode.
    pub fn exchange_capture_mode(&mut self, mode: CaptureMode) -> CaptureMode {
        self.graphs.captures.modes.insert(self.caller.thread, mode).unwrap_or(CaptureMode::Global)
    }

    /// Whether a stream's work goes into a graph, and does not run.
    pub(in crate::device) fn is_recording(&self, lane: Lane) -> bool {
        lane.is_draft() || self.graphs.captures.members.contains_key(&lane.stream)
    }

    pub(in crate::device) fn record(&mut self, lane: Lane, action: Action) -> Served {
        if lane.is_draft() {
            self.graphs.drafts.insert(self.caller.thread, action);
            return Ok(());
        }
        let (member, graph) = self.graphs.captures.member(lane).map(|(member, graph)| (&*member, graph))?;
        let after = member.ends.clone();
        let node = self.graphs.add(graph, action, self.caller.tag, after)?;
        self.graphs.captures.member(lane)?.0.ends = vec![node];
        Ok(())
    }

    pub(in crate::device) fn capture_event(&mut self, lane: Lane) -> Served<CapturedEvent> {
        let (member, _) = self.graphs.captures.member(lane)?;
        Ok(CapturedEvent { capture: member.capture, ends: member.ends.clone() })
    }

    /// A wait for a captured event forks its capture to the stream, or joins two of its streams.
    pub(in crate::device) fn wait_in_capture(&mut self, lane: Lane, event: CapturedEvent) -> Served {
        self.check_capture_is_open(&event).inspect_err(|_| self.invalidate_capture_of(lane))?;
        let captures = &mut self.graphs.captures;
        if lane.is_legacy {
            return captures.spoil(&[event.capture], implicit_dependency);
        }
        let newcomer = Member { lane, capture: event.capture, ends: Vec::new() };
        let own = captures.members.entry(lane.stream).or_insert(newcomer).capture;
        if own != event.capture {
            let merge = || Code::CAPTURE_MERGE.because("the event and the stream are in different captures");
            return captures.spoil(&[own, event.capture], merge);
        }
        captures.member(lane).map(|(member, _)| member.depend_on(&event.ends))
    }

    /// For a call that asks about an event which was last recorded in a capture.
    pub(in crate::device) fn refuse_captured_event(&mut self, event: &CapturedEvent, spoils: bool) -> Served {
        self.check_capture_is_open(event)?;
        if spoils {
            self.graphs.captures.invalidate(&[event.capture]);
        }
        let reason = "the event was recorded in a capture, where no work runs";
        Err(Code::CAPTURED_EVENT.because(reason).help("record it around the graph's launch").into())
    }

    fn check_capture_is_open(&self, event: &CapturedEvent) -> Served {
        if self.graphs.captures.open.contains_key(&event.capture) {
            return Ok(());
        }
        let refusal = Code::INVALID_VALUE.because("the event was last recorded in a capture that has ended");
        Err(refusal.help("record it outside the capture, or within it with cudaEventRecordExternal").into())
    }

    pub(in crate::device) fn invalidate_capture_of(&mut self, lane: Lane) {
        let captures = &mut self.graphs.captures;
        captures.invalidate(&captures.with_stream(|member| member.stream == lane.stream));
    }

    /// For a stream that is destroyed.
    pub(in crate::device) fn abandon_capture_from(&mut self, lane: Lane) {
        let captures = &mut self.graphs.captures;
        if let Some((&handle, _)) = captures.open.iter().find(|(_, capture)| capture.origin == lane.stream) {
            captures.close(handle);
        }
    }

    /// For work that is about to run.
    pub(in crate::device) fn keep_off_captures(&mut self, lane: Lane) -> Served {
        let captures = &mut self.graphs.captures;
        captures.spoil(&captures.blocking(lane), implicit_dependency)
    }

    /// For a call on a stream that a graph cannot hold.
    pub(in crate::device) fn forbid_on_captured_stream(&mut self, lane: Lane) -> Served {
        self.keep_off_captures(lane)?;
        let captures = &mut self.graphs.captures;
        captures.spoil(&captures.with_stream(|member| member.stream == lane.stream), || {
            Code::CAPTURE_UNSUPPORTED
                .because("its stream is being captured, and a graph cannot hold it")
                .help(OUTSIDE)
        })
    }

    pub(in crate::device) fn forbid_on_capturing_card(&mut self, ordinal: usize) -> Served {
        let captures = &mut self.graphs.captures;
        captures.spoil(&captures.with_stream(|member| member.ordinal == ordinal), || {
            Code::CAPTURE_UNSUPPORTED.because("it waits for a stream that is being captured").help(OUTSIDE)
        })
    }

    /// For the calls that CUDA calls potentially unsafe, which the modes of a capture and of the thread may allow.
    pub(in crate::device) fn forbid_in_capture(&mut self) -> Served {
        let (captures, thread) = (&mut self.graphs.captures, self.caller.thread);
        let own_mode = captures.modes.get(&thread).copied().unwrap_or(CaptureMode::Global);
        let forbids = |capture: &Capture| match (capture.mode, own_mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == thread,
        };
        let strict = captures.open.iter().filter(|(_, capture)| forbids(capture)).map(|(&handle, _)| handle);
        captures.spoil(&strict.collect::<Vec<_>>(), || {
            Code::CAPTURE_UNSUPPORTED
                .because("it is not allowed while a stream is being captured")
                .help(OUTSIDE)
        })
    }

    pub(in crate::device) fn refuse_uncaptured_event(&mut self, lane: Lane) -> Served {
        self.invalidate_capture_of(lane);
        let refusal = Code::CAPTURE_ISOLATION
            .because("the stream is being captured, and the event was recorded outside");
        Err(refusal.help("wait for it before the capture begins, or pass cudaEventWaitExternal").into())
    }
}
