//! The greatest of some runs of keys, which is the inner loop of morphology on the CPU.

use crate::simd::{CACHE_LINE, Simd, SimdLevel, Vector, prefetch_early, with_simd};
use crate::stage::keys::{BLOCK_BYTES, Key};

/// What a pass keeps in registers, if they hold that much.
pub(super) const PASS_BYTES: usize = 4 * BLOCK_BYTES;
const MOST_VECTORS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Pass<'a, K> {
    pub level: SimdLevel,
    /// Whether the results so far count too.
    pub adds: bool,
    /// The bits in which integers and their keys differ: those of the runs, or else of the results.
    pub flipped: K,
    /// Addresses from which as much is fetched meanwhile.
    pub ahead: &'a [usize],
}

impl<K: Key> Pass<'_, K> {
    /// For at least `PASS_BYTES` of results.
    pub fn of_keys(self, keys: &[K], starts: &[usize], results: &mut [K]) {
        let runs = starts.iter().map(|&start| &keys[start..]);
        with_simd!(self.level, simd => self.greatest::<_, false>(simd, runs, results));
    }

    /// The same from integers to keys.
    pub fn of_integers(self, runs: &[&[K]], results: &mut [K]) {
        with_simd!(self.level, simd => self.greatest::<_, true>(simd, runs.iter().copied(), results));
    }

    #[inline(always)]
    fn greatest<'r, S: Simd, const FLIPS_RUNS: bool>(
        self,
        simd: S,
        runs: impl Iterator<Item = &'r [K]> + Clone,
        results: &mut [K],
    ) {
        let (lanes, vectors) = (Vector::<S, K>::LEN, MOST_VECTORS.min(PASS_BYTES / S::BYTES));
        let (step, bytes) = (vectors * lanes, vectors * S::BYTES);
        let flipped = Vector::load(simd, &[self.flipped; BLOCK_BYTES]).bitcast::<i32>();
        for index in 0..results.len().div_ceil(step) {
            for address in self.ahead {
                for line in 0..bytes / CACHE_LINE {
                    prefetch_early(address.wrapping_add(index * bytes + line * CACHE_LINE) as *const u8);
                }
            }
            // The last vectors may overlap those before them.
            let x = (index * step).min(results.len() - step);
            let (results, zeros) = (&mut results[x..][..step], [K::ZERO; BLOCK_BYTES]);
            let mut best = [Vector::load(simd, &zeros); MOST_VECTORS];
            if self.adds {
                for (number, best) in best[..vectors].iter_mut().enumerate() {
                    *best = Vector::load(simd, &results[number * lanes..]);
                }
            }
            for run in runs.clone() {
                let run = &run[x..][..step];
                for (number, best) in best[..vectors].iter_mut().enumerate() {
                    let read = Vector::load(simd, &run[number * lanes..]);
                    *best = best.max(if FLIPS_RUNS { (read.bitcast() ^ flipped).bitcast() } else { read });
                }
            }
            for (number, &best) in best[..vectors].iter().enumerate() {
                let result = if FLIPS_RUNS { best } else { (best.bitcast() ^ flipped).bitcast() };
                result.store(&mut results[number * lanes..]);
            }
        }
    }
}
