use warpwright_check::Verdict;

use super::FrameworkProject;
use crate::marks;

fn line_of(file: &str, mark: &str) -> u64 {
    marks(&format!("projects/torch/{file}")).into_iter().find(|(word, _)| word == mark).unwrap().1
}

#[test]
fn pytorchs_own_operators_work_on_the_device_and_cause_no_finding() {
    let Some(project) = FrameworkProject::copy_of("torch") else { return };
    let run = project.check("pytest test_device.py");
    assert_eq!(run.report.verdict(), Verdict::Clean, "{}{}", run.stdout, run.text);
    assert_eq!(run.findings("warning"), []);
}

#[test]
fn an_installed_extensions_faults_are_shown_in_its_kernel_and_in_python() {
    let Some(project) = FrameworkProject::copy_of("torch") else { return };
    let built = project.check("pip install --quiet --no-build-isolation --target installed .");
    assert_eq!(built.report.verdict(), Verdict::Clean, "{}", built.text);
    let check = |fault| project.check(&format!("PYTHONPATH=installed python use_scale.py {fault}"));
    check("none").assert_clean("ok\n");

    let (access, launch) = (line_of("scale.cu", "access"), line_of("use_scale.py", "launch"));
    for (fault, kind) in [("bounds", "out-of-bounds"), ("host", "invalid-pointer"), ("stream", "race")] {
        let run = check(fault);
        assert!(run.names(kind, access) && run.names(kind, launch), "{}", run.text);
    }
    let run = check("grid");
    assert!(run.names("uninitialized-read", line_of("use_scale.py", "use")), "{}", run.text);
}

#[test]
fn an_inline_extensions_fault_is_shown_in_its_python_file() {
    let Some(project) = FrameworkProject::copy_of("torch") else { return };
    project.check("python inline.py").assert_names_a_mark_of("projects/torch/inline.py");
    project.check("python inline.py mended").assert_clean("63.0\n");
}
