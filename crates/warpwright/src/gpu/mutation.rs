//! Removes or weakens each barrier, scope, memory order and wait in the library's kernels, and expects a report
//! wherever the simulator's oracle has a race.

use std::cell::RefCell;
use std::collections::HashSet;

use warpwright_sim::{Launch, Simulator};

use crate::DType::{F32, U8};
use crate::testing::Random;
use crate::{
    Color, ColorSpace, Convolve, DType, Device, Format, Histogram, Operation, Pool, Regress, Shape,
    Statistics, Sum,
};
use judge::trial::{Tally, try_mutants};

#[path = "../../../warpwright-sim/tests/oracle/judge/mod.rs"]
#[expect(dead_code, reason = "only generated programs have their idioms judged")]
mod judge;

#[derive(Default)]
struct Campaign {
    /// The PTX of the kernels that have been tried.
    tried: HashSet<String>,
    tally: Tally,
}

thread_local! {
    static CAMPAIGN: RefCell<Option<Campaign>> = const { RefCell::new(None) };
}

/// In the test below, tries the mutants of each kernel on the memory that its first launch finds.
pub(super) fn before_launch(simulator: &mut Simulator, ptx: &str, launch: &Launch) {
    CAMPAIGN.with_borrow_mut(|campaign| {
        if let Some(Campaign { tried, tally }) = campaign
            && tried.insert(ptx.to_owned())
        {
            try_mutants(simulator, ptx, launch, tally);
        }
    });
}

#[test]
fn mutants_of_our_kernels() {
    let cases: [(&dyn Operation, Shape, DType); 9] = [
        (&Color::new(ColorSpace::Rgb, ColorSpace::Lab), Shape::new(3, 211, 3), U8),
        (&Convolve::box_filter(1, 3), Shape::new(40, 511, 1), F32),
        (&Convolve::box_filter(1, 130), Shape::new(8, 200, 1), F32),
        (&Pool::mean(16), Shape::new(16, 256, 1), F32),
        (&Sum::new(), Shape::new(64, 200, 1), F32),
        (&Statistics::new().with_per_channel(true), Shape::new(64, 100, 3), F32),
        (&Histogram::new(9, 0.0..=1.0), Shape::new(64, 200, 1), F32),
        (&Regress::new(33.0), Shape::new(6, 40, 1), F32),
        (&Regress::new(30.0).with_order(2).with_passes(2), Shape::new(17, 20, 1), F32),
    ];
    let device = Device::simulator("h100").unwrap();
    CAMPAIGN.set(Some(Campaign::default()));
    for (operation, shape, dtype) in cases {
        let input = device.upload(&Random::new(1).image(Format::new(shape, dtype))).unwrap();
        device.apply(operation, &input).unwrap();
    }
    CAMPAIGN.take().unwrap().tally.assert_agreement(&["barrier", "scope", "order", "wait"]);
}
