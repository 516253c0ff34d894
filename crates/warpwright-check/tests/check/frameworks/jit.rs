//! Frameworks that compile their kernels as they run, and launch them through the driver API.

use warpwright_check::Verdict;

use super::FrameworkProject;
use crate::Run;

/// Checks a project with its faults, which it must name in `file`, and then mended.
fn check_twins(project: &FrameworkProject, file: &str, script: &str) -> Run {
    let faulty = project.check(script);
    faulty.assert_names_a_mark_of(&format!("projects/{file}"));
    let mended = project.check(&format!("export FIXED=1 && {script}"));
    assert_eq!(mended.report.verdict(), Verdict::Clean, "{}{}", mended.stdout, mended.text);
    assert_eq!(mended.findings("warning"), [], "{}", mended.text);
    assert!(mended.stdout.contains("ok") || mended.stdout.contains("passed"), "{}", mended.stdout);
    faulty
}

#[test]
fn numba() {
    let Some(project) = FrameworkProject::copy_of("numba") else { return };
    let run = check_twins(&project, "numba/test_kernels.py", "pytest -q");
    assert!(run.text.contains("`reverse` race on shared variable `tile`"), "{}", run.text);
    assert_eq!(project.check("find . -name '*.nb[ic]'").stdout, "");
}

#[test]
fn cuda_core() {
    let Some(project) = FrameworkProject::copy_of("cuda_core") else { return };
    check_twins(&project, "cuda_core/saxpy.py", "python saxpy.py");
}

#[test]
fn cudarc() {
    let Some(project) = FrameworkProject::copy_of("cudarc") else { return };
    check_twins(&project, "cudarc/squares.rs", "cargo test --quiet --target-dir target");
}

#[test]
fn pycuda() {
    let Some(project) = FrameworkProject::copy_of("pycuda") else { return };
    if project.check("python -c 'import pycuda; print(1)' 2> /dev/null").stdout.is_empty() {
        return eprintln!("skipped: PyCUDA has no wheel, and is not installed");
    }
    check_twins(&project, "pycuda/transpose.py", "python transpose.py");
}
