//! Commands that build and run projects.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use warpwright_check::Verdict;

use crate::{Run, marks, path_of, try_check};

/// A folder for a command to work in, with a space in its name.
pub struct Project(pub TempDir);

impl Project {
    pub fn empty() -> Self {
        Project(tempfile::Builder::new().prefix("my project ").tempdir().unwrap())
    }

    pub fn copy_of(name: &str) -> Self {
        let project = Project::empty();
        for entry in fs::read_dir(Path::new("tests/projects").join(name)).unwrap() {
            project.add(&entry.unwrap().path());
        }
        project
    }

    fn add(&self, file: &Path) {
        fs::copy(file, self.0.path().join(file.file_name().unwrap())).unwrap();
    }

    pub fn check(&self, script: &str) -> Run {
        self.check_with(script, false)
    }

    pub fn check_with(&self, script: &str, keep_going: bool) -> Run {
        let run = try_check(&[], |options| {
            options.keep_going = keep_going;
            options.arguments = ["sh", "-c", &format!("cd \"$0\" && {script}")].map(Into::into).into();
            options.arguments.push(self.0.path().into());
        });
        run.unwrap()
    }
}

#[test]
fn a_makefile_builds_in_one_check_and_runs_in_another() {
    let project = Project::copy_of("make");
    assert_eq!(project.check("make scale").report.verdict(), Verdict::Clean);
    let run = project.check("./scale");
    run.assert_names_a_mark_of("projects/make/scale");
    assert!(run.text.contains("device buffer `values`"), "{}", run.text);

    let mended = project.check("make -s -B DEFINES=-DFIXED");
    mended.assert_clean("ok\n");
    assert!(mended.text.contains("the longest launch"), "{}", mended.text);
}

#[test]
fn cmake_links_device_code_across_libraries_and_ctests_findings_are_merged() {
    if Command::new("cmake").arg("--version").output().is_err() {
        return eprintln!("skipped: cmake is not installed");
    }
    let project = Project::copy_of("cmake");
    let script = |flags| {
        format!(
            "cmake -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_FLAGS={flags} && make -C out && ctest --test-dir out -j 2"
        )
    };
    let run = project.check(&script(""));
    run.assert_names_a_mark_of("projects/cmake/smooth");
    assert_eq!(run.findings("error").iter().filter(|(kind, _)| kind == "race").count(), 1, "{}", run.text);
    let mended = project.check(&script("-DFIXED"));
    assert_eq!(mended.report.verdict(), Verdict::Clean, "{}{}", mended.stdout, mended.text);
}

#[test]
fn a_script_keeps_the_hosts_accesses_the_streams_and_the_cards_limits() {
    let project = Project::empty();
    for name in ["rows_then_readback", "digit_block_registers"] {
        let case = format!("cases/ordering/{name}");
        project.add(&path_of(&case));
        project.check(&format!("nvcc -O2 {name}.cu && ./a.out")).assert_names_a_mark_of(&case);
    }
    let case = "cases/ordering/forgotten_stream_argument";
    project.add(&path_of(case));
    let script = "nvcc --default-stream per-thread -DFIXED forgotten_stream_argument.cu && ./a.out";
    project.check(script).assert_clean("ok\n");
}

#[test]
fn an_archive_and_a_library_that_python_loads_are_checked() {
    let project = Project::copy_of("make");
    let script = "nvcc -lib scale.cu -o libscale.a && nvcc main.cpp -L. -lscale && ./a.out";
    project.check(script).assert_names_a_mark_of("projects/make/scale");

    let build = "nvcc -shared -Xcompiler -fPIC -Dmain=run main.cpp scale.cu -o libscale.so";
    let run = project
        .check(&format!("{build} && python3 -c 'import ctypes; ctypes.CDLL(\"./libscale.so\")._Z3runv()'"));
    run.assert_names_a_mark_of("projects/make/scale");
    assert!(run.text.contains("device buffer `values`"), "{}", run.text);
}

#[test]
fn nvidias_libraries_link_and_what_they_lack_is_named() {
    let project = Project::empty();
    let source = "#include <cublasLt.h>\n#include <cublas_v2.h>\nint main(int argc, char**) { cublasHandle_t blas; \
                  return cublasCreate(&blas) || (argc > 1 && cublasLtMatmulDescDestroy(0)); }";
    fs::write(project.0.path().join("blas.cpp"), source).unwrap();
    project.check("g++ blas.cpp -lcublas -lcublasLt -lcufft && ./a.out").assert_clean("");
    let missing = "echo '#include <cufft_absent.h>' > fft.cu && nvcc -c fft.cu";
    for (script, words) in [("./a.out more", "`cublasLtMatmulDescDestroy`"), (missing, "`cufft_absent.h`")] {
        let run = project.check(script);
        assert!(run.report.verdict() == Verdict::Incomplete && run.text.contains(words), "{}", run.text);
    }
}

#[test]
fn a_project_gets_what_cuda_has_dropped() {
    let project = Project::empty();
    project.add(&path_of("programs/old_tutorial"));
    let run = project.check("nvcc old_tutorial.cu && ./a.out");
    run.assert_clean("ok\n");
    assert!(run.text.contains("a header supplied what CUDA has dropped"), "{}", run.text);
}

#[test]
fn keeping_going_finds_what_a_fatal_fault_would_hide() {
    let project = Project::empty();
    project.add(&path_of("programs/two_tests"));
    assert_eq!(project.check("nvcc two_tests.cu && ./a.out").findings("error").len(), 1);
    let run = project.check_with("./a.out", true);
    assert!(marks("programs/two_tests").iter().all(|(kind, line)| run.names(kind, *line)), "{}", run.text);
}

#[test]
fn a_program_that_was_built_outside_is_no_pass() {
    let project = Project::copy_of("make");
    let nvcc = warpwright_toolkit::nvcc().unwrap();
    let mut build = Command::new(&nvcc);
    build
        .current_dir(project.0.path())
        .args(["main.cpp", "scale.cu", "-L"])
        .arg(nvcc.with_file_name("../lib"));
    assert!(build.status().unwrap().success());
    let run = project.check("./a.out");
    assert_eq!(run.report.verdict(), Verdict::Incomplete, "{}", run.text);
    assert!(run.text.contains("`a.out` was not checked") && run.text.contains("build it"), "{}", run.text);
}

#[test]
fn a_command_that_fails_or_does_no_cuda_is_no_pass() {
    let project = Project::empty();
    assert_eq!(project.check("nvcc --version").report.verdict(), Verdict::Incomplete);
    assert_eq!(project.check("echo 'int x' > typo.cu && nvcc -c typo.cu").report.verdict(), Verdict::Failed);
}
