use warpwright::Device;
use warpwright::bench::{self, Suite};

use super::bench::select;
use crate::console;
use crate::outcome::{Outcome, Status};

/// Find and store the fastest launch shapes for this card. Results keep the same bits
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpwright tune
  warpwright tune --device cuda:1 --dry-run sep17")]
pub struct Arguments {
    /// Tune only the workloads whose names contain one of these
    words: Vec<String>,
    /// cuda or cuda:N
    #[arg(long, default_value = "cuda", value_name = "NAME")]
    device: String,
    /// Print the time of every shape, and store nothing
    #[arg(long)]
    dry_run: bool,
}

impl Arguments {
    pub fn run(self) -> Outcome {
        let device: Device = self.device.parse()?;
        let mut all = Vec::new();
        for workload in select(&[Suite::Headline, Suite::Tuning], &self.words, &device)? {
            for tuned in bench::tune(&device, &workload, &all)? {
                let ((shape, time), (_, built_in)) = (&tuned.shapes[tuned.chosen], &tuned.shapes[0]);
                console::print(format!(
                    "{}: {shape} takes {time:.1?}; the built-in shape takes {built_in:.1?}",
                    tuned.case
                ))?;
                for (shape, time) in tuned.shapes.iter().filter(|_| self.dry_run) {
                    console::print(format!("  {time:>10.1?}  {shape}"))?;
                }
                all.push(tuned);
            }
        }
        if !self.dry_run {
            let file = bench::store_tuning(&device, &all)?;
            console::note(format!(
                "stored in {}; delete that file to go back to the built-in shapes",
                file.display()
            ));
        }
        Ok(Status::Fine)
    }
}
