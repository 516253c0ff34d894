//! The checker and the oracle agree on generated kernels.

use warpwright_sim::{
    Ending, Finding, Kind, Launch, MemoryKind, Profile, Schedule, Severity, Simulator, Step,
};

use crate::generate::Program;
use crate::judge::execution::Execution;
use crate::judge::verdict::{Disagreement, Verdict, report};
use crate::seeds::{Features, Generated, THREADS, assert_agreement};

/// A hundred times what any generated program needs. One that has been shrunk may never end.
const MOST_INSTRUCTIONS: u64 = 2_000_000;

#[test]
fn generated_kernels() {
    let verdicts = ["clean", "only warnings", "an error", "an error in some schedules"];
    let barriers = ["barrier", "named barrier", "__syncwarp", "partial __syncwarp", "exit", "cp.async wait"];
    let releases = ["release write", "release write, write", "fence, write", "fence, barrier, write"];
    let acquires = ["acquire read", "read, acquire read", "read, fence", "read, barrier, fence"];
    let observations = ["observed directly", "observed through atomics"];
    let idioms = [
        "stores of one value",
        "reading back",
        "a guard",
        "a flag tested once",
        "uncached after a flag",
        "read, shuffle, write",
        "acquired by another lane",
        "atomics of different sizes",
    ];
    let features = [&verdicts[..], &barriers, &releases, &acquires, &observations, &idioms].concat();
    assert_agreement::<Program>(0..3000, &features);
}

impl Generated for Program {
    fn new(seed: u64) -> Self {
        Program::new(seed)
    }

    fn smaller(&self) -> impl Iterator<Item = Self> {
        (0..self.statements.len()).rev().map(|index| self.without(index))
    }

    fn judge(&self, verbose: bool) -> Result<Features, Disagreement> {
        let ptx = self.ptx();
        let mut verdicts = Vec::new();
        for schedule in [Schedule::Forward, Schedule::Backward, Schedule::Shuffled(self.seed)] {
            let mut trace = Vec::new();
            let findings = run(self, &ptx, 1, Some((schedule, &mut trace)))?;
            let verdict = Verdict::with_severities(&Execution::new(&ptx, &trace));
            let both = || format!("Schedule {schedule:?}\nOracle:\n{verdict}Checker:\n{}", report(&findings));
            if verbose {
                println!("{}", both());
            }
            verdict.compare(&findings).map_err(|kind| Disagreement { kind, detail: both() })?;
            if self.sound && !verdict.is_clean() {
                return Err(Disagreement { kind: "the oracle blames a sound program", detail: both() });
            }
            verdicts.push(verdict);
        }

        // As users run it: with no trace, and in the schedules that the checker chooses.
        let findings = run(self, &ptx, THREADS[0], None)?;
        let disagree = |kind, other: String| Disagreement {
            kind,
            detail: format!("{other}Checker, in its own schedules:\n{}", report(&findings)),
        };
        for threads in &THREADS[1..] {
            let others = run(self, &ptx, *threads, None)?;
            if others != findings {
                let detail = format!("On {threads} threads:\n{}", report(&others));
                return Err(disagree("the findings depend on the number of threads", detail));
            }
        }
        if self.sound && !findings.is_empty() {
            return Err(disagree("a report for a sound program", String::new()));
        }
        let [forward, backward, _] = &verdicts[..] else { unreachable!("three schedules") };
        forward
            .expect_reports(&findings)
            .map_err(|kind| disagree(kind, format!("Oracle, forward:\n{forward}")))?;
        let has_error = findings.iter().any(|finding| finding.severity == Severity::Error);
        if backward.has_error() && !has_error {
            return Err(disagree(
                "the verdict depends on who ran first",
                format!("Oracle, backward:\n{backward}"),
            ));
        }

        let outcome = match verdicts.iter().filter(|verdict| verdict.has_error()).count() {
            0 if verdicts.iter().all(Verdict::is_clean) => "clean",
            0 => "only warnings",
            3 => "an error",
            _ => "an error in some schedules",
        };
        Ok(verdicts.into_iter().flat_map(|verdict| verdict.features).chain([outcome]).collect())
    }
}

/// The races that a new card reports.
fn run(
    program: &Program,
    ptx: &str,
    threads: usize,
    traced: Option<(Schedule, &mut Vec<Step>)>,
) -> Result<Vec<Finding>, Disagreement> {
    let mut gpu = Simulator::new(Profile::default());
    gpu.set_threads(threads);
    let module = gpu.load(ptx).unwrap_or_else(|error| panic!("{error}\n{program}"));
    let kernel = gpu.kernel(module, "generated").unwrap();
    let data = gpu.allocate(program.global_bytes(), MemoryKind::Device, 0).unwrap();
    gpu.poke(data, &vec![0; program.global_bytes() as usize]).unwrap();

    let parameters = data.to_le_bytes();
    let mut launch = Launch::new(kernel, [program.blocks, 1, 1], [program.threads, 1, 1], &parameters);
    launch.max_warp_instructions = MOST_INSTRUCTIONS;
    (launch.schedule, launch.trace) = traced.unzip();
    let ending = gpu.launch(launch).unwrap_or_else(|error| panic!("{error}\n{program}")).ending;
    let findings = gpu.take_findings();
    let disagree = |kind| Err(Disagreement { kind, detail: format!("{ending:?}\n{}", report(&findings)) });
    if ending != Ending::Finished {
        return disagree("a program does not end");
    }
    if program.sound && findings.iter().any(|finding| finding.kind != Kind::Race) {
        return disagree("a sound program has a fault that is no race");
    }
    Ok(findings.into_iter().filter(|finding| finding.kind == Kind::Race).collect())
}
