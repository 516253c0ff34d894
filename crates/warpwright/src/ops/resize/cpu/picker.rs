//! Copying some of a row's pixels: by byte shuffles where they lie close together, and else one by one.

use crate::Format;
use crate::simd::{BLOCK, Simd, SimdLevel, Vector, with_simd};

/// Larger pixels are as quickly copied one by one.
const MOST_SHUFFLED_BYTES: usize = 4;

pub(in crate::ops::resize) struct Picker<'a> {
    level: SimdLevel,
    columns: &'a [u32],
    pixel_bytes: usize,
    /// For the first blocks of the result: where a block of the row starts that holds their bytes, and which those are.
    shuffles: Vec<(usize, [u8; BLOCK])>,
    pub picked: Vec<u8>,
}

impl<'a> Picker<'a> {
    pub fn new(level: SimdLevel, input: Format, columns: &'a [u32]) -> Self {
        let size = input.pixel_bytes();
        let mut places =
            columns.iter().flat_map(|&column| column as usize * size..(column as usize + 1) * size);
        let next_shuffle = || {
            let mut block = [0; BLOCK];
            for place in &mut block {
                *place = places.next()?;
            }
            let first = block.into_iter().min()?.min(input.row_bytes().checked_sub(BLOCK)?);
            block
                .iter()
                .all(|place| place - first < BLOCK)
                .then(|| (first, block.map(|place| (place - first) as u8)))
        };
        let can_shuffle = size <= MOST_SHUFFLED_BYTES && with_simd!(level, simd => has_shuffles(simd));
        let shuffles = if can_shuffle { std::iter::from_fn(next_shuffle).collect() } else { Vec::new() };
        Self { level, columns, pixel_bytes: size, shuffles, picked: vec![0; columns.len() * size] }
    }

    pub fn pick(&mut self, row: &[u8]) {
        let blocks = self.picked.as_chunks_mut::<BLOCK>().0.iter_mut().zip(&self.shuffles);
        with_simd!(self.level, simd => for (picked, (first, shuffle)) in blocks {
            let block = *row[*first..].first_chunk().expect("the block lies in the row");
            Vector::join_blocks(simd, #[inline(always)] |_| block).shuffle(shuffle).split_blocks(#[inline(always)] |index, bytes| {
                if index == 0 {
                    *picked = bytes;
                }
            });
        });
        let copy = match self.pixel_bytes {
            1 => copy_pixels::<1>,
            2 => copy_pixels::<2>,
            3 => copy_pixels::<3>,
            4 => copy_pixels::<4>,
            6 => copy_pixels::<6>,
            8 => copy_pixels::<8>,
            12 => copy_pixels::<12>,
            _ => copy_pixels::<0>,
        };
        let done = self.shuffles.len() * BLOCK / self.pixel_bytes;
        copy(row, &self.columns[done..], self.pixel_bytes, &mut self.picked[done * self.pixel_bytes..]);
    }
}

fn has_shuffles<S: Simd>(_: S) -> bool {
    S::MODERN
}

/// Of `size` bytes each. `KNOWN_SIZE` is that size, or 0.
fn copy_pixels<const KNOWN_SIZE: usize>(row: &[u8], columns: &[u32], size: usize, picked: &mut [u8]) {
    let size = if KNOWN_SIZE == 0 { size } else { KNOWN_SIZE };
    for (pixel, &column) in picked.chunks_exact_mut(size).zip(columns) {
        pixel.copy_from_slice(&row[column as usize * size..][..size]);
    }
}
