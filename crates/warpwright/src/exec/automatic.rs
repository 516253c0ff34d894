//! Choosing between the CPU and a GPU for host images.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::device::Settings;
use crate::gpu::{Card, Queue, lock};
use crate::stage::Cost;

const CONTEXT_SECONDS: f64 = 0.5;
const COMPILE_SECONDS: f64 = 0.5;
const CALL_SECONDS: f64 = 1e-4;
/// Through pinned buffers, on a modest link.
const LINK_BYTES_PER_SECOND: f64 = 12e9;
/// Memory-bound work stops gaining from more cores about here.
const MEMORY_CHANNELS: usize = 4;
/// A modest card against one core, at arithmetic. Asking the real card would cost the start-up in question.
const GPU_CORES: f64 = 100.0;

/// For each operation, the seconds that a running GPU would have saved so far.
static FORGONE: Mutex<BTreeMap<&str, f64>> = Mutex::new(BTreeMap::new());

/// Takes the first GPU if it finishes sooner. Its start-up is paid once the calls so far would have made up
/// for it, so a single short command never touches the driver and a long-running program soon does.
pub(super) fn choose(
    settings: &Settings,
    operation: &'static str,
    cost: Cost,
    pixels: usize,
    bytes: usize,
) -> Option<Queue> {
    let saving = saving(settings.threads, cost, pixels, bytes);
    if saving <= 0.0 {
        return None;
    }
    let forgone = *lock(&FORGONE).entry(operation).and_modify(|total| *total += saving).or_insert(saving);
    let start_up = COMPILE_SECONDS + if Card::is_open(0) { 0.0 } else { CONTEXT_SECONDS };
    (forgone > start_up).then(|| Card::cuda(0).ok()).flatten().map(|card| settings.queue(card))
}

fn saving(threads: usize, cost: Cost, pixels: usize, bytes: usize) -> f64 {
    let arithmetic = Cost { bytes: 0.0, ..cost }.cpu_seconds() * pixels as f64;
    let memory = cost.cpu_seconds() * pixels as f64 - arithmetic;
    let on_cpu = arithmetic / threads as f64 + memory / threads.min(MEMORY_CHANNELS) as f64;
    on_cpu - (CALL_SECONDS + bytes as f64 / LINK_BYTES_PER_SECOND + arithmetic / GPU_CORES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_arithmetic_pays_for_the_copies() {
        let filter = |taps: f64| Cost { bytes: 8.0, operations: 2.0 * taps, f64_operations: 0.0 };
        let pixels = 1 << 26;
        assert!(saving(8, filter(3.0), pixels, 8 * pixels) < 0.0);
        assert!(saving(8, filter(2001.0), pixels, 8 * pixels) > CONTEXT_SECONDS + COMPILE_SECONDS);
        assert!(saving(8, filter(2001.0), 100, 800) < 0.0);
    }
}
