use warpwright_check::Verdict;

use super::FrameworkProject;
use crate::marks;

#[test]
fn faults_are_shown_at_their_python_lines_and_the_users_cache_is_left_alone() {
    let Some(project) = FrameworkProject::copy_of("triton") else { return };
    let run = project.check("pytest --numprocesses 2");
    for (kind, line) in marks("projects/triton/test_kernels.py") {
        assert!(run.names(&kind, line), "no {kind} at line {line}:\n{}{}", run.stdout, run.text);
    }

    let mended = project.check("FIXED=1 TRITON_CACHE_DIR=own pytest && test ! -e own");
    assert_eq!(mended.report.verdict(), Verdict::Clean, "{}{}", mended.stdout, mended.text);
    assert_eq!(mended.findings("warning"), []);
}
