//! Morphology on the CPU. It walks down a strip of columns, and each level keeps a ring of the rows that are still
//! needed. So no row is computed twice, and a small window's rows stay in the nearest cache.

use std::ops::{Range, RangeInclusive};

use bytemuck::{cast_slice, cast_slice_mut};

use super::rings::{Read, Rings};
use super::runs::{PASS_BYTES, Pass};
use super::{Stage, Writes};
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::{Aligned, CACHE_LINE, Real, SimdLevel, load_row, store_row, with_simd};
use crate::stage::keys::{Coding, Key, with_key};

/// Of a strip's outputs. Long rows suit memory, but all rings should stay in the second-level cache.
const STRIP_BYTES: RangeInclusive<usize> = 2 << 10..=16 << 10;
const RING_BYTES: usize = 384 << 10;
/// A ball's layers take turns on a band of rows, whose results should stay in the second-level cache.
const BAND_ROWS: usize = 64;
/// A strip or a band is at least this many margins wide.
const MARGINS_IN_A_PART: usize = 4;

pub(super) fn run(stage: &Stage, level: SimdLevel, source: &Source, target: &mut Target) {
    let [extremes, original] = stage.halves(target.region());
    if let Some(region) = extremes {
        with_key!(
            stage.format.dtype,
            PASS_BYTES,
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
    let (layers, channels) = (&stage.element.layers, format.shape.interleaved());
    let rings = Vec::from_iter(layers.iter().map(|layer| Rings::new(layer, !format.dtype.is_float())));
    let ring_rows = rings.iter().map(Rings::rows).max().unwrap_or(0);
    let strip_bytes = (RING_BYTES / ring_rows).clamp(*STRIP_BYTES.start(), *STRIP_BYTES.end());
    let widest = strip_bytes.div_ceil(format.pixel_bytes()).max(MARGINS_IN_A_PART * across);
    let columns = region.columns.len().div_ceil(region.columns.len().div_ceil(widest));
    let columns = columns.next_multiple_of((BLOCK / channels).max(1));
    let (rows, kept_rows) = match region.rows.len().min(BAND_ROWS.max(MARGINS_IN_A_PART * down)) {
        band if layers.len() > 1 => (band, band),
        _ => (region.rows.len(), 1),
    };
    // Passes work in whole blocks, and an odd number of cache lines spreads the rows over the cache's sets.
    let pitch =
        ((columns + 2 * across) * channels).next_multiple_of(BLOCK) + BLOCK + CACHE_LINE / size_of::<K>();
    let mut walk = Walk::<K, BLOCK> {
        stage,
        level,
        coding: Coding::new(level, format.dtype, !stage.is_max),
        source,
        pitch,
        rows: Aligned::zeros((ring_rows + 1) * pitch),
        results: Aligned::zeros(kept_rows * pitch),
        starts: Vec::new(),
        inputs: Vec::new(),
    };

    for (image, plane) in planes(stage, &region) {
        for part in (Region { images: image..image + 1, ..region.clone() }).blocks(rows, columns) {
            for (number, rings) in rings.iter().enumerate() {
                walk.layer(number, rings, plane, &mut target.part(part.clone()));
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

struct Walk<'a, K, const BLOCK: usize> {
    stage: &'a Stage,
    level: SimdLevel,
    coding: Coding<K>,
    source: &'a Source<'a>,
    pitch: usize,
    /// Those of all rings, and a spare one. Each starts at its level's left margin.
    rows: Aligned<K>,
    /// One row, or for several layers those of a band.
    results: Aligned<K>,
    /// Of the taps of a pass.
    starts: Vec<usize>,
    /// The input's rows for one of level 0.
    inputs: Vec<&'a [K]>,
}

impl<K: Key, const BLOCK: usize> Walk<'_, K, BLOCK> {
    /// Adds a layer to the results for a part of one image. The last layer writes them.
    fn layer(&mut self, number: usize, rings: &Rings, plane: usize, target: &mut Target) {
        let (Region { images, rows, columns }, stage, pitch) =
            (target.region().clone(), self.stage, self.pitch);
        let (Rings { input_rows, levels }, channels) = (rings, stage.format.shape.interleaved());
        let (image, top, [down, across]) = (images.start, rows.start as isize, levels[0].margin);
        let around = columns.start as isize - across as isize..(columns.end + across) as isize;
        // Level 0 starts so far into its rows that the image's first column is aligned.
        let indent =
            (across.saturating_sub(columns.start) * channels).wrapping_neg() % (CACHE_LINE / size_of::<K>());
        let slice = |offset: &isize| {
            let z = (stage.stack.slice(image) as isize + offset).clamp(0, stage.stack.depth as isize - 1);
            stage.stack.image_in(stage.stack, image, z as usize)
        };
        let slices = Vec::from_iter(stage.element.layers[number].slices.iter().map(slice));
        let mut newest = Vec::from_iter(levels.iter().map(|ring| ring.rows.start));

        for y in top - 2 * down as isize..rows.end as isize {
            for (newest, ring) in newest.iter_mut().zip(levels) {
                *newest = if *newest + 1 < ring.rows.end { *newest + 1 } else { ring.rows.start };
            }
            let last_read = self.find_inputs(&slices, plane, y + down as isize, input_rows);
            self.load(around.clone(), newest[0] * pitch + indent);
            // The first pass fetches the next row of the input.
            let mut ahead = Some(self.source.grid().address(image, plane, last_read + 1, columns.start));

            for (ring, &place) in levels.iter().zip(&newest).skip(1) {
                if y < top - 2 * ring.margin[0] as isize {
                    continue;
                }
                self.starts.clear();
                self.starts.extend(ring.reads.iter().map(|&Read { level, age, column }| {
                    levels[level].before(newest[level], age) * pitch
                        + column * channels
                        + if level == 0 { indent } else { 0 }
                }));
                if ring.rows.is_empty() {
                    self.last_pass(number, [image, plane, y as usize], ahead, target);
                } else {
                    let (keys, later) = self.rows.split_at_mut(place * pitch);
                    let length = ((columns.len() + 2 * ring.margin[1]) * channels).next_multiple_of(BLOCK);
                    let pass =
                        Pass { level: self.level, adds: false, flipped: K::ZERO, ahead: ahead.as_slice() };
                    pass.of_keys(keys, &self.starts, &mut later[..length]);
                    ahead = None;
                }
            }
        }
    }

    /// Makes one row of a layer's results from the `starts`.
    fn last_pass(
        &mut self,
        number: usize,
        [image, plane, y]: [usize; 3],
        read: Option<usize>,
        target: &mut Target,
    ) {
        let (stage, top, left) = (self.stage, target.region().rows.start, target.region().columns.start);
        let layers = stage.element.layers.len();
        let written = target.grid().address(image, plane, y as isize + 1, left);
        let ahead = &[written, read.unwrap_or(0)][..1 + usize::from(read.is_some())];
        let pass = Pass { level: self.level, adds: number > 0, flipped: K::ZERO, ahead };
        let row = target.row_bytes(image, plane, y);

        if let Some(flipped) = self.coding.flipped_bits().filter(|_| layers == 1 && row.len() >= PASS_BYTES) {
            Pass { flipped, ..pass }.of_keys(&self.rows, &self.starts, cast_slice_mut(row));
        } else {
            let start = if layers == 1 { 0 } else { (y - top) * self.pitch };
            let results = &mut self.results[start..][..row.len().div_ceil(PASS_BYTES) * BLOCK];
            pass.of_keys(&self.rows, &self.starts, results);
            if number + 1 < layers {
                return;
            }
            self.coding.decode(results, row);
        }
        if stage.writes == Writes::Difference {
            self.subtract(original_row(stage, self.source, [image, plane, y, left]), row);
        }
    }

    /// Makes the `inputs` the rows at these `offsets` from `y` in each slice. Returns the lowest.
    fn find_inputs(&mut self, slices: &[usize], plane: usize, y: isize, offsets: &[isize]) -> isize {
        let (format, mut lowest) = (self.stage.format, 0);
        self.inputs.clear();
        for &image in slices {
            for offset in offsets {
                lowest = (y + offset).clamp(0, format.shape.height as isize - 1);
                self.inputs
                    .push(cast_slice(&self.source.row_bytes(image, plane, lowest)[..format.row_bytes()]));
            }
        }
        lowest
    }

    /// Puts the extreme of the `inputs` into the row of level 0 that has this `start`.
    fn load(&mut self, columns: Range<isize>, start: usize) {
        let (shape, spare) = (self.stage.format.shape, self.rows.len() - self.pitch);
        let (channels, (rings, spare)) = (shape.interleaved(), self.rows.split_at_mut(spare));
        let keys = &mut rings[start..][..columns.len() * channels];
        let inside =
            columns.start.max(0) as usize * channels..shape.width.min(columns.end as usize) * channels;
        let before = (-columns.start).max(0) as usize * channels;
        let after = before + inside.len();

        self.inputs.iter_mut().for_each(|row| *row = &row[inside.clone()]);
        if let Some(flipped) = self.coding.flipped_bits().filter(|_| inside.len() >= BLOCK) {
            Pass { level: self.level, adds: false, flipped, ahead: &[] }
                .of_integers(&self.inputs, &mut keys[before..after]);
        } else {
            self.coding.encode(self.inputs[0], &mut keys[before..]);
            for row in &self.inputs[1..] {
                self.coding.encode(row, spare);
                let pairs = keys[before..after].iter_mut().zip(&*spare);
                with_simd!(self.level, _simd => pairs.for_each(|(key, &other)| *key = other.max(*key)));
            }
        }
        // The least key is no value.
        keys[..before].fill(K::ZERO);
        keys[after..].fill(K::ZERO);
    }

    /// Makes a row of an opening the original less that.
    fn subtract(&self, original: &[u8], row: &mut [u8]) {
        match self.stage.format.dtype {
            // An opening is nowhere above its original.
            DType::U8 | DType::U16 => {
                let pairs = cast_slice_mut::<u8, K>(row).iter_mut().zip(cast_slice::<u8, K>(original));
                with_simd!(self.level, _simd => pairs.for_each(|(value, &original)| *value = original - *value));
            }
            dtype @ (DType::I32 | DType::F64) => subtract_from::<f64>(self.level, dtype, original, row),
            dtype => subtract_from::<f32>(self.level, dtype, original, row),
        }
    }
}
