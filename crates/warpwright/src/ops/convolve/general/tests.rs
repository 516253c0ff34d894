use super::reference::Definition;
use crate::testing::*;
use crate::{Border, Convolve, DType, Device, Format, Image, Layout, Operation, Shape, Volumes};

/// The weights' magnitudes sum to at most one. In half the kernels a third of them are zero.
fn random_kernel(random: &mut Random, sides: [usize; 3], border: Border) -> Definition {
    let (count, zeros) = (sides.iter().product::<usize>(), random.pick(&[0.0, 0.33]));
    let mut weight = || if random.unit() < zeros { 0.0 } else { (random.unit() - 0.2) / count as f64 };
    let weights = (0..count).map(|_| weight()).collect();
    let constant = if border == Border::Constant { 0.75 } else { 0.0 };
    Definition { sides, weights, border, constant, correlation: random.pick(&[false, true]) }
}

fn operation(kernel: &Definition, volumes: Volumes) -> Convolve {
    Convolve::kernel(kernel.sides, &kernel.weights[..])
        .with_volumes(volumes)
        .with_border(kernel.border)
        .with_constant(kernel.constant)
        .with_correlation(kernel.correlation)
}

/// Compares the corners and some other places with the definition.
fn check(
    kernel: &Definition,
    volumes: Volumes,
    input: &Image,
    dtype: DType,
    apply: fn(&dyn Operation, &Image) -> Image<'static>,
) {
    let result = apply(&operation(kernel, volumes).with_dtype(dtype), input);
    let Shape { batch, height, width, channels, .. } = input.shape();
    let wide = [input.dtype(), dtype].iter().any(|dtype| matches!(dtype, DType::I32 | DType::F64));
    let range = if input.dtype().is_float() { 1.0 } else { 256f64.powi(input.dtype().size() as i32) };
    let tolerance = range * if wide { 1e-12 } else { 2e-5 };
    let round =
        |value| value_at(&image_of(Format::new(Shape::new(1, 1, 1), dtype), |_, _, _, _| value), 0, 0, 0, 0);
    let (mut random, sizes) = (Random::new(6), [batch, height, width, channels]);
    for sample in 0..40 {
        let place = [0, 1, 2, 3].map(|axis| match sample {
            0..8 => (sample >> axis & 1) * (sizes[axis] - 1),
            _ => random.within(0..sizes[axis]),
        });
        let exact = kernel.at(input, volumes.stack(batch).unwrap(), place);
        let actual = value_at(&result, place[0], place[1], place[2], place[3]);
        let allowed = round(exact - tolerance)..=round(exact + tolerance);
        let (sides, border, format) = (kernel.sides, kernel.border, input.format());
        assert!(
            allowed.contains(&actual),
            "{actual} for {exact} at {place:?}: {sides:?}, {border}, {format}"
        );
    }
}

#[test]
fn random_kernels_match_the_definition() {
    let mut random = Random::new(18);
    for case in 0..100 {
        let dtype = random.pick(DType::ALL);
        let (volumes, mut format) = random.volumes(1..7, dtype);
        let mut sides =
            [&[1, 1, 2, 3][..], &[1, 2, 3, 7, 16], &[1, 2, 3, 7, 17]].map(|sides| random.pick(sides));
        if case % 10 == 0 {
            format.shape = Shape::new(35, 350, 3).with_batch(volumes.count());
            sides = [1, sides[1].min(3), sides[2].min(3)];
        }
        let border = random.pick(Border::ALL);
        let kernel = random_kernel(&mut random, sides, border);
        check(&kernel, volumes, &random.image(format), random.pick(DType::ALL), same_on_cpus);
    }
}

#[test]
fn small_kernels_on_long_rows_match_the_definition() {
    let mut random = Random::new(19);
    for case in 0..20 {
        let (dtype, channels) = (random.pick(DType::ALL), random.pick(&[1, 3, 3, 700, 2500]));
        let (volumes, mut format) = random.volumes(1..2, dtype);
        let width = random.within(128..4500).div_ceil(channels);
        format.shape = Shape::new(random.within(1..7), width, channels).with_batch(volumes.count());
        let sides = random.pick(&[[1, 3, 3], [1, 3, 3], [1, 2, 4], [1, 9, 1], [1, 1, 1]]);
        let kernel = random_kernel(&mut random, sides, Border::ALL[case % 5]);
        let result = if case % 2 == 0 { dtype } else { random.pick(DType::ALL) };
        check(&kernel, volumes, &random.image(format), result, same_on_cpus);
    }
}

#[test]
fn the_kernels_give_the_same_bits() {
    use DType::*;
    let planar = Shape::new(3, 5, 2).with_layout(Layout::Planar).with_batch(6);
    let cases = [
        (Shape::new(35, 140, 1), [F32, F32], [1, 7, 7], Border::Replicate),
        (Shape::new(9, 48, 3), [U8, U8], [1, 2, 3], Border::Wrap),
        (planar, [U16, F16], [4, 2, 2], Border::Constant),
        (Shape::new(6, 7, 1), [I32, F64], [1, 17, 2], Border::Reflect),
        (Shape::new(2, 20, 2), [I16, U16], [1, 1, 31], Border::Mirror),
        (Shape::new(4, 5, 33).with_batch(2), [F16, F32], [2, 3, 4], Border::Constant),
    ];
    let mut random = Random::new(3);
    for (shape, [input, output], sides, border) in cases {
        let (kernel, input) =
            (random_kernel(&mut random, sides, border), random.image(Format::new(shape, input)));
        check(&kernel, Volumes::new(1, shape.planes()), &input, output, same_everywhere);
    }
}

#[test]
fn every_launch_shape_gives_the_same_bits() {
    let mut random = Random::new(4);
    let filter = operation(&random_kernel(&mut random, [1, 3, 2], Border::Mirror), Volumes::ONE);
    same_at_every_launch_shape(&filter, &random.image(Format::new(Shape::new(37, 132, 1), DType::F32)));
}

#[test]
fn a_nan_reaches_only_the_weights_that_are_not_zero() {
    let format = Format::new(Shape::new(5, 5, 1), DType::F32);
    let input = image_of(format, |_, y, x, _| if (y, x) == (2, 2) { f64::NAN } else { 1.0 });
    let cross = Convolve::kernel(3, [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
    let result = same_everywhere(&cross, &input).to_vec::<f32>().unwrap();
    assert_eq!(Vec::from_iter((0..25).filter(|&index| result[index].is_nan())), [7, 11, 13, 17]);
}

#[test]
fn bad_kernels_are_refused_by_name() {
    let refused = [
        (Convolve::kernel([0, 3], []), "kernel"),
        (Convolve::kernel(3, [1.0; 8]), "kernel"),
        (Convolve::kernel([1, 2], [1.0, f64::INFINITY]), "kernel"),
        (Convolve::kernel([usize::MAX; 3], [1.0]), "kernel"),
        (Convolve::kernel(1, [1.0]).with_slices([1.0, 1.0]), "slices"),
        (Convolve::kernel(1, [1.0]).with_radius(1), "radius"),
        (Convolve::kernel([2, 1, 1], [1.0; 2]).with_volumes(Volumes::new(2, 1)), "volumes"),
    ];
    let input = Image::from_vec(Shape::new(1, 1, 1), vec![1u8]).unwrap();
    for (filter, argument) in refused {
        assert_eq!(refused_argument(Device::cpu().apply(&filter, &input)), argument);
    }
}
