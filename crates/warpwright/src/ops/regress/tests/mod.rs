mod accuracy;
mod devices;
mod options;
mod robust;

use super::Regress;
use super::reference::{Direct, Surface};
use crate::testing::{Random, image_of};
use crate::{DType, Device, Format, Image, Shape};

/// One channel of f64 with the height `z(x, y)`.
pub(crate) fn surface(height: usize, width: usize, mut z: impl FnMut(f64, f64) -> f64) -> Image<'static> {
    image_of(Format::new(Shape::new(height, width, 1), DType::F64), |_, y, x, _| z(x as f64, y as f64))
}

/// Waves, a step and noise on a slope that is 10,000 times as high, with NaN where `hole(x, y)`.
fn rough(height: usize, width: usize, mut hole: impl FnMut(f64, f64) -> bool) -> Image<'static> {
    let mut random = Random::new((height * width) as u64);
    surface(height, width, |x, y| {
        let z =
            (x / 9.0 + y / 14.0).sin() + 0.5 * (y / 7.0).sin().signum() + 0.2 * random.signed() + 300.0 * x
                - 100.0 * y;
        if hole(x, y) { f64::NAN } else { z }
    })
}

/// A hole at a share of the points.
fn scattered(share: f64) -> impl FnMut(f64, f64) -> bool {
    let mut random = Random::new(5);
    move |_, _| random.unit() < share
}

fn values(image: &Image) -> Vec<f64> {
    image.to_vec().unwrap()
}

fn mean_of(filter: &Regress, image: &Image) -> Vec<f64> {
    values(&Device::cpu().apply(filter, image).unwrap())
}

pub(crate) fn plain(image: &Image) -> Surface {
    Surface { heights: values(image), width: image.shape().width }
}

/// σ for a cutoff, from the constants α and γ of the Gaussian weighting function.
pub(crate) fn sigma(cutoff: f64, order: usize) -> f64 {
    cutoff * if order < 2 { 0.469_718_639_350 } else { 0.730_913_428_095 } / std::f64::consts::TAU.sqrt()
}

/// Holds about 300 pixels to the direct fit: the measured ones, and with `fill` those that have 1% of the weight.
#[track_caller]
fn assert_direct(filter: &Regress, sigma: [f64; 2], image: &Image) {
    let (mean, plain) = (mean_of(filter, image), plain(image));
    let direct = Direct::new(&plain, sigma, filter.order);
    let (measured, holes): (Vec<usize>, Vec<usize>) =
        (0..mean.len()).partition(|&i| plain.heights[i].is_finite());
    assert!(filter.fill || holes.iter().all(|&i| mean[i].is_nan()), "{filter:?} filled a hole");
    let sample = |all: &[usize]| {
        all.iter().step_by((all.len() / 150) | 1).chain(all.last()).copied().collect::<Vec<_>>()
    };
    let tolerance = 1e-4 * direct.range();
    for i in [sample(&measured), sample(if filter.fill { &holes } else { &[] })].concat() {
        let (row, column) = (i / plain.width, i % plain.width);
        let expected = direct.at(row, column);
        let close = (mean[i] - expected.height).abs() <= tolerance + 1e-14 * expected.height.abs();
        assert!(
            close || (expected.weight < 0.01 && plain.heights[i].is_nan()),
            "{filter:?} on {}: {} instead of {} ± {tolerance} at row {row}, column {column}",
            image.shape(),
            mean[i],
            expected.height
        );
    }
}
