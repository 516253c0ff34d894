//! The result of a check, and its forms for people and for programs.

mod advice;
mod dialect;
mod explain;
mod machine;
mod reporter;
mod text;
pub mod wording;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub(crate) use reporter::Reporter;

/// A kernel's address below this is a null pointer plus an index.
pub(crate) const NULL_PAGES: u64 = 1 << 22;

/// What a check found, and how much of the program it covers.
#[derive(Debug, Default)]
pub struct Report {
    pub(crate) findings: Vec<Finding>,
    /// Why the program was not checked to its end.
    pub(crate) gaps: Vec<Gap>,
    /// Why sources that may well be right did not build. It matters only if the command then fails.
    pub(crate) failed_builds: Vec<Gap>,
    pub(crate) notes: Vec<String>,
    pub(crate) coverage: Coverage,
    /// The program's own, or `None` if the checker stopped it.
    pub(crate) exit_status: Option<i32>,
    pub(crate) subject: Subject,
    /// A scratch folder, whose files are shown by their bare names.
    pub(crate) hidden_folder: Option<PathBuf>,
    /// The texts of sources that have no file.
    pub(crate) kept_sources: HashMap<PathBuf, String>,
}

/// What was checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Subject {
    #[default]
    Program,
    Command,
    Kernel,
}

/// A report in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The whole run was checked, with no finding worse than a warning.
    Clean,
    /// There is at least one error.
    Faulty,
    /// There is no error in the part that was checked, but some part was not.
    Incomplete,
    /// A command has failed, and the checker has seen no reason.
    Failed,
}

#[derive(Debug, Default)]
pub(crate) struct Coverage {
    pub card: &'static str,
    pub launches: u64,
    pub threads: u64,
    pub instructions: u64,
    pub calls: u64,
    /// The CUDA sources that a command built.
    pub compiled: u64,
    /// The kernel with the longest estimate, and that estimate in seconds.
    pub slowest: Option<(String, f64)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Gap {
    pub message: String,
    pub location: Option<Location>,
    pub help: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub file: PathBuf,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Error,
    Warning,
}

#[derive(Debug)]
pub(crate) struct Label {
    pub location: Location,
    pub text: String,
    /// Whether the fault is here, as against context such as an allocation.
    pub is_primary: bool,
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub kind: &'static str,
    pub severity: Severity,
    pub message: String,
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    pub help: Option<String>,
    pub count: u64,
    /// It is a warning that becomes an error if the run fails.
    pub may_explain_failure: bool,
}

impl Finding {
    pub fn error(kind: &'static str, message: impl Into<String>) -> Self {
        let (labels, notes) = (Vec::new(), Vec::new());
        Finding {
            kind,
            severity: Severity::Error,
            message: message.into(),
            labels,
            notes,
            help: None,
            count: 1,
            may_explain_failure: false,
        }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Finding { severity, ..self }
    }

    /// Marks the first of the user's lines in a call stack as a place of the fault, and its caller as context.
    pub fn at(self, stack: &[Location], text: impl Into<String>) -> Self {
        self.through(stack, None, text)
    }

    /// As `at`, with the line of a library's header that acted for the user's.
    pub fn through(mut self, stack: &[Location], library: Option<Location>, text: impl Into<String>) -> Self {
        let Some((location, callers)) = stack.split_first() else { return self.note(text) };
        self.labels.push(Label { location: location.clone(), text: text.into(), is_primary: true });
        self = self.context(library.as_slice(), "by way of this line of the library");
        match callers.first() {
            Some(caller) if self.labels.iter().all(|label| label.location != *caller) => {
                self.context(callers, "called from here")
            }
            _ => self,
        }
    }

    /// Marks the first of the user's lines in a call stack as context.
    pub fn context(mut self, stack: &[Location], text: impl Into<String>) -> Self {
        let text = text.into();
        if let Some(location) = stack.first()
            && !self.labels.iter().any(|label| label.location == *location && label.text == text)
        {
            self.labels.push(Label { location: location.clone(), text, is_primary: false });
        }
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.extend(Some(note.into()).filter(|note| !note.is_empty()));
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Finding { help: Some(help.into()), ..self }
    }

    /// The labels, the places of the fault first.
    fn ranked_labels(&self) -> impl Iterator<Item = &Label> {
        let with_rank = |is_primary| self.labels.iter().filter(move |label| label.is_primary == is_primary);
        with_rank(true).chain(with_rank(false))
    }

    fn repeats(&self, other: &Finding) -> bool {
        let within = |a: &Finding, b: &Finding| {
            let is_in_b =
                |label: &Label| b.labels.iter().any(|l| l.is_primary && l.location == label.location);
            a.labels.iter().filter(|label| label.is_primary).all(is_in_b)
        };
        let same_place =
            if self.labels.is_empty() { self.message == other.message } else { within(self, other) };
        (self.kind, self.severity) == (other.kind, other.severity) && same_place && within(other, self)
    }
}

impl Report {
    pub(crate) fn new(card: &'static str) -> Self {
        Report { coverage: Coverage { card, ..Coverage::default() }, ..Report::default() }
    }

    /// Adds what was found in another process of the run.
    pub(crate) fn merge(&mut self, other: Report) {
        let has_failed = self.exit_status.is_some_and(|status| status != 0);
        for finding in other.findings {
            let is_to_blame = has_failed && finding.may_explain_failure;
            self.add(if is_to_blame { finding.with_severity(Severity::Error) } else { finding });
        }
        self.findings.sort_by_key(|finding| finding.severity);
        self.kept_sources.extend(other.kept_sources);
        for gap in other.gaps {
            if !self.gaps.contains(&gap) {
                self.gaps.push(gap);
            }
        }
        self.failed_builds.extend(other.failed_builds);
        self.notes.extend(other.notes);
        self.notes.sort();
        self.notes.dedup();
        let (ours, theirs) = (&mut self.coverage, other.coverage);
        ours.launches += theirs.launches;
        ours.threads += theirs.threads;
        ours.instructions += theirs.instructions;
        ours.calls += theirs.calls;
        ours.compiled += theirs.compiled;
        ours.slowest =
            ours.slowest.take().into_iter().chain(theirs.slowest).max_by(|a, b| a.1.total_cmp(&b.1));
    }

    /// Whether the program is clean, faulty, or not wholly checked.
    pub fn verdict(&self) -> Verdict {
        if self.count(Severity::Error) > 0 {
            Verdict::Faulty
        } else if !self.gaps.is_empty() {
            Verdict::Incomplete
        } else if self.subject == Subject::Command && self.exit_status != Some(0) {
            Verdict::Failed
        } else {
            Verdict::Clean
        }
    }

    /// The report for people, with excerpts of the sources, and with terminal colours if asked.
    pub fn text(&self, color: bool) -> String {
        text::render(self, color)
    }

    /// The report as JSON.
    pub fn json(&self) -> String {
        format!("{:#}\n", machine::json(self))
    }

    /// The report as SARIF 2.1.0, for code scanning.
    pub fn sarif(&self) -> String {
        format!("{:#}\n", machine::sarif(self))
    }

    /// Adds a finding, or counts it with an earlier one of its kind at the same lines.
    pub(crate) fn add(&mut self, finding: Finding) {
        match self.findings.iter_mut().find(|earlier| earlier.repeats(&finding)) {
            Some(earlier) => earlier.count += finding.count,
            None => self.findings.push(finding),
        }
    }

    fn shown<'a>(&self, file: &'a Path) -> &'a Path {
        self.hidden_folder.as_ref().and_then(|folder| file.strip_prefix(folder).ok()).unwrap_or(file)
    }

    fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.severity == severity).count() as u64
    }
}

impl Location {
    /// The text of the line, or nothing if the file has gone.
    pub fn source_line(&self) -> String {
        read_source(&self.file).lines().nth(self.line as usize - 1).unwrap_or_default().to_owned()
    }
}

fn read_source(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}
