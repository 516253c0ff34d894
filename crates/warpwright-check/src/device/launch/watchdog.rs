//! Estimates the time of a launch by rehearsing a few of its blocks in the optimised build.
//!
//! A block that is too long to rehearse is cut short, and scaled up by what its loop counters have left to do.

use std::collections::HashMap;
use std::ops::ControlFlow;

use warpwright_sim::{Counts, Kernel};

use super::Order;
use super::timing::{ERROR_RANGE, Spread, Work, warp_rate};
use crate::device::Device;
use crate::report::wording::{counted, number, seconds};
use crate::report::{Finding, Severity};

const SAMPLED_BLOCKS: u64 = 12;
/// The warp instructions to rehearse of each sampled block. The first that needs more gets as many for each warp.
const GLANCE_INSTRUCTIONS: u64 = 1_000_000;
const LEAST_GLANCES_IN_CLOSER_LOOK: u64 = 8;
/// A block that polls once in so many instructions, or more often, is taken to wait.
const LONGEST_POLLING_LOOP: u64 = 100;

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

impl Device<'_> {
    /// Estimates a launch, and reports it if it may be too long. Returns whether it surely is.
    pub(super) fn outlasts_watchdog(&mut self, order: &Order) -> bool {
        let key = (order.entry.kernel, [order.grid, order.block], order.parameters.clone());
        let time = match self.launches.estimates.get(&key) {
            Some(&time) => time,
            None => {
                let rehearsal = self.rehearse(order);
                let time = rehearsal.work.seconds(&self.card, &self.spread_of(order));
                let limit = self.options.watchdog.map_or(f64::INFINITY, |limit| limit.as_secs_f64());
                let [least, most] = ERROR_RANGE.map(|factor| time * factor);
                if least > limit {
                    self.reporter.add(self.too_long(order, time, &rehearsal));
                    return true;
                }
                if most > limit {
                    self.reporter
                        .add(self.too_long(order, time, &rehearsal).with_severity(Severity::Warning));
                }
                *self.launches.estimates.entry(key).or_insert(time)
            }
        };
        self.events.pass_time(time);
        let slowest = &mut self.reporter.report.coverage.slowest;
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
                let longer =
                    GLANCE_INSTRUCTIONS * order.threads().div_ceil(32).max(LEAST_GLANCES_IN_CLOSER_LOOK);
                let mut closer_look = || {
                    let closer = self.glimpse(order, kernel, block, longer);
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
        let outcome = self.gpu.launch(launch).ok()?;
        self.launches.budget.charge_instructions(outcome.counts.warp_instructions);
        let counts = Some(outcome.counts).filter(|_| outcome.fatal.is_none())?;
        let is_cut_short = counts.blocks == 0 && counts.warp_instructions >= instructions;
        // How long a wait for a flag lasts is up to whoever sets it.
        if is_cut_short && counts.polls > instructions / LONGEST_POLLING_LOOP {
            return None;
        }
        // A loop with no counter is left for the checked run to judge.
        let foreseen = if is_cut_short && counts.foreseen != u64::MAX { counts.foreseen } else { 0 };
        Some(Glimpse { counts, is_cut_short, longest_warp: foreseen.max(counts.longest_warp) as f64 })
    }

    fn spread_of(&self, order: &Order) -> Spread {
        Spread {
            blocks: order.blocks(),
            warps_per_block: order.threads().div_ceil(32),
            resident_blocks: self.resident_blocks(&order.entry, order.threads() as u32, order.shared_bytes),
            footprint: self.footprint_of(order),
        }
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
        let [least, most] = ERROR_RANGE.map(|factor| seconds(time * factor));
        self.watchdog_finding(order, message)
            .note(format!("given the estimate's error, the time lies between {least} and {most}"))
            .note(format!("an average thread runs about {}", counted(two_digits(each), "instruction")))
            .note(format!(
                "this assumes that the {} sampled are typical{forecast}",
                counted(rehearsal.blocks, "block")
            ))
            .help(help)
    }

    pub(super) fn watchdog_finding(&self, order: &Order, message: String) -> Finding {
        Finding::error("watchdog", message)
            .at(&self.reporter.callers(order.call.tag), order.shape())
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
