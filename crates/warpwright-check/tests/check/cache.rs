//! The build cache never gives a stale program.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::thread;

use tempfile::TempDir;

use crate::try_check;

const PROGRAM: &str =
    "#include <cstdio>\n#include <value.h>\nint main() { std::printf(\"%d\", VALUE + EXTRA); }";

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Project(TempDir::new().unwrap());
        for folder in ["first", "second"] {
            fs::create_dir(project.0.path().join(folder)).unwrap();
        }
        project.write("main.cpp", PROGRAM);
        project.write("second/value.h", "#define VALUE 1");
        project
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn output(&self, extra: u32) -> String {
        let folder = self.0.path();
        let run = try_check(&[folder.join("main.cpp")], |options| {
            options.cache = Some(folder.join("cache"));
            options.nvcc_flags =
                ["first", "second"].map(|name| format!("-I{}", folder.join(name).display())).into();
            options.nvcc_flags.push(format!("-DEXTRA={extra}"));
        });
        run.unwrap().stdout
    }

    /// An entry that is stored again is a new file.
    fn entries(&self) -> Vec<u64> {
        let entries = fs::read_dir(self.0.path().join("cache/builds")).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().metadata().unwrap().ino()).collect();
        files.sort();
        files
    }
}

#[test]
fn a_build_is_kept_until_anything_that_it_read_changes() {
    let project = Project::new();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(project.output(0), "1"));
        }
    });
    let entries = project.entries();
    assert_eq!((project.output(0).as_str(), project.entries()), ("1", entries));

    project.write("second/value.h", "#define VALUE 2");
    assert_eq!(project.output(0), "2");
    project.write("first/value.h", "#define VALUE 3");
    assert_eq!(project.output(0), "3");
    assert_eq!(project.output(10), "13");
    project.write("main.cpp", &PROGRAM.replace('+', "*"));
    assert_eq!(project.output(10), "30");
}
