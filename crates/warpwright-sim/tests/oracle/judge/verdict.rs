//! Holds the checker's findings against the oracle's races.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use warpwright_sim::{Finding, Severity};

use super::execution::Execution;
use super::idioms::{Proof, idiom};
use super::races::{Lines, lines, races};

#[derive(Debug)]
pub struct Disagreement {
    pub kind: &'static str,
    /// Both verdicts.
    pub detail: String,
}

/// What the checker may and must say of two lines that race.
#[derive(Default)]
pub struct Expectation {
    /// The idioms that fit some of their races.
    idioms: BTreeSet<&'static str>,
    may_err: bool,
    must_report: bool,
    must_err: bool,
}

#[derive(Default)]
pub struct Verdict {
    pub pairs: BTreeMap<Lines, Expectation>,
    /// The kinds of edge and idiom that it rests on.
    pub features: BTreeSet<&'static str>,
}

/// The lines and severities of some races.
pub fn reported(findings: &[Finding]) -> BTreeSet<(Lines, Severity)> {
    let pair = |race: &Finding| lines(race.access.ptx_line, race.other.as_ref().expect("two sides").ptx_line);
    findings.iter().map(|race| (pair(race), race.severity)).collect()
}

pub fn report(findings: &[Finding]) -> String {
    findings
        .iter()
        .map(|finding| format!("{:?} ({:?}): {finding}\n", finding.severity, finding.reason))
        .collect()
}

impl Verdict {
    /// For a program whose reads are all marked with their purpose.
    pub fn with_severities(execution: &Execution) -> Verdict {
        let mut verdict = Verdict { features: execution.edges.clone(), ..Default::default() };
        for race in races(execution) {
            let (proof, name) = idiom(execution, race);
            let pair = verdict.pairs.entry(race.lines()).or_default();
            if proof != Proof::No {
                pair.idioms.insert(name);
            }
            if proof == Proof::Yes {
                verdict.features.insert(name);
            }
            let remembered = !race.may_be_forgotten(execution);
            pair.may_err |= proof != Proof::Yes;
            pair.must_report |= remembered;
            pair.must_err |= remembered && proof == Proof::No;
        }
        verdict
    }

    /// For compiled code, where the oracle cannot tell an idiom.
    pub fn without_severities(execution: &Execution) -> Verdict {
        let either = || Expectation { idioms: ["any"].into(), may_err: true, ..Default::default() };
        let racing: BTreeSet<_> = races(execution).into_iter().map(|race| race.lines()).collect();
        Verdict { pairs: racing.into_iter().map(|lines| (lines, either())).collect(), ..Default::default() }
    }

    pub fn is_clean(&self) -> bool {
        self.pairs.is_empty()
    }

    pub fn has_error(&self) -> bool {
        self.pairs.values().any(|pair| pair.must_err)
    }

    /// Holds it against the races that the checker found in the same execution.
    pub fn compare(&self, findings: &[Finding]) -> Result<(), &'static str> {
        for (lines, severity) in reported(findings) {
            match (self.pairs.get(&lines), severity) {
                (None, _) => return Err("a report of lines that do not race"),
                (Some(pair), Severity::Error) if !pair.may_err => return Err("an error for an idiom"),
                (Some(pair), Severity::Warning) if pair.idioms.is_empty() => {
                    return Err("a warning for no idiom");
                }
                _ => {}
            }
        }
        self.expect_reports(findings)
    }

    /// Of each racing pair, one line at least must be in a report that is grave enough. The checker need not name
    /// every partner of a line.
    pub fn expect_reports(&self, findings: &[Finding]) -> Result<(), &'static str> {
        let reported = reported(findings);
        let gravest = |lines: &Lines| {
            let naming = reported.iter().filter(|(named, _)| named.iter().any(|line| lines.contains(line)));
            naming.map(|&(_, severity)| severity).max()
        };
        if findings.is_empty() && !self.is_clean() {
            return Err("no report for a race");
        }
        for (lines, pair) in &self.pairs {
            match gravest(lines) {
                None if pair.must_report => return Err("one race hides another"),
                Some(Severity::Warning) if pair.must_err => {
                    return Err("no error for a race that is no idiom");
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for ([one, other], Expectation { idioms, may_err, must_report, .. }) in &self.pairs {
            let severities =
                Vec::from_iter(may_err.then_some("error").into_iter().chain(idioms.iter().copied()));
            let optional = if *must_report { "" } else { " (need not be named)" };
            writeln!(f, "  lines {one} and {other} race: {}{optional}", severities.join(", or "))?;
        }
        Ok(())
    }
}
