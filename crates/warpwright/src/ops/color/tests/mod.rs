//! Known values and refusals. `accuracy` holds the CPU to the definition, and `devices` the rest to the CPU.

mod accuracy;
mod devices;

use super::ColorSpace::*;
use super::sampling::Sampling;
use super::{Color, ColorSpace};
use crate::DType::{F32, U8, U16};
use crate::testing::*;
use crate::{DType, Device, Element, Format, Image, Layout, Operation, Shape};

const TYPES: [DType; 3] = [U8, U16, F32];
const LAYOUTS: [Layout; 2] = [Layout::Interleaved, Layout::Planar];
const MATRIX: [[f64; 4]; 3] =
    [[0.39, 0.77, 0.19, -12.5], [-0.35, 1.69, 0.0, 0.125], [0.27, -0.53, 0.13, 20.3]];

fn targets() -> impl Iterator<Item = ColorSpace> {
    ColorSpace::ALL.iter().copied().filter(|space| !space.is_sampled())
}

/// The shape in which `space` holds a picture of about this size.
fn frame(space: ColorSpace, height: usize, width: usize) -> Shape {
    let (height, width) = match Sampling::of(space) {
        sampling if sampling.has_chroma_below() => (height.div_ceil(2) * 3, width.next_multiple_of(2)),
        Sampling::Yuv(_) => (height, width.next_multiple_of(2)),
        _ => (height, width),
    };
    Shape::new(height, width, space.channels())
}

fn one_pixel<In: Element, Out: Element>(color: &Color, values: &[In]) -> Vec<Out> {
    let image = Image::from_slice(Shape::new(1, 1, values.len()), values).unwrap();
    same_on_cpus(&color.clone().with_dtype(Out::DTYPE), &image).to_vec().unwrap()
}

fn converted<In: Element, Out: Element>(source: ColorSpace, target: ColorSpace, values: &[In]) -> Vec<Out> {
    one_pixel(&Color::new(source, target), values)
}

#[test]
fn red_has_its_textbook_values() {
    let expected: [(ColorSpace, &[u8]); 11] = [
        (Bgr, &[0, 0, 255]),
        (Bgra, &[0, 0, 255, 255]),
        (Gray, &[76]),
        (Hsv, &[0, 255, 255]),
        (Hls, &[0, 128, 255]),
        (YCbCr, &[76, 85, 255]),
        (YCbCrVideo, &[81, 90, 240]),
        (YCbCr709, &[54, 99, 255]),
        (YCbCr709Video, &[63, 102, 240]),
        (Xyz, &[105, 54, 5]),
        (Lab, &[136, 208, 195]),
    ];
    for (target, values) in expected {
        assert_eq!(converted::<u8, u8>(Rgb, target, &[255, 0, 0]), values, "{target}");
    }
    let red = Image::from_slice(Shape::new(1, 1, 3), &[255u8, 0, 0]).unwrap();
    assert_eq!(same_everywhere(&Color::new(Rgb, YCbCr), &red).to_vec::<u8>().unwrap(), [76, 85, 255]);
}

#[test]
fn black_gray_and_white_land_where_they_should() {
    assert_eq!(converted::<u8, f32>(Rgb, Lab, &[0, 0, 0]), [0.0; 3]);
    assert_eq!(converted::<u8, u8>(Gray, Lab, &[128]), [137, 128, 128]);
    assert_eq!(converted::<u16, u16>(Gray, Lab, &[65_535]), [65_535, 32_896, 32_896]);
    assert_eq!(converted::<u16, u16>(Gray, YCbCrVideo, &[65_535]), [60_160, 32_768, 32_768]);
    assert_eq!(converted::<u8, f32>(Bgra, Rgba, &[255, 0, 0, 255]), [0.0, 0.0, 1.0, 1.0]);
    for (source, target) in [(Rgb, Linear), (Linear, Rgb)] {
        assert_eq!(converted::<f32, f32>(source, target, &[0.0, 1.0, 1.0]), [0.0, 1.0, 1.0]);
    }
}

#[test]
fn xyz_is_the_cie_s_beside_lab_and_linear() {
    let gray = [0.950456f32, 1.0, 1.088754].map(|white| 0.18 * white);
    let cases = [
        (Xyz, gray, Lab, 0, 49.496),
        (Lab, [50.0, 0.0, 0.0], Xyz, 1, 0.184_187),
        (Linear, [0.18; 3], Xyz, 1, 0.18),
        (Xyz, gray, Linear, 0, 0.18),
        (Rgb, [0.18; 3], Xyz, 1, 0.18),
    ];
    for (source, values, target, channel, expected) in cases {
        let found = converted::<f32, f32>(source, target, &values)[channel];
        assert!((found / expected - 1.0).abs() < 1e-4, "{source} to {target}: {found}");
    }
}

#[test]
fn a_ycbcr_gray_has_no_hue() {
    for (source, luma) in
        [YCbCr, YCbCr709Video].into_iter().flat_map(|source| (16..=235).map(move |luma| (source, luma)))
    {
        assert_eq!(converted::<u8, f32>(source, Hsv, &[luma, 128, 128])[..2], [0.0; 2], "{source} {luma}");
    }
}

#[test]
fn an_integer_hue_wraps() {
    assert_eq!(converted::<u8, u8>(Rgb, Hsv, &[255, 0, 1])[0], 0);
    assert_eq!(converted::<u8, u8>(Rgb, Hsv, &[255, 0, 4])[0], 255);
    assert_eq!(converted::<f32, u8>(Hsv, Hsv, &[359.9, 0.0, 1.0]), [0, 0, 255]);
    assert_eq!(converted::<u8, u8>(Hsv, Rgb, &[128, 255, 255]), [0, 255, 255]);
    assert_eq!(converted::<f32, u8>(Hsv, Rgb, &[-240.0, 1.0, 1.0]), [0, 255, 0]);
}

#[test]
fn a_nan_reaches_only_what_depends_on_it() {
    let nans = |target| {
        Vec::from_iter(converted::<f32, f32>(Rgb, target, &[f32::NAN, 0.5, 0.25]).iter().map(|v| v.is_nan()))
    };
    assert_eq!(nans(Bgra), [false, false, true, false]);
    assert_eq!(nans(Linear), [true, false, false]);
    for target in [Hsv, Hls, Lab, YCbCr] {
        assert_eq!(nans(target), [true; 3], "{target}");
    }
    assert_eq!(converted::<f32, u8>(Rgb, Bgr, &[f32::NAN, f32::INFINITY, -1.0]), [0, 255, 0]);
    assert!(converted::<f32, f32>(Hsv, Rgb, &[f32::NAN, 1.0, 1.0])[0].is_nan());
    assert!(one_pixel::<f32, f32>(&Color::tables([[0.0, 1.0]]), &[f32::NAN])[0].is_nan());
}

#[test]
fn names_parse_back() {
    for &space in ColorSpace::ALL {
        assert_eq!(space.name().parse::<ColorSpace>().unwrap(), space);
    }
}

#[test]
fn refusals_name_the_argument() {
    let image = |height, width, channels| Format::new(Shape::new(height, width, channels), U8);
    let (rgb, gray) = (image(6, 4, 3), Color::new(Rgb, Gray));
    let cases = [
        (gray.clone(), image(6, 4, 4), "image"),
        (gray.clone(), image(0, 4, 3), "image"),
        (gray.clone(), Format::new(rgb.shape, DType::I32), "image"),
        (gray.with_dtype(DType::F64), rgb, "dtype"),
        (Color::new(Rgb, Nv12), rgb, "target"),
        (Color::new(Nv12, Rgb), image(4, 4, 1), "image"),
        (Color::new(Nv12, Rgb), image(6, 3, 1), "image"),
        (Color::new(I420, Rgb), image(4, 4, 1), "image"),
        (Color::new(Yuyv, Rgb), image(6, 3, 2), "image"),
        (Color::new(Uyvy, Rgb), image(6, 4, 1), "image"),
        (Color::new(BayerRggb, Rgb), image(2, 4, 1), "image"),
        (Color::new(BayerRggb, Rgb), rgb, "image"),
        (Color::new(Rgb, BayerGbrg), rgb, "target"),
        (Color::matrix(MATRIX), image(6, 4, 1), "image"),
        (Color::matrix([[f64::NAN; 4]; 3]), rgb, "matrix"),
        (Color::matrix([[1e39; 4]; 3]), rgb, "matrix"),
        (Color::tables([[0.0; 2]; 0]), rgb, "tables"),
        (Color::tables([[0.0; 2]; 2]), rgb, "tables"),
        (Color::tables([[0.0]]), rgb, "tables"),
        (Color::tables([vec![0.0; 65_537]]), rgb, "tables"),
        (Color::tables([[0.0, f32::INFINITY]]), rgb, "tables"),
        (Color::tables([vec![0.0; 2], vec![0.0; 2], vec![0.0; 3]]), rgb, "tables"),
    ];
    for (color, input, argument) in cases {
        assert_eq!(refused_argument(color.output_format(input)), argument, "{input}");
    }
}
