use warpwright_check::Verdict;

use super::FrameworkProject;
use crate::marks;

#[test]
fn faults_are_shown_at_their_python_lines_and_the_users_cache_is_left_alone() {
    let Some(project) = FrameworkProject::copy_of("triton") else { return };
    let run = project.check("pytest --numprocesses 2");
    let (uses, faults): (Vec<_>, Vec<_>) =
        marks("projects/triton/test_kernels.py").into_iter().partition(|(mark, _)| mark == "use");
    for (kind, line) in faults {
        assert!(run.names(&kind, line), "no {kind} at line {line}:\n{}{}", run.stdout, run.text);
    }

    // A worker ends well even if its test fails.
    let run = project.check("pytest --numprocesses 1 -k short_grid");
    assert!(run.names("uninitialized-read", uses[0].1), "{}", run.text);

    // The same kernel in another folder is shown there.
    drop(project);
    let other = FrameworkProject::copy_of("triton").unwrap();
    assert!(other.check("pytest -k double").text.contains("tl.store(values + at"));

    let mended = other.check("FIXED=1 TRITON_CACHE_DIR=own pytest && test ! -e own");
    assert_eq!(mended.report.verdict(), Verdict::Clean, "{}{}", mended.stdout, mended.text);
    assert_eq!(mended.findings("warning"), []);
}
