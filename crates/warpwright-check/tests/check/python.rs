//! The start-up hook, in a Python with no framework.

use std::fs;

use warpwright_check::Verdict;

use crate::commands::Project;
use crate::marks;

impl Project {
    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

#[test]
fn a_forked_workers_fault_is_shown_at_its_python_lines_and_the_exit_is_no_leak() {
    let project = Project::copy_of("ctypes");
    let run = project.check("python3 workers.py wrong");
    let lines = marks("projects/ctypes/workers.py");
    let [(_, allocation), (kind, fault)] = &lines[..] else { panic!() };
    assert!(run.names(kind, *fault) && run.names(kind, *allocation), "{}", run.text);
    assert!(!run.text.contains("multiprocessing/"), "{}", run.text);

    let mended = project.check("python3 workers.py");
    mended.assert_clean("");
    assert_eq!(mended.findings("warning"), []);
}

#[test]
fn the_users_own_sitecustomize_still_runs() {
    let project = Project::copy_of("ctypes");
    project.write("own/sitecustomize.py", "print('own')\nname = 'kept'");
    let script = "PYTHONPATH=own python3 -c 'import sitecustomize as s, workers; print(s.name)'";
    project.check(script).assert_clean("own\nkept\n");
}

#[test]
fn a_framework_that_its_hook_does_not_fit_is_no_pass() {
    let project = Project::copy_of("ctypes");
    project.write("jax/__init__.py", "");
    project.write("jax/_src/xla_bridge.py", "");
    let run = project.check("PYTHONPATH=. python3 -c 'import jax._src.xla_bridge, workers; print(1)'");
    assert_eq!((run.report.verdict(), run.stdout.as_str()), (Verdict::Incomplete, "1\n"), "{}", run.text);
    assert!(run.text.contains("does not fit this version of `jax._src.xla_bridge`"), "{}", run.text);
}
