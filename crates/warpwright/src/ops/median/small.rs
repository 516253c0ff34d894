//! Windows of 3×3 and 5×5 on the CPU, in registers. Each column is sorted once. In a window whose rows are then
//! sorted too, the median lies on the three middle diagonals (Kolte, Smith and Su, 1999).

use bytemuck::{cast_slice, cast_slice_mut};

use super::cpu::Tile;
use crate::image::{Region, Source, Target};
use crate::simd::{Aligned, SimdLevel, with_simd};
use crate::stage::keys::Key;

/// The compiler drops the comparisons whose results are not used.
#[inline(always)]
fn sorted<K: Key, const SIDE: usize>(mut keys: [K; SIDE]) -> [K; SIDE] {
    macro_rules! exchange {
        ($($low:literal $high:literal),*) => {{
            $((keys[$low], keys[$high]) = (keys[$low].min(keys[$high]), keys[$low].max(keys[$high]));)*
        }};
    }
    match SIDE {
        3 => exchange!(0 1, 1 2, 0 1),
        _ => exchange!(0 1, 3 4, 2 4, 2 3, 0 3, 0 2, 1 4, 1 3, 1 2),
    }
    keys
}

/// From the rows of a window whose columns are sorted.
#[inline(always)]
fn median<K: Key, const SIDE: usize>(mut rows: [[K; SIDE]; SIDE]) -> K {
    for row in &mut rows {
        *row = sorted(*row);
    }
    if SIDE == 3 {
        return sorted([rows[0][2], rows[1][1], rows[2][0]])[1];
    }
    let below = rows[0][3].max(rows[1][2]).max(rows[2][1]).max(rows[3][0]);
    let middle = sorted([rows[0][4], rows[1][3], rows[2][2], rows[3][1], rows[4][0]])[2];
    let above = rows[1][4].min(rows[2][3]).min(rows[3][2]).min(rows[4][1]);
    sorted([below, middle, above])[1]
}

/// The starts of blocks that cover a length of at least one. The last may overlap the one before.
#[inline(always)]
fn block_starts<const BLOCK: usize>(length: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(BLOCK)).map(move |block| (block * BLOCK).min(length - BLOCK))
}

#[inline(always)]
fn block<K, const BLOCK: usize>(keys: &[K], start: usize) -> &[K; BLOCK] {
    keys[start..].first_chunk().expect("the block lies in the row")
}

/// Makes a row of medians at a time.
pub(super) struct Square<K, const BLOCK: usize, const SIDE: usize> {
    level: SimdLevel,
    channels: usize,
    /// The sorted columns: a row of their least values, then one of the next, and so on.
    columns: Aligned<K>,
}

impl<K: Key, const BLOCK: usize, const SIDE: usize> Square<K, BLOCK, SIDE> {
    /// For rows of up to `most` medians.
    fn new(level: SimdLevel, channels: usize, most: usize) -> Self {
        let length = (most.max(BLOCK) + (SIDE - 1) * channels).next_multiple_of(BLOCK);
        Self { level, channels, columns: Aligned::zeros(SIDE * length) }
    }

    pub fn of_tile(level: SimdLevel, tile: &Tile<K>, medians: &mut [K]) {
        let (length, pitch) = (tile.outputs[1] * tile.channels, tile.pitch());
        let (mut square, mut short) = (Self::new(level, tile.channels, length), [K::ZERO; BLOCK]);
        for (y, medians) in medians.chunks_mut(length).enumerate() {
            let rows = std::array::from_fn(|row| &tile.keys[(y + row) * pitch..]);
            if length >= BLOCK {
                square.row(rows, medians);
            } else {
                square.row(rows, &mut short);
                medians.copy_from_slice(&short[..length]);
            }
        }
    }

    /// For values that are their own keys, and a target at least a block wide whose windows lie in the image.
    pub fn without_a_tile(level: SimdLevel, source: &Source, target: &mut Target) {
        let (Region { images, rows, columns }, shape) = (target.region().clone(), source.format().shape);
        let (channels, first) = (shape.interleaved(), (columns.start - SIDE / 2) * shape.interleaved());
        let mut square = Self::new(level, channels, columns.len() * channels);
        for (image, plane) in images.flat_map(|image| (0..shape.planes()).map(move |plane| (image, plane))) {
            for y in rows.clone() {
                let row = |row: usize| {
                    &cast_slice(source.row_bytes(image, plane, (y + row - SIDE / 2) as isize))[first..]
                };
                square.row(std::array::from_fn(row), cast_slice_mut(target.row_bytes(image, plane, y)));
            }
        }
    }

    /// From rows that start with the first window, into at least a block of medians.
    fn row(&mut self, rows: [&[K]; SIDE], medians: &mut [K]) {
        let (channels, columns) = (self.channels, &mut self.columns[..]);
        let pitch = columns.len() / SIDE;
        with_simd!(self.level, _simd => {
            for x in block_starts::<BLOCK>(medians.len() + (SIDE - 1) * channels) {
                let mut blocks = [[K::ZERO; BLOCK]; SIDE];
                blocks.iter_mut().zip(rows).for_each(|(keys, row)| *keys = *block(row, x));
                for lane in 0..BLOCK {
                    let mut column = [K::ZERO; SIDE];
                    column.iter_mut().zip(&blocks).for_each(|(key, keys)| *key = keys[lane]);
                    blocks.iter_mut().zip(sorted(column)).for_each(|(keys, key)| keys[lane] = key);
                }
                for (row, keys) in blocks.iter().enumerate() {
                    columns[row * pitch + x..][..BLOCK].copy_from_slice(keys);
                }
            }
            for x in block_starts::<BLOCK>(medians.len()) {
                let mut windows = [[block::<K, BLOCK>(columns, x); SIDE]; SIDE];
                for (row, blocks) in windows.iter_mut().enumerate() {
                    for (column, keys) in blocks.iter_mut().enumerate() {
                        *keys = block(columns, row * pitch + x + column * channels);
                    }
                }
                let mut results = [K::ZERO; BLOCK];
                for (lane, result) in results.iter_mut().enumerate() {
                    let mut window = [[K::ZERO; SIDE]; SIDE];
                    for (keys, blocks) in window.iter_mut().zip(&windows) {
                        keys.iter_mut().zip(blocks).for_each(|(key, block)| *key = block[lane]);
                    }
                    *result = median(window);
                }
                medians[x..][..BLOCK].copy_from_slice(&results);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network of comparisons that is right for zeros and ones is right for all values.
    fn is_right_for_zeros_and_ones<const SIDE: usize>() {
        for bits in 0..1 << SIDE {
            assert!(sorted::<u8, SIDE>(std::array::from_fn(|place| (bits >> place) & 1)).is_sorted());
        }
        for case in 0..(SIDE + 1).pow(SIDE as u32) {
            let zeros: [usize; SIDE] =
                std::array::from_fn(|column| case / (SIDE + 1).pow(column as u32) % (SIDE + 1));
            let rows = std::array::from_fn(|row| zeros.map(|zeros| u8::from(row >= zeros)));
            assert_eq!(median(rows), u8::from(zeros.iter().sum::<usize>() <= SIDE * SIDE / 2), "{zeros:?}");
        }
    }

    #[test]
    fn the_networks_are_right_for_every_input() {
        is_right_for_zeros_and_ones::<3>();
        is_right_for_zeros_and_ones::<5>();
    }
}
