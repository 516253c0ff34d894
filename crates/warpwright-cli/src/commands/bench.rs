use serde_json::{Value, json};
use warpwright::Device;
use warpwright::bench::{self, Measurement, Suite, Workload};

use crate::console;
use crate::device::named_processor;
use crate::outcome::{Failure, Outcome, Status};

/// Time the standard workloads on one device, checking each result
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpwright bench
  warpwright bench --device cpu --threads 1 gray sep17
  warpwright bench --sweep --json > sweep.json")]
pub struct Arguments {
    /// Run only the workloads whose names contain one of these
    words: Vec<String>,
    /// auto (a GPU if there is one), cpu, cuda, cuda:N or sim. Workloads shrink to fit the device
    #[arg(long, default_value = "auto", value_name = "NAME")]
    device: String,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Time other windows, cutoffs and batches, and awkward sizes against their aligned neighbours
    #[arg(long)]
    sweep: bool,
    /// Time host-to-host streaming through the GPU against the link's rate
    #[arg(long, conflicts_with_all = ["sweep", "words"])]
    streaming: bool,
    /// Print JSON, in seconds and bytes
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Outcome {
        let device = named_processor(&self.device)?.with_threads(self.threads.unwrap_or(0));
        if self.streaming {
            return self.time_streaming(&device);
        }
        let workloads =
            select(&[if self.sweep { Suite::Sweep } else { Suite::Headline }], &self.words, &device)?;
        let copy_rate = bench::copy_rate(&device)?;
        let width = workloads.iter().map(|workload| workload.name().chars().count()).max().unwrap_or(0);
        if !self.json {
            console::print(format!("{device} copies {:.1} GB/s\n", copy_rate / 1e9))?;
            console::print(format!(
                "{:width$}  {:28} {:>11} {:>8} {:>7}",
                "workload", "input", "µs", "GB/s", "of copy"
            ))?;
        }

        let (mut status, mut results) = (Status::Fine, Vec::new());
        for workload in &workloads {
            let measured = match bench::measure(&device, workload) {
                Ok(measured) => measured,
                Err(error) => {
                    let failure = Failure::from(error);
                    status = status.max(
                        Failure::new(failure.status, format!("{}: {}", workload.name(), failure.message))
                            .report(),
                    );
                    continue;
                }
            };
            let (name, input, seconds) =
                (workload.name(), workload.format().to_string(), measured.time.as_secs_f64());
            let rate = measured.bytes as f64 / seconds;
            if !self.json {
                let (microseconds, share) = (seconds * 1e6, 100.0 * rate / copy_rate);
                console::print(format!(
                    "{name:width$}  {input:28} {microseconds:11.1} {:8.1} {share:6.0}%",
                    rate / 1e9
                ))?;
            }
            results.push((workload, measured));
        }

        if self.json {
            let rows: Vec<Value> = results.iter().map(|result| to_json(result, &results)).collect();
            console::print(format!(
                "{:#}",
                json!({ "device": device.to_string(), "copy_rate": copy_rate, "workloads": rows })
            ))?;
        } else {
            let cliffs = results.iter().filter_map(|result| Some((cliff(result, &results)?, result.0)));
            if let Some((ratio, workload)) = cliffs.max_by(|a, b| a.0.total_cmp(&b.0)) {
                let (name, neighbour) = (workload.name(), workload.neighbour().unwrap_or_default());
                console::print(format!(
                    "\nThe worst case is {name}: {ratio:.2} times the cost of {neighbour} for a byte."
                ))?;
            }
        }
        Ok(status)
    }

    fn time_streaming(&self, device: &Device) -> Outcome {
        let rates = bench::transfer_rates(device)?;
        let figures = [
            ("link", "pinned copy, one way", rates.link),
            ("duplex", "pinned copies, both ways at once", rates.duplex),
            ("pinned", "blur, pinned to pinned", rates.pinned),
            ("pageable", "blur, ordinary memory to ordinary memory", rates.pageable),
        ];
        if self.json {
            console::print(format!("{:#}", Value::from_iter(figures.map(|(key, _, rate)| (key, rate)))))?;
        } else {
            let row = |(_, label, rate): (_, &str, f64)| {
                vec![
                    label.to_owned(),
                    format!("{:.1} GB/s", rate / 1e9),
                    format!("{:.0}%", 100.0 * rate / rates.link),
                ]
            };
            console::print(format!("{device}\n{}", console::table(&figures.map(row))))?;
        }
        Ok(Status::Fine)
    }
}

/// The workloads of `suites` whose names contain one of `words`, or all of them, sized for `device`.
pub(super) fn select(suites: &[Suite], words: &[String], device: &Device) -> Outcome<Vec<Workload>> {
    let all: Vec<Workload> = suites.iter().flat_map(|&suite| bench::workloads(suite)).collect();
    if let Some(word) = words.iter().find(|&word| !all.iter().any(|workload| workload.name().contains(word)))
    {
        let names: Vec<&str> = all.iter().map(Workload::name).collect();
        return Err(Failure::bad_input(format!(
            "no workload's name contains {word:?}; there are {}",
            names.join(", ")
        )));
    }
    let wanted =
        |workload: &Workload| words.is_empty() || words.iter().any(|word| workload.name().contains(word));
    Ok(all.into_iter().filter(wanted).map(|workload| workload.fitted_to(device)).collect())
}

type Timed<'a> = (&'a Workload, Measurement);

/// The cost of a byte, over that of the aligned neighbour.
fn cliff((workload, measured): &Timed, all: &[Timed]) -> Option<f64> {
    let (_, neighbour) = all.iter().find(|(other, _)| Some(other.name()) == workload.neighbour())?;
    let per_byte = |measured: &Measurement| measured.time.as_secs_f64() / measured.bytes as f64;
    Some(per_byte(measured) / per_byte(neighbour))
}

fn to_json(result: &Timed, all: &[Timed]) -> Value {
    let (workload, measured) = result;
    json!({
        "name": workload.name(),
        "input": workload.format().to_string(),
        "seconds": measured.time.as_secs_f64(),
        "bytes": measured.bytes,
        "launches": measured.launches.len(),
        "neighbour": workload.neighbour(),
        "over_neighbour": cliff(result, all),
    })
}
