//! The report for programs: JSON, and SARIF for code scanning.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::{Finding, Label, Report, Severity};

pub fn json(report: &Report) -> Value {
    let location = |label: &Label| json!({"file": report.shown(&label.location.file).to_string_lossy(), "line": label.location.line, "label": label.text});
    let findings = report.findings.iter().map(|finding| {
        json!({
            "kind": finding.kind,
            "severity": level(finding),
            "message": finding.message,
            "locations": finding.ranked_labels().map(location).collect::<Value>(),
            "count": finding.count,
            "notes": finding.notes,
            "help": finding.help,
        })
    });
    json!({
        "findings": findings.collect::<Value>(),
        "exit_status": report.exit_status,
        "incomplete": report.gaps.iter().map(|gap| gap.message.as_str()).collect::<Value>(),
        "notes": report.notes,
    })
}

pub fn sarif(report: &Report) -> Value {
    let kinds: BTreeSet<_> = report.findings.iter().map(|finding| finding.kind).collect();
    let gaps = report.gaps.iter().map(|gap| json!({"level": "warning", "message": message(&gap.message)}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "warpwright",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": kinds.iter().map(|kind| json!({"id": kind})).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": report.gaps.is_empty(),
                "toolExecutionNotifications": gaps.collect::<Value>(),
            }],
            "results": report.findings.iter().map(sarif_result).collect::<Value>(),
        }],
    })
}

fn sarif_result(finding: &Finding) -> Value {
    let mut locations = finding.ranked_labels().enumerate().map(|(id, label)| {
        json!({
            "id": id,
            "physicalLocation": {
                "artifactLocation": {"uri": uri(&label.location.file)},
                "region": {"startLine": label.location.line},
            },
            "message": message(&label.text),
        })
    });
    let lines = [&finding.message].into_iter().chain(&finding.notes).chain(&finding.help);
    json!({
        "ruleId": finding.kind,
        "level": level(finding),
        "message": message(&lines.map(String::as_str).collect::<Vec<_>>().join("\n")),
        "locations": locations.next().into_iter().collect::<Value>(),
        "relatedLocations": locations.collect::<Value>(),
        "occurrenceCount": finding.count,
    })
}

/// SARIF takes square brackets for links and braces for placeholders.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn level(finding: &Finding) -> &'static str {
    match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}

fn uri(path: &Path) -> String {
    let escaped = path.as_os_str().as_bytes().iter().map(|&byte| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'/' | b'.' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    (if path.is_absolute() { "file://" } else { "" }).to_owned() + &escaped.collect::<String>()
}
