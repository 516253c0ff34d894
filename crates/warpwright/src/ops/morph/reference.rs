//! Morphology by its definition, in f64.

use super::{Morph, MorphOp, MorphShape};
use crate::Image;
use crate::testing::{image_of, value_at, window_offsets};

pub fn morph(morph: &Morph, input: &Image) -> Image<'static> {
    let (erode, dilate) =
        (|image: &Image| extremes(morph, false, image), |image: &Image| extremes(morph, true, image));
    match morph.op {
        MorphOp::Erode => erode(input),
        MorphOp::Dilate => dilate(input),
        MorphOp::Opening => dilate(&erode(input)),
        MorphOp::Closing => erode(&dilate(input)),
        MorphOp::Tophat => {
            let opened = dilate(&erode(input));
            image_of(input.format(), |image, y, x, channel| {
                value_at(input, image, y, x, channel) - value_at(&opened, image, y, x, channel)
            })
        }
    }
}

fn extremes(morph: &Morph, is_max: bool, input: &Image) -> Image<'static> {
    let (shape, stack) = (input.shape(), morph.size.stack(morph.volumes, input.format()).unwrap());
    let (radii, mut offsets) = (morph.radii().unwrap(), window_offsets(morph.radii().unwrap()));
    if morph.shape == MorphShape::Disk {
        let share = |offset: isize, radius: usize| (offset as f64 / radius.max(1) as f64).powi(2);
        offsets
            .retain(|offset| (0..3).map(|axis| share(offset[axis], radii[axis])).sum::<f64>() <= 1.0 + 1e-12);
    }
    image_of(input.format(), |image, y, x, channel| {
        let z = image / stack.step % stack.depth;
        let inside = |at: usize, offset, size| at.checked_add_signed(offset).filter(|&at| at < size);
        let value = |&[dz, dy, dx]: &[isize; 3]| {
            let image = image + inside(z, dz, stack.depth)? * stack.step - z * stack.step;
            Some(value_at(input, image, inside(y, dy, shape.height)?, inside(x, dx, shape.width)?, channel))
        };
        let values = offsets.iter().filter_map(value);
        let extreme = if is_max {
            values.clone().max_by(f64::total_cmp)
        } else {
            values.clone().min_by(f64::total_cmp)
        };
        values.clone().find(|value| value.is_nan()).or(extreme).expect("a window holds its centre")
    })
}
