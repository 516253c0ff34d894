use super::ResizeMethod::{Area, Cubic, Lanczos, Linear, Nearest};
use super::{Resize, ResizeMethod, Size, ToTensor, reference};
use crate::DType::{F16, F32, F64, I16, I32, U8, U16};
use crate::image::{Convert, with_element};
use crate::testing::*;
use crate::{Convolve, Crop, DType, Device, Format, Image, Layout, Operation, Pipeline, Shape};

/// Each value must be what some number within `tolerance` of the `exact` one rounds to.
#[track_caller]
fn assert_near(result: &Image, exact: &Image, tolerance: f64, what: &str) {
    let rounded =
        |value| with_element!(result.dtype(), T => Convert::to_f64(<T as Convert>::from_f64(value)));
    image_of(result.format(), |image, y, x, channel| {
        let [value, exact] = [result, exact].map(|side| value_at(side, image, y, x, channel));
        let allowed = rounded(exact - tolerance)..=rounded(exact + tolerance);
        assert!(allowed.contains(&value), "{what}: {value} for {exact} at {:?}", [image, y, x, channel]);
        value
    });
}

/// Of the arithmetic, for the noise of [`Random::image`].
fn tolerance(dtype: DType) -> f64 {
    match dtype {
        U8 => 2e-4,
        U16 | I16 => 0.05,
        I32 => 1e-3,
        F64 => 1e-12,
        _ => 1e-6,
    }
}

#[track_caller]
fn assert_right(result: &Image, method: ResizeMethod, input: &Image) {
    let (size, dtype) = ([result.shape().height, result.shape().width], input.dtype());
    let what = format!("{method} from {} to {size:?}", input.format());
    if dtype == U8 && method != Area {
        return assert_same_bits(result, &reference::resize_bytes(method, input, size), &what);
    }
    let is_exact = method == Nearest || (method == Area && !dtype.is_float());
    assert_near(
        result,
        &reference::resize(method, input, size),
        if is_exact { 0.0 } else { tolerance(dtype) },
        &what,
    );
}

/// Small sides are as likely as large ones.
fn side(random: &mut Random, most: f64) -> usize {
    most.powf(random.unit()) as usize
}

fn any_shape(random: &mut Random) -> Shape {
    let shape = Shape::new(side(random, 50.0), side(random, 400.0), random.pick(&[1, 1, 2, 3, 3, 4, 5]));
    shape.with_batch(random.pick(&[1, 1, 2])).with_layout(random.pick(Layout::ALL))
}

#[test]
fn every_method_type_and_layout_gives_the_definition() {
    let mut random = Random::new(1);
    for &method in ResizeMethod::ALL {
        for dtype in DType::ALL.iter().chain(&[U8; 5]).flat_map(|&dtype| [dtype; 2]) {
            let shape = any_shape(&mut random);
            let input = random.image(Format::new(shape, dtype));
            let [height, width] = [(shape.height, 40.0), (shape.width, 350.0)]
                .map(|(kept, most)| if random.unit() < 0.2 { kept } else { side(&mut random, most) });
            assert_right(
                &same_on_cpus(&Resize::new(height, width).with_method(method), &input),
                method,
                &input,
            );
        }
    }
}

#[test]
fn enlarging_gives_the_definition_and_a_nan_only_to_its_windows() {
    let mut random = Random::new(8);
    for (method, dtype) in ResizeMethod::ALL
        .iter()
        .copied()
        .flat_map(|method| [U8, U8, U8, U16, F16, F32, F64].map(|dtype| (method, dtype)))
    {
        let shape = Shape::new(random.within(1..9), random.within(1..70), random.within(1..5));
        let resize =
            Resize::new(random.within(64..70), shape.width * random.within(10..45) / 10).with_method(method);
        let input = random.image(Format::new(shape, dtype));
        assert_right(&same_on_cpus(&resize, &input), method, &input);
    }
    let spoilt = image_of(
        Format::new(Shape::new(1, 40, 1), F32),
        |_, _, x, _| if x % 37 == 1 { f64::NAN } else { 1.0 },
    );
    let result = same_everywhere(&Resize::new(64, 80).with_method(Linear), &spoilt).to_vec::<f32>().unwrap();
    assert_eq!(Vec::from_iter((0..80).filter(|&x| result[x].is_nan())), [1, 2, 3, 4, 75, 76, 77, 78]);
}

#[test]
fn halving_gives_the_definition() {
    let mut random = Random::new(7);
    for (dtype, channels) in
        [U8, U16, F32].into_iter().flat_map(|dtype| (1..6).map(move |channels| (dtype, channels)))
    {
        let shape = Shape::new(2 * random.within(1..5), 2 * random.within(1..700), channels);
        let input = random.image(Format::new(shape, dtype));
        assert_right(&same_on_cpus(&Resize::by(0.5).with_method(Area), &input), Area, &input);
    }
    let format = Format::new(Shape::new(20, 46, 1), F32);
    for scale in [1e-38, 3e38] {
        let extreme = image_of(format, |_, _, _, _| scale * random.signed());
        same_everywhere(&Resize::by(0.5).with_method(Area), &extreme);
    }
}

#[test]
fn each_kernel_gives_the_same_bits() {
    let mut random = Random::new(2);
    let planar = Shape::new(9, 40, 2).with_layout(Layout::Planar).with_batch(2);
    for (method, dtype, shape, [height, width]) in [
        (Nearest, I16, Shape::new(9, 14, 3).with_batch(2), [11, 5]),
        (Cubic, U8, Shape::new(20, 608, 3), [7, 270]),
        (Lanczos, U8, Shape::new(30, 9, 1), [4, 20]),
        (Linear, U8, planar, [9, 1]),
        (Linear, U8, Shape::new(3, 30, 5), [5, 13]),
        (Area, U8, Shape::new(11, 752, 3), [4, 301]),
        (Cubic, F32, planar, [12, 51]),
        (Area, U16, Shape::new(5, 1900, 5), [2, 1]),
    ] {
        let input = random.image(Format::new(shape, dtype));
        assert_right(
            &same_everywhere(&Resize::new(height, width).with_method(method), &input),
            method,
            &input,
        );
    }
}

/// It compiles over a hundred kernels.
#[test]
#[ignore = "for a real GPU, or a long run of the simulator"]
fn any_resize_gives_the_same_bits_on_the_gpu() {
    let mut random = Random::new(3);
    for _ in 0..60 {
        let (shape, dtype) =
            (any_shape(&mut random), random.pick(&[U8, U8, U8, U8, U16, I16, I32, F16, F32, F64]));
        let shape = Shape { width: shape.width * random.pick(&[1, 16]), ..shape };
        let (input, [height, width]) = (
            awkward(&mut random, Format::new(shape, dtype)),
            [side(&mut random, 60.0), side(&mut random, 900.0)],
        );
        match random.unit() < 0.2 {
            true => same_everywhere(&ToTensor::new(height, width).with_mean([3.0]).with_std([7.0]), &input),
            false => same_everywhere(
                &Resize::new(height, width).with_method(random.pick(ResizeMethod::ALL)),
                &input,
            ),
        };
    }
}

#[test]
fn a_long_row_needs_places_of_64_bits() {
    let input = Random::new(8).image(Format::new(Shape::new(1, 40_009, 1), I16));
    let (resize, gpu) = (Resize::new(1, 30_011), gpu());
    let result = gpu.apply(&resize, &gpu.upload(&input).unwrap()).unwrap();
    assert_same_bits(&result, &Device::cpu().apply(&resize, &input).unwrap(), "GPU");
}

#[test]
fn a_tensor_is_the_normalised_linear_resize() {
    let mut random = Random::new(4);
    let on_gpu = [(U8, F16, Shape::new(13, 48, 3).with_batch(2)), (I16, F64, Shape::new(3, 9, 5))];
    let others = DType::ALL.iter().map(|&dtype| (dtype, F32, any_shape(&mut random)));
    for (case, (dtype, result_type, shape)) in
        Vec::from_iter(on_gpu.into_iter().chain(others)).into_iter().enumerate()
    {
        let (input, size) =
            (random.image(Format::new(shape, dtype)), [side(&mut random, 20.0), side(&mut random, 40.0)]);
        let mean = Vec::from_iter((0..shape.channels).map(|channel| 0.25 * channel as f64));
        let std = Vec::from_iter((0..shape.channels).map(|channel| 3.0 + channel as f64));
        let tensor =
            ToTensor::new(size[0], size[1]).with_mean(&*mean).with_std(&*std).with_dtype(result_type);
        let result = if case < on_gpu.len() {
            same_everywhere(&tensor, &input)
        } else {
            same_on_cpus(&tensor, &input)
        };
        assert_eq!((result.shape().layout, result.dtype()), (Layout::Planar, result_type));
        let resized = reference::resize(Linear, &input, size);
        let exact = image_of(resized.format(), |image, y, x, channel| {
            (value_at(&resized, image, y, x, channel) - mean[channel]) / std[channel]
        });
        assert_near(&result, &exact, tolerance(dtype), &input.format().to_string());
    }
}

#[test]
fn a_flat_image_stays_flat_at_any_ratio() {
    for (dtype, value) in [(U8, 255.0), (U16, 65_535.0), (I32, -2_147_483_648.0), (F16, 65_504.0)] {
        for &method in ResizeMethod::ALL {
            for (from, to) in [([1, 9000], [3, 1]), ([61, 59], [4, 3]), ([2, 1], [7, 300])] {
                let flat = |[height, width]: [usize; 2]| {
                    image_of(Format::new(Shape::new(height, width, 1), dtype), |_, _, _, _| value)
                };
                let result =
                    Device::cpu().apply(&Resize::new(to[0], to[1]).with_method(method), &flat(from)).unwrap();
                assert_same_bits(&result, &flat(to), &format!("{method} from {from:?}"));
            }
        }
    }
}

#[test]
fn a_nan_spoils_only_its_footprint_and_large_values_do_not_overflow() {
    let values = |marked: [usize; 2], size: usize| {
        let value = |_, y, x, _| if [y, x] == marked { f64::NAN } else { 2f64.powi(127) };
        image_of(Format::new(Shape::new(size, size, 1), F32), value)
    };
    let result = same_everywhere(&Resize::new(4, 4).with_method(Area), &values([5, 6], 12));
    assert_same_bits(&result, &values([1, 2], 4), "a third");
}

#[test]
fn parts_are_crops_of_the_whole() {
    let (mut random, cpu) = (Random::new(5), Device::cpu());
    for (&method, dtype) in
        ResizeMethod::ALL.iter().flat_map(|method| [U8, U8, U8, F32].map(|dtype| (method, dtype)))
    {
        let (shape, size) = (
            Shape::new(random.within(1..40), random.within(1..40), 2),
            [(); 2].map(|()| random.within(1..40)),
        );
        let input = random.image(Format::new(shape, dtype));
        let whole = cpu.apply(&Resize::new(size[0], size[1]).with_method(method), &input).unwrap();
        let [rows, columns] = size.map(|size| {
            let start = random.within(0..size);
            start..random.within(start..size) + 1
        });
        let outputs = [rows.clone(), columns.clone()];
        let (size, [read_rows, read_columns]) =
            Size::Pixels(size).part(method, [shape.height, shape.width], outputs).unwrap();
        let part =
            cpu.apply(&Resize { size, method }, &input.crop(read_rows, read_columns).unwrap()).unwrap();
        assert_same_bits(&part, &whole.crop(rows, columns).unwrap(), method.name());
    }
}

#[test]
fn a_pipeline_passes_strips_through_it_and_knows_its_spacing() {
    let input = Random::new(6).image(Format::new(Shape::new(50, 30, 3).with_batch(2), U8));
    let (crop, halve, tensor) = (Crop::new(2..42, 0..30), Resize::by(0.5), ToTensor::new(8, 30));
    let blur = Convolve::gaussian(0.6);
    let steps: [&dyn Operation; 4] = [&crop, &halve, &tensor, &blur];
    let expected = steps
        .iter()
        .fold(input.to_host().unwrap(), |image, step| Device::cpu().apply(*step, &image).unwrap());
    let pipeline = Pipeline::new().then(crop).then(halve).then(tensor).then(blur);
    assert_same_bits(&same_on_cpus(&pipeline, &input), &expected, "pipeline");
    assert_eq!(pipeline.result_effect(input.format()).step, [5.0, 1.0]);
}

#[test]
fn bad_options_are_refused() {
    let input = Format::new(Shape::new(4, 4, 3), U8);
    let refused = |operation: &dyn Operation| refused_argument(operation.output_format(input));
    assert_eq!(refused(&Resize::new(0, 5)), "size");
    assert_eq!(refused(&Resize::new(5, usize::MAX)), "size");
    for scale in [0.0, -1.0, f64::NAN, 1e12] {
        assert_eq!(refused(&Resize::by(scale)), "scale");
    }
    let tensor = || ToTensor::new(2, 2);
    assert_eq!(refused(&tensor().with_dtype(U8)), "dtype");
    for numbers in [&[][..], &[1.0, 2.0], &[f64::NAN]] {
        assert_eq!(refused(&tensor().with_mean(numbers)), "mean");
        assert_eq!(refused(&tensor().with_std(numbers)), "std");
    }
    assert_eq!(refused(&tensor().with_std([1.0, 0.0, 1.0])), "std");
}
