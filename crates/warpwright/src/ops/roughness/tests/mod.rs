mod areal;
mod outliers;
mod profiles;

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, TAU};

use super::*;
use crate::ops::regress::reference::{Direct, form};
use crate::ops::regress::tests::{plain, sigma, surface};
use crate::testing::{Random, refused_argument};

fn measure(steps: Roughness, image: &Image) -> Texture {
    Device::cpu().roughness(&steps, image).unwrap()
}

#[track_caller]
fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64) {
    for (a, b) in actual.iter().zip(expected) {
        assert!((a - b).abs() <= tolerance || (a.is_nan() && b.is_nan()), "{a} instead of {b}");
    }
}

/// Each figure is within this share of its value.
#[track_caller]
fn assert_figures(texture: &Texture, share: f64, expected: &[(&str, f64)]) {
    for &(symbol, expected) in expected {
        let found = texture.value(symbol).unwrap_or(f64::NAN);
        assert!((found - expected).abs() <= share * expected.abs(), "{symbol} is {found}, not {expected}");
    }
}

#[track_caller]
fn assert_undefined(texture: &Texture, symbols: &[&str], reason: &str) {
    for symbol in symbols {
        let figure = texture.figures.iter().find(|figure| figure.symbol == *symbol).unwrap();
        assert!(figure.value.is_err_and(|given| given.contains(reason)), "{figure:?}");
    }
}

fn normal(random: &mut Random) -> f64 {
    (-2.0 * (1.0 - random.unit()).ln()).sqrt() * (TAU * random.unit()).cos()
}

const ALL: Roughness = Roughness::new().with_parameters(Parameters::All);

#[test]
fn holes_are_left_out() {
    let heights = vec![10.0, f32::NAN, 10.0, 14.0, f32::INFINITY, 10.0];
    let t = measure(Roughness::new(), &Image::from_vec(Shape::new(2, 3, 1), heights).unwrap());
    let expected = [1.5, 3f64.sqrt(), 4.0, 3.0, 1.0, 2.0 / 3f64.sqrt(), 7.0 / 3.0];
    assert_near(&[t.sa, t.sq, t.sz, t.sp, t.sv, t.ssk, t.sku], &expected, 1e-14);
    assert_eq!((t.measured, t.non_measured, t.passes), (4, 2, None));
}

#[test]
fn a_sine_on_a_large_offset() {
    let t = measure(Roughness::new(), &surface(3, 4000, |x, _| 1e6 + (TAU * x / 2000.0).sin()));
    assert_near(&[t.sa, t.sq, t.sz, t.ssk, t.sku], &[FRAC_2_PI, FRAC_1_SQRT_2, 2.0, 0.0, 1.5], 1e-6);
}

#[test]
fn a_flat_surface_has_no_shape() {
    let t = measure(Roughness::new(), &surface(5, 7, |_, _| 0.1));
    assert_near(&[t.sa, t.sq, t.sz, t.ssk, t.sku], &[0.0, 0.0, 0.0, f64::NAN, f64::NAN], 0.0);
}

#[test]
fn rounding_is_not_roughness() {
    let (steps, hole) =
        (Roughness::new(), |x: f64, y: f64| if (x * y) % 17.0 == 3.0 { f64::NAN } else { 0.0 });
    let constant = surface(50, 70, |x, y| 3.7e-6 + hole(x, y));
    let plane = surface(50, 70, |x, y| 0.1 * x - 0.7 * y + hole(x, y));
    let single = plane.as_slice::<f64>().unwrap().iter().map(|&z| z as f32).collect();
    let single = Image::from_vec(plane.shape(), single).unwrap();
    let filtered = steps.with_l_filter(20.0);
    let levelling =
        [filtered, filtered.with_order(2).with_robust(true), steps.with_form(1), steps.with_form(6)];
    let cases =
        levelling.into_iter().flat_map(|steps| [&constant, &plane, &single].map(|image| (steps, image)));
    for (steps, image) in cases.chain([(steps.with_s_filter(5.0), &constant)]) {
        let t = measure(steps, image);
        assert!(t.sq == 0.0 && t.ssk.is_nan() && t.sku.is_nan(), "{steps:?} left {:e}", t.sz);
    }
    let faint = measure(filtered, &surface(1, 400, |x, _| 1.0 + 1e-11 * (TAU * x / 4.0).sin()));
    assert_near(&[faint.sq * 1e11], &[FRAC_1_SQRT_2], 0.01);
}

#[test]
fn form_does_not_depend_on_where_the_points_lie() {
    let noise = |x: f64, y: f64| (12.9898 * x * x + 78.233 * y * y + 3.1 * x * y).sin();
    let sq = |image: &Image, order| measure(Roughness::new().with_form(order), image).sq;
    let patch = |x: f64, y: f64| {
        let inside = (0.0..20.0).contains(&x) && (0.0..12.0).contains(&y);
        if inside { noise(x, y) + 0.01 * x * x * y } else { f64::NAN }
    };
    let cropped = surface(12, 20, patch);
    let padded = surface(300, 700, |x, y| patch(x - 670.0, y - 5.0));
    // A shear changes no polynomial's degree.
    let sheared = surface(12, 250, |x, y| patch(x - 20.0 * y, y));
    for order in 1..=MAX_FORM_ORDER {
        assert_near(&[sq(&padded, order), sq(&sheared, order)], &[sq(&cropped, order); 2], 1e-6);
    }
    // A far point has a term to itself, so the patch is fitted no worse than at one degree less.
    let with_stray = surface(300, 700, |x, y| if (x, y) == (690.0, 290.0) { 1.0 } else { patch(x, y) });
    assert!(sq(&with_stray, 6) <= sq(&cropped, 5));
}

#[test]
fn form_is_the_least_squares_polynomial() {
    let mut random = Random::new(2);
    for (height, width) in [(30, 700), (1, 50), (50, 1)] {
        let z = |x: f64, y: f64| {
            if random.unit() < 0.1 { f64::NAN } else { (x / 40.0 + y / 9.0).sin() + random.signed() }
        };
        let image = surface(height, width, z);
        for order in 0..=MAX_FORM_ORDER {
            let plain = plain(&image);
            let expected: Vec<f64> =
                plain.heights.iter().zip(form(&plain, order)).map(|(z, form)| z - form).collect();
            assert_near(
                measure(Roughness::new().with_form(order), &image).surface.as_slice().unwrap(),
                &expected,
                1e-8,
            );
        }
    }
}

#[test]
fn the_steps_run_in_order() {
    let mut random = Random::new(3);
    let image = surface(18, 30, |x, y| if x == y { f64::NAN } else { 0.02 * x * x + random.signed() });
    let mut expected = plain(&image);
    let sigma = |cutoff: f64| [sigma(cutoff / 2.0, 1), sigma(cutoff / 3.0, 1)];
    let minus = |a: &[f64], b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a - b).collect();
    expected.heights = Direct::new(&expected, sigma(12.0), 1).iterate(1);
    expected.heights = minus(&expected.heights, form(&expected, 2));
    expected.heights = minus(&expected.heights, Direct::new(&expected, sigma(60.0), 1).iterate(2));
    expected.heights = minus(&expected.heights, form(&expected, 0));

    let steps = Roughness::new().with_spacing(2.0, 3.0).with_s_filter(12.0).with_form(2).with_l_filter(60.0);
    let texture = measure(steps.with_passes(2), &image);
    assert_near(texture.surface.as_slice().unwrap(), &expected.heights, 1e-5);
    assert_eq!(texture.passes.map(|passes| passes.count), Some(2));
}

#[test]
fn bad_steps_and_images_are_named() {
    let (steps, image) = (Roughness::new(), surface(4, 4, |x, _| x));
    let cases = [
        (steps.with_s_filter(-1.0), "s_filter"),
        (steps.with_l_filter(f64::NAN), "l_filter"),
        (steps.with_s_filter(9.0).with_l_filter(3.0), "s_filter"),
        (steps.with_robust(true), "l_filter"),
        (steps.with_form(7), "form"),
        (steps.with_order(3), "order"),
        (steps.with_spacing(0.0, 1.0), "spacing"),
        (ALL.with_scale(Scale::Lateral([1.0, f64::NAN])), "spacing"),
        (steps.with_outliers(0.5), "outliers"),
        (steps.with_outliers(f64::NAN), "outliers"),
        (ALL.with_sections(2), "sections"),
        (steps.with_profiles(Lines::Rows).with_sections(0), "sections"),
        (steps.with_profiles(Lines::Rows).with_sections(5), "sections"),
    ];
    for (steps, argument) in cases {
        assert_eq!(refused_argument(Device::cpu().roughness(&steps, &image)), argument);
    }
    let colour = Image::zeros(Format::new(Shape::new(4, 4, 3), DType::U8)).unwrap();
    for image in [colour, surface(4, 4, |_, _| f64::NAN), surface(0, 4, |x, _| x)] {
        assert_eq!(refused_argument(Device::cpu().roughness(&steps.with_form(1), &image)), "image");
    }
}

#[test]
fn every_small_shape_and_pattern_of_holes_gives_numbers_or_reasons() {
    let mut random = Random::new(9);
    for case in 0..600 {
        let (rows, columns) = (1 + case % 7, 1 + case / 7 % 13);
        let (holes, size) = ([0.0, 0.3, 0.9][case % 3], [1.0, 1e-300, 1e300, 0.0, 1e-6][case % 5]);
        let z = |x: f64, y: f64| {
            if x + y > 0.0 && random.unit() < holes { f64::NAN } else { size * random.signed() }
        };
        let image = surface(rows, columns, z);
        let mut steps =
            [ALL, ALL.with_form(1).with_outliers(3.0), ALL.with_l_filter(3.0), ALL.with_l_filter(0.3)]
                [case % 4];
        if columns > 1 {
            steps = steps.with_profiles(Lines::Rows);
        }
        let texture = measure(steps, &image);
        assert!(texture.figures.len() >= 22, "{steps:?}");
        assert!(texture.figures.iter().all(|figure| figure.value.map_or(true, f64::is_finite)));
    }
}

#[test]
fn the_figures_do_not_depend_on_the_threads() {
    let mut random = Random::new(4);
    let image = surface(211, 333, |x, y| match random.unit() {
        ..0.03 => f64::NAN,
        0.999.. => 40.0,
        _ => (x / 9.0).sin() * (y / 5.0).cos() + 0.3 * random.signed(),
    });
    let steps = ALL.with_outliers(6.0).with_form(2).with_l_filter(50.0).with_profiles(Lines::Columns);
    let [one, several] =
        [1, 5].map(|threads| Device::cpu().with_threads(threads).roughness(&steps, &image).unwrap());
    assert_eq!((one.figures, one.outliers), (several.figures, several.outliers));
}

#[test]
fn a_sines_power_lies_at_its_frequency() {
    let texture = measure(Roughness::new(), &surface(6, 301, |x, _| 3.0 * (TAU * 20.0 * x / 301.0).sin()));
    let power = texture.power_spectrum(Lines::Rows).unwrap();
    // The Hann window shares the mean square among three frequencies, as 1 : 4 : 1.
    assert_near(&power[18..23], &[0.0, 0.75, 3.0, 0.75, 0.0], 1e-9);
}
