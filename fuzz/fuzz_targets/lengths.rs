//! Cutoffs, spacings and units.

#![no_main]

use warpwright_io::{Length, Spacing, Unit};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(length @ (Length::Metres(size) | Length::Pixels(size))) = text.parse() {
        assert!(size > 0.0 && size.is_finite());
        assert!(length.to_string().starts_with(|first: char| first.is_ascii_digit()) || size > 1e308);
    }
    assert!(text.parse::<Spacing>().ok().is_none_or(|step| step.x > 0.0 && step.y > 0.0));
    assert!(text.parse::<Unit>().ok().is_none_or(|unit| unit.to_metres(1.0) <= 1.0));
});
