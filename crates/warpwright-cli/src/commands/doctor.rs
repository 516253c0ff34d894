use warpwright::doctor::{self, Verdict};

use crate::console;
use crate::device::{named_processor, with_progress_bar};
use crate::outcome::{Outcome, Status};

/// Show what is installed, and test whether the card computes correctly
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpwright doctor
  warpwright doctor --device cuda:1 --runs 1000")]
pub struct Arguments {
    /// What to test: auto (a GPU if there is one), cpu, cuda, cuda:N or sim
    #[arg(long, default_value = "auto", value_name = "NAME")]
    device: String,
    /// How often to repeat each test. Rare faults need many runs, on a warm card
    #[arg(long, default_value_t = 10, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=1_000_000))]
    runs: u32,
}

impl Arguments {
    pub fn run(self) -> Outcome {
        for fact in doctor::survey() {
            let text = fact.found.unwrap_or_else(|missing| format!("MISSING: {missing}"));
            console::print(format!("{:8} {}", fact.subject, text.replace('\n', "\n         ")))?;
        }

        let device = with_progress_bar(named_processor(&self.device)?);
        console::print(format!("\nTesting {device}, {} runs each:", self.runs))?;
        let tests = doctor::self_test(&device, self.runs as usize)?;
        for test in &tests {
            let result = if test.verdict == Verdict::Sound { "ok    " } else { "FAILED" };
            console::print(format!("  {result} {}  {}", test.name, test.evidence).trim_end())?;
        }

        let verdict = tests.iter().map(|test| test.verdict).max().unwrap_or(Verdict::Sound);
        console::print(format!("\n{}", explanation(verdict)))?;
        Ok(if verdict == Verdict::Sound { Status::Fine } else { Status::Finding })
    }
}

fn explanation(verdict: Verdict) -> String {
    const ADVICE: &str =
        "Check its cooling and power, undo any overclocking, and try the card in another machine.";
    match verdict {
        Verdict::Sound => "Verdict: sound. Every run gave the expected result.".to_owned(),
        Verdict::Software => "Verdict: software. The errors stay in place from run to run. \
            Update the driver and NVRTC, and report this output if they remain."
            .to_owned(),
        Verdict::Multiprocessor(index) => {
            format!("Verdict: hardware. The errors follow multiprocessor {index} of the card. {ADVICE}")
        }
        _ => format!("Verdict: hardware. The card's errors move from run to run. {ADVICE}"),
    }
}
