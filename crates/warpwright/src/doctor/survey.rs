//! What is installed.

use warpwright_toolkit::INSTALL_COMMAND;

use crate::gpu::nvrtc::Nvrtc;
use crate::gpu::{Card, Limits, cache, context};
use crate::simd::SimdLevel;
use crate::{Device, Result};

/// One thing that Warpwright can use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fact {
    /// Such as `driver` or `cuda:0`.
    pub subject: String,
    /// What was found, or what is missing and how to get it.
    pub found: Result<String, String>,
}

/// Looks for the CPU's instruction sets, the driver, each card, NVRTC, nvcc and the cache folder.
pub fn survey() -> Vec<Fact> {
    let fact = |subject: &str, found| Fact { subject: subject.to_owned(), found };
    let missing = |needed_for: &str| {
        format!("not found; {needed_for}. Set CUDA_HOME to a CUDA toolkit, or run:\n{INSTALL_COMMAND}")
    };

    let cpu = format!("{} threads, {}", Device::cpu().settings.threads, SimdLevel::best().name());
    let driver =
        context::version().map(|version| format!("supports CUDA {}.{}", version / 1000, version % 1000 / 10));
    let mut facts = vec![fact("cpu", Ok(cpu)), fact("driver", driver.map_err(|error| error.to_string()))];
    for ordinal in 0..context::card_count().unwrap_or(0) {
        let card = Card::cuda(ordinal).map(|card| describe(card.limits()));
        facts.push(fact(&format!("cuda:{ordinal}"), card.map_err(|error| error.to_string())));
    }
    let nvrtc = Nvrtc::find(|_| true)
        .map(|nvrtc| format!("{}.{}, {}", nvrtc.version.0, nvrtc.version.1, nvrtc.path.display()));
    let [nvcc, cache] =
        [warpwright_toolkit::nvcc(), cache::folder()].map(|path| path.map(|path| path.display().to_string()));
    facts.extend([
        fact("NVRTC", nvrtc.ok_or_else(|| missing("the devices cuda and sim need it"))),
        fact("nvcc", nvcc.ok_or_else(|| missing("`warpwright check` needs it"))),
        fact(
            "cache",
            cache.ok_or_else(|| {
                "no home folder, so kernels compile on every start; set WARPWRIGHT_CACHE_DIR".to_owned()
            }),
        ),
    ]);
    facts
}

fn describe(card: &Limits) -> String {
    format!(
        "{}, compute capability {}.{}, {} multiprocessors, {} MiB\n\
         {} threads and {} KiB of shared memory a block, grids up to {:?}\n{}",
        card.name,
        card.architecture / 10,
        card.architecture % 10,
        card.multiprocessors,
        card.memory_bytes >> 20,
        card.threads_per_block,
        card.shared_bytes_per_block >> 10,
        card.grid,
        if card.has_watchdog { "a display watchdog ends long launches" } else { "no watchdog" },
    )
}
