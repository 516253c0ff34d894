//! Pooling by its definition, in f64.

use super::{Pool, PoolOp};
use crate::stage::Stack;
use crate::testing::{image_of, value_at};
use crate::{DType, Extent, Format, Image, Shape};

/// For each window along one axis, its pixels that lie in the image.
pub fn windows(pool: &Pool, axis: usize, size: usize) -> Vec<Vec<usize>> {
    let along =
        |extent: Extent| if axis == 2 { extent.depth_in_volume("").unwrap() } else { extent.sides[axis] };
    let [window, stride, padding, dilation] =
        [pool.window, pool.stride, pool.padding, pool.dilation].map(|extent| along(extent) as i64);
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
    let (stack, slices) = match pool.window.depth {
        None => (Stack::FLAT, vec![vec![0]]),
        Some(_) => {
            let stack = pool.volumes.stack(shape.batch).unwrap();
            (stack, windows(pool, 2, stack.depth))
        }
    };
    let batch = shape.batch / stack.depth * slices.len();
    let output = Format::new(Shape { batch, height: rows.len(), width: columns.len(), ..shape }, DType::F64);
    image_of(output, |image, y, x, channel| {
        let (volume, offset) = (image / stack.step / slices.len(), image % stack.step);
        let mut values = Vec::new();
        for z in &slices[image / stack.step % slices.len()] {
            let image = (volume * stack.depth + z) * stack.step + offset;
            for &row in &rows[y] {
                let pixel =
                    |&column| (value_at(input, image, row, column, channel), row * shape.width + column);
                values.extend(columns[x].iter().map(pixel));
            }
        }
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
