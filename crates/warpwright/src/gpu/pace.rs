//! What a card has shown of its speed.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Event, lock};

/// How much slower than the card's peak a stage is taken to be until it has been timed.
const FIRST_SLOWDOWN: f64 = 8.0;
/// Delays that no cut can shorten, such as another process's work, must not shrink the slices without end.
const WORST_SLOWDOWN: f64 = 256.0;

/// An operation, and the bits of its ideal time for a pixel.
type StageKey = (&'static str, u64);

/// How much slower than its peak rates a card has run each stage.
#[derive(Default)]
pub(crate) struct Pace(Mutex<PaceState>);

#[derive(Default)]
struct PaceState {
    slowdowns: HashMap<StageKey, f64>,
    running: Vec<Timing>,
}

/// A launch between two events.
pub(crate) struct Timing {
    pub stage: StageKey,
    pub ideal_seconds: f64,
    pub start: Event,
    pub end: Event,
}

impl Pace {
    pub fn add(&self, timing: Timing) {
        lock(&self.0).running.push(timing);
    }

    /// Takes in the timings that have finished, without waiting for any.
    pub fn slowdown(&self, stage: StageKey) -> f64 {
        let PaceState { slowdowns, running } = &mut *lock(&self.0);
        running.retain(|timing| {
            let elapsed = timing.end.time_since(&timing.start);
            if let Ok(Some(elapsed)) = elapsed {
                let measured = (elapsed.as_secs_f64() / timing.ideal_seconds).clamp(1.0, WORST_SLOWDOWN);
                let slowdown = slowdowns.entry(timing.stage).or_insert(FIRST_SLOWDOWN);
                // Relaxing slowly is safe. Rising is limited because a timing may include a compilation.
                *slowdown = measured.clamp(*slowdown / 2.0, *slowdown * 4.0);
            }
            matches!(elapsed, Ok(None))
        });
        slowdowns.get(&stage).copied().unwrap_or(FIRST_SLOWDOWN)
    }
}
