//! Large windows of bytes on the CPU, at a cost that does not grow with them (Perreault and Hébert, 2007).
//!
//! Each column counts its values, and a window's counts move by one column. The counts are cumulative, so the
//! median is the number of them that do not pass its rank.

use super::Stage;
use super::cpu::Tile;
use crate::simd::{Aligned, SimdLevel, with_simd};
use crate::stage::keys::Key;

const BINS: usize = 256;
/// Rows and columns. Each row of a tile starts by adding up a window, and each column by counting one.
pub(super) const OUTPUTS_IN_A_TILE: [usize; 2] = [256, 384];

/// Whether a column's counts fit a byte, and a window's 16 bits.
pub(super) fn suit(stage: &Stage) -> bool {
    let [depth, height, _] = stage.sides();
    stage.format.dtype.size() == 1
        && depth * height <= usize::from(u8::MAX)
        && stage.values() <= i16::MAX as usize
}

/// From place `BINS - 1 - key` on, 1 for each bin that counts the key.
static STEPS: [u8; 2 * BINS] = {
    let (mut steps, mut place) = ([0; 2 * BINS], BINS - 1);
    while place < 2 * BINS {
        steps[place] = 1;
        place += 1;
    }
    steps
};

#[inline(always)]
fn counted(key: impl Key) -> &'static [u8] {
    &STEPS[BINS - 1 - usize::from(key.into() as u8)..][..BINS]
}

pub(super) fn medians<K: Key>(stage: &Stage, level: SimdLevel, tile: &Tile<K>, medians: &mut [K]) {
    // Wider keys never come here, and this keeps their code from being compiled.
    assert!(const { size_of::<K>() == 1 });
    let ([depth, height, width], channels, pitch) = (stage.sides(), tile.channels, tile.pitch());
    let rank = (stage.values() / 2) as i16;
    let mut columns = Aligned::<u8>::zeros(tile.sides[2] * BINS);
    let columns = columns.as_chunks_mut::<BINS>().0;

    with_simd!(level, _simd => for channel in 0..channels {
        let row = |z: usize, y: usize| tile.keys[(z * tile.sides[1] + y) * pitch + channel..].iter().step_by(channels);
        columns.fill([0; BINS]);
        for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
            for (counts, &key) in columns.iter_mut().zip(row(z, y)) {
                counts.iter_mut().zip(counted(key)).for_each(|(count, one)| *count = count.wrapping_add(*one));
            }
        }
        for (y, medians) in medians.chunks_mut(tile.outputs[1] * channels).enumerate() {
            for z in (0..depth).filter(|_| y > 0) {
                for (counts, (&leaving, &entering)) in columns.iter_mut().zip(row(z, y - 1).zip(row(z, y + height - 1))) {
                    for (count, (less, more)) in counts.iter_mut().zip(counted(leaving).iter().zip(counted(entering))) {
                        *count = count.wrapping_sub(*less).wrapping_add(*more);
                    }
                }
            }
            let mut window = [0i16; BINS];
            for counts in &columns[..width - 1] {
                window.iter_mut().zip(counts).for_each(|(total, &count)| *total = total.wrapping_add(count.into()));
            }
            for (x, median) in medians[channel..].iter_mut().step_by(channels).enumerate() {
                let mut below = 0u16;
                for (total, (&first, &last)) in window.iter_mut().zip(columns[x].iter().zip(&columns[x + width - 1])) {
                    let whole = total.wrapping_add(last.into());
                    below = below.wrapping_add(u16::from(whole <= rank));
                    *total = whole.wrapping_sub(first.into());
                }
                *median = K::from(below as u8);
            }
        }
    });
}
