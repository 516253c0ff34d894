use super::{BlurMethod, step};
use crate::ops::convolve::reference::Definition;
use crate::ops::convolve::taps::{Taps, usual_radius};
use crate::testing::*;
use crate::{Border, Cast, Convolve, DType, Device, Format, Image, Layout, Pipeline, Shape, Volumes};

/// Along z, y and x.
fn exact([z, y, x]: [f64; 3], border: Border) -> Convolve {
    let constant = if border == Border::Constant { 0.75 } else { 0.0 };
    Convolve::gaussian_xyz(x, y, z).with_border(border).with_constant(constant)
}

fn fast(sigmas: [f64; 3], border: Border) -> Convolve {
    exact(sigmas, border).with_method(BlurMethod::Fast)
}

fn values(image: &Image) -> Vec<f64> {
    Device::cpu().apply(&Cast::new(DType::F64), image).unwrap().to_vec().unwrap()
}

/// The largest error that any row of values from 0 to 1 can have, from the response to each impulse.
fn worst_error(sigma: f64, pixels: usize, border: Border) -> f64 {
    let impulses =
        image_of(Format::new(Shape::new(pixels, pixels, 1), DType::F64), |_, y, x, _| f64::from(x == y));
    let blur = Convolve::gaussian_xy(0.0, sigma).with_border(border).with_method(BlurMethod::Fast);
    let (matrix, taps) =
        (values(&Device::cpu().apply(&blur, &impulses).unwrap()), Taps::gaussian(sigma, None));
    let definition = Definition { rows: &[], columns: &[], border, constant: 0.0, correlation: false };
    let error = |(at, row): (usize, &[f64])| {
        let mut differences = row.to_vec();
        for (source, weight) in definition.weights(taps.checked().unwrap(), at, pixels) {
            source.into_iter().for_each(|source| differences[source] -= weight);
        }
        // The constant is one more input, with what remains of a total weight of one.
        let outside = differences.iter().sum::<f64>().abs();
        assert!(
            border == Border::Constant || outside < 1e-12,
            "σ = {sigma} changes a flat image by {outside}"
        );
        (differences.iter().map(|difference| difference.abs()).sum::<f64>() + outside) / 2.0
    };
    matrix.chunks(pixels).enumerate().map(error).fold(0.0, f64::max)
}

#[test]
fn no_input_errs_by_more_than_a_third_of_the_bound_along_one_axis() {
    let mut random = Random::new(1);
    for case in 0..90 {
        let (sigma, border) = (10.0 * 8f64.powf(random.unit().powi(2)), Border::ALL[case % 5]);
        let radius = usual_radius(sigma);
        let pixels = match case / 5 % 6 {
            0 => random.within(1..5),
            1 => radius,
            2 => radius + 1,
            3 => random.within(5..radius),
            _ => (2 * radius + 20).min(400),
        };
        let error = worst_error(sigma, pixels, border);
        assert!(error < 1.6e-4, "{error} for σ = {sigma} on {pixels} pixels with {border}");
    }
    for &border in Border::ALL {
        assert!(worst_error(3000.0, 40, border) < 1.6e-4);
    }
}

#[test]
fn random_blurs_are_near_the_exact_ones() {
    let mut random = Random::new(2);
    for case in 0..15 {
        let (border, dtype) = (Border::ALL[case % 5], random.pick(DType::ALL));
        let (volumes, mut format) = random.volumes(1..6, dtype);
        let mut sigmas = [(); 3].map(|()| random.pick(&[0.0, 0.0, 0.6, 12.0, 30.0]));
        // One axis is longer than its window's radius.
        let (long, shape) = (case % 3, &mut format.shape);
        *[&mut shape.batch, &mut shape.height, &mut shape.width][long] = 60;
        sigmas[long] = 12.0;
        let input = random.image(format);
        let result = same_on_cpus(&fast(sigmas, border).with_volumes(volumes).with_dtype(DType::F32), &input);
        let expected = exact(sigmas, border).with_volumes(volumes).with_dtype(DType::F64);
        let range = if dtype.is_float() { 2.0 } else { 256f64.powi(dtype.size() as i32) };
        for (actual, expected) in
            values(&result).iter().zip(values(&Device::cpu().apply(&expected, &input).unwrap()))
        {
            assert!(
                (actual - expected).abs() < 5e-4 * range,
                "{actual} for {expected}: {sigmas:?}, {border}, {format}"
            );
        }
    }
}

#[test]
fn the_kernels_give_the_same_bits() {
    let planar = Shape::new(1, 3, 2).with_layout(Layout::Planar).with_batch(100);
    let cases = [
        (Shape::new(52, 52, 1), DType::U8, [0.0, 12.0, 12.0], Border::Constant),
        (Shape::new(50, 3, 3), DType::F64, [0.0, 12.0, 40.0], Border::Wrap),
        (planar, DType::F32, [12.0, 0.0, 0.0], Border::Mirror),
    ];
    for (shape, dtype, sigmas, border) in cases {
        let blur = fast(sigmas, border).with_volumes(Volumes::new(1, shape.planes()));
        same_everywhere(&blur, &Random::new(3).image(Format::new(shape, dtype)));
    }
}

#[test]
fn wide_rows_and_pipelines_give_the_same_bits() {
    let input = Random::new(4).image(Format::new(Shape::new(3, 2500, 2), DType::U16));
    let blur = fast([0.0, 20.0, 50.0], Border::Reflect);
    let result = Device::cpu().apply(&Pipeline::new().then(blur.clone()), &input).unwrap();
    assert_same_bits(&result, &same_on_cpus(&blur, &input), "in a pipeline");
}

#[test]
fn a_nan_stays_within_the_exact_window() {
    for sigma in [11.5, 18.0, 50.0] {
        let (radius, phases) = (usual_radius(sigma), step(sigma));
        assert!(phases > 1);
        let format = Format::new(Shape::new(phases, 2 * radius + 40, 1), DType::F32);
        let input = image_of(format, |_, y, x, _| if x == radius + 15 + y { f64::NAN } else { 1.0 });
        let result = Device::cpu().apply(&fast([0.0, 0.0, sigma], Border::Replicate), &input).unwrap();
        for (y, row) in values(&result).chunks(format.shape.width).enumerate() {
            let holes = (0..row.len()).filter(|&x| row[x].is_nan());
            let farthest = holes.map(|x| x.abs_diff(radius + 15 + y)).max().unwrap();
            assert!((radius * 3 / 4..=radius).contains(&farthest), "{farthest} for σ = {sigma}");
        }
    }
}

#[test]
fn white_stays_white() {
    let white = image_of(Format::new(Shape::new(9, 300, 1), DType::U16), |_, _, _, _| 65_535.0);
    for (sigma, border) in [(30.0, Border::Replicate), (250.0, Border::Mirror), (100_000.0, Border::Wrap)] {
        assert_same_bits(
            &Device::cpu().apply(&fast([0.0, sigma, sigma], border), &white).unwrap(),
            &white,
            "blurred",
        );
    }
}

#[test]
fn only_a_whole_gaussian_can_be_fast() {
    let input = Image::from_vec(Shape::new(1, 1, 1), vec![1u8]).unwrap();
    let gaussian = || Convolve::gaussian(20.0);
    for filter in [gaussian().with_radius(9), gaussian().with_slices([0.5, 0.5]), Convolve::box_filter(3, 3)]
    {
        assert_eq!(
            refused_argument(Device::cpu().apply(&filter.with_method(BlurMethod::Fast), &input)),
            "method"
        );
    }
}
