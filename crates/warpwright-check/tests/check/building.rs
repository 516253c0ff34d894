//! Several sources, old code, and programs that cannot be built or run here.

use std::fs;

use warpwright_check::{Error, Verdict};

use crate::{Run, check, try_check};

/// Writes files into a folder with a space in its name, and checks all but the headers.
fn check_files(files: &[(&str, &str)], flags: &[&str]) -> Result<Run, Error> {
    let folder = tempfile::Builder::new().prefix("my project ").tempdir().unwrap();
    let mut sources = Vec::new();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
        sources.extend(Some(folder.path().join(name)).filter(|_| !name.ends_with(".h")));
    }
    try_check(&sources, |options| {
        options.nvcc_flags = flags.iter().map(|flag| flag.to_string()).collect();
        options.nvcc_flags.push(format!("-I{}", folder.path().display()));
    })
}

#[test]
fn several_sources_link_their_device_code_and_faults_name_the_right_file() {
    let files = [
        ("main.cpp", "void run();\nint main() { run(); }"),
        ("store.h", "__device__ void store(int* to);"),
        ("store.cu", "#include <store.h>\n\n__device__ void store(int* to) { to[AT] = 1; }"),
        (
            "kernel.cu",
            "#include <store.h>\n__global__ void k(int* to) { store(to); }\n\
             void run() { int* d; cudaMalloc(&d, 8); k<<<1, 1>>>(d); }",
        ),
    ];
    let run =
        check_files(&files, &["-O3", "-rdc=true", "-DAT=2", "-lcudart", "--default-stream", "per-thread"])
            .unwrap();
    let first = &run.json["findings"][0]["locations"][0];
    assert!(first["file"].as_str().unwrap().ends_with("/store.cu") && first["line"] == 3, "{}", run.text);
}

#[test]
fn the_hosts_accesses_are_followed_when_only_a_header_shares_memory() {
    let files = [
        ("share.h", "inline int* share() { int* p; cudaMallocManaged(&p, 4); return p; }"),
        (
            "main.cu",
            "#include <share.h>\n__global__ void k(int* p) { *p = 1; }\n\
             int main() { int* p = share(); k<<<1, 1>>>(p);\n return *p; }",
        ),
    ];
    let run = check_files(&files, &[]).unwrap();
    assert!(run.names("race", 4), "{}", run.text);
}

#[test]
fn old_code_runs_with_a_note_and_warnings() {
    let run = check("programs/old_tutorial", |_| {});
    run.assert_clean("ok\n");
    assert!(run.text.contains("`cudaThreadSynchronize` (now cudaDeviceSynchronize)"), "{}", run.text);
    assert_eq!(
        run.findings("warning"),
        [("uninitialized-read".to_owned(), vec![7, 6]), ("leak".to_owned(), vec![17])]
    );
}

#[test]
fn texture_references_get_their_rewrite() {
    let error = check_files(&[("old.cu", "texture<float, 2> image;\nint main() {}")], &[]).err().unwrap();
    assert!(
        matches!(&error, Error::Unavailable(text) if text.contains("cudaCreateTextureObject")),
        "{error}"
    );
}

#[test]
fn a_compile_error_is_in_nvccs_words() {
    let error = check_files(&[("typo.cu", "int main() { return 0 }")], &[]).err().unwrap();
    assert!(matches!(&error, Error::Build(text) if text.contains("typo.cu(1): error")), "{error}");
}

#[test]
fn an_unsupported_call_is_named_when_it_is_reached() {
    let source = "#include <cstdio>\nint main(int argc, char**) {\n  if (argc > 1) cudaIpcCloseMemHandle(nullptr);\n  \
                  puts(\"so far\");\n  cudaIpcMemHandle_t handle;\n  cudaIpcGetMemHandle(&handle, 0);\n}";
    let run = check_files(&[("share.cu", source)], &[]).unwrap();
    assert_eq!((run.report.verdict(), run.stdout.as_str()), (Verdict::Incomplete, "so far\n"));
    assert!(run.text.contains("`cudaIpcGetMemHandle`") && run.text.contains("share.cu:6"), "{}", run.text);
}
