//! The simulator's PTX parser.

#![no_main]

use warpwright_sim::{Profile, Simulator};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = Simulator::new(Profile::default()).load(text) {
        assert!(!error.to_string().is_empty());
    }
});
