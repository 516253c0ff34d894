//! The median on the CPU, a tile at a time, by the method that suits the window and the type.

use std::ops::Range;

use super::ranks::Ranks;
use super::rows::{self, Rows};
use super::{Stage, histograms, small};
use crate::image::{Region, Source, Target};
use crate::simd::SimdLevel;
use crate::stage::keys::{BLOCK_BYTES, Coding, Key, with_key};

/// A network's work is its steps times the bytes of a key. On an EPYC with AVX2, histograms draw level with it at
/// 21×21 bytes, and ranks at 31×31 of u16 and 19×19 of f32. In a volume, ranks must sort each slice several times.
const MOST_WORK_BESIDE_HISTOGRAMS: usize = 900;
const MOST_WORK_BESIDE_RANKS: usize = 3000;

enum Method<K> {
    Network(Rows<K>),
    Histograms,
    Ranks(Ranks<K>),
}

impl<K: Key> Method<K> {
    /// With the rows and the columns of its tiles.
    fn of(stage: &Stage) -> (Self, [usize; 2]) {
        let ([depth, ..], work) = (stage.sides(), stage.network_steps() * size_of::<K>());
        if work > MOST_WORK_BESIDE_HISTOGRAMS && histograms::suit(stage) {
            (Self::Histograms, histograms::OUTPUTS_IN_A_TILE)
        } else if work <= MOST_WORK_BESIDE_RANKS * depth.min(2) {
            (Self::Network(Rows::new(stage)), rows::outputs_in_a_tile(stage))
        } else {
            (Self::Ranks(Ranks::new()), Ranks::<K>::outputs_in_a_tile(stage))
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
    use small::run as in_registers;
    match small::suit(stage, target.region()) {
        true => with_key!(stage.format.dtype, BLOCK_BYTES, in_registers(stage, level, source, target)),
        false => with_key!(stage.format.dtype, rows::SLOT_BYTES, in_tiles(stage, level, source, target)),
    }
}

fn in_tiles<K: Key, const BLOCK: usize>(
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

    // A row's last outputs are read as if they filled a block.
    let pitch = tile.pitch();
    tile.keys.resize(slices.len() * rows.len() * pitch + BLOCK, K::ZERO);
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
