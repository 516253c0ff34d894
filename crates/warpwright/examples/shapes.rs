//! For work on a kernel: prints the time of every launch shape, and of every launch, without storing anything.
//!
//!     cargo run --example shapes -- cuda tune sep17 gray    # workloads whose names contain a word
//!     cargo run --example shapes -- cpu measure sum

use warpwright::Device;
use warpwright::bench::{self, Suite};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [device, mode, words @ ..] = &arguments[..] else {
        return Err("usage: DEVICE measure|tune WORD...".into());
    };
    let device: Device = device.parse()?;
    let workloads = [Suite::Headline, Suite::Tuning, Suite::Sweep].into_iter().flat_map(bench::workloads);
    for workload in workloads.filter(|workload| words.iter().any(|word| workload.name().contains(word))) {
        let name = workload.name();
        let outcome = match mode.as_str() {
            "tune" => bench::tune(&device, &workload, &[]).map(|cases| {
                for tuned in cases {
                    println!("{name}: {}", tuned.case);
                    tuned.shapes.iter().for_each(|(shape, time)| println!("  {time:>10.2?}  {shape}"));
                }
            }),
            _ => bench::measure(&device, &workload).map(|result| {
                let rate = result.bytes as f64 / result.time.as_secs_f64() / 1e9;
                println!("{name:32} {:>10.2?} {rate:7.1} GB/s  {:.1?}", result.time, result.launches);
            }),
        };
        outcome.unwrap_or_else(|error| println!("{name}: {error}"));
    }
    Ok(())
}
