//! Damaged PTX gives an error with a line, and what the simulator lacks is named.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use warpwright_sim::{Error, Launch, MemoryKind, Profile, Simulator};

use crate::hardware::sample_modules;
use crate::support::{BUILDS, ptx};

/// Loads a module and runs each kernel briefly.
fn exercise(text: &str) -> Result<(), Error> {
    let mut gpu = Simulator::new(Profile::default());
    let module = gpu.load(text)?;
    let buffer = gpu.allocate(4096, MemoryKind::Device, 0)?;
    gpu.poke(buffer, &[0; 4096])?;
    for name in gpu.kernel_names(module) {
        let (kernel, parameters) = (gpu.kernel(module, &name)?, [buffer; 8]);
        let mut launch = Launch::new(kernel, [1; 3], [33, 1, 1], bytemuck::cast_slice(&parameters));
        launch.max_warp_instructions = 300;
        gpu.launch(launch)?;
    }
    Ok(())
}

/// What replaces a token: other tokens, and things that sit at the edges of the grammar.
const DEBRIS: &str = "{ } ( ) [ ] , ; : | @ ! - + < > = \" /* // _ 0 -1 4294967295 99999999999999999999 0x 0f3F 1e+ é \0 \
    .reg .param .v4 .b8 .pred .b128 .f16x2 .u64 .f64 .s16 .align .loc .func .local .shared %r1 %rd1 %p1 %SP %tid.w a0.b9 ret";

#[derive(Clone, Debug)]
enum Damage {
    Cut,
    Delete,
    Replace(Index),
    Insert(Index),
    /// With a token from elsewhere in the text.
    Swap(Index),
}

fn damage() -> impl Strategy<Value = (Index, Damage)> {
    let index = any::<Index>;
    let kinds = prop_oneof![
        1 => Just(Damage::Cut),
        4 => Just(Damage::Delete),
        8 => index().prop_map(Damage::Replace),
        4 => index().prop_map(Damage::Insert),
        8 => index().prop_map(Damage::Swap),
    ];
    (index(), kinds)
}

fn damaged(text: &str, edits: &[(Index, Damage)]) -> String {
    let debris: Vec<_> = DEBRIS.split(' ').collect();
    let word = |c: char| c.is_alphanumeric() || "_$%".contains(c);
    let mut tokens: Vec<&str> = Vec::new();
    let mut start = 0;
    for ((at, next), previous) in text.char_indices().skip(1).zip(text.chars()) {
        if !next.is_whitespace() && !(word(next) && (word(previous) || previous == '.')) {
            tokens.push(&text[std::mem::replace(&mut start, at)..at]);
        }
    }
    tokens.push(&text[start..]);
    let mut tokens: Vec<String> = tokens.into_iter().map(String::from).collect();
    for (at, damage) in edits {
        let at = at.index(tokens.len());
        let space = tokens[at][tokens[at].trim_end().len()..].to_owned();
        match damage {
            Damage::Cut => tokens.truncate(at + 1),
            Damage::Delete => tokens[at] = space,
            Damage::Replace(with) => tokens[at] = format!("{}{space}", with.get(&debris)),
            Damage::Insert(new) => tokens.insert(at, new.get(&debris).to_string()),
            Damage::Swap(with) => tokens[at] = format!("{}{space}", with.get(&tokens).trim_end()),
        }
    }
    tokens.concat()
}

fn assert_survives(text: &str) {
    if let Err(Error::Syntax { line, .. } | Error::Unsupported { line, .. }) = exercise(text) {
        assert!((1..=text.lines().count() + 1).contains(&(line as usize)), "line {line}");
    }
}

fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        max_shrink_iters: 16,
        ..Config::default()
    }
}

#[test]
fn damaged_modules_never_panic() {
    let texts = BUILDS.map(|build| ptx("correct.cu", build));
    let texts = texts.each_ref().map(|text| text.split_once(".section").map_or(&text[..], |parts| parts.0));
    proptest!(config(100), |(which in 0..2usize, edits in prop::collection::vec(damage(), 1..3))| {
        assert_survives(&damaged(texts[which], &edits));
    });
}

#[test]
fn damaged_instructions_never_panic() {
    let modules = sample_modules();
    proptest!(config(6000), |(which in any::<Index>(), edits in prop::collection::vec(damage(), 1..3))| {
        let [before, instruction, after] = which.get(&modules);
        assert_survives(&format!("{before}{}{after}", damaged(instruction, &edits)));
    });
}

fn kernel(body: &str) -> String {
    format!(".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {{\n.reg .b32 r<4>;\n{body}\n}}")
}

#[test]
fn mistakes_are_reported_at_their_line() {
    let nested = ["{", "!", "[", "("].map(|open| format!("mov.b32 r0, {}", open.repeat(100_000)));
    let mistakes =
        ["add.s32 r0, r1;", "mov.b32 r4, 0;", "bra nowhere;", "mov.b32 1, r0;", ".reg .b32 x<4000000000>;"];
    for body in mistakes.into_iter().chain(nested.iter().map(String::as_str)).chain([&*"{".repeat(100_000)]) {
        let result = exercise(&kernel(body));
        assert!(matches!(result, Err(Error::Syntax { line: 6, .. })), "{result:?}");
    }
}

#[test]
fn what_is_lacking_is_named_when_a_thread_reaches_it() {
    for (body, name) in [
        ("wgmma.fence.sync.aligned;", "wgmma.fence.sync.aligned"),
        ("add.novel.s32 r0, r1, r2;", "add.novel.s32"),
        ("min.f32 r0, r1, r2, r3;", "min.f32"),
        ("mov.u32 r0, %clusterid.x;", "%clusterid.x"),
    ] {
        assert!(
            matches!(exercise(&kernel(body)), Err(Error::Unsupported { line: 6, feature, .. }) if feature == name),
            "{body}"
        );
        assert_eq!(exercise(&kernel(&format!("ret; {body}"))), Ok(()));
    }
}
