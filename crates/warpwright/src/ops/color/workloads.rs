//! Benchmark cases.

use super::Color;
use super::ColorSpace::{self, *};
use super::sampling::Sampling;
use crate::DType::{F32, U8, U16};
use crate::bench::{Suite, Workload};
use crate::{Layout, Shape};

/// A sepia tone with offsets. It saturates at both ends.
const MATRIX: [[f64; 4]; 3] =
    [[0.393, 0.769, 0.189, -12.5], [0.349, 0.686, 0.168, 3.0], [0.272, 0.534, 0.131, 20.25]];
const FRAME: Shape = Shape::new(1080, 1920, 3);

fn rgb_to(target: ColorSpace) -> Color {
    Color::new(Rgb, target)
}

fn curves() -> Color {
    Color::tables(
        [0.5, 1.0, 2.0].map(|power| Vec::from_iter((0..256).map(|i| 255.0 * (i as f32 / 255.0).powf(power)))),
    )
}

pub(crate) fn workloads() -> Vec<Workload> {
    let (batch, small) = (FRAME.with_batch(32), Shape::new(241, 419, 3));
    let mut all = vec![
        Workload::new(Suite::Headline, "gray-frame", FRAME, U8, rgb_to(Gray)),
        Workload::new(Suite::Headline, "matrix-frame", FRAME, U8, Color::matrix(MATRIX)),
        Workload::new(Suite::Headline, "gray-batch", batch, U8, rgb_to(Gray)),
        Workload::new(Suite::Headline, "matrix-batch", batch, U8, Color::matrix(MATRIX)),
        Workload::new(Suite::Headline, "hsv-batch", batch, U8, rgb_to(Hsv)),
        Workload::new(Suite::Headline, "lab-batch", batch, U8, rgb_to(Lab)),
        Workload::new(Suite::Headline, "bayer", Shape::new(4320, 7680, 1), U8, Color::new(BayerRggb, Rgb)),
        Workload::new(Suite::Tuning, "hsv-frame", FRAME, U8, rgb_to(Hsv)),
        Workload::new(Suite::Tuning, "lab-frame", FRAME, U8, rgb_to(Lab)),
        Workload::new(Suite::SelfTest, "color-hsv", small, U8, rgb_to(Hsv)),
        Workload::new(Suite::SelfTest, "color-lab", small, F32, rgb_to(Lab)).cropped(),
        Workload::new(
            Suite::SelfTest,
            "color-bayer",
            Shape::new(241, 419, 1),
            U16,
            Color::new(BayerGrbg, Rgb),
        ),
        Workload::new(Suite::SelfTest, "color-tables", small, U8, curves()),
    ];
    all.extend(sweep());
    all
}

fn sweep() -> Vec<Workload> {
    let frames = |batch, channels| Shape { batch, channels, ..FRAME };
    let planar = |batch| frames(batch, 3).with_layout(Layout::Planar);
    let cases = [
        ("gray-u8", frames(12, 3), U8, rgb_to(Gray)),
        ("matrix-u8", frames(8, 3), U8, Color::matrix(MATRIX)),
        ("matrix-u8-chw", planar(8), U8, Color::matrix(MATRIX)),
        ("bgra-u8", frames(6, 4), U8, Color::new(Rgba, Bgra)),
        ("from-gray-u8", frames(12, 1), U8, Color::new(Gray, Rgb)),
        ("nv12-u8", Shape::new(1620, 1920, 1).with_batch(12), U8, Color::new(Nv12, Rgb)),
        ("i420-u8", Shape::new(1620, 1920, 1).with_batch(12), U8, Color::new(I420, Rgb)),
        ("yuyv-u8", frames(10, 2), U8, Color::new(Yuyv, Rgb)),
        ("bayer-u8", frames(12, 1), U8, Color::new(BayerRggb, Rgb)),
        ("bayer-u16", frames(6, 1), U16, Color::new(BayerGbrg, Rgb)),
        ("to-f32", frames(3, 3), U8, Color::new(Bgr, Rgb).with_dtype(F32)),
        ("hls-u16", frames(4, 3), U16, rgb_to(Hls)),
        ("hsv-f32", frames(2, 3), F32, rgb_to(Hsv)),
        ("lab-f32-chw", planar(2), F32, rgb_to(Lab)),
        ("rgba-f32", frames(2, 4), F32, Color::matrix(MATRIX)),
        ("tables-u8", frames(8, 3), U8, curves()),
    ];
    let variants = cases.into_iter().flat_map(|(name, shape, dtype, color)| {
        let aligned = format!("color-{name}");
        let case = |suffix, shape| {
            Workload::new(Suite::Sweep, format!("{aligned}{suffix}"), shape, dtype, color.clone())
        };
        let shares_chroma = matches!(color.sampling(), Sampling::Yuv(_));
        let odd = Shape { width: shape.width - if shares_chroma { 2 } else { 1 }, ..shape };
        [case("", shape), case("-odd", odd).beside(&aligned), case("-crop", odd).cropped().beside(&aligned)]
    });
    variants.collect()
}
