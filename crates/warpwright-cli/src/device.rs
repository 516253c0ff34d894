//! The flags that every operation shares, and the progress bar.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use warpwright::Device;

use crate::outcome::Outcome;
use crate::{interrupt, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceFlags {
    /// auto (whichever finishes sooner), cpu, cuda, cuda:N, or sim (the GPU kernels on the simulator)
    #[arg(long, default_value = "auto", value_name = "NAME")]
    device: String,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=1024))]
    threads: Option<u16>,
    /// Compute the result on the CPU too, and exit with status 1 if the two differ
    #[arg(long)]
    verify: bool,
    /// The most GPU memory to use, such as 512MB or 2GiB; larger images go through in strips
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    device_memory: Option<usize>,
    /// The longest that one GPU launch may run, such as 5ms [default: 50ms]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    launch_budget: Option<Duration>,
}

impl DeviceFlags {
    /// The device, with a progress bar and Ctrl-C wired in.
    pub fn open(&self) -> Outcome<Device> {
        Ok(with_progress_bar(self.plain()?))
    }

    /// The device for a folder, which has a bar of its own, and how many files to work on at a time.
    pub fn open_for_folder(&self) -> Outcome<(Device, usize)> {
        /// Each may hold a decoded photo and its result.
        const MOST_FILES: usize = 16;
        let at_once = match self.threads {
            // Files would starve each other of what the cap allows.
            _ if self.device_memory.is_some() => 1,
            Some(threads @ 1..) => threads.into(),
            _ => std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2)),
        };
        interrupt::watch();
        let stop_on_request = |_| interrupt::check().map_or(ControlFlow::Break(()), ControlFlow::Continue);
        Ok((self.plain()?.with_progress(stop_on_request), at_once.min(MOST_FILES)))
    }

    fn plain(&self) -> Outcome<Device> {
        let mut device = self.device.parse::<Device>()?.with_threads(self.threads.unwrap_or(0).into());
        if let Some(bytes) = self.device_memory {
            device = device.with_device_memory(bytes);
        }
        if let Some(budget) = self.launch_budget {
            device = device.with_launch_budget(budget);
        }
        Ok(device.with_verify(self.verify))
    }
}

/// For commands that measure or test one processor, where `auto` means the first GPU if there is one.
pub fn named_processor(name: &str) -> Outcome<Device> {
    Ok(if name == "auto" { Device::cuda(0).unwrap_or_else(|_| Device::cpu()) } else { name.parse()? })
}

/// Also lets Ctrl-C cancel the device's work.
pub fn with_progress_bar(device: Device) -> Device {
    interrupt::watch();
    device.with_progress(progress_bar())
}

/// Drawn only on a terminal, and only for work that takes a while.
fn progress_bar() -> impl Fn(f64) -> ControlFlow<()> + Send + Sync {
    const STEPS: u64 = 1000;
    const QUIET: Duration = Duration::from_millis(300);
    let style =
        ProgressStyle::with_template("{bar:40} {percent:>3}%  {eta} left").expect("the template is valid");
    let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    let start = Instant::now();
    move |share| {
        let stop = interrupt::check().is_err();
        if share >= 1.0 || stop {
            bar.finish_and_clear();
        } else if start.elapsed() > QUIET {
            if bar.is_finished() {
                bar.reset();
            }
            bar.set_position((share * STEPS as f64) as u64);
        }
        if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
