//! The checker and the oracle agree on generated sequences of stream and event calls.

mod calls;
mod oracle;

use std::collections::HashMap;

use warpwright_sim::{
    self as sim, Cause, Event, Finding, Launch, MemoryKind, Profile, Region, Severity, Simulator, Stream,
};

use crate::judge::verdict::{Disagreement, report};
use crate::seeds::{Features, Generated, THREADS, assert_agreement};
use calls::{BUFFER_BYTES, Call, EVENTS, Kernel, Queue, Rows, STREAMS, Sequence, Use};

/// Few, so that most kernels have several blocks.
const BLOCK_THREADS: u32 = 4;

#[test]
fn generated_calls() {
    assert_agreement::<Sequence>(0..3000, &["clean", "a race"]);
}

impl Generated for Sequence {
    fn new(seed: u64) -> Self {
        Sequence::new(seed)
    }

    fn smaller(&self) -> impl Iterator<Item = Self> {
        (0..self.calls.len()).rev().map(|index| {
            Sequence { calls: [&self.calls[..index], &self.calls[index + 1..]].concat() }
                .with_valid_overlaps()
        })
    }

    fn judge(&self, verbose: bool) -> Result<Features, Disagreement> {
        let races = oracle::races(&self.calls);
        let mut cards = THREADS.map(Card::new);
        for (index, (&call, races)) in self.calls.iter().zip(&races).enumerate() {
            let [findings, others @ ..] = cards.each_mut().map(|card| card.run(index, call));
            let partner = |finding: &Finding| finding.other.as_ref().map(|other| other.tag as usize);
            let both = || {
                let named: Vec<_> = findings.iter().filter_map(partner).collect();
                let checker = report(&findings);
                format!("Call {index}\nOracle (call, is an error): {races:?}\nChecker: {named:?}\n{checker}")
            };
            if verbose {
                println!("{}", both());
            }
            let is_true = |finding: &Finding| {
                finding.cause == Cause::RaceAcrossStreams
                    && finding.access.tag == index as u64
                    && races.iter().any(|&(earlier, _)| partner(finding) == Some(earlier))
            };
            let has_error = findings.iter().any(|finding| finding.severity == Severity::Error);
            let faults = [
                (
                    others.iter().any(|other| *other != findings),
                    "the findings depend on the number of threads",
                ),
                (!findings.iter().all(is_true), "a report of calls that do not race"),
                (findings.is_empty() && !races.is_empty(), "no report for a race"),
                (has_error != races.iter().any(|&(_, is_error)| is_error), "the wrong severity"),
            ];
            if let Some((_, kind)) = faults.into_iter().find(|&(holds, _)| holds) {
                return Err(Disagreement { kind, detail: both() });
            }
        }
        Ok([if races.iter().all(|races| races.is_empty()) { "clean" } else { "a race" }].into())
    }
}

struct Card {
    gpu: Simulator,
    buffers: [u64; 2],
    streams: HashMap<Queue, Stream>,
    events: Vec<Event>,
}

impl Card {
    fn new(threads: usize) -> Card {
        let mut gpu = Simulator::new(Profile::named("h100").unwrap());
        gpu.set_threads(threads);
        let buffers = [MemoryKind::Managed, MemoryKind::Pinned].map(|kind| {
            let address = gpu.allocate(BUFFER_BYTES.into(), kind, 0).unwrap();
            gpu.poke(address, &[0; BUFFER_BYTES as usize]).unwrap();
            address
        });
        let create = |queue| match queue {
            Queue::Host => (queue, Stream::HOST),
            Queue::Legacy => (queue, Stream::DEFAULT),
            _ => (queue, gpu.create_stream(matches!(queue, Queue::Blocking(_)))),
        };
        let streams = STREAMS.into_iter().chain([Queue::Host]).map(create).collect();
        let events = (0..EVENTS).map(|_| gpu.create_event()).collect();
        Card { gpu, buffers, streams, events }
    }

    /// Tags the call with its index. What it writes is its own too, so no two stores are of one value.
    fn run(&mut self, index: usize, call: Call) -> Vec<Finding> {
        let Card { gpu, buffers, streams, events } = self;
        let on = |queue| sim::Call { stream: streams[&queue], tag: index as u64 };
        let region = |rows: Rows| Region {
            address: buffers[rows.buffer] + u64::from(rows.offset),
            width: rows.width.into(),
            rows: rows.count.into(),
            pitch: rows.pitch.into(),
        };
        let value = index as u8 + 1;
        let mut host = [value; BUFFER_BYTES as usize];
        match call {
            Call::Launch(queue, kernel) => launch(gpu, on(queue), kernel, region(kernel.rows), value),
            Call::Upload(queue, rows) => {
                gpu.write(on(queue), region(rows), &host, rows.width as usize).unwrap()
            }
            Call::Download(queue, rows) => {
                gpu.read(on(queue), region(rows), &mut host, rows.width as usize).unwrap()
            }
            Call::Fill(queue, rows) => gpu.fill(on(queue), region(rows), value).unwrap(),
            Call::Copy(queue, rows) => {
                gpu.copy(on(queue), region(rows.in_other_buffer()), region(rows)).unwrap()
            }
            Call::Touch(queue, rows, does) => gpu.touch(on(queue), region(rows), does == Use::Write).unwrap(),
            Call::Record(queue, event) => gpu.record_event(events[event], streams[&queue]),
            Call::Wait(queue, event) => gpu.wait_event(streams[&queue], events[event]),
            Call::SynchronizeStream(queue) => gpu.synchronize_stream(streams[&queue]),
            Call::SynchronizeEvent(event) => gpu.synchronize_event(events[event]),
            Call::SynchronizeDevice => gpu.synchronize(),
        }
        gpu.take_findings()
    }
}

fn launch(gpu: &mut Simulator, call: sim::Call, kernel: Kernel, region: Region, value: u8) {
    let (Region { address, rows, pitch, .. }, bits) = (region, 8 * region.width);
    let trigger = if kernel.triggers { "griddepcontrol.launch_dependents;" } else { "" };
    let wait = if kernel.waits { "griddepcontrol.wait;" } else { "" };
    let register = if bits == 64 { "%wide" } else { "%narrow" };
    let access = match kernel.does {
        Use::Read => format!("ld.global.u{bits} {register}, [%address];"),
        Use::Write => format!("st.global.u{bits} [%address], {register};"),
        Use::Atomic => format!("red.global.add.u{bits} [%address], {register};"),
        Use::BlockAtomic => format!("red.cta.global.add.u{bits} [%address], {register};"),
    };
    let ptx = format!(
        ".version 8.0
.target sm_90
.address_size 64
.visible .entry rows() {{
.reg .b32 %block, %row, %narrow; .reg .b64 %address, %wide; .reg .pred %outside;
{trigger}
{wait}
mov.u32 %block, %ctaid.x; mov.u32 %row, %tid.x; mad.lo.u32 %row, %block, {BLOCK_THREADS}, %row;
setp.ge.u32 %outside, %row, {rows}; @%outside ret;
mad.wide.u32 %address, %row, {pitch}, {address};
mov.u32 %narrow, {:#x}; mov.b64 %wide, {{%narrow, %narrow}};
{access}
ret;
}}",
        u32::from_le_bytes([value; 4])
    );
    let module = gpu.load(&ptx).unwrap();
    let blocks = kernel.rows.count.div_ceil(BLOCK_THREADS);
    let mut launch =
        Launch::new(gpu.kernel(module, "rows").unwrap(), [blocks, 1, 1], [BLOCK_THREADS, 1, 1], &[]);
    (launch.call, launch.programmatic) = (call, kernel.programmatic);
    gpu.launch(launch).unwrap();
}
