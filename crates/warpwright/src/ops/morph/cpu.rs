//! Morphology on the CPU. Each level of a tile is one flat run of keys, margins included, so a tap is an offset.

use std::ops::Range;

use super::element::Layer;
use super::{Stage, Writes};
use crate::image::{Region, Source, Target};
use crate::simd::{Real, SimdLevel, load_row, store_row, with_simd};
use crate::stage::keys::{BLOCK_BYTES, Coding, Key, with_key};
use crate::{Border, DType};

/// Without its margins, a tile's levels should stay in the second-level cache.
const TILE_ROWS: usize = 48;
const TILE_ROW_BYTES: usize = 2048;
/// A tile is at least this many margins high and wide.
const MARGINS_IN_A_TILE: usize = 4;

pub(super) fn run(stage: &Stage, level: SimdLevel, source: &Source, target: &mut Target) {
    let [extremes, original] = stage.halves(target.region());
    if let Some(region) = extremes {
        with_key!(
            stage.format.dtype,
            4 * BLOCK_BYTES,
            run_on_keys(stage, level, source, &mut target.part(region))
        );
    }
    if let Some(region) = original {
        let (first, mut target) =
            (region.columns.start - stage.format.shape.width, target.part(region.clone()));
        for (image, plane) in planes(stage, &region) {
            for y in region.rows.clone() {
                let row = target.row_bytes(image, plane, y);
                row.copy_from_slice(&original_row(stage, source, [image, plane, y, first])[..row.len()]);
            }
        }
    }
}

fn planes(stage: &Stage, region: &Region) -> impl Iterator<Item = (usize, usize)> {
    region.images.clone().flat_map(|image| (0..stage.format.shape.planes()).map(move |plane| (image, plane)))
}

/// The original's pixels from one on.
fn original_row<'a>(stage: &Stage, source: &Source<'a>, [image, plane, y, x]: [usize; 4]) -> &'a [u8] {
    &source.row_bytes(image, plane, y as isize)[(stage.original_column() + x) * stage.format.pixel_bytes()..]
}

fn run_on_keys<K: Key, const BLOCK: usize>(
    stage: &Stage,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let (region, format, [_, down, across]) = (target.region().clone(), stage.format, stage.element.radii);
    let coding = Coding::<K>::new(level, format.dtype, !stage.is_max);
    let mut tile = Tile::<K, BLOCK> { stage, level, coding, source, levels: Vec::new(), results: Vec::new() };
    let tile_rows = TILE_ROWS.max(MARGINS_IN_A_TILE * down);
    let tile_columns = TILE_ROW_BYTES.div_ceil(format.pixel_bytes()).max(MARGINS_IN_A_TILE * across);

    for (image, plane) in planes(stage, &region) {
        for part in (Region { images: image..image + 1, ..region.clone() }).blocks(tile_rows, tile_columns) {
            let (pitch, mut target) = (tile.pitch(&part), target.part(part.clone()));
            tile.compute(plane, &part);
            for (y, keys) in part.rows.clone().zip(tile.results.chunks(pitch)) {
                let row = target.row_bytes(image, plane, y);
                coding.decode(keys, row);
                if stage.writes == Writes::Difference {
                    let original = original_row(stage, source, [image, plane, y, part.columns.start]);
                    match format.dtype {
                        DType::I32 | DType::F64 => subtract_from::<f64>(level, format.dtype, original, row),
                        _ => subtract_from::<f32>(level, format.dtype, original, row),
                    }
                }
            }
        }
    }
}

fn subtract_from<R>(level: SimdLevel, dtype: DType, original: &[u8], row: &mut [u8])
where
    R: Real + std::ops::Sub<Output = R>,
{
    const RUN: usize = 256;
    let [mut high, mut low] = [[R::from_f64(0.0); RUN]; 2];
    for (row, original) in row.chunks_mut(RUN * dtype.size()).zip(original.chunks(RUN * dtype.size())) {
        let count = row.len() / dtype.size();
        load_row(level, dtype, &original[..row.len()], &mut high[..count]);
        load_row(level, dtype, row, &mut low[..count]);
        with_simd!(level, _simd => high.iter_mut().zip(&low).for_each(|(high, &low)| *high = *high - low));
        store_row(level, &high[..count], dtype, row);
    }
}

struct Tile<'a, K, const BLOCK: usize> {
    stage: &'a Stage,
    level: SimdLevel,
    coding: Coding<K>,
    source: &'a Source<'a>,
    /// One after another, all of the same size.
    levels: Vec<K>,
    /// From the first output on, with the levels' pitch.
    results: Vec<K>,
}

impl<K: Key, const BLOCK: usize> Tile<'_, K, BLOCK> {
    fn pitch(&self, part: &Region) -> usize {
        (part.columns.len() + 2 * self.stage.element.radii[2]) * self.stage.format.shape.interleaved()
    }

    fn compute(&mut self, plane: usize, part: &Region) {
        let (stage, pitch) = (self.stage, self.pitch(part));
        let ([_, down, across], channels) = (stage.element.radii, stage.format.shape.interleaved());
        let area = (part.rows.len() + 2 * down) * pitch;
        // Passes work in whole blocks.
        let level_size = area + BLOCK;
        let span = |[rows, columns]: [usize; 2]| {
            let start = (down - rows) * pitch + (across - columns) * channels;
            start..start + (area - 2 * start).next_multiple_of(BLOCK)
        };
        self.results.resize(span([0; 2]).len(), K::ZERO);

        for (number, layer) in stage.element.layers.iter().enumerate() {
            let (margins, size) = (layer.margins(), layer.passes.len().max(2) * level_size);
            self.levels.resize(self.levels.len().max(size), K::ZERO);
            self.load(layer, plane, part, margins[0][0], level_size);
            for (index, taps) in layer.passes.iter().enumerate() {
                let (span, is_last) = (span(margins[index + 1]), index + 1 == layer.passes.len());
                let starts = Vec::from_iter(taps.iter().map(|tap| {
                    let offset =
                        tap.offset[0] as isize * pitch as isize + tap.offset[1] as isize * channels as isize;
                    (tap.level as usize * level_size + span.start).wrapping_add_signed(offset)
                }));
                let (earlier, later) = self.levels.split_at_mut((index + 1) * level_size);
                let results = if is_last { &mut self.results[..] } else { &mut later[span] };
                greatest::<K, BLOCK>(self.level, earlier, &starts, results, is_last && number > 0);
            }
        }
    }

    /// Fills level 0 with the extremes of the layer's slices, up to `margin` rows from the part. The next level
    /// is free until then, and takes each further row.
    fn load(&mut self, layer: &Layer, plane: usize, part: &Region, margin: usize, level_size: usize) {
        let (Stage { format, stack, element, .. }, pitch) = (self.stage, self.pitch(part));
        let around =
            |range: &Range<usize>, by: usize| range.start as isize - by as isize..(range.end + by) as isize;
        let (image, columns) = (part.images.start, around(&part.columns, element.radii[2]));
        let (first, spare) = self.levels.split_at_mut(level_size);
        let rows = first[(element.radii[1] - margin) * pitch..].chunks_exact_mut(pitch);

        for (y, keys) in around(&part.rows, margin).zip(rows) {
            for (number, offset) in layer.slices.iter().enumerate() {
                let z = (stack.slice(image) as isize + offset).clamp(0, stack.depth as isize - 1);
                let y = y.clamp(0, format.shape.height as isize - 1);
                let row = self.source.row_bytes(stack.image_in(*stack, image, z as usize), plane, y);
                let into = if number == 0 { &mut *keys } else { &mut spare[..pitch] };
                self.coding.load(
                    &row[..format.row_bytes()],
                    columns.clone(),
                    (Border::Replicate, K::ZERO),
                    into,
                );
                if number > 0 {
                    with_simd!(self.level, _simd => {
                        keys.iter_mut().zip(&*spare).for_each(|(key, &other)| *key = other.max(*key));
                    });
                }
            }
        }
    }
}

/// Makes `results` the greatest of the runs of `keys` at these `starts`, and of themselves if they are `kept`.
fn greatest<K: Key, const BLOCK: usize>(
    level: SimdLevel,
    keys: &[K],
    starts: &[usize],
    results: &mut [K],
    kept: bool,
) {
    with_simd!(level, _simd => for (index, result) in results.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        let mut best = if kept { *result } else { [K::ZERO; BLOCK] };
        for start in starts {
            let run = &keys[start + index * BLOCK..][..BLOCK];
            for lane in 0..BLOCK {
                best[lane] = best[lane].max(run[lane]);
            }
        }
        *result = best;
    });
}
