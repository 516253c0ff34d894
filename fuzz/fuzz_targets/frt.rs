//! FRT MicroProf.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpwright_fuzz::read_channels(
    bytes,
    warpwright_io::FileType::Frt
));
