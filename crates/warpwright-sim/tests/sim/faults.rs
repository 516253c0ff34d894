//! Each checker against a kernel with one fault, and against its mended twin.

use warpwright_sim::{Action, Cause, Ending, Finding, Kind, MemoryKind, Severity};

use crate::support::{BUILDS, Build, Card, report, source_line};

fn findings(build: Build, name: &str, shape: [u32; 2], mend: bool) -> (Ending, Vec<Finding>) {
    let mut card = Card::new("faults.cu", build);
    let arguments = [card.upload(&[0u32; 4096]), card.allocate(4096), mend.into()];
    let outcome = card.launch_with(name, shape, &arguments, |launch| launch.shared_bytes = 256);
    (outcome.ending, card.gpu.take_findings())
}

/// The one finding of the faulty kernel in `-G` code. `builds` are those in which the fault survives.
fn check(builds: &[Build], name: &str, shape: [u32; 2], cause: Cause) -> Finding {
    for build in BUILDS {
        let (ending, mended) = findings(build, name, shape, true);
        assert!(
            ending == Ending::Finished && mended.is_empty(),
            "{name} {build:?} {ending:?}\n{}",
            report(&mended)
        );
    }
    let mut found = builds.iter().map(|&build| {
        let (_, mut faulty) = findings(build, name, shape, false);
        let context = format!("{name} {build:?}\n{}", report(&faulty));
        assert!(faulty.len() == 1 && faulty[0].cause == cause, "{context}");
        let finding = faulty.remove(0);
        let use_site = Some(&finding.access).filter(|_| finding.kind != Kind::UninitializedRead);
        let marked =
            use_site.into_iter().chain(&finding.other).all(|side| source_line(side).ends_with("// here"));
        assert!(marked || build == Build::Optimized, "{context}");
        finding
    });
    let first = found.next().unwrap();
    found.for_each(drop);
    first
}

const DEBUG: &[Build] = &[Build::Debug];

#[test]
fn overruns_name_the_buffer_and_the_offset() {
    let cases = [
        (&BUILDS[..], "past_the_end", MemoryKind::Device, 4 * 4096, 1),
        (&BUILDS, "before_the_start", MemoryKind::Device, -4, 1),
        (&BUILDS, "into_the_next_shared_array", MemoryKind::Shared, 128, 1),
        (&BUILDS, "past_dynamic_shared", MemoryKind::DynamicShared, 256, 1),
        (&BUILDS, "past_a_constant", MemoryKind::Constant, 128, 1),
        (DEBUG, "into_the_next_local_array", MemoryKind::Local, 16, 32),
    ];
    for (builds, name, kind, offset, count) in cases {
        let finding = check(builds, name, [1, 32], Cause::OutOfBounds);
        assert_eq!((finding.offset(), finding.count), (Some(offset), count), "{name}");
        assert_eq!(finding.buffer.unwrap().kind, kind);
    }
}

#[test]
fn bad_pointers() {
    check(&BUILDS, "misaligned_vector", [1, 32], Cause::Misaligned);
    check(&BUILDS, "null_pointer", [1, 32], Cause::WildPointer);
    check(DEBUG, "freed_heap_block", [1, 32], Cause::UseAfterFree);
}

#[test]
fn a_race_names_both_threads() {
    let finding = check(&BUILDS, "missing_second_barrier", [1, 64], Cause::RaceInBlock);
    let sides = [&finding.access, finding.other.as_ref().unwrap()];
    assert_eq!(
        sides.map(|side| (side.action, side.thread.unwrap().thread[0])),
        [(Action::Write, 32), (Action::Read, 0)]
    );
    assert_eq!((finding.offset(), finding.count, finding.severity), (Some(128), 32, Severity::Error));
}

#[test]
fn races_within_a_block() {
    check(&BUILDS, "missing_barrier", [1, 64], Cause::RaceInBlock);
    check(&BUILDS, "volatile_is_no_barrier", [1, 64], Cause::RaceInBlock);
    check(&BUILDS, "counter_started_without_barrier", [1, 64], Cause::RaceInBlock);
    check(&BUILDS, "arrival_without_wait", [1, 64], Cause::RaceInBlock);
    check(&BUILDS, "missing_syncwarp", [1, 32], Cause::RaceInWarp);
    check(&BUILDS, "syncwarp_of_the_wrong_half", [1, 32], Cause::RaceInWarp);
    check(&BUILDS, "copy_not_awaited", [1, 32], Cause::RaceInWarp);
    check(&BUILDS, "first_reader_writes", [1, 32], Cause::RaceInWarp);
}

#[test]
fn races_between_blocks() {
    for name in [
        "neighbouring_bytes",
        "counter_started_by_one_block",
        "lost_update",
        "lost_volatile_update",
        "block_scoped_atomic",
    ] {
        check(&BUILDS, name, [4, 32], Cause::RaceInGrid);
    }
}

#[test]
fn only_a_fence_of_the_right_scope_publishes_data() {
    for name in [
        "last_block_without_fence",
        "last_block_with_block_fence",
        "lock_without_fence",
        "store_after_the_fence",
    ] {
        check(&BUILDS, name, [5, 64], Cause::RaceInGrid);
    }
}

#[test]
fn stores_of_one_value_are_a_warning() {
    assert_eq!(check(&BUILDS, "same_value_stores", [2, 64], Cause::RaceInGrid).severity, Severity::Warning);
}

#[test]
fn a_shuffle_from_outside_its_mask_is_a_warning() {
    assert_eq!(
        check(&BUILDS, "shuffle_from_outside_the_mask", [1, 32], Cause::LaneOutsideMask).severity,
        Severity::Warning
    );
}

#[test]
fn uninitialised_values_are_traced_to_their_read() {
    check(&BUILDS, "branch_on_fresh_memory", [1, 32], Cause::UninitializedBranch);
    check(&BUILDS, "index_from_fresh_memory", [1, 32], Cause::UninitializedAddress);
    assert_eq!(check(&BUILDS, "sum_through_shared", [1, 32], Cause::UninitializedResult).offset(), Some(20));
    for name in ["atomic_on_fresh_memory", "padding_with_a_weight", "shuffle_from_an_exited_lane"] {
        check(&BUILDS, name, [1, 32], Cause::UninitializedResult);
    }
    for name in ["unwritten_variable", "unwritten_local_element"] {
        check(DEBUG, name, [1, 32], Cause::UninitializedResult);
    }
}

#[test]
fn threads_that_disagree_about_a_barrier() {
    check(&BUILDS, "barrier_in_each_arm", [1, 64], Cause::DifferentBarriers);
    check(DEBUG, "barrier_that_some_skip", [1, 64], Cause::SkippedBarrier);
    check(&BUILDS, "mask_names_absent_lanes", [1, 32], Cause::WrongMask { mask: !0, arrived: 0xffff });
}

#[test]
fn deadlocks() {
    check(&BUILDS, "flag_that_never_comes", [3, 64], Cause::Deadlock { unstarted_blocks: 0 });
    check(&BUILDS, "barrier_for_too_many", [1, 64], Cause::Deadlock { unstarted_blocks: 0 });
    // The block that would set the flag cannot start while the others fill the card.
    let (ending, found) = findings(Build::Optimized, "flag_that_never_comes", [14 * 16 + 1, 64], true);
    assert_eq!((ending, &found[0].cause), (Ending::Aborted, &Cause::Deadlock { unstarted_blocks: 1 }));
}

#[test]
fn assertions_and_overflows_end_the_launch() {
    let finding =
        check(&BUILDS, "failed_assertion", [3, 32], Cause::Assert { condition: "mend || T < 30".into() });
    assert_eq!(finding.count, 2);
    check(&BUILDS, "endless_recursion", [1, 2], Cause::StackOverflow);
}

#[test]
fn runs_repeat_exactly() {
    let run = || findings(Build::Debug, "lock_without_fence", [3, 64], false);
    assert_eq!(run(), run());
}
