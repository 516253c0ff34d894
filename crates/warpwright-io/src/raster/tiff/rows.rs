//! What is done to a row of values before it is compressed: predictors, and the packing of odd bit depths.

use crate::raster::copy_strided;

/// Gives each of a row's values of `bits` bits, the highest first, `size` little-endian bytes of its own.
pub(super) fn widen_bits(row: &[u8], bits: usize, size: usize, out: &mut [u8]) {
    let (mut bytes, mut held, mut held_bits) = (row.iter(), 0u32, 0);
    for value in out.chunks_exact_mut(size) {
        while held_bits < bits {
            held = held << 8 | u32::from(bytes.next().copied().unwrap_or(0));
            held_bits += 8;
        }
        held_bits -= bits;
        value.copy_from_slice(&(held >> held_bits & ((1 << bits) - 1)).to_le_bytes()[..size]);
    }
}

/// Replaces each pixel of a row, but the first, by its difference from the one before. Both are little-endian.
pub(super) fn take_differences(row: &mut [u8], size: usize, channels: usize) {
    let pixel = size * channels;
    for value in (pixel..row.len()).step_by(size).rev() {
        let mut difference = 0;
        for byte in value..value + size {
            difference = (difference >> 8) + i16::from(row[byte]) - i16::from(row[byte - pixel]);
            row[byte] = difference as u8;
        }
    }
}

/// Turns a row of differences between neighbouring pixels into its values. Both are little-endian.
pub(super) fn undo_differences(row: &mut [u8], size: usize, channels: usize) {
    let pixel = size * channels;
    for value in (pixel..row.len()).step_by(size) {
        let mut sum = 0;
        for byte in value..value + size {
            sum = (sum >> 8) + u16::from(row[byte]) + u16::from(row[byte - pixel]);
            row[byte] = sum as u8;
        }
    }
}

/// The same for floats, of which a row holds the differences of all first bytes, then of all second bytes.
pub(super) fn undo_float_differences(row: &mut [u8], size: usize, channels: usize) {
    undo_differences(row, 1, channels);
    let planes = row.to_vec();
    for (significance, plane) in planes.chunks_exact(row.len() / size).rev().enumerate() {
        copy_strided(1, plane, 1, &mut row[significance..], size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_add_up_with_carries() {
        let mut row = [255u16, 1, 1, 0xffff, 0xff00, 7].map(u16::to_le_bytes).concat();
        undo_differences(&mut row, 2, 2);
        assert_eq!(row, [255u16, 1, 256, 0, 0, 7].map(u16::to_le_bytes).concat());
        let mut row = [0x3f, 0x01, 0x40, 0x80, 0, 0, 0, 0];
        undo_float_differences(&mut row, 4, 1);
        assert_eq!(row[..], [1f32, 2.0].map(f32::to_le_bytes).concat());
    }
}
