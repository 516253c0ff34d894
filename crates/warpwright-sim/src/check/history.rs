//! The order between launches, copies and the host, as vector clocks over streams.

use std::sync::Arc;

use super::shadow::Record;
use crate::ir::{Op, Program, Sampling};
use crate::{Access, Action, Call, Event, Region, Stream, Thread};

/// For each stream, the serial number of its last operation that is known to have ended.
#[derive(Clone, Default)]
struct Clock(Vec<u64>);

impl Clock {
    fn get(&self, stream: Stream) -> u64 {
        self.0.get(stream.0).copied().unwrap_or(0)
    }

    fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }

    fn covers(&self, other: &Clock) -> bool {
        (0..other.0.len()).all(|stream| self.get(Stream(stream)) >= other.0[stream])
    }

    fn knows(&self, operation: &Operation) -> bool {
        self.get(operation.call.stream) >= operation.serial
    }
}

#[derive(Default)]
struct Queue {
    blocking: bool,
    clock: Clock,
    /// All operations before this index are ordered before the stream's next.
    settled: usize,
}

#[derive(Clone)]
pub struct Shape {
    pub program: Arc<Program>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

/// The coordinates of the `index`th cell of a box, with x fastest.
pub fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Shape {
    pub fn access(&self, call: Call, block: u64, thread: u32, pc: u32) -> Access {
        let (action, bytes) = match self.program.code[pc as usize].op {
            Op::Load(memory) => (Action::Read, memory.bytes),
            Op::Store(memory) => (Action::Write, memory.bytes),
            Op::Atomic(memory, _) => (Action::Atomic, memory.bytes),
            Op::CopyAsync { bytes } => (Action::Write, bytes),
            Op::Texture(Sampling::Surface { store, bytes, .. }) => {
                (if store { Action::Write } else { Action::Read }, bytes)
            }
            Op::Texture(_) => (Action::Read, 0),
            Op::Barrier(_) | Op::Collective(_) => (Action::Wait, 0),
            _ => (Action::Use, 0),
        };
        Access {
            action,
            bytes: bytes.into(),
            kernel: Some(self.program.info.name.clone()),
            thread: Some(Thread {
                block: coordinates(block, self.grid),
                thread: coordinates(thread.into(), self.block),
            }),
            stack: self.program.stack_at(pc),
            ptx_line: self.program.site(pc).ptx_line,
            stream: call.stream,
            tag: call.tag,
        }
    }
}

/// A launch, a copy or a fill.
pub struct Operation {
    serial: u64,
    first_tick: u32,
    pub call: Call,
    pub shape: Option<Shape>,
}

/// A stretch of ticks in which one block ran.
#[derive(Clone, Copy, Default)]
pub struct Run {
    first_tick: u32,
    pub operation: u32,
    pub block: u64,
}

/// One side of a copy, or a fill.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub operation: u32,
    pub tick: u32,
    pub region: Region,
    pub writes: bool,
}

impl Transfer {
    /// The first address that it shares with a run of bytes.
    pub fn overlap(&self, address: u64, bytes: u64) -> Option<u64> {
        let Region { address: start, width, rows, pitch } = self.region;
        let row = address.checked_sub(start + width).map_or(0, |past| past / pitch.max(1) + 1);
        let first = (start + row * pitch).max(address);
        (row < rows && first < address + bytes).then_some(first)
    }
}

pub struct History {
    queues: Vec<Queue>,
    events: Vec<Clock>,
    host: Clock,
    serial: u64,
    /// The operations since the host last waited for everything. The last is the current one.
    pub operations: Vec<Operation>,
    runs: Vec<Run>,
    pub tick: u32,
    /// Everything before this tick is ordered before the current operation.
    pub horizon: u32,
}

impl Default for History {
    fn default() -> Self {
        let (events, operations, runs) = Default::default();
        let queues = vec![Queue { blocking: true, ..Queue::default() }];
        History { queues, events, host: Clock::default(), serial: 0, operations, runs, tick: 0, horizon: 1 }
    }
}

impl History {
    pub fn create_stream(&mut self, blocking: bool) -> Stream {
        self.queues.push(Queue { blocking, ..Queue::default() });
        Stream(self.queues.len() - 1)
    }

    pub fn create_event(&mut self) -> Event {
        self.events.push(Clock::default());
        Event(self.events.len() - 1)
    }

    /// Orders a stream after what the host has waited for, and applies the default stream's implicit waits.
    fn catch_up(&mut self, stream: Stream) -> &mut Clock {
        let mut clock = std::mem::take(&mut self.queues[stream.0].clock);
        clock.join(&self.host);
        let awaited =
            if stream == Stream::DEFAULT { self.queues.len() } else { self.queues[stream.0].blocking.into() };
        self.queues[..awaited]
            .iter()
            .filter(|queue| queue.blocking)
            .for_each(|queue| clock.join(&queue.clock));
        self.queues[stream.0].clock = clock;
        &mut self.queues[stream.0].clock
    }

    pub fn record_event(&mut self, event: Event, stream: Stream) {
        self.events[event.0] = self.catch_up(stream).clone();
    }

    pub fn wait_event(&mut self, stream: Stream, event: Event) {
        self.queues[stream.0].clock.join(&self.events[event.0]);
    }

    pub fn await_stream(&mut self, stream: Stream) {
        self.host = self.catch_up(stream).clone();
    }

    pub fn await_event(&mut self, event: Event) {
        self.host.join(&self.events[event.0]);
    }

    pub fn await_all(&mut self) {
        self.queues.iter().for_each(|queue| self.host.join(&queue.clock));
    }

    pub fn stream_awaited(&self, stream: Stream) -> bool {
        self.host.covers(&self.queues[stream.0].clock)
    }

    pub fn event_awaited(&self, event: Event) -> bool {
        self.host.covers(&self.events[event.0])
    }

    /// Whether nothing that has run can race with anything to come.
    pub fn is_settled(&self) -> bool {
        self.queues.iter().all(|queue| self.host.covers(&queue.clock))
    }

    /// Starts time again. No record from before may remain.
    pub fn forget(&mut self) {
        self.operations.clear();
        self.runs.clear();
        self.queues.iter_mut().for_each(|queue| queue.settled = 0);
        self.tick = 0;
    }

    pub fn advance(&mut self) -> u32 {
        self.tick += 1;
        self.tick
    }

    pub fn begin(&mut self, call: Call, shape: Option<Shape>) {
        self.serial += 1;
        let (serial, first_tick) = (self.serial, self.advance());
        self.catch_up(call.stream);
        let queue = &mut self.queues[call.stream.0];
        queue.settled +=
            self.operations[queue.settled..].iter().take_while(|earlier| queue.clock.knows(earlier)).count();
        self.operations.push(Operation { serial, first_tick, call, shape });
        self.horizon = self.operations[queue.settled].first_tick;
        queue.clock.0.resize(queue.clock.0.len().max(call.stream.0 + 1), 0);
        queue.clock.0[call.stream.0] = serial;
    }

    pub fn current(&self) -> u32 {
        self.operations.len() as u32 - 1
    }

    /// Whether an operation is the current one, or ordered before it.
    pub fn precedes(&self, operation: u32) -> bool {
        let stream = self.operations[self.current() as usize].call.stream;
        self.queues[stream.0].clock.knows(&self.operations[operation as usize])
    }

    /// Whether the host has waited for an operation.
    pub fn is_over(&self, operation: u32) -> bool {
        self.host.knows(&self.operations[operation as usize])
    }

    /// Notes that a block of the current launch runs from the present tick.
    pub fn enter_block(&mut self, block: u64) {
        self.runs.push(Run { first_tick: self.tick, operation: self.current(), block });
    }

    #[inline]
    pub fn run_of(&self, record: Record) -> Run {
        match self.runs.last() {
            Some(last) if last.first_tick <= record.tick() => *last,
            _ => self.runs[self.runs.partition_point(|run| run.first_tick <= record.tick()) - 1],
        }
    }

    pub fn program(&self, run: Run) -> &Program {
        &self.operations[run.operation as usize].shape.as_ref().expect("blocks belong to launches").program
    }

    pub fn describe(&self, record: Record, wrote: bool) -> Access {
        let run = self.run_of(record);
        let Operation { call, shape, .. } = &self.operations[run.operation as usize];
        let access = shape.as_ref().expect("blocks belong to launches").access(
            *call,
            run.block,
            record.thread(),
            record.pc(),
        );
        // An asynchronous copy both reads and writes.
        if wrote || !matches!(self.program(run).code[record.pc() as usize].op, Op::CopyAsync { .. }) {
            access
        } else {
            Access { action: Action::Read, ..access }
        }
    }

    pub fn describe_transfer(&self, transfer: &Transfer) -> Access {
        let Call { stream, tag } = self.operations[transfer.operation as usize].call;
        let action = if transfer.writes { Action::Write } else { Action::Read };
        Access { action, bytes: 0, kernel: None, thread: None, stack: Vec::new(), ptx_line: 0, stream, tag }
    }

    /// What merges the findings about a transfer.
    pub fn transfer_identity(&self, transfer: &Transfer) -> u64 {
        self.operations[transfer.operation as usize].call.tag
    }
}
