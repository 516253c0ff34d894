//! Checks whole programs. These tests need nvcc and a host compiler, and no GPU.

mod building;
mod cache;
mod cases;
mod commands;
mod driver;
mod features;
mod frameworks;
mod limits;
mod ordering;
mod programs;
mod python;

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

/// With the flags that the first source asks for, in a line that starts with `// flags:`.
fn options_for(sources: &[PathBuf]) -> Options {
    let mut options = Options::new(sources.to_vec());
    options.cache = Some(env!("CARGO_TARGET_TMPDIR").into());
    let text = sources.first().and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    let mut flags =
        text.lines().filter_map(|line| line.strip_prefix("// flags: ")).flat_map(str::split_whitespace);
    while let Some(flag) = flags.next() {
        match flag {
            "--devices" => options.devices = flags.next().unwrap().parse().unwrap(),
            "--gpu" => options.gpu = flags.next().unwrap().into(),
            _ => options.nvcc_flags.push(flag.into()),
        }
    }
    options
}

/// Makes a check, and keeps what the program prints.
fn run(options: &Options, check: impl FnOnce(&Options) -> Result<Report, Error>) -> Result<Run, Error> {
    let stdout = tempfile::NamedTempFile::new().unwrap();
    let mut options = options.clone();
    options.stdout = Some(stdout.path().to_owned());
    let report = check(&options)?;
    let json = serde_json::from_str(&report.json()).unwrap();
    Ok(Run { text: report.text(false), report, json, stdout: fs::read_to_string(stdout).unwrap() })
}

fn try_check(sources: &[PathBuf], adjust: impl FnOnce(&mut Options)) -> Result<Run, Error> {
    let mut options = options_for(sources);
    adjust(&mut options);
    run(&options, |options| warpwright_check::check(options, &mut |_| {}))
}

/// Checks `tests/NAME.cu`.
fn check(name: &str, adjust: impl FnOnce(&mut Options)) -> Run {
    try_check(&[path_of(name)], adjust).unwrap_or_else(|error| panic!("{error}"))
}

/// A name with no extension is that of a `.cu` file.
fn path_of(name: &str) -> PathBuf {
    let path = Path::new("tests").join(name);
    if path.extension().is_some() { path } else { path.with_extension("cu") }
}

fn fixed(options: &mut Options) {
    options.nvcc_flags.push("-DFIXED".into());
}

/// The word and the line of each `// <- WORD` in a program, or of each `# <- WORD` in Python.
fn marks(name: &str) -> Vec<(String, u64)> {
    let text = fs::read_to_string(path_of(name)).unwrap();
    let mark_in = |line: &str| Some(line.split_once("// <- ").or(line.split_once("# <- "))?.1.to_owned());
    text.lines().zip(1..).filter_map(|(line, number)| Some((mark_in(line)?, number))).collect()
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

    /// Each mistake is named at one of the lines that bear its mark.
    #[track_caller]
    fn assert_names_a_mark_of(&self, name: &str) {
        let marks = marks(name);
        assert!(!marks.is_empty());
        for (mistake, _) in &marks {
            let mut lines = marks.iter().filter(|(mark, _)| mark == mistake).map(|(_, line)| *line);
            let is_named = lines.any(|line| mistake.split(" or ").any(|kind| self.names(kind, line)));
            assert!(is_named, "no {mistake} at a marked line:\n{}", self.text);
        }
    }

    #[track_caller]
    fn assert_clean(&self, stdout: &str) {
        assert_eq!((self.report.verdict(), self.stdout.as_str()), (Verdict::Clean, stdout), "{}", self.text);
        assert_eq!(self.json["exit_status"], 0);
    }
}
