//! The CPU against the definition in f64.

use super::super::reference::{self, range, top};
use super::*;

/// Of a channel's range, before rounding.
const TOLERANCE: f64 = 1e-5;

/// How far a result is from the exact value, beyond what rounding explains, as a share of `range`.
fn excess(actual: f64, exact: f64, dtype: DType, range: f64, circular: bool) -> f64 {
    let distance = match (circular, dtype) {
        (true, _) => ((actual - exact + range / 2.0).rem_euclid(range) - range / 2.0).abs(),
        (false, F32) => (actual - exact).abs(),
        (false, _) => (actual - exact.clamp(0.0, top(dtype))).abs(),
    };
    (distance - if dtype == F32 { 0.0 } else { 0.5 }) / range
}

fn each_pixel(shape: Shape) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..shape.batch * shape.height * shape.width)
        .map(move |i| (i / shape.width / shape.height, i / shape.width % shape.height, i % shape.width))
}

/// Hue means nothing for a gray, nor saturation for black or white, so both magnify errors made on the way to RGB.
fn magnification(rgb: &[f64], target: ColorSpace, channel: usize) -> f64 {
    let (high, low) = (rgb[0].max(rgb[1]).max(rgb[2]), rgb[0].min(rgb[1]).min(rgb[2]));
    let reach = match (target, channel) {
        (Hsv | Hls, 0) => 3.0 * (high - low),
        (Hsv, 1) => high / 2.0,
        (Hls, 2) => (high + low).min(2.0 - high - low) / 2.0,
        _ => 1.0,
    };
    1.0 / reach.clamp(1e-30, 1.0)
}

/// Checks a conversion's result, and returns its greatest `excess`.
#[track_caller]
fn check(input: &Image, source: ColorSpace, result: &Image, target: ColorSpace) -> f64 {
    let (from, to, mut worst) = (input.dtype(), result.dtype(), 0.0f64);
    for (image, y, x) in each_pixel(result.shape()) {
        let values = reference::pixel_at(input, source, image, y, x);
        let exact = reference::convert(&values, source, from, target, to);
        let rounded_rgb = (![Rgb, Gray, target].contains(&source.unpacked()) && matches!(target, Hsv | Hls))
            .then(|| reference::convert(&values, source, from, Rgb, F32));
        for (channel, &exact) in exact.iter().enumerate().take(target.channels()) {
            let (actual, circular) =
                (value_at(result, image, y, x, channel), matches!((target, channel), (Hsv | Hls, 0)));
            let error = excess(actual, exact, to, range(target, to, channel), circular)
                / rounded_rgb.map_or(1.0, |rgb| magnification(&rgb, target, channel));
            assert!(
                error <= TOLERANCE,
                "{source} {from} {values:?} to {target} {to}, channel {channel}: {actual}, not {exact}"
            );
            worst = worst.max(error);
        }
    }
    worst
}

/// Colours from all over the RGB cube, with many on its faces, near black and near gray, stored in `space`.
fn colors(random: &mut Random, space: ColorSpace, shape: Shape, dtype: DType) -> Image<'static> {
    let pixels = Vec::from_iter(each_pixel(shape).map(|_| {
        let (base, spread) =
            (random.unit() * random.pick(&[1.0, 1.0, 0.1]), random.pick(&[2.0, 1.0, 0.3, 0.01]));
        let rgba = [(); 4].map(|()| (base + spread * random.signed()).clamp(0.0, 1.0));
        reference::convert(&rgba, Rgba, F32, space, dtype)
    }));
    let format = Format::new(Shape { channels: space.channels(), ..shape }, dtype);
    image_of(format, |image, y, x, channel| pixels[(image * shape.height + y) * shape.width + x][channel])
}

#[test]
fn every_pair_of_spaces_and_types() {
    let mut random = Random::new(1);
    for (source, from) in targets().flat_map(|source| TYPES.map(|dtype| (source, dtype))) {
        let shape = Shape::new(2, random.within(1..300), 3).with_layout(random.pick(&LAYOUTS));
        let input = colors(&mut random, source, shape, from);
        for (target, to) in targets().flat_map(|target| TYPES.map(|dtype| (target, dtype))) {
            check(&input, source, &same_on_cpus(&Color::new(source, target).with_dtype(to), &input), target);
        }
    }
}

#[test]
fn frames_of_cameras_and_decoders() {
    let mut random = Random::new(2);
    let sources = ColorSpace::ALL.iter().copied().filter(|space| space.is_sampled());
    for (source, from) in sources.flat_map(|source| TYPES.map(|dtype| (source, dtype))) {
        for target in [Rgb, Bgr, Bgra, Gray, YCbCrVideo] {
            let widest = random.pick(&[9, 99, 600]);
            let shape = frame(source, random.within(3..9), random.within(3..widest)).with_batch(2);
            let shape = shape.with_layout(random.pick(&LAYOUTS));
            let input = random.image(Format::new(shape, from));
            let color = Color::new(source, target).with_dtype(random.pick(&[from, from, U8, U16, F32]));
            check(&input, source, &same_on_cpus(&color, &input), target);
        }
    }
}

#[test]
fn gamma_goes_on_past_white_and_below_black() {
    let input = image_of(Format::new(Shape::new(1, 400, 3), F32), |_, _, x, channel| {
        [1.0, -1.0, 1.04][channel] * 1.1f64.powi(x as i32 - 200)
    });
    for (source, target) in [(Rgb, Linear), (Linear, Rgb)] {
        let result = same_on_cpus(&Color::new(source, target), &input);
        for (x, channel) in (0..400).flat_map(|x| (0..3).map(move |channel| (x, channel))) {
            let exact =
                reference::convert(&reference::pixel_at(&input, source, 0, 0, x), source, F32, target, F32);
            assert!(
                (value_at(&result, 0, 0, x, channel) / exact[channel] - 1.0).abs() < TOLERANCE,
                "{exact:?}"
            );
        }
    }
}

#[test]
fn matrices_work_on_stored_values() {
    let mut random = Random::new(3);
    for (from, to) in TYPES.into_iter().flat_map(|from| TYPES.map(|to| (from, to))) {
        for (channels, layout) in
            [3, 4].into_iter().flat_map(|channels| LAYOUTS.map(|layout| (channels, layout)))
        {
            let shape = Shape::new(3, random.within(1..300), channels).with_layout(layout);
            let input = random.image(Format::new(shape, from));
            let result = same_on_cpus(&Color::matrix(MATRIX).with_dtype(to), &input);
            for (_, y, x) in each_pixel(input.shape()) {
                let exact = reference::matrix(&MATRIX, &reference::pixel_at(&input, Rgb, 0, y, x), from, to);
                for (channel, &exact) in exact.iter().enumerate().take(channels) {
                    let error =
                        excess(value_at(&result, 0, y, x, channel), exact, to, top(from).max(top(to)), false);
                    assert!(error <= TOLERANCE, "{from} to {to}: {exact}");
                }
            }
        }
    }
}

#[test]
fn tables_are_exact_at_entries_and_straight_between_them() {
    let mut random = Random::new(4);
    for (from, to) in TYPES.into_iter().flat_map(|from| TYPES.map(|to| (from, to))) {
        for length in [2, 17, 256, 65_536] {
            let shape =
                Shape::new(2, random.within(1..700), random.within(1..6)).with_layout(random.pick(&LAYOUTS));
            let direct = length as f64 == top(from) + 1.0 && from != F32;
            let tables = Vec::from_iter((0..random.pick(&[1, shape.channels])).map(|table| {
                let smooth = |i: usize| ((table + 2) as f64 * i as f64 / length as f64).sin();
                Vec::from_iter(
                    (0..length).map(|i| (top(to) * if direct { random.unit() } else { smooth(i) }) as f32),
                )
            }));
            let input = random.image(Format::new(shape, from));
            let result = same_on_cpus(&Color::tables(&tables).with_dtype(to), &input);
            for ((_, y, x), channel) in
                each_pixel(shape).flat_map(|at| (0..shape.channels).map(move |c| (at, c)))
            {
                let exact = reference::table(
                    &tables[channel % tables.len()],
                    value_at(&input, 0, y, x, channel),
                    from,
                );
                let error = excess(value_at(&result, 0, y, x, channel), exact, to, top(to), false);
                assert!(
                    error <= if direct { 1e-9 } else { TOLERANCE },
                    "{length} entries, {from} to {to}: {exact}"
                );
            }
        }
    }
}

/// All 2^24 pixels, with the first channel as the image's index.
pub fn every_u8_pixel() -> Image<'static> {
    let bytes = (0..1u32 << 24).flat_map(|pixel| [(pixel >> 16) as u8, (pixel >> 8) as u8, pixel as u8]);
    Image::from_vec(Shape::new(256, 256, 3).with_batch(256), bytes.collect()).unwrap()
}

fn to_and_from_rgb() -> impl Iterator<Item = (ColorSpace, ColorSpace)> {
    let spaces = [Hsv, Hls, YCbCr, YCbCrVideo, YCbCr709, YCbCr709Video, Xyz, Lab, Linear];
    spaces.into_iter().flat_map(|space| [(Rgb, space), (space, Rgb)]).chain([(Rgb, Gray)])
}

#[test]
#[ignore = "takes minutes"]
fn every_u8_pixel_to_and_from_rgb() {
    let bytes = every_u8_pixel();
    let report = |source, target| {
        let color = Color::new(source, target);
        let worst =
            |input: &Image| check(input, source, &Device::cpu().apply(&color, input).unwrap(), target);
        let floats = colors(&mut Random::new(5), source, Shape::new(1000, 1000, 3), F32);
        println!("{source} to {target}: u8 {:.1e}, f32 {:.1e}", worst(&bytes), worst(&floats));
    };
    std::thread::scope(|scope| {
        for (source, target) in to_and_from_rgb() {
            scope.spawn(move || report(source, target));
        }
    });
}
