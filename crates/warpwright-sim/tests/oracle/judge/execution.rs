//! Every access of a launch, and happens-before among them.

use std::collections::{BTreeSet, HashMap};

use warpwright_sim::{Deed, Step};

use super::event::{Event, Flight, Location, Releases, Thread};
use super::instruction::{Instruction, Operation};
use super::order::{Node, Order};

#[derive(Default)]
pub struct Execution {
    /// By line, from 1.
    pub instructions: Vec<Instruction>,
    pub events: Vec<Event>,
    /// Program order, barriers, and releases that are acquired: PTX's base causality.
    pub causality: Order,
    /// Program order and barriers alone, over the same nodes.
    pub barriers: Order,
    /// The kinds of edge that joined two threads.
    pub edges: BTreeSet<&'static str>,
    pub exchanges: Vec<Exchange>,
    neighbours: HashMap<(Option<u64>, u64), Vec<usize>>,
    fences: Vec<usize>,
    strong_reads: Vec<usize>,
    threads: HashMap<Thread, Progress>,
    exited: Vec<Thread>,
    meetings: HashMap<(u64, u64), Meeting>,
}

/// A thread's part in a shuffle or a vote, which orders nothing.
pub struct Exchange {
    pub meeting: u64,
    pub thread: Thread,
    /// The time of the next event.
    pub time: usize,
    /// Where the thread had come to.
    pub node: Option<Node>,
}

#[derive(Default)]
struct Progress {
    last: Option<Node>,
    /// Weak accesses in a row share a node, which keeps the closure small.
    in_weak_run: bool,
    /// The starts of its copies that it has not waited for.
    copies: Vec<usize>,
}

#[derive(Default)]
struct Meeting {
    after: Vec<Node>,
    node: Option<Node>,
}

impl Execution {
    pub fn new(ptx: &str, trace: &[Step]) -> Execution {
        let instructions = std::iter::once("").chain(ptx.lines()).map(Instruction::parse).collect();
        let mut execution = Execution { instructions, ..Default::default() };
        for step in trace {
            let (thread, line) = (Thread { block: step.block, index: step.thread }, step.ptx_line);
            match step.what {
                Deed::Access { address, bytes, shared, writes, changes } => {
                    let owner = shared.then_some(step.block);
                    let location = Location { owner, start: address, end: address + u64::from(bytes) };
                    execution.record(thread, line, location, writes, changes);
                }
                Deed::Fence => execution.record(thread, line, Location::default(), false, false),
                Deed::Arrive { meeting } => execution.arrive(thread, meeting),
                Deed::Leave { meeting } => execution.leave(thread, line, meeting),
                Deed::Exchange { meeting } => {
                    let node = execution.threads.get(&thread).and_then(|progress| progress.last);
                    execution.exchanges.push(Exchange {
                        meeting,
                        thread,
                        time: execution.events.len(),
                        node,
                    });
                }
                Deed::AwaitLaunch => {}
                Deed::Exit => execution.exited.push(thread),
            }
        }
        execution
    }

    /// The accesses that share a byte with a location, in the order of execution.
    pub fn accesses(&self, location: Location) -> impl DoubleEndedIterator<Item = &Event> {
        let times = self.neighbours.get(&location.neighbourhood()).into_iter().flatten();
        times.map(|&time| &self.events[time]).filter(move |event| event.location.overlap(location).is_some())
    }

    pub fn strong_reads(&self) -> impl Iterator<Item = &Event> {
        self.strong_reads.iter().map(|&time| &self.events[time])
    }

    pub fn happens_before(&self, earlier: &Event, later: &Event) -> bool {
        if later.instruction.operation == Operation::IncoherentLoad && earlier.writes {
            return false;
        }
        match earlier.flight {
            Some(Flight::NeverAwaited) => false,
            Some(Flight::AwaitedAt(end)) => {
                end == later.time || end < later.time && self.happens_before(&self.events[end], later)
            }
            None => self.causes(earlier, later) || self.is_seen_before(earlier, later),
        }
    }

    pub fn causes(&self, earlier: &Event, later: &Event) -> bool {
        earlier.thread == later.thread && earlier.time < later.time
            || self.causality.precedes(earlier.node, later.node)
    }

    /// A strong write is before what follows a later strong read of it. What precedes the write is not.
    fn is_seen_before(&self, write: &Event, later: &Event) -> bool {
        write.instruction.is_strong_write()
            && self.accesses(write.location).any(|read| {
                read.time > write.time
                    && read.instruction.is_strong_read()
                    && read.is_strong_with(write)
                    && self.causes(read, later)
            })
    }

    fn add_node(&mut self, by_barriers: &[Node], by_releases: &[Node]) -> Node {
        self.barriers.add(by_barriers.iter().copied());
        self.causality.add(by_barriers.iter().chain(by_releases).copied())
    }

    fn record(&mut self, thread: Thread, line: u32, location: Location, writes: bool, changes: bool) {
        let (time, instruction) = (self.events.len(), self.instructions[line as usize]);
        let progress = self.threads.entry(thread).or_default();
        let (last, in_weak_run) = (progress.last, progress.in_weak_run);
        let mut event = Event {
            time,
            thread,
            line,
            instruction,
            location,
            writes: writes || instruction.is_atomic(),
            changes,
            node: Node::START,
            flight: None,
            observed: Releases::new(),
            published: Releases::new(),
        };
        let inherited = self.releases_in_memory(&event);
        if instruction.is_strong_read() {
            event.observed = inherited.clone();
        }
        event.node = match last {
            Some(node) if in_weak_run && !instruction.strong => node,
            _ => {
                let acquired = self.acquire(&event, last);
                self.add_node(last.as_slice(), &acquired)
            }
        };
        if instruction.is_strong_write() {
            event.published = if instruction.is_atomic() { inherited } else { Releases::new() };
            event.published.extend(self.releases_of(&event).into_iter().map(|release| (release, time)));
        }
        if instruction.operation == Operation::Copy {
            event.flight = self.start_or_end_copy(&event);
        }

        let progress = self.threads.entry(thread).or_default();
        (progress.last, progress.in_weak_run) = (Some(event.node), !instruction.strong);
        match instruction.operation {
            Operation::Fence => self.fences.push(time),
            _ => self.neighbours.entry(location.neighbourhood()).or_default().push(time),
        }
        if instruction.is_strong_read() {
            self.strong_reads.push(time);
        }
        self.events.push(event);
    }

    /// What the last write to these bytes published, if it is morally strong with this access.
    fn releases_in_memory(&self, access: &Event) -> Releases {
        if !access.instruction.strong {
            return Releases::new();
        }
        match self.accesses(access.location).rfind(|event| event.writes) {
            Some(write) if write.is_strong_with(access) => write.published.clone(),
            _ => Releases::new(),
        }
    }

    /// The first operations of the release patterns that end in this write.
    fn releases_of(&self, write: &Event) -> Vec<usize> {
        let fences = self.fences.iter().map(|&time| &self.events[time]);
        let fences = fences.filter(|fence| self.barriers.precedes(fence.node, write.node));
        let own_writes = self
            .accesses(write.location)
            .filter(|earlier| earlier.thread == write.thread && earlier.location == write.location);
        let candidates = fences.chain(own_writes).chain([write]);
        candidates.filter(|event| event.instruction.releases).map(|event| event.time).collect()
    }

    /// The releases that synchronise with the acquire patterns that end in this event, which follows `last`.
    fn acquire(&mut self, event: &Event, last: Option<Node>) -> Vec<Node> {
        if !event.instruction.acquires {
            return Vec::new();
        }
        let is_fence = event.instruction.operation == Operation::Fence;
        let starts_pattern = |read: &&Event| match is_fence {
            true => last.is_some_and(|last| read.node == last || self.barriers.precedes(read.node, last)),
            false => read.thread == event.thread && read.location == event.location,
        };
        let (mut nodes, mut edges) = (Vec::new(), BTreeSet::new());
        for read in self.strong_reads().filter(starts_pattern).chain([event]) {
            for (&release, &write) in &read.observed {
                let (release, write) = (&self.events[release], &self.events[write]);
                if release.in_scope_of(event) && release.thread != event.thread {
                    nodes.push(release.node);
                    edges.extend(self.name_pattern(release, write, read, event));
                }
            }
        }
        self.edges.extend(edges);
        nodes
    }

    fn name_pattern(
        &self,
        release: &Event,
        write: &Event,
        read: &Event,
        acquire: &Event,
    ) -> [&'static str; 3] {
        let releasing = match release.instruction.operation {
            Operation::Fence if release.thread == write.thread => "fence, write",
            Operation::Fence => "fence, barrier, write",
            _ if release.time == write.time => "release write",
            _ => "release write, write",
        };
        let acquiring = match acquire.instruction.operation {
            Operation::Fence if acquire.thread == read.thread => "read, fence",
            Operation::Fence => "read, barrier, fence",
            _ if acquire.time == read.time => "acquire read",
            _ => "read, acquire read",
        };
        let is_between = |other: &Event| other.writes && write.time < other.time && other.time < read.time;
        let relayed = self.accesses(write.location).any(is_between);
        [releasing, acquiring, if relayed { "observed through atomics" } else { "observed directly" }]
    }

    /// The trace has each side of a copy twice: at its start, and when it is waited for.
    fn start_or_end_copy(&mut self, event: &Event) -> Option<Flight> {
        let copies = &mut self.threads.entry(event.thread).or_default().copies;
        let is_start = |&start: &usize| {
            (self.events[start].line, self.events[start].location) == (event.line, event.location)
        };
        let Some(index) = copies.iter().position(is_start) else {
            copies.push(event.time);
            return Some(Flight::NeverAwaited);
        };
        self.events[copies.remove(index)].flight = Some(Flight::AwaitedAt(event.time));
        self.edges.insert("cp.async wait");
        None
    }

    fn arrive(&mut self, thread: Thread, meeting: u64) {
        let progress = self.threads.entry(thread).or_default();
        progress.in_weak_run = false;
        let meeting = self.meetings.entry((thread.block, meeting)).or_default();
        assert!(meeting.node.is_none(), "a thread arrives at a barrier that another has left");
        meeting.after.extend(progress.last);
    }

    fn leave(&mut self, thread: Thread, line: u32, meeting: u64) {
        let key = (thread.block, meeting);
        let mut meeting = self.meetings.remove(&key).expect("a thread leaves a barrier that none came to");
        if meeting.node.is_none() {
            let barrier = self.instructions[line as usize].operation;
            self.edges.insert(match barrier {
                Operation::WarpBarrier(Some(u32::MAX) | None) => "__syncwarp",
                Operation::WarpBarrier(_) => "partial __syncwarp",
                Operation::CountedBarrier => "named barrier",
                _ => "barrier",
            });
            for gone in self.exited.iter().filter(|&&gone| would_wait_for(barrier, thread, gone)) {
                meeting.after.extend(self.threads.get(gone).and_then(|progress| progress.last));
                self.edges.insert("exit");
            }
            meeting.node = Some(self.add_node(&meeting.after, &[]));
        }
        self.threads.entry(thread).or_default().last = meeting.node;
        self.meetings.insert(key, meeting);
    }
}

/// Whether a thread's exit counts as its arrival at the barrier where `waiter` is.
fn would_wait_for(barrier: Operation, waiter: Thread, gone: Thread) -> bool {
    match barrier {
        Operation::WarpBarrier(mask) => {
            waiter.warp() == gone.warp() && mask.is_none_or(|mask| mask >> (gone.index % 32) & 1 == 1)
        }
        Operation::CountedBarrier => false,
        _ => waiter.block == gone.block,
    }
}
