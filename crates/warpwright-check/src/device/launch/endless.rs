//! Watches a checked run for a loop that the watchdog's rehearsal missed, or could not judge.

use std::time::Duration;

use warpwright_sim::{self as sim, Counts};

use super::Order;
use super::timing::warp_rate;
use crate::device::Device;
use crate::report::Finding;
use crate::report::wording::{counted, number};

/// A forecast is believed once no block has finished for this many warp instructions.
const PATIENCE_INSTRUCTIONS: u64 = 100_000_000;
/// Many warps with modest loops add up to that too, so one of them must have run this many itself.
const LEAST_FOR_A_WARP: u64 = 5_000_000;
/// How many more instructions a `-G` build may run than an optimised one.
const DEBUG_INFLATION: f64 = 10.0;
const HELP: &str = "make sure that the loop ends for every thread, and give it a limit on its iterations";

pub struct LoopWatch {
    /// The instructions of the checked build past which one warp alone outlasts the watchdog.
    most_for_a_warp: u64,
    /// The warp instructions when a block last finished.
    last_advance: u64,
    latest: Counts,
    /// A loop is foreseen to be far too long.
    pub is_hopeless: bool,
    /// The latest stretch touched no memory that another thread could change, so it waited for nothing.
    pub is_idle: bool,
}

impl LoopWatch {
    pub fn observe(&mut self, counts: &Counts) {
        if counts.blocks != self.latest.blocks {
            self.last_advance = counts.warp_instructions;
        }
        let stalled = counts.warp_instructions.saturating_sub(self.last_advance);
        let is_overdue = stalled > PATIENCE_INSTRUCTIONS && counts.longest_warp > LEAST_FOR_A_WARP;
        self.is_hopeless = is_overdue && counts.foreseen > self.most_for_a_warp;
        let contacts = |counts: &Counts| counts.global_accesses + counts.shared_accesses + counts.barriers;
        self.is_idle = contacts(counts) == contacts(&self.latest);
        self.latest = *counts;
    }
}

impl Device<'_> {
    pub(super) fn loop_watch(&self) -> LoopWatch {
        let most = |limit: Duration| (limit.as_secs_f64() * warp_rate(&self.card) * DEBUG_INFLATION) as u64;
        LoopWatch {
            most_for_a_warp: self.options.watchdog.map_or(u64::MAX, most),
            last_advance: 0,
            latest: Counts::default(),
            is_hopeless: false,
            is_idle: false,
        }
    }

    pub(super) fn report_long_loop(&mut self, order: &Order, counts: &Counts) {
        let outlook = match counts.foreseen {
            u64::MAX => "no counter brings its loop nearer to an end".to_owned(),
            total => format!("its loop's counter allows {} in all", number(total)),
        };
        let message = format!("`{}` has a loop that would outlast the display watchdog", order.entry.name);
        let run = counted(LEAST_FOR_A_WARP, "instruction");
        let note =
            format!("a warp was still running after {run}, and {outlook}; this assumes that it goes on so");
        self.reporter.add(self.watchdog_finding(order, message).note(note).help(HELP));
    }

    /// For a "deadlock" that waited for nothing: it is a loop that goes round in circles.
    pub(super) fn idle_loop(&self, order: &Order, found: &sim::Finding) -> Finding {
        Finding::error("watchdog", format!("`{}` never ends", order.entry.name))
            .at(&self.reporter.device_callers(&found.access.stack), "this loop comes back to the same state")
            .at(&self.reporter.callers(order.call.tag), order.shape())
            .help(HELP)
    }
}
