//! The makers' own formats, under names that say nothing about them.

use warpwright_io::FileType;

use crate::maker_samples::*;
use crate::samples::{HEIGHTS, gsf};
use crate::*;

const FILLED: [f64; 6] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];

#[track_caller]
fn assert_map(bytes: &[u8], heights: [f64; 6], dy: f64) -> HeightMap {
    let map = read("scan.001", bytes).unwrap();
    assert_heights(&map, 3, &heights, 1e-6);
    assert_spacing(&map, 2e-6, dy);
    assert!(map.heights_in_metres && map.spacing_in_metres);
    map
}

fn channel(bytes: &[u8], name: &str) -> Result<HeightMap> {
    read_with("scan.001", bytes, |options| options.channel = Some(name.into()))
}

#[test]
fn each_format_is_known_by_its_content() {
    for (bytes, file_type) in [
        (zygo(1, 0, 4096.0), FileType::Zygo),
        (wyko("Raw", 4), FileType::Wyko),
        (sensofar(1), FileType::Sensofar),
        (alicona("nan", f32::NAN), FileType::Alicona),
        (nanoscope(2, &[]), FileType::Nanoscope),
        (frt("1.00", 16, false), FileType::Frt),
        (gwyddion(), FileType::Gwyddion),
    ] {
        let (_folder, path) = saved("scan.txt", bytes);
        assert_eq!(FileType::of_file(path).unwrap(), file_type);
    }
}

#[test]
fn zygo_scales_by_resolution_and_sign() {
    for (format, resolution, steps) in [(1, 0, 4096.0), (2, 1, 32_768.0), (3, 2, 131_072.0)] {
        assert_noted(&assert_map(&zygo(format, resolution, steps), HEIGHTS, 2e-6), "1 \"Intensity\"");
    }
    let mut bytes = zygo(1, 0, 4096.0);
    assert_heights(&channel(&bytes, "intensity").unwrap(), 2, &[256.0, HOLE], 1.0);
    bytes[233] = 1;
    assert_map(&bytes, HEIGHTS.map(|z| -z), 2e-6);
    put(&mut bytes, 184, [0; 4]);
    assert_eq!(read("a.dat", bytes).unwrap().spacing, None);
    assert_refused(read("a.dat", zygo(4, 0, 1.0)), "header format 4 is not supported");
    assert_refused(read("a.dat", zygo(1, 3, 1.0)), "phase resolution 3 is not supported");
}

#[test]
fn wyko_columns_become_rows() {
    for (name, bytes_per_point) in [("RAW DATA", 2), ("RAW_DATA", 2), ("Raw", 4), ("OPD", 4)] {
        assert_map(&wyko(name, bytes_per_point), HEIGHTS, 5e-6);
    }
    assert_heights(&channel(&wyko("Raw", 4), "Image").unwrap(), 1, &[77.0], 1.0);
    assert_refused(read("a.opd", wyko("Modulation", 4)), "none of its channels holds heights");
    assert_refused(read("a.opd", wyko("Raw", 8)), "8 bytes a point");
}

#[test]
fn sensofar_layers_are_channels() {
    for layers in 0..3 {
        assert_map(&sensofar(layers), HEIGHTS, 5e-6);
    }
    assert_heights(&channel(&sensofar(3), "2").unwrap(), 3, &HEIGHTS, 3e-6);
    let mut bytes = sensofar(1);
    (bytes[428], bytes[500], bytes[504]) = (1, 1, 6);
    assert_heights(&read("a.plu", &bytes).unwrap(), 6, &HEIGHTS, 1e-6);
    bytes[428] = 2;
    assert_refused(read("a.plu", bytes), "several profiles, which is not supported");
}

#[test]
fn alicona_rows_are_padded() {
    for (marker, hole) in
        [("3.000000028082e+15", 3e15), ("-1.23457e+010", -1.234_57e10), ("1.#QNAN", f32::NAN)]
    {
        assert_map(&alicona(marker, hole), HEIGHTS, 5e-6);
    }
    let texture = channel(&alicona("nan", f32::NAN), "Texture 0").unwrap();
    assert_heights(&texture, 3, &[0.0, 1.0, 2.0, 8.0, 9.0, 10.0], 1.0);
}

#[test]
fn frt_has_two_versions_and_two_places_for_images() {
    for (version, bits, several) in [("1.00", 16, false), ("1.00", 32, true), ("1.01", 16, true)] {
        assert_map(&frt(version, bits, several), HEIGHTS, 5e-6);
    }
    assert!(!channel(&frt("1.00", 16, true), "Intensity").unwrap().heights_in_metres);
    assert_refused(read("a.frt", frt("2.00", 16, false)), "version \"2.00\" is not supported");
    assert_refused(read("a.frt", frt("1.00", 8, false)), "8 bits");
}

#[test]
fn gwyddion_gives_the_height_with_its_mask_as_holes() {
    let map = assert_map(&gwyddion(), HEIGHTS, 5e-6);
    assert_noted(&map, "channel 2 \"Scan\" was read");
    assert_noted(&map, "under its mask");
    assert_heights(&channel(&gwyddion(), "Scan without mask").unwrap(), 3, &FILLED, 1e-6);
    assert_map(&gwyddion_1(), HEIGHTS, 5e-6);
    assert_refused(read("a.gwy", b"GWYPGwyContainer\0\0\0\0\0"), "holds no image");
}

#[test]
fn nanoscope_scales_as_its_version_does() {
    assert_noted(&assert_map(&nanoscope(2, &[]), FILLED, 5e-6), "channel 1 \"Height\" was read");
    for (bytes_per_point, edits) in [
        (2, &[("\\*File list\n", "\\*EC File list\n"), ("Scan Size", "Scan size")][..]),
        (2, &[("32768 V", "32768000 mV"), ("20.0 nm/V", "0.02 ~m/V")]),
        (2, &[("@2:Z scale: V [Sens. Zsens] (0.005 V/LSB) 32768 V", "Z scale: 655.36 ~m (1234)")]),
        (4, &[("0x07200000", "0x09200201")]),
        (4, &[("0x07200000", "0x10000102"), ("pixel: 2", "pixel: 4"), ("32768 V", "2147483648 V")]),
    ] {
        assert_map(&nanoscope(bytes_per_point, edits), FILLED, 5e-6);
    }
}

#[test]
fn nanoscope_rows_keep_their_step_in_any_frame() {
    let one_size = ("6 10 ~m", "6 6 ~m");
    for (edits, dy) in [
        (&[one_size, ("1:1", "3:5")][..], 5e-6),
        (&[one_size, ("\\Lines: 2", "\\Lines: 2\n\\Slow Axis Size: 8 ~m")], 4e-6),
        // Stopped after two lines of twelve.
        (&[one_size, ("\\Lines: 2", "\\Lines: 12")], 5e-7),
        (&[one_size, ("\\Lines: 2", "\\Lines: 12"), ("1:1", "2:1")], 2.5e-7),
        // The image's section describes a square that was not scanned.
        (&[one_size, ("3:5", "1:1"), ("of lines: 2", "of lines: 3")], 2e-6),
    ] {
        assert_map(&nanoscope(2, edits), FILLED, dy);
    }
}

#[test]
fn nanoscope_variants_are_refused_by_name() {
    for (edit, words) in [
        (("OL2", "FOL"), "force curves"),
        (("OL2", "OLVAR"), "unevenly spaced profiles"),
        (("\\*File list\n", "?*File list\n"), "ASCII export"),
        (("@2:Z scale", "Z scale height"), "before version 4.2"),
        (("@Sens. Zsens", "@Sens. Other"), "lacks \"@Sens. Zsens\""),
        (("of lines: 2", "of lines: 2000000000\n\\Samps"), "limit"),
    ] {
        assert_refused(read("a.spm", nanoscope(2, &[edit, ("\\Lines: 2", "\\Lines: 5")])), words);
    }
}

#[test]
fn a_nanoscope_file_that_was_copied_as_text_is_refused() {
    let mut bytes = nanoscope(2, &[]);
    put(&mut bytes, 1024, "\r\n");
    assert_map(&bytes, FILLED, 5e-6);
    put(&mut bytes, 1024, "\0\n");
    assert_map(&[&bytes[..], b"trailer"].concat(), FILLED, 5e-6);
    bytes.insert(1025, b'\r');
    assert_refused(read("a.spm", bytes), "copied as text");
}

#[test]
fn nanoscope_text_is_read_as_a_matrix_but_not_as_a_list() {
    let header = "\"\\*File list\"\r\n\"\\*File list end\"\r\n";
    let map =
        read("a.txt", format!("{header}\\Exported image units: nm\r\n1 5 2 7 3\r\n4 0 8 1 9\r\n")).unwrap();
    assert_heights(&map, 5, &[1.0, 5.0, 2.0, 7.0, 3.0, 4.0, 0.0, 8.0, 1.0, 9.0], 1e-9);
    assert_refused(read("a.txt", format!("{header}Height(nm)\r\n1.5\r\n2.5\r\n")), "ASCII export");
}

#[test]
fn the_makers_other_formats_are_named() {
    for (bytes, name) in [
        (&b"VCA DATA\x01\0\0\x55"[..], "OPDx"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (b"Wyko ASCII Data File Format 0\t1\t1\n1 2\n3 4\n", "Wyko's own text"),
        (b"ISO 5436 - 1999\0a\0\r\n", "SMD"),
        (&crate::samples::zipped(&[("index.xml", b"<xml/>")]), ".plux"),
    ] {
        assert_refused(read("scan", bytes), name);
    }
}

#[test]
fn another_channel_comes_in_its_own_numbers() {
    for (bytes, name) in [(nanoscope(2, &[]), "phase"), (gwyddion(), "0")] {
        let map = channel(&bytes, name).unwrap();
        assert_heights(&map, 3, &[77.0; 6], 1.0);
        assert_noted(&map, "\"deg\"");
        assert!(!map.heights_in_metres);
    }
    assert_refused(channel(&gwyddion(), "Friction"), "picks from 0 \"Phase\", 1 \"Amplitude\", 2 \"Scan\"");
    assert_refused(channel(&nanoscope(2, &[("\"Phase\"", "\"Height\"")]), "Height"), "give a number");
    assert_refused(channel(&gsf("m"), "1"), "--channel does not apply");
}

#[test]
fn counts_past_the_limit_are_refused() {
    let mut tags = alicona("nan", f32::NAN);
    put(&mut tags, 17 + 52 + 20, "999999999");
    assert_refused(read("a.al3d", tags), "limit");
    let mut points = sensofar(1);
    put(&mut points, 500, [255; 8]);
    assert_refused(read("a.plu", points), "limit");
    let endless = format!("\\*File list\r\n{}", "\\Note: a\r\n".repeat(200_000));
    assert_refused(read("a.spm", endless), "limit");
}
