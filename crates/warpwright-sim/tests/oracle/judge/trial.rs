//! Runs a sound launch and each of its mutants, and expects a report wherever the oracle has a race.

use std::collections::{BTreeSet, HashSet};

use warpwright_sim::{Deed, Finding, Kind, Launch, Schedule, Simulator, Step};

use super::execution::Execution;
use super::instruction::{Instruction, Operation};
use super::mutate::mutants;
use super::verdict::{Verdict, report, reported};

/// A mutant may never end. It is stopped after this many times the work of the original.
const PATIENCE: u64 = 20;

#[derive(Default)]
pub struct Tally {
    /// The kinds of mutation that gave a race.
    pub caught: BTreeSet<&'static str>,
    pub mutants: usize,
    pub racing: usize,
    pub disagreements: Vec<String>,
}

impl Tally {
    #[track_caller]
    pub fn assert_agreement(&self, kinds: &[&str]) {
        println!("{} mutants, of which {} race", self.mutants, self.racing);
        assert!(self.disagreements.is_empty(), "{}", self.disagreements.join("\n"));
        assert!(kinds.iter().all(|kind| self.caught.contains(kind)), "only {:?} gave a race", self.caught);
    }
}

struct Trial<'a, 'l> {
    gpu: &'a mut Simulator,
    original: &'a Launch<'l>,
    name: String,
    /// Each buffer's address and bytes, as the launch found them.
    memory: Vec<(u64, Vec<u8>)>,
    most_instructions: u64,
}

/// `original` launches a kernel of `ptx`. Memory holds the same values afterwards, and all of it counts as initialised.
pub fn try_mutants(gpu: &mut Simulator, ptx: &str, original: &Launch, tally: &mut Tally) {
    let contents = |buffer: warpwright_sim::Buffer| {
        let mut bytes = vec![0; buffer.bytes as usize];
        gpu.peek(buffer.address, &mut bytes).unwrap();
        (buffer.address, bytes)
    };
    let memory = gpu.buffers().into_iter().map(contents).collect();
    let name = gpu.kernel_info(original.kernel).name.clone();
    let mut trial = Trial { gpu, original, name, memory, most_instructions: u64::MAX };

    let mut trace = Vec::new();
    trial.reset();
    let (findings, instructions) = trial.run(ptx, false, Some(&mut trace));
    trial.most_instructions = PATIENCE * instructions;
    let sound = Verdict::without_severities(&Execution::new(ptx, &trace));
    if let Err(kind) = sound.compare(&findings) {
        tally.disagreements.push(format!(
            "{}: {kind}\nOracle:\n{sound}Checker:\n{}",
            trial.name,
            report(&findings)
        ));
    }

    // The trace does not name the lines of the waits for copies.
    let executed: HashSet<_> = trace.iter().map(|step| step.ptx_line).collect();
    for mutant in mutants(ptx, |line, text| executed.contains(&line) || text.contains("async.wait")) {
        let text = ptx.lines().nth(mutant.line as usize - 1).unwrap().trim();
        let outcome = match Instruction::parse(text).operation {
            Operation::AwaitLaunch => trial.judge_overlap(ptx, &mutant.ptx),
            _ => trial.judge(&mutant.ptx, &sound),
        };
        let what = format!("{}, {} of line {} `{text}`", trial.name, mutant.kind, mutant.line);
        tally.mutants += 1;
        match outcome {
            Ok(true) => {
                tally.racing += 1;
                tally.caught.insert(mutant.kind);
            }
            Ok(false) => println!("No race: {what}"),
            Err(disagreement) => tally.disagreements.push(format!("{what}: {disagreement}")),
        }
    }
    trial.reset();
}

/// Whether a block stores plainly to global memory before any of its threads has waited for the kernel before, and whether a
/// thread uses it before its own wait.
fn early_accesses(ptx: &str, trace: &[Step]) -> (bool, bool) {
    let lines: Vec<_> = ptx.lines().collect();
    let (mut blocks, mut threads) = (HashSet::new(), HashSet::new());
    let (mut is_written, mut is_used) = (false, false);
    for step in trace {
        match step.what {
            Deed::AwaitLaunch => {
                blocks.insert(step.block);
                threads.insert((step.block, step.thread));
            }
            Deed::Access { shared: false, .. } => {
                let instruction = Instruction::parse(lines[step.ptx_line as usize - 1]);
                is_written |= instruction.operation == Operation::Store
                    && !instruction.strong
                    && !blocks.contains(&step.block);
                is_used |= !threads.contains(&(step.block, step.thread));
            }
            _ => {}
        }
    }
    (is_written, is_used)
}

impl Trial<'_, '_> {
    /// Whether a mutant has a race that the original has not.
    fn judge(&mut self, ptx: &str, sound: &Verdict) -> Result<bool, String> {
        let mut trace = Vec::new();
        self.reset();
        let (findings, _) = self.run(ptx, false, Some(&mut trace));
        let verdict = Verdict::without_severities(&Execution::new(ptx, &trace));
        let explain =
            |kind, findings: &[Finding]| format!("{kind}\nOracle:\n{verdict}Checker:\n{}", report(findings));
        verdict.compare(&findings).map_err(|kind| explain(kind, &findings))?;
        let is_new = |lines: &_| !sound.pairs.contains_key(lines);
        if !verdict.pairs.keys().any(is_new) {
            return Ok(false);
        }
        self.reset();
        let (findings, _) = self.run(ptx, false, None);
        match reported(&findings).iter().any(|(lines, _)| is_new(lines)) {
            true => Ok(true),
            false => Err(explain("no new report in the checker's own schedules", &findings)),
        }
    }

    /// Starts the kernel early behind itself. A store before its wait then meets the same store of the first.
    fn judge_overlap(&mut self, ptx: &str, mutant: &str) -> Result<bool, String> {
        let mut races = false;
        for second in [ptx, mutant] {
            let mut trace = Vec::new();
            self.reset();
            self.run(ptx, false, None);
            let (findings, _) = self.run(second, true, Some(&mut trace));
            let (must_race, may_race) = early_accesses(second, &trace);
            races = !findings.is_empty();
            if must_race && !races || races && (!may_race || second == ptx) {
                return Err(format!("the oracle has a race: {must_race}\nChecker:\n{}", report(&findings)));
            }
        }
        Ok(races)
    }

    fn reset(&mut self) {
        self.gpu.synchronize();
        self.memory.iter().for_each(|(address, bytes)| self.gpu.poke(*address, bytes).unwrap());
    }

    /// The races, and the work done. With a trace, only the forward schedule runs.
    fn run(&mut self, ptx: &str, programmatic: bool, trace: Option<&mut Vec<Step>>) -> (Vec<Finding>, u64) {
        let module = self.gpu.load(ptx).unwrap();
        let kernel = self.gpu.kernel(module, &self.name).unwrap();
        let Launch { grid, block, parameters, shared_bytes, call, cooperative, .. } = *self.original;
        self.gpu.allow_shared_bytes(kernel, shared_bytes).unwrap();
        let mut launch = Launch::new(kernel, grid, block, parameters);
        (launch.shared_bytes, launch.call, launch.cooperative) = (shared_bytes, call, cooperative);
        (launch.programmatic, launch.max_warp_instructions) = (programmatic, self.most_instructions);
        launch.schedule = trace.is_some().then_some(Schedule::Forward);
        launch.trace = trace;
        let instructions = self.gpu.launch(launch).unwrap().counts.warp_instructions;
        let mut findings = self.gpu.take_findings();
        findings.retain(|finding| finding.kind == Kind::Race);
        (findings, instructions)
    }
}
