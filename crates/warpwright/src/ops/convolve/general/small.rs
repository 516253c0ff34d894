//! Kernels of a few weights on the CPU, such as 3×3. Their sums cost less than moving a tile, so they are made a row
//! at a time from a ring of lines, and go straight to the output if it has their type.

use bytemuck::cast_slice_mut;

use super::General;
use crate::Result;
use crate::image::{Region, Source, Target};
use crate::ops::convolve::strip::{Rows, load_with_border};
use crate::ops::convolve::weigh::{SHORTEST, accumulate, block_starts, load};
use crate::simd::{CACHE_LINE, Real, Simd, SimdLevel, Vector, prefetch_early, store_row, with_simd};

/// With more, it pays for rows to share their loads.
const MOST_WEIGHTS: usize = 9;
/// The ring then stays in the nearest cache.
const STRIP_VALUES: usize = 2048;
/// Enough sums side by side to hide a multiply-add's latency.
const VECTORS: usize = 8;

pub(super) fn suits(stage: &General, region: &Region) -> bool {
    stage.patches == [1; 3]
        && stage.weights.len() <= MOST_WEIGHTS
        && region.columns.len() * stage.input.shape.interleaved() >= SHORTEST
}

pub(super) fn run<R: Real>(
    stage: &General,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (General { input, output, border, constant, before, .. }, region) = (stage, target.region().clone());
    let ([height, width], channels, weights) = (stage.patch, input.shape.interleaved(), stage.rounded::<R>());
    let strips = (region.columns.len() * channels).div_ceil(STRIP_VALUES).min(region.columns.len());
    let pitch = Rows::<R>::pitch((region.columns.len().div_ceil(strips) + width - 1) * channels);
    let (mut ring, mut spare) = (Rows::<R>::new(height, pitch)?, Rows::<R>::new(1, pitch)?);
    // For each slot that a window may start in, the offsets of the weights that are not zero.
    let terms = Vec::from_iter((0..height).map(|top| {
        let offset = |index: usize| (top + index / width) % height * pitch + index % width * channels;
        let counted = weights.iter().enumerate().filter(|(_, weight)| weight.to_f64() != 0.0);
        Vec::from_iter(counted.map(|(index, &weight)| (offset(index), weight)))
    }));

    let planes =
        region.images.clone().flat_map(|image| (0..input.shape.planes()).map(move |plane| (image, plane)));
    for ((image, plane), strip) in planes.flat_map(|plane| (0..strips).map(move |strip| (plane, strip))) {
        let [left, right] =
            [strip, strip + 1].map(|edge| region.columns.start + edge * region.columns.len() / strips);
        let mut part =
            target.part(Region { images: image..image + 1, rows: region.rows.clone(), columns: left..right });
        let count = (right - left) * channels;
        // Line n is the first of the window of row n.
        for line in region.rows.start..region.rows.end + height - 1 {
            let (y, x) = (line as isize - before[1] as isize, left as isize - before[2] as isize);
            let values = &mut ring.at(line % height * pitch)[..count + (width - 1) * channels];
            match border.stored_row(source, y) {
                Some(y) => load_with_border(
                    level,
                    *input,
                    source.row_bytes(image, plane, y),
                    x,
                    *border,
                    *constant,
                    values,
                ),
                None => values.fill(R::from_f64(*constant)),
            }
            let Some(row) = (line + 1).checked_sub(height).filter(|&row| row >= region.rows.start) else {
                continue;
            };
            let ahead = [
                (source.grid().address(image, plane, y + 1, left), input.dtype.size()),
                (part.grid().address(image, plane, row as isize + 1, left), output.dtype.size()),
            ];
            let (bytes, terms, lines) =
                (part.row_bytes(image, plane, row), &terms[row % height], &*ring.at(0));
            if output.dtype == R::DTYPE {
                with_simd!(level, simd => weigh(simd, terms, lines, cast_slice_mut(bytes), ahead));
            } else {
                let sums = &mut spare.at(0)[..count];
                with_simd!(level, simd => weigh(simd, terms, lines, sums, ahead));
                store_row(level, sums, output.dtype, bytes);
            }
        }
    }
    Ok(())
}

/// Meanwhile it fetches as many values of the rows `ahead`, which are an address and a value's size.
#[inline(always)]
fn weigh<S: Simd, R: Real>(
    simd: S,
    terms: &[(usize, R)],
    lines: &[R],
    sums: &mut [R],
    ahead: [(usize, usize); 2],
) {
    let (lanes, block) = (Vector::<S, R>::LEN, VECTORS * Vector::<S, R>::LEN);
    assert!(terms.iter().all(|(offset, _)| offset + sums.len() <= lines.len()));
    for start in block_starts(sums.len(), block) {
        for (address, size) in ahead {
            for offset in (0..block * size).step_by(CACHE_LINE) {
                prefetch_early(address.wrapping_add(start * size + offset) as *const u8);
            }
        }
        let mut vectors = [Vector::splat(simd, R::from_f64(0.0)); VECTORS];
        for &(offset, weight) in terms {
            // SAFETY: the block ends within the sums, and `lines` has as many values from each offset on.
            accumulate(simd, &mut vectors, weight, &unsafe {
                load::<S, R, R, VECTORS>(simd, lines, offset + start)
            });
        }
        for (vector, sums) in vectors.iter().zip(sums[start..start + block].chunks_exact_mut(lanes)) {
            vector.store(sums);
        }
    }
}
