//! The breadth of the runtime, and the faults that the cases leave out.

use std::fs;

use serde_json::{Value, json};

use crate::{Run, check, fixed, marks};

/// Every marked line is named with its kind, and every error is at a marked line.
fn check_all_marks(name: &str) -> Run {
    let (run, marks) = (check(name, |_| {}), marks(name));
    for (kind, line) in &marks {
        assert!(run.names(kind, *line), "no {kind} at line {line}:\n{}", run.text);
    }
    for (kind, lines) in run.findings("error") {
        let is_marked = marks.iter().any(|(marked, line)| *marked == kind && lines.contains(line));
        assert!(is_marked, "an unmarked {kind} at {lines:?}:\n{}", run.text);
    }
    run
}

#[test]
fn everyday_faults_of_kernels() {
    insta::assert_snapshot!(check_all_marks("programs/kernel_faults").text);
}

#[test]
fn everyday_faults_of_host_code_in_each_format() {
    let run = check_all_marks("programs/host_faults");
    insta::assert_snapshot!(run.text);
    assert_eq!(run.json["exit_status"], 139);

    let sarif: Value = serde_json::from_str(&run.report.sarif()).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), run.findings("error").len());
    assert_eq!((&results[0]["ruleId"], &results[0]["level"]), (&json!("race"), &json!("error")));
    let place =
        json!({"artifactLocation": {"uri": "tests/programs/host_faults.cu"}, "region": {"startLine": 16}});
    assert_eq!(results[0]["locations"][0]["physicalLocation"], place);
}

#[test]
fn host_crashes_are_traced_to_their_lines() {
    let expected = [
        ("recursion", "stack-overflow", "recursion"),
        ("variable-length", "stack-overflow", "64,000,000 bytes"),
        ("thread", "stack-overflow", "`frame`"),
        ("null", "host-crash", "null"),
        ("short-buffer", "out-of-bounds", "heap block that has 100"),
    ];
    for ((how, kind, words), (mark, line)) in expected.into_iter().zip(marks("programs/host_crashes")) {
        assert_eq!(how, mark);
        let run = check("programs/host_crashes", |options| options.arguments = vec![how.into()]);
        assert!(run.names(kind, line) && run.text.contains(words), "{}", run.text);
    }
}

#[test]
fn the_runtime_serves_a_sound_program() {
    let run = check("programs/clean_runtime_tour", |options| options.arguments = vec!["two words".into()]);
    run.assert_clean("host two words\nkernel 2\nok\n");
    assert_eq!(run.findings("warning"), []);
}

#[test]
fn thrust_and_cub_sum_scan_and_sort() {
    check("programs/clean_thrust_and_cub", |_| {}).assert_clean("ok\n");
}

#[test]
fn a_fault_in_a_library_is_at_the_users_call_with_the_headers_line_after_it() {
    for finding in check_all_marks("programs/library_faults").json["findings"].as_array().unwrap() {
        let files: Vec<_> =
            finding["locations"].as_array().unwrap().iter().map(|at| at["file"].as_str().unwrap()).collect();
        assert!(files[0].ends_with("library_faults.cu"), "{files:?}");
        assert!(files.iter().any(|file| file.contains("/cub/")), "{files:?}");
    }
}

#[test]
fn errors_have_the_codes_of_a_real_card() {
    let run = check("programs/error_codes", |options| options.gpu = "h100".into());
    let recorded = fs::read_to_string("tests/programs/error_codes.txt").unwrap();
    let differences: Vec<_> =
        run.stdout.lines().zip(recorded.lines()).filter(|(ours, real)| ours != real).collect();
    assert_eq!((differences, run.stdout.lines().count()), (vec![], recorded.lines().count()));
}

#[test]
fn subtle_faults_are_found_and_their_mends_are_clean() {
    check_all_marks("programs/subtle_faults");
    check("programs/subtle_faults", fixed).assert_clean("ok\n");
}

#[test]
fn a_missing_barrier_is_an_error_even_if_all_tiles_are_equal() {
    let run = check("programs/subtle_faults", |options| options.nvcc_flags.push("-DUNIFORM".into()));
    let (kind, line) = &marks("programs/subtle_faults")[0];
    assert!(run.names(kind, *line), "{}", run.text);
}
