//! Graphs, pools, several cards and cuBLAS.

use std::fs;
use std::time::Duration;

use warpwright_check::{Error, Program, Verdict};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Run, check, marks, options_for, path_of, run, try_check};

/// A program that runs the scenario which its arguments name.
struct Scenarios(Program, &'static str);

impl Scenarios {
    fn build(name: &'static str) -> Self {
        Scenarios(Program::build(&options_for(&[path_of(name)])).unwrap(), name)
    }

    fn run(&self, arguments: &[&str], budget: Option<Duration>) -> Run {
        let mut options = options_for(&[path_of(self.1)]);
        (options.arguments, options.budget) = (arguments.iter().map(Into::into).collect(), budget);
        run(&options, |options| self.0.check(options, &mut |_| {})).unwrap()
    }

    /// Each mark is a scenario and the kind of its error. Returns the reports.
    fn assert_each_is_found_and_mended(&self) -> String {
        let mut reports = String::new();
        for (mark, line) in marks(self.1) {
            let (scenario, kind) = mark.split_once(' ').unwrap();
            let faulty = self.run(&[scenario], None);
            assert!(faulty.names(kind, line), "no {mark} at line {line}:\n{}", faulty.text);
            self.run(&[scenario, "mended"], None).assert_clean("ok\n");
            reports += &faulty.text;
        }
        reports
    }
}

#[track_caller]
fn assert_prints_as_on_a_card(name: &str) {
    let run = check(name, |_| {});
    let recorded = fs::read_to_string(path_of(name).with_extension("txt")).unwrap();
    // cuBLAS prints a line of its own for an illegal argument.
    let recorded: Vec<_> = recorded.lines().filter(|line| !line.starts_with(" ** On entry")).collect();
    let differences: Vec<_> =
        run.stdout.lines().zip(&recorded).filter(|(ours, real)| ours != *real).collect();
    assert_eq!(
        (differences, run.stdout.lines().count()),
        (vec![], recorded.len()),
        "{}",
        run.json["incomplete"]
    );
}

#[test]
fn captures_graphs_and_pools_get_an_h200s_answers() {
    assert_prints_as_on_a_card("programs/graph_codes");
}

#[test]
fn cublas_gives_the_results_of_nvidias() {
    assert_prints_as_on_a_card("programs/blas_answers");
}

#[test]
fn faults_of_graphs() {
    let program = Scenarios::build("programs/graph_faults");
    let reports = program.assert_each_is_found_and_mended();
    assert!(reports.contains("`ramp` and `twice`, which no edge of a graph orders, race"), "{reports}");
    program.run(&["fallback", "mended"], None).assert_clean("ok\n");

    let verdicts = (1..=40).map(|seed| {
        let (script, is_ordered) = random_graph(seed);
        let run = program.run(&script.iter().map(String::as_str).collect::<Vec<_>>(), None);
        let expected = if is_ordered { Verdict::Clean } else { Verdict::Faulty };
        assert_eq!(run.report.verdict(), expected, "{script:?}\n{}", run.text);
        is_ordered
    });
    assert!((10..=30).contains(&verdicts.filter(|&is_ordered| is_ordered).count()));
}

/// The nodes of a graph with one writer and one reader, and whether a path joins the two.
fn random_graph(seed: u64) -> (Vec<String>, bool) {
    const NODES: usize = 9;
    let mut draws = (0..).map(|count: u64| xxh3_64_with_seed(&count.to_le_bytes(), seed) as usize);
    let mut below = |limit: usize| draws.next().unwrap() % limit;
    let (early, late, mut roles) = (below(4), 5 + below(4), ['w', 'r']);
    roles.rotate_left(below(2));
    let (mut script, mut follows_early) = (Vec::new(), [false; NODES]);
    for node in 0..NODES {
        let letter =
            [early, late].iter().position(|&at| at == node).map_or(['k', 'e'][below(2)], |at| roles[at]);
        let mut word = String::from(if below(3) == 0 { letter.to_ascii_uppercase() } else { letter });
        follows_early[node] = node == early;
        for earlier in (0..node).filter(|_| below(10) < 3) {
            word += &earlier.to_string();
            follows_early[node] |= follows_early[earlier];
        }
        script.push(word);
    }
    (script, follows_early[late])
}

#[test]
fn faults_across_cards() {
    let reports = Scenarios::build("programs/device_faults").assert_each_is_found_and_mended();
    assert!(reports.contains("which is on device 0, from device 1 without peer access"), "{reports}");
    let none = try_check(&[path_of("programs/device_faults")], |options| options.devices = 0);
    assert!(matches!(none, Err(Error::Usage(message)) if message.contains("--devices")));
}

#[test]
fn faults_with_cublas_and_its_limits() {
    let program = Scenarios::build("programs/blas_faults");
    program.assert_each_is_found_and_mended();
    let unsupported = program.run(&["other"], None);
    let over_budget = program.run(&["order", "mended"], Some(Duration::from_micros(1)));
    for (run, words) in [(unsupported, "`cublasSsyrk"), (over_budget, "the budget")] {
        assert_eq!((run.report.verdict(), run.stdout.as_str()), (Verdict::Incomplete, ""), "{}", run.text);
        assert!(run.text.contains(words), "{}", run.text);
    }
}
