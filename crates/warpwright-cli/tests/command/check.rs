//! `check` as a command. Its own crate tests what it finds.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;

use crate::Folder;

const PROGRAM: &str = r#"#include <cstdio>
__global__ void store(int* to, int at) { to[at] = 1; }
int main(int, char** argv) {
    int at, *buffer;
    std::scanf("%d", &at);
    std::printf("%s\n", argv[1]);
    std::fputs("own words\n", stderr);
    cudaMalloc(&buffer, COUNT * sizeof(int));
    store<<<1, 1>>>(buffer, at);
    cudaFree(buffer);
    return 7;
}"#;

#[test]
fn streams_and_arguments_pass_through_and_only_errors_fail() {
    let folder = Folder::new();
    folder.write("store.cu", PROGRAM);
    for (input, status, kind) in [("3", 0, Value::Null), ("4", 1, "out-of-bounds".into())] {
        folder.write("input", input);
        let line = "check -O3 store.cu -DCOUNT=4 -arch sm_80 --json r.json --sarif r.sarif -- --budget";
        let output = folder.command(line).stdin(File::open(folder.path("input")).unwrap()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(
            (output.status.code(), &output.stdout[..]),
            (Some(status), &b"--budget\n"[..]),
            "{stderr}"
        );
        assert!(stderr.starts_with("own words\n"), "{stderr}");

        let read = |name| serde_json::from_slice::<Value>(&fs::read(folder.path(name)).unwrap()).unwrap();
        assert_eq!(
            (&read("r.json")["findings"][0]["kind"], &read("r.json")["exit_status"]),
            (&kind, &7.into())
        );
        assert_eq!(read("r.sarif")["runs"][0]["results"][0]["ruleId"], kind);
    }
}

#[test]
fn a_kernel_that_is_left_out_is_named() {
    let folder = Folder::new();
    folder.write("store.cu", PROGRAM);
    folder.write("input", "4");
    for (pattern, status, words) in [("st*e", 1, "out-of-bounds"), ("load", 3, "left out `store`")] {
        let line = format!("check store.cu -DCOUNT=4 --threads 3 --kernel {pattern} -- word");
        let output = folder.command(&line).stdin(File::open(folder.path("input")).unwrap()).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && stderr.contains(words), "{stderr}");
    }
}

#[test]
fn at_a_memory_limit_the_check_ends_with_its_cause() {
    let folder = Folder::new();
    let buffers = "int main() { for (void* p; !cudaMalloc(&p, 50 << 20);) cudaMemset(p, 1, 50 << 20); }";
    let scatter = "__global__ void k(char* p) { p[(blockIdx.x * 256 + threadIdx.x) * 2654435761u % (1 << 28)] = 1; }\n\
                   int main() { char* p; cudaMalloc(&p, 1 << 28); k<<<1 << 20, 256>>>(p); }";
    for program in [buffers, scatter] {
        folder.write("hungry.cu", program);
        let mut limited = Command::new("sh");
        limited.args([
            "-c",
            "ulimit -d 700000 && exec \"$0\" check hungry.cu",
            env!("CARGO_BIN_EXE_warpwright"),
        ]);
        let output = limited.current_dir(folder.path("")).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(3) && stderr.contains("ran out of memory"), "{stderr}");
    }
}

#[test]
fn a_commands_status_tells_whether_anything_was_checked() {
    let folder = Folder::new();
    folder.write("empty.cu", "__global__ void k() {}");
    folder.ends_with(0, "check --keep-going -- nvcc -c empty.cu");
    folder.ends_with(2, "check -- false");
    folder.ends_with(3, "check -- true");
    folder.refuses("check -- no-such-command", "cannot run no-such-command");
}

#[test]
fn what_cannot_be_checked_has_its_own_status() {
    let folder = Folder::new();
    folder.write("typo.cu", "int main() { return 0 }");
    folder.write("old.cu", "texture<float, 2> image;\nint main() {}");
    folder.refuses("check missing.cu", "cannot read missing.cu");
    folder.refuses("check typo.cu", "typo.cu(1): error");
    folder.refuses("check typo.cu --json old.cu", "would overwrite old.cu");
    assert!(folder.ends_with(3, "check old.cu").1.contains("texture objects"));
}
