//! Cut, lying and corrupted files are refused by name.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use warpwright::{DType, Shape};

use crate::images::{encoded, pattern};
use crate::samples::*;
use crate::*;

static FILES: LazyLock<Vec<(&str, Vec<u8>)>> = LazyLock::new(|| {
    let image = pattern(Shape::new(9, 7, 3), DType::U8);
    let mut files = vec![
        ("a.x3p", x3p(&main_xml("I", LINK), &integers(2, 0))),
        ("a.sdf", sdf_binary("bISO-2.0", 5, &integers(2, 0))),
        ("a.sdf", SDF_ASCII.split_once("\n*\nOperator").unwrap().0.bytes().chain(*b" *").collect()),
        ("a.sur", sur(32, b"um", false)),
        ("a.sur", sur(16, b"um", true)),
        ("a.gsf", gsf("m")),
        ("a.al3d", maker_samples::alicona("nan", f32::NAN)),
        ("a.frt", maker_samples::frt("1.01", 16, true)),
        ("a.gwy", maker_samples::gwyddion()),
        ("a.opd", maker_samples::wyko("Raw", 4)),
        ("a.plu", maker_samples::sensofar(1)),
        ("a.spm", maker_samples::nanoscope(2, &[])),
        ("a.zygo", maker_samples::zygo(1, 0, 4096.0)),
    ];
    files.extend(
        ["a.png", "a.jpg", "a.tif", "a.npy"]
            .map(|name| (name, encoded(name, &image, Default::default()).unwrap())),
    );
    files
});

#[test]
fn a_file_cut_anywhere_is_refused() {
    for (name, bytes) in FILES.iter() {
        assert!(read(name, bytes).is_ok(), "{name}");
        // The last four bytes of a PNG are the checksum of its empty end mark.
        for length in (0..bytes.len() - if *name == "a.png" { 4 } else { 0 }).rev().step_by(3) {
            let result = read(name, &bytes[..length]);
            assert!(result.is_err(), "{name} cut to {length} of {} bytes was read", bytes.len());
            assert_refused(result, name);
        }
    }
}

#[test]
fn a_header_that_promises_too_much_is_refused() {
    let xml = main_xml("I", LINK).replace(">3<", ">30000<").replace(">2<", ">30000<");
    assert_refused(read("a.x3p", x3p(&xml, &integers(2, 0))), "holds 12 bytes");
    assert_refused(read("a.sdf", SDF_ASCII.replace("= 3", "= 300000000")), "promises 600000000 points");
    assert_refused(read("a.sdf", SDF_ASCII.replace("= 3", "= 3000000000")), "limit");
    assert_refused(read("a.npy", npy("<f8", false, "(1000000, 1000000)", &[0; 8])), "cut short");
    assert_refused(read("a.npy", npy("<f8", false, "(4294967296, 4294967296)", &[])), "larger than any file");
    assert_refused(read("a.npy", npy("<f8", false, "(0, 5)", &[])), "no pixels");
    assert_refused(read("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), "limit");
    for compression in [1, 8] {
        let tags = [(256, 100_000), (257, 100_000), (258, 8), (259, compression), (262, 1)];
        assert_refused(read("a.tif", tiff(false, &tags, &[vec![0; 99]])), "promises 10000000000 bytes");
    }
    let padded = main_xml("I", &"<a/>".repeat(100_000));
    assert_refused(read("a.x3p", x3p(&padded, &[])), "limit of 100000 elements");
    let mut compressed = sur(32, b"um", true);
    compressed[111] = 0x10;
    assert_refused(read("a.sur", compressed), "more than its data can hold");
    let mut jpeg = FILES.iter().find(|file| file.0 == "a.jpg").unwrap().1.clone();
    let frame = jpeg.windows(2).position(|mark| mark == [0xff, 0xc0]).unwrap();
    jpeg[frame + 6] = 200;
    assert_refused(read("a.jpg", &jpeg), "damaged");
    jpeg[frame + 5..frame + 9].fill(0x3f);
    assert_refused(read("a.jpg", jpeg), "more than its data can hold");
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn corruption_gives_a_map_or_an_error(file: Index, changes in proptest::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(255), any::<u8>()]), 1..5)) {
        let (name, mut bytes) = file.get(&FILES).clone();
        changes.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        match read(name, bytes) {
            Ok(map) => prop_assert!(map.heights.shape().values() > 0),
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }
}
