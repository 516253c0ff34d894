//! Estimates the time of a launch by rehearsing a few of its blocks in the optimised build.
//!
//! A block that is too long to rehearse is cut short, and scaled up by what its loop counters have left to do.

use std::collections::HashMap;
use std::ops::ControlFlow;

use warpwright_sim::{Counts, Ending, Kernel};

use super::Session;
use super::launch::Order;
use crate::report::Finding;
use crate::report::wording::{counted, number, seconds, shape};
use crate::timing::{Spread, Work};

const SAMPLED_BLOCKS: u64 = 12;
/// The warp instructions to rehearse for one launch. Each sampled block gets its share.
const REHEARSAL_INSTRUCTIONS: u64 = 24_000_000;
/// A loop with no counter is taken to be endless once a warp has run this many instructions.
const PATIENCE_INSTRUCTIONS: u64 = 30_000_000;
/// How many more instructions a `-G` build may run than an optimised one.
const DEBUG_INFLATION: f64 = 20.0;

/// The seconds of the launches so far, by kernel, shape and parameters.
pub type Estimates = HashMap<(Kernel, [[u32; 3]; 2], Vec<u8>), f64>;

#[derive(Default)]
struct Rehearsal {
    work: Work,
    blocks: u64,
    /// Some block was cut short.
    is_forecast: bool,
}

impl Session<'_> {
    /// Estimates a launch, and reports it if it is too long.
    pub(super) fn outlasts_watchdog(&mut self, order: &Order) -> bool {
        let key = (order.entry.kernel, [order.grid, order.block], order.parameters.clone());
        let time = match self.estimates.get(&key) {
            Some(&time) => time,
            None => {
                let rehearsal = self.rehearse(order);
                let time = rehearsal.work.seconds(&self.card, &self.spread_of(order));
                if self.options.watchdog.is_some_and(|limit| time > limit.as_secs_f64()) {
                    self.report.add(self.too_long(order, time, &rehearsal));
                    return true;
                }
                *self.estimates.entry(key).or_insert(time)
            }
        };
        self.streams.advance(time);
        let slowest = &mut self.report.coverage.slowest;
        if slowest.as_ref().is_none_or(|(_, longest)| time > *longest) {
            *slowest = Some((order.entry.name.clone(), time));
        }
        false
    }

    fn rehearse(&mut self, order: &Order) -> Rehearsal {
        let mut rehearsal = Rehearsal { blocks: order.blocks().min(SAMPLED_BLOCKS), ..Rehearsal::default() };
        let Some(kernel) = self.optimized_twin(&order.entry) else { return rehearsal };
        let share = REHEARSAL_INSTRUCTIONS / SAMPLED_BLOCKS;
        for sample in 0..rehearsal.blocks {
            let block = [order.block_at(scattered(sample, rehearsal.blocks, order.blocks()))];
            let mut stop_at_share = |counts: &Counts| {
                if counts.warp_instructions < share {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            };
            let mut launch = order.launch_of(kernel);
            launch.only_blocks = Some(&block);
            launch.rehearsal = true;
            launch.progress = Some(&mut stop_at_share);
            let Ok(outcome) = self.gpu.launch(launch) else { continue };
            let counts = outcome.counts;
            // A fault may have derailed a loop, and a loop with no counter is left for the checked run to judge.
            let is_forecast =
                outcome.ending == Ending::Stopped && outcome.fatal.is_none() && counts.foreseen != u64::MAX;
            let longest =
                if is_forecast { counts.foreseen.max(counts.longest_warp) } else { counts.longest_warp };
            let stretch = longest as f64 / counts.longest_warp.max(1) as f64;
            rehearsal.work.add(&counts, stretch * order.blocks() as f64 / rehearsal.blocks as f64, longest);
            rehearsal.is_forecast |= is_forecast;
        }
        rehearsal
    }

    fn spread_of(&self, order: &Order) -> Spread {
        let mut buffers: Vec<_> = order.words().filter_map(|word| self.live_buffer_at(word)).collect();
        buffers.dedup();
        Spread {
            blocks: order.blocks(),
            warps_per_block: order.threads().div_ceil(32),
            resident_blocks: self.resident_blocks(&order.entry, order.threads() as u32, order.shared_bytes),
            footprint: buffers.iter().map(|buffer| buffer.bytes).sum(),
        }
    }

    /// The instructions of the checked build past which one warp alone outlasts the watchdog.
    pub(super) fn instructions_within_watchdog(&self) -> u64 {
        let cycles = |limit: std::time::Duration| limit.as_secs_f64() * f64::from(self.card.clock_mhz) * 1e6;
        self.options.watchdog.map_or(u64::MAX, |limit| (cycles(limit) / 4.0 * DEBUG_INFLATION) as u64)
    }

    /// Reports a checked run that was stopped for a loop that the rehearsal missed, or could not judge.
    pub(super) fn stalled_in_long_loop(&mut self, order: &Order, counts: &Counts) -> bool {
        if !is_hopeless(counts, self.instructions_within_watchdog()) {
            return false;
        }
        let outlook = match counts.foreseen {
            u64::MAX => "no counter brings its loop nearer to an end".to_owned(),
            total => format!("its loop's counter allows {} in all", number(total)),
        };
        let message = format!("`{}` has a loop that would outlast the display watchdog", order.entry.name);
        let finding = self.watchdog_finding(order, message).note(format!(
            "a warp was still running after {}, and {outlook}; this assumes that it goes on as it began",
            counted(counts.longest_warp, "instruction"),
        ));
        self.report
            .add(finding.help(
                "make sure that the loop ends for every thread, and give it a limit on its iterations",
            ));
        true
    }

    fn too_long(&self, order: &Order, time: f64, rehearsal: &Rehearsal) -> Finding {
        let limit = self.options.watchdog.unwrap_or_default().as_secs_f64();
        let (name, card) = (&order.entry.name, self.card.title);
        let message = format!(
            "`{name}` would take about {} on the {card}, and the watchdog allows {}",
            seconds(time),
            seconds(limit)
        );
        let each = rehearsal.work.instructions / (order.blocks() * order.threads().div_ceil(32)) as f64;
        let forecast = if rehearsal.is_forecast {
            ", and that loops still running go on to their counters' limits"
        } else {
            ""
        };
        let help = if rehearsal.work.longest_warp * 4.0 > limit * f64::from(self.card.clock_mhz) * 1e6 {
            "one thread alone is too slow: bound its loop, or share its work among threads and launches"
                .to_owned()
        } else {
            format!(
                "do less for each thread, or split the grid over {} launches or more",
                number((4.0 * time / limit).ceil() as u64)
            )
        };
        self.watchdog_finding(order, message)
            .note(format!("an average thread runs about {}", counted(two_digits(each), "instruction")))
            .note(format!(
                "this assumes that the {} sampled are typical{forecast}",
                counted(rehearsal.blocks, "block")
            ))
            .help(help)
    }

    fn watchdog_finding(&self, order: &Order, message: String) -> Finding {
        let label = format!("a grid of {} with blocks of {}", shape(order.grid), shape(order.block));
        Finding::error("watchdog", message)
            .at(&self.callers(self.tag), label)
            .note("only a card that drives a display has a watchdog: set the card with --gpu, and the limit with --watchdog")
    }
}

/// Whether a warp has run long enough to believe that it will run more than `most` instructions.
pub fn is_hopeless(counts: &Counts, most: u64) -> bool {
    counts.longest_warp > PATIENCE_INSTRUCTIONS && counts.foreseen > most
}

/// One block from each of `samples` equal runs, at a varying place so that a 2-D grid's columns differ.
fn scattered(sample: u64, samples: u64, blocks: u64) -> u64 {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let within_run = (0.5 + sample as f64 * GOLDEN_RATIO).fract();
    (((sample as f64 + within_run) * blocks as f64 / samples as f64) as u64).min(blocks - 1)
}

fn two_digits(value: f64) -> u64 {
    let unit = 10f64.powf((value.log10().floor() - 1.0).max(0.0));
    ((value / unit).round() * unit) as u64
}
