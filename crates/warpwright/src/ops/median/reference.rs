//! The median by its definition, in f64.

use super::Median;
use crate::Image;
use crate::testing::{bring_inside, image_of, value_at, window_offsets};

pub fn median(median: &Median, input: &Image) -> Image<'static> {
    let (shape, stack) = (input.shape(), median.size.stack(median.volumes, input.format()).unwrap());
    let offsets = window_offsets(median.radii().unwrap());
    image_of(input.format(), |image, y, x, channel| {
        let z = image / stack.step % stack.depth;
        let inside =
            |at: usize, offset, size| bring_inside(median.border, at as isize + offset, size as isize);
        let value = |&[dz, dy, dx]: &[isize; 3]| {
            let image = image + inside(z, dz, stack.depth)? * stack.step - z * stack.step;
            Some(value_at(input, image, inside(y, dy, shape.height)?, inside(x, dx, shape.width)?, channel))
        };
        let mut values =
            Vec::from_iter(offsets.iter().map(|offset| value(offset).unwrap_or(median.constant)));
        values.sort_by(f64::total_cmp);
        if values.iter().any(|value| value.is_nan()) { f64::NAN } else { values[values.len() / 2] }
    })
}
