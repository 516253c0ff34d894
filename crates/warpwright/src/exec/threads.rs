//! Spreading work over the CPU's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

use super::Run;
use crate::Result;
use crate::gpu::lock;
use crate::image::{Region, Target};
use crate::stage::Cost;

/// A task this long still lets progress and cancelling feel prompt.
const LONGEST_TASK_SECONDS: f64 = 0.04;
/// Several tasks a thread even out cores that start late or run slowly.
const FEWEST_TASKS_PER_THREAD: usize = 4;
/// What starting a task costs, besides its halo.
const TASK_SECONDS: f64 = 4e-6;
/// Waking a thread can take as long as its share of a frame. So for this long, the caller waits for its
/// helpers, and they wait for the next call, without sleeping.
const AWAKE: Duration = Duration::from_micros(200);

impl Run<'_> {
    /// How many threads pay off for work that takes one core `seconds`.
    pub(crate) fn threads_for(&self, seconds: f64) -> usize {
        ((seconds / self.settings.seconds_per_thread) as usize).clamp(1, self.settings.threads)
    }

    /// Calls `work` on disjoint tiles of `target`, on as many threads as pay off.
    pub(crate) fn tiled(
        &self,
        target: &mut Target,
        cost: Cost,
        halo: usize,
        work: &(dyn Fn(&mut Target) -> Result<()> + Sync),
    ) -> Result<()> {
        let (threads, most) = self.tiling(target.region(), cost, halo);
        self.each(threads, target.tiles(most, halo), |mut tile| work(&mut tile))
    }

    /// How many threads pay off for a region, and the most pixels in each of their tiles.
    pub(super) fn tiling(&self, region: &Region, cost: Cost, halo: usize) -> (usize, usize) {
        let pixels = region.pixels();
        let seconds = cost.cpu_seconds() * pixels as f64;
        let threads = self.threads_for(seconds);
        // The threads end about half a task apart. This many tasks make that and their starts least together.
        let start = TASK_SECONDS + cost.cpu_seconds() * (halo * region.columns.len()) as f64;
        let each = ((seconds / threads as f64 / (2.0 * start)).sqrt() as usize).max(FEWEST_TASKS_PER_THREAD);
        let for_balance = if threads == 1 { 1 } else { threads * each };
        let tasks = for_balance.max((seconds / LONGEST_TASK_SECONDS) as usize);
        // Cuts fall between rows, so a tile must be allowed somewhat more than its share.
        (threads, pixels.div_ceil(tasks) * 5 / 4)
    }

    /// Calls `work` on each task, on up to `threads` threads. The calling thread is one of them, and the
    /// only one that reports progress.
    pub(crate) fn each<T: Send>(
        &self,
        threads: usize,
        tasks: Vec<T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let tasks = Vec::from_iter(tasks.into_iter().map(|task| Mutex::new(Some(task))));
        self.each_number(threads, tasks.len(), &|number| {
            work(lock(&tasks[number]).take().expect("each number is dealt once"))
        })
    }

    fn each_number(
        &self,
        threads: usize,
        count: usize,
        work: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let helpers = threads.min(count).saturating_sub(1);
        let (shares, finished) = (Shares::new(count, helpers + 1), AtomicUsize::new(0));
        let failure = Mutex::new(None);
        let take_part = |thread: usize| {
            while let Some(number) = shares.take(thread) {
                let outcome = work(number).and_then(|()| {
                    let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
                    if thread == 0 { self.report(done as f64 / count as f64) } else { Ok(()) }
                });
                if let Err(error) = outcome {
                    shares.close();
                    lock(&failure).get_or_insert(error);
                }
            }
        };
        match (helpers > 0).then(|| pool(helpers)).flatten() {
            None => take_part(0),
            Some(pool) => share_out(&pool, helpers, &take_part),
        }
        lock(&failure).take().map_or(Ok(()), Err)
    }
}

/// Deals the numbers of tasks. Each thread has a run of its own to take first, so that in the next call on
/// the same image it finds its part in its own cache.
struct Shares {
    runs: Vec<(AtomicUsize, usize)>,
    dealt: AtomicUsize,
    count: usize,
}

impl Shares {
    fn new(count: usize, threads: usize) -> Self {
        let edge = |thread: usize| count * thread / threads;
        let runs = (0..threads).map(|thread| (AtomicUsize::new(edge(thread)), edge(thread + 1)));
        Self { runs: runs.collect(), dealt: AtomicUsize::new(0), count }
    }

    fn take(&self, thread: usize) -> Option<usize> {
        if self.dealt.fetch_add(1, Ordering::Relaxed) >= self.count {
            return None;
        }
        let (earlier, later) = self.runs.split_at(thread % self.runs.len());
        (later.iter().chain(earlier))
            .filter(|(next, end)| next.load(Ordering::Relaxed) < *end)
            .find_map(|(next, end)| Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| number < end))
    }

    fn close(&self) {
        self.dealt.store(self.count, Ordering::Relaxed);
    }
}

/// Calls `take_part` here with zero, and on `helpers` of the pool's threads with their numbers from one.
fn share_out(pool: &ThreadPool, helpers: usize, take_part: &(dyn Fn(usize) + Sync)) {
    let busy = AtomicUsize::new(helpers);
    pool.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                take_part(1 + rayon::current_thread_index().unwrap_or(0));
                rayon::spawn(|| stay_awake_until(|| rayon::yield_now() == Some(Yield::Executed)));
                busy.fetch_sub(1, Ordering::Relaxed);
            });
        }
        take_part(0);
        stay_awake_until(|| busy.load(Ordering::Relaxed) == 0);
    });
}

fn stay_awake_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < AWAKE {
        std::thread::yield_now();
    }
}

/// A pool of at least `helpers` threads, or `None` if the system gives no more.
fn pool(helpers: usize) -> Option<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut current = lock(&POOL);
    let process = std::process::id();
    // A forked child has its parent's pool without the threads.
    std::mem::forget(current.take_if(|(owner, _)| *owner != process));
    if current.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() < helpers) {
        let builder =
            ThreadPoolBuilder::new().num_threads(helpers).thread_name(|index| format!("warpwright-{index}"));
        *current = Some((process, Arc::new(builder.build().ok()?)));
    }
    current.as_ref().map(|(_, pool)| pool.clone())
}
