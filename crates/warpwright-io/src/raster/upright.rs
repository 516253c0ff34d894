//! Turning pixels the way that their orientation says they are to be shown.

use std::ops::Range;

use warpwright::{Format, Shape};

use super::{Decoder, Opened, checked_format, row_bytes};
use crate::error::{Parsed, ensure};
use crate::limits;

struct Upright {
    decoder: Box<dyn Decoder>,
    stored: Format,
    /// Whether a row of the result is a stored column.
    transposed: bool,
    /// Whether the stored rows, and the stored columns, are taken from the last to the first.
    reversed: [bool; 2],
    /// The image last read, and its stored pixels.
    held: Option<(usize, Vec<u8>)>,
}

pub(super) fn turn(mut opened: Opened) -> Parsed<Opened> {
    let Some(orientation) = opened.description.display.orientation.take() else { return Ok(opened) };
    let (stored, transposed) = (opened.format, orientation >= 5);
    let Shape { batch, height, width, channels, .. } = stored.shape;
    let most = limits::DECODED_BYTES;
    ensure!((stored.bytes() / batch) as u64 <= most, "an image of over {most} bytes is too large to turn");
    if transposed {
        opened.format =
            checked_format([batch, width, height, channels].map(|size| size as u64), stored.dtype)?;
        opened.description.display.dots_per_inch.iter_mut().for_each(|dots| dots.reverse());
        let steps = &mut opened.description.steps;
        let swapped = [('Y', steps.remove(&'X')), ('X', steps.remove(&'Y'))];
        steps.extend(swapped.into_iter().filter_map(|(axis, step)| Some((axis, step?))));
    }
    let reversed = [matches!(orientation, 3 | 4 | 6 | 7), matches!(orientation, 2 | 3 | 7 | 8)];
    let decoder = Box::new(Upright { decoder: opened.decoder, stored, transposed, reversed, held: None });
    Ok(Opened { decoder, ..opened })
}

impl Decoder for Upright {
    fn read(&mut self, image: usize, rows: Range<usize>, out: &mut [u8]) -> Parsed<()> {
        let (Shape { height, width, .. }, row_bytes) = (self.stored.shape, row_bytes(self.stored));
        let pixels = match self.held.take() {
            Some((held, pixels)) if held == image => pixels,
            _ => {
                let mut pixels = limits::zeroed(height * row_bytes)?;
                self.decoder.read(image, 0..height, &mut pixels)?;
                pixels
            }
        };
        let (pixel_bytes, out_row_bytes) = (row_bytes / width, out.len() / rows.len());
        for (y, out_row) in rows.zip(out.chunks_exact_mut(out_row_bytes)) {
            for (x, out_pixel) in out_row.chunks_exact_mut(pixel_bytes).enumerate() {
                let (row, column) = if self.transposed { (x, y) } else { (y, x) };
                let row = if self.reversed[0] { height - 1 - row } else { row };
                let column = if self.reversed[1] { width - 1 - column } else { column };
                out_pixel.copy_from_slice(&pixels[row * row_bytes + column * pixel_bytes..][..pixel_bytes]);
            }
        }
        self.held = Some((image, pixels));
        Ok(())
    }
}
