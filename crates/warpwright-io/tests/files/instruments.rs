//! The instruments' formats, with the ways in which real files depart from them.

use warpwright::{DType, Image, Shape};
use warpwright_io::{HeightMap, Spacing};

use crate::samples::*;
use crate::*;

#[track_caller]
fn assert_sample(name: &str, bytes: impl AsRef<[u8]>) {
    let map = read(name, bytes).unwrap();
    assert_heights(&map, 3, &HEIGHTS, 1e-6);
    assert_spacing(&map, 2e-6, 5e-6);
    assert!(map.heights_in_metres && map.spacing_in_metres);
}

fn doubles() -> Vec<u8> {
    HEIGHTS.map(f64::to_le_bytes).concat()
}

#[test]
fn x3p_increment_scales_floats_too() {
    assert_sample("a.x3p", x3p(&main_xml("D", LINK), &doubles()));
    assert_sample("a.x3p", x3p(&main_xml("F", LINK), &HEIGHTS.map(|z| (z as f32).to_le_bytes()).concat()));
}

#[test]
fn x3p_offset_is_added() {
    let xml = main_xml("D", LINK).replace("<Offset/></CZ>", "<Offset>1e-5</Offset></CZ>");
    assert_heights(&read("a.x3p", x3p(&xml, &doubles())).unwrap(), 3, &HEIGHTS.map(|z| z + 10.0), 1e-6);
}

#[test]
fn x3p_integers_have_a_file_of_valid_bits() {
    let link =
        LINK.replace("</DataLink>", "<ValidPointsLink>bindata\\valid.bin</ValidPointsLink></DataLink>");
    for (z_type, size) in [("I", 2), ("L", 4)] {
        let (xml, data) = (main_xml(z_type, &link), integers(size, 0));
        assert_sample(
            "a.x3p",
            zipped(&[
                ("main.xml", xml.as_bytes()),
                ("bindata/data.bin", &data),
                ("bindata/valid.bin", &[0b101111]),
            ]),
        );
    }
}

#[test]
fn x3p_in_a_folder_zipped_on_a_mac_with_any_root() {
    for root in ["ISO5436_2", "ISO5436"] {
        let xml = main_xml("D", LINK).replace("p:ISO5436_2", root);
        let members = [
            ("__MACOSX/main.xml", &b"\0"[..]),
            ("my scan 1/main.xml", xml.as_bytes()),
            ("my scan 1/bindata/data.bin", &doubles()),
        ];
        assert_sample("a.x3p", zipped(&members));
    }
}

#[test]
fn x3p_text_list_has_empty_data_for_holes() {
    let list = "<DataList><Datum>1</Datum><Datum>2.0</Datum><Datum>3E0</Datum><Datum>4</Datum><Datum/><Datum> 6 </Datum></DataList>";
    assert_sample("a.x3p", zipped(&[("main.xml", main_xml("D", list).as_bytes())]));
}

#[test]
fn x3p_with_coordinates_for_each_point() {
    let points = (0..6).flat_map(|index| [(index % 3) as f64, (index / 3) as f64, HEIGHTS[index]]);
    let data: Vec<u8> = points.flat_map(f64::to_le_bytes).collect();
    assert_sample("a.x3p", x3p(&main_xml("D", LINK).replace(">I<", ">A<"), &data));
}

#[test]
fn x3p_layers_and_stale_checksums_are_noted() {
    let link = LINK.replace("</DataLink>", "<MD5ChecksumPointData>00</MD5ChecksumPointData></DataLink>");
    let xml = main_xml("D", &link).replace("<SizeY>2</SizeY><SizeZ>1", "<SizeY>1</SizeY><SizeZ>2");
    let map = read("a.x3p", x3p(&xml, &doubles())).unwrap();
    assert_heights(&map, 3, &HEIGHTS[..3], 1e-6);
    assert!(map.notes[0].contains("2 layers") && map.notes[1].contains("MD5"));
}

#[test]
fn x3p_main_xml_may_be_utf_16() {
    let xml = format!("\u{feff}{}", main_xml("D", LINK));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let xml: Vec<u8> = xml.encode_utf16().flat_map(to_bytes).collect();
        assert_sample("a.x3p", zipped(&[("main.xml", &xml), ("bindata/data.bin", &doubles())]));
    }
}

#[test]
fn x3p_rotation_is_noted_unless_it_is_the_identity() {
    let notes = |entries: &str| {
        let xml = main_xml("D", LINK).replace("</Axes>", &format!("<Rotation>{entries}</Rotation></Axes>"));
        read("a.x3p", x3p(&xml, &doubles())).unwrap().notes
    };
    assert!(notes("<r11>1.0</r11><r12>0</r12><r33>1</r33>").is_empty());
    assert!(notes("<r22>-1</r22><r33>-1</r33>")[0].contains("Rotation"));
}

#[test]
fn sdf_from_bcr_programs_has_words_and_comments() {
    let text = SDF_ASCII
        .replace("aISO-1.0", "ABCR-1.0 ; by hand\n; NumPoints = 9 *")
        .replace("Compression = 0", "Compression = NULL ; none")
        .replace("CheckType = 0", "CheckType = None")
        .replace("BAD", "; 2 * 3\nBAD");
    assert_sample("a.sdf", text);
    assert_refused(
        read("a.sdf", SDF_ASCII.replace("Compression = 0", "Compression = RLL")),
        "\"RLL\" is not supported",
    );
}

#[test]
fn sdf_dialects_mark_holes_at_opposite_ends() {
    for (data_type, size) in [(4, 1), (5, 2), (6, 4)] {
        let least = -1 << (8 * size - 1);
        assert_sample("a.sdf", sdf_binary("bISO-1.0", data_type, &integers(size, least)));
        assert_sample("a.sdf", sdf_binary("bISO-2.0", data_type, &integers(size, least)));
        assert_sample("a.sdf", sdf_binary("bBCR-1.0", data_type, &integers(size, !least)));
        assert_sample("a.sdf", sdf_binary("bBCR-1.0", data_type - 4, &integers(size, -1)));
    }
    for hole in [f32::MIN, f32::MAX, f32::NAN] {
        let data = [1.0, 2.0, 3.0, 4.0, hole, 6.0].map(f32::to_le_bytes).concat();
        assert_sample("a.sdf", sdf_binary("bISO-1.0", 3, &[&data[..], b"trailer"].concat()));
    }
}

#[test]
fn sdf_ascii_is_read_by_tokens() {
    for magic in ["aISO-1.0", "aISO-2.0", "aBCR-1.0", "aNIST-1.0", "\u{feff}aISO-1.0"] {
        assert_sample("a.sdf", SDF_ASCII.replace("aISO-1.0", magic).replace('\n', "\r\n"));
    }
    assert_sample("a.sdf", SDF_ASCII.replace("BAD", "NaN").replace("5.0E", "5,0E"));
    assert_refused(read("a.sdf", SDF_ASCII.replace("Compression = 0", "Compression = 1")), "Compression");
    assert_refused(read("a.sdf", SDF_ASCII.replace("CheckType = 0", "CheckType = 2")), "CheckType");
}

#[test]
fn sur_has_a_unit_for_each_axis() {
    for micrometre in [&b"\xb5m"[..], b"\xe6m  ", "µm".as_bytes(), b"um\0junk"] {
        for (bits, compressed) in [(16, false), (32, false), (16, true), (32, true)] {
            assert_sample("a.sur", sur(bits, micrometre, compressed));
        }
    }
}

#[test]
fn sur_inversion_negates_and_mirrors() {
    for (inversion, expected) in
        [(1, HEIGHTS), (2, [3.0, 2.0, 1.0, 6.0, HOLE, 4.0]), (3, [4.0, HOLE, 6.0, 1.0, 2.0, 3.0])]
    {
        let mut bytes = sur(16, b"um", false);
        // Gwyddion gives its surfaces the type of a profile.
        (bytes[18], bytes[290]) = (1, inversion);
        assert_heights(&read("a.sur", bytes).unwrap(), 3, &expected, -1e-6);
    }
}

#[test]
fn a_unit_that_is_no_length_is_refused() {
    assert_sample("a.gsf", gsf("um"));
    assert_refused(read("a.gsf", gsf("V")), "\"V\" is not a length");
    assert_refused(read("a.sur", sur(16, b"%", false)), "not a length");
}

#[test]
fn options_fill_gaps_and_override_only_when_told() {
    let with = |z_unit, override_units| {
        read_with("a.gsf", gsf(z_unit), |options| {
            (options.z_unit, options.spacing) = ("nm".parse().ok(), "1mm,3mm".parse().ok());
            options.override_units = override_units;
        })
        .unwrap()
    };
    assert!(!read("a.gsf", gsf("")).unwrap().heights_in_metres);
    assert_heights(&with("", false), 3, &HEIGHTS, 1e-9);
    let kept = with("um", false);
    assert_heights(&kept, 3, &HEIGHTS, 1e-6);
    assert_spacing(&kept, 2e-6, 5e-6);
    assert_eq!(kept.notes.len(), 2);
    assert_heights(&with("V", true), 3, &HEIGHTS, 1e-9);
    assert_spacing(&with("V", true), 1e-3, 3e-3);
}

#[test]
fn float_tiff_has_holes_at_its_no_data_value() {
    use ::tiff::encoder::{TiffEncoder, colortype::Gray32Float};
    let mut bytes = std::io::Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new_big(&mut bytes).unwrap();
    let mut page = encoder.new_image::<Gray32Float>(3, 2).unwrap();
    page.encoder().write_tag(::tiff::tags::Tag::GdalNodata, "-9999.9").unwrap();
    page.write_data(&[1.0, 2.0, 3.0, 4.0, -9999.9, 6.0]).unwrap();
    let map = read("a.tif", bytes.get_ref()).unwrap();
    assert_heights(&map, 3, &HEIGHTS, 1.0);
    assert_eq!((map.heights.dtype(), map.spacing, map.heights_in_metres), (DType::F32, None, false));
    assert_refused(map.write("a.x3p"), "--spacing");
}

#[test]
fn written_maps_keep_spacing_and_holes() {
    let folder = TempDir::new().unwrap();
    let heights = Image::from_vec(Shape::new(2, 3, 1), HEIGHTS.map(|z| z * 1e-6).to_vec()).unwrap();
    let map = HeightMap::new(heights, Spacing { x: 2e-6, y: 5e-6 });
    for name in ["a.x3p", "a.sdf", "a.gsf"] {
        map.write(folder.path().join(name)).unwrap().commit().unwrap();
        assert_sample(name, std::fs::read(folder.path().join(name)).unwrap());
    }
    assert_refused(map.check_output(folder.path().join("a.sur"), DType::F64), ".x3p, .sdf, .gsf");
}

#[test]
fn a_profile_too_long_for_sdf_1_is_written_as_sdf_2() {
    let (_folder, path) = saved("a.sdf", "");
    let heights = vec![1e-6; 70_000];
    let image = Image::from_vec(Shape::new(1, heights.len(), 1), heights.clone()).unwrap();
    HeightMap::new(image, Spacing { x: 1e-6, y: 1e-6 }).write(&path).unwrap().commit().unwrap();
    assert_heights(&HeightMap::read(&path, &Default::default()).unwrap(), 70_000, &heights, 1.0);
}
