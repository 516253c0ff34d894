//! The binary, run as a user would run it.

mod check;
mod compare;
mod failures;
mod folders;
mod metrology;
mod microscopy;
mod operations;
mod surfaces;
mod volumes;

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use warpwright::{Element, Image, Shape};
use warpwright_io::{ImageReader, write_image};

/// A scratch folder in which commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn save<T: Element>(&self, name: &str, shape: Shape, values: &[T]) {
        let image = Image::from_slice(shape, values).unwrap();
        write_image(self.path(name), &image, Default::default()).unwrap().commit().unwrap();
    }

    fn load(&self, name: &str) -> Image<'static> {
        ImageReader::open(self.path(name), Default::default()).unwrap().read_all().unwrap()
    }

    fn values<T: Element>(&self, name: &str) -> Vec<T> {
        self.load(name).to_vec().unwrap()
    }

    /// Words are split at blanks, except between single quotes.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpwright"));
        for (index, part) in line.split('\'').enumerate() {
            command.args(if index % 2 == 0 { part.split_whitespace().collect() } else { vec![part] });
        }
        command.current_dir(self.0.path());
        command
    }

    /// Standard output and standard error of a command that must end with `status`.
    #[track_caller]
    fn ends_with(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: found, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(found.code(), Some(status), "{line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        self.ends_with(0, line).0
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let (stdout, stderr) = self.ends_with(2, line);
        assert!(stdout.is_empty() && stderr.contains(cause), "{line}\n{stdout}{stderr}");
    }
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, share: f64) {
    assert!(
        (found.as_f64().unwrap() - expected).abs() <= share * expected.abs(),
        "{found} is not {expected}"
    );
}
