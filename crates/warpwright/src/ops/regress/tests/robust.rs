//! The robust iteration.

use super::*;

/// A slow wave on a slope with noise of a given size, and a groove of a given depth.
fn grooved(height: usize, width: usize, noise: f64, depth: f64) -> Image<'static> {
    let (mut random, mut hole) = (Random::new(3), scattered(0.03));
    surface(height, width, |x, y| {
        let groove = if (x - 0.4 * width as f64).abs() < 2.0 { depth } else { 0.0 };
        let z = 0.1 * x + noise * (random.signed() + random.signed() + (x / 60.0).sin()) - groove;
        if hole(x, y) { f64::NAN } else { z }
    })
}

#[test]
fn agrees_with_the_direct_iteration() {
    // An odd and an even number of points, on the grid and off it, and a profile.
    for (height, width, cutoff, order) in
        [(17, 31, 14.0, 0), (16, 40, 30.0, 1), (15, 37, 24.0, 2), (1, 300, 60.0, 2)]
    {
        let image = grooved(height, width, 0.2, 3.0);
        let (plain, mean) =
            (plain(&image), mean_of(&Regress::new(cutoff).with_order(order).with_passes(4), &image));
        let direct = Direct::new(&plain, [sigma(cutoff, order); 2], order);
        let tolerance = 1e-4 * direct.range();
        for (mean, expected) in mean.iter().zip(direct.iterate(4)) {
            assert!(
                (mean - expected).abs() <= tolerance || (mean.is_nan() && expected.is_nan()),
                "{mean} instead of {expected}"
            );
        }
    }
}

#[test]
fn a_deep_groove_leaves_the_mean_surface_unmoved() {
    for (order, noise) in [(1, 0.05), (2, 0.05), (1, 0.0), (2, 0.0)] {
        let moved = |filter: Regress| {
            let [with, without] = [20.0, 0.0].map(|depth| mean_of(&filter, &grooved(60, 200, noise, depth)));
            with.iter().zip(without).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
        };
        let filter = Regress::new(40.0).with_order(order);
        let (linear, robust) = (moved(filter), moved(filter.with_robust(true)));
        assert!(linear > 2.0 && robust < 0.02, "order {order}, noise {noise}: {linear} and {robust}");
    }
}

#[test]
fn the_reported_passes_repeat_the_result() {
    let (image, filter) = (grooved(40, 90, 0.1, 5.0), Regress::new(30.0).with_order(2));
    let run = |filter: Regress| Device::cpu().regress(&filter, &image).unwrap();
    let settled = run(filter.with_robust(true));
    assert!(
        settled.passes.settled == Some(true) && (4..30).contains(&settled.passes.count),
        "{:?}",
        settled.passes
    );
    let fixed = run(filter.with_passes(settled.passes.count));
    assert_eq!((fixed.passes.count, fixed.passes.settled), (settled.passes.count, None));
    crate::testing::assert_same_bits(&fixed.residual, &settled.residual, "at equal passes");
    crate::testing::assert_same_bits(&run(filter.with_passes(1)).mean, &run(filter).mean, "one pass");
}

#[test]
fn a_limit_of_zero_ends_the_iteration() {
    let fit =
        Device::cpu().regress(&Regress::new(9.0).with_robust(true), &surface(16, 32, |_, _| 5.0)).unwrap();
    assert_eq!((fit.passes.count, fit.passes.settled), (2, Some(true)));
    assert!(values(&fit.mean).iter().all(|&z| z == 5.0));
}

#[test]
fn measured_points_keep_a_value_where_all_weight_is_lost() {
    let mut random = Random::new(1);
    let image = surface(1, 400, |x, _| random.signed() * if x > 300.0 { 1e4 } else { 1.0 });
    assert!(mean_of(&Regress::new(12.0).with_passes(5), &image).iter().all(|z| z.is_finite()));
}

#[test]
fn a_wild_height_moves_the_surface_no_more_than_a_hole() {
    let clean = values(&grooved(40, 90, 0.1, 5.0));
    // One point, a block wider than the Gaussian, and more points than a tail holds.
    let places: [&dyn Fn(f64, f64) -> bool; 3] =
        [&|x, y| (x, y) == (50.0, 20.0), &|x, y| x < 8.0 && y < 8.0, &|x, y| (x + 3.0 * y) % 10.0 == 0.0];
    for (is_marked, order) in places.into_iter().zip([1, 2, 0]) {
        let marked = |marker: f64| {
            surface(
                40,
                90,
                |x, y| if is_marked(x, y) { marker } else { 1e-6 * clean[(y * 90.0 + x) as usize] },
            )
        };
        let filter = Regress::new(4.0 + 10.0 * order as f64).with_order(order).with_robust(true);
        let expected = mean_of(&filter, &marked(f64::NAN));
        for marker in [-9999.0, 1e38, f64::MIN] {
            let (image, plain) = (marked(marker), values(&marked(marker)));
            for (i, mean) in mean_of(&filter, &image).into_iter().enumerate() {
                let unmoved =
                    if plain[i] == marker { mean.abs() < 1e-4 } else { mean.total_cmp(&expected[i]).is_eq() };
                assert!(unmoved || plain[i].is_nan(), "order {order}, {marker:e}: {mean} at {i}");
            }
        }
    }
}

#[test]
fn noiseless_grooves_planes_and_noisy_steps_settle() {
    let mut random = Random::new(7);
    let mut step =
        |height: f64| surface(60, 160, |x, _| random.signed() + if x < 80.0 { 0.0 } else { height });
    let grooves = surface(60, 160, |x, _| if x % 50.0 < 3.0 { -5.0 } else { 0.0 });
    let plane = surface(60, 160, |x, y| 0.1 * x + 0.3 * y);
    let others = [plane, step(12.0), step(60.0), step(600.0)];
    for (order, cutoff) in [(0, 20.0), (1, 20.0), (1, 50.0), (2, 20.0), (2, 50.0)] {
        let filter = Regress::new(cutoff).with_order(order).with_robust(true);
        for (index, image) in [&grooves].into_iter().chain(&others).enumerate() {
            let passes = Device::cpu().regress(&filter, image).unwrap().passes;
            assert_eq!(passes.settled, Some(true), "order {order}, cutoff {cutoff}, surface {index}");
        }
        assert!(mean_of(&filter, &grooves).iter().all(|z| z.abs() < 1e-3), "order {order}, cutoff {cutoff}");
    }
}

#[test]
fn wild_heights_and_closing_passes_agree_with_the_direct_iteration() {
    let mut random = Random::new(2);
    let z = |x: f64, _| if x == 20.0 { -9999.0 } else { random.signed() + if x < 70.0 { 0.0 } else { 12.0 } };
    let image = surface(1, 150, z);
    let expected = Direct::new(&plain(&image), [sigma(30.0, 1); 2], 1).iterate(20);
    for (mean, expected) in mean_of(&Regress::new(30.0).with_passes(20), &image).iter().zip(expected) {
        assert!((mean - expected).abs() < 2e-3, "{mean} instead of {expected}");
    }
}
