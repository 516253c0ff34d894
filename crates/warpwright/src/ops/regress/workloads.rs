//! What `warpwright bench`, `tune` and `doctor` run.

use super::Regress;
use crate::bench::{Suite, Workload};
use crate::{DType, Shape};

pub(crate) fn workloads() -> Vec<Workload> {
    let holed = |suite, name: &str, side, filter| {
        Workload::new(suite, name, Shape::new(side, side, 1), DType::F32, filter).with_holes(0.02)
    };
    let (linear, quadratic) = (Regress::new(320.0), Regress::new(320.0).with_order(2));
    let aligned = "regress1-aligned";
    let beside = |name, shape, dtype| Workload::new(Suite::Sweep, name, shape, dtype, linear).beside(aligned);
    let mut workloads = vec![
        holed(Suite::Headline, "regress1-holes-384", 384, Regress::new(80.0)),
        holed(Suite::Headline, "regress1-holes-4096", 4096, linear),
        holed(Suite::Headline, "regress2-holes-2048", 2048, quadratic),
        holed(Suite::Headline, "regress2-robust-4096", 4096, quadratic.with_passes(10)),
        holed(Suite::Tuning, "regress0-holes-4096", 4096, linear.with_order(0)),
        holed(Suite::Sweep, aligned, 4096, linear),
        beside("regress1-odd-crop", Shape::new(4095, 4097, 1), DType::F32).cropped(),
        beside("regress1-u16", Shape::new(4096, 4096, 1), DType::U16),
        beside("regress1-3-channels", Shape::new(2365, 2365, 3), DType::F32),
        holed(Suite::SelfTest, "regress2-robust-small", 96, Regress::new(30.0).with_order(2).with_passes(2)),
        holed(Suite::Sweep, "regress2-filled-2048", 2048, quadratic.with_fill(true)),
    ];
    for (order, cutoff) in
        [1, 2].into_iter().flat_map(|order| [5, 20, 80, 1280, 20_000].map(|cutoff| (order, cutoff)))
    {
        let filter = Regress::new(cutoff.into()).with_order(order);
        workloads.push(holed(Suite::Sweep, &format!("regress{order}-cutoff-{cutoff}"), 2048, filter));
    }
    workloads
}
