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
