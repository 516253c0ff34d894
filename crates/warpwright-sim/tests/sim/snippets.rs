//! Faults in matrix instructions, and the loads that optimisers add, each in a few lines of PTX.

use warpwright_sim::{Cause, Severity};

use crate::support::Card;

/// The errors of some instructions. `data` has 255 initialised words, `fresh` 256 that nothing has written, and
/// `own` points at the thread's word of `data`, of which `tid` and `tid + 16` have the same.
fn errors(target: &str, shape: [u32; 2], body: &str) -> Vec<Cause> {
    let mut card = Card::from_ptx(&format!(
        ".version 8.0\n.target {target}\n.address_size 64
        .entry k(.param .u64 first, .param .u64 second) {{
        .reg .b32 tid, r<8>, s<8>; .reg .b64 data, fresh, own; .reg .pred leads, p; .shared .align 16 .b8 tile[512];
        ld.param.u64 data, [first]; ld.param.u64 fresh, [second];
        mov.u32 tid, %tid.x; setp.lt.u32 leads, tid, 16;
        and.b32 r0, tid, 15; mov.u32 r1, %ctaid.x; mad.lo.u32 r0, r1, 16, r0; mad.wide.u32 own, r0, 4, data;
        {body}\n}}"
    ));
    let arguments = [card.upload(&[0u32; 255]), card.allocate(256)];
    card.launch_with("k", shape, &arguments, |launch| launch.ignores_unused_loads = true);
    let findings = card.gpu.take_findings().into_iter();
    findings.filter(|finding| finding.severity == Severity::Error).map(|finding| finding.cause).collect()
}

fn optimized(shape: [u32; 2], body: &str) -> Vec<Cause> {
    errors("sm_80", shape, body)
}

#[test]
fn a_race_counts_only_if_the_loaded_value_is_used() {
    let load = "ld.global.u32 r0, [own]; shfl.sync.bfly.b32 r1, r0, 1, 31, -1; add.u32 r1, r1, r0;";
    let in_place = format!("{load}\n@leads st.global.u32 [own], r1;");
    assert_eq!(optimized([15, 128], &in_place), []);
    assert_eq!(errors("sm_80, debug", [1, 128], &in_place), [Cause::RaceInBlock]);
    // What a spare thread reads again after a barrier is in order, and may be used.
    let copy = "setp.eq.u32 p, tid, 100; @p st.global.u32 [fresh], r0;";
    assert_eq!(optimized([1, 128], &format!("{in_place}\nbar.sync 0; ld.global.u32 r0, [own]; {copy}")), []);
    let uses = [
        copy,
        "setp.eq.u32 p, r1, 7; @p st.global.u32 [fresh], tid;",
        "mad.wide.u32 own, r1, 4, fresh; ld.global.u32 r2, [own];",
        "setp.eq.u32 p, tid, 100; @p red.global.add.u32 [data+1000], r1;",
        "setp.eq.u32 p, tid, 100; @p st.shared.u32 [tile], r0; bar.sync 0;
        ld.shared.u32 r2, [tile]; setp.eq.u32 p, tid, 3; @p st.global.u32 [fresh], r2;",
    ];
    for usage in uses {
        assert_eq!(optimized([1, 128], &format!("{in_place}\n{usage}")), [Cause::RaceInBlock], "{usage}");
    }
}

#[test]
fn an_unused_load_does_not_hide_an_earlier_one_that_is_used() {
    let body = "setp.eq.u32 p, tid, 0;
        @p ld.global.u32 r0, [data];
        @p ld.global.u32 r1, [data];
        @p st.global.u32 [fresh], r0;
        setp.eq.u32 p, tid, 32; @p st.global.u32 [data], tid;";
    assert_eq!(optimized([1, 64], body), [Cause::RaceInBlock]);
}

#[test]
fn only_the_unused_end_of_a_vector_may_be_outside_its_buffer() {
    let vector = |offset: u32, used: &str| {
        format!("ld.global.v4.u32 {{r4, r5, r6, r7}}, [data+{offset}]; st.global.u32 [fresh], {used};")
    };
    assert_eq!(optimized([1, 1], &vector(1008, "r6")), []);
    assert_eq!(optimized([1, 1], &vector(1008, "r7")), [Cause::OutOfBounds]);
    assert_eq!(optimized([1, 1], &vector(1024, "r4")), [Cause::OutOfBounds]);
    assert_eq!(optimized([1, 1], &vector(4, "r6")), [Cause::Misaligned]);
    assert_eq!(errors("sm_80, debug", [1, 1], &vector(1008, "r6")), [Cause::OutOfBounds]);
    assert_eq!(optimized([1, 1], "ld.global.u32 r4, [data+1020];"), [Cause::OutOfBounds]);
    let words = "st.global.u32 [data+1016], 9;
        ld.global.v4.u32 {r4, r5, r6, r7}, [data+1008]; setp.ne.u32 p, r6, 9; @p trap;";
    assert_eq!(optimized([1, 1], words), []);
}

#[test]
fn faults_of_matrix_instructions() {
    let product = |source: &str, stride: u32| {
        let all = "{r0, r1, r2, r3, r4, r5, r6, r7}";
        let sums = "{s0, s1, s2, s3}";
        format!(
            "wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {all}, [{source}], {stride};
            wmma.mma.sync.aligned.row.col.m16n16k16.f16.f16 {sums}, {all}, {all}, {{0, 0, 0, 0}};
            wmma.store.d.sync.aligned.row.m16n16k16.global.f16 [fresh+512], {sums};"
        )
    };
    assert_eq!(optimized([1, 32], &product("data", 24)), []);
    assert_eq!(optimized([1, 32], &product("data", 20)), [Cause::Misaligned]);
    assert_eq!(optimized([1, 32], &product("data+512", 16)), [Cause::OutOfBounds]);
    assert_eq!(optimized([1, 32], &product("fresh", 16)), [Cause::UninitializedResult]);
    let tile =
        "shl.b32 r0, tid, 4; mov.u32 r1, tile; add.u32 r0, r0, r1; st.shared.v4.u32 [r0], {1, 2, 3, 4};
        xor.b32 r0, r0, 16;";
    let load = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r2}, [r0];
        mad.wide.u32 own, tid, 4, fresh; st.global.u32 [own], r2;";
    assert_eq!(optimized([1, 32], &format!("{tile} bar.warp.sync -1;\n{load}")), []);
    assert_eq!(optimized([1, 32], &format!("{tile}\n{load}")), [Cause::RaceInWarp]);
    let half = optimized([1, 32], "@leads movmatrix.sync.aligned.m8n8.trans.b16 r2, tid; bar.sync 0;");
    assert_eq!(half, [Cause::PartOfWarp { arrived: 0xffff }]);
}

#[test]
fn a_result_that_a_function_does_not_give_is_undefined() {
    let errors_of = |usage: &str| {
        let mut card = Card::from_ptx(&format!(
            ".version 8.0\n.target sm_80\n.address_size 64
            .func mark(.param .b64 place) {{ .reg .b64 to; ld.param.b64 to, [place]; st.u32 [to], 42; ret; }}
            .entry k(.param .u64 first) {{
            .reg .b64 data, result; ld.param.u64 data, [first];
            {{ .param .b64 given; .param .b64 taken; st.param.b64 [given], data;
            call.uni (taken), mark, (given); ld.param.b64 result, [taken]; }}
            {usage}\n}}"
        ));
        let data = card.allocate(1);
        card.launch_with("k", [1, 1], &[data], |_| {});
        card.gpu.take_findings().len()
    };
    assert_eq!(errors_of(""), 0);
    assert_ne!(errors_of("st.u32 [result], 1;"), 0);
}
