//! The report for people, in the manner of rustc.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::wording::{counted, number, seconds};
use super::{Finding, Gap, Label, Report, Severity, Subject, Verdict, read_source};

const WIDTH: usize = 160;

pub fn render(report: &Report, color: bool) -> String {
    let renderer = if color { Renderer::styled() } else { Renderer::plain() }.term_width(WIDTH);
    let notes = report.notes.iter().map(|note| Group::with_title(Level::NOTE.primary_title(note)));
    let findings = report.findings.iter().map(|each| finding(report, each));
    let groups = notes.chain(findings).chain(report.gaps.iter().map(|each| gap(report, each)));
    groups.map(|group| renderer.render(&[group]) + "\n\n").collect::<String>() + &summary(report)
}

fn finding<'a>(report: &Report, finding: &'a Finding) -> Group<'a> {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
    };
    let repeats = (finding.count > 1).then(|| format!("this happened {} times", number(finding.count)));
    let notes = finding.notes.iter().cloned().chain(repeats);
    with_excerpts(
        report,
        Group::with_title(level.primary_title(&finding.message).id(finding.kind)),
        finding.ranked_labels(),
    )
    .elements(notes.map(|note| Level::NOTE.message(printable(&note))))
    .elements(finding.help.iter().map(|help| Level::HELP.message(printable(help))))
}

fn gap<'a>(report: &Report, gap: &'a Gap) -> Group<'a> {
    let label =
        gap.location.clone().map(|location| Label { location, text: String::new(), is_primary: true });
    let title = Level::WARNING.with_name("incomplete").primary_title(&gap.message);
    with_excerpts(report, Group::with_title(title), label.iter())
        .elements(gap.help.map(|help| Level::HELP.message(help)))
}

/// Adds one excerpt for each file, in the order in which the labels first name them.
fn with_excerpts<'a, 'b>(
    report: &Report,
    mut group: Group<'a>,
    labels: impl Iterator<Item = &'b Label>,
) -> Group<'a> {
    let mut labels: Vec<_> = labels.collect();
    while let Some(file) = labels.first().map(|label| &label.location.file) {
        let source = report.kept_sources.get(file).cloned().unwrap_or_else(|| read_source(file));
        let in_file = labels.extract_if(.., |label| label.location.file == *file);
        let annotations = in_file.filter_map(|label| {
            let kind = if label.is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
            let text = Some(label.text.clone()).filter(|text| !text.is_empty());
            Some(kind.span(code_of_line(&source, label.location.line)?).label(text))
        });
        let annotations: Vec<_> = annotations.collect();
        let path = report.shown(file).display().to_string();
        // A line of Python may have no file.
        if !annotations.is_empty() {
            group = group.element(Snippet::source(source).path(path).annotations(annotations));
        }
    }
    group
}

/// The bytes of a line without its indentation and its comment.
fn code_of_line(source: &str, line: u32) -> Option<Range<usize>> {
    let start: usize = source.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
    let text = source[start..].lines().next()?;
    let code = text.split(" //").next().unwrap_or(text).trim_end();
    Some(start + code.len() - code.trim_start().len()..start + code.len())
}

/// Notes can quote the program, and the renderer passes their control characters on.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn summary(report: &Report) -> String {
    let coverage = &report.coverage;
    let mut text = match report.verdict() {
        Verdict::Clean | Verdict::Failed => "no errors".to_owned(),
        Verdict::Faulty => counted(report.count(Severity::Error), "error"),
        Verdict::Incomplete => "partly checked, with no errors so far".to_owned(),
    };
    if report.count(Severity::Warning) > 0 {
        text += &format!(", {}", counted(report.count(Severity::Warning), "warning"));
    }
    let subject = if report.subject == Subject::Command { "command" } else { "program" };
    text += &match report.exit_status {
        _ if report.subject == Subject::Kernel => "\n".to_owned(),
        Some(status) => format!("; the {subject} exited with status {status}\n"),
        None => format!("; the {subject} was stopped\n"),
    };
    if report.verdict() == Verdict::Faulty {
        return text;
    }
    if coverage.compiled > 0 {
        text += &format!("built {} for the checker\n", counted(coverage.compiled, "CUDA source"));
    }
    text += &format!(
        "checked {} and {} ({}, {}) on a simulated {}\n",
        counted(coverage.calls, "CUDA call"),
        counted(coverage.launches, "launch"),
        counted(coverage.threads, "thread"),
        counted(coverage.instructions, "instruction"),
        coverage.card,
    );
    text += "for bad accesses, races, uninitialised values, barriers, deadlocks, launch limits and leaks\n";
    if let Some((kernel, time)) = &coverage.slowest {
        text += &format!("the longest launch, of `{kernel}`, would take roughly {}\n", seconds(*time));
    }
    text
}
