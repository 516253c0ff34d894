//! Tries a range of generated programs, and shrinks the first of each kind of disagreement.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Range;

use crate::judge::verdict::Disagreement;

/// The numbers of cores that the simulator is given. No finding may depend on them.
pub const THREADS: [usize; 3] = [1, 2, 7];

/// The kinds of edge, idiom and verdict that a program had.
pub type Features = BTreeSet<&'static str>;

pub trait Generated: Display + Sized {
    fn new(seed: u64) -> Self;

    /// The programs that lack one part of this one.
    fn smaller(&self) -> impl Iterator<Item = Self>;

    /// Runs it, and holds the checker's verdict against the oracle's. `verbose` prints both.
    fn judge(&self, verbose: bool) -> Result<Features, Disagreement>;
}

/// Each of the `features` must occur among the `usual` seeds, or agreement would prove nothing about it.
pub fn assert_agreement<P: Generated>(usual: Range<u64>, features: &[&str]) {
    let seeds = chosen_seeds().unwrap_or(usual.clone());
    let verbose = seeds.end - seeds.start == 1;
    let (mut seen, mut failures) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, Vec<u64>>::new());
    for (seed, verdict) in judge_all::<P>(seeds.clone(), verbose) {
        match verdict {
            Ok(features) => features.into_iter().for_each(|feature| *seen.entry(feature).or_default() += 1),
            Err(disagreement) => failures.entry(disagreement.kind).or_default().push(seed),
        }
    }
    println!("Seeds {seeds:?}; the programs with each feature: {seen:#?}");
    for (kind, seeds) in &failures {
        let (program, disagreement) = shrink(P::new(seeds[0]), kind);
        let first_seeds = &seeds[..seeds.len().min(20)];
        println!("==== {kind}: {} programs, the first {first_seeds:?}", seeds.len());
        println!("Seed {}, shrunk:\n{program}\n{}\n", seeds[0], disagreement.detail);
    }
    assert!(failures.is_empty(), "the checker and the oracle disagree");
    let unseen: Vec<_> = features.iter().filter(|&feature| !seen.contains_key(feature)).collect();
    assert!(seeds != usual || unseen.is_empty(), "no program had {unseen:?}");
}

/// The verdict on each seed, from all cores.
fn judge_all<P: Generated>(
    seeds: Range<u64>,
    verbose: bool,
) -> BTreeMap<u64, Result<Features, Disagreement>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let judge = |seed: u64| {
        let program = P::new(seed);
        if verbose {
            println!("{program}");
        }
        (seed, program.judge(verbose))
    };
    std::thread::scope(|scope| {
        let share = |first: usize| seeds.clone().skip(first).step_by(cores).map(judge);
        let workers: Vec<_> =
            (0..cores).map(share).map(|share| scope.spawn(|| Vec::from_iter(share))).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("ORACLE_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("ORACLE_SEEDS is a seed, or FIRST..END");
    Some(match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    })
}

fn shrink<P: Generated>(mut program: P, kind: &str) -> (P, Disagreement) {
    let still_fails = |smaller: &P| smaller.judge(false).is_err_and(|disagreement| disagreement.kind == kind);
    loop {
        let Some(smaller) = program.smaller().find(still_fails) else { break };
        program = smaller;
    }
    let disagreement = program.judge(false).expect_err("every run repeats exactly");
    (program, disagreement)
}
