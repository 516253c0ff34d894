//! Checks whole programs. These tests need nvcc and a host compiler, and no GPU.

mod building;
mod cases;
mod limits;
mod programs;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use warpwright_check::{Error, Options, Report, Verdict};

/// A finished check.
struct Run {
    report: Report,
    text: String,
    json: Value,
    stdout: String,
}

fn try_check(sources: &[PathBuf], adjust: impl FnOnce(&mut Options)) -> Result<Run, Error> {
    let stdout = tempfile::NamedTempFile::new().unwrap();
    let mut options = Options::new(sources.to_vec());
    options.stdout = Some(stdout.path().to_owned());
    // How far a budget reaches depends on the machine's load.
    options.budget = None;
    adjust(&mut options);
    let report = warpwright_check::check(&options, &mut |_| {})?;
    let json = serde_json::from_str(&report.json()).unwrap();
    Ok(Run { text: report.text(false), report, json, stdout: fs::read_to_string(stdout).unwrap() })
}

/// Checks `tests/NAME.cu`.
fn check(name: &str, adjust: impl FnOnce(&mut Options)) -> Run {
    try_check(&[path_of(name)], adjust).unwrap_or_else(|error| panic!("{error}"))
}

fn path_of(name: &str) -> PathBuf {
    Path::new("tests").join(name).with_extension("cu")
}

fn fixed(options: &mut Options) {
    options.nvcc_flags.push("-DFIXED".into());
}

/// The word and the line of each `// <- WORD` in a program.
fn marks(name: &str) -> Vec<(String, u64)> {
    let text = fs::read_to_string(path_of(name)).unwrap();
    text.lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.split_once("// <- ")?.1.to_owned(), number)))
        .collect()
}

impl Run {
    /// The kind and the lines of each finding of a severity.
    fn findings(&self, severity: &str) -> Vec<(String, Vec<u64>)> {
        let findings = self.json["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["severity"] == severity);
        let lines = |finding: &Value| {
            finding["locations"].as_array().unwrap().iter().map(|at| at["line"].as_u64().unwrap()).collect()
        };
        findings.map(|finding| (finding["kind"].as_str().unwrap().to_owned(), lines(finding))).collect()
    }

    fn names(&self, kind: &str, line: u64) -> bool {
        self.findings("error").iter().any(|(found, lines)| found == kind && lines.contains(&line))
    }

    #[track_caller]
    fn assert_names_a_mark_of(&self, name: &str) {
        assert!(marks(name).iter().any(|(kind, line)| self.names(kind, *line)), "{}", self.text);
    }

    #[track_caller]
    fn assert_clean(&self, stdout: &str) {
        assert_eq!((self.report.verdict(), self.stdout.as_str()), (Verdict::Clean, stdout), "{}", self.text);
        assert_eq!(self.json["exit_status"], 0);
    }
}
