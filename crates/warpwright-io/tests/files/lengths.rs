use proptest::prelude::*;
use warpwright_io::{Length, Spacing};

use crate::seeded;

#[test]
fn lengths_are_read_as_typed() {
    for text in ["25um", "25µm", "25μm", " 25 microns", "0.025mm", "2.5e4nm", "2.5E-5m"] {
        assert_eq!(text.parse(), Ok(Length::Metres(25e-6)), "{text}");
    }
    assert_eq!("80px".parse(), Ok(Length::Pixels(80.0)));
    assert_eq!("90um,0.2mm".parse(), Ok(Spacing { x: 90e-6, y: 0.2e-3 }));
}

#[test]
fn nothing_is_guessed() {
    let cases = [
        ("80", "no unit"),
        ("0,8mm", "comma"),
        ("-1mm", "positive"),
        ("0px", "positive"),
        ("1e999m", "positive"),
        ("3Mm", "unknown unit"),
        ("mm", "not a length"),
    ];
    for (text, cause) in cases {
        assert!(text.parse::<Length>().unwrap_err().to_string().contains(cause), "{text}");
    }
    assert!("2px".parse::<Spacing>().is_err());
}

#[test]
fn lengths_are_shown_in_a_fitting_unit() {
    let shown = [2.58e-6, 0.8e-3, 0.99999e-6, -3.25e-8, 0.0].map(|metres| Length::Metres(metres).to_string());
    assert_eq!(shown, ["2.58 µm", "800 µm", "1 µm", "-32.5 nm", "0 m"]);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_shown_length_reads_back(exponent in -13.0..3.0) {
        let metres = 10f64.powf(exponent);
        let read = Length::Metres(metres).to_string().parse();
        prop_assert!(matches!(read, Ok(Length::Metres(read)) if (read / metres - 1.0).abs() < 6e-4));
    }

    #[test]
    fn any_text_is_a_positive_length_or_an_error(text in "[-+0-9.,eE µμumnpx]{0,8}") {
        if let Ok(Length::Metres(size) | Length::Pixels(size)) = text.parse() {
            prop_assert!(size > 0.0 && size.is_finite());
        }
    }
}
