//! The definition in f64: OpenCV's documented formulas, the sRGB curve, and ITU-R BT.601 and BT.709.

use super::ColorSpace::{self, *};
use crate::testing::value_at;
use crate::{DType, Image, Shape};

type Triple = [f64; 3];

pub fn top(dtype: DType) -> f64 {
    if dtype.is_float() { 1.0 } else { 2f64.powi(8 * dtype.size() as i32) - 1.0 }
}

/// The stored values of one pixel of an image in `space`.
pub fn pixel_at(image: &Image, space: ColorSpace, index: usize, y: usize, x: usize) -> Vec<f64> {
    let Shape { height, width, channels, .. } = image.shape();
    let at = |y, x, channel| value_at(image, index, y, x, channel);
    // The values after the luma, as one sequence.
    let (luma_rows, pair) = (height * 2 / 3, x / 2 * 2);
    let chroma = |position: usize| at(luma_rows + position / width, position % width, 0);
    let shared = y / 2 * width / 2 + x / 2;
    match space {
        Nv12 | Nv12Bt709 | Nv12Full => vec![at(y, x, 0), chroma(2 * shared), chroma(2 * shared + 1)],
        Nv21 => vec![at(y, x, 0), chroma(2 * shared + 1), chroma(2 * shared)],
        I420 => vec![at(y, x, 0), chroma(shared), chroma(luma_rows * width / 4 + shared)],
        Yuyv => vec![at(y, x, 0), at(y, pair, 1), at(y, pair + 1, 1)],
        Uyvy => vec![at(y, x, 1), at(y, pair, 0), at(y, pair + 1, 0)],
        BayerRggb | BayerBggr | BayerGrbg | BayerGbrg => {
            let (y, x) = (y.clamp(1, height - 2), x.clamp(1, width - 2));
            let means = b"rgb".map(|color| nearest_mean(space, color, y, x, |y, x| at(y, x, 0)));
            means.map(|mean| if image.dtype().is_float() { mean } else { mean.round() }).to_vec()
        }
        _ => (0..channels).map(|channel| at(y, x, channel)).collect(),
    }
}

/// A mosaic's own value if it has this colour, and else the mean of the neighbours that have.
fn nearest_mean(mosaic: ColorSpace, color: u8, y: usize, x: usize, at: impl Fn(usize, usize) -> f64) -> f64 {
    let letters = &mosaic.name().as_bytes()["bayer_".len()..];
    let has_color = |&(y, x): &(usize, usize)| letters[y % 2 * 2 + x % 2] == color;
    if has_color(&(y, x)) {
        return at(y, x);
    }
    let near = (y - 1..=y + 1).flat_map(|y| (x - 1..=x + 1).map(move |x| (y, x)));
    let values = Vec::from_iter(near.filter(has_color).map(|(y, x)| at(y, x)));
    values.iter().sum::<f64>() / values.len() as f64
}

/// The stored values before rounding. The target has as many of them as it has channels.
pub fn convert(values: &[f64], source: ColorSpace, from: DType, target: ColorSpace, to: DType) -> [f64; 4] {
    let source = match source {
        BayerRggb | BayerBggr | BayerGrbg | BayerGbrg => Rgb,
        Nv12 | Nv21 | I420 | Yuyv | Uyvy => YCbCrVideo,
        Nv12Bt709 => YCbCr709Video,
        Nv12Full => YCbCr,
        other => other,
    };
    let mut pixel: Triple = std::array::from_fn(|i| {
        let (zero, one) = stored(source, from, i);
        (values[i.min(values.len() - 1)] - zero) / (one - zero)
    });
    pixel = match (source, target) {
        _ if source == target => pixel,
        (Xyz, Lab) => lab_of_xyz(pixel),
        (Lab, Xyz) => xyz_of_lab(pixel),
        // The matrix of RGB, on values that have no gamma.
        (Linear, Xyz) => from_rgb(Xyz, pixel),
        (Xyz, Linear) => to_rgb(Xyz, pixel),
        _ => from_rgb(target, to_rgb(source, pixel)),
    };
    std::array::from_fn(|i| match i {
        3 => values.get(3).map_or(1.0, |alpha| alpha / top(from)) * top(to),
        _ => {
            let (zero, one) = stored(target, to, i);
            zero + pixel[i] * (one - zero)
        }
    })
}

/// The span of a channel's stored values.
pub fn range(space: ColorSpace, dtype: DType, channel: usize) -> f64 {
    match (space, dtype, channel) {
        (Hsv | Hls, _, 0) => stored(space, dtype, 0).1 * 360.0,
        (Lab, DType::F32, 0) => 100.0,
        (Lab, DType::F32, _) => 255.0,
        _ => top(dtype),
    }
}

/// How a channel stores 0 and 1 of the formulas, in which hue is in degrees.
fn stored(space: ColorSpace, dtype: DType, channel: usize) -> (f64, f64) {
    let by_type = |[u8, u16, f32]: Triple| match dtype {
        DType::U8 => u8,
        DType::U16 => u16,
        _ => f32,
    };
    let video = |levels: f64| by_type([levels, levels * 256.0, levels / 255.0]);
    let (zero, step) = match (space, channel) {
        (Hsv | Hls, 0) => (0.0, by_type([256.0, 65_536.0, 360.0]) / 360.0),
        (Lab, 0) => (0.0, by_type([2.55, 655.35, 1.0])),
        (Lab, _) => (by_type([128.0, 32_896.0, 0.0]), by_type([1.0, 257.0, 1.0])),
        (YCbCr | YCbCr709, 1..) => (by_type([128.0, 32_768.0, 0.5]), top(dtype)),
        (YCbCrVideo | YCbCr709Video, 0) => (video(16.0), video(219.0)),
        (YCbCrVideo | YCbCr709Video, _) => (video(128.0), video(224.0)),
        _ => (0.0, top(dtype)),
    };
    (zero, zero + step)
}

/// The weights of red and blue in luma.
fn weights(space: ColorSpace) -> (f64, f64) {
    if matches!(space, YCbCr709 | YCbCr709Video) { (0.2126, 0.0722) } else { (0.299, 0.114) }
}

fn from_rgb(space: ColorSpace, rgb @ [r, g, b]: Triple) -> Triple {
    let (high, low) = (r.max(g).max(b), r.min(g).min(b));
    let over = |below: f64| if below == 0.0 { 0.0 } else { (high - low) / below };
    let (kr, kb) = weights(space);
    let y = kr * r + (1.0 - kr - kb) * g + kb * b;
    match space {
        Bgr | Bgra => [b, g, r],
        Gray => [y; 3],
        Hsv => [hue(rgb, high, low), over(high), high],
        Hls => {
            let lightness = (high + low) / 2.0;
            [
                hue(rgb, high, low),
                lightness,
                over(if lightness < 0.5 { high + low } else { 2.0 - (high + low) }),
            ]
        }
        YCbCr => [y, (b - y) * 0.564, (r - y) * 0.713],
        YCbCrVideo | YCbCr709 | YCbCr709Video => [y, (b - y) / (2.0 - 2.0 * kb), (r - y) / (2.0 - 2.0 * kr)],
        Xyz => [
            0.412453 * r + 0.357580 * g + 0.180423 * b,
            0.212671 * r + 0.715160 * g + 0.072169 * b,
            0.019334 * r + 0.119193 * g + 0.950227 * b,
        ],
        Linear => rgb.map(|v| if v > 0.04045 { ((v + 0.055) / 1.055).powf(2.4) } else { v / 12.92 }),
        Lab => lab_of_xyz(from_rgb(Xyz, from_rgb(Linear, rgb))),
        _ => rgb,
    }
}

fn lab_of_xyz([x, y, z]: Triple) -> Triple {
    let f = |t: f64| if t > 0.008856 { t.cbrt() } else { 7.787 * t + 16.0 / 116.0 };
    let lightness = if y > 0.008856 { 116.0 * y.cbrt() - 16.0 } else { 903.3 * y };
    [lightness, 500.0 * (f(x / 0.950456) - f(y)), 200.0 * (f(y) - f(z / 1.088754))]
}

fn xyz_of_lab([lightness, a, b]: Triple) -> Triple {
    let undo = |f: f64| if f.powi(3) > 0.008856 { f.powi(3) } else { (f - 16.0 / 116.0) / 7.787 };
    let f = (lightness + 16.0) / 116.0;
    [0.950456 * undo(f + a / 500.0), undo(f), 1.088754 * undo(f - b / 200.0)]
}

fn hue([r, g, b]: Triple, high: f64, low: f64) -> f64 {
    let degrees = match high {
        _ if high == low => 0.0,
        _ if high == r => 60.0 * (g - b) / (high - low),
        _ if high == g => 120.0 + 60.0 * (b - r) / (high - low),
        _ => 240.0 + 60.0 * (r - g) / (high - low),
    };
    degrees.rem_euclid(360.0)
}

fn to_rgb(space: ColorSpace, pixel @ [first, second, third]: Triple) -> Triple {
    match space {
        Bgr | Bgra => [third, second, first],
        Hsv => from_hue(first, third, third * (1.0 - second)),
        Hls => {
            let reach = third * if second < 0.5 { second } else { 1.0 - second };
            from_hue(first, second + reach, second - reach)
        }
        YCbCr => [first + 1.403 * third, first - 0.714 * third - 0.344 * second, first + 1.773 * second],
        YCbCrVideo | YCbCr709 | YCbCr709Video => {
            let (kr, kb) = weights(space);
            let (r, b) = (first + (2.0 - 2.0 * kr) * third, first + (2.0 - 2.0 * kb) * second);
            [r, (first - kr * r - kb * b) / (1.0 - kr - kb), b]
        }
        Xyz => [
            3.240479 * first - 1.53715 * second - 0.498535 * third,
            -0.969256 * first + 1.875991 * second + 0.041556 * third,
            0.055648 * first - 0.204043 * second + 1.057311 * third,
        ],
        Linear => pixel.map(|v| if v > 0.0031308 { 1.055 * v.powf(1.0 / 2.4) - 0.055 } else { 12.92 * v }),
        Lab => to_rgb(Linear, to_rgb(Xyz, xyz_of_lab(pixel))),
        _ => pixel,
    }
}

fn from_hue(degrees: f64, high: f64, low: f64) -> Triple {
    let sector = degrees.rem_euclid(360.0) / 60.0;
    let (rising, falling) = (low + (high - low) * sector.fract(), high - (high - low) * sector.fract());
    match sector as usize % 6 {
        0 => [high, rising, low],
        1 => [falling, high, low],
        2 => [low, high, rising],
        3 => [low, falling, high],
        4 => [rising, low, high],
        _ => [high, low, falling],
    }
}

pub fn matrix(rows: &[[f64; 4]; 3], values: &[f64], from: DType, to: DType) -> [f64; 4] {
    let [a, b, c] = rows.map(|row| row[0] * values[0] + row[1] * values[1] + row[2] * values[2] + row[3]);
    [a, b, c, values.get(3).map_or(0.0, |alpha| alpha / top(from) * top(to))]
}

pub fn table(entries: &[f32], value: f64, from: DType) -> f64 {
    let position = (value / top(from)).clamp(0.0, 1.0) * (entries.len() - 1) as f64;
    let [low, high] = [position.floor(), position.ceil()].map(|index| f64::from(entries[index as usize]));
    low + position.fract() * (high - low)
}
