//! Choosing between the CPU and a GPU for host images: by a guess at first, and then by the times of like calls.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use super::Run;
use crate::Result;
use crate::gpu::{Card, lock};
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
/// How much better than the guess a processor may be: an H100's link against a modest one.
const DOUBT: f64 = 4.0;
/// A processor's first calls compile kernels and fault pages in, so it is judged by the best of these.
const TRIALS: u32 = 3;

/// The operation, the threads, and the bytes and the guessed time in half octaves.
type Kind = (&'static str, usize, [i32; 2]);

static HISTORIES: Mutex<BTreeMap<Kind, History>> = Mutex::new(BTreeMap::new());
/// The seconds that a running GPU would have saved so far.
static FORGONE: Mutex<f64> = Mutex::new(0.0);

impl Run<'_> {
    /// Does `work` on a run whose processor is chosen, for `pixels` of `cost` whose input and output are `bytes`.
    ///
    /// A GPU's start-up is paid once the calls so far would have made up for it, so a single short command never
    /// touches the driver and a long-running program soon does.
    pub(crate) fn settled<T>(
        &self,
        cost: Cost,
        pixels: usize,
        bytes: usize,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        if self.queue.is_some() || !self.settings.automatic {
            return work(self);
        }
        let (threads, guess) =
            (self.settings.threads, Guess::new(self.settings.threads, cost, pixels, bytes));
        if guess.cpu < CALL_SECONDS / DOUBT {
            return work(self);
        }
        let kind =
            (self.operation, threads, [bytes as f64, guess.cpu].map(|size| (2.0 * size.log2()) as i32));
        let saving = lock(&HISTORIES).get(&kind).copied().unwrap_or_default().saving(guess);
        let card = (saving > 0.0 && has_earned_start_up(saving)).then(|| Card::cuda(0).ok()).flatten();
        let (run, start) =
            (Self { queue: card.map(|card| self.settings.queue(card)), ..self.clone() }, Instant::now());
        let result = work(&run)?;
        if !self.settings.verify {
            let seconds = start.elapsed().as_secs_f64();
            lock(&HISTORIES).entry(kind).or_default().note(guess, run.queue.is_some(), seconds);
        }
        Ok(result)
    }
}

fn has_earned_start_up(saving: f64) -> bool {
    let mut forgone = lock(&FORGONE);
    *forgone += saving;
    *forgone > CONTEXT_SECONDS + COMPILE_SECONDS || Card::is_open(0)
}

/// A call's seconds on each processor of a modest machine.
#[derive(Clone, Copy)]
struct Guess {
    cpu: f64,
    gpu: f64,
}

impl Guess {
    fn new(threads: usize, cost: Cost, pixels: usize, bytes: usize) -> Self {
        let arithmetic = Cost { bytes: 0.0, ..cost }.cpu_seconds() * pixels as f64;
        let memory = cost.cpu_seconds() * pixels as f64 - arithmetic;
        Self {
            cpu: arithmetic / threads as f64 + memory / threads.min(MEMORY_CHANNELS) as f64,
            gpu: CALL_SECONDS + bytes as f64 / LINK_BYTES_PER_SECOND + arithmetic / GPU_CORES,
        }
    }
}

/// What one processor has done with calls of one kind.
#[derive(Clone, Copy, Default)]
struct Record {
    calls: u32,
    /// The least time, over the guess.
    best: f64,
}

impl Record {
    fn seconds(self, guess: f64) -> Option<f64> {
        (self.calls >= TRIALS).then_some(self.best * guess)
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    cpu: Record,
    gpu: Record,
}

impl History {
    /// The seconds that a GPU would save. Once one processor is known, the other has the benefit of the doubt.
    fn saving(&self, guess: Guess) -> f64 {
        match (self.cpu.seconds(guess.cpu), self.gpu.seconds(guess.gpu)) {
            (None, None) => guess.cpu - guess.gpu,
            (Some(cpu), None) => cpu - guess.gpu / DOUBT,
            (None, Some(gpu)) => guess.cpu / DOUBT - gpu,
            (Some(cpu), Some(gpu)) => cpu - gpu,
        }
    }

    fn note(&mut self, guess: Guess, was_gpu: bool, seconds: f64) {
        let (record, ratio) =
            if was_gpu { (&mut self.gpu, seconds / guess.gpu) } else { (&mut self.cpu, seconds / guess.cpu) };
        record.best = if record.calls == 0 { ratio } else { record.best.min(ratio) };
        record.calls = record.calls.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(taps: f64, pixels: usize) -> Guess {
        Guess::new(8, Cost { bytes: 8.0, operations: 2.0 * taps, f64_operations: 0.0 }, pixels, 8 * pixels)
    }

    #[test]
    fn at_first_only_arithmetic_pays_for_the_copies() {
        let saving = |guess| History::default().saving(guess);
        assert!(saving(filter(3.0, 1 << 26)) < 0.0);
        assert!(saving(filter(2001.0, 1 << 26)) > CONTEXT_SECONDS + COMPILE_SECONDS);
        assert!(saving(filter(2001.0, 100)) < 0.0);
    }

    #[test]
    fn like_calls_end_on_the_faster_processor_whatever_the_guess() {
        let errors = [0.3, 0.7, 1.0, 2.0, 9.0];
        for guess in [3.0, 17.0, 65.0, 2001.0].map(|taps| filter(taps, 1 << 24)) {
            for (cpu, gpu) in
                errors.iter().flat_map(|cpu| errors.map(|gpu| (cpu * guess.cpu, gpu * guess.gpu)))
            {
                let mut history = History::default();
                for _ in 0..2 * TRIALS {
                    let on_gpu = history.saving(guess) > 0.0;
                    let compiling = if on_gpu && history.gpu.calls == 0 { COMPILE_SECONDS } else { 0.0 };
                    history.note(guess, on_gpu, compiling + if on_gpu { gpu } else { cpu });
                }
                assert_eq!(history.saving(guess) > 0.0, gpu < cpu, "{cpu} s against {gpu} s");
            }
        }
    }
}
