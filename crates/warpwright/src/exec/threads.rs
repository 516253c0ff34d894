//! Spreading work over the CPU's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Cost, Run};
use crate::Result;
use crate::gpu::lock;
use crate::image::Target;

/// A task this long still lets progress and cancelling feel prompt.
const LONGEST_TASK_SECONDS: f64 = 0.04;
/// Several tasks a thread even out cores that start late or run slowly.
const TASKS_PER_THREAD: usize = 4;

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
        let pixels = target.region().pixels();
        let seconds = cost.cpu_seconds() * pixels as f64;
        let threads = self.threads_for(seconds);
        let for_balance = if threads == 1 { 1 } else { threads * TASKS_PER_THREAD };
        let tasks = for_balance.max((seconds / LONGEST_TASK_SECONDS) as usize);
        // Cuts fall between rows, so a tile must be allowed somewhat more than its share.
        let most = pixels.div_ceil(tasks) * 5 / 4;
        self.each(threads, target.tiles(most, halo), |mut tile| work(&mut tile))
    }

    /// Calls `work` on each task, on up to `threads` threads. The calling thread is one of them, and the
    /// only one that reports progress.
    pub(crate) fn each<T: Send>(
        &self,
        threads: usize,
        tasks: Vec<T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = tasks.len();
        let tasks = Mutex::new(tasks.into_iter());
        self.repeat(threads, count, &|| {
            let task = lock(&tasks).next();
            task.map_or(Ok(()), &work)
        })
    }

    fn repeat(&self, threads: usize, count: usize, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        let (started, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let failure = Mutex::new(None);
        let take_part = |reports: bool| {
            while started.fetch_add(1, Ordering::Relaxed) < count {
                let outcome = work().and_then(|()| {
                    let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
                    if reports { self.report(done as f64 / count as f64) } else { Ok(()) }
                });
                if let Err(error) = outcome {
                    started.store(count, Ordering::Relaxed);
                    lock(&failure).get_or_insert(error);
                }
            }
        };
        let helpers = threads.min(count).saturating_sub(1);
        match (helpers > 0).then(|| pool(helpers)).flatten() {
            None => take_part(true),
            Some(pool) => pool.in_place_scope(|scope| {
                (0..helpers).for_each(|_| scope.spawn(|_| take_part(false)));
                take_part(true);
            }),
        }
        lock(&failure).take().map_or(Ok(()), Err)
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
