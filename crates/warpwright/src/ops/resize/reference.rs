//! Resizing by its definition, in f64.

use std::f64::consts::PI;

use super::ResizeMethod::{self, Area, Cubic, Lanczos, Linear, Nearest};
use crate::testing::{image_of, value_at};
use crate::{DType, Format, Image, Shape};

/// Each input that has a part in an output, with its weight. An area's weights are whole, and others add up to 1.
fn weights(method: ResizeMethod, from: usize, to: usize, output: usize) -> Vec<(usize, f64)> {
    let ratio = from as f64 / to as f64;
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    let weight = |input: usize| {
        let x = ((input as f64 + 0.5 - (output as f64 + 0.5) * ratio) / ratio.max(1.0)).abs();
        match method {
            _ if from == to => f64::from(input == output),
            Nearest => f64::from(input == (0..output).fold(0.5 * ratio, |centre, _| centre + ratio) as usize),
            Area => ((input + 1) * to)
                .min((output + 1) * from)
                .saturating_sub((input * to).max(output * from)) as f64,
            Linear if x < 1.0 => 1.0 - x,
            Cubic if x < 1.0 => 1.5 * x.powi(3) - 2.5 * x * x + 1.0,
            Cubic if x < 2.0 => -0.5 * x.powi(3) + 2.5 * x * x - 4.0 * x + 2.0,
            Lanczos if x < 3.0 => sinc(x) * sinc(x / 3.0),
            _ => 0.0,
        }
    };
    let weights =
        Vec::from_iter((0..from).map(|input| (input, weight(input))).filter(|&(_, weight)| weight != 0.0));
    let total = if method == Area { 1.0 } else { weights.iter().map(|&(_, weight)| weight).sum() };
    weights.into_iter().map(|(input, weight)| (input, weight / total)).collect()
}

/// Resizes y (axis 0) or x, with `combine` turning each output's values and weights into one value of `dtype`.
fn pass(
    input: &Image,
    method: ResizeMethod,
    (axis, size): (usize, usize),
    dtype: DType,
    combine: impl Fn(&mut dyn Iterator<Item = (f64, f64)>) -> f64,
) -> Image<'static> {
    let Shape { height, width, .. } = input.shape();
    let all = Vec::from_iter((0..size).map(|output| weights(method, [height, width][axis], size, output)));
    let [height, width] = if axis == 0 { [size, width] } else { [height, size] };
    image_of(Format::new(Shape { height, width, ..input.shape() }, dtype), |image, y, x, channel| {
        let value = |at| {
            if axis == 0 {
                value_at(input, image, at, x, channel)
            } else {
                value_at(input, image, y, at, channel)
            }
        };
        combine(&mut all[[y, x][axis]].iter().map(|&(at, weight)| (value(at), weight)))
    })
}

/// With nothing rounded.
pub fn resize(method: ResizeMethod, input: &Image, [height, width]: [usize; 2]) -> Image<'static> {
    let sum = |terms: &mut dyn Iterator<Item = (f64, f64)>| terms.map(|(value, weight)| value * weight).sum();
    let sums = pass(&pass(input, method, (0, height), DType::F64, sum), method, (1, width), DType::F64, sum);
    let total = |from: usize, to: usize| if method == Area && from != to { from as f64 } else { 1.0 };
    let total = total(input.shape().height, height) * total(input.shape().width, width);
    image_of(sums.format(), |image, y, x, channel| value_at(&sums, image, y, x, channel) / total)
}

/// As Pillow rounds for u8: each weight to 22 bits, and each pass half up.
pub fn resize_bytes(method: ResizeMethod, input: &Image, [height, width]: [usize; 2]) -> Image<'static> {
    let one = f64::from(1 << 22);
    let sum = |terms: &mut dyn Iterator<Item = (f64, f64)>| {
        (terms.map(|(value, weight)| value * (weight * one).round() / one).sum::<f64>() + 0.5).floor()
    };
    let [rows_lost, columns_lost] =
        [input.shape().height as f64 - height as f64, input.shape().width as f64 - width as f64];
    let [first, second] = if rows_lost > (2.0 * columns_lost).max(0.0) {
        [(0, height), (1, width)]
    } else {
        [(1, width), (0, height)]
    };
    pass(&pass(input, method, first, DType::U8, sum), method, second, DType::U8, sum)
}
