//! Graphs, pools, several cards and cuBLAS.

use std::fs;
use std::time::Duration;

use warpwright_check::{Error, Program, Verdict};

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
    let reports = Scenarios::build("programs/graph_faults").assert_each_is_found_and_mended();
    assert!(reports.contains("`ramp` and `twice`, which no edge of a graph orders, race"), "{reports}");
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
