//! The GPU against the CPU.

use super::*;

/// Noise, in which floats also go far out of range.
fn wild(random: &mut Random, shape: Shape, dtype: DType) -> Image<'static> {
    const EDGES: [f64; 12] =
        [0.0, 1.0, 0.5, 1e-45, 1e-39, 0.04045, 100.0, 360.0, 1e17, 3e38, f64::INFINITY, f64::NAN];
    if dtype != F32 {
        return random.image(Format::new(shape, dtype));
    }
    image_of(Format::new(shape, F32), |_, y, _, _| match y % 3 {
        0 => random.pick(&EDGES) * random.pick(&[1.0, 1.0, -1.0]),
        1 => 1.2 * random.unit() - 0.1,
        _ => 400.0 * random.signed(),
    })
}

#[test]
fn every_step_on_wild_floats() {
    let mut random = Random::new(1);
    let input = wild(&mut random, Shape::new(6, 601, 3), F32);
    for (source, target) in
        [(Rgb, Hsv), (Bgr, Hls), (Hsv, Rgb), (Hls, Bgra), (Rgb, Lab), (Lab, Rgb), (Linear, Rgb), (Xyz, Lab)]
    {
        same_everywhere(&Color::new(source, target), &input);
    }
    same_everywhere(&Color::new(Hls, Hls).with_dtype(U16), &input);
    same_everywhere(&Color::matrix(MATRIX).with_dtype(U8), &input);
}

#[test]
fn types_channels_and_layouts() {
    let mut random = Random::new(2);
    let cases = [
        (Rgb, U8, Gray, U8),
        (Bgr, U8, Hsv, U8),
        (Bgra, U8, Lab, U8),
        (Rgba, U8, Bgra, F32),
        (Gray, U8, Bgra, U16),
        (Rgb, U16, Hls, U16),
        (Lab, U16, Hsv, U8),
        (Nv12, U8, Rgb, U8),
        (Nv12Bt709, U16, Bgra, F32),
    ];
    for ((source, from, target, to), layout) in
        cases.into_iter().flat_map(|case| LAYOUTS.map(|layout| (case, layout)))
    {
        let width = 2 * random.within(70..300) + 1;
        let shape = frame(source, 6, width).with_batch(2).with_layout(layout);
        same_everywhere(&Color::new(source, target).with_dtype(to), &wild(&mut random, shape, from));
    }
}

/// The slices of a launch meet inside the wider frames, and two of those have one column in their last span.
#[test]
fn frames_of_cameras_and_decoders() {
    let ([interleaved, planar], mut random) = (LAYOUTS, Random::new(9));
    let cases = [
        (BayerRggb, U8, Rgb, U8, interleaved, 9, 1025),
        (BayerBggr, U8, Rgb, U8, interleaved, 6, 992),
        (BayerGbrg, U8, Bgra, U8, planar, 3, 3),
        (BayerGrbg, U8, Lab, F32, interleaved, 6, 130),
        (BayerBggr, U16, Bgr, U16, interleaved, 8, 513),
        (BayerGrbg, F32, Rgb, F32, planar, 7, 256),
        (Nv21, U8, Bgr, U8, interleaved, 4, 300),
        (I420, U8, Rgb, U8, interleaved, 6, 1026),
        (I420, U8, Rgba, F32, planar, 6, 288),
        (Yuyv, U8, Rgb, U8, interleaved, 3, 600),
        (Uyvy, U16, Gray, U16, interleaved, 3, 130),
        (Uyvy, U8, Rgb, U8, planar, 3, 130),
    ];
    for (source, from, target, to, layout, height, width) in cases {
        let shape = frame(source, height, width).with_batch(2).with_layout(layout);
        same_everywhere(&Color::new(source, target).with_dtype(to), &wild(&mut random, shape, from));
    }
}

#[test]
fn every_alignment_and_short_width() {
    let (color, mut random) = (Color::matrix(MATRIX), Random::new(3));
    // Rows of these crops start at every remainder of 16, on both sides.
    for width in (1..=13).chain([127, 128, 129, 255, 256, 257]) {
        same_everywhere(&color, &wild(&mut random, Shape::new(17, width, 3), U8));
    }
}

#[test]
fn tables_of_each_kind() {
    let mut random = Random::new(4);
    let cases = [
        (U8, U8, 3, 3, 256),
        (U8, F32, 2, 1, 9),
        (U16, U8, 1, 1, 65_536),
        (U16, U16, 5, 5, 33),
        (F32, F32, 3, 3, 17),
    ];
    for ((from, to, channels, count, length), layout) in
        cases.into_iter().flat_map(|case| LAYOUTS.map(|layout| (case, layout)))
    {
        let tables = Vec::from_iter(
            (0..count).map(|_| Vec::from_iter((0..length).map(|_| 300.0 * random.unit() as f32))),
        );
        let shape = Shape::new(3, 211, channels).with_batch(2).with_layout(layout);
        same_everywhere(&Color::tables(tables).with_dtype(to), &wild(&mut random, shape, from));
    }
}

#[test]
fn every_launch_shape() {
    same_at_every_launch_shape(
        &Color::new(Rgb, Gray),
        &wild(&mut Random::new(5), Shape::new(9, 1001, 3), U8),
    );
}

#[test]
fn the_simulator_misses_neither_barrier_nor_guard() {
    let input = wild(&mut Random::new(6), Shape::new(3, 211, 3), U8);
    let damage = [
        ("__syncwarp();  // Lanes store", "//", "race"),
        ("__syncthreads();", "", "race"),
        ("offset >= 0 && offset + 16 <= bytes", "offset >= 0", "bounds"),
    ];
    for (sound, damaged, finding) in damage {
        let report = finding_after_damage(&Color::new(Rgb, Lab), &input, sound, damaged);
        assert!(report.contains(finding), "{report}");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_that_starts_early_sees_the_one_before() {
    let (gpu, input) = (gpu(), wild(&mut Random::new(8), Shape::new(700, 1000, 3), U8));
    let rotate = Color::matrix([[0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [1.0, 0.0, 0.0, 0.0]]);
    let mut image = gpu.upload(&input).unwrap();
    for _ in 0..3000 {
        image = gpu.apply(&rotate, &image).unwrap();
    }
    assert_same_bits(&image, &input, "after whole turns of the channels");
}

#[test]
#[ignore = "needs a GPU"]
fn every_u8_pixel_and_many_u16() {
    let gpu = gpu().with_verify(true);
    for input in [accuracy::every_u8_pixel(), wild(&mut Random::new(7), Shape::new(2000, 2000, 3), U16)] {
        let input = gpu.upload(&input).unwrap();
        // In f32, a difference in any bit of a quotient shows.
        for (source, target) in [(Rgb, Hsv), (Rgb, Hls), (Rgb, Lab), (Lab, Rgb), (Hsv, Rgb)] {
            gpu.apply(&Color::new(source, target).with_dtype(F32), &input).unwrap();
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_2_to_the_32_pixels() {
    let (gpu, side) = (gpu(), 65_540);
    let mut input = gpu.zeros(Format::new(Shape::new(side, side, 3), U8)).unwrap();
    let (last, red) = (side - 1..side, Image::from_slice(Shape::new(1, 1, 3), &[255u8, 0, 0]).unwrap());
    input.crop_mut(last.clone(), last.clone()).unwrap().copy_from(&red).unwrap();
    let gray = gpu
        .with_launch_budget(std::time::Duration::from_secs(9))
        .apply(&Color::new(Rgb, Gray), &input)
        .unwrap();
    assert_eq!(gray.crop(last, side - 2..side).unwrap().to_vec::<u8>().unwrap(), [0, 76]);
}
