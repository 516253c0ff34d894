//! The areal parameters against their closed forms.

use std::f64::consts::PI;

use super::*;

/// Where a cosine falls to 0.2, in wavelengths.
fn cosine_decay() -> f64 {
    0.2f64.acos() / TAU
}

#[test]
fn a_sine() {
    let (height, wavelength) = (0.5, 200.0);
    let image = surface(9, 16_000, |x, _| height * (TAU * (x + 0.3) * 0.5 / wavelength).sin());
    let texture = measure(ALL.with_spacing(0.5, 3.0), &image);
    let slope = height * TAU / wavelength;
    // The height at the material ratio p is cos(πp), which gives the volumes above and below it.
    let material = |p: f64| height * ((PI * p).sin() / PI - p * (PI * p).cos());
    let void = |p: f64| material(1.0 - p);
    let expected = [
        ("Sdq", slope * FRAC_1_SQRT_2),
        ("Sdr", slope * slope / 4.0),
        ("Sal", wavelength * cosine_decay()),
        ("Std", 0.0),
        ("Sdc", height * (0.025 * PI).cos()),
        ("Vmc", material(0.8) - material(0.1)),
        ("Vvc", void(0.1) - void(0.8)),
    ];
    assert_figures(&texture, 0.01, &expected);
    assert_figures(&texture, 0.04, &[("Vmp", material(0.1)), ("Vvv", void(0.8))]);
    assert_undefined(&texture, &["Str"], "along the lay");
}

#[test]
fn a_plane_with_holes_has_its_own_slope_and_an_even_spread_of_heights() {
    let image =
        surface(7, 1001, |x, y| if (x + 3.0 * y) % 17.0 == 0.0 { f64::NAN } else { 6.0 * x + 0.4 * y });
    let texture = measure(ALL.with_spacing(2.0, 0.1), &image);
    assert_figures(&texture, 1e-12, &[("Sdq", 5.0), ("Sdr", 26f64.sqrt() - 1.0)]);
    assert_figures(&texture, 0.01, &[("Sk", 6000.0), ("Vmp", 30.0), ("Vvv", 120.0), ("Smrk2", 1.0)]);
}

#[test]
fn a_step() {
    let texture = measure(ALL, &surface(20, 101, |x, _| if x < 70.0 { 2.0 } else { 0.0 }));
    let upper = 70.0 / 101.0;
    let expected = [
        ("Sdq", 0.2),
        ("Sdr", (5f64.sqrt() - 1.0) / 100.0),
        ("Sk", 0.0),
        ("Spk", 0.0),
        ("Svk", 4.0),
        ("Smrk1", 0.0),
        ("Smrk2", upper),
        ("Sdc", 0.0),
        ("Vmp", 0.0),
        ("Vmc", 2.0 * upper),
        ("Vvc", 2.0 * (1.0 - upper)),
        ("Vvv", 0.0),
    ];
    // The curve takes one point's share to fall down the step.
    assert_figures(&texture, 2e-3, &expected);
}

#[test]
fn normal_noise() {
    let mut random = Random::new(1);
    let image = surface(701, 599, |_, _| if random.unit() < 0.1 { f64::NAN } else { normal(&mut random) });
    // By quadrature of the normal distribution's quantile function.
    let expected = [
        ("Sdq", 2.0),
        ("Sk", 2.5740),
        ("Spk", 0.9450),
        ("Svk", 0.9450),
        ("Smrk1", 0.0991),
        ("Smrk2", 1.0 - 0.0991),
        ("Sdc", 1.96),
        ("Vmp", 0.04734),
        ("Vmc", 0.9059),
        ("Vvc", 1.2173),
        ("Vvv", 0.11164),
        ("Str", 1.0),
    ];
    assert_figures(&measure(ALL, &image), 0.012, &expected);
}

#[test]
fn the_lay_is_found_at_any_angle_with_oblong_pixels_and_holes() {
    let mut random = Random::new(5);
    for degrees in [0.0, 7.3, 30.0, 45.0, 89.0, 90.0, 122.6, 171.0f64] {
        let (sine, cosine) = degrees.to_radians().sin_cos();
        // With the first row on top, y runs down.
        let wave = |x: f64, y: f64| (TAU * (x * cosine - 2.0 * y * sine) / 27.0).sin();
        let image = surface(151, 290, |x, y| if random.unit() < 0.05 { f64::NAN } else { wave(x, y) });
        let texture = measure(ALL.with_spacing(1.0, 2.0), &image);
        let error = (texture.value("Std").unwrap() - degrees + 90.0).rem_euclid(180.0) - 90.0;
        assert!(error.abs() <= 0.5, "{degrees}° is off by {error}°");
        assert_figures(&texture, 0.02, &[("Sal", 27.0 * cosine_decay())]);
    }
}

#[test]
fn a_bump_has_the_correlation_of_its_shape() {
    // A Gaussian of deviation s correlates as exp(-r² / 4s²). It is small beside the field, and so is its mean.
    let bump =
        |x: f64, y: f64| (-((x - 300.0) / 2.0).powi(2) / 2.0 - ((y - 250.0) / 5.0).powi(2) / 2.0).exp();
    let texture = measure(ALL, &surface(500, 611, bump));
    assert_figures(&texture, 0.01, &[("Sal", 4.0 * 5f64.ln().sqrt()), ("Str", 0.4)]);
}

#[test]
fn a_lobe_that_reaches_far_is_followed_to_its_end() {
    // Two sines correlate as the product of two cosines.
    let image = surface(900, 120, |x, y| (TAU * x / 30.0 + 0.8).sin() * (TAU * y / 600.0).sin());
    let (shortest, aspect) = ["Sal", "Str"].map(|symbol| measure(ALL, &image).value(symbol).unwrap()).into();
    let heights = image.as_slice::<f64>().unwrap();
    let along_y = |lag: usize| {
        let products = heights.iter().zip(&heights[lag * 120..]).map(|(a, b)| a * b);
        products.sum::<f64>() / (900 - lag) as f64
    };
    let outside = (0..900).find(|&lag| along_y(lag) <= 0.2 * along_y(0)).unwrap() as f64;
    assert!(outside > 130.0 && (outside - 1.0..=outside).contains(&(shortest / aspect)), "{outside}");
}

#[test]
fn what_is_undefined_says_why() {
    let flat = measure(ALL, &surface(9, 9, |_, _| 3.0));
    assert_undefined(&flat, &["Ssk", "Sal", "Str", "Std", "Smrk1", "Smrk2"], "flat");
    assert_figures(&flat, 0.0, &[("Sdq", 0.0), ("Sdr", 0.0), ("Sk", 0.0), ("Vvc", 0.0)]);

    let wave = surface(40, 40, |x, y| (x / 2.0).sin() * (y / 2.0).sin());
    assert_undefined(&measure(ALL.with_scale(Scale::Unknown), &wave), &["Sdq", "Sdr", "Sal"], "spacing");
    let lateral = measure(ALL.with_scale(Scale::Lateral([3.0; 2])), &wave);
    assert_undefined(&lateral, &["Sdq", "Sdr"], "units");
    assert_figures(&lateral, 1e-6, &[("Sal", 3.0 * measure(ALL, &wave).value("Sal").unwrap())]);

    let chequered = surface(20, 20, |x, y| if (x + y) % 2.0 == 0.0 { x } else { f64::NAN });
    assert_undefined(&measure(ALL, &chequered), &["Sdq", "Sdr", "Sal", "Str"], "neighbours");
}
