//! Correct kernels give the right values and no findings, optimised or not. An idiom gets only its warning.

use warpwright_sim::{Ending, Reason};

use crate::support::{BUILDS, Card, report};

fn run(name: &str, shape: [u32; 2], idioms: &[Reason], mut inspect: impl FnMut(&mut Card, u64)) {
    for build in BUILDS {
        let mut card = Card::new("correct.cu", build);
        let arguments = [card.upload(&[0u32; 1024]), card.allocate(1024)];
        let outcome =
            card.launch_with(name, shape, &arguments, |launch| launch.cooperative = name == "grid_barrier");
        let findings = card.gpu.take_findings();
        let reasons: Vec<_> = findings.iter().map(|finding| finding.reason).collect();
        let has_only_idioms =
            reasons.iter().all(|reason| reason.is_some_and(|reason| idioms.contains(&reason)));
        assert!(
            has_only_idioms && reasons.is_empty() == idioms.is_empty() && outcome.ending == Ending::Finished,
            "{name} {build:?}\n{}",
            report(&findings)
        );
        inspect(&mut card, arguments[0]);
    }
}

fn expect(name: &str, shape: [u32; 2], count: i32, value: impl Fn(i32) -> i32) {
    expect_idioms(name, shape, &[], count, value);
}

fn expect_idioms(name: &str, shape: [u32; 2], idioms: &[Reason], count: i32, value: impl Fn(i32) -> i32) {
    let expected: Vec<_> = (0..count).map(value).collect();
    run(name, shape, idioms, |card, data| {
        assert_eq!(card.download::<i32>(data, expected.len()), expected, "{name}")
    });
}

#[test]
fn blocks_wait_for_each_other() {
    expect("chain_of_blocks", [20, 40], 20, |block| 20 - block);
    expect("whole_blocks_poll", [4, 64], 1, |_| 4);
    expect("grid_barrier", [7, 96], 672, |id| 671 - id);
}

#[test]
fn parts_of_a_block_synchronise() {
    expect("tile_sums", [1, 64], 64, |t| (t / 8 * 8..).take(8).sum::<i32>() + t / 8 * 8 + 7);
    let in_the_header = [Reason::SameValue, Reason::AcquiredByLane];
    expect_idioms("tiles_of_two_warps", [1, 128], &in_the_header, 128, |t| (t / 64 * 64..).take(64).sum());
    expect("flag_in_shared_memory", [1, 64], 31, |_| 7);
    expect("flag_in_shared_memory", [1, 32], 31, |_| 7);
    expect("producer_and_consumer", [1, 96], 32, |t| 3 * (31 - t) + 3);
    expect_idioms("read_shuffle_write", [1, 32], &[Reason::ReadBeforeShuffle], 32, |_| 496);
}

#[test]
fn diverged_lanes_meet() {
    expect("shuffles_in_both_arms", [1, 32], 32, |t| if t % 2 == 1 { 3 * (t - 1) } else { -2 * (t + 1) });
    let collatz = |n: &i32| (*n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    expect("lanes_meet_again", [1, 32], 32, |t| {
        32 + 100 * (std::iter::successors(Some(t + 1), collatz).count() as i32 - 1)
    });
}

#[test]
fn a_plain_read_may_guide_an_atomic() {
    expect_idioms("swap_loop", [3, 64], &[Reason::Guard], 1, |_| 3 * 192);
    expect_idioms("test_before_maximum", [3, 64], &[Reason::Guard], 1, |_| 100);
}

#[test]
fn uninitialised_values_may_be_copied_or_dropped() {
    expect("padding_is_only_copied", [1, 32], 32, |t| 2 * (31 - t) + 2);
    expect("unused_halo", [1, 32], 31, |t| 2 * t);
}

#[test]
fn calls_and_local_memory() {
    let sides = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34];
    expect("recursion_and_virtual_calls", [1, 40], 40, |t| i32::pow(sides[t as usize % 10], 2) / (1 + t % 2));
    expect("local_pointers", [1, 32], 32, |t| 4 * t + if t % 2 == 0 { 5 } else { 1 });
}

#[test]
fn library_maths_is_within_its_stated_error() {
    run("library_maths", [1, 32], &[], |card, data| {
        for (thread, results) in card.download::<[f32; 4]>(data, 32).into_iter().enumerate() {
            let x = thread as f64 + 0.5;
            for (got, want) in results.into_iter().zip([(x * 1e6).sin(), x.powf(1.5), x.exp(), x.atan2(3.0)])
            {
                assert!(
                    (f64::from(got) - want).abs() <= 4.0 * f64::from(f32::EPSILON) * want.abs(),
                    "{got} {want}"
                );
            }
        }
    });
}

#[test]
fn printf_formats_as_c_does() {
    let expected = "0  even|0.12  |0x10000000000 a 100%   2\n-1   odd|1.12  |0x10000000000 b 100%   2\n";
    run("print", [1, 2], &[], |card, _| {
        assert_eq!(String::from_utf8(card.gpu.take_output()).unwrap(), expected)
    });
}

#[test]
fn a_blocks_shared_memory_is_that_of_its_cluster() {
    let mut card = Card::from_ptx(
        ".version 8.0
.target sm_90
.address_size 64
.visible .entry spaces(.param .u64 out) {
.shared .u32 word; .reg .b64 %out, %word; .reg .b32 %answer<2>; .reg .pred %p<2>;
ld.param.u64 %out, [out]; cvta.shared.u64 %word, word;
isspacep.shared::cluster %p0, %word; isspacep.shared::cluster %p1, %out;
selp.u32 %answer0, 1, 0, %p0; selp.u32 %answer1, 1, 0, %p1;
st.global.v2.u32 [%out], {%answer0, %answer1};
ret;
}",
    );
    let out = card.allocate(2);
    card.launch("spaces", [1, 1], &[out]);
    assert_eq!(card.download::<u32>(out, 2), [1, 0]);
}
