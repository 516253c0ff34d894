//! What `warpwright bench`, `tune` and `doctor` run.

use super::Regress;
use crate::bench::{Suite, Workload};
use crate::{DType, Shape};

pub(crate) fn workloads() -> Vec<Workload> {
    let holed = |suite, name: &str, side, filter| {
        Workload::new(suite, name, Shape::new(side, side, 1), DType::F32, filter).with_holes(0.02)
    };
    let maps = |suite, name: &str, count, side, filter| {
        let shape = Shape::new(side, side, 1).with_batch(count);
        Workload::new(suite, name, shape, DType::F32, filter).with_holes(0.02)
    };
    let (linear, quadratic) = (Regress::new(320.0), Regress::new(320.0).with_order(2));
    let aligned = "regress1-aligned";
    let beside = |name, shape, dtype| Workload::new(Suite::Sweep, name, shape, dtype, linear).beside(aligned);
    let mut workloads = vec![
        holed(Suite::Headline, "regress1-holes-384", 384, Regress::new(80.0)),
        holed(Suite::Headline, "regress1-holes-4096", 4096, linear),
        holed(Suite::Headline, "regress-short", 4096, Regress::new(20.0)),
        maps(Suite::Headline, "regress-many", 256, 256, Regress::new(60.0)),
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
    for order in 0..=2 {
        let filter = |cutoff: u16| Regress::new(cutoff.into()).with_order(order);
        for cutoff in [5, 12, 20, 30, 80, 1280, 20_000] {
            let name = format!("regress{order}-cutoff-{cutoff}");
            workloads.push(holed(Suite::Sweep, &name, 2048, filter(cutoff)));
        }
        // As many pixels as one map of 2048², at the same cutoff.
        for (count, side) in [(16, 512), (1024, 64)] {
            let name = format!("regress{order}-{count}-maps");
            let batch = maps(Suite::Sweep, &name, count, side, filter(80));
            workloads.push(batch.beside(format!("regress{order}-cutoff-80")));
        }
    }
    workloads.push(maps(
        Suite::Sweep,
        "regress2-robust-64-maps",
        64,
        256,
        Regress::new(80.0).with_order(2).with_passes(5),
    ));
    workloads
}
