//! Estimates the time of a launch by rehearsing a few of its blocks in the optimised build.
//!
//! A block that is too long to rehearse is cut short, and scaled up by what its loop counters have left to do.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::time::Duration;

use warpwright_sim::{Counts, Kernel};

use super::Session;
use super::launch::Order;
use crate::report::Finding;
use crate::report::wording::{counted, number, seconds, shape};
use crate::timing::{Spread, Work, warp_rate};

const SAMPLED_BLOCKS: u64 = 12;
/// The warp instructions to rehearse of each sampled block, and of the first that needs more.
const GLANCE_INSTRUCTIONS: u64 = 1_000_000;
const CLOSER_LOOK_INSTRUCTIONS: u64 = 30_000_000;
/// The checked run believes a forecast once it has run this many warp instructions without finishing a block.
const PATIENCE_INSTRUCTIONS: u64 = 200_000_000;
/// How many more instructions a `-G` build may run than an optimised one.
const DEBUG_INFLATION: f64 = 10.0;

/// The seconds of the launches so far, by kernel, shape and parameters.
pub type Estimates = HashMap<(Kernel, [[u32; 3]; 2], Vec<u8>), f64>;

#[derive(Default)]
struct Rehearsal {
    work: Work,
    blocks: u64,
    /// Some block was cut short.
    is_forecast: bool,
}

struct Glimpse {
    counts: Counts,
    is_cut_short: bool,
    /// Its instructions in the end.
    longest_warp: f64,
}

/// Watches a checked run for a loop that the rehearsal missed, or could not judge.
pub struct LoopWatch {
    /// The instructions of the checked build past which one warp alone outlasts the watchdog.
    most_for_a_warp: u64,
    /// The counts when a block last finished.
    at_last_block: Counts,
}

impl LoopWatch {
    pub fn is_hopeless(&mut self, counts: &Counts) -> bool {
        if counts.blocks != self.at_last_block.blocks {
            self.at_last_block = *counts;
        }
        let stalled_for = counts.warp_instructions - self.at_last_block.warp_instructions;
        stalled_for > PATIENCE_INSTRUCTIONS && counts.foreseen > self.most_for_a_warp
    }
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
        // How much longer the first long block turned out on a closer look, which can reveal an outer loop.
        let mut correction = None;
        for sample in 0..rehearsal.blocks {
            let block = order.block_at(scattered(sample, rehearsal.blocks, order.blocks()));
            let Some(mut glimpse) = self.glimpse(order, kernel, block, GLANCE_INSTRUCTIONS) else { continue };
            if glimpse.is_cut_short {
                let mut closer_look = || {
                    let closer = self.glimpse(order, kernel, block, CLOSER_LOOK_INSTRUCTIONS);
                    closer.map(|closer| (closer.is_cut_short, closer.longest_warp / glimpse.longest_warp))
                };
                let (is_forecast, factor) =
                    *correction.get_or_insert_with(|| closer_look().unwrap_or((true, 1.0)));
                glimpse.longest_warp *= factor;
                rehearsal.is_forecast |= is_forecast;
            }
            let stretch = glimpse.longest_warp / glimpse.counts.longest_warp.max(1) as f64;
            let weight = stretch * order.blocks() as f64 / rehearsal.blocks as f64;
            rehearsal.work.add(&glimpse.counts, weight, glimpse.longest_warp);
        }
        rehearsal
    }

    /// Rehearses one block for about so many instructions. A fault may derail its loops, so it gives nothing.
    fn glimpse(
        &mut self,
        order: &Order,
        kernel: Kernel,
        block: [u32; 3],
        instructions: u64,
    ) -> Option<Glimpse> {
        let mut stop_in_time = |counts: &Counts| match counts.warp_instructions < instructions {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let blocks = [block];
        let mut launch = order.launch_of(kernel);
        launch.only_blocks = Some(&blocks);
        launch.rehearsal = true;
        launch.progress = Some(&mut stop_in_time);
        let counts = self.gpu.launch(launch).ok().filter(|outcome| outcome.fatal.is_none())?.counts;
        let is_cut_short = counts.blocks == 0 && counts.warp_instructions >= instructions;
        // A loop with no counter is left for the checked run to judge.
        let foreseen = if is_cut_short && counts.foreseen != u64::MAX { counts.foreseen } else { 0 };
        Some(Glimpse { counts, is_cut_short, longest_warp: foreseen.max(counts.longest_warp) as f64 })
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

    pub(super) fn loop_watch(&self) -> LoopWatch {
        let most = |limit: Duration| (limit.as_secs_f64() * warp_rate(&self.card) * DEBUG_INFLATION) as u64;
        LoopWatch {
            most_for_a_warp: self.options.watchdog.map_or(u64::MAX, most),
            at_last_block: Counts::default(),
        }
    }

    pub(super) fn report_long_loop(&mut self, order: &Order, counts: &Counts) {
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
        let help = if rehearsal.work.longest_warp > limit * warp_rate(&self.card) {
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
