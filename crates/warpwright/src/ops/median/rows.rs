//! A network on the CPU. Its lines are the window's rows in all its slices, and each step works on a block of
//! neighbouring windows.

use std::sync::Arc;

use super::Stage;
use super::cpu::Tile;
use super::network::{Network, Step};
use crate::simd::{Aligned, Simd, SimdLevel, Vector, with_simd};
use crate::stage::keys::{BLOCK_BYTES, Key};

/// Enough to hide the reading of a step. More would push the slots out of the nearest cache.
pub(super) const SLOT_BYTES: usize = 2 * BLOCK_BYTES;
/// The rows that one pass through the network makes. Each pass sorts its margins' lines again.
const RUN: usize = 32;
const TILE_ROW_BYTES: usize = 2048;

/// Rows and columns.
pub(super) fn outputs_in_a_tile(stage: &Stage) -> [usize; 2] {
    [RUN, TILE_ROW_BYTES.div_ceil(stage.format.pixel_bytes())]
}

pub(super) struct Rows<K> {
    network: Arc<Network>,
    slots: Aligned<K>,
}

impl<K: Key> Rows<K> {
    pub fn new(stage: &Stage) -> Self {
        let [depth, height, width] = stage.sides();
        let network = Network::of(depth * width, height, RUN);
        Self { slots: Aligned::zeros(network.slots * SLOT_BYTES / size_of::<K>()), network }
    }

    pub fn medians<const BLOCK: usize>(
        &mut self,
        stage: &Stage,
        level: SimdLevel,
        tile: &Tile<K>,
        medians: &mut [K],
    ) {
        let ([depth, _, width], pitch, length) =
            (stage.sides(), tile.pitch(), tile.outputs[1] * tile.channels);
        let start = |input: usize| input / width * tile.sides[1] * pitch + input % width * tile.channels;
        let starts = Vec::from_iter((0..depth * width).map(start));
        let (steps, keys, slots) =
            (&self.network.steps[..], &tile.keys[..], self.slots.as_chunks_mut::<BLOCK>().0);

        with_simd!(level, simd => for x in (0..length).step_by(BLOCK) {
            for step in steps {
                match *step {
                    Step::Load { to, line, input } => {
                        let start = starts[usize::from(input)] + usize::from(line) * pitch + x;
                        slots[usize::from(to)].copy_from_slice(&keys[start..][..BLOCK]);
                    }
                    Step::Exchange { from: [a, b], to: [low, high] } => {
                        exchange(simd, slots, [a, b, low, high].map(usize::from));
                    }
                    Step::Store { from, window } => {
                        let (y, count) = (usize::from(window), BLOCK.min(length - x));
                        medians[y * length + x..][..count].copy_from_slice(&slots[usize::from(from)][..count]);
                        if y + 1 == tile.outputs[0] {
                            break;
                        }
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn exchange<S: Simd, K: Key, const BLOCK: usize>(
    simd: S,
    slots: &mut [[K; BLOCK]],
    [a, b, low, high]: [usize; 4],
) {
    for x in (0..BLOCK).step_by(Vector::<S, K>::LEN) {
        let (first, second) = (Vector::load(simd, &slots[a][x..]), Vector::load(simd, &slots[b][x..]));
        first.min(second).store(&mut slots[low][x..]);
        first.max(second).store(&mut slots[high][x..]);
    }
}
