//! A network on the CPU. Its lines are the window's columns, and each node is computed for a whole row at once.

use std::sync::Arc;

use super::Stage;
use super::cpu::Tile;
use super::network::{Network, Node};
use crate::simd::{Aligned, SimdLevel, with_simd};
use crate::stage::keys::{BLOCK_BYTES, Key};

/// The rows of the live nodes should stay in the nearest cache.
const CACHED_BYTES: usize = 24 << 10;

pub(super) struct Rows<K> {
    network: Arc<Network>,
    /// For each node, the row that holds it. The inputs have the first ones.
    slots: Vec<usize>,
    count: usize,
    /// All those rows, one after another.
    keys: Aligned<K>,
}

impl<K: Key> Rows<K> {
    pub fn new(stage: &Stage) -> Self {
        let [depth, height, width] = stage.sides();
        let network = Network::of(depth * height, width);
        let mut last_use = vec![None; network.inputs + network.nodes.len()];
        for (index, node) in network.nodes.iter().enumerate() {
            node.operands.iter().for_each(|operand| last_use[operand.node] = Some(index));
        }
        let (mut slots, mut free, mut count) =
            (Vec::from_iter(0..network.inputs), Vec::new(), network.inputs);
        for (index, node) in network.nodes.iter().enumerate() {
            let slot = free.pop().unwrap_or(count);
            count = count.max(slot + 1);
            slots.push(slot);
            for operand in node.operands {
                free.extend(
                    last_use[operand.node].take_if(|last| *last == index).map(|_| slots[operand.node]),
                );
            }
        }
        Self { network, slots, count, keys: Aligned::default() }
    }

    /// How many outputs of a row to take at once.
    pub fn columns(&self, stage: &Stage) -> usize {
        let (blocks, width) = ((CACHED_BYTES / BLOCK_BYTES / self.count).max(8), stage.sides()[2]);
        (blocks * BLOCK_BYTES / stage.format.pixel_bytes()).max(4 * width) - (width - 1)
    }

    pub fn medians<const BLOCK: usize>(
        &mut self,
        stage: &Stage,
        level: SimdLevel,
        tile: &Tile<K>,
        medians: &mut [K],
    ) {
        let (pitch, channels, [_, height, width]) = (tile.pitch(), tile.channels, stage.sides());
        let (Self { network, slots, count, keys }, blocks) = (self, pitch.div_ceil(BLOCK));
        // A shifted operand is read past the end of its row, for results that are never used.
        let room = (blocks * BLOCK + (width - 1) * channels).next_multiple_of(BLOCK);
        if keys.len() < *count * room {
            *keys = Aligned::zeros(*count * room);
        }
        let step = |(node, slot): (&Node, &usize)| {
            (
                node.is_max,
                node.operands.map(|operand| slots[operand.node] * room + operand.shift * channels),
                slot * room,
            )
        };
        let (steps, keys) =
            (Vec::from_iter(network.nodes.iter().zip(&slots[network.inputs..]).map(step)), &mut keys[..]);

        for (y, medians) in medians.chunks_mut(tile.outputs[1] * channels).enumerate() {
            for input in 0..network.inputs {
                let row = input / height * tile.sides[1] + y + input % height;
                keys[input * room..][..pitch].copy_from_slice(&tile.keys[row * pitch..][..pitch]);
            }
            with_simd!(level, _simd => for &(is_max, operands, result) in &steps {
                match is_max {
                    true => combine::<K, BLOCK>(keys, operands, result, blocks, Ord::max),
                    false => combine::<K, BLOCK>(keys, operands, result, blocks, Ord::min),
                }
            });
            medians.copy_from_slice(&keys[slots[network.median] * room..][..medians.len()]);
        }
    }
}

/// From two runs of `keys` into a third that lies apart from them. All are given by their starts.
#[inline(always)]
fn combine<K: Key, const BLOCK: usize>(
    keys: &mut [K],
    [a, b]: [usize; 2],
    result: usize,
    blocks: usize,
    pick: impl Fn(K, K) -> K,
) {
    let (before, rest) = keys.split_at_mut(result);
    let (results, after) = rest.split_at_mut(blocks * BLOCK);
    let end = result + blocks * BLOCK;
    let a = if a < result { &before[a..] } else { &after[a - end..] };
    let b = if b < result { &before[b..] } else { &after[b - end..] };
    let operands = a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0);
    for (result, (&(mut a), &b)) in results.as_chunks_mut::<BLOCK>().0.iter_mut().zip(operands) {
        for lane in 0..BLOCK {
            a[lane] = pick(a[lane], b[lane]);
        }
        *result = a;
    }
}
