//! Tile by tile, and patch by patch: a patch's inputs are copied with their borders, and then summed a few rows at a
//! time, so that each load serves several.

use std::ops::Range;

use super::General;
use crate::Result;
use crate::image::{Grid, Region, Source, Target};
use crate::ops::convolve::strip::{Rows, load_with_border};
use crate::ops::convolve::weigh::{accumulate, has_32_registers, load};
use crate::simd::{
    CACHE_LINE, MOST_LANES, Real, Simd, SimdLevel, Vector, prefetch_early, store_row, with_simd,
};

/// Rows that are summed at once. With a fourth, 16 registers would not hold the sums.
const ROWS: usize = 3;
/// The inputs of a few rows of a tile stay in the first-level cache. Its width is whole blocks at every level.
const TILE_ROWS: usize = 11 * ROWS;
const TILE_VALUES: usize = 384;
/// Vectors side by side in each of the [`ROWS`], with 16 registers and with 32.
const FEW_VECTORS: usize = 3;
const MANY_VECTORS: usize = 6;

/// One load, and its weight in each of the [`ROWS`].
struct Term<R> {
    offset: usize,
    weights: [R; ROWS],
    /// A bit for each weight that is not zero.
    counted: u32,
}

pub(super) fn run<R: Real>(
    stage: &General,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) -> Result<()> {
    let (shape, region, [patch_height, patch_width]) =
        (stage.input.shape, target.region().clone(), stage.patch);
    let (channels, weights) = (shape.interleaved(), stage.rounded::<R>());
    let tile_rows = TILE_ROWS.min(region.rows.len().next_multiple_of(ROWS));
    let width = (TILE_VALUES / channels).max(2 * patch_width).min(region.columns.len());
    // The last block of a row runs past its end.
    let pitch = Rows::<R>::pitch((width + patch_width - 1) * channels + MANY_VECTORS * MOST_LANES);
    let mut inputs = Rows::<R>::new(tile_rows + patch_height - 1, pitch)?;
    let mut totals = Rows::<R>::new(tile_rows, pitch)?;
    let mut terms = Vec::new();
    let tiles = Vec::from_iter(region.clone().blocks(tile_rows, width));

    for (image, plane) in region.images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane)))
    {
        for (number, tile) in tiles.iter().enumerate() {
            let (tile, next) =
                (Region { images: image..image + 1, ..tile.clone() }, tiles.get(number + 1).unwrap_or(tile));
            let (mut target, length) = (target.part(tile.clone()), tile.columns.len() * channels);
            let patches = stage.corners().zip(weights.chunks(patch_height * patch_width));
            for (index, (corner, patch)) in patches.enumerate() {
                let is_last = (index + 1) * patch.len() == weights.len();
                copy_inputs(stage, level, source, &tile, plane, corner, inputs.at(0).chunks_mut(pitch));
                list_terms(patch, patch_width, [pitch, channels], &mut terms);
                let runs = Vec::from_iter(terms.chunk_by(|a, b| a.counted == b.counted));
                for row in (0..tile.rows.len()).step_by(ROWS) {
                    let ahead = [
                        Ahead::new(target.grid(), image, plane, tile.rows.start + row, tile.columns.start),
                        Ahead::new(
                            source.grid(),
                            image,
                            plane,
                            next.rows.start + stage.before[1] + row,
                            next.columns.start,
                        ),
                    ];
                    // A single patch's sums are stored at once, so they can all use the same rows.
                    let totals = totals.at(if index == 0 && is_last { 0 } else { row * pitch });
                    let sums = Sums {
                        runs: &runs,
                        pitch,
                        length,
                        adds: index > 0,
                        ahead: if is_last { &ahead } else { &[] },
                    };
                    sums.compute(level, inputs.at(row * pitch), totals);
                    if is_last {
                        for (y, totals) in tile.rows.clone().skip(row).zip(totals.chunks(pitch)).take(ROWS) {
                            store_row(
                                level,
                                &totals[..length],
                                stage.output.dtype,
                                target.row_bytes(image, plane, y),
                            );
                        }
                    }
                }
            }
        }
    }
    Ok(())
}

/// Fills `lines` with what the patch at `corner` covers for the outputs in `tile`.
fn copy_inputs<'a, R: Real>(
    stage: &General,
    level: SimdLevel,
    source: &Source,
    tile: &Region,
    plane: usize,
    corner: [usize; 3],
    lines: impl Iterator<Item = &'a mut [R]>,
) {
    let General { input, border, stack, .. } = *stage;
    let starts = [stack.slice(tile.images.start), tile.rows.start, tile.columns.start];
    let [z, top, left] =
        [0, 1, 2].map(|axis| (starts[axis] + corner[axis]) as isize - stage.before[axis] as isize);
    let image = border.resolve(z, stack.depth).map(|z| stack.image_in(stack, tile.images.start, z as usize));
    let length = (tile.columns.len() + stage.patch[1] - 1) * input.shape.interleaved();
    // Rows further down lie only under the zeros that fill the patch up.
    let bottom = (top + (tile.rows.len() + stage.patch[0] - 1) as isize)
        .min(stage.last_row(tile.rows.end) as isize + 1);

    for (y, line) in (top..bottom).zip(lines) {
        let Some((image, y)) = image.zip(border.stored_row(source, y)) else {
            line.fill(R::from_f64(stage.constant));
            continue;
        };
        let row = source.row_bytes(image, plane, y);
        load_with_border(level, input, row, left, border, stage.constant, &mut line[..length]);
    }
}

/// In the order of the weights, and so of rising offsets.
fn list_terms<R: Real>(weights: &[R], width: usize, [pitch, channels]: [usize; 2], terms: &mut Vec<Term<R>>) {
    terms.clear();
    for line in 0..weights.len() / width + ROWS - 1 {
        for x in 0..width {
            let weight = |row: usize| line.checked_sub(row).and_then(|y| weights.get(y * width + x).copied());
            let weights: [R; ROWS] = std::array::from_fn(|row| weight(row).unwrap_or(R::from_f64(0.0)));
            let counted = (0..ROWS).filter(|&row| weights[row].to_f64() != 0.0).map(|row| 1 << row).sum();
            if counted != 0 {
                terms.push(Term { offset: line * pitch + x * channels, weights, counted });
            }
        }
    }
}

/// [`ROWS`] rows of an image that will soon be needed. Fetching them while the sums run hides the memory's time.
struct Ahead {
    address: usize,
    row_bytes: usize,
    value_bytes: usize,
}

impl Ahead {
    fn new(grid: &Grid, image: usize, plane: usize, row: usize, column: usize) -> Self {
        let address = grid.address(image, plane, row as isize, column);
        Self { address, row_bytes: grid.pitch.row, value_bytes: grid.format.dtype.size() }
    }

    #[inline(always)]
    fn fetch(&self, values: Range<usize>) {
        let line = |value: usize| (value * self.value_bytes).div_ceil(CACHE_LINE);
        for line in line(values.start)..line(values.end) {
            for row in 0..ROWS {
                prefetch_early(
                    self.address
                        .wrapping_add(row.wrapping_mul(self.row_bytes))
                        .wrapping_add(line * CACHE_LINE) as *const u8,
                );
            }
        }
    }
}

/// One patch's sums for [`ROWS`] rows of at least `length` values.
struct Sums<'a, R> {
    /// The terms, in runs with the same `counted`.
    runs: &'a [&'a [Term<R>]],
    pitch: usize,
    length: usize,
    /// Whether they are added to the totals, or replace them.
    adds: bool,
    ahead: &'a [Ahead],
}

impl<R: Real> Sums<'_, R> {
    #[inline(never)]
    fn compute(&self, level: SimdLevel, inputs: &[R], totals: &mut [R]) {
        with_simd!(level, simd => match has_32_registers(simd) {
            true => self.in_blocks::<_, MANY_VECTORS>(simd, inputs, totals),
            false => self.in_blocks::<_, FEW_VECTORS>(simd, inputs, totals),
        });
    }

    #[inline(always)]
    fn in_blocks<S: Simd, const N: usize>(&self, simd: S, inputs: &[R], totals: &mut [R]) {
        let (lanes, zeros) = (Vector::<S, R>::LEN, [Vector::splat(simd, R::from_f64(0.0)); N]);
        let farthest = self.runs.last().map_or(0, |run| run[run.len() - 1].offset);
        assert!(farthest + self.length.next_multiple_of(N * lanes) <= inputs.len());
        for start in (0..self.length).step_by(N * lanes) {
            self.ahead.iter().for_each(|rows| rows.fetch(start..start + N * lanes));
            let (inputs, mut sums) = (&inputs[start..], [zeros; ROWS]);
            for &run in self.runs {
                // SAFETY: even the farthest term's last block ends within `inputs`.
                unsafe {
                    match run[0].counted {
                        0b001 => add_run::<S, R, N, 0b001>(simd, run, inputs, &mut sums),
                        0b010 => add_run::<S, R, N, 0b010>(simd, run, inputs, &mut sums),
                        0b011 => add_run::<S, R, N, 0b011>(simd, run, inputs, &mut sums),
                        0b100 => add_run::<S, R, N, 0b100>(simd, run, inputs, &mut sums),
                        0b101 => add_run::<S, R, N, 0b101>(simd, run, inputs, &mut sums),
                        0b110 => add_run::<S, R, N, 0b110>(simd, run, inputs, &mut sums),
                        _ => add_run::<S, R, N, 0b111>(simd, run, inputs, &mut sums),
                    }
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                let totals = &mut totals[row * self.pitch + start..][..N * lanes];
                for (index, sum) in sums.into_iter().enumerate() {
                    let total = &mut totals[index * lanes..];
                    let sum = if self.adds { Vector::load(simd, total) + sum } else { sum };
                    sum.store(total);
                }
            }
        }
    }
}

/// Adds terms that have weights for the same rows, so that the loop has no branch.
///
/// # Safety
/// `inputs` must have `N` vectors from each term's offset on.
#[inline(always)]
unsafe fn add_run<S: Simd, R: Real, const N: usize, const COUNTED: u32>(
    simd: S,
    terms: &[Term<R>],
    inputs: &[R],
    sums: &mut [[Vector<S, R>; N]; ROWS],
) {
    for term in terms {
        // SAFETY: passed on to the caller.
        let values = unsafe { load::<S, R, R, N>(simd, inputs, term.offset) };
        for (row, sums) in sums.iter_mut().enumerate() {
            if COUNTED & (1 << row) != 0 {
                accumulate(simd, sums, term.weights[row], &values);
            }
        }
    }
}
