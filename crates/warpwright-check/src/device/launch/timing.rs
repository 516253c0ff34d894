//! A rough model of how long a card takes over a launch: the slowest of its pipes, its memory and its longest warp.
//!
//! `docs/check-watchdog.md` has its errors on the kernels of `benches/watchdog.cu`.

use warpwright_sim::{Counts, Profile};

/// The least and the most that a real time was, as a multiple of its estimate, in those measurements, rounded outwards.
pub const ERROR_RANGE: [f64; 2] = [0.5, 2.5];

/// The share of a peak rate that real code reaches.
const EFFICIENCY: f64 = 0.75;
/// The machine instructions that a division, root or exponential adds, on average.
const SPECIAL_EXPANSION: f64 = 8.0;
/// Cycles from one instruction of a warp to its next, when it has a multiprocessor to itself.
const INSTRUCTION_LATENCY: f64 = 4.0;
/// The cycles that a global access adds to that, with a cache and without, given some overlap.
const CACHED_LATENCY: f64 = 40.0;
const UNCACHED_LATENCY: f64 = 400.0;
const SECTOR_BYTES: f64 = 32.0;
const LAUNCH_SECONDS: f64 = 2e-6;

/// Warp instructions and accesses, as in [`Counts`], but summed and scaled.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub instructions: f64,
    pub longest_warp: f64,
    doubles: f64,
    specials: f64,
    global_accesses: f64,
    sectors: f64,
    on_chip_accesses: f64,
}

/// How a launch is spread over the card.
pub struct Spread {
    pub blocks: u64,
    pub warps_per_block: u64,
    pub resident_blocks: u32,
    /// The bytes of the buffers that it is given.
    pub footprint: u64,
}

impl Work {
    /// Adds `weight` times the counted work, whose longest warp runs `longest_warp` instructions in all.
    pub fn add(&mut self, counts: &Counts, weight: f64, longest_warp: f64) {
        self.longest_warp = self.longest_warp.max(longest_warp);
        self.instructions += weight * counts.warp_instructions as f64;
        self.doubles += weight * counts.f64_instructions as f64;
        self.specials += weight * counts.special_instructions as f64;
        self.global_accesses += weight * counts.global_accesses as f64;
        self.sectors += weight * counts.global_sectors as f64;
        self.on_chip_accesses += weight * (counts.shared_accesses + counts.local_accesses) as f64;
    }

    pub fn seconds(&self, card: &Profile, spread: &Spread) -> f64 {
        let multiprocessors = spread.blocks.clamp(1, card.multiprocessors.into()) as f64;
        let cycles = (self.busiest_pipe_cycles(card) / multiprocessors / EFFICIENCY)
            .max(self.latency_cycles(card, spread));
        let memory = self.memory_bytes(card, spread) / (f64::from(card.memory_gb_per_s) * 1e9 * EFFICIENCY);
        LAUNCH_SECONDS + memory.max(cycles / (f64::from(card.clock_mhz) * 1e6))
    }

    fn machine_instructions(&self) -> f64 {
        self.instructions + SPECIAL_EXPANSION * self.specials
    }

    fn busiest_pipe_cycles(&self, card: &Profile) -> f64 {
        // Four schedulers issue to 128 lanes at most. From Volta on, integers have lanes of their own.
        let lanes = if card.compute_capability.0 >= 7 { 128 } else { card.f32_lanes.min(128) };
        let issue = self.machine_instructions() * 32.0 / f64::from(lanes);
        let doubles = if card.f64_lanes == 0 { 0.0 } else { self.doubles * 32.0 / f64::from(card.f64_lanes) };
        let accesses = self.on_chip_accesses + self.global_accesses.max(self.sectors / 4.0);
        issue.max(doubles).max(accesses)
    }

    fn latency_cycles(&self, card: &Profile, spread: &Spread) -> f64 {
        let slowness = match card.compute_capability.0 {
            1 => 5.0,
            3 => 2.5,
            _ => 1.0,
        };
        let access = if has_first_level_cache(card) { CACHED_LATENCY } else { UNCACHED_LATENCY };
        let all_warps =
            self.machine_instructions() * INSTRUCTION_LATENCY * slowness + self.global_accesses * access;
        let resident = u64::from(card.multiprocessors * spread.resident_blocks.max(1)).min(spread.blocks);
        let in_waves = all_warps / (resident * spread.warps_per_block) as f64;
        in_waves.max(all_warps * self.longest_warp / self.instructions.max(1.0))
    }

    fn memory_bytes(&self, card: &Profile, spread: &Spread) -> f64 {
        let requested = self.sectors * SECTOR_BYTES;
        if has_first_level_cache(card) {
            requested.min(spread.footprint as f64)
        } else if cache_bytes(card) > 0 {
            requested / 2.0 // the second-level cache is about twice as fast as memory
        } else if self.sectors < 3.0 * self.global_accesses {
            // The first cards serve each lane by itself unless the lanes read consecutive words.
            self.global_accesses * 32.0 * SECTOR_BYTES
        } else {
            requested
        }
    }
}

/// The most instructions that one warp runs in a second.
pub fn warp_rate(card: &Profile) -> f64 {
    f64::from(card.clock_mhz) * 1e6 / INSTRUCTION_LATENCY
}

fn has_first_level_cache(card: &Profile) -> bool {
    card.compute_capability.0 >= 6
}

/// A typical size for the second-level cache.
pub fn cache_bytes(card: &Profile) -> u64 {
    if card.compute_capability.0 == 1 { 0 } else { u64::from(card.multiprocessors) * (128 << 10) }
}
