//! Projection by its definition, in f64.

use super::ProjectOp;
use crate::testing::{image_of, value_at};
use crate::{DType, Format, Image};

/// Rounded once, to `dtype`.
pub fn project(op: ProjectOp, depth: usize, input: &Image, dtype: DType) -> Image<'static> {
    let shape = input.shape().with_batch(input.shape().batch / depth);
    image_of(Format::new(shape, dtype), |image, y, x, channel| {
        let values = (0..depth).map(|z| value_at(input, image * depth + z, y, x, channel));
        match op {
            _ if values.clone().any(f64::is_nan) => f64::NAN,
            ProjectOp::Max => values.max_by(f64::total_cmp).expect("a volume has a plane"),
            ProjectOp::Min => values.min_by(f64::total_cmp).expect("a volume has a plane"),
            ProjectOp::Mean => values.sum::<f64>() / depth as f64,
            ProjectOp::Sum => values.sum(),
        }
    })
}
