use crate::ops::convolve::reference::Definition;
use crate::testing::*;
use crate::{Border, Convolve, DType, Device, Format, Image, Layout, Operation, Shape};

type Apply = fn(&dyn Operation, &Image) -> Image<'static>;

fn constant(border: Border) -> f64 {
    if border == Border::Constant { 0.75 } else { 0.0 }
}

/// Holds a sample of a box's values to the accuracy contract.
fn check(format: Format, [height, width]: [usize; 2], border: Border, apply: Apply) {
    let is_wide = matches!(format.dtype, DType::I32 | DType::F64);
    let filter = Convolve::box_filter(height, width).with_border(border).with_constant(constant(border));
    let input = Random::new(1).image(format);
    let result = apply(&filter.with_dtype(if is_wide { DType::F64 } else { DType::F32 }), &input);

    let [rows, columns] = [width, height].map(|taps| vec![1.0 / taps as f64; taps]);
    let definition =
        Definition { rows: &rows, columns: &columns, border, constant: constant(border), correlation: true };
    let largest = if format.dtype.is_float() { 1.0 } else { 256f64.powi(format.dtype.size() as i32) };
    let (shape, mut random) = (format.shape, Random::new(2));
    for _ in 0..(300_000 / (height * width)).clamp(4, 200) {
        let [image, y, x, channel] =
            [shape.batch, shape.height, shape.width, shape.channels].map(|size| random.within(0..size));
        let error = value_at(&result, image, y, x, channel) - definition.at(&input, image, y, x, channel);
        assert!(
            error.abs() <= largest * if is_wide { 1e-12 } else { 1e-5 },
            "{error} at {y}, {x}: {height}×{width}, {border}, {format}"
        );
    }
}

#[test]
fn random_boxes_match_the_definition() {
    let mut random = Random::new(3);
    for case in 0..40 {
        let mut sides = [random.within(60..130), random.pick(&[1, 2, 15, 16, 17, 32, 47, 101])];
        sides.rotate_left(case % 2);
        let shape = Shape::new(random.within(1..90), random.within(1..200), random.pick(&[1, 1, 3, 70]));
        let shape = Shape { height: shape.height.min(600 / shape.channels), ..shape }
            .with_layout(random.pick(Layout::ALL));
        check(Format::new(shape, random.pick(DType::ALL)), sides, Border::ALL[case % 5], same_on_cpus);
    }
    check(Format::new(Shape::new(20, 3300, 1), DType::F32), [40, 40], Border::Mirror, same_on_cpus);
}

#[test]
fn the_kernels_give_the_same_bits() {
    let planar = Shape::new(19, 21, 2).with_layout(Layout::Planar).with_batch(2);
    let cases = [
        (Shape::new(70, 90, 1), DType::F32, [37, 33], Border::Replicate),
        (Shape::new(40, 20, 3), DType::U8, [64, 3], Border::Constant),
        (planar, DType::F64, [5, 64], Border::Wrap),
        (Shape::new(35, 37, 2), DType::U16, [545, 400], Border::Constant),
        (planar, DType::F32, [600, 560], Border::Wrap),
    ];
    for (shape, dtype, sides, border) in cases {
        check(Format::new(shape, dtype), sides, border, same_everywhere);
    }
}

#[test]
fn a_box_of_integers_is_its_exact_mean_rounded() {
    let mut random = Random::new(5);
    let small = (0..12).map(|case| (DType::U8, [[7, 9], [19, 19], [3, 35]][case % 3], same_on_cpus as Apply));
    let large =
        (0..15).map(|case| ([DType::U8, DType::I16, DType::U16][case % 3], [41, 23], same_on_cpus as Apply));
    let on_the_gpu =
        [(DType::U8, [9, 11]), (DType::I16, [33, 21]), (DType::U8, [3, 401]), (DType::U16, [601, 5])];
    let cases =
        small.chain(large).chain(on_the_gpu.map(|(dtype, sides)| (dtype, sides, same_everywhere as Apply)));
    for (case, (dtype, [height, width], apply)) in cases.enumerate() {
        let shape = Shape::new(random.within(1..24), random.within(1..60), random.pick(&[1, 2, 3]));
        let (input, border) = (random.image(Format::new(shape, dtype)), Border::ALL[(case + 2) % 5]);
        let constant = if border == Border::Constant { 200.0 } else { 0.0 };
        let result =
            apply(&Convolve::box_filter(height, width).with_border(border).with_constant(constant), &input);

        let [rows, columns] = [width, height].map(|taps| vec![1.0; taps]);
        let sums = Definition { rows: &rows, columns: &columns, border, constant, correlation: true };
        for _ in 0..40 {
            let [y, x, channel] =
                [shape.height, shape.width, shape.channels].map(|size| random.within(0..size));
            let mean = sums.at(&input, 0, y, x, channel) / (height * width) as f64;
            // Three roundings in f32 come before the last.
            let error = (value_at(&result, 0, y, x, channel) - mean).abs() - 2e-7 * mean.abs();
            assert!(error <= 0.5, "{mean} at {y}, {x}: {height}×{width}, {border}, {}", input.format());
        }
    }
}

#[test]
fn a_wide_box_of_bytes_goes_in_bands_under_a_memory_cap() {
    let input = Random::new(6).image(Format::new(Shape::new(32, 128, 1).with_batch(2), DType::U8));
    let filter = Convolve::box_filter(3, 401);
    let expected = Device::cpu().apply(&filter, &input).unwrap();
    // The sums of one image take 16 kB, so the first cap holds those but not their blocks' totals too.
    for spare in [16_500, 3000] {
        let capped = gpu().with_device_memory(2 * input.format().bytes() + spare);
        assert_same_bits(
            &capped.apply(&filter, &capped.upload(&input).unwrap()).unwrap(),
            &expected,
            "capped",
        );
    }
}

#[test]
fn the_largest_whole_sums_do_not_overflow() {
    for (dtype, value, side) in
        [(DType::U16, 65_535.0, 181), (DType::U16, 65_535.0, 183), (DType::I16, -32_768.0, 255)]
    {
        let flat = image_of(Format::new(Shape::new(2, 9000, 1), dtype), |_, _, _, _| value);
        assert_same_bits(
            &Device::cpu().apply(&Convolve::box_filter(side, side), &flat).unwrap(),
            &flat,
            "flat",
        );
    }
}

#[test]
fn a_box_in_a_volume_is_that_of_its_slices_on_their_side() {
    let deep = Random::new(4).image(Format::new(Shape::new(1, 5, 1).with_batch(90), DType::F32));
    let turned =
        image_of(Format::new(Shape::new(90, 5, 1), DType::F32), |_, y, x, _| value_at(&deep, y, 0, x, 0));
    let taps = vec![1.0 / 61.0; 61];
    let along_z = same_everywhere(&Convolve::rows([1.0]).with_slices(taps.clone()), &deep);
    let along_y = Device::cpu().apply(&Convolve::columns(taps), &turned).unwrap();
    assert_eq!(along_z.to_vec::<f32>().unwrap(), along_y.to_vec::<f32>().unwrap());
}

#[test]
fn a_nan_or_a_huge_value_reaches_only_its_windows() {
    for spoiler in [f64::NAN, 3e38] {
        let format = Format::new(Shape::new(120, 130, 1), DType::F32);
        let input = image_of(format, |_, y, x, _| if (y, x) == (53, 70) { spoiler } else { 1.0 });
        let result = Device::cpu().apply(&Convolve::box_filter(41, 35), &input).unwrap();
        for (index, value) in result.to_vec::<f32>().unwrap().into_iter().enumerate() {
            let is_reached = (index / 130).abs_diff(53) <= 20 && (index % 130).abs_diff(70) <= 17;
            assert_eq!((value - 1.0).abs() < 1e-5, !is_reached, "{value} at {index}");
            assert!(!value.is_infinite());
        }
    }
}

#[test]
fn the_longest_windows_keep_a_flat_image_flat() {
    let flat = image_of(Format::new(Shape::new(3, 3, 1), DType::F32), |_, _, _, _| 0.7);
    for side in [511, 2049, 16_383] {
        let result = Device::cpu().apply(&Convolve::box_filter(side, side), &flat).unwrap();
        assert!(result.to_vec::<f32>().unwrap().iter().all(|value| (value - 0.7).abs() < 7e-6), "{side}");
    }
}
