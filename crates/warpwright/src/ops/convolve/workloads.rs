//! Benchmark cases.

use super::{BlurMethod, Border, Convolve};
use crate::bench::{Suite, Workload};
use crate::random::Random;
use crate::{DType, Layout, Shape};

/// Positive taps without symmetry that sum to one.
fn arbitrary(count: usize) -> Convolve {
    let mut random = Random::new(count as u64);
    let mut taps = || {
        let taps: Vec<f64> = (0..count).map(|_| 0.1 + random.unit()).collect();
        let total: f64 = taps.iter().sum();
        taps.iter().map(|tap| tap / total).collect::<Vec<_>>()
    };
    Convolve::new(taps(), taps())
}

/// The same for a kernel that is not separable.
fn arbitrary_kernel(sides: [usize; 3]) -> Convolve {
    let mut random = Random::new(sides[2] as u64);
    let weights: Vec<f64> = (0..sides.iter().product()).map(|_| 0.1 + random.unit()).collect();
    let total: f64 = weights.iter().sum();
    Convolve::kernel(sides, Vec::from_iter(weights.iter().map(|weight| weight / total)))
}

fn fast_blur(sigma: f64) -> Convolve {
    Convolve::gaussian(sigma).with_method(BlurMethod::Fast)
}

fn blur5() -> Convolve {
    Convolve::gaussian(1.0).with_radius(2)
}

pub(crate) fn workloads() -> Vec<Workload> {
    use DType::{F32, U8, U16};
    use Suite::{Headline, SelfTest, Tuning};
    let (large, medium) = (Shape::new(8192, 8192, 1), Shape::new(4096, 4096, 1));
    let volume = Shape::new(1024, 1024, 1).with_batch(256);
    let mut workloads = vec![
        Workload::new(Headline, "sep17-small", Shape::new(1536, 3072, 1), F32, arbitrary(17)),
        Workload::new(Headline, "sep5-large", large, F32, arbitrary(5)),
        Workload::new(Headline, "sep17-large", large, F32, arbitrary(17)),
        Workload::new(Headline, "sep65-large", large, F32, arbitrary(65)),
        Workload::new(Headline, "blur5-rgb8", Shape::new(4320, 7680, 3), U8, blur5()),
        Workload::new(Tuning, "blur5-frame", Shape::new(1080, 1920, 3), U8, blur5()),
        Workload::new(Tuning, "sep33-large", large, F32, arbitrary(33)),
        Workload::new(Tuning, "sep2001", medium, F32, arbitrary(2001)),
        Workload::new(Headline, "blur3d", volume, U16, Convolve::gaussian_xyz(2.0, 2.0, 2.0)),
        Workload::new(Headline, "blur-planes", volume, U16, Convolve::gaussian(2.0)),
        Workload::new(Headline, "box101", large, F32, Convolve::box_filter(101, 101)),
        Workload::new(Headline, "blur-sigma50", large, F32, fast_blur(50.0)),
        Workload::new(Tuning, "blur-sigma12", large, F32, fast_blur(12.0)),
        Workload::new(Tuning, "blur-sigma500", large, F32, fast_blur(500.0)),
        Workload::new(Headline, "filter7x7", large, F32, arbitrary_kernel([1, 7, 7])),
        Workload::new(Tuning, "filter3x3-rgb8", Shape::new(4320, 7680, 3), U8, arbitrary_kernel([1, 3, 3])),
        Workload::new(Tuning, "filter31x31", medium, F32, arbitrary_kernel([1, 31, 31])),
        Workload::new(Tuning, "filter5x5x5", volume.with_batch(64), U16, arbitrary_kernel([5; 3])),
        Workload::new(SelfTest, "blur5-rgb8-test", Shape::new(240, 320, 3), U8, blur5()),
        Workload::new(SelfTest, "sep17-test", Shape::new(301, 703, 1), F32, arbitrary(17)),
        Workload::new(SelfTest, "sep131-test", Shape::new(200, 300, 1), U16, arbitrary(131)),
    ];
    workloads.extend(sweep());
    workloads.extend(window_sweep());
    workloads
}

/// Sizes on both sides of each change of method.
fn window_sweep() -> Vec<Workload> {
    let (image, thumbnails) = (Shape::new(4096, 4096, 1), Shape::new(32, 32, 1).with_batch(16_384));
    let case = |name, filter| Workload::new(Suite::Sweep, name, image, DType::F32, filter);
    let mut cases = Vec::new();
    cases.extend(
        [9, 19, 21, 101, 335, 337, 1001]
            .map(|side| case(format!("box-{side}"), Convolve::box_filter(side, side))),
    );
    cases.extend([3, 15, 17].map(|side| case(format!("kernel-{side}"), arbitrary_kernel([1, side, side]))));
    cases.extend([10, 12, 200].map(|sigma| case(format!("fast-blur-{sigma}"), fast_blur(sigma.into()))));
    let batch =
        Workload::new(Suite::Sweep, "box-9-thumbnails", thumbnails, DType::F32, Convolve::box_filter(9, 9));
    cases.push(batch.beside("box-9"));
    cases
}

/// Each awkward case has the bytes and the arithmetic of its neighbour, to within a percent.
fn sweep() -> Vec<Workload> {
    let mut cases = Vec::new();
    let families = [(DType::U8, 5), (DType::F32, 3), (DType::F32, 17), (DType::F32, 65), (DType::F32, 257)];
    let others = [DType::U16, DType::I16, DType::F16, DType::I32, DType::F64].map(|dtype| (dtype, 9));
    for (index, (dtype, taps)) in families.into_iter().chain(others).enumerate() {
        let (height, width) = (3840, 15_360 / dtype.size());
        let aligned = format!("convolve-{dtype}-{taps}");
        let case = |kind: &str, shape, operation| {
            Workload::new(Suite::Sweep, format!("{aligned}-{kind}"), shape, dtype, operation).beside(&aligned)
        };
        let plain = Shape::new(height, width, 1);
        cases.push(Workload::new(Suite::Sweep, &aligned, plain, dtype, arbitrary(taps)));
        cases.push(case("odd-crop", Shape::new(height, width - 1, 1), arbitrary(taps)).cropped());
        if index >= families.len() {
            continue;
        }
        let every_kind = taps == 5 || taps == 17;
        for channels in (2..=5).filter(|&channels| every_kind || channels == 5) {
            let shape = Shape::new(height, width / channels, channels);
            cases.push(case(&format!("{channels}-channels"), shape, arbitrary(taps)));
        }
        if every_kind {
            cases.push(case(
                "planar",
                Shape::new(height, width / 3, 3).with_layout(Layout::Planar),
                arbitrary(taps),
            ));
            let borders = Border::ALL[1..].iter();
            cases.extend(
                borders.map(|&border| case(border.name(), plain, arbitrary(taps).with_border(border))),
            );
        }
    }
    cases
}
