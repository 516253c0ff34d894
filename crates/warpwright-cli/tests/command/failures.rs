//! Whatever goes wrong, the status says what kind of thing it was, and an old output survives.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use crate::*;

/// With an input of 8 MB, and an output from an earlier run.
fn with_old_output() -> Folder {
    let folder = Folder::new();
    folder.save("in.npy", Shape::new(1000, 2000, 1), &vec![1f32; 2_000_000]);
    folder.write("out.npy", "old");
    folder
}

fn assert_untouched(folder: &Folder) {
    assert_eq!(std::fs::read(folder.path("out.npy")).unwrap(), b"old");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}

#[test]
fn bad_input_is_status_2_with_its_cause() {
    let folder = with_old_output();
    for (line, cause) in [
        ("blur absent.png out.npy --sigma 1", "absent.png: No such file"),
        ("blur in.npy out.npy", "--sigma"),
        ("blur in.npy out.npy --sigma -1", "sigma"),
        ("blur in.npy out.npy --sigma 1 --device abacus", "cuda:N"),
        ("blur in.npy out.png --sigma 1", "PNG cannot hold f32 values; write .tif or .npy"),
        ("blur in.npy out.bmp --sigma 1", ".png, .jpg, .tif or .npy"),
        ("pool in.npy out.npy --window 0", "window"),
        ("regress in.npy out.npy --cutoff 9px --order 3", "order"),
        ("regress in.npy out.npy --cutoff 9px --residual ./out.npy", "two outputs"),
        ("regress in.npy out.npy --cutoff 9px --plot absent/plot.png", "does not exist"),
    ] {
        folder.refuses(line, cause);
    }
    assert_untouched(&folder);
}

#[test]
fn an_absent_gpu_is_status_3() {
    let folder = with_old_output();
    let (_, message) = folder.ends_with(3, "blur in.npy out.npy --sigma 1 --device cuda:99");
    assert!(message.to_lowercase().contains("cuda") || message.contains("NVIDIA"), "{message}");
    assert_untouched(&folder);
}

#[test]
fn a_failed_write_keeps_the_old_output() {
    let folder = with_old_output();
    // A limit on the size of files stands in for a full disk.
    let script = "trap '' XFSZ; ulimit -f 100; exec \"$0\" blur in.npy out.npy --sigma 1";
    let mut shell = Command::new("sh");
    let output = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_warpwright")])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("out.npy: File too large"));
    assert_untouched(&folder);
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_c_and_a_kill_leave_nothing_behind() {
    let folder = with_old_output();
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let mut child =
            folder.command("blur in.npy out.npy --sigma 20000 --device cpu --threads 1").spawn().unwrap();
        let open_files = format!("/proc/{}/fd", child.id());
        let in_folder = |file: std::fs::DirEntry| {
            file.path().read_link().ok().filter(|to| to.starts_with(folder.path("")))
        };
        // The work has begun once both the input and the draft are open.
        while std::fs::read_dir(&open_files).unwrap().flatten().filter_map(in_folder).count() < 2 {
            assert!(child.try_wait().unwrap().is_none(), "the command ended by itself");
            std::thread::sleep(Duration::from_millis(5));
        }
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(child.id() as i32, signal) };
        let status = child.wait().unwrap();
        assert!(status.code() == Some(130) || status.signal() == Some(libc::SIGKILL), "{status}");
        assert_untouched(&folder);
    }
}

#[test]
fn every_command_has_help_with_examples() {
    let folder = Folder::new();
    for command in
        ["pool", "convolve", "blur", "color", "stats", "regress", "roughness", "compare", "pipeline"]
    {
        assert!(
            folder.run(&format!("{command} --help")).contains(&format!("Examples:\n  warpwright {command} "))
        );
    }
}
