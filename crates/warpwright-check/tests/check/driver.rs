//! The driver API and NVRTC.

use std::fs;
use std::process::Command;

use warpwright_check::Verdict;

use crate::commands::Project;
use crate::{path_of, try_check};

#[test]
fn a_program_on_the_driver_api_is_checked() {
    let project = Project::copy_of("driver");
    let build = "nvcc -cubin kernels.cu && g++ -g driver.cpp -lcuda -lcudart -lnvrtc -o driver";
    project.check(&format!("{build} && ./driver tour kernels.cubin")).assert_clean("ok\n");
    let run = |choice| project.check(&format!("./driver {choice} kernels.cubin"));

    let overrun = run("overrun");
    overrun.assert_names_a_mark_of("projects/driver/kernels");
    assert!(overrun.text.contains("device buffer `values`"), "{}", overrun.text);
    let race = run("race").text;
    assert!(race.contains("`cuMemsetD32` and `scale`") && race.contains("cuStreamWaitEvent"), "{race}");
    let unloaded = run("unloaded").text;
    assert!(
        unloaded.contains("been unloaded") && unloaded.contains("CUDA_ERROR_INVALID_HANDLE"),
        "{unloaded}"
    );
    assert!(run("short").text.contains("8 bytes of arguments, and the kernel takes 12"));
    let unsupported = run("unsupported");
    assert_eq!(unsupported.report.verdict(), Verdict::Incomplete);
    assert!(unsupported.text.contains("`cuIpcGetMemHandle`"), "{}", unsupported.text);

    let compiled = run("compile");
    compiled.assert_names_a_mark_of("projects/driver/driver.cpp");
    assert!(compiled.text.contains("{ values[-1] = 2; }"), "{}", compiled.text);

    // The file holds what an H200 answered, with driver 580.
    assert_eq!(run("codes").stdout, fs::read_to_string(path_of("projects/driver/codes.txt")).unwrap());

    let mut outside = Command::new(warpwright_toolkit::nvcc().unwrap());
    outside.current_dir(project.0.path()).args(["-cubin", "kernels.cu"]);
    assert!(outside.status().unwrap().success());
    let real = run("tour");
    assert_eq!(real.report.verdict(), Verdict::Incomplete);
    assert!(real.text.contains("compiled outside the checker"), "{}", real.text);
}

#[test]
fn sources_may_use_the_driver_api() {
    let run =
        try_check(&[path_of("programs/driver_ptx.cpp")], |options| options.nvcc_flags.push("-lcuda".into()));
    run.unwrap().assert_clean("42\n");
}

#[test]
fn a_numba_that_the_hook_does_not_fit_is_no_pass() {
    let project = Project::empty();
    let fake =
        "mkdir -p numba/cuda && touch numba/__init__.py numba/cuda/__init__.py numba/cuda/dispatcher.py";
    let run =
        project.check(&format!("{fake} && python3 -S -c 'import sitecustomize, numba.cuda.dispatcher'"));
    assert_eq!(run.report.verdict(), Verdict::Incomplete);
    assert!(run.text.contains("does not fit this version of `numba.cuda.dispatcher`"), "{}", run.text);
}
