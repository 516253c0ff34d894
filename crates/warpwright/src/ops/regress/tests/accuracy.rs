//! The linear filter against its definition.

use std::f64::consts::TAU;

use super::*;

#[track_caller]
fn assert_every_order(cutoff: f64, fill: bool, image: &Image) {
    for order in 0..=2 {
        assert_direct(
            &Regress::new(cutoff).with_order(order).with_fill(fill),
            [sigma(cutoff, order); 2],
            image,
        );
    }
}

#[test]
fn cutoffs_from_under_two_pixels_to_far_beyond_the_image() {
    let image = rough(47, 71, scattered(0.1));
    for cutoff in [0.01, 2.0, 3.0, 9.0, 22.0, 27.0, 60.0, 500.0, 1e9] {
        assert_every_order(cutoff, false, &image);
    }
}

#[test]
fn tiny_images_and_profiles() {
    for (height, width) in [(1, 1), (1, 2), (2, 2), (3, 3), (1, 700), (700, 1), (2, 300), (150, 5), (7, 9)] {
        for cutoff in [4.0, 80.0, 1e4] {
            assert_every_order(cutoff, false, &rough(height, width, |x, y| (x + y) % 11.0 == 7.0));
        }
    }
}

#[test]
fn long_sums_keep_their_digits() {
    for width in [32_000, 1_000_000] {
        let image = surface(1, width, |x, _| (7.0 * x / width as f64).sin().signum());
        let (cutoff, plain) = (width as f64 / 3.0, plain(&image));
        let mean = mean_of(&Regress::new(cutoff).with_order(2), &image);
        let direct = Direct::new(&plain, [sigma(cutoff, 2); 2], 2);
        for column in [0, width / 3, width - 1] {
            assert!((mean[column] - direct.at(0, column).height).abs() < 1e-5 * direct.range(), "{width}");
        }
    }
}

#[test]
fn large_holes_thin_strips_and_lone_points() {
    let holes: [&dyn Fn(f64, f64) -> bool; 5] = [
        &|x, y| (x - 45.0).hypot(y - 25.0) < 28.0,
        &|x, y| x + y > 60.0,
        &|x, _| !(20.0..26.0).contains(&x) && x < 85.0,
        &|x, y| (x - y).abs() > 5.0,
        &|x, y| (x * 31.0 + y * y * 17.0) % 211.0 != 0.0,
    ];
    for hole in holes {
        for fill in [false, true] {
            assert_every_order(40.0, fill, &rough(60, 90, hole));
        }
    }
}

#[test]
fn terms_that_a_line_of_points_does_not_determine_fade_out() {
    for half_width in [0.0, 1.0] {
        let image = rough(50, 50, |x, y| (x - y).abs() > half_width);
        let (plain, mean) = (plain(&image), mean_of(&Regress::new(40.0).with_order(2), &image));
        let direct = Direct::new(&plain, [sigma(40.0, 2); 2], 2);
        // Within the fade the problem is ill posed, and rounding counts for more.
        assert!((0..50).all(|i| (mean[51 * i] - direct.at(i, i).height).abs() < 1e-2 * direct.range()));
    }
}

#[test]
fn tiles_and_bands_join_up() {
    let image = rough(210, 530, scattered(0.02));
    for (cutoff, order) in [(6.0, 1), (30.0, 2), (130.0, 0)] {
        assert_direct(&Regress::new(cutoff).with_order(order), [sigma(cutoff, order); 2], &image);
    }
}

#[test]
fn pixels_need_not_be_square() {
    let image = rough(50, 80, scattered(0.05));
    for (dx, dy) in [(1e-6, 9e-6), (9e-6, 1e-6)] {
        let filter = Regress::new(45e-6).with_spacing(dx, dy).with_order(2);
        assert_direct(&filter, [sigma(45e-6 / dx, 2), sigma(45e-6 / dy, 2)], &image);
    }
    assert_direct(&Regress::from_widths(200.0, 8.0).with_spacing(1.0, 0.5), [10.0, 4.0], &image);
}

#[test]
fn half_of_the_cutoff_wavelength_passes() {
    for order in 0..=2 {
        for (cutoff, angle) in [(10.0, 0.0), (48.0, 0.0), (48.0, 0.6), (48.0, TAU / 4.0)] {
            let (side, middle) = (5 * cutoff as usize + 1, 2.5 * cutoff);
            let along = |x: f64, y: f64| (x - middle) * f64::cos(angle) + (y - middle) * f64::sin(angle);
            let wave = surface(side, side, |x, y| (TAU * along(x, y) / cutoff).cos());
            let passed = mean_of(&Regress::new(cutoff).with_order(order), &wave)[side * side / 2];
            assert!((passed - 0.5).abs() < 1e-5, "order {order} passes {passed} of {cutoff} at {angle}");
        }
    }
}

#[test]
fn polynomials_are_reproduced_at_edges_and_in_holes() {
    for order in 0..=2 {
        let [linear, square] = [1, 2].map(|degree| f64::from(order >= degree));
        let z = |x: f64, y: f64| {
            7.0 + linear * (3.0 * x - y) + square * (0.2 * x * x - 0.1 * x * y + 0.3 * y * y)
        };
        let image = surface(50, 70, |x, y| if (x - 20.0).hypot(y - 5.0) < 12.0 { f64::NAN } else { z(x, y) });
        let mean = mean_of(&Regress::new(25.0).with_order(order).with_fill(true), &image);
        for (mean, expected) in mean.iter().zip(values(&surface(50, 70, z))) {
            assert!((mean - expected).abs() < 1e-10, "order {order}: {mean} instead of {expected}");
        }
    }
}

#[test]
fn filling_ends_where_the_weight_does() {
    let mean = mean_of(&Regress::from_widths(200.0, 1.0).with_fill(true), &rough(1, 200, |x, _| x >= 50.0));
    assert!(mean[..100].iter().all(|z| z.is_finite()) && mean[115..].iter().all(|z| z.is_nan()));
    let nothing = surface(20, 30, |_, _| f64::NAN);
    assert!(
        mean_of(&Regress::new(9.0).with_fill(true).with_robust(true), &nothing).iter().all(|z| z.is_nan())
    );
}

#[test]
fn infinities_are_holes_and_any_unit_of_height_works() {
    let image = rough(30, 40, scattered(0.1));
    let (filter, heights) = (Regress::new(30.0).with_order(2), values(&image));
    let expected = mean_of(&filter, &image);
    for unit in [2f64.powi(-700), 2f64.powi(700)] {
        let scaled = heights.iter().map(|z| if z.is_nan() { f64::INFINITY } else { z * unit });
        let mean = mean_of(&filter, &Image::from_vec(image.shape(), scaled.collect()).unwrap());
        assert!(mean.iter().zip(&expected).all(|(a, b)| a / unit == *b || (a.is_nan() && b.is_nan())));
    }
}

#[test]
fn residuals_are_formed_before_rounding() {
    let image = rough(40, 60, scattered(0.05));
    let fit = Device::cpu().regress(&Regress::new(30.0).with_dtype(DType::F32), &image).unwrap();
    let (plain, residual) = (plain(&image), fit.residual.to_vec::<f32>().unwrap());
    let direct = Direct::new(&plain, [sigma(30.0, 1); 2], 1);
    for i in (0..residual.len()).step_by(7) {
        // The mean surface reaches 18,000, where f32 has steps of 0.002.
        let expected = plain.heights[i] - direct.at(i / 60, i % 60).height;
        assert!(
            (f64::from(residual[i]) - expected).abs() < 1e-5 || (residual[i].is_nan() && expected.is_nan())
        );
    }
}
