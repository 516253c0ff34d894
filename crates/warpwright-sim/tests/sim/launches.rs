//! Launches on many cores, launches that repeat, and launches that wait for others.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpwright_sim::{Cause, Ending, Reason, Region, Stream};

use crate::support::{Build, Card, report};

const WORDS: usize = 64;

#[test]
fn no_result_depends_on_the_cores() {
    const BLOCKS: u32 = 40;
    let stir = |id: u32| (0..4000).fold(id, |value, _| value.wrapping_mul(1664525).wrapping_add(1013904223));
    let mut values: Vec<_> = (0..BLOCKS * 64).map(stir).collect();
    let sum = values.iter().fold(0.0, |sum, &value| sum + value as f32);
    for (thief, causes) in [(BLOCKS, vec![]), (31, vec![Cause::RaceInGrid])] {
        let [one, others @ ..] = [1, 2, 7].map(|threads| {
            let mut card = Card::new("launches.cu", Build::Debug);
            card.gpu.set_threads(threads);
            let [out, total] = [values.len(), 1].map(|words| card.upload(&vec![0u32; words]));
            let outcome = card.launch("scatter", [BLOCKS, 64], &[out, total, thief.into()]);
            let memory = (card.download::<u32>(out, values.len()), card.download::<f32>(total, 1)[0]);
            (memory, card.gpu.take_findings(), card.gpu.take_output(), outcome)
        });
        assert!(others.iter().all(|other| *other == one));
        values[1] *= u32::from(causes.is_empty());
        assert_eq!(one.0, (values.clone(), sum));
        let mut found: Vec<_> = one.1.into_iter().map(|finding| finding.cause).collect();
        found.dedup();
        assert_eq!(found, causes);
        assert_eq!(one.2, b"block 3\nblock 10\nblock 17\nblock 24\nblock 31\nblock 38\n");
    }
}

fn accumulate(input: &[u32], out: &mut [u32]) {
    for (input, sum) in input.iter().zip(out) {
        *sum = (0..16).fold(*sum, |sum, round| sum.wrapping_add(input >> round));
    }
}

#[test]
fn only_an_exact_repeat_is_replayed() {
    let mut card = Card::new("launches.cu", Build::Debug);
    let [input, out] = [5u32, 0].map(|value| card.upload(&[value; WORDS]));
    let mut run = |is_cleared: bool| {
        if is_cleared {
            card.gpu.fill(Stream::DEFAULT, Region::linear(out, 4 * WORDS as u64), 0).unwrap();
        }
        (card.launch("accumulate", [2, 32], &[input, out]).replayed, card.download::<u32>(out, WORDS)[9])
    };
    // The second run is recorded. Without the fill, memory differs and the launch runs again.
    let runs = [true, true, true, true, false].map(&mut run);
    assert_eq!(runs, [(false, 8), (false, 8), (true, 8), (true, 8), (false, 16)]);
}

#[test]
fn a_replayed_launch_still_races_with_other_streams() {
    let mut card = Card::new("launches.cu", Build::Debug);
    let [input, out] = [0u32; 2].map(|value| card.upload(&[value; WORDS]));
    for _ in 0..3 {
        card.launch("accumulate", [2, 32], &[input, out]);
    }
    card.assert_clean();
    let other = card.gpu.create_stream(false);
    assert!(
        card.launch_with("accumulate", [2, 32], &[input, out], |launch| launch.call = other.into()).replayed
    );
    assert!(card.gpu.take_findings().iter().any(|finding| finding.cause == Cause::RaceAcrossStreams));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    /// Few values and few buffers, so that most launches meet memory that an earlier one has met.
    #[test]
    fn replays_leave_what_running_would(steps in prop::collection::vec((0..6, 0..2usize, 0..2u8), 0..60)) {
        let mut card = Card::new("launches.cu", Build::Optimized);
        let mut model = [[0u32; WORDS]; 2];
        let buffers = model.map(|words| card.upload(&words));
        for (deed, to, value) in steps {
            match deed {
                0 | 1 => {
                    card.gpu.fill(Stream::DEFAULT, Region::linear(buffers[to], 4 * WORDS as u64), value).unwrap();
                    model[to].fill(u32::from_le_bytes([value; 4]));
                }
                2 => {
                    card.gpu.poke(buffers[to] + 4 * (WORDS as u64 - 1), &[value, 0, 0, 0]).unwrap();
                    model[to][WORDS - 1] = value.into();
                }
                _ => {
                    card.launch("accumulate", [2, 32], &[buffers[1 - to], buffers[to]]);
                    accumulate(&model[1 - to].clone(), &mut model[to]);
                }
            }
            prop_assert_eq!(card.download::<u32>(buffers[to], WORDS), model[to]);
        }
        card.assert_clean();
    }
}

#[test]
fn a_kernel_waits_for_a_later_one() {
    let cases = [
        (true, true, None),
        (false, true, Some(Reason::Unordered)),
        (true, false, Some(Reason::MissingAcquire)),
    ];
    for (releases, acquires, reason) in cases {
        let ptx = crate::support::ptx("launches.cu", Build::Optimized);
        let fences: Vec<_> = ptx.split("membar.gl;").collect();
        let [before, between, after] = fences[..] else { panic!("two fences in {ptx}") };
        let [acquire, release] = [acquires, releases].map(|has| if has { "membar.gl;" } else { "" });
        let mut card = Card::from_ptx(&[before, acquire, between, release, after].concat());
        let [flag, data, out] = [1, WORDS, WORDS].map(|words| card.upload(&vec![0u32; words]));
        let [first, second] = [(); 2].map(|()| card.gpu.create_stream(false));
        let outcome = card.launch_with("wait_for_flag", [2, 32], &[flag, data, out], |launch| {
            (launch.call, launch.may_wait) = (first.into(), true);
        });
        let Ending::Waiting(waiting) = outcome.ending else { panic!("{outcome:?}") };
        card.launch_with("raise_flag", [1, 64], &[flag, data], |launch| launch.call = second.into());
        assert_eq!(card.gpu.resume(waiting, None).unwrap().ending, Ending::Finished);
        assert_eq!(card.download::<u32>(out, WORDS), [7; WORDS]);
        let findings = card.gpu.take_findings();
        let reasons: Vec<_> = findings.iter().filter_map(|finding| finding.reason).collect();
        assert_eq!(reasons, reason.as_slice(), "{}", report(&findings));
    }
}

#[test]
fn a_wait_that_nothing_ends_is_a_deadlock() {
    let mut card = Card::new("launches.cu", Build::Debug);
    let [flag, data] = [1, WORDS].map(|words| card.upload(&vec![0u32; words]));
    let mut ending = card
        .launch_with("wait_for_flag", [2, 32], &[flag, data, data], |launch| launch.may_wait = true)
        .ending;
    if let Ending::Waiting(waiting) = ending {
        ending = card.gpu.resume(waiting, None).unwrap().ending;
    }
    card.assert_clean();
    let Ending::Waiting(waiting) = ending else { panic!("{ending:?}") };
    assert_eq!(card.gpu.abandon(waiting).unwrap().ending, Ending::Aborted);
    assert_eq!(card.only_finding().cause, Cause::Deadlock { unstarted_blocks: 0 });
}

#[test]
fn division_by_a_power_of_two_rounds_towards_zero() {
    let values: Vec<_> = (-15..15).chain([i32::MIN, i32::MAX]).collect();
    let mut card = Card::new("launches.cu", Build::Debug);
    let buffer = card.upload(&Vec::from_iter(values.iter().map(|&value| [value; 4])));
    card.launch("divide", [1, 32], &[buffer]);
    let expected =
        |&value: &i32| [value / 8, value % 8, (value as u32 / 16) as i32, (value as u32 % 16) as i32];
    assert_eq!(card.download::<[i32; 4]>(buffer, 32), Vec::from_iter(values.iter().map(expected)));
}
