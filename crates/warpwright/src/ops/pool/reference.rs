//! Pooling by its definition, in f64.

use super::{Pool, PoolOp};
use crate::testing::{image_of, value_at};
use crate::{DType, Format, Image, Shape};

/// For each window along one axis, its pixels that lie in the image.
pub fn windows(pool: &Pool, axis: usize, size: usize) -> Vec<Vec<usize>> {
    let [window, stride, padding, dilation] =
        [pool.window, pool.stride, pool.padding, pool.dilation].map(|extent| extent.0[axis] as i64);
    let (size, overhang) = (size as i64, if pool.ceil { stride - 1 } else { 0 });
    let fits = |start: &i64| *start < size && start + (window - 1) * dilation < size + padding + overhang;
    let pixels = |start: i64| {
        (0..window).map(move |tap| start + tap * dilation).filter(|pixel| (0..size).contains(pixel))
    };
    let starts = (0..).map(|output| output * stride - padding).take_while(fits);
    starts.map(|start| pixels(start).map(|pixel| pixel as usize).collect()).collect()
}

/// In f64, with no rounding to the input's type.
pub fn pool(pool: &Pool, input: &Image) -> Image<'static> {
    let shape = input.shape();
    let (rows, columns) = (windows(pool, 0, shape.height), windows(pool, 1, shape.width));
    let output = Format::new(Shape { height: rows.len(), width: columns.len(), ..shape }, DType::F64);
    image_of(output, |image, y, x, channel| {
        let pixels = rows[y].iter().flat_map(|&row| columns[x].iter().map(move |&column| (row, column)));
        let values: Vec<_> = pixels
            .map(|(row, column)| (value_at(input, image, row, column, channel), row * shape.width + column))
            .collect();
        let nan = values.iter().rev().find(|(value, _)| value.is_nan());
        let (value, index) = *match pool.op {
            PoolOp::Mean => return values.iter().map(|(value, _)| value).sum::<f64>() / values.len() as f64,
            PoolOp::Min => nan.or(values.iter().min_by(|a, b| a.0.total_cmp(&b.0))),
            PoolOp::Max => nan.or(values.iter().min_by(|a, b| b.0.total_cmp(&a.0))),
        }
        .expect("a window holds a pixel");
        if pool.indices { index as f64 } else { value }
    })
}
