//! Types, refusals and cancelling.

use std::ops::ControlFlow;

use super::*;
use crate::testing::refused_argument;
use crate::{Error, Operation};

#[test]
fn bad_options_are_named() {
    let (filter, image) = (Regress::new(5.0), surface(4, 4, |x, _| x));
    let cases = [
        (Regress::new(0.0), "cutoff"),
        (Regress::new(f64::NAN), "cutoff"),
        (Regress::from_widths(1.0, -1.0), "widths"),
        (filter.with_spacing(1.0, f64::INFINITY), "spacing"),
        (filter.with_order(3), "order"),
        (filter.with_passes(0), "passes"),
        (filter.with_passes(1001), "passes"),
    ];
    for (filter, argument) in cases {
        assert_eq!(refused_argument(Device::cpu().regress(&filter, &image)), argument);
    }
    assert_eq!(refused_argument(Device::cpu().apply(&filter, &surface(0, 4, |x, _| x))), "image");
    assert_eq!(refused_argument(Device::cpu().regress_into(&filter, &image, None, None)), "out");
    assert_eq!(
        refused_argument(Device::cpu().regress_into(
            &filter,
            &image,
            None,
            Some(&mut surface(4, 5, |x, _| x))
        )),
        "out"
    );
}

#[test]
fn results_are_f32_unless_that_loses_digits() {
    for &dtype in DType::ALL {
        let result = Regress::new(5.0).output_format(Format::new(Shape::new(2, 2, 1), dtype)).unwrap();
        assert_eq!(result.dtype == DType::F64, [DType::I32, DType::F64].contains(&dtype));
    }
}

#[test]
fn progress_can_cancel() {
    let device = Device::cpu().with_threads(1);
    let device = device
        .with_progress(|done| if done > 0.3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
    let outcome = device.apply(&Regress::new(9.0).with_passes(4), &rough(20, 20, |_, _| false));
    assert!(matches!(outcome, Err(Error::Cancelled)));
}
