//! The same bits on every device, however the work is cut.

use std::time::Duration;

use super::*;
use crate::bench::launches;
use crate::testing::{
    assert_same_bits, finding_after_damage, gpu, same_at_every_launch_shape, same_everywhere, same_on_cpus,
    value_at,
};
use crate::{Error, Layout, f16};

/// Noise with holes in f32.
fn holed(shape: Shape) -> Image<'static> {
    let mut random = Random::new(9);
    image_of(Format::new(shape, DType::F32), |_, y, x, _| match random.unit() < 0.05 {
        true => f64::NAN,
        false => x as f64 - 0.5 * y as f64 + random.signed().powi(5),
    })
}

#[test]
fn order_one_on_the_grid() {
    for (height, width, cutoff) in [(37, 300, 33.0), (70, 21, 1e4)] {
        same_everywhere(&Regress::new(cutoff), &holed(Shape::new(height, width, 1)));
    }
    same_at_every_launch_shape(&Regress::new(60.0), &holed(Shape::new(50, 45, 1)));
}

#[test]
fn a_large_map_fits_several_rows_at_once() {
    // Its cells have four or five rows, which leave one or two after the first three.
    let (image, filter) = (holed(Shape::new(1025, 1025, 1)), Regress::new(100.0));
    let [actual, expected] = [gpu(), Device::cpu()].map(|device| device.apply(&filter, &image).unwrap());
    assert_same_bits(&actual, &expected, "mean");
}

#[test]
fn order_zero_on_the_pixels_with_channels() {
    let shape = Shape::new(9, 35, 3).with_batch(2);
    for shape in [shape, shape.with_layout(Layout::Planar), Shape::new(1, 1, 1), Shape::new(40, 1, 1)] {
        let image = Random::new(4).image(Format::new(shape, DType::U8));
        same_everywhere(&Regress::new(7.0).with_order(0).with_dtype(DType::I16), &image);
    }
}

#[test]
fn filled_holes_on_a_mixed_grid() {
    let image = rough(24, 60, |x, y| (x - 30.0).hypot(y) < 15.0);
    same_everywhere(&Regress::from_widths(200.0, 8.0).with_fill(true), &image);
}

#[test]
fn robust_passes_and_the_stop_rule() {
    let (image, filter) = (holed(Shape::new(20, 45, 1)), Regress::new(26.0).with_order(2));
    same_everywhere(&filter.with_passes(3), &image);
    same_everywhere(&filter.with_passes(2), &image_of(image.format(), |_, _, _, _| f64::NAN));
    let [actual, expected] =
        [gpu(), Device::cpu()].map(|device| device.regress(&filter.with_robust(true), &image).unwrap());
    assert_eq!(actual.passes, expected.passes);
    assert_same_bits(&actual.residual, &expected.residual, "residual");
}

#[test]
fn wild_heights_and_the_limits_that_make_passes_settle() {
    let mut random = Random::new(3);
    let step = surface(6, 70, |x, y| match (x, y) {
        (9.0, 2.0) => 1e38,
        (40.0, 1.0) => f64::NAN,
        _ => random.signed() + if x < 35.0 { 0.0 } else { 60.0 },
    });
    let grooves = surface(6, 70, |x, _| if x % 20.0 < 2.0 { -5.0 } else { 0.0 });
    let filter = Regress::new(14.0).with_robust(true);
    for (image, closes) in [(step, true), (grooves, false)] {
        let [actual, expected] =
            [gpu(), Device::cpu()].map(|device| device.regress(&filter, &image).unwrap());
        assert_eq!((actual.passes, expected.passes.count > 16), (expected.passes, closes));
        assert_same_bits(&actual.mean, &expected.mean, "mean");
        assert_same_bits(&actual.residual, &expected.residual, "residual");
    }
}

/// Surfaces that differ in scale and in how many passes they take to settle.
fn unlike_surfaces(shape: Shape) -> Image<'static> {
    let mut random = Random::new(2);
    image_of(Format::new(shape, DType::F32), |image, y, x, channel| {
        let surface = (image * shape.channels + channel) as i32;
        let z = if surface == 1 { 0.0 } else { random.signed().powi(1 + 2 * surface) + (x + y) as f64 };
        if random.unit() < 0.05 { f64::NAN } else { z * 100f64.powi(surface) }
    })
}

#[test]
fn a_batch_takes_the_launches_of_one_surface() {
    let gpu = gpu();
    let count = |filter: &Regress, shape| {
        let image = gpu.upload(&unlike_surfaces(shape)).unwrap();
        let launches = launches(&gpu, |gpu| gpu.clone().with_verify(true).apply(filter, &image).map(drop));
        launches.unwrap().len()
    };
    let one = Shape::new(33, 33, 1);
    for (filter, alone) in [(Regress::new(33.0), 4), (Regress::new(9.0), 3)] {
        assert_eq!(count(&filter, one), alone);
        // Solving for several forms is a launch of its own.
        assert_eq!(count(&filter, Shape { channels: 2, ..one }.with_batch(3)), alone + 1);
    }
}

#[test]
fn each_surface_of_a_batch_settles_as_it_would_alone() {
    let image = unlike_surfaces(Shape::new(6, 40, 2).with_batch(2).with_layout(Layout::Planar));
    for filter in [Regress::new(14.0), Regress::new(26.0).with_order(2)] {
        let [actual, expected] =
            [gpu(), Device::cpu()].map(|device| device.regress(&filter.with_robust(true), &image).unwrap());
        assert_eq!(actual.passes, expected.passes);
        assert!(expected.passes.count > 2, "the flat surface alone takes two");
        assert_same_bits(&actual.residual, &expected.residual, "residual");
    }
}

#[test]
fn a_batch_goes_in_groups_that_fit_the_memory() {
    let filter = Regress::new(33.0);
    // Groups of images, then of channels, each with a smaller last one.
    for shape in [Shape::new(12, 20, 1).with_batch(7), Shape::new(12, 20, 7)] {
        let (capped, image) = (gpu().with_device_memory(200_000).with_verify(true), unlike_surfaces(shape));
        let launches = launches(&capped, |gpu| gpu.apply(&filter, &image).map(drop)).unwrap();
        let groups = launches.iter().filter(|(kernel, _)| *kernel == "regress_form_sums").count();
        assert!((2..7).contains(&groups), "{groups} groups of {shape}");
    }
}

#[test]
fn wide_tiles_and_long_cells() {
    same_at_every_launch_shape(&Regress::new(9.0), &holed(Shape::new(9, 530, 1)));
    // The splines along y are too many for shared memory.
    gpu().with_verify(true).apply(&Regress::from_widths(2.0, 2e5), &holed(Shape::new(4200, 2, 1))).unwrap();
}

#[test]
fn a_job_ten_times_the_memory_cap() {
    let gpu = gpu();
    let check = |filter: Regress, image: Image, cap: usize| {
        let capped = gpu.clone().with_device_memory(cap).with_verify(true);
        capped.regress(&filter, &image).unwrap();
    };
    check(Regress::new(100.0), holed(Shape::new(256, 300, 1)), 90_000);
    check(Regress::new(40.0), holed(Shape::new(60, 50, 2)), 30_000);
    check(Regress::new(60.0).with_order(2).with_passes(2), holed(Shape::new(300, 70, 1)), 100_000);
    // The input stays on the host, which then sets the fences.
    let marked = surface(200, 70, |x, y| if x == y { -1e9 } else { (x * y).sin() });
    check(Regress::new(60.0).with_order(2).with_passes(2), marked, 100_000);
    let refused = gpu.with_device_memory(2000).apply(&Regress::new(40.0), &holed(Shape::new(60, 50, 1)));
    assert!(matches!(refused, Err(Error::OutOfMemory(_))), "{refused:?}");
}

#[test]
fn a_missing_barrier_is_found() {
    let (sound, damaged) = ("__syncthreads();  // before other threads read these columns", "");
    let report = finding_after_damage(&Regress::new(33.0), &holed(Shape::new(12, 90, 1)), sound, damaged);
    assert!(report.contains("regress_moments.cuh"), "{report}");
}

#[test]
#[ignore = "needs a GPU"]
fn more_than_four_billion_pixels_in_short_launches() {
    const SIDE: usize = 65_600;
    let budget = Duration::from_millis(5);
    let (gpu, filter) = (gpu().with_launch_budget(budget), Regress::new(100.0).with_dtype(DType::F16));
    let corner = Random::new(8).image(Format::new(Shape::new(300, 300, 1), DType::U8));
    let last = |count: usize| SIDE - count..SIDE;
    let mut image = gpu.zeros(Format::new(Shape::new(SIDE, SIDE, 1), DType::U8)).unwrap();
    image.crop_mut(last(300), last(300)).unwrap().copy_from(&corner).unwrap();
    let mut mean = gpu.apply(&filter, &image).unwrap();
    let launches = launches(&gpu, |gpu| gpu.apply_into(&filter, &image, &mut mean)).unwrap();
    assert!(launches.len() > 20, "{} launches", launches.len());

    // Beyond the Gaussian's reach the rest of the image has no say.
    let actual = mean.crop(last(150), last(150)).unwrap().to_vec::<f16>().unwrap();
    let expected = Device::cpu().apply(&filter, &corner).unwrap();
    let expected = expected.crop(150..300, 150..300).unwrap().to_vec::<f16>().unwrap();
    assert!(actual.iter().zip(expected).all(|(a, b)| (a.to_f32() - b.to_f32()).abs() <= 0.125));
}

#[test]
fn every_type_and_channel_is_a_surface_of_its_own() {
    let filter = Regress::new(28.0).with_dtype(DType::F64);
    for (&dtype, layout) in DType::ALL.iter().zip(Layout::ALL.iter().cycle()) {
        let image = Random::new(6)
            .image(Format::new(Shape::new(13, 19, 2).with_batch(2).with_layout(*layout), dtype));
        let mean = same_on_cpus(&filter, &image);
        for (index, channel) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let channel = |image: &Image| {
                surface(13, 19, |x, y| value_at(image, index, y as usize, x as usize, channel))
            };
            assert_eq!(values(&channel(&mean)), mean_of(&filter, &channel(&image)), "{dtype}");
        }
    }
}
