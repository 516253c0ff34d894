//! Random sequences of stream and event calls, on two small buffers.

use std::fmt;

use crate::generate::random::Random;

pub const BUFFER_BYTES: u32 = 256;
pub const EVENTS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Host,
    Legacy,
    Blocking(usize),
    NonBlocking(usize),
}

pub const STREAMS: [Queue; 5] =
    [Queue::Legacy, Queue::Blocking(0), Queue::Blocking(1), Queue::NonBlocking(0), Queue::NonBlocking(1)];

/// Equally spaced runs of bytes. A kernel gives each to one thread.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub buffer: usize,
    pub offset: u32,
    pub width: u32,
    pub count: u32,
    pub pitch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Atomic,
    BlockAtomic,
}

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub rows: Rows,
    pub does: Use,
    /// Whether it may start before the kernel of the call before it has ended.
    pub programmatic: bool,
    /// Whether it first lets the next kernel start.
    pub triggers: bool,
    /// Whether it then waits for the kernel before it.
    pub waits: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Launch(Queue, Kernel),
    Upload(Queue, Rows),
    Download(Queue, Rows),
    Fill(Queue, Rows),
    /// To the same rows of the other buffer.
    Copy(Queue, Rows),
    /// Host code, in a callback or in the host's own thread.
    Touch(Queue, Rows, Use),
    Record(Queue, usize),
    Wait(Queue, usize),
    SynchronizeStream(Queue),
    SynchronizeEvent(usize),
    SynchronizeDevice,
}

pub struct Sequence {
    pub calls: Vec<Call>,
}

impl Sequence {
    pub fn new(seed: u64) -> Sequence {
        let mut random = Random::new(seed);
        let streams: Vec<_> = (0..random.within(2..5)).map(|_| random.pick(&STREAMS)).collect();
        let share_of_waits = random.pick(&[20, 50, 70]);
        let mut calls = Vec::new();
        for _ in 0..random.within(2..24) {
            let stream = random.pick(&streams);
            if random.percent(share_of_waits) {
                let other = random.pick(&streams);
                calls.extend(wait(&mut random, stream, other));
            } else {
                calls.extend(work(&mut random, stream));
            }
        }
        Sequence { calls }.with_valid_overlaps()
    }

    /// Only a kernel that directly follows another on its stream starts early.
    pub fn with_valid_overlaps(mut self) -> Sequence {
        let mut last_launch = None;
        for call in &mut self.calls {
            last_launch = match call {
                Call::Launch(stream, kernel) => {
                    kernel.programmatic &= last_launch == Some(*stream);
                    Some(*stream)
                }
                _ => None,
            };
        }
        self
    }
}

fn wait(random: &mut Random, stream: Queue, other: Queue) -> Vec<Call> {
    let event = random.within(0..EVENTS) as usize;
    match random.within(0..12) {
        0..3 => vec![Call::Record(stream, event)],
        3..6 => vec![Call::Wait(stream, event)],
        6..8 => vec![Call::Record(stream, event), Call::Wait(other, event)],
        8 | 9 => vec![Call::SynchronizeStream(stream)],
        10 => vec![Call::SynchronizeEvent(event)],
        _ => vec![Call::SynchronizeDevice],
    }
}

fn work(random: &mut Random, stream: Queue) -> Vec<Call> {
    let width = random.pick(&[1, 3, 4, 8, 30]);
    let (rows, does) = (rows(random, width, 1), random.pick(&[Use::Read, Use::Write]));
    vec![match random.within(0..12) {
        0 => Call::Upload(stream, rows),
        1 => Call::Download(stream, rows),
        2 => Call::Fill(stream, rows),
        3 => Call::Copy(stream, rows),
        4 => Call::Touch(stream, rows, does),
        5 | 6 => Call::Touch(Queue::Host, rows, does),
        _ => return (0..random.pick(&[1, 1, 2, 3])).map(|_| Call::Launch(stream, kernel(random))).collect(),
    }]
}

fn kernel(random: &mut Random) -> Kernel {
    let does = random.pick(&[Use::Read, Use::Read, Use::Write, Use::Write, Use::Atomic, Use::BlockAtomic]);
    let width =
        random.pick(if matches!(does, Use::Read | Use::Write) { &[1, 2, 4, 8] } else { &[4, 4, 4, 8] });
    let [programmatic, triggers, waits] = [(); 3].map(|()| random.percent(50));
    Kernel { rows: rows(random, width, width), does, programmatic, triggers, waits }
}

fn rows(random: &mut Random, width: u32, alignment: u32) -> Rows {
    let offset = alignment * random.within(0..64 / alignment);
    let pitch = width + alignment * random.pick(&[0, 0, 1, 3]);
    let count = random.pick(&[1, 2, 5, 40]).min((BUFFER_BYTES - offset) / pitch);
    Rows { buffer: random.percent(20).into(), offset, width, count, pitch }
}

impl Rows {
    pub fn in_other_buffer(self) -> Rows {
        Rows { buffer: 1 - self.buffer, ..self }
    }
}

impl fmt::Display for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.calls.iter().enumerate().try_for_each(|(index, call)| writeln!(f, "{index:3}  {call:?}"))
    }
}
