//! What counts as a spike, and what does not.

use super::*;

const STEPS: Roughness = Roughness::new().with_outliers(Roughness::USUAL_OUTLIERS);

#[test]
fn spikes_on_a_steep_slope_become_holes() {
    for (rows, columns) in [(90, 131), (1, 3000), (3000, 1)] {
        let mut random = Random::new(8);
        let mut z = |x: f64, y: f64| 500.0 * x - 70.0 * y + normal(&mut random);
        let mut clean = surface(rows, columns, &mut z);
        let mut spiked = clean.to_host().unwrap();
        let last = rows * columns - 1;
        for (index, spike) in
            [(0, 30.0), (700, -20.0), (701, -25.0), (1500, 1e38), (2222, -9999.0), (last, 40.0)]
        {
            spiked.as_slice_mut::<f64>().unwrap()[index] += spike;
            clean.as_slice_mut::<f64>().unwrap()[index] = f64::NAN;
        }
        let (found, expected) =
            (measure(STEPS.with_form(1), &spiked), measure(Roughness::new().with_form(1), &clean));
        assert_eq!((found.outliers, found.non_measured, found.sq), (Some(6), 6, expected.sq), "{rows} rows");
    }
}

#[test]
fn features_are_no_spikes() {
    let features: [fn(f64, f64) -> f64; 7] = [
        |x, _| (TAU * x / 11.0).sin(),
        |x, y| f64::from(x > 30.0 && y > 20.0),
        |x, _| -f64::from(x == 40.0),
        |x, y| -f64::from(x == y),
        |x, y| (-((x - 33.0).powi(2) + (y - 28.0).powi(2)) / 18.0).exp(),
        |x, y| 1e-3 * (x * x + y * y),
        |x, y| 0.1 * x + 0.3 * y,
    ];
    let mut random = Random::new(3);
    for (index, feature) in features.into_iter().enumerate() {
        for noise in [0.0, 1e-3] {
            let image = surface(61, 83, |x, y| feature(x, y) + noise * normal(&mut random));
            assert_eq!(measure(STEPS, &image).outliers, Some(0), "feature {index} with noise {noise}");
        }
    }
    let coarse = surface(61, 83, |_, _| (0.3 * normal(&mut random)).round());
    assert_eq!(measure(STEPS, &coarse).outliers, Some(0));
}

#[test]
fn four_points_together_are_a_spike_on_a_flat() {
    let image = surface(30, 30, |x, y| 2.0 + f64::from((x - 9.5).abs() < 1.0 && (y - 9.5).abs() < 1.0));
    let texture = measure(STEPS, &image);
    assert_eq!((texture.outliers, texture.sz), (Some(4), 0.0));
}

#[test]
fn a_wild_height_that_stays_gets_a_note() {
    let marked = |marker: f64| {
        surface(40, 50, |x, y| if (x, y) == (9.0, 7.0) { marker } else { 1e-6 * (x * y).sin() })
    };
    let robust = Roughness::new().with_form(2).with_l_filter(20.0).with_robust(true);
    for marker in [-9999.0, 1e38] {
        assert!(measure(robust, &marked(marker)).notes[0].contains("sway the figures"));
        let cleaned = measure(robust.with_outliers(6.0), &marked(marker));
        assert_eq!((cleaned.sq, cleaned.notes.len()), (measure(robust, &marked(f64::NAN)).sq, 0));
    }
    assert!(measure(robust, &marked(5e-5)).notes.is_empty());
}
