//! What the host's calls order, judged by a slow and obvious reading of CUDA's documentation.
//!
//! Scripts of calls are drawn at random and kept free of races. Then each call that orders anything is left out in
//! turn. The checker must find a race exactly where the oracle does.

use std::collections::BTreeSet;

use warpwright_check::{Program, Verdict};

use crate::{check, fixed, marks, options_for, path_of, run};

/// The streams of `programs/stream_script.cu`: legacy, per-thread, blocking, and two that are non-blocking.
const STREAMS: usize = 5;
const LEGACY: usize = 0;
const BLOCKING: [usize; 3] = [0, 1, 2];
const EVENTS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verb {
    Load,
    Store,
    HostLoad,
    HostStore,
    CallbackLoad,
    CallbackStore,
    Copy,
    CopyAsync,
    Fill,
    FillAsync,
    Record,
    WaitEvent,
    SyncDevice,
    SyncStream,
    SyncEvent,
    PollStream,
    PollEvent,
    AskOnce,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    verb: Verb,
    stream: usize,
    /// A slot or an event.
    first: usize,
    /// The slot that a copy reads.
    second: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Memory {
    Device,
    Pinned,
    Managed,
    Pageable,
}

/// The program's buffers, of two slots each. Registered memory is pinned.
const BUFFERS: [Memory; 5] =
    [Memory::Device, Memory::Pinned, Memory::Managed, Memory::Pinned, Memory::Pageable];

fn memory_of(slot: usize) -> Memory {
    BUFFERS[slot / 2]
}

/// The steps that happen before some point.
type Past = BTreeSet<usize>;

#[derive(Default)]
struct Oracle {
    host: Past,
    streams: [Past; STREAMS],
    events: [Past; EVENTS],
    /// The step, its past, its slot and whether it writes.
    accesses: Vec<(usize, Past, usize, bool)>,
}

impl Oracle {
    fn has_race(script: &[Step]) -> bool {
        let mut oracle = Oracle::default();
        script.iter().enumerate().for_each(|(index, step)| oracle.take(index, *step));
        oracle.accesses.iter().any(|(later, past, slot, writes)| {
            oracle.accesses.iter().any(|(earlier, _, other_slot, other_writes)| {
                earlier < later && slot == other_slot && (*writes || *other_writes) && !past.contains(earlier)
            })
        })
    }

    fn take(&mut self, index: usize, Step { verb, stream, first, second }: Step) {
        match verb {
            Verb::Load | Verb::CallbackLoad => self.queue(index, stream, &[(first, false)]),
            Verb::Store | Verb::CallbackStore | Verb::FillAsync => {
                self.queue(index, stream, &[(first, true)])
            }
            Verb::HostLoad | Verb::HostStore => {
                self.accesses.push((index, self.host.clone(), first, verb == Verb::HostStore));
                self.host.insert(index);
            }
            Verb::Fill => {
                self.queue(index, LEGACY, &[(first, true)]);
                if memory_of(first) != Memory::Device {
                    self.wait_for(LEGACY);
                }
            }
            Verb::Copy => self.copy(index, first, second),
            Verb::CopyAsync => {
                self.queue(index, stream, &[(first, true), (second, false)]);
                let is_host = |slot| matches!(memory_of(slot), Memory::Pinned | Memory::Pageable);
                if is_host(first) && is_host(second) {
                    self.wait_for(stream);
                }
            }
            Verb::Record => {
                self.queue(index, stream, &[]);
                self.events[first] = self.streams[stream].clone();
            }
            Verb::WaitEvent => {
                self.queue(index, stream, &[]);
                self.streams[stream].extend(self.events[first].clone());
            }
            Verb::SyncDevice => (0..STREAMS).for_each(|stream| self.wait_for(stream)),
            Verb::SyncStream | Verb::PollStream => self.wait_for(stream),
            Verb::SyncEvent | Verb::PollEvent => self.host.extend(self.events[first].clone()),
            Verb::AskOnce => {}
        }
    }

    /// `cudaMemcpy`, from the section "API synchronization behavior".
    fn copy(&mut self, index: usize, to: usize, from: usize) {
        let kinds = (memory_of(to), memory_of(from));
        if kinds == (Memory::Device, Memory::Pageable) {
            self.wait_for(LEGACY);
        }
        self.queue(index, LEGACY, &[(to, true), (from, false)]);
        if !matches!(kinds, (Memory::Device, Memory::Device | Memory::Pageable)) {
            self.wait_for(LEGACY);
        }
    }

    fn queue(&mut self, index: usize, stream: usize, accesses: &[(usize, bool)]) {
        let mut past = &self.host | &self.streams[stream];
        for other in BLOCKING.into_iter().filter(|_| BLOCKING.contains(&stream)) {
            if stream == LEGACY || other == LEGACY {
                past.extend(&self.streams[other]);
            }
        }
        // Pageable memory is staged, or written, while the call lasts.
        let watched = accesses.iter().filter(|(slot, _)| memory_of(*slot) != Memory::Pageable);
        self.accesses.extend(watched.map(|&(slot, writes)| (index, past.clone(), slot, writes)));
        past.insert(index);
        self.streams[stream] = past;
    }

    fn wait_for(&mut self, stream: usize) {
        let covered = if stream == LEGACY { &BLOCKING[..] } else { &[stream] };
        self.host.extend(covered.iter().flat_map(|&stream| &self.streams[stream]));
    }
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// A step on a few slots, so that accesses meet. `None` if it makes no sense.
fn draw_step(dice: &mut Dice, slots: &[usize]) -> Option<Step> {
    use Verb::*;
    let touching =
        [Load, Store, HostLoad, HostStore, CallbackLoad, CallbackStore, Copy, CopyAsync, Fill, FillAsync];
    let ordering = [
        Record, Record, WaitEvent, WaitEvent, SyncDevice, SyncStream, SyncEvent, PollStream, PollEvent,
        AskOnce,
    ];
    let stream = dice.below(STREAMS);
    if dice.below(3) == 0 {
        return Some(Step { verb: dice.pick(&ordering), stream, first: dice.below(EVENTS), second: 0 });
    }
    let step = Step { verb: dice.pick(&touching), stream, first: dice.pick(slots), second: dice.pick(slots) };
    let makes_sense = match step.verb {
        Copy | CopyAsync => step.first != step.second,
        _ if memory_of(step.first) == Memory::Pageable => false,
        HostLoad | HostStore | CallbackLoad | CallbackStore => memory_of(step.first) != Memory::Device,
        _ => true,
    };
    makes_sense.then_some(step)
}

/// Steps are drawn a few at a time, and kept if they do not race. So a wait is often kept because it is needed.
fn draw_sound_script(dice: &mut Dice) -> Vec<Step> {
    let slots = [(); 2].map(|()| dice.below(2 * BUFFERS.len()));
    let mut script: Vec<Step> = Vec::new();
    for attempt in 0.. {
        let drawn: Vec<_> = (0..3).filter_map(|_| draw_step(dice, &slots)).collect();
        let longer = [&script[..], &drawn].concat();
        let needs_a_step = |index| Oracle::has_race(&without(&longer, index));
        // To ask twice from one place is to poll.
        let asks_again = longer.iter().filter(|step| step.verb == Verb::AskOnce).count() > 1;
        let is_telling = attempt % 8 == 0 || (script.len()..longer.len()).any(needs_a_step);
        if !asks_again && is_telling && !Oracle::has_race(&longer) {
            script = longer;
        }
        if script.len() >= 10 {
            break;
        }
    }
    script
}

fn without(script: &[Step], index: usize) -> Vec<Step> {
    [&script[..index], &script[index + 1..]].concat()
}

#[test]
fn a_call_orders_what_the_documentation_promises() {
    let scripts = std::env::var("WARPWRIGHT_TEST_SCRIPTS").map_or(30, |count| count.parse().unwrap());
    let mut options = options_for(&[path_of("programs/stream_script")]);
    let program = Program::build(&options).unwrap();
    let (mut dice, mut verdicts) = (Dice(14), [0; 2]);
    for _ in 0..scripts {
        let sound = draw_sound_script(&mut dice);
        let is_access = |verb| matches!(verb, Verb::Load | Verb::Store | Verb::HostLoad | Verb::HostStore);
        let mutants = (0..sound.len())
            .filter(|&index| !is_access(sound[index].verb))
            .map(|index| without(&sound, index));
        for script in mutants.chain([sound.clone()]) {
            let words =
                |step: &Step| format!("{:?} {} {} {}", step.verb, step.stream, step.first, step.second);
            options.arguments = script.iter().map(|step| words(step).into()).collect();
            let checked = run(&options, |options| program.check(options, &mut |_| {})).unwrap();
            let kinds = checked.json["findings"].as_array().unwrap().iter().map(|finding| &finding["kind"]);
            let expected = Oracle::has_race(&script);
            assert!(kinds.clone().all(|kind| kind == "race"), "{}", checked.text);
            assert_ne!(checked.report.verdict(), Verdict::Incomplete, "{}", checked.text);
            assert_eq!(kinds.count() > 0, expected, "{:?}\n{}", options.arguments, checked.text);
            verdicts[usize::from(expected)] += 1;
        }
    }
    println!("{} sound and {} racy scripts agree", verdicts[0], verdicts[1]);
    assert!(verdicts.iter().all(|&count| count >= scripts), "{verdicts:?}");
}

#[test]
fn the_host_and_running_kernels_may_wait_for_each_other() {
    for how in [
        "forgotten",
        "thread",
        "stream",
        "poll",
        "callback",
        "result",
        "stop",
        "volatile",
        "workers",
        "refill",
    ] {
        let run = check("programs/handshakes", |options| {
            fixed(options);
            options.arguments = vec![how.into()];
        });
        run.assert_clean("ok\n");
    }
    for (how, line) in marks("programs/handshakes") {
        let run = check("programs/handshakes", |options| options.arguments = vec![how.clone().into()]);
        assert!(run.names(if how == "forgotten" { "deadlock" } else { "race" }, line), "{how}: {}", run.text);
    }
}

/// Leaves out each wait of a sound program in turn, and returns the text of the lines that it did not need.
fn spare_waits(name: &str) -> Vec<String> {
    let mut options = options_for(&[path_of(name)]);
    options.nvcc_flags.extend(["-DFIXED", "-include", "tests/programs/drop_a_wait.h"].map(String::from));
    let program = Program::build(&options).unwrap();
    let mut without = |line: usize| {
        options.arguments = vec![line.to_string().into()];
        run(&options, |options| program.check(options, &mut |_| {})).unwrap()
    };
    let whole = without(0);
    assert_eq!(whole.report.verdict(), Verdict::Clean, "{}", whole.text);
    let waits: BTreeSet<usize> =
        whole.stdout.lines().filter_map(|line| line.strip_prefix("wait ")?.parse().ok()).collect();
    assert!(!waits.is_empty());
    let source = std::fs::read_to_string(path_of(name)).unwrap();
    let spare = waits.into_iter().filter(|&line| without(line).report.verdict() != Verdict::Faulty);
    spare.map(|line| source.lines().nth(line - 1).unwrap().trim().to_owned()).collect()
}

#[test]
fn every_wait_that_a_sound_program_needs_is_missed() {
    let cases = [
        "clean_host_does_border",
        "clean_memset_pinned",
        "forgotten_stream_argument",
        "histogram_two_streams",
        "managed_image_struct",
        "per_stream_totals",
        "query_as_wait",
        "registered_readback",
        "rows_then_readback",
        "scratch_freed_early",
        "timing_not_ready",
    ];
    for name in cases {
        assert_eq!(spare_waits(&format!("cases/ordering/{name}")), [""; 0], "{name}");
    }
    // A blocking copy follows it, and waits for the same work.
    assert_eq!(spare_waits("cases/ordering/logged_stages_streams"), ["CHECK(cudaDeviceSynchronize());"]);
    // The first precedes a release, the second follows a copy to pageable memory, and the third is only for printing.
    assert_eq!(
        spare_waits("programs/clean_runtime_tour"),
        [
            "cudaDeviceSynchronize();",
            "cudaStreamSynchronize(cudaStreamPerThread);",
            "cudaDeviceSynchronize();"
        ]
    );
}
