//! The exact median of the residuals' magnitudes, which sort as their bits do.

use super::map;
use crate::Result;
use crate::exec::Run;

/// A first sweep counts magnitudes by their bits from this one up.
const LOW_BIT: u32 = 18;
const BINS: usize = 1 << (31 - LOW_BIT);
const CHUNK: usize = 1 << 18;

/// The lower and the upper middle magnitude, and the count of values that are not NaN.
pub(super) fn middle_magnitudes(run: &Run, values: &[f32]) -> Result<([f32; 2], u64)> {
    let threads = run.threads_for(values.len() as f64 * 1e-9);
    let magnitude = |value: &f32| value.abs().to_bits();
    let bin = |bits: u32| (bits >> LOW_BIT) as usize;
    let parts = map(run, threads, values.chunks(CHUNK).collect(), |chunk| {
        let mut counts = vec![0u32; BINS];
        chunk.iter().for_each(|value| counts[bin(magnitude(value)) % BINS] += 1);
        counts
    })?;
    // Arithmetic makes only quiet NaNs, whose bins lie above that of infinity.
    let mut ends = vec![0u64; bin(f32::INFINITY.to_bits()) + 2];
    for counts in &parts {
        ends[1..].iter_mut().zip(counts).for_each(|(end, &count)| *end += u64::from(count));
    }
    (1..ends.len()).for_each(|i| ends[i] += ends[i - 1]);
    let measured = ends[ends.len() - 1];
    if measured == 0 {
        return Ok(([0.0; 2], 0));
    }

    let ranks = [(measured - 1) / 2, measured / 2];
    let [low, high] = ranks.map(|rank| ends.partition_point(|&end| end <= rank) - 1);
    let near = |chunk: &[f32]| -> Vec<u32> {
        chunk.iter().map(magnitude).filter(|&bits| bin(bits).wrapping_sub(low) <= high - low).collect()
    };
    let mut candidates = map(run, threads, values.chunks(CHUNK).collect(), near)?.concat();
    let middles =
        ranks.map(|rank| f32::from_bits(*candidates.select_nth_unstable((rank - ends[low]) as usize).1));
    Ok((middles, measured))
}
