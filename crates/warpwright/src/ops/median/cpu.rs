//! The median on the CPU, a tile at a time, by the method that suits the window and the type.

use std::ops::Range;

use super::ranks::Ranks;
use super::rows::Rows;
use super::small::Square;
use super::{Stage, histograms};
use crate::DType;
use crate::image::{Region, Source, Target};
use crate::simd::SimdLevel;
use crate::stage::keys::{BLOCK_BYTES, Coding, Key, with_key};

/// A network's work grows with a window's values, and falls with how many a register holds.
const MOST_NETWORK_BYTES: usize = 200;
/// Past this many values, histograms are quicker where they suit.
const MOST_IN_A_NETWORK_OF_BYTES: usize = 81;
const NETWORK_TILE_ROWS: usize = 32;
const SMALL_ROW_BYTES: usize = 4096;

enum Method<K> {
    Square3,
    Square5,
    Network(Rows<K>),
    Histograms,
    Ranks(Ranks<K>),
}

impl<K: Key> Method<K> {
    /// With the rows and the columns of its tiles.
    fn of(stage: &Stage) -> (Self, [usize; 2]) {
        let small_tile = [NETWORK_TILE_ROWS, SMALL_ROW_BYTES.div_ceil(stage.format.pixel_bytes())];
        match (stage.sides(), stage.values()) {
            ([1, 3, 3], _) => (Self::Square3, small_tile),
            ([1, 5, 5], _) => (Self::Square5, small_tile),
            (_, values) if values > MOST_IN_A_NETWORK_OF_BYTES && histograms::suit(stage) => {
                (Self::Histograms, histograms::OUTPUTS_IN_A_TILE)
            }
            (_, values) if values * size_of::<K>() <= MOST_NETWORK_BYTES => {
                let network = Rows::new(stage);
                let columns = network.columns(stage);
                (Self::Network(network), [NETWORK_TILE_ROWS, columns])
            }
            _ => (Self::Ranks(Ranks::new()), Ranks::<K>::outputs_in_a_tile(stage)),
        }
    }
}

/// The keys of some outputs' windows: slices of rows of pixels, borders included.
pub(super) struct Tile<K> {
    pub keys: Vec<K>,
    /// Of the keys, in pixels.
    pub sides: [usize; 3],
    /// Of the outputs.
    pub outputs: [usize; 2],
    pub channels: usize,
}

impl<K> Tile<K> {
    pub fn pitch(&self) -> usize {
        self.sides[2] * self.channels
    }
}

pub(super) fn run(stage: &Stage, level: SimdLevel, source: &Source, target: &mut Target) {
    let (whole, shape) = (target.region().clone(), stage.format.shape);
    let clear_of_edges = |range: &Range<usize>, size: usize| {
        range.start.max(stage.radii[1])..range.end.min(size.saturating_sub(stage.radii[1]))
    };
    let (rows, columns) =
        (clear_of_edges(&whole.rows, shape.height), clear_of_edges(&whole.columns, shape.width));
    // Copying into a tile would cost more than the smallest windows do, and unsigned values need no keys.
    let direct: fn(SimdLevel, &Source, &mut Target) = match (stage.sides(), stage.format.dtype) {
        _ if rows.is_empty() || columns.len() * stage.format.pixel_bytes() < BLOCK_BYTES => {
            return in_tiles(stage, level, source, target);
        }
        ([1, 3, 3], DType::U8) => Square::<u8, BLOCK_BYTES, 3>::without_a_tile,
        ([1, 5, 5], DType::U8) => Square::<u8, BLOCK_BYTES, 5>::without_a_tile,
        ([1, 3, 3], DType::U16) => Square::<u16, { BLOCK_BYTES / 2 }, 3>::without_a_tile,
        ([1, 5, 5], DType::U16) => Square::<u16, { BLOCK_BYTES / 2 }, 5>::without_a_tile,
        _ => return in_tiles(stage, level, source, target),
    };
    direct(
        level,
        source,
        &mut target.part(Region { rows: rows.clone(), columns: columns.clone(), ..whole.clone() }),
    );
    for (rows, columns) in [
        (whole.rows.start..rows.start, whole.columns.clone()),
        (rows.end..whole.rows.end, whole.columns.clone()),
        (rows.clone(), whole.columns.start..columns.start),
        (rows.clone(), columns.end..whole.columns.end),
    ] {
        if !rows.is_empty() && !columns.is_empty() {
            in_tiles(stage, level, source, &mut target.part(Region { rows, columns, ..whole.clone() }));
        }
    }
}

fn in_tiles(stage: &Stage, level: SimdLevel, source: &Source, target: &mut Target) {
    with_key!(stage.format.dtype, BLOCK_BYTES, run_on_keys(stage, level, source, target))
}

fn run_on_keys<K: Key, const BLOCK: usize>(
    stage: &Stage,
    level: SimdLevel,
    source: &Source,
    target: &mut Target,
) {
    let (Region { images, rows, columns }, shape) = (target.region().clone(), stage.format.shape);
    let coding = Coding::<K>::new(level, stage.format.dtype, false);
    let (mut method, [tile_rows, tile_columns]) = Method::<K>::of(stage);
    let mut tile = Tile { keys: Vec::new(), sides: [0; 3], outputs: [0; 2], channels: shape.interleaved() };
    let mut medians = Vec::new();

    for (image, plane) in images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane))) {
        for part in (Region { images: image..image + 1, rows: rows.clone(), columns: columns.clone() })
            .blocks(tile_rows, tile_columns)
        {
            load::<K, BLOCK>(stage, coding, source, plane, &part, &mut tile);
            let length = part.columns.len() * tile.channels;
            medians.resize(part.rows.len() * length, K::ZERO);
            match &mut method {
                Method::Square3 => Square::<K, BLOCK, 3>::of_tile(level, &tile, &mut medians),
                Method::Square5 => Square::<K, BLOCK, 5>::of_tile(level, &tile, &mut medians),
                Method::Network(network) => network.medians::<BLOCK>(stage, level, &tile, &mut medians),
                Method::Histograms => histograms::medians(stage, level, &tile, &mut medians),
                Method::Ranks(ranks) => ranks.medians(stage, level, &tile, &mut medians),
            }
            if stage.format.dtype.is_float() {
                spread_nans(stage, &tile, &mut medians);
            }
            let (rows, mut target) = (part.rows.clone(), target.part(part));
            for (y, medians) in rows.zip(medians.chunks(length)) {
                coding.decode(medians, target.row_bytes(image, plane, y));
            }
        }
    }
}

fn load<K: Key, const BLOCK: usize>(
    stage: &Stage,
    coding: Coding<K>,
    source: &Source,
    plane: usize,
    part: &Region,
    tile: &mut Tile<K>,
) {
    let Stage { stack, border, radii, .. } = *stage;
    let around = |range: &Range<usize>, radius: usize| {
        range.start as isize - radius as isize..(range.end + radius) as isize
    };
    let (image, constant) = (part.images.start, coding.key_of(stage.format.dtype, stage.constant));
    let slices = around(&(stack.slice(image)..stack.slice(image) + 1), radii[0]);
    let (rows, columns) = (around(&part.rows, radii[1]), around(&part.columns, radii[2]));
    tile.sides = [slices.len(), rows.len(), columns.len()];
    tile.outputs = [part.rows.len(), part.columns.len()];

    // A short row is read as if it had a whole block of outputs.
    let pitch = tile.pitch();
    tile.keys.resize(slices.len() * rows.len() * pitch + BLOCK + 2 * radii[2] * tile.channels, K::ZERO);
    let lines = slices.flat_map(|z| rows.clone().map(move |y| (z, y)));
    for ((z, y), keys) in lines.zip(tile.keys.chunks_exact_mut(pitch)) {
        match border.resolve(z, stack.depth).zip(border.stored_row(source, y)) {
            Some((z, y)) => {
                let row = source.row_bytes(stack.image_in(stack, image, z as usize), plane, y);
                coding.load(row, columns.clone(), (border, constant), keys);
            }
            None => keys.fill(constant),
        }
    }
}

/// Makes NaN the median of each window that holds one.
fn spread_nans<K: Key>(stage: &Stage, tile: &Tile<K>, medians: &mut [K]) {
    let (pitch, channels, [_, height, width]) = (tile.pitch(), tile.channels, stage.sides());
    let area = tile.sides[1] * pitch;
    let keys = &tile.keys[..tile.sides[0] * area];
    if !keys.contains(&K::NAN) {
        return;
    }
    // How many NaNs of the same channel lie above and to the left, in any slice.
    let wider = pitch + channels;
    let mut before = vec![0; (tile.sides[1] + 1) * wider];
    for index in 0..area {
        let here = keys[index..].iter().step_by(area).filter(|&&key| key == K::NAN).count();
        let at = (index / pitch + 1) * wider + index % pitch + channels;
        before[at] = here + before[at - wider] + before[at - channels] - before[at - wider - channels];
    }
    for (y, row) in medians.chunks_mut(tile.outputs[1] * channels).enumerate() {
        for (x, median) in row.iter_mut().enumerate() {
            let in_columns = |y: usize| before[y * wider + x + width * channels] - before[y * wider + x];
            if in_columns(y + height) > in_columns(y) {
                *median = K::NAN;
            }
        }
    }
}
